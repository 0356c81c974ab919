"""The posterior of a value X given Y = X + τ·G, for any mixture of atoms and densities, and its means over Y."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy import Symbol

from derive.calculus.families import Normal, PointMass, Standard, X
from derive.calculus.laws import Law
from derive.formulas.special import phi
from derive.posterior.blurred import DENSITY, NORMAL_POSTERIOR, SCORE, SYMBOLS, VARIANCE
from numerics.evaluation.numbers import Values, numbers
from numerics.quadrature.panels import Owners, integrate, nodes_between
from numerics.support.float64 import Floats

DEVIATIONS = np.array([-10.0, -5, 0, 5, 10])
LEAST_VARIANCE = 1e-200

_WINDOW = np.arange(-10.5, 11, 3.5)
_NODES_AT_ONCE = 40_000


class Posterior(NamedTuple):
    """At some observations: Y's density, its logarithm's slope, and the mean and the variance of X."""

    density: Floats
    score: Floats
    mean: Floats
    variance: Floats


class _Density(NamedTuple):
    form: Standard
    share: Floats
    centre: Floats
    scale: Floats

    @property
    def landmarks(self) -> Floats:
        return np.array(self.form.landmarks, dtype=float)


@dataclass(frozen=True)
class Blurred:
    """A law for each row, at the `values` of its symbols, and the noise's variance. The arrays have a row each."""

    law: Law
    values: Values
    noise: Floats
    degree: int = 16

    def _rows(self, formulas: Any) -> Floats:
        found = numbers(list(formulas), self.values)
        return np.reshape([np.broadcast_to(x, self.noise.shape) for x in found], (-1, len(self.noise)))

    def _normals(self) -> Floats:
        """The shares, centres and deviations of the atoms and the normal components, by component and row."""
        own = (c for c in self.law.components if isinstance(c.family, PointMass | Normal))
        flat = (x for share, family in own for x in (share, *family.args, sp.S.Zero)[:3])
        return self._rows(flat).reshape(-1, 3, len(self.noise)).swapaxes(0, 1)

    def _densities(self) -> Iterator[_Density]:
        for share, family in self.law.components:
            if not isinstance(family, Normal) and (form := family.standard()):
                yield _Density(form, *self._rows((share, form.centre, form.scale)))

    def lengths(self) -> tuple[Floats, Floats]:
        """By row: the widths of the components that have one, and the gaps between their centres."""
        _, centres, deviations = self._normals()
        others = list(self._densities())
        ends = [each.centre + each.scale for each in others if each.form.has_jumps]
        places = np.sort([*centres, *(each.centre for each in others), *ends], axis=0)
        return np.array([*deviations, *(each.scale for each in others)]), np.diff(places, axis=0)

    def edges(self) -> Floats:
        _, centres, deviations = self._normals()
        spread, tau = np.sqrt(deviations**2 + self.noise), np.sqrt(self.noise)[:, None]
        found = list(centres[..., None] + spread[..., None] * DEVIATIONS)
        for each in self._densities():
            marks = each.centre[:, None] + each.scale[:, None] * each.landmarks
            corners = marks[:, [0, -1]] if each.form.has_jumps else each.centre[:, None]
            found += [marks, *(corner[:, None] + tau * DEVIATIONS for corner in corners.T)]
        return np.hstack(found)

    def posterior(self, observed: Floats, rows: Owners) -> Posterior:
        """Each row of `observed` belongs to one of the `rows`."""
        shares, centres, deviations = self._normals()[:, :, rows, None]
        at = dict(zip(SYMBOLS, (centres, deviations, self.noise[rows, None], observed - centres), strict=True))
        logarithm, *moments = np.broadcast_arrays(*numbers(NORMAL_POSTERIOR, at))
        parts = [np.array([shares * np.exp(logarithm), *moments])]
        parts += [np.array(self._of_density(each, observed, rows))[:, None] for each in self._densities()]
        masses, scores, means, variances = np.concatenate(parts, axis=1)
        density = masses.sum(axis=0)
        chances = np.where(masses > 0, masses / density, 0)
        # From the likeliest component, a variance that is far below the squared mean keeps its digits.
        leader = np.take_along_axis(means, masses.argmax(axis=0)[None], axis=0)[0]
        shift = (chances * (means - leader)).sum(axis=0)
        variance = (chances * (variances + (means - leader - shift) ** 2)).sum(axis=0)
        return Posterior(density, (chances * scores).sum(axis=0), leader + shift, variance)

    def _of_density(self, part: _Density, observed: Floats, rows: Owners) -> Posterior:
        """By a rule in G = (Y - X)/τ, whose panels end at the density's own landmarks."""
        tau, share, centre, scale = (x[rows, None, None] for x in (np.sqrt(self.noise), *part[1:]))
        middle, marks = (observed[..., None] - centre) / scale, part.landmarks
        first, last = (np.searchsorted(marks, middle + side * _WINDOW[-1] * tau / scale) for side in (-1, 1))
        near = marks[np.minimum(first + np.arange((last - first).max()), len(marks) - 1)]
        inside = np.clip((near - middle) * scale / tau, _WINDOW[0], _WINDOW[-1])
        edges = np.concatenate([inside, np.broadcast_to(_WINDOW, (*observed.shape, len(_WINDOW)))], axis=-1)
        z, weights = nodes_between(np.sort(edges), self.degree)
        given: dict[Symbol, Any] = {x: y[rows, None, None] if np.ndim(y) else y for x, y in self.values.items()}
        weights = weights * numbers([phi(X)], {X: z})[0] * share / scale
        slope = [] if part.form.has_jumps else [part.form.density.diff(X)]
        density, *slopes = numbers([part.form.density, *slope], given | {X: middle + z * tau / scale})
        masses = weights * density
        total = masses.sum(axis=-1)
        divisor = np.where(total > 0, total, 1)
        mean = (masses * z).sum(axis=-1) / divisor
        variance = (masses * (z - mean[..., None]) ** 2).sum(axis=-1) / divisor
        tau, scale = tau[..., 0], scale[..., 0]
        score = (weights * slopes[0]).sum(axis=-1) / (scale * divisor) if slopes else mean / tau
        return Posterior(total, score, observed + tau * mean, tau**2 * variance)

    def mean(self, kind: Any) -> tuple[Floats, Floats]:
        """One of the means over Y, and its error."""

        def integrand(observed: Floats, rows: Owners) -> list[Floats]:
            found = self.posterior(observed, rows)
            (body,) = numbers([kind.integrand], {DENSITY: found.density, SCORE: found.score, VARIANCE: found.variance})
            return [np.where(found.density > 0, found.density * body, 0)]

        cost = 3000 if list(self._densities()) else len(self.law.components)
        value, error = integrate(integrand, self.edges(), block=max(_NODES_AT_ONCE // cost, 40))
        return value[0], error[0]
