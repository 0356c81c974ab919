"""Curves of the limit with simulated points, drawn without touching Matplotlib's global state."""

from __future__ import annotations

import io
import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from derive.errors import InputError
from derive.formulas.printing import latex_name
from numerics.results.arrangement import chosen_columns, latex_in, varying_parameters
from numerics.support.decimals import exact_decimal
from numerics.support.files import check_writable, write_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from numerics.results.table import Comparison, Table

MAX_CURVES = 24
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")

_LINES = ("-", "--", "-.", ":")
_MARKERS = "os^Dv"
_METADATA: dict[str, dict[str, Any]] = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}, ".png": {}}
_STYLE: dict[Any, Any] = {
    "font.family": "serif",
    "font.serif": ["cmr10"],
    "mathtext.fontset": "cm",
    "axes.formatter.use_mathtext": True,
    "axes.unicode_minus": False,
    "font.size": 9,
    "axes.linewidth": 0.6,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}
_WORDS = {"rho": "alignment", "error": "error", "error0": "error of class 0", "error1": "error of class 1"}


def check_plot_path(path: str | PathLike[str]) -> Path:
    if Path(path).suffix.lower() not in _METADATA:
        raise InputError(f"cannot tell the format of the plot {Path(path).name!r}; end it in {', '.join(_METADATA)}")
    return check_writable(path)


