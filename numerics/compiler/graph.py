"""Formulas as a graph of elementary operations, in which equal subexpressions are one node.

This is the compiler's form of a formula. A model's equations, their derivatives and their error estimates all go on one
graph, so the program that is emitted from it computes each shared part once. A *node* is the index of an operation in
the graph's list. The methods that build nodes also simplify, as in x + 0 = x and exp(x) - 1 = expm1(x).
"""

from collections.abc import Container
from fractions import Fraction
from typing import NamedTuple

from derive.terms.functions import FUNCTIONS
from derive.terms.term import Numbers

Node = int

INTEGRALS = ("integral", "integral_error")

_DEEPEST = 16
"""The most that integrals can nest. It sets the bits of `Graph.free`."""


class Operation(NamedTuple):
    """What one node computes from its `arguments`, which are earlier nodes.

    `name` is `input`, `number`, `variable`, an arithmetic operation or a function such as `exp`. An input is an
    argument of the compiled program, and a variable is a variable of integration. `value` is a number's value, an
    input's or a list's index, or a variable's depth.

    An `integral` is a mean over x ~ N(m, s²), written as ∫ body dz over a variable z such as x itself or its prox. Its
    arguments are (body, position, scale, z, lower, upper). The *position* is the standardised value (x(z) - m)/s, and
    the body has the normal density φ(position) as a factor. The position's slope in z is at least 1/scale, which tells
    an integrator how fast the tails decay. An `integral_error` has a seventh argument, the body's rounding error, and
    estimates the error of that integral.
    """

    name: str
    arguments: tuple[Node, ...] = ()
    value: Fraction | None = None


