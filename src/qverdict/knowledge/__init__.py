"""Task knowledge: one loader for the working tree, a Git ref, a folder and a zip."""
