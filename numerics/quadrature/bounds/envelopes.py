"""Quadratic bounds on each part of an integrand in a tail, from which the integral over that tail is bounded.

The engine prints only those digits of a Gaussian integral that its error bound supports, and that bound must include
the tail beyond the last quadrature node. Let v ≥ 0 be the distance into the tail. If

    log|integrand| ≤ c₀ + c₁·v + c₂·v²   for all v ≥ 0,

and the right side falls, then the tail is at most a Gaussian or an exponential integral, which has a closed form. Such
a quadratic in v is called a *curve*.

The curve is built from the leaves up. The integrand is a graph of operations, and each node gets its curves from those
of its arguments. A product needs curves for the logarithms of its factors, but log exp(x) needs one for x itself. So a
node with the value x has two kinds of bound, each for `side` = 1 (an upper bound) and `side` = -1 (a lower bound):

    side·x ≤ `upper(node, side)`,        side·log|x| ≤ `log_upper(node, side)`.

For example, beyond z = 10 the variable is z = 10 + v. So z² is at most the curve 100 + 20v + v², and log exp(-z) is at
most the curve -10 - v.

This base class caches those bounds, and derives from them bounds on |x| and on the positive part of x. `value_rules`
and `log_rules` supply the rule for each operation. A curve's coefficients depend on the model's parameters and on where
the tail begins. So they are not numbers but nodes of a second graph, which is compiled once and evaluated for each
integral.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping

from numerics.compiler.graph import Graph, Node
from numerics.quadrature.bounds.curves import BoundCurve, Curves

SIDES = (1, -1)
SUMS = ("add", "subtract", "negate")

_PLAIN_SIZE = 1e100
"""A number within this factor of 1 is safe to combine in floats while the bounds are built."""


class Envelopes(ABC):
    """Bounds on the nodes of the graph `source`, each worked out once.

    `curves` does the arithmetic of curves, on the second graph. `exact` maps each node of `source` that does not depend
    on the variable of integration to its value in that second graph.

    Sometimes two bounds on a logarithm are known, and neither is lower for all v. The one that is lower at v = 0 is
    then taken if its slope exceeds the other's by at most `lean`, which the decay of the normal density can absorb.
    """

    def __init__(self, source: Graph, curves: Curves, exact: Mapping[Node, Node], lean: Node) -> None:
        self.source = source
        self.curves = curves
        self.exact = exact
        self._lean = lean
        self._uppers: dict[tuple[Node, int], BoundCurve] = {}
        self._logs: dict[tuple[Node, int], BoundCurve] = {}
        self._lines: dict[Node, bool] = {}
        self._nothing = curves.level(math.inf)  # the bound that says nothing

    def set_range(self, node: Node, below: BoundCurve, above: BoundCurve) -> None:
        """Declare that a node, such as the variable of integration, lies between two curves."""
        self._uppers[node, 1] = above
        self._uppers[node, -1] = self.curves.opposite(below)

    def take_as_line(self, node: Node) -> None:
        """Treat a node like the variable itself: bound its logarithm from `set_range`, and not from its arguments."""
        self._lines[node] = True
        self._logs[node, 1] = self.curves.logarithm(self.size(node))
        self._logs[node, -1] = self._log_below_value(node)

    def set_log_upper(self, node: Node, side: int, curve: BoundCurve) -> None:
        """Declare that a curve is above side·log|x|, where x is the node's value."""
        self._logs[node, side] = curve

    def upper(self, node: Node, side: int) -> BoundCurve:
        """A curve above side·x, where x is the node's value."""
        if (node, side) not in self._uppers:
            self._uppers[node, side] = self._upper(node, side)
        return self._uppers[node, side]

    def log_upper(self, node: Node, side: int = 1) -> BoundCurve:
        """A curve above side·log|x|."""
        if (node, side) not in self._logs:
            self._logs[node, side] = self._log_upper(node, side)
        return self._logs[node, side]

    def excess(self, node: Node, side: int) -> BoundCurve:
        """An upper bound on max(side·x, 0), as a curve with no negative coefficient."""
        return self.curves.positive_part(self.upper(node, side))

    def part(self, node: Node, side: int) -> BoundCurve:
        """A lower bound on max(side·x, 0), as a curve with no negative coefficient. It is 0 if side·x may be < 0."""
        below = self.curves.opposite(self.upper(node, -side))
        return self.curves.choose(self.may_be(node, -side), self.curves.level(0), below)

    def size(self, node: Node) -> BoundCurve:
        """An upper bound on |x|, as a curve with no negative coefficient."""
        return self.curves.hull(self.excess(node, 1), self.excess(node, -1))

    def floor(self, node: Node) -> BoundCurve:
        """A lower bound on |x|, as a curve with no negative coefficient."""
        return self.curves.plus(self.part(node, 1), self.part(node, -1))

    def may_be(self, node: Node, side: int) -> Node:
        """The largest coefficient of the curve above side·x. If it is not positive, side·x ≤ 0 in the whole tail."""
        return self.curves.largest(*self.upper(node, side))

    def value_of(self, node: Node) -> Node | None:
        """The value of a node that does not vary, as a node of the bounds' graph; None if it varies."""
        name, arguments, value = self.source.operations[node]
        if name == "number" and value is not None:
            if value == 0 or 1 / _PLAIN_SIZE < abs(value) < _PLAIN_SIZE:
                return self.curves.number(float(value))
            return self.curves.graph.number(value)
        if name == "negate":
            inner = self.value_of(arguments[0])
            if inner is not None:
                return self.curves.negate(inner)
        return self.exact.get(node)

    def _log_below_value(self, node: Node) -> BoundCurve:
        """A constant above -log|x|, from the least value of |x|."""
        curves = self.curves
        return curves.flat(curves.negate(curves.apply("log", self.floor(node).constant)))

    def _is_line(self, node: Node) -> bool:
        """Whether a node is linear in the variables of integration, so that the bounds on its value are tight."""
        if node not in self._lines:
            self._lines[node] = self.value_of(node) is not None or self._is_made_of_lines(node)
        return self._lines[node]

    def _is_made_of_lines(self, node: Node) -> bool:
        name, arguments, _ = self.source.operations[node]
        if name == "variable":
            return True
        # A line stays one when it is multiplied or divided by a constant.
        is_scaled = name in ("multiply", "divide") and self.value_of(arguments[1]) is not None
        is_scaled |= name == "multiply" and self.value_of(arguments[0]) is not None
        return (name in SUMS or is_scaled) and all(map(self._is_line, arguments))

    @abstractmethod
    def _upper(self, node: Node, side: int) -> BoundCurve:
        """The rule behind `upper` for the node's operation."""

    @abstractmethod
    def _log_upper(self, node: Node, side: int) -> BoundCurve:
        """The rule behind `log_upper` for the node's operation."""
