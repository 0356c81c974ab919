"""`verify` proves or refutes a claim on a box, and `check` accepts only a certificate that shows it."""

import copy
import json
import random
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from helpers.paths import DATA

import derive
import numerics
from derive.terms.term import number
from numerics.proofs.cells import covers
from numerics.solvers import locate, newton
from numerics.solvers.point import stored_form

DIGITS = "0.21890173219389532186580532668"


def verify(model, claim, box, **options):
    return numerics.verify(model, claim, dict(word.split("=") for word in box.split()), **options)


@pytest.mark.parametrize(
    ("model", "claim", "box", "verdict"),
    [
        ("hard-svm", "diff(error, delta) < 0", "delta=0.5..3.5 mu=1", "proved"),
        ("soft-svm", "error < 1/4", "delta=1..4 mu=1..2 tau=1", "proved"),
        ("soft-svm", "diff(q0, mu) > 0", "mu=0.1..3 delta=2 tau=1", "refuted"),
        ("soft-svm", f"error < {DIGITS}6", "delta=2 mu=1 tau=1", "proved"),
        ("soft-svm", f"error < {DIGITS}5", "delta=2 mu=1 tau=1", "refuted"),
        ("soft-svm", f"error < {DIGITS}6", "delta=2..3 mu=1 tau=1", "proved"),
        ("soft-svm", f"error < {DIGITS}5", "delta=2..3 mu=1 tau=1", "refuted"),
        (
            "soft-svm",
            "0.1 < error < 0.3 and diff(diff(error, delta), delta) > 0",
            "delta=sqrt(2)..2 mu=1 tau=1",
            "proved",
        ),
        ("soft-svm", "error < 0.3", "delta=2 mu=1 pi1=0.3..0.7 tau=1", "proved"),
        ("soft-svm", "diff(bias, pi1) > 0", "delta=2 mu=1 tau=1", "proved"),
        # Across the collapse, inside it, and about what does not exist there.
        ("soft-svm", "error < 0.35", "delta=1..50 mu=0.1 pi1=0.7 tau=1", "proved"),
        (DATA / "models" / "mixture-hinge.toml", "error < 0.35", "delta=3..50 mu=0.1 pi1=0.3 lambda=1", "proved"),
        (
            "soft-svm",
            "q0 == 0 and margin > 1 and diff(error, delta) == 0",
            "delta=20..50 mu=0.1 pi1=0.7 tau=1",
            "proved",
        ),
        ("soft-svm", "q0 > 0", "delta=1..50 mu=0.1 pi1=0.7 tau=1", "refuted"),
        ("soft-svm", "rho < 2", "delta=1..50 mu=0.1 pi1=0.7 tau=1", "refuted"),
        ("hard-svm", "error < 1", "delta=1..3.7001 mu=1", "refuted"),
        ("soft-svm", "q0 >= 0 and margin > 0", "delta=1..30 mu=0.2 pi1=0.2 tau=1", "proved"),
        ("svm-collapse", "delta_c == inf", "mu=2..3 pi1=0.3", "proved"),
        ("svm-collapse", "delta_c < inf", "mu=2 pi1=0.3", "refuted"),
        ("soft-svm", "bias/bias == 1", "delta=2 mu=1 tau=1", "refuted"),
        ("soft-svm", "diff(log(bias), delta) < 0", "delta=1 mu=1 pi1=0.3 tau=1", "refuted"),  # the bias is negative
        ("hard-svm", "Gamma(q0 + 1) == q0*Gamma(q0)", "delta=1 mu=1", "undecided"),  # a tie that algebra misses
        (
            "hard-svm",
            "diff(Gamma(delta), delta) > 0 and (1 + sin(rho) + cos(rho) + q0)^40 > 2",
            "delta=2..3 mu=1",
            "proved",
        ),
        # Ties.
        ("hard-svm", "error0 == error1 and margin*q0 == 1 and bias >= 0", "delta=1..2 mu=1", "proved"),
        ("hard-svm", "error0 < error1", "delta=1..2 mu=1", "refuted"),
        ("hard-svm", "1 <= delta <= 2", "delta=1..2 mu=1", "proved"),
        ("hard-svm", "error0 >= error1", "delta=1 mu=1 pi1=0.5..0.6", "proved"),
        # Other kinds of model.
        ("ridge-iid-l2", "l2_error < v", "v=1..2 m=2..1000000 k=0..2", "proved"),
        ("ridge-iid-l2", "l2_error < v/10", "v=1 m=10..1000 k=1", "refuted"),
        ("ridge-regression", "diff(mse, delta) < 0", "delta=2..4 lambda=0..1", "proved"),
        ("ridge-regression", "mse < 100", "delta=0.5 lambda=0..1", "refuted"),
        ("logistic-mixture", "error < 0.3", "delta=2..2.2 mu=1 lambda=1", "proved"),
        ("logistic-mle", "alpha > 1", "kappa=0.1..0.1001 gamma=1", "proved"),
        (DATA / "models" / "equations-l1-threshold.toml", "diff(rho, delta) > 0", "delta=0.1..0.9", "proved"),
        (DATA / "models" / "saddle-soft-svm.toml", "error < 1/4", "delta=1..4 mu=1 tau=1", "proved"),
    ],
)
def test_verdicts_and_their_certificates(model, claim, box, verdict):
    result = verify(model, claim, box)
    assert result.verdict == verdict, result.message
    assert bool(result) == (verdict == "proved")
    if verdict == "undecided":
        assert result.remaining
        assert result.certificate is None
    else:
        checked = numerics.check(json.loads(json.dumps(result.certificate)))
        assert (checked.valid, checked.verdict, checked.catalogue) == (True, verdict, isinstance(model, str))


