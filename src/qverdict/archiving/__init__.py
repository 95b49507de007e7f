"""`archive`: old nights leave the checkout for Git's history, and can be brought back."""
