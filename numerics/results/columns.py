"""A table's contents, which are all that its layouts and figures need of it."""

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
    """One model at many points."""

    _rows: Rows
    _asked_digits: int | None
    simulations: Sequence[Simulation] = ()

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
        return self._rows.solution(range(len(self))[operator.index(index)])

    def __iter__(self) -> Iterator[Solution]:
        return map(self._rows.solution, range(len(self)))


class SideBySide(Protocol):
    """Several models on one grid. `_order` has the parameters' names in the order in which they were given."""

    @property
    def tables(self) -> Sequence[Columns]: ...

    @property
    def _order(self) -> Sequence[str]: ...
