"""A law with many atoms is a sum over an array."""

import copy

import numpy as np
import pytest
from scipy.optimize import brentq

import derive
import numerics

EIGENVALUES = np.random.default_rng(0).lognormal(0, 1, 300)
POINT = {"delta": 2, "lambda": 0.5}


def regression(penalty="lambda*w^2/2", loss="t^2/2", **data):
    data = {"kind": "linear", "noise": "normal(0, 1)", **data}
    return derive.scalarize(derive.Estimator(loss=loss, penalty=penalty, data=data))


def ridge_by_hand(eigenvalues, delta, penalty, weights=None):
    def mean(values):
        return np.average(values, weights=weights)

    z = brentq(lambda z: delta - mean(eigenvalues / (eigenvalues + z)) - penalty / z, 1e-9, 1e6, xtol=1e-16)
    return mean(eigenvalues**2 / (eigenvalues + z))


@pytest.fixture(scope="module")
def ridge():
    return regression(covariance=EIGENVALUES)


def test_every_route_agrees_with_the_usual_equation(ridge):
    expected = ridge_by_hand(EIGENVALUES, 2, 0.5)
    assert float(numerics.solve(ridge, POINT, certify=True)["m"]) == pytest.approx(expected, rel=1e-13)
    penalties = np.geomspace(1e-4, 1e3, 30)
    table = numerics.sweep(ridge, {"delta": 0.5, "lambda": penalties})
    assert not table._rows.solutions
    np.testing.assert_allclose(table["m"], [ridge_by_hand(EIGENVALUES, 0.5, each) for each in penalties], rtol=1e-10)


def test_the_derivation_does_not_grow_with_the_list(ridge):
    assert len(numerics.show(ridge)) < 1.1 * len(numerics.show(regression(covariance=[1, 2, 3, 4, 5])))


@pytest.mark.parametrize(
    "covariance",
    [
        "[1, 2, 3, 4]/2 + point(4)/2",
        "point(1)/8 + point(2)/8 + point(3)/8 + 5*point(4)/8",
        [1, 2, 3, 4, 4, 4, "4", 4.0],
        "[1, 2,3, 4, 4, 4, 4, 8/2,]",
    ],
)
def test_a_list_may_be_written_in_any_way(covariance):
    expected = ridge_by_hand(np.arange(1, 5), 2, 0.5, [1, 1, 1, 5])
    assert float(numerics.solve(regression(covariance=covariance), POINT)["m"]) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize(
    "data",
    [
        {"covariance": [0.5, 1, 2, 4]},
        {"signal": [-2, 0, 0, 0, 1, 3]},
        {"noise": [-3, -1, 0, 0.5, 1], "covariance": [0.5, 1, 2, 4], "signal": [-2, 0, 1, 3]},
    ],
)
def test_lists_under_kinks_agree_with_simulation(data):
    simulation = numerics.simulate(regression("lambda*|w|", "huber(t, 1)", **data), POINT, features=120, trials=8)
    for name in ("m", "q", "mse"):
        estimate = simulation[name]
        assert abs(estimate.mean - float(estimate.theory)) < 4 * estimate.stderr + 0.02 * estimate.mean


def test_least_squares_is_still_solved_outright():
    model = regression("0", covariance=EIGENVALUES)
    assert not model.unknowns
    assert float(numerics.solve(model, {"delta": 3})["mse"]) == pytest.approx(np.mean(1 / EIGENVALUES) / 2, rel=1e-13)


def test_a_range_proof_is_checked_and_its_list_cannot_be_misused():
    proof = numerics.verify(regression(covariance=[1, 2, 3, 4]), "mse < 0.3", {"delta": "2..2.2", "lambda": 0.5})
    assert proof
    assert numerics.check(proof).valid
    forged = copy.deepcopy(proof.certificate)
    rows = forged["model"]["formulas"]
    pick = next(row for row in rows if row[0] == "pick")
    pick[:] = ["add", pick[1], pick[1]]
    assert not numerics.check(forged).valid


@pytest.mark.parametrize(
    ("covariance", "message"),
    [([], "empty"), ([1, 2, 3, -4], "positive"), ([1, 2, 3, np.nan], "finite"), (np.eye(4), "not other lists")],
)
def test_a_list_that_is_no_spectrum_is_refused(covariance, message):
    with pytest.raises(derive.InputError, match=message):
        regression(covariance=covariance)
