"""The means in the softmax equations for K classes that are alike, in a form whose cost does not grow with K.

The equations give the high-dimensional limit of ridge softmax (multinomial logistic) regression on Gaussian classes.
Let P be a training sample's fitted class probabilities, e_k its label's unit vector, and g = e_k - P and
L = diag(P) - P·Pᵀ the loss's negative gradient and Hessian. With δ samples per feature, the noise level σ, and the step
v = σ²V of the loss's proximal map, the equations need three K×K matrices, the "multipliers":

    m̂ = δ·E g·e_kᵀ,   q̂ = δσ²·E g·gᵀ,   V̂ = δσ²·E L·(I + v·L)⁻¹.

The classes are alike if no permutation of them changes the problem. Each multiplier then acts as a scalar on the
vectors that sum to 0 and vanishes on the constant ones, so that scalar is its trace divided by K - 1. Every matrix in
the trace is a diagonal plus a few outer products, so `alike_multipliers` can write the trace in sums over the classes.

Those means are still over K independent normal inputs x_a, one for each class. They are the scores that the sample
would have as a test sample, and its fitted probabilities solve

    log P_a + v·P_a = x_a - c,   where the "normaliser" c is such that ΣP = 1.

At a fixed c each P_a depends on its own x_a alone, with the slope d_a = P_a/(1 + v·P_a), so the classes are
independent. Let F(y) be the mean of a formula f when c is chosen to make ΣP = y. The mean that is wanted is F(1).
Raising c lowers ΣP at the rate Σd, so F has the Laplace transform

    ∫ exp(-t·y)·F(y) dy = ∫ E[f·Σd·Π exp(-t·P_a)] dc.

For a polynomial f, the mean on the right is a sum of products of means over one class each. `transform` writes it so,
and `numerics.classes.alike` integrates over c and inverts the transform at y = 1.
"""

from collections import Counter
from functools import cache, reduce
from typing import Any, NamedTuple

import sympy as sp
from sympy import Expr, Symbol
from sympy.utilities.iterables import multiset_partitions

from derive.calculus.matrices import IDENTITY, Transposed, rewritten
from derive.classes import symbols as k
from derive.classes.equations import stationary_point
from derive.classes.losses import MulticlassLoss, force_and_hessian
from derive.formulas.operators import Operator
from derive.limits.free_energy import MatrixSampleMean
from derive.problems import symbols as s
from derive.problems.notation import SampleMean

v = Symbol("v", positive=True)
"""The step σ²V of the prox."""

# For any class a, and for the true class 1: the softmax P, and its slope d in the class's input at a fixed normaliser.
P_a = Symbol("P_a", positive=True)
d_a = Symbol("d_a", positive=True)
P_1 = Symbol("P_1", positive=True)
d_1 = Symbol("d_1", positive=True)
# The loss of a sample whose own class has this P, over the other classes' sum 1 - P.
r_a = Symbol("r_a", positive=True)


@cache
def of_one_class() -> dict[Symbol, Expr]:
    """The slope d and the ratio r, in P."""
    return {d_a: P_a / (1 + v * P_a), r_a: -sp.log(P_a) / (1 - P_a)}


class Others(Operator, text="sum_(a>1)[{0}]", latex=r"\sum_{{a > 1}} {0}"):
    """The sum over all classes but the true one."""

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        written = super()._latex(printer)
        return written if exp is None else rf"\left({written}\right)^{{{exp}}}"


@cache
def mean_loss() -> Expr:
    """The training loss -E log P_1, in a form that vanishes with the other classes' P at any total ΣP.

    The total is 1, and as a factor it damps the logarithm at small totals in the transform.
    """
    return SampleMean(r_a * Others(P_a) * (P_1 + Others(P_a)))


class OwnMoment(Operator):
    """The mean of f·exp(-t·P) for the true class, at a fixed normaliser. The node's argument is f."""


class OtherMoment(Operator):
    """The mean of f·exp(-t·P) for any other class, at a fixed normaliser."""


# One entry of the vectors P, d and e_k.
_chance = sp.Dummy("P")
_slope = sp.Dummy("d")
_is_own = sp.Dummy("e")
_ENTRIES = {k.P: _chance, k.LABEL: _is_own}


