"""Reduces the limit of a least-squares classifier of K Gaussian classes from matrix equations to two scalar equations.

The classifier is ridge regression, with the penalty λ, of the label's unit vector e_k on the features. Its K fitted
values are a sample's *scores*, and it predicts the class of the greatest. As the samples and the features grow, with δ
samples per feature, its error rates follow from three K×K matrices m, q and V. With a standard normal vector G and the
noise level σ, a test sample of class k has the scores ω, and a training sample has the scores s:

    ω = m·e_k + bias + σ·q^½·G,   s = ω + σ²V·g,   where g = e_k - s is the training residual.

`stationary_point` gives the fixed-point equations for m, q, V and their Lagrange multipliers m̂, q̂, V̂, for any smooth
loss. Solving them in formulas here avoids a numerical search over matrices, and covers the limit λ → 0.

The square loss has the identity for its Hessian, so V and V̂ are multiples of the identity, and are treated as numbers.
They are replaced by two numbers that stay finite as λ → 0:

    κ = λ/V̂, the effective penalty;   u = 1/(1 + σ²V), by which fitting shrinks a residual: g = u·(e_k - ω).

With means over the eigenvalues Λ of the features' covariance, these solve

    1 - u = E[Λ/(Λ + κ)]/δ,   λ = δσ²·κ·u.

Given κ and u, the equations for the intercept, m and q are linear, and `closed_form` solves them.

In the code, `input_law` is the normal law of ω, and `force` is g. `k.SHARES` is the vector of the classes'
probabilities, `k.DIAGONAL_SHARES` its diagonal matrix, and `k.GRAM` the Gram matrix of the class means. A `WeightMean`
is a mean over Λ.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.matrices import IDENTITY, Trace, matrix, outer_square, rewritten, symmetric_matrix, transposed
from derive.classes import symbols as k
from derive.classes.equations import input_law, on_eigenspace, stationary_point
from derive.classes.losses import Inner, MulticlassLoss, force_and_hessian, formula_of
from derive.limits.free_energy import MatrixSampleMean, MatrixWeightMean
from derive.problems import symbols as s
from derive.problems.notation import WeightMean

kappa = Symbol("kappa", nonnegative=True)
u = Symbol("u", nonnegative=True)

C = symmetric_matrix("C")
"""The second moment of the label e_k: about its mean if there is an intercept, and otherwise about 0."""

R = matrix("R")
"""The identity less m."""

_NOISE = matrix("noise")
"""The random part σ·q^½·G of a test sample's scores."""


@cache
def step_in_u() -> Expr:
    """V as a formula in u."""
    return (1 / u - 1) / s.sigma**2


@cache
def training_centre() -> Expr:
    """The mean of s/u, for a training sample's scores s. The covariance of s/u is σ²q, as for a test sample's."""
    return input_law().mean + s.sigma**2 * s.V * k.LABEL


class ClosedForm(NamedTuple):
    """The two equations u = `shrinkage` and λ = `penalty` fix κ and u. The `matrices` follow, in their order.

    The matrix q is divided by the `stability`, which is 0 at the threshold of interpolation.
    """

    shrinkage: Expr
    penalty: Expr
    matrices: Mapping[Symbol, Expr]
    stability: Expr
    training_loss: Expr


@cache
def closed_form(has_intercept: bool) -> ClosedForm:
    """The matrix equations, solved."""
    equations = stationary_point()
    at_scores = force_and_hessian(MulticlassLoss.SQUARE)
    numbers = {IDENTITY: sp.S.One, k.L: at_scores[k.L], k.V: step_in_u()}
    centre = outer_square(k.SHARES) if has_intercept else sp.S.Zero

    def over_samples(body: Expr) -> Expr:
        """The mean of a formula that is at most quadratic in the label and the noise."""
        body = sp.expand(body).subs(outer_square(_NOISE), input_law().variance).subs(outer_square(k.LABEL), C + centre)
        return sp.expand(rewritten(body, {_NOISE: sp.S.Zero, k.LABEL: k.SHARES}))

    # Solve g = e_k - (ω + σ²V·g) for the residual g. The intercept is then fixed by E g = 0.
    scores = rewritten(input_law().mean + _NOISE + input_law().scale * k.g, {k.m: 1 - R, **numbers})
    force = _solved(k.g, at_scores[k.g].xreplace({k.SCORES: scores}))
    bias = _solved(k.BIAS, k.BIAS + over_samples(force)) if has_intercept else sp.S.Zero
    force = force.xreplace({k.BIAS: bias})
    scores = scores.xreplace({k.g: force, k.BIAS: bias})

    multipliers = {}
    for name, update in equations.multipliers.items():
        multipliers[name] = rewritten(update, {k.g: force, **numbers}).replace(MatrixSampleMean, over_samples)
    penalty = kappa * multipliers[k.V_hat]

    overlaps = {}
    for name, update in equations.overlaps.items():
        in_kappa = rewritten(update, {k.ridge: penalty, **multipliers, **numbers})
        overlaps[name] = in_kappa.replace(MatrixWeightMean, _over_eigenvalues)

    q_rest, q_slope = _linear_parts(k.q, overlaps[k.q])
    _, m_slope = _linear_parts(R, overlaps[k.m])  # m = R·slope and m = 1 - R together give R
    matrices = {
        C: k.DIAGONAL_SHARES - centre,
        R: (IDENTITY + m_slope) ** -1,
        k.m: _expanded(overlaps[k.m]),
        k.q: q_rest / (1 - q_slope),
        k.BIAS: bias,
    }
    loss = formula_of(MulticlassLoss.SQUARE).xreplace({k.SCORES: scores})
    return ClosedForm(
        shrinkage=1 - u * s.sigma**2 * overlaps[k.V],
        penalty=penalty,
        matrices=matrices,
        stability=1 - q_slope,
        training_loss=loss.replace(Inner, lambda left, right: Trace(over_samples(left * transposed(right)))),
    )


