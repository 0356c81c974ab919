"""Stored certificates still hold, and a false or altered certificate is found out."""

import codecs
import json
import os
import subprocess
import sys

import pytest
from helpers.mutations import mutations
from helpers.paths import DATA

import derive
import numerics
from derive.catalogue.origins import fingerprint, released_fingerprints
from derive.model.interchange import model_to_json

STORED = DATA / "certificates"
TRUE = sorted(path for path in STORED.glob("*.json") if "false" not in path.name)


@pytest.mark.parametrize("path", TRUE, ids=lambda path: path.stem)
def test_a_stored_certificate_holds_however_it_is_saved(path, tmp_path):
    result = numerics.check(path)
    assert result.valid, result.message
    assert result.catalogue == json.loads(path.read_text())["model"]["catalogue"]
    assert any("version 1" in note for note in result.notes) == path.name.startswith("v1")
    saved = json.dumps(json.loads(path.read_text()), sort_keys=True, indent=3).replace("\n", "\r\n")
    for content in (codecs.BOM_UTF8 + saved.encode(), saved.encode("utf-16")):
        (tmp_path / "saved.json").write_bytes(content)
        assert numerics.check(tmp_path / "saved.json").to_dict() == result.to_dict()


@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_stored_certificates_hold_in_any_process(hash_seed):
    code = "import numerics, sys; sys.exit(not all(map(numerics.check, sys.argv[1:])))"
    subprocess.run([sys.executable, "-c", code, *TRUE], env={**os.environ, "PYTHONHASHSEED": hash_seed}, check=True)


def test_a_certificate_that_is_false_of_its_model_is_invalid():
    result = numerics.check(STORED / "v1-false.json")
    assert (result.valid, result.origin) == (False, "released catalogue")


@pytest.mark.parametrize("model", derive.models(), ids=lambda model: model.name)
def test_the_catalogues_fingerprints_are_on_record(model):
    """When a model's formulas change, add its new fingerprints to `released.json` and keep the old ones."""
    found = {fingerprint(model_to_json(model, with_crossings)) for with_crossings in (False, True)}
    assert found <= set(released_fingerprints()[model.name])


def by_hand(claim, formulas, parameters, cells, **more):
    """A version 1 certificate about the output y, which is the last formula."""
    lists = ("unknowns", "explicit", "in_logarithms", "requirements", "symmetries", "phases", "crossings")
    model = {"name": "own", "catalogue": False, "scope": "local-root", "equations": {}, "boundaries": {}}
    model |= {key: [] for key in lists} | more
    return {
        "format": "sharpbounds certificate", "version": 1, "claim": claim, "verdict": "proved",
        "box": {name: [cells[0][name][0], cells[-1][name][1]] for name in cells[0]},
        "model": model | {"parameters": parameters, "outputs": {"y": len(formulas) - 1}, "formulas": formulas},
        "cells": [{"box": cell, "route": "phases", "bits": 64, "roots": {}} for cell in cells],
    }  # fmt: skip


def test_a_symmetry_cannot_set_a_parameter_to_zero():
    rows = [["constant", "-inf"], ["constant", "inf"], ["symbol", "a"], ["symbol", "b"], ["number", "1"], ["add", 2, 3]]
    parameters = [{"symbol": index, "domain": ["(", 0, 1, ")"], "integer": False} for index in (2, 3)]
    for top, is_true in (("100", False), ("1/2", True)):
        cells = [{"a": ["1", "1"], "b": ["0", top]}]
        forged = by_hand("y < 2", rows, parameters, cells, symmetries=[[2, 4, 3, "none"]])
        assert numerics.check(forged).valid == is_true


def test_an_explicit_unknown_does_not_get_its_domains_sign(tmp_path):
    source = '[equations]\nx = "x = a - 2"\n[unknowns]\nx = "(0, inf)"\n[parameters]\na = "(0, inf)"\n'
    (tmp_path / "own.toml").write_text(source)
    forged = numerics.verify(tmp_path / "own.toml", "x > 0", {"a": 3}).certificate
    forged["model"]["explicit"], forged["cells"][0]["roots"] = [forged["model"]["unknowns"][0]["symbol"]], {}
    assert "x is any real number" in numerics.check(forged).formulas
    assert numerics.check(forged).valid and not numerics.check({**forged, "box": {"a": ["1", "1"]}}).valid


