"""Whether a smooth piece is convex: a proof, or a point where it is not."""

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

_SPOTS = tuple(sp.Rational(n, 4) for n in (4, 2, 8, 1, 3, 6, 12, 20, 40, 400))


def flaw_of(branch: Branch, variable: Symbol) -> str | None:
    """Why the piece cannot be taken as convex, or None if it is shown to be."""
    inside = {variable: somewhere_between(branch.lower, branch.upper)}
    piece = branch.formula
    if not is_real_on(branch, variable):
        return f"{to_text(piece)} may not be real for every {variable}; use piecewise(..., inf) to give its domain"
    curvature = derivative_of(derivative_of(piece, variable), variable)
    if sealed(curvature.xreplace(inside)).is_nonnegative or _is_log_loss(piece, variable):
        return None
    if not curvature.has(variable) and known_sign(curvature) == -1:
        return f"the piece {to_text(piece)} curves downwards"
    for point in _trial_points(branch, variable):
        value = put_in(curvature, point)
        if is_constant(value) and proved_sign(value) == -1:
            return _curves_down(point)
    # Arb goes before the rewritings, which can take SymPy minutes.
    verdict = stays_positive(curvature, variable, branch.lower, branch.upper, or_zero=True)
    if verdict.point:
        return _curves_down({name: sp.Rational(value) for name, value in verdict.point.items()})
    if verdict.holds or _is_convex(piece, variable, inside):
        return None
    if all(_is_convex(p, variable, inside) or _is_log_loss(p, variable) for p in sp.Add.make_args(piece)):
        return None
    return f"the second derivative of {to_text(piece)} could not be shown to be non-negative"


def _curves_down(point: Mapping[Any, Expr]) -> str:
    return f"it curves downwards at {', '.join(f'{name} = {to_text(value)}' for name, value in point.items())}"


def is_real_on(branch: Branch, variable: Symbol) -> bool:
    """Whether a piece is shown to be real and finite inside its range."""
    lower, upper, piece = branch

    def is_real(formula: Expr) -> bool:
        return is_finite(put_in(formula, {variable: somewhere_between(lower, upper)}))

    if is_real(piece):
        return True
    logarithms = {
        call: sp.Dummy(real=True)
        for call in piece.atoms(sp.log)
        if is_real(call.args[0]) and stays_positive(call.args[0], variable, lower, upper, or_zero=False).holds
    }
    return bool(logarithms) and is_real(piece.xreplace(logarithms))


def _is_convex(piece: Expr, variable: Symbol, inside: dict[Symbol, Expr]) -> bool:
    return any(
        is_nonnegative(form.xreplace(inside))
        for form in _forms(derivative_of(derivative_of(piece, variable), variable))
    )


def _is_log_loss(piece: Expr, variable: Symbol) -> bool:
    """-log F is convex if F is the integral, from either end of the line, of a log-concave density (Prékopa)."""
    factor, call = piece.as_independent(variable, as_Add=False)
    if not isinstance(call, sp.log) or not is_nonnegative(-factor):
        return False
    share, anywhere = call.args[0], {variable: sp.Dummy(real=True)}
    for side in (1, -1):
        density = side * share.diff(variable)
        if known_sign(density.xreplace(anywhere)) == 1 and put_in(share, {variable: -side * sp.oo}) == 0:
            return _is_convex(-sp.expand_log(sp.log(density)), variable, anywhere)
    return False


def _forms(curvature: Expr) -> Iterator[Expr]:
    yield curvature
    yield sp.factor(curvature)
    yield sp.factor(curvature.xreplace({s: s.definition(*s.args) for s in curvature.atoms(sigmoid)}).rewrite(sp.exp))
    # φ(x) + xΦ(x) is a positive moment, which is why -log Φ is convex.
    for call in curvature.atoms(Phi):
        (x,) = call.args
        yield sp.factor(curvature.xreplace({call: (T(1, x) - phi(x)) / x})).subs(T(1, x) - phi(x), x * call)


def _trial_points(branch: Branch, variable: Symbol) -> Iterator[dict[Symbol, Expr]]:
    others = sorted(
        (branch.formula.free_symbols | branch.lower.free_symbols | branch.upper.free_symbols) - {variable}, key=str
    )
    for share, spot, side in product(_SPOTS[:4], (sp.S.Zero, *_SPOTS), (1, -1)):
        values = {s: _at(s.domain.args[:2], share) if isinstance(s, Declared) else share for s in others}
        ends = (branch.lower.xreplace(values), branch.upper.xreplace(values))
        if all(end.is_infinite for end in ends) or (spot > 0 and side > 0):
            yield {variable: _at(ends, side * spot), **values}


def _at(ends: tuple[Expr, Expr], position: Expr) -> Expr:
    point = somewhere_between(*ends)
    return point.xreplace(dict.fromkeys(point.free_symbols, position))
