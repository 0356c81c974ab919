"""A table as LaTeX, Markdown, CSV, JSON and a plot, with its rows in order and its digits as asked."""

import csv
import io
import shutil
import subprocess

import pytest

import derive
import numerics
from derive import InputError

GRID = "table hard-svm delta=2,4 mu=1 --columns q0,error"
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


def test_a_table_as_latex(run):
    assert run(f"{GRID} --format latex").out.splitlines()[2:] == [
        r"\begin{tabular}{rrr}",
        r"\toprule",
        r"{$\delta$} & {$q_{0}$} & {$\varepsilon$} \\",
        r"\midrule",
        r"$2$ & $2.99712$ & $0.281774$ \\",
        r"$4$ & \multicolumn{2}{c}{no solution} \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_a_table_as_markdown(run):
    assert run(f"{GRID} --format markdown --digits 3").out.splitlines() == [
        "| delta |          q0 |       error |",
        "| ----: | ----------: | ----------: |",
        "|     2 |        3.00 |       0.282 |",
        "|     4 | no solution | no solution |",
    ]


def test_a_table_as_csv(run):
    assert run(f"{GRID} --format csv").out.splitlines() == [
        "delta,mu,sigma,pi1,q0,error,status,phase",
        "2,1,1,0.5,2.99712,0.281774,solved,separable",
        "4,1,1,0.5,,,no-solution,inseparable",
    ]


def test_a_table_as_json(run):
    result = run(f"{GRID} --json --certify")
    first, second = result.json()["rows"]
    assert result.status == 0 and first["values"] == {"q0": "2.99712", "error": "0.281774"}
    assert first["enclosures"]["q0"] == ["2.99711953", "2.99711954"]
    assert (second["status"], second["values"]) == ("no-solution", {})


def test_decimals_get_the_digits_that_they_need(run):
    assert "216432.767017728375" in run("table hard-svm delta=3.7 mu=1 --columns q0 --decimals 12").out
    with pytest.raises(InputError, match="18 digits and 10 are known"):
        numerics.sweep("hard-svm", {"delta": 3.7, "mu": 1}).to_latex(columns="q0", decimals=12)


def test_models_side_by_side_with_a_pivot(run):
    line = "table hard-svm,soft-svm delta=2,4 mu=1 tau=1,20 --columns error --pivot tau --format csv"
    first, second = csv.DictReader(io.StringIO(run(line).out))
    errors = [first[name] for name in ("hard-svm_error", "soft-svm_error_tau=1", "soft-svm_error_tau=20")]
    assert errors == ["0.281774", "0.218902", "0.263971"]
    assert (second["delta"], second["hard-svm_status"]) == ("4", "no-solution")


def test_ranges_are_exact_and_the_first_name_varies_slowest(run):
    rows = run("table soft-svm tau=0.01:1:3:log pi1=0.1:0.9:3 delta=2 mu=1 --json").json()["rows"]
    points = [(row["exact_parameters"]["tau"], row["exact_parameters"]["pi1"]) for row in rows]
    assert points[:4] == [("1/100", "1/10"), ("1/100", "1/2"), ("1/100", "9/10"), ("1/10", "1/10")]
    assert rows[1]["values"]["bias"] == "0"


def test_simulated_rows_are_those_of_the_simulate_command(run):
    options = "soft-svm delta=2 mu=1 tau=1 --features 20 --trials 3 --seed 4 --digits 6 --json"
    assert run(f"table {options} --simulate").json()["rows"][0]["simulation"] == run(f"simulate {options}").json()


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_a_plot_is_written_in_the_format_of_its_suffix(run, tmp_path, suffix, start):
    path = tmp_path / f"plot.{suffix}"
    line = "table hard-svm,soft-svm,bayes-error delta=1:5:3 mu=1,2 tau=1 --simulate --features 10 --trials 5 --plot"
    assert run(line, path).status in (0, 3)
    assert path.read_bytes().startswith(start)


@needs_latex
def test_tables_and_derivations_compile(run, tmp_path):
    line = (
        "table hard-svm,soft-svm delta=1,15 mu=0.5 pi1=0.9 tau=0.01,1 --pivot tau --simulate --features 20 --trials 2"
    )
    run(
        line, "--columns=phase,rho,margin,error1", "--caption", r"5% of δ_c & \undefined{", "-o", tmp_path / "table.tex"
    )
    parts = [numerics.show(model, {"mu": 0, "pi1": 0.5}, "latex") for model in derive.models()[:3]]
    preamble = r"\documentclass{article}\usepackage{amsmath,amssymb,booktabs}\begin{document}\input{table}"
    (tmp_path / "paper.tex").write_text("\n".join([preamble, *parts, r"\end{document}"]))
    result = subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, input=b"")
    assert result.returncode == 0, result.stdout.decode()[-1000:]


def test_different_values_get_different_labels(run):
    header = run("table bayes-error mu=1 pi1=1/3,1/3+1e-20 --pivot pi1 --format csv").out.splitlines()[0].split(",")
    assert len(set(header)) == len(header)
