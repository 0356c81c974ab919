"""The audit's finite fits and linear programs are right, and they notice an engine that is wrong."""

import json
import math

import numpy as np
import pytest
from audits.__main__ import main
from audits.datasets import draw_data
from audits.documents import is_limit, names_used
from audits.engine import Answer, Status
from audits.existence import judge_existence
from audits.fits import check_fits, check_wrong_delta
from audits.formulas import evaluate
from audits.generator import random_case
from audits.records import Verdict
from audits.runs import FAULTS, describe
from audits.sampling import Sampler, estimates
from audits.trials import Outcome, cost_of, fitted
from audits.values import COARSE, PRECISE, claims_of, judge_values
from scipy import optimize

NOISY = {"kind": "linear", "noise": "normal(0, 1)"}
NOISELESS = {"kind": "linear", "noise": "point(0)"}
SPARSE = NOISELESS | {"signal": "[0, 0, 0, 0, 1]"}
COIN = {"kind": "teacher", "link": "1/2"}
RIDGE = {"loss": "t^2/2", "penalty": "w^2/2"}


def sampler(estimator, data, outputs=(), **point):
    document = {"estimator": estimator, "data": data, "definitions": {}, "outputs": dict(outputs)}
    return Sampler(document, point, np.random.default_rng(0))


def test_the_generator_reaches_the_whole_language():
    cases = [random_case(seed) for seed in range(1000)]
    laws = "point normal laplace uniform cauchy student bernoulli poisson ar1 marchenko_pastur Lambda delta"
    kinds = "mixture teacher linear response classes"
    assert set(f"{laws} {kinds}".split()) <= names_used([case.document["data"] for case in cases])
    assert {"norm", "softplus", "exp", "huber", "score"} <= names_used([case.document["estimator"] for case in cases])
    keys = {key for case in cases for section in ("estimator", "data") for key in case.document[section]}
    assert {"constraint", "subject_to", "intercept", "outer", "blocks", "unobserved", "features"} <= keys
    assert any(is_limit(point) for case in cases for point in case.points)


def test_no_step_from_a_fit_lowers_the_cost_as_it_is_typed():
    random = np.random.default_rng(0)
    tried = 0
    for seed in range(150):
        document, points = random_case(seed)
        estimator = document["estimator"]
        if document["data"]["kind"] == "classes" or estimator.keys() & {"constraint", "subject_to"}:
            continue
        values = {name: evaluate(value, {}) for name, value in (points[4] | document["definitions"]).items()}
        data = draw_data(document["data"], values, 60, 12, random)
        _, fit = fitted(estimator, data, values)
        if fit.runs_off:
            continue
        tried += 1
        least = cost_of(estimator, data, values, fit)
        for step in 1e-2 * random.standard_normal((20, 13)):
            intercept = fit.intercept + step[0] * estimator.get("intercept", False)
            moved = fit._replace(weights=fit.weights + step[1:], intercept=intercept)
            assert cost_of(estimator, data, values, moved) > least - 1e-7, seed
    assert tried > 80


def test_a_constrained_fit_is_that_of_highs():
    estimator = {"subject_to": "abs(t) <= 1/2", "penalty": "abs(w)", "constraint": "w >= 0"}
    data = draw_data(NOISY, {}, 12, 40, np.random.default_rng(0))
    rows, y = data.matrix, data.arrays["y"]
    reference = optimize.linprog(np.ones(40), np.vstack([rows, -rows]), np.concatenate([y, -y]) + 0.5)
    assert fitted(estimator, data, {})[1].weights == pytest.approx(reference.x, abs=1e-6)


@pytest.mark.parametrize(
    ("estimator", "data", "delta", "outcome"),
    [
        ({"loss": "t^2/2"}, NOISY, "0.8", Outcome.MANY_FITS),
        ({"loss": "abs(t)"}, NOISY, "1.2", Outcome.ONE_FIT),
        ({"subject_to": "t == 0", "penalty": "w^2"}, NOISY, "1.2", Outcome.INFEASIBLE),
        # Cover: random labels can be separated below delta = 2.
        ({"subject_to": "t >= 1", "penalty": "w^2"}, COIN, "1.5", Outcome.ONE_FIT),
        ({"subject_to": "t >= 1", "penalty": "w^2"}, COIN, "2.5", Outcome.INFEASIBLE),
        ({"loss": "softplus(-t)"}, COIN, "1.5", Outcome.MANY_FITS),
        ({"loss": "softplus(-t)"}, COIN, "2.5", Outcome.ONE_FIT),
        ({"loss": "max(0, -t)^2", "constraint": "w >= -1"}, COIN, "1.5", Outcome.MANY_FITS),
        ({"loss": "max(0, -t)^2", "constraint": "w >= -1"}, COIN, "2.5", Outcome.ONE_FIT),
        # Weights that are at least 0, with a fifth of them positive, are the only exact fit above delta = 0.6.
        ({"loss": "t^2/2", "penalty": "max(0, -w)^2"}, SPARSE, "0.5", Outcome.MANY_FITS),
        ({"loss": "t^2/2", "penalty": "max(0, -w)^2"}, SPARSE, "0.8", Outcome.ONE_FIT),
    ],
)
def test_the_linear_programs_know_the_classical_thresholds(estimator, data, delta, outcome):
    assert sampler(estimator, data, delta=delta).trial(100, examine=True).outcome is outcome


