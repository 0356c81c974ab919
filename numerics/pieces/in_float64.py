"""The phase of a model at many points together, as far as float64 can tell it.

A phase is a region of the parameters, such as that of separable data. `select` decides the phase of one point in
interval arithmetic, which is too slow for the scan that the command `boundary` makes along a parameter. This module
applies the same conditions to arrays, and leaves a point's phase unknown where rounding could change it. It also
returns the *margins*: the quantities whose signs decide the phase, such as δ - δ* for the condition δ < δ*.

A `Handover` says that in some region another system of equations replaces the model's own. There are two kinds:

- One names a phase. Ridge regression at `lambda=0+` has too few samples where δ < 1, and the system of the least-norm
  interpolating fit is used there. That system has phases of its own, which are found in the same way.
- The other has a `margin`, which is a formula in the other system's root, and applies where that is positive. The
  square-root LASSO passes to an interpolating fit in this way when its penalty is small.
"""

from collections.abc import Sequence

import numpy as np

from derive.model import Handover, Model, Phase, PhaseKind
from derive.model.rewriting import margin_model
from numerics.solvers.batch import UNKNOWN_PHASE
from numerics.solvers.float_solver import phases_and_gaps
from numerics.solvers.grid import Rounded, batch_of, solve_grid
from numerics.support.float64 import Floats

_MARGIN_DIGITS = 6


def phases_in_float64(
    model: Model, parameters: Sequence[Rounded], count: int, unlisted: Phase
) -> tuple[list[Phase | None], list[Floats]]:
    """Each point's phase, or None where it is not told; and each margin that decides the phase, at every point.

    A model that lists no phases is in the `unlisted` one.
    """
    phases: list[Phase | None] = [unlisted] * count
    margins: list[Floats] = []
    if model.phases:
        positions, gaps = phases_and_gaps(model, batch_of(parameters, (count,)))
        phases = [None if position == UNKNOWN_PHASE else model.phases[position] for position in positions.tolist()]
        margins += gaps.values()
    for handover in model.handovers:
        if handover.margin is not None:
            own = _margins(handover, parameters, count)
            margins.append(own)
            phases = [_by_margin(phase, handover, margin) for phase, margin in zip(phases, own, strict=True)]
            continue
        others: list[Phase | None] = [None] * count
        if handover.system is not None and not handover.reason:
            others, more = phases_in_float64(handover.system, parameters, count, unlisted)
            margins += more
        is_handed_over = [model.handover_in(phase) is handover for phase in phases]
        phases = [others[index] if is_handed_over[index] else phases[index] for index in range(count)]
    return phases, margins


def _margins(handover: Handover, parameters: Sequence[Rounded], count: int) -> Floats:
    """The handover's margin at each point: -inf where its system has no solution, and nan where the sign is unknown."""
    model = margin_model(handover)
    without_solution = [k for k, phase in enumerate(model.phases) if phase.kind is PhaseKind.NO_SOLUTION]
    margins = np.full(count, np.nan)
    for run, answers in solve_grid(model, parameters, (count,), _MARGIN_DIGITS):
        (values,) = answers.values
        (errors,) = answers.errors
        with np.errstate(invalid="ignore"):
            has_sign = (answers.phases != UNKNOWN_PHASE) & (np.abs(values) > 2 * errors)
        margins[run] = np.where(np.isin(answers.phases, without_solution), -np.inf, np.where(has_sign, values, np.nan))
    return margins


def _by_margin(phase: Phase | None, handover: Handover, margin: float) -> Phase | None:
    """The phase at one point, given the model's own `phase` there and the handover's margin.

    A positive margin selects the other system, unless the model's phase is in closed form or has no solution.
    """
    assert handover.system is not None
    if phase is not None and phase.kind is not PhaseKind.EQUATIONS:
        return phase
    if margin > 0:
        return handover.system.main_phase
    return None if np.isnan(margin) else phase
