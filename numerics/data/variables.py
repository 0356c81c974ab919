"""How a table's columns become the variables of a network, which are plain numbers.

`derive fit` regresses a response on a table's other columns, with a neural network whose input is a numeric vector. The
entries of that vector are the variables. A column of numbers or dates is one variable, and a category has a 0/1
variable for each level (one-hot coding). A fit stores these descriptions with its network, so that new rows are read in
the same way.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from derive.errors import InputError
from numerics.support.float64 import Floats


class Kind(StrEnum):
    """What a column holds."""

    NUMBER = "number"
    DATE = "date"
    """Counted in days from 1 January 1970."""
    CATEGORY = "category"
    """One indicator for each level."""


@dataclass(frozen=True)
class Column:
    """One column of a table. `unit` is the currency or unit that was written with the numbers, if any."""

    name: str
    kind: Kind = Kind.NUMBER
    levels: tuple[str, ...] = ()
    unit: str = ""

    @property
    def variables(self) -> list[str]:
        if self.kind is Kind.CATEGORY:
            return [f"{self.name}={level}" for level in self.levels]
        return [self.name]

    def to_dict(self) -> dict[str, Any]:
        entry: dict[str, Any] = {"name": self.name, "kind": str(self.kind)}
        if self.kind is Kind.CATEGORY:
            entry["levels"] = list(self.levels)
        if self.unit:
            entry["unit"] = self.unit
        return entry

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Column":
        column = cls(saved["name"], Kind(saved["kind"]), tuple(saved.get("levels", ())), saved.get("unit", ""))
        texts = (column.name, column.unit, *column.levels)
        if not column.variables or not all(isinstance(text, str) for text in texts):
            raise InputError("a column's name, unit and levels are not text")
        return column


def variable_names(columns: Sequence[Column]) -> list[str]:
    return [name for column in columns for name in column.variables]


def owners(columns: Sequence[Column]) -> Any:
    """For each variable, the place of its column."""
    return np.repeat(np.arange(len(columns)), [len(column.variables) for column in columns])


def column_weights(columns: Sequence[Column], variable_weights: Floats) -> Floats:
    """Each column's sum of the weights of its variables.

    A variable's weight is the total size of the network's coefficients on it, so a column with the sum 0 is not used.
    """
    return np.asarray(np.bincount(owners(columns), variable_weights), np.float64)
