"""Points scattered over the widest ranges that papers use, against a point of the dense SVM grid.

A sample of each model's answers is checked against single solves at 20 digits.
"""

import math
from functools import partial

import numpy as np

import derive
import numerics
from benchmarks.timing import best_times, dense_grid, verdict
from derive.model import Model
from derive.problems.linear import Linear

LOG_UNIFORM = {
    "delta": (1e-2, 1e3),
    "kappa": (1e-3, 1e2),
    "tau": (1e-3, 1e6),
    **dict.fromkeys(("lambda", "lambda1", "lambda2"), (1e-6, 1e3)),
    **dict.fromkeys(("mu", "gamma", "margin", "k"), (0.05, 5)),
    "sigma": (0.3, 10),
    **dict.fromkeys(("epsilon", "a"), (1e-3, 0.9)),
    **dict.fromkeys(("psi1", "psi2", "c", "radius"), (0.05, 10)),
}
NOISE = (0.01, 10)

# The most dense points that a scattered one may cost. A model with integrals has None, and gets fewer points.
TARGETS = {
    "soft-svm": 5,
    **dict.fromkeys(("hard-svm", "svm-threshold", "svm-collapse"), 10),
    **dict.fromkeys(("ridge-regression", "lasso", "elastic-net", "huber", "lad", "box-relaxation"), 30),
    **dict.fromkeys(("ls-svm", "squared-hinge", "bayes-error", "perceptron-capacity", "l1-threshold"), 30),
    **dict.fromkeys(("logistic-mixture", "exponential-mixture", "mle-existence", "logistic-mle"), None),
    **dict.fromkeys(("random-features", "anisotropic-ridge", "sqrt-lasso"), math.inf),
    **dict.fromkeys(("weighted-logistic", "adversarial-logistic"), None),
}
POINTS = 20_000
POINTS_WITH_INTEGRALS = 200
MOST_UNDECIDED = 1 / 500


def scattered(model: Model, count: int, seed: int = 0) -> dict[str, np.ndarray]:
    """Random points of a model. A parameter with no range here keeps its default, and a range is cut to the domain."""
    generator = np.random.default_rng(seed)
    points = {}
    is_regression = isinstance(getattr(getattr(model.experiment, "setting", None), "data", None), Linear)
    for parameter in model.parameters:
        if parameter.name == "pi1":
            points["pi1"] = generator.uniform(0.02, 0.98, count)
        elif parameter.name in LOG_UNIFORM:
            low, high = NOISE if is_regression and parameter.name == "sigma" else LOG_UNIFORM[parameter.name]
            high = min(high, float(parameter.domain.end))
            points[parameter.name] = np.exp(generator.uniform(np.log(low), np.log(high), count))
    return points


def measure(name: str, target: float | None) -> bool:
    """Check a sample of a model's scattered points, then time them against the dense grid."""
    model = derive.load(name)
    count = POINTS if target else POINTS_WITH_INTEGRALS
    points = scattered(model, count)
    ours = partial(numerics.sweep, model, points)
    table = ours()
    checked = 40 if target else 4
    for index in range(0, count, count // checked):
        alone = numerics.sweep(model, {name: values[index] for name, values in points.items()}, digits=20)
        assert alone.status == table.status[index]
        for output in model.outputs:
            np.testing.assert_allclose(table[output][index], float(alone[output]), rtol=1e-10, atol=1e-300)
    seconds = best_times({"scattered": ours, "dense": dense_grid})
    ratio = (seconds["scattered"] / count) / (seconds["dense"] / len(dense_grid()))
    undecided = int((table.status == "undecided").sum())
    met = ratio <= (target or np.inf) and undecided < MOST_UNDECIDED * count
    goal = f"at most {target}, " if target and target < math.inf else ""
    print(
        f"  {name:<22}{ratio:8,.1f} times, {undecided} of {count:,} undecided; {goal}{verdict(met)}",
        flush=True,
    )
    return met


def run() -> bool:
    print("A scattered point, as a multiple of a dense SVM point")
    return all([measure(name, target) for name, target in TARGETS.items()])  # noqa: C419 - a miss must not end the run
