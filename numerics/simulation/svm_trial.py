"""One trial of an SVM on two Gaussian classes: a fit by LIBSVM, or the size at which a data set changes phase.

A simulation averages many such trials to check the SVM's derived high-dimensional limit. With p features, the SVM
minimises k·Σ slack + ridge·p·‖w‖²/2, where a sample with the label y = ±1 has the slack max(0, 1 - y(x·w + b)). The
factor k is `loss_weight`, and is infinite for the hard margin. The class means are opposite and have the norm mu, and a
share pi1 of the labels is +1. The `experiment` states this problem, and the `sampler` has the parameters' values and
draws the data.

A trial returns *readings*, which are numbers by symbol. Those of a fit are the variables of Kammoun and Alouini (arXiv
2003.12972): q0 is the norm of the weights, rho the cosine of their angle with the class mean, and bias the intercept.
For a model of a phase boundary there is no fit, and the experiment has a `transition`. The trial then adds samples
until the classes can no longer be separated, or until the soft margin's weights collapse to zero, and reads off delta,
the number of samples per feature.
"""

import math
from dataclasses import dataclass

import numpy as np
from sympy import Symbol

from derive.problems import symbols as s
from derive.problems.setting import Experiment, Transition
from numerics.simulation.sampler import COLLAPSED, DataSampler, Readings
from numerics.simulation.svm_fit import (
    LabelledSample,
    SvmFit,
    bytes_to_fit_svm,
    fit_svm,
    hinge_weight,
    separating_norm,
    zero_weights_are_optimal,
)
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline

REFITTED = Symbol("refitted")
"""A reading that is 1 if LIBSVM stopped short, so that another method made the fit."""

_BISECTION_WIDTH = 0.005  # relative to the sample size
_SMALL_SCORE = 0.1  # beside the margin of 1; a fit whose features move a score further has not collapsed


@dataclass(frozen=True)
class SvmTrial:
    """The trial of an SVM at one point of its parameters.

    A search for a boundary is expected to reach `samples`, and gives up beyond `most_samples`.
    """

    experiment: Experiment
    sampler: DataSampler
    samples: float
    most_samples: int

    def run(self, generator: np.random.Generator) -> Readings | None:
        """The readings from one new data set, or None if it has no fit."""
        sampler = self.sampler
        setting = self.experiment.setting
        if self.experiment.transition is not None:
            return {s.delta: self._transition(generator) / sampler.features}
        sample = self._draw(generator, sampler.classes())
        loss_weight = sampler.number(hinge_weight(setting))
        # LIBSVM minimises cost·Σ slack + ‖w‖²/2, so its cost is k/(ridge·p).
        fit = fit_svm(sample, cost=loss_weight / sampler.number(setting.ridge * s.p))
        if fit is None:
            return None
        norm = float(np.linalg.norm(fit.weights))
        loss_per_feature = 0.0
        if fit.slack.any():  # a hard margin has no slack, and an infinite weight
            loss_per_feature = loss_weight * float(fit.slack.sum()) / sampler.features
        return {
            s.q0: norm,
            COLLAPSED: float(_has_collapsed(sample, fit)),
            s.rho: float(fit.weights[0]) / norm if norm else math.nan,
            s.bias: fit.bias,
            REFITTED: float(not fit.by_libsvm),
            s.loss_per_feature: loss_per_feature,
            s.support_fraction: fit.support / len(sample.labels),
        }

    def bytes_needed(self) -> float:
        """The most memory that a trial takes."""
        if math.isinf(self.samples):  # there is no boundary, so no trial is run
            return 0
        return bytes_to_fit_svm(round(self.samples), self.sampler.features)

    def _draw(self, generator: np.random.Generator, classes: Floats) -> LabelledSample:
        """A data set with these labels. The noise is isotropic, so the class mean may point along the first feature."""
        truth = np.zeros(self.sampler.features)  # the sampler takes the class mean times √p
        truth[0] = self.sampler.number(s.mu) * math.sqrt(self.sampler.features)
        return LabelledSample(*self.sampler.samples(generator, classes, 1.0, truth))

    def _transition(self, generator: np.random.Generator) -> float:
        """The sample size at which one growing data set changes phase, by doubling and bisection."""
        state = generator.bit_generator.state
        share = self.sampler.number(s.pi1)

        def has_changed(count: int) -> bool:
            check_deadline()
            generator.bit_generator.state = state  # a longer draw then extends a shorter one
            # The labels are interleaved so that, among any first so many, class 1 has its share to the nearest sample.
            class1_so_far = np.floor(share * np.arange(count + 1) + 0.5)
            labels = 2 * np.diff(class1_so_far) - 1
            is_one_class = abs(labels.sum()) == count
            if is_one_class:
                return False
            sample = self._draw(generator, labels)
            if self.experiment.transition is Transition.SEPARABILITY:
                return separating_norm(sample) is None
            return zero_weights_are_optimal(sample)

        before = self.sampler.features
        after = 2 * before
        while not has_changed(after):
            before = after
            after = 2 * before
            if after > 2 * self.most_samples:
                raise Unsettled(f"a data set had not changed phase at {before:,} samples")
        while after - before > max(1, _BISECTION_WIDTH * before):
            middle = (before + after) // 2
            if has_changed(middle):
                after = middle
            else:
                before = middle
        return (before + after) / 2


def _has_collapsed(sample: LabelledSample, fit: SvmFit) -> bool:
    """Whether the optimum has no weights. A solver only comes close to 0, as it also does for a small cost."""
    return bool(np.abs(sample.features @ fit.weights).max() < _SMALL_SCORE) and zero_weights_are_optimal(sample)
