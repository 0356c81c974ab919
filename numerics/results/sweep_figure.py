"""Decides what the figure of a sweep shows: a panel for each chosen column, with either curves or a map.

A sweep is a table of a model's outputs over a grid of parameters. `Table.plot` and `derive table --plot` call
`describe`, and hand its panels to `plots.py` to be drawn. Curves run along one parameter, with a curve for each model
and each combination of the other parameters that vary. One model on a grid of exactly two parameters gets a map
instead, if the curves would be too many or the phase is asked for.

Phase boundaries are drawn from the table's gaps. A gap is a value at each point that changes sign across one boundary,
as delta - delta_star does. Interpolating it to zero locates that boundary between the points of the grid.

In the code, `places` are the values on the horizontal axis, and `heights` are those of the output that is drawn.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from derive.errors import InputError
from numerics.results.arrangement import chosen_columns, latex_in, own_headers, shares_of, varying_parameters
from numerics.results.columns import Columns, SideBySide
from numerics.results.figures import Look, Map, Panel, PhaseRegion, PlottedCurve, axis_words
from numerics.results.layout import Words
from numerics.results.scales import chosen_scale, scale_of_heights, scale_of_places
from numerics.support.decimals import exact_decimal
from numerics.support.float64 import Floats

MAX_CURVES = 24

_FEW_CURVES = 8  # up to this many are preferred to a map
_MOST_CURVES_WITH_BOUNDARIES = 6  # with more, the lines at their phase boundaries would clutter the panel
_LARGEST_GAP = 1e6  # an infinite gap could not be interpolated
_LEGEND_DIGITS = 3

# The phases' colours go from light to dark, so that they can be told apart in grey too. "" is an undecided point.
_SHADES = {
    **dict.fromkeys(("regular", "separable", "easy"), "#F4F4F4"),
    "interpolating": "#CDE7F6",
    "recovered": "#8CC4E8",
    "collapsed": "#F0C36A",
    **dict.fromkeys(("underdetermined", "inseparable", "hard"), "#D98B55"),
    "infeasible": "#8F6A9E",
    "": "#444444",
}
_OTHER_SHADES = ("#F4F4F4", "#8CC4E8", "#D98B55", "#8F6A9E", "#009E73")


def describe(comparison: SideBySide, x: str | None, columns: Sequence[str] | str | None, look: Look) -> list[Panel]:
    """The panels that show these columns, with `x` on the horizontal axis if it is given."""
    models = [table.model for table in comparison.tables]
    if x:
        x = chosen_columns(models, [x])[0]
    names = chosen_columns(models, columns)
    planner = _FigurePlanner(comparison, look)
    axes = planner.map_axes(x, names)
    if axes is None:
        return planner.curves(x, names)
    # If the user chose neither columns nor a kind, a grid with several phases is shown as a phase diagram.
    is_default = columns is None and look.kind is None
    if is_default and len(set(comparison.tables[0].phase.ravel())) > 1:
        names = ["phase"]
    return planner.maps(*axes, names)


class _CurveRows(NamedTuple):
    """The rows of a table that make up one curve, in their order along it, and that curve's label in the legend."""

    table: Columns
    rows: Any
    label: Words


