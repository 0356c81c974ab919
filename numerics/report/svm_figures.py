"""Draws the report's figures for Kammoun and Alouini's paper on support vector machines (SVMs).

The SVMs classify two Gaussian classes with opposite means. The hard margin requires y·(x·w + b) ≥ 1 of every sample,
and the soft margin charges the hinge loss instead. A curve is a limit as the samples and the features grow in
proportion. A marker is a mean over SVMs that were fitted to simulated data, so that a reader of the report sees whether
the derived limits are right.

The parameters are the paper's: mu is the norm of the class mean, delta the number of samples per feature, pi1 the share
of class 1, and tau the weight of the soft margin's loss. The output rho is the alignment: the cosine of the angle
between the weights and the class mean. The output `margin` is one over the norm of the weights, and `error` is the test
error.

The phase diagram has two boundaries. Below delta_star the data are separable. From delta_c upwards the soft margin has
"collapsed": its weights are exactly 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from derive.formulas.printing import latex_name
from numerics.results import plots
from numerics.results.figures import COLOURS, axis_words
from numerics.results.plots import draw_curve, panels
from numerics.results.sweep_figure import simulated_points
from numerics.results.table import Table
from numerics.workflows.simulate import simulate
from numerics.workflows.sweep import sweep

_CURVE_POINTS = 300
_OUTPUTS = ("rho", "margin", "error")


def _draw_fits(panel: Any, fits: Table, x: str, output: str, number: int) -> None:
    plots.draw_points(panel, simulated_points(fits, x, output, np.arange(len(fits))), number)


def _axis_label(name: str) -> str:
    return plots.as_mathtext(axis_words(name))


@dataclass(frozen=True)
class Simulator:
    """Simulates the points of the figures. Each point gets a seed of its own, so that their errors are independent."""

    features: int
    trials: int
    seed: int
    _point_numbers: Iterator[int] = field(default_factory=count)

    @property
    def boundary_features(self) -> int:
        """The features for a phase boundary. They are fewer, since each of its trials solves many linear programs."""
        return max(self.features // 4, 2)

    def __call__(self, model: str, parameters: dict[str, Any]) -> Table:
        """A model's table at these parameters, with a simulation in each row."""
        table = sweep(model, parameters)
        # `experiment` describes the finite problem to simulate. It has a `transition` if the model is a phase boundary.
        is_boundary = table.model.experiment is not None and table.model.experiment.transition is not None
        features = self.boundary_features if is_boundary else self.features
        simulations = []
        for row in table:
            (seed,) = np.random.SeedSequence([self.seed, next(self._point_numbers)]).generate_state(1)
            simulations.append(simulate(model, row.parameters, features, self.trials, seed))
        return replace(table, simulations=tuple(simulations))


@dataclass(frozen=True)
class Study:
    """A figure of the alignment, the margin and the error, as the parameter `x` runs between two `ends`."""

    name: str
    model: str
    x: str
    ends: tuple[float, float]
    by: str
    """The parameter that differs from curve to curve."""
    curves: dict[float, tuple[float, ...]]
    """For each value of `by`, the values of x at which real fits are made."""
    fixed: dict[str, float]
    caption: str
    log_x: bool = False

    def draw(self, path: Path, simulator: Simulator) -> None:
        spaced = np.geomspace if self.log_x else np.linspace
        places = spaced(*self.ends, _CURVE_POINTS)
        with panels(path, len(_OUTPUTS), height=1.85) as axes:
            for number, (value, fitted) in enumerate(self.curves.items()):
                given = {**self.fixed, self.by: value}
                limit = sweep(self.model, {**given, self.x: places})
                fits = simulator(self.model, {**given, self.x: fitted})
                for panel, output in zip(axes, _OUTPUTS, strict=True):
                    draw_curve(panel, places, limit[output], number, f"${latex_name(self.by)} = {value:g}$")
                    _draw_fits(panel, fits, self.x, output, number)
                    panel.set(xlabel=_axis_label(self.x), ylabel=_axis_label(output))
                    panel.set_xscale("log" if self.log_x else "linear")


STUDIES = (
    Study(
        "hard-svm-mu", "hard-svm", "mu", (0, 3), "delta",
        {1: (0.25, 0.75, 1.25, 1.75, 2.25, 2.75), 3: (1.25, 1.75, 2.25, 2.75)}, {},
        r"Hard margin against the signal $\mu$. A curve begins where the data become separable.",
    ),
    Study(
        "hard-svm-delta", "hard-svm", "delta", (0.3, 7), "mu",
        {1: (0.5, 1, 1.75, 2.5), 1.5: (0.5, 1, 2, 3, 4.5)}, {},
        r"Hard margin against the sample size $\delta$. The margin falls to zero at $\delta^*$.",
    ),
    Study(
        "soft-svm-mu", "soft-svm", "mu", (0, 3), "delta",
        dict.fromkeys((1, 4), (0.25, 0.75, 1.25, 1.75, 2.25, 2.75)), {"tau": 1},
        r"Soft margin against the signal $\mu$, at $\tau = 1$. The margin is not monotone.",
    ),
    Study(
        "soft-svm-delta", "soft-svm", "delta", (0.3, 7), "mu",
        dict.fromkeys((1, 1.5), (0.5, 1, 2, 3, 4.5, 6.5)), {"tau": 1},
        r"Soft margin against the sample size $\delta$, at $\tau = 1$.",
    ),
    Study(
        "soft-svm-tau", "soft-svm", "tau", (0.2, 200), "pi1",
        dict.fromkeys((0.5, 0.7), (0.3, 1, 3, 10, 30, 100)), {"delta": 2, "mu": 1.5},
        r"Soft margin against the weight $\tau$ of the loss, at $\delta = 2$ and $\mu = 1.5$. "
        r"With unequal classes the error is least at an intermediate $\tau$.",
        log_x=True,
    ),
)  # fmt: skip

