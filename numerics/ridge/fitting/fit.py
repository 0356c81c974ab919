"""`fit` and `predict`: a penalised network with one hidden layer, for a table of data.

The network is a linear function plus Σ b·activation(a·x - t) with ‖a‖₁ = 1, on inputs mapped onto the cube [-1, 1]^d.
It minimises the mean loss plus λ times a penalty on the weights b. This module reads the table and matches its columns,
and `fitted_network` does the fitting. The table is read before the fitting code is imported, so that a file that cannot
be used is refused at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from derive.errors import InputError, quoted
from numerics.data.cells import Numbers
from numerics.data.new_rows import read_points
from numerics.data.reading import TrainingData, read_data
from numerics.data.sources import Dialect
from numerics.data.spelling import listed, text_of
from numerics.data.variables import Column, Kind, column_weights, owners
from numerics.results.giving_up import whole_within
from numerics.ridge.maps import is_outside

if TYPE_CHECKING:
    from numerics.ridge.networks.network import Network


def fit(
    data: Any,
    response: str,
    activation: str = "relu",
    penalty: str = "l1",
    lambda_: float | None = None,
    sparsity: int | None = None,
    seed: int = 0,
    *,
    inputs: Sequence[str] | None = None,
    categories: Sequence[str] = (),
    sample_weight: Any = None,
    loss: str | None = None,
    threshold: float | None = None,
    screen: bool = True,
    maps: bool = True,
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    timeout: float | None = None,
) -> Network:
    """Fit a network to data, with Klusowski and Barron's ℓ1 or ℓ0 penalty.

    Args:
        data: The path of a CSV file or an .xlsx workbook, or a pandas table.
        response: The column to predict. With no header, columns are numbered from 1.
        activation: "relu" or "relu2".
        penalty: "l1" for Σ|b|, or "l0" for Σ|b|·‖a‖₀.
        lambda_: The weight of the penalty beside the mean loss. By default it is cross-validated.
        sparsity: The most inputs that a unit may use.
        seed: Decides the folds and the search.
        inputs: The columns to predict from: by default all the others that hold numbers or a few levels.
        categories: Columns to read as levels although they hold numbers, or have many levels.
        sample_weight: The name of a column of weights, or a weight for each row.
        loss: "squared", "huber" or "logistic". By default it is logistic for a response of two words, and otherwise
            squared.
        threshold: The residual at which the Huber loss turns linear. By default 1.345 deviations of the noise.
        screen: With λ cross-validated, fit again without the inputs that only follow noise, if that lowers the
            held-out error.
        maps: Choose a monotone map for each input that is skewed or has far values.
        decimal: The file's decimal mark, "." or ",", if its numbers do not show it.
        header: Whether the file's first row holds names, if its cells do not show it.
        sheet: The workbook's sheet: by default the one that has the columns.
        timeout: Seconds after which to give up as undecided.

    Returns:
        A `Network` with its `held_out_error`, `units`, `total_weight`, `inputs_used` and `lambda_`. Its `notes` name
        the rows and columns that were left out. The optimum is not guaranteed.

    Raises:
        InputError: A column is not there, a cell cannot be read, too many are empty, or an option cannot be used.
        Undecided: The time ran out.

    >>> import pandas as pd
    >>> table = pd.DataFrame({"dose": range(60), "effect": [max(dose - 20, 0) for dose in range(60)]})
    >>> round(fit(table, "effect")(50))
    30
    """
    with whole_within(timeout):
        table = read_data(
            data,
            text_of(response),
            None if inputs is None else _names(inputs),
            weights=_weights(sample_weight, data),
            categories=_names(categories),
            dialect=Dialect(decimal=decimal, header=header, sheet=sheet),
        )
        if loss is None:
            loss = "logistic" if table.response.kind is Kind.CATEGORY else "squared"
        table = _for_loss(table, loss)

        from numerics.ridge.fitting.options import Options
        from numerics.ridge.fitting.sample import WeightedRows
        from numerics.ridge.fitting.training import fitted_network

        options = Options(
            activation=activation,
            penalty=penalty,
            lambda_=lambda_,
            sparsity=sparsity,
            screen=screen,
            maps=maps,
            loss=loss,
            threshold=threshold,
            seed=seed,
        )
        record: dict[str, Any] = {
            "rows_left_out": table.rows_left_out,
            "columns_left_out": table.columns_left_out,
            "numbered": table.numbered,
            "decimal": table.decimal,
        }
        if loss == "logistic":
            record["classes"] = list(table.response.levels)
        sample = WeightedRows(table.points, table.responses, table.weights)
        return fitted_network(sample, table.columns, table.response.name, options, record=record, notes=table.notes)


def _names(given: Any) -> list[str]:
    """One column's name or several, as a list of text."""
    if isinstance(given, str | int):
        given = [given]
    return list(map(text_of, given))