class Graph:
    """A growing list of operations. Nodes are numbered in an order in which they can be evaluated."""

    def __init__(self) -> None:
        self.operations: list[Operation] = []
        self._nodes: dict[Operation, Node] = {}
        self._numbers: dict[int | Fraction, Node] = {}
        self._tables: list[Numbers] = []
        self._newest_input: list[Node] = []
        self._free: list[int] = []
        self.zero = self.number(0)
        self.one = self.number(1)

    def input(self) -> Node:
        """A new node that stands for an argument of the program."""
        return self._intern(Operation("input", value=Fraction(len(self.operations))))

    def variable(self, depth: int) -> Node:
        """The variable of all the integrals that nest so deep. An innermost integral has the depth 1."""
        return self._intern(Operation("variable", value=Fraction(depth)))

    def integral(self, body: Node, *measure: Node) -> Node:
        """The integral of a body. `measure` is its position, scale, variable and two limits."""
        return self.zero if body == self.zero else self.apply("integral", body, *measure)

    def free(self, node: Node) -> int:
        """The variables of integration that a node depends on, as a bit mask. An inner variable has a higher bit.

        The mask is 0 for a node that can be computed outside every integral.
        """
        return self._free[node]

    def number(self, value: int | Fraction) -> Node:
        if value not in self._numbers:
            self._numbers[value] = self._intern(Operation("number", value=Fraction(value)))
        return self._numbers[value]

    def table(self, numbers: Numbers) -> Node:
        """The node of a list of numbers."""
        if numbers not in self._tables:
            self._tables.append(numbers)
        return self._intern(Operation("table", value=Fraction(self._tables.index(numbers))))

    def entries_of(self, table: Node) -> tuple[Fraction, ...]:
        """The numbers in a list."""
        return self._tables[int(self.operations[table].value or 0)].entries

    def apply(self, name: str, *arguments: Node) -> Node:
        """The node for an operation exactly as given, with no simplification."""
        return self._intern(Operation(name, arguments))

    def constant_of(self, node: Node) -> Fraction | None:
        """The node's value if it is a plain number, and otherwise None."""
        operation = self.operations[node]
        return operation.value if operation.name == "number" else None

    def newest_input(self, node: Node) -> Node:
        """The last-made input that a node depends on, or -1 if there is none. Sums and products are ordered by it."""
        return self._newest_input[node]

    def add(self, a: Node, b: Node) -> Node:
        if a == self.zero:
            return b
        if b == self.zero:
            return a
        for one, other in ((b, a), (a, b)):
            negated = self._negated(one)
            if negated is not None:
                return self.subtract(other, negated)
        return self.apply("add", *sorted((a, b)))

    def subtract(self, a: Node, b: Node) -> Node:
        if b == self.zero:
            return a
        if a == self.zero:
            return self.negate(b)
        negated = self._negated(b)
        if negated is not None:
            return self.add(a, negated)
        # exp(x) - 1 would lose its digits near x = 0.
        if b == self.one and self.operations[a].name == "exp":
            return self.apply("expm1", *self.operations[a].arguments)
        if a == self.one and self.operations[b].name == "exp":
            return self.multiply(self.number(-1), self.apply("expm1", *self.operations[b].arguments))
        return self.apply("subtract", a, b)

    def negate(self, a: Node) -> Node:
        constant = self.constant_of(a)
        if constant is not None:
            return self.number(-constant)
        negated = self._negated(a)
        return self.apply("negate", a) if negated is None else negated

    def multiply(self, a: Node, b: Node) -> Node:
        """The product, with any sign moved outwards. Arguments are sorted, so that a·b and b·a are one node."""
        if self.zero in (a, b):
            return self.zero
        if a == self.one:
            return b
        if b == self.one:
            return a
        for one, other in ((a, b), (b, a)):
            negated = self._negated(one)
            if negated is not None:
                return self.negate(self.multiply(negated, other))
        return self.apply("square", a) if a == b else self.apply("multiply", *sorted((a, b)))

    def divide(self, a: Node, b: Node) -> Node:
        if a == self.zero or b == self.one:
            return a
        negated = self._negated(a)
        if negated is not None:
            return self.negate(self.divide(negated, b))
        return self.apply("divide", a, b)

    def select(self, test: Node, if_positive: Node, otherwise: Node) -> Node:
        """The node that is `if_positive` where the test is above 0, and `otherwise` elsewhere."""
        return otherwise if if_positive == otherwise else self.apply("select", test, if_positive, otherwise)

    def absolute(self, a: Node) -> Node:
        constant = self.constant_of(a)
        if constant is not None:
            return self.number(abs(constant))
        negated = self._negated(a)
        if negated is not None:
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
        # "moment" is E max(0, G + x)^k for a standard normal G, and "side" is a step from 0 to 1.
        return name in ("square", "sqrt", "moment", "side") or (name in FUNCTIONS and FUNCTIONS[name].signs in "0+")

    def needed_by(self, outputs: list[Node], given: Container[Node] = ()) -> list[Node]:
        """The nodes that the outputs depend on, in evaluation order, not looking behind those given."""
        needed = set(outputs)
        pending = list(needed)
        while pending:
            node = pending.pop()
            if node not in given:
                for argument in self.operations[node].arguments:
                    if argument not in needed:
                        needed.add(argument)
                        pending.append(argument)
        return sorted(needed)

    def _negated(self, node: Node) -> Node | None:
        """x if the node is -x. Signs move outwards, where sums absorb them at no cost."""
        name, arguments, value = self.operations[node]
        if name == "number" and value is not None and value.numerator < 0:
            return self.number(-value)
        return arguments[0] if name == "negate" else None

    def _intern(self, operation: Operation) -> Node:
        """The node of an operation, which is added to the graph unless it is there already."""
        node = self._nodes.get(operation)
        if node is not None:
            return node
        node = len(self.operations)
        self._nodes[operation] = node
        self.operations.append(operation)
        inputs = map(self._newest_input.__getitem__, operation.arguments)
        self._newest_input.append(node if operation.name == "input" else max(inputs, default=-1))
        self._free.append(self._free_in(operation))
        return node

    def _free_in(self, operation: Operation) -> int:
        if operation.name == "variable":
            return 1 << (_DEEPEST - int(operation.value or 0))
        free = 0
        for argument in operation.arguments:
            free |= self._free[argument]
        if operation.name in INTEGRALS:  # an integral does not depend on its own variable
            _, _, _, variable, *_ = operation.arguments
            free &= ~self._free[variable]
        return free
