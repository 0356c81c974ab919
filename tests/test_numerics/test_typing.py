"""Input as people type it gives the clean input's result, or a message that names the cause."""

from importlib.metadata import version
from pathlib import Path

import pytest
import sympy as sp

import derive
import numerics
from derive.formulas.expressions import parse_formula

AMBIGUOUS = ("2¹⁄₂", "√2t", "√πt", "np.sinc(t)", r"2\frac{1}{2}", "(1 - t)^+w", "(t)^- + 1")
ERROR = "0.218901732193895"
SYMBOLS = {name: sp.Symbol(name, positive=True) for name in ("t", "w", "w0", "lambda", "lambda1", "pi1", "mse")}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        (r"\frac{\lambda}{2} w^2", "lambda/2*w^2"),
        (r"$\frac{1}{\sqrt{2\pi}} e^{-t^{2}/2}$", "exp(-t^2/2)/sqrt(2*pi)"),
        (r"\tfrac12 \max\{0, 1 - t\} + \lambda_{1} \lvert w - w_0\rvert", "max(0, 1 - t)/2 + lambda1*|w - w0|"),
        (r"\log\left(1 + \mathrm{e}^{-t}\right) \cdot \pi_1", "log(1 + exp(-t))*pi1"),
        (r"\frac {\frac{1}{t}} {w^{2}}", "1/(t*w^2)"),
        ("\frac{t}{2}", "t/2"),
        ("(1 - t)_+^2 + [w]₊", "max(0, 1 - t)^2 + w"),
        ("ReLU(1 - Exp(t)) + np.maximum(t, w)", "max(0, 1 - exp(t)) + max(t, w)"),
        ("log10(t) + log_2(w)", "log(t)/log(10) + log(w)/log(2)"),
        ("2×10^{-3} ∗ √2 — 5% + ½", "sqrt(2)/500 - 1/20 + 1/2"),
        ("log(1 + e⁻ᵗ) + 2ʷ⁺¹ + t⁻²", "log(1 + exp(-t)) + 2^(w + 1) + 1/t^2"),
        ("(1 - t)^+ - 1 + (2 - t)^{+} w + (3 - t)⁺", "max(0, 1 - t) - 1 + max(0, 2 - t)*w + max(0, 3 - t)"),
        ("t^+ + 3 + w_+ + t^+2", "t + 3 + w + t^2"),
        ("√1e-2 + 1e-1% + √t w", "0.101 + sqrt(t)*w"),
        ("1e-3*MSE + 2E2", "mse/1000 + 200"),
    ],
)
def test_a_spelling_with_one_plain_reading(typed, clean):
    assert parse_formula(typed, SYMBOLS) == parse_formula(clean, SYMBOLS)


@pytest.mark.parametrize(
    "typed", ["5%3", "1½", "Lambda", "T", r"\input{a}", r"\frac{1}", "relu(t, w)", "t)_+", *AMBIGUOUS]
)
def test_what_has_no_plain_reading_is_refused(typed):
    with pytest.raises(derive.InputError):
        parse_formula(typed, SYMBOLS)


def test_a_declared_name_wins():
    own = {name: sp.Symbol(name) for name in ("relu", "N", "Exp", "w_0", "w0")}
    assert parse_formula("relu(2) + N(3) + Exp + w_0", own) == 2 * own["relu"] + 3 * own["N"] + own["Exp"] + own["w_0"]


def test_a_declared_letter_wins_over_its_variant():
    own = {name: sp.Symbol(name) for name in ("ell", "l", "varepsilon", "epsilon", "pi")}
    assert parse_formula(r"\ell + ℓ + \varepsilon", own) == 2 * own["ell"] + own["varepsilon"]
    with pytest.raises(derive.InputError):
        parse_formula("np.pi", own)


def test_commas_and_spaces_that_may_belong_to_a_number(run):
    assert "'1.000' or '1000'" in run("solve bayes-error mu=1,000").err
    assert "read as a list" in run("table bayes-error mu=1,050").err
    assert "put commas" in run("table bayes-error", "mu=[2 -1]").err


