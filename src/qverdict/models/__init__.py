"""The only path to a model."""
