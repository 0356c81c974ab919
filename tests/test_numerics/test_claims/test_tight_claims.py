"""Claims that are equalities on a face of their box are settled by their slopes there."""

import copy

import pytest

import derive
import numerics

CUBIC = '[equations]\ne = "x^3 + x = a*b"\n[unknowns]\nx = "(-inf, inf)"\n[parameters]\na = "(-9, 9)"\nb = "(-9, 9)"\n'
LAMBERT = '[equations]\ne = "x*exp(x - 1) = a"\n[unknowns]\nx = "(0, inf)"\n[parameters]\na = "(0, inf)"\n'
TWO_ROOTS = '[equations]\ne = "(x - a)*(x + 1 - a) = 0"\n[unknowns]\nx = "(-inf, inf)"\n[parameters]\na = "(-9, 9)"\n'
JUMP = '[parameters]\na = "[0, 1]"\n[outputs]\nf = "sin(a) - step(a)/1000"\ng = "E[softplus(G + a)] - E[softplus(G)]"\n'


def verify(source, claim, box, folder):
    (folder / "own.toml").write_text(source)
    model = derive.load(folder / "own.toml" if "\n" in source else source)
    return numerics.verify(model, claim, dict(word.split("=") for word in box.split()), timeout=60)


@pytest.mark.parametrize(
    ("source", "claim", "box", "false_claims"),
    [
        ("soft-svm", "error0 >= error1", "delta=2 mu=1 pi1=0.5..0.7 tau=1", ["error0 > error1", "error0 <= error1"]),
        ("hard-svm", "bias <= 0", "delta=1..2 mu=1 pi1=0.3..0.5", ["bias <= -1e-30", "bias >= 0", "bias == 0"]),
        # The slope of the intercept at equal classes is 1.9, and then rises.
        ("hard-svm", "bias >= pi1 - 1/2", "delta=1 mu=1 pi1=0.5..0.6", ["bias >= 9*(pi1 - 1/2) - 90*(pi1 - 1/2)^2"]),
        ("hard-svm", "0 < error < 1/2 and bias >= 0 and error1 <= error0", "delta=1 mu=1 pi1=0.5..0.6", []),
        ("hard-svm", "bias*(pi1 - 1/2) >= 0", "delta=1 mu=1 pi1=0.43..0.6", ["bias*(pi1 - 1/2) > 0"]),
        ("soft-svm", "rho >= 0 and error <= 1/2", "delta=2 mu=0..1 tau=1", ["error < 1/2", "error <= 1/2 - mu/1000"]),
        (CUBIC, "x >= 0", "a=0..1 b=1..2", ["x > 0", "x >= a*b - 1e-9"]),
        (LAMBERT, "1 <= x <= a", "a=1..2", ["x <= 1 + 0.4999*(a - 1)"]),
        (JUMP, "g >= a/3", "a=0..1", ["f >= 0", "g >= 0.5001*a"]),
    ],
    ids=["errors", "upper face", "slope", "several", "inside", "no signal", "cubic", "exact unknown", "closed form"],
)
def test_a_tight_claim_is_proved_and_its_false_neighbours_are_refuted(source, claim, box, false_claims, tmp_path):
    proof = verify(source, claim, box, tmp_path)
    assert proof and numerics.check(proof.certificate), proof.message
    assert any(cell["route"][0] == "edge" for cell in proof.certificate["cells"])
    for false in false_claims:
        assert verify(source, false, box, tmp_path).verdict == "refuted", false
        assert not numerics.check({**proof.certificate, "claim": false}), false


def test_a_range_that_passes_the_tie_by_a_hair_is_refuted(tmp_path):
    assert verify("hard-svm", "error0 >= error1", "delta=1 mu=1 pi1=0.4999999999..0.6", tmp_path).verdict == "refuted"


def test_a_slope_cannot_be_borrowed_from_the_other_face_or_another_root(tmp_path):
    proof = verify(TWO_ROOTS + '[start]\nx = "a"\n', "x^3 + x >= 0", "a=0..1/100", tmp_path)
    assert proof, proof.message
    (cell,) = proof.certificate["cells"]
    turned = copy.deepcopy(proof.certificate)
    turned["cells"][0]["route"][1][2] = "upper"
    assert not numerics.check(turned)
    # On the root a - 1 the claim is false, though its slope is positive there too.
    for path in cell["roots"]:
        if not path.endswith("on face"):
            forged = copy.deepcopy(proof.certificate)
            forged["cells"][0]["roots"][path]["centre"][0] = "-0xfeb851eb851eb852p-64"  # -0.995
            assert not numerics.check(forged)


def test_a_kink_at_a_closed_end_is_not_flat(tmp_path):
    # At p = 0 the slope is 1e-36 for q = 0.3, and is positive only within 0.001 of there.
    source = '[parameters]\np = "[0, inf)"\nq = "(-9, 9)"\n[outputs]\nf = "|p|*(1e-6 - (q - 0.3)^2)/1e30 - p^2"\n'
    proof = verify(source, "diff(f, p) < 1", "p=0..1 q=0..1", tmp_path).certificate
    route = ["edge", [0, "p", "lower", True], "phases", "phases"]
    cell = {"box": proof["box"], "route": route, "bits": 64, "roots": {}}
    assert numerics.check({**proof, "claim": "diff(-p^2, p) <= 0", "cells": [cell]})
    assert not numerics.check({**proof, "claim": "diff(f, p) <= 0", "cells": [cell]})


def test_a_face_outside_the_domain_stands_for_the_limit_on_its_own_faces_too(tmp_path):
    source = '[parameters]\nx = "(0, inf)"\ny = "(-9, 9)"\n[outputs]\nf = "step(x)"\n'
    proof = verify(source, "f >= 0", "x=0.5..1 y=0..1", tmp_path).certificate
    along_y = ["edge", [0, "y", "lower", False], "phases", "phases"]
    at_corner = {"centre": [], "radius": [], "order": 2, "exact": {}}
    cell = {
        "box": {"x": ["0", "1"], "y": ["0", "1"]},
        "route": ["edge", [0, "x", "lower", False], along_y, "phases"],
        "bits": 64,
        "roots": {"0 from lower x/on face/0 from lower y/on face": at_corner},
    }
    assert numerics.check({**proof, "claim": "f <= 1 + y", "cells": [cell]})
    assert not numerics.check({**proof, "claim": "f <= y", "cells": [cell]})
