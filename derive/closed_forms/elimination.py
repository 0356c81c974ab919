"""Solves equations by algebra, where each in turn is linear in one of the unknowns that are left.

The fit of least norm has V = 1/(V̂ + 1) and V̂ = δ/V. With the second put into the first, δ + V = 1 is left. An equation
is used only if exactly one of its factors may vanish, so no root is lost and none is chosen.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.signs import known_sign
from derive.closed_forms.rational import factored
from derive.formulas.quick import derivative, length
from derive.formulas.ratios import factors_of

_MOST_TERMS = 2000


class Eliminated(NamedTuple):
    """The `values` of the unknowns that were eliminated, and the residuals that are `left` for the others."""

    values: dict[Symbol, Expr]
    left: list[Expr]


def eliminated(equations: Iterable[sp.Eq], unknowns: Sequence[Symbol]) -> Eliminated:
    """The system with as many of these unknowns eliminated as can be, the shortest formula first."""
    values: dict[Symbol, Expr] = {}
    left = [stated.lhs - stated.rhs for stated in equations]
    while True:
        sought = [unknown for unknown in unknowns if unknown not in values]
        options = [(place, *found) for place, residual in enumerate(left) for found in _solutions(residual, sought)]
        if not options:
            return Eliminated(values, left)
        place, unknown, value = min(options, key=lambda option: (_count_in(option[2], sought), length(option[2])))
        del left[place]
        left = [residual.xreplace({unknown: value}) for residual in left]
        values = {name: factored(known.xreplace({unknown: value}), _MOST_TERMS) for name, known in values.items()}
        values[unknown] = value


def _count_in(formula: Expr, symbols: Sequence[Symbol]) -> int:
    return len(formula.free_symbols.intersection(symbols))


def _solutions(residual: Expr, unknowns: Sequence[Symbol]) -> Iterator[tuple[Symbol, Expr]]:
    """Each unknown in which the equation residual = 0 is linear, with its value."""
    factors = factors_of(residual, _MOST_TERMS) or []
    vanishing = [base for base, power in factors if power > 0 and _count_in(base, unknowns) and not base.is_positive]
    if len(vanishing) > 1:
        vanishing = [base for base in vanishing if not known_sign(base)]
    if len(vanishing) != 1:
        return
    (line,) = vanishing
    for unknown in unknowns:
        if line.has(unknown) and line.is_polynomial(unknown) and not derivative(line, unknown).has(unknown):
            yield unknown, factored(-line.xreplace({unknown: sp.S.Zero}) / derivative(line, unknown), _MOST_TERMS)