@pytest.mark.parametrize("centre", ["1.0000004", "2.718281828", "3.9999996"])
def test_a_sliver_a_millionth_wide_is_found(centre):
    level, slope = (
        numerics.solve("soft-svm", {"delta": f"{centre} + {h}", "mu": 1, "tau": 1})["error"] for h in (0, 1.5e-6)
    )
    result = verify("soft-svm", f"abs(error - {level}) > {abs(slope - level)}", "delta=1..4 mu=1 tau=1")
    assert result.verdict == "refuted"
    assert abs(result.counterexample["delta"] - sp.Rational(centre)) < 2e-6


@pytest.mark.parametrize("seed", range(16))
def test_random_claims_get_no_wrong_verdict(seed):
    """The bound is a little to either side of the extreme on a dense grid."""
    rng = random.Random(seed)
    model, point, outputs = rng.choice(
        [
            ("soft-svm", {"delta": 2, "mu": 1, "tau": 2, "pi1": 0.6}, ["q0", "error", "bias", "objective"]),
            ("hard-svm", {"delta": 1, "mu": 1.5, "sigma": 0.8}, ["margin", "rho"]),
            ("lasso", {"delta": 1, "lambda": 0.3, "epsilon": 0.2, "sigma": 0.3}, ["mse", "selected"]),
        ]
    )
    name, output, side, room = (
        rng.choice(list(point)),
        rng.choice(outputs),
        rng.choice([1, -1]),
        rng.choice([1e-5, -1e-5]),
    )
    grid = np.linspace(
        round(point[name] * rng.uniform(0.6, 0.9), 3), round(point[name] * rng.uniform(1.1, 1.5), 3), 4001
    )
    values = numerics.sweep(model, {**point, name: grid})[output]
    quantity = output
    if seed % 2:
        quantity, values = f"diff({output}, {name})", np.gradient(values, grid, edge_order=2)
    bound = (side * values).max() + room * (1 + np.abs(values).max())
    result = numerics.verify(
        model, f"{side}*{quantity} < {bound}", {**point, name: numerics.Interval(grid[0], grid[-1])}
    )
    assert result.verdict == ("proved" if room > 0 else "refuted")
    assert numerics.check(result).valid


def test_a_pole_a_jump_and_a_kink_are_not_proved_over(typed):
    model = typed(
        '[parameters]\na = "(-inf, inf)"\n[outputs]\npole = "1/(3a - 1)^2"\njump = "step(3a - 1)"\nkink = "|3a - 1|"'
    )
    for claim in ("pole > 0", "diff(jump, a) < 1", "diff(kink, a) < 4"):
        assert verify(model, claim, "a=0..1").verdict == "undecided"
    assert verify(model, "kink < 3 and jump < 2", "a=0..1").verdict == "proved"


FOLD = (
    '[equations]\ne = "x^3 - 3x = a"\n[unknowns]\nx = "(-inf, inf)"\n[parameters]\na = "(-inf, inf)"\n[start]\nx = "a"'
)


def test_typed_equations_are_not_proved_across_a_jump_of_branch(typed):
    """There is a root with |x| > 0.9 for every a, but no continuous one."""
    assert verify(typed(FOLD), "|x| > 0.9", "a=-5..5", timeout=3).verdict != "proved"


