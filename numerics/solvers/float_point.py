"""One point of a model whose means are too costly on balls: they nest three deep, or run over counts."""

from functools import lru_cache

import numpy as np
import sympy as sp
from mpmath import mpf

from derive.formulas.integral import dimension_of
from derive.formulas.listed import Count
from derive.model import Model, Phase, PhaseKind
from derive.terms.precision import bits_for
from numerics.support.arguments import Point
from numerics.support.float64 import FLOAT_DIGITS, Floats
from numerics.support.time_limit import Unsettled
from numerics.support.values import read_values

WHY = "its means run over counts or nest three deep"


@lru_cache(maxsize=256)
def is_beyond_balls(model: Model) -> bool:
    formulas = sp.Tuple(*model.equations.values(), *model.outputs.values())
    return bool(formulas.has(Count)) or dimension_of(formulas) > 2


def solve_in_float64(model: Model, point: Point, digits: int) -> tuple[Phase | None, dict[str, mpf]]:
    """The values are cut to the digits that float64 gives, so that none shows more."""
    from numerics.solvers.batch import UNKNOWN_PHASE
    from numerics.solvers.grid import solve_grid
    from numerics.solvers.locate import NO_FIT

    if digits > FLOAT_DIGITS:
        raise Unsettled(f"{WHY}, so they are taken in float64; ask for at most {FLOAT_DIGITS} digits")
    rounded = [read_values(parameter, point[parameter.name]).rounded for parameter in model.parameters]
    ((_, answers),) = solve_grid(model, rounded, (), digits)
    if answers.phases[0] == UNKNOWN_PHASE:
        raise Unsettled(NO_FIT)
    phase = model.phases[answers.phases[0]] if model.phases else None
    if phase is not None and phase.kind is PhaseKind.NO_SOLUTION:
        return phase, {}
    if not answers.accurate(digits)[0] or np.any(answers.underflows()):
        raise Unsettled(f"{WHY}, and float64 did not reach {digits} digits here; ask for fewer")
    shown = FLOAT_DIGITS if answers.accurate(FLOAT_DIGITS)[0] else digits
    return phase, cut_to(model, answers.values[:, 0], shown)


def cut_to(model: Model, outputs: Floats, digits: int, powers: Floats | None = None) -> dict[str, mpf]:
    """Each is multiplied by its power of ten."""
    pairs = zip(outputs, np.zeros(len(outputs)) if powers is None else powers, strict=True)
    texts = (f"{value:.{digits}f}e{power:.0f}" if power else f"{value:.{digits}g}" for value, power in pairs)
    return dict(zip(model.outputs, (mpf(text, prec=bits_for(2 * FLOAT_DIGITS)) for text in texts), strict=True))
