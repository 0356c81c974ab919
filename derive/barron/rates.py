"""The exponents of ridge approximation and the statistical rates that follow, derived by balancing terms.

A function of d inputs is approximated by a network: a weighted sum of m ridge units (a·x - t)₊ᵏ, also called terms,
which are drawn at random. The entries of a are a unit's inner weights, and its coefficient in the sum is its outer
weight. Independent draws give an error of order m^(-1/2). Stratified sampling does better: it divides the possible
units into strata of diameter ε, about ε^(-d) of them, and draws some units in each. If the network is instead fitted to
n noisy samples, its *risk* is its expected squared error.

This module derives how fast those errors fall, as in Klusowski and Barron's paper on ridge functions. Each result is
the minimum of a sum of powers. For example, 1/m + m·d/n is the squared error of approximation plus the cost of
estimating m·d coefficients from n samples. It is least at m = √(n/d), where it is 2√(d/n). `balance` finds such minima
exactly, by the weighted AM-GM inequality, so every exponent is computed and none is typed in.

Each result is a `Model`: named formulas (outputs) with the `Step`s of their derivation, which a user can print with
`derive show` and evaluate. Its `origin` says whether it is the paper's result or this project's. The error bounds for
stratified sampling take their exponents from here.
"""

from functools import cache

import sympy as sp
from sympy import Expr, Symbol

from derive.barron.parameters import bound, dimension, k, n, power_from
from derive.barron.target import d
from derive.calculus.balance import balance, exponent_of
from derive.formulas.operators import Minimum
from derive.model import Model, Origin, Step, equation

_m = Symbol("m", positive=True)  # the units, here not only whole numbers
_m0 = Symbol("m0", positive=True)  # the non-zero inner weights of a unit
_width = Symbol("epsilon", positive=True)  # the diameter of a stratum
_error = Symbol("r", positive=True)
_load = Symbol("L", positive=True)  # the cost of one unit or one inner weight: d/n or log(d)/n
_power = Symbol("k", positive=True)  # the activation's power: 1 for ReLU, 2 for its square
# This sentence states the case of equality in the weighted AM-GM inequality.
_SHARES = "By the weighted AM-GM inequality, with weights that make the variables cancel, the sum is least where "
_SHARES += "each term's share of it equals its weight."
_ORDERS = ("Constants are dropped, and sizes need not be whole numbers.",)


def _balanced(name: str, title: str, why: tuple[str | Expr, ...], terms: list[Expr], over: list[Symbol]) -> Step:
    """A step whose formulas are the minimum of the terms' sum, and then the best value of each variable."""
    least, best = balance(terms, over)
    formulas = (equation(Minimum(sp.Add(*terms), *over), least), *(equation(x, best[x]) for x in over))
    return Step(name, title, formulas, (*why, " ", _SHARES), _ORDERS)


# fmt: off
@cache
def stratified_exponent() -> tuple[Expr, Step]:
    """The exponent 1/2 + 1/d at which the error of stratified sampling falls with m, and the step that derives it."""
    step = _balanced(
        name="weighted",
        title="Weights in [-1, 1]",
        why=(
            "Strata of width ", _width, " give the error ", equation(_error, _width / sp.sqrt(_m)), " from ", _m,
            " draws, and each of the ", _width**-d, " strata costs one more term. This is the least number of terms "
            "for the error ", _error, ".",
        ),
        terms=[_width**2 / _error**2, _width**-d],
        over=[_width],
    )
    # The least number of terms is m = r^e, up to a constant. So the error r is m^(1/e), and the exponent is -1/e.
    return sp.apart(-1 / exponent_of(step.expression.rhs, _error), d), step


@cache
def equal_weight_exponent() -> tuple[Expr, Step]:
    """The exponent 1/2 + 1/(d + 2) for outer weights of one size, and the step that derives it."""
    step = _balanced(
        name="equal",
        title="Weights of one size",
        why=(
            "Rounding each stratum's share of the ", _m, " draws adds ", 1 / _m**2, " for each of the ", _width**-d,
            " strata to the squared error.",
        ),
        terms=[_width**2 / _m, _width**-d / _m**2],
        over=[_width],
    )
    # The minimum is the squared error, so its exponent in m is halved.
    return sp.apart(-exponent_of(step.expression.rhs, _m) / 2, d), step


@cache
def exponents() -> Model:
    """Both exponents of stratified sampling, as a model."""
    weighted, first = stratified_exponent()
    equal, second = equal_weight_exponent()
    return bound(
        name="exponents",
        title="Exponents of stratified sampling",
        origin=Origin.OURS,
        outputs={"exponent": weighted, "equal_weight_exponent": equal},
        reason=("The error of ", _m, " terms falls like ", _m, " to minus these powers."),
        assumption=("The activation is Lipschitz.",),
        earlier=(first, second),
    )


@cache
def dense_rate() -> Model:
    """The risk of order √(d/n) of a network whose units may use every input."""
    step = _balanced(
        name="balance",
        title="Error against complexity",
        why=(
            "A network of ", _m, " terms has the squared error ", 1 / _m, " and ", _m * d, " coefficients to "
            "estimate from ", n, " samples; ", equation(_load, d / n), ".",
        ),
        terms=[1 / _m, _m * _load],
        over=[_m],
    )
    return bound(
        name="rate-dense",
        title="Statistical rate with dense inner weights",
        origin=Origin.PAPER,
        outputs=_rate(step, d / n),
        reason=("The risk is of the order of ", d / n, " to the exponent."),
        assumption=_ORDERS,
        earlier=(step,),
    )


@cache
def sparse_rate() -> Model:
    """The risk of a network whose units use m0 inputs each. It depends on d only through log(d)/n."""
    step = _balanced(
        name="balance",
        title="Error against complexity",
        why=(
            "Keeping ", _m0, " inner weights of each of ", _m, " terms adds ", _m0**-_power, " to the squared "
            "error, and choosing them costs ", _m * _m0 * _load, ", where ", equation(_load, sp.log(d) / n), ".",
        ),
        terms=[1 / _m, _m0**-_power, _m * _m0 * _load],
        over=[_m, _m0],
    )
    return bound(
        name="rate-sparse",
        title="Statistical rate with sparse inner weights",
        origin=Origin.PAPER,
        outputs=_rate(step, sp.log(d) / n),
        reason=("The risk is of the order of ", sp.log(d) / n, " to the exponent."),
        assumption=_ORDERS,
        narrowed=(power_from(1), dimension(2)),
        earlier=(step,),
    )
# fmt: on


def _rate(step: Step, load: Expr) -> dict[str, Expr]:
    """A model's outputs from a `_balanced` step: the least risk, its exponent in L, and the best m and m0.

    `load` is the formula that L stands for: d/n or log(d)/n.
    """
    least, *best = step.formulas
    outputs = {"risk": least.rhs, "exponent": exponent_of(least.rhs, _load), **{str(e.lhs): e.rhs for e in best}}
    return {name: value.xreplace({_load: load, _power: k}) for name, value in outputs.items()}
