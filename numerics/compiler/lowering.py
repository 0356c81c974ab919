"""A `Term` to a graph. An operation that is not listed here is refused, never passed through."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import reduce

from derive.errors import NotCompilable, quoted
from derive.terms.algebra import simplify
from derive.terms.balls import ALLOWED, ANY, NEGATIVE, NONZERO, Signs
from derive.terms.functions import FUNCTIONS
from derive.terms.term import FALSE, INF, MINUS_INF, ONE, TRUE, UNKNOWN, Term, minus, number
from derive.terms.text import text_of
from numerics.compiler.graph import Graph, Node

# The last three occur in closed forms, as constants; they have no rule for derivatives.
_DIRECT = (*FUNCTIONS, "pi", "catalan", "inf", "nan", "side", "table", "polygamma", "atan2", "besseli", "zeta")


class Lowering:
    """Adds terms to a graph, with nodes for their symbols.

    If `existing`, the caller shows separately that they exist, so a ball under a root is cut off at 0.
    """

    def __init__(
        self, graph: Graph, symbols: Mapping[Term, Node], existing: bool = False, outer: "Lowering | None" = None
    ) -> None:
        self._graph, self._existing, self._outer, self._own = graph, existing, outer, Term("add", *symbols).symbols
        self.known: dict[Term, Node] = dict(symbols)

    def __call__(self, term: Term) -> Node:
        if term not in self.known:
            self.known[term] = self._outer(term) if self._outer and not self._own & term.symbols else self._lower(term)
        return self.known[term]

    def _lower(self, term: Term) -> Node:
        graph, arguments = self._graph, term.args
        match term.op:
            case "number":
                return graph.number(term.value)
            case "symbol" | "random" | "variable":
                raise NotCompilable(f"the symbol {term.value} has no value")
            case "add":
                return reduce(graph.add, self._slowest_first(map(self, arguments)))
            case "multiply":
                return self._product(arguments)
            case "power":
                return self._power(*arguments)
            case "max" | "min":
                return reduce(lambda a, b: graph.apply(term.op, a, b), map(self, arguments))
            case "if":
                return self._choice(arguments[0], *map(self, arguments[1:]))
            case "signed" | "given":
                return self(arguments[0])
            case "integral":
                return self._integral(*arguments)
            case "sech":
                return graph.divide(graph.one, graph.apply("cosh", self(*arguments)))
            case "Sinc":
                return graph.apply("sinc_derivative", *map(self, reversed(arguments)))
            case "T" | "Tail" if arguments[0].op == "number" and arguments[0].value in range(100):
                return self._moment(term.op, int(arguments[0].value), self(arguments[1]))
            case "log" if arguments[0].op == "add" and ONE in arguments[0].args:
                return self._log1p(list(arguments[0].args))
        if term.op not in _DIRECT:
            raise NotCompilable(f"{term.op} cannot be evaluated in {quoted(text_of(term))}")
        return graph.apply(term.op, *map(self, arguments))

    def _log1p(self, terms: list[Term]) -> Node:
        terms.remove(ONE)
        graph = self._graph
        if len(terms) == 1 and terms[0].op == "exp":
            return graph.apply("softplus", self(*terms[0].args))
        # In an integral's tail, the exponent in log(1 - exp(-exp(z))) is next to 0.
        rest, is_double = self(Term("add", *terms)), any(e.args[0].find("exp") for e in terms[0].find("exp"))
        is_gap = is_double and graph.free(rest) and graph.operations[graph.negate(rest)].name == "exp"
        return graph.apply("log", graph.add(graph.one, rest)) if is_gap else graph.apply("log1p", rest)

    def _integral(self, factor: Term, position: Term, scale: Term, z: Term, lower: Term, upper: Term) -> Node:
        """The limits become 0, ±1 or infinite, so that derivatives and balls pass under the integral sign."""
        graph, variable = self._graph, self._graph.variable(int(z.value[1:] or 1))
        picks = [pick for pick in factor.find("pick") if pick.args[0] is z]
        if len({len(pick.args[1].args) for pick in picks}) == 1 and (position, lower, upper) == (z, MINUS_INF, INF):
            # A mean over a list. The variable counts its entries, and anything but a pick is refused it.
            entries = {pick: graph.apply("pick", variable, self(pick.args[1])) for pick in picks}
            body = Lowering(graph, entries, outer=self)(factor)
            return graph.integral(body, variable, self(picks[0].args[1]), variable, graph.zero, graph.zero)
        if count := next((count for count in factor.find("count") if count.args[0] is z), None):
            body = Lowering(graph, {z: variable}, outer=self)(factor.rewritten(lambda x: z if x is count else x))
            rate = graph.apply("counts", self(count.args[1]))
            return graph.integral(body, variable, rate, variable, graph.zero, graph.zero)
        finite = [end for end, far in ((lower, MINUS_INF), (upper, INF)) if end is not far]
        if len(finite) < 2:
            shifted, length = graph.add(self(finite[0]), variable) if finite else variable, graph.one
            limits = [graph.zero if end in finite else self(end) for end in (lower, upper)]
        else:
            # Digits are kept best near the end that is counted from, and the plainer end is usually the nearer.
            length, from_upper = self(simplify(minus(upper, lower))), upper.size < lower.size
            shifted = graph.add(self(upper if from_upper else lower), graph.multiply(length, variable))
            limits = [graph.number(-1), graph.zero] if from_upper else [graph.zero, graph.one]
        inside = Lowering(graph, {z: shifted}, outer=self)
        body = graph.multiply(inside(factor), graph.apply("phi", inside(position)))
        own_scale = graph.one if len(finite) == 2 else self(scale)
        return graph.multiply(length, graph.integral(body, inside(position), own_scale, variable, *limits))

    def _moment(self, family: str, order: int, x: Node) -> Node:
        """Moments follow from the two before them, so all orders at one argument share one erfc and exp."""
        graph, before = self._graph, self._graph.apply("phi", x)
        previous = graph.apply("Phi", x) if family == "T" else graph.apply("tail0", x, before)
        for k in map(graph.number, range(1, order + 1)):
            before, previous = previous, graph.apply("moment" if family == "T" else "tail", x, k, previous, before)
        return previous

    def _slowest_first(self, nodes: Iterable[Node]) -> list[Node]:
        """Constants, then parameters, combine before the unknowns join, while they may still be scalars."""
        return sorted(nodes, key=lambda node: (self._graph.free(node), self._graph.newest_input(node)))

    def _product(self, factors: tuple[Term, ...]) -> Node:
        graph = self._graph
        below = [f for f in factors if f.op == "power" and f.args[1].op == "number" and f.args[1].value < 0]
        top = self._slowest_first([self(f) for f in factors if f not in below])
        bottom = self._slowest_first([self._power(f.args[0], number(-f.args[1].value)) for f in below])
        return graph.divide(reduce(graph.multiply, top, graph.one), reduce(graph.multiply, bottom, graph.one))

    def _power(self, base: Term, exponent: Term) -> Node:
        graph, node = self._graph, self(base)
        order = exponent.value if exponent.op == "number" else None
        if order is not None and order < 0:
            return graph.divide(graph.one, self._power(base, number(-order)))
        # A ball round a square can reach below zero, where its root would be undefined.
        is_root = isinstance(order, Fraction) and order.denominator > 1
        is_cut = (graph.is_nonnegative(node) or (self._existing and is_root)) and graph.constant_of(node) is None
        node = graph.apply("clamp", node) if is_cut and (is_root or order is None) else node
        if order is None or order.denominator > 2:
            return graph.apply("power", node, self(exponent))
        root, result = graph.apply("sqrt", node) if is_root else node, graph.one
        for bit in f"{order.numerator:b}":
            result = graph.multiply(result, result)
            result = graph.multiply(result, root) if bit == "1" else result
        return result

    def _choice(self, condition: Term, if_true: Node, if_false: Node) -> Node:
        graph, parts = self._graph, condition.args
        if condition in (TRUE, FALSE, UNKNOWN):
            return if_true if condition is TRUE else if_false
        match condition.op:
            case "and":
                return reduce(lambda inner, part: self._choice(part, inner, if_false), parts, if_true)
            case "or":
                return reduce(lambda inner, part: self._choice(part, if_true, inner), reversed(parts), if_false)
            case "not":
                return self._choice(parts[0], if_false, if_true)
            case "finite":
                return graph.select(
                    graph.divide(graph.one, graph.add(graph.one, graph.absolute(self(*parts)))), if_true, if_false
                )
            case "holds":
                return self._by_sign(self(*parts), condition.value, if_true, if_false)
        return self._by_sign(graph.subtract(*map(self, parts)), ALLOWED[condition.op], if_true, if_false)

    def _by_sign(self, gap: Node, allowed: Signs, if_true: Node, if_false: Node) -> Node:
        if 0 in allowed:
            return self._by_sign(gap, ANY - allowed, if_false, if_true)
        graph = self._graph
        test = graph.absolute(gap) if allowed == NONZERO else graph.negate(gap) if allowed == NEGATIVE else gap
        return graph.select(test, if_true, if_false)
