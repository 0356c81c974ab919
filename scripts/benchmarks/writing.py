"""Writing a table as CSV: against solving it, and the whole command against an earlier release.

The release is taken from the git history, and must write the same file.
"""

import csv
import filecmp
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import numerics
from benchmarks.processes import run_derive, source_of
from benchmarks.timing import best_times, verdict

TARGET = 0.5
GRID = {"delta": "0.5:10:100", "mu": "0.5:3:100", "tau": 1, "pi1": "0.7"}

RELEASE = "88c3118"
TIMES_AS_FAST = 3
MOST_BYTES = 400
"""The most memory for each of a million rows, with that of the program itself."""
COMMAND = "table soft-svm delta=0.5:10:{} mu=0.5:3:1000 tau=1 pi1=0.7"
COMPARED_ROWS = 200_000
MEASURED_ROWS = 1_000_000


def against_solving() -> bool:
    solve = partial(numerics.tabulate, "soft-svm", GRID)
    table = solve()["soft-svm"]
    write = partial(table.to_csv, columns="error", digits=10)
    written = [float(row["error"]) for row in csv.DictReader(write().splitlines())]
    np.testing.assert_allclose(written, table["error"].ravel(), rtol=1e-9)
    seconds = best_times({"solve": solve, "write": write})
    ratio = seconds["write"] / seconds["solve"]
    print("One column of a 100 x 100 soft-svm table as CSV, pi1 = 0.7")
    print(f"  {seconds['write']:.3f} s, which is {ratio:.2f} times its solve")
    print(f"  target: at most {TARGET} times, {verdict(ratio <= TARGET)}", flush=True)
    return ratio <= TARGET


def against_release(options: list[str], release: Path, folder: Path) -> bool:
    def arguments(rows: int, name: str) -> list[str]:
        return [*COMMAND.format(rows // 1000).split(), *options, "-o", str(folder / name)]

    now = run_derive(arguments(COMPARED_ROWS, "now.csv"))
    then = run_derive(arguments(COMPARED_ROWS, "then.csv"), release)
    assert filecmp.cmp(folder / "now.csv", folder / "then.csv", shallow=False)
    large = run_derive(arguments(MEASURED_ROWS, "large.csv"))
    assert (folder / "large.csv").read_bytes().count(b",solved,") == MEASURED_ROWS
    speed = then.seconds / now.seconds
    memory = large.memory / MEASURED_ROWS
    met = speed >= TIMES_AS_FAST and memory <= MOST_BYTES
    print(f"The command for a soft-svm table as CSV, with {' '.join(options) or 'all columns'}")
    print(f"  {COMPARED_ROWS:,} rows: {now.seconds:.1f} s, {speed:.1f} times as fast as release {RELEASE}")
    print(f"  {MEASURED_ROWS:,} rows: {large.seconds:.1f} s, {memory:.0f} bytes a row")
    print(f"  target: {TIMES_AS_FAST} times as fast and at most {MOST_BYTES} bytes, {verdict(met)}", flush=True)
    return met


def run() -> bool:
    results = [against_solving()]
    with source_of(RELEASE) as release, TemporaryDirectory() as folder:
        results += [against_release(options, release, Path(folder)) for options in ([], ["--columns", "error"])]
    return all(results)
