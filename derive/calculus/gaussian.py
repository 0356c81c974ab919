"""Gaussian expectations of piecewise polynomials, in closed form."""

import sympy as sp
from sympy import Expr

from derive.calculus.piecewise import PiecewisePolynomial
from derive.formulas.special import T, normal_moment


def gaussian_expectation(function: PiecewisePolynomial, mean: Expr, deviation: Expr) -> Expr:
    """E f(mean + deviation G) for a standard normal G and a positive deviation.

    The function is one of its outer pieces plus a sum of one-sided powers, one set for each breakpoint,
    and the expectation of a one-sided power is a truncated moment. Starting from an outer piece that is
    zero, where there is one, leaves no polynomial for the moments to cancel.
    """
    if sp.oo in function.pieces:
        return sp.oo
    x = function.variable
    side = 1 if function.pieces[0] == 0 and function.pieces[-1] != 0 else -1
    outer = function.pieces[0 if side == 1 else -1]
    total = sp.Add(
        *(
            coefficient * deviation**order * normal_moment(order, sp.S.Zero)
            for order, coefficient in _taylor_coefficients(outer, x, mean)
        )
    )
    for breakpoint, left, right in function.joints():
        distance = side * (mean - breakpoint) / deviation
        for order, coefficient in _taylor_coefficients(side * (right - left), x, breakpoint):
            total += coefficient * (side * deviation) ** order * T(order, distance)
    return total


def _taylor_coefficients(polynomial: Expr, x: sp.Symbol, centre: Expr) -> list[tuple[int, Expr]]:
    coefficients: list[tuple[int, Expr]] = []
    derivative = sp.expand(polynomial)
    while derivative != 0:
        order = len(coefficients)
        coefficients.append((order, sp.factor(derivative.xreplace({x: centre})) / sp.factorial(order)))
        derivative = derivative.diff(x)
    return coefficients
