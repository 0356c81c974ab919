"""A table over two parameters as a phase diagram and as heat maps, with the phase boundaries drawn over them."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from numerics.results.arrangement import chosen_columns, shares_of, varying_parameters
from numerics.results.plots import MAX_CURVES, axis_label, panels, scale_of_heights, scale_of_places

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from numerics.results.table import Comparison, Table

# From light to dark, so that they can be told apart in grey too.
_SHADES = {"regular": "#F4F4F4", "separable": "#F4F4F4", "interpolating": "#CDE7F6", "recovered": "#8CC4E8"}
_SHADES |= {"collapsed": "#F0C36A", "underdetermined": "#D98B55", "inseparable": "#D98B55", "infeasible": "#8F6A9E"}
_SHADES |= {"": "#444444"}
_OTHER_SHADES = ("#F4F4F4", "#8CC4E8", "#D98B55", "#8F6A9E", "#009E73")


class Map(NamedTuple):
    table: Table
    x: str
    y: str
    names: list[str]


def plan_map(comparison: Comparison, x: str | None, columns: Sequence[str] | str | None) -> Map | None:
    """None if curves suit better: unless the phase is asked for, wherever there are few enough of them."""
    varying, table = varying_parameters(comparison), comparison.tables[0]
    if len(comparison.tables) > 1 or len(varying) != 2 or x not in (None, *varying):
        return None
    counts = {name: len(np.unique(table[name])) for name in varying}
    names = [name for name in chosen_columns([table.model], columns) if name in (*table.model.outputs, "phase")]
    curves = min(counts.values()) if x is None else next(counts[name] for name in varying if name != x)
    if ("phase" not in names and curves <= MAX_CURVES) or counts[varying[0]] * counts[varying[1]] != len(table):
        return None
    if columns is None and len(set(table.phase.ravel())) > 1:
        names = ["phase"]
    x = x or varying[0]
    return Map(table, x, next(name for name in varying if name != x), names)


def plot_map(plan: Map, path: str | PathLike[str]) -> None:
    table, x, y, names = plan
    order = np.lexsort((table[x].ravel(), table[y].ravel())).reshape(len(np.unique(table[y])), -1)
    across, up = table[x].ravel()[order[0]], table[y].ravel()[order[:, 0]]
    gaps = [np.clip(gap[order], -1e6, 1e6) for gap in table._rows.gaps(table._rows)]
    phases = np.where((table.phase == "") & (table.status == "solved"), "regular", table.phase).ravel()
    layers: dict[str, Any] = {name: None if name == "phase" else table._floats(name) for name in names}
    for name in shares_of(table):
        layers[f"share {name}"] = np.array([run.shares.get(name, np.nan) for run in table.simulations])
    with panels(path, len(layers), min(6.5, 0.8 + 3 * len(layers)), 3 if len(layers) == 1 else 2.5) as axes:
        for panel, (name, heights) in zip(axes, layers.items(), strict=True):
            if heights is None:
                _draw_phases(panel, across, up, phases[order])
            else:
                label = axis_label(name, table.model.latex_of(name)) if name in names else name
                _draw_heights(panel, across, up, heights[order], label)
            for gap in (gap for gap in gaps if (gap < 0).any() and (gap > 0).any()):
                panel.contour(across, up, gap, [0], colors="black" if heights is None else "red", linewidths=1)
            panel.set(xlabel=axis_label(x, table.model.latex_of(x)), ylabel=axis_label(y, table.model.latex_of(y)))
            panel.set(xscale=scale_of_places(across), yscale=scale_of_places(up))
            panel.set(xlim=across[[0, -1]], ylim=up[[0, -1]])
            panel.grid(visible=False)


def _draw_phases(axes: Axes, across: Any, up: Any, phases: Any) -> None:
    from matplotlib.colors import ListedColormap

    names, codes = np.unique(phases, return_inverse=True)
    shades = [_SHADES.get(name, _OTHER_SHADES[place % len(_OTHER_SHADES)]) for place, name in enumerate(names)]
    colours: dict[str, Any] = {"cmap": ListedColormap(shades), "vmin": -0.5, "vmax": len(names) - 0.5}
    axes.pcolormesh(across, up, codes.reshape(phases.shape), shading="nearest", rasterized=True, **colours)
    for name, shade in zip(names, shades, strict=True):
        axes.fill([], [], facecolor=shade, edgecolor="black", linewidth=0.5, label=name or "undecided")


def _draw_heights(axes: Axes, across: Any, up: Any, heights: Any, label: str) -> None:
    """What is undefined stays white. So does an exact 0 among values that span decades."""
    finite = heights[np.isfinite(heights)]
    scale = scale_of_heights(finite[finite != 0])
    shown = np.ma.masked_invalid(heights)
    image = axes.pcolormesh(across, up, shown, shading="nearest", norm=scale, cmap="viridis", rasterized=True)
    if finite.size and np.ptp(finite) > 0 and not label.startswith("share"):
        axes.contour(across, up, shown, 6 if scale == "linear" else None, norm=scale, colors="white", linewidths=0.4)
    axes.figure.colorbar(image, ax=axes, label=label)
