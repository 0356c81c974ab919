"""The short cuts that make Bayes errors fast must give what the plain ways give."""

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

import numerics
from derive.calculus.counts import Poisson
from derive.calculus.families import Normal
from derive.calculus.laws import mixture
from derive.posterior.likelihoods import Information
from derive.problems import symbols as s
from numerics.posterior.interpolation import interpolated
from numerics.posterior.pieces import Piece, nodes_in
from numerics.posterior.responses import Responses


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


def information(law, known, unknown, degree=16):
    with np.errstate(all="ignore"):
        (value,), _ = Responses(Information, law, {}, degree).mean(np.array([known]), np.array([unknown]))
    return value


def test_large_counts_give_the_information_of_a_plain_sum(monkeypatch):
    """The reference sums every count, with the trapezoid rule in the score and Hermite's in its known part."""
    known, unknown = 0.5, 0.25
    scores = np.arange(-8, 7.6, 0.01)
    chances = stats.poisson.pmf(np.arange(2400)[:, None], np.exp(scores))
    fits, weights = special.roots_hermitenorm(60)
    distances = scores[:, None] - fits * known**0.5
    kernel = 0.01 * stats.norm.pdf(distances, scale=unknown**0.5)
    terms = (chances @ (kernel * distances / unknown)) ** 2 / (chances @ kernel + 1e-300)
    expected = terms.sum(axis=0) @ weights / weights.sum()
    counts = mixture((1, Poisson(sp.exp(s.u))))
    assert information(counts, known, unknown) == pytest.approx(expected, rel=1e-11)
    # With a stronger signal the likelihood is softened first, which must not change the result.
    softened = information(counts, 2, unknown)
    monkeypatch.setattr("numerics.posterior.responses._softened", lambda *_: None)
    assert information(counts, 2, unknown) == pytest.approx(softened, rel=1e-12)


def test_two_lines_that_cross_keep_their_digits():
    lines = mixture(*((sp.S.Half, Normal(side * s.u, sp.Rational(1, 5))) for side in (1, -1)))
    assert information(lines, 0.19, 0.01, 12) == pytest.approx(information(lines, 0.19, 0.01, 20), rel=1e-11)


def test_interpolation_stays_within_its_errors_and_avoids_a_kink():
    def mean(variances):
        asked.append(len(variances))
        return np.where(variances < 4, variances / (1 + variances), 0.8), np.full(len(variances), 1e-16)

    asked = []
    variances = np.geomspace(0.1, 7, 500)
    values, errors = interpolated(mean, variances, 1e-12)
    assert sum(asked) < 250
    assert (np.abs(values - mean(variances)[0]) <= errors + 1e-15).all()
