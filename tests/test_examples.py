"""The examples in the docstrings and in examples/."""

import doctest
import inspect
import math
import re
import runpy

import pytest
from helpers.paths import EXAMPLES

import derive
import numerics

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

PUBLIC = {name: getattr(package, name) for package in (derive, numerics) for name in package.__all__}
PRINTED = {
    "double_descent": "peaks at 3.0 features",  # where there are as many features as samples
    "lasso_against_bayes": "easy turns hard at delta = 0.19",
    "own_covariance": "best lambda: ",
    "papers": "robust_error",
    "proved_claim": "the claim is proved",
    "quantile_coverage": "delta for 89%: ",
    "relu_network": "order 2: 16\nthe sup error is between 0.0",
    "short_paper": "which proves error < 0.",
    "tuned_penalties": "0.4000",  # ridge regression's best penalty is sigma^2/r^2
}
POINTS = {
    "basis-pursuit": {"delta": 0.3, "epsilon": 0.3},
    "cost-sensitive-svm": {"delta": 2, "mu": 1.5, "pi1": 0.8, "lambda": 1, "c": 3, "v": 2},
    "heavy-tails": {"delta": 3, "k": 1, "lambda": 0.5, "epsilon": 0.2},
    "logistic-features": {"psi1": 1.5, "psi2": 3, "lambda": 0.1},
    "nonnegative-least-squares": {"delta": 1, "epsilon": 0.2, "sigma": 0.3, "lambda": 0.1},
    "quantile-regression": {"delta": 4, "alpha": 0.9, "lambda": 0.01},
    "smooth-hinge": {"delta": 2},
    "ten-classes": {"delta": 3, "mu": 3, "lambda": 1},
}


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if inspect.isfunction(value)])
def test_a_public_function_documents_its_arguments_result_and_errors(name):
    text, arguments = inspect.getdoc(PUBLIC[name]), list(inspect.signature(PUBLIC[name]).parameters)
    assert re.findall(r"^    ([a-z_]+): ", text, re.MULTILINE) == arguments
    assert all(part in text for part in ("Returns:", ">>>", *["Raises:"] * bool(arguments)))


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if ">>>" in value.__doc__])
def test_a_docstrings_example_runs(name):
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, dict(PUBLIC), name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


@pytest.mark.parametrize(
    "script",
    [
        pytest.param(path, id=path.stem, marks=[pytest.mark.long] * (path.stem == "short_paper"))
        for path in sorted(EXAMPLES.glob("*.py"))
    ],
)
def test_a_script_prints_its_answer(script, capsys):
    runpy.run_path(str(script))
    assert PRINTED[script.stem] in capsys.readouterr().out


@pytest.mark.parametrize("model", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.stem)
@pytest.mark.sweep(one_in=9)
def test_a_model_file_agrees_with_its_simulation(model):
    for name, estimate in numerics.simulate(model, POINTS[model.stem], features=150, trials=10).values.items():
        allowed = 4 * estimate.stderr + 0.01 * abs(estimate.theory) + 1e-9
        assert estimate.theory == math.inf or abs(estimate.mean - estimate.theory) < allowed, name
