"""Writes whole arrays of floats as decimal text. Each text is the one that `decimals.py` gives for that float alone.

A long table has a hundred million numbers, which is too many to write one at a time. Here they are scaled by a power of
ten in float64 and rounded to integers, the *figures*: 0.0123456 to three digits is 123.456, which is rounded to 123.
The scaling rounds too, so a value that it leaves next to a tie, such as 123.5, is *unsure*. That value is left to
`decimals.py`, as is one with more digits or a larger exponent than float64 can scale.

Numbers with the same sign, exponent and count of figures have their point and their zeros in the same places. So
`decimals.py` writes one *pattern* for each such group, such as 0.0###, and the figures are copied into it.
"""

from collections.abc import Callable
from decimal import Decimal
from functools import cache

import numpy as np
from mpmath import mpf
from numpy.typing import NDArray

from numerics.support.decimals import fixed, in_full, significant, with_exponent, with_places
from numerics.support.float64 import UNIT, Floats

Texts = NDArray[np.bytes_]
"""NumPy pads the shorter texts of an array with zero bytes."""

_Integers = NDArray[np.int64]

_MOST_FIGURES = 15
_MOST_EXPONENT = 280  # so that every power of ten that is needed is a normal float
_MOST_EXACT_POWER = 22  # 10²² is the last power of ten that is a float
_MARGIN = 8 * UNIT
"""A bound on a scaled value's relative error. The power and the product give a unit each, and the value at most two."""
_SLOT = "#"


@cache
def _powers_of_ten() -> Floats:
    """The float nearest to each power of ten, by its exponent. A negative exponent counts from the end."""
    reach = _MOST_EXPONENT + _MOST_FIGURES + 1
    return np.array([float(f"1e{exponent}") for exponent in (*range(reach), *range(-reach, 0))])


@cache
def _four_figures() -> NDArray[np.uint32]:
    """The texts 0000 to 9999, each as one word."""
    characters = np.arange(10_000)[:, None] // [1000, 100, 10, 1] % 10 + ord("0")
    return characters.astype(np.uint8).view(np.uint32).ravel()


def significant_texts(values: Floats, digits: int) -> Texts:
    """Each value to a number of significant digits, as by `significant`."""
    texts, is_sure = sure_texts(values, digits)
    return _mended(texts, ~is_sure, values, lambda value: significant(mpf(value, prec=53), digits))


def sure_texts(values: Floats, digits: int) -> tuple[Texts, NDArray[np.bool_]]:
    """The texts to so many significant digits, and which are sure. A sure one is also that of the adjacent floats."""
    if digits > _MOST_FIGURES:
        return np.zeros(len(values), "S1"), np.zeros(len(values), dtype=bool)
    scaled, exponents, is_in_range = _scaled(values, digits)
    figures, is_sure = _rounded(scaled)
    carries = figures == 10**digits  # as 9.996 does to three digits
    figures[carries] //= 10
    exponents[carries] += 1
    return _laid_out(values < 0, figures, digits, exponents, with_exponent), is_sure & is_in_range


def fixed_texts(values: Floats, places: int) -> Texts:
    """Each value to a number of decimal places, as by `fixed`."""
    texts = np.zeros(len(values), "S1")
    is_sure = np.zeros(len(values), dtype=bool)
    if places <= _MOST_EXPONENT:
        is_in_range = np.abs(values) < _powers_of_ten()[_MOST_FIGURES - 1 - places]
        figures, is_sure = _rounded(np.where(is_in_range, np.abs(values), 0) * _powers_of_ten()[places])
        is_sure &= is_in_range
        counts = 1 + np.searchsorted(10 ** np.arange(1, _MOST_FIGURES + 1), figures, side="right")
        is_negative = (values < 0) & (figures > 0)
        texts = _laid_out(is_negative, figures, counts, np.full(len(values), places), with_places)
    return _mended(texts, ~is_sure, values, lambda value: fixed(mpf(value, prec=53), places))


def shortest_texts(values: Floats) -> Texts:
    """The shortest decimal that rounds to each value, written as by `exact_decimal`."""
    scaled, exponents, is_in_range = _scaled(values, _MOST_FIGURES)
    figures = np.minimum(np.rint(scaled).astype(np.int64), 10**_MOST_FIGURES - 1)
    # One exact float over another is rounded correctly, so this shows whether the figures round to the value.
    places = _MOST_FIGURES - 1 - exponents
    is_sure = is_in_range & (places >= 0) & (places <= _MOST_EXACT_POWER)
    is_sure &= figures / _powers_of_ten()[places] == np.abs(values)
    counts = np.full(len(values), _MOST_FIGURES)
    for zeros in (8, 4, 2, 1):
        has_zeros = figures % 10**zeros == 0
        figures[has_zeros] //= 10**zeros
        counts[has_zeros] -= zeros
    return _mended(_laid_out(values < 0, figures, counts, exponents, in_full), ~is_sure, values, _shortest)


