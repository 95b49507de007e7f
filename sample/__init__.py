"""Simulates the sample workspace's figures. `make sample` runs it."""
