"""For each operation, curves above and below its value and the logarithm of its size.

The variable of integration is known only to lie between two curves in a distance v ≥ 0. Each rule is an inequality
that holds for every v. An operation with no rule gets the curve that says nothing.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cache

from derive.terms.balls import enclose
from derive.terms.functions import FUNCTIONS
from derive.terms.parser import filled
from numerics.compiler.arb_backend import PRIMITIVES
from numerics.compiler.emission import compile_graph
from numerics.compiler.graph import Graph, Node
from numerics.quadrature.bounds.curves import Curve, Curves
from numerics.quadrature.bounds.rewriting import majorant, rewritten

SIDES = (1, -1)

_SUMS = ("add", "subtract", "negate")
_POSITIVE = ("exp", "phi", "Phi", "sigmoid", "softplus", "hazard", "moment", "sqrt", "gamma")
_LIKE_A_LINE_AT_0 = ("tanh", "erf", "atan", "asin", "expm1", "sinh")
"""Each has the sign of x, and a size of at least min(|x|, 1)/2."""

_RANGES = {
    "sinc": (-1.0, 1.0),
    "sinc_derivative": (-1.0, 1.0),
    "asin": (-math.pi / 2, math.pi / 2),
    "spike": (0.0, 0.0),
}
_LOG_ROOT_OF_2PI = math.log(2 * math.pi) / 2


@cache
def _range_of(name: str) -> tuple[float, float]:
    if name in FUNCTIONS and (bounds := FUNCTIONS[name].bounds):
        least, most = (float(enclose(filled(bound))) for bound in bounds)
        return least, most
    return _RANGES.get(name, (-math.inf, math.inf))


class Envelopes(ABC):
    """Bounds on the nodes of `source`. `exact` maps those that do not vary to their values in the graph of `curves`.

    Where two bounds on a logarithm are known, one that is steeper by at most `lean` is taken if it starts lower.
    """

    def __init__(self, source: Graph, curves: Curves, exact: Mapping[Node, Node], lean: Node) -> None:
        self.source = source
        self.curves = curves
        self.exact = exact
        self._lean = lean
        self._uppers: dict[tuple[Node, int], Curve] = {}
        self._logs: dict[tuple[Node, int], Curve] = {}
        self._lines: dict[Node, bool] = {}
        self._nothing = curves.level(math.inf)

    def set_range(self, node: Node, below: Curve, above: Curve) -> None:
        self._uppers[node, 1] = above
        self._uppers[node, -1] = self.curves.opposite(below)

    def take_as_line(self, node: Node) -> None:
        """Bound a node from the range that was set for it, whatever it is made of."""
        self._lines[node] = True
        self._logs[node, 1] = self.curves.logarithm(self.size(node))
        self._logs[node, -1] = self._log_below_value(node)

    def set_log_upper(self, node: Node, side: int, curve: Curve) -> None:
        self._logs[node, side] = curve

    def upper(self, node: Node, side: int) -> Curve:
        """A curve above side·x, where x is the node's value."""
        if (node, side) not in self._uppers:
            self._uppers[node, side] = self._upper(node, side)
        return self._uppers[node, side]

    def log_upper(self, node: Node, side: int = 1) -> Curve:
        """A curve above side·log|x|."""
        if (node, side) not in self._logs:
            self._logs[node, side] = self._log_upper(node, side)
        return self._logs[node, side]

    def excess(self, node: Node, side: int) -> Curve:
        """A size above max(side·x, 0)."""
        return self.curves.positive_part(self.upper(node, side))

    def part(self, node: Node, side: int) -> Curve:
        """A size below max(side·x, 0)."""
        below = self.curves.opposite(self.upper(node, -side))
        return self.curves.choose(self.may_be(node, -side), self.curves.level(0), below)

    def size(self, node: Node) -> Curve:
        return self.curves.hull(self.excess(node, 1), self.excess(node, -1))

    def floor(self, node: Node) -> Curve:
        """A size below |x|."""
        return self.curves.plus(self.part(node, 1), self.part(node, -1))

    def may_be(self, node: Node, side: int) -> Node:
        """A number that is positive unless side·x ≤ 0 throughout."""
        return self.curves.largest(*self.upper(node, side))

    def value_of(self, node: Node) -> Node | None:
        """The value of a node that does not vary."""
        name, arguments, value = self.source.operations[node]
        if name == "number" and value is not None and (value == 0 or 1e-100 < abs(value) < 1e100):
            return self.curves.number(float(value))
        if name == "number" and value is not None:
            return self.curves.graph.number(value)
        if name == "negate" and (inner := self.value_of(arguments[0])) is not None:
            return self.curves.negate(inner)
        return self.exact.get(node)

    def _upper(self, node: Node, side: int) -> Curve:
        curves = self.curves
        if (value := self.value_of(node)) is not None:
            return curves.flat(value if side > 0 else curves.negate(value))
        name, arguments, _ = self.source.operations[node]
        if name in _LIKE_A_LINE_AT_0:
            return self._with_sign(node, self.may_be(arguments[0], side), side)
        if (same := rewritten(self.source, node)) is not None:
            return self.upper(same, side)
        match name:
            case "add" | "subtract":
                second = self.upper(arguments[1], side if name == "add" else -side)
                return curves.plus(self.upper(arguments[0], side), second)
            case "negate":
                return self.upper(arguments[0], -side)
            case "multiply":
                return self._product(arguments[0], arguments[1], side)
            case "divide":
                if (divisor := self.value_of(arguments[1])) is not None:
                    factor = curves.apply("divide", curves.one, divisor)
                    return self._scaled(factor, arguments[1], arguments[0], side)
                return self._product(arguments[0], self.source.apply("reciprocal", arguments[1]), side)
            case "square" | "abs":
                bound = self.size(arguments[0]) if side > 0 else self.floor(arguments[0])
                if name == "square":
                    bound = (curves.product_above if side > 0 else curves.product_below)(bound, bound)
                return bound if side > 0 else curves.opposite(bound)
            case "max" | "min":
                both = [self.upper(argument, side) for argument in arguments]
                is_outer = (name == "max") == (side > 0)
                return curves.hull(*both) if is_outer else curves.tighter(both[0], both[1], curves.zero)
            case "select":
                return self._selected(arguments[0], self.upper(arguments[1], side), self.upper(arguments[2], side))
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
            case "pick":
                return self._listed(arguments[1], side)
        if name in _POSITIVE and side < 0:
            return self._with_sign(node, curves.zero, side)
        if (larger := majorant(self.source, node)) is not None:
            return self.size(larger)
        if name in _POSITIVE or name == "integral":
            return self._with_sign(node, curves.one if name != "integral" else self._may_be_inside(node, side), side)
        return curves.level(side * _range_of(name)[side > 0])

    def _unless_negative(self, argument: Node, bound: Curve) -> Curve:
        """A root or a logarithm has no value, and so no bound, if its argument falls without end."""
        curves, above = self.curves, self.upper(argument, 1)
        by_slope = curves.select(above.bend, curves.zero, curves.negate(above.slope))
        return curves.choose(curves.largest(curves.negate(above.bend), by_slope), self._nothing, bound)

    def _may_be_inside(self, integral: Node, side: int) -> Node:
        is_nonnegative = self.source.is_nonnegative(self.source.operations[integral].arguments[0])
        return self.curves.zero if side < 0 and is_nonnegative else self.curves.one

    def _with_sign(self, node: Node, may_be: Node, side: int) -> Curve:
        """The bound on side·x that follows from the logarithm of its size."""
        curves = self.curves
        if may_be != curves.zero:
            limit = curves.number(side * _range_of(self.source.operations[node].name)[side > 0])
            if self.source.operations[node].name == "expm1" and side < 0:
                limit = curves.one
            above = curves.flat(curves.smallest(limit, curves.apply("exp", curves.peak(self.log_upper(node)))))
            if may_be == curves.one:
                return above
        below = curves.opposite(curves.exponential_below(curves.opposite(self.log_upper(node, -1))))
        return below if may_be == curves.zero else curves.choose(may_be, above, below)

    def _scaled(self, factor: Node, signed_like: Node, node: Node, side: int) -> Curve:
        """A curve above side·factor·x, for a factor that has the sign of a node of the source."""
        curves = self.curves
        if self.source.is_nonnegative(signed_like):
            return curves.times(factor, self.upper(node, side))
        chosen = curves.choose(factor, self.upper(node, side), self.upper(node, -side))
        return curves.times(curves.apply("abs", factor), chosen)

    def _product(self, a: Node, b: Node, side: int) -> Curve:
        curves = self.curves
        for one, other in ((a, b), (b, a)):
            if (factor := self.value_of(one)) is not None:
                return self._scaled(factor, one, other, side)
        gains = [curves.product_above(self.excess(a, s), self.excess(b, s * side)) for s in SIDES]
        losses = [curves.product_below(self.part(a, s), self.part(b, -s * side)) for s in SIDES]
        return curves.plus(curves.hull(*gains), curves.opposite(curves.plus(*losses)))

    def _power(self, node: Node, side: int) -> Curve:
        """For 0 ≤ e ≤ k and m ≥ 1, |x|^e is at most m^e + m^(e - k)·|x|^k."""
        curves = self.curves
        base, exponent = self.source.operations[node].arguments
        by_logarithm = self._with_sign(node, curves.one if side > 0 else self.may_be(base, -1), side)
        order = self.value_of(exponent)
        if side < 0 or order is None:
            return by_logarithm
        size, result = self.size(base), by_logarithm
        log_m = curves.apply("log", curves.add(size.constant, curves.one))
        for k, higher in ((2, curves.product_above(size, size)), (1, size)):
            gap = curves.subtract(order, curves.number(k))
            constant, weight = (curves.apply("exp", curves.multiply(log_m, x)) for x in (order, gap))
            is_outside = curves.largest(gap, curves.negate(order), curves.negate(curves.is_finite(higher)))
            result = curves.choose(is_outside, result, curves.plus(curves.flat(constant), curves.times(weight, higher)))
        return result

    def _selected(self, test: Node, if_positive: Curve, otherwise: Curve) -> Curve:
        curves = self.curves
        least = curves.negate(curves.peak(self.upper(test, -1)))
        either = curves.choose(least, if_positive, curves.hull(if_positive, otherwise))
        return curves.choose(self.may_be(test, 1), either, otherwise)

    def _listed(self, table: Node, side: int) -> Curve:
        entries = constants_of(self.source, table)
        return self._nothing if entries is None else self.curves.level(max(side * entry for entry in entries))

    def _log_upper(self, node: Node, side: int) -> Curve:
        curves = self.curves
        if (value := self.value_of(node)) is not None:
            logarithm = curves.apply("log", curves.apply("abs", value))
            return curves.flat(logarithm if side > 0 else curves.negate(logarithm))
        name, arguments, _ = self.source.operations[node]
        if name in _LIKE_A_LINE_AT_0 and side < 0:
            return curves.plus(curves.positive_part(self.log_upper(arguments[0], -1)), curves.level(math.log(2)))
        if (same := rewritten(self.source, node)) is not None:
            return self.log_upper(same, side)
        match name:
            case "negate" | "abs":
                return self.log_upper(arguments[0], side)
            case "multiply" | "square" | "divide":
                second = self.log_upper(arguments[-1], -side if name == "divide" else side)
                return curves.plus(self.log_upper(arguments[0], side), second)
            case "reciprocal":
                return self.log_upper(arguments[0], -side)
            case "sqrt":
                half = curves.times(curves.number(1 / 2), self.log_upper(arguments[0], side))
                return self._unless_negative(arguments[0], half)
            case "exp":
                return self.upper(arguments[0], side)
            case "power":
                return self._product(arguments[1], self.source.apply("log", arguments[0]), side)
            case "add" | "subtract" if not self._is_line(node):
                return self._log_of_sum(node) if side > 0 else self._log_below_sum(node)
            case "max" | "min" if side > 0:
                by_terms = curves.hull(*map(self.log_upper, arguments))
                return curves.tighter(by_terms, curves.logarithm(self.size(node)), curves.one)
            case "select":
                return self._selected(arguments[0], *(self.log_upper(branch, side) for branch in arguments[1:]))
            case "sigmoid" | "softplus":
                return self._log_of_ramp(node, side)
            case "phi" | "Phi" | "hazard" | "moment" | "tail0" | "tail":
                return self._log_of_gaussian(node) if side > 0 else self._log_below_gaussian(node)
            case "gamma" if side < 0:
                return curves.choose(self.may_be(arguments[0], -1), self._nothing, curves.level(1))
            case "integral":
                return self.log_of_integral(node) if side > 0 else self._nothing
        if side < 0:
            return self._log_below_value(node)
        if (larger := majorant(self.source, node)) is not None:
            return self.log_upper(larger)
        if name in _LIKE_A_LINE_AT_0:
            return curves.level(math.log(_range_of(name)[1]))
        return curves.logarithm(self.size(node))

    @abstractmethod
    def log_of_integral(self, integral: Node) -> Curve:
        """A curve above the logarithm of an inner integral's size."""

    def _log_below_value(self, node: Node) -> Curve:
        curves = self.curves
        return curves.flat(curves.negate(curves.apply("log", self.floor(node).constant)))

    def _is_line(self, node: Node) -> bool:
        if node not in self._lines:
            self._lines[node] = self.value_of(node) is not None or self._is_made_of_lines(node)
        return self._lines[node]

    def _is_made_of_lines(self, node: Node) -> bool:
        name, arguments, _ = self.source.operations[node]
        if name == "variable":
            return True
        is_scaled = name in ("multiply", "divide") and self.value_of(arguments[1]) is not None
        is_scaled |= name == "multiply" and self.value_of(arguments[0]) is not None
        return (name in _SUMS or is_scaled) and all(map(self._is_line, arguments))

    def _log_of_sum(self, node: Node) -> Curve:
        """A sum of n terms is at most n times the largest."""
        terms: list[Node] = []
        pending = [node]
        while pending:
            name, arguments, _ = self.source.operations[term := pending.pop()]
            is_sum = name in _SUMS and self.value_of(term) is None and not self._is_line(term)
            if is_sum and len(terms) + len(pending) < 200:
                pending += arguments
            else:
                terms.append(term)
        largest = self.curves.hull(*map(self.log_upper, terms))
        return self.curves.plus(largest, self.curves.level(math.log(len(terms))))

    def _log_below_sum(self, node: Node) -> Curve:
        """A sum of two terms of one sign is at least as large as either."""
        curves = self.curves
        name, (a, b), _ = self.source.operations[node]
        turn = 1 if name == "add" else -1
        may_be = [curves.largest(self.may_be(a, side), self.may_be(b, turn * side)) for side in SIDES]
        by_value = self._log_below_value(node)
        best = by_value
        for term in (a, b):
            own = self.log_upper(term, -1)
            usual = curves.tighter(best, own, curves.zero)
            if own.pole == best.pole:
                best = usual
            else:  # a term with a stronger pole is the better bound next to it, which is where one is needed
                is_stronger = curves.smallest(curves.subtract(best.pole, own.pole), curves.is_finite(own))
                best = curves.choose(is_stronger, own, usual)
        return curves.choose(curves.smallest(*may_be), by_value, best)

    def _log_of_ramp(self, node: Node, side: int) -> Curve:
        """The sigmoid and the softplus lie between exp(min(x, 0))/2 and exp(x)."""
        curves = self.curves
        name, (x,), _ = self.source.operations[node]
        if side < 0:
            return curves.plus(self.excess(x, -1), curves.level(math.log(2)))
        usual = curves.level(0) if name == "sigmoid" else self._log_of_rise(x, 1)
        return curves.tighter(usual, self.upper(x, 1), self._lean)

    def _log_of_rise(self, x: Node, offset: float) -> Curve:
        """A curve above log(|x| + offset)."""
        curves = self.curves
        larger = curves.hull(self.log_upper(x), curves.level(math.log(offset)))
        return curves.plus(larger, curves.level(math.log(2)))

    def _fall(self, x: Node, side: int) -> Curve:
        """A curve above -max(side·x, 0)²/2. That is concave in x, and so lies below its tangent at v = 0."""
        curves, half = self.curves, self.curves.number(1 / 2)
        part, inwards = self.part(x, side), self.upper(x, -side)
        receding = curves.opposite(curves.times(half, curves.product_below(part, part)))
        distance = curves.largest(curves.negate(inwards.constant), curves.zero)
        start = curves.negate(curves.multiply(half, curves.multiply(distance, distance)))
        tangent = Curve(start, *(curves.apply("multiply", distance, rate) for rate in inwards[1:]))
        return curves.tighter(receding, tangent, self._lean)

    def _log_of_gaussian(self, node: Node) -> Curve:
        """A truncated moment of order k is at most exp(-max(-x, 0)²/2)·(|x| + k)^k. The hazard is like order 1."""
        curves = self.curves
        name, arguments, _ = self.source.operations[node]
        x = arguments[0]
        order = int(name == "hazard")
        if name in ("moment", "tail"):
            order = int(self.source.constant_of(arguments[1]) or 0)
        sides = SIDES if name in ("phi", "tail0", "tail") else (-1,)
        bound = curves.plus(*(self._fall(x, side) for side in sides))
        if order:
            bound = curves.plus(bound, curves.times(curves.number(order), self._log_of_rise(x, order)))
        return bound

    def _log_below_gaussian(self, node: Node) -> Curve:
        """With n = max(-x, 0), Φ(x) and the hazard are at least φ(n + 1), and any truncated moment φ(n + 2)."""
        curves = self.curves
        name, arguments, _ = self.source.operations[node]
        if name in ("tail0", "tail"):
            return self._nothing
        distance = self.size(arguments[0]) if name == "phi" else self.excess(arguments[0], -1)
        distance = curves.plus(distance, curves.level({"phi": 0, "moment": 2}.get(name, 1)))
        exponent = curves.times(curves.number(1 / 2), curves.product_above(distance, distance))
        return curves.plus(exponent, curves.level(_LOG_ROOT_OF_2PI))


def constants_of(graph: Graph, table: Node) -> list[float] | None:
    """The entries of a list, unless they depend on an input."""
    if graph.newest_input(table) >= 0:
        return None
    entries = list(graph.operations[table].arguments)
    return [float(entry) for entry in compile_graph(graph, [], entries, PRIMITIVES)()]
