"""Writing one column of a table as CSV, against solving the table."""

import csv
from functools import partial

import numpy as np

import numerics
from benchmarks.timing import best_times, verdict

TARGET = 10
GRID = {"delta": "0.5:10:100", "mu": "0.5:3:100", "tau": 1, "pi1": "0.7"}


def run() -> bool:
    solve = partial(numerics.tabulate, "soft-svm", GRID)
    table = solve()["soft-svm"]
    write = partial(table.to_csv, columns="error", digits=10)
    written = [float(row["error"]) for row in csv.DictReader(write().splitlines())]
    np.testing.assert_allclose(written, table["error"].ravel(), rtol=1e-9)
    seconds = best_times({"solve": solve, "write": write})
    ratio = seconds["write"] / seconds["solve"]
    print("One column of a 100 x 100 soft-svm table as CSV, pi1 = 0.7")
    print(f"  {seconds['write']:.2f} s, which is {ratio:.1f} times its solve")
    print(f"  target: at most {TARGET} times, {verdict(ratio <= TARGET)}", flush=True)
    return ratio <= TARGET
