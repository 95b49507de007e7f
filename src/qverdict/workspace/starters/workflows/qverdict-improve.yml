[% import "_parts.j2" as parts %]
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
[[ parts.setup(0, of_one_task=true) ]]
[[ parts.list_branches() ]]
      - name: Search for an edit, and prove it
        env:
          TASK: ${{ inputs.task }}
          EDITOR_MODEL: ${{ inputs.editor }}
          MAX_CALLS: ${{ inputs.max_calls }}
[[ parts.keys() ]]
        run: |
          touch "$RUNNER_TEMP/report.txt"
          model=$(qverdict github model)
          exec qverdict improve --model="$model" ${EDITOR_MODEL:+"--editor=$EDITOR_MODEL"} \
            ${MAX_CALLS:+"--max-calls=$MAX_CALLS"} --yes --push -- "$TASK" > "$RUNNER_TEMP/report.txt"
      # Indented, so that what a model wrote stays text.
      - name: Report
        if: ${{ !cancelled() }}
        run: sed 's/^/    /' "$RUNNER_TEMP/report.txt" | tee -a "$GITHUB_STEP_SUMMARY"
[[ parts.compare_branches() ]]

[[ parts.rebuild_site("improve", if_changed=true) ]]
