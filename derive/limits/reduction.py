"""From min Σ loss(t_i) + Σ penalty(w_j) to a scalar min-max problem. Each pass rewrites the result of the one before.

The middle step is the convex Gaussian min-max theorem of Thrampoulidis, Oymak and Hassibi (COLT 2015).
"""

from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from derive.errors import InputError
from derive.formulas.operators import Maximum, Minimum, Stationary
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
    stated: Expr
    primary: Expr
    auxiliary: Expr
    held: Expr
    scalar: Expr
    limit: Expr
    whole: Expr
    """The limit with the further scalars that a norm in the loss, or a covariance for each class, brings."""


def reduce_to_scalars(setting: Setting) -> Reduction:
    """The passes, in order."""
    stated = state_problem(setting)
    # The theorem needs the Gaussian matrix in a bilinear term, and duality puts it there.
    primary = dualize_loss(stated, setting.data)
    auxiliary = compare_gaussians(primary)
    # Only norms and overlaps still tie the entries together, so those are held by multipliers.
    held = fix_overlaps(auxiliary, setting.data)
    scalar = decouple_samples(decouple_weights(held))
    # Each sum now has independent terms.
    limit = take_limit(scalar)
    whole = hold_norm(limit) if setting.has_norm else limit
    whole = split_by_class(whole) if setting.data.covariates.overlaps[1:] else whole
    return Reduction(stated, primary, auxiliary, held, scalar, limit, whole)


def state_problem(setting: Setting) -> Expr:
    """The cost per feature."""
    score = Dot(w, Entry(s.x)) / sp.sqrt(p) + (s.bias if setting.has_bias else 0)
    cost = FeatureSum(Penalty(Feature(w))) / p + SampleSum(Loss(setting.argument(score))) / p
    return Minimum(cost, w, *[s.bias] * setting.has_bias)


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
    eigenvalue, entry = Feature(s.Lambda), Feature(w)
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
    """(rest, summand) such that the objective is rest + Σ summand/p."""
    summand = sp.S.Zero
    for total in objective.atoms(kind):
        objective, weight = split_off(objective, total)
        summand += p * weight * total.args[0]
    return objective, summand


def decouple_weights(held: Expr) -> Expr:
    """Each weight now has a minimum of its own."""
    rest, summand = _collect(objective_of(held), FeatureSum)
    return Stationary(rest + FeatureSum(Minimum(summand, Feature(w))) / p, *held.over)


def decouple_samples(problem: Expr) -> Expr:
    """The maximum over one entry of u x - ℓ*(u) - scale u²/2 is the envelope at x."""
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
    drawn = {entry: entry.args[0] for entry in scalar.atoms(Entry, Feature)} | {Entry(s.g): s.G, Feature(s.h): s.H}
    average = Expectation(total.args[0].xreplace(drawn))
    limits = {total: s.delta * p * average}
    return scalar.xreplace(limits | {f: p * Expectation(f.args[0].xreplace(drawn)) for f in scalar.atoms(FeatureSum)})


def hold_norm(limit: Expr) -> Expr:
    """The weights' mean square N is one more overlap, with a multiplier of its own."""
    minimum = the(Minimum, limit)
    objective = objective_of(limit).xreplace({minimum: Minimum(minimum.body + s.N_hat * w**2 / 2, w)})
    return Stationary(objective - s.N_hat * s.N / 2, *limit.over, s.N, s.N_hat)


def split_by_class(limit: Expr) -> Expr:
    """The theorem holds for each class's rows of the matrix in turn. Their normal fields on a weight add up."""
    envelope, minimum, own = the(Envelope, limit), the(Minimum, limit), s.SHARED[0][1:]

    def by_class(term: Expr) -> Expr:
        return sp.Add(*(term.xreplace(dict(zip(own, each[1:], strict=True))) for each in s.BY_CLASS))

    chosen = {
        s.q: sp.Add(*(k.indicator * k.q for k in s.BY_CLASS)),
        V: sp.Add(*(k.indicator * k.V for k in s.BY_CLASS)),
    }
    rest, field = split_off(sp.expand(minimum.body), s.H)
    rest, stiffness = rest.as_independent(s.V_hat, as_Add=True)
    body = rest + by_class(stiffness) - sp.sqrt(by_class((field / w) ** 2)) * s.H * w
    terms = sp.sift(sp.Add.make_args(sp.expand(objective_of(limit), deep=False)), lambda term: term.has(Expectation))
    means = sp.Add(*terms[True]).xreplace({envelope: envelope.xreplace(chosen), minimum: Minimum(body, w)})
    shared, separate = sp.Add(*terms[False]).as_independent(*own, as_Add=True)
    over = (name for name in limit.over if name not in own)
    return Stationary(means + shared + by_class(separate), *over, *(name for k in s.BY_CLASS for name in k[2:]))
