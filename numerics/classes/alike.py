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

With a small penalty v is huge, and F changes within a distance of about 1/v from the total 1. It also vanishes a few
such distances below 1, since every f has a factor that is a sum over the other classes. So the transform is taken from
the total 1 - Δ on, and that *window* Δ takes the place of 1 as the unit of the series. The number of terms then does
not grow with v. The own class's P is measured from 1, which keeps the digits of the total.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy.special import bdtrc, wrightomega
from sympy import Expr

from derive.classes import softmax
from derive.classes.symbols import count
from derive.problems import symbols as s
from numerics.classes.algebra import Known, evaluate
from numerics.classes.fixed_point import Level
from numerics.classes.spacing import bend, preimages
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline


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
_REACH = 8.8
"""How many deviations a score is followed on each side."""
_MOST_ENTRIES = 1e7
_ROWS_AT_ONCE = (8, 256)
"""The fewest and the most normalisers that share a dense block of weights."""
# With the normaliser held fixed, the total can exceed 1. In windows above 1, a total and a P beyond these have no
# bearing on the result or on its first alias.
_LARGE_TOTAL = 5.0
_LARGEST_CHANCE = 9.0


class _Score(NamedTuple):
    """A class's normal score x, less v for the own class, with the step v of the prox.

    Its P is taken less 1 for the own class, and is then called the `excess`. So log P + v·excess = x - c.
    """

    centre: float
    deviation: float
    v: float
    is_own: bool

    def excess(self, logarithms: Floats) -> Floats:
        return np.expm1(logarithms) if self.is_own else np.exp(logarithms)

    def at(self, logarithms: Floats) -> tuple[Floats, Floats]:
        """x - c and its slope, from log P."""
        return logarithms + self.v * self.excess(logarithms), 1 + self.v * np.exp(logarithms)

    def logarithms(self, scores: Floats) -> Floats:
        """log P from x - c. Wright's ω function solves log w + w = x, and so gives v·P but for rounding."""
        whole = scores + self.is_own * self.v
        scaled = wrightomega(whole + math.log(self.v))
        return preimages(self.at, scores, np.where(scaled > 1, np.log(np.maximum(scaled, 1) / self.v), whole - scaled))


def alike_means(formulas: Sequence[Expr], known: Mapping[Expr, Any], level: Level) -> Floats:
    """The values of formulas that are multiples of means over the samples. `known` has m, q, V and the constants."""
    rule = _RULES[level]
    classes = int(known[count])
    deviation = known[s.sigma] * known[s.q] ** 0.5
    v = known[s.sigma] ** 2 * known[s.V]
    own = _Score(known[s.m], deviation, v, is_own=True)
    if not np.isfinite([*own, np.log(v * deviation)]).all():
        return np.full(len(formulas), np.nan)
    window = _window(own, classes)
    # A long step of the prox makes the function of the total sharper, and so takes more terms.
    extra_terms = int(rule.fineness * v * window / max(deviation, 1))
    series, weights = _without_alias(rule._replace(plain=rule.plain + extra_terms))
    points = [each / window for each in series]
    fastest = abs(points[0][-1])

    # The step in c follows the larger of two lengths: the scores' deviation over √K, and the fastest wave's.
    wave_length = min(2.4 * max(1, v / classes) / fastest, 0.8)
    step = max(deviation / math.sqrt(classes), wave_length) / rule.fineness
    first, last = _range_of_normalisers(own, classes, window, rule.fineness)
    _check_size((last - first) / step * len(weights))
    normalisers = np.arange(first, last, step)

    transforms = [softmax.transform(formula, classes) for formula in formulas]
    found = dict(known)
    for kind, score in ((softmax.OwnMoment, own), (softmax.OtherMoment, own._replace(centre=0.0, is_own=False))):
        nodes = _Nodes(score, score.centre - normalisers, window, fastest, rule.fineness)
        found |= nodes.moments(_moments_in(tuple(transforms), kind), points)
    return np.array([(evaluate(each, found).sum(axis=0) @ weights).real * step / window for each in transforms])


@cache
def _moments_in(transforms: tuple[Expr, ...], kind: type) -> list[Expr]:
    return sorted(sp.Tuple(*transforms).atoms(kind), key=sp.default_sort_key)


def _window(own: _Score, classes: int) -> float:
    """A window Δ so wide that F(1 - 2Δ) is below exp(-50)·F(1), as an alias of the weight exp(A) must be.

    At that total, c is 2v·Δ above the own score. Another class's v·P is then at most v·exp(x - c), where x - c is
    normal with √2 deviations.
    """
    distance = max(math.log(classes * own.v) - own.centre, 0) + 15 * own.deviation + 45
    return min(1.0, distance / (2 * own.v))


def _range_of_normalisers(own: _Score, classes: int, window: float, fineness: float) -> tuple[float, float]:
    """Below the first normaliser the total is surely large, and beyond the last the other classes' P are next to 0."""
    far = _REACH * own.deviation
    large = _LARGE_TOTAL * window

    def others_reach(total: float) -> float:
        chance = total / (classes - 1)
        return -far - math.log(chance) - own.v * chance

    own_reaches_one = own.centre - far
    own_is_large = own_reaches_one - math.log1p(large) - own.v * large
    first = max(own_is_large, others_reach(1 + large), min(own_reaches_one, others_reach(large)))
    # The total is next to 0, or two windows below 1.
    last = max(own.centre + own.v * min(1, 2 * window), 0) + far + math.log(classes) + 10 * fineness
    return first, last


