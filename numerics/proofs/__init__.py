"""The tests that make a number proved."""
