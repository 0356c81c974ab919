"""`load_network`: a network from its file, or from scikit-learn."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from derive.barron.losses import LOSSES
from derive.errors import InputError, quoted
from numerics.data.variables import variable_names
from numerics.results.solution import JSON_VERSION
from numerics.ridge.coefficients import Coefficients
from numerics.ridge.networks.network import Network
from numerics.ridge.networks.record import COEFFICIENTS, FIGURES, MAPPED_VERSION, version_of

_NEEDED = ("target", "variables", "activation", "method", "seed", "sparsity")
_MEASURED = (*FIGURES, "sup_enclosure", "bounds", "constants", "status", "message", "boxes")


def load_network(path: Any) -> Network:
    """Read a saved network, or take over one from scikit-learn. Nothing in a file is executed.

    Args:
        path: A file from `Network.save` or from `-o FILE.json`; or a fitted `MLPRegressor` with one hidden layer, or a
            fitted `NetworkRegressor` or `NetworkClassifier`.

    Returns:
        The `Network`, with any errors that were saved with it.

    Raises:
        InputError: The file cannot be read, or is not a network.

    >>> from numerics import network
    >>> network("cos(x1)", terms=8).save("net.json")
    >>> load_network("net.json").terms
    8
    """
    if isinstance(own := getattr(path, "network_", path), Network):
        return own
    if not isinstance(path, str | PathLike):
        return _from_perceptron(path)
    try:
        saved = json.loads(Path(path).read_bytes())
        if not isinstance(saved, dict) or saved.get("version") != version_of(saved):
            raise InputError(f"it is not a network of format version {JSON_VERSION} to {MAPPED_VERSION}")
        names = saved["variables"]
        if not isinstance(names, list) or not names or not all(isinstance(name, str) for name in names):
            raise InputError("'variables' is not a list of names")
        coefficients = Coefficients.from_dict(saved, len(names))
        others = {
            key: saved[key] for key in (*_NEEDED, *saved) if key not in ("version", "maps", "reach", *COEFFICIENTS)
        }
        measured = {key: value for key, value in others.items() if key in _MEASURED}
        network = Network({key: others[key] for key in others if key not in measured}, coefficients, measured.copy)
        for name in _MEASURED:  # a damaged figure fails here, not at its first use
            getattr(network, name)
        if variable_names(network._columns) != names:
            raise InputError("'columns' does not give its variables")
        if saved.get("loss", "squared") not in LOSSES:
            raise InputError("its loss is unknown")
        if network._is_classifier and len(saved["classes"]) != 2:
            raise InputError("'classes' does not name two classes")
    except (OSError, ValueError, TypeError, AttributeError, KeyError, OverflowError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else getattr(error, "strerror", None) or error
        remedy = "pass a file written by derive network or derive fit"
        raise InputError(f"cannot load {quoted(path, 200)}: {cause}; {remedy}") from error
    return network


def _from_perceptron(model: Any) -> Network:
    """tanh(z) is 2·sigmoid(2z) - 1."""
    from sklearn.neural_network import MLPRegressor

    if not isinstance(model, MLPRegressor) or not hasattr(model, "coefs_"):
        raise InputError(f"this {type(model).__name__} is no network; pass a path, or a fitted MLPRegressor on its own")
    if len(model.coefs_) != 2 or model.n_outputs_ != 1 or model.out_activation_ != "identity":
        raise InputError(
            "a ridge network has one hidden layer and one linear output; fit an MLPRegressor of that shape"
        )
    inner, outer, offsets, last = (np.array(each, dtype=np.float64) for each in (*model.coefs_, *model.intercepts_))
    if not all(np.isfinite(each).all() for each in (inner, outer, offsets, last)):
        raise InputError("the MLPRegressor has weights that are not finite; fit it again")
    outer, constant, linear = outer.ravel(), float(last[0]), np.zeros(len(inner))
    if model.activation == "tanh":
        inner, offsets, outer, constant = 2 * inner, 2 * offsets, 2 * outer, constant - float(outer.sum())
    elif model.activation == "identity":
        linear, constant, outer = inner @ outer, constant + float(offsets @ outer), 0 * outer
    activation, size = "sigmoid" if model.activation in ("tanh", "logistic") else "relu", len(inner)
    coefficients = Coefficients(
        activation, constant, linear, sparse.csr_array((size, size)), 1.0, outer, sparse.csr_array(inner.T), -offsets
    )
    names = list(map(str, getattr(model, "feature_names_in_", [f"x{number + 1}" for number in range(size)])))
    description = dict.fromkeys(_NEEDED) | {"variables": names, "activation": activation, "method": "MLPRegressor"}
    return Network(description | {"terms": len(outer), "units": len(outer)}, coefficients, dict)