def test_cells_on_different_branches_make_no_certificate(typed):
    halves = [
        verify(typed(FOLD.replace('x = "a"', f"x = {x}")), "|x| > 1", box)
        for x, box in ((-2, "a=-1..0"), (2, "a=0..1"))
    ]
    assert all(numerics.check(half).valid for half in halves)
    joined = {
        **halves[0].certificate,
        "box": {"a": ["-1", "1"]},
        "cells": [c for h in halves for c in h.certificate["cells"]],
    }
    assert "same root" in numerics.check(joined).message


def test_an_invented_symmetry_is_not_believed(typed):
    certificate = verify(typed(FOLD), "x > 1", "a=2.5").certificate
    rows, model = certificate["model"]["formulas"], certificate["model"]
    rows += [["number", "5/2"], ["number", "0"]]
    model["symmetries"] = [[rows.index(["symbol", "a"]), len(rows) - 2, rows.index(["symbol", "x"]), "e"]]
    assert not numerics.check({**certificate, "claim": "x == 0"}).valid
    assert "x^3 - 3*x = a" in numerics.check(certificate).formulas


@pytest.fixture(scope="module")
def proof():
    return verify("soft-svm", "error < 1/4", "delta=1..4 mu=1..2 tau=1").certificate


def changed_number(certificate):
    certificate["model"]["formulas"][certificate["model"]["formulas"].index(["number", "-1"])][1] = "-2"


def disowned(certificate):
    changed_number(certificate)
    certificate["model"]["catalogue"] = False


@pytest.mark.parametrize(
    "alter",
    [
        lambda c: c.update(claim="error < 0.24"),
        lambda c: c.update(claim="rho < 1/4"),
        lambda c: c.update(claim="__import__('os')"),
        lambda c: c.update(verdict="refuted"),
        lambda c: c.update(cells=[]),
        lambda c: c["cells"].pop(len(c["cells"]) // 2),
        lambda c: c["cells"].__setitem__(0, c["cells"][1]),
        lambda c: c["box"].update(delta=["0.9999999999999999999999", "4"]),
        lambda c: c["box"].update(tau=["1", "2"]),
        lambda c: c["box"].update(tau=["100", "100"]),
        lambda c: c["box"].update(pi1=["7/10", "7/10"]),
        lambda c: c.update(cells=[{**c["cells"][0], "box": c["box"]}]),
        lambda c: c["cells"][0]["roots"][""].update(centre=["0x1p0"] * 3),
        lambda c: c["cells"][0]["roots"][""].update(radius=["0x0p0"] * 3),
        lambda c: c["cells"][0].update(roots={}),
        lambda c: c["cells"][0]["roots"][""].update(order=2.0),
        lambda c: c["cells"][0].update(route="trust me"),
        lambda c: c["model"].update(name="hard-svm"),
        lambda c: c["model"].update(formulas=None),
        changed_number,
        disowned,
    ],
)
def test_an_altered_certificate_fails(proof, alter):
    altered = copy.deepcopy(proof)
    alter(altered)
    assert not numerics.check(altered).valid


def test_check_neither_searches_nor_solves(proof, monkeypatch):
    monkeypatch.setattr(locate, "search", None)
    monkeypatch.setattr(newton, "check_deadline", None)
    assert numerics.check({**proof, "claim": "error < 0.26"}).valid


def test_a_cover_with_a_hole_is_no_cover():
    _, model = stored_form(derive.load("ridge-iid-l2"))

    def cell(v, m):
        return {
            name: tuple(number(Fraction(end)) for end in ends) for name, ends in {"v": v, "m": m, "k": (1, 1)}.items()
        }

    left, upper = cell((0, 1), (1, 9)), cell((1, 2), (5, 9))
    assert covers(model, [left, upper, cell((1, 2), (1, 4))], cell((0, 2), (1, 9)))
    assert not covers(model, [left, upper, cell((1, 2), (1, 3))], cell((0, 2), (1, 9)))
    assert not covers(model, [left, upper, cell(("1.001", 2), (1, 4))], cell((0, 2), (1, 9)))


def test_the_time_limit_leaves_the_remaining_cells(monkeypatch):
    ticks = iter(range(10**9))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    result = verify("soft-svm", "error < 0.3", "delta=1..4 mu=1..2 tau=0.5..2 pi1=0.49..0.51", timeout=60)
    assert (result.verdict, "time limit" in result.message) == ("undecided", True)
    assert result.to_dict()["remaining"][0].keys() == {"delta", "mu", "sigma", "pi1", "tau"}


def test_verify_and_check_report_their_verdicts_on_the_command_line(run, tmp_path):
    path = tmp_path / "proof.json"
    assert run("verify hard-svm error<0.3 delta=1..2 mu=1 --certificate", path).status == 0
    checked = run("check", path)
    assert (checked.status, "hard-svm (the catalogue's)" in checked.out, "error<0.3" in checked.out) == (0, True, True)
    refuted = run("verify hard-svm error<0.26 delta=1..2 mu=1 --json")
    assert refuted.status == 1
    assert numerics.solve("hard-svm", refuted.json()["counterexample"])["error"] >= 0.26
    path.write_text(path.read_text().replace("error<0.3", "error<0.2"))
    assert run("check", path).status == 1
    path.write_text("{")
    assert run("check", path).status == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("eror<1 delta=1 mu=1", "did you mean 'error'"),
        ("error delta=1 mu=1", "compares nothing"),
        ("diff(error,rho)<0 delta=1 mu=1", "diff needs a parameter"),
        ("error<1 delta=0..1 mu=1", "domain"),
        ("error<1 delta=1...2 mu=1", "not an interval"),
        ("error<1 delta=1..inf mu=1", "not a finite"),
    ],
)
def test_a_malformed_claim_is_refused(run, words, message):
    result = run("verify hard-svm " + words)
    assert (result.status, message in result.err) == (2, True)


