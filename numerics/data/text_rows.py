"""Finds the rows of a table that are text and not samples: units, headings, footnotes and repeated headers.

`derive fit` and `derive predict` read tables as people keep them, and leave these rows out. Otherwise a line of units
would put a word into every column of numbers.

Such a row has no number in any numeric column. But neither has a sample whose measurements are all missing, so a row is
taken for text only if its words and its position in the table show that. For example:

    name    dose  effect
            mg    mmHg      text: words in numeric columns, directly under the header
    Ann     5     120
    Bob     n.d.  n.d.      a sample: "n.d." stands for a measurement that was not made
    name    dose  effect    text: the header again
    Cy      7     131
    From the first trial    text: a lone cell below the data, with more words than the cells above it

The `grid` is the table below its header, `numeric` has its columns of numbers, and `mark` is its decimal mark. A "word"
is a cell that is not a number, a date or a sign for a missing value, and `place` is a row's index.
"""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from numerics.data.cells import Cells, Grid, Mask
from numerics.data.spelling import is_word

_LINES_UNDER_A_HEADER = 2
"""A header may be followed by a line of units and a line that numbers the columns."""
_FEW_ROWS = 5
"""In a table that is no longer than this, a row of 1, 2, 3 is as likely to be a sample."""
_UNMEASURED = re.compile(
    r"[<>≤≥~].*|n[./]? ?[dq]\.?|b\.?d\.?l\.?|b?l?lo[dq]|trace|not \w+ed|below .*|undetermined|pending",
    re.IGNORECASE,
)
"""What a sample has in place of a number, such as "<5" or "n.d.". It is no unit and no remark."""


def rows_of_text(grid: Grid, numeric: Sequence[Cells], mark: str) -> Mask:
    """A mask of the rows that are a line of units, a repeated header, a heading or a footnote.

    It also marks a row that numbers the columns, if that is one of the first two under the header.
    """
    found = np.zeros(len(grid.rows), bool)
    for place in range(min(_LINES_UNDER_A_HEADER, len(grid.rows) - 1)):
        found[place] = _numbers_the_columns(grid, place)
    has_number = np.any([~np.isnan(column.numbers(mark)) for column in numeric], axis=0)
    if not has_number.any():
        return found
    has_word = np.any([column.is_word(mark) for column in numeric], axis=0)
    with_numbers = np.flatnonzero(has_number)
    for place in np.flatnonzero(~has_number).tolist():
        filled = [column for column in grid.columns if column.text(place)]
        is_header = all(column.text(place) == column.name for column in filled)
        is_short = len(filled) < len(grid.columns)
        is_below = place > with_numbers[-1]
        if any(_UNMEASURED.fullmatch(column.text(place)) for column in numeric):
            found[place] = is_header
        elif has_word[place]:
            is_remark = is_short and (is_below or len(filled) == 1 or filled[0].text(place).startswith("#"))
            is_under_header = place < min(with_numbers[0], _LINES_UNDER_A_HEADER)
            found[place] = is_header or is_remark or is_under_header
        elif is_below and is_short and len(filled) == 1:
            (column,) = filled
            is_footnote = _is_unlike_those_above(column, with_numbers, column.text(place))
            found[place] = is_footnote and not column.is_missing[place]
        elif place == 0 and len(filled) == 1 and not filled[0].name:
            # pandas prints the name of an index on a line of its own.
            found[place] = is_word(filled[0].text(place))
    return found


def _numbers_the_columns(grid: Grid, place: int) -> bool:
    """Whether a row is (1), (2), (3), as in a published table. A plain 1, 2, 3 must stand above a column of words."""
    texts = [column.text(place) for column in grid.columns if column.text(place)]
    numbers = range(1, len(texts) + 1)
    if len(texts) >= 2 and texts == [f"({number})" for number in numbers]:
        return True
    if len(texts) < 3 or len(grid.rows) <= _FEW_ROWS or texts != list(map(str, numbers)):
        return False
    return any(column.text(place) and all(map(is_word, column.texts[place + 1 :])) for column in grid.columns)


def _is_unlike_those_above(column: Cells, above: NDArray[np.intp], text: str) -> bool:
    """Whether a lone text is a footnote, and not the label or level of a sample whose numbers are missing.

    It is a footnote if it is a word in a column that has none in the rows `above`, or if it splits at spaces into more
    parts than any of those cells.
    """
    others = {column.texts[place] for place in above.tolist()} - {""}
    if is_word(text) and not any(map(is_word, others)):
        return True
    return len(text.split()) > max((len(other.split()) for other in others), default=0)
