"""Proved bounds on the tails of Gaussian integrals, for the results whose digits are certified.

Quadrature covers only a finite range, so a proof must add a bound on the two tails that are left out. The integrals are
those in an estimator's limiting equations. Most are means over x ~ N(m, s²) of a function of the prox z of a loss or a
penalty. The prox seldom has a formula, but its inverse x(z) has one, so the mean is written as

    ∫ factor(z)·φ(position(z)) dz,   with position(z) = (x(z) - m)/s.

φ is the standard normal density, and φ(position) is called the *weight*. The position rises with a slope of at least
1/`scale`, which is 1/s here. For a plain mean over a standard normal z, the position is z and the scale is 1.

Beyond the edge of the range, write z = edge ± scale·v with v ≥ 0. If the position at the edge is at the distance γ > 0
from 0, the weight is then at most φ(γ)·exp(-γ·v). The factor is bounded by size·exp(rate·v), one operation of its
formula at a time. So for γ > rate,

    |tail| ≤ scale·size·φ(γ)/(γ - rate).

For example, take z·φ(z) beyond the edge 10. There z = 10 + v ≤ 11·exp(v), so the size is 11 and the rate is 1. The
bound is 11·φ(10)/9, where the true tail is φ(10).

The code calls a whole integrand a *body*. Its numbers are *balls*, Arb's intervals. A comparison of balls is true only
if it is certain, so `not x > 0` is weaker than `x <= 0`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from flint import arb

from derive.terms.balls import enclose
from derive.terms.functions import FUNCTIONS
from derive.terms.parser import filled
from numerics.compiler.arb_backend import PRIMITIVES
from numerics.compiler.graph import Node
from numerics.compiler.scheduling import Integrands


class Unbounded(Exception):
    """No rule bounds an operation."""


class _LineInV(NamedTuple):
    """The function start + slope·v."""

    start: arb
    slope: arb


@dataclass(frozen=True)
class Growth:
    """What is known of one value for all v ≥ 0. Each ball contains a number for which its claim is true.

    |value| ≤ size·exp(rate·v), times each of the `weights`; and `least` ≤ value ≤ `most` where those are known. If
    there is a `line`, the value equals it. A weight is a node whose value is between 0 and 1.
    """

    size: arb
    rate: arb
    weights: frozenset[Node] = frozenset()
    least: arb | None = None
    most: arb | None = None
    line: _LineInV | None = None

    @classmethod
    def along(cls, start: arb, slope: arb) -> "Growth":
        """The growth of start + slope·v. Both 1 and v are at most exp(v)."""
        return cls(
            size=abs(start) + abs(slope),
            rate=arb(0 if slope.is_zero() else 1),
            least=start if slope >= 0 else None,
            most=start if slope <= 0 else None,
            line=_LineInV(start, slope),
        )

    @classmethod
    def between(cls, least: arb, most: arb) -> "Growth":
        return cls(abs(least).max(abs(most)), arb(0), least=least, most=most)

    @classmethod
    def of_weight(cls, node: Node) -> "Growth":
        return cls(arb(1), arb(0), frozenset([node]), least=arb(0))

    @property
    def constant(self) -> arb | None:
        """The value, if it does not depend on v."""
        if self.line is not None and self.line.slope.is_zero():
            return self.line.start
        return None

    @property
    def is_nonnegative(self) -> bool:
        return self.least is not None and bool(self.least >= 0)

    def times(self, factor: arb) -> "Growth":
        """The growth of the value times a constant."""
        if self.line is not None:
            return self.along(self.line.start * factor, self.line.slope * factor)
        scaled = Growth(self.size * abs(factor), self.rate, self.weights)
        from_least = None if self.least is None else self.least * factor
        from_most = None if self.most is None else self.most * factor
        if factor >= 0:
            return replace(scaled, least=from_least, most=from_most)
        if factor <= 0:
            return replace(scaled, least=from_most, most=from_least)
        return scaled


def _add(a: Growth, b: Growth) -> Growth:
    if a.line is not None and b.line is not None:
        return Growth.along(a.line.start + b.line.start, a.line.slope + b.line.slope)
    least = None if a.least is None or b.least is None else a.least + b.least
    most = None if a.most is None or b.most is None else a.most + b.most
    weights = a.weights & b.weights  # a weight is at most 1, so one term's may be dropped
    return Growth(a.size + b.size, a.rate.max(b.rate), weights, least, most)


def _multiply(a: Growth, b: Growth) -> Growth:
    for one, other in ((a, b), (b, a)):
        if one.constant is not None:
            return other.times(one.constant)
    least = arb(0) if a.is_nonnegative and b.is_nonnegative else None
    if a.least is not None and b.least is not None and a.least > 0 and b.least > 0:
        least = a.least * b.least
    return Growth(a.size * b.size, a.rate + b.rate, a.weights | b.weights, least)


def _square(a: Growth) -> Growth:
    least = arb(0)
    for floor in (a.least, a.times(arb(-1)).least):
        if floor is not None and floor > 0:
            least = floor * floor
            break
    return replace(_multiply(a, a), least=least, line=None)


def _positive_floor(a: Growth) -> arb:
    """A positive lower bound on the value, which the caller cannot do without."""
    if a.least is None or not a.least > 0:
        raise Unbounded
    return a.least


def _reciprocal(a: Growth) -> Growth:
    if a.constant is not None:
        return Growth.along(1 / a.constant, arb(0))
    return Growth.between(arb(0), 1 / _positive_floor(a))


def _exponential(a: Growth) -> Growth:
    if a.line is not None:
        return Growth(a.line.start.exp(), a.line.slope, least=arb(0))
    if a.most is None:
        raise Unbounded
    return Growth.between(arb(0), a.most.exp())


def _power(a: Growth, exponent: arb | None) -> Growth:
    """The growth of aᵉ, for a base that is not negative and a constant exponent e."""
    if exponent is None or not a.is_nonnegative:
        raise Unbounded
    if not exponent > 0:
        floor = _positive_floor(a)
        if not exponent < 1:
            raise Unbounded
        return _multiply(Growth.between(arb(0), floor ** (exponent - 1)), a)  # aᵉ = aᵉ⁻¹·a, and aᵉ⁻¹ falls with a
    floor = a.least**exponent if a.least is not None and a.least > 0 else arb(0)
    return Growth((a.size + 1).upper() ** exponent, a.rate.max(0) * exponent, least=floor)


def growth_of(name: str, arguments: Sequence[Growth]) -> Growth:
    """The growth of an operation's result, from that of its arguments."""
    growth = _growth_by_rule(name, arguments)
    if name in ("Phi", "hazard") and (least := arguments[0].least) is not None:  # each rises with its argument
        floor = PRIMITIVES[name](least.lower())
        if floor > 0:
            return replace(growth, least=floor)
    return growth


