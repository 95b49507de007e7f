name: qverdict morning

# Judges the results that were pushed since the last time, with one call for each, and reports on every chip.

on:
  schedule:
    - cron: "17 5 * * *" # UTC. It is `morning` under [github] in qverdict.toml.
  workflow_dispatch:

permissions: {}

jobs:
  morning:
    runs-on: ${{ vars.QVERDICT_RUNNER || 'ubuntu-latest' }}
    permissions:
      contents: write
    outputs:
      changed: ${{ steps.pushed.outputs.changed }}
    concurrency:
      group: qverdict-morning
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
      - name: List the branches
        run: git ls-remote --heads origin > "$RUNNER_TEMP/branches"
      # A repository that has none yet would otherwise fail, and send its owner an e-mail, every day.
      - name: Look for results
        id: results
        run: |
          if [ -n "$(git ls-files 'task_results/*/*/*/*' | head -n 1)" ]; then
            echo "found=true" >> "$GITHUB_OUTPUT"
          else
            echo "The default branch has nothing under task_results/ to judge." >> "$GITHUB_STEP_SUMMARY"
          fi
      - name: Judge the new results
        if: steps.results.outputs.found
        env:
          LAB_API_KEY: ${{ secrets.LAB_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
          NVIDIA_API_KEY: ${{ secrets.NVIDIA_API_KEY }}
          OPENROUTER_API_KEY: ${{ secrets.OPENROUTER_API_KEY }}
        run: |
          model=$(qverdict github model)
          # The baseline's statuses would take the place of those that the lab got from a better judge.
          if [ "$model" = baseline ]; then
            echo '::notice::Nothing was judged. Name a model in qverdict.toml, or set model = "learned" under [github].'
            exit 0
          fi
          exec qverdict evaluate --all --model="$model" --questions status --yes --push
      # One task's trouble fails the step above, but the report is still worth having.
      - name: Report on every chip
        if: ${{ !cancelled() && steps.results.outputs.found }}
        run: qverdict chip --markdown >> "$GITHUB_STEP_SUMMARY"
      - name: See whether anything was pushed
        id: pushed
        if: ${{ !cancelled() }}
        run: |
          if git ls-remote --heads origin | cmp -s - "$RUNNER_TEMP/branches"; then
            echo "changed=false" >> "$GITHUB_OUTPUT"
          fi

  # A push made with the job's token starts no workflow, so the site's is asked for.
  site:
    needs: morning
    if: ${{ !cancelled() && needs.morning.result != 'skipped' && needs.morning.outputs.changed != 'false' }}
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
