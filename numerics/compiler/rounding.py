"""Running error analysis: formulas that estimate how far rounding in float64 has moved another formula's value.

A model is evaluated at many points at once in float64, and these estimates show at which points the result has the
digits that were asked for. A formula is a graph of operations, or *nodes*, and each node gets a further node for its
absolute error. For y = f(x) that is |f'(x)|·(the error of x), which is *carried* from the argument, plus a few times
2⁻⁵³·|y|, which is the operation's *own* error. 2⁻⁵³ is called a unit of rounding.

The estimate adds up the worst case of every operation, to first order. It is infinite where an argument has lost too
much for a slope to say what the function does. It is not a proof. It uses four operations of the NumPy back end:

    unit: 2⁻⁵³                        doubt(x, error): 0 if the sign of x is certain, and otherwise inf
    tiny: what underflow can lose     small_beside(error, distance): the error if it is small, and otherwise inf
"""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import reduce

from derive.terms.functions import JUMPS
from derive.terms.shapes import Shape
from numerics.compiler.derivatives import jump_test, power_slopes, slope
from numerics.compiler.graph import Graph, Node
from numerics.compiler.shapes import shaped
from numerics.support.float64 import LARGEST_PARAMETER

_LIBRARY_UNITS = 4
"""The relative error allowed to a library function, in units of rounding. It is an allowance, not a proved bound."""
# Groups of operations. `tail0`, `tail` and `moment` are truncated moments of the normal law. `clamp` and `counts` only
# mark their argument, and return it unchanged.
_GAUSSIAN = ("phi", "Phi", "hazard", "tail0", "tail", "moment")
_EXACT = ("negate", "abs", "clamp", "counts")
_PRODUCTS = ("multiply", "square", "divide")
_KEEPING_SIZE = (*_EXACT, "add", "subtract", "sqrt", "max", "min")
_INPUT_DECADES = math.log10(LARGEST_PARAMETER)
_SAFE_DECADES = 240
"""Within so many powers of ten of 1, neither a value nor its error underflows. It leaves ample room above 1e-308."""
_WAVES = (*shaped(Shape.WAVY), "sinc_derivative", "polygamma")


def rounding_errors(graph: Graph, outputs: list[Node], input_errors: Mapping[Node, Node]) -> list[Node]:
    """The nodes that estimate the outputs' absolute errors. An input that is not in `input_errors` is exact."""
    errors: dict[Node, Node] = {}
    decades: dict[Node, float] = {}
    for node in graph.needed_by(outputs):
        errors[node] = input_errors[node] if node in input_errors else _error(graph, node, errors)
        decades[node] = _decades(graph, node, decades)
        if graph.operations[node].name in (*_PRODUCTS, "number") and decades[node] > _SAFE_DECADES:
            errors[node] = graph.add(errors[node], graph.apply("tiny"))  # its error can underflow with it
    return [errors[output] for output in outputs]


def _decades(graph: Graph, node: Node, known: Mapping[Node, float]) -> float:
    """An estimate of the largest |log10| of a node's size, if it is not 0. It shows which products might underflow.

    An input is taken to lie within the range allowed to parameters, and the estimates of a product's factors add up.
    """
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
    """A node's error, from the `errors` of its arguments."""
    name, arguments, value = graph.operations[node]
    inner = [errors[argument] for argument in arguments]
    # These operations round nothing themselves.
    if name in ("input", "inf", "nan", "side", "table"):
        return graph.zero
    if name == "number" and value is not None and _is_a_float(value):
        return graph.zero
    if name == "integral":  # the integrator gives this, from the rounding of the integrand
        return graph.apply("integral_error", *arguments, inner[0])
    if name in _EXACT:
        return inner[0]
    if name in ("max", "min"):
        return graph.add(*inner)
    if name in JUMPS:
        return graph.apply("doubt", jump_test(graph, node), inner[0])
    if name == "select":
        test = arguments[0]
        of_test, of_positive, of_otherwise = inner
        return graph.add(graph.select(test, of_positive, of_otherwise), graph.apply("doubt", test, of_test))

    own = graph.multiply(graph.apply("unit"), graph.absolute(node))
    match name:
        case "number" | "pi" | "catalan" | "variable" | "pick":
            carried = graph.zero
        case "add" | "subtract":
            carried = graph.add(*inner)
        case "multiply" | "square":
            carried = _through_product(graph, arguments[0], arguments[-1], inner[0], inner[-1])
        case "divide":
            carried = _through_quotient(graph, node, *inner)
        case _:
            carried = _through_function(graph, node, inner)
            own = _of_function(graph, node, own, inner[0])
    return graph.add(carried, own)


