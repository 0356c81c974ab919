"""The commands that fit a network to data and use it."""

import json
from typing import Annotated

from typer import Argument, Option

import numerics
from numerics.cli import options
from numerics.cli.console import Destination, quoting, say, writing
from numerics.cli.preflight import Reads, Writes
from numerics.cli.progress import showing_progress
from numerics.cli.ridge import write_network

DataFile = Annotated[str, Argument(metavar="DATA.csv", help="A table with a header."), Reads("the data file")]
Decimal = Annotated[str | None, Option(metavar="MARK", help=". or , if the file's numbers do not show which.")]


@quoting
def fit(
    destination: Destination,
    data: DataFile,
    response: Annotated[str, Option(metavar="COLUMN", help="The column to predict.")],
    inputs: Annotated[str | None, Option(metavar="A,B,...", help="The columns to predict from: all others.")] = None,
    activation: Annotated[str, Option(metavar="NAME", help="relu or relu2.")] = "relu",
    penalty: Annotated[str, Option(metavar="NAME", help="l1, or l0 to charge a unit for each input.")] = "l1",
    lambda_: Annotated[str | None, Option("--lambda", metavar="L", help="Its weight: cross-validated.")] = None,
    sparsity: Annotated[int | None, Option(metavar="M0", help="The most inputs that a unit may use.")] = None,
    screen: Annotated[bool, Option(help="Try again without the inputs that only follow noise.")] = True,
    seed: Annotated[int, Option(metavar="S", help="The same seed gives the same fit.")] = 0,
    decimal: Decimal = None,
    plot: Annotated[
        str | None, Option(metavar="FILE", help="Draw the held-out errors and the inputs' weights."), Writes("--plot")
    ] = None,
    onnx: options.Onnx = None,
) -> int:
    """Fit a penalised ridge network to data. With -o FILE.json the whole network is saved.

    Example: derive fit data.csv --response y -o net.json
    """
    from derive.errors import naming
    from derive.formulas.values import exact_value
    from numerics.results.plots import check_plot_path
    from numerics.support.exact import exact_to_float

    if plot is not None:
        check_plot_path(plot)
    with naming("lambda"):
        weight = None if lambda_ is None else exact_to_float(exact_value(lambda_.strip()))
    names = None if inputs is None else [name.strip() for name in inputs.split(",")]
    with showing_progress():
        net = numerics.fit(
            data, response, activation, penalty, weight, sparsity, seed, inputs=names, screen=screen, decimal=decimal
        )
    write_network(destination, net, net.layout(), plot, onnx)
    return 0


@writing
def predict(
    destination: Destination,
    network: Annotated[
        str, Argument(metavar="NET.json", help="From derive fit or derive network."), Reads("the network")
    ],
    data: DataFile,
    decimal: Decimal = None,
) -> int:
    """Give a saved network's prediction for each row of some data. Columns are matched by name.

    Example: derive predict net.json new.csv -o predictions.csv
    """
    from numerics.results.layout import Cell, TableLayout, plain_headers
    from numerics.results.solution import JSON_VERSION
    from numerics.ridge.coefficients import onto_cube
    from numerics.ridge.fitting.fit import points_for

    net = numerics.load_network(network)
    with showing_progress():
        points = points_for(net, data, decimal)
    values, outside = net(points).tolist(), int((abs(onto_cube(points, net.domain)) > 1 + 1e-12).any(axis=1).sum())
    if outside:
        say(f"note: {outside:,} of {len(values):,} rows lie outside the network's box, where it extrapolates")
    destination.write_any(
        lambda: TableLayout(plain_headers("prediction"), tuple((Cell(f"{value:.12g}"),) for value in values), keys=0),
        lambda: json.dumps({"version": JSON_VERSION, "target": net.target, "outside": outside, "predictions": values}),
    )
    return 0
