"""The symbols of a scalar channel: the one-dimensional problem to which a sample or a weight reduces in the limit.

A normal input x goes through prox(x) = argmin over z of f(z) + (x - z)²/(2s), where f is the loss for a sample and the
penalty for a weight. The least value M(x) is the Moreau envelope. A model's equations are means of formulas in the
symbols below, which stand in for these quantities until `derive.denoisers` takes the means.
"""

import sympy as sp

PROX = sp.Symbol("prox", real=True)
VALUE = sp.Symbol("value", real=True)  # f at the prox
SLOPE = sp.Symbol("envelope_slope", real=True)  # M'(x)
CURVATURE = sp.Symbol("envelope_curvature", real=True)  # M''(x)
GAIN = sp.Symbol("prox_slope", real=True)  # prox'(x)
NORM_SLOPE = sp.Symbol("norm_slope", real=True)  # the derivative of M in the `NORM`
LATENT = sp.Symbol("latent", real=True)  # a standard normal that the input depends on

QUANTITIES = (PROX, VALUE, SLOPE, CURVATURE, GAIN, NORM_SLOPE, LATENT)
"""All that a mean may be taken of."""

NORM = sp.Symbol("r_w", positive=True)
"""The norm ‖w‖/√p of the p weights, on which a loss may depend."""
