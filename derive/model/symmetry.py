"""Parameter values at which an unknown is exactly zero.

No numerical method finds these: with equal classes the objective can be flat in the bias to hundreds of
digits, and no enclosure of 0 has a correct significant digit.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.tidy import around_calls
from derive.formulas.trees import contains
from derive.model import Model, Scope, Symmetry
from derive.model.rewriting import with_values


@lru_cache(maxsize=256)
def find_symmetries(model: Model) -> tuple[Symmetry, ...]:
    """Set each unknown to 0 in its own equation and look for a factor in one parameter alone."""
    if model.symmetries is not None:
        return model.symmetries
    if model.scope is not Scope.OPTIMUM:
        return ()  # where roots need not be unique, the symmetric one may not be the one wanted
    found = []
    for unknown, (name, equation) in zip(model.unknowns, model.equations.items(), strict=True):
        if not contains(unknown.domain, sp.S.Zero):
            continue
        residual = (equation.lhs - equation.rhs).xreplace({unknown.symbol: sp.S.Zero})
        factors = sp.Mul.make_args(around_calls(lambda masked: sp.factor(sp.numer(sp.together(masked))), residual))
        for parameter in model.parameters:
            for factor in factors:
                if factor.free_symbols == {parameter.symbol} and factor.diff(parameter.symbol).is_number:
                    value = -factor.xreplace({parameter.symbol: 0}) / factor.diff(parameter.symbol)
                    # A denominator may vanish with the factor.
                    at_value = sp.expand(residual.xreplace({parameter.symbol: value}))
                    if contains(parameter.domain, value) and at_value == 0:
                        found.append(Symmetry(parameter.symbol, value, unknown.symbol, name))
    return tuple(found)


def holding_at(model: Model, values: Mapping[str, Expr]) -> tuple[Symmetry, ...]:
    """The symmetries that some parameters' values bring."""
    return tuple(s for s in find_symmetries(model) if values.get(s.parameter.name) == s.value)


def reduce_by(model: Model, symmetries: Iterable[Symmetry]) -> Model:
    """The smaller system that holds at the symmetries' parameter values."""
    by_unknown = {symmetry.unknown: symmetry for symmetry in symmetries}
    if not by_unknown:
        return model
    values = {s.parameter: s.value for s in by_unknown.values()} | dict.fromkeys(by_unknown, sp.S.Zero)
    return without(with_values(model, values), by_unknown, [symmetry.equation for symmetry in by_unknown.values()])


def without(model: Model, unknowns: Collection[Symbol], equations: Collection[str]) -> Model:
    return replace(
        model,
        unknowns=tuple(unknown for unknown in model.unknowns if unknown.symbol not in unknowns),
        equations={name: equation for name, equation in model.equations.items() if name not in equations},
        drifts={name: residual for name, residual in model.drifts.items() if name not in equations},
    )
