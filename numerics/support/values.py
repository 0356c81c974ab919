"""Arrays of parameter values: floats for speed, with the exact values behind them on request."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import sympy as sp
from flint import arb
from numpy.typing import NDArray
from sympy import Expr

from derive.errors import InputError, naming, quoted
from derive.formulas.printing import to_text
from derive.formulas.special import exact_power
from derive.formulas.spelling import say_how_read
from derive.formulas.trees import proved_sign
from derive.formulas.values import exact_value
from derive.model import Variable
from derive.terms.precision import working_precision
from derive.wording import first_few
from numerics.support.arguments import check_domain
from numerics.support.exact import ball_of, exact_to_float
from numerics.support.float64 import LARGEST_PARAMETER, SMALLEST_PARAMETER, UNIT, Floats
from numerics.support.workers import shielded

MAX_POINTS = 10_000_000

_MOST_AXES, _MOST_REMEMBERED, _MOST_LISTED = 24, 10_000, 8
_EXACTLY = Context(prec=40)
_OUTER_COMMA = re.compile(r",(?![^()]*\))")


class _ExactValues(Protocol):
    def __getitem__(self, index: int, /) -> Expr: ...


@dataclass(frozen=True)
class _Range:
    lower: Expr
    upper: Expr
    count: int
    geometric: bool

    def __getitem__(self, index: int) -> Expr:
        share = sp.Rational(index, max(self.count - 1, 1))
        if share == 1:
            return self.upper
        if self.geometric:
            return self.lower * exact_power(self.upper / self.lower, share)
        return self.lower + (self.upper - self.lower) * share

    def floats(self) -> Floats:
        if not self.geometric and self.lower.is_Rational and self.upper.is_Rational:
            steps, scale = max(self.count - 1, 1), self.lower.q * self.upper.q
            lower, upper = int(self.lower * scale), int(self.upper * scale)
            if max(abs(lower), abs(upper), scale) * steps < 2**52:  # then only the division rounds
                return np.asarray((lower * steps + (upper - lower) * np.arange(self.count)) / (scale * steps))
        return self._in_balls()

    @shielded
    def _in_balls(self) -> Floats:
        with working_precision(128):
            first, last = (ball_of(end) for end in (self.lower, self.upper))
            shares = (arb(index) / max(self.count - 1, 1) for index in range(self.count))
            if self.geometric:
                growth = (last / first).log()
                balls = (first * (growth * share).exp() for share in shares)
            else:
                balls = (first * (1 - share) + last * share for share in shares)
            rounded = (
                float(ball) if ball.rel_accuracy_bits() > 64 else exact_to_float(self[index])
                for index, ball in enumerate(balls)
            )
            return np.fromiter(rounded, np.float64, self.count)


@dataclass(frozen=True)
class Values:
    """Without `source`, each float stands for its shortest decimal."""

    floats: Floats
    source: _ExactValues | None = None

    def exact(self, index: int) -> Expr:
        """The value at a position in the flattened array."""
        if (value := self._remembered.get(index)) is None:
            value = exact_value(float(self.floats.flat[index])) if self.source is None else self.source[index]
            if index < _MOST_REMEMBERED:
                self._remembered[index] = value
        return value

    @shielded
    def residues(self, indices: NDArray[np.intp]) -> Floats:
        """By how much the exact values at some positions exceed their floats; nan if that is not known to 50 bits."""
        distinct, copies = np.unique(indices, return_inverse=True)
        floats = self.floats.ravel()[distinct].tolist()
        if self.source is None:
            return np.array([float(_EXACTLY.subtract(Decimal(repr(x)), Decimal(x))) for x in floats])[copies]
        with working_precision(256):
            gaps = [ball_of(self.exact(index)) - x for index, x in zip(distinct.tolist(), floats, strict=True)]
        return np.array([float(gap) if gap.rel_accuracy_bits() > 53 else np.nan for gap in gaps])[copies]

    @cached_property
    def _remembered(self) -> dict[int, Expr]:
        """A grid asks for the same few values again and again."""
        return {}

    def along(self, axis: int, axes: int) -> "Values":
        return replace(self, floats=self.floats.reshape([-1 if k == axis else 1 for k in range(axes)]))

    def picked(self, shape: tuple[int, ...], indices: list[int]) -> "Values":
        """Its values at some points of a flattened grid of that shape."""
        if self.floats.size == 1:
            return replace(self, floats=self.floats.reshape(()))
        own = own_positions(self.floats.shape, shape).ravel()[indices]
        return Values(self.floats.ravel()[own], self.source and [self.source[index] for index in own.tolist()])

    @property
    def varies(self) -> bool:
        return self.floats.size > 1 and (
            bool((self.floats != self.floats.flat[0]).any())
            or any(self.exact(index) != self.exact(0) for index in range(self.floats.size if self.source else 0))
        )

    @cached_property
    def rounded(self) -> tuple[Floats, Floats]:
        """The floats and their errors, which are 0 for values like 1/2 and nan beyond float64's safe range."""
        flat = self.floats.ravel()
        size = np.abs(flat)
        is_exact = (size < 1e4) & (np.fmin(size, 1e4) * 1024 % 1 == 0)
        if self.source is not None:
            for index in np.flatnonzero(is_exact):
                is_exact[index] = self.source[int(index)] == sp.Rational(float(flat[index]))
        usable = is_exact | ((size > SMALLEST_PARAMETER) & (size < LARGEST_PARAMETER))
        values, errors = np.where(usable, [flat, np.where(is_exact, 0, UNIT * size)], np.nan)
        return values.reshape(self.floats.shape), errors.reshape(self.floats.shape)


