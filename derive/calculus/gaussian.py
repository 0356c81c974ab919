"""Expectations over standard normals: in closed form where there is one, and otherwise as integrals."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.piecewise import Branch, PiecewiseFunction, branches_of
from derive.calculus.signs import known_sign
from derive.calculus.tidy import around_calls
from derive.errors import InputError
from derive.formulas.integral import GaussianIntegral, dimension_of, gaussian_integral, is_unbounded
from derive.formulas.special import Phi, T, as_truncated_moment, normal_moment, phi
from derive.formulas.trees import sealed

_shift = sp.Dummy("shift", real=True)


def gaussian_expectation(function: PiecewiseFunction, mean: Expr, deviation: Expr) -> Expr:
    """E f(mean + deviation G) for polynomial pieces, a standard normal G and a positive deviation.

    The function is one of its pieces plus a sum of one-sided powers, one set for each breakpoint, and the
    expectation of a one-sided power is a truncated moment. Starting from a piece that is zero, where there is one,
    leaves no polynomial for the moments to cancel. Otherwise the middle piece leaves the least.
    """
    if any(is_unbounded(piece) for piece in function.pieces):
        return _with_infinite_pieces(function, mean, deviation)
    x = function.variable
    base = max(range(len(function.pieces)), key=lambda k: (function.pieces[k] == 0, k == len(function.pieces) // 2, k))
    total = sp.Add(
        *(
            coefficient * deviation**order * normal_moment(order, sp.S.Zero)
            for order, coefficient in _taylor_coefficients(function.pieces[base], x, mean)
        )
    )
    for index, (breakpoint, left, right) in enumerate(function.joints()):
        side = 1 if index >= base else -1
        distance = side * (mean - breakpoint) / deviation
        for order, coefficient in _taylor_coefficients(side * (right - left), x, breakpoint):
            total += coefficient * (side * deviation) ** order * T(order, distance)
    return total


def _with_infinite_pieces(function: PiecewiseFunction, mean: Expr, deviation: Expr) -> Expr:
    """Such a piece makes the mean infinite, unless the parameters leave it empty."""
    infinite = [branch for branch in function.branches() if is_unbounded(branch.formula)]
    if {branch.formula for branch in infinite} not in ({sp.oo}, {-sp.oo}):
        raise InputError("the mean has an infinity whose sign is not plain; keep inf to whole pieces, of one sign")
    widths = [upper - lower for lower, upper, _ in infinite]
    if any(known_sign(width) == 1 for width in widths):
        return infinite[0].formula
    pieces = tuple(sp.S.Zero if piece.is_infinite else piece for piece in function.pieces)
    rest = gaussian_expectation(replace(function, pieces=pieces), mean, deviation)
    return sp.Piecewise(*((infinite[0].formula, sealed(width) > 0) for width in widths), (rest, True))


def _taylor_coefficients(polynomial: Expr, x: Symbol, centre: Expr) -> list[tuple[int, Expr]]:
    coefficients: list[tuple[int, Expr]] = []
    derivative = polynomial
    while derivative != 0:
        order = len(coefficients)
        coefficients.append((order, around_calls(sp.factor, derivative.xreplace({x: centre})) / sp.factorial(order)))
        derivative = derivative.diff(x)
    return coefficients


def expect_branches(branches: Iterable[Branch], x: Symbol, mean: Expr, deviation: Expr) -> Expr:
    """E f(mean + deviation G), for the f that has these adjacent branches in x and is 0 outside them."""
    polynomials, total = [], sp.S.Zero
    for lower, upper, formula in branches:
        is_polynomial = formula.is_polynomial(x)
        polynomials.append(Branch(lower, upper, formula if is_polynomial else sp.S.Zero))
        if not is_polynomial:
            closed = _closed_form(Branch(lower, upper, formula), x, mean, deviation)
            integral = gaussian_integral(formula / deviation, (x - mean) / deviation, deviation, x, lower, upper)
            total += integral if closed is None else closed
    return total + gaussian_expectation(PiecewiseFunction.joining(x, polynomials), mean, deviation)


def _closed_form(branch: Branch, x: Symbol, mean: Expr, deviation: Expr) -> Expr | None:
    """For a sum of terms that are each a polynomial times one exponential or Gaussian function of a line."""
    calls = [call for call in branch.formula.atoms(sp.Function) if call.has(x)]
    if not all(isinstance(c, sp.exp | T | Phi | phi) and not c.args[-1].diff(x).has(x) for c in calls):
        return None
    masks = {call: sp.Dummy() for call in calls}
    masked = branch.formula.xreplace(masks)
    if not masked.is_polynomial(x, *masks.values()):
        return None
    weights = {call: masked.diff(mask) for call, mask in masks.items()}
    if any(weight.has(*masks.values()) for weight in weights.values()):
        return None
    plain = branch._replace(formula=masked.xreplace(dict.fromkeys(masks.values(), sp.S.Zero)))
    terms = [_times_call(branch._replace(formula=weight), call, x, mean, deviation) for call, weight in weights.items()]
    return None if None in terms else sp.Add(*terms, expect_branches([plain], x, mean, deviation))


def _times_call(polynomial: Branch, call: Expr, x: Symbol, mean: Expr, deviation: Expr) -> Expr | None:
    centre, slope = call.args[-1].xreplace({x: mean}), call.args[-1].diff(x) * deviation
    if isinstance(call, sp.exp):  # an exponential tilts the normal
        return sp.exp(centre + slope**2 / 2) * expect_branches([polynomial], x, mean + slope * deviation, deviation)
    ends = [end for end in polynomial[:2] if not end.is_infinite]
    if not ends:
        return _by_stein(_taylor_coefficients(polynomial.formula, x, mean), call, centre, slope, deviation)
    if isinstance(call, Phi) and ends == [mean] and centre == 0 and not polynomial.formula.has(x):
        # The probability of a wedge is its share of the full angle.
        side = 1 if polynomial.upper is sp.oo else -1
        return polynomial.formula * (sp.pi / 2 + sp.atan(side * slope)) / (2 * sp.pi)
    return None


def _by_stein(coefficients: list[tuple[int, Expr]], call: Expr, centre: Expr, slope: Expr, deviation: Expr) -> Expr:
    """E[Gⁿ F(centre + slope G)] is a sum of derivatives of E F, and smoothing only widens a Gaussian function."""
    width = sp.sqrt(1 + slope**2)
    order, _ = as_truncated_moment(call) or (-1, None)
    smoothed = width**order * call.func(*call.args[:-1], _shift / width)
    terms = (
        value * deviation**n * sp.binomial(n, k) * normal_moment(n - k, sp.S.Zero) * slope**k * smoothed.diff(_shift, k)
        for n, value in coefficients
        for k in range(n + 1)
    )
    return sp.Add(*terms).xreplace({_shift: centre})


def expectation(formula: Expr, normals: Sequence[Symbol]) -> Expr:
    """The mean over independent standard normals, in the order that leaves the fewest integrals."""
    present = [normal for normal in normals if formula.has(normal)]
    if not present:
        return formula
    constant, formula = formula.as_independent(*present, as_Add=False)
    if formula.is_Add and not (len(present) == 1 and _is_orderly(formula, present[0])):
        return constant * sp.Add(*(expectation(term, normals) for term in formula.args))
    return constant * _in_best_order(formula, present)


def _is_orderly(total: Expr, normal: Symbol) -> bool:
    """Whether the terms are polynomial between ordered breakpoints, and so can cancel before the average."""
    try:
        return all(
            b.formula.is_polynomial(normal) and not b.lower.has(sp.Max, sp.Min) for b in branches_of(total, normal)
        )
    except InputError:
        return False


def _in_best_order(formula: Expr, normals: Sequence[Symbol]) -> Expr:
    results, failures = [], []
    for normal in normals:
        try:
            results.append(expectation(over_one_normal(formula, normal), [n for n in normals if n != normal]))
        except InputError as error:
            failures.append(error)
        else:
            if not results[-1].has(GaussianIntegral):
                break
    if not results:
        raise failures[0]
    return min(results, key=dimension_of)


def over_one_normal(formula: Expr, normal: Symbol) -> Expr:
    """Which side of a kink is which depends on the sign of the normal's weight, so an unknown sign makes two cases."""
    for switch in formula.atoms(sp.Max, sp.Min, sp.Abs):
        slope = (switch.args[0] - (*switch.args, 0)[1]).diff(normal)
        unsigned = [s for s in slope.free_symbols if known_sign(s) is None]
        if not slope.has(normal) and known_sign(slope) is None and len(unsigned) == 1:
            size, (symbol,) = sp.Dummy(positive=True), unsigned
            cases = (
                (over_one_normal(formula.xreplace({symbol: side * size}), normal).xreplace({size: side * symbol}), test)
                for side, test in ((1, symbol > 0), (-1, symbol < 0), (0, True))
            )
            return sp.Piecewise(*cases)
    return expect_branches(branches_of(formula, normal), normal, sp.S.Zero, sp.S.One)
