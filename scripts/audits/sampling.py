"""Trials of one model at one point, at any size, and the means that they give."""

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
_ROUND_SIZES = 20


class Estimate(NamedTuple):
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
    wanted = scale * float(ratio) ** (-1 / 2 if ratio < 1 else -1 / 4)
    unit = math.lcm((ratio / 2).denominator, 10 if ratio < 1 else _ROUND_SIZES)
    features = unit * max(round(wanted / unit), 1)
    return Size(int(features * ratio), features)


@dataclass(frozen=True)
class Sampler:
    document: Document
    point: Point
    random: np.random.Generator

    def trial(self, scale: int, *, examine: bool, more_samples: float = 1) -> Trial:
        """`0+` stands for a value that shrinks with the size. `more_samples` changes n alone, and no law."""
        given = with_small_value(self.point, str(0.1 / scale)) | self.document["definitions"]
        values = {name: evaluate(value, {}) for name, value in given.items()}
        samples, features = size_for(self.point["delta"], scale)
        size = Size(2 * round(samples * more_samples / 2), features)
        return run_trial(self.document, values, size, self.random, examine=examine)

    def _degree(self, formula: str) -> int:
        """The power of t at which a formula grows."""
        names = dict.fromkeys(self.point, 1.0)
        near, far = (sum(abs(evaluate(formula, names | {"t": t})) for t in (-size, size)) for size in (1e4, 1e5))
        return round(math.log10((1 + far) / (1 + near)))

    def has_steady_mean(self, name: str) -> bool:
        """Whether an output has a finite variance over the trials, which heavy-tailed noise may deny it."""
        index = tail_index(self.document["data"].get("noise", "point(0)"))
        if math.isinf(index):
            return True
        of_loss = self._degree(self.document["estimator"]["loss"])
        degree = 2 * (of_loss - 1)
        formula = self.document["outputs"].get(name, "0")
        if name == "objective":
            degree = max(degree, of_loss)
        elif "t" in names_in(formula):
            degree = max(degree, self._degree(formula))
        return index > 2 * degree


def estimates(trials: list[Trial]) -> dict[str, Estimate]:
    """Each reading's mean. With enough trials, what the control variates explain of it is first taken off."""
    names = [name for name in trials[0].readings if all(math.isfinite(trial.readings[name]) for trial in trials)]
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
    errors = np.sqrt(variances) * np.linalg.norm(inverse[0])
    return {
        name: Estimate(mean, error, freedom) for name, mean, error in zip(names, coefficients[0], errors, strict=True)
    }
