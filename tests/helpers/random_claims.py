"""Seeded models and claims from the whole grammar, and a comparison of each verdict with the oracle's."""

import random
import tempfile
from collections import Counter
from contextlib import suppress
from fractions import Fraction
from itertools import product
from pathlib import Path

import derive
import numerics
from helpers.oracle import AVERAGED, BINARY, COMPARE, EQUATIONS, ROUGH, SMOOTH, Evaluator, Undefined, Unsure, mp, text

CLAIMS_PER_MODEL = 10
PARAMETERS = '[parameters]\na = "(-inf, inf)"\nc = "[0, inf)"\nn = {domain = "(0, 9)", integer = true}\n'
VALUES = {"a": "-2 -1 -1/3 0 1/2 1 3/2 3", "c": "0 0 1/10 1/2 1 2", "n": "1 2 3 5 8"}
VALUES = {name: list(map(Fraction, values.split())) for name, values in VALUES.items()}
ZERO, ONE, TWO = map(Fraction, range(3))


def sliver(rng):
    """About ±exp(-2k)/2, which rounding hides."""
    small = ("exp", Fraction(-rng.choice([20, 40, 60])))
    parts = [("+", ("log", ("+", ONE, small)), ("^", small, TWO)), small]
    return ("-", *rng.sample(parts, 2))


def disguises(x):
    """Formulas that are x wherever they exist."""
    return [
        ("^", ("sqrt", x), TWO),
        ("exp", ("log", x)),
        ("/", ("*", x, x), x),
        ("/", ONE, ("/", ONE, x)),
        ("+", x, ("*", ZERO, ("log", x))),
        ("+", x, ("-", ("sqrt", x), ("sqrt", x))),
        ("log", ("exp", x)),
        ("-", ("max", x, ZERO), ("max", ("-", ZERO, x), ZERO)),
        ("*", ("sign", x), ("abs", x)),
    ]


def formula(rng, depth, names):
    def part():
        return formula(rng, depth - rng.choice([1, 1, 2]), names)

    if depth <= 0:
        constants = [rng.choice(VALUES["a"]), rng.choice([ONE, TWO, "pi", sliver(rng)])]
        return rng.choice(names) if rng.random() < 0.7 else rng.choice(constants)
    match rng.choices(["smooth", "rough", "arithmetic", "binary", "power", "if", "disguise"], [4, 3, 8, 2, 1, 1, 1])[0]:
        case "smooth":
            return (rng.choice(list(SMOOTH)), part())
        case "rough":
            return (rng.choice(list(ROUGH)), part())
        case "arithmetic":
            return (rng.choice("++--**/"), part(), part())
        case "binary":
            return (rng.choice(list(BINARY)), part(), part())
        case "power":
            return ("^", part(), Fraction(rng.choice(["2", "3", "-1", "-2", "1/2", "3/2", "1/3", "0"])))
        case "if":
            return ("if", rng.choice(list(COMPARE)), part(), part(), part(), part())
    return rng.choice(disguises(part()))


def draw_model(rng):
    """The file's text, and the trees of its unknown and outputs."""
    names, defined, lines = ["a", "a", "c", "n"], {}, PARAMETERS
    if rng.random() < 0.2:
        defined["x"] = ("root", rng.choice(list(EQUATIONS)), ("+", "a", formula(rng, 1, names)))
        lines += f'[unknowns]\nx = "(-inf, inf)"\n[equations]\ne = "{defined["x"][1]} = {text(defined["x"][2])}"\n'
        names += ["x", "x"]
    defined["y"], defined["z"] = formula(rng, 3, names), formula(rng, 2, names)
    if rng.random() < 0.25:
        slope = rng.choice(["c", "c", "a", ONE, ("sqrt", ("-", ONE, ("^", "a", TWO))), ("-", "c", ONE)])
        defined["z"] = ("mean", rng.choice(list(AVERAGED)), slope, rng.choice(["a", "c", ZERO, ("-", "a", "c")]))
    return lines + f'[outputs]\ny = "{text(defined["y"])}"\nz = "{text(defined["z"])}"\n', defined


def draw_box(rng):
    ranged = rng.sample(list(VALUES), rng.choice([0, 0, 0, 1, 1, 1, 2]))
    return {
        name: sorted(rng.sample(values, 2 if name in ranged else 1) * 2)[:: 3 if name in ranged else 1]
        for name, values in VALUES.items()
    }


def evaluator(point, defined):
    """A model's equation must have its root, whatever the claim names."""
    evaluate = Evaluator({name: Evaluator({}, {})(value) for name, value in point.items()}, defined)
    if "x" in defined:
        evaluate("x")
    return evaluate


