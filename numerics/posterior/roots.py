"""Chooses two roots of the Bayes equations at one point of the parameters, and evaluates their outputs in float64.

The equations give the high-dimensional limit of the posterior mean in a generalised linear model. In that limit each
true weight is in effect observed through normal noise, with a precision (inverse variance) proportional to q̂, and

    q̂ = δ·J(q̂).

Here δ is the samples per feature, and J is a response's Fisher information about its linear predictor. So the roots are
where the curve of log δ = log(q̂/J), its "height", against x = log q̂ meets the given log δ. A root is stable where the
curve rises. The curve's two ends can be roots too, with nothing learnt or with exact recovery, and a root's `place`
says whether it is one of those. The `Landscape` holds the formulas.

Of the stable roots, the "best" has the least free energy, `of_features` + δ·`of_samples`, and gives the least error of
any estimator. The "first" has the least q̂, and is where approximate message passing (AMP) stops. Both errors are
reported, since a gap between them shows that AMP is not optimal there.

`RootCurve` finds the roots on a polynomial fit to the curve, so they are polished on the true one before use. Each
output comes with an estimate of its numerical error, which decides how many digits may be printed. The points of a
table that differ only in δ share their curve, and `outputs_together` evaluates them in one batch.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp
from sympy import Expr, Symbol

from derive.posterior.landscape import Choice, Landscape, q_hat_amp
from derive.problems import symbols as s
from numerics.evaluation.numbers import numbers
from numerics.posterior.curve import RootCurve, StableRoot, curve_at
from numerics.posterior.means import COARSE, FINE, Means
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled

# The step in x by which an output's sensitivity to a root is measured.
_STEP = 1e-6
_MOST_POLISHES = 8

Outputs = dict[str, tuple[float, float]]
"""By name, a value and its error."""


@lru_cache(maxsize=64)
def _symbols(landscape: Landscape) -> set[Symbol]:
    """The symbols that the curve depends on. δ is not among them, unless a law depends on it."""
    formulas = [landscape.information, landscape.least_information, landscape.bound, landscape.start]
    for root in landscape.roots.values():
        formulas += [*root.outputs.values(), root.of_features, root.of_samples, root.limit]
    return set(sp.Tuple(*formulas).free_symbols)


@dataclass(frozen=True)
class Roots:
    """The stable roots of a `landscape` at some `values` of the parameters.

    With a `leader`, the best root of a nearby point, the root nearest to that counts as the best, whatever its free
    energy. The search for a threshold follows one root in this way.
    """

    landscape: Landscape
    values: Mapping[Symbol, float]
    leader: StableRoot | None = None

    def following(self, neighbour: "Roots") -> "Roots":
        return replace(self, leader=neighbour.best)

    @cached_property
    def curve(self) -> RootCurve:
        needed = _symbols(self.landscape)
        return curve_at(self.landscape, tuple((name, value) for name, value in self.values.items() if name in needed))

    @cached_property
    def delta(self) -> float:
        return float(numbers([self.landscape.delta], self.values)[0])

    @cached_property
    def stable(self) -> list[StableRoot]:
        found = self.curve.crossings(self.delta)
        if not found:
            raise Unsettled("no stable root was found")
        return found

    @property
    def first(self) -> StableRoot:
        return self.stable[0]

    @property
    def rivals(self) -> list[StableRoot]:
        """The roots whose free energies must be compared. There are none if the last root is known to be the best."""
        last = self.stable[-1]
        if len(self.stable) == 1 or self.landscape.roots[last.place].of_features.is_infinite:
            return []
        return self.stable

    @cached_property
    def best(self) -> StableRoot:
        """The stable root of least free energy."""
        leader = self.leader
        if leader is not None:  # the test for equality is for a root at an infinite x
            return min(self.stable, key=lambda root: 0 if root.x == leader.x else abs(root.x - leader.x))
        if not self.rivals:
            return self.stable[-1]
        # The free energy is stationary at a root, so the root's own error hardly shows.
        (of_features, of_samples), (features_error, samples_error) = np.transpose(self.curve.free_energies(self.rivals))
        values = of_features + self.delta * of_samples
        # The factor 10 and the relative 1e-12 for rounding are chosen safety margins.
        errors = 10 * (features_error + self.delta * samples_error) + 1e-12 * np.abs(of_features)
        best, second, *_ = np.argsort(values)
        if not np.isfinite(values).all():
            raise Unsettled("there are several roots, and their free energies could not be integrated")
        if not values[second] - values[best] > errors[best] + errors[second]:
            raise Unsettled("two roots have the same free energy, or within rounding of it")
        return self.stable[int(best)]

    @property
    def choice(self) -> Choice:
        return Choice(self.best.place, self.first.place, self.best is not self.first)

    @property
    def guess(self) -> dict[str, float]:
        """log q̂ of each chosen root that is finite, as a start for a solver with more digits."""
        places = {s.q_hat: self.best.x, q_hat_amp: self.first.x}
        return {unknown.name: places[unknown] for unknown in self.landscape.unknowns(self.choice)}

    def evaluate(self, formulas: Mapping[str, Expr]) -> Outputs:
        """The value and the error of each formula, which may use the curve's parameters and the q̂ of the two roots."""
        (outputs,) = _evaluated([self], formulas)
        return outputs


