"""Searches over parameters: for a change of phase, for a target, and for a best value."""
