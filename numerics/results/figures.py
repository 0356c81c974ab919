"""What a table's figure shows, apart from how it is drawn: panels of curves, or of maps over two parameters."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from derive.errors import InputError, quoted, unknown_name
from derive.formulas.printing import latex_name
from derive.formulas.spelling import say_how_read
from numerics.results.arrangement import chosen_columns, latex_in, own_headers, shares_of, varying_parameters
from numerics.results.columns import Columns, SideBySide
from numerics.results.layout import Mathematics, Words, inches, latex_number
from numerics.support.decimals import exact_decimal
from numerics.support.float64 import Floats

MAX_CURVES = 24
# Okabe and Ito's palette, which colour-blind readers can tell apart. The dashes tell curves apart in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
DASHES = ((), (4, 1.6), (5, 1.5, 1, 1.5), (1, 1.4), (5, 1.2, 1, 1.2, 1, 1.2), (9, 2), (2.2, 2.2))

_FEW_CURVES, _MOST_MARKED = 8, 6
_WORDS = {"rho": "alignment", "error": "error", "error0": "error of class 0", "error1": "error of class 1"}
# From light to dark, so that they can be told apart in grey too.
_SHADES = dict.fromkeys(("regular", "separable", "easy"), "#F4F4F4") | {
    "interpolating": "#CDE7F6",
    "recovered": "#8CC4E8",
}
_SHADES |= dict.fromkeys(("underdetermined", "inseparable", "hard"), "#D98B55")
_SHADES |= {"collapsed": "#F0C36A", "infeasible": "#8F6A9E", "": "#444444"}
_OTHER_SHADES = ("#F4F4F4", "#8CC4E8", "#D98B55", "#8F6A9E", "#009E73")


@dataclass(frozen=True)
class Look:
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
        if self.kind not in (None, *(kinds := ("curves", "heatmap", "contour"))):
            raise unknown_name("kind of plot", self.kind, kinds)
        for scale in {self.xscale, self.yscale, self.zscale} - {None, "log", "linear"}:
            raise unknown_name("scale", scale, ("log", "linear"))
        if not (isinstance(self.font_size, int | float) and 4 <= self.font_size <= 40):
            raise InputError(f"the font size cannot be {quoted(self.font_size)}; give from 4 to 40 points")
        self.grid(1)

    def grid(self, count: int, widest: float = 6.5, least_panel: float = 0) -> tuple[int, float, float]:
        """How many panels stand in a row, and the whole figure's width and height in inches."""
        width = inches("width", self.width) or min(widest, 1.5 + 2.5 * count)
        columns = max(1, min(count, int(width / (least_panel or 0.22 * self.font_size))))
        columns = math.ceil(count / (rows := math.ceil(count / columns)))
        return columns, width, inches("height", self.height) or rows * min(max(0.73 * width / columns, 2.2), 3.6)


class Curve(NamedTuple):
    """`points` are simulated: their places, means and two standard errors. A jump has a place and two heights."""

    x: Floats
    y: Floats
    number: int
    label: Words
    points: Floats
    jumps: list[tuple[float, float, float]]
    boundaries: list[float]


class Map(NamedTuple):
    """Rows go up. It has `heights`, or else `regions`: each phase's name, shade and cells. A gap is 0 on a boundary."""

    across: Floats
    up: Floats
    heights: Floats | None
    regions: list[tuple[str, str, Any]]
    gaps: list[Floats]
    label: Words
    scale: str
    is_filled: bool

    def levels(self, count: int) -> Floats:
        """Round values for its contours, which span its heights."""
        from matplotlib.ticker import LogLocator, MaxNLocator

        assert self.heights is not None
        lower, upper = self.ends
        locator = (
            LogLocator(subs=(1,) if upper > 10**4 * lower else (1, 2, 5), numticks=2 * count)
            if self.scale == "log"
            else MaxNLocator(count)
        )
        return np.array([level for level in locator.tick_values(lower, upper) if lower < level < upper])

    @property
    def ends(self) -> tuple[float, float]:
        assert self.heights is not None
        finite = self.heights[np.isfinite(self.heights)]
        return (float(finite.min()), float(finite.max())) if finite.size else (1.0, 1.0)