@dataclass(frozen=True)
class _FigurePlanner:
    """Builds the panels for some tables, as the user's `look` asks."""

    comparison: SideBySide
    look: Look

    def words(self, name: str) -> Words:
        """The label for a model, a parameter or an output: the user's own, or else the usual one."""
        tables = self.comparison.tables
        own = own_headers([table.model for table in tables], self.look.headers, self.look.math)
        if own.get(name):
            return own[name]
        if any(table.model.name == name for table in tables):
            return (name,)
        return axis_words(name, latex_in(tables, name))

    def values(self, name: str) -> Floats:
        """The distinct finite values of a parameter or an output in all the tables, sorted."""
        values = np.concatenate([table._floats(name) for table in self.comparison.tables if _has(table, name)])
        return np.unique(values[np.isfinite(values)])

    def curves(self, x: str | None, names: list[str]) -> list[Panel]:
        """A panel of curves for each output among the names.

        The curves run along a parameter even if `x` is an output: by default, the parameter with the most values.
        """
        tables = self.comparison.tables
        varying = varying_parameters(self.comparison)
        is_parameter = any(x in table._rows.parameters for table in tables)
        if not varying or (is_parameter and x not in varying):
            raise InputError("a plot needs a parameter with several values along x; give one a list or a range")
        along = x if x in varying else max(varying, key=lambda name: len(self.values(name)))
        x = x or along
        outputs = [name for name in names if any(name in table.model.outputs for table in tables)]
        if any(name != x for name in outputs):
            outputs = [name for name in outputs if name != x]
        all_rows: list[_CurveRows] = []
        for table in tables:
            if x == along or x in table.model.outputs:
                all_rows += self._rows_of_curves(table, along, varying)
        if len(all_rows) > MAX_CURVES or not outputs:
            raise InputError(f"a plot needs an output and at most {MAX_CURVES} curves; vary fewer parameters")
        return [self._panel_of_curves(all_rows, x, name, is_x_a_parameter=x == along) for name in outputs]

    def _panel_of_curves(self, all_rows: list[_CurveRows], x: str, name: str, is_x_a_parameter: bool) -> Panel:
        """The panel of one output against x. A curve keeps its number, and so its colour, in every panel."""
        places = self.values(x)
        marks_boundaries = len(all_rows) <= _MOST_CURVES_WITH_BOUNDARIES
        curves = [
            _curve(rows, number, x, name, places, marks_boundaries)
            for number, rows in enumerate(all_rows)
            if name in rows.table.model.outputs
        ]
        heights = np.concatenate([[], *(curve.y[np.isfinite(curve.y)] for curve in curves)])
        usual_xscale = scale_of_places(places) if is_x_a_parameter else scale_of_heights(places)
        xscale = chosen_scale(self.look.xscale, usual_xscale, places)
        yscale = chosen_scale(self.look.yscale, scale_of_heights(heights), heights)
        return Panel(self.words(x), self.words(name), xscale, yscale, curves)

    def _rows_of_curves(self, table: Columns, along: str, varying: list[str]) -> Iterator[_CurveRows]:
        """A table's rows, grouped into a curve for each combination of the varying parameters other than `along`."""
        others = [name for name in varying if name != along and name in table._rows.parameters]
        # The column of zeros makes one group of all the rows if there are no other parameters.
        keys = np.column_stack([np.zeros(len(table)), *(table._floats(name) for name in others)])
        _, first_rows, group_of_row = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        for group, first in enumerate(first_rows[: MAX_CURVES + 1]):  # one too many is enough for the refusal
            rows = np.flatnonzero(group_of_row.ravel() == group)
            if along in table._rows.parameters:
                rows = rows[np.argsort(table._floats(along)[rows])]
            point = table._rows.point(int(first))
            parts = []
            if len(self.comparison.tables) > 1:
                parts.append(self.words(table.model.name))
            parts += [(*self.words(name), f" = {exact_decimal(point[name], _LEGEND_DIGITS)}") for name in others]
            yield _CurveRows(table, rows, _with_commas(parts))

    def map_axes(self, x: str | None, names: list[str]) -> tuple[str, str] | None:
        """The parameters that go across and up a map, or None if the figure is to have curves."""
        tables = self.comparison.tables
        varying = varying_parameters(self.comparison)
        counts = {name: len(self.values(name)) for name in varying}
        is_one_full_grid = len(tables) == 1 and len(varying) == 2 and math.prod(counts.values()) == len(tables[0])
        if not is_one_full_grid or x not in (None, *varying):
            if self.look.kind in ("heatmap", "contour"):
                raise InputError("a map needs one model on a grid of two parameters; vary exactly two")
            return None
        across, up = varying
        if x == up:
            across, up = up, across
        if self.look.kind is not None:
            is_map = self.look.kind != "curves"
        elif "phase" in names:
            is_map = True
        elif x is None:
            is_map = min(counts.values()) > _FEW_CURVES
        else:
            is_map = counts[up] > MAX_CURVES
        return (across, up) if is_map else None

    def maps(self, x: str, y: str, names: list[str]) -> list[Panel]:
        """A panel for the phase if it is among the names, for each output among them, and for each simulated share."""
        (table,) = self.comparison.tables
        across = self.values(x)
        up = self.values(y)
        # The table's row at each point of the grid.
        order = np.lexsort((table._floats(x), table._floats(y))).reshape(len(up), -1)
        gaps = [np.clip(gap[order], -_LARGEST_GAP, _LARGEST_GAP) for gap in table._rows.gaps(table._rows)]
        gaps = [gap for gap in gaps if (gap < 0).any() and (gap > 0).any()]
        layers = [(self.words(name), table._floats(name)) for name in names if name in table.model.outputs]
        for name in shares_of(table):
            shares = np.array([simulation.shares.get(name, np.nan) for simulation in table.simulations])
            layers.append(((f"share {name}",), shares))
        maps = []
        if "phase" in names:
            maps.append(Map(across, up, None, _phase_regions(table, order), gaps, (), "linear", is_filled=True))
        for label, heights in layers:
            finite = heights[np.isfinite(heights)]
            # An exact 0 among values that span decades stays white, like what is undefined.
            scale = chosen_scale(self.look.zscale, scale_of_heights(finite[finite != 0]), finite)
            is_shown = np.isfinite(heights)
            if scale == "log":
                is_shown &= heights > 0
            shown = np.where(is_shown, heights, np.nan)[order]
            maps.append(Map(across, up, shown, [], gaps, label, scale, is_filled=self.look.kind != "contour"))
        if not maps:
            raise InputError("a plot needs an output or the phase; choose such a column")
        xscale = chosen_scale(self.look.xscale, scale_of_places(across), across)
        yscale = chosen_scale(self.look.yscale, scale_of_places(up), up)
        return [Panel(self.words(x), self.words(y), xscale, yscale, map=each) for each in maps]


