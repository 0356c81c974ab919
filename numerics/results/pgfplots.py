"""Writes a figure as pgfplots code, for a plot that is saved as .tex. LaTeX then draws it in the paper's own fonts.

The figure is a list of panels (see `figures.py`), each with curves or a map over two parameters. The code is kept
small, since TeX is slow with many points: a long curve is thinned, and a map is drawn as filled contours instead of
cell by cell. A map shows an output's values, which are its `heights`, or the `regions` of the model's phases. Each of
its `gaps` is an array whose zero contour is a phase boundary.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import cycle
from typing import Any

import numpy as np

from numerics.results.figures import COLOURS, DASHES, Look, Map, Panel, PlottedCurve, isolated
from numerics.results.layout import words_as_latex
from numerics.results.scales import tick_label
from numerics.support.float64 import Floats

_MARKS = ("*", "square*", "triangle*", "diamond*", "pentagon*")
_BANDS = 24  # of colour in a heat map
_MOST_POINTS = 1000  # of a curve
_POINTS_PER_INCH = 72.27

# The largest default figure, in inches, with room for an indent and a caption. Code cannot be scaled as a picture can.
_ARTICLE_LINE = 4.55
_ARTICLE_PAGE = 6.8
_LEAST_AXIS_LENGTH = 0.5

# Room in ems: for the ticks and label beside a panel and below it, for a colour bar, and for the axes themselves.
_ROOM_BESIDE = 5.5
_ROOM_BELOW = 4.2
_ROOM_FOR_COLOUR_BAR = 6.5
_ROOM_FOR_AXES = 10
# A legend's entry needs room for its sample of the line, and for each character.
_LEGEND_SAMPLE_WIDTH = 4
_CHARACTER_WIDTH = 0.5


def pgfplots(figure: list[Panel], look: Look) -> str:
    """A `tikzpicture` with the panels in a grid. The first panel carries the legend for all of them."""
    legend = dict(entry for panel in figure for entry in _legend_entries(panel))
    lines = [
        r"% Needs \usepackage{pgfplots}, and \usepgfplotslibrary{groupplots} after it.",
        rf"\begin{{tikzpicture}}[font=\fontsize{{{look.font_size:g}}}{{{1.2 * look.font_size:g}}}\selectfont]",
        r"\pgfplotsset{compat=1.16}",
        *(rf"\definecolor{{curve{k}}}{{HTML}}{{{colour[1:]}}}" for k, colour in enumerate(COLOURS)),
        r"\begin{groupplot}[" + ",\n  ".join(_group_options(figure, look, list(legend))) + "]",
    ]
    for position, panel in enumerate(figure):
        lines += _panel(panel)
        if position == 0 and len(legend) > 1:
            lines += [rf"\addlegendimage{{{style}}}\addlegendentry{{~{text}}}" for text, style in legend.items()]
    return "\n".join([*lines, r"\end{groupplot}", r"\end{tikzpicture}%"]) + "\n"


def _group_options(figure: list[Panel], look: Look, legend: list[str]) -> list[str]:
    """The options that all the panels share: their grid and size, and the form of the legend."""
    em = look.font_size / _POINTS_PER_INCH
    has_colour_bar = any(panel.map and panel.map.heights is not None and panel.map.is_filled for panel in figure)
    ems_beside = _ROOM_BESIDE + _ROOM_FOR_COLOUR_BAR if has_colour_bar else _ROOM_BESIDE
    beside = ems_beside * em
    below = _ROOM_BELOW * em
    columns, width, height = look.grid(len(figure), _ARTICLE_LINE, beside + _ROOM_FOR_AXES * em)
    rows = math.ceil(len(figure) / columns)
    if not look.height:
        height = min(height, _ARTICLE_PAGE)
    entry_width = em * (_LEGEND_SAMPLE_WIDTH + _CHARACTER_WIDTH * max(map(len, legend), default=0))
    legend_columns = max(1, min(len(legend), int(width / entry_width)))
    return [
        f"group style={{group size={columns} by {rows}, horizontal sep={beside:.2f}in, vertical sep={below:.2f}in}}",
        f"scale only axis, width={max(width / columns - beside - em, _LEAST_AXIS_LENGTH):.2f}in",
        f"height={max(height / rows - below, _LEAST_AXIS_LENGTH):.2f}in",
        "unbounded coords=jump, scaled ticks=false, tick label style={/pgf/number format/precision=5}, axis on top",
        f"legend columns={legend_columns}, legend cell align=left",
        "legend style={draw=none, at={(0,1.02)}, anchor=south west}",
        "legend style={/tikz/every even column/.append style={column sep=1em}}",
    ]


def _legend_entries(panel: Panel) -> Iterator[tuple[str, str]]:
    """The text and the style of each curve or phase in a panel."""
    for curve in panel.curves:
        yield words_as_latex(curve.label), _stroke(curve)
    if panel.map is not None:
        for region in panel.map.regions:
            yield words_as_latex((region.name,)), f"area legend, fill={_colour(region.shade)}"


def _colour(shade: Any) -> str:
    """Any of Matplotlib's colours in TikZ's notation."""
    from matplotlib.colors import to_rgb

    red, green, blue = (round(255 * part) for part in to_rgb(shade))
    return f"{{rgb,255:red,{red};green,{green};blue,{blue}}}"


def _colour_name(curve: PlottedCurve) -> str:
    return f"curve{curve.number % len(COLOURS)}"


def _stroke(curve: PlottedCurve) -> str:
    """The style of a curve's line: its colour, width and dashes."""
    solid = f"{_colour_name(curve)}, line width=1pt"
    lengths = DASHES[curve.number % len(DASHES)]
    if not lengths:
        return solid
    pattern = " ".join(f"{state} {length}pt" for state, length in zip(cycle(("on", "off")), lengths))
    return f"{solid}, dash pattern={pattern}"


