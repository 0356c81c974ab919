"""The box on which a target is approximated, and the change of coordinates that makes it the cube."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy import Expr

from derive.barron.target import Target, entry
from derive.errors import InputError, naming, quoted
from derive.formulas.printing import to_text
from derive.formulas.trees import is_positive, put_in
from derive.formulas.values import exact_value


@dataclass(frozen=True)
class Box:
    """Each side is a lower and an upper end. A single one stands for every coordinate."""

    sides: tuple[tuple[Expr, Expr], ...] = ((sp.S.NegativeOne, sp.S.One),)

    def side(self, axis: int) -> tuple[Expr, Expr]:
        return self.sides[min(axis, len(self.sides) - 1)]

    def from_cube(self, axis: int, coordinate: Expr) -> Expr:
        lower, upper = self.side(axis)
        return (lower + upper) / 2 + (upper - lower) / 2 * coordinate

    def pulled_back(self, target: Target) -> Target:
        """The function on the cube that takes the values which the target takes on this box."""
        if self == CUBE:
            return target
        target = target if len(self.sides) == 1 else target.written_out()
        values = {x: self.from_cube(axis, x) for axis, x in (*enumerate(target.named), (0, entry))}
        return Target(put_in(target.expression, values), target.dimension, target.named)

    def __str__(self) -> str:
        return ", ".join(f"{to_text(lower)}..{to_text(upper)}" for lower, upper in self.sides)


CUBE = Box()


def read_box(domain: Any) -> Box:
    """From "lo..hi,lo..hi", a pair of numbers, or a list of either."""
    if isinstance(domain, str):
        given: list[Any] = domain.split(",")
    else:
        given = list(domain) if isinstance(domain, Iterable) else [domain]
        is_pair = all(".." not in end if isinstance(end, str) else not isinstance(end, Iterable) for end in given)
        given = [given] if is_pair else given
    sides = []
    for side in given:
        ends = side.split("..") if isinstance(side, str) else list(side) if isinstance(side, Iterable) else []
        if len(ends) != 2 or any(isinstance(end, str) and end.startswith(".") for end in ends[1:]):
            raise InputError(f"the domain cannot be {quoted(domain)}; write lo..hi, or lo..hi,lo..hi for two sides")
        with naming("the domain"):
            lower, upper = (exact_value(end.strip() if isinstance(end, str) else end) for end in ends)
        if not is_positive(upper - lower):
            raise InputError(f"the side {to_text(lower)}..{to_text(upper)} is empty; put the lower end first")
        sides.append((lower, upper))
    return Box(tuple(sides))
