"""From a request to committed answers: plan, ask, commit, push. Start at `runs`, and for a draft at `trial`."""