@contextmanager
def panels(path: str | PathLike[str], count: int, width: float = 6.5, height: float = 2.3) -> Iterator[list[Axes]]:
    """Axes in rows of three. Afterwards the figure gets one legend and is saved."""
    import matplotlib
    from matplotlib.figure import Figure

    suffix = check_plot_path(path).suffix.lower()
    rows, columns = math.ceil(count / 3), min(count, 3)
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, height * rows), layout="constrained")
        yield [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
        _add_legend(figure)
        image = io.BytesIO()
        # Embedding Computer Modern makes fontTools warn about the dates in the font files.
        logging.getLogger("fontTools.ttLib.tables._h_e_a_d").setLevel(logging.ERROR)
        figure.savefig(image, format=suffix[1:], dpi=200, metadata=_METADATA[suffix])
    write_file(path, image.getvalue())


def _add_legend(figure: Figure) -> None:
    entries = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if len(entries) > 1:
        width, height = figure.get_size_inches()
        columns = max(1, min(len(entries), int(width / (0.6 + 0.04 * max(map(len, entries))))))
        figure.set_size_inches(width, height + 0.2 * math.ceil(len(entries) / columns))
        figure.legend(entries.values(), entries, loc="outside upper center", ncols=columns)


def axis_label(name: str, latex: str | None = None) -> str:
    latex = latex or latex_name(name)
    words = "" if latex.startswith(r"\mbox") else _WORDS.get(name, "")
    return f"{words} {_as_math(name, latex)}".strip()


def _as_math(name: str, latex: str) -> str:
    return name.replace("_", " ") if r"\mbox" in latex else f"${latex}$"


def draw_curve(axes: Axes, x: Any, y: Any, number: int, label: str | None = None) -> None:
    y = np.where(np.isfinite(y), y, np.nan)
    # A line needs two points, so a value with none beside it gets a dot.
    padded = np.isnan(np.concatenate([[np.nan], y, [np.nan]]))
    alone = padded[:-2] & padded[2:] & ~padded[1:-1]
    style = _LINES[number % len(_LINES) if number < len(COLOURS) else number // len(COLOURS) % len(_LINES)]
    colour = COLOURS[number % len(COLOURS)]
    axes.plot(x, y, style, color=colour, label=label, marker="." if alone.any() else "", markevery=alone)


def draw_points(axes: Axes, table: Table, x: str, name: str, number: int, rows: Any = None) -> None:
    """Simulated means with bars of two standard errors."""
    chosen = range(len(table.simulations)) if rows is None else rows
    places = table._floats(x)
    found = [(places[i], table.simulations[i].values[name]) for i in chosen if name in table.simulations[i].values]
    axes.errorbar(
        [place for place, _ in found],
        [estimate.mean for _, estimate in found],
        [2 * estimate.stderr for _, estimate in found],
        fmt=_MARKERS[number % len(_MARKERS)],
        color=COLOURS[number % len(COLOURS)],
        markersize=3,
        markerfacecolor="white",
        markeredgewidth=0.8,
        elinewidth=0.8,
        capsize=1.5,
    )


def plan_plot(
    comparison: Comparison, x: str | None, columns: Sequence[str] | str | None
) -> tuple[str, list[str], list[tuple[Table, Any, str]]]:
    """The horizontal axis (by default the parameter with the most values), the outputs and the curves."""
    tables = comparison.tables
    models = [table.model for table in tables]
    varying = varying_parameters(comparison)
    if (
        x is not None
        and not any((x := chosen_columns(models, [x])[0]) in t._rows.parameters for t in tables)
        and varying
    ):
        _, names, curves = plan_plot(comparison, None, columns)
        return x, names, [curve for curve in curves if x in curve[0].model.outputs]
    if not varying or (x is not None and x not in varying):
        raise InputError("a plot needs a parameter with several values along x; give one a list or a range")
    x = max(varying, key=lambda name: len(_all_values(tables, name))) if x is None else x
    names = [name for name in chosen_columns(models, columns) if any(name in model.outputs for model in models)]
    curves = [curve for table in tables for curve in _curves(table, x, varying, len(tables) > 1)]
    if len(curves) > MAX_CURVES or not names:
        raise InputError(f"a plot needs an output and at most {MAX_CURVES} curves; vary fewer parameters")
    return x, names, curves


def plot_table(
    comparison: Comparison, path: str | PathLike[str], x: str | None, columns: Sequence[str] | str | None
) -> None:
    x, names, curves = plan_plot(comparison, x, columns)
    places = _all_values(comparison.tables, x)
    with panels(path, len(names), min(6.5, 1.5 + 2.5 * len(names)), 2.3 if len(names) > 1 else 2.9) as axes:
        for panel, name in zip(axes, names, strict=True):
            for number, (table, rows, label) in enumerate(curves):
                if name not in table.model.outputs:
                    continue
                heights = table._floats(name)[rows]
                if x not in (*table._rows.parameters, *table.model.outputs):
                    draw_curve(panel, places[[0, -1]], heights[[0, 0]], number, label)
                    continue
                draw_curve(panel, table._floats(x)[rows], heights, number, label)
                if table.simulations:
                    draw_points(panel, table, x, name, number, rows)
            drawn = np.concatenate([np.ravel(line.get_ydata()) for line in panel.get_lines()]).astype(float)
            panel.set(
                xlabel=axis_label(x, latex_in(comparison.tables, x)),
                ylabel=axis_label(name, latex_in(comparison.tables, name)),
            )
            panel.set(xscale=scale_of_places(places), yscale=scale_of_heights(drawn[np.isfinite(drawn)]))


def _all_values(tables: Sequence[Table], name: str) -> Any:
    values = np.concatenate([t._floats(name) for t in tables if name in (*t._rows.parameters, *t.model.outputs)])
    return np.unique(values[np.isfinite(values)])


def _curves(table: Table, x: str, varying: list[str], named: bool) -> Iterator[tuple[Table, Any, str]]:
    """The rows of each curve in the order of x, and its label."""
    others = [name for name in varying if name != x and name in table._rows.parameters]
    keys = np.column_stack([np.zeros(len(table)), *(table[name].ravel() for name in others)])
    _, firsts, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    for group, first in enumerate(firsts[: MAX_CURVES + 1]):
        rows = np.flatnonzero(groups.ravel() == group)
        if x in table._rows.parameters:
            rows = rows[np.argsort(table[x].ravel()[rows])]
        point = table._rows.point(int(first))
        parts = [f"{_as_math(name, table.model.latex_of(name))} = {exact_decimal(point[name], 3)}" for name in others]
        yield table, rows, ", ".join([table.model.name] * named + parts)


def scale_of_places(places: Any) -> str:
    """Logarithmic if the values are spread more evenly that way."""
    if len(places) < 3 or places[0] <= 0 or places[-1] < 20 * places[0]:
        return "linear"
    widest = (np.diff(values).max() / np.ptp(values) for values in (np.log(places), places))
    return "log" if np.less(*widest) else "linear"


def scale_of_heights(heights: Any) -> str:
    spans_decades = heights.size and heights.min() > 0 and heights.max() > 300 * heights.min()
    return "log" if spans_decades else "linear"
