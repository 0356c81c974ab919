"""The posterior of a value X given Y = X + τ·G, and its means over Y, in float64.

G is standard normal, and X has any mixture of atoms and densities as its law. X is a true weight under its prior, or
the additive noise of a response. The equations for the least error of any estimator need three means over Y, whose
density is p: `Mmse` = E Var(X | Y), `NoiseInformation` = E (p'/p)², and `Entropy` = -E log p. A simulation of
approximate message passing needs the posterior itself.

Let component k have the probability π_k, and give Y the density p_k. Then Y has the density p = Σ π_k·p_k, and the
posterior is the mixture of the components' own posteriors with the weights π_k·p_k(Y)/p(Y). In the code π_k is `share`,
π_k·p_k is `masses`, and those weights are `chances`.

An atom or a normal component has its posterior in closed form. Any other density is integrated by Gauss's rule on
panels (subintervals) that end at its landmarks, the points between which it is smooth and of one size. Many cases, such
as many values of τ, are computed at once, one to a row of the arrays. In this module a "score" is the slope of Y's log
density.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy import Symbol

from derive.calculus.families import Family, Normal, PointMass, Standard, X
from derive.calculus.laws import Law
from derive.formulas.special import phi
from derive.posterior.blurred import DENSITY, SCORE, SYMBOLS, VARIANCE, symbolic_posterior
from numerics.evaluation.numbers import Values, numbers
from numerics.quadrature.panels import Owners, integrate, nodes_between
from numerics.support.float64 import Floats

DEVIATIONS = np.array([-10.0, -5, 0, 5, 10])
"""Where panels end around a normal hump, in its deviations."""
TOLERANCE = 3e-14
"""The relative tolerance of an adaptive rule whose result is printed."""
LEAST_VARIANCE = 1e-200
"""A smaller variance is raised to this, which float64 can still divide by."""

# The edges of the panels in G. Beyond the last, the normal density is below 1e-24.
_WINDOW = np.arange(-10.5, 11, 3.5)
# These bound the memory for one batch of panels in Y. A density costs about so much more than an atom does.
_NODES_AT_ONCE = 40_000
_COST_OF_A_DENSITY = 3000
_FEWEST_PANELS_AT_ONCE = 40


class ObservedPosterior(NamedTuple):
    """At some observations: Y's density, its logarithm's slope, and the mean and the variance of X."""

    density: Floats
    score: Floats
    mean: Floats
    variance: Floats


class _Density(NamedTuple):
    """A component that is neither an atom nor normal: centre + scale·(a value of the standard `form`), by row."""

    form: Standard
    share: Floats
    centre: Floats
    scale: Floats

    @property
    def landmarks(self) -> Floats:
        return np.array(self.form.landmarks, dtype=float)


@dataclass(frozen=True)
class Blurred:
    """A law seen through normal noise, for each of some rows.

    `values` has a number, or an array by row, for each symbol of the `law`. `noise` is the variance τ² by row, and
    `degree` is that of the rule over a density.
    """

    law: Law
    values: Values
    noise: Floats
    degree: int = 16

    def _rows(self, formulas: Any) -> Floats:
        """The formulas' values, by formula and row."""
        found = numbers(list(formulas), self.values)
        return np.reshape([np.broadcast_to(x, self.noise.shape) for x in found], (-1, len(self.noise)))

    @cached_property
    def _normals(self) -> Floats:
        """The shares, centres and deviations of the atoms and the normal components, by component and row."""
        flat = []
        for share, family in self.law.components:
            if isinstance(family, PointMass):
                flat += [share, *family.args, sp.S.Zero]
            elif isinstance(family, Normal):
                flat += [share, *family.args]
        return self._rows(flat).reshape(-1, 3, len(self.noise)).swapaxes(0, 1)

    def _densities(self) -> Iterator[_Density]:
        for share, family in self.law.components:
            if isinstance(family, Normal):
                continue
            form = _standard_form(family)
            if form is not None:
                yield _Density(form, *self._rows((share, form.centre, form.scale)))

    def lengths(self) -> tuple[Floats, Floats]:
        """By row: the widths of the components that have one, and the gaps between their centres."""
        _, centres, deviations = self._normals
        others = list(self._densities())
        ends = [each.centre + each.scale for each in others if each.form.has_jumps]
        places = np.sort([*centres, *(each.centre for each in others), *ends], axis=0)
        return np.array([*deviations, *(each.scale for each in others)]), np.diff(places, axis=0)

    def edges(self) -> Floats:
        """The edges of panels in Y, by row, on which Y's density is smooth."""
        _, centres, deviations = self._normals
        spread = np.sqrt(deviations**2 + self.noise)
        tau = np.sqrt(self.noise)[:, None]
        found = list(centres[..., None] + spread[..., None] * DEVIATIONS)
        for each in self._densities():
            marks = each.centre[:, None] + each.scale[:, None] * each.landmarks
            corners = marks[:, [0, -1]] if each.form.has_jumps else each.centre[:, None]
            found += [marks, *(corner[:, None] + tau * DEVIATIONS for corner in corners.T)]
        return np.hstack(found)

    def posterior(self, observed: Floats, rows: Owners) -> ObservedPosterior:
        """The posterior at some values of Y. Line k of `observed` belongs to the row `rows[k]`."""
        shares, centres, deviations = self._normals[:, :, rows, None]
        at = dict(zip(SYMBOLS, (centres, deviations, self.noise[rows, None], observed - centres), strict=True))
        log_density, *moments = np.broadcast_arrays(*numbers(symbolic_posterior(), at))
        parts = [np.array([shares * np.exp(log_density), *moments])]
        parts += [np.array(self._of_density(each, observed, rows))[:, None] for each in self._densities()]
        # The first axis of each of these runs over the components.
        masses, scores, means, variances = np.concatenate(parts, axis=1)
        density = masses.sum(axis=0)
        chances = np.where(masses > 0, masses / density, 0)
        # Measured from the likeliest component's mean, a variance that is far below the squared mean keeps its digits.
        leader = np.take_along_axis(means, masses.argmax(axis=0)[None], axis=0)[0]
        shift = (chances * (means - leader)).sum(axis=0)
        variance = (chances * (variances + (means - leader - shift) ** 2)).sum(axis=0)
        return ObservedPosterior(density, (chances * scores).sum(axis=0), leader + shift, variance)

    def _of_density(self, part: _Density, observed: Floats, rows: Owners) -> ObservedPosterior:
        """The posterior within one component, by a rule in z = (X - Y)/τ. Its density has the share as a factor."""
        tau, share, centre, scale = (
            x[rows, None, None] for x in (np.sqrt(self.noise), part.share, part.centre, part.scale)
        )
        middle = (observed[..., None] - centre) / scale
        z, weights = nodes_between(_edges_in_window(part.landmarks, middle, tau, scale), self.degree)
        weights = weights * numbers([phi(X)], {X: z})[0] * share / scale
        given: dict[Symbol, Any] = {x: y[rows, None, None] if np.ndim(y) else y for x, y in self.values.items()}
        formulas = [part.form.density]
        if not part.form.has_jumps:
            formulas.append(part.form.density.diff(X))
        density, *slopes = numbers(formulas, given | {X: middle + z * tau / scale})
        masses = weights * density
        total = masses.sum(axis=-1)
        divisor = np.where(total > 0, total, 1)
        mean = (masses * z).sum(axis=-1) / divisor
        variance = (masses * (z - mean[..., None]) ** 2).sum(axis=-1) / divisor
        tau = tau[..., 0]
        if part.form.has_jumps:  # Tweedie's formula, which needs no slope but cancels for small τ
            score = mean / tau
        else:
            score = (weights * slopes[0]).sum(axis=-1) / (scale[..., 0] * divisor)
        return ObservedPosterior(total, score, observed + tau * mean, tau**2 * variance)

    def mean(self, kind: Any, tolerance: float = TOLERANCE) -> tuple[Floats, Floats]:
        """The mean over Y of the `integrand` of a class such as `Mmse`, and its error, by row."""

        def integrand(observed: Floats, rows: Owners) -> list[Floats]:
            found = self.posterior(observed, rows)
            (body,) = numbers([kind.integrand], {DENSITY: found.density, SCORE: found.score, VARIANCE: found.variance})
            return [np.where(found.density > 0, found.density * body, 0)]

        cost = _COST_OF_A_DENSITY if list(self._densities()) else len(self.law.components)
        block = max(_NODES_AT_ONCE // cost, _FEWEST_PANELS_AT_ONCE)
        (value,), (error,) = integrate(integrand, self.edges(), tolerance, block)
        return value, error


@lru_cache(maxsize=64)
def _standard_form(family: Family) -> Standard | None:
    return family.standard()


def _edges_in_window(landmarks: Floats, middle: Floats, tau: Floats, scale: Floats) -> Floats:
    """The edges of panels in z around each observation: the window's own, and the density's landmarks inside it.

    The landmarks, and the observations `middle`, are in the density's standard units.
    """
    first, last = (np.searchsorted(landmarks, middle + side * _WINDOW[-1] * tau / scale) for side in (-1, 1))
    # Every observation gets as many landmarks as the one with the most. The spare ones make empty panels.
    near = landmarks[np.minimum(first + np.arange((last - first).max()), len(landmarks) - 1)]
    inside = np.clip((near - middle) * scale / tau, _WINDOW[0], _WINDOW[-1])
    window = np.broadcast_to(_WINDOW, (*middle.shape[:-1], len(_WINDOW)))
    return np.sort(np.concatenate([inside, window], axis=-1))
