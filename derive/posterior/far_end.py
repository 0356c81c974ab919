"""Bounds on the Bayes equations for all large q̂, with which a proof excludes roots on the way to exact recovery.

The least error of any estimator of a generalised linear model, with δ samples per feature, follows from a root of

    V = E Λ·mmse(1/(q̂Λ)),   q̂ = δ·J(V).

Each weight is in effect seen through normal noise of the precision q̂Λ, where Λ is its feature's eigenvalue, and mmse is
its least mean square error. J is a response's Fisher information about its score, of which a part with the variance V
is unknown. A computer can examine only finitely many q̂. So this module gives a `floor` and a `ceiling` such that

    floor(q̂) ≤ J(V(x))/x ≤ ceiling(q̂)   for every x ≥ q̂.

There is no root beyond q̂ if δ·floor > 1 or δ·ceiling < 1. For y = u + N(0, σ²), for example, J ≤ 1/σ², so the ceiling
is 1/(σ²q̂). Where J has no bound, it is compared with 1/V or 1/√V, and V is compared with 1/x. Each function below
states its theorem and proves it. The laws are mixtures of atoms and normals, and G is a standard normal.
"""

from typing import NamedTuple

import sympy as sp
from sympy import Expr

from derive.calculus.families import Normal, PointMass
from derive.calculus.laws import Law
from derive.calculus.piecewise import branches_of
from derive.calculus.signs import known_sign
from derive.posterior.equations import BayesEquations
from derive.posterior.likelihoods import Additive, outcomes
from derive.problems import symbols as s


class FarEnd(NamedTuple):
    """The two bounds, as formulas in q̂. One that is not known is nan."""

    floor: Expr = sp.nan
    ceiling: Expr = sp.nan


def far_end(equations: BayesEquations, bound: Expr) -> FarEnd:
    """The bounds for data whose means are explicit. `bound` is an upper bound on J, or infinite."""
    if not bound.is_infinite:
        return FarEnd(ceiling=bound / s.q_hat)
    if isinstance(equations.likelihood, Additive):
        return _of_additive(equations)
    return _of_a_step(equations)


def _normals(law: Law) -> list[tuple[Expr, Expr]]:
    """The share and the deviation of each normal component."""
    return [(share, family.args[1]) for share, family in law.components if isinstance(family, Normal)]


def _least_scaled_error(law: Law, precision: Expr) -> Expr:
    """A lower bound on p·mmse(1/p), for every p ≥ `precision`.

    An estimator that is told the component errs no more. In a normal one with the deviation d it has p·mmse =
    d²p/(1 + d²p), which rises with p.
    """
    return sp.Add(*(share * (1 - 1 / (1 + deviation**2 * precision)) for share, deviation in _normals(law)))


def _most_scaled_error(law: Law, precision: Expr) -> Expr:
    """An upper bound on p·mmse(1/p), for every p ≥ `precision`. It tends to the share of the normal components.

    No estimator of X from Y = X + G/√p beats the best. Take the nearest atom if one is within r/√p of Y, and else Y.
    Its square error times p is bounded as follows, for any r > 0.

    - If X is an atom, there is no error unless |G| exceeds r, or √p times half the distance to another atom. The error
      is then at most 4G², and E[G²; |G| > t] ≤ E G⁸/t⁶ = 105/t⁶.
    - If X is normal with the deviation d, the error is G², or at most (|G| + r)² if Y is near one of the K atoms. Given
      G, that has a probability below K·r/(d·√p), and E[(|G| + r)² - G²] ≤ r·(r + 2).

    With no normal component, r is infinite. Otherwise it is about the value that makes the sum least.
    """
    atoms = [(share, family.args[0]) for share, family in law.components if isinstance(family, PointMass)]
    normals = _normals(law)
    reach = sp.Rational(5, 2) * s.q_hat ** sp.Rational(1, 18)
    terms = []
    for index, (share, atom) in enumerate(atoms):
        squares = [precision * (atom - other) ** 2 / 4 for place, (_, other) in enumerate(atoms) if place != index]
        if normals:
            squares.append(reach**2)
        terms += [share * 4 * 105 / square**3 for square in squares]
    for share, deviation in normals:
        chance = len(atoms) * reach / (abs(deviation) * sp.sqrt(precision))
        terms.append(share * (1 + chance * reach * (reach + 2)))
    return sp.Add(*terms)


def _scaled_unknown(equations: BayesEquations) -> tuple[Expr, Expr]:
    """A lower and an upper bound on x·V(x), for every x ≥ q̂."""
    precision = s.q_hat * s.Lambda
    least = equations.prior.mean(lambda law: _least_scaled_error(law, precision))
    most = equations.prior.mean(lambda law: _most_scaled_error(law, precision))
    return least, most


def _of_additive(equations: BayesEquations) -> FarEnd:
    """The bounds for y = u + noise, where the noise has atoms.

    Brown's identity says that V·J = 1 - mmse(V)/V, with the mmse of the noise. Its precision 1/V is at least x, since
    no weight has p·mmse above 1. And J/x is V·J over x·V.
    """
    noise = equations.likelihood.law
    least, most = _scaled_unknown(equations)
    floor = (1 - _most_scaled_error(noise, s.q_hat)) / most
    if least == 0:
        return FarEnd(floor)
    return FarEnd(floor, (1 - _least_scaled_error(noise, s.q_hat)) / least)


def _of_a_step(equations: BayesEquations) -> FarEnd:
    """The bounds for a label whose probability is constant but for one jump, of the height Δ at the score t.

    Let ρ be the variance of the score, ω ~ N(0, ρ - V) its known part, and a = (ω - t)/√V. Then J = E Z′²/(Z(1 - Z)),
    where Z is the label's probability given ω, and Z′ = Δ·φ(a)/√V.

    - Z(1 - Z) ≤ 1/4 leaves a Gaussian integral, so J ≥ c/√V with c = (2Δ²/π)·exp(-t²/ρ)/√(2ρ). For a prior of atoms
      alone, the bound on x·V falls like 1/x³. So x²·V is at most q̂ times that bound at q̂.
    - The label tells no more than the sign of u - t, for which V·Z′²/(Z(1 - Z)) ≤ 2φ(a)(|a| + 1). That has an integral
      below 4, so J ≤ 2/√(V(ρ - V)). Also J ≤ 1/V, and the two give J ≤ 3/√(ρV).
    """
    chance, *others = outcomes(equations.likelihood.law).values()
    levels = branches_of(chance, s.u)
    if len(others) != 1 or len(levels) != 2 or any(level.formula.has(s.u) for level in levels):
        return FarEnd()
    below, above = levels
    variance = equations.data.rho0
    least, most = _scaled_unknown(equations)
    if known_sign(equations.prior.continuous_share) != 0:
        return FarEnd(ceiling=3 / sp.sqrt(variance * s.q_hat * least))
    height = above.formula - below.formula
    constant = 2 * height**2 / sp.pi * sp.exp(-(below.upper**2) / variance) / sp.sqrt(2 * variance)
    return FarEnd(floor=constant / sp.sqrt(s.q_hat * most))
