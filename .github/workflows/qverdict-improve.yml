name: qverdict improve

# Has a model edit one task's knowledge, and pushes a draft branch if held-out figures bear the edit out.
# A person opens its pull request.

on:
  workflow_dispatch:
    inputs:
      task:
        description: The task, such as CheckT1
        required: true
      editor:
        description: The model that writes the edits, if not the judge
      max_calls:
        description: The most calls to make, if not five for each labelled figure and the proof's repeats

permissions: {}

jobs:
  improve:
    runs-on: ${{ vars.QVERDICT_RUNNER || 'ubuntu-latest' }}
    permissions:
      contents: write
    outputs:
      changed: ${{ steps.pushed.outputs.changed }}
    concurrency:
      group: qverdict-improve-${{ inputs.task }}
    steps:
      # Only the default branch is ever checked out. qverdict reads a pull request's files as data.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          ref: ${{ github.event.repository.default_branch }}
          fetch-depth: 0
          persist-credentials: true
          # Only the files that are checked out are fetched. qverdict asks for any other when it needs it.
          sparse-checkout-cone-mode: false
          sparse-checkout: |
            /*
            !/runs/objects/
            !/objects/*/
            !/task_results/*/*/*/**
            /task_results/*/${{ inputs.task }}/*/result.json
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
      - name: Search for an edit, and prove it
        env:
          TASK: ${{ inputs.task }}
          EDITOR_MODEL: ${{ inputs.editor }}
          MAX_CALLS: ${{ inputs.max_calls }}
          LAB_API_KEY: ${{ secrets.LAB_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GEMINI_API_KEY: ${{ secrets.GEMINI_API_KEY }}
          NVIDIA_API_KEY: ${{ secrets.NVIDIA_API_KEY }}
          OPENROUTER_API_KEY: ${{ secrets.OPENROUTER_API_KEY }}
        run: |
          touch "$RUNNER_TEMP/report.txt"
          model=$(qverdict github model)
          exec qverdict improve --model="$model" ${EDITOR_MODEL:+"--editor=$EDITOR_MODEL"} \
            ${MAX_CALLS:+"--max-calls=$MAX_CALLS"} --yes --push -- "$TASK" > "$RUNNER_TEMP/report.txt"
      # Indented, so that what a model wrote stays text.
      - name: Report
        if: ${{ !cancelled() }}
        run: sed 's/^/    /' "$RUNNER_TEMP/report.txt" | tee -a "$GITHUB_STEP_SUMMARY"
      - name: See whether anything was pushed
        id: pushed
        if: ${{ !cancelled() }}
        run: |
          if git ls-remote --heads origin | cmp -s - "$RUNNER_TEMP/branches"; then
            echo "changed=false" >> "$GITHUB_OUTPUT"
          fi

  # A push made with the job's token starts no workflow, so the site's is asked for.
  site:
    needs: improve
    if: ${{ !cancelled() && needs.improve.result != 'skipped' && needs.improve.outputs.changed != 'false' }}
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
