"""The only path to a model. Start at `caller`."""
