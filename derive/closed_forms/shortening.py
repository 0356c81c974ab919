"""The algebra behind the `formula` command: the shortest form of a quantity.

That command prints a result of a model, such as an estimator's limiting error, as a formula in the parameters that is
short enough for a paper. Several equal forms are tried, and the one of least `printed_length` is kept, counting the
equations that define its symbols.

- Unknowns are eliminated, if algebra finds them all (`elimination`).
- The formula is written out in the parameters, or kept in the fit's own quantities, such as m and q, whose formulas
  then follow it. That is done wherever it does not fit on one line.
- A square root is given a name, or removed by a change of variable (`forms`), and terms are grouped (`grouping`).
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.signs import known_sign
from derive.closed_forms.elimination import eliminated
from derive.closed_forms.forms import Form, forms_of
from derive.closed_forms.grouping import printed_length
from derive.closed_forms.polynomials import TooLong
from derive.closed_forms.rational import simplest
from derive.formulas.integral import GaussianIntegral
from derive.formulas.quick import derivative, length
from derive.formulas.ratios import factors_of
from derive.model import Model, equation
from derive.model.cancelling import cancelled

# In operations: a formula this long is not factored by way of SymPy.
_TOO_LONG_TO_FACTOR = 3000
_TOO_LONG_TO_FACTOR_IF_EXPLICIT = 150
# A form of this `printed_length` fits on one line, and is not split into named quantities.
_ONE_LINE = 45


class Short(NamedTuple):
    """A short `formula`, with the equations `where` that define those of its symbols that are not parameters.

    `is_explicit` says that none of those equations needs solving. Each then uses only the symbols of later ones.
    `roots` has a shorter equation for such a symbol, of which it is the only positive root.
    """

    formula: Expr
    where: tuple[sp.Eq, ...]
    is_explicit: bool
    roots: Mapping[Symbol, sp.Eq] = {}


class Outline(NamedTuple):
    """A `formula` in some named quantities, and the `values` of those in the parameters."""

    formula: Expr
    values: Mapping[Symbol, Expr]


def shortened(model: Model, formula: Expr, fresh: Callable[[str], str], outline: Outline | None = None) -> Short:
    """The shortest form found for a formula in the model's symbols. `fresh` gives a name that is not in use.

    An `outline` is the same formula in quantities that have names.
    """
    if formula.has(*(unknown.symbol for unknown in model.unknowns)):
        values = _solved_outright(model)
        if values is None or formula.has(GaussianIntegral):
            return in_unknowns(model, formula)
        used = {name: value for name, value in values.items() if formula.has(name)}
        outline = Outline(formula, used) if formula.args else None
        formula = formula.xreplace(values)
    letters = (fresh("R"), fresh("z"))
    options: list[tuple[list[Symbol], Form]] = [([], form) for form in _forms([formula], letters)]
    is_long = min(form.length for _, form in options) > _ONE_LINE
    if outline is not None and is_long and not formula.has(GaussianIntegral):
        names = list(outline.values)
        if all(name.name in model.outputs for name in names):  # these mean something, so they beat one long formula
            options = []
        for form in _forms(list(outline.values.values()), letters):
            options.append((names, form._replace(formulas=[outline.formula, *form.formulas])))
    names, best = min(options, key=lambda option: len(option[0]) + option[1].length)
    first, *others = best.formulas
    where = list(map(equation, names, others))
    if best.definition is None:
        return Short(first, tuple(where), is_explicit=True)
    roots = {} if best.solves is None else {best.definition.lhs: best.solves}
    return Short(first, (*where, best.definition), is_explicit=True, roots=roots)


def _forms(formulas: list[Expr], letters: tuple[str, str]) -> Iterator[Form]:
    """The forms of some explicit formulas, which end with the formulas as they are."""
    whole = sp.Tuple(*formulas)
    if not whole.has(sp.oo, -sp.oo, sp.nan, GaussianIntegral):
        with suppress(TooLong, ZeroDivisionError):
            yield from forms_of(formulas, letters)
    if length(whole) < _TOO_LONG_TO_FACTOR_IF_EXPLICIT:
        yield Form(list(map(simplest, formulas)))
    yield Form(formulas)


def in_unknowns(model: Model, formula: Expr) -> Short:
    """The formula with the model's equations. An unknown takes the place of its own equation's right side."""
    solved = {stated.rhs: stated.lhs for stated in model.equations.values() if stated.lhs.is_Symbol and stated.rhs.args}
    forms = [formula.xreplace(solved)]
    if length(forms[0]) < _TOO_LONG_TO_FACTOR:
        forms.append(simplest(forms[0]))
    return Short(min(forms, key=printed_length), tuple(map(cancelled, model.equations.values())), is_explicit=False)


def _solved_outright(model: Model) -> dict[Symbol, Expr] | None:
    """The unknowns in the parameters, if the equations are rational and leave at most one quadratic to solve."""
    unknowns = [unknown.symbol for unknown in model.unknowns]
    parts = sp.Tuple(*model.equations.values()).atoms(sp.Function, sp.Pow)
    is_irrational = any(part.has(*unknowns) and not (part.is_Pow and part.exp.is_Integer) for part in parts)
    if is_irrational or sp.Tuple(*parts).has(GaussianIntegral):
        return None
    values, left = eliminated(model.equations.values(), unknowns)
    if not left:
        return values
    if len(left) > 1:
        return None
    (last,) = (unknown for unknown in unknowns if unknown not in values)
    root = _positive_root(left[0], last) if last.is_positive else None
    if root is None:
        return None
    return {last: root} | {name: value.xreplace({last: root}) for name, value in values.items()}


def _positive_root(residual: Expr, x: Symbol) -> Expr | None:
    """The positive root of an equation that comes to a·x² + b·x + c = 0, if a and c have opposite signs."""
    factors = [base for base, power in factors_of(residual) or [] if power > 0 and base.has(x) and not known_sign(base)]
    if len(factors) != 1 or derivative(factors[0], x, 3) != 0:
        return None
    c, b, twice_a = (derivative(factors[0], x, order).xreplace({x: sp.S.Zero}) for order in range(3))
    side = known_sign(twice_a)
    if not side or known_sign(c) != -side:
        return None
    return (side * sp.sqrt(b**2 - 2 * twice_a * c) - b) / twice_a
