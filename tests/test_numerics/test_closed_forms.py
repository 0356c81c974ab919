"""Expansions, formulas, exact optima and theorems."""

import random
import shutil
import subprocess
from fractions import Fraction

import mpmath
import pytest
import sympy as sp

import derive
import numerics
from derive.formulas.special import phi

ESTIMATORS = [model.name for model in derive.models() if not model.origin and model.name != "poisson-regression"]


def by_name(formula):
    return formula.xreplace({x: sp.Symbol(x.name, positive=True) for x in formula.free_symbols})


@pytest.mark.parametrize(
    ("model", "output", "at", "given", "expected"),
    [
        ("lad", "mse", "delta=inf", {"lambda": 0, "epsilon": 0}, "pi*sigma^2/(2*delta)"),
        ("hard-svm", "error", "delta=0", {"pi1": "1/2"}, "1/2 - mu^2/sigma^2*sqrt(delta/(2*pi))"),
        (
            "hard-svm",
            "margin",
            "delta=delta_star-",
            {"mu": 0, "sigma": 1, "pi1": "1/2"},
            "sqrt(2*pi)*(delta_star - delta)/8",
        ),
        ("svm-threshold", "delta_star", "mu=0", {"pi1": "1/2"}, "2 + 4*mu^2/(pi*sigma^2)"),
        ("ridge-regression", "mse", "lambda=0", {"delta": 1}, "sigma^2/(2*sqrt(L))"),
        ("lasso", "selected", "delta=inf", {}, "1 - (1 - epsilon)*L*sqrt(2/(pi*delta))/sigma"),
    ],
)
def test_known_expansions_come_out_in_symbols(model, output, at, given, expected):
    expected = by_name(sp.sympify(expected)).subs(sp.Symbol("L", positive=True), sp.Symbol("lambda", positive=True))
    result = numerics.expand(model, output, at, given, len(sp.Add.make_args(expected)), symbolic=True)
    assert result.status == "solved" and "not proved" in result.message
    assert sp.simplify(by_name(result.formula) - expected) == 0


@pytest.mark.parametrize(
    ("model", "output"),
    [("soft-svm", "error"), ("ls-svm", "error"), ("squared-hinge", "error"), ("logistic-mixture", "error"),
     ("huber", "mse"), ("ridge-regression", "mse"), ("elastic-net", "mse")],
)  # fmt: skip
@pytest.mark.sweep(one_in=2)
def test_coefficients_match_extrapolated_solutions(model, output):
    draws = random.Random(model)
    names = [p.name for p in derive.load(model).parameters if p.name != "delta"]
    point = {name: Fraction(draws.randint(55, 75), 100) + (name == "mu") for name in names}
    first, second = numerics.expand(model, output, "delta=inf", point).terms
    with mpmath.workdps(60):
        deltas = [10**k for k in (8, 10, 12)]
        values = [numerics.solve(model, {**point, "delta": delta}, 40)[output] for delta in deltas]
        powers = [first.power, second.power, 2 * second.power - first.power]
        rows = [[mpmath.mpf(delta) ** (mpmath.mpf(k.numerator) / k.denominator) for k in powers] for delta in deltas]
        fitted = mpmath.lu_solve(rows, values)
    assert [first.value, second.value] == pytest.approx([fitted[0], fitted[1]], rel=1e-5)


def test_a_constant_has_its_equation_and_any_digits():
    result = numerics.expand("soft-svm", "error", "delta=inf", {"mu": 1, "tau": 3}, digits=40)
    with mpmath.workdps(50):
        a = mpmath.findroot(lambda a: mpmath.ncdf(a) - mpmath.npdf(a), 0)
        assert abs(result.terms[1].value - mpmath.npdf(1) / (2 * mpmath.npdf(a))) < 1e-39
    assert result.where and r"\cdots" in result.to_latex()


@pytest.mark.parametrize(
    ("line", "word"), [("box-relaxation ber --at delta=inf", "flat"), ("l1-threshold rho --at delta=0", "logarithm")]
)
def test_no_power_is_fitted_where_there_is_none(line, word, run):
    result = run(f"expand {line} --json").json()
    assert word in result["message"] and not any(term["power"] != "0" for term in result["terms"])


@pytest.mark.parametrize("line", ["lasso mse --at delta", "lasso typo --at delta=inf", "lasso mse --at delta=-3"])
def test_a_bad_request_for_an_expansion(line, run):
    assert run(f"expand {line}").status == 2


