[% import "_parts.j2" as parts %]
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
[[ parts.setup(0, shows_figures=true) ]]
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
