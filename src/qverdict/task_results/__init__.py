"""Task results: the measurements that get judged."""
