"""Claims on boxes that span the boundary of recovery, of collapse or of interpolation."""

import copy

import pytest
import sympy as sp

import derive
import numerics
from derive.formulas.trees import constant_term
from numerics.proofs.certificate import judge_for
from numerics.solvers.cells.guessing import Guesser
from numerics.solvers.cells.sizes import SizeSearch
from numerics.solvers.point import stored_form


def exact_fit(nonzero, penalty="|w|", more=""):
    return (
        f'[estimator]\nsubject_to = "t == 0"\npenalty = "{penalty}"\n{more}\n[data]\nkind = "linear"\n'
        f'signal = "(1 - epsilon)*point(0) + epsilon*{nonzero}"\nnoise = "point(0)"\n[parameters]\nepsilon = "(0, 1)"\n'
    )


def absolute_loss(outliers, more=""):
    return (
        f'[estimator]\nloss = "|t|"\n{more}\n[data]\nkind = "linear"\n'
        f'noise = "(1 - epsilon)*point(0) + epsilon*{outliers}"\n[parameters]\nepsilon = "(0, 1)"\n'
    )


def classifier(loss, penalty, more=""):
    return (
        f'[estimator]\nloss = "{loss}"\npenalty = "{penalty}"\nintercept = true\n[data]\nkind = "mixture"\n{more}\n'
        '[parameters]\nlambda = "(0, inf)"\n'
    )


HINGE = "max(0, 1 - t)"
POSITIVE = 'constraint = "w >= 0"'
TWO_EIGENVALUES = 'covariance = "0.5*point(1) + 0.5*point(2)"'


@pytest.fixture
def load(tmp_path):
    def loaded(source):
        (tmp_path / "own.toml").write_text(source)
        return derive.load(tmp_path / "own.toml" if "\n" in source else source)

    return loaded


def values_of(text):
    return dict(word.split("=") for word in text.split())


def routes_of(result):
    routes = (cell["route"] for cell in result.certificate["cells"])
    return {route if isinstance(route, str) else route[0] for route in routes}


@pytest.mark.parametrize(
    ("source", "point"),
    [
        pytest.param(exact_fit("normal(0, 1)"), "delta=0.3 epsilon=0.1", id="normal"),
        pytest.param(exact_fit("point(1)"), "delta=0.32 epsilon=0.1", id="atom"),
        pytest.param(exact_fit("laplace(0, 1)"), "delta=0.3 epsilon=0.1", id="laplace"),
        pytest.param(exact_fit("normal(1, 1)", "|w| + w^2/4"), "delta=0.35 epsilon=0.1", id="elastic net"),
        pytest.param(exact_fit("point(1)", more=POSITIVE), "delta=0.23 epsilon=0.1", id="nonnegative"),
        pytest.param(exact_fit("point(1)", "w^2", POSITIVE), "delta=0.5 epsilon=0.1", id="by constraints"),
        pytest.param(exact_fit("uniform(0, 1)", "w^2", POSITIVE), "delta=0.5 epsilon=0.1", id="density at an edge"),
        pytest.param(absolute_loss("normal(1, 1)", "intercept = true"), "delta=2 epsilon=0.2", id="outliers"),
        pytest.param(classifier(HINGE, "lambda*|w|"), "delta=2 mu=0.6 pi1=0.6 lambda=0.5", id="l1-svm"),
        pytest.param(
            classifier(f"{HINGE} + {HINGE}^2", "lambda*w^2", TWO_EIGENVALUES),
            "delta=2 mu=0.1 pi1=0.1 lambda=1",
            id="covariance",
        ),
        ("soft-svm", "delta=3 mu=0.1 pi1=0.7 tau=1"),
        ("adversarial-logistic", "delta=2 mu=1 lambda=1 radius=1"),
        ("sqrt-lasso", "delta=0.5 lambda=0.9 epsilon=0.1 sigma=0.2"),
    ],
)
def test_the_slice_at_which_the_rise_changes_sign_has_the_models_outputs(load, source, point):
    model = load(source)
    given = {p.name: p.default for p in model.parameters} | {k: sp.Rational(x) for k, x in values_of(point).items()}
    solution = numerics.solve(model, given, digits=8)
    cell = {name: (constant_term(value),) * 2 for name, value in given.items()}
    _, stored = stored_form(model, with_crossings=True)
    guesser = Guesser(model, {}, 64)
    searches = (SizeSearch(slices, n, (), cell, guesser) for n, slices in enumerate(stored.slices))
    method = next(method for search in searches for method in search.methods())
    near = (f"abs({name} - ({solution[name]})) <= abs({solution[name]})/100 + 1e-6" for name in model.outputs)
    assert judge_for(stored, " and ".join(near)).judge(cell, method, 64, guesser).holds


