"""Joules from hardware counters, shared out to one process. Nothing here estimates."""
