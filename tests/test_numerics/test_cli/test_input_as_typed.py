"""Input as people type it gives the clean input's result, or a message that names the cause."""

from importlib.metadata import version
from pathlib import Path

import pytest

import numerics

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

ERROR = "0.218901732193895"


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


def test_the_version_is_printed(run):
    assert run("--version").out == f"sharpbounds {version('sharpbounds')}\n"
