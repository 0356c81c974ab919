"""The approximation bounds. Each bounds an expectation over the draws, so some network meets it."""

from collections.abc import Callable
from functools import cache

import sympy as sp
from sympy import Expr, Symbol

from derive.barron import rates
from derive.barron.parameters import A, V, bound, c, dimension, k, m, m0, p, power_from, q, s, v, v1, v2, v3, v_s
from derive.barron.target import d
from derive.formulas.special import binomial_sum
from derive.model import Model, Origin, Prose

_x, _width, _strata, _deviation, _net = (Symbol(name, positive=True) for name in ("x", "epsilon", "M", "sigma", "G"))

_INDEPENDENT: Prose = ("The ", m, " units are drawn independently from the normalised measure.")
_ON_GRID: Prose = (
    "The strata are the sign, the orthant and a grid of side ",
    1 / q,
    "; each gets its share of ",
    m,
    " draws, rounded up.",
)
_TWO_STAGES: Prose = ("Each independent unit's inner weights are replaced by the mean of ", m0, " signed coordinates.")
_LARGE_COUNTS = 20_000

WIDTH = k * (2 * d - 1) / q
STRATA = 2 ** (d + 1) * q * sp.binomial(q + d - 2, d - 1)


def _cube_moment(order: Expr) -> Expr:
    """E x^order for x uniform on [0, 1]."""
    antiderivative = _x ** (order + 1) / (order + 1)
    return antiderivative.subs(_x, 1)


def _squared(mse: Expr) -> dict[str, Expr]:
    return {"l2_error": sp.sqrt(mse), "mse": mse}


def _on_grid(
    name: str, title: str, outputs: dict[str, Expr], reason: Prose, names: dict[Symbol, Expr], rounded: bool = False
) -> Model:
    how = (*_ON_GRID[:-1], " draws, rounded at random, and all weights have one size.") if rounded else _ON_GRID
    return bound(
        name, title, Origin.OURS, outputs, reason, how, (power_from(1), dimension(1, _LARGE_COUNTS)), (), names
    )


def _stratified_sup(exponent: Expr) -> dict[str, Expr]:
    growth = sp.Piecewise((sp.sqrt(d + sp.log(m)), sp.Eq(k, 1)), (sp.sqrt(d), True))
    return {"sup_error": c * v_s * growth * m**-exponent, "exponent": exponent}


# fmt: off
def step_sup() -> Model:
    return bound(
        "step-sup", "Step units, sup norm", Origin.PAPER, {"sup_error": c * v1 * sp.sqrt(d / m)},
        ("The classical bound, with a universal constant ", c, "."), _INDEPENDENT,
    )


def iid_l2() -> Model:
    return bound(
        "iid-l2", "Independent draws, L2 norm", Origin.OURS, _squared(V**2 * _cube_moment(2 * k) / (2 * m)),
        ("The mean of independent terms has at most their second moment over ", m, ". Jensen's inequality over "
         "the inner weights reduces a unit's to that of one coordinate, which is positive half of the time."),
        _INDEPENDENT,
    )


def iid_sup() -> Model:
    return bound(
        "iid-sup", "Independent draws, sup norm", Origin.OURS, {"sup_error": (2 * v * sp.sqrt(d) + V) / sp.sqrt(m)},
        ("Symmetrisation and contraction bound the error of each sign, and bounded differences the larger of the "
         "two.",), _INDEPENDENT, (power_from(1),),
    )


def iid_step_sup() -> Model:
    return bound(
        "iid-step-sup", "Independent draws of step units, sup norm", Origin.OURS,
        {"sup_error": 2 * v * sp.sqrt(2 * sp.log(2 * binomial_sum(m, d)) / m)},
        ("Symmetrisation, the number of regions into which ", m, " hyperplanes cut space, and Massart's lemma."),
        _INDEPENDENT, (dimension(1, _LARGE_COUNTS),),
    )


def stratified_sup() -> Model:
    exponent, step = rates.stratified_exponent()
    return bound(
        "stratified-sup", "Stratified sampling, sup norm", Origin.RECALLED, _stratified_sup(exponent),
        ("Proportionate allocation, with a universal constant ", c, "."), ("The outer weights lie in [-1, 1].",),
        (power_from(1),), (step,),
    )


def equal_weight_sup() -> Model:
    exponent, step = rates.equal_weight_exponent()
    return bound(
        "equal-weight-sup", "Stratified sampling with weights ±1, sup norm", Origin.RECALLED, _stratified_sup(exponent),
        ("As for stratified sampling, with the exponent that rounding leaves.",), ("The outer weights are ±1.",),
        (power_from(1),), (step,),
    )


def grid_l2() -> Model:
    return _on_grid(
        "grid-l2", "Strata on a grid, L2 norm", {"l2_error": V * _width / (2 * sp.sqrt(m)), "terms": m + _strata},
        ("The units of a stratum differ by at most ", _width, ", and there are at most ", _strata, " strata."),
        {_width: WIDTH, _strata: STRATA},
    )


