"""The shapes of what is stored, with no I/O. docs/formats.md describes them, and a released shape never changes."""
