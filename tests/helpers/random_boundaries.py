"""Seeded calls of `boundary` with a proof that the list is complete, beside phases that are worked out by hand."""

import random
from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import optimize

import derive
import numerics
from helpers import by_hand
from helpers.random_claims import CLAIMS_PER_MODEL, as_ranges

SECONDS = 10
DIGITS = 8
GRID = 5
SHIFT = 1e-5
"""How far to each side of a boundary, relative to its value, the phase is compared."""
UNSURE = 1e-8


class Family(NamedTuple):
    """A model, with the bounds of its parameters. Its `phases` hold where the `margin` is negative and positive."""

    model: Callable
    bounds: dict
    margin: Callable
    phases: tuple


@cache
def pursuit(constraint):
    data = {"kind": "linear", "signal": "(1 - epsilon)*point(0) + epsilon*point(1)", "noise": "point(0)"}
    stated = derive.Estimator(
        subject_to="t == 0", penalty="|w|", constraint=constraint, data=data, parameters={"epsilon": "(0, 1)"}
    )
    return derive.scalarize(stated)


def beyond_recovery(sides):
    """δ less Donoho and Tanner's threshold, for weights that can leave 0 on so many sides."""

    def margin(delta, epsilon):
        def risk(t):
            return epsilon * (1 + t * t) + sides * (1 - epsilon) * by_hand.T2(-t)

        return delta - optimize.minimize_scalar(lambda t: float(risk(t)), bounds=(0, 6), options={"xatol": 1e-9}).fun

    return margin


SPARSE = {"delta": (0.1, 0.95), "epsilon": (0.05, 0.7)}
FAMILIES = [
    Family(
        lambda: "hard-svm",
        {"delta": (1, 8), "mu": (0.2, 1.6), "sigma": (0.8, 2), "pi1": (0.2, 0.8)},
        lambda delta, mu, sigma, pi1: delta - by_hand.threshold(mu / sigma, pi1),
        ("separable", "inseparable"),
    ),
    Family(
        lambda: "soft-svm",
        {"delta": (2, 30), "mu": (0.1, 0.6), "pi1": (0.7, 0.95)},
        lambda delta, mu, pi1: by_hand.slope_at_zero(delta, mu, pi1),
        ("regular", "collapsed"),
    ),
    Family(lambda: pursuit(None), SPARSE, beyond_recovery(2), ("regular", "recovered")),
    Family(lambda: pursuit("w >= 0"), SPARSE, beyond_recovery(1), ("regular", "recovered")),
]


def draw_box(rng, family):
    """The parameter that moves, and a box in which its range is at least half of its bounds."""

    def between(lower, upper):
        return Fraction(f"{rng.uniform(lower, upper):.2f}")

    box = {name: [between(*bounds)] * 2 for name, bounds in family.bounds.items()}
    free = rng.choice(["delta", *family.bounds])
    lower, upper = family.bounds[free]
    quarter = (upper - lower) / 4
    box[free] = [between(lower, lower + quarter), between(upper - quarter, upper)]
    return free, box


def fault_in_row(row, family, free, box):
    """What the oracle finds wrong with a complete list of boundaries, or an empty text."""
    point = {name: float(lower) for name, (lower, _) in box.items()}
    stated = []
    for change in row.boundaries:
        stated += [(float(change.value) * (1 - SHIFT), change.below), (float(change.value) * (1 + SHIFT), change.above)]
    for value in np.linspace(*map(float, box[free]), GRID):
        passed = [change.above for change in row.boundaries if change.value < value]
        stated.append((value, [row.first_phase, *passed][-1]))
    for value, phase in stated:
        margin = family.margin(**{**point, free: value})
        if abs(margin) > UNSURE and family.phases[int(margin > 0)] != phase:
            return f"the phase at {free} = {value} is not {phase}"
    return "" if numerics.check(row.certificate).valid else "its certificate is invalid"


def compare_boundaries(seed):
    """The counts of the lists that are proved complete, and a description of each that the oracle contradicts."""
    counts = Counter()
    faults = []
    for number in range(CLAIMS_PER_MODEL):
        rng = random.Random(f"{seed} {number}")
        family = rng.choice(FAMILIES)
        free, box = draw_box(rng, family)
        given = as_ranges(box) | ({"tau": 1} if family.model() == "soft-svm" else {})
        (row,) = numerics.boundary(family.model(), free, given, DIGITS, certify=True, timeout=SECONDS)
        counts["proved" if row.complete else "undecided"] += 1
        if row.complete and (fault := fault_in_row(row, family, free, box)):
            faults.append(f"seed {seed}: {family.phases} along {free} on {given}: {fault}")
    return counts, faults
