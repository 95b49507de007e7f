name: qverdict site

# The site is uploaded as an artifact, which only readers of this repository can download. Only the newest is kept.
# Setting the repository variable QVERDICT_PAGES to `public` also publishes it on GitHub Pages.
# A Pages site is PUBLIC, even for a private repository: figures, knowledge and reviews included.

on:
  push:
  workflow_dispatch:

permissions: {}

jobs:
  build:
    if: github.ref_name == github.event.repository.default_branch
    runs-on: ubuntu-latest
    permissions:
      actions: write
      contents: read
      pull-requests: write
      statuses: write
    concurrency:
      group: qverdict-site
    steps:
      # Only the default branch is ever checked out. qverdict reads a pull request's files as data.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }}
          fetch-depth: 0
          persist-credentials: true
          # Only the files that are checked out are fetched. qverdict asks for any other when it needs it.
          filter: blob:none
      # Not checkout's own `lfs: true`, which fails on a runner without git-lfs even where nothing needs it.
      # Nor `git lfs pull`, which also fetches what the checkout leaves out.
      - name: Fetch the files that are in Git LFS
        run: |
          if git lfs version > /dev/null 2>&1; then
            git lfs install --local
            git ls-files -z ':(attr:filter=lfs)' | xargs -0 rm -f
            git checkout -- .
          elif git grep --quiet '^[^#]*filter=lfs' -- ':(glob)**/.gitattributes'; then
            echo "::error::This repository keeps files in Git LFS. Install git-lfs on the runner."
            exit 1
          fi
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      # In an environment of its own, since a self-hosted runner would keep an older copy with the same version.
      - name: Install qverdict
        env:
          SOURCE: ${{ vars.QVERDICT_SOURCE }}
        run: |
          install() {
            python -m venv --clear "$RUNNER_TEMP/qverdict"
            "$RUNNER_TEMP/qverdict/bin/python" -m pip install --quiet "$1"
          }
          own=""
          if [ -d src/qverdict ]; then own=.; fi
          for copy in .github/qverdict/qverdict-*.whl; do
            if [ -f "$copy" ]; then own="$copy"; fi
          done
          if [ -z "$SOURCE$own" ]; then
            echo "::error::The default branch has no copy of qverdict. Run 'qverdict init --update', and commit and push .github/."
            exit 1
          fi
          install "${SOURCE:-$own}"
          if [ -n "$SOURCE" ] && [ -n "$own" ] && ! "$RUNNER_TEMP/qverdict/bin/qverdict" github model --help > /dev/null 2>&1; then
            echo "::warning::QVERDICT_SOURCE is too old for these workflows, so the repository's own copy is used. Delete that variable."
            install "$own"
          fi
          echo "$RUNNER_TEMP/qverdict/bin" >> "$GITHUB_PATH"
      # A label or a verdict from the command line, or from another pull request, can change a gate.
      - name: Bring the gates of open pull requests up to date
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: qverdict github gates
      - name: Build the site
        if: ${{ !cancelled() }}
        run: qverdict site build --out _site
      # A damaged record fails the build step, but the rest of the site is still worth having.
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: ${{ !cancelled() }}
        with:
          name: qverdict-site
          path: _site
      - name: Delete the older copies of the site
        if: ${{ !cancelled() }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: qverdict github prune
      - name: Warn that Pages is public
        if: vars.QVERDICT_PAGES == 'public'
        run: echo "::warning::QVERDICT_PAGES is set, so anyone can read this site, even if the repository is private."
      - uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
        if: vars.QVERDICT_PAGES == 'public'

  publish:
    needs: build
    if: vars.QVERDICT_PAGES == 'public'
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
    concurrency:
      group: qverdict-pages
    steps:
      - uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0
