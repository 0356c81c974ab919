"""Means over a list in float64, for many points and many integrands at once."""

import math
from typing import Any

import numpy as np

from numerics.compiler.emission import Primitives, compile_graph
from numerics.compiler.numpy_backend import Table
from numerics.compiler.scheduling import Integrands
from numerics.support.float64 import UNIT
from numerics.support.time_limit import check_deadline

_BLOCK = 30_000


class FloatSums:
    def __init__(self, integrands: Integrands, primitives: Primitives) -> None:
        graph, wanted = integrands.graph, [*integrands.bodies, *integrands.roundings.values()]
        self._bodies = compile_graph(graph, [integrands.variable, *integrands.given], wanted, primitives)
        self._count = len(wanted)
        # The rows of each result's body and, for an error, of its rounding.
        self._rows = [
            (wanted.index(op.arguments[0]), wanted.index(op.arguments[-1]) if op.name == "integral_error" else None)
            for op in map(graph.operations.__getitem__, integrands.members)
        ]

    def __call__(self, table: Table, _lower: float, _upper: float, *given: Any) -> list[Any]:
        shape = np.broadcast_shapes(*map(np.shape, given))
        flat = [np.broadcast_to(value, shape).reshape(-1, 1) if np.ndim(value) else value for value in given]
        means, sizes = np.empty((2, self._count, math.prod(shape)))
        length, everyone = _BLOCK // table.entries.size + 1, np.arange(table.entries.size)
        for block in (slice(start, start + length) for start in range(0, means.shape[1], length)):
            check_deadline()
            own = (value[block] if np.ndim(value) else value for value in flat)
            for row, values in enumerate(map(np.atleast_1d, self._bodies(everyone, *own))):
                means[row, block], sizes[row, block] = values.mean(axis=-1), np.abs(values).mean(axis=-1)
        growth = UNIT * (16 + math.log2(table.entries.size))  # NumPy adds in pairs, from runs of 16
        results = (means[body] if error is None else means[error] + growth * sizes[body] for body, error in self._rows)
        return [result.reshape(shape)[()] for result in results]
