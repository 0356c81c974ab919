"""Finds where a symmetry of the data and the loss makes an estimator's intercept, or its overlap m, exactly zero.

The estimator minimises Σ loss(t_i) + Σ penalty(w_j), where t_i is a margin or a residual. Its high-dimensional limit
solves equations in a few unknowns. Among them are the intercept and m, the weights' inner product with the true weights
or the class mean. Results are printed to a number of significant digits, but no numerical method can show that a value
is exactly 0, and the cost can be extremely flat in the intercept. So such zeros are found by algebra.

The test uses *imbalances*: formulas in the parameters such that the intercept is 0 if they all vanish.

- In a classifier, swapping the labels must change nothing. For two Gaussian classes with one loss and the probabilities
  π₁ and 1 - π₁, the only imbalance is 2π₁ - 1.
- In a regression with a quadratic loss, the imbalance is the loss's slope at the mean residual.
- With any other loss, the loss must be even and the residual's law symmetric.

If the imbalances vanish for all parameters, the derivation drops the intercept's equation (`has_balance`). Otherwise
`list_symmetries` gives special values at which they do, such as π₁ = 1/2. The test is sufficient and not necessary, so
a case that is not understood gets an imbalance that never vanishes, such as 1.

The `potential` holds the estimator and its data. Its `inputs` describe a test sample's t in each group of samples, such
as a class or a component of the noise, which has the probability `group.weight`:

    t = mean + load·LATENT + own·G₁ + √variance·G₂

`LATENT` is the standardised true score. G₁ and G₂ are standard normals, for the sample's own noise and for the noise
that the fit adds. A training sample's t is the loss's prox at that value, with the step `scale`.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import LATENT
from derive.calculus.families import Drawn
from derive.calculus.gaussian import expectation
from derive.calculus.laws import over_hidden
from derive.calculus.piecewise import PiecewiseFunction, branches_of, derivative_of
from derive.calculus.signs import is_always_zero
from derive.calculus.tidy import around_calls
from derive.formulas.quick import derivative
from derive.formulas.trees import contains, term_of
from derive.limits.potential import Potential
from derive.model import Symmetry
from derive.problems import symbols as s
from derive.terms.identities import is_zero


def _of_labels(potential: Potential) -> list[Expr]:
    """A classifier's imbalances. At intercept 0, each law of the margin must be equally common in both classes.

    So for each law, the imbalance is Σ y·probability over the groups that have it. The label y is the margin's
    derivative in the intercept.
    """
    totals: dict[tuple[Any, ...], Expr] = defaultdict(int)
    for entry in potential.inputs:
        mean = entry.mean.xreplace({s.bias: sp.S.Zero})
        law = (mean, entry.load, entry.own, entry.variance, entry.scale, potential.loss_of(entry))
        label = derivative(entry.mean, s.bias)
        totals[law] += label * entry.group.weight
    return list(totals.values())


class _ResidualLaw(NamedTuple):
    """One normal component of the residual's law at intercept 0, whose mixing probability is `share`.

    The fields may contain values that are `Drawn` from other laws. The component is normal given those.
    """

    share: Expr
    mean: Expr
    variance: Expr


def _of_residuals(potential: Potential) -> list[Expr]:
    """A regression's imbalances.

    A quadratic loss must be flat at the mean residual. Any other loss must be even, and the residual symmetric.
    """
    if potential.setting.loss.has(s.y):
        return _of_two_responses(potential)
    loss = potential.setting.convex_loss
    laws = []
    for entry in potential.inputs:
        mean = entry.mean.xreplace({s.bias: sp.S.Zero}) + entry.load * LATENT
        laws.append(_ResidualLaw(entry.group.weight, mean, entry.own**2))
    if loss.is_quadratic and not loss.joints:
        slope = derivative(loss.function.pieces[0], s.t)
        return [slope.xreplace({s.t: _mean_residual(laws)})]
    # A law is symmetric exactly when the odd part of its moment generating function vanishes.
    odd = sp.Add(*(_odd_part(*law) for law in laws))
    if odd.has(LATENT):
        odd += odd.xreplace({LATENT: -LATENT})
    return [*_unevenness(loss.function, loss.function), odd]


def _mean_residual(laws: list[_ResidualLaw]) -> Expr:
    given_latent = sp.Add(*(over_hidden(law.share * law.mean) for law in laws))
    is_odd = given_latent.has(LATENT) and _vanishes(given_latent + given_latent.xreplace({LATENT: -LATENT}))
    if is_odd:
        return sp.S.Zero
    return sp.expand(expectation(around_calls(sp.expand, given_latent), [LATENT]))


def _odd_part(share: Expr, mean: Expr, variance: Expr) -> Expr:
    """One group's term in the odd part of the residual's moment generating function, with t as its argument.

    For a normal residual that term is share·sinh(mean·t)·exp(variance·t²/2). Only whether the groups' terms cancel
    matters, and not their values, so the 1/2 is dropped and other laws are not integrated:

    - A value from a symmetric law (one that has a `width`) is replaced by its centre. The term gains a symbol that
      names the law's type and width. So Laplace(1, b) cancels an equally likely Laplace(-1, b), but no normal law.
    - A value from any other law is replaced by a positive symbol.
    - If the spread of a law depends on the true score, the term is a symbol that never vanishes.
    """
    draws = sp.Tuple(share, mean, variance).atoms(Drawn)
    middles = {drawn: drawn.family.moment(1) for drawn in draws if drawn.family.width is not None}
    for drawn in draws:
        spread = drawn.family.width if drawn in middles else drawn.family
        if spread.has(LATENT):
            return Symbol("unknown")
    marks = sp.Mul(*(Symbol(f"{type(drawn.family).__name__} {drawn.family.width}") for drawn in middles))
    others = {drawn: Symbol(str(drawn.family), positive=True) for drawn in draws - middles.keys()}
    return (marks * share * sp.sinh(mean.xreplace(middles) * s.t) * sp.exp(variance * s.t**2)).xreplace(others)


def _unevenness(function: PiecewiseFunction, other: PiecewiseFunction) -> list[Expr]:
    """Formulas that all vanish if function(t) and other(-t) differ only by a constant."""
    if len(function.pieces) != len(other.pieces):
        return [sp.S.One]
    differences = []
    for point, opposite in zip(function.breakpoints, reversed(other.breakpoints), strict=True):
        if point != -opposite:
            differences.append(point + opposite)
    for piece, opposite in zip(function.pieces, reversed(other.pieces), strict=True):
        mirrored = opposite.xreplace({s.t: -s.t})
        if piece == mirrored:
            continue
        if sp.oo in (piece, mirrored):
            differences.append(sp.S.One)
        else:
            differences.append(derivative_of(piece - mirrored, s.t))
    return differences


def _of_two_responses(potential: Potential) -> list[Expr]:
    """The imbalances of a response with two values. Swapping them must be the same as changing the score's sign."""
    if len(potential.inputs) != 2 or any(y.is_Symbol for y in potential.setting.convex_losses):
        return [sp.S.One]
    first, second = potential.inputs
    chances = first.group.weight - second.group.weight.xreplace({LATENT: -LATENT})
    return [chances, *_unevenness(*(potential.loss_of(entry).function for entry in potential.inputs))]


