"""The symbols δ* and δ_c for two phase boundaries, in the notation of the literature.

A linear estimator minimises Σ loss + Σ penalty over its weights, and is studied as the samples and the features grow
with the ratio δ = samples/features. At some values of δ its behaviour changes abruptly. For example, the hard-margin
SVM exists only for δ < δ*, and least squares is unique only for δ > δ* = 1. With unequal classes and a weak signal, the
soft-margin SVM has exactly zero weights for δ above δ_c.

Each phase of a model is stated as such an inequality in these symbols, and the solver computes their values from
equations of their own. All derivations import them from here, so that a user meets the same names in every model.
"""

from sympy import Symbol

delta_star = Symbol("delta_star", positive=True)
"""The sample size at which the data stop being separable, or from which there is a single best fit."""

delta_c = Symbol("delta_c", extended_positive=True)
"""The sample size from which the weights are exactly zero. It is infinite where they never are."""
