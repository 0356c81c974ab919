"""Lowering, the compiler's first stage: a formula's tree, a `Term`, becomes nodes in a graph of elementary operations.

The solvers evaluate an estimator's limiting equations and their derivatives many times, in float64 and in interval
arithmetic. So the formulas are compiled. A graph has one node for each distinct operation, and is then differentiated
and turned into a program for either arithmetic (a back end). `graph.free(node)` tells which variables of integration a
node depends on.

Long sums and products become operations on two numbers, whole powers become repeated squaring, and conditions become
`select(test, a, b)`, which is a if the test is positive and b otherwise. Some forms are changed so as to keep their
digits, as log(1 + x) is to log1p(x). Integrals get limits that do not depend on the parameters: ∫ f(z) dz from a to b
becomes (b - a)·∫ f(a + (b - a)·u) du from 0 to 1. φ and Φ are the standard normal density and distribution function.

The proof checker's programs come through here too, so an unknown operation is refused and never passed through.
"""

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

_MOMENT_ORDERS = range(100)
# The operations that a back end has under the same name. The last three occur in closed forms, as constants; they have
# no rule for derivatives.
_DIRECT = (*FUNCTIONS, "pi", "catalan", "inf", "nan", "side", "polygamma", "atan2", "besseli", "zeta")


