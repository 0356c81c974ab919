"""The roots that a search has already found, as starts for Newton's method at the points that it asks for next.

A search for a target or for a best value solves one model at point after point, and most of those lie next to an
earlier one. From nothing, a root takes a dozen steps or more. From its neighbours' roots it takes one to three.

Inside `remembering_roots`, each model's float64 roots are kept on its *trail*. A new point starts from the root at the
nearest point of the trail, moved along the slopes that the next few points show. For example, with roots at λ = 1 and
λ = 2, the start for λ = 4 continues the line through them, against log λ.

This is done only for equations that are known to have one root (the scope `OPTIMUM`), so the trail changes the work
and never the answer. *Coordinates* are the unknowns, mapped to the whole real line. A *position* is a point of the
parameters, with each positive one as its logarithm. Unlike a batch's arrays, those here have a row for each point.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from derive.model import Model, Scope
from numerics.solvers.batch import UNKNOWN_PHASE, Answers, Batch, main_position
from numerics.solvers.continuation import Mask
from numerics.solvers.coordinates import Precision
from numerics.solvers.float_solver import phases_and_gaps, solve_batch
from numerics.solvers.float_steps import stack
from numerics.solvers.grid import Rounded, batch_of, solve_grid
from numerics.solvers.system import system_for
from numerics.support.float64 import UNDERFLOW, Floats

_NEIGHBOURS = 6
"""How many points of the trail a start is made from."""
_FURTHEST = 4.0
"""A point whose position is further than this from the trail starts from nothing."""
_NEXT_TO = 0.05
"""A point this close to a root is expected to be in the same phase."""
_UNSEEN_DIRECTION = 1e-4
"""No slope is taken in a direction along which the neighbours spread by less than this share of their widest spread."""


class _Trail:
    """The positions at which a model's root is known, and its coordinates there."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._positions = np.empty((0, len(model.parameters)))
        self._coordinates = np.empty((0, len(model.unknowns)))

    def add(self, batch: Batch, answers: Answers) -> None:
        has_root = (answers.phases == main_position(self._model)) & np.isfinite(answers.coordinates).all(axis=0)
        self._positions = np.vstack([self._positions, self._positions_of(batch)[has_root]])
        self._coordinates = np.vstack([self._coordinates, answers.coordinates.T[has_root]])

    def starts(self, batch: Batch) -> Floats | None:
        """Coordinates with a column for each point, and nan where there is no start. None if no point has one."""
        wanted = self._positions_of(batch)
        if not len(self._positions) or not np.isfinite(wanted).all():
            return None
        distances = np.linalg.norm(wanted[:, None] - self._positions, axis=-1)
        neighbours = np.argsort(distances, axis=1)[:, :_NEIGHBOURS]
        distances = np.take_along_axis(distances, neighbours, axis=1)
        is_hopeless = distances[:, 0] > _FURTHEST
        if is_hopeless.all():
            return None
        if distances[:, 0].max() > _NEXT_TO:
            is_hopeless |= self._has_no_root(batch)
        # The slopes are fitted by least squares through the nearest root, with more weight on the nearer of the others.
        positions = self._positions[neighbours]
        coordinates = self._coordinates[neighbours]
        weights = 1 / (distances[..., None] ** 2 + 1e-30)
        moves = weights * (positions - positions[:, :1])
        slopes = np.linalg.pinv(moves, _UNSEEN_DIRECTION) @ (weights * (coordinates - coordinates[:, :1]))
        starts: Floats = (coordinates[:, :1] + (wanted[:, None] - positions[:, :1]) @ slopes)[:, 0]
        starts[is_hopeless] = np.nan
        return starts.T

    def _has_no_root(self, batch: Batch) -> Mask:
        """Whether each point is in a phase with no root. This is asked only where integrals make vain steps costly."""
        model = self._model
        if not (model.phases and system_for(model, Precision.FIXED).dimension):
            return np.zeros(batch.count, dtype=bool)
        phases, _ = phases_and_gaps(model, batch)
        return np.asarray((phases != main_position(model)) & (phases != UNKNOWN_PHASE))

    def _positions_of(self, batch: Batch) -> Floats:
        values = stack(batch.values, batch.count).T
        is_positive = [bool(parameter.domain.start.is_extended_nonnegative) for parameter in self._model.parameters]
        return np.where(is_positive, np.log(np.maximum(values, UNDERFLOW)), np.arcsinh(values))


_trails: ContextVar[dict[Model, _Trail] | None] = ContextVar("trails", default=None)


@contextmanager
def remembering_roots() -> Iterator[None]:
    """Let the block's points start from each other's roots."""
    token = _trails.set({})
    try:
        yield
    finally:
        _trails.reset(token)


def solve_on_the_trail(
    model: Model, parameters: Sequence[Rounded], shape: tuple[int, ...], digits: int
) -> Iterator[tuple[slice, Answers]]:
    """As `solve_grid`, but from the roots that are remembered, if there are any."""
    trails = _trails.get()
    if trails is None or not model.unknowns or model.scope is not Scope.OPTIMUM:
        yield from solve_grid(model, parameters, shape, digits)
        return
    trail = trails.setdefault(model, _Trail(model))
    batch = batch_of(parameters, shape, digits)
    with np.errstate(all="ignore"):
        starts = trail.starts(batch)
        runs = [] if starts is None else [(slice(0, batch.count), solve_batch(model, batch, starts))]
    for run, answers in runs or solve_grid(model, parameters, shape, digits):
        trail.add(batch[np.arange(run.start, run.stop)], answers)
        yield run, answers
