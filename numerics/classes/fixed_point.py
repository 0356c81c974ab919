"""A fixed point of a map that is known only by quadrature, at three levels of cost."""

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline


class Level(IntEnum):
    """The first finds the root and its Jacobian, and the gap between the other two shows the error."""

    ROUGH = 0
    FINE = 1
    FINER = 2


Update = Callable[[Floats, Level], Floats]

_STEP, _LONGEST, _NEAR = 1e-5, 1.5, 1e-4
_MOST_STEPS, _CORRECTIONS = 80, 12


def fixed_point(update: Update, start: Floats) -> tuple[Floats, Floats, float]:
    """The root at the two fine levels, and how much the map's rounding is magnified in it.

    Implicit steps along the iteration lengthen into Newton's. A Jacobian is kept while it serves.
    """
    x, shift, unit, slopes = start, 1.0, np.eye(len(start)), None
    image = update(x, Level.ROUGH)
    for _ in range(_MOST_STEPS):
        check_deadline()
        before = np.abs(image - x).max()
        is_near = slopes is not None and np.abs(np.linalg.solve(unit - slopes, image - x)).max() < _NEAR
        if slopes is None or is_near:
            slopes = np.column_stack([(update(x + _STEP * way, Level.ROUGH) - image) / _STEP for way in unit])
        if not np.isfinite(slopes).all():
            break
        if is_near:
            return _corrected(update, x, np.linalg.inv(unit - slopes).astype(float))
        step = np.linalg.solve((1 + min(shift, before)) * unit - slopes, image - x)
        step *= min(1, _LONGEST / max(np.abs(step).max(), 1e-300))
        x, last = x + step, image
        image = update(x, Level.ROUGH)
        ratio = np.abs(image - x).max() / before
        shift = shift / 4 if ratio < 1.2 else min(4 * shift, 1)
        slopes = slopes + np.outer(image - last - slopes @ step, step) / (step @ step) if ratio < 0.9 else None
    raise Unsettled("the fixed point was not found; a larger penalty makes it easier")


def _corrected(update: Update, x: Floats, inverse: Floats) -> tuple[Floats, Floats, float]:
    last = np.inf
    for _ in range(_CORRECTIONS):
        x = x + (step := inverse @ (update(x, Level.FINE) - x))
        size = np.abs(step).max()
        if size * (size / last if last < np.inf else 1) < 1e-13 or not size < last / 2:
            break
        last = size
    return x, x + inverse @ (update(x, Level.FINER) - x), float(np.abs(inverse).sum(axis=1).max())
