"""The audit's job `pairs`: the engine must give the same answer when one random model is put to it in two ways.

This needs no reference values, and compares to five digits. A seed names a model file and some points of its
parameters. The *ways* of comparing are:

- the file against a *variant*, which is an equivalent file from `rewritings`;
- a limit, where a parameter is `0+`, against ever smaller values of that parameter;
- `solve` at each point against one table of all the points.

Two answers agree if they have the same status, the same phase (the regime, such as "separable") and equal outputs. Each
comparison becomes a `Check` in the seed's record, with the commands that repeat it if it fails.
"""

import math
from collections.abc import Iterator
from random import Random

from audits.documents import Case, Point, as_toml, command, is_limit, with_small_value, without
from audits.engine import Answer, Derived, Status
from audits.generator import random_case
from audits.records import Check, Record, Verdict, unanswered
from audits.rewritings import REWRITINGS, Variant

VARIANTS_OF_A_MODEL = 2
SMALL_VALUES = ("1e-4", "1e-7", "1e-10")

# The tolerances within which two values of an output are equal. The engine is asked for 7 digits.
_RELATIVE = 1e-5
_ABSOLUTE = 1e-10

_CHANCE_OF_A_TABLE = 0.4
_LEAST_GAP = 1e-4
"""A value this close to a finite limit, relative to 1 + |limit|, has reached it."""
_MOST_STEPS_LEFT = 20
"""Values have stalled short of a finite limit if the gap is more than this many times their last step."""
_LEAST_GROWTH = 1e-3
"""Values have stalled short of an infinite limit if their last step is less than this share of their size."""


def _are_equal(first: float, second: float) -> bool:
    if math.isnan(first) or math.isnan(second):
        return math.isnan(first) and math.isnan(second)
    return math.isclose(first, second, rel_tol=_RELATIVE, abs_tol=_ABSOLUTE)


def differences(first: Answer, second: Answer, variant: Variant | None = None) -> list[str]:
    """How two decided answers differ. An output that is a number in one and undefined in the other differs too."""
    if (first.status, first.phase) != (second.status, second.phase):
        return [f"{first} against {second}"]
    factors = variant.factors if variant else {}
    unrelated = variant.unrelated if variant else ()
    found = []
    for name, value in without(first.values, *unrelated).items():
        expected = value * factors.get(name, 1)
        other = second.values.get(name, math.nan)
        if not _are_equal(expected, other):
            found.append(f"{name} is {expected:.7g} against {other:.7g}")
    return found


def misses_limit(limit: float, values: list[float]) -> bool:
    """Whether values at ever smaller parameters show that their limit is not the one claimed.

    They may approach it as slowly as 1/log, so they count against it only if their last step is small beside the gap
    that is left. A limit that is called undefined claims nothing.
    """
    before, last = values[-2:]
    if math.isnan(limit) or math.isnan(before) or math.isnan(last) or last == limit:
        return False
    if math.isinf(last):
        return math.isinf(before)
    step = abs(last - before)
    if math.isinf(limit):
        has_stalled = step < _LEAST_GROWTH * abs(last)
        is_receding = (last - before) * limit < 0
        return has_stalled or is_receding
    gap = abs(last - limit)
    has_stalled = gap > _MOST_STEPS_LEFT * step
    is_receding = gap > 2 * abs(before - limit)
    return gap > _LEAST_GAP * (1 + abs(limit)) and (is_receding or has_stalled)


def _against_limit(limit: Answer, nearby: list[Answer]) -> list[str]:
    """How the answer in a limit disagrees with the answers at ever smaller values."""
    if all(answer.status is not limit.status for answer in nearby[-2:]):
        return [f"{limit} in the limit against {nearby[-1]} near it"]
    if any(answer.status is not Status.SOLVED for answer in (limit, *nearby[-2:])):
        return []
    found = []
    for name, value in limit.values.items():
        values = [answer.values.get(name, math.nan) for answer in nearby]
        if misses_limit(value, values):
            listed = ", ".join(f"{x:.7g}" for x in values)
            found.append(f"{name} is {value:.7g} in the limit against {listed} near it")
    return found


def _check(way: str, answer: Answer, found: list[str], commands: list[str]) -> Check:
    """The check for a list of disagreements, which passes if the list is empty."""
    if found:
        return Check(way, Verdict.WRONG, answer.phase, "; ".join(found), commands)
    return Check(way, Verdict.AGREES, answer.phase)


def _compared(way: str, first: Answer, second: Answer, commands: list[str], variant: Variant | None = None) -> Check:
    """The check of two answers against each other. If either is missing it says why, and a crash comes first."""
    for answer in sorted((first, second), key=lambda answer: answer.status is not Status.CRASHED):
        if not answer.is_decided:
            return unanswered(way, answer, commands)
    return _check(way, first, differences(first, second, variant), commands)


def _limit_or_small_values(model: Derived, file: str, point: Point) -> Check:
    way = "limit_or_small_values"
    points = [with_small_value(point, value) for value in SMALL_VALUES]
    commands = [command("solve", file, each) for each in (point, points[-1])]
    limit = model.solve(point)
    if not limit.is_decided:
        return unanswered(way, limit, commands)
    answers = [model.solve(each) for each in points]
    nearby = [answer for answer in answers if answer.is_decided]
    if len(nearby) < 2:
        return unanswered(way, next(answer for answer in answers if not answer.is_decided), commands)
    return _check(way, limit, _against_limit(limit, nearby), commands)


def _solve_or_table(model: Derived, file: str, points: list[Point]) -> Iterator[Check]:
    for point, row in zip(points, model.table(points), strict=True):
        commands = [command(verb, file, point) for verb in ("solve", "table")]
        yield _compared("solve_or_table", model.solve(point), row, commands)


def _variants(case: Case, random: Random) -> dict[str, Variant]:
    """A weighted draw without replacement from the rewritings that apply."""
    # Sorting by exponential waiting times, with the weights as rates, gives a weighted random order.
    order = sorted(REWRITINGS, key=lambda rewrite: random.expovariate(REWRITINGS[rewrite]))
    drawn = [(rewrite.__name__, rewrite(case, random)) for rewrite in order]
    applicable = [(way, variant) for way, variant in drawn if variant is not None]
    return dict(applicable[:VARIANTS_OF_A_MODEL])


def _points_for(variant: Variant, case: Case) -> list[Point]:
    """The distinct points at which a variant holds. Each limit costs a derivation, so only the first is kept."""
    points: list[Point] = []
    for point in case.points:
        moved = point | variant.fixed
        if moved not in points and not any(map(is_limit, points)):
            points.append(moved)
    return points


def check_pairs(seed: int) -> Record:
    """Compare one random model with other ways to write it, at each of its points."""
    case = random_case(seed)
    random = Random(f"pairs {seed}")
    file = f"{seed}.toml"
    record = Record(seed, {file: as_toml(case.document)})
    model = Derived(case.document)
    for way, variant in _variants(case, random).items():
        other_file = f"{seed}-{way}.toml"
        record.files[other_file] = as_toml(variant.document)
        other = Derived(variant.document)
        for point in _points_for(variant, case):
            other_point = without(point, *variant.fixed)
            commands = [command("solve", file, point), command("solve", other_file, other_point)]
            record.checks.append(_compared(way, model.solve(point), other.solve(other_point), commands, variant))
    record.checks += [_limit_or_small_values(model, file, point) for point in case.points if is_limit(point)]
    if random.random() < _CHANCE_OF_A_TABLE:
        record.checks += _solve_or_table(model, file, [point for point in case.points if not is_limit(point)])
    return record
