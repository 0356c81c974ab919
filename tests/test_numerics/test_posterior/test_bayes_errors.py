"""Bayes-optimal errors, against plain quadrature, message passing and the estimators that they bound."""

import math

import numpy as np
import pytest
from helpers.bayes import BINARY, SPARSE, bayes
from scipy import integrate, optimize, stats

import derive
import numerics


def values(model, digits=10, **point):
    return {name: float(value) for name, value in numerics.solve(model, point, digits).values.items()}


def changes(model, name, digits=10, **point):
    (row,) = numerics.boundary(model, name, point, digits)
    assert row.status == "solved", row.message
    return [(float(change.value), change.below, change.above) for change in row.boundaries]


# From a separate float64 solver, confirmed by simulation.
@pytest.mark.parametrize(
    ("model", "point", "name", "expected"),
    [
        (("teacher", {"link": "step(u)", "signal": BINARY}), {"delta": 1}, "error", 0.2306260867),
        (("teacher", {"link": "step(u)"}), {"delta": 2}, "error", 0.1745341856),
        (("mixture", {}), {"delta": 2, "mu": 1, "pi1": 0.7}, "error", 0.1785129667),
        (("linear", {"signal": SPARSE, "noise": "normal(0, 0.2)"}), {"delta": 0.6}, "mse", 0.02100480847),
    ],
)
def test_bayes_errors_have_their_known_values(model, point, name, expected):
    assert values(bayes(model[0], **model[1]), **point)[name] == pytest.approx(expected, rel=2e-9)


def test_a_low_root_that_loses_is_not_the_bayes_error():
    table = numerics.sweep("bayes:lasso", {"delta": [0.15, 0.18, 0.21], "epsilon": 0.1, "sigma": "sqrt(1e-5)"})
    assert table.phase.tolist() == ["easy", "hard", "easy"]
    assert table["mse"][0] == table["mse_amp"][0] > 0.06  # the low root exists from 0.1428 on
    assert (table["mse"][1], table["mse_amp"][1]) == pytest.approx((1.827385035e-05, 0.04545315651), rel=2e-9)
    assert table["mse_amp"][2] < 2e-5


def test_the_binary_perceptrons_thresholds():
    found = changes(bayes("teacher", link="step(u)", signal=BINARY), "delta")
    assert [change[1:] for change in found] == [("easy", "hard"), ("hard", "easy")]
    assert [change[0] for change in found] == pytest.approx([1.24468399, 1.492632], abs=3e-7)


@pytest.mark.long
def test_noiseless_sparse_thresholds_along_either_parameter():
    model = bayes(
        "linear", "epsilon = '(0, 1]'", signal="(1-epsilon)*point(0) + epsilon*normal(0, 1)", noise="point(0)"
    )
    for share, expected in ((0.1, 0.2075590787), (0.2, 0.355411), (0.4, 0.589246)):
        assert [x for x, *_ in changes(model, "delta", epsilon=share)] == pytest.approx([share, expected], abs=3e-7)
    found = changes(model, "epsilon", 8, delta="0.2075590787", epsilon="0.05..0.5")
    assert [x for x, *_ in found] == pytest.approx([0.1, 0.2075590787], abs=2e-8)
    assert values(model, delta=0.15, epsilon=0.1)["mse"] == 0
    assert values(model, delta=0.25, epsilon=1)["mse"] == 0.75
    with pytest.raises(numerics.Undecided, match="threshold"):
        values(model, delta=0.1, epsilon=0.1)


def test_a_threshold_on_balls_agrees_with_float64():
    point = {"epsilon": 0.1, "sigma": "sqrt(1e-5)", "delta": "0.1..0.3"}
    precise, rough = changes("bayes:lasso", "delta", 18, **point), changes("bayes:lasso", "delta", **point)
    assert [x for x, *_ in precise] == pytest.approx([x for x, *_ in rough], rel=1e-9)
    assert [x for x, *_ in rough] == pytest.approx([0.1721, 0.2077], abs=5e-5)


def test_phase_retrieval_learns_nothing_below_one_half():
    """The thresholds 1/2, 1 and 1.13 are those of Barbier and others (2019)."""
    model = bayes("response", response="point(u^2)")
    assert values(model, delta=0.49)["mse"] == 1 > values(model, delta=0.51)["mse"] > 0.98
    assert [x for x, *_ in changes(model, "delta", delta="0.2..2")] == pytest.approx([1, 1.13], abs=2e-3)
    assert "sign" in numerics.solve(model, {"delta": 1.05}, 6).message


