"""A threshold moves the count of samples, while a delta that is typed inside a law keeps its value."""

import math

import pytest
from helpers.estimators import HINGE, MOSTLY_ZERO, NOISELESS, NOISY, scalarized

import numerics
from derive import InputError

SHRINKING_TUBE = {
    "estimator": {"subject_to": "-1 <= t <= 1", "penalty": "w^2/2"},
    "data": {"kind": "linear", "noise": "normal(0, 3/delta)"},
}


def test_delta_inside_a_law_keeps_its_value(run_on):
    """Quadratic programs with 150 features are feasible, and have the mse 0.202 ± 0.006."""
    assert run_on(SHRINKING_TUBE, "solve m.toml delta=10 --digits 6 --json").json()["values"]["mse"] == "0.196081"


@pytest.mark.long
def test_a_claim_is_not_refuted_by_a_false_threshold(run_on):
    assert run_on(SHRINKING_TUBE, "verify m.toml", "mse < 1", "delta=9..11").status == 0


MARGIN = {"subject_to": "t >= 1", "penalty": "w^2"}
TUBE = {"subject_to": "|t| <= 1", "penalty": "w^2"}
RELU = {"activation": "max(0, u)", "ratio": "1/2"}


@pytest.mark.parametrize(
    ("keys", "data"),
    [
        (MARGIN, {"kind": "teacher", "link": "Phi(u)", "signal": "normal(0, delta)"}),
        (MARGIN, {"kind": "teacher", "link": "Phi(u)", "covariance": "point(1/delta)"}),
        (MARGIN, {"kind": "teacher", "link": "Phi(delta*u)", "unobserved": "1/delta"}),
        (MARGIN, {"kind": "mixture", "covariance": "point(delta)"}),
        (MARGIN | {"constraint": "w >= 0"}, {"kind": "mixture", "signal": "normal(1/delta, 1)"}),
        (TUBE, NOISY | {"unobserved": "delta/4"}),
        (TUBE, NOISY | {"signal": "normal(0, delta)", "features": RELU}),
        ({"loss": "max(0, |t| - 1)", "constraint": "w >= 0"}, NOISY | {"signal": "point(delta)"}),
        ({"loss": "|t|", "penalty": "|w|"}, NOISELESS | {"signal": MOSTLY_ZERO, "covariance": "point(1/delta)"}),
        ({"loss": HINGE, "penalty": "|w|", "intercept": True}, {"kind": "mixture", "covariance": "point(delta)"}),
        ({"loss": "max(0, 1 - t + 2*norm(w))", "penalty": "w^2"}, {"kind": "mixture", "covariance": "point(delta)"}),
    ],
)
def test_a_boundary_moves_the_count_of_samples_and_not_the_delta_inside_a_law(keys, data):
    typed = {key: value.replace("delta", "(3)") if isinstance(value, str) else value for key, value in data.items()}
    point = {"delta": 3, "mu": 0.5, "sigma": 1, "pi1": 0.8}
    values = []
    for each in (data, typed):
        ((name, boundary),) = scalarized(**keys, data=each).boundaries.items()
        values.append(float(numerics.solve(boundary, {p.name: point[p.name] for p in boundary.parameters}, 8)[name]))
    assert values[0] == pytest.approx(values[1], rel=1e-7) and 0 < values[0] < math.inf


def test_an_expansion_does_not_come_to_a_boundary_that_moves_with_its_parameter():
    margin = scalarized(**MARGIN, data={"kind": "mixture", "covariance": "point(delta)"})
    with pytest.raises(InputError, match="itself moves"):
        numerics.expand(margin, "q", "delta=delta_star-", {"mu": 1})
