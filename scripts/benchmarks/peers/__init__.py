"""Curves that other packages compute. Each module has `ours` and `script`, which return the same numbers."""
