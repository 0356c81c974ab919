"""The symbols of the two phase boundaries that papers have names for. Both are values of δ, the samples per feature.

A phase boundary is a δ at which a penalised linear estimator changes its behaviour abruptly, in the limit of many
samples and features. The derivations share these symbols, so that a user meets the same names in every model.
"""

from sympy import Symbol

delta_star = Symbol("delta_star", positive=True)
"""The sample size at which the data stop being separable, or from which there is a single best fit."""

delta_c = Symbol("delta_c", extended_positive=True)
"""The sample size from which the weights are exactly zero. It is infinite where they never are."""
