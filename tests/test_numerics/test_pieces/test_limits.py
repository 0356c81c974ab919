"""Every command takes a limit at 0+, and says nothing of the limit that holds only at 0 or only for its parts."""

import pytest
from helpers.estimators import scalarized

import derive
import numerics
from derive import InputError


def test_the_boundary_at_a_vanishing_penalty_is_that_of_interpolation():
    (row,) = numerics.boundary("ridge-regression", "delta", {"lambda": "0+", "sigma": 0.5})
    assert [(float(x.value), x.below, x.above) for x in row.boundaries] == [(1, "interpolating", "regular")]


def test_the_ridgeless_risk_has_its_known_target_optimum_and_pole():
    """Below delta = 1, mse = 1 - delta + sigma^2 delta/(1 - delta)."""
    limit = {"lambda": "0+"}
    found = numerics.solve_for("ridge-regression", "sigma", {**limit, "delta": 0.5, "mse": 0.75})
    assert found.written("sigma") == "0.500000000000000"
    best = numerics.optimize("ridge-regression", {**limit, "delta": "0.1..0.9", "sigma": 0.25}, minimize="mse")
    assert (best.written("delta"), best.written("mse")) == ("0.750000000000000", "0.437500000000000")
    series = numerics.expand("ridge-regression", "mse", "delta=1-", {**limit, "sigma": 0.5}, terms=3)
    assert [(term.power, float(term.value)) for term in series.terms] == [(-1, 0.25), (0, -0.25), (1, 1)]


@pytest.mark.parametrize(
    ("claim", "box", "verdict"),
    [
        ("mse < 1", {"delta": "0.1..0.7"}, "proved"),
        ("mse < 0.8", {"delta": "0.1..0.7"}, "refuted"),
        ("mse < 1", {"delta": "2..3"}, "proved"),
        ("diff(mse, delta) < 0", {"delta": "0.1..0.4"}, "proved"),
        # Each of these holds on both sides, or is not derived, and the other side's model must not refute it.
        ("mse > 0", {"delta": "0.5..3"}, "undecided"),
        ("mse > 0", {"delta": "0.1..1.5"}, "undecided"),
        ("diff(mse, lambda) < 0", {"delta": 2}, "undecided"),
        ("mse < 1", {"delta": 0.5, "sigma": "0..0.5"}, "undecided"),
    ],
)
def test_a_claim_at_a_vanishing_penalty_is_about_the_limit(claim, box, verdict):
    result = numerics.verify("ridge-regression", claim, {"lambda": "0+", "sigma": 0.5, **box}, timeout=20)
    assert result.verdict == verdict
    if verdict != "undecided":
        checked = numerics.check(result)
        assert checked.valid and "lambda = 0+" in checked.model


def test_a_theorem_at_a_vanishing_penalty_never_says_that_there_is_no_solution():
    both = numerics.show("lasso", {"lambda": "0+"}, theorem=True)
    assert "no solution" not in both and both.count("Theorem") == 2 and "sigma > 0" in both
    one = numerics.show("lasso", {"lambda": "0+", "delta": 0.5}, theorem=True)
    assert one.count("Theorem") == 1 and "subject to" in one


def test_a_simulation_at_a_vanishing_penalty_fits_the_interpolator_of_least_penalty():
    point = {"lambda": "0+", "delta": 0.5, "epsilon": 0.1, "sigma": 0.2}
    run = numerics.simulate("lasso", point, features=100, trials=8)
    assert run["selected"].mean == pytest.approx(0.5)  # the fit of least squared norm would select every weight
    assert abs(run["mse"].mean - run["mse"].theory) < 4 * run["mse"].stderr


