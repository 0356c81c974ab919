"""Typed text, special functions and printing."""
