"""Exponents and statistical rates, found by balancing error against complexity."""

from functools import cache

import sympy as sp
from sympy import Expr, Symbol

from derive.barron.parameters import bound, dimension, k, n, power_from
from derive.barron.target import d
from derive.calculus.balance import balance, exponent_of
from derive.formulas.operators import Minimum
from derive.model import Model, Origin, Step, equation

_m, _m0, _width, _error, _load, _power = (Symbol(name, positive=True) for name in ("m", "m0", "epsilon", "r", "L", "k"))
_SHARES = "The minimum is where each term has the share of the sum that makes the variables drop out of the bound of "
_SHARES += "arithmetic by geometric means."
_ORDERS = ("Constants are dropped, and sizes need not be whole numbers.",)


def _balanced(name: str, title: str, why: tuple[str | Expr, ...], terms: list[Expr], over: list[Symbol]) -> Step:
    least, best = balance(terms, over)
    formulas = (equation(Minimum(sp.Add(*terms), *over), least), *(equation(x, best[x]) for x in over))
    return Step(name, title, formulas, (*why, " ", _SHARES), _ORDERS)


# fmt: off
@cache
def stratified_exponent() -> tuple[Expr, Step]:
    step = _balanced(
        "weighted", "Weights in [-1, 1]",
        ("Strata of width ", _width, " give the error ", equation(_error, _width / sp.sqrt(_m)), " from ", _m,
         " draws, and each of the ", _width**-d, " strata costs one more term. This is the least number of terms "
         "for the error ", _error, "."),
        [_width**2 / _error**2, _width**-d], [_width],
    )
    return sp.apart(-1 / exponent_of(step.expression.rhs, _error), d), step


@cache
def equal_weight_exponent() -> tuple[Expr, Step]:
    step = _balanced(
        "equal", "Weights of one size",
        ("Rounding each stratum's share of the ", _m, " draws adds ", 1 / _m**2, " for each of the ", _width**-d,
         " strata to the squared error."),
        [_width**2 / _m, _width**-d / _m**2], [_width],
    )
    return sp.apart(-exponent_of(step.expression.rhs, _m) / 2, d), step


@cache
def exponents() -> Model:
    (weighted, first), (equal, second) = stratified_exponent(), equal_weight_exponent()
    return bound(
        "exponents", "Exponents of stratified sampling", Origin.OURS,
        {"exponent": weighted, "equal_weight_exponent": equal},
        ("The error of ", _m, " terms falls like ", _m, " to minus these powers."),
        ("The activation is Lipschitz.",), earlier=(first, second),
    )


@cache
def dense_rate() -> Model:
    step = _balanced(
        "balance", "Error against complexity",
        ("A network of ", _m, " terms has the squared error ", 1 / _m, " and ", _m * d, " coefficients to "
         "estimate from ", n, " samples; ", equation(_load, d / n), "."),
        [1 / _m, _m * _load], [_m],
    )
    return bound(
        "rate-dense", "Statistical rate with dense inner weights", Origin.PAPER, _rate(step, d / n),
        ("The risk is of the order of ", d / n, " to the exponent."), _ORDERS, earlier=(step,),
    )


@cache
def sparse_rate() -> Model:
    step = _balanced(
        "balance", "Error against complexity",
        ("Keeping ", _m0, " inner weights of each of ", _m, " terms adds ", _m0**-_power, " to the squared "
         "error, and choosing them costs ", _m * _m0 * _load, ", where ", equation(_load, sp.log(d) / n), "."),
        [1 / _m, _m0**-_power, _m * _m0 * _load], [_m, _m0],
    )
    return bound(
        "rate-sparse", "Statistical rate with sparse inner weights", Origin.PAPER, _rate(step, sp.log(d) / n),
        ("The risk is of the order of ", sp.log(d) / n, " to the exponent."), _ORDERS,
        narrowed=(power_from(1), dimension(2)), earlier=(step,),
    )
# fmt: on


def _rate(step: Step, load: Expr) -> dict[str, Expr]:
    least, *best = step.formulas
    outputs = {"risk": least.rhs, "exponent": exponent_of(least.rhs, _load), **{str(e.lhs): e.rhs for e in best}}
    return {name: value.xreplace({_load: load, _power: k}) for name, value in outputs.items()}