def _over_eigenvalues(body: Expr) -> Expr:
    """The mean over Λ, with only numbers left inside it."""
    total = sp.S.Zero
    for term in sp.Add.make_args(sp.expand(body)):
        numbers, matrices = term.args_cnc()
        constant, varying = sp.factor(sp.Mul(*numbers)).as_independent(s.Lambda, as_Add=False)
        total += constant * WeightMean(varying) * sp.Mul(*matrices)
    return total


def _expanded(formula: Expr) -> Expr:
    """The formula multiplied out, but for the insides of its means."""
    masks = {mean: sp.Dummy() for mean in formula.atoms(WeightMean)}
    return sp.expand(formula.xreplace(masks)).xreplace({mask: mean for mean, mask in masks.items()})


def _linear_parts(unknown: Symbol, formula: Expr) -> tuple[Expr, Expr]:
    """The `rest` and the `slope` of a formula that is rest + unknown·slope."""
    rest = formula.xreplace({unknown: sp.S.Zero})
    slope = formula.xreplace({unknown: sp.S.One}) - rest
    return _expanded(rest), _expanded(slope)


def _solved(unknown: Symbol, formula: Expr) -> Expr:
    """The solution of unknown = formula, where the formula is linear in the unknown and its slope is a number."""
    rest, slope = _linear_parts(unknown, formula)
    return _expanded(rest / (1 - slope))


@cache
def alike_fit(has_intercept: bool) -> dict[Symbol, Expr]:
    """The numbers m and q, and the training loss, as formulas in κ and u, where permuting the classes changes nothing.

    Each matrix then has one eigenvalue on the K - 1 directions that sum to 0, and another on the constant direction.
    The numbers m and q are their eigenvalues of the first kind. The Gram matrix's two eigenvalues are `separation` and
    `common`.
    """
    form = closed_form(has_intercept)

    def eigenvalues(gram: Expr, shares: Expr) -> dict[Symbol, Expr]:
        known = {k.GRAM: gram, k.SHARES: shares, k.DIAGONAL_SHARES: 1 / k.count}
        for name, formula in form.matrices.items():
            known[name] = on_eigenspace(formula, known)
        return known

    centred = eigenvalues(k.separation, sp.S.Zero)
    constant = eigenvalues(k.common, 1 / sp.sqrt(k.count))
    loss = (k.count - 1) * on_eigenspace(form.training_loss, centred) + on_eigenspace(form.training_loss, constant)
    return {s.m: centred[k.m], s.q: centred[k.q], k.TRAINING_LOSS: loss}


def at_one_eigenvalue(formula: Expr) -> Expr:
    """The formula for a covariance whose eigenvalues all equal Λ, so that each mean E f(Λ) is f(Λ)."""
    return formula.replace(WeightMean, lambda body: body)


@cache
def root() -> dict[Symbol, Expr]:
    """V, u and κ, in this order, for one eigenvalue and a positive penalty. V is the positive root of a quadratic."""
    form = closed_form(has_intercept=False)
    in_v = {u: 1 / (1 + s.sigma**2 * s.V), kappa: k.ridge * kappa / form.penalty}
    gap = at_one_eigenvalue(form.shrinkage - u).xreplace({kappa: in_v[kappa]}).xreplace({u: in_v[u]})
    _, quadratic = sp.Poly(sp.numer(sp.cancel(gap)), s.V).primitive()
    if quadratic.LC().is_negative:
        quadratic = -quadratic
    a, b, c = quadratic.all_coeffs()
    b = sp.collect(b, s.sigma, sp.factor)
    return {s.V: -2 * c / (b + sp.sqrt(b**2 - 4 * a * c)), **in_v}


@cache
def roots_without_penalty() -> tuple[dict[Symbol, Expr], dict[Symbol, Expr]]:
    """The limits of κ and u for one eigenvalue: where δ > 1, and where δ < 1.

    The penalty is a multiple of κ·u, so one of the two vanishes with it. Neither can be negative.
    """
    shrinkage = at_one_eigenvalue(closed_form(has_intercept=False).shrinkage)
    slope, rest = sp.Poly(sp.numer(sp.cancel(shrinkage)), kappa).all_coeffs()
    regular = {kappa: sp.S.Zero, u: shrinkage.xreplace({kappa: sp.S.Zero})}
    interpolating = {kappa: sp.factor(-rest / slope), u: sp.S.Zero}
    return regular, interpolating
