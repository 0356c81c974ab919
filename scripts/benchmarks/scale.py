"""A million-point sweep against a 100,000-point one, each in a process of its own so that its memory can be read."""

import subprocess
import sys

from benchmarks.timing import verdict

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


def run() -> bool:
    small, _ = measure(400, 250)
    large, mebibytes = measure(1000, 1000)
    met = large <= 12 * small and mebibytes < 1024
    print("A million soft-svm points, pi1 = 0.7")
    print(f"  {large:.2f} s, which is {large / small:.1f} times as long as 100,000; {mebibytes:.0f} MiB")
    print(f"  target: at most 12 times and under 1 GiB, {verdict(met)}", flush=True)
    return met
