"""Reads the values that a parameter takes in a sweep: a number, a list, an array, or a range such as "0.5:8:31".

A sweep is solved in float64 for speed, but its results are promised for the exact values that the user gave, such as
1/3. So `Values` keeps both: an array of floats, and a source that gives the exact value at any position on request. A
range may have millions of points, so its exact values are computed only when they are asked for (`ranges.py`).
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy import Expr

from derive.errors import InputError, naming, quoted
from derive.formulas.printing import to_text
from derive.formulas.spelling import say_how_read
from derive.formulas.trees import proved_sign
from derive.formulas.values import exact_value
from derive.model import Variable
from derive.terms.precision import working_precision
from derive.wording import first_few
from numerics.support.arguments import check_domain
from numerics.support.exact import ball_of, exact_to_float
from numerics.support.float64 import LARGEST_PARAMETER, SMALLEST_PARAMETER, UNIT, Floats
from numerics.support.ranges import ExactRange
from numerics.support.slabs import Indices, Slab, own_positions
from numerics.support.workers import shielded

MAX_POINTS = 10_000_000

_MOST_AXES = 24
_MOST_REMEMBERED = 10_000  # exact values of one parameter
_MOST_LISTED = 8  # values in a message
_FORTY_DIGITS = Context(prec=40)
_OUTER_COMMA = re.compile(r",(?![^()]*\))")  # not one between a function's arguments


class _ExactValues(Protocol):
    """A list or a range of exact values."""

    def __getitem__(self, index: int, /) -> Expr: ...


@dataclass(frozen=True)
class Values:
    """The values of one parameter: an array of `floats`, and the `source` of their exact values in flattened order.

    If there is no source, the user gave floats, and each stands for its shortest decimal: 0.1 means 1/10.
    """

    floats: Floats
    source: _ExactValues | None = None
    picks: Indices | None = None
    """If these are only some of the source's values: the index there of each."""

    def exact(self, index: int) -> Expr:
        """The exact value at a position in the flattened array."""
        value = self._remembered.get(index)
        if value is None:
            if self.source is None:
                value = exact_value(float(self.floats.flat[index]))
            else:
                value = self.source[int(self.in_source(index))]
            if index < _MOST_REMEMBERED:
                self._remembered[index] = value
        return value

    @shielded
    def residues(self, indices: NDArray[np.intp]) -> Floats:
        """Each exact value at these positions minus its float, such as 1/10 - float(0.1).

        A difference is nan if it is not known to float64's 53 bits.
        """
        distinct, copies = np.unique(indices, return_inverse=True)
        floats = self.floats.ravel()[distinct].tolist()
        if self.source is None:
            return np.array([float(_FORTY_DIGITS.subtract(Decimal(repr(x)), Decimal(x))) for x in floats])[copies]
        with working_precision(256):
            gaps = [ball_of(self.exact(index)) - x for index, x in zip(distinct.tolist(), floats, strict=True)]
        return np.array([float(gap) if gap.rel_accuracy_bits() > 53 else np.nan for gap in gaps])[copies]

    @cached_property
    def _remembered(self) -> dict[int, Expr]:
        """The exact values that were already computed. A grid asks for the same few again and again."""
        return {}

    def along(self, axis: int, axes: int) -> "Values":
        """The same values laid along one axis of a grid that has so many `axes`."""
        return replace(self, floats=self.floats.reshape([-1 if k == axis else 1 for k in range(axes)]))

    def positions(self, shape: tuple[int, ...], points: Any) -> Any:
        """For one point or an array of points of a flattened grid of that shape, the position of its value."""
        return own_positions(self.floats.shape, shape, points)

    def in_source(self, positions: Any) -> Any:
        """The index in the source of the value at one position, or at each of an array of them."""
        return positions if self.picks is None else self.picks[positions]

    def picked(self, shape: tuple[int, ...], points: Indices) -> "Values":
        """The values at some points of a flattened grid of that shape."""
        if self.floats.size == 1:
            return replace(self, floats=self.floats.reshape(()))
        return self._at(self.positions(shape, points), (len(points),))

    def within(self, shape: tuple[int, ...], slab: Slab) -> "Values":
        """The values on a slab of a grid of that shape. They broadcast to the slab's shape."""
        own = tuple(map(min, self.floats.shape, slab.shape[len(shape) - self.floats.ndim :]))
        if own == self.floats.shape:
            return self
        first = self.positions(shape, slab.run.start)
        return self._at(np.arange(first, first + math.prod(own)), own)

    def _at(self, positions: Indices, own: tuple[int, ...]) -> "Values":
        """The values at some positions, in the shape `own`."""
        floats = self.floats.ravel()[positions].reshape(own)
        if self.source is None:
            return Values(floats)
        return Values(floats, self.source, self.in_source(positions))

    @property
    def is_a_range(self) -> bool:
        """Whether these are all the values of a range with different ends, so that they rise or fall strictly."""
        return isinstance(self.source, ExactRange) and self.picks is None and self.source.lower != self.source.upper

    def codes(self) -> Indices:
        """A whole number for each value in flattened order. Two are equal just where the exact values are."""
        if self.source is None:
            return np.unique(self.floats.ravel(), return_inverse=True)[1]
        if self.is_a_range:
            return np.arange(self.floats.size)
        seen: dict[Expr, int] = {}
        return np.array([seen.setdefault(self.exact(index), len(seen)) for index in range(self.floats.size)])

    @property
    def varies(self) -> bool:
        """Whether any two values differ. Exact values may, even if their floats do not."""
        if self.floats.size <= 1:
            return False
        if (self.floats != self.floats.flat[0]).any():
            return True
        if self.source is None:
            return False
        return any(self.exact(index) != self.exact(0) for index in range(self.floats.size))

    @cached_property
    def rounded(self) -> tuple[Floats, Floats]:
        """Return the floats, and a bound on each one's rounding error. The bound is 0 for a value such as 1/2.

        Both are nan for a value too large or too small for a solve in float64 to be trusted.
        """
        flat = self.floats.ravel()
        size = np.abs(flat)
        # A multiple of 1/1024 below 1e4 has at most 14 significant digits, so it is equal to its shortest decimal.
        is_exact = (size < 1e4) & (np.fmin(size, 1e4) * 1024 % 1 == 0)
        candidates = np.flatnonzero(is_exact)
        if isinstance(self.source, ExactRange) and self.source.has_short_decimals:
            is_exact[candidates] = self.source.may_end(self.in_source(candidates))
        elif self.source is not None:
            is_exact[candidates] = [self.exact(index) == sp.Rational(flat.item(index)) for index in candidates.tolist()]
        is_usable = is_exact | ((size > SMALLEST_PARAMETER) & (size < LARGEST_PARAMETER))
        bounds = np.where(is_exact, 0, UNIT * size)
        values, errors = np.where(is_usable, [flat, bounds], np.nan)
        return values.reshape(self.floats.shape), errors.reshape(self.floats.shape)