@dataclass(frozen=True)
class Panel:
    xlabel: Words
    ylabel: Words
    xscale: str
    yscale: str
    curves: list[Curve] = field(default_factory=list)
    map: Map | None = None

    def ticks(self) -> tuple[list[float], list[float]]:
        """For each axis, or none where the usual ones do."""
        across = [self.map.across] if self.map else [curve.x for curve in self.curves]
        up = [self.map.up] if self.map else [curve.y for curve in self.curves]
        found = []
        for scale, values in ((self.xscale, np.concatenate(across)), (self.yscale, np.concatenate(up))):
            ticks = log_ticks(np.nanmin(values[values > 0]), np.nanmax(values)) if scale == "log" else []
            found.append(ticks if ticks[1:] else [])
        return found[0], found[1]


def axis_words(name: str, latex: str | None = None) -> Words:
    latex = latex or latex_name(name)
    if re.fullmatch(r"\\mbox\{.*\}", latex) and name.isidentifier():
        return (name.replace("_", " "),)
    if name in _WORDS:
        return (f"{_WORDS[name]} ", Mathematics(latex, name))
    return (Mathematics(latex, name),)


def scale_of_places(places: Any) -> str:
    """Logarithmic if the values are spread more evenly that way."""
    if len(places) < 3 or places[0] <= 0 or places[-1] < 5 * places[0]:
        return "linear"
    is_geometric = np.ptp(np.diff(np.log(places))) < 1e-9
    widest = (np.diff(values).max() / np.ptp(values) for values in (np.log(places), places))
    return "log" if is_geometric or (places[-1] >= 20 * places[0] and np.less(*widest)) else "linear"


def log_ticks(lower: float, upper: float) -> list[float]:
    """Plain numbers for a logarithmic axis that is too short for powers of ten alone; otherwise none."""
    if not 0 < lower < upper < 300 * lower:
        return []
    steps = (1, 2, 5) if upper > 8 * lower else (1, 1.5, 2, 3, 5, 7)
    ticks = (float(f"{step}e{power}") for power in range(math.floor(math.log10(lower)), 308) for step in steps)
    return [tick for tick in takewhile(lambda tick: tick <= upper * 1.001, ticks) if tick >= lower * 0.999]


def tick_label(value: float) -> str:
    mantissa, _, exponent = f"{value:.10g}".partition("e")
    return f"${latex_number(f'{mantissa}e{int(exponent)}' if exponent else mantissa)}$"


def scale_of_heights(heights: Any) -> str:
    spans_decades = heights.size and heights.min() > 0 and heights.max() > 300 * heights.min()
    return "log" if spans_decades else "linear"


def _chosen(asked: str | None, usual: str, values: Any) -> str:
    if asked == "log" and not (values > 0).any():
        raise InputError("a logarithmic axis needs positive values; use a linear one")
    if asked == "log" and (values <= 0).any():
        say_how_read("values that are not positive are left out of a logarithmic scale")
    return asked or usual


