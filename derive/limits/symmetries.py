"""Where a symmetry of the data and the loss makes the intercept or the overlap m exactly zero."""

from collections import defaultdict
from collections.abc import Iterator

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import LATENT
from derive.calculus.laws import over_hidden
from derive.calculus.piecewise import split_into_pieces
from derive.calculus.signs import known_sign
from derive.formulas.trees import contains, term_of
from derive.limits.potential import Potential
from derive.model import Symmetry
from derive.problems import symbols as s
from derive.terms.identities import is_zero


def _of_labels(potential: Potential) -> list[Expr]:
    """With no intercept, each law of the margin must be met as often with one label as with the other."""
    totals: dict[tuple[Expr, ...], Expr] = defaultdict(int)
    for group, mean, *deviations in potential.inputs:
        totals[mean.xreplace({s.bias: sp.S.Zero}), *deviations] += mean.diff(s.bias) * group.weight
    return list(totals.values())


def _of_residuals(potential: Potential) -> list[Expr]:
    """A quadratic loss must be flat at the mean residual. Any other must be even, and the residual symmetric."""
    loss, function = potential.setting.convex_loss, potential.setting.convex_loss.function
    laws = [(g.weight, m.xreplace({s.bias: sp.S.Zero}), load**2 + own**2) for g, m, load, own in potential.inputs]
    if any(weight.has(LATENT) for weight, *_ in laws):
        return [sp.S.One]
    if loss.is_quadratic and not loss.joints:
        centre = sp.expand(sp.Add(*(over_hidden(share * mean) for share, mean, _ in laws)))
        return [function.pieces[0].diff(s.t).xreplace({s.t: centre})]
    mirrored = (
        *(-point for point in reversed(function.breakpoints)),
        *(piece.xreplace({s.t: -s.t}) for piece in reversed(function.pieces)),
    )
    unevenness = [a - b for a, b in zip((*function.breakpoints, *function.pieces), mirrored, strict=True) if a != b]
    # A law is symmetric exactly when the odd part of its moment generating function vanishes.
    odd = (share * sp.sinh(mean * s.t) * sp.exp(variance * s.t**2) for share, mean, variance in laws)
    return [*unevenness, sp.Add(*odd)]


def _imbalances(potential: Potential) -> list[Expr]:
    """If all of these vanish, the intercept is 0."""
    found = _of_labels(potential) if potential.setting.data.classifies else _of_residuals(potential)
    return list(map(potential.setting.in_parameters, found))


def _vanishes(formula: Expr) -> bool:
    """Everywhere but at single values of the latent normal."""
    pieces = split_into_pieces(formula, LATENT).pieces if formula.has(LATENT) else (formula,)
    return all(is_zero(term_of(piece)) or known_sign(piece) == 0 for piece in pieces)


def has_balance(potential: Potential) -> bool:
    """Whether there is an intercept that no symmetry makes zero."""
    return potential.setting.intercept and not all(map(_vanishes, _imbalances(potential)))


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
