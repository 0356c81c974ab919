"""`solve` on the SVMs: stored values, many digits, and points on or next to a boundary."""

import json
import pickle
import sys
import threading

import mpmath
import pytest
import sympy as sp
from flint import ctx
from helpers import by_hand
from helpers.paths import DATA
from mpmath import mp, mpf

import derive
import numerics

REFERENCE = json.loads((DATA / "svm.json").read_text())
ORDINARY = {"delta": 2, "mu": 1, "tau": 1}


@pytest.mark.parametrize("certify", [False, True])
@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: f"{case['model']}-{'-'.join(case['parameters'].values())}")
def test_solutions_match_the_stored_values(case, certify, run):
    words = [f"{name}={value}" for name, value in case["parameters"].items()] + ["--certify"] * certify
    result = run(f"solve {case['model']} --json --digits {case['digits']}", *words).json()
    assert (result["status"], result["certified"], result["scope"]) == ("solved", certify, "optimum")
    assert result["phase"] == case.get("phase", result["phase"])
    with mp.workdps(60):
        for name, text in case["values"].items():
            expected = mpf(text)
            unit = 10 ** (mp.floor(mp.log10(abs(expected))) + 1 - case["digits"]) if expected else 0
            assert abs(mpf(result["values"][name]) - expected) <= unit, name
            if certify:
                lower, upper = map(mpf, result["enclosures"][name])
                assert lower - unit <= expected <= upper + unit and upper - lower <= unit, name


def test_mpmath_and_arb_agree_to_a_thousand_digits_with_the_equations():
    point = {**ORDINARY, "pi1": "0.7", "sigma": "sqrt(2)"}
    plain, proved = (numerics.solve("soft-svm", point, 1000, certify) for certify in (False, True))
    with mp.workdps(1050):
        assert max(abs(plain[name] / proved[name] - 1) for name in plain.values) < mpf("1e-1001")
        residuals = by_hand.residuals(proved.values, 2, 1, mp.sqrt(2), mpf("0.7"), 1)
        assert max(map(abs, residuals)) < mpf("1e-1001")


@pytest.mark.parametrize("certify", [False, True])
@pytest.mark.parametrize(("pi1", "error", "sign"), [("1/2", 0.207, 0), ("1/2+1e-16", 0.5, 1), ("1/2-1e-60", 0.5, -1)])
def test_nearly_equal_classes_are_not_equal(pi1, error, sign, certify):
    solution = numerics.solve("soft-svm", {**ORDINARY, "tau": "0.01", "pi1": pi1}, certify=certify)
    assert float(solution["error"]) == pytest.approx(error, abs=5e-4)
    assert mp.sign(solution["bias"]) == sign


@pytest.mark.parametrize(
    ("model", "boundary", "output", "own", "phases"),
    [
        ("hard-svm", "svm-threshold", "delta_star", {}, ["separable", "inseparable"]),
        ("soft-svm", "svm-collapse", "delta_c", {"tau": 1}, ["regular", "collapsed"]),
    ],
)
def test_both_sides_of_a_boundary_at_thirty_digits(model, boundary, output, own, phases):
    data = {"mu": "0.3", "pi1": "0.2"}
    edge = mp.nstr(numerics.solve(boundary, data, 50)[output], 50)
    table = numerics.sweep(model, {**data, **own, "delta": [f"{edge}-1e-30", f"{edge}+1e-30"]}, certify=True)
    assert table.phase.tolist() == phases
    assert 1e27 < max(table["q0"][0], table["margin"][0]) < 1e33
    assert edge[:30] in table.row(1).message


def test_an_exact_tie_with_the_threshold_has_no_solution():
    with pytest.raises(numerics.NoSolution, match="not separable") as raised:
        numerics.solve("hard-svm", {"delta": 2, "mu": 0})
    assert pickle.loads(pickle.dumps(raised.value)).solution.phase == "inseparable"


def test_collapse_follows_the_majority_of_either_class():
    solution = numerics.solve("soft-svm", {"delta": 15, "mu": 0.5, "pi1": 0.1, "tau": 7}, certify=True).to_dict()
    expected = {"q0": 0, "bias": -1, "error0": 0, "error1": 1, "error": 0.1, "objective": 21, "margin": float("inf")}
    assert {name: float(text) for name, text in solution["values"].items() if text is not None} == expected
    assert [name for name, text in solution["values"].items() if text is None] == [
        "rho",
        "eta",
        "xi",
        "support_fraction",
    ]


