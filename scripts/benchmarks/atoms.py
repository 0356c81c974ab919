"""Ridge regression with many eigenvalues, derived and solved in a fresh process, against the imports alone."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.optimize import brentq

from benchmarks.timing import best_times

TARGET, COUNTS = 3, (1000, 4000)
DELTA, PENALTY = 2, 0.5
FILE = """[estimator]
loss = "t^2/2"
penalty = "{penalty}*w^2/2"
[data]
kind = "linear"
noise = "normal(0, 1)"
covariance = {eigenvalues}
"""


def overlap(eigenvalues: np.ndarray) -> float:
    """m, from the usual equation for the effective penalty z."""
    z = brentq(lambda z: DELTA - np.mean(eigenvalues / (eigenvalues + z)) - PENALTY / z, 1e-9, 1e3, xtol=1e-15)
    return float(np.mean(eigenvalues**2 / (eigenvalues + z)))


def run() -> bool:
    start = partial(subprocess.run, capture_output=True, check=True)
    jobs = {"imports": partial(start, [sys.executable, "-c", "import sympy, scipy.special"])}
    with TemporaryDirectory() as folder:
        for count in COUNTS:
            eigenvalues, path = np.random.default_rng(0).lognormal(0, 1, count), Path(folder, f"{count}.toml")
            path.write_text(FILE.format(penalty=PENALTY, eigenvalues=eigenvalues.tolist()))
            jobs[f"{count:,}"] = partial(
                start, [Path(sys.executable).with_name("derive"), "solve", path, f"delta={DELTA}", "--json"]
            )
            found = json.loads(jobs[f"{count:,}"]().stdout)["values"]["m"]
            np.testing.assert_allclose(float(found), overlap(eigenvalues), rtol=1e-10)
        imports, few, many = best_times(jobs).values()
    met = few <= TARGET * imports and many / few <= COUNTS[1] / COUNTS[0]
    print(f"Ridge regression with a list of eigenvalues, as a multiple of the imports' {imports:.2f} s")
    print(f"  {COUNTS[0]:,} take {few / imports:.1f}, and {COUNTS[1]:,} take {many / imports:.1f}")
    print(f"  target: at most {TARGET} times, and linear growth, {'met' if met else 'MISSED'}", flush=True)
    return met
