[% import "_parts.j2" as parts %]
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
[[ parts.setup(1) ]]
      - name: Record the verdicts
        id: reviews
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PR: ${{ github.event.pull_request.number || github.event.issue.number }}
        run: qverdict github reviews --pr "$PR"

[[ parts.rebuild_site("reviews", if_changed=true) ]]
