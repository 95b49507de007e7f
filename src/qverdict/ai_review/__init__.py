"""AI review: a single-prompt note on a task result, and its replay from a snapshot."""
