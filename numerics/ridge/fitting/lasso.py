"""Fitting a network with one hidden layer at one value of λ: a LASSO over all possible units, by column generation.

This is the estimator behind the command `fit`, which regresses a response on inputs x in the cube [-1, 1]^d:

    minimise  mean loss(f(X), Y) + λ·Σ cost·|b|,   where f(x) = constant + Σ b·activation(a·x - t)

A *unit* is one function activation(a·x - t), with ‖a‖₁ = 1 and 0 ≤ t ≤ 1, and b is its coefficient, or outer weight.
Its cost is 1 for the ℓ1 penalty, and ‖a‖₀ for the ℓ0 one. Linear terms b·x_j are penalised too: each is stored as a
unit with the threshold nan, and costs 1.

There are infinitely many units, so only a few are held. By the LASSO's optimality condition, a further unit lowers the
objective exactly if

    |pull| > λ·cost,   where pull = Σ residual·unit over the rows.

A row's residual is minus the derivative of the mean loss in that row's f(x). Under the squared loss it is proportional
to y - f(x). In each round, `search` proposes units with a large |pull|, `OuterWeights` fits all the b again, and the
units with b = 0 are dropped. Each b is stored as a fixed sign and a "size" |b|. The search for units is local, so the
optimum is not guaranteed.

The mean loss is weighted by `sample.weights`, so that cross-validation can run a `Lasso` on the rows of each fold. A
float called `penalty` is λ, while `FitSettings.penalty` names the kind of cost.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from numerics.ridge.coefficients import ACTIVATIONS, POWERS, SLOPES, Coefficients
from numerics.ridge.fitting import search
from numerics.ridge.fitting.losses import FitLoss
from numerics.ridge.fitting.outer_weights import EXACT_STEPS, OuterWeights
from numerics.ridge.fitting.sample import Indices, WeightedRows, deviation
from numerics.support.float64 import Floats

MAX_UNITS = 400

# An input matters if its effect is this many times the 2·log(d) that noise gives to the best of d inputs.
_SCREEN = 2.0
_MOST_ROWS_FOR_EFFECTS = 10_000
# In one round: the most units that are added, and the most present units near which new directions are sought.
_MOST_NEW = 48
_MOST_PARENTS = 24
_NEWTON_STEPS = 2


class FitSettings(NamedTuple):
    """The choices that define a fit.

    `penalty` is "l1" or "l0", and `sparsity` is the most inputs that a unit may use. `screens` says whether to try a
    second fit without the inputs that only follow noise.
    """

    activation: str
    penalty: str
    sparsity: int
    screens: bool
    loss: FitLoss


class SignedUnits(NamedTuple):
    """Units sign·activation(direction·x - threshold), one in each row. The sign is that of the unit's weight."""

    directions: Floats
    thresholds: Floats
    signs: Floats

    def only(self, kept: np.ndarray) -> "SignedUnits":
        return SignedUnits(*(part[kept] for part in self))

    def joined(self, others: "SignedUnits") -> "SignedUnits":
        return SignedUnits(*map(np.concatenate, zip(self, others, strict=True)))

    def values(self, inputs: Floats, activation: str) -> Floats:
        """The values of the signed units, with a row for each. `inputs` has a row for each coordinate."""
        used = np.flatnonzero(self.directions.any(axis=0))
        is_linear = np.isnan(self.thresholds)
        arguments = self.directions[:, used] @ inputs[used]
        arguments -= np.where(is_linear, 0, self.thresholds)[:, None]
        values = ACTIVATIONS[activation](arguments)
        values[is_linear] = arguments[is_linear]
        values *= self.signs[:, None]
        return values

    def within(self, inputs: Indices) -> "SignedUnits":
        """The units restricted to these inputs and rescaled to ‖a‖₁ = 1, less any that then have a = 0 or t > 1."""
        directions = self.directions[:, inputs]
        lengths = np.abs(directions).sum(axis=1)
        kept = (lengths > 0) & ~(self.thresholds > lengths)
        return SignedUnits(
            directions[kept] / lengths[kept, None], self.thresholds[kept] / lengths[kept], self.signs[kept]
        )


