"""The subject of an approximation: a target function together with the box on which a network is to match it.

The network has one hidden layer: it is a polynomial plus a weighted sum of units such as max(a·x - t, 0). The commands
`network` and `barron` build such networks and bound their errors, and both need the target to have finite values.

The target is a formula or a Python function. A `Spectrum`, which is a formula with its Fourier measure, stands for that
formula. Networks are built on the cube [-1, 1]^d, so `Subject` presents the target as a function on the cube: as a
formula (`on_cube`) and as numbers (`values`). It also checks that the target is defined and bounded on the box, and
names a point where it is not. `read_subject` makes a subject from the arguments of the public functions.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np
from flint import arb
from mpmath import mpf
from sympy import Expr, Symbol

from derive.barron.box import CUBE, Box, read_box
from derive.barron.spectrum import Spectrum
from derive.barron.target import MAX_WRITTEN_OUT, Target, d, entry, read_target
from derive.errors import InputError
from derive.formulas.trees import constant_term, term_of
from derive.terms.algebra import Simplifier, connect, simplify
from derive.terms.balls import enclose
from derive.terms.existence import Existence
from derive.terms.precision import working_precision
from derive.terms.term import symbol
from derive.wording import first_few
from numerics.ridge.callables import values_of
from numerics.ridge.sup_norm import existence
from numerics.ridge.sup_norm.taylor_models import taylor_program
from numerics.ridge.targets import as_term, target_function
from numerics.support.arguments import whole_number
from numerics.support.decimals import significant
from numerics.support.exact import enclose_exact, exact_to_float, to_mpf
from numerics.support.float64 import Floats

Function: TypeAlias = Spectrum | Expr | str
Dimension: TypeAlias = int | str | Symbol | None

MAX_INPUTS = 1000
PYTHON_FUNCTION = "the Python function"

# A shorter side, relative to the size of its ends, would leave float64 too few digits to tell its points apart.
_SHORTEST_SIDE = 1e-9
# Ends and values stay below this, so that their squares and sums cannot overflow.
_LARGEST = 1e100


@dataclass(frozen=True, eq=False)
class Subject:
    """A target on a box.

    `source` is the formula or the Python function, in the box's own coordinates. `box` is None if the user asked for no
    box. That means the cube, and that the target's Fourier measure on all of space is to be used if it is known.
    """

    source: Target | Callable[..., Any]
    dimension: int
    box: Box | None

    def __str__(self) -> str:
        if self.is_formula:
            return str(self.source)
        return f"{PYTHON_FUNCTION} {getattr(self.source, '__name__', '')}".strip()

    @property
    def is_formula(self) -> bool:
        return isinstance(self.source, Target)

    @property
    def variables(self) -> list[str]:
        if isinstance(self.source, Target):
            return [variable.name for variable in self.source.variables]
        return [f"x{number + 1}" for number in range(self.dimension)]

    @property
    def formula(self) -> Target:
        if not isinstance(self.source, Target):
            raise InputError("nothing can be proved or derived about a Python function; pass the target as a formula")
        return self.source

    @cached_property
    def on_cube(self) -> Target:
        """The formula in the cube's coordinates."""
        return (self.box or CUBE).pulled_back(self.formula)

    @cached_property
    def domain(self) -> Floats | None:
        """The box as it is saved with a network, or None for the cube.

        Each row has a lower and an upper end, as decimals that are the exact ends or lie just inside them.
        """
        if self.box is None or self.box == CUBE:
            return None
        ends = np.array([[_decimal(lower, "up"), _decimal(upper, "down")] for lower, upper in self.box.sides])
        lengths = np.diff(ends).ravel()
        sizes = np.abs(ends).max(axis=1)
        if not ((sizes < _LARGEST) & (lengths > np.maximum(_SHORTEST_SIDE * sizes, 1 / _LARGEST))).all():
            raise InputError("a side of the domain is too short or too far out for floating point; shift or rescale it")
        return np.array(np.broadcast_to(ends, (self.dimension, 2)))

    @property
    def as_saved(self) -> "Subject":
        """This subject on the box that is saved with a network. Its ends are the decimals of `domain`."""
        if self.domain is None:
            return self
        return replace(self, box=read_box(self.domain.tolist()))

    def from_cube(self, points: Floats) -> Floats:
        """Points of the cube, in the box's coordinates."""
        if self.domain is None:
            return points
        return np.asarray((self.domain[:, 0] * (1 - points) + self.domain[:, 1] * (1 + points)) / 2)

    @cached_property
    def _function(self) -> Callable[[Floats], Floats]:
        function = self.source
        if isinstance(function, Target):
            return target_function(self.on_cube)
        return lambda points: values_of(function, self.from_cube(points))

    def values(self, points: Floats) -> Floats:
        """The target's value at each row of points of the cube. Raises `InputError` if one is not finite, or huge."""
        with np.errstate(all="ignore"):
            found = self._function(points)
            lost = ~np.isfinite(found)
            if self.is_formula and lost.any():
                # Rounding can push a square root's argument below 0 on a face of the cube, so those points move
                # slightly inwards.
                found[lost] = self._function(points[lost] * (1 - 1e-13))
        wild = ~(np.abs(found) < _LARGEST)
        if wild.any():
            place = _written(dict(zip(self.variables, self.from_cube(points[wild])[0], strict=True)))
            raise InputError(
                f"the target is {found[wild][0]:.3g} in floating point at {place}; change it or the domain"
            )
        return found

    def check(self) -> None:
        """Raises, with a point, if the target is found to be undefined or unbounded on the box."""
        if not (self.is_formula and self.is_shown_to_exist):
            # With no proof, at least try the centre and two opposite corners.
            self.values(np.outer([0.0, -1.0, 1.0], np.ones(self.dimension)))

    @cached_property
    def is_shown_to_exist(self) -> bool:
        """Whether the formula is proved to be defined on the whole box. Raises, with a point, if it is not defined."""
        target = self.formula
        box = self.box or CUBE
        # To write a target out is to expand its sum(...) and prod(...) over x[i]. The symbol x[i] is `entry`.
        is_written = self.dimension <= MAX_WRITTEN_OUT or not target.is_indexed
        explicit = target.written_out() if is_written else target
        term = term_of(explicit.expression)
        names = max(explicit.named, target.typed_coordinates, key=len)
        sides = {symbol(x.name): tuple(map(constant_term, box.side(axis))) for axis, x in enumerate(names)}
        # `hidden` holds conditions that simplification removed, as x/x needs x ≠ 0. One on x[i] applies to each
        # coordinate.
        hidden = (simplify(target.hidden, {symbol(entry.name): x}) for x in sides or [symbol(entry.name)])
        # All the conditions for the formula to be defined, such as x + 2 > 0 for log(x + 2).
        needs = connect("and", [Existence(Simplifier()).of(term), *hidden])
        all_sides: Any = sides | {symbol(entry.name): tuple(map(constant_term, box.side(0)))}
        is_shown, point, is_exact = existence.holds_on(needs, all_sides)
        if point is not None:
            place = _written({x.value: float(enclose(value)) for x, value in point.items()}) or "any point"
            if is_exact:
                cause = f"undefined at {place}"
            else:
                cause = f"undefined or unbounded at a point next to {place}"
            raise InputError(f"the target is {cause}; choose a --domain on which it exists, or change it there")
        if term.find("if"):
            self._refuse_growth(self.on_cube.written_out())
        return is_shown

    def _refuse_growth(self, target: Target) -> None:
        """Raise if a piecewise formula is unbounded, as "1/x if x > 0" is although it is defined everywhere.

        Bisection finds the tiny parts of the cube on which interval arithmetic gives no bound. The formula is then
        evaluated very near such a part, at about 2^-98 of a side, and further away, at 2^-40. It is taken to be
        unbounded if the near value is over twice the far one. This is a test with tuned constants, not a proof. A point
        is given by shares: fractions from 0 to 1 along each side.
        """
        program = taylor_program(*as_term(target.expression, target.named), [()], existing=True)

        def coordinate(share: Fraction) -> arb:
            return 2 * arb(share.numerator) / share.denominator - 1

        def is_bounded(part: existence.Shares) -> bool:
            (value,) = program(*(coordinate(lower).union(coordinate(upper)) for lower, upper in part))
            return bool(value.is_finite())

        def size_beside(part: existence.Shares, step: Fraction) -> arb:
            shares = (min(max(lower + step, Fraction(0)), Fraction(1)) for lower, _ in part)
            (value,) = program(*map(coordinate, shares))
            return abs(value)

        with working_precision(existence.BITS):
            for part in filter(None, existence.unsettled_parts(len(target.named), is_bounded)):
                for side in (-1, 1):
                    near = size_beside(part, side * 4 * existence.FINEST)
                    far = size_beside(part, side * Fraction(1, 2**40))
                    if near > 2 * far + 1e-6:
                        point = np.zeros(self.dimension)
                        point[: len(part)] = [round(2 * float(lower) - 1, 15) for lower, _ in part]
                        place = _written(dict(zip(map(str, target.named), self.from_cube(point), strict=False)))
                        raise InputError(f"the target is unbounded next to {place}; choose a --domain that avoids it")


