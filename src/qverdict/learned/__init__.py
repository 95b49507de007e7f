"""The judge that learns from a lab's labels. Import `weights` freely: most of the rest loads NumPy, which is slow."""