class State(NamedTuple):
    """A fit at one moment: constant + Σ size·unit, where the units' directions span all of the sample's inputs."""

    units: SignedUnits
    sizes: Floats
    constant: float
    activation: str

    def scores(self, inputs: Floats) -> Floats:
        return np.asarray(self.constant + self.sizes @ self.units.values(inputs, self.activation))

    def telling_inputs(self, points: Floats, weights: Floats, noise: float) -> Indices:
        """The indices of the inputs whose effect on the fit is too large to come from noise.

        An input's effect is the variance, over the rows, of the change in the fit when that input is held at its mean.
        With n rows, d inputs and the noise variance `noise`, an input is kept if

            effect ≥ noise·(2·_SCREEN·log(d) + the number of units that use it)/n.

        The logarithm allows for the best of d useless inputs, and each unit adds a coefficient that can fit noise. The
        input with the largest effect is always kept. `weights` are those of the rows.
        """
        count = int(np.count_nonzero(weights))
        rows = np.flatnonzero(weights)[:: 1 + count // _MOST_ROWS_FOR_EFFECTS]
        inputs = np.array(points[rows].T, order="C")
        weights = weights[rows]
        values = self.units.values(inputs, self.activation)
        effects = np.zeros(len(inputs))
        for axis in np.flatnonzero(self.units.directions.any(axis=0)):
            own = self.units.directions[:, axis] != 0
            varying = inputs[axis].copy()
            inputs[axis] = np.average(varying, weights=weights)
            change = values[own] - self.units.only(own).values(inputs, self.activation)
            inputs[axis] = varying
            effects[axis] = deviation(self.sizes[own] @ change, weights) ** 2
        units_using = np.count_nonzero(self.units.directions, axis=0)
        freedom = _SCREEN * 2 * np.log(len(inputs)) + units_using
        return np.flatnonzero(effects >= np.minimum(noise * freedom / count, effects.max()))

    def network(self) -> Coefficients:
        """The fit as a network on the cube, with its linear terms apart from its units."""
        directions, thresholds, signs = self.units
        weights = self.sizes * signs
        is_unit = ~np.isnan(thresholds)
        total = float(self.sizes[is_unit].sum())
        return Coefficients(
            self.activation,
            self.constant,
            linear=weights[~is_unit] @ directions[~is_unit],
            quadratic=sparse.csr_array((directions.shape[1],) * 2),
            scale=total,
            outer=weights[is_unit] / (total or 1),
            inner=sparse.csr_array(directions[is_unit]),
            thresholds=thresholds[is_unit],
        )


class Lasso:
    """A fit to the rows that have weight, on some of the inputs. It keeps its units from one λ to the next."""

    def __init__(self, sample: WeightedRows, inputs: Indices, settings: FitSettings, seed: int) -> None:
        rows = np.flatnonzero(sample.weights)
        self._axes = inputs
        self._dimension = sample.points.shape[1]
        self._inputs = np.array(sample.points[np.ix_(rows, inputs)].T, order="C")
        self._rough_inputs = self._inputs.astype(np.float32)
        self._settings = settings
        self._generator = np.random.default_rng(seed)
        self._units = SignedUnits(np.zeros((0, len(inputs))), np.zeros(0), np.zeros(0))
        self._outer = OuterWeights(sample.responses[rows], sample.weights[rows] / sample.weights.sum(), settings.loss)
        self._penalty = np.inf

    @property
    def is_full(self) -> bool:
        return len(self._outer.sizes) >= MAX_UNITS

    def state(self) -> State:
        directions = np.zeros((len(self._outer.sizes), self._dimension))
        directions[:, self._axes] = self._units.directions
        constant = self._outer.intercept - float(self._outer.sizes @ self._outer.means)
        units = self._units._replace(directions=directions)
        return State(units, self._outer.sizes, constant, self._settings.activation)

    def largest_penalty(self) -> float:
        """The λ above which no unit is found that is worth its cost."""
        units, pulls = self._proposals(0)
        return float((pulls / self._costs(units.directions)).max(initial=0))

    def improve(self, penalty: float, rounds: int) -> None:
        """In each round: add the units that are worth their cost, fit all weights again, and drop those at 0."""
        if penalty != self._penalty:
            self._refit(penalty)
        for _ in range(rounds):
            units, _ = self._proposals(penalty)
            if not len(units.signs):
                break
            self._offer(units, penalty)

    def start_from(self, states: Iterable[State], penalty: float) -> None:
        """Take over the units of other fits, as a warm start."""
        for state in states:
            self._offer(state.units.within(self._axes), penalty)

    def finish(self) -> None:
        """Solve for the outer weights of the present units to full accuracy."""
        self._refit(self._penalty, EXACT_STEPS)

    def _offer(self, units: SignedUnits, penalty: float) -> None:
        """Add as many of the units as there is room for, and fit all sizes again."""
        units = units.only(np.arange(min(len(units.signs), MAX_UNITS - len(self._outer.sizes))))
        if len(units.signs) or penalty != self._penalty:
            self._units = self._units.joined(units)
            self._outer.add(units.values(self._inputs, self._settings.activation))
            self._refit(penalty)

    def _refit(self, penalty: float, most_steps: int = _NEWTON_STEPS) -> None:
        kept = self._outer.refit(penalty * self._costs(self._units.directions), most_steps)
        self._units = self._units.only(kept)
        self._penalty = penalty

    def _costs(self, directions: Floats) -> Floats:
        if self._settings.penalty == "l0":
            return np.asarray(np.count_nonzero(directions, axis=1), np.float64)
        return np.ones(len(directions))

    def _proposals(self, penalty: float) -> tuple[SignedUnits, Floats]:
        """The units that seem most worth their cost, best first, and how fast each would lower the loss."""
        residuals = self._outer.pulls()
        power = POWERS[self._settings.activation]
        count = len(self._inputs)
        # The search works on `_rough_inputs`, in float32, since it only proposes.
        linear = search.Scored(np.ones(count), np.full(count, np.nan), self._inputs @ residuals)
        alone = search.scored(None, self._rough_inputs, residuals, power)
        mixed = self._mixed_directions(residuals, np.abs(alone.pulls))
        found = [linear, alone]
        if len(mixed):
            found.append(search.scored(mixed, self._rough_inputs, residuals, power))
        sides, thresholds, pulls = map(np.concatenate, zip(*found, strict=True))
        worth = np.abs(pulls) - penalty * np.concatenate([np.ones(2 * count), self._costs(mixed)])
        best = np.argsort(-worth)[: min(_MOST_NEW, np.count_nonzero(worth > 1e-3 * penalty))]
        # The candidates are the coordinates as linear terms, the coordinates as units, and then the mixed directions.
        is_mixed = best >= 2 * count
        directions = np.zeros((len(best), count))
        directions[is_mixed] = mixed[best[is_mixed] - 2 * count]
        directions[~is_mixed, best[~is_mixed] % count] = 1
        return SignedUnits(directions * sides[best, None], thresholds[best], np.sign(pulls[best])), np.abs(pulls[best])

    def _mixed_directions(self, residuals: Floats, pulls_alone: Floats) -> Floats:
        """Directions in several coordinates to score: promising pairs, and neighbours of the present units."""
        if self._settings.sparsity == 1 or len(self._inputs) == 1:
            return np.zeros((0, len(self._inputs)))
        usage = self._outer.sizes @ np.abs(self._units.directions)
        pairs = search.paired(self._rough_inputs, residuals, pulls_alone + usage)
        directions = np.vstack([pairs, self._near_present_ones(residuals)])
        widths = np.count_nonzero(directions, axis=1)
        return search.distinct(directions[(widths > 1) & (widths <= self._settings.sparsity)])

    def _near_present_ones(self, residuals: Floats) -> Floats:
        """Directions near those of some present units, which are drawn in proportion to their contributions."""
        # A unit's contribution is the standard deviation of its term b·unit over the rows.
        shares = np.maximum(self._outer.contributions(), 1e-300)
        chosen = np.argsort(self._generator.exponential(size=len(shares)) / shares)[:_MOST_PARENTS]
        directions, thresholds, signs = self._units.only(chosen)
        used = np.flatnonzero(directions.any(axis=0))
        arguments = directions[:, used] @ self._inputs[used] - np.where(np.isnan(thresholds), 0, thresholds)[:, None]
        slopes = (SLOPES[self._settings.activation](arguments) * residuals).astype(np.float32)
        gradients = (slopes @ self._rough_inputs.T) * signs[:, None].astype(np.float32)
        return search.neighbours(directions, gradients, self._generator)
