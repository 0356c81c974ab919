"""The values of free parameters at which outputs reach their targets. This is the work of `solve --for`.

- For one parameter, a scan of its domain finds the lowest value at which the output crosses the target, and zooms in.
- For two or three, Newton's method starts from the best points of a coarse grid.
- For a parameter that takes whole values, doubling and bisection find where the output first meets the target.

For example, `error=0.2 --for delta` asks for the sample size at which the error is 0.2. The `Space` has the model, its
free parameters and the others' values. In the first two cases `refined` then gives the digits. Scans are even in a
parameter's coordinate, which maps its domain to the real line: for a positive parameter, that is its logarithm.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import sympy as sp
from mpmath import mpf

from derive.formulas.printing import to_text
from numerics.answers.point import answer_at
from numerics.evaluators.evaluator import Request
from numerics.results.solution import Solution, Status
from numerics.search.aims import Targets
from numerics.search.lowest_crossing import OFF_CENTRE, lowest_crossing
from numerics.search.newton import approached
from numerics.search.refinement import refined
from numerics.search.scouting import Effort, Scout
from numerics.search.space import Space, values_at
from numerics.search.whole import WholeValues, change_of, whole_ends
from numerics.solvers.trail import remembering_roots
from numerics.support.time_limit import Unsettled

_STARTS = (0.0, -1.0, 1.0, -2.5, 2.5)
"""The coordinates of the coarse grid along each axis. A model that is slow to solve takes only the first three."""
_MOST_STARTS = 4


@remembering_roots()
def reached(space: Space, targets: Targets, request: Request) -> Solution:
    """The solution at which the outputs have their targets."""
    if len(space.free) > 1:
        return _reached_together(space, targets, request)
    if space.free[0].integer:
        return _least_whole(space, targets, request)
    (name,) = space.names
    (output,) = targets.outputs
    crossing = lowest_crossing(space, targets)
    solution = refined(space, targets, [crossing.value], request)
    if solution.status is not Status.SOLVED:
        return solution
    # A scan may pass over a crossing, so the message does not call this one the lowest or the only one.
    remarks = [f"the lowest {name} found at which {output} meets the target"]
    # From a pole or a jump, Newton's method may have gone to one of the others.
    others = [f"between {low:.3g} and {high:.3g}" for low, high in crossing.others if not low <= solution[name] <= high]
    if others:
        remarks.append(f"{output} also crosses the target, or jumps over it, for {name} {' and '.join(others)}")
    return solution.with_remarks(*remarks, crossing.left_out)


def _reached_together(space: Space, targets: Targets, request: Request) -> Solution:
    """Newton's method, from the points of a coarse grid at which the outputs are nearest to their targets."""
    offsets = _STARTS[:3] if space.is_slow else _STARTS
    coordinates = np.array(list(product(offsets, repeat=len(space.free)))).T + 100 * OFF_CENTRE
    starts = np.array(list(map(values_at, space.free, coordinates)))
    seen = Scout(space, targets.outputs).survey(starts.T.tolist(), Effort.ROUGH)
    heights = np.array([each.heights for each in seen]).T
    wanted = targets.floats[:, None]
    with np.errstate(invalid="ignore"):
        # Each output's miss is divided by its typical size, so that outputs in different units count alike.
        spreads = np.abs(heights) + np.abs(wanted) + np.nanmedian(np.nan_to_num(np.abs(heights)), axis=1, keepdims=True)
        distances = np.sum(((heights - wanted) / np.where(spreads > 0, spreads, 1)) ** 2, axis=0)
    names = " and ".join(space.names)
    for index in np.argsort(distances)[:_MOST_STARTS]:
        if not np.isfinite(distances[index]):
            continue
        found = approached(space, targets, starts[:, index])
        if found is not None:
            place, _ = found
            solution = refined(space, targets, place, request)
            remark = f"the first {names} found at which the outputs meet their targets; there may be others"
            return solution.with_remarks(remark) if solution.status is Status.SOLVED else solution
    raise Unsettled(f"no {names} were found at which the outputs meet their targets; ranges lo..hi for them may help")


def _least_whole(space: Space, targets: Targets, request: Request) -> Solution:
    """The solution at a whole number at which the output is at most its target, and at whose neighbour it is not."""
    (free,) = space.free
    ((output, target),) = targets.values.items()
    ends = whole_ends(free.domain)
    origin = next((end for end in ends if end is not None), 0)
    values = WholeValues(space, output, request.certify)
    goal = f"{output} <= {to_text(target)}"
    change = change_of(lambda value: values.is_at_most(value, target), origin, ends)
    meets_at_origin = values.is_at_most(origin, target)
    if change is not None:
        value, other = change if meets_at_origin else change[::-1]
        message = f"{goal} at {free.name} = {value} and not at {other}"
    elif meets_at_origin and ends != (None, None):
        value = origin
        which = "greatest" if ends[0] is None else "least"
        message = f"{goal} already at {free.name} = {value}, the {which} value"
    elif meets_at_origin:
        raise Unsettled(f"{goal} at every {free.name} tried")
    else:
        raise Unsettled(f"no {free.name} was found with {goal}")
    if len(str(value)) > request.most_digits:
        request = replace(request, digits=len(str(value)))
    solution = answer_at(space.model, space.point([sp.Integer(value)]), replace(request, needed=frozenset([output])))
    if solution.status is not Status.SOLVED:
        return solution
    exact = mpf(value, prec=value.bit_length() + 1)
    enclosures = {free.name: (exact, exact), **solution.enclosures} if solution.certified else {}
    found = replace(solution, values={free.name: exact, **solution.values}, enclosures=enclosures, whole=(free.name,))
    return found.with_remarks(message)
