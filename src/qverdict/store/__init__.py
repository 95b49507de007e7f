"""The only code that reads or writes runs/. Files there are added, never changed."""
