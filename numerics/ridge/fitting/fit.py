"""`fit` and `predict`: a penalised ridge network for a table of data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from derive.errors import InputError, quoted
from numerics.ridge.fitting.data_file import read_data
from numerics.ridge.fitting.validation import check_size, checked_estimator, fitted_network
from numerics.ridge.networks.loading import load_network
from numerics.ridge.networks.network import Network
from numerics.support.float64 import Floats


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
    screen: bool = True,
    decimal: str | None = None,
) -> Network:
    """Fit a network to data by least squares, with Klusowski and Barron's ℓ1 or ℓ0 penalty.

    Args:
        data: The path of a CSV file, or a pandas table.
        response: The column to predict.
        activation: "relu" or "relu2".
        penalty: "l1" for Σ|b|, or "l0" for Σ|b|·‖a‖₀.
        lambda_: The weight of the penalty beside the mean squared error. By default it is cross-validated.
        sparsity: The most inputs that a unit may use.
        seed: Decides the folds and the search.
        inputs: The columns to predict from: by default all the others that hold numbers.
        screen: With λ cross-validated, fit again without the inputs that only follow noise, if that lowers the
            held-out error.
        decimal: The file's decimal mark, "." or ",", if its numbers do not show it.

    Returns:
        A `Network` with its `held_out_error`, `units`, `total_weight`, `inputs_used` and `lambda_`. The optimum is not
        guaranteed.

    Raises:
        InputError: A column is not there, a cell is empty or is no number, or an option cannot be used.

    >>> import pandas as pd
    >>> table = pd.DataFrame({"dose": range(60), "effect": [max(dose - 20, 0) for dose in range(60)]})
    >>> round(fit(table, "effect")(50))
    30
    """
    estimator, inputs = (
        checked_estimator(activation, penalty, sparsity, screen),
        [inputs] if isinstance(inputs, str) else inputs,
    )
    table = read_data(data, [response, *(inputs or ())])
    last = table.position(response)
    columns = table.others(last) if inputs is None else list(dict.fromkeys(map(table.position, inputs)))
    left_out = [k for k in columns if inputs is None and table.is_text(k)]
    columns = [k for k in columns if k not in left_out]
    if not columns or last in columns:
        raise InputError(f"{quoted(response)} needs other columns of numbers as inputs; give some, and leave it out")
    check_size(len(table.cells), len(columns))
    table.refuse_totals()
    values, names = table.numbers([*columns, last], decimal), [table.names[k] for k in columns]
    note = f"Left out for holding no numbers: {', '.join(table.names[k] for k in left_out)}." * bool(left_out)
    return fitted_network(values[:, :-1], values[:, -1], names, table.names[last], estimator, lambda_, seed, note)


def predict(network: Any, data: Any, *, decimal: str | None = None) -> Floats:
    """Evaluate a network on each row of some data. Columns are matched to its inputs by name, and others are ignored.

    Args:
        network: A `Network`, or anything that `load_network` takes.
        data: The path of a CSV file, or a pandas table. An input that the network does not use may be left out.
        decimal: The file's decimal mark, "." or ",", if its numbers do not show it.

    Returns:
        A prediction for each row.

    Raises:
        InputError: A column is not there, or a cell is empty or is no number.

    >>> import pandas as pd
    >>> from numerics import network
    >>> predict(network("|x|"), pd.DataFrame({"label": ["a", "b"], "X": [-0.5, 0.25]})).round(6).tolist()
    [0.5, 0.25]
    """
    own = load_network(network)
    return np.asarray(own(points_for(own, data, decimal)))


def points_for(network: Network, data: Any, decimal: str | None) -> Floats:
    """An input that is not used is put in the middle of its side."""
    is_used = (
        abs(network.inner).sum(axis=0)
        + abs(network.quadratic).sum(axis=0)
        + abs(network.quadratic).sum(axis=1)
        + np.abs(network.linear)
    ) > 0
    table = read_data(data, network.variables)
    axes = np.flatnonzero(is_used) if is_used.any() else [0]
    positions = [table.position(network.variables[axis]) for axis in axes]
    if len(set(positions)) < len(positions):
        raise InputError(f"{table.place}: two inputs differ only in letter case and one is missing; add its column")
    values = table.numbers(positions, decimal)
    points = np.zeros((len(values), len(is_used))) + (0 if network.domain is None else network.domain.mean(axis=1))
    points[:, axes] = values
    return points
