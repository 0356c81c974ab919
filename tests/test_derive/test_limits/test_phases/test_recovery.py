"""When a fit recovers the signal exactly.

The threshold counts the atoms on a kink or an edge, however they are written.
"""

import numpy as np
import pytest
from helpers.estimators import MOSTLY_ZERO, NOISELESS, noiseless, phase_change, scalarized, thresholds

import numerics

POSITIVE_COUNTS = {
    "estimator": {"loss": "t^2/2", "constraint": "w >= 0"},
    "data": NOISELESS | {"signal": "poisson(0.1)"},
}


@pytest.mark.parametrize(
    ("constraint", "signal", "threshold"),
    [("w >= 0", "0.8*point(0) + 0.2*point(1)", 0.6), ("|w| <= 1", "0.3*point(-1) + 0.3*point(1) + 0.4*point(0)", 0.7)],
)
def test_a_constraint_with_no_penalty_recovers_the_signal(constraint, signal, threshold):
    found = phase_change(scalarized(loss="t^2/2", constraint=constraint, data=noiseless(signal)), "delta")
    assert (found.below, found.above) == ("underdetermined", "recovered")
    assert float(found.value) == pytest.approx(threshold, rel=1e-13)


def test_a_response_has_the_threshold_of_the_linear_model_that_it_is():
    flipped = {"kind": "response", "response": "normal(-u, 0.1)", "signal": "point(-1)"}
    plain = {"kind": "linear", "noise": "normal(0, 0.1)", "signal": "point(1)"}
    first, second = (
        phase_change(scalarized(loss="t^2", constraint="w >= 0", data=x), "delta", digits=8) for x in (flipped, plain)
    )
    assert float(first.value) == pytest.approx(float(second.value)) and first.value > 0.9


@pytest.mark.parametrize(
    ("loss", "noise", "bias"),
    [("|t - 1|", "0.9*point(0) + 0.1*normal(0, 1)", -1), ("|t|", "0.9*point(1) + 0.1*point(0)", 1)],
)
def test_the_intercept_puts_the_commonest_noise_on_the_kink(loss, noise, bias):
    found = numerics.solve(scalarized(loss=loss, intercept=True, data={"kind": "linear", "noise": noise}), {"delta": 5})
    assert (found.phase, found["bias"]) == ("recovered", bias)


def test_one_of_many_best_fits_is_not_counted_as_recovery():
    """Every fit in a tube round noiseless data is best, and the tube's centre is the truth."""
    data = {"kind": "linear", "signal": "point(1)/2 + point(-1)/2", "noise": "point(0)"}
    counted = scalarized(subject_to="|t| <= c", constraint="|w| <= 2", data=data, parameters={"c": "[0, 1]"})
    shares = [numerics.simulate(counted, {"delta": 3, "c": c}, features=20, trials=3).shares for c in (0, 0.05)]
    assert [share.get("recovered", 0) for share in shares] == [1, 0]


@pytest.mark.parametrize(
    ("signal", "kink", "value"),
    [("0.8*point(0) + 0.2*point(1)", "a", 1), ("0.8*point(0) + 0.2*point(1)", "49*a", "1/49"), ([0, 0, 1], "a", 1)],
)
def test_a_parameter_that_puts_an_atom_on_a_kink_gives_no_false_threshold(signal, kink, value):
    keys = {"subject_to": "t == 0", "penalty": f"|w| + |w - {kink}|/10", "parameters": {"a": "(0, inf)"}}
    moving = scalarized(**keys, data=noiseless(signal))
    typed = scalarized(**keys | {"penalty": "|w| + |w - 1|/10"}, data=noiseless(signal))
    threshold = phase_change(moving, "delta", {"a": value}, digits=6, certify=True).value
    assert float(threshold) == pytest.approx(float(phase_change(typed, "delta", {"a": 1}, digits=6).value))
    deltas = float(threshold) * np.array([0.99, 1.01])
    assert list(numerics.sweep(moving, {"a": value, "delta": deltas}).phase) == ["regular", "recovered"]