def read_values(parameter: Variable, given: Any) -> Values:
    """A value, an array, or the text `a,b,c`, `lo:hi:count` or `lo:hi:count:log`, checked against the domain."""
    with naming(parameter.name):
        values = as_values(given)
    if parameter.integer and isinstance(values.source, _Range):
        values = _rounded(parameter.name, values)
    flat = values.floats.ravel()
    if parameter.integer and values.source is not None:
        suspects: Any = range(flat.size)
    elif isinstance(values.source, _Range):
        suspects = (0, flat.size - 1)
    elif values.source is None:
        suspects = {flat.argmin(), flat.argmax(), (flat % 1 != 0).argmax()}
    else:
        suspects = np.flatnonzero(~((flat > flat.min()) & (flat < flat.max())))
    for index in suspects:
        check_domain(parameter, values.exact(int(index)))
    return values


def _rounded(name: str, values: Values) -> Values:
    """A range of whole numbers."""
    if all(values.exact(index).is_Integer for index in range(values.floats.size)):
        return values
    whole = [sp.Integer(x) for x in dict.fromkeys(int(value) for value in np.floor(values.floats + 0.5))]
    listed = first_few(whole, _MOST_LISTED)
    say_how_read(f"{name} takes whole values, so its range is rounded to {listed}")
    return Values(np.array(whole, dtype=float), whole)


def as_values(given: Any) -> Values:
    if isinstance(given, Values):
        return given
    if isinstance(given, str) and (listed := re.fullmatch(r"\s*(?:\[([^][]*)\]|\{([^{}]*)\})\s*", given)):
        given = listed[1] or listed[2] or ""
        if re.search(r"[0-9.]\s+[-+][0-9.]", given):
            raise InputError(f"{quoted(listed[0])} may be a list or a sum; put commas between values")
    if isinstance(given, str) and ":" in given:
        return _range(given)
    if isinstance(given, str) and _OUTER_COMMA.search(given):
        if re.search("[0-9],0[0-9]", given):
            say_how_read(f"{quoted(given)} is read as a list; a comma marks neither thousands nor decimals")
        given = _OUTER_COMMA.split(given)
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
            exact_value(array[~np.isfinite(array)].flat[0])
        return Values(array.astype(np.float64))
    exact = [exact_value(item) for item in array.flat]
    return Values(np.array([exact_to_float(value) for value in exact]).reshape(array.shape), exact)


def check_size(count: int) -> None:
    if not 0 < count <= MAX_POINTS:
        raise InputError(f"there are {Decimal(count):,} points; use from 1 to {MAX_POINTS:,}")


def common_shape(parameters: dict[str, Values]) -> tuple[int, ...]:
    shapes = {name: values.floats.shape for name, values in parameters.items()}
    try:
        shape = np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items() if shape)
        raise InputError(f"the shapes do not broadcast: {listed}; for a grid, use tabulate") from None
    check_size(math.prod(shape))
    return shape


def own_positions(own: tuple[int, ...], grid: tuple[int, ...]) -> NDArray[np.intp]:
    """For each point of a grid, its position in a flattened array that is broadcast to the grid."""
    return np.broadcast_to(np.arange(math.prod(own)).reshape(own), grid)


def range_size(given: Any) -> int:
    """How many values a range has, without making them; 1 for anything else."""
    return _parse_range(given).count if isinstance(given, str) and ":" in given else 1


def _range(text: str) -> Values:
    source = _parse_range(text)
    return Values(source.floats(), source)


def _as_steps(text: str, first: Expr, second: Expr, third: Expr) -> _Range | None:
    """MATLAB's start:step:stop, if it cannot be lo:hi:count. If it can be both, a note says that it is the latter."""
    steps = (
        (third - first) / second if second != 0 and all(x.is_Rational for x in (first, second, third)) else sp.S.Zero
    )
    if not steps >= 1:
        return None
    if not (third.is_Integer and (third > 1 or (third == 1 and first == second))):
        check_size(int(steps) + 1)
        say_how_read(f"{text} cannot be lo:hi:count, so it is read as start:step:stop")
        return _Range(first, first + int(steps) * second, int(steps) + 1, geometric=False)
    if first >= second or (steps.is_Integer and steps > 1 and not second.is_Integer):
        same = f"{to_text(first)}:{to_text(first + int(steps) * second)}:{int(steps) + 1}"
        say_how_read(f"{text} is read as lo:hi:count; if it is start:step:stop, write {same}")
    return None


def _parse_range(text: str) -> _Range:
    parts = [part.strip() for part in text.strip().removeprefix("[").removesuffix("]").split(":")]
    parts[3:] = map(str.lower, parts[3:])
    if len(parts) == 3 and (stepped := _as_steps(text, *map(exact_value, parts))) is not None:
        return stepped
    if len(parts) < 3 or parts[3:] not in ([], ["log"]) or not re.fullmatch("[0-9]{1,30}", parts[2]):
        raise InputError(f"{quoted(text)} is not a range; write lo:hi:count or lo:hi:count:log")
    source = _Range(exact_value(parts[0]), exact_value(parts[1]), int(parts[2]), len(parts) == 4)
    check_size(source.count)
    if source.count == 1 and source.lower != source.upper:
        raise InputError(f"{quoted(text)} has two ends but one point; use a count of 2 or more")
    if source.geometric and not proved_sign(source.lower) == proved_sign(source.upper) == 1:
        raise InputError(f"{quoted(text)} is logarithmic; use positive ends")
    return source
