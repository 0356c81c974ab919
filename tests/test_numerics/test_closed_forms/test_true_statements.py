"""What is printed about an unusual model is true of that model, and is called a theorem only if it is one."""

import numpy as np
import pytest
import sympy as sp
from helpers.estimators import NOISY, scalarized
from helpers.printed import Reader, is_definition

import numerics
from derive.formulas.declared import Declared
from derive.model.cancelling import cancelled
from derive.theorems.claims import Shown, formulas_in
from derive.theorems.theorem import theorem_of

SPARSE = NOISY | {"signal": "0.8*point(0) + 0.2*point(1)"}
LISTED = NOISY | {"signal": [1, 2, 7, 9, 0, 10]}
LASSO = {"loss": "t^2/2", "penalty": "|w|"}
RIDGE = {"loss": "t^2/2", "penalty": "w^2/2"}
BOX = {"loss": "t^2/2", "penalty": "w^2/2", "constraint": "0 <= w <= B", "parameters": {"B": "(0, inf)"}}


def words(model, **keys):
    return " ".join(numerics.show(model, theorem=True, **keys).split())


def test_a_penalty_with_a_linear_term_shifts_the_law_of_a_weight():
    model = scalarized(loss="t^2/2", penalty="(w - 3)^2/2", data=NOISY | {"signal": "normal(1, 1)"})
    parts = theorem_of(model, {model.symbols["delta"]: sp.Integer(2)}).claims[0].parts
    solution = numerics.solve(model, {"delta": 2}, 6)
    root = {"V": float(solution["V"]), "tau": float(solution["mse"]) ** 0.5}
    reader = Reader(root, None, filter(is_definition, formulas_in(parts)))
    shift, along, spread = (
        reader.given(W0=true, H=normal)(sp.Symbol("W")) for true, normal in ((0, 0), (1, 0), (0, 1))
    )

    random = np.random.default_rng(0)
    x = random.normal(size=(1200, 600)) / 600**0.5
    w0 = random.normal(1, 1, 600)
    w = np.linalg.solve(x.T @ x + np.eye(600), x.T @ (x @ w0 + random.normal(size=1200)) + 3)
    slope, constant = np.polyfit(w0, w, 1)
    assert [shift, along - shift, spread - shift] == pytest.approx([constant, slope, np.std(w - slope * w0)], rel=0.1)


def test_an_eigenvalue_is_no_entry_of_a_covariance_that_is_not_diagonal():
    outputs = {"a": "E[Lambda^2*w^2]", "b": "E[Lambda*w*w0 + w^2]", "c": "E[w^2]/E[Lambda^2]"}
    stated = words(scalarized(**RIDGE, data=NOISY | {"covariance": "ar1(0.5)"}, outputs=outputs))
    assert "Sigma_jj" not in stated
    assert all(part in stated for part in ("dot(w_hat, (Sigma^2) w_hat)", "dot(w_hat, Sigma w0)", "tr(Sigma^2)"))


@pytest.mark.parametrize(
    ("estimator", "data", "mean", "is_proved"),
    [
        (LASSO, SPARSE, "step(w - w0)", False),
        (LASSO, LISTED, "step(w - w0)", False),
        (LASSO, SPARSE, "step(w - w0 - 2)", True),
        (LASSO, NOISY, "step(w - w0)", True),
        (LASSO, NOISY, "y^2*t^2", False),
        (LASSO, NOISY, "y*t", True),
        (LASSO, SPARSE, "(w - 2*w0)^4", False),
        (LASSO, SPARSE, "abs(w)^3 - w^3", False),
        (BOX, SPARSE, "step(w - 1)", False),
        (BOX, SPARSE, "step(w - B/2)", True),
    ],
)
def test_a_mean_that_may_jump_at_an_atom_or_grows_fast_is_a_prediction(estimator, data, mean, is_proved):
    stated = words(scalarized(**estimator, data=data, outputs={"own": f"E[{mean}]"}))
    theorem, _, prediction = stated.partition("Prediction.")
    assert "[own]" in (theorem if is_proved else prediction)


def test_zero_weights_have_half_of_their_ties_as_errors():
    theorem, collapse = words("adversarial-logistic", outputs="error").split("Proposition.")
    assert "= 0 | data)/2 -> 1/2" in collapse
    assert "= 0 | data)" not in theorem


def test_a_list_is_shown_in_full_or_not_at_all():
    assert "list [1, 2, 7, 9, 0, 10]" in words(scalarized(**LASSO, data=LISTED))
    assert "a given list of 13 numbers" in words(scalarized(**LASSO, data=NOISY | {"signal": list(range(13))}))
    law = "0.5*point(0) + " + " + ".join(f"0.1*point({value})" for value in range(1, 6))
    assert "[1/2, 1/10, 1/10, 1/10, 1/10, 1/10]" in words(scalarized(**LASSO, data=NOISY | {"signal": law}))


def test_an_unknown_that_is_a_constant_has_no_equation():
    data = SPARSE | {"noise": "normal(3, 1)", "covariance": [1, 3]}
    model = scalarized(**LASSO, data=data, intercept=True)
    parts = theorem_of(model, {}).claims[0].parts
    assert sum(isinstance(part, Shown) and part.is_numbered for part in parts) == 2
    assert "b_hat -> 3" in words(model)


def test_inseparable_data_rule_out_only_the_classifiers_that_are_fitted():
    keys = {"subject_to": "t >= 1", "penalty": "w^2", "data": {"kind": "mixture"}}
    assert "the data are not separable," in words(scalarized(**keys, intercept=True))
    assert "not separable by a hyperplane through the origin" in words(scalarized(**keys, intercept=False))
    assert "not separable by weights that meet the constraint" in words(scalarized(**keys, constraint="w >= 0"))


def test_a_factor_that_is_0_at_a_closed_end_is_not_cancelled():
    x = sp.Symbol("x", real=True)
    closed = Declared("a", sp.Interval(0, 1))
    opened = Declared("b", sp.Interval.Lopen(0, 1))
    assert cancelled(sp.Eq(closed * opened * (x - 1), 0)) == sp.Eq(closed * (x - 1), 0)


def test_a_formula_says_that_its_phase_needs_a_penalty():
    assert "delta_star = 0 for lambda > 0" in numerics.formula("ridge-regression", "mse", {"delta": "0..1"}).message
    assert "lambda > 0" not in numerics.formula("ridge-regression", "mse", {"lambda": "0..1"}).message


def test_the_numbers_of_a_series_are_tidy(run, tmp_path):
    path = tmp_path / "root.toml"
    path.write_text('[parameters]\nx = "(0, inf)"\n[outputs]\nr = "sqrt(x + 1)"\n')
    assert "1.00*sqrt(x)" in run(f"expand {path} r --at x=inf --digits 3").out
    assert "log(2)" not in run("expand l1-threshold rho --at delta=0 --terms 2").out
