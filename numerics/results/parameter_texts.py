"""Writes a parameter's exact values for the lines of a table, an array at a time.

Each text is the one that `exact_decimal` gives: a decimal that ends is written in full, and any other value is rounded.
In the range 0:1:7, for example, 1/2 is written 0.5 and 1/3 is written 0.333333. A range may have millions of values, so
their texts come from their floats wherever the floats decide them. The rest are written one by one.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from numerics.support.decimal_arrays import Texts, replaced, shortest_texts, sure_texts
from numerics.support.decimals import exact_decimal
from numerics.support.ranges import ExactRange
from numerics.support.slabs import Indices
from numerics.support.values import Values

_AT_ONCE = 2**16
"""The most values that are written together, and the most whose texts are kept."""
_OVERLAP = 100
"""Between two values of a range that look alike, all but a few that are written in full look the same too."""


def parameter_writer(values: Values, digits: int, count: int) -> Callable[[Indices], Texts]:
    """A function from positions among the first `count` values to their texts. A grid repeats its few values."""
    if count > _AT_ONCE:
        return partial(_texts, values, digits)
    return _texts(values, digits, np.arange(count)).take


def look_alike(values: Values, digits: int, count: int) -> bool:
    """Whether any two of the first `count` values differ, and yet are written the same."""
    if values.source is None:  # a float's decimal is always written in full
        return False
    if not values.is_a_range:
        distinct = set(map(values.exact, range(count)))
        return len({exact_decimal(value, digits) for value in distinct}) < len(distinct)
    for start in range(0, count, _AT_ONCE):
        texts = _texts(values, digits, np.arange(start, min(start + _AT_ONCE + _OVERLAP, count)))
        if len(set(texts.tolist())) < len(texts):
            return True
    return False


def _texts(values: Values, digits: int, positions: Indices) -> Texts:
    distinct, copies = np.unique(positions, return_inverse=True)
    floats = values.floats.ravel()[distinct]
    source = values.source
    if source is None:
        return shortest_texts(floats)[copies]
    texts, is_sure = sure_texts(floats, digits)
    if isinstance(source, ExactRange):
        may_end = source.may_end(values.in_source(distinct))
        if source.has_short_decimals:
            texts = replaced(texts, may_end, shortest_texts(floats[may_end]))
            is_sure |= may_end
        else:
            is_sure &= ~may_end
    else:
        is_sure[:] = False
    exact = [exact_decimal(values.exact(position), digits) for position in distinct[~is_sure].tolist()]
    return replaced(texts, ~is_sure, np.array(exact, "S"))[copies]
