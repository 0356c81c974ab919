"""Reads from an integrand's formula where it can change quickly or blow up, so that quadrature puts its nodes there.

A model's equations contain means over normal variables, which are integrated by a Gauss rule on each of some
subintervals, the *panels*. A rule that only samples the integrand can miss a narrow *feature*, such as the step of
Φ(1000·(z - 1)) at z = 1. This module builds formulas that show from afar where a panel must be narrow. The integrators
evaluate them to choose their panels.

The integrals have the form ∫ g(z)·φ(position(z)) dz, for the standard normal density φ. In a plain mean over N(0, 1)
the position is z. A mean of a function of a prox, at an input x ~ N(m, s²), is written as an integral over the prox z
itself, because the inverse map x(z) is explicit. The position is then the standardised input (x(z) - m)/s.

Functions such as Φ, φ and the sigmoid change most where their argument a(z) is near 0. There are two tests:

1. A monotone a(z), such as 1000·(z - 1), cannot pass 0 unseen between two points. So it is enough that a changes little
   from one end of a panel to the other. `graded` lists the arguments for this test.
2. Any other a(z), such as 1000·(z - 1)², can dip to 0 and come back. A divisor can come near 0 in the same way. Let F
   be 9 + a², or the divisor. F has a real or complex zero z₀ close to the feature, near which log F is about
   log(z - z₀). So the *curvature* |(log F)''| is about 1/d² at the distance d from z₀, and a panel should not be much
   wider than d. The 9 puts the zeros at a = ±3i, about where a sigmoid has its poles.

For example, with a = 1000·(z - 1)² the zeros of F are √(3/1000) ≈ 0.05 from z = 1, which is the width of that feature.

A formula is a `Node` in a graph of elementary operations, and the results are further nodes of that graph.
"""

from collections.abc import Iterator
from functools import cached_property, reduce
from itertools import combinations

from derive.terms.functions import FUNCTIONS, JUMPS
from derive.terms.shapes import Shape
from numerics.compiler.derivatives import along
from numerics.compiler.graph import Graph, Node
from numerics.compiler.scheduling import Integrands
from numerics.compiler.shapes import shaped

# Groups of operations, by name. "moment" is E max(0, G + x)^k for a standard normal G, and "clamp" only cuts off a
# negative part that is due to rounding.
_CHANGING_NEAR_0 = shaped(Shape.CENTRED)
_MONOTONE = (*shaped(Shape.MONOTONE), "sqrt", "clamp")
_LINEAR = ("add", "subtract", "multiply", "divide", "negate")
_NEVER_0 = (*(name for name, function in FUNCTIONS.items() if function.signs == "+"), "moment")
_GAUSSIAN = ("phi", "Phi", "erfc", "hazard", "moment")
_NOT_SMOOTH = (*JUMPS, *shaped(Shape.WAVY), "abs", "max", "min", "select", "sinc_derivative")
"""The operations that have a jump or a kink, or that oscillate."""
_GENTLE = (
    *("variable", "add", "subtract", "multiply", "negate", "square", "integral", "counts"),
    *("exp", "expm1", "sinh", "cosh", "moment", "side", "tail0", "tail", *shaped(Shape.SETTLING)),
)
"""The operations with no pole nearer than ±πi. The jumps of `side` and the tails cancel, as they are parts of Φ."""
_MANY_SQUARINGS = 5
"""A whole power of 2⁵ or more changes as sharply as an exponential."""

ROUGH_PANEL = 36
"""A panel is too wide where the curvature times the square of its width is above this."""
ROUGH_END = 4.5
"""At a distance d from a finite limit, a curvature below this over d² is allowed: a zero there of order up to 4."""


