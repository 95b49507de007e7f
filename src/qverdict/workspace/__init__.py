"""A lab's repository: finding it, its settings, its Git, and the files that a new one starts with."""
