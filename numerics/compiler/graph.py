"""Formulas as a graph of elementary operations, in which equal subexpressions are one node."""

from collections.abc import Container
from fractions import Fraction
from typing import NamedTuple

from derive.terms.functions import FUNCTIONS

Node = int

INTEGRALS = ("integral", "integral_error")

_DEEPEST = 16


class Operation(NamedTuple):
    """`name` is `input`, `number`, an arithmetic operation or one of the back ends' primitives.

    An `integral` takes its body, then the position, scale, `variable` and limits of a `GaussianIntegral`. An
    `integral_error` takes the body's rounding as well.
    """

    name: str
    arguments: tuple[Node, ...] = ()
    value: Fraction | None = None


class Graph:
    """Nodes are numbered in an order in which they can be evaluated."""

    def __init__(self) -> None:
        self.operations: list[Operation] = []
        self._nodes: dict[Operation, Node] = {}
        self._newest_input: list[Node] = []
        self._free: list[int] = []
        self.zero = self.number(0)
        self.one = self.number(1)

    def input(self) -> Node:
        return self._intern(Operation("input", value=Fraction(len(self.operations))))

    def variable(self, depth: int) -> Node:
        """The variable of the integrals that nest so deep."""
        return self._intern(Operation("variable", value=Fraction(depth)))

    def integral(self, body: Node, *measure: Node) -> Node:
        return self.zero if body == self.zero else self.apply("integral", body, *measure)

    def free(self, node: Node) -> int:
        """A bit for each variable of integration that a node depends on. An inner variable has a higher bit."""
        return self._free[node]

    def number(self, value: int | Fraction) -> Node:
        return self._intern(Operation("number", value=Fraction(value)))

    def apply(self, name: str, *arguments: Node) -> Node:
        return self._intern(Operation(name, arguments))

    def constant_of(self, node: Node) -> Fraction | None:
        operation = self.operations[node]
        return operation.value if operation.name == "number" else None

    def newest_input(self, node: Node) -> Node:
        """The last-made input that a node depends on, or -1."""
        return self._newest_input[node]

    def add(self, a: Node, b: Node) -> Node:
        if self.zero in (a, b):
            return b if a == self.zero else a
        if (negated := self._negated(b)) is not None:
            return self.subtract(a, negated)
        if (negated := self._negated(a)) is not None:
            return self.subtract(b, negated)
        return self.apply("add", *sorted((a, b)))

    def subtract(self, a: Node, b: Node) -> Node:
        if self.zero in (a, b):
            return a if b == self.zero else self.negate(b)
        if (negated := self._negated(b)) is not None:
            return self.add(a, negated)
        if self.one in (a, b) and (other := self.operations[b if a == self.one else a]).name == "exp":
            return self.multiply(self.number(1 if b == self.one else -1), self.apply("expm1", *other.arguments))
        return self.apply("subtract", a, b)

    def negate(self, a: Node) -> Node:
        if (constant := self.constant_of(a)) is not None:
            return self.number(-constant)
        negated = self._negated(a)
        return self.apply("negate", a) if negated is None else negated

    def multiply(self, a: Node, b: Node) -> Node:
        if self.zero in (a, b):
            return self.zero
        if self.one in (a, b):
            return b if a == self.one else a
        for one, other in ((a, b), (b, a)):
            if (negated := self._negated(one)) is not None:
                return self.negate(self.multiply(negated, other))
        return self.apply("square", a) if a == b else self.apply("multiply", *sorted((a, b)))

    def divide(self, a: Node, b: Node) -> Node:
        if a == self.zero or b == self.one:
            return a
        if (negated := self._negated(a)) is not None:
            return self.negate(self.divide(negated, b))
        return self.apply("divide", a, b)

    def select(self, test: Node, if_positive: Node, otherwise: Node) -> Node:
        return otherwise if if_positive == otherwise else self.apply("select", test, if_positive, otherwise)

    def absolute(self, a: Node) -> Node:
        if (constant := self.constant_of(a)) is not None:
            return self.number(abs(constant))
        if (negated := self._negated(a)) is not None:
            return self.absolute(negated)
        return a if self.is_nonnegative(a) else self.apply("abs", a)

    def is_nonnegative(self, node: Node) -> bool:
        """Whether the operations alone, with no assumption on the inputs, rule out a negative value."""
        name, arguments, value = self.operations[node]
        if name == "number":
            return value is not None and value >= 0
        if name in ("add", "multiply", "divide", "min"):
            return all(map(self.is_nonnegative, arguments))
        if name == "max":
            return any(map(self.is_nonnegative, arguments))
        return name in ("square", "sqrt", "moment", "side") or (name in FUNCTIONS and FUNCTIONS[name].signs in "0+")

    def needed_by(self, outputs: list[Node], given: Container[Node] = ()) -> list[Node]:
        """The nodes that the outputs depend on, in evaluation order, not looking behind those given."""
        needed = set(outputs)
        for node in range(max(outputs, default=-1), -1, -1):
            if node in needed and node not in given:
                needed.update(self.operations[node].arguments)
        return sorted(needed)

    def _negated(self, node: Node) -> Node | None:
        """x if the node is -x. Signs move outwards, where sums absorb them at no cost."""
        name, arguments, value = self.operations[node]
        if name == "number" and value is not None and value < 0:
            return self.number(-value)
        return arguments[0] if name == "negate" else None

    def _intern(self, operation: Operation) -> Node:
        node = self._nodes.get(operation)
        if node is None:
            node = self._nodes[operation] = len(self.operations)
            self.operations.append(operation)
            inputs = (self._newest_input[argument] for argument in operation.arguments)
            self._newest_input.append(node if operation.name == "input" else max(inputs, default=-1))
            free = 1 << (_DEEPEST - int(operation.value or 0)) if operation.name == "variable" else 0
            for argument in operation.arguments:
                free |= self._free[argument]
            self._free.append(free & ~self._free[operation.arguments[3]] if operation.name in INTEGRALS else free)
        return node
