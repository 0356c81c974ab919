"""The report's figures for the SVM paper."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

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
    """Gives every simulated point data of its own, so that the points' errors are independent."""

    features: int
    trials: int
    seed: int
    _used: Iterator[int] = field(default_factory=count)

    @property
    def boundary_features(self) -> int:
        return max(self.features // 4, 2)

    def __call__(self, model: str, parameters: dict[str, Any]) -> Table:
        table = sweep(model, parameters)
        is_boundary = table.model.experiment is not None and table.model.experiment.transition is not None
        features = self.boundary_features if is_boundary else self.features
        seeds = (np.random.SeedSequence([self.seed, next(self._used)]).generate_state(1)[0] for _ in table)
        runs = (simulate(model, r.parameters, features, self.trials, s) for r, s in zip(table, seeds, strict=True))
        return replace(table, simulations=tuple(runs))


@dataclass(frozen=True)
class Study:
    """Alignment, margin and error along `x`. Each curve has a value of `by` and the places of its fits."""

    name: str
    model: str
    x: str
    ends: tuple[float, float]
    by: str
    curves: dict[float, tuple[float, ...]]
    fixed: dict[str, float]
    caption: str
    log_x: bool = False

    def draw(self, path: Path, simulator: Simulator) -> None:
        places = (np.geomspace if self.log_x else np.linspace)(*self.ends, _CURVE_POINTS)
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


def draw_phases(path: Path, simulator: Simulator) -> None:
    signals, bottom, top = np.linspace(0, 2, _CURVE_POINTS), 1, 100
    with panels(path, 2, height=2.6) as axes:
        for panel, share in zip(axes, (0.5, 0.9), strict=True):
            boundaries = (
                ("svm-threshold", "delta_star", (0.2, 0.6, 1, 1.4), bottom, "separable", (1.3, 1.7)),
                ("svm-collapse", "delta_c", (0.1, 0.35, 0.6), top, "collapsed", (0.3, 40)),
            )
            for number, (model, output, fitted, edge, region, where) in enumerate(boundaries):
                curve = sweep(model, {"mu": signals, "pi1": share})[output]
                if np.isinf(curve).all():
                    continue
                draw_curve(panel, signals, curve, number, f"${latex_name(output)}$")
                panel.fill_between(signals, np.fmin(curve, top), edge, color=COLOURS[number], alpha=0.1, lw=0)
                panel.text(*where, region, color=COLOURS[number], ha="center")
                _draw_fits(panel, simulator(model, {"mu": fitted, "pi1": share}), "mu", output, number)
            panel.text(1.3 if share > 0.5 else 0.8, 45 if share > 0.5 else 25, "not separable", ha="center")
            panel.set(xlabel=_axis_label("mu"), ylabel=_axis_label("delta"), title=rf"$\pi_1 = {share}$")
            panel.set(yscale="log", xlim=(0, signals[-1]), ylim=(bottom, top))


def draw_comparison(path: Path, simulator: Simulator) -> None:
    views: tuple[tuple[str, Any, dict[str, float], tuple[float, ...], str], ...] = (
        ("delta", np.linspace(0.2, 10, _CURVE_POINTS), {"mu": 1.5}, (0.5, 2, 4), r"$\mu = 1.5$"),
        ("mu", np.linspace(0.5, 3, _CURVE_POINTS), {"delta": 2}, (1, 1.5, 2, 2.5), r"$\delta = 2$"),
    )
    contenders: tuple[tuple[str, dict[str, float], str], ...] = (
        ("hard-svm", {}, "hard margin"),
        ("soft-svm", {"tau": 3}, r"soft margin, $\tau = 3$"),
        ("soft-svm", {"tau": 0.3}, r"soft margin, $\tau = 0.3$"),
    )
    with panels(path, 2, height=2.5) as axes:
        for panel, (x, places, fixed, fitted, title) in zip(axes, views, strict=True):
            for number, (model, own, label) in enumerate(contenders):
                draw_curve(panel, places, sweep(model, {**fixed, **own, x: places})["error"], number, label)
                _draw_fits(panel, simulator(model, {**fixed, **own, x: fitted}), x, "error", number)
            bayes = sweep("bayes-error", {"mu": {**fixed, x: places}["mu"]})["error"]
            panel.plot(places, np.broadcast_to(bayes, places.shape), ":", color="black", label="Bayes error")
            panel.set(xlabel=_axis_label(x), ylabel=_axis_label("error"), title=title)
        axes[1].set_yscale("log")
