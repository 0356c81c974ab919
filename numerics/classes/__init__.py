"""K classes in float64: their fixed point in matrices, and the integrals over K - 1 scores."""
