name: qverdict site

# The site is uploaded as an artifact, which only readers of this repository can download.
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
      contents: read
    concurrency:
      group: qverdict-site
    steps:
      # Only the default branch is ever checked out. qverdict reads a pull request's files as data.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }}
          fetch-depth: 0
          lfs: true
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - name: Install qverdict
        env:
          SOURCE: ${{ vars.QVERDICT_SOURCE }}
        run: |
          if [ -z "$SOURCE" ] && [ ! -d src/qverdict ]; then
            echo "Set the repository variable QVERDICT_SOURCE to what pip should install: git+https://HOST/OWNER/qverdict@COMMIT" >&2
            exit 1
          fi
          python -m pip install --quiet "${SOURCE:-.}"
      - name: Build the site
        id: build
        run: qverdict site build --out _site
      # A damaged record fails the build step, but the rest of the site is still worth having.
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: ${{ !cancelled() }}
        with:
          name: qverdict-site
          path: _site
          retention-days: 14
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
