"""The guards of `select` at many points together, as far as float64 can tell them."""

from collections.abc import Sequence

import numpy as np

from derive.model import Handover, Model, Phase, PhaseKind
from derive.model.rewriting import margin_model
from numerics.solvers.batch import UNKNOWN_PHASE, phases_and_gaps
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
            margins.append(_margins(handover, parameters, count))
            phases = [_by_margin(phase, handover, margin) for phase, margin in zip(phases, margins[-1], strict=True)]
            continue
        others: list[Phase | None] = [None] * count
        if handover.system is not None and not handover.reason:
            others, more = phases_in_float64(handover.system, parameters, count, unlisted)
            margins += more
        is_handed_over = [model.handover_in(phase) is handover for phase in phases]
        phases = [others[index] if is_handed_over[index] else phases[index] for index in range(count)]
    return phases, margins


def _margins(handover: Handover, parameters: Sequence[Rounded], count: int) -> Floats:
    """As `margin_at`: -inf where the system has no solution, and nan where the sign is not known."""
    model = margin_model(handover)
    without_solution = [k for k, phase in enumerate(model.phases) if phase.kind is PhaseKind.NO_SOLUTION]
    margins = np.full(count, np.nan)
    for run, answers in solve_grid(model, parameters, (count,), _MARGIN_DIGITS):
        (values,), (errors,) = answers.values, answers.errors
        with np.errstate(invalid="ignore"):
            has_sign = (answers.phases != UNKNOWN_PHASE) & (np.abs(values) > 2 * errors)
        margins[run] = np.where(np.isin(answers.phases, without_solution), -np.inf, np.where(has_sign, values, np.nan))
    return margins


def _by_margin(phase: Phase | None, handover: Handover, margin: float) -> Phase | None:
    assert handover.system is not None
    if phase is not None and phase.kind is not PhaseKind.EQUATIONS:
        return phase
    if margin > 0:
        return handover.system.main_phase
    return None if np.isnan(margin) else phase
