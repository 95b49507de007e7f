[% import "_parts.j2" as parts %]
name: qverdict morning

# Judges the results that were pushed since the last time, with one call for each, and reports on every chip.

on:
[% if schedule %]
  schedule:
    - cron: "[[ schedule ]]" # UTC. It is `morning` under [github] in qverdict.toml.
[% endif %]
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
[[ parts.setup(1) ]]
[[ parts.list_branches() ]]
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
[[ parts.keys() ]]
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
[[ parts.compare_branches() ]]

[[ parts.rebuild_site("morning", if_changed=true) ]]
