"""A damped Newton's method for the free parameters of a search, from the outputs' values in float64 alone.

The residuals are those of the search's aim: the outputs' gaps to their targets, or an output's slopes. The method only
brings a start close to the answer. The digits are found afterwards, by `refinement.py`.
"""

import numpy as np

from numerics.pieces.differences import scale_of
from numerics.search.aims import Aim, LinearizedAim
from numerics.search.space import Space, is_inside
from numerics.support.float64 import Floats
from numerics.support.time_limit import check_deadline

_MOST_STEPS = 40
_MOST_HALVINGS = 8
_LONGEST = 0.8
"""The longest step, in units of each parameter's scale. It is below 1, so that no step leaves a domain."""
_CLOSE = 1e-6


def approached(space: Space, aim: Aim, start: Floats) -> tuple[Floats, LinearizedAim] | None:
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
    """Newton's step, which is nan where the Jacobian is singular or incomplete."""
    try:
        return np.asarray(-np.linalg.solve(jacobian, residuals), dtype=float)
    except np.linalg.LinAlgError:
        return np.full(len(residuals), np.nan)