class Lowering:
    """A function from terms to their nodes in a graph, given the nodes of their `symbols`.

    With `existing`, the caller promises to prove separately that every term has a real value. If the interval for the x
    in sqrt(x) then reaches below 0, that part is only overestimation, and is cut off.

    An integrand gets a lowering of its own, whose symbol is the variable of integration. It passes each term that does
    not depend on that variable to the `outer` lowering.
    """

    def __init__(
        self, graph: Graph, symbols: Mapping[Term, Node], existing: bool = False, outer: "Lowering | None" = None
    ) -> None:
        self._graph = graph
        self._existing = existing
        self._outer = outer
        self._own_symbols = Term("add", *symbols).symbols  # the sum serves only to collect them
        self.known: dict[Term, Node] = dict(symbols)

    def __call__(self, term: Term) -> Node:
        if term not in self.known:
            if self._outer is not None and not self._own_symbols & term.symbols:
                self.known[term] = self._outer(term)
            else:
                self.known[term] = self._lower(term)
        return self.known[term]

    def _lower(self, term: Term) -> Node:
        """The node of a term that has none yet, by the term's operation."""
        graph = self._graph
        arguments = term.args
        match term.op:
            case "number":
                return graph.number(term.value)
            case "table":
                return graph.table(term.value)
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
                condition, if_true, if_false = arguments
                return self._choice(condition, self(if_true), self(if_false))
            case "signed" | "given":  # these only attach a fact to their first argument
                return self(arguments[0])
            case "integral":
                return self._integral(*arguments)
            case "sech":
                return graph.divide(graph.one, graph.apply("cosh", self(*arguments)))
            case "Sinc":
                return graph.apply("sinc_derivative", *map(self, reversed(arguments)))
            case "T" | "Tail" if arguments[0].op == "number" and arguments[0].value in _MOMENT_ORDERS:
                order, x = arguments
                return self._moment(term.op, int(order.value), self(x))
            case "log" if arguments[0].op == "add" and ONE in arguments[0].args:
                return self._log1p(list(arguments[0].args))
        if term.op not in _DIRECT:
            raise NotCompilable(f"{term.op} cannot be evaluated in {quoted(text_of(term))}")
        return graph.apply(term.op, *map(self, arguments))

    def _log1p(self, terms: list[Term]) -> Node:
        """The logarithm of a sum of terms, one of which is 1."""
        terms.remove(ONE)
        graph = self._graph
        if len(terms) == 1 and terms[0].op == "exp":
            return graph.apply("softplus", self(*terms[0].args))
        rest = self(Term("add", *terms))
        # One case must not use log1p: log(1 - exp(-exp(z))) in an integral over z. For a very negative z, the value
        # exp(-exp(z)) rounds to 1, and log1p would give -inf. `graph.add` writes 1 - exp(x) as -expm1(x) instead.
        has_double_exponential = any(outer.args[0].find("exp") for outer in terms[0].find("exp"))
        if has_double_exponential and graph.free(rest) and graph.operations[graph.negate(rest)].name == "exp":
            return graph.apply("log", graph.add(graph.one, rest))
        return graph.apply("log1p", rest)

    def _integral(self, factor: Term, position: Term, scale: Term, z: Term, lower: Term, upper: Term) -> Node:
        """The node of ∫ factor·φ(position) dz from `lower` to `upper`, where the position has a slope ≥ 1/scale in z.

        A mean over x ~ N(m, s²) takes this form, with the position (x - m)/s and the scale s. The variable z is x
        itself, or a proximal map's result, of which x is an increasing function. The scale tells the integrator how
        fast the tails decay.

        Two kinds of sum come in this form too. A mean over a list has pick(z, list) in its factor, and one over a
        Poisson law has count(z, rate): each is that law's quantile at Φ(z). Its node has the list or the rate in place
        of the scale.
        """
        graph = self._graph
        depth = int(z.value[1:] or 1)  # the name z2 means that one integral is nested inside this one
        variable = graph.variable(depth)
        picks = [pick for pick in factor.find("pick") if pick.args[0] is z]
        list_lengths = {len(pick.args[1].args) for pick in picks}
        if len(list_lengths) == 1 and (position, lower, upper) == (z, MINUS_INF, INF):
            return self._over_list(factor, picks, variable)
        counts = [count for count in factor.find("count") if count.args[0] is z]
        if counts:
            return self._over_counts(factor, counts[0], variable)
        shifted, length, limits = self._with_fixed_limits(variable, lower, upper)
        inside = Lowering(graph, {z: shifted}, outer=self)
        body = graph.multiply(inside(factor), graph.apply("phi", inside(position)))
        is_finite = lower is not MINUS_INF and upper is not INF
        own_scale = graph.one if is_finite else self(scale)
        return graph.multiply(length, graph.integral(body, inside(position), own_scale, variable, *limits))

    def _over_list(self, factor: Term, picks: list[Term], variable: Node) -> Node:
        """A mean over the entries of lists. The variable is their index, and only a pick(z, list) may use it."""
        graph = self._graph
        entries = {pick: graph.apply("pick", variable, self(pick.args[1])) for pick in picks}
        body = Lowering(graph, entries, outer=self)(factor)
        _, table = picks[0].args
        return graph.integral(body, variable, self(table), variable, graph.zero, graph.zero)

    def _over_counts(self, factor: Term, count: Term, variable: Node) -> Node:
        """A mean over a Poisson count(z, rate). The variable is the count itself."""
        graph = self._graph
        z, rate = count.args
        body = Lowering(graph, {z: variable}, outer=self)(factor.rewritten(lambda x: z if x is count else x))
        return graph.integral(body, variable, graph.apply("counts", self(rate)), variable, graph.zero, graph.zero)

    def _with_fixed_limits(self, variable: Node, lower: Term, upper: Term) -> tuple[Node, Node, list[Node]]:
        """The change of variable z = start + length·variable, as z, the length and the new variable's limits.

        Those limits are 0, ±1 or infinite, so that derivatives and intervals pass under the integral sign.
        """
        graph = self._graph
        if lower is MINUS_INF and upper is INF:
            return variable, graph.one, [self(lower), self(upper)]
        if upper is INF:
            return graph.add(self(lower), variable), graph.one, [graph.zero, self(upper)]
        if lower is MINUS_INF:
            return graph.add(self(upper), variable), graph.one, [self(lower), graph.zero]
        length = self(simplify(minus(upper, lower)))
        # Rounding is least near the limit that is taken as the start, so the limit with the shorter formula is taken.
        from_upper = upper.size < lower.size
        shifted = graph.add(self(upper if from_upper else lower), graph.multiply(length, variable))
        limits = [graph.number(-1), graph.zero] if from_upper else [graph.zero, graph.one]
        return shifted, length, limits

    def _moment(self, family: str, order: int, x: Node) -> Node:
        """The node of T(k, x) = E max(x + Z, 0)ᵏ for a standard normal Z, or of its decaying part `Tail`.

        Tail(k, x) is T(k, x) for x ≤ 0, and T(k, x) - E (x + Z)ᵏ for x > 0. Both families obey the recurrence M(k) =
        x·M(k - 1) + (k - 1)·M(k - 2), with M(1) = x·M(0) + φ(x). So all orders at one argument share one erfc and one
        exp.
        """
        graph = self._graph
        before = graph.apply("phi", x)
        previous = graph.apply("Phi", x) if family == "T" else graph.apply("tail0", x, before)
        recurrence = "moment" if family == "T" else "tail"
        for k in range(1, order + 1):
            before, previous = previous, graph.apply(recurrence, x, graph.number(k), previous, before)
        return previous

    def _slowest_first(self, nodes: Iterable[Node]) -> list[Node]:
        """Sort nodes by how often they change: constants, then parameters, then variables of integration.

        Single numbers are then combined with each other before any array joins them, which saves work.
        """
        return sorted(nodes, key=lambda node: (self._graph.free(node), self._graph.newest_input(node)))

    def _product(self, factors: tuple[Term, ...]) -> Node:
        """A product as one quotient, with the negative powers below the line."""
        graph = self._graph
        below = [factor for factor in factors if _is_negative_power(factor)]
        top = self._slowest_first([self(factor) for factor in factors if factor not in below])
        powers = (factor.args for factor in below)
        bottom = self._slowest_first([self._power(base, number(-exponent.value)) for base, exponent in powers])
        return graph.divide(reduce(graph.multiply, top, graph.one), reduce(graph.multiply, bottom, graph.one))

    def _power(self, base: Term, exponent: Term) -> Node:
        """A power. If the exponent is whole or half of a whole number, it is by a root and repeated squaring."""
        graph = self._graph
        node = self(base)
        order = exponent.value if exponent.op == "number" else None
        if order is not None and order < 0:
            return graph.divide(graph.one, self._power(base, number(-order)))
        is_root = isinstance(order, Fraction) and order.denominator > 1
        # An interval round a square can reach below zero, where its root would be undefined. `clamp` cuts that off.
        is_nonnegative = graph.is_nonnegative(node) or (self._existing and is_root)
        if (is_root or order is None) and is_nonnegative and graph.constant_of(node) is None:
            node = graph.apply("clamp", node)
        if order is None or order.denominator > 2:
            return graph.apply("power", node, self(exponent))
        if is_root:
            node = graph.apply("sqrt", node)
        result = graph.one
        for bit in f"{order.numerator:b}":  # the binary digits of the exponent, from the highest
            result = graph.multiply(result, result)
            if bit == "1":
                result = graph.multiply(result, node)
        return result

    def _choice(self, condition: Term, if_true: Node, if_false: Node) -> Node:
        """The node that is `if_true` where a condition holds, and `if_false` elsewhere.

        The condition "holds" says that the sign of its argument is in the set `condition.value`. A comparison such as a
        <= b says that the sign of a - b is in its set in `ALLOWED`, here {-1, 0}.
        """
        graph = self._graph
        parts = condition.args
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
                # 1/(1 + |x|) is positive exactly where x is finite.
                test = graph.divide(graph.one, graph.add(graph.one, graph.absolute(self(*parts))))
                return graph.select(test, if_true, if_false)
            case "holds":
                return self._by_sign(self(*parts), condition.value, if_true, if_false)
        return self._by_sign(graph.subtract(*map(self, parts)), ALLOWED[condition.op], if_true, if_false)

    def _by_sign(self, gap: Node, allowed: Signs, if_true: Node, if_false: Node) -> Node:
        """The node that is `if_true` where the gap has one of the allowed signs, and `if_false` elsewhere."""
        if 0 in allowed:  # a selection tests a strict inequality, so the opposite condition is used
            return self._by_sign(gap, ANY - allowed, if_false, if_true)
        graph = self._graph
        test = gap
        if allowed == NONZERO:
            test = graph.absolute(gap)
        elif allowed == NEGATIVE:
            test = graph.negate(gap)
        return graph.select(test, if_true, if_false)


def _is_negative_power(term: Term) -> bool:
    if term.op != "power":
        return False
    _, exponent = term.args
    return bool(exponent.op == "number" and exponent.value < 0)