@pytest.mark.parametrize(
    ("hidden", "plain"),
    [
        ({"signal": "[0, 0, 0, 0, 0, 0, 1, 2, 3, -4]"}, {"signal": "0.6*point(0) + 0.4*normal(0, 1)"}),
        (
            {"signal": "point(max(0, Lambda - 1))", "covariance": "[1, 1, 1, 1/2, 1/4, 2]"},
            {
                "blocks": [
                    {"share": "5/6", "covariance": "[1, 1, 1, 1/2, 1/4]", "signal": "point(0)"},
                    {"share": "1/6", "covariance": "point(2)", "signal": "normal(0, 1)"},
                ]
            },
        ),
    ],
)
def test_atoms_count_however_they_are_written(hidden, plain):
    first, second = (
        thresholds(scalarized(subject_to="t == 0", penalty="|w|", data=NOISELESS | x)) for x in (hidden, plain)
    )
    assert first == pytest.approx(second, rel=1e-7) and 0.3 < first[0] < 0.9


@pytest.mark.parametrize("noise", ["poisson(0.2)", "[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 4]"])
@pytest.mark.parametrize("intercept", [False, True])
def test_atoms_of_the_noise_count_however_they_are_written(noise, intercept):
    share = "(1 - exp(-0.2))" if "poisson" in noise else "0.2"
    laws = (noise, f"(1 - {share})*point(0) + {share}*point(1)")
    hidden, plain = (scalarized(loss="|t|", intercept=intercept, data={"kind": "linear", "noise": x}) for x in laws)
    values = [float(numerics.solve(each.boundaries["delta_r"], {}, 8)["delta_r"]) for each in (hidden, plain)]
    assert values[0] == pytest.approx(values[1], rel=1e-7) and 1.5 < values[0] < 3


def test_a_noiseless_response_is_recovered_as_linear_data_are():
    response = {"kind": "response", "response": "point(u)", "signal": MOSTLY_ZERO}
    both = (
        scalarized(subject_to="t == 0", penalty="|w|", data=x) for x in (response, NOISELESS | {"signal": MOSTLY_ZERO})
    )
    first, second = map(thresholds, both)
    assert first == second and 0.5 < first[0] < 0.52


def test_an_infinite_threshold_does_not_hold_where_an_atom_lands_on_an_edge():
    """A flat loss has many best fits at any sample size, unless the noise is on its edges."""
    data = {"kind": "linear", "noise": "point(-1/(1 + a^2))/2 + point(1/(1 + a^2))/2"}
    flat = scalarized(loss="max(0, |t| - 1)", data=data, parameters={"a": "(-inf, inf)"})
    assert list(numerics.sweep(flat, {"delta": 3, "a": [0, 1]}).phase) == ["recovered", "underdetermined"]
    assert numerics.solve(flat, {"delta": 3, "a": 0}).phase == "recovered"


@pytest.mark.parametrize(
    ("tables", "threshold"),
    [
        (POSITIVE_COUNTS, 0.547581),
        (
            {
                "estimator": {"loss": "t^2/2", "penalty": "max(0, -w)^2"},
                "data": NOISELESS | {"signal": "[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3]"},
            },
            0.6,
        ),
        (
            {
                "estimator": {"loss": "t^2/2", "constraint": "0 <= w <= 1"},
                "data": NOISELESS | {"signal": "point(min(1, max(0, Lambda - 1)))", "covariance": "uniform(0.5, 2.5)"},
            },
            0.75,
        ),
    ],
)
def test_atoms_on_an_edge_count_whatever_law_has_them(run_on, tables, threshold):
    """The threshold is 1 less half the share of weights on an edge (Donoho and Tanner)."""
    (found,) = run_on(tables, "boundary m.toml --for delta --digits 6 --json").json()["rows"][0]["boundaries"]
    assert float(found["value"]) == threshold
    solution = run_on(tables, "solve m.toml delta=0.8 --certify --json").json()
    assert (solution["phase"], solution["values"]["mse"]) == ("recovered", "0")


def test_recovery_of_counts_is_proved(run_on):
    assert run_on(POSITIVE_COUNTS, "verify m.toml", "mse == 0", "delta=0.7..0.9").status == 0


def test_basis_pursuit_of_counts_has_donoho_and_tanners_threshold(run_on):
    """At the share 1 - exp(-0.1) it is 0.3180821606, by mpmath."""
    tables = POSITIVE_COUNTS | {"estimator": {"subject_to": "t == 0", "penalty": "|w|"}}
    assert "0.318082" in run_on(tables, "table m.toml delta=2 --columns delta_r,mse").out
