"""Model files, and the same descriptions given in Python."""
