"""Certified digits and proved claims for models whose means nest, or run over counts."""

import mpmath
import pytest

import derive
import numerics


def estimator(loss, **data):
    return derive.scalarize(derive.Estimator(loss=loss, penalty="w^2/2", data=data))


def test_logistic_regression_with_an_intercept_has_the_digits_of_the_estimated_rules():
    point = {"kappa": 0.1, "gamma": "sqrt(5)", "beta0": 1}
    estimated, proved = (numerics.solve("logistic-mle", point, certify=certify) for certify in (False, True))
    assert proved.certified
    for name in ("alpha", "sigma", "bias", "objective"):
        assert abs(proved[name] / estimated[name] - 1) < 2e-14


def test_poisson_regression_has_more_digits_than_float64_and_agrees_with_it():
    point = {"delta": 0.5, "lambda": 0.05, "gamma": 0.2, "beta0": -2}
    rough, fine = (numerics.solve("poisson-regression", point, digits=digits) for digits in (8, 15))
    assert (fine.digits, fine.certified) == (15, False)
    for name in ("mse", "bias", "objective"):
        assert abs(fine[name] / rough[name] - 1) < 1e-7


def test_counts_that_cannot_be_enclosed_keep_the_digits_of_float64():
    model = estimator("log(cosh(t))", kind="linear", noise="poisson(1)/2 + cauchy(0, 1)/2")
    with pytest.raises(numerics.Undecided, match="ask for at most"):
        numerics.solve(model, {"delta": 2}, digits=20)
    with pytest.raises(numerics.Undecided, match="cannot be certified"):
        numerics.solve(model, {"delta": 2}, certify=True)


@pytest.mark.parametrize(
    ("loss", "data"),
    [
        ("exp(-t)", {"kind": "teacher", "link": "sigmoid(u)"}),
        ("huber(t, 1)", {"kind": "linear", "noise": "poisson(1)"}),
    ],
)
def test_a_claim_on_a_range_has_a_certificate_that_is_accepted(loss, data):
    model = estimator(loss, **data)
    lowest, highest = sorted(numerics.solve(model, {"delta": delta})["q"] for delta in (2, 2.02))
    box = {"delta": "2..2.02"}
    proved = numerics.verify(model, f"q < {mpmath.nstr(1.02 * highest, 6)}", box)
    refuted = numerics.verify(model, f"q < {mpmath.nstr((lowest + highest) / 2, 8)}", box)
    assert (proved.verdict, refuted.verdict) == ("proved", "refuted")
    assert numerics.check(proved).valid and numerics.check(refuted).valid
