"""Interval arithmetic with quadratics for ends: bounds on each operation of an integrand, from those on its arguments.

A Gaussian mean is an integral over an infinite range, so its error must include the tail that no quadrature node
reaches. To bound that tail, each subformula of the integrand is enclosed between two *curves*, which are quadratics
constant + slope·v + bend·v² in the distance v ≥ 0 into the tail. Quadratics are used because their exponentials have
explicit integrals against a normal density. Each rule here is an inequality that holds for every v.

For example, if x lies between 0 and 10 + v, then x² lies between 0 and 100 + 20v + v². But no quadratic is above
exp(x), so its upper bound is the infinite curve, `_nothing`.

A subformula is a *node* of the graph `source`. A `side` is 1 or -1, so that a curve above side·x serves for both an
upper and a lower bound. The rules compute `upper`, and call on these bounds on an argument with the value x:

    upper(x, side) ≥ side·x                  log_upper(x, side) ≥ side·log|x|
    floor(x) ≤ |x| ≤ size(x)                 part(x, side) ≤ max(side·x, 0) ≤ excess(x, side)

`may_be(x, side)` is positive if side·x can be positive, and `value_of(x)` is x if that does not vary, or else None.

A curve's coefficients depend on the model's parameters, so they are formulas too, which `curves` builds. A rule cannot
test their signs with `if`, and branches with `curves.choose(test, if_positive, otherwise)` instead. Among the other
methods, `flat` and `level` make a constant curve, `opposite` negates a curve, `hull` gives a curve above two others,
`tighter` picks the better of two upper bounds, and `peak` gives a number that a curve never exceeds.
"""

import math
from functools import cache

from derive.terms.balls import enclose
from derive.terms.functions import FUNCTIONS
from derive.terms.parser import filled
from numerics.compiler.graph import Node
from numerics.quadrature.bounds.curves import BoundCurve
from numerics.quadrature.bounds.envelopes import SIDES, Envelopes
from numerics.quadrature.bounds.rewriting import majorant, rewritten
from numerics.support.float64 import nearest_float

# The functions that are never negative. "moment" is E max(0, x + Z)^k for a standard normal Z.
_POSITIVE = ("exp", "phi", "Phi", "sigmoid", "softplus", "hazard", "moment", "sqrt", "gamma")
LIKE_A_LINE_AT_0 = ("tanh", "erf", "atan", "asin", "expm1", "sinh")
"""Each has the sign of x, and an absolute value of at least min(|x|, 1)/2."""

_RANGES = {
    "sinc": (-1.0, 1.0),
    "sinc_derivative": (-1.0, 1.0),
    "asin": (-math.pi / 2, math.pi / 2),
    "spike": (0.0, 0.0),  # the derivative of a jump, which is 0 almost everywhere
}


@cache
def range_of(name: str) -> tuple[float, float]:
    """The least and the greatest value of a function, which may be infinite."""
    bounds = FUNCTIONS[name].bounds if name in FUNCTIONS else None
    if bounds:
        least, most = (float(enclose(filled(bound))) for bound in bounds)
        return least, most
    return _RANGES.get(name, (-math.inf, math.inf))


def _limit_of(name: str, side: int) -> float:
    """The greatest value of side·f(x), for the function f of this name."""
    least, most = range_of(name)
    return most if side > 0 else -least


