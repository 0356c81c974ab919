"""The algebra of *curves*: quadratics in a distance v ≥ 0, with which an integrand is bounded in a tail.

An estimator's limiting equations contain Gaussian integrals ∫ f(z) dz, whose quadrature stops at some last node. The
error estimate must include the tail beyond it. Let v be the distance from that node. If log|f| ≤ c + s·v - n·v² for all
v ≥ 0, the tail is at most an exponential or a Gaussian integral, which `log_integral` gives in closed form. The other
operations here build that curve from curves for the parts of f's formula: sums, products, roots and so on.

A curve's coefficients depend on the model's parameters. So they are not numbers but nodes of a graph of operations,
which is compiled once and evaluated for many parameters. A *test* is a node too, and holds where it is positive. What
is known while the graph is built is worked out at once, so most coefficients are the node 0 and cost nothing.

For example, take f(z) = exp(z)·φ(z) beyond z = 10, with the normal density φ. Then log f(10 + v) is below the curve
-40 - 9v - v²/2, so the tail is at most exp(-40)/9.
"""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from numerics.compiler.graph import Graph, Node

_HUGE = 1e300
"""A finite stand-in for infinity, where a difference or a quotient must not become nan."""
_MOST_EXPONENT = 300
"""A lower bound's exponent is cut to this, so that it cannot overflow."""

_IN_FLOATS: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "max": max,
    "min": min,
    "abs": abs,
    "sqrt": math.sqrt,
    "exp": math.exp,
    "log": lambda x: math.log(x) if x else -math.inf,
}


class BoundCurve(NamedTuple):
    """constant + slope·v + bend·v² + pole·t + outer_slope·w + outer_bend·w².

    The last three terms serve the inner integral of a double one. There v belongs to the inner variable y, and w ≥ 0 is
    the outer variable's distance into its tail. If y starts at 0, then t = max(0, -log|y|), so that exp(curve) can
    bound a singularity |y|^(-pole). An upper bound with an infinite constant says nothing.
    """

    constant: Node
    slope: Node
    bend: Node
    pole: Node
    outer_slope: Node
    outer_bend: Node

    @property
    def rates(self) -> tuple[Node, ...]:
        """All the coefficients but the constant."""
        return self[1:]


class Arithmetic:
    """Operations on the extended real line, as nodes of a graph of their own.

    It keeps the values of the nodes that are known already, and which nodes may turn out to be infinite.
    """

    def __init__(self) -> None:
        self.graph = Graph()
        self.zero = self.graph.zero
        self.one = self.graph.one
        self._values: dict[Node, float] = {self.zero: 0.0, self.one: 1.0}
        self._numbers: dict[float, Node] = {}
        self._maybe_infinite: set[Node] = set()
        self.infinity = self.number(math.inf)

    def number(self, value: float) -> Node:
        if value in self._numbers:
            return self._numbers[value]
        if math.isinf(value):
            node = self.graph.apply("inf")
            node = node if value > 0 else self.graph.negate(node)
            self._maybe_infinite.add(node)
        else:
            node = self.graph.number(Fraction(value))
        self._values[node] = value
        self._numbers[value] = node
        return node

    def apply(self, name: str, *arguments: Node) -> Node:
        """The node for an operation, which is a plain number if all its arguments are known."""
        if all(map(self._values.__contains__, arguments)):
            try:
                return self.number(_IN_FLOATS[name](*(self._values[argument] for argument in arguments)))
            except (ArithmeticError, ValueError):
                pass  # the back end has its own value for an overflow or a division by 0
        if name in ("add", "multiply", "divide"):
            node: Node = getattr(self.graph, name)(*arguments)
        else:
            node = self.graph.apply(name, *arguments)
        if name in ("log", "exp") or not self._maybe_infinite.isdisjoint(arguments):
            self._maybe_infinite.add(node)
        return node

    def add(self, *terms: Node) -> Node:
        if self.infinity in terms:
            return self.infinity
        total = self.zero
        for term in terms:
            if term != self.zero:  # most coefficients are 0
                total = term if total == self.zero else self.apply("add", total, term)
        return total

    def negate(self, a: Node) -> Node:
        if a in self._values:
            return self.number(-self._values[a])
        node = self.graph.negate(a)
        if a in self._maybe_infinite:
            self._maybe_infinite.add(node)
        return node

    def subtract(self, a: Node, b: Node) -> Node:
        return self.add(a, self.negate(b))

    def multiply(self, size: Node, other: Node) -> Node:
        """The product of a size, which is not negative, and another number. Here 0·∞ is 0."""
        if self.zero in (size, other):
            return self.zero
        result = self.apply("multiply", size, other)
        if other in self._maybe_infinite:
            result = self.select(size, result, self.zero)
        if size in self._maybe_infinite:
            result = self.select(self.apply("abs", other), result, self.zero)
        return result

    def largest(self, *nodes: Node) -> Node:
        """The maximum of some nodes. The known ones come first, so that they fold into one number."""
        if self.infinity in nodes:
            return self.infinity
        if nodes.count(nodes[0]) == len(nodes):
            return nodes[0]
        distinct = sorted(set(nodes), key=lambda node: (node not in self._values, node))
        return reduce(lambda a, b: self.apply("max", a, b), distinct)

    def smallest(self, a: Node, b: Node) -> Node:
        if a in (b, self.infinity):
            return b
        if b == self.infinity:
            return a
        return self.apply("min", a, b)

    def select(self, test: Node, if_positive: Node, otherwise: Node) -> Node:
        if test in self._values:
            return if_positive if self._values[test] > 0 else otherwise
        node = self.graph.select(test, if_positive, otherwise)
        if not self._maybe_infinite.isdisjoint((if_positive, otherwise)):
            self._maybe_infinite.add(node)
        return node


