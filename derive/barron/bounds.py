"""Bounds on the error of approximating a function f on the cube [-1, 1]^d by a network with one hidden layer.

A ridge unit is (a·x - t)₊ᵏ, where the power k is 0 (step), 1 (ReLU) or 2 (squared ReLU). Apart from a polynomial, f is
an integral of such units against a signed measure of total variation v. The network replaces that integral by a mean
over m units, which are drawn at random from the normalised measure:

    f_m(x) = polynomial + (V/m) Σ b_j (a_j·x - t_j)₊ᵏ,   with |b_j| ≤ 1, ‖a_j‖₁ = 1 and 0 ≤ t_j ≤ 1.

The b_j are the outer weights. Each upper bound is on an expectation over the draws, so some network meets it. Each
function here states one bound as a `Model`, which can be printed and evaluated, and the catalogue lists them from
`BOUNDS`. The setting is that of Klusowski and Barron (arXiv 1607.07819), called "the paper". A bound's origin is PAPER
if the paper's introduction states it, RECALLED if it is recalled from the paper but was not checked against the text,
and OURS if docs/bounds.md proves it.

    v, V             the total mass of the measure, and V = v/k!, the budget of the outer weights
    v1, v2, v3, v_s  the Barron norms ∫ ‖ω‖₁^s |F(dω)| of order s = 1, 2, 3 and k + 1; F is f's Fourier measure
    m0               the most non-zero inner weights (entries of a) that a sparse unit may have
    q                the cells along each side of a grid that divides the possible units into strata
    c, A             constants that the source leaves unspecified
"""

from collections.abc import Callable
from functools import cache

import sympy as sp
from sympy import Expr, Symbol

from derive.barron import rates
from derive.barron.parameters import A, V, bound, c, dimension, k, m, m0, p, power_from, q, s, v, v1, v2, v3, v_s
from derive.barron.target import d
from derive.formulas.special import binomial_sum
from derive.model import Model, Origin, Prose

_x = Symbol("x", positive=True)
_width = Symbol("epsilon", positive=True)  # stands for WIDTH in the statement of a bound
_strata = Symbol("M", positive=True)  # stands for STRATA
_deviation = Symbol("sigma", positive=True)  # bounds the standard deviation of the error at a point, over V
_net = Symbol("G", positive=True)  # the points along each side of a net that covers the cube

_INDEPENDENT: Prose = ("The ", m, " units are drawn independently from the normalised measure.")
_ON_GRID: Prose = (
    "The strata are the sign, the orthant and a grid of side ",
    1 / q,
    "; each gets its share of ",
    m,
    " draws, rounded up.",
)
_TWO_STAGES: Prose = ("Each independent unit's inner weights are replaced by the mean of ", m0, " signed coordinates.")
# The numbers of strata and of regions grow exponentially with the dimension, so the bounds that use them stop here.
_LARGE_COUNTS = 20_000

WIDTH = k * (2 * d - 1) / q
"""The most by which two units of one stratum of the grid differ on the cube."""
STRATA = 2 ** (d + 1) * q * sp.binomial(q + d - 2, d - 1)
"""A bound on the number of strata of the grid."""


def _cube_moment(order: Expr) -> Expr:
    """E x^order for x uniform on [0, 1]."""
    antiderivative = _x ** (order + 1) / (order + 1)
    return antiderivative.subs(_x, 1)


def _squared(mse: Expr) -> dict[str, Expr]:
    """The outputs of a bound on the mean squared error: its root, and the bound itself."""
    return {"l2_error": sp.sqrt(mse), "mse": mse}


def _on_grid(
    name: str, title: str, outputs: dict[str, Expr], reason: Prose, names: dict[Symbol, Expr], rounded: bool = False
) -> Model:
    """State a bound for units that are drawn within the strata of a grid.

    `names` gives the formula for each symbol that abbreviates the outputs. If `rounded`, a stratum's number of draws is
    rounded at random, and not upwards.
    """
    assumption = _ON_GRID
    if rounded:
        assumption = (*_ON_GRID[:-1], " draws, rounded at random, and all weights have one size.")
    domains = (power_from(1), dimension(1, _LARGE_COUNTS))
    return bound(name, title, Origin.OURS, outputs, reason, assumption, narrowed=domains, abbreviations=names)


