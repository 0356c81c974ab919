"""The stationary point for K classes, in matrices. A sample of class k has the scores ω = m_k + b + σ·q^½·G.

Where the classes are alike, each matrix is a number on the vectors that sum to 0, and the same equations are scalar.
"""

from collections import Counter
from collections.abc import Mapping
from functools import cache
from typing import Any

import sympy as sp
from sympy import Expr, Symbol
from sympy.utilities.iterables import multiset_partitions

from derive.formulas.integral import gaussian_integral
from derive.formulas.operators import Operator
from derive.formulas.special import Phi
from derive.problems import symbols as s


def _matrices(names: str) -> tuple[Symbol, ...]:
    return tuple(Symbol(name, commutative=False) for name in names.split())


ONE, m, q, V, m_hat, q_hat, V_hat, GRAM, C, R, BIAS = _matrices("I m q V m_hat q_hat V_hat Gamma C R bias")
SHARES, DIAGONAL_SHARES, LABEL, P, DIAGONAL_P, g, L = _matrices("pi Pi e_k P D_P g L")

ridge, a, v, count, separation = (Symbol(name, positive=True) for name in ("lambda", "a", "v", "K", "gamma"))


class Transposed(Operator, text="{0}'", latex=r"{0}^{{\top}}"):
    """Of a matrix or a vector."""

    is_commutative, is_real = False, None  # type: ignore[assignment]


T = Transposed

OVERLAPS = {V: (ridge * ONE + V_hat) ** -1, m: V * m_hat * GRAM, q: V * (m_hat * GRAM * T(m_hat) + q_hat) * V}
"""From the multipliers, in this order."""

SOFTMAX = {g: LABEL - P, L: DIAGONAL_P - P * T(P)}
"""The force and the Hessian, where P is the softmax of the prox."""

OVER_SAMPLES = {
    m_hat: s.delta * g,
    q_hat: s.delta * s.sigma**2 * g * T(g),
    V_hat: s.delta * s.sigma**2 * L * (ONE + s.sigma**2 * V * L) ** -1,
}
"""Each multiplier is the mean of this, over all the samples; column k of the first counts those of class k alone."""

_linear = ridge + (s.delta - 1) * s.sigma**2

SQUARE = {
    s.V: 2 / (_linear + sp.sqrt(_linear**2 + 4 * ridge * s.sigma**2)),
    a: s.delta * s.V / (1 + s.sigma**2 * s.V),
    R: (ONE + a * C * GRAM) ** -1,
    m: a * R * C * GRAM,
    q: a**2 / (1 - s.sigma**4 * a**2 / s.delta) * R * (C * GRAM * C + s.sigma**2 / s.delta * C) * T(R),
}
"""The square loss has L = I and a force that is linear in ω, so all is in closed form, in this order."""


def centring(has_intercept: bool) -> dict[Symbol, Expr]:
    """For the square loss: C, before the rest, and the intercept."""
    return {C: DIAGONAL_SHARES - int(has_intercept) * SHARES * T(SHARES), BIAS: int(has_intercept) * R * SHARES}


def as_numbers(formulas: Mapping[Symbol, Expr]) -> dict[Symbol, Expr]:
    """For classes that are alike, with each formula put into the later ones."""
    known: dict[Symbol, Expr] = {ONE: sp.S.One, GRAM: separation, C: 1 / count}
    known |= {m_hat: s.m_hat, q_hat: s.q_hat, V_hat: s.V_hat}
    for name, formula in formulas.items():
        known[name] = formula.replace(T, lambda matrix: matrix).xreplace(known)
    return {Symbol(name.name, real=True): known[name] for name in formulas}


def symmetric_error(ratio: Expr) -> Expr:
    """The chance that the best of the other scores wins, where the true one leads by that many deviations."""
    return gaussian_integral(
        (count - 1) * Phi(s.G) ** (count - 2) * Phi(s.G - ratio), s.G, sp.S.One, s.G, -sp.oo, sp.oo
    )


# One class's softmax, its slope in that class's own score at a fixed normaliser, and the same for the true class.
P_a, d_a, P_1, d_1 = (Symbol(name, positive=True) for name in ("P_a", "d_a", "P_1", "d_1"))
SLOPE = P_a / (1 + v * P_a)


class Others(Operator, text="sum_a[{0}]", latex=r"\sum_{{a > 1}} {0}"):
    """Over the classes but the true one."""

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        written = super()._latex(printer)
        return written if exp is None else rf"\left({written}\right)^{{{exp}}}"


class OwnMoment(Operator):
    """E f·exp(-t·P) for the true class, at a fixed normaliser."""


class OtherMoment(Operator):
    """The same for any other class."""


_SLOPES = d_1 + Others(d_a)

SYMMETRIC_MEANS = {
    s.m_hat: Others(P_a),
    s.q_hat: s.sigma**2 * (Others(P_a) ** 2 + Others(P_a**2)),
    s.V_hat: s.sigma**2 * (_SLOPES**2 - d_1**2 - Others(d_a**2)) / _SLOPES,
}
"""For softmax on classes that are alike, each multiplier is δ/(K - 1) times the mean of this."""


@cache
def transforms(classes: int) -> tuple[Expr, ...]:
    """Their Laplace transforms in the total ΣP, as integrands over the normaliser.

    At a fixed normaliser the classes are independent, and Σd is the rate at which it moves the total.
    """
    polynomials = (sp.expand(sp.cancel(body * _SLOPES)) for body in SYMMETRIC_MEANS.values())
    terms = ([_independent(term, classes - 1) for term in sp.Add.make_args(each)] for each in polynomials)
    return tuple(s.delta / (classes - 1) * sp.Add(*each) for each in terms)


def _independent(term: Expr, others: int) -> Expr:
    """In a product of sums, each way for the factors to fall on distinct classes counts once."""
    constant, random = term.as_independent(Others, P_1, d_1, as_Add=False)
    own, sums = random.as_independent(Others, as_Add=False)
    factors: list[Any] = [x.args[0] for x in Counter(sums.as_powers_dict()).elements()]
    ways = multiset_partitions(list(range(len(factors))))
    total = sp.Add(*(
        sp.ff(others, len(way)) * OtherMoment(1) ** (others - len(way))
        * sp.Mul(*(OtherMoment(sp.Mul(*(factors[k] for k in block))) for block in way))
        for way in ways
    ))  # fmt: skip
    return constant * OwnMoment(own.xreplace({P_1: P_a, d_1: d_a})) * total
