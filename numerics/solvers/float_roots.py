"""The search in float64 for a system's roots at a batch of points for which no guess is known.

The system has an estimator's fixed-point equations, and the points may be scattered over many decades of its
parameters. If each point has only one root, a sample of the points is solved first, in the same way, and its roots are
spread to the others (`neighbours.py`). What is left is solved from a *cold start*, one that uses no other point's root
(`continuation.py`). Roots are given as *coordinates*: the unknowns, mapped to the whole real line.
"""

import numpy as np
from numpy.typing import NDArray

from derive.model import Scope
from numerics.evaluation.programs import Backend
from numerics.solvers.batch import Batch
from numerics.solvers.continuation import search
from numerics.solvers.float_steps import FloatStepper, stack
from numerics.solvers.locate import home_root
from numerics.solvers.neighbours import spread_roots
from numerics.solvers.system import System
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.float64 import Floats

# In a search at more than `_FEW_NEIGHBOURS` points, every 16th is solved first.
_FEW_NEIGHBOURS = 400
_SAMPLE_OF = 16
_ENOUGH_OF_A_SAMPLE = 0.9
"""The share of a sample's roots that is enough to spread."""


def find_roots(system: System, batch: Batch, is_sample: bool = False) -> tuple[Floats, NDArray[np.bool_]]:
    """Coordinates close to the roots, and where they were found.

    The last resort, which a sample goes without, is to follow the root along a path from easy parameters.
    """
    stepper = FloatStepper(system)
    coordinates = cold_start(system, batch)
    found = np.zeros(batch.count, dtype=bool)
    enough = _ENOUGH_OF_A_SAMPLE if is_sample else 1.0
    with_paths = not is_sample
    if system.size and system.model.scope is Scope.OPTIMUM and batch.count > _FEW_NEIGHBOURS:
        sample = np.arange(0, batch.count, _SAMPLE_OF)
        roots, found[sample] = find_roots(system, batch[sample], is_sample=True)
        coordinates[:, found] = roots[:, found[sample]]
        spread_roots(stepper, batch.values, coordinates, found, enough)
        if found.mean() >= enough:
            return coordinates, found
        # What both its neighbours and fixed-point iteration miss is nearly always beyond float64's range.
        if system.model.drifts and found.any():
            with_paths = False
    lost = np.flatnonzero(~found)
    parameters = batch[lost].values
    easy = system.continuation_start(Backend.NUMPY)(*parameters)
    strides = TOLERANCES.strides_with_integrals if system.dimension else TOLERANCES.strides_in_float64
    if not with_paths:
        strides = 0
    coordinates[:, lost], found[lost] = search(stepper, parameters, easy, coordinates[:, lost], strides)
    return coordinates, found


def cold_start(system: System, batch: Batch) -> Floats:
    """The coordinates of the model's own start if it names one, and otherwise of its root at ordinary parameters."""
    if system.model.start:
        return stack(system.start(Backend.NUMPY)(*batch.values), batch.count)
    return stack(home_root(system.model), batch.count)
