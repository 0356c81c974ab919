"""Expectations over standard normals: in closed form where there is one, and otherwise as integrals.

A model's limiting equations are such expectations. G is a standard normal, φ its density and Φ its distribution
function. A formula is cut at its kinks and jumps into branches, each a smooth formula on an interval. Then:

- polynomial branches give truncated moments, T(k, a) = E max(0, G + a)^k;
- a polynomial times exp, φ, Φ or T of a linear function often has a closed form too;
- any other branch becomes a `GaussianIntegral`, for numerical quadrature.

For example, E max(0, 1 - m - s·G) = s·T(1, (1 - m)/s). `expectation` is the entry point for any formula. With several
normals it takes one at a time.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.piecewise import Branch, PiecewiseFunction, branches_of, tested_by
from derive.calculus.signs import known_sign
from derive.errors import InputError
from derive.formulas.integral import GaussianIntegral, dimension_of, gaussian_integral, is_unbounded
from derive.formulas.quick import derivative
from derive.formulas.ratios import factor
from derive.formulas.special import Phi, T, as_truncated_moment, normal_moment, phi
from derive.formulas.trees import sealed

_shift = sp.Dummy("shift", real=True)


def gaussian_expectation(function: PiecewiseFunction, mean: Expr, deviation: Expr) -> Expr:
    """E f(mean + deviation G) for polynomial pieces, a standard normal G and a positive deviation.

    One piece, the base, is extended to the whole line and averaged as a plain polynomial. Going away from the base, f
    changes at each breakpoint b by a polynomial Σ coefficient·(x - b)^k. With `side` = 1 to the right of the base and
    -1 to its left, each such power has the mean

        E[(x - b)^k where side·(x - b) > 0] = (side·deviation)^k·T(k, side·(mean - b)/deviation).
    """
    if any(is_unbounded(piece) for piece in function.pieces):
        return _with_infinite_pieces(function, mean, deviation)
    x = function.variable
    base = _base_piece(function.pieces)
    coefficients = _taylor_coefficients(function.pieces[base], x, mean)
    total = sp.Add(*(value * deviation**order * normal_moment(order, sp.S.Zero) for order, value in coefficients))
    for index, (breakpoint, left, right) in enumerate(function.joints()):
        side = 1 if index >= base else -1  # the powers point away from the base
        distance = side * (mean - breakpoint) / deviation
        for order, coefficient in _taylor_coefficients(side * (right - left), x, breakpoint):
            total += coefficient * (side * deviation) ** order * T(order, distance)
    return total


def _base_piece(pieces: Sequence[Expr]) -> int:
    """The index of the base piece: a piece that is 0 if there is one, and otherwise the middle piece.

    Any choice is correct. This one keeps down the cancellation between the base's mean and the truncated moments.
    """
    middle = len(pieces) // 2
    zeros = [index for index, piece in enumerate(pieces) if piece == 0]
    if zeros and middle not in zeros:
        return zeros[-1]
    return middle


def _with_infinite_pieces(function: PiecewiseFunction, mean: Expr, deviation: Expr) -> Expr:
    """The mean of a function with infinite pieces. It is infinite, unless the parameters leave those pieces empty."""
    infinite = [branch for branch in function.branches() if is_unbounded(branch.formula)]
    if {branch.formula for branch in infinite} not in ({sp.oo}, {-sp.oo}):
        raise InputError("the mean has an infinity whose sign is not plain; keep inf to whole pieces, of one sign")
    infinity = infinite[0].formula
    widths = [upper - lower for lower, upper, _ in infinite]
    if any(known_sign(width) == 1 for width in widths):
        return infinity
    pieces = tuple(sp.S.Zero if piece.is_infinite else piece for piece in function.pieces)
    rest = gaussian_expectation(replace(function, pieces=pieces), mean, deviation)
    return sp.Piecewise(*((infinity, sealed(width) > 0) for width in widths), (rest, True))


def _taylor_coefficients(polynomial: Expr, x: Symbol, centre: Expr) -> list[tuple[int, Expr]]:
    """Each order k, with the coefficient of (x - centre)^k in the polynomial."""
    coefficients: list[tuple[int, Expr]] = []
    while polynomial != 0:
        order = len(coefficients)
        at_centre = factor(polynomial.xreplace({x: centre}))
        coefficients.append((order, at_centre / math.factorial(order)))
        polynomial = derivative(polynomial, x)
    return coefficients


def expect_branches(branches: Iterable[Branch], x: Symbol, mean: Expr, deviation: Expr) -> Expr:
    """E f(mean + deviation G), for the f that has these adjacent branches in x and is 0 outside them."""
    polynomials = []
    total = sp.S.Zero
    for lower, upper, formula in branches:
        if formula.is_polynomial(x):
            polynomials.append(Branch(lower, upper, formula))
            continue
        polynomials.append(Branch(lower, upper, sp.S.Zero))
        closed = _closed_form(Branch(lower, upper, formula), x, mean, deviation)
        integral = gaussian_integral(formula / deviation, (x - mean) / deviation, deviation, x, lower, upper)
        total += integral if closed is None else closed
    return total + gaussian_expectation(PiecewiseFunction.joining(x, polynomials), mean, deviation)


def _closed_form(branch: Branch, x: Symbol, mean: Expr, deviation: Expr) -> Expr | None:
    """The mean of a branch whose terms are each a polynomial times one exp, φ, Φ or T of a linear function; or None."""
    calls = [call for call in branch.formula.atoms(sp.Function) if call.has(x)]
    for call in calls:
        if not isinstance(call, sp.exp | T | Phi | phi) or call.args[-1].diff(x).has(x):
            return None
    # With a symbol in place of each call, the derivative in that symbol is the call's polynomial.
    masks = {call: sp.Dummy() for call in calls}
    masked = branch.formula.xreplace(masks)
    if not masked.is_polynomial(x, *masks.values()):
        return None
    weights = {call: masked.diff(mask) for call, mask in masks.items()}
    if any(weight.has(*masks.values()) for weight in weights.values()):
        return None
    plain = branch._replace(formula=masked.xreplace(dict.fromkeys(masks.values(), sp.S.Zero)))
    terms = [_times_call(branch._replace(formula=weight), call, x, mean, deviation) for call, weight in weights.items()]
    if None in terms:
        return None
    return sp.Add(*terms, expect_branches([plain], x, mean, deviation))


def _times_call(polynomial: Branch, call: Expr, x: Symbol, mean: Expr, deviation: Expr) -> Expr | None:
    """The mean of a polynomial branch times a call, whose argument is centre + slope·G; None if no rule gives it."""
    argument = call.args[-1]
    centre = argument.xreplace({x: mean})
    slope = argument.diff(x) * deviation
    if isinstance(call, sp.exp):  # an exponential moves the normal's mean
        return sp.exp(centre + slope**2 / 2) * expect_branches([polynomial], x, mean + slope * deviation, deviation)
    ends = [end for end in (polynomial.lower, polynomial.upper) if not end.is_infinite]
    if not ends:
        return _by_stein(_taylor_coefficients(polynomial.formula, x, mean), call, centre, slope, deviation)
    if isinstance(call, Phi) and ends == [mean] and centre == 0 and not polynomial.formula.has(x):
        # E step(±G)·Φ(slope·G) is the probability that a normal pair lies in a wedge: its share of the full angle.
        side = 1 if polynomial.upper is sp.oo else -1
        return polynomial.formula * (sp.pi / 2 + sp.atan(side * slope)) / (2 * sp.pi)
    return None


def _by_stein(coefficients: list[tuple[int, Expr]], call: Expr, centre: Expr, slope: Expr, deviation: Expr) -> Expr:
    """The sum of coefficient·E[(deviation·G)ⁿ·F(centre + slope·G)] over the orders n, where the call's F is φ, Φ or T.

    Averaging only widens such a function. With width = √(1 + slope²), the `smoothed` function is

        S(c) = E F(c + slope·G) = width^order·F(c/width),

    where the order is -1 for φ, 0 for Φ and k for T(k, ·). Stein's identity E[G·g(G)] = E g'(G) then gives

        E[Gⁿ·F(c + slope·G)] = Σ_k C(n, k)·E[G^(n - k)]·slope^k·S⁽ᵏ⁾(c).
    """
    width = sp.sqrt(1 + slope**2)
    order, _ = as_truncated_moment(call) or (-1, None)
    smoothed = width**order * call.func(*call.args[:-1], _shift / width)
    terms = []
    for n, value in coefficients:
        for k in range(n + 1):
            weight = value * deviation**n * sp.binomial(n, k) * normal_moment(n - k, sp.S.Zero) * slope**k
            terms.append(weight * smoothed.diff(_shift, k))
    return sp.Add(*terms).xreplace({_shift: centre})


def expectation(formula: Expr, normals: Sequence[Symbol]) -> Expr:
    """The mean of a formula over independent standard normals, in the order that leaves the fewest integrals."""
    present = [normal for normal in normals if formula.has(normal)]
    if not present:
        return formula
    constant, formula = formula.as_independent(*present, as_Add=False)
    if formula.is_Add:
        stays_whole = len(present) == 1 and _is_orderly(formula, present[0])
        if not stays_whole:
            return constant * sp.Add(*(expectation(term, normals) for term in formula.args))
    return constant * _in_best_order(formula, present)


def _is_orderly(total: Expr, normal: Symbol) -> bool:
    """Whether a sum is polynomial between breakpoints of known order, so that its terms can cancel before the mean."""
    try:
        branches = branches_of(total, normal)
    except InputError:
        return False
    return all(piece.is_polynomial(normal) and not lower.has(sp.Max, sp.Min) for lower, _, piece in branches)


def _in_best_order(formula: Expr, normals: Sequence[Symbol]) -> Expr:
    """Try each of the normals as the first to average over, and return the mean whose integrals nest least deeply."""
    results = []
    failures = []
    for normal in normals:
        others = [other for other in normals if other != normal]
        try:
            result = expectation(over_one_normal(formula, normal), others)
        except InputError as error:
            failures.append(error)
            continue
        results.append(result)
        if not result.has(GaussianIntegral):
            break
    if not results:
        raise failures[0]
    return min(results, key=dimension_of)


def over_one_normal(formula: Expr, normal: Symbol) -> Expr:
    """The mean of a formula over one standard normal.

    In a kink such as max(0, a·G + b), the sign of a says which side is which. If that rests on one symbol of unknown
    sign, the mean is given by cases.
    """
    for switch in formula.atoms(sp.Max, sp.Min, sp.Abs):
        slope = tested_by(switch).diff(normal)
        unsigned = [symbol for symbol in slope.free_symbols if known_sign(symbol) is None]
        if not slope.has(normal) and known_sign(slope) is None and len(unsigned) == 1:
            return _by_sign_of(unsigned[0], formula, normal)
    return expect_branches(branches_of(formula, normal), normal, sp.S.Zero, sp.S.One)


def _by_sign_of(symbol: Symbol, formula: Expr, normal: Symbol) -> Expr:
    """The mean over a normal in three cases: where the symbol is positive, negative and 0."""
    size = sp.Dummy(positive=True)
    cases = []
    for side, test in ((1, symbol > 0), (-1, symbol < 0), (0, True)):
        mean = over_one_normal(formula.xreplace({symbol: side * size}), normal)
        cases.append((mean.xreplace({size: side * symbol}), test))
    return sp.Piecewise(*cases)
