"""People's judgments of evaluations: from the command line and from comment text, to verdict files and examples."""