@pytest.mark.parametrize("point", ["delta=2 mu=1 tau=1", "delta=30 mu=0.1 pi1=0.2 tau=1"])
def test_solve_can_save_the_proof_of_its_digits(run, tmp_path, point):
    solved = run(f"solve soft-svm {point} --digits 40 --json --certificate", tmp_path / "point.json").json()
    checked = numerics.check(tmp_path / "point.json")
    assert (checked.valid, checked.verdict) == (True, "proved")
    assert "{} <= error <= {}".format(*solved["enclosures"]["error"]) in checked.claim


def test_a_formula_may_begin_with_a_minus_sign(run):
    assert run("verify hard-svm -error<0 delta=1..2 mu=1").status == 0
    assert run("barron -cos(x1) --json").json()["barron_norm"]["2"]["exact"] == "1"


def test_the_slope_of_a_constant_branch_does_not_reach_its_kink(typed):
    rooted = typed('[parameters]\nx = "(-inf, inf)"\n[outputs]\ny = "x + sqrt(max(0, x^2 - 1))"\n')
    for box in ("1", "0.5..1", "0.5..1.001"):
        assert not numerics.verify(rooted, "diff(y, x) < 1.1", {"x": box}, timeout=2)


TAIL = '[parameters]\nx = "(0, inf)"\n[outputs]\ntail = "Phi(-x)"'


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("tail < phi(x)/x", "proved"),
        ("tail < exp(-x^2/2)/(x*sqrt(2*pi))", "proved"),
        ("(1 + x^2)*tail > x*phi(x)", "proved"),
        ("tail > (1/x - 1/x^3)*phi(x)", "proved"),
        ("tail < 0.9999*phi(x)/x", "refuted"),
        ("(x - 30)^2*phi(x) > 1e-9*tail", "refuted"),
    ],
)
def test_claims_whose_sides_share_a_tail(typed, claim, verdict):
    result = numerics.verify(typed(TAIL), claim, {"x": "0.1..100"}, timeout=60)
    assert result.verdict == verdict
    assert numerics.check(result).valid


@pytest.mark.parametrize("claim", ["1/(3*x - 4) < 10 + 3*x", "tan(x) + 3 > 0", "atan(1/(4 - 3*x))^2 > 0.1"])
def test_a_slope_of_one_sign_says_nothing_across_a_pole(typed, claim):
    assert numerics.verify(typed(TAIL), claim, {"x": "1..2"}, timeout=3).verdict != "proved"


def test_a_range_with_triple_integrals_needs_a_time_limit_of_its_own(run):
    line = "verify poisson-regression mse<10 delta=3..3.1 lambda=1 gamma=1"
    refused = run(line)
    assert refused.status == 2 and "--timeout" in refused.err
    assert run(line, "--timeout", "0.5").status == 3


def test_a_claim_on_a_bayes_error_is_refused_and_writes_no_certificate(run, in_an_empty_folder):
    result = run("verify bayes:poisson-regression mse<10 delta=3..3.1 gamma=1 --json --certificate a.json")
    assert result.status == 2 and "out of reach" in result.err
    assert not Path("a.json").exists()
