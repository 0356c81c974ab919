"""Newton's method on an aim's residuals, from the outputs' values in float64 alone."""

import numpy as np

from numerics.pieces.differences import scale_of
from numerics.search.aims import Aim, Linearized
from numerics.search.space import Space, is_inside
from numerics.support.float64 import Floats
from numerics.support.time_limit import check_deadline

_MOST_STEPS = 40
_MOST_HALVINGS = 8
_LONGEST = 0.8
"""Of a step, in units of each parameter's scale. So no step leaves a domain."""
_CLOSE = 1e-6


def approached(space: Space, aim: Aim, start: Floats) -> tuple[Floats, Linearized] | None:
    """A place at which the conditions nearly hold, with their linearization close by; None if the steps fail.

    A step counts if the next one, by the same Jacobian, is shorter (Deuflhard's test). That needs no scale for the
    residuals.
    """
    place = start
    here = aim.linearized(space, place)
    for _ in range(_MOST_STEPS):
        check_deadline()
        scales = np.array(list(map(scale_of, space.free, place.tolist())))
        step = newton_step(here.jacobian, here.residuals)
        length = np.abs(step / scales).max()
        if not np.isfinite(length):
            return None
        if length < _CLOSE:
            return place + step, here
        damping = min(1, _LONGEST / length)
        for _ in range(_MOST_HALVINGS):
            moved = place + damping * step
            if all(map(is_inside, space.free, moved)):
                there = aim.linearized(space, moved)
                if np.abs(newton_step(here.jacobian, there.residuals) / scales).max() < length:
                    break
            damping /= 2
        else:
            return None
        place = moved
        here = there
    return None


def newton_step(jacobian: Floats, residuals: Floats) -> Floats:
    """The step is nan where the Jacobian is singular or incomplete."""
    try:
        return np.asarray(-np.linalg.solve(jacobian, residuals), dtype=float)
    except np.linalg.LinAlgError:
        return np.full(len(residuals), np.nan)
