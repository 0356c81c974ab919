"""Softmax's means for classes that are alike, at a cost that does not depend on their number.

Given the log normaliser N, each class's P solves log P + vP = its own score - N, so the classes are independent. A
mean is the value at ΣP = 1 of a smooth function of that total, whose Laplace transform is one integral over N. It is
inverted by Euler's summation (Abate and Whitt, 1995), with the first alias taken off.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp
from scipy.sparse import csr_array
from scipy.special import wrightomega
from scipy.stats import binom
from sympy import Expr

from derive.classes import equations as k
from numerics.classes.algebra import evaluate
from numerics.classes.fixed_point import Level
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled

# By level: twice the damping, the terms summed plainly and then averaged, and the fineness of the grids.
_RULES = {Level.ROUGH: (11.0, 7, 9, 1.0), Level.FINE: (18.5, 17, 19, 1.6), Level.FINER: (19.5, 20, 21, 1.8)}
_REACH, _MOST_ENTRIES = 8.6, 1e7
_LARGEST_CHANCE = 10.0


def _inversion(total: float, damping: float, plain: int, averaged: int) -> tuple[Any, Floats]:
    """Points and weights whose sum over a transform's real part is its function at that total."""
    terms = np.arange(plain + averaged + 1)
    weights = (-1.0) ** terms * binom.sf(terms - plain - 1, averaged, 0.5) * np.where(terms, 1, 0.5)
    return (damping / 2 + 1j * np.pi * terms) / total, weights * math.exp(damping / 2) / total


def symmetric_means(
    classes: int, mean: float, deviation: float, v: float, known: Mapping[Expr, Any], level: Level
) -> Floats:
    """The multipliers, where the true class's score leads by `mean` and every score has that deviation."""
    damping, plain, averaged, fineness = _RULES[level]
    plain += int(fineness * v / max(2 * deviation, 2))
    own, alias = _inversion(1, damping, plain, averaged), _inversion(3, damping, plain // 2 + 4, averaged // 2 + 2)
    points, weights = np.append(own[0], alias[0]), np.append(own[1], -math.exp(-damping) * alias[1])
    fastest, reach = np.abs(points).max(), _REACH * deviation
    # Below the first normaliser the total is surely large, and beyond the last it is next to 0.
    first = max(lead - reach - math.log(x) - v * x for lead, x in ((mean + v, 6.0), (0, 6 / (classes - 1))))
    last = max(mean + v, 0) + reach + math.log(classes) + 10 * fineness
    step = min(max(deviation / math.sqrt(classes), 2.4 / fastest), 0.8) / fineness
    normalisers, formulas, found = np.arange(first, last, step), k.transforms(classes), dict(known)
    for kind, centre in ((k.OwnMoment, mean + v), (k.OtherMoment, 0.0)):
        wanted = sorted(sp.Tuple(*formulas).atoms(kind), key=sp.default_sort_key)
        chances, masses = _chances(centre - normalisers, deviation, v, fastest, fineness)
        at = {k.P_a: chances, k.v: v}
        factors = [evaluate(x.args[0], at | {k.d_a: evaluate(k.SLOPE, at)}) + 0 * chances for x in wanted]
        kernels = np.hstack(
            [factor[:, None] * waves for waves in [np.exp(-np.outer(chances, points))] for factor in factors]
        )
        found |= dict(zip(wanted, np.hsplit((masses @ kernels.view(float)).view(complex), len(wanted)), strict=True))
    return np.array([step * evaluate(formula, found).real.sum(axis=0) @ weights for formula in formulas])


def _chances(centres: Floats, deviation: float, v: float, fastest: float, fineness: float) -> tuple[Floats, Any]:
    """Nodes in P, and a row of weights for each centre of the score. They are even in log P + stretch·P."""
    step = min(0.6, deviation) / fineness
    stretch = v + step * fastest / 4

    def index(scores: Floats) -> Any:
        even = scores + (stretch - v) * wrightomega(scores + math.log(v)) / v
        return (np.minimum(even, math.log(_LARGEST_CHANCE) + stretch * _LARGEST_CHANCE) // step).astype(int)

    starts = index(centres - _REACH * deviation)
    counts = index(centres + _REACH * deviation) + 1 - starts
    if counts.sum() > _MOST_ENTRIES:
        raise Unsettled("the scores spread too far for the quadrature; a larger penalty makes it easier")
    rows, ends = np.repeat(np.arange(len(centres)), counts), np.append(0, np.cumsum(counts))
    nodes, columns = np.unique(np.arange(ends[-1]) + (starts - ends[:-1])[rows], return_inverse=True)
    chances = wrightomega(nodes * step + math.log(stretch)) / stretch
    scores, lengths = nodes * step - (stretch - v) * chances, step * (1 + v * chances) / (1 + stretch * chances)
    densities = np.exp(-(((scores[columns] - centres[rows]) / deviation) ** 2) / 2) / (deviation * math.sqrt(2 * np.pi))
    masses = csr_array((densities * lengths[columns], columns, ends), (len(centres), len(nodes)))
    return chances, masses.toarray() if 10 * masses.nnz > len(centres) * len(nodes) else masses