def test_a_formula_has_the_value_of_the_derivative():
    point = {"delta": Fraction(3, 2), "lambda": Fraction(1, 3), "sigma": 1, "r": 2}
    result = numerics.formula("ridge-regression", "diff(mse, lambda)")
    formula = result.formula.subs({stated.lhs: stated.rhs for stated in result.where})
    nearby = [numerics.solve("ridge-regression", {**point, "lambda": f"1/3 + {h}"})["mse"] for h in (-1e-5, 1e-5)]
    assert result.is_explicit and sp.count_ops(result.formula) < 15
    value = formula.subs({x: point[x.name] for x in formula.free_symbols})
    assert float(value) == pytest.approx((nearby[1] - nearby[0]) / 2e-5, rel=1e-7)


def test_the_best_penalty_is_a_formula_or_an_equation(run):
    ridge = run("optimize ridge-regression --minimize mse --exact lambda --json").json()
    assert (ridge["formula"], ridge["best"]) == ("sigma^2/r^2", True)
    assert not numerics.best_formula("ridge-regression", "lambda", maximize="mse").is_best
    box = numerics.best_formula("box-relaxation", "sigma", minimize="mse")
    assert not box.is_best and "stationary" in box.message


def test_a_column_is_any_formula(run):
    point = {"delta": 2, "mu": 1, "tau": 1}
    row = run("table soft-svm delta=2 mu=1 tau=1 --format csv --columns", "diff(error,delta),1-error").out.splitlines()[
        1
    ]
    errors = [numerics.solve("soft-svm", {**point, "delta": delta})["error"] for delta in (1.9999, 2, 2.0001)]
    for expected in ((errors[2] - errors[0]) / 2e-4, 1 - errors[1]):
        assert any(float(x) == pytest.approx(expected, rel=1e-5) for x in row.split(",") if x[-1:].isdigit())


def test_a_solution_gives_unknowns_and_boundaries():
    lasso = numerics.solve("lasso", {"delta": 2, "lambda": 1, "epsilon": 0.1})
    assert lasso["V_hat"] == pytest.approx(2 / (1 + lasso["V"]))
    assert numerics.solve("hard-svm", {"delta": 1, "mu": 0})["delta_star"] == pytest.approx(2)


@pytest.mark.parametrize(("line", "count"), [("lasso", 2), ("huber lambda=0", 2), ("logistic-mle beta0=0", 3)])
def test_a_theorem_has_the_literatures_number_of_equations(line, count, run):
    assert len(run(f"show {line} --theorem --json").json()["equations"]) == count


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.sweep(one_in=3)
def test_a_theorem_read_back_gives_the_same_outputs(name, typed):
    usual = {"delta": 0.4 if name == "l1-threshold" else 1.7, "kappa": 0.1, "epsilon": 0.2, "pi1": 0.65, "mu": 1.2}
    usual["mu"] = 0.1 if name == "svm-collapse" else usual["mu"]
    point = {p.name: usual.get(p.name, 0.8) for p in derive.load(name).parameters}
    again = numerics.solve(typed(numerics.show(name, format="toml", theorem=True)), point)
    for output, value in numerics.solve(name, point).values.items():
        assert again[output] == pytest.approx(value, rel=1e-13), output


def test_a_typed_prox_is_the_soft_threshold(typed):
    text = '[parameters]\na = "(0, inf)"\n[outputs]\ny = "E[prox(|z|, z, 2*G, a)^2]"\nw = "2*E[max(0, 2*G - a)^2]"'
    solution = numerics.solve(typed(text), {"a": 0.7})
    assert solution["y"] == pytest.approx(solution["w"], rel=1e-14)


@pytest.mark.parametrize("line", ["solve lasso delta=1 lambda=1 epsilon=0.1", "table bayes-error mu=1", "models",
                                  "show lasso", "formula ridge-regression mse"])  # fmt: skip
