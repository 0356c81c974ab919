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
from typing import NamedTuple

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


class _Error(NamedTuple):
    """An error in parts: `plain` + unit·`size`, plus `tiny` if it `may_underflow`.

    A sum of many terms adds each part by itself, so that it multiplies by the unit and adds `tiny` only once.
    """

    plain: Node
    size: Node
    may_underflow: bool = False

    def total(self, graph: Graph) -> Node:
        total = graph.add(self.plain, graph.multiply(graph.apply("unit"), self.size))
        return graph.add(total, graph.apply("tiny")) if self.may_underflow else total


def rounding_errors(graph: Graph, outputs: list[Node], input_errors: Mapping[Node, Node]) -> list[Node]:
    """The nodes that estimate the outputs' absolute errors. An input that is not in `input_errors` is exact."""
    parts: dict[Node, _Error] = {}
    errors: dict[Node, Node] = {}
    decades: dict[Node, float] = {}
    for node in graph.needed_by(outputs):
        name, arguments, _ = graph.operations[node]
        decades[node] = _decades(graph, node, decades)
        if node in input_errors:
            parts[node] = _Error(input_errors[node], graph.zero)
        elif _is_indicator(graph, node):
            parts[node] = _Error(graph.zero, graph.zero)
        elif name in ("add", "subtract"):
            parts[node] = _of_sum(graph, node, parts[arguments[0]], parts[arguments[1]])
        elif name in _EXACT:
            parts[node] = parts[arguments[0]]
        else:
            # A product's error can underflow with it.
            may_underflow = name in (*_PRODUCTS, "number") and decades[node] > _SAFE_DECADES
            parts[node] = _Error(_error(graph, node, errors), graph.zero, may_underflow)
        errors[node] = parts[node].total(graph)
    return [errors[output] for output in outputs]


def _of_sum(graph: Graph, node: Node, a: _Error, b: _Error) -> _Error:
    size = graph.add(graph.add(a.size, b.size), graph.absolute(node))
    return _Error(graph.add(a.plain, b.plain), size, a.may_underflow or b.may_underflow)


def _is_indicator(graph: Graph, node: Node) -> bool:
    """Whether a node is exactly 0 or 1: a `side`, one less that, or a product of two of those."""
    name, arguments, _ = graph.operations[node]
    if name == "subtract":
        return arguments[0] == graph.one and _is_indicator(graph, arguments[1])
    if name == "multiply":
        inner = (graph.operations[argument].name for argument in arguments)
        return "multiply" not in inner and all(_is_indicator(graph, argument) for argument in arguments)
    return name == "side"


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
    """The error of a node that is not a sum, from the `errors` of its arguments."""
    name, arguments, value = graph.operations[node]
    inner = [errors[argument] for argument in arguments]
    # These operations round nothing themselves.
    if name in ("input", "inf", "nan", "table"):
        return graph.zero
    if name == "number" and value is not None and _is_a_float(value):
        return graph.zero
    if name == "integral":  # the integrator gives this, from the rounding of the integrand
        return graph.apply("integral_error", *arguments, inner[0])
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
            return own
        case "multiply" | "square":
            return _of_product(graph, arguments[0], arguments[-1], errors)
        case "divide":
            return _of_quotient(graph, node, own, *inner)
        case _:
            return graph.add(_through_function(graph, node, inner), _of_function(graph, node, inner[0]))


def _is_a_float(value: Fraction) -> bool:
    """Whether a fraction is a whole number over a power of 2, with a numerator safely within float64's 53 bits."""
    return value.denominator.bit_count() == 1 and value.numerator.bit_length() < 50


def _of_product(graph: Graph, first: Node, second: Node, errors: Mapping[Node, Node]) -> Node:
    """The error of a·b with its own rounding: (|a| + error of a)·(error of b) + (error of a + unit·|a|)·|b|.

    The factor that depends on the earlier inputs is taken as a. It is often one number for all points, and recurs in
    other products, so the two brackets cost little. A product with 0, 1 or a higher power of 2 is not rounded.
    """
    for factor, other in ((first, second), (second, first)):
        if _is_indicator(graph, factor):
            return graph.multiply(factor, errors[other])
        constant = graph.constant_of(factor)
        if constant and constant.denominator == 1 and constant.numerator.bit_count() == 1 and _is_a_float(constant):
            return graph.multiply(graph.absolute(factor), errors[other])
    a, b = sorted((first, second), key=graph.newest_input)
    size = graph.absolute(a)
    from_b = graph.multiply(graph.add(size, errors[a]), errors[b])
    with_rounding = graph.add(errors[a], graph.multiply(graph.apply("unit"), size))
    return graph.add(from_b, graph.multiply(with_rounding, graph.absolute(b)))


def _of_quotient(graph: Graph, quotient: Node, own: Node, error_of_a: Node, error_of_b: Node) -> Node:
    """The error of a/b: (error_of_a + |a/b|·error_of_b)/(|b| - error_of_b) + own. It is infinite if b may be 0."""
    _, b = graph.operations[quotient].arguments
    if error_of_b == graph.zero:
        return graph.add(graph.divide(error_of_a, graph.absolute(b)), own)
    least_b = graph.apply("max", graph.subtract(graph.absolute(b), error_of_b), graph.zero)
    # The own rounding goes into a factor that all the quotients by b share.
    with_rounding = graph.add(error_of_b, graph.multiply(graph.apply("unit"), least_b))
    return graph.divide(graph.add(error_of_a, graph.multiply(graph.absolute(quotient), with_rounding)), least_b)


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


def _of_function(graph: Graph, node: Node, error_of_x: Node) -> Node:
    """The error that a function adds to what its slope carries.

    This is its own rounding, plus what underflow can lose. At a turning point, such as that of cos at 0, the slope
    carries nothing. So a function that has one also gets the second-order term 16·|f(x)|·(error of x)². Both factors 16
    below are generous allowances, not derived bounds.
    """
    name = graph.operations[node].name
    size = graph.absolute(node)
    own = graph.add(graph.multiply(size, _relative_error(graph, node)), graph.apply("tiny"))
    if name in shaped(Shape.TURNING):  # where the slope is 0, the error is of the second order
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


def _relative_error(graph: Graph, node: Node) -> Node:
    """A function's own relative error.

    It is `_LIBRARY_UNITS` units, times (2 + x²)^power for a Gaussian function. One such factor is for
    exp(-x²/2), which magnifies the rounding of its argument by about x². Each step of the recurrence for the truncated
    moments costs one more, since it cancels by about x² in the tail. Φ and the moments have no such loss for x > 0.
    """
    name, arguments, _ = graph.operations[node]
    units = graph.multiply(graph.apply("unit"), graph.number(_LIBRARY_UNITS))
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
