"""The figures of `Network.plot`, which show a user how well a network with one hidden layer does, and what it uses.

The network is a polynomial plus Σ b·activation(a·x - t), with its box of inputs (`domain`) mapped onto the cube
[-1, 1]^d. One that was built to approximate a target function is drawn beside that target and their difference, in one
or two dimensions.

A network fitted to data, with the penalty λ on the sizes of the b, has no target to draw. Its figure shows the
cross-validated (held-out) error at each λ that was tried, and the weight on each input: the sum of the absolute
coefficients through which that input acts. It also shows any input that is mapped onto the cube by a monotone curve,
and not just scaled.
"""

from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from derive.errors import InputError
from derive.formulas.printing import latex_name
from numerics.results.figures import COLOURS
from numerics.results.plots import check_plot_path, draw_curve, panels
from numerics.ridge.networks.record import NetworkRecord
from numerics.ridge.networks.summaries import loss_name
from numerics.ridge.subject import PYTHON_FUNCTION, read_subject
from numerics.support.float64 import Floats

_MOST_INPUTS_SHOWN = 12
_MOST_MAPS_SHOWN = 4
_MOST_LETTERS = 30


class _Comparison(NamedTuple):
    """The target's and the network's values on a grid over the box, whose `ends` have a row for each axis."""

    truth: Floats
    fitted: Floats
    ends: Floats
    labels: list[str]
    points_per_side: int


def check_drawable(path: str | PathLike[str], dimension: Any) -> None:
    """Raise `InputError` unless a network of that dimension can be drawn beside its target, in that file."""
    check_plot_path(path)
    if dimension not in (1, 2):
        raise InputError(f"a network can be drawn in one or two dimensions, not {dimension}; leave out the plot")


def plot_network(network: NetworkRecord, path: str | PathLike[str]) -> None:
    """Save the network's figure in the file `path`.

    The attribute `network.path` is something else: the penalties λ that were tried. Only a fit to data has it.
    """
    if hasattr(network, "path"):
        _plot_fit(network, path)
        return
    dimension = len(network.variables)
    check_drawable(path, dimension)
    if network.domain is None:
        ends = np.tile([-1.0, 1.0], (dimension, 1))
    else:
        ends = network.domain
    # `_subject` is the target function with its box. A network from a file lacks it, and has only the target's text.
    if network._subject is None and (network.target or PYTHON_FUNCTION).startswith(PYTHON_FUNCTION):
        raise InputError("this network was saved without a formula for its target, so there is none to draw it beside")
    target = (network._subject or read_subject(network.target, dimension, ends.tolist())).values
    labels = [f"${latex_name(name)}$" for name in network.variables]
    side = np.linspace(-1, 1, 2001 if dimension == 1 else 241)
    points = np.column_stack([axis.ravel() for axis in np.meshgrid(*[side] * dimension)])
    comparison = _Comparison(target(points), network._coefficients.values(points), ends, labels, len(side))
    if dimension == 1:
        _plot_curves(comparison, path)
    else:
        _plot_heat_maps(comparison, path)


def _plot_curves(comparison: _Comparison, path: str | PathLike[str]) -> None:
    truth, fitted, ends, (label,), points_per_side = comparison
    ((lower, upper),) = ends
    side = np.linspace(lower, upper, points_per_side)
    with panels(path, 2, height=2.5) as (values, errors):
        draw_curve(values, side, truth, 0, "target")
        draw_curve(values, side, fitted, 1, "network")
        draw_curve(errors, side, truth - fitted, 0)
        values.set(xlabel=label, ylabel="value")
        errors.set(xlabel=label, ylabel="target $-$ network")


def _plot_heat_maps(comparison: _Comparison, path: str | PathLike[str]) -> None:
    """The target and the network on one colour scale, and their difference on another."""
    truth, fitted, ends, (xlabel, ylabel), points_per_side = comparison
    shared = {"cmap": "viridis", "vmin": min(truth.min(), fitted.min()), "vmax": max(truth.max(), fitted.max())}
    reach = np.abs(truth - fitted).max() or 1.0
    views: tuple[tuple[str, Any, dict[str, Any]], ...] = (
        ("target", truth, shared),
        ("network", fitted, shared),
        ("target $-$ network", truth - fitted, {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach}),
    )
    left, right, bottom, top = ends.ravel()
    extent = (left, right, bottom, top)
    with panels(path, 3, 7.5, 2.2) as axes:
        for panel, (title, heights, colours) in zip(axes, views, strict=True):
            rows = heights.reshape(points_per_side, -1)
            image = panel.imshow(rows, origin="lower", extent=extent, aspect="auto", **colours)
            panel.figure.colorbar(image, ax=panel, shrink=0.8)
            panel.set(title=title, xlabel=xlabel, ylabel=ylabel, box_aspect=1)
            panel.grid(visible=False)


def _shortened(name: str) -> str:
    """A long name loses its middle, since its end may be a category's level."""
    name = " ".join(name.split())
    half = _MOST_LETTERS // 2
    if len(name) <= _MOST_LETTERS:
        return name
    return f"{name[: half - 1]}…{name[-half:]}"


def _plot_fit(network: NetworkRecord, path: str | PathLike[str]) -> None:
    """The held-out error against λ, the inputs with the most weight, and the curved maps among those."""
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
        _draw_penalty_path(choice, network)
        inputs.barh(range(len(shown)), weights[shown], color=COLOURS[0])
        names = [_shortened(network.variables[axis]) for axis in shown]
        inputs.set_yticks(range(len(shown)), names, parse_math=False, fontfamily="DejaVu Serif", fontsize=7)
        inputs.invert_yaxis()
        inputs.set_xlabel("weight on the input")


def _draw_penalty_path(panel: Any, network: NetworkRecord) -> None:
    """The held-out error at each λ, in a band of one standard error, with the chosen λ marked."""
    from matplotlib.ticker import LogLocator

    penalties = np.array([step["lambda"] for step in network.path])
    errors = np.array([step["error"] for step in network.path])
    spreads = np.array([step["stderr"] for step in network.path])
    draw_curve(panel, penalties, errors, 0)
    panel.fill_between(penalties, errors - spreads, errors + spreads, color=COLOURS[0], alpha=0.2, linewidth=0)
    panel.axvline(network.lambda_, color=COLOURS[1], linestyle="--")
    is_logarithmic = len(errors) > 1 and (errors > 0).all()
    scales = {"xscale": "log", "yscale": "log"} if is_logarithmic else {}
    panel.set(xlabel=r"$\lambda$ (dashed: the one used)", ylabel=f"held-out {loss_name(network)}", **scales)
    if is_logarithmic and penalties.max() < 30 * penalties.min():  # the minor ticks' own labels would overlap
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        panel.xaxis.set_major_formatter("{x:g}")
        panel.tick_params(axis="x", which="minor", labelbottom=False)
