"""The boxes that the sup-norm proof takes, against a termwise Lipschitz search to the same 1% width.

The baseline is unproved float64, and is handed the final lower bound and a sharp Lipschitz constant of the target.
It is cut off at 200 times our boxes.
"""

import time

import numpy as np

import numerics
from benchmarks.timing import verdict

TERMS = 1024
CUT_OFF = 200
TARGET_RATIO = 100
CASES = (
    ("sin(3*x1)*cos(x2)", 3.0, "iid"),
    ("exp(-(x1^2+x2^2)/2)", 0.86, "iid"),
    ("exp(-(x1^2+x2^2)/2)", 0.86, "stratified"),
    ("exp(-(x1^2+x2^2+x3^2)/2)", 1.06, "iid"),
    ("exp(-(x1^2+x2^2+x3^2)/2)", 1.06, "stratified"),
)


def lipschitz_boxes(net: numerics.Network, target_slope: float, most: int) -> int:
    """The boxes that the baseline visits, until it ends or passes `most`.

    Slopes are in the maximum norm, in which each ReLU unit has the slope of its weight.
    """
    target = numerics.lambdify(net.target, net.variables)
    dimension = len(net.variables)
    slope = target_slope + np.abs(net.linear).sum() + net.scale * np.abs(net.outer).sum()
    centres = np.zeros((1, dimension))
    radii = np.ones(dimension)
    boxes = 0
    depth = 0
    while len(centres):
        boxes += len(centres)
        if boxes > most:
            break
        upper_bounds = np.abs(target(*centres.T) - net(centres)) + slope * radii.max()
        centres = centres[upper_bounds > 1.01 * net.sup_enclosure[0]]
        axis = depth % dimension
        depth += 1
        radii[axis] /= 2
        centres = np.vstack([centres + side * radii * (np.arange(dimension) == axis) for side in (-1, 1)])
    return boxes


def compare(function: str, target_slope: float, method: str) -> bool:
    """Count the boxes of both searches on one network."""
    net = numerics.network(function, "relu", TERMS, method, certify=True)
    start = time.perf_counter()
    ours = net.boxes
    seconds = time.perf_counter() - start
    theirs = lipschitz_boxes(net, target_slope, CUT_OFF * ours)
    met = net.status == "solved" and theirs >= TARGET_RATIO * ours
    ratio = f"more than {CUT_OFF}" if theirs > CUT_OFF * ours else f"{theirs / ours:.0f}"
    print(f"The sup error of {TERMS} {method} ReLU units for {function}")
    print(f"  sharpbounds {ours:,} boxes in {seconds:.1f} s; Lipschitz search {ratio} times as many")
    print(f"  target: {TARGET_RATIO} times, {verdict(met)}", flush=True)
    return met


def run() -> bool:
    results = [compare(*case) for case in CASES]
    return all(results)
