"""`derive solve` in a fresh process, derivation included, against importing SymPy and SciPy's special functions."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.timing import best_times, verdict

TARGET = 3
POINTS = (
    "soft-svm delta=2 mu=1 tau=1 pi1=0.7",
    "hard-svm delta=2 mu=1",
    "elastic-net delta=2 lambda1=1 lambda2=1 epsilon=0.1",
    "ls-svm delta=2 mu=1 lambda=1",
    "logistic-mixture delta=2 mu=1 lambda=1",
    "logistic-mle kappa=0.2 gamma=2",
)


def run() -> bool:
    start = partial(subprocess.run, capture_output=True, check=True)
    jobs = {
        point: partial(start, [Path(sys.executable).with_name("derive"), "solve", *point.split()]) for point in POINTS
    }
    seconds = best_times({"imports": partial(start, [sys.executable, "-c", "import sympy, scipy.special"]), **jobs})
    ratios = {point.split()[0]: seconds[point] / seconds["imports"] for point in POINTS}
    print(f"derive solve, as a multiple of the imports' {seconds['imports']:.2f} s")
    print("  " + ", ".join(f"{name} {ratio:.1f}" for name, ratio in ratios.items()))
    met = max(ratios.values()) <= TARGET
    print(f"  target: at most {TARGET} times, {verdict(met)}", flush=True)
    return met
