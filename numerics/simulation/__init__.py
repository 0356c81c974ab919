"""Finite-size fits with other solvers, beside the limit."""
