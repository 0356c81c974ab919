"""Where a symmetry of the data and the loss makes the intercept or the overlap m exactly zero."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import LATENT
from derive.calculus.families import Drawn
from derive.calculus.gaussian import expectation
from derive.calculus.laws import over_hidden
from derive.calculus.piecewise import PiecewiseFunction, branches_of, derivative_of
from derive.calculus.signs import known_sign
from derive.calculus.tidy import around_calls
from derive.formulas.trees import contains, term_of
from derive.limits.potential import Potential
from derive.model import Symmetry
from derive.problems import symbols as s
from derive.terms.identities import is_zero


def _of_labels(potential: Potential) -> list[Expr]:
    """With no intercept, each law of the margin must be met as often with one label as with the other."""
    totals: dict[tuple[Any, ...], Expr] = defaultdict(int)
    for entry in potential.inputs:
        law = entry.mean.xreplace({s.bias: sp.S.Zero}), *entry[2:], potential.loss_of(entry)
        totals[law] += entry.mean.diff(s.bias) * entry.group.weight
    return list(totals.values())


def _of_residuals(potential: Potential) -> list[Expr]:
    """A quadratic loss must be flat at the mean residual. Any other must be even, and the residual symmetric."""
    if potential.setting.loss.has(s.y):
        return _of_two_responses(potential)
    loss, function = potential.setting.convex_loss, potential.setting.convex_loss.function
    laws = [
        (x.group.weight, x.mean.xreplace({s.bias: sp.S.Zero}) + x.load * LATENT, x.own**2) for x in potential.inputs
    ]
    if loss.is_quadratic and not loss.joints:
        centre = sp.Add(*(over_hidden(share * mean) for share, mean, _ in laws))
        is_odd = centre.has(LATENT) and _vanishes(centre + centre.xreplace({LATENT: -LATENT}))
        centre = sp.S.Zero if is_odd else expectation(around_calls(sp.expand, centre), [LATENT])
        return [function.pieces[0].diff(s.t).xreplace({s.t: sp.expand(centre)})]
    # A law is symmetric exactly when the odd part of its moment generating function vanishes.
    odd = sp.Add(*(_odd_part(*law) for law in laws))
    return [*_unevenness(function, function), odd + odd.xreplace({LATENT: -LATENT}) if odd.has(LATENT) else odd]


def _odd_part(share: Expr, mean: Expr, variance: Expr) -> Expr:
    """A symmetric hidden value leaves its middle, and a factor that marks it. For any other a plain symbol stands."""
    drawn = sp.Tuple(share, mean, variance).atoms(Drawn)
    middles = {x: x.family.moment(1) for x in drawn if x.family.width is not None}
    if any((x.family.width if x in middles else x.family).has(LATENT) for x in drawn):
        return Symbol("unknown")
    marks = sp.Mul(*(Symbol(f"{type(x.family).__name__} {x.family.width}") for x in middles))
    others = {x: Symbol(str(x.family), positive=True) for x in drawn - middles.keys()}
    return (marks * share * sp.sinh(mean.xreplace(middles) * s.t) * sp.exp(variance * s.t**2)).xreplace(others)


def _unevenness(function: PiecewiseFunction, other: PiecewiseFunction) -> list[Expr]:
    """What vanishes if the one is the other's mirror image, but for a constant."""
    if len(function.pieces) != len(other.pieces):
        return [sp.S.One]
    pieces = zip(function.pieces, (piece.xreplace({s.t: -s.t}) for piece in reversed(other.pieces)), strict=True)
    return [
        *(a + b for a, b in zip(function.breakpoints, reversed(other.breakpoints), strict=True) if a != -b),
        *(sp.S.One if sp.oo in (a, b) else derivative_of(a - b, s.t) for a, b in pieces if a != b),
    ]


def _of_two_responses(potential: Potential) -> list[Expr]:
    """Swapping them must be the same as changing the sign of the score."""
    if len(potential.inputs) != 2 or any(y.is_Symbol for y in potential.setting.convex_losses):
        return [sp.S.One]
    first, second = potential.inputs
    chances = first.group.weight - second.group.weight.xreplace({LATENT: -LATENT})
    return [chances, *_unevenness(*(potential.loss_of(entry).function for entry in potential.inputs))]


def _imbalances(potential: Potential) -> list[Expr]:
    """If all of these vanish, the intercept is 0."""
    found = _of_labels(potential) if potential.setting.data.classifies else _of_residuals(potential)
    return list(map(potential.setting.in_parameters, found))


def _vanishes(formula: Expr) -> bool:
    """Everywhere but at single values of the latent normal."""
    pieces = [branch.formula for branch in branches_of(formula, LATENT)] if formula.has(LATENT) else (formula,)
    return all(is_zero(term_of(piece)) or known_sign(piece) == 0 for piece in pieces)


def has_balance(potential: Potential) -> bool:
    """Whether there is an intercept that no symmetry makes zero."""
    return potential.setting.has_bias and not all(map(_vanishes, _imbalances(potential)))


def list_symmetries(
    potential: Potential, intercept: Symbol, overlap: Symbol, update: Expr | None
) -> Iterator[Symmetry]:
    """The special values of a parameter at which the intercept is 0, or the `update` of the overlap is."""
    imbalances = sp.Tuple(*_imbalances(potential) if has_balance(potential) else ())
    for parameter in potential.setting.parameters:
        special = dict.fromkeys((sp.S.Zero, sp.S.Half, sp.S.One, parameter.default or sp.S.Zero))
        for value in (value for value in special if contains(parameter.domain, value)):
            at = {parameter.symbol: value}
            if imbalances.has(parameter.symbol) and all(map(_vanishes, imbalances.xreplace(at))):
                yield Symmetry(parameter.symbol, value, intercept, intercept.name)
            if update is not None and value == 0 and update.xreplace(at) == 0:
                yield Symmetry(parameter.symbol, value, overlap, overlap.name)
