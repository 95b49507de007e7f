"""Counts tokens with a model's own vocabulary."""
