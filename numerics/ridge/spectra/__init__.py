"""Barron norms and masses as numbers."""
