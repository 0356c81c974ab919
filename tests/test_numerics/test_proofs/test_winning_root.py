"""The proof of which root of a Bayes model wins, against mpmath, and against proposals that are wrong."""

import copy
import math
from fractions import Fraction
from functools import partial

import pytest
from helpers.bayes import BINARY, SPARSE, bayes, perceptron, regression, root_near, top_near
from mpmath import mp

import numerics
from derive.posterior.for_proofs import for_proofs
from derive.terms.term import number, symbol
from numerics.evaluators import bayes_proofs
from numerics.posterior import spans
from numerics.proofs.state_evolution import Evolution, bend, constant, in_q, on_the_curve, with_slope
from numerics.proofs.winning_root import Span, drift, is_steady, locate
from numerics.solvers.point import stored_form

PERCEPTRON = bayes("teacher", link="step(u)", signal=BINARY)
NOISELESS = bayes("linear", signal=SPARSE, noise="point(0)")
THREE_SCALES = bayes(
    "linear", noise="normal(0, 1e-6)", signal="0.86*point(0) + 0.04*normal(0, 0.001) + 0.1*normal(0, 1)"
)


def evolution_of(model, delta):
    _, stored = stored_form(for_proofs(model))
    return Evolution.at(stored, {symbol("delta"): number(Fraction(delta))})


def proved_changes(model, name, point, digits):
    (row,) = result = numerics.boundary(model, name, point, digits, certify=True)
    assert result.certified and row.status == "solved", row.message
    assert [(change.below, change.above) for change in row.boundaries] == [("easy", "hard"), ("hard", "easy")]
    return row


def assert_encloses(change, truth, digits):
    lower, upper = change.enclosure
    assert lower < truth < upper and upper - lower < 10.0 ** (1 - digits) * truth


def test_the_perceptrons_thresholds_are_proved_to_ten_digits():
    tie, fold = proved_changes(PERCEPTRON, "delta", {}, 10).boundaries
    with mp.workdps(18):
        q = mp.findroot(lambda q: perceptron(q)[2] - mp.log(2), (1.56, 1.57), tol=1e-26)
        assert_encloses(tie, perceptron(q)[1], 10)
        assert_encloses(fold, top_near(perceptron, 3.1), 10)


@pytest.mark.long
def test_the_thresholds_of_sparse_regression_are_proved_to_ten_digits():
    tie, fold = proved_changes("bayes:lasso", "delta", {"epsilon": 0.1, "sigma": 0.01}, 10).boundaries
    curve = partial(regression, prior=[("0.9", 0), ("0.1", 1)], noise="0.01")
    with mp.workdps(20):
        low, high = ([root_near(curve, delta, guess)[2] for delta in tie.enclosure] for guess in (5.2, 500))
        assert low[0] < high[0] and low[1] > high[1]
        assert_encloses(fold, top_near(curve, 13), 10)


@pytest.mark.long
def test_a_threshold_is_proved_along_another_parameter():
    (row,) = numerics.boundary("bayes:lasso", "epsilon", {"delta": 0.2, "sigma": 0}, 6, certify=True)
    assert [change.above for change in row.boundaries] == ["hard", "easy"], row.message
    assert_encloses(row.boundaries[1], 0.2, 6)  # recovery takes one sample for each weight that is not 0


@pytest.mark.long
def test_the_middle_one_of_three_stable_roots_is_proved_the_best():
    delta = "0.17"
    curve = partial(regression, prior=[("0.86", 0), ("0.04", "0.001"), ("0.1", 1)], noise="1e-6")
    with mp.workdps(20):
        roots = [root_near(curve, mp.mpf(delta), math.exp(x)) for x in (1.3, 14.9, 24.1)]
    assert min(roots, key=lambda root: root[2]) is roots[1]
    proved = numerics.solve(THREE_SCALES, {"delta": delta}, 8, certify=True)
    assert (proved.scope, proved.phase) == ("optimum", "hard")
    assert float(proved["mse"] / roots[1][0]) == pytest.approx(1, abs=1e-7)
    assert float(proved["mse_amp"] / roots[0][0]) == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize(
    ("model", "delta", "phase", "is_recovered"),
    [
        (NOISELESS, "0.1 - 1e-12", "easy", False),
        (NOISELESS, "0.1 + 1e-12", "hard", True),
        (PERCEPTRON, "1.2446839895", "easy", False),
        (PERCEPTRON, "1.2446839905", "hard", True),
        (PERCEPTRON, "1.4926318175", "hard", True),
        (PERCEPTRON, "1.4926318185", "easy", True),
    ],
)
def test_a_point_next_to_a_threshold_is_proved(model, delta, phase, is_recovered):
    proved = numerics.solve(model, {"delta": delta}, 3, certify=True)
    assert (proved.scope, proved.phase, proved["mse"] == 0) == ("optimum", phase, is_recovered)
    assert numerics.check(proved.certificate)


@pytest.mark.long
def test_a_point_on_a_threshold_is_undecided():
    with pytest.raises(numerics.Undecided):
        numerics.solve(NOISELESS, {"delta": "0.1"}, 3, certify=True)


def test_a_result_says_so_if_only_its_root_is_proved(monkeypatch):
    assert "their choice" not in numerics.tabulate(NOISELESS, {"delta": [1, 2]}, 5, certify=True).to_text()
    monkeypatch.setattr(spans, "_MOST_SPANS", 3)
    model = bayes("linear", signal=SPARSE, noise="normal(0, 0.3)")
    proved = numerics.solve(model, {"delta": 1}, 5, certify=True)
    assert proved.certified and proved.scope == "local-root" and proved.certificate is None
    assert "rests on a scan" in proved.message
    assert "not always their choice" in numerics.tabulate(model, {"delta": [1, 2]}, 5, certify=True).to_text()


