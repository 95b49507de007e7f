[% import "_parts.j2" as parts %]
name: qverdict chip

# Spreads one run over several runners.

on:
  workflow_dispatch:
    inputs:
      task:
        description: The task, such as CheckT1
        required: true
      chip:
        description: The chip, if there are several
      shards:
        description: How many runners
        type: choice
        options: ["1", "2", "4", "8", "16"]
        default: "4"

permissions: {}

jobs:
  plan:
    runs-on: ${{ vars.QVERDICT_RUNNER || 'ubuntu-latest' }}
    permissions:
      contents: write
    outputs:
      run: ${{ steps.plan.outputs.run }}
      shards: ${{ steps.plan.outputs.shards }}
    steps:
[[ parts.setup(1, of_one_task=true) ]]
      - name: Plan the run
        id: plan
        env:
          TASK: ${{ inputs.task }}
          CHIP: ${{ inputs.chip }}
          SHARDS: ${{ inputs.shards }}
[[ parts.keys() ]]
        run: |
          model=$(qverdict github model)
          qverdict evaluate --model="$model" --chip="$CHIP" --plan-only --yes --push --json -- "$TASK" > "$RUNNER_TEMP/run.json"
          python - "$RUNNER_TEMP/run.json" "$SHARDS" >> "$GITHUB_OUTPUT" <<'PYTHON'
          import json, sys
          print("run=" + json.load(open(sys.argv[1], encoding="utf-8"))["id"])
          print("shards=" + json.dumps([f"{i + 1}/{sys.argv[2]}" for i in range(int(sys.argv[2]))]))
          PYTHON

  shard:
    needs: plan
    runs-on: ${{ vars.QVERDICT_RUNNER || 'ubuntu-latest' }}
    permissions:
      contents: write
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(needs.plan.outputs.shards) }}
    steps:
[[ parts.setup(1, of_one_task=true) ]]
      - name: Work off one shard
        env:
          RUN: ${{ needs.plan.outputs.run }}
          SHARD: ${{ matrix.shard }}
[[ parts.keys() ]]
        run: exec qverdict retry "$RUN" --shard "$SHARD" --yes --push

[[ parts.rebuild_site("shard") ]]
