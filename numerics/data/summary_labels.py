"""Finds the rows of a table that carry a word such as "total" or "mean", and so may be summaries of other rows.

`derive fit` regresses one column of a user's table on the others, and a total that is fitted as a sample ruins the fit.
`summary_rows` drops a row if its numbers are statistics of other rows, such as their sums. It asks for less of such
evidence from a row that has a *label*, a word of that kind. This module only finds the labels, and drops nothing.

A label alone proves nothing, since "average" may be a level of a category. So labels are sorted by how they occur:

- In the column North, South, East, Total, the last row is *labelled*, since its word occurs once.
- In the column good, average, poor, average, the word "average" is only *recurring*. It may be a level, or may mark
  each group's summary.
- In the column Total protein, Total fat, Total sugar, every cell has such a word, so none counts as a label.

The `grid` is the table as it was read, and `mark` is its decimal mark, a point or a comma.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from numerics.data.cells import Cells, Grid, Mask
from numerics.data.spelling import is_value, text_of

MOST_SUMMARIES = 10
"""The longest run of summary rows, such as n, mean, deviation and the quartiles."""
_LABEL = re.compile(
    r"\b((sub|grand)?totals?|totale|sum|summe|somme|suma|gesamt|mean|average|avg|mittelwert|moyenne|median|"
    r"min|minimum|max|maximum|count|sd|std|stdev|deviation|variance)\b",
    re.IGNORECASE,
)
_WHOLE_LABEL = re.compile(
    r"n|var|range|iqr|q[13]|(25|50|75)%|s\.?[de]\.?(m\.?)?|(st|standard)[. ]*(dev|err|error)\.?|stddev|stderr|"
    r"%? ?(cv|rsd) ?\(?%?\)?|(\d\d ?% )?ci|mode|skew(ness)?|kurtosis|all|overall",
    re.IGNORECASE,
)
"""These are labels only if they are the whole cell, since "2024 Q1" names a sample."""


class SummaryLabels(NamedTuple):
    """The labels of a table's rows.

    `is_labelled` marks the rows with a word such as "total" that is not a usual level. `recurring` has, for each row,
    its word that other rows have too, or "". Such a word may be a level, or the label of each group's summary.
    """

    is_labelled: Mask
    recurring: NDArray[np.object_]


def summary_labels(grid: Grid, numeric: Sequence[Cells], mark: str) -> SummaryLabels:
    """The labels in all the columns, and in a pandas table's index. Any word in a `numeric` column is a label too."""
    is_labelled = np.any([column.is_word(mark) for column in numeric], axis=0)
    recurring = np.full(len(grid.rows), "", object)
    for column in columns_of_words(grid):
        own = _labels_in(column)
        is_labelled |= own.is_labelled
        recurring = np.where(own.recurring != "", own.recurring, recurring)
    return SummaryLabels(np.asarray(is_labelled), recurring)


def columns_of_words(grid: Grid) -> list[Cells]:
    """The columns that have a letter other than an exponent's e. A pandas table's index of names counts as a column."""
    columns = list(grid.columns)
    if grid.rows.dtype == object:
        columns.append(Cells("", np.array(list(map(text_of, grid.rows)), object), grid.rows))
    return [column for column in columns if any(map(str.isalpha, column.letters - {"e", "E"}))]


def _labels_in(column: Cells) -> SummaryLabels:
    """The labels in one column. An amount such as "30 min" is no label."""
    found = np.zeros(len(column.texts), bool)
    recurring = np.full(len(column.texts), "", object)
    places: dict[str, list[int]] = {}
    for place, text in enumerate(column.texts):
        places.setdefault(text, []).append(place)
    for text, own in places.items():
        is_label = _WHOLE_LABEL.fullmatch(text) or (_LABEL.search(text) and not is_value(text))
        if not is_label:
            continue
        # A repeated "total" still counts as a label, since each group may have one. But three in adjacent rows are
        # taken for a level of a category, as for both sexes together.
        if len(own) == 1 or ("total" in text.casefold() and not _has_run(own, 3)):
            found[own] = True
        else:
            recurring[own] = text
    if found.all() or _has_run(np.flatnonzero(found).tolist(), 2 * MOST_SUMMARIES):  # so many are names of samples
        found[:] = False
    return SummaryLabels(found, recurring)


def _has_run(places: Sequence[int], length: int) -> bool:
    """Whether these increasing row indices include `length` consecutive ones."""
    return any(last - first == length - 1 for first, last in zip(places, places[length - 1 :], strict=False))
