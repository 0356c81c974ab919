"""Finds the unknowns of a user's typed equations that are exactly 0 where a parameter is 0.

An exported solver works in float64, and promises 8 significant digits. It could find none for an exact zero, so it must
be told of each. A derived estimator already lists them, as its `symmetries`. For typed equations they are found by
substitution: if a parameter and an unknown at 0 satisfy one equation whatever the other unknowns are, that is one.
"""

from dataclasses import replace

import sympy as sp

from derive.model import Model, Scope, Symmetry
from derive.terms.term import ZERO
from numerics.proofs.equations import equations_with
from numerics.solvers.point import stored_form
from numerics.support.time_limit import Unsettled


def with_exact_zeros(model: Model) -> Model:
    """The model with the symmetries that substitution shows."""
    # A zero that satisfies the equations is sure to be the wanted root only if the root is unique.
    has_unique_root = model.scope is Scope.OPTIMUM
    is_typed = model.experiment is None
    if not has_unique_root or not is_typed or model.symmetries:
        return model
    try:
        _, stored = stored_form(model)  # the form that the proofs use, in which substitution is exact
    except Unsettled:
        return model
    found = []
    for parameter, stored_parameter in zip(model.parameters, stored.parameters, strict=True):
        for unknown, stored_unknown in zip(model.unknowns, stored.unknowns, strict=True):
            if not stored_parameter.admits(ZERO):
                continue
            zeros = frozenset([(stored_parameter.symbol, ZERO), (stored_unknown.symbol, ZERO)])
            remaining = equations_with(stored, zeros)
            if remaining is not None:
                (satisfied,) = model.equations.keys() - remaining.residuals.keys() - set(stored.explicit.values())
                found.append(Symmetry(parameter.symbol, sp.S.Zero, unknown.symbol, satisfied))
    return replace(model, symmetries=tuple(found)) if found else model
