"""A theorem states all that its equations assume, and gives the model's numbers when it is read back."""

import shutil
import subprocess

import pytest
from helpers.estimators import NOISELESS, NOISY, scalarized

import derive
import numerics
from derive import InputError

ESTIMATORS = [model.name for model in derive.models() if not model.origin and model.name != "poisson-regression"]


@pytest.mark.parametrize(("line", "count"), [("lasso", 2), ("huber lambda=0", 2), ("logistic-mle beta0=0", 3)])
def test_a_theorem_has_the_literatures_number_of_equations(line, count, run):
    assert len(run(f"show {line} --theorem --json").json()["equations"]) == count


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.sweep(one_in=9)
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
    )
    assert all(" ".join(text.split()).count("are the moments of") == 1 for text in texts)
    assert "T1" not in numerics.show("soft-svm", theorem=True)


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
    assert "x in (-inf, 0), a root whose curvature" in " ".join(numerics.formula(saddle, "x").message.split())
    theorem = " ".join(numerics.show(saddle, theorem=True).split())
    assert "min over x < 0 of" in theorem and "a root whose curvature" in theorem
    with pytest.raises(derive.InputError, match="inequalities"):
        numerics.show(saddle, format="toml", theorem=True)
    assert "does not interpolate" in " ".join(numerics.show("sqrt-lasso", theorem=True).split())
    assert "pi_major =" in " ".join(numerics.show("svm-collapse", theorem=True).split())
    with pytest.raises(derive.InputError, match="do not hold"):
        numerics.show("ridge-regression", {"lambda": 0, "delta": 0.5}, theorem=True)


def test_no_solution_is_not_claimed_for_a_closed_end():
    data = {"kind": "linear", "noise": "normal(0, c)"}
    exact = derive.Estimator(subject_to="t == 0", penalty="w^2", data=data, parameters={"c": "[0, inf)"})
    assert "c != 0" in numerics.formula(derive.scalarize(exact), "mse", {"delta": 2}).message


def test_a_theorem_states_its_denominators_and_its_regular_phase():
    data = {"kind": "linear", "noise": "normal(1/a, 1)"}
    shifted = scalarized(loss="|t|", penalty="w^2", data=data, parameters={"a": "(-inf, inf)"})
    theorem = " ".join(numerics.show(shifted, theorem=True).split())
    assert "a != 0" in theorem and "V > 0" in theorem
    with pytest.raises(InputError, match="a != 0"):
        numerics.show(shifted, {"a": 0}, theorem=True)


def test_the_theorem_on_a_singular_covariance_reads_back(typed):
    lasso = scalarized(loss="t^2/2", penalty="|w|", data=NOISY | {"covariance": "[0, 1]"})
    assert "zoo" not in numerics.show(lasso, theorem=True)
    again = typed(numerics.show(lasso, format="toml", theorem=True))
    assert float(numerics.solve(again, {"delta": 1})["mse"]) == pytest.approx(
        float(numerics.solve(lasso, {"delta": 1})["mse"])
    )


def test_a_theorem_written_as_a_file_gives_no_number_outside_its_phase(typed):
    again = typed(numerics.show(scalarized(loss="t^2", data=NOISY), format="toml", theorem=True))
    table = numerics.sweep(again, {"delta": [0.5, 2]})
    assert list(table.status) == ["undecided", "solved"] and table["mse"][1] == pytest.approx(1)
    with pytest.raises(InputError, match="cannot hold"):
        numerics.show(
            scalarized(loss="t^2", constraint="w >= -9", data=NOISELESS | {"signal": "[0, 1]"}),
            None,
            "toml",
            theorem=True,
        )


def test_a_statement_lists_an_eigenvalue_that_a_jump_needs_to_be_positive():
    data = {**NOISY, "covariance": "0.5*point(a^2) + 0.5*point(1)"}
    estimator = derive.Estimator("t^2", "w^2", data, parameters={"a": "(-inf, inf)"}, outputs={"s": "E[step(|w|)]"})
    model = derive.scalarize(estimator)
    assert "a^2 > 0" in numerics.show(model, theorem=True)
    assert "a^2 > 0" in numerics.formula(model, "s").message


def test_a_theorem_knows_where_an_atom_lands_on_a_kink(run_on):
    tables = {
        "estimator": {"subject_to": "t == 0", "penalty": "|w|"},
        "data": NOISELESS | {"signal": "0.9*point(a) + 0.1*normal(0, 1)"},
        "parameters": {"a": "(-inf, inf)"},
    }
    assert "delta_r = min over t" in run_on(tables, "show m.toml a=0 --theorem").out
    general = " ".join(run_on(tables, "show m.toml --theorem").out.split())
    assert "If delta > 1," in general and "a != 0" in general
    assert "0.328794" in run_on(tables, "table m.toml a=0 delta=0.5 --columns delta_r").out  # Donoho and Tanner's
