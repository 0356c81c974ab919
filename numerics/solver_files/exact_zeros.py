"""Finds the unknowns that are exactly 0 where a parameter is 0, in a system of equations that a user wrote.

An exported solver works in float64, and promises 8 significant digits. A computed 1e-17 has no correct digit if the
true value is 0, so the solver must be told of each exact zero. The model records one as a `Symmetry`.

A model that was derived from an estimator already lists its symmetries. For a user's own equations they are found by
substitution. For example, b·(1 + q) = mu is satisfied by b = 0 at mu = 0, whatever the other unknown q is. So the
solver can fix b at 0 there, and drop that equation.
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
    is_typed = model.experiment is None  # the user wrote the equations, so there is no estimator to simulate
    if not has_unique_root or not is_typed or model.symmetries:
        return model
    try:
        _, stored = stored_form(model)  # the model in the proofs' own expression trees, where substitution is exact
    except Unsettled:
        return model
    found = []
    for parameter, stored_parameter in zip(model.parameters, stored.parameters, strict=True):
        for unknown, stored_unknown in zip(model.unknowns, stored.unknowns, strict=True):
            if not stored_parameter.admits(ZERO):
                continue
            zeros = frozenset([(stored_parameter.symbol, ZERO), (stored_unknown.symbol, ZERO)])
            # These are the equations that are left to solve, or None unless the two zeros satisfy one equation.
            remaining = equations_with(stored, zeros)
            if remaining is not None:
                # An equation that gives an unknown explicitly is not among the residuals either.
                (satisfied,) = model.equations.keys() - remaining.residuals.keys() - set(stored.explicit.values())
                found.append(Symmetry(parameter.symbol, sp.S.Zero, unknown.symbol, satisfied))
    return replace(model, symmetries=tuple(found)) if found else model
