"""Seeded calls of `optimize` with a proof, on formulas from the whole grammar, beside the oracle's values on a grid."""

import random
from collections import Counter
from contextlib import suppress
from fractions import Fraction
from itertools import product

import derive
import numerics
from helpers.oracle import EQUATIONS, Undefined, Unsure, mp, text
from helpers.random_claims import CLAIMS_PER_MODEL, PARAMETERS, TWO, VALUES, as_ranges, evaluator, formula, loaded

SECONDS = 4
DIGITS = 10
GRID = 60


def draw_model(rng):
    """A model file's text, and its trees. The output y is a random formula plus a bowl or a wave in a."""
    names = ["a", "a", "c", "n"]
    defined = {}
    lines = PARAMETERS
    if rng.random() < 0.2:
        left = rng.choice(list(EQUATIONS))
        defined["x"] = ("root", left, ("+", "a", formula(rng, 1, names)))
        lines += f'[unknowns]\nx = "(-inf, inf)"\n[equations]\ne = "{left} = {text(defined["x"][2])}"\n'
        names += ["x", "x"]
    shapes = [("^", ("-", "a", rng.choice(["c", *VALUES["a"]])), TWO), ("sin", ("*", "n", "a"))]
    defined["y"] = ("+", formula(rng, 2, names), rng.choice(shapes))
    return lines + f'[outputs]\ny = "{text(defined["y"])}"\n', defined


def draw_box(rng):
    """A range of a; or now and then of the whole number n, or of both a and c."""
    box = {name: [rng.choice(values)] * 2 for name, values in VALUES.items()}
    for name in rng.choices(["a", "n", "ac"], [8, 1, 1])[0]:
        box[name] = sorted(rng.sample(sorted(set(VALUES[name])), 2))
    return box


def grid_in(box, place):
    """Points of the box: evenly spaced ones, those at which formulas are likely to break, and some next to a place."""
    steps = GRID if box["c"][0] == box["c"][1] else GRID // 10
    choices = []
    for name, (lower, upper) in box.items():
        along = set(map(Fraction, range(1, 9)))
        if name != "n":
            along = {lower + (upper - lower) * Fraction(k, steps) for k in range(steps + 1)} | set(VALUES[name])
            along |= {place[name] + side * Fraction(1, 10**k) for side in (-1, 1) for k in (2, 4)}
        choices.append([value for value in sorted(along) if lower <= value <= upper])
    return [dict(zip(box, point, strict=True)) for point in product(*choices)]


def fault_in_optimum(result, sign, box, defined):
    """What the oracle finds wrong with a value that is proved to be the best, or an empty text."""
    best = mp.mpf(result["y"])
    tolerance = 2 * abs(best) / 10 ** (DIGITS - 1)
    tuned = [name for name, (lower, upper) in box.items() if lower < upper]
    place = {name: lower for name, (lower, _) in box.items()} | {name: Fraction(result.written(name)) for name in tuned}
    # The printed place is within a unit of its last digit of the best one, so the best value is taken next to it.
    with suppress(Undefined, Unsure):
        nearby = []
        for steps in product((-1, 0, 1), repeat=len(tuned)):
            factors = {name: 1 + Fraction(step, 10 ** (DIGITS - 1)) for name, step in zip(tuned, steps, strict=True)}
            moved = {name: place[name] * factor for name, factor in factors.items() if name != "n"}
            nearby.append(evaluator(place | moved, defined)("y"))
        leeway = max(nearby) - min(nearby) + tolerance
        if not min(nearby) - leeway <= best <= max(nearby) + leeway:
            return f"y = {result['y']}, but it is {mp.nstr(nearby[0], 12)} next to {place}"
    for point in grid_in(box, place):
        with suppress(Undefined, Unsure):
            value = evaluator(point, defined)("y")
            if sign * (value - best) < -tolerance:
                return f"y = {result['y']}, but {mp.nstr(value, 12)} is better, at {point}"
    return "" if numerics.check(result.certificate).valid else "its certificate is invalid"


def optimized(model, goal, box):
    """Whether a best value is proved, undecided or refused, and the solution if there is one."""
    if model is None:
        return "refused", None
    try:
        result = numerics.optimize(model, as_ranges(box), DIGITS, certify=True, timeout=SECONDS, **{goal: "y"})
    except derive.InputError:
        return "refused", None
    except (numerics.Undecided, numerics.NoSolution):
        return "undecided", None
    return "proved" if result.best == "proved" else "undecided", result


def compare_optima(seed):
    """The counts of the best values that are proved, and a description of each that the oracle contradicts."""
    counts = Counter()
    faults = []
    for number in range(CLAIMS_PER_MODEL):
        rng = random.Random(f"{seed} {number}")
        source, defined = draw_model(rng)
        model = loaded(source)
        box = draw_box(rng)
        goal, sign = rng.choice([("minimize", 1), ("minimize", 1), ("maximize", -1)])
        verdict, result = optimized(model, goal, box)
        counts[verdict] += 1
        if verdict == "proved" and (fault := fault_in_optimum(result, sign, box, defined)):
            faults.append(f"seed {seed}: {goal} y on {as_ranges(box)}: {fault}\n{source}")
    return counts, faults
