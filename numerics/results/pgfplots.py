"""A figure as pgfplots code, which takes the paper's own fonts. A map is made of filled contours, to keep it small."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from numerics.results.figures import COLOURS, DASHES, Curve, Look, Map, Panel, tick_label
from numerics.results.layout import words_as_latex
from numerics.support.float64 import Floats

_MARKS = ("*", "square*", "triangle*", "diamond*", "pentagon*")
_BANDS, _MOST_POINTS = 24, 1000
# In inches, with room for an indent and a caption. Code cannot be scaled as a picture can.
_ARTICLE_LINE, _ARTICLE_PAGE = 4.55, 6.8


def pgfplots(figure: list[Panel], look: Look) -> str:
    em = look.font_size / 72.27
    has_bar = any(panel.map and panel.map.heights is not None and panel.map.is_filled for panel in figure)
    beside, below = (5.5 + 6.5 * has_bar) * em, 4.2 * em  # room for the ticks, the labels and a colour bar
    columns, width, height = look.grid(len(figure), _ARTICLE_LINE, beside + 10 * em)
    rows, height = math.ceil(len(figure) / columns), height if look.height else min(height, _ARTICLE_PAGE)
    entries = {text: style for panel in figure for text, style in _entries(panel)}
    across = max(1, min(len(entries), int(width / (em * (4 + 0.5 * max(map(len, entries), default=0))))))
    options = [
        f"group style={{group size={columns} by {rows}, horizontal sep={beside:.2f}in, vertical sep={below:.2f}in}}",
        f"scale only axis, width={max(width / columns - beside - em, 0.5):.2f}in",
        f"height={max(height / rows - below, 0.5):.2f}in",
        "unbounded coords=jump, scaled ticks=false, tick label style={/pgf/number format/precision=5}, axis on top",
        f"legend columns={across}, legend cell align=left",
        "legend style={draw=none, at={(0,1.02)}, anchor=south west}",
        "legend style={/tikz/every even column/.append style={column sep=1em}}",
    ]
    lines = [
        r"% Needs \usepackage{pgfplots}, and \usepgfplotslibrary{groupplots} after it.",
        rf"\begin{{tikzpicture}}[font=\fontsize{{{look.font_size:g}}}{{{1.2 * look.font_size:g}}}\selectfont]",
        r"\pgfplotsset{compat=1.16}",
        *(rf"\definecolor{{curve{k}}}{{HTML}}{{{colour[1:]}}}" for k, colour in enumerate(COLOURS)),
        r"\begin{groupplot}[" + ",\n  ".join(options) + "]",
    ]
    for place, panel in enumerate(figure):
        lines += _axis(panel)
        if not place and len(entries) > 1:
            lines += [rf"\addlegendimage{{{style}}}\addlegendentry{{~{text}}}" for text, style in entries.items()]
    return "\n".join([*lines, r"\end{groupplot}", r"\end{tikzpicture}%"]) + "\n"


def _entries(panel: Panel) -> Iterator[tuple[str, str]]:
    yield from ((words_as_latex(curve.label), _stroke(curve)) for curve in panel.curves)
    for name, shade, _ in panel.map.regions if panel.map else ():
        yield words_as_latex((name,)), f"area legend, fill={_colour(shade)}"


def _colour(shade: Any) -> str:
    from matplotlib.colors import to_rgb

    red, green, blue = (round(255 * part) for part in to_rgb(shade))
    return f"{{rgb,255:red,{red};green,{green};blue,{blue}}}"


def _stroke(curve: Curve) -> str:
    lengths = DASHES[curve.number % len(DASHES)]
    pattern = " ".join(f"{('on', 'off')[k % 2]} {length}pt" for k, length in enumerate(lengths))
    solid = f"curve{curve.number % len(COLOURS)}, line width=1pt"
    return f"{solid}, dash pattern={pattern}" if lengths else solid


def _points(pairs: Iterable[Any]) -> list[str]:
    return [f"({x:.9g},{y:.9g})" for x, y in pairs]


def _axis(panel: Panel) -> Iterator[str]:
    options = [f"xlabel={{{words_as_latex(panel.xlabel)}}}, ylabel={{{words_as_latex(panel.ylabel)}}}"]
    options += [f"{axis}mode=log" for axis, scale in (("x", panel.xscale), ("y", panel.yscale)) if scale == "log"]
    for axis, ticks in zip("xy", panel.ticks(), strict=True):
        places, labels = ",".join(f"{tick:g}" for tick in ticks), ",".join(map(tick_label, ticks))
        if ticks:
            options.append(f"{axis}tick={{{places}}}, {axis}ticklabels={{{labels}}}")
    if (shown := panel.map) is not None:
        options.append(
            "xmin={:.9g}, xmax={:.9g}, ymin={:.9g}, ymax={:.9g}".format(*shown.across[[0, -1]], *shown.up[[0, -1]])
        )
        options += _colour_bar(shown)
    yield r"\nextgroupplot[" + ", ".join(options) + "]"
    for curve in panel.curves:
        yield from _curve(curve, panel.yscale)
    if shown is not None:
        yield from _map(shown, panel)


def _curve(curve: Curve, yscale: str) -> Iterator[str]:
    colour, y = f"curve{curve.number % len(COLOURS)}", np.where((curve.y > 0) | (yscale != "log"), curve.y, np.nan)
    is_gap = np.isnan(np.pad(y, 1, constant_values=np.nan))
    is_end = is_gap[:-2] | is_gap[2:]
    kept = is_end | is_gap[1:-1] | (np.arange(len(y)) % (len(y) // _MOST_POINTS + 1) == 0)
    if np.isfinite(y).any():
        yield rf"\addplot[{_stroke(curve)}, forget plot] coordinates {{"
        yield from (*_points(zip(curve.x[kept], y[kept], strict=True)), "};")
    if (alone := is_gap[:-2] & is_gap[2:] & ~is_gap[1:-1]).any():
        dots = " ".join(_points(zip(curve.x[alone], y[alone], strict=True)))
        yield rf"\addplot[{colour}, only marks, mark size=1pt, forget plot] coordinates {{{dots}}};"
    if (points := curve.points[:, np.isfinite(curve.points).all(axis=0)]).size:
        mark = f"mark={_MARKS[curve.number % len(_MARKS)]}, mark size=1.5pt, mark options={{fill=white}}"
        style = f"{colour}, only marks, {mark}"
        yield rf"\addplot[{style}, forget plot, error bars/y dir=both, error bars/y explicit] coordinates {{"
        yield from (*(f"({x:.9g},{mean:.9g}) +- (0,{spread:.3g})" for x, mean, spread in points.T), "};")
    for place, *ends in curve.jumps:
        line = " ".join(_points((place, end) for end in ends))
        yield rf"\addplot[{colour}, dotted, mark=*, mark size=0.8pt, forget plot] coordinates {{{line}}};"
    for place in curve.boundaries:
        foot, top = (f"({{axis cs:{place:.9g},1}}|-{{axis description cs:0,{end}}})" for end in (0, 1))
        yield rf"\draw[{colour}, very thin] {foot} -- {top};"


def _scaled(values: Any, scale: str) -> Floats:
    return np.asarray(np.log10(values) if scale == "log" else values, dtype=float)


def _colour_bar(shown: Map) -> list[str]:
    label = words_as_latex(shown.label)
    if shown.heights is None or not shown.is_filled or shown.ends[0] == shown.ends[1]:
        return [f"title={{{label}}}"] if label else []
    lower, upper = _scaled(shown.ends, shown.scale)
    levels = shown.levels(5)[:: len(shown.levels(5)) // 7 + 1]
    ticks = ",".join(f"{level:.9g}" for level in _scaled(levels, shown.scale))
    labels = ",".join(map(tick_label, levels))
    style = f"width=0.8em, ylabel={{{label}}}, ytick={{{ticks}}}, yticklabels={{{labels}}}"
    span = f"point meta min={lower:.9g}, point meta max={upper:.9g}"
    return ["colormap/viridis", "colorbar", span, f"colorbar style={{{style}}}"]


def _map(shown: Map, panel: Panel) -> Iterator[str]:
    from contourpy import contour_generator
    from matplotlib import colormaps

    scales = (panel.xscale, panel.yscale)

    def contours(heights: Any) -> Any:
        x, y = map(_scaled, (shown.across, shown.up), scales)
        return contour_generator(x, y, np.ma.masked_invalid(heights), fill_type="OuterOffset", line_type="Separate")

    def path(corners: Floats) -> str:
        columns = (10**column if scale == "log" else column for column, scale in zip(corners.T, scales, strict=True))
        return " --\n".join(_points(zip(*columns, strict=True)))

    def filled(regions: Any, lower: float, upper: float, shade: Any) -> Iterator[str]:
        for corners, ends in zip(*regions.filled(lower, upper), strict=True):
            rings = " ".join(f"{path(ring)} -- cycle" for ring in np.split(corners, ends[1:-1]))
            yield rf"\filldraw[color={_colour(shade)}, even odd rule, line width=0.2pt] {rings};"

    for _, shade, inside in shown.regions:
        yield from filled(contours(inside.astype(float)), 0.45, 2, shade)
    if shown.heights is not None:
        regions, (lower, upper) = contours(_scaled(shown.heights, shown.scale)), _scaled(shown.ends, shown.scale)
        edges = [-np.inf, *np.linspace(lower, upper, _BANDS + 1)[1:-1], np.inf]
        for band in range(_BANDS if shown.is_filled and lower < upper else 0):
            yield from filled(regions, edges[band], edges[band + 1], colormaps["viridis"]((band + 0.5) / _BANDS))
        for level in () if shown.is_filled else shown.levels(8):
            for line in regions.lines(float(_scaled(level, shown.scale))):
                yield rf"\draw[thin] {path(line)};"
                middle = path(line[[len(line) // 2]])
                yield rf"\node[fill=white, inner sep=1pt, scale=0.8] at {middle} {{{tick_label(level)}}};"
    for gap in shown.gaps:
        yield from (rf"\draw[line width=1pt] {path(line)};" for line in contours(gap).lines(0))
