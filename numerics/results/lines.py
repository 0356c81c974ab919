"""Says which rows of a sweep's tables belong on each printed line.

A "row" is a point of a table, and a "line" is what is printed. A line begins with its *keys*, the values of the
parameters that are shown. Usually each point of the grid has its own line. A *pivot* is a parameter whose values are
spread across the columns instead, so that points with equal keys share a line. For example, a grid of three deltas and
two mus has six points. With the pivot mu it has three lines, each with the key delta, a row for mu=1 and one for mu=2.
"""

import math
from collections.abc import Sequence

import numpy as np
from sympy import Expr

from numerics.results.columns import Columns
from numerics.support.slabs import Indices, own_positions
from numerics.support.values import Values

NO_ROW = -1
"""Stands where scattered points leave a line without some value of the pivot."""


class Lines:
    """The printed lines for the first `most_points` points of the tables' common grid, or for all of them."""

    def __init__(self, tables: Sequence[Columns], keys: list[str], pivot: str | None, most_points: int | None) -> None:
        self._pivot = pivot
        self._shape = np.broadcast_shapes(*(table.shape for table in tables))
        self._point_count = len(range(math.prod(self._shape))[:most_points])
        self.parameters = {name: values for table in tables for name, values in table._rows.parameters.items()}
        self.count = self._point_count
        if pivot is not None:
            self._spread(keys, pivot)

    def _spread(self, keys: list[str], pivot: str) -> None:
        """Find each line's first point, the first point of each of the pivot's values, and the point at each pair."""
        points = np.arange(self._point_count)

        def codes(values: Values) -> Indices:
            return np.asarray(values.codes()[values.positions(self._shape, points)])

        lines = np.zeros(len(points), np.intp)
        self._first_of_line = points[:1]
        for values in (self.parameters[name] for name in keys):
            if values.floats.size > 1:
                lines, self._first_of_line = _numbered(lines * values.floats.size + codes(values))
        self.count = len(self._first_of_line)
        as_read = np.argsort(lines, kind="stable")
        columns, firsts = _numbered(codes(self.parameters[pivot])[as_read])
        self._first_of_column = as_read[firsts]
        self._points = np.full((len(firsts), self.count), NO_ROW)
        self._points[columns, lines[as_read]] = as_read

    def _has_pivot(self, table: Columns) -> bool:
        return self._pivot in table._rows.parameters

    def _first_points(self, run: slice) -> Indices:
        if self._pivot is None:
            return np.arange(*run.indices(self.count))
        return self._first_of_line[run]

    def pivot_values(self, table: Columns) -> list[Expr | None]:
        """The pivot's value in each of the columns that an output of this table has. Without it, there is one None."""
        if self._pivot is None or not self._has_pivot(table):
            return [None]
        values = table._rows.parameters[self._pivot]
        return list(map(values.exact, values.positions(self._shape, self._first_of_column).tolist()))

    def rows(self, table: Columns, run: slice) -> Indices:
        """The table's rows on a run of lines, indexed by the pivot's value and the line."""
        if not self._has_pivot(table):
            # A model that lacks some parameter has a smaller table, whose rows repeat over the grid.
            return np.atleast_2d(own_positions(table.shape, self._shape, self._first_points(run)))
        points = self._points[:, run]
        return np.where(points == NO_ROW, NO_ROW, own_positions(table.shape, self._shape, points))

    def key_positions(self, name: str, run: slice) -> Indices:
        """The position among a parameter's values of its value on each line of a run."""
        return np.asarray(self.parameters[name].positions(self._shape, self._first_points(run)))

    def values_used(self, name: str) -> int:
        """How many of a parameter's values the lines use. They are its first values."""
        values = self.parameters[name]
        if self._point_count == math.prod(self._shape):
            return values.floats.size
        return 1 + int(values.positions(self._shape, np.arange(self._point_count)).max())


def _numbered(codes: Indices) -> tuple[Indices, Indices]:
    """The codes renumbered 0, 1, ... in the order in which they first appear, and the place where each first does."""
    _, firsts, copies = np.unique(codes, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return np.argsort(order)[copies], firsts[order]
