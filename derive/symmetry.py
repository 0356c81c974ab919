"""Parameter values at which an unknown is exactly zero.

No numerical method finds these: with equal classes the objective can be flat in the bias to hundreds of
digits, and no enclosure of 0 has a correct significant digit.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.tidy import around_calls
from derive.formulas.stable import is_zero
from derive.model import Model, Scope, Symmetry
from derive.rewriting import with_values


def find_symmetries(model: Model) -> tuple[Symmetry, ...]:
    """Set each unknown to 0 in its own equation and look for a factor in one parameter alone."""
    if model.symmetries is not None:
        return model.symmetries
    if model.scope is not Scope.OPTIMUM:
        return ()  # where roots need not be unique, the symmetric one may not be the one wanted
    found = []
    for unknown, (name, equation) in zip(model.unknowns, model.equations.items(), strict=True):
        if unknown.domain.contains(0) is not sp.true:
            continue
        residual = (equation.lhs - equation.rhs).xreplace({unknown.symbol: sp.S.Zero})
        factors = sp.Mul.make_args(around_calls(lambda masked: sp.factor(sp.numer(sp.together(masked))), residual))
        for parameter in model.parameters:
            for factor in factors:
                if factor.free_symbols == {parameter.symbol} and factor.diff(parameter.symbol).is_number:
                    value = -factor.xreplace({parameter.symbol: 0}) / factor.diff(parameter.symbol)
                    # A denominator may vanish with the factor.
                    at_value = sp.expand(residual.xreplace({parameter.symbol: value}))
                    if parameter.domain.contains(value) is sp.true and at_value == 0:
                        found.append(Symmetry(parameter.symbol, value, unknown.symbol, name))
    return tuple(found)


def reduce_by(model: Model, symmetries: Iterable[Symmetry]) -> Model:
    """The smaller system that holds at the symmetries' parameter values."""
    by_unknown = {symmetry.unknown: symmetry for symmetry in symmetries}
    if not by_unknown:
        return model
    values = {s.parameter: s.value for s in by_unknown.values()} | dict.fromkeys(by_unknown, sp.S.Zero)
    return _without(with_values(model, values), by_unknown, [symmetry.equation for symmetry in by_unknown.values()])


def _without(model: Model, unknowns: Iterable[Symbol], equations: Iterable[str]) -> Model:
    return replace(
        model,
        unknowns=tuple(unknown for unknown in model.unknowns if unknown.symbol not in unknowns),
        equations={name: equation for name, equation in model.equations.items() if name not in equations},
        drifts={name: drift for name, drift in model.drifts.items() if name not in equations},
    )


def _at(model: Model, point: Sequence[Expr]) -> dict[Expr, Expr]:
    return {parameter.symbol: value for parameter, value in zip(model.parameters, point, strict=True)}


def vanishes_at(model: Model, point: Sequence[Expr], formula: Expr) -> bool:
    """Whether a formula is shown to be zero at a point, whatever the unknowns are."""
    explicit = {symbol: model.equations[symbol.name].rhs for symbol in model.explicit}
    value = formula.xreplace(_at(model, point))
    zeros = [symbol for symbol in value.free_symbols & explicit.keys() if vanishes_at(model, point, explicit[symbol])]
    value = value.xreplace(dict.fromkeys(zeros, sp.S.Zero))
    return is_zero(value)


@lru_cache(maxsize=256)
def is_confirmed(model: Model, symmetry: Symmetry) -> bool:
    """Whether substitution shows the symmetry, which a stored model only asserts."""
    unknown = (
        next(unknown for unknown in model.sought if unknown.symbol == symmetry.unknown) if model.unknowns else None
    )
    if unknown is None:
        return True  # nothing is dropped, and a parameter is given the value that it has
    stated = model.equations[symmetry.equation]
    residual = (stated.lhs - stated.rhs).xreplace({symmetry.parameter: symmetry.value, symmetry.unknown: sp.S.Zero})
    return unknown.domain.contains(0) is sp.true and is_zero(residual)


def reduce_at(model: Model, point: Sequence[Expr], values: Mapping[Symbol, Expr]) -> Model | None:
    """The smaller system at one point, if values of some unknowns satisfy as many equations whatever the rest are."""
    fixed = with_values(model, values)
    implicit = {name: e for name, e in fixed.equations.items() if name not in map(str, model.explicit)}
    satisfied = [name for name, e in implicit.items() if vanishes_at(fixed, point, e.lhs - e.rhs)]
    return _without(fixed, values, satisfied) if len(satisfied) == len(values) else None
