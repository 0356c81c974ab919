"""A best value or a crossing for a model that has a `method`, and so no derivatives.

Round the place that a scan found, the outputs are interpolated on Chebyshev's nodes, twice. The gap between the two
results is their error, so a jump or a kink there leaves no digit.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, chebyshev

from derive.formulas.values import exact_value
from derive.model import Model, Scope, Variable
from numerics.results.outcomes import solution_in
from numerics.results.solution import Solution
from numerics.solvers.float_point import cut_to
from numerics.support.arguments import DEFAULT_DIGITS, Point
from numerics.support.float64 import FLOAT_DIGITS
from numerics.support.time_limit import Unsettled
from numerics.workflows.freed import with_value
from numerics.workflows.methods import as_floats, digits_within

_COUNTS = (7, 10)


def solve_by_values(
    model: Model,
    free: Variable,
    others: Point,
    output: str,
    ends: tuple[float, float],
    target: float | None,
    digits: int,
    certify: bool,
) -> Solution:
    """Where the output meets the target between the ends, or with none, is stationary.

    The default digits give way to those that are found.
    """
    from numerics.solvers.methods import found_at

    if certify:
        raise Unsettled(f"that is found from values in float64, since {model.method and model.method.why}")
    results, row = [], list(model.outputs).index(output)
    for count in _COUNTS:
        places = ends[0] + (ends[1] - ends[0]) * (1 + chebyshev.chebpts1(count)) / 2
        found = [found_at(model, as_floats(model, with_value(model, others, exact_value(x)))) for x in places.tolist()]
        phases, values, errors = map(np.array, zip(*(each.in_float64() for each in found), strict=True))
        if not np.isfinite(errors).all():
            raise Unsettled(f"the integrals fail near {free.name} = {places[0]:.4g}")
        curves: list[Any] = [Chebyshev.fit(places, column, count - 1, ends) for column in values.T]
        gap = curves[row].deriv() if target is None else curves[row] - target
        zeros = [x.real for x in gap.roots() if not x.imag and ends[0] <= x.real <= ends[1]]
        if len(zeros) != 1 or np.ptp(phases):
            raise Unsettled(f"{output} has a jump or a kink near {free.name} = {places[0]:.4g}, or is flat there")
        results.append(np.array([zeros[0], *(curve(zeros[0]) for curve in curves)]))
    # The values' own errors move the zero, and the outputs with it.
    noise = errors.max(axis=0)
    shift = noise[row] * (2 / (ends[1] - ends[0]) if target is None else 1) / abs(gap.deriv()(zeros[0]))
    slopes = np.abs([1, *(curve.deriv()(zeros[0]) for curve in curves)])
    supported = digits_within(results[1], np.abs(results[1] - results[0]) + shift * slopes + np.append(0, noise))
    shown = min(supported, FLOAT_DIGITS) if digits == DEFAULT_DIGITS else digits
    if not 0 < shown <= supported:
        raise Unsettled(f"{free.name} is found from values in float64, which give {supported} digits; ask for no more")
    named = replace(model, outputs={free.name: free.symbol, **model.outputs}, scope=Scope.LOCAL_ROOT)
    point = with_value(model, others, exact_value(f"{zeros[0]:.{shown}g}"))
    phase = model.phases[phases[0]] if model.phases else None
    return solution_in(phase, named, point, shown, cut_to(named, results[1], shown), {})