def test_matched_fits_give_the_least_squares_error_closely():
    least_squares = sampler({"loss": "t^2/2"}, NOISY, delta="3")
    found = estimates([least_squares.trial(100, examine=False) for _ in range(40)])
    assert found["objective"].mean == pytest.approx(1, abs=0.01)
    plain_error = math.sqrt(2 / 160 / 40)  # the objective is chi-squared, with n - p = 160 degrees of freedom
    assert found["objective"].error < plain_error / 4
    assert found["mse"].mean == pytest.approx(0.5, abs=3 * found["mse"].error)


def test_a_false_want_of_a_solution_is_contradicted():
    infeasible = Answer(Status.NO_SOLUTION, "infeasible")
    vanishing = sampler(RIDGE | {"penalty": "alpha*w^2/2"}, NOISY, delta="1", alpha="0+")
    assert judge_existence(infeasible, vanishing).verdict is Verdict.WRONG
    near = sampler({"subject_to": "t == 0", "penalty": "w^2"}, NOISY, delta="0.96")
    assert judge_existence(infeasible, near).verdict is Verdict.INCONCLUSIVE


def test_an_intercept_that_is_free_must_be_called_so():
    estimator = {"loss": "1 - t", "penalty": "w^2/2", "intercept": True}
    linear = sampler(estimator, {"kind": "mixture"}, delta="2", mu="1", sigma="1", pi1="0.5")
    assert judge_existence(Answer(Status.SOLVED, values={"bias": 0.0}), linear).verdict is Verdict.WRONG
    assert judge_existence(Answer(Status.SOLVED, values={"bias": math.nan}), linear).verdict is Verdict.AGREES
    assert judge_existence(Answer(Status.NO_SOLUTION, "underdetermined"), linear).verdict is Verdict.AGREES


@pytest.mark.parametrize(("selected", "verdict"), [(0.5, Verdict.AGREES), (1.0, Verdict.WRONG)])
def test_a_feature_with_no_variance_is_seen_to_have_no_weight(selected, verdict):
    singular = sampler(RIDGE, NOISY | {"covariance": "[0, 1]"}, {"selected": "E[step(abs(w))]"}, delta="2")
    claims = claims_of({"selected": selected}, {}, is_limit=False)
    assert judge_values(claims, singular, COARSE).verdict is verdict


@pytest.mark.parametrize("seed", [9, 10, 19, 37])
def test_the_engine_agrees_with_finite_fits(seed):
    checks = check_fits(seed).checks
    assert not [describe(seed, check) for check in checks if check.verdict in FAULTS]
    assert sum(check.verdict is Verdict.AGREES for check in checks) >= 6


@pytest.mark.parametrize(("factor", "verdict"), [(1, Verdict.AGREES), (1.1, Verdict.WRONG)])
def test_fits_of_many_classes_judge_the_training_loss(factor, verdict):
    """With no penalty it is (K - 1)(1 - 1/delta)/(2K + 2mu²·E[1/Lambda]), for orthogonal means and an intercept."""
    estimator = {"loss": "square", "penalty": "alpha*w^2/2", "intercept": True}
    data = {"kind": "classes", "classes": 4, "means": "orthogonal", "covariance": "[1/4, 2]"}
    fits = sampler(estimator, data, {"fit": "E[loss]"}, delta="2", mu="2", sigma="1", alpha="1e-6")
    claims = claims_of({"fit": factor * 1.5 / 26}, {}, is_limit=False)
    assert judge_values(claims, fits, PRECISE).verdict is verdict


def test_a_delta_that_is_five_percent_wrong_is_noticed():
    assert [check.verdict for check in check_wrong_delta(20).checks] == [Verdict.WRONG]


def test_a_run_resumes_from_its_records(tmp_path, capsys):
    assert main(["--seeds", "9:10", "--out", str(tmp_path)]) == 0
    assert main(["--seeds", "9:11", "--out", str(tmp_path)]) == 0
    assert "2 seeds" in capsys.readouterr().out
    lines = (tmp_path / "fits" / "records.jsonl").read_text().splitlines()
    assert [json.loads(line)["seed"] for line in lines] == [9, 10]


def test_fits_that_rest_on_a_weight_or_two_convict_no_right_value():
    # 170 fits with 4,000 features give a root mean square weight of 0.0140 ± 0.0007, and those with 400 far less.
    estimator = {"loss": "huber(t, 0.3)", "penalty": "abs(w)"}
    data = {"kind": "linear", "noise": "[-1, 0, 0, 2]", "signal": "0.9*point(0) + 0.1*normal(0, 1)"}
    sparse = sampler(estimator, data, {"size": "norm(w)"}, delta="0.84")
    claims = claims_of({"size": 0.0143}, {}, is_limit=False)
    judgement = judge_values(claims, sparse, PRECISE)
    assert judgement.verdict is Verdict.INCONCLUSIVE
    assert "so few weights" in judgement.detail


@pytest.mark.parametrize("seed", [60370, 60905])
@pytest.mark.long
def test_a_limit_that_rests_on_a_vanishing_share_of_the_weights_is_not_called_wrong(seed):
    verdicts = {check.verdict for check in check_fits(seed).checks}
    assert Verdict.INCONCLUSIVE in verdicts
    assert Verdict.WRONG not in verdicts
