"""What the tests share: a real workspace, and loopback imitations of each service."""
