"""A convex function of one variable as numbers, in the form that outside solvers take."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import NORM
from derive.calculus.convex import Convex
from derive.calculus.piecewise import derivative_of
from derive.formulas.trees import put_in
from numerics.evaluation.lambdify import lambdify
from numerics.support.float64 import Floats

_HAIR = 1e-10


@dataclass(frozen=True)
class Stretch:
    """One piece of a function, entered at `start`. Going a length from `least` to `most` along it adds to the cost."""

    start: Any
    least: Any
    most: Any
    derivatives: tuple[Callable[[Floats], Floats], ...]
    walls: tuple[float, ...] = ()
    """The lengths, among `least` and `most`, at which the slope is infinite."""

    def cost(self, length: Floats, order: int = 0) -> Floats:
        return np.asarray(self.derivatives[order](self.start + length) + np.zeros(np.shape(length)))


@dataclass(frozen=True)
class Separable:
    """A convex function of `origin` plus one length for each stretch. At the optimum they fill in their order.

    `whole` gives its value, its slope, and its slope in the weights' norm. Each sample may have breakpoints of its own.
    """

    origin: Any
    stretches: tuple[Stretch, ...]
    breakpoints: tuple[Any, ...]
    whole: tuple[Callable[[Floats], Floats], ...]
    is_quadratic: bool
    is_differentiable: bool

    def snapped(self, values: Floats, unit: float) -> Floats:
        """A solver stops a hair from a kink, which would count as off it."""
        for point in self.breakpoints:
            values = np.where(np.abs(values - point) < 1e-9 * unit + 1e-6 * np.abs(values).max(), point, values)
        return values


def compile_convex(
    function: Convex, values: Mapping[Symbol, Expr], given: Sequence[Symbol]
) -> Callable[..., Separable]:
    """From the values of the `given` symbols to the function."""
    x, pieces = function.function.variable, function.function
    slope = partial(derivative_of, variable=x)

    def compiled(formula: Expr) -> Callable[..., Floats]:
        return lambdify(put_in(formula, values), [*given, x])

    points = list(map(compiled, pieces.breakpoints))
    parts = [None if f is sp.oo else list(map(compiled, (f, slope(f), slope(slope(f))))) for f in pieces.pieces]
    whole = [compiled(f.as_expression()) for f in (pieces, pieces.mapped(slope), pieces.mapped(lambda f: f.diff(NORM)))]
    smooth = not any(joint.is_kink for joint in function.joints)

    steep = [place for place, joint in enumerate(function.joints, 1) if joint.is_steep]

    def at(*own: Any) -> Separable:
        ends: list[Any] = [-np.inf, *(point(*own, 0.0) for point in points), np.inf]
        origin = ends[1] if points else 0.0
        if steep:
            ends = _short_of_steep_ends(function, ends)
            origin = _inside_domain(function, ends)
        stretches = []
        for place, (lower, upper, derivatives) in enumerate(zip(ends, ends[1:], parts, strict=False)):
            if derivatives is not None:
                start = np.clip(origin, lower, upper)
                walls = tuple(ends[end] - start for end in (place, place + 1) if end in steep)
                costs = tuple(partial(f, *own) for f in derivatives)
                stretches.append(Stretch(start, lower - start, upper - start, costs, walls))
        bound = tuple(partial(f, *own) for f in whole)
        return Separable(origin, tuple(stretches), tuple(ends[1:-1]), bound, function.is_quadratic, smooth)

    return at


def _short_of_steep_ends(function: Convex, ends: list[float]) -> list[float]:
    """The ends of the pieces, where those with an infinite slope are moved a hair into the domain."""
    moved = list(ends)
    for place, joint in enumerate(function.joints, 1):
        if joint.is_steep:
            inward = 1 if joint.left_slope is -sp.oo else -1
            moved[place] += inward * _HAIR * max(1.0, abs(ends[place]))
    return moved


def _inside_domain(function: Convex, ends: list[float]) -> float:
    """A point well inside the first finite piece."""
    place = next(place for place, piece in enumerate(function.function.pieces) if piece is not sp.oo)
    lower, upper = ends[place : place + 2]
    if np.isinf(lower):
        return upper - 1
    return lower + 1 if np.isinf(upper) else (lower + upper) / 2