@pytest.mark.parametrize("data", [{"mu": 0}, {"mu": 1}, {"mu": 2, "pi1": 0.7}])
def test_no_collapse_with_equal_classes_or_a_strong_signal(data):
    assert numerics.solve("svm-collapse", data, certify=True)["delta_c"] == mp.inf


def test_an_error_rate_with_a_huge_exponent_is_printed_and_enclosed():
    point = {"delta": "0.01", "mu": 1, "pi1": "0.95", "tau": "0.001"}
    solution = numerics.solve("soft-svm", point, certify=True)
    lower, upper = solution.to_dict()["enclosures"]["error1"]
    with mp.workdps(50):
        precise = numerics.solve("soft-svm", point, 40)
        assert mpf(lower) <= mp.ncdf(-precise["rho"] - precise["eta"]) <= mpf(upper) < mpf("1e-1000000000")


@pytest.mark.parametrize(("mu", "pi1"), [(1, 0.5), (0.7, 0.8), (2, 0.1)])
def test_the_bayes_error_is_the_overlap_of_the_densities(mu, pi1):
    def lesser(x):
        return min(pi1 * mp.npdf(x, mu, 2), (1 - pi1) * mp.npdf(x, -mu, 2))

    crossing = mp.findroot(lambda x: mp.log(pi1 * mp.npdf(x, mu, 2) / ((1 - pi1) * mp.npdf(x, -mu, 2))), 0)
    error = numerics.solve("bayes-error", {"mu": mu, "sigma": 2, "pi1": pi1})["error"]
    assert float(error) == pytest.approx(float(mp.quad(lesser, [-30, crossing, 30])), rel=1e-10)
    assert float(numerics.solve("bayes-error", {"mu": 0, "pi1": pi1})["error"]) == pytest.approx(min(pi1, 1 - pi1))


def test_calls_leave_the_global_precision_alone():
    with mp.workprec(77), ctx.workprec(31):
        value = numerics.solve("soft-svm", ORDINARY, 40, certify=True).to_dict()["values"]["error"]
        with pytest.raises(numerics.Undecided, match="time limit"):
            numerics.solve("soft-svm", ORDINARY, 5000, timeout=1e-3)
        assert (mp.prec, ctx.prec) == (77, 31)
    assert value == "0.2189017321938953218658053266850280873190"


TINY = "1e90*log(1+exp(-200))"  # 1383.9, which SymPy evaluates as 0


@pytest.mark.parametrize(
    "delta", [f"max(1, {TINY})", f"piecewise(9, {TINY} > 1, 1)", f"sqrt((1 - {TINY})^2)", f"1+{TINY}"]
)
def test_typed_values_are_never_judged_by_sympys_arithmetic(delta):
    for certify in (False, True):
        assert numerics.sweep("hard-svm", {"delta": [delta], "mu": 1}, certify=certify).status.tolist() == [
            "no-solution"
        ]


def test_domains_are_decided_rigorously():
    with pytest.raises(derive.InputError, match="not in its domain"):
        numerics.solve("svm-threshold", {"mu": f"1-{TINY}"})
    assert 0 < numerics.solve("bayes-error", {"mu": 1, "pi1": "Phi(30)"}, certify=True)["error"] < 1e-190


@pytest.mark.parametrize("certify", [False, True])
def test_a_huge_tau_on_inseparable_data_reaches_its_limit(certify):
    errors = [
        numerics.solve("soft-svm", {"delta": 10, "mu": 1, "tau": tau}, 15, certify)["error"] for tau in (1e9, 1e30)
    ]
    assert 0 < abs(errors[0] - errors[1]) < 1e-9


@pytest.mark.long
def test_a_thread_that_keeps_changing_the_precision_spoils_no_digit():
    points = [{"delta": sp.Rational(100 + k, 100), "mu": 1, "tau": 1} for k in range(300)]

    def digits():
        return [numerics.solve("soft-svm", p, 100, certify=k % 2).to_dict()["values"] for k, p in enumerate(points)]

    def meddle():
        while not done.wait(1e-4):
            mpmath.mp.prec = ctx.prec = 10 + mpmath.mp.prec % 47
            sp.N(sp.sqrt(2), 5)

    done, thread, saved = threading.Event(), threading.Thread(target=meddle), sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    thread.start()
    try:
        disturbed = digits()
    finally:
        done.set()
        thread.join()
        sys.setswitchinterval(saved)
        mpmath.mp.prec = ctx.prec = 53
    assert disturbed == digits()
