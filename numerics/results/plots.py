"""Figures by Matplotlib, drawn without touching its global state."""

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
from numerics.results.figures import COLOURS, DASHES, Curve, Look, Map, Panel, tick_label
from numerics.results.layout import Words
from numerics.results.pgfplots import pgfplots
from numerics.support.files import check_writable, write_file
from numerics.support.float64 import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MARKERS = "os^Dv"
_LONGEST_WORDS = 60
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
    if Path(path).suffix.lower() not in (known := (*_METADATA, *further)):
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
    """Axes in rows, each of that height. Afterwards the figure gets one legend, and is saved unless it is pyplot's."""
    import matplotlib
    from matplotlib.figure import Figure

    suffix = None if path is None else check_plot_path(path).suffix.lower()
    rows, columns = math.ceil(count / columns), min(count, columns)
    with matplotlib.rc_context({**_STYLE, "font.size": font_size}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        if path is None:
            from matplotlib import pyplot
        figure = (pyplot.figure if path is None else Figure)(figsize=(width, height * rows), layout="constrained")
        yield [figure.add_subplot(rows, columns, number + 1) for number in range(count)]
        _add_legend(figure, font_size)
        if path is not None and suffix is not None:
            image = io.BytesIO()
            # Embedding Computer Modern makes fontTools warn about the dates in the font files.
            logging.getLogger("fontTools.ttLib.tables._h_e_a_d").setLevel(logging.ERROR)
            figure.savefig(image, format=suffix[1:], dpi=200, metadata=_METADATA[suffix])
            write_file(path, image.getvalue())


def _add_legend(figure: Figure, font_size: float) -> None:
    entries = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if len(entries) > 1:
        width, height = figure.get_size_inches()
        longest = max(len(re.sub(r"\\[A-Za-z]+|[${}^_]", "", label)) + 1 for label in entries)
        columns = max(1, min(len(entries), int(width * 72 / (font_size * (4.5 + 0.5 * longest)))))
        figure.set_size_inches(width, height + font_size / 50 * math.ceil(len(entries) / columns))
        legend = figure.legend(entries.values(), entries, loc="outside upper center", ncols=columns, handlelength=2.6)
        for text in legend.get_texts():
            _in_a_font_that_has_it(text)


def _in_a_font_that_has_it(text: Any) -> None:
    """Computer Modern has other signs in the places of these."""
    letters = re.sub(r"(?<!\\)\$.*?\$", "", text.get_text())
    if "cmr10" in text.get_fontname() and re.search(r'[^ -~]|["<>\\^_{|}~]', letters):
        text.set_fontfamily("DejaVu Serif")


def as_mathtext(words: Words) -> str:
    """Text stays text, and a formula that Matplotlib cannot set is given as it was typed."""
    from matplotlib.mathtext import MathTextParser

    written = []
    for part in words:
        if not isinstance(part, str):
            formula = re.sub(r"\\mbox\{([^{}]*)\}", lambda x: r"\mathrm{" + x[1].replace(" ", r"\ ") + "}", part.latex)
            try:
                MathTextParser("path").parse(f"${formula}$")
            except ValueError:
                part = part.text
            else:
                written.append(f"${formula}$")
                continue
        short = part if len(part) <= _LONGEST_WORDS else part[: _LONGEST_WORDS - 3] + "..."
        written.append(re.sub(r"\\$|^(?=_)", r"\g<0> ", short).replace("$", r"\$"))  # a legend skips a leading _
    return "".join(written)


def draw_curve(axes: Axes, x: Any, y: Any, number: int, label: str | None = None) -> None:
    y = np.where(np.isfinite(y), y, np.nan)
    # A line needs two points, so a value with none beside it gets a dot.
    padded = np.isnan(np.concatenate([[np.nan], y, [np.nan]]))
    alone = padded[:-2] & padded[2:] & ~padded[1:-1]
    style: dict[str, Any] = {"color": COLOURS[number % len(COLOURS)], "dashes": DASHES[number % len(DASHES)]}
    axes.plot(x, y, label=label, marker="." if alone.any() else "", markevery=alone, **style)


def draw_points(axes: Axes, points: Floats, number: int) -> None:
    """Simulated means with their bars."""
    axes.errorbar(
        points[0],
        points[1],
        points[2],
        fmt=_MARKERS[number % len(_MARKERS)],
        color=COLOURS[number % len(COLOURS)],
        markersize=3,
        markerfacecolor="white",
        markeredgewidth=0.8,
        elinewidth=0.8,
        capsize=1.5,
    )


def draw(figure: list[Panel], look: Look, path: str | PathLike[str] | None, own: Any) -> Any:
    """Into a file, on the user's `own` axes, or on a new figure of pyplot's."""
    if own is not None:
        if path is not None or len(axes := list(np.ravel(own))) != len(figure):
            raise InputError(f"there are {len(figure)} panels; pass as many axes or choose columns, and give no path")
        for panel, each in zip(figure, axes, strict=True):
            _draw_panel(each, panel)
            if len(each.get_legend_handles_labels()[1]) > 1:
                each.legend()
    elif path is not None and check_plot_path(path, [".tex"]).suffix.lower() == ".tex":
        write_file(path, pgfplots(figure, look))
    else:
        columns, width, height = look.grid(len(figure))
        with panels(
            path, len(figure), width, height / math.ceil(len(figure) / columns), columns, look.font_size
        ) as axes:
            for panel, each in zip(figure, axes, strict=True):
                _draw_panel(each, panel)
    return None if path is not None else axes if axes[1:] else axes[0]


def _draw_panel(axes: Axes, panel: Panel) -> None:
    for set_scale, scale in ((axes.set_xscale, panel.xscale), (axes.set_yscale, panel.yscale)):
        set_scale(scale, **({"nonpositive": "mask"} if scale == "log" else {}))
    for curve in panel.curves:
        _draw_whole_curve(axes, curve)
    if panel.map is not None:
        _draw_map(axes, panel.map)
    for axis, ticks in zip((axes.xaxis, axes.yaxis), panel.ticks(), strict=True):
        if ticks:
            axis.set_ticks(ticks, list(map(tick_label, ticks)))
            axis.set_tick_params(which="minor", label1On=False)
    _in_a_font_that_has_it(axes.set_xlabel(as_mathtext(panel.xlabel)))
    _in_a_font_that_has_it(axes.set_ylabel(as_mathtext(panel.ylabel)))


def _draw_whole_curve(axes: Axes, curve: Curve) -> None:
    colour = COLOURS[curve.number % len(COLOURS)]
    draw_curve(axes, curve.x, curve.y, curve.number, as_mathtext(curve.label))
    if curve.points.size:
        draw_points(axes, curve.points, curve.number)
    for place, *ends in curve.jumps:
        axes.plot([place] * 2, ends, ":o", color=colour, linewidth=0.6, markersize=2)
    for place in curve.boundaries:
        axes.axvline(place, color=colour, linewidth=0.5, alpha=0.7)


def _cell_edges(places: Floats, scale: str) -> Floats:
    """Midway between the places, as they are drawn."""
    middles = np.sqrt(places[:-1] * places[1:]) if scale == "log" else (places[:-1] + places[1:]) / 2
    return np.concatenate([places[:1], middles, places[-1:]])


def _draw_map(axes: Axes, shown: Map) -> None:
    from matplotlib.colors import ListedColormap
    from matplotlib.patheffects import withStroke

    grid = shown.across, shown.up
    edges = _cell_edges(shown.across, axes.get_xscale()), _cell_edges(shown.up, axes.get_yscale())
    if shown.heights is None:
        codes = sum(code * inside for code, (*_, inside) in enumerate(shown.regions))
        shades = ListedColormap([shade for _, shade, _ in shown.regions])
        axes.pcolormesh(*edges, codes, cmap=shades, vmin=-0.5, vmax=len(shown.regions) - 0.5, rasterized=True)
        for name, shade, _ in shown.regions:
            axes.fill([], [], facecolor=shade, edgecolor="black", linewidth=0.5, label=name)
    else:
        heights, levels = np.ma.masked_invalid(shown.heights), shown.levels(6 if shown.is_filled else 9)
        if shown.is_filled:
            image = axes.pcolormesh(*edges, heights, norm=shown.scale, cmap="viridis", rasterized=True)
            _in_a_font_that_has_it(axes.figure.colorbar(image, ax=axes, label=as_mathtext(shown.label)).ax.yaxis.label)
        else:
            _in_a_font_that_has_it(axes.set_title(as_mathtext(shown.label), fontsize="medium"))
        if levels.size:
            lines = axes.contour(*grid, heights, levels, colors="white" if shown.is_filled else "0.2", linewidths=0.5)
            if not shown.is_filled:
                axes.clabel(lines, fmt=tick_label, fontsize="small")
    for gap in shown.gaps:
        boundary = axes.contour(*grid, gap, [0], colors="black", linewidths=1.2)
        if shown.heights is not None:
            boundary.set_path_effects([withStroke(linewidth=2.4, foreground="white")])
    axes.set(xlim=shown.across[[0, -1]], ylim=shown.up[[0, -1]])
    axes.grid(visible=False)
