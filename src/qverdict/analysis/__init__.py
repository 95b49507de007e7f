"""Pure: state, totals, scores and comparisons. The terminal, Markdown, JSON and the site all render these."""