def test_only_a_theorem_is_written_as_a_model_file(line, run, tmp_path):
    assert run(line, "-o", tmp_path / "out.toml").status == 2 and not list(tmp_path.iterdir())


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
@pytest.mark.parametrize("theorem", [False, True])
@pytest.mark.long
def test_every_display_fits_a_plain_article(theorem, tmp_path):
    body = "\n\\clearpage\n".join(numerics.show(model, format="latex", theorem=theorem) for model in derive.models())
    opening = r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}"
    (tmp_path / "all.tex").write_text(f"{opening}\n{body}\n\\end{{document}}\n")
    result = subprocess.run(["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, capture_output=True, input=b"")
    log = result.stdout.decode(errors="replace")
    assert result.returncode == 0, log[-1500:]
    assert not [line for line in log.splitlines() if line.startswith("Overfull")]


def test_the_known_decay_of_the_least_squares_svm_and_of_huber_regression():
    mu, sigma = sp.symbols("mu sigma", positive=True)
    second = numerics.expand("ls-svm", "error", "delta=inf", {"pi1": "1/2"}, symbolic=True).terms[1].coefficient
    s = mu / sigma
    expected = phi(s) * (1 + s**2) / (2 * s)
    assert sp.simplify(by_name(second) - expected) == 0
    (term,) = numerics.expand("huber", "mse", "delta=inf", {"lambda": 0, "epsilon": 0, "k": 1}, terms=1).terms
    inside = mpmath.erf(1 / mpmath.sqrt(2))
    assert term.value == pytest.approx((1 - 2 * mpmath.npdf(1)) / inside**2)


@pytest.mark.long
def test_a_typed_loss_expands(typed):
    model = typed('[estimator]\nloss = "piecewise(0, t >= 1, inf)"\npenalty = "w^2/2"\n'
                  '[data]\nkind = "teacher"\nlink = "step(u)"')  # fmt: skip
    (term,) = numerics.expand(model, "error", "delta=inf", terms=1).terms
    assert term.power == -1 and term.value == pytest.approx(0.5004889317765, rel=1e-11)


def test_the_soft_margin_tends_to_the_hard_one():
    point = {"delta": 2, "mu": 1}
    first = numerics.expand("soft-svm", "error", "tau=inf", point).terms[0]
    assert first.value == pytest.approx(numerics.solve("hard-svm", point)["error"], rel=1e-13)


@pytest.mark.long
def test_the_mles_bias_vanishes_with_kappa():
    first, second = numerics.expand("logistic-mle", "alpha", "kappa=0", {"gamma": 2}).terms
    near = numerics.solve("logistic-mle", {"gamma": 2, "kappa": "1e-6"})["alpha"]
    assert [first.value, second.value] == pytest.approx([1, (near - 1) * 10**6], rel=1e-4)


@pytest.mark.parametrize("output", ["1/(1 + x^5)", "1 + x^8", "u", "1 + x + x^8", "1 + x^20"])
def test_a_high_power_is_not_called_flat(output, typed):
    model = typed(f'[equations]\ne = "u^3 + u = 2 + x^7"\n[unknowns]\nu = "(0, inf)"\n'
                  f'[parameters]\nx = "(0, inf)"\n[outputs]\ny = "{output}"')  # fmt: skip
    assert "flat" not in numerics.expand(model, "y", "x=0").message


def test_no_formula_for_a_derivative_at_a_kink(typed):
    model = typed('[parameters]\nx = "(-inf, inf)"\n[outputs]\ny = "abs(x) + x^2"\nz = "piecewise(1, x <= 1, x)"')
    for quantity, x in (("diff(y, x)", 0), ("diff(diff(y, x), x)", 0), ("diff(z, x)", 1)):
        assert numerics.formula(model, quantity, {"x": x}).status == "undecided"
    assert numerics.formula(model, "diff(y, x)", {"x": 2}).formula == 5


def test_a_best_value_that_can_leave_its_domain_says_so():
    data = {"kind": "linear", "noise": "normal(0, s)"}
    model = derive.scalarize(derive.Estimator("t^2/2", "(1 + lambda)*w^2/2", data))
    assert numerics.best_formula(model, "lambda", minimize="mse").message.startswith("where it lies in (0, inf)")
    assert numerics.best_formula("ridge-regression", "lambda", minimize="mse").is_best


@pytest.mark.parametrize(
    ("model", "given", "expected"),
    [
        ("ridge-iid-l2", {}, "v/(factorial(k)*sqrt(2*m*(2*k + 1)))"),
        ("ridge-equal-weight-l2", {"d": 3, "k": 1}, "20*2^(1/3)*v/m^(5/6) + 4*v/m"),
        ("ridge-grid-rounded-l2", {"d": 2, "k": 1}, "3*v/(2*q*sqrt(m)) + 2*q^3*v/(3*m^(3/2))"),
    ],
)
def test_a_bound_is_expanded_in_the_width(model, given, expected):
    result = numerics.expand(model, "l2_error", "m=inf", given)
    assert sp.simplify(by_name(result.formula) - by_name(sp.sympify(expected))) == 0


def test_a_power_that_depends_on_a_parameter_asks_for_its_value():
    assert "give its parameters values" in numerics.expand("ridge-makovoz", "lp_error", "m=inf").message
    (term,) = numerics.expand("ridge-makovoz", "lp_error", "m=inf", {"p": 4, "d": 3}).terms
    assert term.power == Fraction(-7, 12)
    with pytest.raises(derive.InputError, match="only go to infinity"):
        numerics.expand("ridge-iid-l2", "l2_error", "m=3")


@pytest.mark.parametrize(
    ("model", "words"),
    [("ridge-grid-l2", "l2_error <= "), ("ridge-lower-bound", "l2_error >= "), ("ridge-rate-dense", "are dropped")],
)
def test_the_theorem_of_a_bound_is_no_equation(model, words):
    assert words in " ".join(numerics.show(model, theorem=True).split())


def test_truncated_moments_are_defined_wherever_they_are_printed():
    texts = (
        numerics.expand("squared-hinge", "error", "delta=inf", {"mu": 1, "lambda": 1}).to_text(),
        numerics.formula("svm-threshold", "delta_star").to_text(),
        numerics.show("squared-hinge", theorem=True),
    )
    assert all(" ".join(text.split()).count("are the moments of") == 1 for text in texts)
    assert "moments" not in numerics.show("ridge-regression", theorem=True)


@pytest.mark.parametrize(
    ("keys", "point"),
    [
        (
            {
                "loss": "(1 - t)^2/2",
                "penalty": "|w|/3",
                "data": {"kind": "mixture", "signal": "0.9*point(0) + 0.1*normal(0, 1)"},
            },
            {"mu": 1},
        ),
        ({"loss": "max(0, 1 - t)", "penalty": "w^2", "outputs": {"size": "E[abs(w)]"}}, {"mu": 1}),
    ],
)
def test_a_mean_over_an_eliminated_side_is_read_back(keys, point, typed):
    model = derive.scalarize(derive.Estimator(**keys))
    again = typed(numerics.show(model, format="toml", theorem=True))
    first, second = (numerics.solve(each, point | {"delta": 2}, 7) for each in (model, again))
    for name in ("error", *keys.get("outputs", ())):
        assert float(second[name]) == pytest.approx(float(first[name]), rel=1e-6)


def test_a_theorem_says_what_its_equations_take_for_granted(typed):
    saddle = typed(
        '[saddle]\nobjective = "x^4/4 - a*x^2/2 + x/10"\nminimize = ["x"]\n'
        '[unknowns]\nx = "(-inf, 0)"\n[parameters]\na = "(0, inf)"',
    )
    for text in (numerics.show(saddle, theorem=True), numerics.formula(saddle, "x").message):
        assert "x in (-inf, 0), a root whose curvature" in " ".join(text.split())
    with pytest.raises(derive.InputError, match="inequalities"):
        numerics.show(saddle, format="toml", theorem=True)
    assert "does not interpolate" in " ".join(numerics.show("sqrt-lasso", theorem=True).split())
    assert "pi_major =" in numerics.show("svm-collapse", theorem=True)
    with pytest.raises(derive.InputError, match="do not hold"):
        numerics.show("ridge-regression", {"lambda": 0, "delta": 0.5}, theorem=True)


def test_no_solution_is_not_claimed_for_a_closed_end():
    data = {"kind": "linear", "noise": "normal(0, c)"}
    exact = derive.Estimator(subject_to="t == 0", penalty="w^2", data=data, parameters={"c": "[0, inf)"})
    assert "c != 0" in numerics.formula(derive.scalarize(exact), "mse", {"delta": 2}).message


def test_no_formula_is_given_for_what_does_not_exist(typed):
    roots = typed('[parameters]\na = "(0, inf)"\n[outputs]\nh = "sqrt(a - 2)"\nk = "sqrt(a - 2)^2"')
    asked = [
        (roots, "h", {"a": 1}),
        (roots, "k", {"a": 1}),
        ("sqrt-lasso", "mse", {"delta": 0.3, "lambda": 0.05, "epsilon": 0.1}),
        ("bayes-error", "diff(error, mu)", {"mu": 0, "pi1": 0.5}),
        ("soft-svm", "diff(margin, tau)", {"delta": 100, "mu": 0.1, "sigma": 1, "pi1": 0.2}),
    ]
    assert [numerics.formula(*each).status for each in asked] == ["undecided"] * len(asked)
    assert numerics.formula(roots, "h", {"a": 6}).formula == 2
    assert mpmath.isnan(numerics.solve("bayes-error", {"mu": 0})["diff(error, mu)"])


def test_a_jump_in_the_loss_leaves_a_best_value_only_stationary():
    data, loss = {"kind": "linear", "noise": "normal(0, 1)"}, "t^2/2 + (a - 1)^2 - 100*step(a - 3)"
    model = derive.scalarize(derive.Estimator(loss=loss, penalty="w^2/2", data=data, parameters={"a": "(0, inf)"}))
    found = numerics.best_formula(model, "a", {"delta": 2}, minimize="objective")
    assert found.formula == 1 and not found.is_best
