"""The static site: pages from records."""
