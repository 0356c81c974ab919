"""The symbols of a scalar channel: a normal input x, and prox(x) = argmin over z of f(z) + (x - z)²/(2s).

The samples pass through the loss's prox, and the weights through the penalty's. `derive.denoisers` takes the means.
"""

import sympy as sp

# What can be averaged: the prox, the function's value there, the envelope's slope and curvature, the prox's own
# slope, the envelope's slope in the NORM that the function may hold, and a standard normal that the input depends on.
QUANTITIES = sp.symbols("prox value envelope_slope envelope_curvature prox_slope norm_slope latent", real=True)
PROX, VALUE, SLOPE, CURVATURE, GAIN, NORM_SLOPE, LATENT = QUANTITIES
NORM = sp.Symbol("r_w", positive=True)