@pytest.mark.parametrize(
    "words",
    [
        ["solve", "soft_svm", "delta=2,mu=1,tau=1"],
        ["solve", "Soft-SVM", "Delta=2,", r"\mu=100%;", "tau=log10(10) pi_1=0.5"],
        ["solve", "soft-svm", "delta=2*10^{0}", "mu=1", "tau=1", "--format", "TeX"],
        ["table", "soft-svm", "delta=[2,", "3],mu=1", "tau={1}", "--columns", "Error", "--digits", "15"],
    ],
)
def test_a_command_as_typed(run, words):
    assert ERROR in run("", *words).out


@pytest.mark.parametrize(
    ("line", "count", "says"),
    [
        ("soft-svm delta=1:0.5:5 mu=1 tau=1", 5, "if it is start:step:stop, write 1:5:9"),
        ("soft-svm delta=0.1:0.3:1 mu=1 tau=1", 4, "is read as start:step:stop"),
        ("soft-svm delta=1:0.5:2.5 mu=1 tau=1", 4, "is read as start:step:stop"),
        ("soft-svm delta=1:4:7 mu=1 tau=1", 7, ""),
        ("ridge-iid-l2 v=1 k=1 m=1:10:9:log", 7, "rounded to 1, 2, 3, 4, 6, 7, 10"),
    ],
)
def test_a_range_says_how_it_was_read(run, line, count, says):
    result = run(f"table {line} --json")
    assert len(result.json()["rows"]) == count and says in result.err and bool(says) == ("note" in result.err)


def test_brackets_are_an_interval_in_a_claim():
    assert numerics.verify("bayes-error", r"Error \leq 20%", {"mu": "[1, 2]"})


def test_a_file_as_typed(run):
    Path("a.toml").write_text(
        "[Estimator]\nLoss = 'relu(1 - t)'\npenalty = '\\frac{\\lambda}{2} w^2'\nintercept = True\n"
        "[data]\nkind = 'Mixture'\nsignal = 'N(0, 1)'\n[parameters]\nlambda = 2\nmu = '1'\n"
    )
    result = run("solve a.toml delta=2")
    assert ERROR in result.out and "note" not in result.err
    assert ERROR not in run("solve a.toml delta=2 mu=2 lambda=3").out


def test_laws_as_typed(run):
    def solved(noise):
        data = f"kind = 'linear'\nsignal = '(1 - eps)*point(0) + eps*N(0, 1)'\nnoise = {noise}"
        Path("a.toml").write_text(
            f"[estimator]\nloss = 't^2/2'\npenalty = '|w|'\n[data]\n{data}\n[parameters]\neps = 0.1\ns = 2"
        )
        result = run("solve a.toml delta=2 --json")
        return result.json()["values"]["mse"], result.err

    (clean, silent), (mse, note) = solved("'normal(0, s)'"), solved("'N(0, s^2)'")
    assert mse == clean and "note" not in silent and "s^2 is read as the variance" in note
    assert solved("0")[0] == solved("'point(0)'")[0]
    assert "read as point(1/2)" in solved("0.5")[1]


def test_a_suggestion_has_the_likely_name(run):
    assert "did you mean Phi" in run("solve bayes-error mu=cdf(1)").err
    assert " phi, Phi," in run("solve bayes-error mu=zzz(1)").err


def test_only_a_barron_norm_is_typeset_as_one(typed):
    model = typed("[parameters]\nv1 = '[0, inf)'\n[outputs]\nv2 = 'v1^2'")
    assert r"{$v_{1}$} & {$v_{2}$}" in numerics.sweep(model, {"v1": [1, 2]}).to_latex()
    assert "v_{f,1}" in numerics.show("ridge-step-sup", format="latex")


def test_the_version(run):
    assert run("--version").out == f"sharpbounds {version('sharpbounds')}\n"
