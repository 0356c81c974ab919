"""Read access to a table's contents: the base class of `Table`, and the interface of `Comparison`.

The code that arranges a table for print or draws it needs only what is here. `Table` calls that code, so keeping the
contents in a class of their own avoids a circle of imports.
"""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from derive.model import Model
from numerics.results.rows import Rows
from numerics.results.simulation import Simulation
from numerics.results.solution import Solution, look_up


@dataclass(frozen=True, eq=False, repr=False)
class Columns:
    """One model's results at many points. A row is a point, and a column is an output or a parameter."""

    _rows: Rows
    _asked_digits: int | None
    """The digits that the user asked for, or None if they left it to the default."""
    simulations: Sequence[Simulation] = ()
    """A simulation for each row, or none at all."""

    @property
    def model(self) -> Model:
        return self._rows.model

    @property
    def shape(self) -> tuple[int, ...]:
        return self._rows.shape

    @property
    def digits(self) -> int:
        return self._rows.digits

    @property
    def status(self) -> NDArray[np.str_]:
        """`solved`, `no-solution` or `undecided` at each point. Outputs are nan unless it is solved."""
        return self._rows.statuses()

    @property
    def phase(self) -> NDArray[np.str_]:
        """The name of the phase at each point, or "" where there is none or the point is undecided."""
        return self._rows.phase_names()

    def __len__(self) -> int:
        return len(self._rows)

    def _floats(self, name: str) -> Any:
        """An output or a parameter as a flat column in float64, whatever digits were asked for."""
        outputs = list(self.model.outputs)
        if name in outputs:
            return self._rows.floats[outputs.index(name)]
        return np.broadcast_to(look_up(self._rows.parameters, name).floats, self.shape).flatten()

    def row(self, index: int) -> Solution:
        """The solution at a position in the flattened table."""
        # Indexing a range checks the bounds, and counts a negative index from the end.
        position = range(len(self))[operator.index(index)]
        return self._rows.solution(position)

    def __iter__(self) -> Iterator[Solution]:
        return map(self._rows.solution, range(len(self)))


class SideBySide(Protocol):
    """What the code for printing and drawing needs of a `Comparison`: several models' `tables` on one grid.

    `_order` has the parameters' names in the order in which the user gave them.
    """

    @property
    def tables(self) -> Sequence[Columns]: ...

    @property
    def _order(self) -> Sequence[str]: ...
