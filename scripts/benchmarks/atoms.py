"""Ridge regression with many eigenvalues, derived and solved in a fresh process, against the imports alone."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.optimize import brentq

from benchmarks.timing import best_times, verdict

TARGET = 3
FEW = 1000
MANY = 4000
DELTA = 2
PENALTY = 0.5
FILE = """[estimator]
loss = "t^2/2"
penalty = "{penalty}*w^2/2"
[data]
kind = "linear"
noise = "normal(0, 1)"
covariance = {eigenvalues}
"""


def overlap(eigenvalues: np.ndarray) -> float:
    """The overlap m, from the usual equation for the effective penalty z."""
    z = brentq(lambda z: DELTA - np.mean(eigenvalues / (eigenvalues + z)) - PENALTY / z, 1e-9, 1e3, xtol=1e-15)
    return float(np.mean(eigenvalues**2 / (eigenvalues + z)))


def run() -> bool:
    """Check and time a solve with each list. It must cost a few imports, and grow at most linearly."""
    start = partial(subprocess.run, capture_output=True, check=True)
    jobs = {"imports": partial(start, [sys.executable, "-c", "import sympy, scipy.special"])}
    with TemporaryDirectory() as folder:
        for count in (FEW, MANY):
            eigenvalues = np.random.default_rng(0).lognormal(0, 1, count)
            path = Path(folder, f"{count}.toml")
            path.write_text(FILE.format(penalty=PENALTY, eigenvalues=eigenvalues.tolist()))
            solve = partial(
                start, [Path(sys.executable).with_name("derive"), "solve", path, f"delta={DELTA}", "--json"]
            )
            jobs[f"{count:,}"] = solve
            found = json.loads(solve().stdout)["values"]["m"]
            np.testing.assert_allclose(float(found), overlap(eigenvalues), rtol=1e-10)
        imports, few, many = best_times(jobs).values()
    met = few <= TARGET * imports and many / few <= MANY / FEW
    print(f"Ridge regression with a list of eigenvalues, as a multiple of the imports' {imports:.2f} s")
    print(f"  {FEW:,} take {few / imports:.1f}, and {MANY:,} take {many / imports:.1f}")
    print(f"  target: at most {TARGET} times, and linear growth, {verdict(met)}", flush=True)
    return met
