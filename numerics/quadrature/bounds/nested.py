"""A bound on the inner mean of a double integral, as the outer variable moves into its tail.

An estimator's limiting equations may contain a double mean E f(G, H). Its quadrature covers only a finite range of G,
so the error estimate needs a bound on the tail beyond. The outer integrand contains the inner mean over H, and this
module bounds that mean from the formula of f.

Let w ≥ 0 be the distance of G into its tail, and let v ≥ 0 measure the size of H. The rules in `LogRules` give

    log|f| ≤ constant + slope·v + bend·v² + outer_slope·w + outer_bend·w²,

and such a quadratic is called a *curve*. The law of v is known, so E exp(slope·v + bend·v²) has a bound in closed form.
Adding its logarithm to the constant leaves a curve in w alone, which is above the logarithm of the inner mean.

For example, take the mean of exp(G + H) over a standard normal H, beyond G = 10. With G = 10 + w and v = |H|, log f is
at most 10 + w + v. Since E exp(v) ≤ 2·exp(1/2), the logarithm of the inner mean is at most 10.5 + log(2) + w.

There is a rule for each kind of inner mean: over a list, over Poisson counts, over a finite range, and over a normal
law. If the range of the inner variable y ends at 0, f may be singular there. A curve then has a further term
pole·max(0, -log|y|), which allows a factor |y|^-pole.

The formula is a graph, `source`, with a node for each operation, and the code calls f the `body`. For a node x and a
side of ±1, `upper(x, side)` is a curve above side·x, `log_upper(x, side)` is one above side·log|x|, and `size(x)` is
one above |x|. A curve's coefficients depend on the parameters, so they are nodes too, and `curves` does their
arithmetic. `curves.select(a, b, c)` is b where a > 0 and c elsewhere, and an infinite constant means no bound.
"""

import math
from functools import cache

from numerics.compiler.derivatives import along
from numerics.compiler.graph import Graph, Node
from numerics.quadrature.bounds.curves import BoundCurve, Curves
from numerics.quadrature.bounds.envelopes import Envelopes
from numerics.quadrature.bounds.log_rules import LogRules
from numerics.quadrature.bounds.rewriting import substituted

_COUNT_UNIT = 8
"""A count is measured in this many times (1 + its rate), which keeps its exponential moments small."""


class NestedEnvelopes(LogRules):
    """Bounds on the nodes of a graph that may contain inner means."""

    def log_of_integral(self, integral: Node) -> BoundCurve:
        return _log_of_inner_integral(self, integral)


class _Inside(NestedEnvelopes):
    """The bounds on the nodes within an inner mean, as curves in v and w. The node `distance` stands for v.

    `majorants` maps a node x to a formula in v that is at least |x|. That is how the inner variable is tied to v.
    """

    def __init__(self, outer: Envelopes, variable: Node, starts_at_0: bool) -> None:
        super().__init__(outer.source, outer.curves, outer.exact, outer.curves.zero)
        self._outer = outer
        self._variable = variable
        self._starts_at_0 = starts_at_0
        self.majorants: dict[Node, Node] = {}
        self.distance = self.source.apply("distance", variable)
        self.set_range(self.distance, self.curves.level(0), self.curves.line(self.curves.zero, self.curves.one))

    def _is_outside(self, node: Node) -> bool:
        """Whether a node does not depend on the inner variable."""
        return not self.source.free(node) & self.source.free(self._variable)

    def _seen_from_inside(self, curve: BoundCurve) -> BoundCurve:
        """An outer bound as a curve in w, which is the sum of the distances of all outer variables.

        Only one variable at a time can have a pole.
        """
        curves = self.curves
        inside = curves.flat(curve.constant)._replace(
            outer_slope=curves.largest(curve.slope, curve.outer_slope, curves.zero),
            outer_bend=curves.largest(curve.bend, curve.outer_bend, curves.zero),
        )
        if self._starts_at_0:
            return inside._replace(constant=curves.select(curve.pole, curves.infinity, curve.constant))
        return inside._replace(pole=curve.pole)

    def seen_from_outside(self, constant: Node, bound: BoundCurve) -> BoundCurve:
        """The curve that is left of a `bound` after the mean over v, where `constant` is the constant of the result.

        The outer integral calls its own distance v, so the terms in w become its slope and its bend.
        """
        curves = self.curves
        pole = curves.zero if self._starts_at_0 else bound.pole
        if not isinstance(self._outer, _Inside):
            return BoundCurve(constant, bound.outer_slope, bound.outer_bend, pole, curves.zero, curves.zero)
        # The outer integral is itself an inner one. Then w is the sum of its two distances, and (a + b)² ≤ 2a² + 2b².
        bend = curves.multiply(curves.number(2), curves.largest(bound.outer_bend, curves.zero))
        return BoundCurve(constant, bound.outer_slope, bend, pole, bound.outer_slope, bend)

    def _is_made_of_lines(self, node: Node) -> bool:
        if self._is_outside(node):
            return self._outer._is_line(node)
        # A node that is known by a majorant may have a bound on its logarithm alone.
        return self.majorants.get(node, self.distance) == self.distance and super()._is_made_of_lines(node)

    def _upper(self, node: Node, side: int) -> BoundCurve:
        if self._is_outside(node):
            return self._seen_from_inside(self._outer.upper(node, side))
        if node in self.majorants:
            is_excluded = side < 0 and self.source.is_nonnegative(node)
            return self.curves.level(0) if is_excluded else self.size(self.majorants[node])
        return super()._upper(node, side)

    def _log_upper(self, node: Node, side: int) -> BoundCurve:
        if self._is_outside(node):
            return self._seen_from_inside(self._outer.log_upper(node, side))
        if node in self.majorants and side > 0:
            return self.log_upper(self.majorants[node])
        return super()._log_upper(node, side)


