"""Counts and estimates tokens."""