def test_a_peak_of_the_curve_is_found_far_out_at_either_end():
    """The values are those of a separate quadrature."""
    wedge = bayes("teacher", link="piecewise(0, u < -1.18, 1, u < 0, 0, u < 1.18, 1)")
    assert values(wedge, 8, delta=200)["error_amp"] == pytest.approx(0.4999592, abs=1e-7)
    assert changes(wedge, "delta", 7, delta="90..400") == [(pytest.approx(262.7374), "hard", "easy")]
    rare = bayes("linear", noise="0.001*point(0) + 0.999*normal(0, 1)")
    assert values(rare, 7, delta=5000) == pytest.approx({"mse": 0, "mse_amp": 1.740557e-4, "excess": 0})
    with pytest.raises(numerics.Undecided):  # it has no information at the start, though it is not even
        values(bayes("teacher", link="piecewise(0, u < -sqrt(log(4)), 1, u < 0, 0, u < sqrt(log(4)), 1)"), delta=100)


def test_exact_recovery_counts_the_continuous_weights_of_each_eigenvalue():
    def mse(signal, delta):
        return values(bayes("linear", noise="point(0)", covariance="[1, 2]", signal=signal), 6, delta=delta)["mse"]

    sparse = "(1 - 1/(1 + Lambda))*point(0) + 1/(1 + Lambda)*normal(0, 1)"
    assert mse(sparse, 0.41) > 0 == mse(sparse, 0.42)
    assert mse("normal(0, abs(Lambda - 1))", 0.45) > 0 == mse("normal(0, abs(Lambda - 1))", 0.55)


def test_an_even_link_is_seen_in_pieces():
    assert values(bayes("teacher", link="piecewise(1, u < -1, 0, u < 1, 1)"), delta=0.5)["mse"] == 1


def over_a_grid(density, lower, upper, noise, count=4001):
    """mmse and Fisher's information, for a density that is smooth between the ends or has a corner at 0."""
    x = np.linspace(lower, upper, count)
    y = np.linspace(lower - 9 * noise**0.5, upper + 9 * noise**0.5, 1501)[:, None]
    joint = density(x) * stats.norm.pdf(y, x, noise**0.5)
    mass, first, second = (integrate.simpson(joint * x**k, x=x) for k in range(3))
    mmse = np.trapezoid(second - first**2 / mass, y[:, 0])
    return mmse, (noise - mmse) / noise**2


@pytest.mark.parametrize(
    ("law", "frozen", "ends"),
    [("laplace(0, 0.5)", stats.laplace(0, 0.5), (-12, 12)), ("uniform(-1, 2)", stats.uniform(-1, 3), (-1, 2))],
)
def test_other_laws_as_the_prior_and_as_the_noise(law, frozen, ends):
    mse = values(bayes("linear", signal=law, noise="normal(0, 0.5)"), delta=1.5)["mse"]
    assert over_a_grid(frozen.pdf, *ends, (0.25 + mse) / 1.5)[0] == pytest.approx(mse, rel=1e-7)
    mse = values(bayes("linear", noise=law), delta=1.5)["mse"]
    assert 1 / (1 + 1.5 * over_a_grid(frozen.pdf, *ends, mse)[1]) == pytest.approx(mse, rel=1e-7)


@pytest.mark.parametrize(
    ("response", "likelihood", "outcomes"),
    [
        ("poisson(exp(u/2))", lambda y, u: stats.poisson.pmf(y, np.exp(u / 2)), np.arange(250.0)),
        ("normal(tanh(u), 0.3)", lambda y, u: stats.norm.pdf(y, np.tanh(u), 0.3), np.arange(-4, 4, 0.1)),
        (
            "bernoulli(sigmoid(2*u + 1))",
            lambda y, u: stats.bernoulli.pmf(y, 1 / (1 + np.exp(-2 * u - 1))),
            np.arange(2.0),
        ),
    ],
)
def test_a_response_against_a_plain_triple_sum(response, likelihood, outcomes):
    unknown = values(bayes("response", response=response), delta=2)["mse"]
    z = np.linspace(-8, 8, 81)
    weights = stats.norm.pdf(z) * 0.2
    found = likelihood(outcomes[:, None, None], (1 - unknown) ** 0.5 * z[:, None] + unknown**0.5 * z)
    mass, slope = found @ weights, found @ (weights * z) / unknown**0.5
    information = np.ptp(outcomes[:2]) * (slope**2 / np.maximum(mass, 1e-300)).sum(axis=0) @ weights
    assert 1 / (1 + 2 * information) == pytest.approx(unknown, rel=1e-8)


