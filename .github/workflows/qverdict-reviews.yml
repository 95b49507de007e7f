name: qverdict reviews

on:
  # Safe here: no job checks out the pull request, and no comment text reaches a script.
  issue_comment: # zizmor: ignore[dangerous-triggers]
    types: [created, edited, deleted]
  pull_request_review:
    types: [submitted, edited]
  pull_request_review_comment:
    types: [created, edited, deleted]

permissions: {}

jobs:
  reviews:
    # On a fork, a review's job may not write. The next comment's job reads that review too.
    if: github.event.issue.pull_request || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: write
      statuses: write
    outputs:
      changed: ${{ steps.reviews.outputs.changed }}
    # GitHub drops all waiting jobs but the last, which is enough: each job reads every comment.
    concurrency:
      group: qverdict-reviews-${{ github.event.pull_request.number || github.event.issue.number }}
    steps:
      # Only the default branch is ever checked out. qverdict reads a pull request's files as data.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }}
          fetch-depth: 1
          persist-credentials: true
          # Only the files that are checked out are fetched. qverdict asks for any other when it needs it.
          sparse-checkout-cone-mode: false
          sparse-checkout: |
            /*
            !/runs/objects/
            !/objects/*/
            !/task_results/*/*/*/**
            /task_results/*/*/*/result.json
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
      - name: Record the verdicts
        id: reviews
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PR: ${{ github.event.pull_request.number || github.event.issue.number }}
        run: qverdict github reviews --pr "$PR"

  # A push made with the job's token starts no workflow, so the site's is asked for.
  site:
    needs: reviews
    if: ${{ !cancelled() && needs.reviews.result != 'skipped' && needs.reviews.outputs.changed != 'false' }}
    runs-on: ubuntu-latest
    permissions:
      actions: write
    steps:
      - name: Rebuild the site
        env:
          GITHUB_TOKEN: ${{ github.token }}
          BRANCH: ${{ github.event.repository.default_branch }}
        run: |
          curl --fail-with-body --silent --show-error --header "Authorization: Bearer $GITHUB_TOKEN" \
            --data "{\"ref\": \"$BRANCH\"}" \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/workflows/qverdict-site.yml/dispatches"
