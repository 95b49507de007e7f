"""Task results, the measurements that get judged: reading, adding and choosing them, and their labels."""
