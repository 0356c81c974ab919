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
output comes with an estimate of its numerical error, which decides how many digits may be printed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp
from sympy import Expr, Symbol

from derive.posterior.landscape import Choice, Landscape, RootPlace, q_hat_amp
from derive.problems import symbols as s
from numerics.evaluation.numbers import numbers
from numerics.posterior.curve import RootCurve, StableRoot, curve_at
from numerics.posterior.means import COARSE, FINE, Means
from numerics.support.time_limit import Unsettled

# The step in x by which an output's sensitivity to a root is measured.
_STEP = 1e-6
_MOST_POLISHES = 8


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

    def _free_energy(self, root: StableRoot) -> tuple[float, float]:
        """A root's free energy, and a generous error. It is stationary there, so the root's own error hardly shows."""
        formulas = self.landscape.roots[root.place]
        x = root.x if root.place is RootPlace.FINITE else 0.0  # the formulas at the curve's ends have no q̂
        means = self.curve.means(np.array([x]))
        (of_features,), (features_error,) = means(formulas.of_features)
        (of_samples,), (samples_error,) = means(formulas.of_samples)
        # The factor 10 and the relative 1e-12 for rounding are chosen safety margins.
        error = 10 * (features_error + self.delta * samples_error) + 1e-12 * np.abs(of_features)
        return of_features + self.delta * of_samples, error

    @cached_property
    def best(self) -> StableRoot:
        """The stable root of least free energy."""
        leader = self.leader
        if leader is not None:  # the test for equality is for a root at an infinite x
            return min(self.stable, key=lambda root: 0 if root.x == leader.x else abs(root.x - leader.x))
        last = self.stable[-1]
        if len(self.stable) == 1 or self.landscape.roots[last.place].of_features.is_infinite:
            return last
        values, errors = np.array([self._free_energy(root) for root in self.stable]).T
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

    def _polished(self, root: StableRoot) -> tuple[float, float]:
        """A root's x on the true curve and its error, by Newton's method with the fitted curve's slope."""
        x = root.x
        level = np.log(self.delta)
        for _ in range(_MOST_POLISHES):
            (height,), (error,) = self.curve.heights(self.curve.means(np.array([x])))
            step = (height - level) / root.slope
            x -= step
            is_within_error = abs(step) * root.slope < error + 1e-14
            # The slope is the fitted curve's, so a step leaves a small share of itself as error. The 1e-9 is tuned.
            is_last_that_counts = abs(step) < 1e-9 * root.slope**2
            if is_within_error or is_last_that_counts:
                break
        (coarse,), _ = self.curve.heights(self.curve.means(np.array([x]), COARSE))
        # This allows for a few roundings in float64, of x and of log δ.
        rounding = 4e-16 * (abs(x) + abs(level))
        return x, (abs(coarse - level) + error + rounding) / root.slope

    def evaluate(self, formulas: Mapping[str, Expr]) -> dict[str, tuple[float, float]]:
        """The value and the error of each formula, which may use the parameters and the q̂ of the two roots.

        The error has three parts: the quadrature's own, the gap to a coarser rule, and the effect of the roots' errors.
        """
        roots = {s.q_hat: self.best, q_hat_amp: self.first}
        used = [x for x in self.landscape.unknowns(self.choice) if sp.Tuple(*formulas.values()).has(x)]
        # The first row is at the roots, and each further row has one of them moved by a step.
        rows = len(used) + 1
        moved = {}
        root_errors = []
        for row, unknown in enumerate(used, 1):
            x, error = self._polished(roots[unknown])
            places = np.full(rows, x)
            places[row] += _STEP
            moved[unknown] = np.exp(places)
            root_errors.append(error)
        errors_in_steps = np.array(root_errors) / _STEP
        fine, coarse = (Means({**self.values, **moved}, rows, degree) for degree in (FINE, COARSE))
        results = {}
        for name, formula in formulas.items():
            values, errors = fine(formula)
            (rough, *_), _ = coarse(formula)
            value = values[0]
            results[name] = value, errors[0] + abs(rough - value) + np.abs(values[1:] - value) @ errors_in_steps
        return results
