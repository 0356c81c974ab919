"""A bound on an inner mean, as the outer variable moves.

The inner variable is measured by a distance v ≥ 0 whose law is known. The integrand's logarithm is bounded by a curve
in v and in the outer distance w, and the mean of its exponential over v leaves a curve in w.
"""

import math
from functools import cache

from numerics.compiler.derivatives import along
from numerics.compiler.graph import Graph, Node
from numerics.quadrature.bounds.curves import Curve, Curves
from numerics.quadrature.bounds.envelopes import Envelopes
from numerics.quadrature.bounds.rewriting import substituted

_COUNT_UNIT = 8


class NestedEnvelopes(Envelopes):
    """Bounds on the nodes of a graph that may hold inner means."""

    def log_of_integral(self, integral: Node) -> Curve:
        return _log_of_inner_integral(self, integral)


class _Inside(NestedEnvelopes):
    """Bounds within an inner mean. `majorants` has nodes that are at least as large as the ones they stand for."""

    def __init__(self, outer: Envelopes, variable: Node, starts_at_0: bool) -> None:
        super().__init__(outer.source, outer.curves, outer.exact, outer.curves.zero)
        self._outer = outer
        self._variable = variable
        self._starts_at_0 = starts_at_0
        self.majorants: dict[Node, Node] = {}
        self.distance = self.source.apply("distance", variable)
        self.set_range(self.distance, self.curves.level(0), self.curves.line(self.curves.zero, self.curves.one))

    def _is_outside(self, node: Node) -> bool:
        return not self.source.free(node) & self.source.free(self._variable)

    def _seen_from_inside(self, curve: Curve) -> Curve:
        """Here w is the sum of the distances of all outer variables. Only one variable at a time can have a pole."""
        curves = self.curves
        inside = curves.flat(curve.constant)._replace(
            outer_slope=curves.largest(curve.slope, curve.outer_slope, curves.zero),
            outer_bend=curves.largest(curve.bend, curve.outer_bend, curves.zero),
        )
        if self._starts_at_0:
            return inside._replace(constant=curves.select(curve.pole, curves.infinity, curve.constant))
        return inside._replace(pole=curve.pole)

    def seen_from_outside(self, constant: Node, bound: Curve) -> Curve:
        """What is left of a bound once the inner variable is averaged out, and has given this constant."""
        curves = self.curves
        pole = curves.zero if self._starts_at_0 else bound.pole
        if not isinstance(self._outer, _Inside):
            return Curve(constant, bound.outer_slope, bound.outer_bend, pole, curves.zero, curves.zero)
        bend = curves.multiply(curves.number(2), curves.largest(bound.outer_bend, curves.zero))
        return Curve(constant, bound.outer_slope, bend, pole, bound.outer_slope, bend)

    def _is_made_of_lines(self, node: Node) -> bool:
        """A node that is known by a majorant may have a bound on its logarithm alone."""
        if self._is_outside(node):
            return self._outer._is_line(node)
        return self.majorants.get(node, self.distance) == self.distance and super()._is_made_of_lines(node)

    def _upper(self, node: Node, side: int) -> Curve:
        if self._is_outside(node):
            return self._seen_from_inside(self._outer.upper(node, side))
        if node in self.majorants:
            is_excluded = side < 0 and self.source.is_nonnegative(node)
            return self.curves.level(0) if is_excluded else self.size(self.majorants[node])
        return super()._upper(node, side)

    def _log_upper(self, node: Node, side: int) -> Curve:
        if self._is_outside(node):
            return self._seen_from_inside(self._outer.log_upper(node, side))
        if node in self.majorants and side > 0:
            return self.log_upper(self.majorants[node])
        return super()._log_upper(node, side)


def _log_of_inner_integral(outer: Envelopes, integral: Node) -> Curve:
    source = outer.source
    body, _, scale, variable, lower, upper = source.operations[integral].arguments
    kind = source.operations[scale].name
    limits = source.constant_of(lower), source.constant_of(upper)
    inside = _Inside(outer, variable, starts_at_0=kind not in ("table", "counts") and 0 in limits)
    if kind == "table":
        bound = inside.log_upper(body)
        return inside.seen_from_outside(bound.constant, bound)
    if kind == "counts":
        return _over_counts(inside, body, variable, scale)
    if None not in limits:
        return _over_unit_range(inside, body, variable, 1 if limits[0] == 0 else -1)
    side = 0 if limits == (None, None) else 1 if limits[0] == 0 else -1
    return _over_normal(inside, integral, side, outer.log_upper(scale))