@dataclass(frozen=True)
class _Plan:
    comparison: SideBySide
    look: Look

    def words(self, name: str) -> Words:
        tables = self.comparison.tables
        own = own_headers([table.model for table in tables], self.look.headers, self.look.math)
        is_model = any(table.model.name == name for table in tables)
        return own.get(name) or ((name,) if is_model else axis_words(name, latex_in(tables, name)))

    def values(self, name: str) -> Floats:
        owners = (t for t in self.comparison.tables if name in (*t._rows.parameters, *t.model.outputs))
        values = np.concatenate([table._floats(name) for table in owners])
        return np.unique(values[np.isfinite(values)])

    def curves(self, x: str | None, names: list[str]) -> list[Panel]:
        """Along a parameter, even where an output is on the horizontal axis."""
        tables, varying = self.comparison.tables, varying_parameters(self.comparison)
        is_parameter = any(x in table._rows.parameters for table in tables)
        if not varying or (is_parameter and x not in varying):
            raise InputError("a plot needs a parameter with several values along x; give one a list or a range")
        along = x if x in varying else max(varying, key=lambda name: len(self.values(name)))
        x, names = x or along, [name for name in names if any(name in table.model.outputs for table in tables)]
        names = [name for name in names if name != x] or names
        runs = [run for t in tables if x == along or x in t.model.outputs for run in self._runs(t, along, varying)]
        if len(runs) > MAX_CURVES or not names:
            raise InputError(f"a plot needs an output and at most {MAX_CURVES} curves; vary fewer parameters")
        places, panels = self.values(x), []
        for name in names:
            own = ((number, run) for number, run in enumerate(runs) if name in run[0].model.outputs)
            curves = [_curve(*run, number, x, name, places, len(runs) <= _MOST_MARKED) for number, run in own]
            heights = np.concatenate([[], *(curve.y[np.isfinite(curve.y)] for curve in curves)])
            xscale = _chosen(
                self.look.xscale, scale_of_places(places) if x == along else scale_of_heights(places), places
            )
            yscale = _chosen(self.look.yscale, scale_of_heights(heights), heights)
            panels.append(Panel(self.words(x), self.words(name), xscale, yscale, curves))
        return panels

    def _runs(self, table: Columns, along: str, varying: list[str]) -> Iterator[tuple[Columns, Any, Words]]:
        """The rows of each curve in their order, and its label."""
        others = [name for name in varying if name != along and name in table._rows.parameters]
        keys = np.column_stack([np.zeros(len(table)), *(table._floats(name) for name in others)])
        _, firsts, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        for group, first in enumerate(firsts[: MAX_CURVES + 1]):
            rows, point = np.flatnonzero(groups.ravel() == group), table._rows.point(int(first))
            rows = rows[np.argsort(table._floats(along)[rows])] if along in table._rows.parameters else rows
            parts = [self.words(table.model.name)] if len(self.comparison.tables) > 1 else []
            parts += [(*self.words(name), f" = {exact_decimal(point[name], 3)}") for name in others]
            yield table, rows, tuple(word for part in parts for word in (", ", *part))[1:]

    def map_axes(self, x: str | None, names: list[str]) -> tuple[str, str] | None:
        """None if curves suit better: unless the phase is asked for, wherever there are few enough of them."""
        varying, (table, *others) = varying_parameters(self.comparison), self.comparison.tables
        counts = {name: len(self.values(name)) for name in varying}
        if others or len(varying) != 2 or x not in (None, *varying) or math.prod(counts.values()) != len(table):
            if self.look.kind in ("heatmap", "contour"):
                raise InputError("a map needs one model on a grid of two parameters; vary exactly two")
            return None
        across, up = varying if x in (None, varying[0]) else varying[::-1]
        is_crowded = min(counts.values()) > _FEW_CURVES if x is None else counts[up] > MAX_CURVES
        is_map = self.look.kind != "curves" and (self.look.kind or "phase" in names or is_crowded)
        return (across, up) if is_map else None

    def maps(self, x: str, y: str, names: list[str]) -> list[Panel]:
        (table,), across, up = self.comparison.tables, self.values(x), self.values(y)
        order = np.lexsort((table._floats(x), table._floats(y))).reshape(len(up), -1)
        gaps = [np.clip(gap[order], -1e6, 1e6) for gap in table._rows.gaps(table._rows)]
        gaps = [gap for gap in gaps if (gap < 0).any() and (gap > 0).any()]
        layers = [(self.words(name), table._floats(name)) for name in names if name in table.model.outputs]
        for name in shares_of(table):
            layers.append(((f"share {name}",), np.array([run.shares.get(name, np.nan) for run in table.simulations])))
        maps = []
        if "phase" in names:
            phases = np.where((table.phase == "") & (table.status == "solved"), "regular", table.phase).ravel()[order]
            shades = ((name, _SHADES.get(name, _OTHER_SHADES[k % 5])) for k, name in enumerate(np.unique(phases)))
            regions = [(name or "undecided", shade, phases == name) for name, shade in shades]
            maps.append(Map(across, up, None, regions, gaps, (), "linear", is_filled=True))
        for label, heights in layers:  # an exact 0 among values that span decades stays white, like what is undefined
            finite = heights[np.isfinite(heights)]
            scale = _chosen(self.look.zscale, scale_of_heights(finite[finite != 0]), finite)
            shown = np.where(np.isfinite(heights) & ((heights > 0) | (scale != "log")), heights, np.nan)[order]
            maps.append(Map(across, up, shown, [], gaps, label, scale, self.look.kind != "contour"))
        if not maps:
            raise InputError("a plot needs an output or the phase; choose such a column")
        xscale, yscale = (
            _chosen(asked, scale_of_places(v), v) for asked, v in ((self.look.xscale, across), (self.look.yscale, up))
        )
        return [Panel(self.words(x), self.words(y), xscale, yscale, map=each) for each in maps]


