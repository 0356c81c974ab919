"""Running error analysis: nodes that estimate how far rounding has moved other nodes.

The estimate adds up the worst case of every operation, to first order. It is infinite where an argument has lost too
much for a slope to say what the function does. It decides whether float64 is enough; it is not a proof.
"""

import math
from collections.abc import Mapping
from functools import reduce

from derive.terms.functions import JUMPS
from derive.terms.shapes import Shape
from numerics.compiler.derivatives import jump_test, power_slopes, slope
from numerics.compiler.graph import Graph, Node
from numerics.compiler.shapes import shaped
from numerics.support.float64 import LARGEST_PARAMETER

_LIBRARY_UNITS = 4
_GAUSSIAN = ("phi", "Phi", "hazard", "tail0", "tail", "moment")
_EXACT = ("negate", "abs", "clamp", "counts")
_PRODUCTS = ("multiply", "square", "divide")
_KEEPING_SIZE = (*_EXACT, "add", "subtract", "sqrt", "max", "min")
_INPUT_DECADES, _SAFE_DECADES = math.log10(LARGEST_PARAMETER), 240
_WAVES = (*shaped(Shape.WAVY), "sinc_derivative", "polygamma")


def rounding_errors(graph: Graph, outputs: list[Node], input_errors: Mapping[Node, Node]) -> list[Node]:
    """Bounds on the outputs' absolute errors. An input that is not listed is exact."""
    errors: dict[Node, Node] = {}
    decades: dict[Node, float] = {}
    for node in graph.needed_by(outputs):
        errors[node] = input_errors[node] if node in input_errors else _error(graph, node, errors)
        decades[node] = _decades(graph, node, decades)
        if graph.operations[node].name in (*_PRODUCTS, "number") and decades[node] > _SAFE_DECADES:
            errors[node] = graph.add(errors[node], graph.apply("tiny"))  # its error can underflow with it
    return [errors[output] for output in outputs]


def _decades(graph: Graph, node: Node, known: Mapping[Node, float]) -> float:
    """How many powers of ten a value that is not 0 may be from 1."""
    name, arguments, value = graph.operations[node]
    if name == "number" and value:
        return abs(math.log10(abs(value.numerator)) - math.log10(value.denominator))
    if not arguments:
        return _INPUT_DECADES
    inner = [known[argument] for argument in arguments]
    if name in _PRODUCTS:
        return inner[0] + inner[-1]
    return max(inner) if name in _KEEPING_SIZE else math.inf


def _error(graph: Graph, node: Node, errors: dict[Node, Node]) -> Node:
    name, arguments, value = graph.operations[node]
    add, multiply, size = graph.add, graph.multiply, graph.absolute
    inner = [errors[argument] for argument in arguments]
    if name in ("input", "inf", "nan", "side", "table"):
        return graph.zero
    if name == "integral":
        return graph.apply("integral_error", *arguments, inner[0])
    if name in _EXACT:
        return inner[0]
    if name in ("max", "min"):
        return add(*inner)
    if name in JUMPS:
        return graph.apply("doubt", jump_test(graph, node), inner[0])
    if name == "select":
        return add(graph.select(arguments[0], *inner[1:]), graph.apply("doubt", arguments[0], inner[0]))
    if (
        name == "number"
        and value is not None
        and value.denominator.bit_count() == 1
        and value.numerator.bit_length() < 50
    ):
        return graph.zero
    own = multiply(graph.apply("unit"), size(node))
    match name:
        case "number" | "pi" | "catalan" | "variable" | "pick":
            carried = graph.zero
        case "add" | "subtract":
            carried = add(*inner)
        case "multiply" | "square":
            a, b = arguments[0], arguments[-1]
            carried = add(multiply(size(a), inner[-1]), multiply(add(size(b), inner[-1]), inner[0]))
        case "divide":
            least = size(arguments[1])
            if inner[1] != graph.zero:
                least = graph.apply("max", graph.subtract(least, inner[1]), graph.zero)
            carried = graph.divide(add(inner[0], multiply(size(node), inner[1])), least)
        case _:
            slopes = power_slopes(graph, node) if name == "power" else (_slope_if_needed(graph, node, inner),)
            trusted = (_unless_large(graph, name, *pair) for pair in enumerate(zip(arguments, inner, strict=True)))
            carried = reduce(add, map(multiply, map(size, slopes), trusted))
            own = add(multiply(own, _units(graph, node)), graph.apply("tiny"))
            if name in shaped(Shape.TURNING):  # where the slope is 0, the error is of the second order
                own = add(own, multiply(size(node), multiply(graph.number(16), multiply(inner[0], inner[0]))))
            if name == "sinc_derivative":  # near its zeros it is accurate only absolutely
                own = add(own, multiply(graph.apply("unit"), graph.number(16)))
    return add(carried, own)


def _unless_large(graph: Graph, name: str, place: int, argument: tuple[Node, Node]) -> Node:
    """An argument's error, or inf unless it is small beside the distance over which the function's slope changes."""
    x, error = argument
    if error == graph.zero or name == "sqrt":
        return error
    if name in ("log", "log1p") or (name, place) == ("power", 0):
        distance = graph.absolute(graph.add(x, graph.one) if name == "log1p" else x)
    else:
        distance = graph.one if name in _WAVES else graph.add(graph.one, graph.absolute(x))
    return graph.apply("small_beside", error, distance)


def _slope_if_needed(graph: Graph, node: Node, inner: list[Node]) -> Node:
    return graph.zero if inner[0] == graph.zero else slope(graph, node)


def _units(graph: Graph, node: Node) -> Node:
    """A function's own relative error, in units of rounding.

    The Gaussian ones round x² inside exp(-x²/2), and in a tail each step of the recurrence cancels by x².
    """
    name, arguments, _ = graph.operations[node]
    units = graph.number(_LIBRARY_UNITS)
    if name not in _GAUSSIAN:
        return units
    x = graph.apply("min", arguments[0], graph.zero) if name in ("Phi", "moment") else arguments[0]
    growth = graph.add(graph.number(2), graph.multiply(x, x))
    order = graph.constant_of(arguments[1]) if name in ("tail", "moment") else None
    # The tails share one exponential, so its rounding is not among what cancels.
    return reduce(graph.multiply, [growth] * (int(order or 1) + (name == "moment")), units)
