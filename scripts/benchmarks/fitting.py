"""Networks fitted to data, against scikit-learn's estimators with their defaults; and how the cost grows with the rows.

An error is the mean square against the true function at new points, averaged over five seeds. Times are CPU
times on one thread.
"""

import time
import tracemalloc
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LassoCV
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import numerics
from benchmarks.timing import verdict

SEEDS = 5


class Case(NamedTuple):
    """A function to be learnt from noisy rows, whose inputs are uniform from `lower` to 1.

    `most` is the target for our error over that of boosting, and `slowest` that for our time over boosting's.
    `spoil` changes the inputs that the estimators see, but not the function's.
    """

    name: str
    function: Callable[..., Any]
    rows: int
    inputs: int
    noise: float
    lower: float = -1
    most: float | None = None
    slowest: float | None = None
    spoil: Callable[[Any], Any] = np.asarray

    def draw(self, rows: int, generator: np.random.Generator) -> tuple[Any, Any]:
        points = generator.uniform(self.lower, 1, (rows, self.inputs))
        return self.spoil(points), self.function(*points.T)


def friedman(a: Any, b: Any, c: Any, d: Any, e: Any, *_: Any) -> Any:
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def with_a_far_cell(points: Any) -> Any:
    spoilt = points.copy()
    spoilt[0, 0] = 999
    return spoilt


def with_a_log_normal_input(points: Any) -> Any:
    return np.column_stack([np.exp(2 * special.ndtri(points[:, 0])), points[:, 1:]])


CASES = (
    Case("Friedman 1", friedman, 1000, 10, 1, lower=0, slowest=10),
    Case("Friedman 1", friedman, 500, 1000, 1, lower=0),
    Case("sin(3x1)cos(x2) + |x3 - x4|", lambda a, b, c, d, *_: np.sin(3 * a) * np.cos(b) + abs(c - d), 600, 50, 0.2),
    Case(
        "exp(-2(x1^2 + x2^2)) + x3 x4",
        lambda a, b, c, d, *_: np.exp(-2 * (a * a + b * b)) + c * d,
        800,
        40,
        0.1,
        most=0.5,
    ),
    Case("tanh(2x1 - x2 + x3 + x4)", lambda a, b, c, d, *_: np.tanh(2 * a - b + c + d), 800, 50, 0.1, most=0.5),
    Case("max(x1, x2, x3) + |x4|", lambda a, b, c, d, *_: np.max([a, b, c], axis=0) + abs(d), 800, 45, 0.1, most=0.5),
    Case("step(x1) step(x2) + step(x3)", lambda a, b, c, *_: 1.0 * (a > 0) * (b > 0) + (c > 0), 800, 40, 0.1),
    Case("Friedman 1, one cell 999", friedman, 300, 5, 1, lower=0, most=1, spoil=with_a_far_cell),
    Case("Friedman 1, x1 made log-normal", friedman, 300, 5, 1, lower=0, most=1, spoil=with_a_log_normal_input),
)
ESTIMATORS: dict[str, Callable[[], Any]] = {
    "sharpbounds": numerics.NetworkRegressor,
    "boosting": lambda: HistGradientBoostingRegressor(random_state=0),
    "MLP, L-BFGS": lambda: MLPRegressor(solver="lbfgs", random_state=0),
    "LassoCV": LassoCV,
}


def error_and_time(case: Case, estimator: Any, seed: int) -> tuple[float, float]:
    """One fit's mean square error at new points, and the CPU seconds that the fit took."""
    generator = np.random.default_rng(seed)
    points, values = case.draw(case.rows, generator)
    start = time.process_time()
    estimator.fit(points, values + case.noise * generator.standard_normal(case.rows))
    seconds = time.process_time() - start
    new, truth = case.draw(5000, generator)
    return float(np.mean((estimator.predict(new) - truth) ** 2)), seconds


def compare(case: Case) -> bool:
    """Print each estimator's error and time on a case, and say whether ours meets the case's targets."""
    print(f"{case.name}: {case.rows} rows, {case.inputs} inputs, noise {case.noise}")
    errors = {}
    times = {}
    for name, estimator in ESTIMATORS.items():
        errors[name], times[name] = np.mean([error_and_time(case, estimator(), seed) for seed in range(SEEDS)], axis=0)
        print(f"  {name:<14}error {errors[name]:<10.3g}{times[name]:5.2f} s", flush=True)
    met = case.most is None or bool(errors["sharpbounds"] <= case.most * errors["boosting"])
    if case.most is not None:
        print(f"  target: {case.most} of the error of boosting, {verdict(met)}")
    if case.slowest is not None:
        ratio = times["sharpbounds"] / times["boosting"]
        is_fast = bool(ratio <= case.slowest)
        print(f"  {ratio:.1f} times the time of boosting; target: {case.slowest}, {verdict(is_fast)}")
        return met and is_fast
    return met


def growth() -> bool:
    """Whether ten times the rows cost at most 15 times the time and the memory."""
    costs = []
    for rows in (10_000, 100_000):
        tracemalloc.start()
        error, seconds = error_and_time(CASES[0]._replace(rows=rows), numerics.NetworkRegressor(), 0)
        _, peak = tracemalloc.get_traced_memory()
        mebibytes = peak / 2**20
        costs.append((seconds, mebibytes))
        tracemalloc.stop()
        print(f"Friedman 1, {rows:,} rows: error {error:.3g} in {seconds:.0f} s and {mebibytes:.0f} MiB", flush=True)
    small, large = costs
    time_ratio, memory_ratio = np.divide(large, small)
    met = bool(max(time_ratio, memory_ratio) <= 15)
    print(f"  time grew {time_ratio:.1f} times and memory {memory_ratio:.1f}; target: 15, {verdict(met)}")
    return met


def run() -> bool:
    # The warnings are the baselines' own, about their iteration limits.
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        results = [*map(compare, CASES), growth()]
    return all(results)