def _growth_by_rule(name: str, arguments: Sequence[Growth]) -> Growth:
    bounds = FUNCTIONS[name].bounds if name in FUNCTIONS else None
    if bounds:
        return Growth.between(*(enclose(filled(bound)) for bound in bounds))
    a = arguments[0]
    b = arguments[-1]
    one = Growth.along(arb(1), arb(0))
    match name:
        case "add":
            return _add(a, b)
        case "subtract":
            return _add(a, b.times(arb(-1)))
        case "negate":
            return a.times(arb(-1))
        case "multiply":
            return _multiply(a, b)
        case "square":
            return _square(a)
        case "divide":
            return _multiply(a, _reciprocal(b))
        case "clamp":  # cuts off a negative part that is only rounding
            return a if a.is_nonnegative else replace(a, least=arb(0))
        case "exp":
            return _exponential(a)
        case "expm1":
            return _add(_exponential(a), one.times(arb(-1)))
        case "sinh" | "cosh":  # each is at most exp(x) + exp(-x) in size
            both = _add(_exponential(a), _exponential(a.times(arb(-1))))
            return replace(both, least=arb(1) if name == "cosh" else None, most=None)
        case "softplus" | "hazard" | "omega":  # each is between 0 and |x| + 1
            return Growth(a.size + 1, a.rate.max(0), least=arb(0))
        case "log_omega":  # it is x - ω(x), for Wright's function ω
            return Growth(2 * a.size + 1, a.rate.max(0))
        case "log" | "log1p":  # |log x| ≤ x + 1/x
            x = a if name == "log" else _add(a, one)
            return Growth(x.size + 1 / _positive_floor(x), x.rate.max(0))
        case "sqrt":
            return _power(a, arb(1) / 2)
        case "power":
            return _power(a, b.constant)
        case "moment":  # a truncated normal moment, by its recurrence from the two before it
            _, order, previous, before = arguments
            total = _add(_multiply(a, previous), _multiply(order, before))
            return Growth(total.size, total.rate, least=arb(0))
    raise Unbounded


def tail_bounds(
    integrands: Integrands, given: Sequence[arb], scale: arb, edge: arb, side: int, position: arb
) -> list[arb]:
    """For each body, a ball round its integral beyond the edge. It is infinite if the edge is not far enough out.

    The `side` is -1 for the left tail and 1 for the right. `given` has the values of the bodies' other inputs, and
    `position` encloses the position at the edge.
    """
    graph = integrands.graph
    known: dict[Node, Growth] = {n: Growth.along(v, arb(0)) for n, v in zip(integrands.given, given, strict=True)}
    known[integrands.variable] = Growth.along(edge, side * scale)
    for node in integrands.varying:
        name, arguments, _ = graph.operations[node]
        if name == "phi" and arguments[0] == integrands.position:
            known[node] = Growth.of_weight(node)
        elif node not in known:
            known[node] = growth_of(name, [known[argument] for argument in arguments])
    growths = [known[body] for body in integrands.bodies]
    if not all(growth.weights or growth.size.is_zero() for growth in growths):
        raise Unbounded
    out = (side * position).lower()  # this is γ
    weight = PRIMITIVES["phi"](out) * scale
    tails = []
    for growth in growths:
        bound = arb.pos_inf()
        if out > growth.rate.max(0):
            bound = (growth.size * weight / (out - growth.rate)).abs_upper()
        tails.append(arb(0, bound))
    return tails
