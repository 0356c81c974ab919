"""Draws figures with Matplotlib, in the fonts and sizes of a paper, without touching Matplotlib's global settings.

`draw` takes the panels that describe a table's figure (see `figures.py`). A panel has curves, or a map over two
parameters. A map shows an output's values, which are its `heights`, or the `regions` of the model's phases. Each of its
`gaps` is an array whose zero contour is a phase boundary.

The report and the plots of networks get empty axes from `panels`, and draw on those themselves. A saved file holds no
date, so the same figure gives the same bytes.
"""

from __future__ import annotations

import io
import logging
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from derive.errors import InputError
from numerics.results.figures import COLOURS, DASHES, Look, Map, Panel, PlottedCurve, isolated
from numerics.results.layout import Mathematics, Words
from numerics.results.pgfplots import pgfplots
from numerics.results.scales import tick_label
from numerics.support.files import check_writable, write_file
from numerics.support.float64 import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MARKERS = "os^Dv"
_LONGEST_WORDS = 60  # characters of a label's text, beyond which it is cut short
_POINTS_PER_INCH = 72
# The room for a legend's entry, in units of the font's size: for its sample of the line, and for each character.
_LEGEND_SAMPLE_WIDTH = 4.5
_CHARACTER_WIDTH = 0.5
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


def check_plot_path(path: str | PathLike[str], further: Sequence[str] = ()) -> Path:
    """Refuse a path that cannot be written, or whose suffix is neither an image's nor among the `further` ones."""
    known = (*_METADATA, *further)
    if Path(path).suffix.lower() not in known:
        raise InputError(f"cannot tell the format of the plot {Path(path).name!r}; end it in {', '.join(known)}")
    return check_writable(path)


