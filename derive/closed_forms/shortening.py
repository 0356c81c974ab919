"""The algebra behind the `formula` command: short forms of a quantity, and the zeros of a derivative.

That command prints a result of a model, such as an estimator's limiting error or its best penalty, as a formula in the
parameters that is short enough for a paper. `shortened` picks the shortest of several equal forms of a quantity.
`stationary_factors` and `keeps_its_signs` serve the search for a parameter's best value, which lies at a zero of an
output's derivative. Many formulas, such as ridge regression's, contain one square root √d. They are handled in the form
a + b·√d, where a and b have no such root.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.signs import known_sign
from derive.closed_forms import rational
from derive.closed_forms.rational import shortest, simplest
from derive.formulas import ratios
from derive.formulas.quick import length
from derive.model import Model, equation

# In operations: a square root at least this long is given a name, and a formula this long is not factored.
_LONG_ROOT = 5
_TOO_LONG_TO_FACTOR = 3000
# One formula is worth more patience than each of a series' many coefficients.
_MOST_TERMS = 20_000
factored = partial(rational.factored, most_terms=_MOST_TERMS)
factors_of = partial(ratios.factors_of, most_terms=_MOST_TERMS)


class Short(NamedTuple):
    """A short `formula`, with the equations `where` that define those of its symbols that are not parameters.

    `is_explicit` says that none of those equations needs solving.
    """

    formula: Expr
    where: tuple[sp.Eq, ...]
    is_explicit: bool


def _only_root(formula: Expr) -> Expr | None:
    """The sum under the formula's innermost square root, if there is exactly one such sum."""
    bases = {p.base for p in formula.atoms(sp.Pow) if p.exp.is_Rational and p.exp.q == 2 and p.base.is_Add}
    inner = {base for base in bases if not any(base.has(other) for other in bases - {base})}
    return inner.pop() if len(inner) == 1 else None


def _linear_in(polynomial: Expr, root: Symbol, square: Expr) -> tuple[Expr, Expr]:
    """The (a, b) for which a polynomial in `root` equals a + b·root, given that root² = square."""
    even = odd = sp.S.Zero
    for term in sp.Add.make_args(polynomial):
        power = int(term.as_powers_dict().get(root, 0))
        weight = term / root**power * square ** (power // 2)
        if power % 2:
            odd += weight
        else:
            even += weight
    return factored(even), factored(odd)


def _with_root_named(formula: Expr, root: Symbol, square: Expr) -> Expr:
    """The formula with the symbol `root` in place of √square."""
    return formula.xreplace({p: root**p.exp.p for p in formula.atoms(sp.Pow) if p.base == square and p.exp.q == 2})


def in_one_root(formula: Expr, root: Symbol, square: Expr) -> tuple[Expr, Expr] | None:
    """The (a, b) for which the formula equals a + b·√square, or None if it is not rational in that root."""
    masked = _with_root_named(formula, root, square)
    if not masked.is_rational_function(root):
        return None
    factors = factors_of(masked)
    if factors is None:
        return None
    a = sp.S.One
    b = sp.S.Zero
    for base, power in factors:
        c, d = _linear_in(base, root, square)
        if power <= 0:  # 1/(c + d·root) = (c - d·root)/norm
            norm = factored(c * c - d * d * square)
            c = c / norm
            d = -d / norm
        for _ in range(abs(power)):
            a, b = factored(a * c + b * d * square), factored(a * d + b * c)
    return a, b


def shortened(model: Model, formula: Expr, fresh: Callable[[str], str]) -> Short:
    """The shortest form found for a formula in the model's symbols. `fresh` gives a name that is not in use.

    An unknown takes the place of its own equation's right side, and one long square root is given a name.
    """
    solved = {stated.rhs: stated.lhs for stated in model.equations.values() if stated.lhs.is_Symbol and stated.rhs.args}
    formula = formula.xreplace(solved)
    forms = [formula]
    if length(formula) < _TOO_LONG_TO_FACTOR:
        forms.append(simplest(formula))
    if formula.has(*(unknown.symbol for unknown in model.unknowns)):
        return Short(shortest(*forms), tuple(model.equations.values()), is_explicit=False)
    square = _only_root(formula)
    if square is None or length(square) < _LONG_ROOT:
        return Short(shortest(*forms), (), is_explicit=True)
    root = Symbol(fresh("R"), positive=True)
    named = [_with_root_named(form, root, square) for form in forms]
    if parts := in_one_root(formula, root, square):
        a, b = parts
        named += [
            a + b * root,
            a + factored(b * square) / root,
            factored(a + b * root),
            factored(a + b * square / root),
        ]
    best = shortest(*(form.xreplace({factored(square): root**2}) for form in named))
    where = (equation(root, sp.sqrt(square)),) if best.has(root) else ()
    return Short(best, where, is_explicit=True)


class StationaryFactors(NamedTuple):
    """The `factors` of a derivative. The derivative vanishes only where one of them does."""

    factors: tuple[Expr, ...]

    def roots_in(self, parameter: Symbol, unknowns: Mapping[str, Symbol]) -> dict[Expr, Expr]:
        """The zero in the parameter of each factor that is linear in it and has no unknown, by factor."""
        plain = (factor for factor in self.factors if not factor.has(*unknowns.values()))
        lines = ((factor, factor.diff(parameter)) for factor in plain if factor.is_polynomial(parameter))
        return {
            line: factored(-line.xreplace({parameter: sp.S.Zero}) / slope)
            for line, slope in lines
            if slope != 0 and not slope.has(parameter)
        }


def stationary_factors(slope: Expr) -> StationaryFactors:
    """The factors whose zeros include those of a derivative. The form a + b·√d vanishes only where a² - b²·d does."""
    square = _only_root(slope)
    if square is not None:
        parts = in_one_root(slope, sp.Dummy(positive=True), square)
        if parts is not None:
            a, b = parts
            slope = a**2 - b**2 * square
    factors = factors_of(factored(slope)) or [(sp.numer(slope), 1)]
    return StationaryFactors(tuple(base for base, power in factors if power > 0 and base.free_symbols))


def keeps_its_signs(slope: Expr, line: Expr, parameter: Symbol) -> bool:
    """Whether a derivative changes sign in the same way along the parameter, whatever the other parameters are.

    The derivative vanishes only where `line`, a factor that is linear in the parameter, does. A pole, or a line that
    can tilt either way, would make what was seen at one point false at another.

    For example, (λ - σ²)/(1 + λ)² goes from negative to positive at λ = σ² for every σ. But a·λ - 1 rises or falls with
    the sign of a, so a check at one value of a says nothing about the others.
    """
    parts: tuple[Expr, ...] = (factored(slope),)
    positive = None
    square = _only_root(slope)
    if square is not None:
        parts = in_one_root(slope, sp.Dummy(positive=True), square) or parts
        positive = sp.expand(square) if known_sign(square) == 1 else None
    divisors = {power.base for part in parts for power in part.atoms(sp.Pow) if not power.exp.is_nonnegative}
    has_no_pole = all(known_sign(base) or sp.expand(base) == positive for base in divisors) and not slope.has(sp.tan)
    return has_no_pole and bool(known_sign(line.diff(parameter)))
