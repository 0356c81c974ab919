"""No command overwrites an input, and bad input leaves every file as it was."""

import errno
import inspect
import os
import shutil
import sys
from pathlib import Path

import pytest
from helpers.paths import DATA

import numerics
from derive.errors import InputError
from numerics.cli.commands import app
from numerics.cli.main import main
from numerics.cli.preflight import Reads, Writes
from numerics.report import document
from numerics.support import files

MODEL = '[estimator]\nloss = "t^2/2"\npenalty = "w^2/2"\n\n[data]\nkind = "linear"\nnoise = "normal(0, 1)"\n'
TRIAL = "dose,effect\n0,0.1\n10,0\n20,0.2\n30,1.1\n40,1.9\n50,3.1\n60,4\n70,4.9\n"
FIT = "fit trial.csv --response effect --lambda 0.1"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.toml").write_text(MODEL)
    Path("trial.csv").write_text(TRIAL)
    shutil.copy(DATA / "network-v2-fitted.json", "net.json")
    shutil.copy(DATA / "certificates" / "v2-catalogue.json", "proof.json")
    Path("sub").mkdir()


@pytest.fixture
def no_work(monkeypatch):
    """Any public function that is called ends the command with status 4."""
    for name in set(numerics.__all__) - {"write_report"}:
        if name.islower():
            monkeypatch.setitem(vars(numerics), name, lambda *arguments, **options: 1 / 0)
    monkeypatch.setattr(document, "_write_parts", lambda *arguments: 1 / 0)


def contents():
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in Path().rglob("*")}


def assert_refused(run, line, hint):
    before = contents()
    result = run(line)
    assert (result.status, result.err.count("\n")) == (2, 1), result.err
    assert hint in result.err
    assert contents() == before


READS_AND_WRITES = [
    ("show m.toml --theorem", "m.toml", ["-o"]),
    ("solve m.toml delta=2", "m.toml", ["-o", "--macros", "--certificate"]),
    ("solve bayes:m.toml delta=2", "m.toml", ["-o", "--macros"]),
    ("optimize m.toml delta=1..2 --minimize mse", "m.toml", ["-o", "--macros"]),
    ("table lasso,m.toml delta=1,2", "m.toml", ["-o", "--macros", "--plot"]),
    ("simulate m.toml delta=2", "m.toml", ["-o", "--macros"]),
    ("boundary m.toml --for delta", "m.toml", ["-o", "--macros"]),
    ("expand m.toml mse --at delta=inf", "m.toml", ["-o"]),
    ("formula m.toml mse", "m.toml", ["-o"]),
    ("export m.toml", "m.toml", ["-o"]),
    ("verify m.toml mse<9 delta=2", "m.toml", ["-o", "--certificate"]),
    ("check proof.json", "proof.json", ["-o"]),
    (FIT, "trial.csv", ["-o", "--macros", "--plot", "--onnx"]),
    ("predict net.json trial.csv", "trial.csv", ["-o"]),
    ("predict net.json trial.csv", "net.json", ["-o"]),
]


@pytest.mark.parametrize(("line", "source", "options"), READS_AND_WRITES)
def test_no_output_replaces_an_input_by_any_path(run, no_work, line, source, options):
    os.symlink(source, "link.tex")
    os.link(source, "hard.tex")
    os.symlink(".", "here")
    for option in options:
        for path in (source, f"sub/../{source}", f"here/{source}", "link.tex", "hard.tex"):
            assert_refused(run, f"{line} {option} {path}", f"{option} would overwrite")
    os.unlink("here")


