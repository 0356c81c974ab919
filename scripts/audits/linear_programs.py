"""Whether an estimator's problem on one finite data set has a fit at all, and whether it has only one.

The audit compares these facts with the engine's phases. Each is found by a linear program:

- `is_feasible` minimises the total violation of the constraints.
- `freedom` describes the set of all best fits from one of them, and finds that set's two ends in a random direction.

A `Program` is a sum of convex terms. Each term applies a shape to a line in one *site*, which is a sample's score, a
weight or the intercept; the sites are numbered in that order. `Ramp(a, b)` is the shape with the slope a below 0 and b
above. A *wall* is a ramp that is 0 up to a limit and steep beyond it, and stands for an inequality.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from audits.convex import AT_MOST_ZERO, LINEAR, ZERO, ConvexTerm, Line, Ramp
from audits.interior_point import Fit, Program, Sites, solve
from audits.laws import Floats

# How far from a fit each weight, and the intercept, may move in the search for another.
WEIGHTS_REACH = 1.0
INTERCEPT_REACH = 3.0

_FEASIBLE_REACH = 1e3
"""How far from 0 a fit that meets the constraints is sought."""
_MOST_VIOLATION = 1e-5
"""A constraint that is missed by no more than this is met."""
_SAME_SLOPE = 1e-5
"""Two slopes that are closer than this are equal."""
_FIRM = 1e3
"""The slope of a wall."""
_LEAST_EIGENVALUE = 1e-10
"""A Gram matrix has full rank if its eigenvalues are above this."""


class Freedom(NamedTuple):
    """How far apart two best fits were found: the root mean square over the weights, and in the intercept."""

    of_weights: float
    of_intercept: float


def _arguments(program: Program, fit: Fit, sites: Sites, line: Line) -> Floats:
    """A line's value at each of some sites, for a fit."""
    at_sites = np.concatenate([program.matrix @ fit.weights + fit.intercept, fit.weights, [fit.intercept]])
    return np.asarray(line.slope * at_sites[sites] + line.offset + line.in_norm * np.sqrt(np.mean(fit.weights**2)))


def is_feasible(program: Program) -> bool:
    """Whether the least total violation of the constraints is 0."""
    constraints = [(sites, term) for sites, term in program.terms if term.shape in (ZERO, AT_MOST_ZERO)]
    constrains_a_sample = any(sites[0] < len(program.matrix) for sites, _ in constraints)
    if not constrains_a_sample:
        return True
    violations = []
    for sites, term in constraints:
        size_of_miss = Ramp(-1, 1) if term.shape == ZERO else Ramp(0, 1)
        violations.append((sites, ConvexTerm(size_of_miss, term.line)))
    ends = _within_reach(program, weights=_FEASIBLE_REACH, intercept=_FEASIBLE_REACH, firmness=1)
    fit = solve(replace(program, terms=violations + ends))
    for sites, term in constraints:
        misses = _arguments(program, fit, sites, term.line)
        if term.shape == ZERO:
            misses = np.abs(misses)
        if np.max(misses) > _MOST_VIOLATION:
            return False
    return True


def _within_reach(
    program: Program, weights: float, intercept: float, firmness: float
) -> list[tuple[Sites, ConvexTerm]]:
    """Walls, with the slope `firmness`, that keep each weight and the intercept within those distances of 0."""
    walls = []
    for sites, reach in ((program.weight_sites, weights), (program.intercept_site, intercept)):
        for side in (1.0, -1.0):
            walls.append((sites, ConvexTerm(Ramp(0, firmness * reach), Line(side / reach, -1.0))))
    return walls


def _optimal_face(program: Program, fit: Fit) -> tuple[Sites, list[tuple[Sites, ConvexTerm]]]:
    """The conditions on a displacement from a best fit under which it leads to another.

    All best fits share their slopes. So a term's argument is pinned, unless its slope is the term's least or greatest;
    it may then move within the linear piece at that end. The result has the pinned sites, and walls for the others.
    """
    pinned = [np.zeros(0, dtype=np.intp)]
    walls = []
    for (sites, term), slopes in zip(program.terms, fit.slopes, strict=True):
        if term.shape is LINEAR:
            continue
        arguments = _arguments(program, fit, sites, term.line)
        line_slopes = np.broadcast_to(term.line.slope, len(sites))
        is_pinned = np.ones(len(sites), dtype=bool)
        for side, end in ((1.0, term.shape.lower), (-1.0, term.shape.upper)):
            at_end = np.abs(slopes - end) < _SAME_SLOPE
            if at_end.any():
                edge = term.shape.softness * end if isinstance(term.shape, Ramp) else arguments[at_end]
                room = np.maximum(side * (edge - arguments[at_end]), 0)
                walls.append((sites[at_end], ConvexTerm(Ramp(0, _FIRM), Line(side * line_slopes[at_end], -room))))
                is_pinned &= ~at_end
        pinned.append(sites[is_pinned])
        if np.any(term.line.in_norm):
            pinned.append(program.weight_sites)
    return np.unique(np.concatenate(pinned)), walls


def _leave_no_direction(program: Program, pinned: Sites) -> bool:
    """Whether the pinned scores fix the weights that are not pinned themselves, and the intercept."""
    rows = program.matrix[pinned[pinned < len(program.matrix)]]
    columns = rows[:, ~np.isin(program.weight_sites, pinned)]
    if program.has_intercept:
        columns = np.column_stack([columns, np.ones(len(rows))])
    if columns.shape[1] > len(rows):
        return False
    return bool(np.linalg.eigvalsh(columns.T @ columns).min(initial=1) > _LEAST_EIGENVALUE)


def freedom(program: Program, fit: Fit, random: np.random.Generator) -> Freedom:
    """The distance between the two ends, in a random direction, of the set of best fits."""
    pinned, walls = _optimal_face(program, fit)
    if _leave_no_direction(program, pinned):
        return Freedom(0.0, 0.0)
    walls.append((pinned, ConvexTerm(Ramp(-_FIRM, _FIRM), Line(1.0))))
    walls += _within_reach(program, WEIGHTS_REACH, INTERCEPT_REACH, _FIRM)
    direction = random.standard_normal(len(fit.weights))
    ends = []
    for side in (1.0, -1.0):
        tilts = [(program.weight_sites, ConvexTerm(LINEAR, Line(side * direction)))]
        tilts.append((program.intercept_site, ConvexTerm(LINEAR, Line(side * float(program.has_intercept)))))
        ends.append(solve(replace(program, terms=walls + tilts)))
    first, second = ends
    of_weights = np.sqrt(np.mean((first.weights - second.weights) ** 2))
    of_intercept = abs(first.intercept - second.intercept) if program.has_intercept else 0.0
    return Freedom(float(of_weights), of_intercept)