def draw_comparison(rng, box, defined):
    """The right side is another formula, the left one in disguise, or a number near its value somewhere."""
    left = rng.choice(["y", "z", formula(rng, 2, ["a", "c", "n", "y"])])
    if rng.random() < 0.15:
        left = ("diff", left, rng.choice("aac"))
    is_point, kind = all(lower == upper for lower, upper in box.values()), rng.random()
    right = formula(rng, 1, ["a", "c", "n"])
    if kind < 0.1:
        right = rng.choice([*disguises(left), ("+", left, sliver(rng))])
    elif kind < 0.75:
        with suppress(Undefined, Unsure):
            value = evaluator({name: rng.choice(ends) for name, ends in box.items()}, defined)(left)
            near = Fraction(mp.nstr(value, rng.choice([3, 17, 45] if is_point else [1, 2, 3])))
            right = near + (0 if is_point else rng.choice([-5, -1, 0, 1, 5]) * (1 + abs(near)) / 4)
    return rng.choice([*COMPARE, "<", ">"]), left, right


def truth_at(point, claim, defined):
    try:
        return all([evaluator(point, defined).holds(*comparison) for comparison in claim])  # noqa: C419
    except Undefined:
        return False
    except Unsure:
        return None


def points_in(rng, box):
    """The corners, the values at which the formulas are likely to break, and some others."""
    choices = []
    for name, (lower, upper) in box.items():
        others = (
            range(1, 9) if name == "n" else [lower + (upper - lower) * Fraction(rng.randrange(997), 997) for _ in "123"]
        )
        choices.append(sorted({Fraction(x) for x in (*VALUES[name], *others) if lower <= x <= upper}))
    points = list(product(*choices))
    return [dict(zip(box, point, strict=True)) for point in rng.sample(points, min(len(points), 25))]


def fault_in_verdict(rng, result, claim, box, defined):
    if result.verdict == "proved":
        false_at = [point for point in points_in(rng, box) if truth_at(point, claim, defined) is False]
        fault = f"false at {false_at[0]}" if false_at else ""
    else:
        point = {name: Fraction(str(value)) for name, value in result.counterexample.items()}
        is_inside = all(box[name][0] <= value <= box[name][1] for name, value in point.items())
        is_wrong = not is_inside or point["n"].denominator > 1 or truth_at(point, claim, defined)
        fault = f"true at {point}" if is_wrong else ""
    return fault or ("" if numerics.check(result).valid else "its certificate is invalid")


def fault_in_digits(model, point, defined, seconds):
    """Of a certified solve and of a float64 table, where they give any."""
    found = []
    with suppress(numerics.Undecided, numerics.NoSolution):
        found.append((numerics.solve(model, point, 30, certify=True, timeout=seconds), 1e-29))
    table = numerics.sweep(model, {name: [value] for name, value in point.items()}, 10, timeout=seconds)
    found += [({name: table[name][0] for name in model.outputs}, 1e-9)] * (table.status[0] == "solved")
    for (values, tolerance), name in product(found, defined):
        try:
            evaluate = evaluator(point, defined)
            expected = evaluate(name)
            if not abs(mp.mpf(values[name]) - expected) <= tolerance * abs(expected) + evaluate.error:
                return f"{name} = {values[name]}, not {mp.nstr(expected, 32)}"
        except Undefined:
            return f"{name} = {values[name]}, but it does not exist"
        except Unsure:
            continue
    return ""


def compare(seed, seconds=2):
    """The counts of one model's verdicts, and a description of each that the oracle contradicts."""
    rng, counts, faults = random.Random(seed), Counter(), []
    source, defined = draw_model(rng)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "drawn.toml").write_text(source)
        try:
            model = derive.load(Path(folder, "drawn.toml"))
        except derive.InputError:
            return Counter(refused=CLAIMS_PER_MODEL), []
    for number in range(CLAIMS_PER_MODEL):
        rng = random.Random(f"{seed} {number}")
        box = draw_box(rng)
        claim = [draw_comparison(rng, box, defined) for _ in range(rng.choice([1, 1, 1, 2]))]
        typed = " and ".join(f"{text(left)} {sign} {text(right)}" for sign, left, right in claim)
        ranges = {name: f"{lower}..{upper}" if lower < upper else str(lower) for name, (lower, upper) in box.items()}
        try:
            result = numerics.verify(model, typed, ranges, timeout=seconds)
        except derive.InputError:
            counts["refused"] += 1
            continue
        counts[str(result.verdict)] += 1
        fault = result.verdict != "undecided" and fault_in_verdict(rng, result, claim, box, defined)
        if not fault and number < 2:
            fault = fault_in_digits(model, {name: lower for name, (lower, _) in box.items()}, defined, seconds)
        faults += [f"seed {seed}: {result.verdict} {typed!r} on {ranges}: {fault}\n{source}"] * bool(fault)
    return counts, faults
