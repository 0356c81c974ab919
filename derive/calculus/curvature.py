"""Whether one smooth piece of a loss or a penalty is convex, for all values of its parameters.

An estimator's high-dimensional limit is derived by a theorem that holds only for convex costs, so a user's loss and
penalty are checked first. `derive.calculus.convex` puts the question for each piece, which comes as a `Branch`: a
formula and the interval from `lower` to `upper` on which it applies. The piece must be real there, and its curvature
(the second derivative) must not be negative. The tests go from cheap to dear: SymPy's rules for signs, a theorem for
losses -log F with a log-concave distribution function F, a few trial points that may refute it, interval arithmetic
(Arb), and last some rewritings of the curvature. If none of them decides, the piece is refused.
"""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.piecewise import Branch, derivative_of
from derive.calculus.positivity import stays_positive
from derive.calculus.signs import is_finite, is_nonnegative, known_sign, somewhere_between
from derive.formulas.declared import Declared
from derive.formulas.printing import to_text
from derive.formulas.special import Phi, T, phi, sigmoid
from derive.formulas.trees import is_constant, proved_sign, put_in, sealed

# Arbitrary positions u at which to look for a negative curvature: for the variable, and for the parameters. A position
# stands for the point (lower + upper·u)/(1 + u) of a bounded interval, or for the distance u from a half-line's end.
_SPOTS = tuple(sp.Rational(n, 4) for n in (4, 2, 8, 1, 3, 6, 12, 20, 40, 400))
_PARAMETER_SPOTS = _SPOTS[:4]


def flaw_of(branch: Branch, variable: Symbol) -> str | None:
    """Why the piece cannot be taken as convex, or None if it is shown to be."""
    # The variable is written in a new symbol so that SymPy sees its interval, as 1 + u with u > 0 is for (1, ∞).
    inside = {variable: somewhere_between(branch.lower, branch.upper)}
    piece = branch.formula
    if not is_real_on(branch, variable):
        return f"{to_text(piece)} may not be real for every {variable}; use piecewise(..., inf) to give its domain"
    curvature = _curvature_of(piece, variable)
    # `sealed` keeps SymPy from guessing the signs of irrational numbers in floating point.
    if sealed(curvature.xreplace(inside)).is_nonnegative or _is_log_loss(piece, variable):
        return None
    if not curvature.has(variable) and known_sign(curvature) == -1:
        return f"the piece {to_text(piece)} curves downwards"
    for point in _trial_points(branch, variable):
        value = put_in(curvature, point)
        if is_constant(value) and proved_sign(value) == -1:
            return _curves_down(point)
    # Arb goes before the rewritings, which can take SymPy minutes.
    report = stays_positive(curvature, variable, branch.lower, branch.upper, or_zero=True)
    if report.point:
        return _curves_down({name: sp.Rational(value) for name, value in report.point.items()})
    if report.holds or _is_convex(piece, variable, inside):
        return None
    if all(_is_convex(term, variable, inside) or _is_log_loss(term, variable) for term in sp.Add.make_args(piece)):
        return None
    return f"the second derivative of {to_text(piece)} could not be shown to be non-negative"


def _curvature_of(piece: Expr, variable: Symbol) -> Expr:
    return derivative_of(derivative_of(piece, variable), variable)


def _curves_down(point: Mapping[Any, Expr]) -> str:
    return f"it curves downwards at {', '.join(f'{name} = {to_text(value)}' for name, value in point.items())}"


def is_real_on(branch: Branch, variable: Symbol) -> bool:
    """Whether a piece is shown to be real and finite inside its range."""
    lower, upper, piece = branch

    def is_real(formula: Expr) -> bool:
        return is_finite(put_in(formula, {variable: somewhere_between(lower, upper)}))

    if is_real(piece):
        return True
    # The logarithms may be all that SymPy cannot decide. Each one of a positive argument is replaced by a real symbol.
    logarithms = {}
    for call in piece.atoms(sp.log):
        (argument,) = call.args
        if is_real(argument) and stays_positive(argument, variable, lower, upper, or_zero=False).holds:
            logarithms[call] = sp.Dummy(real=True)
    return bool(logarithms) and is_real(piece.xreplace(logarithms))


def _is_convex(piece: Expr, variable: Symbol, inside: dict[Symbol, Expr]) -> bool:
    """Whether some form of the curvature is plainly not negative, once `inside` confines the variable to its range."""
    forms = _forms(_curvature_of(piece, variable))
    return any(is_nonnegative(form.xreplace(inside)) for form in forms)


def _is_log_loss(piece: Expr, variable: Symbol) -> bool:
    """Whether a piece is -c·log F, with c ≥ 0 and F the integral of a log-concave density from an end of the line.

    Such an F is log-concave too (Prékopa), so the piece is convex. The probit loss is an example.
    """
    factor, call = piece.as_independent(variable, as_Add=False)
    if not isinstance(call, sp.log) or not is_nonnegative(-factor):
        return False
    (integral,) = call.args
    anywhere = {variable: sp.Dummy(real=True)}
    for side in (1, -1):
        density = side * integral.diff(variable)
        if known_sign(density.xreplace(anywhere)) == 1 and put_in(integral, {variable: -side * sp.oo}) == 0:
            return _is_convex(-sp.expand_log(sp.log(density)), variable, anywhere)
    return False


def _forms(curvature: Expr) -> Iterator[Expr]:
    """Equal forms of a curvature, any of which may show its sign, from the cheapest on."""
    yield curvature
    yield sp.factor(curvature)
    definitions = {call: call.definition(*call.args) for call in curvature.atoms(sigmoid)}
    yield sp.factor(curvature.xreplace(definitions).rewrite(sp.exp))
    # φ(x) + xΦ(x) is the positive moment T(1, x) = E max(0, G + x) of a normal G, which is why -log Φ is convex.
    for call in curvature.atoms(Phi):
        (x,) = call.args
        yield sp.factor(curvature.xreplace({call: (T(1, x) - phi(x)) / x})).subs(T(1, x) - phi(x), x * call)


def _trial_points(branch: Branch, variable: Symbol) -> Iterator[dict[Symbol, Expr]]:
    """Some values of the variable in the branch's interval, each with values of the parameters in their domains."""
    symbols = branch.formula.free_symbols | branch.lower.free_symbols | branch.upper.free_symbols
    parameters = sorted(symbols - {variable}, key=str)
    for parameter_spot, spot, side in product(_PARAMETER_SPOTS, (sp.S.Zero, *_SPOTS), (1, -1)):
        values = {}
        for parameter in parameters:
            if isinstance(parameter, Declared):
                values[parameter] = _at(parameter.domain.start, parameter.domain.end, parameter_spot)
            else:
                values[parameter] = parameter_spot
        lower = branch.lower.xreplace(values)
        upper = branch.upper.xreplace(values)
        is_whole_line = lower.is_infinite and upper.is_infinite
        if is_whole_line or (spot > 0 and side > 0):
            yield {variable: _at(lower, upper, side * spot), **values}


def _at(lower: Expr, upper: Expr, position: Expr) -> Expr:
    """The point of an interval at a position, which is any real number for the whole line and is otherwise positive."""
    point = somewhere_between(lower, upper)
    return point.xreplace(dict.fromkeys(point.free_symbols, position))
