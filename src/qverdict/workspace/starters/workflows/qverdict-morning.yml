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
    concurrency:
      group: qverdict-morning
    steps:
[[ parts.setup(1) ]]
      - name: Judge the new results
        env:
[[ parts.keys() ]]
        run: exec qverdict evaluate --all --questions status --yes --push
      # One task's trouble fails the step above, but the report is still worth having.
      - name: Report on every chip
        if: ${{ !cancelled() }}
        run: qverdict chip --markdown >> "$GITHUB_STEP_SUMMARY"

[[ parts.rebuild_site("morning") ]]