def _log_of_inner_integral(outer: Envelopes, integral: Node) -> BoundCurve:
    """A curve above the logarithm of an inner mean's size, by the kind of the mean."""
    source = outer.source
    body, _, scale, variable, lower, upper = source.operations[integral].arguments
    kind = source.operations[scale].name  # a sum keeps its list or its rate in place of a scale
    # Each limit is 0 or ±1, or None if it is infinite.
    start = source.constant_of(lower)
    end = source.constant_of(upper)
    inside = _Inside(outer, variable, starts_at_0=kind not in ("table", "counts") and 0 in (start, end))
    if kind == "table":  # a mean over a list is at most its largest term
        bound = inside.log_upper(body)
        return inside.seen_from_outside(bound.constant, bound)
    if kind == "counts":
        return _over_counts(inside, body, variable, scale)
    if start is None and end is None:
        return _over_normal(inside, integral, 0, outer.log_upper(scale))
    side = 1 if start == 0 else -1
    if start is None or end is None:
        return _over_normal(inside, integral, side, outer.log_upper(scale))
    return _over_unit_range(inside, body, variable, side)


def _over_counts(inside: _Inside, body: Node, count: Node, rate: Node) -> BoundCurve:
    """The bound for a mean over Poisson counts.

    With c = `_COUNT_UNIT` and v = count/(c·(1 + rate)), E exp(r·v) is at most exp(exp(r/c) - 1).
    """
    source = inside.source
    curves = inside.curves
    unit = source.apply("multiply", source.number(_COUNT_UNIT), source.apply("add", source.one, rate))
    inside.majorants[count] = source.apply("multiply", unit, inside.distance)
    inside.set_range(count, curves.level(0), inside.upper(inside.majorants[count], 1))
    bound = inside.log_upper(body)
    slope = curves.multiply(curves.number(1 / _COUNT_UNIT), curves.largest(bound.slope, curves.zero))
    constant = curves.add(bound.constant, curves.apply("exp", slope), curves.number(-1))
    return inside.seen_from_outside(curves.select(bound.bend, curves.infinity, constant), bound)


def _over_unit_range(inside: _Inside, body: Node, variable: Node, side: int) -> BoundCurve:
    """The bound for an integral whose variable runs from 0 to `side`, which is ±1. The distance v plays no part."""
    curves = inside.curves
    inside.set_range(variable, curves.level(min(side, 0)), curves.level(max(side, 0)))
    _start_at_0(inside, variable, curves.level(0))
    bound = inside.log_upper(body)
    return inside.seen_from_outside(curves.add(bound.constant, _log_over_pole(curves, bound.pole)), bound)


def _over_normal(inside: _Inside, integral: Node, side: int, log_of_scale: BoundCurve) -> BoundCurve:
    """The bound for an inner integral ∫ factor(y)·φ(position(y)) dy, where φ is the standard normal density.

    For a plain normal mean the position is y. A mean over x ~ N(m, s²) may also be written as an integral over the prox
    y of x, and the position is then (x(y) - m)/s. Its slope is at least 1/scale. So with v = |position|, the integral
    is at most scale times a standard normal mean, and |y| is at most the `reach` scale·(v + |position(0)|).

    The range is the half line of the sign `side`, or the whole line if that is 0.
    """
    source = inside.source
    curves = inside.curves
    body, position, scale, variable, *_ = source.operations[integral].arguments
    weight = source.apply("phi", position)
    if not _has_factor(source, body, weight):
        return curves.level(math.inf)
    inside.set_log_upper(weight, 1, curves.level(0))
    reach = inside.distance
    if position != variable:
        at_zero = substituted(source, position, {variable: source.zero})
        reach = source.apply("multiply", scale, source.apply("add", reach, source.apply("abs", at_zero)))
        inside.majorants[position] = inside.distance
        inside.majorants |= _exponentials_in(source, position, variable, inside.distance)
    inside.majorants[variable] = reach
    if side:
        size = inside.size(reach)
        if side > 0:
            inside.set_range(variable, curves.level(0), size)
        else:
            inside.set_range(variable, curves.opposite(size), curves.level(0))
        _start_at_0(inside, variable, curves.positive_part(inside.log_upper(reach)))
    bound = inside.log_upper(body)
    rising = curves.positive_part(bound)
    mean = inside.seen_from_outside(_log_normal_mean(curves, bound.constant, rising.slope, rising.bend), bound)
    if not side or rising.pole == curves.zero:
        return curves.plus(mean, log_of_scale)
    # Where |y| < 1, the integrand is below the same bound times y^-pole, and the length of y counts in place of v's.
    near_0 = curves.flat(curves.add(_log_over_pole(curves, rising.pole), curves.one))
    return curves.plus(mean, curves.positive_part(log_of_scale), near_0)


