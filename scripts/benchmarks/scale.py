"""A million-point sweep against a 100,000-point one, and the largest tables as CSV under a cap on their memory.

Each runs in a process of its own, so that its memory can be read. Some lines of each table are checked against single
solves.
"""

import subprocess
import sys
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numerics
from benchmarks.processes import run_derive
from benchmarks.timing import verdict
from numerics.support.values import MAX_POINTS

CAP = 4 * 10**9
LARGEST = {
    "a grid, to a file": ("soft-svm", "delta=0.5:10:4000 mu=0.5:3:2500 tau=1", True),
    "one axis, two models, to standard output": ("hard-svm,soft-svm", f"delta=0.5:10:{MAX_POINTS} mu=1 tau=1", False),
}
"""For each: the models, the values, and whether -o names the file."""
CHECKED_EVERY = 999_999

SWEEP = """
import resource, sys, time
import numpy as np
import numerics

def seconds(rows, columns):
    point = {"delta": np.linspace(0.5, 10, rows)[:, None], "mu": np.linspace(0.5, 3, columns), "pi1": 0.7, "tau": 1}
    began = time.perf_counter()
    table = numerics.sweep("soft-svm", point)
    spent = time.perf_counter() - began
    assert np.isfinite(table["error"]).all()
    return spent

seconds(30, 30)
best = min(seconds(*map(int, sys.argv[1:])) for _ in range(3))
print(best, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def measure(rows: int, columns: int) -> tuple[float, float]:
    """The seconds and the mebibytes that a grid of this shape takes in a fresh process."""
    output = subprocess.run([sys.executable, "-c", SWEEP, str(rows), str(columns)], capture_output=True, check=True)
    seconds, size = map(float, output.stdout.split())
    return seconds, size / 2**20


def million() -> bool:
    small, _ = measure(400, 250)
    large, mebibytes = measure(1000, 1000)
    met = large <= 12 * small and mebibytes < 1024
    print("A million soft-svm points, pi1 = 0.7")
    print(f"  {large:.2f} s, which is {large / small:.1f} times as long as 100,000; {mebibytes:.0f} MiB")
    print(f"  target: at most 12 times and under 1 GiB, {verdict(met)}", flush=True)
    return met


def check(path: Path, models: list[str]) -> None:
    """Check a table's length, and the phase and the error on a sample of its lines."""
    with path.open() as file:
        header = next(file).rstrip().split(",")
        sample = list(islice(file, 0, None, CHECKED_EVERY))
    with path.open("rb") as data:
        assert sum(1 for _ in data) == 1 + MAX_POINTS
    for line in sample:
        cells = dict(zip(header, line.rstrip().split(","), strict=True))
        for model in models:
            prefix = f"{model}_" if len(models) > 1 else ""
            names = ("delta", "mu", "tau") if model == "soft-svm" else ("delta", "mu")
            alone = numerics.sweep(model, {name: cells[name] for name in names}, digits=20).row(0)
            assert cells[f"{prefix}phase"] == alone.phase
            # The printed parameters are rounded too.
            assert abs(float(cells[f"{prefix}error"] or 0) - alone.values.get("error", 0)) < 1e-5


def largest(title: str, models: str, values: str, is_named: bool) -> None:
    """Write and check one table. It raises if the cap is too low for it."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        arguments = ["table", models, *values.split(), "--format", "csv"]
        if is_named:
            usage = run_derive([*arguments, "-o", str(path)], cap=CAP)
        else:
            with path.open("wb") as output:
                usage = run_derive(arguments, output=output, cap=CAP)
        check(path, models.split(","))
    print(f"  {title:<42}{usage.seconds:4.0f} s, {usage.memory / MAX_POINTS:.0f} bytes a row", flush=True)


def run() -> bool:
    met = million()
    print(f"{MAX_POINTS:,} rows as CSV, within {CAP / 1e9:.0f} GB of address space")
    for title, job in LARGEST.items():
        largest(title, *job)
    return met
