"""Roots with no starting point: fixed-point iteration or Newton's method, then a path from an easy point."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from numerics.solvers.newton import Numbers, Stepper, newton, take
from numerics.solvers.relaxation import relax
from numerics.solvers.tolerances import TOLERANCES

Mask = NDArray[np.bool_]


def search(
    stepper: Stepper, parameters: Sequence[Numbers], easy_point: Sequence[Numbers], origin: Numbers, strides: int
) -> tuple[Numbers, Mask]:
    """Coordinates close to the root, and where they were found.

    The path leaves the easy point with the model's `last` parameter held still, and moves that one at the end. Where
    that fails, as on a ridge too sharp to follow, it is moved first instead.
    """
    last, can_relax = stepper.system.last, bool(stepper.system.model.drifts)
    coordinates, steps = (
        relax(stepper, parameters, origin)
        if can_relax
        else newton(stepper, parameters, origin, TOLERANCES.cold_iterations)
    )
    found = steps > 0
    if can_relax and not found.all():
        lost = np.flatnonzero(~found)
        coordinates[:, lost], steps = relax(
            stepper, take(parameters, lost), origin[:, lost], TOLERANCES.careful_relaxation_step
        )
        found[lost] = steps > 0
    if found.all() or not strides:
        return coordinates, found
    paths = [[easy_point, parameters]]
    if last is not None:
        paths = [
            [easy_point, [*others[:last], held[last], *others[last + 1 :]], parameters]
            for others, held in ((parameters, easy_point), (easy_point, parameters))
        ]
    for path in paths:
        lost = np.flatnonzero(~found)
        easy = (stepper, take(easy_point, lost), origin[:, lost])
        current, steps = relax(*easy) if can_relax else newton(*easy, 2 * TOLERANCES.cold_iterations)
        arrived = steps > 0
        for start, end in pairwise(path):
            lost, current = lost[arrived], current[:, arrived]
            current, arrived = track(stepper, take(start, lost), take(end, lost), current, strides)
        coordinates[:, lost], found[lost] = current, arrived
    return coordinates, found


def track(
    stepper: Stepper, start: Sequence[Numbers], end: Sequence[Numbers], root: Numbers, strides: int
) -> tuple[Numbers, Mask]:
    """Follow each root from `start` to `end`, with a secant predictor and a stride of its own.

    Position is the share of the way that is left, so an end just short of a singularity can be approached
    geometrically, far below the spacing of floats near 1.
    """
    count = root.shape[1]
    coordinates, velocity = root.copy(), root * 0
    left, stride = np.ones(count), np.full(count, 0.25)
    for _ in range(strides):
        active = np.flatnonzero((left > 0) & (stride > TOLERANCES.shortest_stride * left))
        if not active.size:
            break
        target = np.maximum(left[active] - stride[active], 0)
        length = left[active] - target
        share, span = target.astype(root.dtype), length.astype(root.dtype)
        parameters = [_between(a, b, share) for a, b in zip(take(start, active), take(end, active), strict=True)]
        predicted = coordinates[:, active] + velocity[:, active] * span
        corrected, steps = newton(stepper, parameters, predicted, TOLERANCES.corrections, contracting=True)
        ok = steps > 0
        moved = active[ok]
        velocity[:, moved] = (corrected[:, ok] - coordinates[:, moved]) / span[ok]
        coordinates[:, moved], left[moved] = corrected[:, ok], target[ok]
        stride[active] = length * np.select([~ok, steps <= 3], [1 / 3, 2.0], 1.1)
    return coordinates, left == 0


def _between(start: Any, end: Any, share_left: Numbers) -> Any:
    """Geometric between positive ends, so that each decade takes the same share; otherwise linear."""
    linear = end + (start - end) * share_left
    positive = (start > 0) & (end > 0)
    if not np.any(positive):
        return linear
    return np.where(positive, end * np.exp(np.log(start / end) * share_left), linear)
