"""Timing and reporting."""

import time
from collections.abc import Callable, Mapping

import numpy as np

import numerics

ROUNDS = 5
_LEAST_SECONDS = 0.3


def dense_grid() -> numerics.Table:
    """Solve the soft-svm grid whose point is the unit in which harder jobs are measured."""
    grid = {"delta": np.linspace(0.5, 10, 100)[:, None], "mu": np.linspace(0.5, 3, 100), "tau": 1, "pi1": 0.7}
    return numerics.sweep("soft-svm", grid)


def best_times(jobs: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """Each job's best time. The jobs take turns, so that a busy spell on the machine meets them all."""
    best = dict.fromkeys(jobs, float("inf"))
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            began = now = time.perf_counter()
            while now - began < _LEAST_SECONDS:
                start = time.perf_counter()
                job()
                now = time.perf_counter()
                best[name] = min(best[name], now - start)
    return best


def verdict(met: bool) -> str:
    """The word that says whether a target was met."""
    return "met" if met else "MISSED"


def report(title: str, seconds: Mapping[str, float], target: float) -> bool:
    """Print each job's time, and say whether the usual script takes `target` times as long as sharpbounds."""
    print(title)
    for name, each in seconds.items():
        ratio = "" if name == "sharpbounds" else f"{each / seconds['sharpbounds']:8,.0f} times as long"
        print(f"  {name:<18}{each * 1e6:12,.1f} us{ratio}")
    met = seconds["usual script"] >= target * seconds["sharpbounds"]
    print(f"  target: {target:,.0f} times the usual script, {verdict(met)}", flush=True)
    return met
