"""Plan, ask, record."""