def grid_sup() -> Model:
    size = V * _deviation * (1 + sp.sqrt(2 * (sp.log(2) + d * sp.log(_net))))
    return _on_grid(
        "grid-sup", "Strata on a grid, sup norm", {"sup_error": size, "terms": m + _strata},
        ("Hoeffding's inequality on a net with ", _net, " points a side; between them the error is Lipschitz."),
        {_deviation: WIDTH / (2 * sp.sqrt(m)), _net: sp.ceiling(2 * k / _deviation), _strata: STRATA},
    )


def grid_step_l2() -> Model:
    return _on_grid(
        "grid-step-l2", "Step units on a grid, L2 norm",
        {**_squared(v**2 * d * WIDTH.subs(k, 1) / (2 * m)), "terms": m + _strata},
        ("Two units of a stratum differ only on a slab, whose probability bounds the variance.",), {_strata: STRATA},
    )


def grid_rounded_l2() -> Model:
    return _on_grid(
        "grid-rounded-l2", "Strata on a grid with weights ±1, L2 norm",
        _squared(V**2 * (_width**2 / (4 * m) + _strata / (4 * m**2))),
        ("Rounding a stratum's number of draws adds a variance of at most 1/4.",),
        {_width: WIDTH, _strata: STRATA}, rounded=True,
    )


def equal_weight_l2() -> Model:
    exponent, _ = rates.stratified_exponent()
    size = 2 * q * WIDTH * 2 ** (1 + 1 / d) * m**-exponent + 2 ** ((d + 1) / 2) / m
    return bound(
        "equal-weight-l2", "Equal masses along a Hilbert curve, L2 norm", Origin.OURS, {"l2_error": V * size},
        ("A stretch of the curve of length ", _x, " has a diameter of at most ", 4 * _x ** (1 / d),
         ", and Jensen's inequality sums over the stretches."),
        ("The measure is ordered by sign, orthant and Hilbert index, and cut into ", m, " equal masses."),
        (power_from(1), dimension(2)),
    )


def sparse_paper_l2() -> Model:
    drawing, thinning = 1 / m, 1 / m0**2
    (balanced,) = sp.solve(drawing - thinning, m0)
    budget = V.subs({v: 2 * v3, k: 2})
    return bound(
        "sparse-paper-l2", "Sparse squared ReLU, L2 norm, as in the paper", Origin.PAPER,
        {"l2_error": budget * sp.sqrt((drawing + thinning).subs(m0, balanced)), "m0": balanced},
        ("The squared error is at most ", v3**2 * (drawing + thinning), ", and ", m0, " makes its terms equal."),
        _TWO_STAGES,
    )


def sparse_relu2_l2() -> Model:
    mse = V**2 * (_cube_moment(2 * k) / (2 * m) + _cube_moment(sp.Integer(4)) / m0**2)
    return bound(
        "sparse-relu2-l2", "Sparse squared ReLU, L2 norm", Origin.OURS, _squared(mse.subs(k, 2)),
        ("The variance is as for independent draws. Thinning biases a unit by at most the variance of its argument, "
         "whose square has the mean ", _cube_moment(sp.Integer(4)) / m0**2, " or less."), _TWO_STAGES,
    )


def sparse_relu_l2() -> Model:
    mse = v**2 * _cube_moment(sp.Integer(2)) / (2 * m) + (v2 / 2) ** 2 * _cube_moment(sp.Integer(4)) / m0**2
    return bound(
        "sparse-relu-l2", "Sparse ReLU, L2 norm", Origin.OURS, _squared(mse),
        ("The representation also holds at the thinned argument, so the bias is that of a smooth wave.",),
        _TWO_STAGES,
    )


def lower_bound() -> Model:
    size = (A * m * d ** (2 * s + 1) * sp.log(m * d)) ** (-sp.S.Half - s / d)
    return bound(
        "lower-bound", "Minimax lower bound, L2 norm", Origin.RECALLED, {"l2_error": size},
        ("By packing orthogonal sine ridges. Only the exponent was checked.",),
        ("The worst target has a Barron norm of order ", s, " equal to 1."), (dimension(2),), relation=sp.Ge,
    )


def makovoz() -> Model:
    return bound(
        "makovoz", "Makovoz's bound for step units, Lp norm", Origin.PAPER,
        {"lp_error": c * v1 * m ** (-sp.S.Half - 1 / (p * d))},
        ("The constant ", c, " depends on ", p, "."), ("The exponent ", p, " is even."),
    )
# fmt: on


BOUNDS: dict[str, Callable[[], Model]] = {
    "ridge-" + make.__name__.replace("_", "-"): cache(make)
    for make in (
        step_sup,
        iid_l2,
        iid_sup,
        iid_step_sup,
        stratified_sup,
        equal_weight_sup,
        grid_l2,
        grid_sup,
        grid_step_l2,
        grid_rounded_l2,
        equal_weight_l2,
        sparse_paper_l2,
        sparse_relu2_l2,
        sparse_relu_l2,
        lower_bound,
        makovoz,
    )
}
