"""The description of a figure, apart from how it is drawn: a list of panels, and the user's choices for its look.

A panel has either curves along one axis, or a map over a grid of two parameters. A map shows either an output's values,
which are called its heights, or the model's phases, which are regimes such as "separable". Labels are `Words`: tuples
of plain text and formulas. `sweep_figure.py` builds the panels from a table. `plots.py` draws them with Matplotlib and
`pgfplots.py` as LaTeX code, so both show the same thing.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from derive.errors import InputError, quoted, unknown_name
from derive.formulas.printing import latex_name
from numerics.results.layout import Mathematics, Words, inches
from numerics.results.scales import log_ticks
from numerics.support.float64 import Floats

# Okabe and Ito's palette, which colour-blind readers can tell apart. The dashes tell curves apart in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
DASHES = ((), (4, 1.6), (5, 1.5, 1, 1.5), (1, 1.4), (5, 1.2, 1, 1.2, 1, 1.2), (9, 2), (2.2, 2.2))

_KINDS = ("curves", "heatmap", "contour")
_SCALES = ("log", "linear")
# The words that go before an output's symbol on an axis.
_WORDS = {"rho": "alignment", "error": "error", "error0": "error of class 0", "error1": "error of class 1"}

# Default sizes, in inches.
_FIGURE_MARGINS = 1.5
_PANEL_WIDTH = 2.5
_LEAST_PANEL_WIDTH_PER_FONT_POINT = 0.22
_LEAST_PANEL_HEIGHT = 2.2
_MOST_PANEL_HEIGHT = 3.6
_HEIGHT_PER_WIDTH = 0.73


@dataclass(frozen=True)
class Look:
    """The user's choices for a figure. `Table.plot` documents the fields. Bad values are refused on construction."""

    kind: str | None = None
    xscale: str | None = None
    yscale: str | None = None
    zscale: str | None = None
    width: str | float | None = None
    height: str | float | None = None
    font_size: float = 9
    headers: Mapping[str, str] | None = None
    math: bool = False

    def __post_init__(self) -> None:
        if self.kind not in (None, *_KINDS):
            raise unknown_name("kind of plot", self.kind, _KINDS)
        for scale in {self.xscale, self.yscale, self.zscale} - {None, *_SCALES}:
            raise unknown_name("scale", scale, _SCALES)
        if not (isinstance(self.font_size, int | float) and 4 <= self.font_size <= 40):
            raise InputError(f"the font size cannot be {quoted(self.font_size)}; give from 4 to 40 points")
        self.grid(1)  # checks the width and the height

    def grid(self, count: int, widest: float = 6.5, least_panel: float = 0) -> tuple[int, float, float]:
        """For `count` panels: how many stand in a row, and the whole figure's width and height in inches.

        Unless the user has set its width, the figure is at most `widest`. A panel needs a width of `least_panel`, or by
        default one that suits the font.
        """
        width = inches("width", self.width) or min(widest, _FIGURE_MARGINS + _PANEL_WIDTH * count)
        least_panel = least_panel or _LEAST_PANEL_WIDTH_PER_FONT_POINT * self.font_size
        most_columns = max(1, min(count, int(width / least_panel)))
        rows = math.ceil(count / most_columns)
        columns = math.ceil(count / rows)  # so four panels stand two by two, and not three and one
        row_height = min(max(_HEIGHT_PER_WIDTH * width / columns, _LEAST_PANEL_HEIGHT), _MOST_PANEL_HEIGHT)
        height = inches("height", self.height) or rows * row_height
        return columns, width, height


class PlottedCurve(NamedTuple):
    """One curve of a panel, with what is drawn along with it. A nan in `y` breaks the line."""

    x: Floats
    y: Floats
    number: int
    """Picks the colour, the dashes and the marker."""
    label: Words
    points: Floats
    """Simulated points, as three rows: x, the mean, and the half-length of its bar, which is two standard errors."""
    jumps: list[tuple[float, float, float]]
    """Where the curve is discontinuous: x, and the values of y before and after."""
    boundaries: list[float]
    """The values of x at which the phase changes."""


class PhaseRegion(NamedTuple):
    """The part of a phase diagram that one phase takes. `inside` marks its points of the grid."""

    name: str
    shade: str
    inside: Any


class Map(NamedTuple):
    """A picture over the grid `across` × `up`: of an output's `heights`, or else of the phases' `regions`.

    Each array over the grid has a row for each value of `up`.
    """

    across: Floats
    up: Floats
    heights: Floats | None
    regions: list[PhaseRegion]
    gaps: list[Floats]
    """For each phase boundary, values on the grid whose zero contour is that boundary."""
    label: Words
    scale: str
    """The scale of the heights: "log" or "linear"."""
    is_filled: bool
    """Whether the heights are shown as colours, and not by contour lines alone."""

    def levels(self, count: int) -> Floats:
        """About `count` round values for contours, strictly between the least and the greatest height."""
        from matplotlib.ticker import Locator, LogLocator, MaxNLocator

        lower, upper = self.ends
        locator: Locator
        if self.scale == "log":
            # Over more than four powers of ten, those powers alone give enough levels.
            leading_digits = (1,) if upper > 10**4 * lower else (1, 2, 5)
            locator = LogLocator(subs=leading_digits, numticks=2 * count)
        else:
            locator = MaxNLocator(count)
        return np.array([level for level in locator.tick_values(lower, upper) if lower < level < upper])

    @property
    def ends(self) -> tuple[float, float]:
        """The least and the greatest finite height. If there is none, both are 1, which suits either scale."""
        assert self.heights is not None
        finite = self.heights[np.isfinite(self.heights)]
        if not finite.size:
            return 1.0, 1.0
        return float(finite.min()), float(finite.max())


@dataclass(frozen=True)
class Panel:
    """One pair of axes, with either curves or a map."""

    xlabel: Words
    ylabel: Words
    xscale: str
    yscale: str
    curves: list[PlottedCurve] = field(default_factory=list)
    map: Map | None = None

    def ticks(self) -> tuple[list[float], list[float]]:
        """The ticks of the horizontal and the vertical axis. An empty list leaves them to the plotting package."""
        if self.map is None:
            across = np.concatenate([curve.x for curve in self.curves])
            up = np.concatenate([curve.y for curve in self.curves])
        else:
            across = self.map.across
            up = self.map.up
        return _ticks(self.xscale, across), _ticks(self.yscale, up)


def _ticks(scale: str, values: Floats) -> list[float]:
    if scale != "log":
        return []
    ticks = log_ticks(np.nanmin(values[values > 0]), np.nanmax(values))
    return ticks if len(ticks) > 1 else []


def axis_words(name: str, latex: str | None = None) -> Words:
    """The label of an axis that shows a parameter or an output: its symbol, or plain words if it has no symbol."""
    latex = latex or latex_name(name)
    if re.fullmatch(r"\\mbox\{.*\}", latex) and name.isidentifier():
        return (name.replace("_", " "),)
    if name in _WORDS:
        return (f"{_WORDS[name]} ", Mathematics(latex, name))
    return (Mathematics(latex, name),)


def isolated(y: Floats) -> Any:
    """Which of a curve's values have a nan or an end on both sides. A line needs two points, so these get a dot."""
    is_gap = np.isnan(np.concatenate([[np.nan], y, [np.nan]]))
    return is_gap[:-2] & is_gap[2:] & ~is_gap[1:-1]
