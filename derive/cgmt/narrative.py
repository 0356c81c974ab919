"""The derivation's steps in words: what justifies each, and what it assumes."""

import sympy as sp
from sympy import Symbol

from derive.cgmt.closed_form import point
from derive.cgmt.derivation import Derivation
from derive.cgmt.operators import Bilinear, Conjugate, Dot, Entry, Envelope, Loss, Norm, Prox
from derive.cgmt.symbols import (
    G,
    V,
    Z,
    bias,
    delta,
    eta,
    g,
    h,
    mu,
    mu_vector,
    p,
    pi1,
    q0,
    rho,
    sigma,
    t,
    u,
    w,
    x,
    xi,
    y,
)
from derive.formulas.operators import Maximum, Minimum
from derive.formulas.special import T
from derive.model import Prose, Step, equation

_n, _z, _beta, _a = (Symbol(name, positive=True) for name in ("n", "z", "beta", "a"))

DUALITY = equation(Loss(t), Maximum(u * t - Conjugate(u), u))
MOMENTS: Prose = ("Here ", T(1, _a), " and ", T(2, _a), " are the first two moments of ", sp.Max(0, G + _a))
NOTATION: Prose = (
    *MOMENTS, ", and the average over ", y, " gives the label 1 the weight ", pi1, " and the label -1 the rest.",
)  # fmt: skip


def definitions_of(derivation: Derivation) -> tuple[sp.Eq, ...]:
    return tuple(equation(name, value) for name, value in derivation.problem.definitions.items())


def narrate(derivation: Derivation) -> tuple[Step, ...]:
    return (*_finite_steps(derivation), *_limit_steps(derivation))


# fmt: off
def auxiliary_step(auxiliary: sp.Expr) -> Step:
    return Step(
        "auxiliary", "Auxiliary problem (AO)", (auxiliary,),
        ("The convex Gaussian min-max theorem replaces the matrix ", Z,
         " by independent standard normal vectors ", g, " and ", h, "."),
        ("The problem is convex in ", w, " and concave in ", u, ", and both can be confined to compact sets."),
    )


def _finite_steps(derivation: Derivation) -> tuple[Step, ...]:
    sample = Entry(y) * mu_vector + sigma * Entry(_z)
    square = equation(-_a * _beta, Maximum(-V * _beta**2 / 2 - _a**2 / (2 * V), V))
    return (
        Step(
            "estimator", "The estimator",
            (derivation.reduction.stated, equation(Loss(t), derivation.setting.loss)),
            ("There are ", _n, " samples ", equation(Entry(x), sample), " in ", p, " dimensions, with ",
             equation(Norm(mu_vector), mu), ". A share ", pi1, " of the labels is 1 and the rest are -1."),
            ("The vectors ", Entry(_z), " are independent and standard normal."),
        ),
        Step(
            "primary", "Primary problem (PO)", (derivation.reduction.primary,),
            ("Fenchel duality, ", DUALITY, ", puts all the randomness into ", Bilinear(u, Z, w),
             ". The rows ", Entry(y) * Entry(_z), " of ", Z, " are standard normal."),
            ("The loss is closed and convex, which was checked.",),
        ),
        auxiliary_step(derivation.reduction.auxiliary),
        Step(
            "directions", "Directions", (derivation.reduction.aligned,),
            ("Write ", equation(Norm(w), q0), " and ", equation(Dot(mu_vector, w), rho * q0 * mu),
             ". The part of ", w, " orthogonal to ", mu_vector, " is best pointed against ", h, "."),
            ("The one component of ", h, " along ", mu_vector, " is dropped: its effect is of order ",
             1 / sp.sqrt(p), "."),
        ),
        Step(
            "scalar", "Scalar AO at finite size", (derivation.reduction.scalar,),
            ("With ", equation(_beta, Norm(u) / sp.sqrt(p)), ", the identity ", square,
             " separates the entries of ", u, ". Each maximum over ", Entry(u),
             " is the Moreau envelope ", Envelope(point, V), " of the loss."),
            ("The new variable ", V, " is positive."),
        ),
    )


def _limit_steps(derivation: Derivation) -> tuple[Step, ...]:
    problem = derivation.problem
    prox = derivation.setting.convex_loss.prox(point, V)
    multiplier: Prose = (
        " The objective is linear in ", xi, ", which is therefore the multiplier of a constraint. "
        "The constraint loosens as ", q0, " grows, so the least feasible ", q0, " makes it an equality.",
    )
    outputs = {Symbol(name): value for name, value in derivation.outputs.items()}
    return (
        Step(
            "limit", "Limit", (derivation.reduction.limit,),
            ("As the dimension grows with ", equation(_n / p, delta), ", sums become expectations over a "
             "standard normal ", G, " and the label ", y, ", by the law of large numbers."),
            ("The optimiser stays bounded and is unique, so that it converges with the objective.",),
        ),
        Step(
            "envelope", "Prox and envelope",
            (equation(Envelope(point, V), problem.envelope.as_expression()),
             equation(Prox(point, V), prox.as_expression())),
            ("The optimality condition of the prox is linear on each piece of the loss and is met on a whole "
             "range of ", point, " at a kink."),
            ("The loss is piecewise quadratic.",),
        ),
        Step(
            "closed-form", "Closed form",
            (Minimum(Maximum(problem.objective, xi), q0, rho, eta), *definitions_of(derivation),
             equation(xi, problem.deviation / V)),
            ("The envelope is integrated piece by piece with truncated Gaussian moments. ", *NOTATION),
            ("The weights are not all zero: ", sp.Gt(q0, 0, evaluate=False), "."),
        ),
        Step(
            "equations", "Fixed-point equations",
            (*derivation.equations.values(), *definitions_of(derivation)),
            ("The derivatives in ", q0, ", ", rho * q0, ", ", bias, " and ", V,
             " are set to zero, and positive factors are cancelled.",
             *(multiplier if derivation.constrained else ())),
            ("By convexity a root is the optimum, so there is at most one.",),
        ),
        Step(
            "outputs", "Error rates and other outputs",
            tuple(equation(name, value) for name, value in outputs.items() if str(name) != str(value)),
            ("A fresh sample of class ", y, " has the margin ", problem.mean + problem.deviation * G,
             " and is misclassified when that is negative. Class 0 has the label -1."),
            ("The sample is independent of the training set.",),
        ),
    )
# fmt: on