def _stratified_sup(exponent: Expr) -> dict[str, Expr]:
    """The outputs of the paper's sup-norm bound for stratified sampling, which falls like m^-exponent."""
    growth = sp.Piecewise((sp.sqrt(d + sp.log(m)), sp.Eq(k, 1)), (sp.sqrt(d), True))
    return {"sup_error": c * v_s * growth * m**-exponent, "exponent": exponent}


# fmt: off
def step_sup() -> Model:
    return bound(
        name="step-sup",
        title="Step units, sup norm",
        origin=Origin.PAPER,
        outputs={"sup_error": c * v1 * sp.sqrt(d / m)},
        reason=("The classical bound, with a universal constant ", c, "."),
        assumption=_INDEPENDENT,
    )


def iid_l2() -> Model:
    return bound(
        name="iid-l2",
        title="Independent draws, L2 norm",
        origin=Origin.OURS,
        outputs=_squared(V**2 * _cube_moment(2 * k) / (2 * m)),
        reason=(
            "The mean of independent terms has at most their second moment over ", m, ". Jensen's inequality over "
            "the inner weights reduces a unit's to that of one coordinate, which is positive half of the time.",
        ),
        assumption=_INDEPENDENT,
    )


def iid_sup() -> Model:
    return bound(
        name="iid-sup",
        title="Independent draws, sup norm",
        origin=Origin.OURS,
        outputs={"sup_error": (2 * v * sp.sqrt(d) + V) / sp.sqrt(m)},
        reason=(
            "Symmetrisation and contraction bound the error of each sign, and bounded differences the larger of the "
            "two.",
        ),
        assumption=_INDEPENDENT,
        narrowed=(power_from(1),),
    )


def iid_step_sup() -> Model:
    return bound(
        name="iid-step-sup",
        title="Independent draws of step units, sup norm",
        origin=Origin.OURS,
        outputs={"sup_error": 2 * v * sp.sqrt(2 * sp.log(2 * binomial_sum(m, d)) / m)},
        reason=("Symmetrisation, the number of regions into which ", m, " hyperplanes cut space, and Massart's lemma."),
        assumption=_INDEPENDENT,
        narrowed=(dimension(1, _LARGE_COUNTS),),
    )


def stratified_sup() -> Model:
    exponent, step = rates.stratified_exponent()
    return bound(
        name="stratified-sup",
        title="Stratified sampling, sup norm",
        origin=Origin.RECALLED,
        outputs=_stratified_sup(exponent),
        reason=("Proportionate allocation, with a universal constant ", c, "."),
        assumption=("The outer weights lie in [-1, 1].",),
        narrowed=(power_from(1),),
        earlier=(step,),
    )


def equal_weight_sup() -> Model:
    exponent, step = rates.equal_weight_exponent()
    return bound(
        name="equal-weight-sup",
        title="Stratified sampling with weights ±1, sup norm",
        origin=Origin.RECALLED,
        outputs=_stratified_sup(exponent),
        reason=("As for stratified sampling, with the exponent that rounding leaves.",),
        assumption=("The outer weights are ±1.",),
        narrowed=(power_from(1),),
        earlier=(step,),
    )


def grid_l2() -> Model:
    return _on_grid(
        name="grid-l2",
        title="Strata on a grid, L2 norm",
        outputs={"l2_error": V * _width / (2 * sp.sqrt(m)), "terms": m + _strata},
        reason=("The units of a stratum differ by at most ", _width, ", and there are at most ", _strata, " strata."),
        names={_width: WIDTH, _strata: STRATA},
    )


def grid_sup() -> Model:
    size = V * _deviation * (1 + sp.sqrt(2 * (sp.log(2) + d * sp.log(_net))))
    return _on_grid(
        name="grid-sup",
        title="Strata on a grid, sup norm",
        outputs={"sup_error": size, "terms": m + _strata},
        reason=("Hoeffding's inequality on a net with ", _net, " points a side; between them the error is Lipschitz."),
        names={_deviation: WIDTH / (2 * sp.sqrt(m)), _net: sp.ceiling(2 * k / _deviation), _strata: STRATA},
    )


