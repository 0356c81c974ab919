"""Each module times one job against the usual way of doing it."""
