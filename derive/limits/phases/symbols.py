"""The names of the thresholds that papers have a symbol for."""

from sympy import Symbol

delta_star = Symbol("delta_star", positive=True)
"""The sample size at which the data stop being separable, or from which there is a single best fit."""

delta_c = Symbol("delta_c", extended_positive=True)
"""The sample size from which the weights are exactly zero. It is infinite where they never are."""
