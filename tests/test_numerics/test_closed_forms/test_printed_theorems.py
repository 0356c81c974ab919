"""What a theorem prints, solved as a reader would solve it, gives the model's values, and reads as a paper's does."""

from pathlib import Path

import pytest
import sympy as sp
from helpers.estimators import NOISY, scalarized
from helpers.latex import compiled, needs_latex
from helpers.printed import Reader, independent, is_definition, normal
from scipy import optimize, special

import derive
import numerics
from derive import InputError
from derive.formulas.printing import to_latex
from derive.model.cancelling import cancelled
from derive.theorems.claims import Shown, formulas_in
from derive.theorems.theorem import theorem_of

PURSUIT = str(Path(derive.__file__).parents[1] / "examples" / "basis-pursuit.toml")
MIXTURE = {"delta": 1.5, "mu": 1.2, "sigma": 0.8, "pi1": 0.7}
SPARSE = {"delta": 0.8, "epsilon": 0.2, "sigma": 0.5}


def words(model, values=None, **keys):
    return " ".join(numerics.show(model, values, theorem=True, **keys).split())


def labels(point):
    return independent(G=normal(1500), Y=([1, -1], [point["pi1"], 1 - point["pi1"]]))


def sparse_weights(point):
    nodes, weights = normal(60)
    return independent(H=normal(3000), W0=([0, *nodes], [1 - point["epsilon"], *(point["epsilon"] * weights)]))


def noise(point):
    nodes, weights = normal(60)
    return independent(G=normal(1500), Z=(point["sigma"] * nodes, weights))


def logistic_labels(point):
    values, weights = independent(G=normal(120), S=normal(40), Y=([1, -1], [1, 1]))
    return values, weights * special.expit(values["Y"] * (point["beta0"] + point["gamma"] * values["S"]))


def reader_of(claim, point, law):
    values, weights = law(point)
    shown = [part.formula for part in claim.parts if isinstance(part, Shown) and part.is_numbered]
    definitions = [each for each in formulas_in(claim.parts) if is_definition(each) and each not in shown]
    return Reader(point | values, weights, definitions)


@pytest.mark.parametrize(
    ("name", "point", "law", "unknowns", "start"),
    [
        ("lasso", SPARSE | {"lambda": 0.4}, sparse_weights, (), {"tau": 1, "theta": 1}),
        ("lasso", SPARSE | {"lambda": 0.4}, sparse_weights, ("mse",), {"mse": 0.2, "theta": 1}),
        ("elastic-net", SPARSE | {"lambda1": 0.4, "lambda2": 0.3}, sparse_weights, (), {"tau": 1, "theta": 1}),
        ("ridge-regression", {"delta": 2, "lambda": 0.3, "sigma": 0.5, "r": 2}, noise, (), {"tau": 1, "V": 1}),
        ("lad", {"delta": 2, "lambda": 0.3, "sigma": 0.5, "r": 2}, noise, (), {"tau": 1, "V": 1}),
        ("hard-svm", MIXTURE, labels, (), {"q0": 1, "rho": 0.7, "bias": 0.3}),
        ("soft-svm", MIXTURE | {"tau": 2}, labels, (), {"q0": 0.7, "rho": 0.7, "bias": 0.3, "xi": 3}),
        ("ls-svm", MIXTURE | {"lambda": 0.5}, labels, (), {"m": 0.7, "q": 0.5, "V": 1, "bias": 0.1}),
        ("squared-hinge", MIXTURE | {"lambda": 0.5}, labels, (), {"m": 1, "q": 1, "V": 1, "bias": 0.3}),
        ("adversarial-logistic", MIXTURE | {"lambda": 0.5, "radius": 0.2}, labels, (), {"m": 1, "q": 1, "V": 1}),
        ("logistic-mle", {"kappa": 0.1, "gamma": 1.5, "beta0": 0.5}, logistic_labels, ("alpha", "sigma", "lambda"),
         {"alpha": 1.1, "sigma": 3, "lambda": 0.8, "bias": 0.6}),
    ],
)  # fmt: skip
def test_the_printed_system_gives_the_models_limits(name, point, law, unknowns, start):
    claim = theorem_of(derive.load(name), {}, unknowns=unknowns).claims[0]
    reader = reader_of(claim, point | {"epsilon": point.get("epsilon", 0)}, law)
    shown = [part for part in claim.parts if isinstance(part, Shown)]
    equations = [part.formula for part in shown if part.is_numbered]

    def at(root):
        return reader.given(**dict(zip(start, root, strict=True)))

    def residuals(root):
        return [at(root)(each.lhs - each.rhs) for each in equations]

    root = optimize.least_squares(residuals, list(start.values()), diff_step=0.02, max_nfev=12, xtol=1e-4).x
    solution = numerics.solve(name, point, 6)
    limits = {part.output: at(root)(part.formula.args[1]) for part in shown if part.output}
    assert limits and len(equations) == len(start)
    for output, value in limits.items():
        assert value == pytest.approx(float(solution[output]), rel=0.01), output


