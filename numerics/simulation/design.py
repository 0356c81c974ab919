"""One trial of a model's experiment: draw a data set and read the quantities that `derive` asked for."""

import math
from dataclasses import dataclass

import numpy as np
from sympy import Expr, Symbol

from derive.cgmt import symbols
from derive.cgmt.data import Mixture
from derive.cgmt.setting import Experiment, Transition
from derive.errors import InputError
from derive.formulas.trees import put_in
from numerics.backends.lambdify import exact_to_float
from numerics.monitor import Unsettled, check_deadline
from numerics.results.solution import Solution
from numerics.simulation.svm import Sample, draw, fit_svm, hinge_weight, separating_norm, zero_weights_are_optimal

MAX_SAMPLES = 200_000
MAX_ENTRIES = 100_000_000

_BISECTION_WIDTH = 0.005

Readings = dict[Expr, float]

REFITTED = Symbol("refitted")


@dataclass(frozen=True)
class Design:
    experiment: Experiment
    values: dict[Symbol, Expr]
    features: int

    @classmethod
    def at(cls, experiment: Experiment, theory: Solution, features: int) -> "Design":
        """Refuses sizes that cannot be run before any trial starts."""
        given = (p for p in experiment.setting.parameters if p.name in theory.parameters)
        design = cls(experiment, {p.symbol: theory.parameters[p.name] for p in given}, features)
        if experiment.transition is None:
            samples = design._number(symbols.delta) * features
        else:
            samples = 2 * features * max(float(theory.values.get(name, 0)) for name in experiment.measures)
        if not samples <= design._most_samples and math.isfinite(samples):
            limits = f"{MAX_SAMPLES:,} samples or {MAX_ENTRIES:,} entries"
            raise InputError(f"{samples:.3g} samples of {features} features exceed {limits}; use fewer features")
        if experiment.transition is None and (not math.isfinite(samples) or min(design._class_sizes) < 1):
            raise InputError(f"with {features} features a class has no samples, or too many; change --features")
        if not all(value == 0 or 1e-12 < abs(exact_to_float(value)) < 1e12 for value in design.values.values()):
            raise InputError("a finite fit is in floating point; keep the parameters between 1e-12 and 1e12")
        return design

    def run(self, generator: np.random.Generator) -> Readings | None:
        """None if the data set has no fit."""
        given = {symbol: self._number(symbol) for symbol in self.values}
        if self.experiment.transition is not None:
            return given | {symbols.delta: self._transition(generator) / self.features}
        setting = self.experiment.setting
        sample = self._draw(generator, np.repeat([1.0, -1.0], self._class_sizes))
        weight = self._number(hinge_weight(setting))
        fit = fit_svm(sample, weight / (self._number(setting.ridge) * self.features))
        if fit is None:
            return None
        norm = float(np.linalg.norm(fit.weights))
        return given | {
            symbols.q0: norm,
            symbols.rho: float(fit.weights[0]) / norm if norm else math.nan,
            symbols.bias: fit.bias,
            REFITTED: float(not fit.by_libsvm),
            symbols.loss_per_feature: weight * float(fit.slack.sum()) / self.features if fit.slack.any() else 0.0,
            symbols.support_fraction: fit.support / len(sample.labels),
        }

    def _number(self, formula: Expr) -> float:
        return exact_to_float(put_in(self.experiment.setting.in_parameters(formula), self.values))

    @property
    def _most_samples(self) -> int:
        return min(MAX_SAMPLES, MAX_ENTRIES // self.features)

    @property
    def _class_sizes(self) -> list[int]:
        """Rounded one by one, so that equal shares give equal classes: one extra sample can move the bias."""
        shares = (symbols.pi1, 1 - symbols.pi1) if isinstance(self.experiment.setting.data, Mixture) else (1,)
        return [round(self._number(share * symbols.delta * self.features)) for share in shares]

    def _draw(self, generator: np.random.Generator, labels: np.ndarray) -> Sample:
        return draw(generator, labels, self.features, self._number(symbols.mu), self._number(symbols.sigma))

    def _transition(self, generator: np.random.Generator) -> float:
        """The sample size at which one growing data set changes phase, by doubling and bisection."""
        state, share = generator.bit_generator.state, self._number(symbols.pi1)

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

        before, after = self.features, 2 * self.features
        while not has_changed(after):
            before, after = after, 2 * after
            if after > 2 * self._most_samples:
                raise Unsettled(f"a data set had not changed phase at {before:,} samples")
        while after - before > max(1, _BISECTION_WIDTH * before):
            middle = (before + after) // 2
            before, after = (before, middle) if has_changed(middle) else (middle, after)
        return (before + after) / 2
