"""A name that the user declares never clashes with a name that the derivation uses."""

import math

import pytest
from helpers.estimators import LINEAR, scalarized, solved_values
from helpers.wider_models import linear

import derive
import numerics


def test_the_envelope_gives_way_to_a_parameter_named_m():
    derivation = numerics.show(scalarized(loss="huber(t, M)", penalty="|w|", data=LINEAR), format="latex")
    assert r"\tilde{M}''" in derivation and "M'" not in derivation


def test_the_count_of_samples_gives_way_to_a_parameter_named_n():
    assert "n_tilde/p" in numerics.show(scalarized(loss="huber(t, n)", penalty="w^2", data=LINEAR), theorem=True)


def test_the_norm_is_not_mistaken_for_a_parameter_named_as_its_square():
    estimator = scalarized(loss="t^2/2", penalty="N_w*|w|", data=LINEAR, outputs={"o": "N_w*norm(w)"})
    found, q = solved_values(estimator, {"delta": 2, "N_w": 0.7}, ["o", "q"])
    assert found == pytest.approx(0.7 * math.sqrt(q), rel=1e-9)


@pytest.mark.parametrize("name", ["delta_c", pytest.param("mu_c", marks=pytest.mark.long)])
def test_a_parameter_may_have_the_name_of_the_collapse_boundary(name):
    """`svm-collapse` has delta_c = 7.74927 here, whatever the kink."""
    estimator = scalarized(loss=f"max(0, {name} - t)", penalty="w^2", intercept=True)
    table = numerics.sweep(estimator, {"delta": [7.7, 7.8], "mu": 0.3, "pi1": 0.8, name: 100})
    assert list(table.phase) == ["regular", "collapsed"]


def test_a_parameter_may_have_the_name_of_the_separability_threshold():
    """`svm-threshold` has delta_star = 4.84904 here, whatever the margin."""
    estimator = scalarized(subject_to="t >= delta_star", penalty="w^2", intercept=True)
    table = numerics.sweep(estimator, {"delta": [4.8, 4.9], "mu": 1, "pi1": 0.8, "delta_star": 0.7})
    assert list(table.phase) == ["separable", "inseparable"]


def test_outputs_may_use_the_response_the_eigenvalue_and_the_unknowns(typed):
    model = typed(
        '[estimator]\nloss = "t^2/2"\npenalty = "w^2/2"\n[data]\nkind = "linear"\nnoise = "normal(0, 1)"\n'
        'covariance = [1, 3]\n[outputs]\npower = "E[y^2]"\nown = "E[Lambda*w^2] - q + q_hat/(delta*E[t^2])"\n'
    )
    found = numerics.solve(model, {"delta": 2})
    assert [float(found[name]) for name in ("power", "own")] == pytest.approx([3, 1])
    assert list(found.values)[-3:] == ["power", "own", "excess"]


def test_a_declared_name_wins_over_those_of_the_data_models(typed):
    names = ("y", "score", "Lambda", "L", "norm", "uniform", "excess")
    model = typed(
        f'[estimator]\nloss = "t^2/2"\npenalty = "{"*".join(names)}*w^2/2"\n'
        '[data]\nkind = "linear"\nnoise = "normal(0, 1)"\n[parameters]\n'
        + "".join(f'{x} = "(0, inf)"\n' for x in names)
    )
    found = numerics.solve(model, {"delta": 2, **dict.fromkeys(names, 1)}, certify=True)
    assert found.written("mse") == numerics.solve("ridge-regression", {"delta": 2, "lambda": 1}).written("mse")
    assert "Lambda" in derive.scalarize(derive.Estimator("huber(t, y)", "Lambda*|w|", linear())).symbols


def test_a_declared_name_wins_over_a_function_of_the_compiler(typed):
    text = '[parameters]\nhazard = "(0, inf)"\n[outputs]\nexpm1 = "exp(hazard) - 1"\n'
    assert float(numerics.solve(typed(text), {"hazard": "1e-30"})["expm1"]) == pytest.approx(1e-30, rel=1e-14, abs=0)
