"""The means over samples in the softmax equations for K classes that are *alike*, at a cost that does not depend on K.

The estimator is ridge-penalised multinomial logistic regression on K Gaussian classes. Its high-dimensional limit
solves fixed-point equations that contain means E f(P) over a training sample's fitted class probabilities P, and a
solver needs those at every step.

Classes are alike if the problem does not change when they are permuted. The equations' unknowns m, q and V are then
scalars. With the noise level σ, the loss's proximal map has the step v = σ²V. A training sample has K independent
normal scores x_a of standard deviation σ√q, centred at m + v for its own class and at 0 for the others. Its fitted
class probabilities P_a (`chances` in the code) solve

    log P_a + v·P_a = x_a - c,   where the *normaliser* c is such that the *total* ΣP is 1.

A mean E f(P) is a K-dimensional integral, in which only c links the classes. To unlink them, let F(y) be that mean when
c is chosen to make the total y, so that F(1) is wanted. With d_a = P_a/(1 + v·P_a), F has the Laplace transform

    L(t) = ∫ E[f·Σd·Π exp(-t·P_a)] dc.

At a fixed c the classes are independent, so the integrand is made of one-dimensional means (`softmax.transform`). Those
means, and the integral over the `normalisers` c, are taken by the trapezoid rule. The transform is inverted by Euler's
summation (Abate and Whitt, 1995) of the series

    F(1) + exp(-A)·F(3) + exp(-2A)·F(5) + ... = exp(A/2)·Σ_j (-1)^j·Re L(A/2 + iπj),   with the term j = 0 halved.

Its values of t are the `points`. The unwanted terms on the left are *aliases*. The first, exp(-A)·F(3), is computed in
the same way and subtracted.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy.sparse import csr_array
from scipy.special import wrightomega
from scipy.stats import binom
from sympy import Expr

from derive.classes import softmax
from derive.classes.symbols import count
from derive.problems import symbols as s
from numerics.classes.algebra import evaluate
from numerics.classes.fixed_point import Level
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled


class _EulerRule(NamedTuple):
    """The settings at one level of accuracy.

    Attributes:
        damping: The A of Euler's summation. The transform is taken at Re t = A/2, and an alias has the weight exp(-A).
        plain: The terms of the alternating series that are summed as they are.
        averaged: The further terms over which the partial sums are averaged.
        fineness: The factor by which the steps of the quadratures are shortened.
    """

    damping: float
    plain: int
    averaged: int
    fineness: float


# These settings, and the factors in the step lengths below, are tuned. The gap between two levels shows their error.
_RULES = {
    Level.ROUGH: _EulerRule(11.0, 7, 9, 1.0),
    Level.FINE: _EulerRule(18.5, 17, 19, 1.6),
    Level.FINER: _EulerRule(19.5, 20, 21, 1.8),
}
_REACH = 8.6
"""How many deviations a score is followed on each side."""
_MOST_ENTRIES = 1e7
# With the normaliser held fixed, P can exceed 1. Values beyond these have no bearing on the totals 1 and 3.
_LARGEST_CHANCE = 10.0
_LARGE_TOTAL = 6.0


def alike_means(formulas: Sequence[Expr], known: Mapping[Expr, Any], level: Level) -> Floats:
    """The values of formulas that are multiples of means over the samples. `known` has m, q, V and the constants."""
    rule = _RULES[level]
    classes = int(known[count])
    deviation = known[s.sigma] * known[s.q] ** 0.5
    v = known[s.sigma] ** 2 * known[s.V]
    own_centre = known[s.m] + v
    # A long step of the prox makes the function of the total sharper, and so takes more terms.
    extra_terms = int(rule.fineness * v / max(2 * deviation, 2))
    points, weights = _without_alias(rule._replace(plain=rule.plain + extra_terms))
    fastest = np.abs(points).max()

    # Below the first normaliser the total is surely large, and beyond the last it is next to 0.
    large = ((own_centre, _LARGE_TOTAL), (0, _LARGE_TOTAL / (classes - 1)))
    first = max(centre - _REACH * deviation - math.log(chance) - v * chance for centre, chance in large)
    last = max(own_centre, 0) + _REACH * deviation + math.log(classes) + 10 * rule.fineness
    # The step in c follows the larger of two lengths: the scores' deviation over √K, and the fastest wave's.
    step = min(max(deviation / math.sqrt(classes), 2.4 / fastest), 0.8) / rule.fineness
    normalisers = np.arange(first, last, step)

    transforms = [softmax.transform(formula, classes) for formula in formulas]
    found = dict(known)
    for kind, centre in ((softmax.OwnMoment, own_centre), (softmax.OtherMoment, 0.0)):
        # The one-class means E[f(P)·exp(-t·P)], with a row for each normaliser and a column for each point t.
        moments = sorted(sp.Tuple(*transforms).atoms(kind), key=sp.default_sort_key)
        chances, masses = _chances(centre - normalisers, deviation, v, fastest, rule.fineness)
        at_nodes = {softmax.P_a: chances[:, None], softmax.v: v}
        at_nodes[softmax.d_a] = evaluate(softmax.SLOPE, at_nodes)
        waves = np.exp(-np.outer(chances, points))
        kernels = np.hstack([evaluate(moment.args[0], at_nodes) * waves for moment in moments])
        sums = (masses @ kernels.view(float)).view(complex)  # real and imaginary parts in one real product
        found |= dict(zip(moments, np.hsplit(sums, len(moments)), strict=True))
    return np.array([step * evaluate(transform, found).real.sum(axis=0) @ weights for transform in transforms])


def _without_alias(rule: _EulerRule) -> tuple[Any, Floats]:
    """Points and weights for the value at the total 1, less the first alias, which is at the total 3."""
    points, weights = _inversion(1, rule)
    shorter = rule._replace(plain=rule.plain // 2 + 4, averaged=rule.averaged // 2 + 2)
    alias_points, alias_weights = _inversion(3, shorter)
    return np.append(points, alias_points), np.append(weights, -math.exp(-rule.damping) * alias_weights)


def _inversion(total: float, rule: _EulerRule) -> tuple[Any, Floats]:
    """Points t and weights w for which Σ w·Re L(t) is F(total), apart from the aliases."""
    terms = np.arange(rule.plain + rule.averaged + 1)
    weights = (-1.0) ** terms * binom.sf(terms - rule.plain - 1, rule.averaged, 0.5)
    weights[0] /= 2
    return (rule.damping / 2 + 1j * np.pi * terms) / total, weights * math.exp(rule.damping / 2) / total


def _chances(centres: Floats, deviation: float, v: float, fastest: float, fineness: float) -> tuple[Floats, Any]:
    """A trapezoid rule for means over one class's P: shared nodes, and a row of weights for each centre of the score.

    The nodes are evenly spaced in log P + stretch·P, which resolves both the score's normal density and the `fastest`
    wave exp(-t·P). Wright's ω function solves log w + w = x, and so takes a score to its P.
    """
    step = min(0.6, deviation) / fineness
    stretch = v + step * fastest / 4

    def index(scores: Floats) -> Any:
        """The number of the node just below each score."""
        even = scores + (stretch - v) * wrightomega(scores + math.log(v)) / v
        return (np.minimum(even, math.log(_LARGEST_CHANCE) + stretch * _LARGEST_CHANCE) // step).astype(int)

    starts = index(centres - _REACH * deviation)
    counts = index(centres + _REACH * deviation) + 1 - starts
    if counts.sum() > _MOST_ENTRIES:
        raise Unsettled("the scores spread too far for the quadrature; a larger penalty makes it easier")
    # Each centre uses a run of consecutive nodes, so the weights make a sparse matrix.
    rows = np.repeat(np.arange(len(centres)), counts)
    ends = np.append(0, np.cumsum(counts))
    nodes, columns = np.unique(np.arange(ends[-1]) + (starts - ends[:-1])[rows], return_inverse=True)
    chances = wrightomega(nodes * step + math.log(stretch)) / stretch
    scores = nodes * step - (stretch - v) * chances
    lengths = step * (1 + v * chances) / (1 + stretch * chances)  # each node's step, in the score
    densities = np.exp(-(((scores[columns] - centres[rows]) / deviation) ** 2) / 2) / (deviation * math.sqrt(2 * np.pi))
    masses = csr_array((densities * lengths[columns], columns, ends), (len(centres), len(nodes)))
    is_dense = 10 * masses.nnz > len(centres) * len(nodes)
    return chances, masses.toarray() if is_dense else masses