@pytest.mark.parametrize(
    ("claim", "delta", "verdict"),
    [
        ("step(objective) < 1/2", "0.2..0.5", "undecided"),  # it is 1 for every positive lambda
        ("step(1 - m) < 1/2", "2..3", "undecided"),
        ("objective/lambda < 10", "0.2..0.5", "undecided"),  # it tends to q/2
        ("lambda*V < 1", "0.2..0.5", "undecided"),  # it tends to 1 - delta
        ("2*mse < 1", "0.2..0.5", "refuted"),
        ("step(delta - 1)*mse < 1", "2..3", "proved"),
    ],
)
def test_a_claim_at_a_vanishing_penalty_is_not_judged_by_the_limits_of_its_parts(claim, delta, verdict):
    box = {"lambda": "0+", "sigma": 0.5, "delta": delta}
    assert numerics.verify("ridge-regression", claim, box, timeout=20).verdict == verdict


@pytest.mark.parametrize(("loss", "penalty"), [("t^2/2", "lambda^2*(w - 1)^2"), ("t^2/(2*lambda)", "(w - 1)^2")])
def test_a_limit_from_a_series_is_not_simulated_by_the_cost_at_zero(loss, penalty):
    """The limit is the exact fit nearest to 1. At 0 the first cost has many best fits, and the second is infinite."""
    data = {"kind": "linear", "noise": "normal(0, 0.5)"}
    model = derive.scalarize(derive.Estimator(loss=loss, penalty=penalty, data=data))
    point = {"delta": 0.5, "lambda": "0+"}
    assert float(numerics.solve(model, point, digits=6)["q"]) == pytest.approx(1.25)
    run = numerics.simulate(model, point, features=20, trials=2, digits=6)
    assert run.status == "undecided"
    assert "simulate a small value" in run.message


def test_a_limit_that_is_not_derived_leaves_a_series_undecided():
    given = {"lambda": "0+", "epsilon": 0.1, "sigma": 0}
    assert numerics.expand("lasso", "selected", "delta=inf", given).status == "undecided"


@pytest.mark.parametrize("output", ["mse", "m"])
def test_what_is_said_of_a_derivative_in_one_phase_names_that_phase(run, output):
    """Below delta = 1, m is delta, and mse is stationary at 3/4."""
    result = run(f"optimize ridge-regression --minimize {output} --exact delta lambda=0+ sigma=1/4")
    assert "for the regular phase alone" in " ".join((result.out + result.err).split())


def test_a_corner_at_which_the_output_is_flat_is_still_the_best():
    box = {"lambda": "0+", "delta": "0.1..0.9", "sigma": "0..1"}
    best = numerics.optimize("ridge-regression", box, minimize="mse")
    assert [float(best[name]) for name in ("delta", "sigma", "mse")] == pytest.approx([0.9, 0, 0.1])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"delta": 1, "lambda": "0,0+"}, "both 0 and 0"), ({"delta": 1, "lambda": "0+", "sigma": "0+"}, "two limits")],
)
def test_an_unclear_limit_is_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        numerics.tabulate("ridge-regression", {"sigma": 1} | parameters)


def test_a_limit_has_formulas_in_its_outputs_but_no_multipliers():
    found = numerics.solve("lasso", {"delta": 0.5, "lambda": "0+", "epsilon": 0.1, "sigma": 0.2})
    assert float(found["2*mse"]) == pytest.approx(2 * 0.08402476919)
    with pytest.raises((InputError, numerics.Undecided), match="q_hat"):
        found["q_hat"]


def test_a_limit_is_that_of_the_model_at_another_parameters_closed_end():
    data = {"kind": "linear", "noise": "(1 - c)*normal(0, 1) + c*cauchy(0, 1)"}
    lad = scalarized(loss="|t|", penalty="lambda*w^2", data=data, parameters={"c": "[0, 1)", "lambda": "[0, inf)"})
    limit, value = (numerics.solve(lad, {"delta": 2, "c": 0, "lambda": x}, 6)["objective"] for x in ("0+", 0))
    assert limit == value < 1


def test_a_table_of_limits_takes_further_columns(run):
    table = run("table ridge-regression delta=1/2,2 sigma=1/2 lambda=0+ --columns 2*mse")
    assert table.status == 0 and "1.50000" in table.out and "0.500000" in table.out
    assert run("table lasso delta=1/2,2 epsilon=0.1 sigma=1/2 lambda=0+ --columns q_hat,mse").status == 3