def test_equal_data_typed_in_different_ways_give_equal_errors():
    def mse(kind, **keys):
        return values(bayes(kind, signal=SPARSE, **keys), delta=0.7)["mse"]

    assert mse("response", response="normal(2*u, 0.4)") == pytest.approx(
        mse("linear", noise="normal(0, 0.2)"), rel=2e-9
    )
    assert mse("linear", noise="point(0)", unobserved="0.04") == pytest.approx(mse("linear", noise="normal(0, 0.2)"))
    assert mse("teacher", link="Phi(2*u)") == pytest.approx(
        mse("response", response="point(sign(u))", unobserved="1/4")
    )
    listed = mse("linear", noise="normal(0, 0.2)", covariance="[1, 2, 2, 3, 4]")
    blocks = "0.2*point(1) + 0.4*point(2) + 0.2*point(3) + 0.2*point(sqrt(16) + 0*sqrt(2)/7)"
    assert listed == pytest.approx(mse("linear", noise="normal(0, 0.2)", covariance=blocks))


def test_the_explicit_integrals_agree_with_the_quadrature_and_are_certified():
    model = bayes("teacher", link="0.1 + 0.8*step(u - 0.2)", signal="0.6*point(0) + 0.4*normal(1, 0.5)")
    proved = numerics.solve(model, {"delta": 1.5}, 20, certify=True)
    assert proved.certified and proved.scope == "optimum"
    assert {name: float(x) for name, x in proved.values.items()} == pytest.approx(values(model, delta=1.5), rel=2e-10)


def test_an_error_too_small_for_float64_keeps_its_digits():
    """For ±1 and a large q̂, mmse is about √(π/2q̂)·exp(-q̂/2)."""
    found = numerics.solve(bayes("linear", signal=BINARY, noise="normal(0, 0.01)"), {"delta": 1})["mse"]
    assert float(found.context.log(found)) == pytest.approx(math.log(math.pi / 2e4) / 2 - 5000, abs=1e-3)


@pytest.mark.parametrize("covariance", ["point(1)", "ar1(0.7)", "marchenko_pastur(2)", "uniform(0.5, 3)"])
def test_tuned_ridge_regression_is_optimal_for_a_normal_prior(covariance):
    data = {"kind": "linear", "noise": "normal(0, 0.7)", "covariance": covariance}
    ridge = derive.scalarize(derive.Estimator("t^2/2", "lambda*w^2/2", data))
    best = numerics.solve(ridge, {"delta": 0.8, "lambda": 0.49}, 20)
    least = numerics.solve(derive.bayes(ridge), {"delta": 0.8}, 20)
    assert [least.written(name) for name in ("mse", "excess")] == [best.written(name) for name in ("mse", "excess")]


@pytest.mark.parametrize("name", ["lasso", "huber", "box-relaxation", "ls-svm", "soft-svm", "logistic-mixture"])
def test_no_estimator_beats_the_bayes_error(name):
    model, generator = derive.load(name), np.random.default_rng(len(name))
    ranges = {p.name: (0.05, 0.6) if p.domain.end == 1 else (0.6, 3) for p in model.parameters}
    points = {key: generator.uniform(*ends, 5).round(3) for key, ends in ranges.items()}
    least, output = derive.bayes(model), "mse" if "mse" in model.outputs else "error"
    floor = numerics.sweep(least, {p.name: points[p.name] for p in least.parameters})[output]
    assert (numerics.sweep(model, points)[output] > floor).all()


@pytest.mark.parametrize(
    ("kind", "keys", "point"),
    [
        ("linear", {"signal": BINARY, "noise": "student(3, 0, 1)", "covariance": "point(1)/2 + point(4)/2"}, {}),
        ("teacher", {"link": "0.05 + 0.8*sigmoid(4*u)", "signal": "uniform(-1, 2)"}, {}),
        ("response", {"response": "poisson(exp(u))", "signal": SPARSE}, {}),
        ("mixture", {"signal": "laplace(0, sqrt(Lambda))", "covariance": "[1, 2, 3, 5]"}, {"mu": 2, "pi1": 0.3}),
    ],
)
@pytest.mark.sweep(one_in=12)
@pytest.mark.long
def test_message_passing_reaches_the_predicted_error(kind, keys, point):
    run = numerics.simulate(bayes(kind, **keys), {"delta": 1.2, **point}, features=300, trials=6, digits=6)
    for name, estimate in run.values.items():
        assert abs(estimate.mean - estimate.theory) < 4 * estimate.stderr + 0.03 * estimate.theory, name


