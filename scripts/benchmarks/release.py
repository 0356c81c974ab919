"""Two range proofs and the dense grid, against earlier releases, which are taken from the git history.

Each job runs in a fresh process. The proofs' times include compiling, but not imports or the derivation.
"""

import subprocess
import sys
from pathlib import Path

from benchmarks.processes import ROOT, source_of
from benchmarks.timing import verdict

ROUNDS = 2
SCRIPT = """
import time, numpy as np, derive, numerics
model = derive.load({model!r})
numerics.verify, numerics.sweep
def seconds():
    began = time.perf_counter()
    assert {job}
    return time.perf_counter() - began
print(min(seconds() for _ in range({repeats})))
"""
SVM = "numerics.verify(model, 'error < 0.3', dict(delta='1..4', mu='1..2', tau='0.5..2'))"
LASSO = "numerics.verify(model, 'mse < 0.15', {'delta': '1..3', 'lambda': '0.3..2', 'epsilon': 0.1, 'sigma': 0.5})"
GRID = "dict(delta=np.linspace(0.5, 10, 100)[:, None], mu=np.linspace(0.5, 3, 100), tau=1, pi1=0.7)"
JOBS = {
    'soft-svm "error < 0.3"': ("soft-svm", SVM, 1, "88c3118", 5),
    'lasso "mse < 0.15"': ("lasso", LASSO, 1, "88c3118", 5),
    "the dense grid": ("soft-svm", f"len(numerics.sweep(model, {GRID}))", 40, "07d6b13", 1),
}
"""For each: the model, the call, how often it is repeated, a release, and how many times as fast as that it must be."""


def seconds(script: str, folder: Path) -> float:
    """The time that a script prints when it is run on the source in this folder."""
    return float(subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, check=True).stdout)


def run() -> bool:
    """Time each job on the present source and on the release, by turns."""
    results = []
    print("Against earlier releases")
    for name, (model, job, repeats, release, target) in JOBS.items():
        script = SCRIPT.format(model=model, job=job, repeats=repeats)
        with source_of(release) as folder:
            rounds = [(seconds(script, ROOT), seconds(script, folder)) for _ in range(ROUNDS)]
        now, then = map(min, zip(*rounds, strict=True))
        met = then >= target * now
        results.append(met)
        speed = f"{now:8.3f} s, {then / now:.2f} times as fast as {release}"
        print(f"  {name:<24}{speed}; target {target}, {verdict(met)}", flush=True)
    return all(results)
