"""Seeded claims about double integrals and about sums over counts, beside the oracle's verdicts."""

import random
from collections import Counter
from contextlib import suppress
from fractions import Fraction
from functools import cache

import derive
from helpers.nested_oracle import LOSSES, NESTINGS, OF_ONE, SMOOTH_IN
from helpers.oracle import Undefined, Unsure, mp, text
from helpers.random_claims import CLAIMS_PER_MODEL, ONE, PARAMETERS, VALUES, ZERO, evaluator, judged, loaded

SECONDS = 10
HALF = Fraction(1, 2)
OF_DOUBLES = {"a": VALUES["a"][:-1], "c": VALUES["c"], "n": [ONE]}
OF_COUNTS = {"delta": "1/2 1 2 4", "lambda": "1/5 1/2 1 3", "rate": "1/10 1/2 1 2"}
OF_COUNTS = {name: list(map(Fraction, values.split())) for name, values in OF_COUNTS.items()}


def draw_box(rng, values, real):
    """A point, or one time in three a short range of one of the `real` parameters."""
    box = {name: [rng.choice(choices)] * 2 for name, choices in values.items()}
    if rng.random() < 1 / 3:
        ends = box[rng.choice(real)]
        ends[1] += (abs(ends[0]) or 1) * Fraction(1, rng.choice([20, 100]))
    return box


def draw_comparison(rng, output, box, defined, real):
    """An output or its derivative, and a number that is off its value at a corner by as little as 1e-8."""
    left = output
    if rng.random() < 0.15:
        left = ("diff", output, rng.choice(real))
    is_point = all(lower == upper for lower, upper in box.values())
    right = ZERO
    with suppress(Undefined, Unsure):
        value = evaluator({name: rng.choice(ends) for name, ends in box.items()}, defined)(left)
        right = Fraction(f"{float(mp.re(value)):.12f}")
    most_digits = 8 if is_point and left == output else 3
    right += rng.choice([-1, 1]) * Fraction(1, 10 ** rng.randint(1, most_digits))
    return rng.choice(["<", "<=", ">", ">="]), left, right


def compare(seed, model, source, defined, values, real):
    """The counts of the verdicts on claims about a model's one output, and the oracle's objections."""
    (output,) = defined
    counts = Counter()
    faults = []
    for number in range(CLAIMS_PER_MODEL):
        rng = random.Random(f"{seed} {number}")
        box = draw_box(rng, values, real)
        claim = [draw_comparison(rng, output, box, defined, real)]
        verdict, fault = judged(rng, model, claim, box, defined, SECONDS)
        counts[verdict] += 1
        if fault:
            faults.append(f"seed {seed}: {fault}\n{source}")
    return counts, faults


def compare_doubles(seed):
    rng = random.Random(seed)
    functions = rng.choice(list(NESTINGS)), rng.choice(list(OF_ONE)), rng.choice(list(SMOOTH_IN))
    slope = rng.choice(["c", ONE, HALF])
    shift = rng.choice(["a", ("-", "a", "c")])
    own = rng.choice(["a", "c", ONE, HALF])
    shared = rng.choice(["a", "c", ONE, -HALF])
    defined = {"z": ("double", *functions, slope, shift, own, shared)}
    source = f'{PARAMETERS}[outputs]\nz = "{text(defined["z"])}"\n'
    model = loaded(source)
    if model is None:
        return Counter(refused=CLAIMS_PER_MODEL), []
    return compare(seed, model, source, defined, OF_DOUBLES, "aac")


@cache
def under_counts(loss):
    parameters = {"lambda": "(0, inf)", "rate": "(0, inf)"}
    data = {"kind": "linear", "noise": "poisson(rate)"}
    return derive.scalarize(derive.Estimator(loss=loss, penalty="lambda*w^2/2", data=data, parameters=parameters))


def compare_counts(seed):
    loss = random.Random(seed).choice(list(LOSSES))
    defined = {"mse": ("fit", loss, *OF_COUNTS)}
    return compare(seed, under_counts(loss), f"{loss} under Poisson noise", defined, OF_COUNTS, list(OF_COUNTS))
