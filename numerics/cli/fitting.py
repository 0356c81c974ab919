"""`derive fit`, which fits a one-layer network to a table of data, and `derive predict`, which applies a saved one.

The network is a sum of units, each an activation function of one linear combination of the inputs. A "map" in the
options is a transformation of one input before the fit. The fitting itself is in `numerics/ridge/fitting`. A command's
docstring is its help, and it returns its exit status.
"""

import json
import math
from typing import Annotated

from typer import Argument, Option

import numerics
from derive.errors import naming
from numerics.cli import options
from numerics.cli.console import Destination, writing, writing_with_macros
from numerics.cli.preflight import Reads, Writes
from numerics.cli.progress import showing_progress
from numerics.cli.ridge import write_network
from numerics.cli.streams import say
from numerics.results.giving_up import whole_within

DataFile = Annotated[str, Argument(metavar="DATA.csv", help="A table, as text or .xlsx."), Reads("the data file")]
Decimal = Annotated[str | None, Option(metavar="MARK", help=". or , if the file's numbers do not show which.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether the first row holds names, if its cells do not show it.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet: the one that has the columns.")]


@writing_with_macros
def fit(
    destination: Destination,
    data: DataFile,
    response: Annotated[str, Option(metavar="COLUMN", help="The column to predict.")],
    inputs: Annotated[str | None, Option(metavar="A,B,...", help="The columns to predict from: all others.")] = None,
    categories: Annotated[str | None, Option(metavar="A,B,...", help="Read these columns' numbers as levels.")] = None,
    weights: Annotated[
        str | None, Option("--weights", "--sample-weight", metavar="COLUMN", help="The column of the rows' weights.")
    ] = None,
    loss: Annotated[
        str | None, Option(metavar="NAME", help="squared, huber, or logistic, which is the default for two words.")
    ] = None,
    threshold: Annotated[
        str | None, Option(metavar="T", help="Where the Huber loss turns linear: 1.345 deviations of the noise.")
    ] = None,
    activation: Annotated[str, Option(metavar="NAME", help="relu or relu2.")] = "relu",
    penalty: Annotated[str, Option(metavar="NAME", help="l1, or l0 to charge a unit for each input.")] = "l1",
    lambda_: Annotated[str | None, Option("--lambda", metavar="L", help="Its weight: cross-validated.")] = None,
    sparsity: Annotated[int | None, Option(metavar="M0", help="The most inputs that a unit may use.")] = None,
    screen: Annotated[bool, Option(help="Try again without the inputs that only follow noise.")] = True,
    maps: Annotated[bool, Option(help="Choose a map for each input that is skewed or has far values.")] = True,
    seed: Annotated[int, Option(metavar="S", help="The same seed gives the same fit.")] = 0,
    decimal: Decimal = None,
    header: Header = None,
    sheet: Sheet = None,
    plot: Annotated[
        str | None,
        Option(metavar="FILE", help="Draw the held-out errors, and the inputs' weights and maps."),
        Writes("--plot"),
    ] = None,
    onnx: options.Onnx = None,
    timeout: options.Timeout = None,
) -> int:
    """Fit a penalised ridge network to data. With -o FILE.json the whole network is saved.

    Example: derive fit data.csv --response y -o net.json
    """
    if plot is not None:
        from numerics.results.plots import check_plot_path

        check_plot_path(plot)
    with showing_progress():
        net = numerics.fit(
            data,
            response,
            activation,
            penalty,
            _number("lambda", lambda_),
            sparsity,
            seed,
            inputs=None if inputs is None else inputs.split(","),
            categories=() if categories is None else categories.split(","),
            sample_weight=weights,
            loss=loss,
            threshold=_number("threshold", threshold),
            screen=screen,
            maps=maps,
            decimal=decimal,
            header=header,
            sheet=sheet,
            timeout=timeout,
        )
    write_network(destination, net, net.layout(), plot, onnx)
    # The summary on the screen has the notes. It is shown for plain text, and when the network itself goes to a file.
    if destination.path is None:
        is_summary_shown = destination.format == "text"
    else:
        is_summary_shown = destination.format == "json"
    if not is_summary_shown:
        for note in net.notes:
            say(f"note: {note}")
    return 0


def _number(name: str, text: str | None) -> float | None:
    """The option `name` as a float. It may be typed as a formula, such as 1/3."""
    if text is None:
        return None
    from derive.formulas.values import exact_value
    from numerics.support.exact import exact_to_float

    with naming(name):
        return exact_to_float(exact_value(text.strip()))


def _likelier(probability: float | None, first_class: str, second_class: str) -> str | None:
    """The predicted class, from the probability of the second one; or None for a row with no prediction."""
    if probability is None:
        return None
    return second_class if probability > 0.5 else first_class


@writing
def predict(
    destination: Destination,
    network: Annotated[
        str, Argument(metavar="NET.json", help="From derive fit or derive network."), Reads("the network")
    ],
    data: DataFile,
    decimal: Decimal = None,
    header: Header = None,
    sheet: Sheet = None,
    timeout: options.Timeout = None,
) -> int:
    """Give a saved network's prediction for each row of some data. Columns are matched by name.

    Example: derive predict net.json new.csv -o predictions.csv
    """
    from numerics.data.sources import Dialect
    from numerics.results.layout import Cell, TableLayout, plain_headers
    from numerics.results.solution import JSON_VERSION
    from numerics.ridge.fitting.fit import predictions_for

    with showing_progress(), whole_within(timeout):
        net = numerics.load_network(network)
        found = predictions_for(net, data, Dialect(decimal=decimal, header=header, sheet=sheet))
    for note in found.notes:
        say(f"note: {note}")
    values = [None if math.isnan(value) else value for value in found.values.tolist()]
    if found.outside:
        say(f"note: {found.outside:,} of {len(values):,} rows lie outside the network's box, where it extrapolates")
    result = {
        "version": JSON_VERSION,
        "target": net.target,
        "outside": found.outside,
        "predictions": values,
        "missing": values.count(None),
        "notes": found.notes,
    }
    headers = ["prediction"]
    columns = [[Cell.words("NA") if value is None else Cell(f"{value:.12g}") for value in values]]
    if net._is_classifier:  # a prediction is then the probability of the second class
        first_class, second_class = net.classes
        labels = [_likelier(value, first_class, second_class) for value in values]
        result |= {"classes": net.classes, "predicted_classes": labels}
        headers = [f"probability of {second_class}", "class"]
        columns.append([Cell.words("NA" if label is None else label) for label in labels])
    destination.write_any(
        lambda: TableLayout(plain_headers(*headers), tuple(zip(*columns, strict=True)), keys=0),
        lambda: json.dumps(result),
    )
    return 0
