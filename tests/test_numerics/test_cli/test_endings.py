"""Every command ends well: at a time limit, on a signal, and when memory or the disk runs out."""

import inspect
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers.endless import spin
from helpers.paths import ROOT

import numerics
from numerics.cli import progress
from numerics.cli.commands import app

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the supervisor runs on Linux")
every_case = pytest.mark.sweep(one_in=1)
POINT = "soft-svm delta=2 mu=1 tau=1"
NO_MEMORY = "undecided: there was not enough memory; allow more, or ask for less at once\n"

# Each command, with a step of its work that the test makes endless.
STEPS = {
    f"solve {POINT}": "numerics.pieces.point.select",
    f"table {POINT} --digits 30": "numerics.pieces.point.select",
    "optimize soft-svm --minimize error tau=1..2 delta=2 mu=1": "numerics.workflows.optimize.read_goal",
    f"simulate {POINT}": "numerics.simulation.trials._run_once",
    "boundary hard-svm --for delta mu=1": "numerics.search.proved_line.changes_along",
    "show soft-svm -o out.txt": "numerics.workflows.show.steps_at",
    "expand soft-svm error --at delta=inf": "numerics.workflows.expand.read_question",
    "formula soft-svm error": "numerics.workflows.formulas.read_quantity",
    "export soft-svm -o out.py": "numerics.workflows.export.solver_text",
    "verify soft-svm error<1 delta=2 mu=1 tau=1": "numerics.claims.verdicts.subject_of",
    "check proof.json": "numerics.workflows.check.load_certificate",
    "barron sech(x)": "numerics.ridge.spectra.parts.PartIntegrals.mass",
    "network x^3 -o out.json": "numerics.ridge.networks.measuring.estimate_errors",
    "network x^3 --terms 4,8": "numerics.ridge.networks.widths.build",
    "fit data.csv --response y -o out.json": "numerics.ridge.fitting.fit.read_data",
    "predict net.json data.csv -o out.csv": "numerics.load_network",
    "report out": "numerics.report.document._write_parts",
}


def test_every_command_and_its_function_take_a_time_limit():
    functions = {"models": None, "table": "tabulate", "report": "write_report"}
    for command in app.registered_commands:
        assert "timeout" in inspect.signature(command.callback).parameters
        name = functions.get(command.callback.__name__, command.callback.__name__)
        assert name is None or "timeout" in inspect.signature(getattr(numerics, name)).parameters


@every_case
@pytest.mark.parametrize("line", STEPS)
def test_a_command_is_undecided_at_its_limit_and_leaves_no_file(run, monkeypatch, tmp_path, in_an_empty_folder, line):
    monkeypatch.setattr(STEPS[line], spin)
    result = run(line, "--timeout", "0.1")
    assert (result.status, "time limit" in result.out + result.err, list(tmp_path.iterdir())) == (3, True, [])


def test_a_report_is_kept_if_only_pdflatex_is_cut_short(run, monkeypatch, tmp_path):
    def too_slow(command, timeout, **_):
        assert timeout <= 1000
        raise subprocess.TimeoutExpired(command, timeout)

    monkeypatch.setattr("numerics.report.document._write_parts", lambda *_: "the body")
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr(subprocess, "run", too_slow)
    result = run("report --timeout 1000", tmp_path)
    assert (result.status, "time limit" in result.err) == (3, True)
    assert "the body" in (tmp_path / "report.tex").read_text()


def test_a_job_of_some_seconds_writes_no_progress_into_a_log(capsys, monkeypatch):
    display = progress._Display()
    later = time.monotonic() + 20
    monkeypatch.setattr(time, "monotonic", lambda: later)
    display("bits", 70, 75)
    assert capsys.readouterr().err == ""


@every_case
@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        ImportError("libopenblas.so: failed to map segment from shared object"),
        RuntimeError("can't start new thread"),
        OSError(12, "Cannot allocate memory"),
    ],
)
def test_a_lack_of_memory_is_undecided(run, monkeypatch, error):
    def fail(*_, **__):
        raise ValueError("a library's own words") from error

    monkeypatch.setattr(numerics, "show", fail, raising=False)
    result = run("show lasso")
    assert (result.status, result.err) == (3, NO_MEMORY)


