"""Unknowns of typed equations that are exactly 0 where a parameter is. Float64 alone would find no digit of them."""

from dataclasses import replace

import sympy as sp

from derive.model import Model, Scope, Symmetry
from derive.terms.term import ZERO
from numerics.proofs.equations import equations_with
from numerics.solvers.point import stored_form
from numerics.support.time_limit import Unsettled


def with_exact_zeros(model: Model) -> Model:
    """The model with the symmetries that substitution shows. Only where the root is unique is that zero the root."""
    if model.scope is not Scope.OPTIMUM or model.experiment is not None or model.symmetries:
        return model
    try:
        stored = stored_form(model)[1]
    except Unsettled:
        return model
    found = []
    for parameter, stored_parameter in zip(model.parameters, stored.parameters, strict=True):
        for unknown, stored_unknown in zip(model.unknowns, stored.unknowns, strict=True):
            if not stored_parameter.admits(ZERO):
                continue
            zeros = frozenset([(stored_parameter.symbol, ZERO), (stored_unknown.symbol, ZERO)])
            if (reduced := equations_with(stored, zeros)) is not None:
                (equation,) = model.equations.keys() - reduced.residuals.keys() - set(stored.explicit.values())
                found.append(Symmetry(parameter.symbol, sp.S.Zero, unknown.symbol, equation))
    return replace(model, symmetries=tuple(found)) if found else model