def read_values(parameter: Variable, given: Any) -> Values:
    """A value, an array, or the text `a,b,c`, `lo:hi:count` or `lo:hi:count:log`, checked against the domain."""
    with naming(parameter.name):
        values = as_values(given)
    if parameter.integer and isinstance(values.source, ExactRange):
        values = _as_whole_numbers(parameter.name, values)
    for index in _positions_to_check(parameter, values):
        check_domain(parameter, values.exact(int(index)))
    return values


def _positions_to_check(parameter: Variable, values: Values) -> Iterable[Any]:
    """The values that could be outside the domain. That is an interval, so mostly the extremes are enough."""
    flat = values.floats.ravel()
    if values.source is None:
        first_fraction = (flat % 1 != 0).argmax()
        return {flat.argmin(), flat.argmax(), first_fraction}
    if parameter.integer:
        return range(flat.size)
    if isinstance(values.source, ExactRange):
        return (0, flat.size - 1)
    # Several exact values may round to the least float, or to the greatest.
    is_inner = (flat > flat.min()) & (flat < flat.max())
    return np.flatnonzero(~is_inner)


def _as_whole_numbers(name: str, values: Values) -> Values:
    """A range rounded to distinct whole numbers, with a note to the user if that changes it."""
    if all(values.exact(index).is_Integer for index in range(values.floats.size)):
        return values
    whole = [sp.Integer(x) for x in dict.fromkeys(int(value) for value in np.floor(values.floats + 0.5))]
    listed = first_few(whole, _MOST_LISTED)
    say_how_read(f"{name} takes whole values, so its range is rounded to {listed}")
    return Values(np.array(whole, dtype=float), whole)


def as_values(given: Any) -> Values:
    """Values from anything that the user may give, not yet checked against a domain."""
    if isinstance(given, Values):
        return given
    if not isinstance(given, str):
        return _from_array(given)
    text = _without_brackets(given)
    if ":" in text:
        source = _parse_range(text)
        return Values(source.floats(), source)
    if not _OUTER_COMMA.search(text):
        return _from_array(text)
    if re.search("[0-9],0[0-9]", text):
        say_how_read(f"{quoted(text)} is read as a list; a comma marks neither thousands nor decimals")
    return _from_array(_OUTER_COMMA.split(text))


