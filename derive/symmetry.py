"""Parameter values at which an unknown is exactly zero.

No numerical method finds these: with equal classes the objective can be flat in the bias to hundreds of
digits, and no enclosure of 0 has a correct significant digit.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import sympy as sp
from sympy import Expr, Symbol

from derive.model import Model, Scope, substitute


@dataclass(frozen=True)
class Symmetry:
    """Where `parameter` equals `value`, `unknown` = 0 satisfies `equation` whatever the other unknowns are."""

    parameter: Symbol
    value: Expr
    unknown: Symbol
    equation: str


def find_symmetries(model: Model) -> tuple[Symmetry, ...]:
    """Set each unknown to 0 in its own equation and look for a factor in one parameter alone."""
    if model.scope is not Scope.OPTIMUM:
        return ()  # where roots need not be unique, the symmetric one may not be the one wanted
    found = []
    for unknown, (name, equation) in zip(model.unknowns, model.equations.items(), strict=True):
        if unknown.domain.contains(0) is not sp.true:
            continue
        residual = (equation.lhs - equation.rhs).xreplace({unknown.symbol: sp.S.Zero})
        factors = _factors(residual)
        for parameter in model.parameters:
            for factor in factors:
                if factor.free_symbols == {parameter.symbol} and sp.degree(factor, parameter.symbol) == 1:
                    value = -factor.xreplace({parameter.symbol: 0}) / factor.diff(parameter.symbol)
                    # A denominator may vanish with the factor.
                    at_value = sp.expand(residual.xreplace({parameter.symbol: value}))
                    if parameter.domain.contains(value) is sp.true and at_value == 0:
                        found.append(Symmetry(parameter.symbol, value, unknown.symbol, name))
    return tuple(found)


def _factors(expression: Expr) -> list[Expr]:
    roots = {power for power in expression.atoms(sp.Pow) if not power.exp.is_Integer}
    masks = {part: sp.Dummy() for part in roots | expression.atoms(sp.Function, sp.Max, sp.Min)}
    numerator, _ = sp.fraction(sp.together(expression.xreplace(masks)))
    return [factor for factor, _ in sp.factor_list(numerator)[1]]


def reduce_by(model: Model, symmetries: Iterable[Symmetry]) -> Model:
    """The smaller system that holds at the symmetries' parameter values."""
    by_unknown = {symmetry.unknown: symmetry for symmetry in symmetries}
    if not by_unknown:
        return model
    values = {s.parameter: s.value for s in by_unknown.values()} | dict.fromkeys(by_unknown, sp.S.Zero)
    satisfied = {symmetry.equation for symmetry in by_unknown.values()}
    return replace(
        model,
        unknowns=tuple(unknown for unknown in model.unknowns if unknown.symbol not in by_unknown),
        equations={n: substitute(e, values) for n, e in model.equations.items() if n not in satisfied},
        outputs={name: substitute(output, values) for name, output in model.outputs.items()},
    )
