"""Choosing the weight λ of a network's penalty by cross-validation, and then fitting all rows.

`derive fit` regresses a response on the inputs x with a linear function plus Σ b·activation(a·x - t), in which each
summand is a *unit*. It minimises the mean loss plus λ times an ℓ1 penalty on the coefficients b, so a smaller λ admits
more units. A `Lasso` makes that fit at one λ, by adding units in rounds. A `State` is its units and coefficients at one
moment, with the |b| as `sizes`, and a "score" is its output for one row.

λ starts where no unit is worth its penalty, and falls geometrically. Each fold's fit keeps its units from one λ to the
next, and the path stops once the held-out error is clearly past its least. Screening then runs a second path without
the inputs that only follow noise, and that is used if its error is lower.

In the code, `penalty` is λ and `weights` are the rows' sample weights. A `Fold` has each row's weight in the fit
(`fitted`) and in its test (`held_out`), and the `inputs` that the fit may use. Equal rows are stored once, and `counts`
says how many held-out observations each stands for.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from numerics.ridge.fitting.lasso import FitSettings, Lasso, State
from numerics.ridge.fitting.sample import Fold, Indices, WeightedRows
from numerics.support.float64 import Floats
from numerics.support.progress import report_progress, with_progress

# λ falls by this factor at each of at most so many steps.
_FALL = 0.75
_STEPS = 36
# The path stops so many steps after its best if the error has risen by the factor _RISE, or else after thrice as many.
_PATIENCE = 2
_RISE = 1.12
# While the fits have few units the path goes on. Steps are cheap there, and the error may pause before it falls, as it
# does until the penalty allows the small difference of two correlated inputs.
_FEW_UNITS = 12
# The path also goes on while its error is so many times that of linear regression, on at most so many inputs and rows.
_BEHIND = 2
_MOST_LINEAR_INPUTS = 100
_MOST_LINEAR_ROWS = 5000
# Once the fits have many units, a smaller rise is enough.
_MANY_UNITS = 50
_LATE_RISE = 1.01
# The error is falling fast if a step multiplies it by less than this.
_FAST = 0.88
# The rounds of adding units: at each λ in each fold, and in the last fit to all rows.
_ROUNDS = 2
_LAST_ROUNDS = 4


class PenaltyStep(NamedTuple):
    """A λ, its held-out error and that error's standard error."""

    penalty: float
    error: float
    stderr: float


class HeldOut(NamedTuple):
    """The scores of the rows that were held out, with their responses, their weights and the counts of a `Fold`."""

    scores: Floats
    responses: Floats
    weights: Floats
    counts: Floats


class Path:
    """Cross-validation along falling penalties. `states` and `held_out` belong to the `chosen` one of the `steps`."""

    states: list[State]
    held_out: HeldOut

    def __init__(self, sample: WeightedRows, settings: FitSettings, seed: int, folds: Sequence[Fold]) -> None:
        self._sample = sample
        self._settings = settings
        self._seed = seed
        self.folds = folds
        self.steps: list[PenaltyStep] = []
        self.chosen = 0
        self._linear_error = _error_of_least_squares(sample, settings, folds)

    @property
    def best(self) -> PenaltyStep:
        return self.steps[self.chosen]

    def validate(self, penalties: Floats, starts: Sequence[State] = (), *, may_stop: bool) -> None:
        """Fit the folds at each penalty in turn, from one of `starts` each if those are given.

        If the path `may_stop`, the penalty with the least held-out error is chosen. Otherwise the last one is.
        """
        fits = [self._lasso(fold.fitted, fold.inputs) for fold in self.folds]
        for fit, start in zip(fits, starts, strict=False):
            fit.start_from([start], penalties[0])
        rows = [np.flatnonzero(fold.held_out) for fold in self.folds]
        inputs = [np.array(self._sample.points[own].T, order="C") for own in rows]
        responses = self._sample.responses[np.concatenate(rows)]
        weights = np.concatenate([fold.held_out[own] for fold, own in zip(self.folds, rows, strict=True)])
        counts = np.concatenate([fold.held_out_counts[own] for fold, own in zip(self.folds, rows, strict=True)])
        for number, penalty in enumerate(penalties.tolist()):
            report_progress("cross-validation", number, len(penalties))
            for fit in fits:
                fit.improve(penalty, 1 if self._is_falling_fast() else _ROUNDS)
            states = [fit.state() for fit in fits]
            scores = np.concatenate([state.scores(own) for state, own in zip(states, inputs, strict=True)])
            held_out = HeldOut(scores, responses, weights, counts)
            self.steps.append(self._measured(penalty, held_out))
            if self.steps[-1].error <= self.best.error or not may_stop:
                self.chosen = number
                self.states = states
                self.held_out = held_out
            units = max(len(state.sizes) for state in states)
            if may_stop and (self._is_past_the_best(units) or any(fit.is_full for fit in fits)):
                break
        report_progress("cross-validation", len(penalties), len(penalties))

    def fit_to_all_rows(self, inputs: Indices) -> State:
        """The fit to all rows at the chosen λ, starting from the units that the folds found."""
        fit = self._lasso(self._sample.weights, inputs)
        fit.start_from(self.states, self.best.penalty)
        for _ in with_progress("fitting all rows", range(_LAST_ROUNDS)):
            fit.improve(self.best.penalty, 1)
        fit.finish()
        return fit.state()

    def screened_folds(self) -> list[Fold]:
        """The folds, each with only the inputs that its own fit shows to matter."""
        scores, responses, weights, _ = self.held_out
        slopes = self._settings.loss.slopes(scores, responses)
        curvature = np.average(self._settings.loss.curvatures(scores, responses), weights=weights)
        # The variance of the noise as an M-estimator sees it. Under the squared loss this is the held-out error.
        noise = float(np.average(slopes**2, weights=weights) / max(curvature**2, 1e-12))
        return [
            fold._replace(inputs=state.telling_inputs(self._sample.points, fold.fitted, noise))
            for fold, state in zip(self.folds, self.states, strict=True)
        ]

    def _lasso(self, weights: Floats, inputs: Indices) -> Lasso:
        return Lasso(self._sample._replace(weights=weights), inputs, self._settings, self._seed)

    def _measured(self, penalty: float, held_out: HeldOut) -> PenaltyStep:
        losses = self._settings.loss.values(held_out.scores, held_out.responses)
        shares = held_out.weights / held_out.weights.sum()
        error = float(shares @ losses)
        # Equal rows are independent observations, so their variances add, and not their deviations.
        deviations = shares * (losses - error) / np.sqrt(held_out.counts)
        return PenaltyStep(penalty, error, float(np.linalg.norm(deviations)))

    def _is_falling_fast(self) -> bool:
        """While the error falls fast the best λ is still far off, so a rough fit will do."""
        return len(self.steps) >= 2 and self.steps[-1].error < _FAST * self.steps[-2].error

    def _is_past_the_best(self, units: int) -> bool:
        """Whether to stop, when the largest fit at the last λ has so many units."""
        if units < _FEW_UNITS or self.best.error > _BEHIND * self._linear_error:
            return False
        has_many_units = min(len(state.sizes) for state in self.states) >= _MANY_UNITS
        rise = _LATE_RISE if has_many_units else _RISE
        has_risen = self.steps[-1].error > rise * self.best.error
        patience = _PATIENCE if has_risen else 3 * _PATIENCE
        steps_since_best = len(self.steps) - 1 - self.chosen
        return steps_since_best >= patience


