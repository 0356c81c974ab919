"""SymPy to a graph. A node that is not listed here is refused, never passed through."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import reduce

import sympy as sp
from sympy import Basic, Expr

from derive.errors import InputError, quoted
from derive.formulas.integral import Bound, GaussianIntegral
from derive.formulas.special import (
    Phi,
    Sealed,
    Side,
    Sinc,
    T,
    Tail,
    fine_power,
    phase_angle,
    phi,
    sigmoid,
    softplus,
    step,
)
from numerics.backends.graph import Graph, Node

UNARY: dict[str, type] = {
    **{name: getattr(sp, name) for name in ("exp", "log", "erf", "erfc", "gamma", "asin", "atan", "sign", "floor")},
    **{name: getattr(sp, name) for name in ("sin", "cos", "tan", "sinc", "sinh", "cosh", "tanh")},
    "absolute": sp.Abs,
    "phi": phi,
    "sigmoid": sigmoid,
    "softplus": softplus,
    "step": step,
    "side": Side,
}
# These occur in closed forms, as constants; they have no rule for derivatives.
_BINARY_NAMES = {sp.atan2: "atan2", phase_angle: "atan2", sp.besseli: "besseli", sp.zeta: "zeta"}
_UNARY_NAMES = {function: name for name, function in UNARY.items()}


class Lowering:
    """Adds expressions in the given symbols to a graph."""

    def __init__(self, graph: Graph, symbols: Mapping[Basic, Node], outer: "Lowering | None" = None) -> None:
        self._graph = graph
        self._outer, self._own = outer, set(symbols)
        self._known: dict[Basic, Node] = dict(symbols)

    def bind(self, symbol: Basic, node: Node) -> None:
        self._known[symbol] = node

    def __call__(self, expression: Expr) -> Node:
        if expression not in self._known:
            is_outer = self._outer is not None and not self._own & expression.free_symbols
            self._known[expression] = self._outer(expression) if self._outer and is_outer else self._lower(expression)
        return self._known[expression]

    def _lower(self, expression: Expr) -> Node:
        graph, arguments = self._graph, expression.args
        if expression.is_Rational:
            return graph.number(Fraction(int(expression.p), int(expression.q)))
        if expression.is_Atom:
            return self._atom(expression)
        if expression.is_Add:
            return reduce(graph.add, self._slowest_first(self._terms(expression)))
        if expression.is_Mul:
            return self._product(arguments)
        if isinstance(expression, sp.Pow | fine_power):
            return self._power(*arguments)
        if isinstance(expression, sp.Max | sp.Min):
            name = "maximum" if isinstance(expression, sp.Max) else "minimum"
            return reduce(lambda a, b: graph.apply(name, a, b), map(self, arguments))
        if isinstance(expression, sp.Piecewise):
            result = graph.apply("nan")
            for value, condition in reversed(arguments):
                result = self._choice(condition, self(value), result)
            return result
        return self._call(expression)

    def _atom(self, atom: Expr) -> Node:
        graph = self._graph
        if atom is sp.E:
            return graph.apply("exp", graph.one)
        if atom is -sp.oo:
            return graph.negate(self(sp.oo))
        name = {sp.pi: "pi", sp.Catalan: "catalan", sp.oo: "inf", sp.nan: "nan"}.get(atom)
        if name is not None:
            return graph.apply(name)
        if atom.is_Symbol:
            raise InputError(f"{atom} is not among the given symbols; add it to them")
        raise _unsupported(atom)

    def _terms(self, total: Expr) -> list[Node]:
        """SymPy writes erfc(-x) as 2 - erfc(x), which loses the tail; this puts it back."""
        graph, (constant, terms) = self._graph, total.as_coeff_add()
        for term in terms:
            weight, call = term.as_coeff_Mul()
            if isinstance(call, sp.erfc | sp.erf) and abs(constant) == abs(weight) * (1 + isinstance(call, sp.erfc)):
                opposed = constant * weight < 0
                if opposed or isinstance(call, sp.erf):
                    argument = call.args[0] if opposed and isinstance(call, sp.erf) else -call.args[0]
                    tail = graph.multiply(self(sp.sign(constant) * abs(weight)), graph.apply("erfc", self(argument)))
                    return [tail, *(self(other) for other in terms if other is not term)]
        return list(map(self, total.args))

    def _call(self, call: Expr) -> Node:
        graph, arguments = self._graph, call.args
        if isinstance(call, Phi):
            return graph.apply("Phi", self(arguments[0]))
        if isinstance(call, T | Tail) and arguments[0].is_Integer and arguments[0] >= 0:
            return self._moment(call.func, int(arguments[0]), arguments[1])
        if isinstance(call, GaussianIntegral):
            return self._integral(*arguments)
        if isinstance(call, Sealed):
            return self(arguments[0])
        if isinstance(call, sp.polygamma) and arguments[0].is_Integer:
            return graph.apply("polygamma", self(arguments[1]), self(arguments[0]))
        if isinstance(call, Sinc):
            return graph.apply("sinc_derivative", self(arguments[1]), self(arguments[0]))
        if isinstance(call, sp.Heaviside):
            return self(call.rewrite(sp.Piecewise))
        if isinstance(call, sp.sech):
            return self(1 / sp.cosh(arguments[0]))
        if isinstance(call, sp.log) and arguments[0].is_Add and 1 in arguments[0].args:
            small = arguments[0] - 1
            if isinstance(small, sp.exp):
                return graph.apply("softplus", self(small.args[0]))
            return graph.apply("log1p", self(small))
        if type(call) in _BINARY_NAMES and len(arguments) == 2:
            return graph.apply(_BINARY_NAMES[type(call)], *map(self, arguments))
        if type(call) not in _UNARY_NAMES or len(arguments) != 1:
            raise _unsupported(call)
        return graph.apply(_UNARY_NAMES[type(call)], self(arguments[0]))

    def _integral(self, factor: Expr, position: Expr, scale: Expr, z: Bound, lower: Expr, upper: Expr) -> Node:
        """The limits become 0, ±1 or infinite, so that derivatives and balls pass under the integral sign."""
        graph, variable = self._graph, self._graph.variable(z.depth)
        finite = [end for end in (lower, upper) if not end.is_infinite]
        if len(finite) < 2:
            shifted, length = graph.add(self(finite[0]), variable) if finite else variable, graph.one
            limits = [self(end) if end.is_infinite else graph.zero for end in (lower, upper)]
        else:
            # Digits are kept best near the end that is counted from, and the plainer end is usually the nearer.
            length, from_upper = self(upper - lower), sp.count_ops(upper) < sp.count_ops(lower)
            shifted = graph.add(self(upper if from_upper else lower), graph.multiply(length, variable))
            limits = [self(sp.S.NegativeOne), graph.zero] if from_upper else [graph.zero, graph.one]
        inside = Lowering(graph, {z: shifted}, self)
        body = graph.multiply(inside(factor), graph.apply("phi", inside(position)))
        own_scale = graph.one if len(finite) == 2 else self(scale)
        return graph.multiply(length, graph.integral(body, inside(position), own_scale, variable, *limits))

    def _moment(self, family: type, order: int, argument: Expr) -> Node:
        """Moments follow from the two before them, so all orders at one argument share one erfc and exp."""
        graph, x = self._graph, self(argument)
        if order == 0:
            return graph.apply("tail0", x, graph.apply("phi", x))
        previous = graph.apply("phi", x) if order == 1 else self(family(order - 2, argument))
        name = "moment" if family is T else "tail"
        return graph.apply(name, x, graph.number(order), self(family(order - 1, argument)), previous)

    def _slowest_first(self, nodes: Iterable[Node]) -> list[Node]:
        """Constants, then parameters, combine before the unknowns join, while they may still be scalars."""
        return sorted(nodes, key=lambda node: (self._graph.free(node), self._graph.newest_input(node)))

    def _product(self, factors: tuple[Expr, ...]) -> Node:
        graph = self._graph
        below = [f for f in factors if f.is_Pow and f.exp.is_Rational and f.exp.is_negative]
        top = self._slowest_first([self(f) for f in factors if f not in below])
        bottom = self._slowest_first([self._power(f.base, -f.exp) for f in below])
        numerator = reduce(graph.multiply, top, graph.one)
        return graph.divide(numerator, reduce(graph.multiply, bottom, graph.one))

    def _power(self, base: Expr, exponent: Expr) -> Node:
        graph, node = self._graph, self(base)
        if exponent.is_Rational and exponent.is_negative:
            return graph.divide(graph.one, self._power(base, -exponent))
        if exponent.is_Rational and exponent.q <= 2:
            root = node if exponent.q == 1 else graph.apply("sqrt", self._clamped(node))
            result = graph.one
            for bit in f"{exponent.p:b}":
                result = graph.multiply(result, result)
                result = graph.multiply(result, root) if bit == "1" else result
            return result
        return graph.apply("power", self._clamped(node), self(exponent))

    def _clamped(self, node: Node) -> Node:
        """A ball round a square can reach below zero, where its root would be undefined."""
        needed = self._graph.is_nonnegative(node) and self._graph.constant_of(node) is None
        return self._graph.apply("clamp", node) if needed else node

    def _choice(self, condition: Basic, if_true: Node, if_false: Node) -> Node:
        graph = self._graph
        if condition in (sp.true, sp.false):
            return if_true if condition is sp.true else if_false
        if isinstance(condition, sp.And):
            return reduce(lambda inner, part: self._choice(part, inner, if_false), condition.args, if_true)
        if isinstance(condition, sp.Or):
            return reduce(lambda inner, part: self._choice(part, if_true, inner), condition.args, if_false)
        if isinstance(condition, sp.Not | sp.Le | sp.Ge | sp.Eq):
            opposite = condition.args[0] if isinstance(condition, sp.Not) else condition.negated
            return self._choice(opposite, if_false, if_true)
        if isinstance(condition, sp.Ne):
            return graph.select(graph.absolute(self(condition.lhs - condition.rhs)), if_true, if_false)
        if isinstance(condition, sp.Lt | sp.Gt):
            return graph.select(graph.subtract(self(condition.gts), self(condition.lts)), if_true, if_false)
        raise _unsupported(condition)


def _unsupported(node: Basic) -> InputError:
    return InputError(f"{quoted(node)} cannot be evaluated; write it without {type(node).__name__}")