def _log_normal_mean(curves: Curves, c: Node, r: Node, s: Node) -> Node:
    """At least log E exp(c + r·|G| + s·G²), for a standard normal G and r, s ≥ 0.

    That mean is at most 2·exp(c + r²/(2a))/√a, where the room a = 1 - 2s must be positive.
    """
    room = curves.subtract(curves.one, curves.add(s, s))
    safe = curves.largest(room, curves.number(1e-100))
    tilt = curves.apply("divide", curves.multiply(r, r), curves.add(safe, safe))
    spread = curves.negate(curves.apply("log", curves.apply("sqrt", safe)))
    total = curves.add(c, tilt, spread, curves.number(math.log(2)))
    return curves.select(room, total, curves.infinity)


def _start_at_0(inside: _Inside, variable: Node, log_of_reach: BoundCurve) -> None:
    """Bound the logarithm of a variable y that starts at 0.

    With t = max(0, -log|y|), which is the term of a curve's pole, log|y| lies between -t and max(0, log|y|) - t.
    """
    curves = inside.curves
    inside.set_log_upper(variable, -1, curves.level(0)._replace(pole=curves.one))
    inside.set_log_upper(variable, 1, log_of_reach._replace(pole=curves.number(-1)))


def _log_over_pole(curves: Curves, pole: Node) -> Node:
    """The logarithm of ∫ y^-pole dy from 0 to 1."""
    return curves.negate(curves.apply("log", curves.largest(curves.subtract(curves.one, pole), curves.zero)))


def _has_factor(source: Graph, body: Node, weight: Node) -> bool:
    """Whether each term of the body is a multiple of the weight."""

    @cache
    def has(node: Node) -> bool:
        name, arguments, _ = source.operations[node]
        if name in ("add", "subtract", "negate", "square"):
            return all(map(has, arguments))
        if name == "multiply":
            return any(map(has, arguments))
        if name == "divide":
            return has(arguments[0])
        return node == weight

    return has(body)


def _exponentials_in(source: Graph, position: Node, variable: Node, distance: Node) -> dict[Node, Node]:
    """Upper bounds, in the distance v = |position|, on the exponentials g that occur in a position.

    If the position is c·g + rest, then |g| ≤ (v + |rest|)/|c|. If it also contains 1/g, that is at most 1 wherever g is
    more than 1.
    """
    own = source.free(variable)
    make = source.apply
    nodes = source.needed_by([position])
    found = [n for n in nodes if source.free(n) & own and source.operations[n].name in ("exp", "expm1", "sinh")]
    exponents = [source.operations[node].arguments[0] for node in found]
    is_pair = len(found) == 2 and all(source.operations[node].name == "exp" for node in found)
    are_reciprocals = is_pair and exponents[0] == source.negate(exponents[1])
    if len(found) != 1 and not are_reciprocals:
        return {}
    # Each c is the position's derivative in one exponential, with all else held still. It must be constant.
    held = {node: source.zero for node in nodes if not source.free(node) & own or node in (variable, *found)}
    coefficients = [along(source, [position], held | {node: source.one})[position] for node in found]
    if any(source.free(coefficient) & own for coefficient in coefficients):
        return {}
    reach = make("add", distance, make("abs", substituted(source, position, dict.fromkeys(found, source.zero))))
    for coefficient in coefficients:
        reach = make("add", reach, make("abs", coefficient))
    majorants = {}
    for node, exponent, coefficient in zip(found, exponents, coefficients, strict=True):
        majorants[node] = make("divide", reach, coefficient)
        if source.operations[node].name == "sinh":  # cosh(x) is at most |sinh(x)| + 1
            majorants[make("cosh", exponent)] = majorants[node]
    return majorants