def _imbalances(potential: Potential) -> list[Expr]:
    """Formulas in the parameters. If all of them vanish, the intercept is 0."""
    found = _of_labels(potential) if potential.setting.data.classifies else _of_residuals(potential)
    return list(map(potential.setting.in_parameters, found))


def _vanishes(formula: Expr) -> bool:
    """Whether a formula is shown to be 0, except perhaps at single values of the latent normal."""
    pieces = [formula]
    if formula.has(LATENT):
        pieces = [branch.formula for branch in branches_of(formula, LATENT)]
    return all(is_zero(term_of(piece)) or is_always_zero(piece) for piece in pieces)


def has_balance(potential: Potential) -> bool:
    """Whether the intercept needs an equation, its balance: one is fitted, and no symmetry makes it zero."""
    return potential.setting.has_bias and not all(map(_vanishes, _imbalances(potential)))


def list_symmetries(
    potential: Potential, intercept: Symbol, overlap: Symbol, update: Expr | None
) -> Iterator[Symmetry]:
    """Yield each special value of a parameter at which the unknown `intercept` or `overlap` is exactly 0.

    For the intercept, the values tried are 0, 1/2, 1 and the parameter's default. For the overlap only 0 is tried, as
    for a class mean of the norm mu = 0. `update` is the right side of the overlap's equation, or a factor of it.
    """
    imbalances = sp.Tuple(*_imbalances(potential)) if has_balance(potential) else sp.Tuple()
    for parameter in potential.setting.parameters:
        special = [sp.S.Zero, sp.S.Half, sp.S.One]
        if parameter.default is not None and parameter.default not in special:
            special.append(parameter.default)
        for value in special:
            if not contains(parameter.domain, value):
                continue
            at = {parameter.symbol: value}
            if imbalances.has(parameter.symbol) and all(map(_vanishes, imbalances.xreplace(at))):
                yield Symmetry(parameter.symbol, value, intercept, intercept.name)
            if update is not None and value == 0 and update.xreplace(at) == 0:
                yield Symmetry(parameter.symbol, value, overlap, overlap.name)