def simulated_points(table: Columns, x: str, name: str, rows: Any) -> Floats:
    runs = [
        (place, table.simulations[row].values.get(name))
        for row, place in zip(rows, table._floats(x)[rows], strict=True)
        if table.simulations
    ]
    return np.reshape([(place, each.mean, 2 * each.stderr) for place, each in runs if each], (-1, 3)).T


def _curve(
    table: Columns, rows: Any, label: Words, number: int, x: str, name: str, places: Floats, marks: bool
) -> Curve:
    heights = table._floats(name)[rows]
    if x not in (*table._rows.parameters, *table.model.outputs):
        return Curve(places[[0, -1]], heights[[0, 0]], number, label, np.empty((3, 0)), [], [])
    own, is_parameter = table._floats(x)[rows], x in table._rows.parameters
    points, jumps = (
        simulated_points(table, x, name, rows),
        list(table._rows.jumps(table._rows, rows, x, name)) if is_parameter else [],
    )
    boundaries = list(_boundaries(table, rows, own)) if is_parameter and marks else []
    for place, before, after in jumps:
        where = int(np.searchsorted(own, place))
        own, heights = np.insert(own, where, [place] * 3), np.insert(heights, where, [before, np.nan, after])
    return Curve(own, np.where(np.isfinite(heights), heights, np.nan), number, label, points, jumps, boundaries)


def _boundaries(table: Columns, rows: Any, places: Floats) -> Iterator[float]:
    """Between neighbours in different phases, where the gap to the boundary is interpolated to 0."""
    phases = table.phase.ravel()[rows]
    changes = np.flatnonzero((phases[:-1] != phases[1:]) & (phases[:-1] != "") & (phases[1:] != ""))
    for gap in (gap[rows] for gap in (table._rows.gaps(table._rows) if changes.size else ())):
        for k in changes[(gap[changes] * gap[changes + 1] <= 0) & np.isfinite(gap[changes] - gap[changes + 1])]:
            yield float(places[k] + (places[k + 1] - places[k]) * gap[k] / ((gap[k] - gap[k + 1]) or 1))


def describe(comparison: SideBySide, x: str | None, columns: Sequence[str] | str | None, look: Look) -> list[Panel]:
    models, plan = [table.model for table in comparison.tables], _Plan(comparison, look)
    x, names = x and chosen_columns(models, [x])[0], chosen_columns(models, columns)
    if (axes := plan.map_axes(x, names)) is None:
        return plan.curves(x, names)
    has_phases = columns is None and look.kind is None and len(set(comparison.tables[0].phase.ravel())) > 1
    return plan.maps(*axes, ["phase"] if has_phases else names)