PHASES_CAPTION = (
    r"Phase diagram. The hard margin exists below $\delta^*$. The soft margin's weights are exactly zero "
    r"from $\delta_c$ upwards, whatever $\tau$; with equal classes that never happens."
)
COMPARISON_CAPTION = r"Hard against soft margin, and the Bayes error that no classifier can beat."


class _PhaseBoundary(NamedTuple):
    """A curve of the phase diagram, which is an `output` of a `model`, and the region that it bounds.

    The region is shaded from the curve to delta = `shaded_to`. Its name, `region`, is written at the point `label_at`.
    """

    model: str
    output: str
    simulated_at: tuple[float, ...]
    """The values of mu at which the boundary is also found on sampled data."""
    region: str
    shaded_to: float
    label_at: tuple[float, float]


_LEAST_DELTA = 1
_MOST_DELTA = 100
_BOUNDARIES = (
    _PhaseBoundary("svm-threshold", "delta_star", (0.2, 0.6, 1, 1.4), "separable", _LEAST_DELTA, (1.3, 1.7)),
    _PhaseBoundary("svm-collapse", "delta_c", (0.1, 0.35, 0.6), "collapsed", _MOST_DELTA, (0.3, 40)),
)
# Each panel's share pi1 of class 1, and where it labels the region between the boundaries.
_MIDDLE_LABEL_BY_SHARE = {0.5: (0.8, 25), 0.9: (1.3, 45)}


def draw_phases(path: Path, simulator: Simulator) -> None:
    """Draw the phase diagram in mu and delta, for equal classes and for very unequal ones."""
    signals = np.linspace(0, 2, _CURVE_POINTS)
    with panels(path, 2, height=2.6) as axes:
        for panel, (share, middle_label_at) in zip(axes, _MIDDLE_LABEL_BY_SHARE.items(), strict=True):
            for number, boundary in enumerate(_BOUNDARIES):
                curve = sweep(boundary.model, {"mu": signals, "pi1": share})[boundary.output]
                if np.isinf(curve).all():  # equal classes never collapse
                    continue
                colour = COLOURS[number]
                draw_curve(panel, signals, curve, number, f"${latex_name(boundary.output)}$")
                visible = np.fmin(curve, _MOST_DELTA)
                panel.fill_between(signals, visible, boundary.shaded_to, color=colour, alpha=0.1, lw=0)
                panel.text(*boundary.label_at, boundary.region, color=colour, ha="center")
                fits = simulator(boundary.model, {"mu": boundary.simulated_at, "pi1": share})
                _draw_fits(panel, fits, "mu", boundary.output, number)
            panel.text(*middle_label_at, "not separable", ha="center")
            panel.set(xlabel=_axis_label("mu"), ylabel=_axis_label("delta"), title=rf"$\pi_1 = {share}$")
            panel.set(yscale="log", xlim=(0, signals[-1]), ylim=(_LEAST_DELTA, _MOST_DELTA))


class _ComparisonPanel(NamedTuple):
    """A panel of errors, as the parameter `x` runs between two `ends` and the others are `fixed`."""

    x: str
    ends: tuple[float, float]
    fixed: dict[str, float]
    simulated_at: tuple[float, ...]
    title: str


_COMPARISON_PANELS = (
    _ComparisonPanel("delta", (0.2, 10), {"mu": 1.5}, (0.5, 2, 4), r"$\mu = 1.5$"),
    _ComparisonPanel("mu", (0.5, 3), {"delta": 2}, (1, 1.5, 2, 2.5), r"$\delta = 2$"),
)
# A model, its own parameters, and its label.
_CONTENDERS: tuple[tuple[str, dict[str, float], str], ...] = (
    ("hard-svm", {}, "hard margin"),
    ("soft-svm", {"tau": 3}, r"soft margin, $\tau = 3$"),
    ("soft-svm", {"tau": 0.3}, r"soft margin, $\tau = 0.3$"),
)


def draw_comparison(path: Path, simulator: Simulator) -> None:
    """Draw the errors of the hard and soft margins beside the Bayes error, against delta and against mu."""
    with panels(path, 2, height=2.5) as axes:
        for panel, (x, ends, fixed, simulated_at, title) in zip(axes, _COMPARISON_PANELS, strict=True):
            places = np.linspace(*ends, _CURVE_POINTS)
            for number, (model, own, label) in enumerate(_CONTENDERS):
                limit = sweep(model, {**fixed, **own, x: places})
                draw_curve(panel, places, limit["error"], number, label)
                fits = simulator(model, {**fixed, **own, x: simulated_at})
                _draw_fits(panel, fits, x, "error", number)
            signal = places if x == "mu" else fixed["mu"]
            bayes = sweep("bayes-error", {"mu": signal})["error"]
            panel.plot(places, np.broadcast_to(bayes, places.shape), ":", color="black", label="Bayes error")
            panel.set(xlabel=_axis_label(x), ylabel=_axis_label("error"), title=title)
        _, against_signal = axes
        against_signal.set_yscale("log")