def _has(table: Columns, name: str) -> bool:
    return name in table._rows.parameters or name in table.model.outputs


def _with_commas(parts: list[Words]) -> Words:
    joined: Words = ()
    for position, part in enumerate(parts):
        joined += (", ", *part) if position else part
    return joined


def _phase_regions(table: Columns, order: Any) -> list[PhaseRegion]:
    """The region of each phase that occurs. A solved point whose model has no phases counts as "regular"."""
    is_unnamed = (table.phase == "") & (table.status == "solved")
    phases = np.where(is_unnamed, "regular", table.phase).ravel()[order]
    regions = []
    for number, name in enumerate(np.unique(phases)):
        shade = _SHADES.get(name, _OTHER_SHADES[number % len(_OTHER_SHADES)])
        regions.append(PhaseRegion(name or "undecided", shade, phases == name))
    return regions


def simulated_points(table: Columns, x: str, name: str, rows: Any) -> Floats:
    """An output's simulated means in some rows, as three arrays: x, the mean, and two standard errors."""
    places = table._floats(x)[rows]
    points = []
    if table.simulations:
        for row, place in zip(rows, places, strict=True):
            estimate = table.simulations[row].values.get(name)
            if estimate is not None:
                points.append((place, estimate.mean, 2 * estimate.stderr))
    return np.reshape(points, (-1, 3)).T


def _curve(
    curve_rows: _CurveRows, number: int, x: str, name: str, all_places: Floats, marks_boundaries: bool
) -> PlottedCurve:
    """The curve of the output `name` against x. `all_places` has the values of x in the whole panel."""
    table, rows, label = curve_rows
    heights = table._floats(name)[rows]
    if not _has(table, x):  # this model does not depend on x, so its curve is a level line
        return PlottedCurve(all_places[[0, -1]], heights[[0, 0]], number, label, np.empty((3, 0)), [], [])
    places = table._floats(x)[rows]
    points = simulated_points(table, x, name, rows)
    jumps = []
    boundaries = []
    if x in table._rows.parameters:
        jumps = list(table._rows.jumps(table._rows, rows, x, name))
        if marks_boundaries:
            boundaries = list(_boundaries(table, rows, places))
    for place, before, after in jumps:  # the line runs up to the jump from each side, and a nan breaks it there
        position = int(np.searchsorted(places, place))
        places = np.insert(places, position, [place] * 3)
        heights = np.insert(heights, position, [before, np.nan, after])
    heights = np.where(np.isfinite(heights), heights, np.nan)
    return PlottedCurve(places, heights, number, label, points, jumps, boundaries)


def _boundaries(table: Columns, rows: Any, places: Floats) -> Iterator[float]:
    """Where a curve changes phase: between neighbours in different phases, at the interpolated zero of a gap."""
    phases = table.phase.ravel()[rows]
    changes = np.flatnonzero((phases[:-1] != phases[1:]) & (phases[:-1] != "") & (phases[1:] != ""))
    if not changes.size:
        return
    for whole_gap in table._rows.gaps(table._rows):
        gap = whole_gap[rows]
        crosses_zero = (gap[changes] * gap[changes + 1] <= 0) & np.isfinite(gap[changes] - gap[changes + 1])
        for k in changes[crosses_zero]:
            fall = gap[k] - gap[k + 1]
            if fall == 0:  # the gap is 0 at both neighbours, and the first is taken
                fall = 1
            yield float(places[k] + (places[k + 1] - places[k]) * gap[k] / fall)