@pytest.mark.parametrize(
    ("source", "output", "box", "worst"),
    [
        ("lasso", "mse", "delta=0.32..0.5 lambda=0+ epsilon=0.1 sigma=0", "delta=0.32"),
        ("lasso", "mse", "delta=0.32..2 lambda=0+ epsilon=0.1 sigma=0", "delta=0.32"),
        (exact_fit("point(1)"), "mse", "delta=0.325..0.4 epsilon=0.1", "delta=0.325"),
        (exact_fit("uniform(0, 1)"), "1 - rho", "delta=0.33 epsilon=0.09..0.11", "epsilon=0.11"),
        (exact_fit("point(1)", "w^2", POSITIVE), "mse", "delta=0.53..0.6 epsilon=0.1", "delta=0.53"),
        (absolute_loss("normal(0, 1)"), "mse", "delta=2 epsilon=0.1..0.22", "epsilon=0.22"),
        (classifier(HINGE, "lambda*|w|"), "q", "delta=2 mu=0.6 pi1=0.6 lambda=1.9..2.4", "lambda=1.9"),
        ("soft-svm", "q0", "delta=4..30 mu=0.1 pi1=0.7 tau=1", "delta=4"),
        ("sqrt-lasso", "selected", "delta=0.5 lambda=0.6..0.9 epsilon=0.1 sigma=0.2", None),
    ],
    ids=["normal", "two limits", "atom", "epsilon", "by constraints", "outliers", "l1-svm", "svm", "interpolation"],
)
def test_a_bound_is_proved_across_a_boundary_only_if_it_is_true(load, source, output, box, worst):
    model = load(source)
    ranges = values_of(box)
    most = 0.5  # an interpolating fit has as many weights as samples
    if worst is not None:
        most = float(numerics.tabulate(model, ranges | values_of(worst), columns=[output]).tables[0][output].item())
    proof = numerics.verify(model, f"{output} < {most * 1.02}", ranges)
    assert proof and numerics.check(proof.certificate), proof.message
    assert routes_of(proof) & {"slices", "handover"}
    false = f"{output} < {most * 0.999}"
    assert numerics.verify(model, false, ranges).verdict == "refuted"
    assert not numerics.check({**proof.certificate, "claim": false})


def test_a_claim_that_fails_only_next_to_the_boundary_is_refuted(load):
    """The threshold is 0.32879, and the error at 0.328 is 2.6e-6."""
    model = load(exact_fit("normal(0, 1)"))
    box = {"delta": "0.32..0.34", "epsilon": "0.1"}
    assert numerics.verify(model, "mse < 1e-6 + 100*(delta - 0.328)^2", box).verdict == "refuted"
    assert numerics.verify(model, "mse < 4e-6 + 100*(delta - 0.328)^2", box).verdict == "proved"


def test_what_is_undefined_or_false_beyond_the_boundary_is_not_proved(load):
    model = load(exact_fit("point(1)"))
    box = {"delta": "0.3287..0.3289", "epsilon": "0.1"}
    proof = numerics.verify(model, "0 <= mse < 1", box)
    assert proof and routes_of(proof) == {"slices"}
    for claim in ("mse > 0", "V < 10", "mse < 0.001", "diff(mse, delta) < 1"):
        assert not numerics.check({**proof.certificate, "claim": claim})


def test_sizes_that_do_not_bracket_the_fit_prove_nothing(load):
    proof = numerics.verify(load(exact_fit("point(1)")), "mse < 1", {"delta": "0.3287..0.3289", "epsilon": "0.1"})
    (cell,) = proof.certificate["cells"]
    name, number, _, upper = cell["route"]
    for lower_size, upper_size in (("0", "0.05"), ("0.05", upper), (upper, upper), ("-1", upper), ("0", "inf")):
        forged = copy.deepcopy(proof.certificate)
        forged["cells"][0]["route"] = [name, number, lower_size, upper_size]
        assert not numerics.check(forged)


def test_a_boundary_with_no_crossing_is_named(load):
    model = load(absolute_loss("student(3, 0, 1)"))
    result = numerics.verify(model, "mse < 9", {"delta": "1.2..9", "epsilon": "0.1"}, timeout=8)
    assert result.verdict == "undecided" and "crosses into the recovered phase" in result.message
