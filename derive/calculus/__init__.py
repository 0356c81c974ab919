"""Exact calculus for derivations: signs, convexity, proximal maps, probability laws and Gaussian expectations."""
