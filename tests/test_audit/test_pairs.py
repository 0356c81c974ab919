"""Two ways to pose one problem get the same answer, and the audit notices where they do not."""

import math

import pytest
from audits.engine import Answer, Status
from audits.generator import random_case
from audits.pairs import check_pairs, differences, misses_limit
from audits.records import Verdict
from audits.rewritings import REWRITINGS, Variant
from audits.runs import FAULTS, describe

QUICK_SEEDS = (9, 10, 11, 17, 20, 28, 36)
"""Models that are quick to derive, and that between them are written in every way."""


def test_a_hundred_pairs_agree():
    checks = [(seed, check) for seed in QUICK_SEEDS for check in check_pairs(seed).checks]
    assert not [describe(seed, check) for seed, check in checks if check.verdict in FAULTS]
    agreeing = [check for _, check in checks if check.verdict is Verdict.AGREES]
    assert len(agreeing) >= 100
    ways = {rewrite.__name__ for rewrite in REWRITINGS} | {"limit_or_small_values", "solve_or_table"}
    assert {check.way for check in agreeing} == ways


def test_a_seed_always_gives_the_same_case():
    assert random_case(3) == random_case(3) != random_case(4)


def test_answers_differ_in_phase_in_value_or_in_being_defined():
    answer = Answer(Status.SOLVED, "regular", {"objective": 2.0, "bias": math.nan})
    assert not differences(answer, answer)
    assert differences(answer, Answer(Status.NO_SOLUTION, "infeasible"))
    assert differences(answer, Answer(Status.SOLVED, "regular", {"objective": 2.001, "bias": math.nan}))
    assert differences(answer, Answer(Status.SOLVED, "regular", {"objective": 2.0, "bias": 0.0}))
    tripled = Answer(Status.SOLVED, "regular", {"objective": 6.0, "bias": math.nan})
    assert not differences(answer, tripled, Variant({}, factors={"objective": 3}))


@pytest.mark.parametrize(
    ("limit", "values", "is_missed"),
    [
        (1, [1.01, 1.0003, 1.00001], False),
        (0, [1 / 9.2, 1 / 16.1, 1 / 23], False),
        (math.inf, [9.2, 16.1, 23], False),
        (math.nan, [0.5, 0.5, 0.5], False),
        (0, [0.5, 0.5, 0.5], True),
        (0, [math.inf] * 3, True),
        (1, [1e2, 3e3, 1e5], True),
        (math.inf, [1.9, 1.9999, 2], True),
    ],
)
def test_a_limit_is_judged_by_the_values_near_it(limit, values, is_missed):
    assert misses_limit(limit, values) == is_missed
