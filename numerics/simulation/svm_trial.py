"""One trial of an SVM: a fit read in the SVM paper's variables, or the size at which a data set changes phase."""

import math
from dataclasses import dataclass

import numpy as np
from sympy import Symbol

from derive.problems import symbols as s
from derive.problems.setting import Experiment, Transition
from numerics.simulation.sampler import COLLAPSED, Readings, Sampler
from numerics.simulation.svm_fit import Sample, fit_svm, hinge_weight, separating_norm, zero_weights_are_optimal
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline

REFITTED = Symbol("refitted")

_BISECTION_WIDTH = 0.005


@dataclass(frozen=True)
class SvmTrial:
    experiment: Experiment
    sampler: Sampler
    most_samples: int

    def run(self, generator: np.random.Generator) -> Readings | None:
        """None if the data set has no fit."""
        sampler, setting = self.sampler, self.experiment.setting
        if self.experiment.transition is not None:
            return {s.delta: self._transition(generator) / sampler.features}
        sample, weight = self._draw(generator, sampler.classes()), sampler.number(hinge_weight(setting))
        if (fit := fit_svm(sample, weight / sampler.number(setting.ridge * s.p))) is None:
            return None
        norm = float(np.linalg.norm(fit.weights))
        return {
            s.q0: norm,
            COLLAPSED: float(norm == 0),
            s.rho: float(fit.weights[0]) / norm if norm else math.nan,
            s.bias: fit.bias,
            REFITTED: float(not fit.by_libsvm),
            s.loss_per_feature: weight * float(fit.slack.sum()) / sampler.features if fit.slack.any() else 0.0,
            s.support_fraction: fit.support / len(sample.labels),
        }

    def _draw(self, generator: np.random.Generator, classes: Floats) -> Sample:
        """The noise is isotropic, so the class mean may point along the first feature."""
        truth = np.zeros(self.sampler.features)
        truth[0] = self.sampler.number(s.mu) * math.sqrt(self.sampler.features)
        return Sample(*self.sampler.samples(generator, classes, 1.0, truth))

    def _transition(self, generator: np.random.Generator) -> float:
        """The sample size at which one growing data set changes phase, by doubling and bisection."""
        state, share = generator.bit_generator.state, self.sampler.number(s.pi1)

        def has_changed(count: int) -> bool:
            check_deadline()
            generator.bit_generator.state = state  # a longer draw then extends a shorter one
            labels = 2 * np.diff(np.floor(share * np.arange(count + 1) + 0.5)) - 1
            if abs(labels.sum()) == count:
                return False
            sample = self._draw(generator, labels)
            if self.experiment.transition is Transition.SEPARABILITY:
                return separating_norm(sample) is None
            return zero_weights_are_optimal(sample)

        before, after = self.sampler.features, 2 * self.sampler.features
        while not has_changed(after):
            before, after = after, 2 * after
            if after > 2 * self.most_samples:
                raise Unsettled(f"a data set had not changed phase at {before:,} samples")
        while after - before > max(1, _BISECTION_WIDTH * before):
            middle = (before + after) // 2
            before, after = (before, middle) if has_changed(middle) else (middle, after)
        return (before + after) / 2
