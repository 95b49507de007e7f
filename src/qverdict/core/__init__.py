"""The basics that every layer uses: errors, limits, files, targets, units and the readers of typed data."""