def _error_of_least_squares(sample: WeightedRows, settings: FitSettings, folds: Sequence[Fold]) -> float:
    """The held-out error of linear regression, which a network can match. It is inf if there are too many inputs."""
    total = 0.0
    for fold in folds:
        if len(fold.inputs) > _MOST_LINEAR_INPUTS:
            return math.inf
        fitted = np.flatnonzero(fold.fitted)
        fitted = fitted[:: len(fitted) // _MOST_LINEAR_ROWS + 1]
        roots = np.sqrt(fold.fitted[fitted])
        design = np.column_stack([sample.points[np.ix_(fitted, fold.inputs)], np.ones(len(fitted))])
        coefficients, *_ = np.linalg.lstsq(design * roots[:, None], sample.responses[fitted] * roots)
        rows = np.flatnonzero(fold.held_out)
        scores = sample.points[np.ix_(rows, fold.inputs)] @ coefficients[:-1] + coefficients[-1]
        total += float(fold.held_out[rows] @ settings.loss.values(scores, sample.responses[rows]))
    return total / sum(float(fold.held_out.sum()) for fold in folds)


class Fitted(NamedTuple):
    """The final fit (`state`), the path that chose its λ, and whether some inputs were screened out."""

    path: Path
    state: State
    is_screened: bool


def best_fit(
    sample: WeightedRows, folds: Sequence[Fold], settings: FitSettings, penalty: float | None, seed: int
) -> Fitted:
    """The fit at that penalty λ, or at the λ with the least held-out error if `penalty` is None."""
    inputs = np.arange(sample.points.shape[1])
    first = Lasso(sample, inputs, settings, seed).largest_penalty() or 1.0
    path = Path(sample, settings, seed, folds)
    if penalty is not None:
        length = int(np.clip(math.log(penalty / first) / math.log(_FALL) + 2, 1, 2 * _STEPS))
        path.validate(np.geomspace(penalty, max(first, penalty), length)[::-1], may_stop=False)
        return Fitted(path, path.fit_to_all_rows(inputs), is_screened=False)
    penalties = first * _FALL ** np.arange(_STEPS)
    path.validate(penalties, may_stop=True)
    if settings.screens:
        # Each fold screens the inputs by itself, so the held-out error says whether screening helps.
        screened_folds = path.screened_folds()
        votes = np.bincount(np.concatenate([fold.inputs for fold in screened_folds]), minlength=len(inputs))
        kept = np.flatnonzero(2 * votes > votes.max())
        if len(kept) < len(inputs):
            screened = Path(sample, settings, seed, screened_folds)
            screened.validate(penalties[max(path.chosen - 1, 0) :], path.states, may_stop=True)
            if screened.best.error < path.best.error:
                return Fitted(screened, screened.fit_to_all_rows(kept), is_screened=True)
    return Fitted(path, path.fit_to_all_rows(inputs), is_screened=False)