def started(work, *options, stdout=subprocess.PIPE, **environment):
    """The real program, in which the command `export` runs the Python statements `work`."""
    code = (
        "import os, sys, numerics; from helpers.endless import *; from numerics.cli import main\n"
        "from numerics.cli.preflight import ReadsModel; ReadsModel.paths = lambda *_: []\n"  # which imports SymPy
        f"def work(_, path, timeout):\n    {work}\n"
        "numerics.export = work; sys.exit(main.main())"
    )
    command = [sys.executable, "-c", code, "export", "model", "-o", "out.py", *options]
    environment = {**os.environ, "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'tests'}", **environment}
    return subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, env=environment)


def ending(process):
    """The exit status, the output and the messages. The pipes close only when every process that has them is gone."""
    out, err = process.communicate(timeout=120)
    return process.returncode, (out or b"").decode(), err.decode()


@on_linux
@every_case
@pytest.mark.usefixtures("in_an_empty_folder")
@pytest.mark.parametrize(
    ("work", "status", "message"),
    [
        ("os.write(2, b'OpenBLAS error: Memory allocation still failed'); os._exit(1)", 3, NO_MEMORY),
        ("os.write(1, b'Unable to allocate memory (8).'); os.abort()", 3, NO_MEMORY),
        ("os.write(2, b'OpenBLAS: pthread_create failed'); os.kill(os.getpid(), 2); spin()", 3, NO_MEMORY),
        ("open(f'.draft-{os.getpid()}-0', 'w'); os.kill(os.getpid(), 9)", 3, "undecided: the process was killed"),
        ("os._exit(1)", 4, "internal error"),
    ],
)
def test_a_process_that_compiled_code_ends_gets_one_line(tmp_path, work, status, message):
    found, out, err = ending(started(work))
    assert (found, out, err.count("\n"), err.startswith(message)) == (status, "", 1, True)
    assert not list(tmp_path.glob(".draft*"))


@on_linux
@pytest.mark.long
def test_the_limit_holds_in_one_long_call_of_compiled_code(in_an_empty_folder):
    work = "from numerics.results.giving_up import whole_within\n    with whole_within(timeout): one_long_call()"
    status, _, err = ending(started(work, "--timeout", "0.1"))
    assert (status, "time limit" in err) == (3, True)


@on_linux
@pytest.mark.long
def test_any_limit_on_memory_gets_an_answer_or_one_line():
    for megabytes in range(60, 400, 60):
        line = f"ulimit -v {megabytes * 1024}; exec {Path(sys.executable).with_name('derive')} simulate {POINT}"
        result = subprocess.run(f"{line} --features 20", shell=True, capture_output=True, text=True, timeout=120)
        assert (result.returncode, result.stderr) in [(0, ""), (3, NO_MEMORY)]


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@on_linux
@pytest.mark.parametrize(("name", "status"), [("SIGKILL", -9), ("SIGTERM", 143), ("SIGHUP", 129), ("SIGINT", 130)])
def test_a_signal_leaves_no_worker(tmp_path, in_an_empty_folder, name, status):
    process = started(
        "from pathlib import Path; from numerics.support.workers import map_on_workers, running\n"
        "    with running(jobs=2): list(map_on_workers(signed_in, Path.cwd(), range(2)))"
    )
    while len(list(tmp_path.iterdir())) < 2:
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(getattr(signal, name))
    assert ending(process) == (status, "", "")
    for _ in range(600):
        if not any(is_running(path.name) for path in tmp_path.iterdir()):
            return
        time.sleep(0.05)
    pytest.fail("a worker is still running")


@on_linux
def test_a_full_disk_under_standard_output_is_one_line(in_an_empty_folder):
    with open("/dev/full", "wb") as full:
        status, _, err = ending(started("print('a result')", stdout=full))
    assert (status, err.count("\n"), "No space left" in err) == (2, 1, True)


def test_redirected_output_is_utf8_in_any_locale(in_an_empty_folder):
    work = r"print('\u03bb \u00b1'); main.say('\u03b4')"
    process = started(work, LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert tuple(str(part).strip() for part in ending(process)) == ("0", "λ ±", "δ")