class Curves(Arithmetic):
    """Operations on curves. A *size* is a curve with no negative coefficient."""

    def flat(self, constant: Node) -> BoundCurve:
        """The curve that is constant at a node's value."""
        return BoundCurve(constant, *[self.zero] * 5)

    def level(self, value: float) -> BoundCurve:
        """The curve that is constant at a known number."""
        return self.flat(self.number(value))

    def line(self, constant: Node, slope: Node) -> BoundCurve:
        return self.flat(constant)._replace(slope=slope)

    def plus(self, *curves: BoundCurve) -> BoundCurve:
        return BoundCurve(*map(self.add, *curves))

    def opposite(self, curve: BoundCurve) -> BoundCurve:
        return BoundCurve(*map(self.negate, curve))

    def times(self, size: Node, curve: BoundCurve) -> BoundCurve:
        """The curve times a number that is not negative."""
        return BoundCurve(*(self.multiply(size, coefficient) for coefficient in curve))

    def hull(self, *curves: BoundCurve) -> BoundCurve:
        """A curve above all of these."""
        return BoundCurve(*map(self.largest, *curves))

    def positive_part(self, curve: BoundCurve) -> BoundCurve:
        """A size above max(curve, 0)."""
        return self.hull(curve, self.level(0))

    def choose(self, test: Node, if_positive: BoundCurve, otherwise: BoundCurve) -> BoundCurve:
        """The first curve where the test is positive, and the second elsewhere."""
        return BoundCurve(*(self.select(test, a, b) for a, b in zip(if_positive, otherwise, strict=True)))

    def peak(self, curve: BoundCurve) -> Node:
        """A number that the curve never exceeds."""
        return self.select(self.largest(*curve.rates), self.infinity, curve.constant)

    def is_finite(self, curve: BoundCurve) -> Node:
        """A number that is positive unless the curve says nothing."""
        return self.subtract(self.number(_HUGE), curve.constant)

    def product_below(self, a: BoundCurve, b: BoundCurve) -> BoundCurve:
        """A size that is at most the product of two sizes."""
        terms = [
            self.add(self.multiply(a.constant, y), self.multiply(b.constant, x)) for x, y in zip(a, b, strict=True)
        ]
        linear = BoundCurve(*terms)
        return linear._replace(
            constant=self.multiply(a.constant, b.constant),
            bend=self.add(linear.bend, self.multiply(a.slope, b.slope)),
            outer_bend=self.add(linear.outer_bend, self.multiply(a.outer_slope, b.outer_slope)),
        )

    def product_above(self, a: BoundCurve, b: BoundCurve) -> BoundCurve:
        """A size that is at least the product of two sizes. The mixed term v·w is at most (v² + w²)/2."""
        mixed = self.add(self.multiply(a.slope, b.outer_slope), self.multiply(a.outer_slope, b.slope))
        half = self.multiply(self.number(1 / 2), mixed)
        result = self.plus(self.product_below(a, b), self.level(0)._replace(bend=half, outer_bend=half))
        # Where one factor is curved and the other is not constant, no quadratic is above the product.
        is_cubic = []
        for one, other in ((a, b), (b, a)):
            curved = (one.bend, one.pole, one.outer_bend)
            if set(curved) != {self.zero} and set(other.rates) != {self.zero}:
                is_cubic.append(self.smallest(self.largest(*curved), self.largest(*other.rates)))
        constant = self.select(self.largest(self.zero, *is_cubic), self.infinity, result.constant)
        return self._tidy(result._replace(constant=constant))

    def _tidy(self, size: BoundCurve) -> BoundCurve:
        """The same bound with finite rates, so that they can be compared by differences. Its constant may be inf."""
        constant, *others = size
        if constant == self.infinity:
            return self.flat(constant)
        if self._maybe_infinite.isdisjoint(others):
            return size
        huge = self.number(_HUGE)
        is_too_large = self.subtract(self.largest(*others), huge)
        capped = [self.smallest(x, huge) if x in self._maybe_infinite else x for x in others]
        self._maybe_infinite.difference_update(capped)
        return BoundCurve(self.select(is_too_large, self.infinity, constant), *capped)

    def logarithm(self, size: BoundCurve) -> BoundCurve:
        """A curve above the logarithm of a size, whose slopes are at most 1/2.

        Take m = max(constant, 2·slope, 8·bend) and r = max(slope/m, √(2·bend/m)), so that r ≤ 1/2. Then

            constant + slope·v + bend·v² ≤ m·(1 + r·v + r²v²/2) ≤ m·exp(r·v),

        and the result is log(m) + r·v. The other three terms enter m in the same way.
        """
        if size == self.flat(size.constant):
            return self.flat(self.apply("log", size.constant))
        # These weights make slope/m ≤ 1/2 and √(2·bend/m) ≤ 1/2, for v and for w alike, and pole/m ≤ 1/16.
        weighted = map(self.multiply, map(self.number, (1, 2, 8, 16, 2, 8)), size)
        m = self.largest(*weighted, self.number(1 / _HUGE))
        shares = BoundCurve(self.one, *(self._share(coefficient, m) for coefficient in size.rates))
        return self.flat(self.apply("log", m))._replace(
            slope=self._rate(shares.slope, shares.bend),
            pole=shares.pole,
            outer_slope=self._rate(shares.outer_slope, shares.outer_bend),
        )

    def _rate(self, slope: Node, bend: Node) -> Node:
        """An r for which 1 + slope·v + bend·v² is at most exp(r·v)."""
        return slope if bend == self.zero else self.largest(slope, self.apply("sqrt", self.add(bend, bend)))

    def _share(self, part: Node, whole: Node) -> Node:
        """A quotient that the caller knows to be finite."""
        share = self.apply("divide", part, whole)
        self._maybe_infinite.discard(share)
        return share

    def root(self, size: BoundCurve) -> BoundCurve:
        """A size above the square root of a size, from the tangent of the root at about its constant."""
        constant = self.apply("sqrt", self.add(size.constant, size.slope, size.pole, size.outer_slope))
        twice = self.add(constant, constant, self.number(1 / _HUGE))
        return self.flat(constant)._replace(
            slope=self.add(self._share(size.slope, twice), self.apply("sqrt", size.bend)),
            pole=self._share(size.pole, twice),
            outer_slope=self.add(self._share(size.outer_slope, twice), self.apply("sqrt", size.outer_bend)),
        )

    def exponential_below(self, curve: BoundCurve) -> BoundCurve:
        """A size below exp(curve): the tangent at v = 0 if the curve only rises, and otherwise 0."""
        least = self.negate(self.peak(self.opposite(curve)))
        start = self.apply("exp", self.smallest(least, self.number(_MOST_EXPONENT)))
        if start not in self._values:
            self._maybe_infinite.discard(start)
        return self.line(start, self.multiply(start, self.largest(curve.slope, self.zero)))

    def tighter(self, usual: BoundCurve, other: BoundCurve, lean: Node) -> BoundCurve:
        """The better of two upper bounds, both of which hold.

        It is `other` if none of its coefficients exceeds that of `usual`, except that its slope may be greater by up to
        `lean`. It is also `other` if `usual` is infinite.
        """
        if usual.constant == self.infinity:
            return other
        if other.constant == self.infinity:
            return usual
        huge = self.number(_HUGE)
        start = self.largest(self.smallest(other.constant, huge), self.negate(huge))
        excesses = [
            self.subtract(start, usual.constant),
            self.subtract(other.slope, self.add(usual.slope, lean)),
            self.subtract(other.bend, usual.bend),
            self.subtract(other.pole, usual.pole),
            self.subtract(other.outer_slope, usual.outer_slope),
            self.subtract(other.outer_bend, usual.outer_bend),
        ]
        is_usual = self.smallest(self.largest(*excesses), self.is_finite(usual))
        return self.choose(is_usual, usual, other)

    def log_integral(self, curve: BoundCurve) -> Node:
        """At least the logarithm of ∫ exp(curve) dv over v ≥ 0. It is infinite if the curve bends upwards.

        For the curve c + s·v - n·v² with n ≥ 0, the integral is at most exp(c)/(-s) if s < 0. If n > 0, it is also at
        most exp(c + max(s, 0)²/(4n))·√(π/n). The smaller bound is taken. In the code -s is `fall` and n is
        `narrowness`.
        """
        fall = self.negate(curve.slope)
        narrowness = self.negate(curve.bend)
        by_slope = self.negate(self.apply("log", self.largest(fall, self.zero)))
        rise = self.largest(curve.slope, self.zero)
        safe = self.largest(narrowness, self.number(1 / _HUGE))
        top = self.apply("divide", self.multiply(rise, rise), self.multiply(self.number(4), safe))
        width = self.apply("log", self.apply("sqrt", self.apply("divide", self.number(math.pi), safe)))
        by_bend = self.select(narrowness, self.add(top, width), self.infinity)
        return self.select(curve.bend, self.infinity, self.add(curve.constant, self.smallest(by_slope, by_bend)))