class ValueRules(Envelopes):
    """The rules behind `upper`. They leave those behind `log_upper` to a subclass."""

    def _upper(self, node: Node, side: int) -> BoundCurve:
        curves = self.curves
        value = self.value_of(node)
        if value is not None:
            return curves.flat(value if side > 0 else curves.negate(value))
        name, arguments, _ = self.source.operations[node]
        if name in LIKE_A_LINE_AT_0:
            return self._with_sign(node, self.may_be(arguments[0], side), side)
        same = rewritten(self.source, node)
        if same is not None:
            return self.upper(same, side)
        match name:
            case "add" | "subtract":
                a, b = arguments
                second = self.upper(b, side if name == "add" else -side)
                return curves.plus(self.upper(a, side), second)
            case "negate":
                return self.upper(arguments[0], -side)
            case "multiply":
                a, b = arguments
                return self._product(a, b, side)
            case "divide":
                a, b = arguments
                return self._quotient(a, b, side)
            case "abs":
                return self.size(arguments[0]) if side > 0 else curves.opposite(self.floor(arguments[0]))
            case "square":
                return self._square(arguments[0], side)
            case "max" | "min":
                first, second = (self.upper(argument, side) for argument in arguments)
                # side·x is the larger of the two, and needs both bounds; or it is the smaller, and either will do.
                is_larger = (name == "max") == (side > 0)
                return curves.hull(first, second) if is_larger else curves.tighter(first, second, curves.zero)
            case "select":  # select(test, a, b) is a if test > 0, and otherwise b
                test, if_positive, otherwise = arguments
                return self._selected(test, self.upper(if_positive, side), self.upper(otherwise, side))
            case "log":
                return self._unless_negative(arguments[0], self.log_upper(arguments[0], side))
            case "reciprocal":
                return self._with_sign(node, self.may_be(arguments[0], side), side)
            case "sqrt" if side > 0:
                return self._unless_negative(arguments[0], curves.root(self.size(arguments[0])))
            case "power":
                return self._power(node, side)
            case "softplus" | "hazard" if side > 0:  # each is below max(x, 0) + 1
                return curves.plus(self.excess(arguments[0], 1), curves.level(1))
            case "cos" if side < 0:  # cos(x) ≥ 1 - x²/2
                reach = curves.peak(self.size(arguments[0]))
                loss = curves.multiply(curves.number(1 / 2), curves.multiply(reach, reach))
                return curves.flat(curves.smallest(curves.one, curves.subtract(loss, curves.one)))
            case "pick":  # one entry of a list of numbers
                _, table = arguments
                return self._listed(table, side)
        return self._by_default(node, side)

    def _by_default(self, node: Node, side: int) -> BoundCurve:
        """The bound for an operation with no rule of its own: from its sign, a larger formula, or its range."""
        name = self.source.operations[node].name
        if name in _POSITIVE and side < 0:
            return self._with_sign(node, self.curves.zero, side)
        larger = majorant(self.source, node)
        if larger is not None:
            return self.size(larger)
        if name in _POSITIVE:
            return self._with_sign(node, self.curves.one, side)
        if name == "integral":
            return self._with_sign(node, self._may_be_inside(node, side), side)
        return self.curves.level(_limit_of(name, side))

    def _square(self, x: Node, side: int) -> BoundCurve:
        if side > 0:
            size = self.size(x)
            return self.curves.product_above(size, size)
        floor = self.floor(x)
        return self.curves.opposite(self.curves.product_below(floor, floor))

    def _quotient(self, a: Node, b: Node, side: int) -> BoundCurve:
        divisor = self.value_of(b)
        if divisor is None:
            return self._product(a, self.source.apply("reciprocal", b), side)
        return self._scaled(self.curves.apply("divide", self.curves.one, divisor), b, a, side)

    def _unless_negative(self, argument: Node, bound: BoundCurve) -> BoundCurve:
        """The `bound` on a square root or a logarithm, or the infinite curve if the argument tends to -∞ in the tail.

        The function is undefined there, so no bound may be claimed.
        """
        curves = self.curves
        above = self.upper(argument, 1)
        by_slope = curves.select(above.bend, curves.zero, curves.negate(above.slope))
        return curves.choose(curves.largest(curves.negate(above.bend), by_slope), self._nothing, bound)

    def _may_be_inside(self, integral: Node, side: int) -> Node:
        """Like `may_be` for an inner integral, from the sign of its integrand."""
        is_nonnegative = self.source.is_nonnegative(self.source.operations[integral].arguments[0])
        return self.curves.zero if side < 0 and is_nonnegative else self.curves.one

    def _with_sign(self, node: Node, may_be: Node, side: int) -> BoundCurve:
        """A curve above side·x, from bounds on log|x| and from what is known of the sign of x.

        `may_be` is positive if side·x can be positive.
        """
        curves = self.curves
        if may_be != curves.zero:  # side·x ≤ |x|, and it is within the function's range
            name = self.source.operations[node].name
            limit = curves.number(_limit_of(name, side))
            if name == "expm1" and side < 0:
                limit = curves.one
            above = curves.flat(curves.smallest(limit, curves.apply("exp", curves.peak(self.log_upper(node)))))
            if may_be == curves.one:
                return above
        # Where side·x cannot be positive it is -|x|, which takes a lower bound on the size.
        below = curves.opposite(curves.exponential_below(curves.opposite(self.log_upper(node, -1))))
        return below if may_be == curves.zero else curves.choose(may_be, above, below)

    def _scaled(self, factor: Node, signed_like: Node, node: Node, side: int) -> BoundCurve:
        """A curve above side·factor·x, for a constant factor whose sign is that of the source's node `signed_like`."""
        curves = self.curves
        if self.source.is_nonnegative(signed_like):
            return curves.times(factor, self.upper(node, side))
        chosen = curves.choose(factor, self.upper(node, side), self.upper(node, -side))
        return curves.times(curves.apply("abs", factor), chosen)

    def _product(self, a: Node, b: Node, side: int) -> BoundCurve:
        """A curve above side·a·b.

        With a = a₊ - a₋ and b = b₊ - b₋, the product is a₊b₊ + a₋b₋ - a₊b₋ - a₋b₊. The `gains` are upper bounds on the
        two terms that raise side·a·b, of which only one can be nonzero. The `losses` are lower bounds on the other two.
        """
        curves = self.curves
        for one, other in ((a, b), (b, a)):
            factor = self.value_of(one)
            if factor is not None:
                return self._scaled(factor, one, other, side)
        gains = [curves.product_above(self.excess(a, sign), self.excess(b, sign * side)) for sign in SIDES]
        losses = [curves.product_below(self.part(a, sign), self.part(b, -sign * side)) for sign in SIDES]
        return curves.plus(curves.hull(*gains), curves.opposite(curves.plus(*losses)))

    def _power(self, node: Node, side: int) -> BoundCurve:
        """A curve above side·x^e. It is from the logarithm, unless the exponent e is a constant between 0 and 2.

        For 0 ≤ e ≤ k and m ≥ 1, |x|^e is at most m^e + m^(e - k)·|x|^k. That is used with k = 1, or else k = 2.
        """
        curves = self.curves
        base, exponent = self.source.operations[node].arguments
        by_logarithm = self._with_sign(node, curves.one if side > 0 else self.may_be(base, -1), side)
        order = self.value_of(exponent)
        if side < 0 or order is None:
            return by_logarithm
        size = self.size(base)
        result = by_logarithm
        log_m = curves.apply("log", curves.add(size.constant, curves.one))
        for k, higher in ((2, curves.product_above(size, size)), (1, size)):
            gap = curves.subtract(order, curves.number(k))
            constant = curves.apply("exp", curves.multiply(log_m, order))
            weight = curves.apply("exp", curves.multiply(log_m, gap))
            is_outside = curves.largest(gap, curves.negate(order), curves.negate(curves.is_finite(higher)))
            result = curves.choose(is_outside, result, curves.plus(curves.flat(constant), curves.times(weight, higher)))
        return result

    def _selected(self, test: Node, if_positive: BoundCurve, otherwise: BoundCurve) -> BoundCurve:
        """The bound for a choice of two branches: that of one branch if the test keeps its sign, or else above both."""
        curves = self.curves
        least = curves.negate(curves.peak(self.upper(test, -1)))
        either = curves.choose(least, if_positive, curves.hull(if_positive, otherwise))
        return curves.choose(self.may_be(test, 1), either, otherwise)

    def _listed(self, table: Node, side: int) -> BoundCurve:
        """A constant above side·x for every entry x of a list."""
        return self.curves.level(max(side * float(nearest_float(entry)) for entry in self.source.entries_of(table)))
