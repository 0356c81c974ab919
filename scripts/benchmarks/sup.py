"""The boxes that the sup-norm proof takes, against a termwise Lipschitz search to the same 1% width.

The baseline is unproved float64, and is handed the final lower bound and a sharp Lipschitz constant of the target.
It is cut off at 200 times our boxes.
"""

import time

import numpy as np

import numerics

TERMS, CUT_OFF, TARGET_RATIO = 1024, 200, 100
CASES = (
    ("sin(3*x1)*cos(x2)", 3.0, "iid"),
    ("exp(-(x1^2+x2^2)/2)", 0.86, "iid"),
    ("exp(-(x1^2+x2^2)/2)", 0.86, "stratified"),
    ("exp(-(x1^2+x2^2+x3^2)/2)", 1.06, "iid"),
    ("exp(-(x1^2+x2^2+x3^2)/2)", 1.06, "stratified"),
)


def lipschitz_boxes(net: numerics.Network, target_slope: float, most: int) -> int:
    """Slopes are in the maximum norm, in which each ReLU unit has the slope of its weight."""
    target, dimension = numerics.lambdify(net.target, net.variables), len(net.variables)
    slope = target_slope + np.abs(net.linear).sum() + net.scale * np.abs(net.outer).sum()
    centres, radii, boxes, depth = np.zeros((1, dimension)), np.ones(dimension), 0, 0
    while len(centres):
        boxes += len(centres)
        if boxes > most:
            break
        centres = centres[np.abs(target(*centres.T) - net(centres)) + slope * radii.max() > 1.01 * net.sup_enclosure[0]]
        axis, depth = depth % dimension, depth + 1
        radii[axis] /= 2
        centres = np.vstack([centres + side * radii * (np.arange(dimension) == axis) for side in (-1, 1)])
    return boxes


def compare(function: str, target_slope: float, method: str) -> bool:
    net = numerics.network(function, "relu", TERMS, method, certify=True)
    start = time.perf_counter()
    ours = net.boxes
    seconds = time.perf_counter() - start
    theirs = lipschitz_boxes(net, target_slope, CUT_OFF * ours)
    met = net.status == "solved" and theirs >= TARGET_RATIO * ours
    ratio = f"more than {CUT_OFF}" if theirs > CUT_OFF * ours else f"{theirs / ours:.0f}"
    print(f"The sup error of {TERMS} {method} ReLU units for {function}")
    print(f"  sharpbounds {ours:,} boxes in {seconds:.1f} s; Lipschitz search {ratio} times as many")
    print(f"  target: {TARGET_RATIO} times, {'met' if met else 'MISSED'}", flush=True)
    return met


def run() -> bool:
    results = [compare(*case) for case in CASES]
    return all(results)
