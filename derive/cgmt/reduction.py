"""From the estimator to a scalar min-max problem. Each pass rewrites the result of the one before."""

import sympy as sp
from sympy import Expr

from derive.cgmt.estimator import Estimator, Mixture
from derive.cgmt.operators import (
    Bilinear,
    ClassAverage,
    Conjugate,
    Dot,
    Entry,
    Envelope,
    Expectation,
    Loss,
    Norm,
    Row,
    SampleSum,
    objective_of,
    split_off,
    the,
)
from derive.cgmt.symbols import G, V, Z, bias, delta, g, h, mu, mu_vector, p, pi1, q0, rho, u, w, x, y
from derive.formulas.operators import Maximum, Minimum


def state_problem(estimator: Estimator) -> Expr:
    margin = Entry(y) * (Dot(w, Entry(x)) + bias)
    return Minimum(estimator.ridge * Norm(w) ** 2 / 2 + SampleSum(Loss(margin)) / p, w, bias)


def dualize_loss(problem: Expr, data: Mixture) -> Expr:
    """The primary problem. Dualising comes first because the theorem needs Z in a bilinear term."""
    losses = the(SampleSum, problem)
    margin = the(Loss, losses).args[0].xreplace({Dot(w, Entry(x)): data.score()})
    signal, noise = split_off(sp.expand(margin).subs(Entry(y) ** 2, 1), Row(Z, w))
    rest, weight = split_off(problem.body, losses)
    dual = SampleSum(Entry(u) * signal - Conjugate(Entry(u)))
    return Minimum(Maximum(rest + weight * dual + weight * noise * Bilinear(u, Z, w), u), *problem.over)


def compare_gaussians(primary: Expr) -> Expr:
    """The auxiliary problem: two Gaussian vectors in place of the Gaussian matrix."""
    bilinear = the(Bilinear, primary)
    left, _, right = bilinear.args
    return primary.xreplace({bilinear: Norm(right) * Dot(g, left) + Norm(left) * Dot(h, right)})


def choose_direction(auxiliary: Expr) -> Expr:
    """Keep the length of w and its cosine with μ; the rest of w points against h."""
    chosen = auxiliary.body.xreplace(
        {Norm(w): q0, Dot(mu_vector, w): rho * q0 * mu, Dot(h, w): -q0 * sp.sqrt(1 - rho**2) * Norm(h)}
    )
    return Minimum(chosen, q0, rho, *(variable for variable in auxiliary.over if variable != w))


def decouple_samples(aligned: Expr) -> Expr:
    """Square the norm of u, which alone ties its entries together, and maximise over each."""
    rest, norm_weight = split_off(objective_of(aligned), Norm(u))
    squares = SampleSum(Entry(u) ** 2)
    rest = rest.xreplace({Dot(g, u): SampleSum(Entry(g) * Entry(u))}) - V * squares / (2 * p)
    summand = sp.S.Zero
    for total in rest.atoms(SampleSum):
        rest, weight = split_off(rest, total)
        summand += p * weight * total.args[0]
    # max over u of u x - ℓ*(u) - V u²/2 is the envelope at x.
    leftover, point = split_off(sp.expand(summand + Conjugate(Entry(u)) + V * Entry(u) ** 2 / 2), Entry(u))
    if leftover != 0:
        raise ValueError(f"{summand} is not the dual form of an envelope")
    objective = rest + SampleSum(Envelope(point, V)) / p - p * norm_weight**2 / (2 * V)
    return Minimum(Maximum(objective, V), *aligned.over)


def take_limit(scalar: Expr) -> Expr:
    """The law of large numbers, for n/p → delta."""
    total = the(SampleSum, scalar)
    summand = total.args[0].xreplace({Entry(y): y, Entry(g): G})
    return scalar.xreplace({total: delta * p * ClassAverage(Expectation(summand), pi1), Norm(h): sp.sqrt(p)})
