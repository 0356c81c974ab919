"""Ways to compute a system, each of which declares what it can do."""
