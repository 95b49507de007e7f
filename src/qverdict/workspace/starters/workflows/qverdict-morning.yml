[% import "_parts.j2" as parts %]
name: qverdict morning

# Judges the results that were pushed since the last time, with one call for each, and reports on every chip.

on:
  schedule:
    - cron: "17 5 * * *" # UTC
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
[[ parts.setup("true", 1) ]]
      - name: Judge the new results
        env:
          LAB_API_KEY: ${{ secrets.LAB_API_KEY }}
        run: exec qverdict evaluate --all --questions status --yes --push
      # One task's trouble fails the step above, but the report is still worth having.
      - name: Report on every chip
        if: ${{ !cancelled() }}
        run: qverdict chip --markdown >> "$GITHUB_STEP_SUMMARY"

[[ parts.rebuild_site("morning") ]]