def _without_brackets(text: str) -> str:
    """What is inside [...] or {...}, if the text is so enclosed. MATLAB's [1 -2] is refused as ambiguous."""
    if not re.fullmatch(r"\s*(?:\[[^][]*\]|\{[^{}]*\})\s*", text):
        return text
    inside = text.strip()[1:-1]
    if re.search(r"[0-9.]\s+[-+][0-9.]", inside):
        raise InputError(f"{quoted(text)} may be a list or a sum; put commas between values")
    return inside


def _from_array(given: Any) -> Values:
    """Values from a single value, or a list or array of them. Plain floats and small integers need no exact source."""
    if isinstance(given, Sequence) and not isinstance(given, str):
        check_size(len(given))
    array = np.asarray(given) if hasattr(given, "dtype") else np.asarray(given, dtype=object)
    check_size(array.size)
    if np.ma.is_masked(given) or array.ndim > _MOST_AXES:
        raise InputError(f"pass a plain array with no masked entries and at most {_MOST_AXES} axes")
    if array.dtype == object and all(type(item) is float for item in array.flat):
        array = array.astype(np.float64)
    if array.dtype == np.float64 or (array.dtype.kind in "iu" and np.abs(array).max() < 2**53):
        if not np.isfinite(array).all():
            exact_value(array[~np.isfinite(array)].flat[0])  # raises the usual error for such a value
        return Values(array.astype(np.float64))
    exact = [exact_value(item) for item in array.flat]
    return Values(np.array([exact_to_float(value) for value in exact]).reshape(array.shape), exact)


def check_size(count: int) -> None:
    if not 0 < count <= MAX_POINTS:
        raise InputError(f"there are {Decimal(count):,} points; use from 1 to {MAX_POINTS:,}")


def common_shape(parameters: dict[str, Values]) -> tuple[int, ...]:
    """The shape to which all the parameters' arrays broadcast."""
    shapes = {name: values.floats.shape for name, values in parameters.items()}
    try:
        shape = np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items() if shape)
        raise InputError(f"the shapes do not broadcast: {listed}; for a grid, use tabulate") from None
    check_size(math.prod(shape))
    return shape


def typed_size(given: Any) -> int:
    """How many values the text of a range or a list has, without making them; 1 for anything else."""
    if not isinstance(given, str):
        return 1
    return _parse_range(given).count if ":" in given else len(_OUTER_COMMA.split(given))


def _as_steps(text: str, first: Expr, second: Expr, third: Expr) -> ExactRange | None:
    """The range first:second:third read as MATLAB's start:step:stop, if it cannot be lo:hi:count; otherwise None.

    If it can be both, and looks as if steps were meant, a note says that it is read as lo:hi:count.

    So 0:0.25:1 is read in steps, since a count of 1 cannot have two ends. 1:0.5:3 is read as three values from 1 down
    to 0.5, with the note.
    """
    if second == 0 or not all(number.is_Rational for number in (first, second, third)):
        return None
    steps = (third - first) / second
    if steps < 1:
        return None
    count = int(steps) + 1
    last = first + int(steps) * second
    may_be_a_count = third.is_Integer and (third > 1 or (third == 1 and first == second))
    if not may_be_a_count:
        check_size(count)
        say_how_read(f"{text} cannot be lo:hi:count, so it is read as start:step:stop")
        return ExactRange(first, last, count, geometric=False)
    lands_on_the_stop = steps.is_Integer and steps > 1 and not second.is_Integer
    if first >= second or lands_on_the_stop:
        same = f"{to_text(first)}:{to_text(last)}:{count}"
        say_how_read(f"{text} is read as lo:hi:count; if it is start:step:stop, write {same}")
    return None


def _parse_range(text: str) -> ExactRange:
    """Read lo:hi:count or lo:hi:count:log."""
    parts = [part.strip() for part in text.strip().removeprefix("[").removesuffix("]").split(":")]
    numbers = parts[:3]
    options = [part.lower() for part in parts[3:]]
    if len(parts) == 3:
        stepped = _as_steps(text, *map(exact_value, numbers))
        if stepped is not None:
            return stepped
    if len(numbers) < 3 or options not in ([], ["log"]) or not re.fullmatch("[0-9]{1,30}", numbers[-1]):
        raise InputError(f"{quoted(text)} is not a range; write lo:hi:count or lo:hi:count:log")
    lower, upper, count = numbers
    source = ExactRange(exact_value(lower), exact_value(upper), int(count), geometric=bool(options))
    check_size(source.count)
    if source.count == 1 and source.lower != source.upper:
        raise InputError(f"{quoted(text)} has two ends but one point; use a count of 2 or more")
    if source.geometric and not proved_sign(source.lower) == proved_sign(source.upper) == 1:
        raise InputError(f"{quoted(text)} is logarithmic; use positive ends")
    return source
