"""The record: all that is under runs/. It is the same on every branch, and its files are added, never changed."""
