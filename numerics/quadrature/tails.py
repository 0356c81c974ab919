"""Proved bounds on the tails of integrals against a Gaussian weight.

Beyond an edge, write the variable as edge ± scale·v with v ≥ 0. The position then moves outwards by at least v, and
each node of the integrand is bounded by size·exp(rate·v), perhaps times the weight.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from flint import arb

from derive.terms.balls import enclose
from derive.terms.functions import FUNCTIONS
from derive.terms.parser import filled
from numerics.compiler.arb_backend import PRIMITIVES
from numerics.compiler.graph import Node
from numerics.compiler.scheduling import Integrands


class Unbounded(Exception):
    """No rule bounds an operation."""


@dataclass(frozen=True)
class _Growth:
    """|value| ≤ size·exp(rate·v), times the weight if `weighted`; and `least` ≤ value ≤ `most` where they are known.

    If `line` is (a, b), the value is a + b·v. Each ball holds a number for which its claim is true.
    """

    size: arb
    rate: arb
    weighted: bool = False
    least: arb | None = None
    most: arb | None = None
    line: tuple[arb, arb] | None = None

    @classmethod
    def along(cls, start: arb, slope: arb) -> "_Growth":
        """1 and v are both at most exp(v)."""
        least, most = (start if slope >= 0 else None), (start if slope <= 0 else None)
        return cls(
            abs(start) + abs(slope), arb(0 if slope.is_zero() else 1), least=least, most=most, line=(start, slope)
        )

    @classmethod
    def between(cls, least: arb, most: arb) -> "_Growth":
        return cls(abs(least).max(abs(most)), arb(0), least=least, most=most)

    @property
    def constant(self) -> arb | None:
        return self.line[0] if self.line is not None and self.line[1].is_zero() else None

    @property
    def is_nonnegative(self) -> bool:
        return self.least is not None and bool(self.least >= 0)

    def times(self, factor: arb) -> "_Growth":
        if self.line is not None:
            return self.along(self.line[0] * factor, self.line[1] * factor)
        ends = (self.least, self.most) if factor >= 0 else (self.most, self.least) if factor <= 0 else (None, None)
        return _Growth(
            self.size * abs(factor), self.rate, self.weighted, *(e if e is None else e * factor for e in ends)
        )


def _add(a: _Growth, b: _Growth) -> _Growth:
    if a.line is not None and b.line is not None:
        return _Growth.along(a.line[0] + b.line[0], a.line[1] + b.line[1])
    ends = (None if x is None or y is None else x + y for x, y in ((a.least, b.least), (a.most, b.most)))
    return _Growth(a.size + b.size, a.rate.max(b.rate), a.weighted and b.weighted, *ends)  # the weight is below 1


def _multiply(a: _Growth, b: _Growth) -> _Growth:
    for one, other in ((a, b), (b, a)):
        if one.constant is not None:
            return other.times(one.constant)
    least = arb(0) if a.is_nonnegative and b.is_nonnegative else None
    if a.least is not None and b.least is not None and a.least > 0 and b.least > 0:
        least = a.least * b.least
    return _Growth(a.size * b.size, a.rate + b.rate, a.weighted or b.weighted, least)


def _positive_floor(a: _Growth) -> arb:
    if a.least is None or not a.least > 0:
        raise Unbounded
    return a.least


def _reciprocal(a: _Growth) -> _Growth:
    if a.constant is not None:
        return _Growth.along(1 / a.constant, arb(0))
    return _Growth.between(arb(0), 1 / _positive_floor(a))


def _exponential(a: _Growth) -> _Growth:
    if a.line is not None:
        return _Growth(a.line[0].exp(), a.line[1], least=arb(0))
    if a.most is None:
        raise Unbounded
    return _Growth.between(arb(0), a.most.exp())


def _power(a: _Growth, exponent: arb | None) -> _Growth:
    if exponent is None or not a.is_nonnegative:
        raise Unbounded
    if not exponent > 0:
        floor = _positive_floor(a)
        return _multiply(_Growth.between(arb(0), floor ** (exponent - 1)), a) if exponent < 1 else _power(a, None)
    floor = a.least**exponent if a.least is not None and a.least > 0 else arb(0)
    return _Growth((a.size + 1).upper() ** exponent, a.rate.max(0) * exponent, least=floor)


def _apply(name: str, arguments: Sequence[_Growth]) -> _Growth:
    if not arguments:  # an inner integral's variable
        raise Unbounded
    if name in FUNCTIONS and (bounds := FUNCTIONS[name].bounds):
        return _Growth.between(*(enclose(filled(bound)) for bound in bounds))
    a, b, one = arguments[0], arguments[-1], _Growth.along(arb(1), arb(0))
    match name:
        case "add" | "subtract":
            return _add(a, b if name == "add" else b.times(arb(-1)))
        case "negate":
            return a.times(arb(-1))
        case "multiply":
            return _multiply(a, b)
        case "square":
            floors = [end * end for end in (a.least, a.times(arb(-1)).least) if end is not None and end > 0]
            return replace(_multiply(a, a), least=[*floors, arb(0)][0], line=None)
        case "divide":
            return _multiply(a, _reciprocal(b))
        case "clamp":
            return a if a.is_nonnegative else replace(a, least=arb(0))
        case "exp" | "expm1":
            return _exponential(a) if name == "exp" else _add(_exponential(a), one.times(arb(-1)))
        case "sinh" | "cosh":
            return replace(
                _add(_exponential(a), _exponential(a.times(arb(-1)))),
                least=arb(1) if name == "cosh" else None,
                most=None,
            )
        case "softplus" | "hazard":  # each is between 0 and |x| + 1
            return _Growth(a.size + 1, a.rate.max(0), least=arb(0))
        case "log" | "log1p":  # |log x| ≤ x + 1/x
            x = a if name == "log" else _add(a, one)
            return _Growth(x.size + 1 / _positive_floor(x), x.rate.max(0))
        case "sqrt" | "power":
            return _power(a, arb(1) / 2 if name == "sqrt" else b.constant)
        case "moment":
            _, order, previous, before = arguments
            total = _add(_multiply(a, previous), _multiply(order, before))
            return _Growth(total.size, total.rate, least=arb(0))
    raise Unbounded


def tail_bounds(
    integrands: Integrands, given: Sequence[arb], scale: arb, edge: arb, side: int, position: arb
) -> list[arb]:
    """For each body, a ball that holds its integral beyond the edge; not finite if the edge is not yet far enough out.

    `position` encloses the position at the edge.
    """
    graph = integrands.graph
    known: dict[Node, _Growth] = {n: _Growth.along(v, arb(0)) for n, v in zip(integrands.given, given, strict=True)}
    known[integrands.variable] = _Growth.along(edge, side * scale)
    for node in integrands.varying:
        name, arguments, _ = graph.operations[node]
        if name == "phi" and arguments[0] == integrands.position:
            known[node] = _Growth(arb(1), arb(0), weighted=True, least=arb(0))
        elif node not in known:
            known[node] = _apply(name, [known[argument] for argument in arguments])
    growths = [known[body] for body in integrands.bodies]
    if not all(growth.weighted or growth.size.is_zero() for growth in growths):
        raise Unbounded
    # With γ the distance out, φ(γ + v) ≤ φ(γ) exp(-γ v).
    out = (side * position).lower()
    weight = PRIMITIVES["phi"](out) * scale
    bounds = ((g.size * weight / (out - g.rate)).abs_upper() if out > g.rate.max(0) else arb.pos_inf() for g in growths)
    return [arb(0, bound) for bound in bounds]
