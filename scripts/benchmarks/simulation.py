"""`derive simulate` in a fresh process, theory included, against a script that only draws and fits such data sets.

Each script uses the solver that a statistician would: scikit-learn's coordinate descent for the elastic net, and cvxpy
for least absolute deviations. Both sides must report about the same mean squared error.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.timing import verdict
from benchmarks.waits import HERE, ROUNDS, cpu_seconds

ELASTIC_NET = """
import numpy as np
from sklearn.linear_model import ElasticNet
generator, errors = np.random.default_rng(0), []
for _ in range(10):
    truth = generator.standard_normal(1000) * (np.arange(1000) < 100)
    x = generator.standard_normal((800, 1000)) / 1000**0.5
    y = x @ truth + generator.standard_normal(800)
    fit = ElasticNet(alpha=0.4 / 800, l1_ratio=0.75, fit_intercept=False, tol=1e-6).fit(x, y)
    errors.append(np.mean((fit.coef_ - truth) ** 2))
print(np.mean(errors))
"""
LEAST_ABSOLUTE_DEVIATIONS = """
import cvxpy as cp, numpy as np
generator, errors = np.random.default_rng(0), []
for _ in range(10):
    truth = generator.standard_normal(200)
    x = generator.standard_normal((400, 200)) / 200**0.5
    y = x @ truth + generator.standard_normal(400)
    w = cp.Variable(200)
    cp.Problem(cp.Minimize(cp.norm1(y - x @ w) + cp.sum_squares(w) / 4)).solve(solver=cp.CLARABEL)
    errors.append(np.mean((w.value - truth) ** 2))
print(np.mean(errors))
"""


class Case(NamedTuple):
    """The arguments of the command, the script, and the greatest ratio of their CPU times that meets the target."""

    arguments: str
    script: str
    target: float


CASES = (
    Case("elastic-net delta=0.8 lambda1=0.3 lambda2=0.1 epsilon=0.1 --features 1000 --trials 10", ELASTIC_NET, 2),
    Case("lad delta=2 lambda=0.5 --trials 10", LEAST_ABSOLUTE_DEVIATIONS, 0.5),
)


def is_met(case: Case) -> bool:
    ours = [str(Path(sys.executable).with_name("derive")), "simulate", *case.arguments.split(), "--json"]
    usual = [sys.executable, "-c", case.script]
    our_error = float(json.loads(subprocess.check_output(ours, stderr=subprocess.DEVNULL))["values"]["mse"]["mean"])
    assert abs(float(subprocess.check_output(usual)) / our_error - 1) < 0.15
    seconds = [min(cpu_seconds(words, str(HERE)) for _ in range(ROUNDS)) for words in (ours, usual)]
    ratio = seconds[0] / seconds[1]
    met = ratio <= case.target
    print(f"derive simulate {case.arguments}")
    print(f"  {seconds[0]:.1f} s, which is {ratio:.2f} times the usual script's {seconds[1]:.1f} s")
    print(f"  target: at most {case.target} times, {verdict(met)}", flush=True)
    return met


def run() -> bool:
    verdicts = [is_met(case) for case in CASES]
    return all(verdicts)