def _weights(given: Any, data: Any) -> str | Numbers | None:
    """The argument `sample_weight` as a column's name, an array or None."""
    if given is None or isinstance(given, str):
        return given
    are_labelled = hasattr(given, "iloc") and hasattr(data, "iloc") and len(given) == len(data)
    if are_labelled and not given.index.equals(data.index) and set(given.index) == set(data.index):
        cause = "sample_weight has the table's row labels in another order"
        raise InputError(f"{cause}; make it a column of the table to go by label, or an array to go by position")
    try:
        return np.array(given, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight does not hold numbers; name a column, or give a number for each row") from None


def _for_loss(table: TrainingData, loss: str) -> TrainingData:
    """The table with a response that suits the loss: two levels for the logistic loss, and numbers for the others."""
    name = quoted(table.response.name)
    if loss == "logistic" and table.response.kind is not Kind.CATEGORY:
        values, places = np.unique(table.responses, return_inverse=True)
        response = Column(table.response.name, Kind.CATEGORY, tuple(str(text_of(x)) for x in values.tolist()))
        table = replace(table, response=response, responses=places.astype(np.float64))
    levels = table.response.levels
    if loss == "logistic" and len(levels) == 1:
        cause = f"the complete rows that have weight are all of one class of {name}, {quoted(levels[0])}"
        raise InputError(f"{cause}; give rows of two classes")
    if loss == "logistic" and len(levels) != 2:
        cause = f"the response {name} has the values {listed(levels, 6)}"
        raise InputError(f"{cause}; a fit needs two classes, or numbers with the squared or the Huber loss")
    if loss in ("squared", "huber") and levels not in ((), ("false", "true")):
        raise InputError(f"the response {name} has the levels {listed(levels, 6)}; the {loss} loss needs numbers")
    return table


def predict(
    network: Any,
    data: Any,
    *,
    decimal: str | None = None,
    header: bool | None = None,
    sheet: str | None = None,
    timeout: float | None = None,
) -> Numbers:
    """Evaluate a network on each row of some data. Columns are matched to its inputs by name, and others are ignored.

    Args:
        network: A `Network`, or anything that `load_network` takes.
        data: The path of a CSV file or a workbook, or a pandas table. An input that is not used may be left out.
        decimal: The file's decimal mark, "." or ",", if its numbers do not show it.
        header: Whether the file's first row holds names, if its cells do not show it.
        sheet: The workbook's sheet: by default the one that has the columns.
        timeout: Seconds after which to give up as undecided.

    Returns:
        A prediction for each row, which for a classifier is the probability of its second class. It is nan for a row
        with a missing value. A warning names such rows, and any that are no samples and were left out.

    Raises:
        InputError: A column is not there, a cell cannot be read, no row is complete, or a level or a unit is new.
        Undecided: The time ran out.

    >>> import pandas as pd
    >>> from numerics import network
    >>> predict(network("|x|"), pd.DataFrame({"label": ["a", "b"], "X": [-0.5, 0.25]})).round(6).tolist()
    [0.5, 0.25]
    """
    from derive.formulas.spelling import say_how_read
    from numerics.ridge.networks.loading import load_network

    with whole_within(timeout):
        found = predictions_for(load_network(network), data, Dialect(decimal=decimal, header=header, sheet=sheet))
    for note in found.notes:
        say_how_read(note)
    return found.values


class Predictions(NamedTuple):
    """A prediction for each row, the number of rows `outside` the network's domain, and notes on the reading."""

    values: Numbers
    outside: int
    notes: list[str]


def predictions_for(network: Network, data: Any, dialect: Dialect) -> Predictions:
    """The network's predictions for a file or a table. An input that it does not use is set to its mid-range."""
    columns = network._columns
    is_needed = column_weights(columns, network._coefficients.input_weights()) > 0
    if not is_needed.any():  # a constant network still reads one column, which gives the rows
        is_needed[0] = True
    widths = network._widths
    if dialect.header is False and "0" in (network.target, *(column.name for column in columns)):
        cause = "the columns of the fit were numbered from 0, but those of a file with no header are numbered from 1"
        raise InputError(f"{cause}; give the file the header of the fit")
    table = read_points(
        data,
        columns,
        is_needed.tolist(),
        dialect,
        widths=widths,
        ranges=network._fitted_ranges,
        decimal_of_fit=getattr(network, "decimal", "."),
    )
    if network.domain is None:
        domain = np.tile([-1.0, 1.0], (len(network.variables), 1))
    else:
        domain = network.domain
    points = np.where(is_needed[owners(columns)], table.points[table.is_complete], domain.mean(axis=1))
    values = np.full(len(table.points), np.nan)
    values[table.is_complete] = network(points)
    return Predictions(values, int(is_outside(points, domain).any(axis=1).sum()), table.notes)
