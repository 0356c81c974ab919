"""Work on several processes or a cluster gives the same results, and survives a lost worker or an interrupt."""

import json
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from helpers.dying_worker import square_or_die

import derive
import numerics
from numerics.support.workers import map_on_workers, running

PROGRESS_AT_ONCE = "from numerics.cli import main, progress; progress._QUIET_SECONDS = 0"
DERIVE = [sys.executable, "-c", f"{PROGRESS_AT_ONCE}; progress._SECONDS_BETWEEN_LINES = 0.1; exit(main.main())"]
POINT = {"delta": 2, "mu": 1, "tau": 1}


def results(**workers):
    """A float grid in several chunks, proved rows, tuned rows, two simulations and a proof of several rounds."""
    grid = numerics.sweep("logistic-mixture", {"delta": "1:4:600", "mu": 1, "lambda": 1}, **workers)
    tuned = {"delta": "1,2,3", "lambda": "0.01..3"}
    box = {"delta": "1..3", "mu": "1..2", "tau": "1..2"}
    return [
        grid["q"].tobytes(),
        numerics.sweep("hard-svm", {"delta": "1:5:9", "mu": 1, "pi1": 0.6}, 30, True, **workers).to_json(),
        numerics.tabulate("ridge-regression", tuned, minimize="mse", **workers).to_json(),
        numerics.simulate("soft-svm", POINT, 40, 6, **workers).values,
        numerics.simulate("lasso", {"delta": 1, "lambda": 1, "epsilon": 0.2}, 30, 4, **workers).values,
        json.dumps(numerics.verify("soft-svm", "error < 0.3", box, **workers).certificate),
    ]


@pytest.mark.long
def test_results_do_not_depend_on_the_number_of_processes():
    assert results(jobs=2) == results()


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two workers on loopback."""
    distributed = pytest.importorskip("distributed")
    dask, quiet = [sys.executable, "-m", "dask"], {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    file, here = (
        tmp_path / "scheduler.json",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    shared = [*here, "--scheduler-file", str(file)]
    processes = [subprocess.Popen([*dask, "scheduler", "--port", "0", *shared], **quiet)]
    worker = [*dask, "worker", "--no-nanny", "--nthreads", "1", "--local-directory", str(tmp_path), *shared]
    processes += [subprocess.Popen(worker, **quiet) for _ in range(2)]
    try:
        with distributed.Client(scheduler_file=str(file), timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client, *processes[:2]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.long
def test_a_cluster_gives_the_same_table_when_a_worker_is_killed(cluster):
    client, _, victim = cluster
    grid, was_busy = {**POINT, "delta": "1:4:200"}, threading.Event()

    def kill_when_both_are_busy():
        for _ in range(3000):
            if len([tasks for tasks in client.processing().values() if tasks]) == 2:
                victim.kill()
                was_busy.set()
                return
            time.sleep(0.01)

    killer = threading.Thread(target=kill_when_both_are_busy)
    killer.start()
    table = numerics.sweep("soft-svm", grid, 200, True, scheduler=client.scheduler.address)
    killer.join()
    assert was_busy.is_set()
    assert table.to_json() == numerics.sweep("soft-svm", grid, 200, True).to_json()
    simulated = numerics.simulate("soft-svm", POINT, 30, 4, scheduler=client.scheduler.address)
    assert simulated.values == numerics.simulate("soft-svm", POINT, 30, 4).values


@pytest.mark.long
def test_a_lost_scheduler_costs_no_finished_row_and_gets_one_line(cluster):
    client, scheduler, _ = cluster
    line = (
        f"table soft-svm delta=1:4:1000 mu=1 tau=1 --digits 300 --columns error --scheduler {client.scheduler.address}"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*DERIVE, *line.split(), "--format", "csv"], **pipes) as process:
        next(text for text in process.stderr if text.startswith("points at high") and ": 0 of" not in text)
        scheduler.kill()
        rows = process.stdout.read().splitlines()
        messages = [text for text in process.stderr if not re.fullmatch(r"[a-z ]+: [\d,]+ of [\d,]+\n", text)]
    assert (process.returncode, "solved" in rows[1], "undecided" in rows[-1]) == (3, True, True)
    assert len(messages) == 1 and "scheduler was lost" in messages[0]


@pytest.mark.parametrize(
    "workers", [{"jobs": 0}, {"jobs": 2, "scheduler": "tcp://127.0.0.1:1"}, {"scheduler": "no://"}]
)
def test_bad_workers_are_bad_input(workers):
    with pytest.raises(derive.InputError):
        numerics.sweep("soft-svm", POINT, **workers)


@pytest.mark.parametrize("jobs", ["1", "2"])
@pytest.mark.sweep(one_in=6)
@pytest.mark.long
def test_an_interrupted_table_keeps_its_rows_and_spares_the_old_file(tmp_path, jobs):
    old = tmp_path / "table.csv"
    old.write_text("an earlier result")
    line = f"table soft-svm delta=1:4:4000 mu=1 tau=1 pi1=0.7 --digits 1000 --certify --columns error --jobs {jobs} -o"
    with subprocess.Popen([*DERIVE, *line.split(), old], stderr=subprocess.PIPE, text=True) as process:
        next(text for text in process.stderr if text.startswith("points at high") and ": 0 of" not in text)
        process.send_signal(signal.SIGINT)
        assert "table.partial.csv" in process.stderr.read()
    assert (process.returncode, old.read_text()) == (130, "an earlier result")
    rows = Path(tmp_path / "table.partial.csv").read_text().splitlines()
    assert ("solved" in rows[1], "undecided" in rows[-1], len(rows)) == (True, True, 4001)


def test_a_killed_process_has_its_tasks_tried_again(tmp_path):
    with running(jobs=2):
        assert list(map_on_workers(square_or_die, tmp_path / "died", range(12))) == [k * k for k in range(12)]
    assert (tmp_path / "died").exists()
