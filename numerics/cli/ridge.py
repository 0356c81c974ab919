"""`derive barron` and `derive network`: the commands for approximating a function by a one-layer network.

Such a network is a sum of ridge functions c·activation(a·x - t), each of which depends on one direction a of the input
x. They are its units, and their number is its width. The command `barron` gives the norms of the function's Fourier
transform that bound the error. `network` builds a network and measures its error, or with several widths or methods,
tabulates the errors. A command's docstring is its help, and it returns its exit status.
"""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import numerics
from derive.errors import InputError, quoted
from numerics.cli import options
from numerics.cli.console import Destination, writing, writing_with_macros
from numerics.cli.preflight import Writes
from numerics.cli.progress import showing_progress
from numerics.cli.streams import say
from numerics.results.giving_up import SPARE_SECONDS, whole_within

if TYPE_CHECKING:
    from numerics.results.layout import TableLayout

_DEFAULT_DIGITS = 15
_DEFAULT_SEEDS = 5

Function = Annotated[str, Argument(metavar='"F"', help="In x1, x2, ... or x, y, z, or with sum and prod over x[i].")]
Dimension = Annotated[str | None, Option(metavar="D", help="A whole number, or d to keep it a symbol.")]
Domain = Annotated[str | None, Option(metavar="LO..HI,...", help="The box: one side for all inputs, or one for each.")]
OnCube = Annotated[bool, Option("--on-cube", help="Use a representation that need only hold on the cube.")]


@writing
def barron(
    destination: Destination,
    function: Function,
    dimension: Dimension = None,
    digits: Annotated[int | None, Option(metavar="N", help="Significant digits: 15, or as many as can be had.")] = None,
    timeout: options.Timeout = None,
    on_cube: OnCube = False,
    domain: Domain = None,
) -> int:
    """Give a function's spectrum, Barron norms and integral representation.

    Example: derive barron "exp(-sum(x[i]^2)/2)" --dimension d
    """
    from numerics.ridge.summaries import write_norms

    with showing_progress():
        asked = _DEFAULT_DIGITS if digits is None else digits
        norms = numerics.barron(function, dimension, asked, timeout=timeout, on_cube=on_cube, domain=domain)
    if destination.format == "json":
        destination.write(norms.to_json())
    else:
        destination.write(write_norms(norms, destination.format))
    # If no digits were asked for, a value with fewer than the default is still an answer.
    if norms.has_all_digits or (digits is None and norms.has_all_values):
        return 0
    say("undecided: some values could not be had to the digits asked for, or within the time limit")
    return options.EXIT_STATUS["undecided"]


@writing_with_macros
def network(
    destination: Destination,
    function: Function,
    activation: Annotated[str, Option(metavar="NAME", help="step, sigmoid, relu or relu2.")] = "relu",
    terms: Annotated[str, Option(metavar="M,...", help="The number of units. Several give a table of errors.")] = "256",
    method: Annotated[
        str | None,
        Option(metavar="NAME,...", help="stratified (the default), iid, grid, equal-weight, sparse or refit."),
    ] = None,
    sparsity: Annotated[
        int | None, Option(metavar="M0", help="For sparse: inputs in each unit; √M by default.")
    ] = None,
    steepness: Annotated[str | None, Option(metavar="T", help="For sigmoid: the inner weights' l1 norm, M.")] = None,
    cells: Annotated[int | None, Option(metavar="Q", help="For grid: cells along each side.")] = None,
    rounded: Annotated[bool, Option("--rounded", help="For grid: round the counts, so that weights are ±1.")] = False,
    dimension: Dimension = None,
    seed: Annotated[int, Option(metavar="S", help="The same seed gives the same network.")] = 0,
    certify: Annotated[bool, Option("--certify", help="Enclose the sup error to 1%.")] = False,
    timeout: Annotated[
        float | None,
        Option(metavar="S", help="Give up as undecided after this many seconds. Without it a proof has 60."),
    ] = None,
    plot: Annotated[
        str | None, Option(metavar="FILE", help="Draw it, in one or two dimensions; or the errors."), Writes("--plot")
    ] = None,
    domain: Domain = None,
    on_cube: OnCube = False,
    polish: Annotated[bool, Option("--polish", help="For refit: also move the directions and thresholds.")] = False,
    seeds: Annotated[
        int | None, Option(metavar="N", help="For a table of errors: networks to average; 5 by default.")
    ] = None,
    onnx: options.Onnx = None,
) -> int:
    """Build a ridge network for a function and measure its error. With -o FILE.json the whole network is saved.

    Example: derive network "sin(3*x1)*cos(x2)" --terms 1024 --certify -o net.json
    """
    from numerics.results.plots import check_plot_path
    from numerics.ridge.networks.plot import check_drawable
    from numerics.ridge.subject import read_subject

    widths = _whole_numbers(terms)
    methods = None if method is None else [name.strip() for name in method.split(",")]
    shared: dict[str, Any] = {
        "sparsity": sparsity,
        "steepness": steepness,
        "cells": cells,
        "rounded": rounded,
        "polish": polish,
        "dimension": dimension,
        "domain": domain,
        "on_cube": on_cube,
    }
    has_several_methods = methods is not None and len(methods) > 1
    is_table_of_errors = len(widths) > 1 or has_several_methods or seeds is not None
    if is_table_of_errors:
        if certify or onnx is not None:
            raise InputError("--certify and --onnx are for one network; give one width and one method")
        if plot is not None:
            check_plot_path(plot)
        with showing_progress():
            count = _DEFAULT_SEEDS if seeds is None else seeds
            table = numerics.error_against_width(
                function, widths, methods, count, activation=activation, seed=seed, timeout=timeout, **shared
            )
        destination.write_any(table.layout, table.to_json)
        if plot is not None:
            table.plot(plot)
        if table.message:
            say(f"undecided: {table.message}")
            return options.EXIT_STATUS["undecided"]
        return 0
    if plot is not None:
        # The function is read early for its number of inputs, so that an impossible plot is refused before the work.
        with whole_within(timeout, SPARE_SECONDS):
            check_drawable(plot, read_subject(function, dimension, domain).dimension)
    with showing_progress():
        net = numerics.network(
            function, activation, widths[0], method, seed, certify=certify, timeout=timeout, **shared
        )
        layout = net.layout()
    write_network(destination, net, layout, plot, onnx)
    if net.message:
        say(f"undecided: {net.message}")
    return options.EXIT_STATUS[net.status]


def write_network(
    destination: Destination, net: "numerics.Network", layout: "TableLayout", plot: str | None, onnx: str | None
) -> None:
    """Write a network, and any plot or ONNX file of it. If it is saved as JSON, its summary `layout` is still shown."""
    destination.write_any(lambda: layout, net.to_json)
    if destination.format == "json" and destination.path is not None:
        Destination("text", None).write_any(lambda: layout, net.to_json)
    if plot is not None:
        net.plot(plot)
    if onnx is not None:
        net.to_onnx(onnx)


def _whole_numbers(text: str) -> list[int]:
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--terms cannot be {quoted(text)}; give a whole number, or several as in 16,64,256") from None
