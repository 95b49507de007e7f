"""What stored records add up to: evaluations, scores and comparisons. No I/O; every view renders these."""