def test_a_model_under_the_home_folder_is_protected(run, no_work, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert_refused(run, "show ~/m.toml --theorem -o m.toml", "the model file")


@pytest.mark.parametrize(
    "line",
    [
        "solve lasso -o a.tex --macros a.tex",
        "solve lasso --macros a.json --certificate ./a.json",
        "solve lasso -o a.json --certificate A.JSON",
        "solve lasso -o net.json --certificate net.json",
        "table lasso --plot a.tex --macros sub/../a.tex",
        "table lasso -o trial.csv --macros trial.partial.csv",
        "network x --plot a.png --onnx a.png",
        f"{FIT} -o a.json --onnx a.json",
        f"{FIT} -o a.tex --macros dangling.tex",
    ],
)
def test_two_outputs_cannot_share_a_file(run, no_work, line):
    os.symlink("a.tex", "dangling.tex")
    assert_refused(run, line, "would overwrite")


def test_the_side_file_of_a_table_does_not_replace_a_model(run, no_work):
    Path("trial.partial.csv").write_text(MODEL)
    assert_refused(run, "table trial.partial.csv delta=1,2 -o trial.csv", "unfinished")


@pytest.mark.parametrize("line", ["predict net.json trial.csv", "solve lasso --macros trial.csv"])
def test_standard_output_counts_as_an_output(no_work, monkeypatch, line):
    with open("trial.csv", "a") as appended:
        monkeypatch.setattr(sys, "stdout", appended)
        assert main(line.split()) == 2
    assert Path("trial.csv").read_text() == TRIAL


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        (f"{FIT} -o a.json --plot nowhere/a.png", "does not exist"),
        (f"{FIT} -o a.json --onnx sub", "is a folder"),
        (f"{FIT} -o a.json --macros new/", "is a folder"),
        (f"{FIT} -o a.json --plot a.gif", "format of the plot"),
        (f"{FIT} -o a.json --macros trial.csv/a.tex", "does not exist"),
        (f"{FIT} -o a.json --macros astray.tex", "does not exist"),
        (f"{FIT} -o a.json --macros loop.tex", "itself"),
        (f"{FIT} -o a.json --macros {'a' * 300}.tex", "cannot be written"),
        ("solve lasso --certificate a.json -o a.toml", "no toml format"),
        ("expand lasso mse --at delta=inf -o a.csv", "no csv format"),
        ("optimize lasso --exact lambda --minimize mse --macros a.tex", "no macros"),
        ("report trial.csv/out", "cannot make the folder"),
        ("report sub", "is a folder"),
    ],
)
def test_an_output_that_cannot_be_written_is_refused_before_any_work(run, no_work, line, hint):
    os.symlink("nowhere/a.tex", "astray.tex")
    os.symlink("loop.tex", "loop.tex")
    Path("sub/report.pdf").mkdir()
    assert_refused(run, line, hint)


def test_a_folder_that_takes_no_new_file_is_refused_before_any_work(run, no_work, monkeypatch):
    def refuse(path):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(Path, "touch", refuse)
    assert_refused(run, "solve lasso -o net.json", "Read-only")


@pytest.mark.parametrize(
    ("line", "package"),
    [
        (f"{FIT} -o a.json --onnx a.onnx", "onnx"),
        ("network x -o a.json --onnx a.onnx", "onnx"),
        ("table lasso -o a.csv --scheduler unused", "distributed"),
    ],
)
def test_a_missing_package_is_named_before_any_work(run, no_work, monkeypatch, line, package):
    monkeypatch.setitem(sys.modules, package, None)
    assert_refused(run, line, f"needs the package {package}")


def test_a_late_refusal_puts_back_what_was_written(run, monkeypatch):
    write = files._write

    def fill_the_disk(path, pieces):
        if path.parent.name == "sub":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, pieces)

    monkeypatch.setattr(files, "_write", fill_the_disk)
    assert_refused(run, f"{FIT} -o net.json --macros new.tex --onnx sub/a.onnx", "No space")


def test_files_that_only_look_alike_are_written(run):
    Path("bayes-error").write_text("earlier")
    assert run("solve bayes-error mu=1 --json -o bayes-error --macros sub/bayes-error").status == 0
    assert "solved" in Path("bayes-error").read_text() and "newcommand" in Path("sub/bayes-error").read_text()
    assert run(f"solve bayes-error mu=1 --json -o {os.devnull} --macros {os.devnull}").status == 0
    assert not list(Path().rglob(".draft*"))


def test_export_from_python_keeps_its_model():
    Path("m.py").write_text(MODEL)
    with pytest.raises(InputError, match="would overwrite the model file"):
        numerics.export("m.py", "./m.py")


def test_every_parameter_that_names_a_file_says_whether_it_is_read_or_written():
    found = 0
    for command in app.registered_commands:
        for name, parameter in inspect.signature(command.callback).parameters.items():
            typers, *marks = parameter.annotation.__metadata__
            if (typers.metavar or "").startswith(("FILE", "MODEL", "DATA", "NET")):
                assert any(isinstance(mark, Reads | Writes) for mark in marks), (command.callback.__name__, name)
                found += 1
    assert found > 30