def _over_counts(inside: _Inside, body: Node, count: Node, rate: Node) -> Curve:
    """With v = count/(c·(1 + rate)), E exp(r·v) is at most exp(exp(r/c) - 1)."""
    source, curves = inside.source, inside.curves
    unit = source.apply("multiply", source.number(_COUNT_UNIT), source.apply("add", source.one, rate))
    inside.majorants[count] = source.apply("multiply", unit, inside.distance)
    inside.set_range(count, curves.level(0), inside.upper(inside.majorants[count], 1))
    bound = inside.log_upper(body)
    slope = curves.multiply(curves.number(1 / _COUNT_UNIT), curves.largest(bound.slope, curves.zero))
    constant = curves.add(bound.constant, curves.apply("exp", slope), curves.number(-1))
    return inside.seen_from_outside(curves.select(bound.bend, curves.infinity, constant), bound)


def _over_unit_range(inside: _Inside, body: Node, variable: Node, side: int) -> Curve:
    """Here v is 0, and the variable runs from 0 to side."""
    curves = inside.curves
    inside.set_range(variable, curves.level(min(side, 0)), curves.level(max(side, 0)))
    _start_at_0(inside, variable, curves.level(0))
    bound = inside.log_upper(body)
    return inside.seen_from_outside(curves.add(bound.constant, _log_over_pole(curves, bound.pole)), bound)


def _over_normal(inside: _Inside, integral: Node, side: int, log_of_scale: Curve) -> Curve:
    """Here v is the size of the position, whose slope is at least 1/scale. The variable has the sign `side`, if any."""
    source, curves = inside.source, inside.curves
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
        size, zero = inside.size(reach), curves.level(0)
        inside.set_range(variable, zero if side > 0 else curves.opposite(size), size if side > 0 else zero)
        _start_at_0(inside, variable, curves.positive_part(inside.log_upper(reach)))
    bound = inside.log_upper(body)
    rising = curves.positive_part(bound)
    # E exp(r·|G| + s·G²) is at most 2·exp(r²/(2a))/√a, where a = 1 - 2s must be positive.
    room = curves.subtract(curves.one, curves.add(rising.bend, rising.bend))
    safe = curves.largest(room, curves.number(1e-100))
    tilt = curves.apply("divide", curves.multiply(rising.slope, rising.slope), curves.add(safe, safe))
    spread = curves.negate(curves.apply("log", curves.apply("sqrt", safe)))
    constant = curves.add(bound.constant, tilt, spread, curves.number(math.log(2)))
    mean = inside.seen_from_outside(curves.select(room, constant, curves.infinity), bound)
    if not side or rising.pole == curves.zero:
        return curves.plus(mean, log_of_scale)
    # Where |y| < 1, the integrand is below the same bound times y^-pole, and the length of y counts in place of v's.
    near_0 = curves.flat(curves.add(_log_over_pole(curves, rising.pole), curves.one))
    return curves.plus(mean, curves.positive_part(log_of_scale), near_0)


def _start_at_0(inside: _Inside, variable: Node, log_of_reach: Curve) -> None:
    """With t = max(0, -log|y|), log|y| lies between -t and max(0, log|y|) - t."""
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
        if name in ("multiply", "divide"):
            return any(map(has, arguments if name == "multiply" else arguments[:1]))
        return node == weight

    return has(body)


def _exponentials_in(source: Graph, position: Node, variable: Node, distance: Node) -> dict[Node, Node]:
    """Majorants of the exponentials in a position, which hold however far the variable goes.

    If the position is c·g + rest, then |g| ≤ (v + |rest|)/|c|. If it also holds 1/g, that is at most 1 wherever g is
    more than 1.
    """
    own, make = source.free(variable), source.apply
    nodes = source.needed_by([position])
    found = [n for n in nodes if source.free(n) & own and source.operations[n].name in ("exp", "expm1", "sinh")]
    exponents = [source.operations[node].arguments[0] for node in found]
    is_pair = len(found) == 2 and all(source.operations[node].name == "exp" for node in found)
    if len(found) != 1 and not (is_pair and exponents[0] == source.negate(exponents[1])):
        return {}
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
