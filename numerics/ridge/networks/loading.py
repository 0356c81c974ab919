"""`load_network`: reading a network with one hidden layer from its JSON file, or taking one from scikit-learn.

The network is a polynomial of degree at most 2 plus scale·Σ outer·activation(inner·x - threshold), with one term for
each hidden unit. `derive network` builds one to approximate a formula, and `derive fit` fits one to data. Loading it
again lets a user predict with it, or export it, without building it again.

A file holds those coefficients, a description of how the network was made, and any measured errors. All are checked on
loading, so that a damaged file gives one clear error. An `MLPRegressor` is converted to the same form, so that its
error can be proved or it can be saved.
"""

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

# Every file must have these keys besides its coefficients. "target" is the formula or the response that the network
# stands for, "variables" names its inputs, and "sparsity" is the most inputs that one unit may use.
_NEEDED = ("target", "variables", "activation", "method", "seed", "sparsity")
# These keys have the measurements, such as the errors.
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
    own = getattr(path, "network_", path)  # a fitted NetworkRegressor or NetworkClassifier keeps its network there
    if isinstance(own, Network):
        return own
    if not isinstance(path, str | PathLike):
        return _from_perceptron(path)
    try:
        return _from_json(json.loads(Path(path).read_bytes()))
    except (OSError, ValueError, TypeError, AttributeError, KeyError, OverflowError, RecursionError) as error:
        if isinstance(error, KeyError):
            cause: object = f"it has no {error}"
        else:
            cause = getattr(error, "strerror", None) or error
        remedy = "pass a file written by derive network or derive fit"
        raise InputError(f"cannot load {quoted(path, 200)}: {cause}; {remedy}") from error


def _from_json(saved: Any) -> Network:
    """The network in a parsed file. The messages here continue the sentence "cannot load FILE: "."""
    if not isinstance(saved, dict) or saved.get("version") != version_of(saved):
        raise InputError(f"it is not a network of format version {JSON_VERSION} to {MAPPED_VERSION}")
    names = saved["variables"]
    if not isinstance(names, list) or not names or not all(isinstance(name, str) for name in names):
        raise InputError("'variables' is not a list of names")
    coefficients = Coefficients.from_dict(saved, len(names))
    # "maps" and "reach" say how a fit transforms its inputs, and so belong with the coefficients.
    others = {key: saved[key] for key in (*_NEEDED, *saved) if key not in ("version", "maps", "reach", *COEFFICIENTS)}
    measured = {key: value for key, value in others.items() if key in _MEASURED}
    description = {key: value for key, value in others.items() if key not in _MEASURED}
    # The third argument is a function that gives the measurements. Here it only returns the saved ones.
    network = Network(description, coefficients, measured.copy)
    for name in _MEASURED:  # a damaged number fails here, not at its first use
        getattr(network, name)
    if variable_names(network._columns) != names:
        raise InputError("'columns' does not give its variables")
    if saved.get("loss", "squared") not in LOSSES:
        raise InputError("its loss is unknown")
    if network._is_classifier and len(saved["classes"]) != 2:
        raise InputError("'classes' does not name two classes")
    return network


def _from_perceptron(model: Any) -> Network:
    """The network that computes the same function as a fitted `MLPRegressor` with one hidden layer."""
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
    outer = outer.ravel()
    constant = float(last[0])
    linear = np.zeros(len(inner))
    if model.activation == "tanh":  # tanh(z) is 2·sigmoid(2z) - 1
        constant = constant - float(outer.sum())
        inner = 2 * inner
        offsets = 2 * offsets
        outer = 2 * outer
    elif model.activation == "identity":  # the whole network is linear
        linear = inner @ outer
        constant = constant + float(offsets @ outer)
        outer = 0 * outer
    activation = "sigmoid" if model.activation in ("tanh", "logistic") else "relu"
    size = len(inner)
    coefficients = Coefficients(
        activation, constant, linear, sparse.csr_array((size, size)), 1.0, outer, sparse.csr_array(inner.T), -offsets
    )
    names = list(map(str, getattr(model, "feature_names_in_", [f"x{number + 1}" for number in range(size)])))
    description = dict.fromkeys(_NEEDED) | {"variables": names, "activation": activation, "method": "MLPRegressor"}
    return Network(description | {"terms": len(outer), "units": len(outer)}, coefficients, dict)
