"""A quantity as a short formula, and the factors of a derivative at whose zeros an output is stationary."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.signs import known_sign
from derive.closed_forms import rational
from derive.closed_forms.rational import length, shortest, simplest
from derive.model import Model, equation

_LONG_ROOT = 5
# One formula is worth more patience than each of a series' many coefficients.
_MOST_TERMS = 20_000
factored = partial(rational.factored, most_terms=_MOST_TERMS)
factors_of = partial(rational.factors_of, most_terms=_MOST_TERMS)


class Short(NamedTuple):
    """`where` defines the symbols in the `formula` that are no parameters. If `is_explicit`, none needs solving for."""

    formula: Expr
    where: tuple[sp.Eq, ...]
    is_explicit: bool


def _only_root(formula: Expr) -> Expr | None:
    """The sum under the formula's square root, if there is one such."""
    bases = {p.base for p in formula.atoms(sp.Pow) if p.exp.is_Rational and p.exp.q == 2 and p.base.is_Add}
    inner = {base for base in bases if not any(base.has(other) for other in bases - {base})}
    return inner.pop() if len(inner) == 1 else None


def _linear_in(polynomial: Expr, root: Symbol, square: Expr) -> tuple[Expr, Expr]:
    """(a, b) such that it is a + b·root."""
    parts = [sp.S.Zero, sp.S.Zero]
    for term in sp.Add.make_args(polynomial):
        power = int(term.as_powers_dict().get(root, 0))
        parts[power % 2] += term / root**power * square ** (power // 2)
    return factored(parts[0]), factored(parts[1])


def in_one_root(formula: Expr, root: Symbol, square: Expr) -> tuple[Expr, Expr] | None:
    """(a, b) with no root in them, such that the formula is a + b·√square; None if it is not rational in that root."""
    masked = formula.xreplace({p: root**p.exp.p for p in formula.atoms(sp.Pow) if p.base == square and p.exp.q == 2})
    if not masked.is_rational_function(root) or (factors := factors_of(masked)) is None:
        return None
    a, b = sp.S.One, sp.S.Zero
    for base, power in factors:
        c, d = _linear_in(base, root, square)
        c, d = (c, d) if power > 0 else (c / (norm := factored(c * c - d * d * square)), -d / norm)
        for _ in range(abs(power)):
            a, b = factored(a * c + b * d * square), factored(a * d + b * c)
    return a, b


def shortened(model: Model, formula: Expr, fresh: Callable[[str], str]) -> Short:
    """An unknown takes the place of its own equation's right side, and one square root is given a name."""
    solved = {stated.rhs: stated.lhs for stated in model.equations.values() if stated.lhs.is_Symbol and stated.rhs.args}
    formula = formula.xreplace(solved)
    forms = [formula, simplest(formula)] if length(formula) < 3000 else [formula]
    if formula.has(*(unknown.symbol for unknown in model.unknowns)):
        return Short(shortest(*forms), tuple(model.equations.values()), is_explicit=False)
    if (square := _only_root(formula)) is None or length(square) < _LONG_ROOT:
        return Short(shortest(*forms), (), is_explicit=True)
    root = Symbol(fresh("R"), positive=True)
    named = [
        form.xreplace({p: root**p.exp.p for p in form.atoms(sp.Pow) if p.base == square and p.exp.q == 2})
        for form in forms
    ]
    if (parts := in_one_root(formula, root, square)) is not None:
        a, b = parts
        named += [
            a + b * root,
            a + factored(b * square) / root,
            factored(a + b * root),
            factored(a + b * square / root),
        ]
    best = shortest(*(form.xreplace({factored(square): root**2}) for form in named))
    return Short(best, (equation(root, sp.sqrt(square)),) if best.has(root) else (), is_explicit=True)


class Stationary(NamedTuple):
    """The derivative vanishes only where one of the `factors` does."""

    factors: tuple[Expr, ...]

    def roots_in(self, parameter: Symbol, unknowns: Mapping[str, Symbol]) -> dict[Expr, Expr]:
        """By factor, for those that are linear in the parameter and have no unknown."""
        plain = (factor for factor in self.factors if not factor.has(*unknowns.values()))
        lines = ((factor, factor.diff(parameter)) for factor in plain if factor.is_polynomial(parameter))
        return {
            line: factored(-line.xreplace({parameter: sp.S.Zero}) / slope)
            for line, slope in lines
            if slope != 0 and not slope.has(parameter)
        }


def stationary_factors(slope: Expr) -> Stationary:
    """With a square root, a + b·√d vanishes only where a² - b²·d does."""
    if (square := _only_root(slope)) is not None and (parts := in_one_root(slope, sp.Dummy(positive=True), square)):
        slope = parts[0] ** 2 - parts[1] ** 2 * square
    factors = factors_of(factored(slope)) or [(sp.numer(slope), 1)]
    return Stationary(tuple(base for base, power in factors if power > 0 and base.free_symbols))


def keeps_its_signs(slope: Expr, line: Expr, parameter: Symbol) -> bool:
    """Whether a derivative that vanishes only with a `line` has one pattern of signs, for all other parameters.

    A pole, or a line that can tilt either way, would make what was seen at one point false at another.
    """
    parts: tuple[Expr, ...] = (factored(slope),)
    positive = None
    if (square := _only_root(slope)) is not None:
        parts = in_one_root(slope, sp.Dummy(positive=True), square) or parts
        positive = sp.expand(square) if known_sign(square) == 1 else None
    divisors = {power.base for part in parts for power in part.atoms(sp.Pow) if not power.exp.is_nonnegative}
    has_no_pole = all(known_sign(base) or sp.expand(base) == positive for base in divisors) and not slope.has(sp.tan)
    return has_no_pole and bool(known_sign(line.diff(parameter)))
