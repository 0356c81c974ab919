"""A built or loaded network, with what was measured about it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from mpmath import mpf

from derive.errors import InputError, quoted
from numerics.results.solution import JSON_VERSION
from numerics.ridge.coefficients import Coefficients
from numerics.support.files import write_file

_DESCRIPTION = ("target", "variables", "activation", "method", "seed", "sparsity")
_MEASURED = ("l2_error", "l2_stderr", "sup_error", "sup_enclosure", "bounds", "constants")
_COEFFICIENTS = ("constant", "linear", "quadratic", "scale", "outer", "inner", "thresholds")


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A NumPy callable: `net(points)` takes the coordinates along the last axis, and `net(x1, x2)` takes them apart.

    Every key of its JSON is an attribute. The errors are measured when first asked for.
    """

    _description: Mapping[str, Any]
    _coefficients: Coefficients
    _measure: Callable[[], Mapping[str, Any]]

    def __call__(self, *coordinates: Any) -> Any:
        dimension = self._coefficients.dimension
        arrays = [np.asarray(values, dtype=np.float64) for values in coordinates]
        if len(arrays) == dimension and (dimension > 1 or arrays[0].ndim < 2 or arrays[0].shape[-1] != 1):
            arrays = [np.stack(np.broadcast_arrays(*arrays), axis=-1)]
        if len(arrays) != 1 or arrays[0].shape[-1:] != (dimension,):
            raise InputError(f"the network takes {dimension} coordinates; pass them along the last axis of one array")
        return self._coefficients.values(arrays[0].reshape(-1, dimension)).reshape(arrays[0].shape[:-1])[()]

    @cached_property
    def _measured(self) -> Mapping[str, Any]:
        return self._measure()

    def __getattr__(self, name: str) -> Any:
        if name in _COEFFICIENTS:
            return getattr(self._coefficients, name)
        if not name.startswith("_") and name in self._description:
            return self._description[name]
        if name in ("l2_error", "l2_stderr", "sup_error"):
            return float(self._measured.get(name) or "nan")
        if name == "sup_enclosure":
            ends = self._measured.get(name)
            return ends and tuple(map(float, ends))
        if name in ("bounds", "constants"):
            return {model: mpf(value, prec=53) for model, value in self._measured.get(name, {}).items()}
        if name in ("status", "message", "boxes"):
            return self._measured.get(name)
        raise AttributeError(f"a network has no attribute {name!r}")

    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""
        return {"version": JSON_VERSION, **self._description, **self._coefficients.to_dict(), **self._measured}

    def to_json(self) -> str:
        lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in self.to_dict().items())
        return "{\n" + ",\n".join(lines) + "\n}\n"

    def save(self, path: str | PathLike[str]) -> None:
        write_file(path, self.to_json())

    def plot(self, path: str | PathLike[str]) -> None:
        """Save the target, the network and the error, in one or two dimensions."""
        from numerics.ridge.networks.plot import plot_network

        plot_network(self, path)

    def __repr__(self) -> str:
        return f"<Network of {len(self.outer)} {self.activation} units for {self.target}>"


def load_network(path: str | PathLike[str]) -> Network:
    """Read a saved network. Nothing in the file is executed.

    Args:
        path: A file from `Network.save` or `derive network -o FILE.json`.

    Returns:
        The `Network`, with the errors that were saved with it.

    Raises:
        InputError: The file cannot be read, or is not a network.

    >>> from numerics import network
    >>> network("cos(x1)", terms=8).save("net.json")
    >>> load_network("net.json").terms
    8
    """
    try:
        saved = json.loads(Path(path).read_bytes())
        if not isinstance(saved, dict) or saved.get("version") != JSON_VERSION:
            raise InputError(f"it is not a network of format version {JSON_VERSION}")
        if not isinstance(saved["variables"], list) or not saved["variables"]:
            raise InputError("'variables' is not a list of names")
        coefficients = Coefficients.from_dict(saved, len(saved["variables"]))
        keys = [*_DESCRIPTION, *(key for key in ("terms", "steepness", "cells", "rounded") if key in saved)]
        description = {key: saved[key] for key in keys}
        measured = {key: value for key, value in saved.items() if key not in ("version", *keys, *_COEFFICIENTS)}
        network = Network(description, coefficients, measured.copy)
        for name in _MEASURED:  # a damaged figure fails here, not at its first use
            getattr(network, name)
    except (OSError, ValueError, TypeError, AttributeError, KeyError, OverflowError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else getattr(error, "strerror", None) or error
        raise InputError(f"cannot load {quoted(path, 200)}: {cause}; pass a file written by derive network") from error
    return network
