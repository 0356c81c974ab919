"""A damped Newton's method for the free parameters θ of a search, from the outputs' values in float64 alone.

`solve --for` searches for the parameters at which a model's outputs reach targets, such as the sample size that gives
an error of 0.2, and `optimize` for those at which an output is best. The `Space` is the model with its other parameters
fixed.

The search's *aim* is a system r(θ) = 0, where r is the outputs less their targets, or an output's derivatives. A step
is θ ← θ - t·J⁻¹r, with the Jacobian J from finite differences and the damping t ≤ 1. In the code θ is the `place`.
Steps are measured in each parameter's *scale*: max(|θ|, 1), or the distance to an end of its domain if that is less.

The method only brings a start close to the answer. The digits are found afterwards, by `refinement.py`.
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
_CLOSE = 1e-4
"""The iteration ends with a step shorter than this, which leaves no more than the differences' own error."""


def approached(space: Space, aim: Aim, start: Floats) -> tuple[Floats, LinearizedAim] | None:
    """Values of θ at which r is nearly 0, with r and J from just before the last step; None if the steps fail.

    The damping is halved until the next step, computed with the same J, would be shorter than this one (Deuflhard's
    test). That test needs no scale for the residuals.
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
