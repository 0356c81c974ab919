"""The commands for ridge-function approximation."""

from typing import Annotated

from typer import Argument, Option

import derive
import numerics
from numerics.cli import options
from numerics.cli.console import Destination, say, writing
from numerics.cli.progress import showing_progress

Function = Annotated[str, Argument(metavar='"F"', help="In x1, x2, ... or x, y, z, or with sum and prod over x[i].")]
Dimension = Annotated[str | None, Option(metavar="D", help="A whole number, or d to keep it a symbol.")]


@writing
def barron(
    destination: Destination,
    function: Function,
    dimension: Dimension = None,
    digits: Annotated[int | None, Option(metavar="N", help="Significant digits: 15, or as many as can be had.")] = None,
    timeout: options.Timeout = None,
) -> int:
    """Give a function's spectrum, Barron norms and integral representation.

    Example: derive barron "exp(-sum(x[i]^2)/2)" --dimension d
    """
    from numerics.ridge.summaries import write_norms

    with showing_progress():
        norms = numerics.barron(function, dimension, 15 if digits is None else digits, timeout=timeout)
    destination.write(norms.to_json() if destination.format == "json" else write_norms(norms, destination.format))
    if norms.has_all_digits or (digits is None and norms.has_all_values):
        return 0
    say("undecided: some values could not be had to the digits asked for, or within the time limit")
    return options.EXIT_STATUS["undecided"]


@writing
def network(
    destination: Destination,
    function: Function,
    activation: Annotated[str, Option(metavar="NAME", help="step, sigmoid, relu or relu2.")] = "relu",
    terms: Annotated[int, Option(metavar="M", help="The number of units.")] = 256,
    method: Annotated[
        str | None, Option(metavar="NAME", help="stratified (the default), iid, grid, equal-weight, sparse or refit.")
    ] = None,
    sparsity: Annotated[int | None, Option(metavar="M0", help="For sparse: inner weights a unit, √M.")] = None,
    steepness: Annotated[str | None, Option(metavar="T", help="For sigmoid: the inner weights' l1 norm, M.")] = None,
    cells: Annotated[int | None, Option(metavar="Q", help="For grid: cells along each side.")] = None,
    rounded: Annotated[bool, Option("--rounded", help="For grid: round the counts, so that weights are ±1.")] = False,
    dimension: Dimension = None,
    seed: Annotated[int, Option(metavar="S", help="The same seed gives the same network.")] = 0,
    certify: Annotated[bool, Option("--certify", help="Enclose the sup error to 1%.")] = False,
    timeout: Annotated[float | None, Option(metavar="S", help="Seconds for the proof: 60.")] = None,
    plot: Annotated[str | None, Option(metavar="FILE", help="Draw it, in one or two dimensions.")] = None,
) -> int:
    """Build a ridge network for a function and measure its error. With -o FILE.json the whole network is saved.

    Example: derive network "sin(3*x1)*cos(x2)" --terms 1024 --certify -o net.json
    """
    from numerics.ridge.networks.plot import check_drawable
    from numerics.ridge.summaries import network_layout

    spectrum = derive.spectrum(function, dimension)
    if plot is not None:
        check_drawable(plot, spectrum.target.dimension)
    with showing_progress():
        net = numerics.network(
            spectrum, activation, terms, method, seed,
            sparsity=sparsity, steepness=steepness, cells=cells, rounded=rounded, certify=certify, timeout=timeout,
        )  # fmt: skip
        layout = network_layout(net)
    destination.write_any(lambda: layout, net.to_json)
    if destination.format == "json" and destination.path is not None:
        Destination("text", None).write_any(lambda: layout, net.to_json)
    if plot is not None:
        net.plot(plot)
    if net.message:
        say(f"undecided: {net.message}")
    return options.EXIT_STATUS[net.status]
