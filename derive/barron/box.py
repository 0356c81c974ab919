"""The box on which a target function is approximated, and the change of coordinates that makes it the cube.

The theory of approximation by networks with one hidden layer is stated on the cube [-1, 1]^d. The target is the formula
in x1, …, xd that a user wants such a network to match. A user's option `--domain` is read into a `Box`, and the target
is rewritten in coordinates that run from -1 to 1 along each side. For example, x² on the side 0..4 becomes (2 + 2x)² on
[-1, 1].
"""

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
    """A product of intervals. Each of `sides` is a lower and an upper end; a single side serves every coordinate."""

    sides: tuple[tuple[Expr, Expr], ...] = ((sp.S.NegativeOne, sp.S.One),)

    def side(self, axis: int) -> tuple[Expr, Expr]:
        return self.sides[min(axis, len(self.sides) - 1)]

    def from_cube(self, axis: int, coordinate: Expr) -> Expr:
        """The box's coordinate on that axis, as a formula in the cube's."""
        lower, upper = self.side(axis)
        return (lower + upper) / 2 + (upper - lower) / 2 * coordinate

    def pulled_back(self, target: Target) -> Target:
        """The function on the cube that takes the values which the target takes on this box."""
        if self == CUBE:
            return target
        if len(self.sides) > 1:  # the coordinates are scaled differently, so a sum over x[i] must be written out
            target = target.written_out()
        # `named` holds the symbols x1, x2, ..., and `entry` is the symbol x[i] inside a sum or a product.
        values = {x: self.from_cube(axis, x) for axis, x in (*enumerate(target.named), (0, entry))}
        return Target(put_in(target.expression, values), target.dimension, target.named)

    def __str__(self) -> str:
        return ", ".join(f"{to_text(lower)}..{to_text(upper)}" for lower, upper in self.sides)


CUBE = Box()


def read_box(domain: Any) -> Box:
    """The box that a user gave as "lo..hi,lo..hi", as a pair of numbers, or as a list of either."""
    sides = []
    for side in _listed_sides(domain):
        ends = _ends_of(side)
        # "0...1" might mean 0. to 1, or 0 to .1.
        is_ambiguous = any(isinstance(end, str) and end.startswith(".") for end in ends[1:])
        if len(ends) != 2 or is_ambiguous:
            raise InputError(f"the domain cannot be {quoted(domain)}; write lo..hi, or lo..hi,lo..hi for two sides")
        with naming("the domain"):
            lower, upper = (exact_value(end.strip() if isinstance(end, str) else end) for end in ends)
        if not is_positive(upper - lower):
            raise InputError(f"the side {to_text(lower)}..{to_text(upper)} is empty; put the lower end first")
        sides.append((lower, upper))
    return Box(tuple(sides))


def _listed_sides(domain: Any) -> list[Any]:
    """The domain as a list with one item for each side."""
    if isinstance(domain, str):
        return domain.split(",")
    items = list(domain) if isinstance(domain, Iterable) else [domain]
    if all(map(_is_single_end, items)):
        return [items]
    return items


def _is_single_end(item: Any) -> bool:
    if isinstance(item, str):
        return ".." not in item
    return not isinstance(item, Iterable)


def _ends_of(side: Any) -> list[Any]:
    if isinstance(side, str):
        return side.split("..")
    return list(side) if isinstance(side, Iterable) else []
