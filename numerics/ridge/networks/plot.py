"""A network beside its target."""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from derive.barron.target import read_target
from derive.errors import InputError
from derive.formulas.printing import latex_name
from numerics.results.plots import check_plot_path, draw_curve, panels
from numerics.ridge.networks.targets import target_function

if TYPE_CHECKING:
    from numerics.ridge.networks.network import Network


def check_drawable(path: str | PathLike[str], dimension: Any) -> None:
    check_plot_path(path)
    if dimension not in (1, 2):
        raise InputError(f"a network can be drawn in one or two dimensions, not {dimension}; leave out the plot")


def plot_network(network: Network, path: str | PathLike[str]) -> None:
    dimension = len(network.variables)
    check_drawable(path, dimension)
    target = target_function(read_target(network.target, dimension))
    labels = [f"${latex_name(name)}$" for name in network.variables]
    side = np.linspace(-1, 1, 2001 if dimension == 1 else 241)
    points = np.column_stack([axis.ravel() for axis in np.meshgrid(*[side] * dimension)])
    truth, fitted = target(points), network._coefficients.values(points)
    if dimension == 1:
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
            image = panel.imshow(heights.reshape(len(side), -1), origin="lower", extent=(-1, 1, -1, 1), **colours)
            panel.figure.colorbar(image, ax=panel, shrink=0.8)
            panel.set(title=title, xlabel=labels[0], ylabel=labels[1], xticks=(-1, 0, 1), yticks=(-1, 0, 1))
            panel.grid(visible=False)