@contextmanager
def panels(
    path: str | PathLike[str] | None,
    count: int,
    width: float = 6.5,
    height: float = 2.3,
    columns: int = 3,
    font_size: float = 9,
) -> Iterator[list[Axes]]:
    """Gives `count` axes to draw on, in rows that are each `height` inches high.

    After the block the figure gets one legend for all its axes, and is saved to `path`. With no path it is pyplot's
    figure, which shows in a notebook.
    """
    import matplotlib
    from matplotlib.figure import Figure

    suffix = None if path is None else check_plot_path(path).suffix.lower()
    rows = math.ceil(count / columns)
    columns = min(count, columns)
    size = (width, height * rows)
    with matplotlib.rc_context({**_STYLE, "font.size": font_size}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        if path is None:
            from matplotlib import pyplot

            figure = pyplot.figure(figsize=size, layout="constrained")
        else:
            figure = Figure(figsize=size, layout="constrained")
        yield [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
        _add_legend(figure, font_size)
        if path is not None and suffix is not None:
            image = io.BytesIO()
            # Embedding Computer Modern makes fontTools warn about the dates in the font files.
            logging.getLogger("fontTools.ttLib.tables._h_e_a_d").setLevel(logging.ERROR)
            figure.savefig(image, format=suffix[1:], dpi=200, metadata=_METADATA[suffix])
            write_file(path, image.getvalue())


def _add_legend(figure: Figure, font_size: float) -> None:
    """Put one legend above all the panels, and make the figure taller to hold it. A single curve needs none."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    if len(entries) <= 1:
        return
    width, height = figure.get_size_inches()
    longest = max(len(re.sub(r"\\[A-Za-z]+|[${}^_]", "", label)) + 1 for label in entries)  # not counting LaTeX markup
    entry_width = font_size * (_LEGEND_SAMPLE_WIDTH + _CHARACTER_WIDTH * longest)
    columns = max(1, min(len(entries), int(width * _POINTS_PER_INCH / entry_width)))
    line_height = font_size / 50  # in inches, with the space between lines
    figure.set_size_inches(width, height + line_height * math.ceil(len(entries) / columns))
    legend = figure.legend(entries.values(), entries, loc="outside upper center", ncols=columns, handlelength=2.6)
    for text in legend.get_texts():
        _fix_font(text)


def _fix_font(text: Any) -> None:
    """Change a text's font if it has a character that Computer Modern lacks, or would print as some other sign."""
    letters = re.sub(r"(?<!\\)\$.*?\$", "", text.get_text())
    if "cmr10" in text.get_fontname() and re.search(r'[^ -~]|["<>\\^_{|}~]', letters):
        text.set_fontfamily("DejaVu Serif")


def as_mathtext(words: Words) -> str:
    """A label in Matplotlib's notation. Text stays literal, and a formula that it cannot set is given as text."""
    return "".join(_literal(part) if isinstance(part, str) else _formula(part) for part in words)


def _formula(mathematics: Mathematics) -> str:
    from matplotlib.mathtext import MathTextParser

    def upright(box: re.Match[str]) -> str:
        return r"\mathrm{" + box[1].replace(" ", r"\ ") + "}"

    formula = "$" + re.sub(r"\\mbox\{([^{}]*)\}", upright, mathematics.latex) + "$"
    try:
        MathTextParser("path").parse(formula)
    except ValueError:
        return _literal(mathematics.text)
    return formula


def _literal(text: str) -> str:
    """Text that Matplotlib prints as it is, cut short if it is long."""
    if len(text) > _LONGEST_WORDS:
        text = text[: _LONGEST_WORDS - 3] + "..."
    # A final backslash would escape the next formula's dollar sign, and a legend skips a label that starts with _.
    spaced = re.sub(r"\\$|^(?=_)", r"\g<0> ", text)
    return spaced.replace("$", r"\$")


def draw_curve(axes: Axes, x: Any, y: Any, number: int, label: str | None = None) -> None:
    """Draw a line through the finite values. The curve's `number` picks its colour and dashes."""
    y = np.where(np.isfinite(y), y, np.nan)
    alone = isolated(y)
    style: dict[str, Any] = {"color": COLOURS[number % len(COLOURS)], "dashes": DASHES[number % len(DASHES)]}
    axes.plot(x, y, label=label, marker="." if alone.any() else "", markevery=alone, **style)


def draw_points(axes: Axes, points: Floats, number: int) -> None:
    """Draw simulated means with their error bars."""
    places, means, spreads = points
    axes.errorbar(
        places,
        means,
        spreads,
        fmt=_MARKERS[number % len(_MARKERS)],
        color=COLOURS[number % len(COLOURS)],
        markersize=3,
        markerfacecolor="white",
        markeredgewidth=0.8,
        elinewidth=0.8,
        capsize=1.5,
    )


def draw(figure: list[Panel], look: Look, path: str | PathLike[str] | None, own: Any) -> Any:
    """Draw the panels on the user's `own` axes, or into the file at `path`, or else on a new figure of pyplot's.

    Unless it writes a file, it returns the axes: a list if there are several.
    """
    if own is not None:
        all_axes = list(np.ravel(own))
        if path is not None or len(all_axes) != len(figure):
            raise InputError(f"there are {len(figure)} panels; pass as many axes or choose columns, and give no path")
        for panel, axes in zip(figure, all_axes, strict=True):
            _draw_panel(axes, panel)
            _, labels = axes.get_legend_handles_labels()
            if len(labels) > 1:
                axes.legend()
    elif path is not None and check_plot_path(path, [".tex"]).suffix.lower() == ".tex":
        write_file(path, pgfplots(figure, look))
    else:
        columns, width, height = look.grid(len(figure))
        row_height = height / math.ceil(len(figure) / columns)
        with panels(path, len(figure), width, row_height, columns, look.font_size) as all_axes:
            for panel, axes in zip(figure, all_axes, strict=True):
                _draw_panel(axes, panel)
    if path is not None:
        return None
    return all_axes if len(all_axes) > 1 else all_axes[0]


def _draw_panel(axes: Axes, panel: Panel) -> None:
    """Draw one panel's curves or map, with its scales, ticks and labels."""
    for set_scale, scale in ((axes.set_xscale, panel.xscale), (axes.set_yscale, panel.yscale)):
        if scale == "log":
            set_scale(scale, nonpositive="mask")
        else:
            set_scale(scale)
    for curve in panel.curves:
        _draw_whole_curve(axes, curve)
    if panel.map is not None:
        _draw_map(axes, panel.map)
    for axis, ticks in zip((axes.xaxis, axes.yaxis), panel.ticks(), strict=True):
        if ticks:
            axis.set_ticks(ticks, list(map(tick_label, ticks)))
            axis.set_tick_params(which="minor", label1On=False)
    _fix_font(axes.set_xlabel(as_mathtext(panel.xlabel)))
    _fix_font(axes.set_ylabel(as_mathtext(panel.ylabel)))


def _draw_whole_curve(axes: Axes, curve: PlottedCurve) -> None:
    """Draw a curve with its simulated points, a dotted line at each jump, and a thin one at each change of phase."""
    colour = COLOURS[curve.number % len(COLOURS)]
    draw_curve(axes, curve.x, curve.y, curve.number, as_mathtext(curve.label))
    if curve.points.size:
        draw_points(axes, curve.points, curve.number)
    for place, before, after in curve.jumps:
        axes.plot([place, place], [before, after], ":o", color=colour, linewidth=0.6, markersize=2)
    for place in curve.boundaries:
        axes.axvline(place, color=colour, linewidth=0.5, alpha=0.7)


def _cell_edges(places: Floats, scale: str) -> Floats:
    """The edges of a map's cells along one axis: midway between the grid's values, on the axis's scale."""
    if scale == "log":
        middles = np.sqrt(places[:-1] * places[1:])
    else:
        middles = (places[:-1] + places[1:]) / 2
    return np.concatenate([places[:1], middles, places[-1:]])


def _draw_map(axes: Axes, shown: Map) -> None:
    """Draw the phases or the heights, and over them the phase boundaries."""
    from matplotlib.patheffects import withStroke

    edges = (_cell_edges(shown.across, axes.get_xscale()), _cell_edges(shown.up, axes.get_yscale()))
    if shown.heights is None:
        _draw_regions(axes, shown, edges)
    else:
        _draw_heights(axes, shown, edges)
    for gap in shown.gaps:
        boundary = axes.contour(shown.across, shown.up, gap, [0], colors="black", linewidths=1.2)
        if shown.heights is not None:  # a white edge makes the line show on dark colours
            boundary.set_path_effects([withStroke(linewidth=2.4, foreground="white")])
    axes.set(xlim=shown.across[[0, -1]], ylim=shown.up[[0, -1]])
    axes.grid(visible=False)


def _draw_regions(axes: Axes, shown: Map, edges: tuple[Floats, Floats]) -> None:
    from matplotlib.colors import ListedColormap

    region_numbers = np.zeros((len(shown.up), len(shown.across)), dtype=int)
    for number, region in enumerate(shown.regions):
        region_numbers[region.inside] = number
    shades = ListedColormap([region.shade for region in shown.regions])
    axes.pcolormesh(*edges, region_numbers, cmap=shades, vmin=-0.5, vmax=len(shown.regions) - 0.5, rasterized=True)
    for region in shown.regions:  # an empty shape gives the region its entry in the legend
        axes.fill([], [], facecolor=region.shade, edgecolor="black", linewidth=0.5, label=region.name)


def _draw_heights(axes: Axes, shown: Map, edges: tuple[Floats, Floats]) -> None:
    """Draw a heat map with a colour bar and white contours, or else labelled contours alone."""
    assert shown.heights is not None
    heights = np.ma.masked_invalid(shown.heights)
    label = as_mathtext(shown.label)
    if shown.is_filled:
        levels = shown.levels(6)
        image = axes.pcolormesh(*edges, heights, norm=shown.scale, cmap="viridis", rasterized=True)
        colour_bar = axes.figure.colorbar(image, ax=axes, label=label)
        _fix_font(colour_bar.ax.yaxis.label)
        if levels.size:
            axes.contour(shown.across, shown.up, heights, levels, colors="white", linewidths=0.5)
    else:
        levels = shown.levels(9)
        _fix_font(axes.set_title(label, fontsize="medium"))
        if levels.size:
            lines = axes.contour(shown.across, shown.up, heights, levels, colors="0.2", linewidths=0.5)
            axes.clabel(lines, fmt=tick_label, fontsize="small")
