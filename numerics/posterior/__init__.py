"""Posterior means in float64, by quadrature that follows the laws, and the curve of their fixed points."""