def _points(x: Iterable[Any], y: Iterable[Any]) -> list[str]:
    return [f"({across:.9g},{up:.9g})" for across, up in zip(x, y, strict=True)]


def _panel(panel: Panel) -> Iterator[str]:
    """The lines of code for one panel: its axes' options, and then its curves or its map."""
    options = [f"xlabel={{{words_as_latex(panel.xlabel)}}}, ylabel={{{words_as_latex(panel.ylabel)}}}"]
    options += [f"{axis}mode=log" for axis, scale in (("x", panel.xscale), ("y", panel.yscale)) if scale == "log"]
    for axis, ticks in zip("xy", panel.ticks(), strict=True):
        if ticks:
            places = ",".join(f"{tick:g}" for tick in ticks)
            labels = ",".join(map(tick_label, ticks))
            options.append(f"{axis}tick={{{places}}}, {axis}ticklabels={{{labels}}}")
    shown = panel.map
    if shown is not None:
        options.append(f"xmin={shown.across[0]:.9g}, xmax={shown.across[-1]:.9g}")
        options.append(f"ymin={shown.up[0]:.9g}, ymax={shown.up[-1]:.9g}")
        options += _colour_bar(shown)
    yield r"\nextgroupplot[" + ", ".join(options) + "]"
    for curve in panel.curves:
        yield from _line_of(curve, panel.yscale)
        yield from _marks_of(curve)
    if shown is not None:
        yield from _map(shown, panel)


def _line_of(curve: PlottedCurve, yscale: str) -> Iterator[str]:
    """A curve's line, and a dot for each value that has no neighbour to be joined to."""
    y = np.where(curve.y > 0, curve.y, np.nan) if yscale == "log" else curve.y
    # Thinning keeps every break in the line, and the points on both sides of it.
    is_gap = np.isnan(np.pad(y, 1, constant_values=np.nan))
    is_at_a_break = is_gap[:-2] | is_gap[1:-1] | is_gap[2:]
    stride = len(y) // _MOST_POINTS + 1
    kept = is_at_a_break | (np.arange(len(y)) % stride == 0)
    if np.isfinite(y).any():
        yield rf"\addplot[{_stroke(curve)}, forget plot] coordinates {{"
        yield from _points(curve.x[kept], y[kept])
        yield "};"
    alone = isolated(y)
    if alone.any():
        dots = " ".join(_points(curve.x[alone], y[alone]))
        yield rf"\addplot[{_colour_name(curve)}, only marks, mark size=1pt, forget plot] coordinates {{{dots}}};"


def _marks_of(curve: PlottedCurve) -> Iterator[str]:
    """A curve's simulated means with their bars, a dotted line at each jump, and a thin one at each change of phase."""
    colour = _colour_name(curve)
    points = curve.points[:, np.isfinite(curve.points).all(axis=0)]
    if points.size:
        mark = f"mark={_MARKS[curve.number % len(_MARKS)]}, mark size=1.5pt, mark options={{fill=white}}"
        style = f"{colour}, only marks, {mark}"
        yield rf"\addplot[{style}, forget plot, error bars/y dir=both, error bars/y explicit] coordinates {{"
        yield from (f"({x:.9g},{mean:.9g}) +- (0,{spread:.3g})" for x, mean, spread in points.T)
        yield "};"
    for place, before, after in curve.jumps:
        line = " ".join(_points([place, place], [before, after]))
        yield rf"\addplot[{colour}, dotted, mark=*, mark size=0.8pt, forget plot] coordinates {{{line}}};"
    for place in curve.boundaries:
        foot, top = (f"({{axis cs:{place:.9g},1}}|-{{axis description cs:0,{end}}})" for end in (0, 1))
        yield rf"\draw[{colour}, very thin] {foot} -- {top};"


