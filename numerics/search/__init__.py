"""Searches over a model's parameters: for a change of phase, for a target, and for a best value.

Each scans in float64 for rough values of the parameters, and then refines those to the digits asked for.
"""
