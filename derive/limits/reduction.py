"""From min Σ loss(t_i) + Σ penalty(w_j) to a scalar min-max problem. Each pass rewrites the result of the one before.

There are n samples and p weights w, and t_i is sample i's margin or residual. As n and p grow with n/p → δ, the optimal
cost per feature tends to the stationary value of a function of a few scalars, the estimator's potential:

    δ·E M(t; σ²V) + m·m̂ + (V·q̂ - q·V̂)/2 + E min over w of [penalty(w) + V̂Λw²/2 - (m̂·c·w0 + √(q̂Λ)·H)·w]

The engine differentiates it to get the fixed-point equations, and `derive show` prints the result of every pass. M is
the loss's Moreau envelope, t a test sample's margin or residual, w0 a true weight, Λ an eigenvalue of the covariance,
and H standard normal. The data model gives the noise level σ and the factor c (`data.coupling`).

Z is the standard normal matrix in the features, v is the vector that it multiplies, and u holds the dual variables. The
middle step is the convex Gaussian min-max theorem of Thrampoulidis, Oymak and Hassibi (COLT 2015). It replaces Z by two
independent standard normal vectors g and h, which leaves the optimal value the same in the limit:

    uᵀZv   becomes   ‖v‖·gᵀu + ‖u‖·hᵀv

Three scalars still tie the entries together: the overlaps m = Σ c_j·w0_j·w_j/p and q = Σ Λ_j·w_j²/p, and q̂ = σ²‖u‖²/p.
To "hold" one is to make it a variable of its own, with a Lagrange multiplier that enforces its definition. Their
multipliers are m̂, V̂ and V. For q that adds V̂·(Σ Λ_j·w_j²/p - q)/2. The problem then splits into a scalar one for
each weight and for each sample.

Sums, norms and dot products stay unevaluated, as the classes of `derive.problems.notation`. There `Entry` and `Feature`
are a vector's entries for sample i and for feature j.
"""

from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from derive.errors import InputError
from derive.formulas.operators import Maximum, Minimum, Stationary
from derive.formulas.parts import parts_of
from derive.problems import symbols as s
from derive.problems.data import Data
from derive.problems.notation import (
    Bilinear,
    Conjugate,
    Dot,
    Entry,
    Envelope,
    Expectation,
    Feature,
    FeatureSum,
    Loss,
    Norm,
    Penalty,
    Row,
    SampleSum,
    objective_of,
    split_off,
    the,
)
from derive.problems.setting import Setting
from derive.problems.symbols import V, Z, p, u, w


@dataclass(frozen=True)
class Reduction:
    """The optimisation problem after each pass.

    Attributes:
        stated: The estimator's cost per feature.
        primary: The min-max problem in w and u, which is bilinear in the Gaussian matrix.
        auxiliary: The problem with two Gaussian vectors g and h in place of that matrix.
        held: The problem with the overlaps as variables of their own, each held by a multiplier.
        scalar: The problem with each weight and each dual variable optimised by itself.
        limit: The potential for one covariance and no norm in the loss. Its coupling is that of `GaussianDesign`.
    """

    stated: Expr
    primary: Expr
    auxiliary: Expr
    held: Expr
    scalar: Expr
    limit: Expr


def reduce_to_scalars(setting: Setting) -> Reduction:
    """Apply the passes in order, and keep the problem after each."""
    stated = state_problem(setting)
    # The theorem needs the Gaussian matrix in a bilinear term, and duality puts it there.
    primary = dualize_loss(stated, setting.data)
    auxiliary = compare_gaussians(primary)
    # Only norms and overlaps still tie the entries together, so those are held by multipliers.
    held = fix_overlaps(auxiliary, setting.data)
    scalar = decouple_samples(decouple_weights(held))
    # Each sum now has independent terms.
    limit = take_limit(scalar)
    return Reduction(stated, primary, auxiliary, held, scalar, limit)


def state_problem(setting: Setting) -> Expr:
    """The cost per feature."""
    score = Dot(w, Entry(s.x)) / sp.sqrt(p)
    if setting.has_bias:
        score += s.bias
    cost = FeatureSum(Penalty(Feature(w))) / p + SampleSum(Loss(setting.argument(score))) / p
    return Minimum(cost, w, s.bias) if setting.has_bias else Minimum(cost, w)