def _is_a_float(value: Fraction) -> bool:
    """Whether a fraction is a whole number over a power of 2, with a numerator safely within float64's 53 bits."""
    return value.denominator.bit_count() == 1 and value.numerator.bit_length() < 50


def _through_product(graph: Graph, a: Node, b: Node, error_of_a: Node, error_of_b: Node) -> Node:
    """The error that a·b carries from its factors: |a|·error_of_b + (|b| + error_of_b)·error_of_a."""
    from_b = graph.multiply(graph.absolute(a), error_of_b)
    largest_b = graph.add(graph.absolute(b), error_of_b)
    return graph.add(from_b, graph.multiply(largest_b, error_of_a))


def _through_quotient(graph: Graph, quotient: Node, error_of_a: Node, error_of_b: Node) -> Node:
    """The error that a/b carries: (error_of_a + |a/b|·error_of_b)/(|b| - error_of_b). It is infinite if b may be 0."""
    _, b = graph.operations[quotient].arguments
    least_b = graph.absolute(b)
    if error_of_b != graph.zero:
        least_b = graph.apply("max", graph.subtract(least_b, error_of_b), graph.zero)
    return graph.divide(graph.add(error_of_a, graph.multiply(graph.absolute(quotient), error_of_b)), least_b)


def _through_function(graph: Graph, node: Node, inner: list[Node]) -> Node:
    """The error that a function carries from its arguments' errors `inner`: the sum of |slope|·error."""
    name, arguments, _ = graph.operations[node]
    if name == "power":
        slopes = list(power_slopes(graph, node))
    elif inner[0] == graph.zero:
        slopes = [graph.zero]
    else:  # any further arguments only help to evaluate the function
        slopes = [slope(graph, node)]
    carried = graph.zero
    for place, by_argument in enumerate(slopes):
        steepness = graph.absolute(by_argument)
        error = _unless_large(graph, name, place, arguments[place], inner[place])
        carried = graph.add(carried, graph.multiply(steepness, error))
    return carried


def _of_function(graph: Graph, node: Node, one_rounding: Node, error_of_x: Node) -> Node:
    """The error that a function adds to what its slope carries.

    This is its own rounding, plus what underflow can lose. At a turning point, such as that of cos at 0, the slope
    carries nothing. So a function that has one also gets the second-order term 16·|f(x)|·(error of x)². Both factors 16
    below are generous allowances, not derived bounds.
    """
    name = graph.operations[node].name
    own = graph.add(graph.multiply(one_rounding, _units(graph, node)), graph.apply("tiny"))
    if name in shaped(Shape.TURNING):  # where the slope is 0, the error is of the second order
        size = graph.absolute(node)
        second_order = graph.multiply(graph.number(16), graph.multiply(error_of_x, error_of_x))
        own = graph.add(own, graph.multiply(size, second_order))
    if name == "sinc_derivative":  # near its zeros it is accurate only absolutely
        own = graph.add(own, graph.multiply(graph.apply("unit"), graph.number(16)))
    return own


def _unless_large(graph: Graph, name: str, place: int, x: Node, error: Node) -> Node:
    """An argument's error, or inf unless it is small beside the distance over which the function's slope changes.

    That distance is |x| for log(x) and for the base of a power, 1 for a wave such as sin, and 1 + |x| for most others.
    `place` is the index of the argument.
    """
    if error == graph.zero or name == "sqrt":
        return error
    is_base = name == "power" and place == 0
    if name == "log" or is_base:
        distance = graph.absolute(x)
    elif name == "log1p":
        distance = graph.absolute(graph.add(x, graph.one))
    elif name in _WAVES:
        distance = graph.one
    else:
        distance = graph.add(graph.one, graph.absolute(x))
    return graph.apply("small_beside", error, distance)


def _units(graph: Graph, node: Node) -> Node:
    """A function's own relative error, in units of rounding.

    It is `_LIBRARY_UNITS`, which for a Gaussian function is multiplied by (2 + x²)^power. One such factor is for
    exp(-x²/2), which magnifies the rounding of its argument by about x². Each step of the recurrence for the truncated
    moments costs one more, since it cancels by about x² in the tail. Φ and the moments have no such loss for x > 0.
    """
    name, arguments, _ = graph.operations[node]
    units = graph.number(_LIBRARY_UNITS)
    if name not in _GAUSSIAN:
        return units
    x = graph.apply("min", arguments[0], graph.zero) if name in ("Phi", "moment") else arguments[0]
    growth = graph.add(graph.number(2), graph.multiply(x, x))
    order = graph.constant_of(arguments[1]) if name in ("tail", "moment") else None
    # The tails share one exponential, so its rounding is not among what cancels.
    power = int(order or 1)
    if name == "moment":
        power += 1
    return reduce(graph.multiply, [growth] * power, units)