def grid_step_l2() -> Model:
    return _on_grid(
        name="grid-step-l2",
        title="Step units on a grid, L2 norm",
        outputs={**_squared(v**2 * d * WIDTH.subs(k, 1) / (2 * m)), "terms": m + _strata},
        reason=("Two units of a stratum differ only on a slab, whose probability bounds the variance.",),
        names={_strata: STRATA},
    )


def grid_rounded_l2() -> Model:
    return _on_grid(
        name="grid-rounded-l2",
        title="Strata on a grid with weights ±1, L2 norm",
        outputs=_squared(V**2 * (_width**2 / (4 * m) + _strata / (4 * m**2))),
        reason=("Rounding a stratum's number of draws adds a variance of at most 1/4.",),
        names={_width: WIDTH, _strata: STRATA},
        rounded=True,
    )


def equal_weight_l2() -> Model:
    exponent, _ = rates.stratified_exponent()
    size = 2 * q * WIDTH * 2 ** (1 + 1 / d) * m**-exponent + 2 ** ((d + 1) / 2) / m
    return bound(
        name="equal-weight-l2",
        title="Equal masses along a Hilbert curve, L2 norm",
        origin=Origin.OURS,
        outputs={"l2_error": V * size},
        reason=(
            "A stretch of the curve of length ", _x, " has a diameter of at most ", 4 * _x ** (1 / d),
            ", and Jensen's inequality sums over the stretches.",
        ),
        assumption=("The measure is ordered by sign, orthant and Hilbert index, and cut into ", m, " equal masses."),
        narrowed=(power_from(1), dimension(2)),
    )


def sparse_paper_l2() -> Model:
    drawing = 1 / m  # the squared error from drawing m units, over v3²
    thinning = 1 / m0**2  # and from keeping only m0 inner weights of each
    (balanced,) = sp.solve(drawing - thinning, m0)
    budget = V.subs({v: 2 * v3, k: 2})
    return bound(
        name="sparse-paper-l2",
        title="Sparse squared ReLU, L2 norm, as in the paper",
        origin=Origin.PAPER,
        outputs={"l2_error": budget * sp.sqrt((drawing + thinning).subs(m0, balanced)), "m0": balanced},
        reason=("The squared error is at most ", v3**2 * (drawing + thinning), ", and ", m0, " makes its terms equal."),
        assumption=_TWO_STAGES,
    )


def sparse_relu2_l2() -> Model:
    mse = V**2 * (_cube_moment(2 * k) / (2 * m) + _cube_moment(sp.Integer(4)) / m0**2)
    return bound(
        name="sparse-relu2-l2",
        title="Sparse squared ReLU, L2 norm",
        origin=Origin.OURS,
        outputs=_squared(mse.subs(k, 2)),
        reason=(
            "The variance is as for independent draws. Thinning biases a unit by at most the variance of its argument, "
            "whose square has the mean ", _cube_moment(sp.Integer(4)) / m0**2, " or less.",
        ),
        assumption=_TWO_STAGES,
    )


def sparse_relu_l2() -> Model:
    mse = v**2 * _cube_moment(sp.Integer(2)) / (2 * m) + (v2 / 2) ** 2 * _cube_moment(sp.Integer(4)) / m0**2
    return bound(
        name="sparse-relu-l2",
        title="Sparse ReLU, L2 norm",
        origin=Origin.OURS,
        outputs=_squared(mse),
        reason=("The representation also holds at the thinned argument, so the bias is that of a smooth wave.",),
        assumption=_TWO_STAGES,
    )


def lower_bound() -> Model:
    size = (A * m * d ** (2 * s + 1) * sp.log(m * d)) ** (-sp.S.Half - s / d)
    return bound(
        name="lower-bound",
        title="Minimax lower bound, L2 norm",
        origin=Origin.RECALLED,
        outputs={"l2_error": size},
        reason=("By packing orthogonal sine ridges. Only the exponent was checked.",),
        assumption=("The worst target has a Barron norm of order ", s, " equal to 1."),
        narrowed=(dimension(2),),
        relation=sp.Ge,
    )


def makovoz() -> Model:
    return bound(
        name="makovoz",
        title="Makovoz's bound for step units, Lp norm",
        origin=Origin.PAPER,
        outputs={"lp_error": c * v1 * m ** (-sp.S.Half - 1 / (p * d))},
        reason=("The constant ", c, " depends on ", p, "."),
        assumption=("The exponent ", p, " is even."),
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
