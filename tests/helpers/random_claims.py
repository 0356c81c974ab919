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
    """A formula whose value is about ±exp(-2k)/2, which rounding hides."""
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
    """A random tree in these names, with at most this depth."""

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
    """A random model file's text, and the trees of its unknown and outputs."""
    names = ["a", "a", "c", "n"]
    defined = {}
    lines = PARAMETERS
    if rng.random() < 0.2:
        left = rng.choice(list(EQUATIONS))
        right = ("+", "a", formula(rng, 1, names))
        defined["x"] = ("root", left, right)
        lines += f'[unknowns]\nx = "(-inf, inf)"\n[equations]\ne = "{left} = {text(right)}"\n'
        names += ["x", "x"]
    defined["y"] = formula(rng, 3, names)
    defined["z"] = formula(rng, 2, names)
    if rng.random() < 0.25:
        slope = rng.choice(["c", "c", "a", ONE, ("sqrt", ("-", ONE, ("^", "a", TWO))), ("-", "c", ONE)])
        defined["z"] = ("mean", rng.choice(list(AVERAGED)), slope, rng.choice(["a", "c", ZERO, ("-", "a", "c")]))
    return lines + f'[outputs]\ny = "{text(defined["y"])}"\nz = "{text(defined["z"])}"\n', defined


def draw_box(rng):
    """Each parameter's lower and upper end. For most parameters the two are equal."""
    ranged = rng.sample(list(VALUES), rng.choice([0, 0, 0, 1, 1, 1, 2]))
    box = {}
    for name, values in VALUES.items():
        ends = rng.sample(values, 2 if name in ranged else 1)
        box[name] = [min(ends), max(ends)]
    return box


def evaluator(point, defined):
    """The oracle at a point. A model's equation must have its root there, whatever the claim names."""
    evaluate = Evaluator({name: Evaluator({}, {})(value) for name, value in point.items()}, defined)
    if "x" in defined:
        evaluate("x")
    return evaluate


def draw_comparison(rng, box, defined):
    """A sign and two sides. The right is another formula, the left in disguise, or a number near its value."""
    left = rng.choice(["y", "z", formula(rng, 2, ["a", "c", "n", "y"])])
    if rng.random() < 0.15:
        left = ("diff", left, rng.choice("aac"))
    is_point = all(lower == upper for lower, upper in box.values())
    kind = rng.random()
    right = formula(rng, 1, ["a", "c", "n"])
    if kind < 0.1:
        right = rng.choice([*disguises(left), ("+", left, sliver(rng))])
    elif kind < 0.75:
        with suppress(Undefined, Unsure):
            value = evaluator({name: rng.choice(ends) for name, ends in box.items()}, defined)(left)
            digits = rng.choice([3, 17, 45] if is_point else [1, 2, 3])
            right = Fraction(mp.nstr(value, digits))
            if not is_point:
                right += rng.choice([-5, -1, 0, 1, 5]) * (1 + abs(right)) / 4
    return rng.choice([*COMPARE, "<", ">"]), left, right


def truth_at(point, claim, defined):
    """Whether the claim holds at the point, or None where the oracle is unsure."""
    try:
        return all([evaluator(point, defined).holds(*comparison) for comparison in claim])  # noqa: C419
    except Undefined:
        return False
    except Unsure:
        return None


def points_in(rng, box):
    """Points of the box: its corners, the values at which the formulas are likely to break, and some others."""
    choices = []
    for name, (lower, upper) in box.items():
        if name == "n":
            others = range(1, 9)
        else:
            others = [lower + (upper - lower) * Fraction(rng.randrange(997), 997) for _ in range(3)]
        choices.append(
            sorted({Fraction(x) for x in (*VALUES.get(name, ()), lower, upper, *others) if lower <= x <= upper})
        )
    points = list(product(*choices))
    return [dict(zip(box, point, strict=True)) for point in rng.sample(points, min(len(points), 25))]


def fault_in_verdict(rng, result, claim, box, defined):
    """What the oracle finds wrong with a proof or a refutation, or an empty text."""
    if result.verdict == "proved":
        false_at = [point for point in points_in(rng, box) if truth_at(point, claim, defined) is False]
        if false_at:
            return f"false at {false_at[0]}"
    else:
        point = {name: Fraction(str(value)) for name, value in result.counterexample.items()}
        is_inside = all(lower <= point[name] <= upper for name, (lower, upper) in box.items())
        if not is_inside or point.get("n", ONE).denominator > 1 or truth_at(point, claim, defined):
            return f"true at {point}"
    if not numerics.check(result).valid:
        return "its certificate is invalid"
    return ""


def fault_in_digits(model, point, defined, seconds):
    """What the oracle finds wrong with a certified solve or a float64 table, or an empty text."""
    found = []
    with suppress(numerics.Undecided, numerics.NoSolution):
        found.append((numerics.solve(model, point, 30, certify=True, timeout=seconds), 1e-29))
    table = numerics.sweep(model, {name: [value] for name, value in point.items()}, 10, timeout=seconds)
    if table.status[0] == "solved":
        found.append(({name: table[name][0] for name in model.outputs}, 1e-9))
    for (values, tolerance), name in product(found, defined):
        try:
            evaluate = evaluator(point, defined)
            expected = evaluate(name)
            if not abs(mp.mpf(values[name]) - expected) <= tolerance * abs(expected) + evaluate.error:
                return f"{name} = {values[name]}, not {mp.nstr(expected, 32)}"
        except Undefined:
            if not mp.isnan(mp.mpf(values[name])):
                return f"{name} = {values[name]}, but it does not exist"
        except Unsure:
            continue
    return ""


def loaded(source):
    """The model of a file with this text, or None if it is refused."""
    with tempfile.TemporaryDirectory() as folder, suppress(derive.InputError):
        Path(folder, "drawn.toml").write_text(source)
        return derive.load(Path(folder, "drawn.toml"))
    return None


def as_ranges(box):
    return {name: f"{lower}..{upper}" if lower < upper else str(lower) for name, (lower, upper) in box.items()}


def judged(rng, model, claim, box, defined, seconds):
    """The engine's verdict on a claim, and what the oracle finds wrong with it."""
    typed = " and ".join(f"{text(left)} {sign} {text(right)}" for sign, left, right in claim)
    try:
        result = numerics.verify(model, typed, as_ranges(box), timeout=seconds)
    except derive.InputError:
        return "refused", ""
    if result.verdict != "undecided" and (fault := fault_in_verdict(rng, result, claim, box, defined)):
        return str(result.verdict), f"{result.verdict} {typed!r} on {as_ranges(box)}: {fault}"
    return str(result.verdict), ""


def compare_formulas(seed, seconds=2):
    """The counts of one model's verdicts, and a description of each that the oracle contradicts."""
    source, defined = draw_model(random.Random(seed))
    model = loaded(source)
    if model is None:
        return Counter(refused=CLAIMS_PER_MODEL), []
    counts = Counter()
    faults = []
    for number in range(CLAIMS_PER_MODEL):
        rng = random.Random(f"{seed} {number}")
        box = draw_box(rng)
        claim = [draw_comparison(rng, box, defined) for _ in range(rng.choice([1, 1, 1, 2]))]
        verdict, fault = judged(rng, model, claim, box, defined, seconds)
        counts[verdict] += 1
        if not fault and number < 2 and verdict != "refused":
            point = {name: lower for name, (lower, _) in box.items()}
            if fault := fault_in_digits(model, point, defined, seconds):
                fault += f", at {point}"
        if fault:
            faults.append(f"seed {seed}: {fault}\n{source}")
    return counts, faults