@pytest.mark.parametrize(
    ("name", "point", "law", "boundary"),
    [
        ("hard-svm", MIXTURE, labels, "delta_star"),
        ("logistic-mle", {"kappa": 0.1, "gamma": 1.5, "beta0": 0.5}, logistic_labels, "kappa_star"),
        (PURSUIT, {"delta": 0.3, "epsilon": 0.2}, lambda _: independent(G=normal(1500)), "delta_r"),
        ("soft-svm", {"delta": 2, "mu": 0.3, "sigma": 0.9, "pi1": 0.2, "tau": 1}, labels, "delta_c"),
    ],
)
def test_the_printed_optimum_is_the_models_threshold(name, point, law, boundary):
    claim = theorem_of(derive.load(name), {}).claims[-1]
    (stated,) = (part.formula for part in claim.parts if isinstance(part, Shown) and "\\min_" in to_latex(part.formula))
    value = float(numerics.sweep(name, point)[boundary])
    reader = reader_of(claim, point | {boundary: value}, law)
    assert reader(stated.lhs) == pytest.approx(reader(stated.rhs), abs=3e-4)
    assert abs(reader.given(**{boundary: 1.05 * value})(stated.lhs - stated.rhs)) > 3e-3


def test_a_theorem_says_nothing_of_what_its_model_lacks():
    lasso = numerics.show("lasso", format="latex", theorem=True)
    assert r"\begin{theorem}" in lasso and r"\lambda > 0" in lasso
    assert not [word for word in (r"\Lambda", r"\Sigma", "step", r"\hat{b}", "proposition") if word in lasso]
    least_squares = words("ridge-regression", {"lambda": 0})
    assert "delta > 1" in least_squares and "-> sigma^2/(delta - 1)" in least_squares
    interpolator = words("ridge-regression", {"lambda": "0+"}).split("Theorem")[-1]
    assert "r^2*(1 - delta)" in interpolator
    assert "Proposition" not in words("soft-svm", {"pi1": "1/2"})


def test_what_no_theorem_covers_is_a_prediction():
    theorem, prediction = words("lasso").split("Prediction.")
    assert "[selected]" in prediction and "[selected]" not in theorem
    assert "[ber]" in words("box-relaxation") and "Prediction" not in words("box-relaxation")
    features = NOISY | {"features": {"activation": "max(0, u)", "ratio": "2"}}
    assert words(scalarized(loss="|t|", penalty="w^2", data=features)).startswith("Prediction")
    assert words("bayes:poisson-regression").startswith("Prediction")


def test_the_unknowns_and_the_outputs_are_the_users(run, typed):
    line = "show logistic-mle beta0=0 --theorem --unknowns alpha,sigma,lambda --outputs alpha,sigma"
    shown = run(f"{line} --json").json()
    assert "[error]" not in shown["theorem"] and "-> sigma" in shown["theorem"]
    again = typed(shown["model_file"])
    assert [unknown.name for unknown in again.unknowns] == ["alpha", "sigma", "lambda"]
    point = {"kappa": 0.1, "gamma": 2}
    assert float(numerics.solve(again, point, 6)["sigma"]) == pytest.approx(
        float(numerics.solve("logistic-mle", point, 6)["sigma"]), rel=1e-5
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"theorem": True, "unknowns": "selected"}, "choose at most 2 of"),
        ({"theorem": True, "unknowns": "mse,excess"}, "excess fixes no unknown"),
        ({"theorem": True, "outputs": "msee"}, "did you mean 'mse'"),
        ({"theorem": True, "outputs": "mse,"}, "list names"),
        ({"outputs": "mse"}, "add --theorem"),
    ],
)
def test_a_bad_choice_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        numerics.show("lasso", **keys)


def test_no_letter_has_two_meanings():
    names = ("b", "X", "eta", "psi")
    model = scalarized(
        loss="b*|t| + X*t^2",
        penalty="eta*|w| + psi*w^2",
        data=NOISY,
        intercept=True,
        parameters=dict.fromkeys(names, "(0, inf)"),
    )
    symbols = formulas_in(theorem_of(model, {}).claims[0].parts).free_symbols
    assert len(set(map(to_latex, symbols))) == len(symbols)
    assert {f"{name}_tilde" for name in names} <= set(map(str, symbols))


def test_common_factors_are_cancelled_in_the_derivation():
    a, b = sp.symbols("a b", real=True)
    c = sp.Symbol("c", positive=True)
    assert cancelled(sp.Eq(c * a * (a - b) / (1 + b), 0)) == sp.Eq(a * (a - b), 0)
    assert "Outputs" in numerics.show("poisson-regression")  # the sign of an integral is not looked for
    assert "delta_star*(-pi1" not in numerics.show("svm-threshold")


@needs_latex
@pytest.mark.parametrize("own", ["", r"\usepackage{amsthm}\newtheorem{theorem}{Result}"])
def test_the_environments_are_defined_only_if_they_are_not(own, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    body = "".join(numerics.show(name, format="latex", theorem=True) for name in ("lasso", "hard-svm"))
    page = compiled(body, r"\usepackage{amsmath,amssymb}" + own)
    assert ("Result 2" if own else "Theorem 2") in page and "Proposition 1" in page
