"""The stored contents of a network with one hidden layer, and their form as JSON, so that it can be saved and reused.

The network approximates a target function, or was fitted to data. With its box of inputs (the "domain") mapped onto the
cube [-1, 1]^d, it is the function

    constant + linear·x + xᵀ·quadratic·x + scale·Σ outer·activation(inner·x - thresholds),

where each term of the sum is a unit. Its file has three groups of keys: a description of how it was made, these
coefficients, and what was measured about it, such as its L2 and sup errors or its cross-validated (held-out) error.
`NetworkRecord` holds the three and offers every key as an attribute. The public `Network` extends it with evaluation,
and the summaries and plots need only the record.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mpmath import mpf

from numerics.data.variables import Column
from numerics.results.solution import JSON_VERSION
from numerics.ridge.coefficients import Coefficients
from numerics.ridge.subject import Subject
from numerics.support.decimals import Direction, significant

BOXED_VERSION = 2
"""The format version of a file whose inputs lie in a box, the "domain". A reader of version 1 would assume [-1, 1]."""
MAPPED_VERSION = 3
"""The version of a file whose inputs are clipped or bent by "maps". A reader of version 2 would only scale them."""

# This note is printed with every network that was fitted to data.
CAVEAT = "The search for directions is local, so the optimum is not guaranteed."

COEFFICIENTS = ("constant", "linear", "quadratic", "scale", "outer", "inner", "thresholds", "domain")
# Measurements that are stored as text, with only their meaningful digits, and are read as floats.
FIGURES = (
    "l2_error",
    "l2_stderr",
    "sup_error",
    "residual",
    "held_out_error",
    "held_out_stderr",
    "held_out_misclassified",
)


def version_of(saved: Mapping[str, Any]) -> int:
    """The earliest format that can hold these coefficients."""
    if "domain" not in saved:
        return JSON_VERSION
    return MAPPED_VERSION if "maps" in saved else BOXED_VERSION


def written(value: float, digits: int, direction: Direction = "nearest") -> str:
    """A float as text with that many significant digits, rounded in that direction."""
    return significant(mpf(value, prec=53), digits, direction)


@dataclass(frozen=True, eq=False, repr=False)
class NetworkRecord:
    """The contents of a network's file, with every key as an attribute.

    `_measure` gives the measurements. It may be slow, so it is called once, when one of them is first needed.
    `_subject` is the target function with its box, which only a network built in this process has.
    """

    _description: Mapping[str, Any]
    _coefficients: Coefficients
    _measure: Callable[[], Mapping[str, Any]]
    _subject: Subject | None = None

    @property
    def _columns(self) -> list[Column]:
        """The columns of a table from which the variables are read."""
        if "columns" in self._description:
            return list(map(Column.from_dict, self._description["columns"]))
        return list(map(Column, self.variables))

    @property
    def units(self) -> int:
        """The number of units, which may differ from the `terms` that were asked for."""
        return len(self._coefficients.outer)

    @cached_property
    def _measured(self) -> Mapping[str, Any]:
        return self._measure()

    def __getattr__(self, name: str) -> Any:
        """The value of a key of the file. An error that was not measured is nan, and `lambda_` stands for "lambda".

        "sup_enclosure" is a proved lower and upper bound on the largest error, and "boxes" counts the boxes that its
        proof examined. "bounds" has the theoretical error bounds. For a bound with an unspecified constant, "constants"
        has the constant at which the bound equals the error. If the units were drawn for a fitted stand-in of the
        target, "residual" is the distance between the two. "lambda" is the penalty of a fit to data, and "reach" has
        the interval to which each of its inputs is clipped, on the scale of the cube.
        """
        if name in (*COEFFICIENTS, "total_weight"):
            return getattr(self._coefficients, name)
        if not name.startswith("_") and name in self._description:
            return self._description[name]
        if name in ("maps", "reach") and self._coefficients.maps is not None:
            return self._coefficients.maps.to_dict()[name]
        if name == "lambda_":
            return getattr(self, "lambda")
        if name in FIGURES:
            return float(self._measured.get(name) or "nan")
        if name == "sup_enclosure":
            ends = self._measured.get(name)
            return tuple(map(float, ends)) if ends else ends
        if name in ("bounds", "constants"):
            return {model: mpf(value, prec=53) for model, value in self._measured.get(name, {}).items()}
        if name in ("status", "message", "boxes"):
            return self._measured.get(name)
        raise AttributeError(f"a network has no attribute {name!r}")

    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""
        coefficients = self._coefficients.to_dict()
        return {"version": version_of(coefficients), **self._description, **coefficients, **self._measured}

    def to_json(self) -> str:
        """The text of the file, with one key on each line."""
        lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in self.to_dict().items())
        return "{\n" + ",\n".join(lines) + "\n}\n"
