"""Searches over a model's parameters: for a change of phase, for a target, and for a best value.

Each scans in float64 for a rough place, and then refines that place to the digits asked for.
"""
