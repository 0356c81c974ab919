"""The first run of three curves, derivation included, against NumPy scripts in the manner of other packages.

Each run is a fresh process, so nothing is cached. Imports are left out on both sides: a trial run lists the modules
that the curve loads, and each timed run loads them before its clock starts.
"""

import json
import subprocess
import sys
from importlib import import_module
from time import process_time
from typing import Any

import numpy as np

from benchmarks.timing import ROUNDS, verdict

CURVES = ("ridge", "bayes", "mle")
TARGET = 1


def first_run(curve: str, side: str, modules: list[str]) -> dict[str, Any]:
    """Run one side of a curve in a fresh process. The result has its CPU seconds, its values and its modules."""
    command = [sys.executable, "-m", "benchmarks.curves", curve, side]
    finished = subprocess.run(command, input=json.dumps(modules), capture_output=True, text=True, check=True)
    return json.loads(finished.stdout)


def compare(curve: str) -> bool:
    """Check that the two sides agree, and time each."""
    trials = {side: first_run(curve, side, []) for side in ("ours", "script")}
    np.testing.assert_allclose(trials["ours"]["values"], trials["script"]["values"], rtol=1e-6)
    best = dict.fromkeys(trials, np.inf)
    for _ in range(ROUNDS):
        for side, trial in trials.items():
            best[side] = min(best[side], first_run(curve, side, trial["modules"])["seconds"])
    ratio = best["script"] / best["ours"]
    times = f"{best['ours']:.2f} s; the script takes {best['script']:.2f} s, {ratio:.1f} times as long"
    print(f"  {curve:<6}{times}; at least {TARGET}, {verdict(ratio >= TARGET)}", flush=True)
    return ratio >= TARGET


def run() -> bool:
    print("The first run of a curve, derivation included")
    return all([compare(curve) for curve in CURVES])  # noqa: C419 - a miss must not end the run


def _run_one_side(curve: str, side: str) -> None:
    """Load the modules that standard input lists, then time one side and print the result."""
    compute = getattr(import_module(f"benchmarks.peers.{curve}"), side)
    for name in json.load(sys.stdin):
        import_module(name)
    loaded = set(sys.modules)
    began = process_time()
    values = compute()
    seconds = process_time() - began
    modules = [name for name, module in sys.modules.items() if name not in loaded and module.__spec__ is not None]
    print(json.dumps({"seconds": seconds, "values": values.tolist(), "modules": modules}))


if __name__ == "__main__":
    _run_one_side(*sys.argv[1:])
