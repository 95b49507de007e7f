[% import "_parts.j2" as parts %]
name: qverdict evaluate

on:
  pull_request:
  # Safe here: no job checks out the pull request, and no comment text reaches a script.
  issue_comment: # zizmor: ignore[dangerous-triggers]
    types: [created]

permissions: {}

jobs:
  evaluate:
    # A comment only starts the job. qverdict itself checks who wrote it, and for which commit.
    if: >-
      (github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository)
      || (github.event.issue.pull_request && contains(github.event.comment.body, '/evaluate'))
    runs-on: ${{ vars.QVERDICT_RUNNER || 'ubuntu-latest' }}
    permissions:
      contents: write
      pull-requests: write
      statuses: write
    outputs:
      changed: ${{ steps.evaluate.outputs.changed }}
    concurrency:
      group: qverdict-evaluate-${{ github.event.pull_request.number || github.event.issue.number }}
    steps:
[[ parts.setup(1) ]]
      - name: Evaluate
        id: evaluate
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PR: ${{ github.event.pull_request.number || github.event.issue.number }}
          # The gate is the commit status qverdict/gate, since no verdict could turn this job green again.
          # Not as an option: the pull request that updates this file is still judged by the older qverdict.
          QVERDICT_GATE_AS_STATUS: "true"
[[ parts.keys() ]]
        # With exec, a cancellation reaches qverdict, which then commits what has arrived.
        run: exec qverdict github evaluate --pr "$PR"

  check-fork:
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name != github.repository
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: read
    steps:
[[ parts.setup(1) ]]
      - name: Check the knowledge and preview the prompts
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PR: ${{ github.event.pull_request.number }}
        run: qverdict github evaluate --pr "$PR" --check-only

[[ parts.rebuild_site("evaluate", if_changed=true) ]]
