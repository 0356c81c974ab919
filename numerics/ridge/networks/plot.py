"""A network beside its target, or with the path along which it was fitted."""

from os import PathLike
from typing import Any

import numpy as np

from derive.errors import InputError
from derive.formulas.printing import latex_name
from numerics.results.figures import COLOURS
from numerics.results.plots import check_plot_path, draw_curve, panels
from numerics.ridge.networks.record import NetworkRecord
from numerics.ridge.networks.summaries import loss_name
from numerics.ridge.subject import PYTHON_FUNCTION, read_subject

_MOST_INPUTS_SHOWN = 12
_MOST_MAPS_SHOWN = 4
_MOST_LETTERS = 30


def check_drawable(path: str | PathLike[str], dimension: Any) -> None:
    check_plot_path(path)
    if dimension not in (1, 2):
        raise InputError(f"a network can be drawn in one or two dimensions, not {dimension}; leave out the plot")


def plot_network(network: NetworkRecord, path: str | PathLike[str]) -> None:
    if hasattr(network, "path"):
        _plot_fit(network, path)
        return
    dimension = len(network.variables)
    check_drawable(path, dimension)
    ends = np.tile([-1.0, 1.0], (dimension, 1)) if network.domain is None else network.domain
    if network._subject is None and (network.target or PYTHON_FUNCTION).startswith(PYTHON_FUNCTION):
        raise InputError("this network was saved without a formula for its target, so there is none to draw it beside")
    target = (network._subject or read_subject(network.target, dimension, ends.tolist())).values
    labels = [f"${latex_name(name)}$" for name in network.variables]
    side = np.linspace(-1, 1, 2001 if dimension == 1 else 241)
    points = np.column_stack([axis.ravel() for axis in np.meshgrid(*[side] * dimension)])
    truth, fitted = target(points), network._coefficients.values(points)
    if dimension == 1:
        side = np.linspace(ends[0, 0], ends[0, 1], len(side))
        with panels(path, 2, height=2.5) as (values, errors):
            draw_curve(values, side, truth, 0, "target")
            draw_curve(values, side, fitted, 1, "network")
            draw_curve(errors, side, truth - fitted, 0)
            values.set(xlabel=labels[0], ylabel="value")
            errors.set(xlabel=labels[0], ylabel="target $-$ network")
        return
    shared = {"cmap": "viridis", "vmin": min(truth.min(), fitted.min()), "vmax": max(truth.max(), fitted.max())}
    reach = np.abs(truth - fitted).max() or 1.0
    views: tuple[tuple[str, Any, dict[str, Any]], ...] = (
        ("target", truth, shared),
        ("network", fitted, shared),
        ("target $-$ network", truth - fitted, {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}),
    )
    with panels(path, 3, 7.5, 2.2) as axes:
        for panel, (title, heights, colours) in zip(axes, views, strict=True):
            rows, extent = heights.reshape(len(side), -1), tuple(ends.ravel())
            image = panel.imshow(rows, origin="lower", extent=extent, aspect="auto", **colours)
            panel.figure.colorbar(image, ax=panel, shrink=0.8)
            panel.set(title=title, xlabel=labels[0], ylabel=labels[1], box_aspect=1)
            panel.grid(visible=False)


def _shortened(name: str) -> str:
    """A long name loses its middle, since its end may be a category's level."""
    name = " ".join(name.split())
    half = _MOST_LETTERS // 2
    return name if len(name) <= _MOST_LETTERS else f"{name[: half - 1]}…{name[-half:]}"


def _plot_fit(network: NetworkRecord, path: str | PathLike[str]) -> None:
    from matplotlib.ticker import LogLocator

    penalties, errors, spreads = (
        np.array([step[key] for step in network.path]) for key in ("lambda", "error", "stderr")
    )
    weights = network._coefficients.input_weights()
    shown = [axis for axis in np.argsort(-weights)[:_MOST_INPUTS_SHOWN] if weights[axis]]
    maps = network._coefficients.maps
    curves = {} if maps is None else maps.curves
    curved = [axis for axis in shown if axis in curves][:_MOST_MAPS_SHOWN]
    with panels(path, 2 + len(curved), height=2.6, columns=2) as (choice, inputs, *others):
        for axis, panel in zip(curved, others, strict=True):
            values = np.linspace(network.domain[axis, 0], network.domain[axis, 1], 1000)
            draw_curve(panel, values, curves[axis](values), 0)
            panel.set_xlabel(
                _shortened(network.variables[axis]), parse_math=False, fontfamily="DejaVu Serif", fontsize=7
            )
            panel.set_ylabel("its place on the cube")
        draw_curve(choice, penalties, errors, 0)
        choice.fill_between(penalties, errors - spreads, errors + spreads, color=COLOURS[0], alpha=0.2, linewidth=0)
        choice.axvline(network.lambda_, color=COLOURS[1], linestyle="--")
        scales = {"xscale": "log", "yscale": "log"} if len(errors) > 1 and (errors > 0).all() else {}
        choice.set(xlabel=r"$\lambda$ (dashed: the one used)", ylabel=f"held-out {loss_name(network)}", **scales)
        if scales and penalties.max() < 30 * penalties.min():  # the minor ticks' own labels would overlap
            choice.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            choice.xaxis.set_major_formatter("{x:g}")
            choice.tick_params(axis="x", which="minor", labelbottom=False)
        inputs.barh(range(len(shown)), weights[shown], color=COLOURS[0])
        names = [_shortened(network.variables[axis]) for axis in shown]
        inputs.set_yticks(range(len(shown)), names, parse_math=False, fontfamily="DejaVu Serif", fontsize=7)
        inputs.invert_yaxis()
        inputs.set_xlabel("weight on the input")
