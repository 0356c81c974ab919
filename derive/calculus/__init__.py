"""Exact calculus: signs, convexity, proxes, laws and Gaussian expectations."""
