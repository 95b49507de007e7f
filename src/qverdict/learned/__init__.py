"""The judge that learns from a lab's labels. Only `weights` and `likeness` may be imported without loading NumPy."""
