"""The command line's exit statuses, messages, progress and time limit."""

import itertools
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers.endless import spin

import derive
import numerics
from numerics.cli import progress
from numerics.results import listing
from numerics.results.renderers import render

POINT = "soft-svm delta=2 mu=1 tau=1"


def test_the_installed_command_says_that_the_data_are_not_separable():
    command = [Path(sys.executable).with_name("derive"), "solve", "hard-svm", "delta=4", "mu=1"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert "not separable" in result.stderr and result.stderr.endswith(" 3.70003\n")


def test_no_solution_as_json(run):
    result = run("solve hard-svm delta=4 mu=1 --json")
    assert result.status == 1
    assert {
        "version": 1,
        "status": "no-solution",
        "phase": "inseparable",
        "values": {},
    }.items() <= result.json().items()


def test_values_as_people_type_them(run):
    assert run("solve soft-svm δ = 4/2 µ=sqrt(1) τ=1e0 π₁=.5").out == run(f"solve {POINT}").out
    assert "0.218901732193895\n" in run(f"solve {POINT}").out


def test_models_lists_the_catalogue_and_show_prints_a_derivation(run):
    listed = {model["name"]: model for model in run("models --json").json()["models"]}
    assert listed["soft-svm"]["parameters"]["pi1"]["domain"] == "(0, 1)"
    assert "pi1 in (0, 1), default 1/2" in run("models").out
    assert "T2(a_y) - T2(a_y - 3/xi)" in run("show soft-svm tau=3").out
    last = run("show soft-svm pi1=1/2 --json").json()["steps"][-1]
    assert (last["name"], last["formulas"][0]["text"]) == ("symmetry", "bias = 0")


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("solve soft-smv delta=2", "did you mean 'soft-svm'"),
        (f"solve {POINT} sigam=1", "did you mean 'sigma'"),
        ("solve soft-svm delta=2 mu=1", "needs a value for tau"),
        (f"solve {POINT} pi1=1", "(0, 1)"),
        (f"solve {POINT} sigma=nan", "not a finite"),
        (f"solve {POINT} sigma=0,5", "'0.5'"),
        (f"solve {POINT} sigma=9^9^9", "too large"),
        (f"solve {POINT} sigma=exit()", "sigma"),
        (f"solve {POINT} δ=3", "twice"),
        (f"solve {POINT} sigma", "name=value"),
        (f"solve {POINT} --digits 0", "from 1 to 100,000"),
        (f"solve {POINT} --digits 1000000000", "from 1 to 100,000"),
        (f"solve {POINT} --digits many", "--digits"),
        (f"solve {POINT} --timeout nan", "positive"),
        (f"solve {POINT} --certfy", "--certify"),
        (f"solve {POINT} --json --format csv", "one format"),
        (f"solve {POINT} -o nowhere/x.json", "does not exist"),
        (f"solve {POINT} -o x.xlsx", ".csv"),
        ("solve", "MODEL"),
        ("slove", "solve"),
        (f"table {POINT} sigma=1:2", "lo:hi:count"),
        (f"table {POINT} sigma=1..2", "lo:hi:count"),
        (f"table {POINT} sigma=0:1:5", "not in its domain"),
        ("table hard-svm delta=1 mu=0:1:5:log", "positive ends"),
        ("table hard-svm delta=1:2:9000000 mu=1:2:9000000", "10,000,000"),
        (f"table {POINT} --columns eror", "did you mean 'error'"),
        (f"table {POINT} --pivot tua", "tau"),
        (f"table {POINT} --digits 3 --decimals 3", "one of them"),
        (f"table {POINT} --label a}}b", "label"),
        (f"table {POINT} --trials 3", "--simulate"),
        (f"table {POINT} --plot x.png -o x.tex", "several values"),
        (f"simulate {POINT} --trials 1", "from 2"),
        ("show soft-svm --format csv", "format"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(run, line, hint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run(line)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert hint in result.err
    assert not list(tmp_path.iterdir())


def test_a_run_with_no_answer_leaves_the_output_file_alone(run, tmp_path):
    path = tmp_path / "result.tex"
    path.write_text("earlier")
    assert run("solve hard-svm delta=4 mu=1 -o", path).status == 1
    assert path.read_text() == "earlier"
    assert run("solve hard-svm delta=2 mu=1 -o", path).status == 0
    assert r"\toprule" in path.read_text() and list(tmp_path.iterdir()) == [path]


def test_undecided_rows_exit_with_3_and_the_table_is_still_written(run):
    result = run("table soft-svm delta=1:2:3000 mu=1 tau=1 --digits 200 --columns error --timeout 0.2")
    assert result.status == 3 and result.out.endswith("undecided\n") and "time limit" in result.err


def test_an_internal_error_is_4_and_never_1(run, monkeypatch):
    monkeypatch.setattr(numerics, "solve", lambda *arguments, **options: 1 / 0, raising=False)
    result = run(f"solve {POINT}")
    assert result.status == 4 and "internal error" in result.err


def test_long_work_shows_progress_on_standard_error(run, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    result = run("table soft-svm delta=1,2,3 mu=1 tau=1 --certify --json")
    assert len(result.json()["rows"]) == 3 and "of 3" in result.err


def test_the_index_of_models_is_true():
    assert listing.indexed() == list(map(listing.model_object, derive.models())), "run scripts/index-catalogue"


@pytest.mark.parametrize(
    "command", ["table {} delta=1,2 mu=1", "simulate {} delta=1 mu=1", "verify {} m>0 delta=1 mu=1"]
)
def test_the_time_limit_covers_the_derivation(run, tmp_path, monkeypatch, command):
    monkeypatch.setattr("derive.modelfiles.reading.model_from_text", lambda *_: spin())
    (tmp_path / "slow.toml").write_text("")
    result = run(command.format(tmp_path / "slow.toml"), "--timeout", "0.1")
    assert (result.status, "while deriving" in result.err) == (3, True)


def test_a_signal_while_a_table_is_written_loses_no_row(run, tmp_path, monkeypatch):
    def interrupted(*arguments):
        signal.raise_signal(signal.SIGINT)
        return render(*arguments)

    monkeypatch.setattr("numerics.results.sweep_export.render", interrupted)
    assert run("table bayes-error mu=1:2:50 -o", tmp_path / "out.csv").status == 130
    assert (tmp_path / "out.csv").read_text().count("solved") == 50


def test_a_table_that_there_is_no_time_to_write_is_cut_and_says_so(run, tmp_path, monkeypatch):
    clock = itertools.count(step=5)
    monkeypatch.setattr("numerics.cli.table.time", SimpleNamespace(monotonic=lambda: next(clock)))
    (tmp_path / "out.csv").write_text("earlier")
    result = run("table bayes-error mu=1:2:20000 --timeout 10 -o", tmp_path / "out.csv")
    assert (result.status, "first 4,000 rows" in result.err) == (3, True)
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert (tmp_path / "out.partial.csv").read_text().count("solved") == 4000
