"""The symbols for the one-dimensional problem, or "scalar channel", to which a large estimation problem reduces.

As the numbers of samples and features grow, each fitted value and each fitted weight behaves like

    prox(x) = argmin over z of f(z) + (x - z)²/(2s)

at a noisy input x, for some scale s > 0. Here f is the loss for a fitted value, and the penalty for a weight. The least
value M(x) is the Moreau envelope. A model's equations are means of formulas in prox(x), M'(x) and the like, such as
E[prox(x)²]. The symbols below stand for those quantities until `derive.denoisers` takes the means.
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