def outputs_together(points: Sequence[Roots]) -> list[Outputs]:
    """The landscape's outputs at each point. Raises `Unsettled` if they cannot be found at one of them."""
    for curve in {point.curve for point in points}:
        curve.free_energies([root for point in points if point.curve is curve for root in point.rivals])
    batches: dict[tuple[RootCurve, Choice], list[int]] = {}
    for place, point in enumerate(points):
        batches.setdefault((point.curve, point.choice), []).append(place)
    found: dict[int, Outputs] = {}
    for (curve, choice), places in batches.items():
        outputs = _evaluated([points[place] for place in places], curve.landscape.outputs(choice))
        found.update(zip(places, outputs, strict=True))
    return [found[place] for place in range(len(points))]


def _evaluated(points: Sequence[Roots], formulas: Mapping[str, Expr]) -> list[Outputs]:
    """The formulas at points that share their curve and their choice of roots.

    An error has three parts: the quadrature's own, the gap to a coarser rule, and the effect of the roots' errors.
    """
    curve = points[0].curve
    levels = np.log([point.delta for point in points])
    roots = {s.q_hat: [point.best for point in points], q_hat_amp: [point.first for point in points]}
    used = [x for x in curve.landscape.unknowns(points[0].choice) if sp.Tuple(*formulas.values()).has(x)]
    polished = {unknown: _polished(curve, roots[unknown], levels) for unknown in used}
    values = curve.values | {unknown: np.exp(x) for unknown, (x, _) in polished.items()}
    fine, coarse = (Means(values, len(points), degree) for degree in (FINE, COARSE))
    moved = [(Means(values | {name: np.exp(x + _STEP)}, len(points)), error) for name, (x, error) in polished.items()]
    results = {}
    for name, formula in formulas.items():
        value, error = fine(formula)
        error = error + np.abs(coarse(formula)[0] - value)
        for means, root_error in moved:
            error += np.abs(means(formula)[0] - value) * root_error / _STEP
        results[name] = value, error
    return [{name: (value[row], error[row]) for name, (value, error) in results.items()} for row in range(len(points))]


def _polished(curve: RootCurve, roots: Sequence[StableRoot], levels: Floats) -> tuple[Floats, Floats]:
    """The roots' x on the true curve and their errors, by Newton's method with the fitted curve's slopes."""
    x = np.array([root.x for root in roots])
    slopes = np.array([root.slope for root in roots])
    errors = np.zeros(len(x))
    rows = np.arange(len(x))  # the roots that are still being polished
    for _ in range(_MOST_POLISHES):
        heights, errors[rows] = curve.heights(curve.means(x[rows]))
        steps = (heights - levels[rows]) / slopes[rows]
        x[rows] -= steps
        is_within_error = np.abs(steps) * slopes[rows] < errors[rows] + 1e-14
        # The slope is the fitted curve's, so a step leaves a small share of itself as error. The 1e-9 is tuned.
        is_last_that_counts = np.abs(steps) < 1e-9 * slopes[rows] ** 2
        rows = rows[~is_within_error & ~is_last_that_counts]
        if not rows.size:
            break
    coarse, _ = curve.heights(curve.means(x, COARSE))
    # This allows for a few roundings in float64, of x and of log δ.
    rounding = 4e-16 * (np.abs(x) + np.abs(levels))
    return x, (np.abs(coarse - levels) + errors + rounding) / slopes