class _Matrix(NamedTuple):
    """A diagonal matrix plus outer products. The diagonal and each vector are given by one entry."""

    diagonal: Expr
    products: tuple[tuple[Expr, Expr], ...] = ()

    def plus(self, other: "_Matrix") -> "_Matrix":
        return _Matrix(self.diagonal + other.diagonal, self.products + other.products)

    def times(self, other: "_Matrix") -> "_Matrix":
        products = [(self.diagonal * left, right) for left, right in other.products]
        for left, right in self.products:
            products.append((left, right * other.diagonal))
            products += [(left * _summed(right * column), row) for column, row in other.products]
        return _Matrix(self.diagonal * other.diagonal, tuple(products))

    def inverse(self) -> "_Matrix":
        """The inverse, by the Sherman-Morrison formula. The slope d is P/(1 + vP), so 1/(1 + vP) is 1 - vd."""
        ((left, right),) = self.products
        diagonal = (1 / self.diagonal).xreplace({1 / (1 + v * _chance): 1 - v * _slope})
        scale = -1 / (1 + _summed(right * diagonal * left))
        return _Matrix(diagonal, ((scale * diagonal * left, diagonal * right),))

    def trace(self) -> Expr:
        return _summed(self.diagonal + sum(left * right for left, right in self.products))


def _as_matrix(formula: Expr) -> _Matrix:
    """A matrix formula in P and the label e_k, as a diagonal plus outer products."""
    if formula.is_commutative:
        return _Matrix(formula)
    if formula == k.DIAGONAL_P:
        return _Matrix(_chance)
    if formula.is_Add:
        return reduce(_Matrix.plus, map(_as_matrix, formula.args))
    if formula.is_Pow and formula.exp == -1:
        return _as_matrix(formula.base).inverse()
    factors = []
    remaining = iter(sp.Mul.make_args(formula))
    for factor in remaining:
        if factor in _ENTRIES:  # a column, which the next factor, a row, completes to an outer product
            row = next(remaining).replace(Transposed, _ENTRIES.get)
            factors.append(_Matrix(sp.S.Zero, ((_ENTRIES[factor], row),)))
        else:
            factors.append(_as_matrix(factor))
    return reduce(_Matrix.times, factors)


def _summed(entry: Expr) -> Expr:
    """The sum of an entry over the classes, in powers of P and of d alone. The entries of P sum to 1."""
    variables = (_chance, _slope, _is_own)
    relation = _slope * (1 + v * _chance) - _chance
    _, remainder = sp.reduced(entry, [relation], *variables)
    total = sp.S.Zero
    for (of_chance, of_slope, of_label), coefficient in sp.Poly(remainder, *variables).terms():
        # The true class has P = 1 - the others' sum. The other classes count only in a term without the label.
        total += coefficient * (1 - Others(P_a)) ** of_chance * d_1**of_slope
        if of_label == 0:
            total += coefficient * Others(P_a**of_chance * d_a**of_slope)
    return sp.cancel(total)


@cache
def alike_multipliers() -> dict[Symbol, Expr]:
    """The numbers m̂, q̂ and V̂, as means over the samples of the first class."""
    values = {**force_and_hessian(MulticlassLoss.SOFTMAX), IDENTITY: sp.S.One, k.V: v / s.sigma**2}

    def mean(body: Expr) -> Expr:
        return SampleMean(_as_matrix(sp.expand(rewritten(body, values))).trace()) / (k.count - 1)

    updates = stationary_point().multipliers
    names = {s.m_hat: k.m_hat, s.q_hat: k.q_hat, s.V_hat: k.V_hat}
    return {number: updates[name].replace(MatrixSampleMean, mean) for number, name in names.items()}


@cache
def transform(formula: Expr, classes: int) -> Expr:
    """The integrand over c of the Laplace transform of a `formula`, which is a constant times a mean E f.

    That integrand is E[f·Σd·Π exp(-t·P_a)], written in `OwnMoment` and `OtherMoment`.
    """

    def of_mean(body: Expr) -> Expr:
        polynomial = sp.expand(sp.cancel(body * (d_1 + Others(d_a))))
        return sp.Add(*(_independent(term, classes - 1) for term in sp.Add.make_args(polynomial)))

    return formula.xreplace({k.count: sp.Integer(classes)}).replace(SampleMean, of_mean)


def _independent(term: Expr, others: int) -> Expr:
    """The mean of a product of sums over so many `others`, which are independent classes.

    Each partition of the sums is one way for their terms to fall on distinct classes.

    For n others, E (Σ f_a)·(Σ g_a) = n·E fg + n(n - 1)·E f·E g. Here every class also brings its factor exp(-t·P), so a
    class that has no term contributes `OtherMoment(1)`.
    """
    constant, random = term.as_independent(Others, P_1, d_1, r_a, as_Add=False)
    own, sums = random.as_independent(Others, as_Add=False)
    factors: list[Any] = [each.args[0] for each in Counter(sums.as_powers_dict()).elements() if each != 1]
    ways = multiset_partitions(list(range(len(factors)))) if factors else [[]]
    total = sp.S.Zero
    for way in ways:
        moments = [OtherMoment(sp.Mul(*(factors[place] for place in block))) for block in way]
        total += sp.ff(others, len(way)) * OtherMoment(1) ** (others - len(way)) * sp.Mul(*moments)
    return constant * OwnMoment(own.xreplace({P_1: P_a, d_1: d_a})) * total