def dualize_loss(problem: Expr, data: Data) -> Expr:
    """The primary problem, by loss(t) = max over u of u·t - conjugate(u)."""
    losses = the(SampleSum, problem)
    margin = the(Loss, losses).args[0].xreplace({Dot(w, Entry(s.x)): data.projection()})
    signal, noise = split_off(sp.expand(margin).subs(Entry(s.y) ** 2, 1), Row(Z, s.v))
    if data.classifies:  # a standard normal row times its label is standard normal
        noise = noise.xreplace({Entry(s.y): sp.S.One})
    if noise.has(Entry):
        raise InputError(f"in {type(data).__name__}.projection(), Row(Z, v) must have the same factor in every sample")
    rest, weight = split_off(problem.body, losses)
    dual = SampleSum(Entry(u) * signal - Conjugate(Entry(u)))
    return Minimum(Maximum(rest + weight * dual + weight * noise * Bilinear(u, Z, s.v), u), *problem.over)


def compare_gaussians(primary: Expr) -> Expr:
    """The auxiliary problem: two Gaussian vectors in place of the Gaussian matrix."""
    bilinear = the(Bilinear, primary)
    left, _, right = bilinear.args
    return primary.xreplace({bilinear: Norm(right) * Dot(s.g, left) + Norm(left) * Dot(s.h, right)})


def fix_overlaps(auxiliary: Expr, data: Data) -> Expr:
    """Hold the overlaps m and q of w, and the norm of u, each by a multiplier."""
    product, in_overlap = data.overlap()
    rest, weight = split_off(objective_of(auxiliary), Norm(u))
    # The weight is hᵀv times a factor, which goes into q̂ with the norm of u.
    factor = p * weight / Dot(s.h, s.v)
    eigenvalue = Feature(s.Lambda)
    entry = Feature(w)
    held = (
        rest.xreplace({product: in_overlap, Norm(s.v): sp.sqrt(p) * sp.sqrt(data.variance)})
        - sp.sqrt(s.q_hat) * FeatureSum(sp.sqrt(eigenvalue) * Feature(s.h) * entry) / p
        + V * (s.q_hat - factor**2 * SampleSum(Entry(u) ** 2)) / 2
        + s.m_hat * (s.m - FeatureSum(data.coupling.xreplace({s.Lambda: eigenvalue}) * Feature(s.w0) * entry) / p)
        + s.V_hat * (FeatureSum(eigenvalue * entry**2) / p - s.q) / 2
    )
    scalars = (s.m, s.q, V, s.m_hat, s.q_hat, s.V_hat, *(variable for variable in auxiliary.over if variable != w))
    return Stationary(Minimum(Maximum(held, u), w), *scalars)


def _collect(objective: Expr, kind: type) -> tuple[Expr, Expr]:
    """Split the objective into rest + Σ summand/p, for the sums of one `kind`, and return (rest, summand)."""
    summand = sp.S.Zero
    for total in parts_of(objective, kind):
        objective, weight = split_off(objective, total)
        summand += p * weight * total.args[0]
    return objective, summand


def decouple_weights(held: Expr) -> Expr:
    """Move the minimum over w inside the sum over the features, so that each weight has a minimum of its own."""
    rest, summand = _collect(objective_of(held), FeatureSum)
    return Stationary(rest + FeatureSum(Minimum(summand, Feature(w))) / p, *held.over)


def decouple_samples(problem: Expr) -> Expr:
    """Maximise over each dual variable: the maximum of u·x - conjugate(u) - scale·u²/2 is the Moreau envelope at x."""
    objective = objective_of(problem)
    rest, summand = _collect(objective.xreplace({Dot(s.g, u): SampleSum(Entry(s.g) * Entry(u))}), SampleSum)
    linear, curved = split_off(sp.expand(summand + Conjugate(Entry(u))), Entry(u) ** 2)
    leftover, point = split_off(linear, Entry(u))
    if leftover != 0:
        raise ValueError(f"{summand} is not the dual form of an envelope")
    return problem.xreplace({objective: rest + SampleSum(Envelope(point, -2 * curved)) / p})


def take_limit(scalar: Expr) -> Expr:
    """The law of large numbers, for n/p → delta."""
    total = the(SampleSum, scalar)
    drawn = {entry: entry.args[0] for entry in parts_of(scalar, Entry, Feature)} | {Entry(s.g): s.G, Feature(s.h): s.H}
    average = Expectation(total.args[0].xreplace(drawn))
    limits = {total: s.delta * p * average}
    for over_features in parts_of(scalar, FeatureSum):
        limits[over_features] = p * Expectation(over_features.args[0].xreplace(drawn))
    return scalar.xreplace(limits)
