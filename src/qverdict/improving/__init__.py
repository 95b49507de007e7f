"""`improve`: an editor model turns the judge's mistakes into a better task.md, which is then proved and drafted."""