def test_a_whole_number_parameter_is_disclosed(run, tmp_path):
    rows = [["number", "0"], ["number", "1"], ["symbol", "a"], ["number", "-1"]]
    rows += [["multiply", 3, 2], ["add", 1, 4], ["multiply", 2, 5]]  # a(1 - a)
    for is_whole in (True, False):
        parameters = [{"symbol": 2, "domain": ["[", 0, 1, "]"], "integer": is_whole}]
        (tmp_path / "hump.json").write_text(
            json.dumps(by_hand("y < 1/8", rows, parameters, [{"a": [x, x]} for x in "01"]))
        )
        result = run("check", tmp_path / "hump.json")
        assert (result.status == 0) == ("whole numbers only for a" in result.out) == is_whole


def statement(result):
    """What a reader is told that the verdict is about."""
    return result.formulas, result.whole


ROOTED = (
    '[equations]\ne = "x^3 + sqrt(x)^2 = a*n"\n[unknowns]\nx = "(-inf, inf)"\n[outputs]\ny = "x + E[step(c - |G|)]"\n'
    '[parameters]\na = "(0, 9)"\nc = "[0, 1]"\nn = {domain = "[1, 3]", integer = true}\n'
)
TIGHT = '[equations]\ne = "x^3 + x = a"\n[unknowns]\nx = "(-inf, inf)"\n[parameters]\na = "(-9, 9)"\n'
SPARSE = '[data]\nkind = "linear"\nsignal = "0.9*point(0) + 0.1*point(1)"\n'
PURSUIT = f'[estimator]\nsubject_to = "t == 0"\npenalty = "|w|"\n{SPARSE}noise = "point(0)"\n'
ROOT_LASSO = f'[estimator]\nloss = "t^2"\nouter = "sqrt(L)"\npenalty = "3/4*|w|"\n{SPARSE}noise = "normal(0, 1/5)"\n'


def is_of_the_method(path):
    """Whether a field is one that only a proof across a boundary has, or is outside the model."""
    if path[0] != "model":
        return True
    return path[1:2] in (("crossings",), ("handovers",)) and not {"near", "far", "model"} & set(path[3:-1])


@pytest.mark.parametrize(
    ("source", "claim", "false_claim", "box"),
    [
        ("hard-svm", "error < 0.3", "error < 0.29", {"delta": "1..1.05", "mu": "1"}),
        ("hard-svm", "error < 0.29", "error < 0.3", {"delta": "1..1.05", "mu": "1"}),
        (ROOTED, "y < 1.5", "y < 1.05", {"a": "1", "c": "0..1/10", "n": "1..2"}),
        (TIGHT, "x >= 0", "x > 0", {"a": "0..1/100"}),
        (TIGHT, "x^3 + x^2 >= 0", "x^3 + x^2 >= a/1000", {"a": "0..1/100"}),
        (PURSUIT, "mse < 0.05", "mse < 0.01", {"delta": "0.3287..0.3289"}),
        (ROOT_LASSO, "mse < 0.2", "mse < 0.05", {"delta": "0.4949..0.4951"}),
    ],
    ids=["catalogue", "refuted", "own", "tight", "flat", "recovery", "interpolation"],
)
@pytest.mark.long
def test_a_mutated_certificate_is_true_or_invalid_or_shows_the_change(source, claim, false_claim, box, tmp_path):
    (tmp_path / "own.toml").write_text(source)
    model = derive.load(tmp_path / "own.toml" if "\n" in source else source)
    original = numerics.verify(model, claim, box)
    assert numerics.verify(model, false_claim, box).verdict not in (original.verdict, "undecided")
    honest, verdicts = numerics.check(original), {}
    if honest.catalogue:  # or every change to the model would be caught by its fingerprint alone
        original.certificate["model"]["catalogue"] = False
    # With the opposite claim in it, no change may make it valid without showing.
    for start in (original.certificate, {**original.certificate, "claim": false_claim}):
        for path, mutated in mutations(start):
            if start["model"]["crossings"] and not is_of_the_method(path):  # the rest is long, and is covered above
                continue
            try:
                result = numerics.check(mutated)
            except derive.InputError:
                continue
            if result.valid and statement(result) == statement(honest):
                ranges = {name: numerics.Interval(ends.lower, ends.upper) for name, ends in result.box.items()}
                key = result.claim, str(ranges)
                if key not in verdicts:
                    verdicts[key] = numerics.verify(model, result.claim, ranges).verdict
                assert verdicts[key] == result.verdict, path
    assert verdicts