def _written(point: Mapping[str, float]) -> str:
    """A point as text for a message. A coordinate that bisection left next to 0 is shown as 0."""
    shown = [f"{name} = {value if abs(value) > 1e-25 else 0:.12g}" for name, value in point.items()]
    return first_few(shown, 8)


def _decimal(end: Expr, direction: Any) -> float:
    """An end of the box as a float: exactly if it is a short decimal, or else rounded "up" or "down" to 15 digits."""
    if end.is_Rational:
        nearest = exact_to_float(end)
        if np.isfinite(nearest) and Fraction(repr(nearest)) == Fraction(end.p, end.q):
            return nearest
    middle: mpf = to_mpf(enclose_exact(end, 200))
    return float(significant(middle, 15, direction))


def target_of(function: Function, dimension: Dimension) -> Target:
    """The target of a formula or of a `Spectrum`."""
    if not isinstance(function, Spectrum):
        return read_target(function, dimension)
    if dimension is not None and str(dimension) != str(function.target.dimension):
        raise InputError(f"the spectrum has the dimension {function.target.dimension}; pass the dimension to spectrum")
    return function.target


def read_subject(
    function: Function | Callable[..., Any], dimension: Dimension, domain: Any = None, on_cube: bool = False
) -> Subject:
    """The subject that a user's arguments describe. A box with several sides may supply the dimension."""
    if domain is not None:
        box: Box | None = read_box(domain)
    else:
        box = CUBE if on_cube else None
    sides = len(box.sides) if box else 1
    if callable(function) and not isinstance(function, Expr):
        if dimension is None and sides == 1:
            raise InputError("a Python function needs its number of inputs; pass dimension=2, say")
        subject = Subject(function, whole_number("dimension", dimension or sides, 1, MAX_INPUTS), box or CUBE)
    else:
        if dimension is None and sides > 1 and isinstance(function, str | Expr) and _fits(function, sides):
            dimension = sides
        target = target_of(function, dimension)
        unset = target.parameters
        if not unset and target.dimension == d:
            unset = [d]
        if unset:
            raise InputError(f"this needs numbers; replace {', '.join(map(str, unset))} by a value")
        subject = _formula_on(target, box)
    if sides not in (1, subject.dimension):
        raise InputError(
            f"the domain has {sides} sides and the target {subject.dimension} inputs; give one side or one each"
        )
    return subject


def _fits(function: Expr | str, dimension: int) -> bool:
    """Whether the formula names no coordinate beyond that dimension."""
    return len(read_target(function, "d").named) <= dimension


@lru_cache(maxsize=16)
def _formula_on(target: Target, box: Box | None) -> Subject:
    """One shared `Subject` for each target and box, so that its cached properties are computed once."""
    return Subject(target, int(target.dimension), box)
