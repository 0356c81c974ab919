"""Exact calculus of piecewise polynomials and Gaussian expectations."""