def test_a_threshold_in_the_wrong_place_is_not_proved(monkeypatch):
    scan = bayes_proofs.thresholds_along

    def misplaced(*arguments):
        row = scan(*arguments)
        return row._replace(boundaries=tuple(c._replace(value=c.value + mp.mpf("2e-5")) for c in row.boundaries))

    monkeypatch.setattr(bayes_proofs, "thresholds_along", misplaced)
    (row,) = numerics.boundary(NOISELESS, "delta", {"delta": "0.05..0.15"}, 4, certify=True)
    assert (row.status, row.boundaries) == ("undecided", ())


@pytest.mark.long
def test_a_certificate_cannot_pass_off_the_first_root_as_the_best():
    model = bayes("linear", signal=SPARSE, noise="normal(0, 0.01)")
    honest = numerics.solve(model, {"delta": 0.2}, 4, certify=True).certificate
    assert numerics.check(honest)
    for change in ("output", "phase", "first spans", "last spans"):
        forged = copy.deepcopy(honest)
        (stretch,) = forged["bayes"]
        listed = stretch["ends"][0]["spans"]
        if change == "output":
            stretch["outputs"] = {"mse": stretch["outputs"]["mse_amp"]}
        elif change == "phase":
            stretch["phase"] = "easy"
        elif change == "first spans":  # they end before the best root, and claim that nothing follows
            listed[:] = [span for span in listed if span[1] != "inf" and Fraction(span[1]) < 20]
            listed.append([listed[-1][1], "inf", 96, False])
            stretch["outputs"] = {"mse": stretch["outputs"]["mse_amp"]}
        else:  # they leap over the first root
            listed[:] = [span for span in listed if Fraction(span[0]) > 400]
            listed.insert(0, ["0", listed[0][0], 96, True])
            stretch["outputs"] = {"mse_amp": stretch["outputs"]["mse"]}
        assert not numerics.check(forged), change


def test_no_span_with_a_root_gets_a_sign_and_none_with_a_fold_is_steady():
    evolution = evolution_of(PERCEPTRON, "1.4926")  # its two roots are close to the fold
    _, location = spans.spans_for(evolution, 20)
    root = location.first.lower
    for below in (Fraction(1, 10**6), Fraction(1, 1000), Fraction(1, 30), Fraction(1, 2)):
        for above in (Fraction(1, 10**4), Fraction(1, 40), Fraction(1, 10), 1):
            for by_taylor in (False, True):
                assert drift(evolution, Span(root - below, root + above, 48, by_taylor)) == 0
        assert not is_steady(evolution.curve, Span(root - below, root + Fraction(1, 20), 48))
    with pytest.raises(ValueError, match="do not fill"):
        locate(evolution, [Span(0, 1, 48), Span(2, math.inf, 48)])


LIMITS = [
    PERCEPTRON,
    NOISELESS,
    bayes("teacher", link="0.05 + 0.9*step(0.4 - u)", signal="0.7*point(0) + 0.3*point(2)"),
    bayes("teacher", link="0.8*step(u - 0.2)", signal="0.6*point(0) + 0.4*normal(1, 0.5)"),
    bayes("teacher", link="Phi(3*u)", signal=BINARY, covariance="0.5*point(0.5) + 0.5*point(2)"),
    bayes("linear", signal="0.4*point(0) + 0.3*point(1) + 0.3*normal(0, 0.2)", noise="0.8*point(0) + 0.2*normal(0, 1)"),
    bayes("linear", signal=BINARY, noise="point(0)", covariance="[0.5, 1, 2]"),
]


@pytest.mark.parametrize("model", LIMITS, ids=range(len(LIMITS)))
def test_the_theorems_that_a_proof_takes_as_given_hold(model):
    evolution = evolution_of(model, 1)
    curve = evolution.curve
    places = [Fraction(4) ** power for power in range(-2, 4 if "step" in str(model.method.equations) else 8)]
    information, of_features, of_samples = (
        [on_the_curve(curve, name, q, 96) for q in places] for name in ("information", "of_features", "of_samples")
    )
    assert constant(curve, "least_information", 96) < information[0]
    for rising in (information, of_features, [-entropy for entropy in of_samples]):
        assert all(ball.is_finite() for ball in rising) and not any(map(lambda a, b: a > b, rising, rising[1:]))
    for index, q in enumerate(places):
        (floor,), (ceiling,) = (in_q(curve, name, q, 96) for name in ("floor", "ceiling"))
        assert floor.is_finite() or ceiling.is_finite()
        for x, ball in zip(places[index:], information[index:], strict=True):
            assert not floor > ball / float(x) and not ceiling < ball / float(x)
    # The free energy has the slope (T - q)·V′/2, and the enclosures of derivatives agree with differences.
    step = Fraction(1, 2**20)
    ends = 1 - step, 1 + step
    _, slope = in_q(curve, "unknown", 1, 96, order=1)
    low, high = (evolution.energy(q, q, 96) for q in ends)
    assert float((high - low) * 2**19) == pytest.approx(float((evolution.step(1, 96) - 1) * slope / 2), rel=1e-7)
    low, high = (with_slope(curve, q, 96)[1] for q in ends)
    assert bend(curve, Fraction(999, 1000), Fraction(1001, 1000)).contains((high - low) * 2**19)