class Features:
    """The features of some integrands that share their variable z and their position.

    An integrand may contain an inner integral. That is an operation with the arguments (integrand, position, scale,
    variable, lower limit, upper limit), where the position's slope is at least 1/scale. The results are functions of
    `inputs`: z, the variables of any inner integrals, and the values that the integrands are `given` from outside.
    """

    def __init__(self, integrands: Integrands) -> None:
        graph = integrands.graph
        self._graph = graph
        self._integrands = integrands
        self._own = graph.free(integrands.variable)  # `free` has one bit for each variable that a node uses
        nodes = graph.needed_by(integrands.bodies, set(integrands.given))
        self._nodes = [node for node in nodes if graph.free(node) & self._own]
        depth = int(graph.operations[integrands.variable].value or 1)
        self.inner_variables = [graph.variable(inner) for inner in range(1, depth)]
        self.inputs = [integrands.variable, *self.inner_variables, *integrands.given]

    def _varies(self, node: Node) -> bool:
        return bool(self._graph.free(node) & self._own)

    def _is_mixed(self, node: Node) -> bool:
        """Whether a node depends on an inner integral's variable."""
        return self._graph.free(node) >= self._own << 1

    def _core(self, node: Node) -> Node:
        """The node without any constant factor or shift. The core of 3·tanh(z) + 1 is tanh(z)."""
        name, arguments, _ = self._graph.operations[node]
        if name not in _LINEAR:
            return node
        cores = [self._core(argument) for argument in arguments if self._varies(argument)]
        is_scaled = len(cores) == 1 and not (name == "divide" and self._varies(arguments[1]))
        is_sum_of_multiples = name in ("add", "subtract") and len(set(cores)) == 1
        return cores[0] if is_scaled or is_sum_of_multiples else node

    def is_linear(self, node: Node) -> bool:
        """Whether a node is linear in the variable, or in the position."""
        return self._core(node) in (self._integrands.variable, self._core(self._integrands.position))

    def _is_monotone(self, node: Node) -> bool:
        name, arguments, _ = self._graph.operations[self._core(node)]
        if name == "square" and arguments[0] == self._integrands.variable:
            return self._is_on_a_half_line
        if name == "divide" and not self._varies(arguments[0]):  # as in the deviation √(a + b/z²) of Student's law
            return self._graph.is_nonnegative(arguments[1]) and self._is_monotone(arguments[1])
        return self.is_linear(node) or (name in _MONOTONE and self._is_monotone(arguments[0]))

    @cached_property
    def _is_on_a_half_line(self) -> bool:
        """Whether one limit of the integral is 0, so that z² is monotone on its range.

        This case matters because a Laplace variable is written as ±z²/2 for a reweighted normal z.
        """
        _, lower, upper, *_ = self._integrands.inputs
        return self._graph.zero in (lower, upper)

    def _squarings(self, node: Node) -> tuple[int, Node]:
        """For a whole power that is computed by repeated squaring: the number of squarings, and the base."""
        name, arguments, _ = self._graph.operations[node]
        if name not in ("square", "multiply"):
            return 0, node
        count, base = max(self._squarings(argument) for argument in arguments)
        if name == "square":
            return count + 1, base
        return (count, base) if count else (0, node)

    @cached_property
    def _arguments(self) -> list[Node]:
        """The arguments of the functions that change most near 0.

        A power bⁿ = exp(n·log b) counts as such a function, with the argument n·(b - 1).
        """
        graph = self._graph
        found = []
        for node in self._nodes:
            name, arguments, _ = graph.operations[node]
            if name in _CHANGING_NEAR_0:
                found.append(arguments[0])
            elif name == "power":
                base, exponent = arguments
                found.append(graph.multiply(exponent, graph.subtract(base, graph.one)))
            elif name == "square":
                squarings, base = self._squarings(node)
                if squarings >= _MANY_SQUARINGS:
                    square_less_1 = graph.subtract(graph.multiply(base, base), graph.one)
                    found.append(graph.multiply(graph.number(2**squarings), square_less_1))
        return [x for x in dict.fromkeys([*found, *self._crossings()]) if self._varies(x)]

    def _crossings(self) -> Iterator[Node]:
        """Further arguments to watch in a double integral: formulas in z that are 0 where two steep edges cross.

        An inner integrand such as Φ(x)·Φ(y) is steep along the two curves x = 0 and y = 0 of the plane, its *ridges*.
        The inner integral smooths out one ridge, but it can change sharply at the z where two cross. If x and y have
        the slopes a and b in the inner variable, then b·x - a·y is 0 at a crossing, and for linear x and y it depends
        on z alone.
        """
        graph = self._graph
        for node in self._nodes:
            if graph.operations[node].name != "integral":
                continue
            _, _, scale, variable, _, _ = graph.operations[node].arguments
            if graph.operations[scale].name in ("table", "counts"):  # a sum over a list or over Poisson's law
                continue
            ridges = self._ridges(node)
            seeds = {variable: graph.one} | dict.fromkeys(self._integrands.given, graph.zero)
            slopes = along(graph, ridges, seeds) if len(ridges) > 1 else {}
            for x, y in combinations(ridges, 2):
                gap = graph.subtract(graph.multiply(slopes[y], x), graph.multiply(slopes[x], y))
                steepness = graph.add(graph.absolute(slopes[x]), graph.absolute(slopes[y]))
                yield graph.divide(gap, graph.add(graph.one, steepness))

    def _ridges(self, integral: Node) -> list[Node]:
        """The formulas that are 0 on an inner integral's ridges: the arguments in its variable, and a finite limit."""
        graph = self._graph
        body, position, _, variable, lower, upper = graph.operations[integral].arguments
        calls = (graph.operations[inside] for inside in graph.needed_by([body], set(self._integrands.given)))
        arguments = (call.arguments[0] for call in calls if call.name in _CHANGING_NEAR_0)
        own = graph.free(variable)
        ridges = [self._unsigned(x) for x in arguments if own <= graph.free(x) < 2 * own and x != position]
        if graph.constant_of(lower) is not None and graph.constant_of(upper) is not None:
            ridges.append(graph.subtract(variable, graph.add(lower, upper)))  # the limit that is not 0
        return list(dict.fromkeys(ridges))

    def _unsigned(self, node: Node) -> Node:
        name, arguments, _ = self._graph.operations[node]
        return arguments[0] if name == "negate" else node

    @cached_property
    def graded(self) -> list[Node]:
        """The formulas for the first test: the position, and then the arguments that must change little over a panel.

        In an integral over a prox, an argument that depends on an inner integral's variable is left out, since the
        inner integral has smoothed it.
        """
        position = self._integrands.position
        is_through_prox = self._core(position) != self._integrands.variable
        arguments = (x for x in self._arguments if not (is_through_prox and self._is_mixed(x)))
        return list(dict.fromkeys([position, *arguments]))

    @cached_property
    def unsigned_arguments(self) -> list[Node]:
        """The formulas of `graded` without their signs, and those that it leaves out as the inner integral sees them.

        A mean of sigmoid(a + bZ) over Z changes where a/√(1 + b²) does.
        """
        graph = self._graph
        found = list(self.graded)
        for x in dict.fromkeys(self._unsigned(x) for x in self._arguments if x not in self.graded):
            seeds = dict.fromkeys(self.inputs, graph.zero) | dict.fromkeys(self.inner_variables, graph.one)
            slope = along(graph, [x], seeds)[x]
            found.append(graph.divide(x, graph.apply("sqrt", graph.add(graph.one, graph.multiply(slope, slope)))))
        return list(dict.fromkeys([found[0], *map(self._unsigned, found[1:])]))

    @cached_property
    def tilting(self) -> list[Node]:
        """In a plain normal mean, the lines in its exponentials. The factor exp(a + bz) shifts the mass by b."""
        if self._integrands.position != self._integrands.variable:
            return []
        operations = (self._graph.operations[node] for node in self._nodes)
        exponents = (op.arguments[0] for op in operations if op.name in ("exp", "expm1", "sinh", "cosh"))
        return [x for x in exponents if self.is_linear(x) and not self._is_mixed(x)]

    @cached_property
    def is_smooth(self) -> bool:
        """Whether the integrands have no kink, jump or oscillation in the variable."""
        return not any(self._graph.operations[node].name in _NOT_SMOOTH for node in self._nodes)

    @cached_property
    def is_smooth_on_the_line(self) -> bool:
        """Whether the integral is over the whole line, and suits evenly spaced nodes.

        It must have no kink, jump or oscillation, no factor that may outgrow φ, no peak that may lie anywhere in the
        plane of a double integral, and no inner mean over a list.
        """
        operations = self._graph.operations
        _, lower, upper, *_ = self._integrands.inputs
        if operations[lower].name != "negate" or operations[upper].name != "inf":
            return False
        if not self.is_smooth:
            return False
        inside = self._graph.needed_by(self._integrands.bodies, set(self._integrands.given))
        if any(operations[node].name == "table" for node in inside):
            return False
        return not (self.exponents or self.has_mixed_curvature)

    @cached_property
    def is_gentle(self) -> bool:
        """Whether the integrands are analytic wherever the functions' arguments are within π of the real line."""
        operations = (self._graph.operations[node] for node in self._nodes)
        are_gentle = (
            op.name in _GENTLE or (op.name == "divide" and not self._varies(op.arguments[1])) for op in operations
        )
        return all(are_gentle) and not (self.curvatures or self.exponents)

    def _factors(self, node: Node) -> Iterator[Node]:
        """The factors of a node that vary and may be 0."""
        name, arguments, _ = self._graph.operations[node]
        if name == "power":
            yield from self._factors(arguments[0])
        elif name in ("multiply", "divide", "negate", "square", "sqrt", "clamp", "abs"):
            for argument in arguments:
                yield from self._factors(argument)
        elif self._varies(node) and name not in _NEVER_0:
            yield node

    @cached_property
    def singular(self) -> list[Node]:
        """The factors at whose zeros the integrand may be infinite, or cease to be real."""
        graph = self._graph
        found: list[Node] = []
        for node in self._nodes:
            name, arguments, _ = graph.operations[node]
            match name:
                case "divide":
                    _, divisor = arguments
                    found += self._factors(divisor)
                case "log" | "sqrt" | "power":
                    found += self._factors(arguments[0])
                case "log1p":
                    found.append(graph.add(arguments[0], graph.one))
                case "tan":
                    found.append(graph.apply("cos", arguments[0]))
                case "gamma":  # a pole of F shows in the curvature just as a zero does
                    found.append(node)
        return list(dict.fromkeys(found))

    @cached_property
    def curvatures(self) -> list[Node]:
        """(log F)'' for each F that is watched: the singular factors, and 9 + x² for each x that is not monotone."""
        return self._curvatures_with([x for x in self._arguments if not self._is_monotone(x)])

    def _curvatures_with(self, arguments: list[Node]) -> list[Node]:
        graph = self._graph
        watched = [*self.singular, *(graph.add(graph.number(9), graph.multiply(x, x)) for x in arguments)]
        return [_log_curvature(graph, node, self._integrands.variable) for node in watched]

    @cached_property
    def roughness(self) -> Node:
        """One formula for a simple mesh, in place of both tests: about 1/d² at a distance d from any feature.

        An oscillation such as sin(z/d) adds the squared slope of its argument, which is 1/d² too.
        """
        graph = self._graph
        operations = (graph.operations[node] for node in self._nodes)
        phases = [operation.arguments[0] for operation in operations if operation.name in shaped(Shape.WAVY)]
        slopes = along(graph, phases, {self._integrands.variable: graph.one})
        sizes = [*map(graph.absolute, self._curvatures_with(self._arguments))]
        return reduce(graph.add, sizes + [graph.multiply(slopes[x], slopes[x]) for x in phases], graph.zero)

    @cached_property
    def can_peak_sharply(self) -> bool:
        """Whether the integrand has a factor like exp(-a²), such as φ(a) or Φ(a), or a power, besides φ(position).

        A product of such factors can have a narrow peak that neither test shows. For example, φ(z - 50)·φ(z) peaks at
        z = 25, where neither argument is near 0.
        """
        operations = [self._graph.operations[node] for node in self._nodes]
        positions = {self._integrands.position, *(op.arguments[1] for op in operations if op.name == "integral")}
        is_gaussian = (op.name in _GAUSSIAN and op.arguments[0] not in positions for op in operations)
        return any(is_gaussian) or bool(self.exponents) or any(op.name == "power" for op in operations)

    @property
    def has_mixed_curvature(self) -> bool:
        """Whether a curvature depends on an inner integral's variable, and so must be watched over a whole plane."""
        return any(map(self._is_mixed, self.curvatures))

    @cached_property
    def exponents(self) -> list[Node]:
        """The largest logarithm among the factors that may outgrow 1/φ, as a list of one node; empty if none may.

        For the factor exp(z²) it is z². The factor exp(3z) does not count, since φ outweighs it.
        """
        graph = self._graph
        found = []
        for node in self._nodes:
            name, arguments, _ = graph.operations[node]
            if name in ("exp", "expm1", "sinh", "cosh") and not self.is_linear(arguments[0]):
                found.append(arguments[0] if name in ("exp", "expm1") else graph.absolute(arguments[0]))
            elif name == "gamma" or (name == "power" and self._varies(arguments[1])):
                found.append(graph.apply("log", graph.absolute(node)))
        return [reduce(lambda a, b: graph.apply("max", a, b), found)] if found else []


def _log_curvature(graph: Graph, node: Node, variable: Node) -> Node:
    """(log F)'' = F''/F - (F'/F)², where F is the node."""
    slope = along(graph, [node], {variable: graph.one})[node]
    bend = along(graph, [slope], {variable: graph.one})[slope]
    relative = graph.divide(slope, node)
    return graph.subtract(graph.divide(bend, node), graph.multiply(relative, relative))