def test_in_the_hard_phase_only_message_passings_error_is_simulated():
    run = numerics.simulate(
        "bayes:lasso", {"delta": 0.12, "epsilon": 0.1, "sigma": 0}, features=600, trials=6, digits=6
    )
    assert math.isnan(run["mse"].mean) and run["mse_amp"].mean == pytest.approx(float(run["mse_amp"].theory), rel=0.15)


def test_a_parameter_is_solved_for_and_tuned():
    point = {"epsilon": 0.1, "sigma": 0.1}
    delta = numerics.solve_for("bayes:lasso", "delta", {**point, "mse": 0.01}, 8).written("delta")
    assert values("bayes:lasso", delta=delta, **point)["mse"] == pytest.approx(0.01, rel=2e-7)
    model = bayes("linear", "a = '(0, 1)'", signal="a*point(0) + (1 - a)*point(1)", noise="normal(0, 1)")
    assert float(numerics.optimize(model, {"a": "0.2..0.9", "delta": 1}, 6, maximize="mse")["a"]) == pytest.approx(0.5)
    with pytest.raises(numerics.Undecided, match="jump"):
        numerics.solve_for("bayes:lasso", "delta", {"epsilon": 0.1, "sigma": 0.003, "mse": 0.01})


def test_a_formula_in_the_outputs_is_a_column():
    table = numerics.sweep("bayes:lasso", {"delta": [0.4, 0.6], "epsilon": 0.1, "sigma": 0.2}, 6)
    assert table["log(mse)/epsilon"].astype(float) == pytest.approx(10 * np.log(table["mse"].astype(float)), rel=1e-5)


def test_a_mixtures_error_is_a_plain_formula():
    """With a normal prior, Q = μ⁴/(μ² + 1/δ)."""
    least = numerics.solve("bayes:soft-svm", {"delta": 2, "mu": 1}, 20, certify=True)
    assert float(least["error"]) == pytest.approx(stats.norm.sf(1.5**-0.5), rel=1e-14)
    assert values("bayes:soft-svm", delta=2, mu=0, pi1=0.7)["error"] == 0.3


def test_a_shifted_teachers_error_against_quadrature():
    found = values(bayes("teacher", link="sigmoid(3*u + 1)"), delta=2)
    deviation, width = (1 - found["excess"]) ** 0.5, found["excess"] ** 0.5

    def belief(fit):
        return integrate.quad(lambda z: stats.norm.pdf(z) / (1 + math.exp(-3 * (fit + width * z) - 1)), -9, 9)[0]

    turn = optimize.brentq(lambda z: belief(deviation * z) - 0.5, -3, 3)
    parts = ((belief, -8, turn), (lambda fit: 1 - belief(fit), turn, 8))
    expected = sum(
        integrate.fixed_quad(np.vectorize(lambda z, f=f: f(deviation * z) * stats.norm.pdf(z)), a, b, n=30)[0]
        for f, a, b in parts
    )
    assert found["error"] == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("export bayes:lasso -o solver.py", "several roots"),
        ("verify bayes:lasso mse<1 delta=1 epsilon=0.1", "several roots"),
        ("expand bayes:lasso mse --at delta=inf", "several roots"),
        ("formula bayes:lasso mse", "several roots"),
        ("solve bayes:random-features psi1=1 psi2=1", "random features"),
        ("solve bayes:l1-threshold delta=0.5", "no data model"),
    ],
)
def test_a_command_that_a_bayes_model_lacks_is_refused_with_the_reason(run, line, says, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run(line)
    assert result.status == 2 and says in result.err


@pytest.mark.parametrize(
    ("kind", "keys", "says"),
    [
        ("linear", {"signal": SPARSE, "noise": "point(0)", "covariance": "ar1(0.5)"}, "diagonal"),
        ("linear", {"signal": "point(1)", "noise": "normal(0, 1)"}, "nothing to learn"),
        ("response", {"response": "point(max(0, u))"}, "not derived"),
        ("teacher", {"link": "1/2"}, "does not depend on u"),
    ],
)
def test_data_without_a_derived_posterior_are_refused(kind, keys, says):
    with pytest.raises(derive.InputError, match=says):
        bayes(kind, **keys)


def test_the_theorem_says_what_it_rests_on():
    assert "is a theorem" in " ".join(numerics.show("bayes:lasso", theorem=True).split())
    assert "replica prediction" in " ".join(numerics.show("bayes:poisson-regression", theorem=True).split())
