"""Running the audit's trials of one model at one point, at any size, and averaging what they give.

A *trial* draws one finite data set, fits the estimator, and gives *readings*: the values of the outputs for that fit.
The audit compares their means with the engine's high-dimensional limits. A trial's size is set by a *scale*, and keeps
the ratio delta of samples n to features p.

Each trial also gives *control variates*, statistics of its data whose mean is known to be 0. `estimates` regresses the
readings on them. The intercept estimates the mean, with a smaller standard error than a plain average has.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import stats

from audits.documents import Document, Point, with_small_value
from audits.formulas import evaluate, names_in
from audits.laws import tail_index
from audits.trials import Size, Trial, run_trial

_TRIALS_FOR_A_CONTROL = 4
"""Control variates are used only if there are this many trials for each."""
_ROUND_SIZES = 20
"""The number of features is a multiple of this, or of half of it where delta < 1, so that shares come out whole."""


class TrialMean(NamedTuple):
    """The estimated mean of one reading, with its standard error."""

    mean: float
    error: float
    freedom: int
    """The degrees of freedom of the standard error."""

    def margin(self, chance: float) -> float:
        """The distance that the mean strays beyond, either way, with that chance."""
        return float(self.error * stats.t.isf(chance / 2, self.freedom))


def size_for(delta: str, scale: int) -> Size:
    """A size at which a fit costs about as much as a square one of that scale.

    The ratio is exactly `delta`, and the samples are even in number, so that equal classes are exactly equal.
    """
    ratio = Fraction(delta)
    if ratio < 1:
        wanted = scale * float(ratio) ** (-1 / 2)
        multiple = _ROUND_SIZES // 2
    else:
        wanted = scale * float(ratio) ** (-1 / 4)
        multiple = _ROUND_SIZES
    unit = math.lcm((ratio / 2).denominator, multiple)
    features = unit * max(round(wanted / unit), 1)
    return Size(int(features * ratio), features)


@dataclass(frozen=True)
class Sampler:
    """A source of trials, for a model file and a point of its parameters."""

    document: Document
    point: Point
    random: np.random.Generator

    def trial(self, scale: int, *, examine: bool, more_samples: float = 1) -> Trial:
        """One trial. With `examine`, it also decides whether a fit exists and is unique.

        A parameter at `0+` gets a value that shrinks with the scale. `more_samples` multiplies n alone, and changes no
        law that is written in delta.
        """
        given = with_small_value(self.point, str(0.1 / scale)) | self.document["definitions"]
        values = {name: evaluate(value, {}) for name, value in given.items()}
        samples, features = size_for(self.point["delta"], scale)
        size = Size(2 * round(samples * more_samples / 2), features)
        return run_trial(self.document, values, size, self.random, examine=examine)

    def _degree(self, formula: str) -> int:
        """The power of t at which a formula grows."""
        names = dict.fromkeys(self.point, 1.0)

        def size_at(t: float) -> float:
            return float(abs(evaluate(formula, names | {"t": -t})) + abs(evaluate(formula, names | {"t": t})))

        near = size_at(1e4)
        far = size_at(1e5)
        return round(math.log10((1 + far) / (1 + near)))

    def has_steady_mean(self, name: str) -> bool:
        """Whether an output has a finite variance over the trials, which heavy-tailed noise may deny it."""
        index = tail_index(self.document["data"].get("noise", "point(0)"))
        if math.isinf(index):
            return True
        of_loss = self._degree(self.document["estimator"]["loss"])
        degree = 2 * (of_loss - 1)  # every output depends on the mean square of the loss's slope
        formula = self.document["outputs"].get(name, "0")
        if name == "objective":
            degree = max(degree, of_loss)
        elif "t" in names_in(formula):
            degree = max(degree, self._degree(formula))
        return index > 2 * degree


def estimates(trials: list[Trial]) -> dict[str, TrialMean]:
    """Each reading's mean. With enough trials, what the control variates explain of it is first taken off."""

    def is_always_finite(name: str) -> bool:
        return all(math.isfinite(trial.readings[name]) for trial in trials)

    names = list(filter(is_always_finite, trials[0].readings))
    readings = np.array([[trial.readings[name] for name in names] for trial in trials])
    controls = np.array([trial.controls for trial in trials])
    controls = controls[:, controls.any(axis=0)]
    if len(trials) < _TRIALS_FOR_A_CONTROL * controls.shape[1]:
        controls = controls[:, :0]
    regressors = np.column_stack([np.ones(len(trials)), controls])
    inverse = np.linalg.pinv(regressors)
    coefficients = inverse @ readings
    freedom = len(trials) - regressors.shape[1]
    variances = np.sum((readings - regressors @ coefficients) ** 2, axis=0) / freedom
    # The first regressor is the constant, so its coefficients are the means.
    means = coefficients[0]
    errors = np.sqrt(variances) * np.linalg.norm(inverse[0])
    return {name: TrialMean(mean, error, freedom) for name, mean, error in zip(names, means, errors, strict=True)}
