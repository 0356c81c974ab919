"""A table's points are evaluated in batches, which must give what each point gives alone."""

import numpy as np
import pytest

import numerics
from numerics.posterior.pieces import Piece, nodes_in


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        ("bayes:lasso", {"delta": [0.1, 0.17, 0.19, 0.2, 0.4], "epsilon": 0.1, "sigma": [[0.01], [0.1]]}),
        ("bayes:lasso", {"delta": [0.05, 0.15, 0.18, 0.3], "epsilon": 0.1, "sigma": 0}),
        ("bayes:logistic-mle", {"kappa": [0.1, 0.5], "gamma": 2}),
    ],
)
def test_a_table_has_the_values_of_its_points(model, grid):
    table = numerics.sweep(model, grid)
    for point in np.ndindex(table.status.shape):
        own = {name: float(np.broadcast_to(given, table.status.shape)[point]) for name, given in grid.items()}
        for name, value in numerics.solve(model, own, 10).values.items():
            assert table[name][point] == pytest.approx(float(value), rel=2e-9, abs=0), (own, name)


def test_a_point_on_a_threshold_does_not_spoil_its_batch():
    table = numerics.sweep("bayes:lasso", {"delta": [0.05, 0.1, 0.3], "epsilon": 0.1, "sigma": 0})
    assert table.status.tolist() == ["solved", "undecided", "solved"]


def test_a_piece_has_the_derivatives_of_its_function():
    piece = Piece.through(1, 4, np.sin(nodes_in(1, 4)))
    assert piece.at(1.7) == pytest.approx([np.sin(1.7), np.cos(1.7), -np.sin(1.7)])
    x, values = piece.samples()
    assert values == pytest.approx(np.sin(x))