def _scaled(values: Any, scale: str) -> Floats:
    """Values as they are spaced on the page: their logarithms, if the scale is "log"."""
    return np.asarray(np.log10(values) if scale == "log" else values, dtype=float)


def _colour_bar(shown: Map) -> list[str]:
    """The options for a heat map's colour bar. A map with no range of colours has its label as a title instead."""
    label = words_as_latex(shown.label)
    title = [f"title={{{label}}}"] if label else []
    if shown.heights is None or not shown.is_filled:
        return title
    least, greatest = shown.ends
    if least == greatest:
        return title
    lower, upper = _scaled(shown.ends, shown.scale)
    levels = shown.levels(5)
    levels = levels[:: len(levels) // 7 + 1]  # at most seven ticks
    ticks = ",".join(f"{level:.9g}" for level in _scaled(levels, shown.scale))
    labels = ",".join(map(tick_label, levels))
    style = f"width=0.8em, ylabel={{{label}}}, ytick={{{ticks}}}, yticklabels={{{labels}}}"
    span = f"point meta min={lower:.9g}, point meta max={upper:.9g}"
    return ["colormap/viridis", "colorbar", span, f"colorbar style={{{style}}}"]


def _map(shown: Map, panel: Panel) -> Iterator[str]:
    """A map's phases or heights, and over them its phase boundaries. Contours are traced on the axes' own scales."""
    from contourpy import contour_generator
    from matplotlib import colormaps

    def contours_of(values: Any) -> Any:
        x = _scaled(shown.across, panel.xscale)
        y = _scaled(shown.up, panel.yscale)
        return contour_generator(x, y, np.ma.masked_invalid(values), fill_type="OuterOffset", line_type="Separate")

    for region in shown.regions:
        # The indicator is 0 or 1. Cutting it just below a half makes neighbouring regions overlap, with no seam.
        yield from _filled(panel, contours_of(region.inside.astype(float)), 0.45, 2, region.shade)
    if shown.heights is not None:
        contours = contours_of(_scaled(shown.heights, shown.scale))
        lower, upper = _scaled(shown.ends, shown.scale)
        if not shown.is_filled:
            yield from _labelled_contours(panel, contours, shown)
        elif lower < upper:
            edges = [-np.inf, *np.linspace(lower, upper, _BANDS + 1)[1:-1], np.inf]
            for band in range(_BANDS):
                shade = colormaps["viridis"]((band + 0.5) / _BANDS)
                yield from _filled(panel, contours, edges[band], edges[band + 1], shade)
    for gap in shown.gaps:
        for line in contours_of(gap).lines(0):
            yield rf"\draw[line width=1pt] {_path(panel, line)};"


def _path(panel: Panel, corners: Floats) -> str:
    """A TikZ path through the corners of a contour, which are taken back from the axes' scales."""
    x, y = corners.T
    if panel.xscale == "log":
        x = 10**x
    if panel.yscale == "log":
        y = 10**y
    return " --\n".join(_points(x, y))


def _filled(panel: Panel, contours: Any, lower: float, upper: float, shade: Any) -> Iterator[str]:
    """The areas in which the values lie between two levels. Each is an outer ring, and a further ring for each hole."""
    for corners, ring_starts in zip(*contours.filled(lower, upper), strict=True):
        rings = " ".join(f"{_path(panel, ring)} -- cycle" for ring in np.split(corners, ring_starts[1:-1]))
        yield rf"\filldraw[color={_colour(shade)}, even odd rule, line width=0.2pt] {rings};"


def _labelled_contours(panel: Panel, contours: Any, shown: Map) -> Iterator[str]:
    """Contour lines at round levels, each with its level written at its middle."""
    for level in shown.levels(8):
        for line in contours.lines(float(_scaled(level, shown.scale))):
            yield rf"\draw[thin] {_path(panel, line)};"
            middle = _path(panel, line[[len(line) // 2]])
            yield rf"\node[fill=white, inner sep=1pt, scale=0.8] at {middle} {{{tick_label(level)}}};"
