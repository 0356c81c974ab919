"""The certificate of a Bayes model is checked from its file, and a false or altered one is found out."""

import copy
import json
import math
from fractions import Fraction
from itertools import pairwise

import pytest
from helpers.bayes import bayes
from helpers.mutations import mutations
from helpers.paths import DATA

import derive
import numerics
from derive.terms.term import symbol
from numerics.proofs.bayes_phases import establish_stretch, read_stretch
from numerics.proofs.certificate import Invalid
from numerics.proofs.stored import read_model

SAMPLE = json.loads((DATA / "certificates" / "v3-bayes.json").read_text())
"""From `boundary bayes:lasso --for delta=0.08..0.25 epsilon=0.1 sigma=0 --digits 2`."""
NOT_ACCEPTED = (Invalid, derive.InputError, LookupError, TypeError, ValueError, AttributeError)


def test_both_commands_save_a_certificate_that_says_what_it_proves(run, tmp_path):
    path = tmp_path / "proof.json"
    assert run("solve", "bayes:lasso", "delta=0.15", "epsilon=0.1", "sigma=0", "--certificate", path).status == 0
    result = numerics.check(path)
    assert result.kind == "bayes" and result.claim.startswith("the phase is hard and 0 <= excess <= 0 and ")
    assert any("unknown falls" in line for line in result.formulas) and "unknown falls" in run("check", path).out
    given = ("--for", "delta=0.05..0.15", "epsilon=0.1", "sigma=0", "--digits", "3", "--certificate", path)
    assert "no other boundary for delta" in run("boundary", "bayes:lasso", *given).out
    assert numerics.check(path).claim.count("the phase is") == 2


def test_a_list_that_rests_on_the_scan_is_not_called_complete():
    (row,) = numerics.boundary("bayes:lasso", "sigma", {"sigma": "1..2", "delta": 1, "epsilon": 0.5}, 3, certify=True)
    assert not row.complete and "only along the samples" in row.message


def test_a_stretch_cannot_leap_over_a_phase_or_move_another_parameter():
    easy, hard, easy_again = SAMPLE["bayes"]
    moved = copy.deepcopy(hard)
    moved["ends"][1]["point"]["epsilon"] = "0.10000000001"
    forgeries = [
        {**easy, "ends": [easy["ends"][0], easy_again["ends"][1]]},
        {**hard, "ends": [easy["ends"][0], hard["ends"][1]]},
        {**hard, "ends": [hard["ends"][0], easy_again["ends"][0]]},
        {**hard, "ends": [hard["ends"][1], easy["ends"][0]]},
        {**hard, "ends": [*hard["ends"], hard["ends"][1]]},
        {**easy, "steady": []},
        moved,
    ]
    assert not any(numerics.check({**SAMPLE, "bayes": [forged]}) for forged in forgeries)


def test_a_complete_list_leaves_no_gap_at_a_threshold():
    point = {"delta": "0.08..0.25", "epsilon": 0.1, "sigma": 0}
    honest = numerics.boundary("bayes:lasso", "delta", point, 2, certify=True).certificate
    stretches = honest["bayes"]
    assert [stretch["phase"] for stretch in stretches] == ["easy", "easy to hard", "hard", "hard to easy", "easy"]
    assert all(left["ends"][1]["point"] == right["ends"][0]["point"] for left, right in pairwise(stretches))
    assert numerics.check(honest).claim.count("changes at most once") == 2
    _, tie, _, fold, _ = stretches
    both = [tie["ends"][0], fold["ends"][1]]
    forgeries = [
        {**tie, "phase": "hard to easy"},
        {**fold, "phase": "easy to hard"},
        {**tie, "ends": both},
        {**fold, "ends": both},
        {**fold, "ends": fold["ends"][:1]},
        {**tie, "steady": []},
    ]
    assert not any(numerics.check({**honest, "bayes": [forged]}) for forged in forgeries)


def true_phase(delta):
    """Of noiseless regression with a tenth of the weights normal, and the rest 0."""
    return "hard" if 0.1 < delta < 0.2075 else "easy" if delta < 0.1 or delta > 0.2076 else None


@pytest.mark.long
def test_a_mutated_stretch_is_true_or_invalid():
    model = read_model(SAMPLE["model"])
    accepted = 0
    for honest in SAMPLE["bayes"]:
        # With the opposite phase in it, no change may make it valid.
        for start in (honest, {**honest, "phase": {"easy": "hard", "hard": "easy"}[honest["phase"]]}):
            for index, (path, mutated) in enumerate(mutations(start)):
                if {"spans", "steady"} & set(path[:-1]) and index % 11:  # the spans are many, and alike
                    continue
                try:
                    stretch = read_stretch(model, mutated)
                    establish_stretch(model, stretch)
                except NOT_ACCEPTED:
                    continue
                points = [end.point for end in stretch.ends]
                if all(point[symbol("epsilon")].value == Fraction(1, 10) for point in points):
                    deltas = [point[symbol("delta")].value for point in points]
                    assert set(map(true_phase, [*deltas, sum(deltas) / len(deltas)])) == {stretch.phase}, path
                    accepted += 1
    assert accepted


@pytest.mark.long
def test_a_mutated_certificate_is_true_or_invalid_or_shows_the_change():
    """For normal weights and δ = σ = 1, the error solves V = 1/(1 + 1/(1 + V))."""
    original = numerics.solve(bayes("linear", noise="normal(0, 1)"), {"delta": 1}, 3, certify=True).certificate
    honest = numerics.check(original)
    false = copy.deepcopy(original)
    false["bayes"][0]["outputs"]["mse"] = ["0.61", "0.618"]
    assert honest and not numerics.check(false)
    for start in (original, false):
        for path, mutated in mutations(start):
            try:
                result = numerics.check(mutated)
            except derive.InputError:
                continue
            if result.valid and (result.formulas, result.box) == (honest.formulas, honest.box):
                (stretch,) = mutated["bayes"]
                assert stretch["phase"] == "easy", path
                for lower, upper in stretch["outputs"].values():
                    assert float(lower) < (math.sqrt(5) - 1) / 2 < float(upper), path
