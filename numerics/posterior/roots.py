"""The best root and message passing's at one point, and their outputs in float64."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp
from sympy import Expr, Symbol

from derive.posterior.landscape import Choice, Landscape, Place, q_hat_amp
from derive.problems import symbols as s
from numerics.evaluation.numbers import numbers
from numerics.posterior.curve import Crossing, Curve, curve_at
from numerics.posterior.means import COARSE, FINE, Means
from numerics.support.time_limit import Unsettled

_STEP, _POLISHES = 1e-6, 8


@lru_cache(maxsize=64)
def _symbols(landscape: Landscape) -> set[Symbol]:
    """Those that the curve depends on. δ is not among them, unless a law holds it."""
    parts = (x for root in landscape.roots.values() for x in (*root.outputs.values(), *root[1:]))
    return set(
        sp.Tuple(
            landscape.information, landscape.least_information, landscape.bound, landscape.start, *parts
        ).free_symbols
    )


@dataclass(frozen=True)
class Roots:
    """With a `leader`, the best root is the one that continues that point's best, whatever its free energy."""

    landscape: Landscape
    values: Mapping[Symbol, float]
    leader: Crossing | None = None

    def following(self, neighbour: "Roots") -> "Roots":
        return replace(self, leader=neighbour.best)

    @cached_property
    def curve(self) -> Curve:
        return curve_at(
            self.landscape, tuple(item for item in self.values.items() if item[0] in _symbols(self.landscape))
        )

    @cached_property
    def delta(self) -> float:
        return float(numbers([self.landscape.delta], self.values)[0])

    @cached_property
    def stable(self) -> list[Crossing]:
        if not (found := self.curve.crossings(self.delta)):
            raise Unsettled("no stable root was found")
        return found

    @property
    def first(self) -> Crossing:
        return self.stable[0]

    def _at(self, root: Crossing, degree: int = FINE) -> Means:
        return self.curve.means(np.array([root.x if root.place is Place.FINITE else 0.0]), degree)

    @cached_property
    def best(self) -> Crossing:
        """The free energy is stationary at a root, so the root's own error hardly shows in it."""
        if (leader := self.leader) is not None:
            return min(self.stable, key=lambda root: 0 if root.x == leader.x else abs(root.x - leader.x))
        formulas = [self.landscape.roots[root.place] for root in self.stable]
        if len(self.stable) == 1 or formulas[-1].of_features.is_infinite:
            return self.stable[-1]
        energies = (
            self._at(root)(x.of_features) + self._at(root)(x.of_samples)
            for root, x in zip(self.stable, formulas, strict=True)
        )
        own, own_error, per_sample, its_error = np.array(list(energies))[:, :, 0].T
        values, errors = own + self.delta * per_sample, 10 * (own_error + self.delta * its_error) + 1e-12 * np.abs(own)
        best, second = np.argsort(values)[:2]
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
        """The coordinates of the finite roots."""
        places = {s.q_hat: self.best.x, q_hat_amp: self.first.x}
        return {unknown.name: places[unknown] for unknown in self.landscape.unknowns(self.choice)}

    def _polished(self, root: Crossing) -> tuple[float, float]:
        """Its x on the curve itself, and the error of that."""
        x, level = root.x, np.log(self.delta)
        for _ in range(_POLISHES):
            (height,), (error,) = self.curve.heights(self.curve.means(np.array([x])))
            x -= (step := (height - level) / root.slope)
            if abs(step) * root.slope < error + 1e-14 or abs(step) < 1e-9 * root.slope**2:
                break
        (coarse,), _ = self.curve.heights(self.curve.means(np.array([x]), COARSE))
        return x, (abs(coarse - level) + error + 4e-16 * (abs(x) + abs(level))) / root.slope

    def evaluate(self, formulas: Mapping[str, Expr]) -> dict[str, tuple[float, float]]:
        """Formulas in the parameters and the two roots, with their errors."""
        roots = {s.q_hat: self.best, q_hat_amp: self.first}
        used = [x for x in self.landscape.unknowns(self.choice) if sp.Tuple(*formulas.values()).has(x)]
        found = {x: self._polished(roots[x]) for x in used}
        # The first row is at the roots, and each other has one of them moved.
        moved = {
            x: np.exp(place + _STEP * (np.arange(len(used) + 1) == k))
            for k, (x, (place, _)) in enumerate(found.items(), 1)
        }
        fine, coarse = (Means({**self.values, **moved}, len(used) + 1, degree) for degree in (FINE, COARSE))
        slack, results = np.array([error for _, error in found.values()]) / _STEP, {}
        for name, formula in formulas.items():
            (values, errors), rough = fine(formula), coarse(formula)[0][0]
            results[name] = values[0], errors[0] + abs(rough - values[0]) + np.abs(values[1:] - values[0]) @ slack
        return results