def _shortest(value: float) -> str:
    if value == 0:
        return "0"
    decimal = repr(value)
    figures = decimal.partition("e")[0].replace(".", "").strip("-0")
    sign = "-" if value < 0 else ""
    return in_full(sign + figures, Decimal(decimal).adjusted())


def replaced(texts: Texts, where: NDArray[np.bool_] | NDArray[np.intp], others: Texts) -> Texts:
    """The texts with `others` in some places. The array is widened if they need it, and otherwise changed in place."""
    if others.itemsize > texts.itemsize:
        texts = texts.astype(others.dtype)
    texts[where] = others
    return texts


def _mended(texts: Texts, is_unsure: NDArray[np.bool_], values: Floats, write: Callable[[float], str]) -> Texts:
    """The texts, with those that are unsure written one by one. A value that recurs, such as 0, is written once."""
    if not is_unsure.any():
        return texts
    distinct, copies = np.unique(values[is_unsure], return_inverse=True)
    return replaced(texts, is_unsure, np.array([write(value) for value in distinct.tolist()], "S")[copies])


def _scaled(values: Floats, digits: int) -> tuple[Floats, _Integers, NDArray[np.bool_]]:
    """The values' sizes scaled to have so many figures before the point, their exponents, and where that succeeded."""
    sizes = np.abs(values)
    is_in_range = (sizes > 10.0**-_MOST_EXPONENT) & (sizes < 10.0**_MOST_EXPONENT)
    sizes[~is_in_range] = 1
    exponents = np.floor(np.log10(sizes)).astype(np.int64)
    scaled = sizes * _powers_of_ten()[digits - 1 - exponents]
    # Next to a power of ten, the logarithm may have been rounded across a whole number.
    kept = np.clip(scaled, 10.0 ** (digits - 1), 10.0**digits)
    return kept, exponents, is_in_range & (kept == scaled)


def _rounded(scaled: Floats) -> tuple[_Integers, NDArray[np.bool_]]:
    """The nearest integers, and whether each is the nearest in spite of the error of the scaling."""
    nearest = np.rint(scaled)
    return nearest.astype(np.int64), np.abs(scaled - nearest) + _MARGIN * scaled < 0.5


def _laid_out(
    is_negative: NDArray[np.bool_],
    figures: _Integers,
    counts: _Integers | int,
    exponents: _Integers,
    write: Callable[[str, int], str],
) -> Texts:
    """The texts of numbers that have `counts` figures each. `write` takes signed figures and an exponent."""
    if not len(figures):
        return np.zeros(0, "S1")
    characters = _characters(figures, int(np.max(counts)))
    kinds = (((exponents - exponents.min()) * (_MOST_FIGURES + 1) + counts) * 2 + is_negative).astype(np.int16)
    order = np.argsort(kinds, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1)
    patterns = []
    for first, *_ in (group[:1] for group in groups):
        sign = "-" if is_negative[first] else ""
        count = counts if isinstance(counts, int) else counts[first]
        patterns.append(write(sign + _SLOT * int(count), int(exponents[first])).encode())
    texts = np.empty(len(figures), f"S{max(map(len, patterns))}")
    for group, pattern in zip(groups, patterns, strict=True):
        filled = np.full(len(group), pattern, texts.dtype)
        columns = filled.view(np.uint8).reshape(len(group), -1).T
        slots = [place for place, character in enumerate(pattern) if character == ord(_SLOT)]
        own = characters.take(group, axis=0).T
        for slot, figure in zip(slots, own[-len(slots) :], strict=True):
            columns[slot] = figure
        texts[group] = filled
    return texts


def _characters(figures: _Integers, count: int) -> NDArray[np.uint8]:
    """A row of characters for each integer, with at least `count` of them. Zeros fill it from the left."""
    words = np.empty((len(figures), (count + 3) // 4), np.uint32)
    for word in words.T[::-1]:
        higher = figures // 10_000
        word[:] = _four_figures().take(figures - 10_000 * higher)
        figures = higher
    return words.view(np.uint8)
