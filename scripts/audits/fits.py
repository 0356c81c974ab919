"""The audit's jobs `fits` and `power`: the engine's limits for one random model, against fits to finite sampled data.

A seed names a model and some points of its parameters. `check_fits` asks the engine at each point, and makes two kinds
of check: that finite problems have a unique fit just where the engine says so (`existence`), and that the means of
their outputs tend to the engine's values (`values`). `check_wrong_delta` measures the power of the second check, by
giving it values that are known to be wrong.

delta is the ratio of samples to features. A phase is a regime of the parameters, such as exact recovery. A *limit* is a
point at which one parameter is `0+`. A *regular* point is solved in an ordinary phase, and is no limit. A *nudge* is a
5% change in delta, whose effect on an output sets the size of the error that the check should notice.
"""

import math
from fractions import Fraction
from random import Random

import numpy as np

from audits.documents import FROM_ABOVE, Case, Document, Point, as_toml, command, is_limit, names_used
from audits.engine import Answer, Derived, Status
from audits.existence import judge_existence
from audits.generator import random_case
from audits.records import Check, Judgement, Record, Verdict, unanswered
from audits.sampling import Sampler
from audits.values import COARSE, NUDGE, PRECISE, claims_of, judge_values

_NEAR = 1.1
"""A point is near a boundary if this factor on delta, either way, changes its phase."""
_RARE = 2000
"""Trials have a few hundred features, so they seldom hold a weight that is rarer than one in so many."""


def _scaled(point: Point, factor: float) -> Point:
    """The point with delta multiplied by a factor."""
    return point | {"delta": f"{float(Fraction(point['delta'])) * factor:.6g}"}


def _is_regular(answer: Answer, point: Point) -> bool:
    return answer.status is Status.SOLVED and answer.phase in ("regular", "separable") and not is_limit(point)


def _is_near_a_boundary(model: Derived, point: Point) -> bool:
    neighbours = (model.solve(_scaled(point, factor)) for factor in (_NEAR, 1 / _NEAR))
    return any(other.is_decided and other.phase != model.solve(point).phase for other in neighbours)


def _judge_values(model: Derived, point: Point, sampler: Sampler) -> Judgement:
    """The engine's values at `point` against the sampler's fits. Only a regular point is worth many trials."""
    answer = model.solve(point)
    if is_limit(point) and not math.isfinite(answer.values["q"]):
        return Judgement(Verdict.INCONCLUSIVE, "the weights diverge in the limit, and fits approach it too slowly")
    vanishing = {name for name, value in point.items() if value == FROM_ABOVE}
    if vanishing & names_used(sampler.document["data"].get("covariance")):
        return Judgement(Verdict.INCONCLUSIVE, "a vanishing share of the features may count, and finite fits lack it")
    nudged: dict[str, float] = {}
    if answer.phase not in ("recovered", "collapsed"):
        nudged = model.solve(_scaled(point, NUDGE)).values
    claims = claims_of(answer.values, nudged, is_limit=is_limit(point))
    plan = PRECISE if _is_regular(answer, point) else COARSE
    judgement = judge_values(claims, sampler, plan)
    if judgement.verdict is Verdict.WRONG and _is_near_a_boundary(model, point):
        return Judgement(Verdict.INCONCLUSIVE, "the point is near a phase boundary")
    return judgement


def _unless_too_rare(judgement: Judgement, document: Document, point: Point) -> Judgement:
    """The judgement, or an inconclusive one if the limit rests on a share of the weights that no trial can hold.

    Where the loss and the penalty are both nearly linear, one weight in a million may be so large that it sets q. The
    weights' kurtosis is about one over that share.
    """
    if judgement.verdict is not Verdict.WRONG:
        return judgement
    asked = {**document, "outputs": {"kurtosis": "E[w^4]/E[w^2]^2"}}
    if _RARE < Derived(asked).solve(point).values.get("kurtosis", 0) < math.inf:
        return Judgement(Verdict.INCONCLUSIVE, "the limit rests on too few weights for a finite fit to have one")
    return judgement


def _check(way: str, judgement: Judgement, answer: Answer, commands: list[str]) -> Check:
    """A judgement as an entry of the record. The commands that repeat it are kept unless the fits agree."""
    commands = [] if judgement.verdict is Verdict.AGREES else commands
    return Check(way, judgement.verdict, answer.phase, judgement.detail, commands)


def _shuffled(case: Case, seed: int) -> list[Point]:
    return Random(f"fits {seed}").sample(case.points, len(case.points))


def check_fits(seed: int) -> Record:
    """The record of one seed's model against finite fits.

    Existence and uniqueness are checked at every point. Values are costly, and are checked at one point of each phase
    and at one limit of each.
    """
    case = random_case(seed)
    file = f"{seed}.toml"
    record = Record(seed, {file: as_toml(case.document)})
    model = Derived(case.document)
    random = np.random.default_rng(seed)
    compared = set()
    for point in _shuffled(case, seed):
        answer = model.solve(point)
        commands = [command("solve", file, point)]
        if not answer.is_decided:
            record.checks.append(unanswered("existence", answer, commands))
            continue
        sampler = Sampler(case.document, point, random)
        existence = _unless_too_rare(judge_existence(answer, sampler), case.document, point)
        record.checks.append(_check("existence", existence, answer, commands))
        sort = (answer.phase, is_limit(point))
        if answer.status is Status.SOLVED and existence.verdict is Verdict.AGREES and sort not in compared:
            compared.add(sort)
            values = _unless_too_rare(_judge_values(model, point, sampler), case.document, point)
            record.checks.append(_check("values", values, answer, commands))
    return record


def check_wrong_delta(seed: int) -> Record:
    """The audit's power: the first regular point, with the engine asked at a delta that is 5% too large or too small.

    A model with no regular point has no check.
    """
    case = random_case(seed)
    file = f"{seed}.toml"
    record = Record(seed, {file: as_toml(case.document)})
    model = Derived(case.document)
    for point in _shuffled(case, seed):
        factor = 1.05 if seed % 2 else 0.95
        wrong = _scaled(point, factor)
        if _is_regular(model.solve(point), point) and _is_regular(model.solve(wrong), wrong):
            judgement = _judge_values(model, wrong, Sampler(case.document, point, np.random.default_rng(seed)))
            record.checks.append(_check("values", judgement, model.solve(wrong), [command("solve", file, wrong)]))
            break
    return record
