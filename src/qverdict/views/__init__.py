"""Reports as text: the tables that every view shares, GitHub's Markdown, and spreadsheets."""
