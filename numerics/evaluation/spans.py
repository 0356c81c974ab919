"""A back end for compiled formulas whose numbers are *spans*: intervals with two exact ends.

The search for an optimum bounds a formula over wide ranges of a parameter. Arb's own intervals, the *balls*, are held
as midpoint ± radius, and a wide ball loses its nearer end: Arb takes 1 + exp(x) for x from 0 to 100 to reach below 0,
and cannot divide by it. A span keeps both ends. A monotone function is evaluated at each end, and any other function
on the ball round the span, so every result is still a proved enclosure. `SPANS` is the table of operations.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from flint import arb

from derive.terms.shapes import Shape
from numerics.compiler.emission import Primitives
from numerics.compiler.scheduling import Integrands
from numerics.compiler.shapes import shaped
from numerics.quadrature.proved import PROVED


@dataclass(frozen=True, slots=True)
class Span:
    """All the numbers between two exact ends. Both ends are nan where nothing is known."""

    lower: arb
    upper: arb

    @classmethod
    def around(cls, *balls: arb) -> "Span":
        """The least span that contains all the balls."""
        if not all(ball.is_finite() for ball in balls):
            return cls(arb.nan(), arb.nan())
        return cls(min(ball.lower() for ball in balls), max(ball.upper() for ball in balls))

    @property
    def ball(self) -> arb:
        return self.lower if self.lower == self.upper else self.lower.union(self.upper)

    @property
    def is_finite(self) -> bool:
        return bool(self.lower.is_finite() and self.upper.is_finite())

    @property
    def has_one_sign(self) -> bool:
        return bool(self.lower > 0 or self.upper < 0)

    def __neg__(self) -> "Span":
        return Span(-self.upper, -self.lower)

    def __add__(self, other: "Span") -> "Span":
        return Span.around(self.lower + other.lower, self.upper + other.upper)

    def __sub__(self, other: "Span") -> "Span":
        return self + -other

    def __mul__(self, other: "Span") -> "Span":
        return Span.around(*(a * b for a in (self.lower, self.upper) for b in (other.lower, other.upper)))

    def __truediv__(self, other: "Span") -> "Span":
        if not other.has_one_sign:
            return Span.around(arb.nan())
        return Span.around(*(a / b for a in (self.lower, self.upper) for b in (other.lower, other.upper)))

    def __abs__(self) -> "Span":
        if self.lower > 0:
            return self
        if self.upper < 0 or not self.is_finite:
            return -self
        return Span(arb(0), max(-self.lower, self.upper))

    def within(self, other: "Span") -> "Span":
        """The intersection of two enclosures of the same numbers."""
        if not (self.is_finite and other.is_finite):
            return self if self.is_finite else other
        return Span(max(self.lower, other.lower), min(self.upper, other.upper))


def _as_balls(arguments: Sequence[Any]) -> list[Any]:
    return [argument.ball if isinstance(argument, Span) else argument for argument in arguments]


def _on_balls(function: Callable[..., arb], *arguments: Any) -> Span:
    """Any function of spans, by way of the balls round them."""
    value = function(*_as_balls(arguments))
    return Span(value, value) if value.is_exact() else Span.around(value)  # a limit of integration may be infinite


def _monotone(function: Callable[..., arb], *arguments: Span) -> Span:
    """A function of spans that moves one way with all of its arguments."""
    return Span.around(function(*(x.lower for x in arguments)), function(*(x.upper for x in arguments)))


def _even(function: Callable[[arb], arb], x: Span) -> Span:
    """A function of a span that is even, and monotone in |x|."""
    return _monotone(function, abs(x))


def _power(base: Span, exponent: Span) -> Span:
    if not base.lower > 0:
        return _on_balls(PROVED["power"], base, exponent)
    return Span.around(*(a**b for a in (base.lower, base.upper) for b in (exponent.lower, exponent.upper)))


def _select(test: Span, if_positive: Span, otherwise: Span) -> Span:
    """The branch that the test's sign picks, or a span round both if the sign is not certain."""
    if test.lower > 0:
        return if_positive
    if test.upper <= 0:
        return otherwise
    ends = if_positive.lower, if_positive.upper, otherwise.lower, otherwise.upper
    return Span.around(*ends) if test.is_finite else test


def _means(kind: str, integrands: Integrands) -> Callable[..., list[Span]]:
    """Make the function that evaluates a group of integrals ("integrator") or of means over a list ("summer").

    It works on the balls round its spans.
    """
    on_balls = PROVED[kind](integrands)
    return lambda *inputs: [Span.around(mean) for mean in on_balls(*_as_balls(inputs))]


# `PROVED` is the table of the same operations on balls. A later entry here replaces an earlier one of the same name.
SPANS: Primitives = {
    **{name: partial(_on_balls, function) for name, function in PROVED.items()},
    **{name: partial(_monotone, PROVED[name]) for name in (*shaped(Shape.MONOTONE), "sqrt", "log1p", "clamp")},
    **{name: partial(_monotone, PROVED[name]) for name in ("max", "min", "step", "sign", "floor")},
    **{name: partial(_even, PROVED[name]) for name in ("square", "cosh", "phi")},
    **{kind: partial(_means, kind) for kind in ("integrator", "summer")},
    "precision": PROVED["precision"],
    "table": PROVED["table"],
    "divide": Span.__truediv__,
    "abs": abs,
    "power": _power,
    "select": _select,
    "spike": lambda x: Span.around(arb(0) if x.has_one_sign else arb.nan()),  # the derivative of a jump at 0
}
