"""An estimator gives the same numbers however its loss, link, variance or powers are written."""

import math

import pytest
from helpers.estimators import LINEAR, scalarized, solved_values

TWO_EIGENVALUES = "0.5*point(0.2) + 0.5*point(1.8)"
LINE = "(-inf, inf)"


@pytest.mark.parametrize(
    "loss",
    [
        "-log((1 + erf(t))/2)",
        "-log(erfc(-t)/2)",
        "-log(1 - erfc(t)/2)",
        "-log(0.5 - 0.5*erf(-y*score))",
        "-log(1 - Phi(-sqrt(2)*t))",
        pytest.param("log(2) - log(1 + erf(t))", marks=pytest.mark.long),
    ],
)
def test_the_probit_loss_in_any_spelling(loss):
    """The values are those of -log(Phi(sqrt(2)*t))."""
    found = solved_values(scalarized(loss=loss, penalty="w^2"), {"delta": 2, "mu": 1}, ["m", "error"])
    assert found == pytest.approx([0.3561189719, 0.2174188158], rel=1e-9)


def test_the_logistic_loss_through_tanh():
    point = {"delta": 2, "mu": 1}
    expected = solved_values(scalarized(loss="log(1 + exp(-2*t))", penalty="w^2"), point, ["m"])
    assert solved_values(scalarized(loss="-log((1 + tanh(t))/2)", penalty="w^2"), point, ["m"]) == pytest.approx(
        expected, rel=1e-9
    )


def test_a_link_in_erf_is_the_probit_link():
    links = ("Phi(u)", "(1 + erf(u/sqrt(2)))/2", "erfc(-u/sqrt(2))/2")
    first, *others = (
        scalarized(loss="(1 - t)^2", penalty="w^2", data={"kind": "teacher", "link": link}) for link in links
    )
    assert all(dict(other.outputs) == dict(first.outputs) for other in others)


@pytest.mark.parametrize(
    ("variance", "g", "a", "expected"),
    [
        ("1 - (1 + g)^(-a)", 1, 2, 0.75),
        ("1 - (1 + g)^(-a)", 1e-30, 3, 3e-30),
        ("(1 + g)^a - 1", 9, 40, 1e40),
        ("1 - (1 - (g/(1 + g))^a)^a", 1, 2, 7 / 16),
        ("(2 + g)^a - (1 + g)^a", 1, 3, 19),
        ("-log(1 - 2^(-a*g))", 0.5, 2, math.log(2)),
        ("Phi(g + a) - Phi(g)", 8, 1, (math.erfc(8 / math.sqrt(2)) - math.erfc(9 / math.sqrt(2))) / 2),
    ],
)
def test_a_noise_whose_variance_is_a_difference_of_powers(variance, g, a, expected):
    """Least squares has mse = variance/(delta - 1)."""
    estimator = scalarized(loss="t^2/2", data={"kind": "linear", "noise": f"normal(0, sqrt({variance}))"})
    assert solved_values(estimator, {"delta": 2, "g": g, "a": a}, ["mse"]) == pytest.approx([expected], rel=1e-9, abs=0)


def with_output(output, covariance, penalty, **entries):
    return scalarized(
        loss="t^2/2", penalty=penalty, data={**LINEAR, "covariance": covariance}, outputs=output, **entries
    )


def test_a_parameter_as_a_power_of_the_eigenvalue():
    output = {"shifted": "E[Lambda^theta*(w - w0)^2]"}
    estimator = with_output(output, TWO_EIGENVALUES, "w^2/20", parameters={"theta": LINE})
    assert solved_values(estimator, {"delta": 2, "theta": 0.5}, ["shifted"]) == pytest.approx([0.1999207418], rel=1e-9)


@pytest.mark.sweep(one_in=9)
@pytest.mark.parametrize(
    ("output", "covariance", "penalty", "theta"),
    [
        ("E[w^2/Lambda^theta]/E[Lambda^(2*theta)]", "0.2*point(0.01) + 0.3*point(7/3) + 0.5*point(45)", "w^2", -1.7),
        ("E[(1 + Lambda)^theta*(w - w0)^2]", "[0.3, 0.7, 1.2, 6, 10]", "w^2/20", 3),
        ("E[Lambda^theta*(w - w0)^2]", "uniform(0.5, 2)", "w^2/20", 0.3),
        ("E[Lambda^theta*|w|]", TWO_EIGENVALUES, "|w|/3", 12),
        ("E[2^(theta*Lambda)*w*w0]", TWO_EIGENVALUES, "w^2/20", -9),
    ],
)
def test_a_power_that_is_a_parameter_gives_what_the_typed_power_does(output, covariance, penalty, theta):
    general = with_output({"o": output}, covariance, penalty, parameters={"theta": LINE})
    typed = with_output({"o": output.replace("theta", f"({theta})")}, covariance, penalty)
    expected = solved_values(typed, {"delta": 2}, ["o"])
    assert solved_values(general, {"delta": 2, "theta": theta}, ["o"]) == pytest.approx(expected, rel=1e-9)