@cache
def _without_alias(rule: _EulerRule) -> tuple[list[Any], Any]:
    """Two series of points and their weights, for the value at the total 1 less the first alias, two windows above."""
    points, weights = _inversion(1, rule)
    shorter = rule._replace(plain=rule.plain // 2 + 4, averaged=rule.averaged // 2 + 2)
    alias_points, alias_weights = _inversion(3, shorter)
    return [points, alias_points], np.append(weights, -math.exp(-rule.damping) * alias_weights)


def _inversion(total: float, rule: _EulerRule) -> tuple[Any, Any]:
    """Points t and weights w for which Re Σ w·L(t)·exp(t) is F(total), apart from the aliases, for the window 1."""
    terms = np.arange(rule.plain + rule.averaged + 1)
    points = (rule.damping / 2 + 1j * np.pi * terms) / total
    weights = bdtrc(np.maximum(terms - rule.plain - 1, -1), rule.averaged, 0.5) / total
    weights[0] /= 2
    return points, weights * np.exp((total - 1) * points)


class _Nodes:
    """A trapezoid rule for means over one class's P, with nodes that all the `centres` of x - c share.

    The nodes are evenly spaced in an index of log P, which resolves the score's normal density, the `fastest` wave
    exp(-t·P), and the bend between the two. Each centre uses a run of consecutive nodes.
    """

    def __init__(self, score: _Score, centres: Floats, window: float, fastest: float, fineness: float) -> None:
        base = fineness / score.deviation
        rate = base * score.v + fineness * fastest / 4
        bending = math.hypot(base, 1.5 * fineness) - base
        corner = min(0, -math.log(rate))

        def index(logarithms: Floats) -> tuple[Floats, Floats]:
            values, slopes = bend(logarithms, corner)
            values = base * logarithms + rate * score.excess(logarithms) + bending * values
            return values, base + rate * np.exp(logarithms) + bending * slopes

        sides = _REACH * score.deviation * np.array([[-1], [1]])
        ends = np.minimum(score.logarithms(centres + sides), math.log1p(_LARGEST_CHANCE * window))
        lowest, highest = np.floor(index(ends)[0])
        # The centres fall, so each run adds the nodes that lie below the run before it.
        tops = np.minimum(highest, np.append(np.inf, lowest[:-1] - 1))
        counts = (tops + 1 - lowest).astype(int)
        _check_size((highest - lowest).sum())
        rows = np.repeat(np.arange(len(centres)), counts)
        self._stops = np.cumsum(counts)
        self._starts = self._stops - (highest + 1 - lowest).astype(int)
        targets = lowest[rows] + (self._stops[rows] - 1 - np.arange(len(rows)))
        self._logarithms = preimages(index, targets, ends[1, rows])
        self._scores, slopes = score.at(self._logarithms)
        _, densities = index(self._logarithms)
        self._weights = slopes / densities / (score.deviation * math.sqrt(2 * np.pi))
        self._score = score
        self._centres = centres

    def moments(self, moments: Sequence[Expr], points: list[Any]) -> Known:
        """The one-class means E[f(P)·exp(-t·excess)], with a row for each centre and a column for each point t."""
        logarithms = self._logarithms
        at_nodes = {softmax.P_a: np.exp(logarithms), softmax.v: self._score.v}
        at_nodes |= {sp.log(softmax.P_a): logarithms, 1 - softmax.P_a: -np.expm1(logarithms)}
        at_nodes |= {name: evaluate(formula, at_nodes) for name, formula in softmax.of_one_class().items()}
        factors = np.array([self._weights * evaluate(moment.args[0], at_nodes) for moment in moments])
        excess = self._score.excess(logarithms)
        # Rows whose runs overlap share a block of nodes.
        length = int(np.clip(len(self._centres) * (self._stops - self._starts).mean() / len(excess), *_ROWS_AT_ONCE))
        blocks = []
        for start in range(0, len(self._centres), length):
            check_deadline()
            rows = slice(start, start + length)
            run = slice(self._starts[rows][0], self._stops[rows][-1])
            normals = (self._scores[run] - self._centres[rows, None]) / self._score.deviation
            densities = np.exp(-np.minimum(normals**2 / 2, 200))  # the bound keeps the products from underflow
            waves = np.hstack([_waves(excess[run], series) for series in points])
            blocks.append(densities * factors[:, None, run] @ waves.view(float))  # both parts in one real product
        return dict(zip(moments, np.hstack(blocks).view(complex), strict=True))


def _waves(excess: Floats, points: Any) -> Any:
    """exp(-t·excess), with a column for each of the evenly spaced points t. Powers cost less than exponentials."""
    factors = np.empty((len(excess), len(points)), dtype=complex)
    factors[:, 0] = np.exp(-points[0] * excess)
    factors[:, 1:] = np.exp((points[0] - points[1]) * excess)[:, None]
    return np.cumprod(factors, axis=1)


def _check_size(entries: float) -> None:
    if not entries < _MOST_ENTRIES:
        raise Unsettled("the scores spread too far for the quadrature; a larger penalty makes it easier")
