"""Finds the rows of a table that are totals, subtotals, means or deviations of other rows, so that they are left out.

The commands `fit` and `predict` read a user's table, in which each row should be one sample. Spreadsheets often have
summary rows too. A total that is fitted as a sample ruins the regression, while a sample that is dropped as a total is
lost. So a row is dropped only if its numbers equal statistics of other rows, column by column and up to rounding, and
that is unlikely to be an accident.

`chance_of_row` measures the evidence. Its result, the *chance*, is a rough probability that an ordinary sample would
agree as well by accident, and is inf if the row disagrees. As a rule, a row is a summary if that probability is below
`UNLIKELY`, which is 0.002. A *plain sum* is a cell that is its column's sum and lies far from all the terms, as no
sample does. If at least two of a row's cells, and at least half of them, are plain sums, the probability is taken as 0.
A *label* is a word such as "total" or "mean" in the row. It lowers the evidence that is needed, but is never enough
alone. For example:

    north    12   3.5
    south    15   4.1
    east     11   2.9
    overall  38  10.5    dropped, whatever its name: 38 and 10.5 are plain sums

A last row "total 19 2.6" would be kept, since its numbers are no statistics of the rows above.

In every function, `values` has a row for each row of the table and a column for each numeric column, with nan for no
number, and `labels` is True for each row that has a label. A `place` is a row's index, and `mark` is the decimal mark.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from numerics.data.cells import Cells, Grid, Mask, Numbers
from numerics.data.summary_chance import FEW_ROWS, UNLIKELY, agreement, chance_of_row, is_summary
from numerics.data.summary_labels import MOST_SUMMARIES, columns_of_words, summary_labels

_MOST_COLUMNS = 30
"""So many columns are evidence enough, and a wide table is then read as quickly as a narrow one."""
_LEAST_SUMMARISED = 2
_FEW_NEW_ROWS = 8
_SHARE_LOST_IN_ROUNDING = 0.01


class _Summarised(NamedTuple):
    """The rows that a run of summaries may be about. The run begins where they `end`."""

    values: Numbers
    end: int


def summary_rows(grid: Grid, numeric: Sequence[Cells], mark: str, *, keeps_means: bool) -> Mask:
    """A mask of the rows to drop: those whose numbers are sums, means or deviations of other rows.

    A row with no label is dropped only where spreadsheets put summaries: at the end of the table, as a first row of
    plain sums, or beside each group of a sorted table. Anywhere else it needs a label as well.

    `keeps_means` is set for a table of new inputs at which to predict, since a user may well ask for the prediction at
    the mean of the other rows. A row with no label is then dropped only at the end of the table, and only if it lies
    outside the range of the rows above, as a total does. If fewer than 8 rows would remain, a row is dropped only if it
    has a label, and also an empty cell or one outside the others' range. A few typed round numbers often add up by
    accident.
    """
    found = np.zeros(len(grid.rows), bool)
    if not numeric:
        return found
    numeric = numeric[-_MOST_COLUMNS:]
    values = np.column_stack([column.numbers(mark) for column in numeric])
    values[np.isinf(values)] = np.nan
    labels, recurring = summary_labels(grid, numeric, mark)

    # A summary beside each group of a sorted table, whatever the language of its label. The direction -1 reads the
    # table upwards, and so finds summaries that stand above their rows.
    if not keeps_means:
        for column in columns_of_words(grid):
            for direction in (1, -1):
                others = np.flatnonzero(~found)[::direction]
                found[others] = _subtotals(values[others], np.array(column.texts, object)[others], labels[others])

    # Labelled summaries, under the rows that they summarise and then above them.
    for direction in (1, -1):
        others = np.flatnonzero(~found)[::direction]
        found[others] = _labelled_blocks(values[others], labels[others], labels[others])
        if not keeps_means:
            others = np.flatnonzero(~found)[::direction]
            found[others] = _recurring_blocks(values[others], recurring[others], labels[others])

    # A first row of plain sums.
    others = np.flatnonzero(~found)
    if not keeps_means and len(others) > FEW_ROWS:
        upwards = values[others[:0:-1]]
        found[others[0]] = chance_of_row(values[others[0]], upwards, has_label=False, may_continue=True) == 0

    others = np.flatnonzero(~found)
    found[others] = _last_rows(values[others], labels[others], keeps_means=keeps_means)

    # A first or last row with a label, in which one count is a total and the rest are overall rates.
    others = np.flatnonzero(~found)
    if not keeps_means and len(others) > FEW_ROWS:
        for place in (others[0], others[-1]):
            if labels[place]:
                found[place] = _is_total_beside_rates(grid, values, place, others[others != place], mark)

    if keeps_means and found.any() and np.count_nonzero(~found) < _FEW_NEW_ROWS:
        is_unlike_a_sample = _lies_beyond(values, values[~found]) | np.isnan(values)
        found &= labels & is_unlike_a_sample.any(axis=1)
    return found


def _lies_beyond(values: Numbers, others: Numbers) -> Mask:
    """Which of the values lie outside the range that the `others` have in their column."""
    return np.asarray((values > np.fmax.reduce(others)) | (values < np.fmin.reduce(others)))


def _subtotals(values: Numbers, texts: NDArray[np.object_], labels: Mask) -> Mask:
    """The summaries under the groups of a table that is sorted by a column, whose `texts` are given.

    A group is a run of rows with one text, and its summary is the next row, whose text differs from both neighbours'.
    A spreadsheet puts one under every group. So each group must have its own, and there must be at least two.
    """
    found = np.zeros(len(values), bool)
    starts = np.flatnonzero(np.append(True, texts[1:] != texts[:-1]))
    lengths = np.diff(starts, append=len(texts))
    groups = np.flatnonzero(lengths >= _LEAST_SUMMARISED)
    if len(groups) < 2 or groups[-1] == len(starts) - 1 or (lengths[groups + 1] > 1).any():
        return found
    places = starts[groups + 1]
    chance = 1.0
    for start, place in zip(starts[groups].tolist(), places.tolist(), strict=True):
        own = chance_of_row(values[place], values[start:place], has_label=bool(labels[place]))
        if own == math.inf:
            return found
        chance *= own
    found[places] = chance < (UNLIKELY if labels[places].all() else UNLIKELY**2)
    return found


def _last_rows(values: Numbers, labels: Mask, *, keeps_means: bool) -> Mask:
    """The longest run at the end of the table whose rows are all summaries of the rows above it."""
    found = np.zeros(len(values), bool)
    for count in range(min(MOST_SUMMARIES, len(values) - _LEAST_SUMMARISED), 0, -1):
        above = values[:-count]
        last = np.arange(len(above), len(values))
        if all(is_summary(values[place], above, has_label=bool(labels[place])) for place in last):
            found[last] = True
            if keeps_means:
                found[last] = labels[last] | _lies_beyond(values[last], above).any(axis=1)
            break
    return found


def _labelled_blocks(values: Numbers, candidates: Mask, labels: Mask) -> Mask:
    """A mask of the blocks of consecutive summary rows, such as n, mean and standard error under a group of samples.

    The `candidates` are the rows whose words suggest a summary. A block of them counts if at least one of its rows is a
    sum, mean or deviation of earlier rows: of all the samples so far, or of the group since the last block. The
    candidates after that row belong to the block if they are statistics too, or if they end the table.
    """
    found = np.zeros(len(values), bool)
    start = 0
    misses = 0
    for place in np.flatnonzero(candidates).tolist():
        if found[place]:
            continue
        groups = _groups_before(place, values, candidates, found, start)
        matches = (each for each in groups if _summarises(values[place], each.values, has_label=labels[place]))
        match = next(matches, None)
        if match is None:
            misses += 1
            if misses > MOST_SUMMARIES:  # the labels are levels or remarks
                break
            continue
        ends_the_table = len(values) - place <= MOST_SUMMARIES and labels[place:].all()
        end = len(values) if ends_the_table else place + 1
        while end < len(values) and candidates[end] and is_summary(values[end], match.values, has_label=True):
            end += 1
        found[match.end : end] = True
        start = end
        misses = 0
    return found


def _recurring_blocks(values: Numbers, recurring: NDArray[np.object_], labels: Mask) -> Mask:
    """A mask of the summaries that stand under several groups and all have the same word, such as "average".

    `recurring` has each row's label if other rows have the same word, and otherwise "". Such a word may be just a level
    of a category, a few of whose rows agree with statistics by accident. So every row with the word must be a summary.
    """
    found = _labelled_blocks(values, (recurring != "") | labels, labels)
    blocks = np.count_nonzero(np.diff(found.astype(int), prepend=0) == 1)
    only_in_blocks = set(recurring[found]) - set(recurring[~found]) - {""}
    return found if blocks >= 2 and only_in_blocks else np.zeros(len(values), bool)


def _groups_before(place: int, values: Numbers, candidates: Mask, found: Mask, start: int) -> Iterator[_Summarised]:
    """What the candidate at `place` may summarise, for each row at which its run of candidates may begin.

    That is the group of rows since `start`, or else all the earlier samples, without the summaries already `found`.
    """
    for end in range(place, max(place - MOST_SUMMARIES, start - 1), -1):
        if not candidates[end : place + 1].all():
            return
        if end - start >= _LEAST_SUMMARISED:
            yield _Summarised(values[start:end], end)
        if start:
            yield _Summarised(values[:end][~found[:end]], end)


def _summarises(row: Numbers, group: Numbers, *, has_label: bool) -> bool:
    """Whether a row is unlikely to match the group's statistics by accident, or is a labelled, rounded total."""
    if chance_of_row(row, group, has_label=False) < UNLIKELY:
        return True
    return has_label and _is_rounded_total(row, group)


def _is_rounded_total(row: Numbers, terms: Numbers) -> bool:
    """Whether at least half of the cells are nearly sums, as in a published table whose entries were rounded."""
    if len(terms) < FEW_ROWS:
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        sums = np.nansum(terms, axis=0)
        are_whole = ~(terms % 1 > 0).any(axis=0)
        slack = np.maximum(_SHARE_LOST_IN_ROUNDING * np.abs(sums), np.where(are_whole, math.sqrt(len(terms)), 0))
        is_far = np.abs(row) > 2 * np.fmax.reduce(np.abs(terms)) + slack
        count = np.count_nonzero(is_far & (np.abs(row - sums) <= slack))
    return bool(count and 2 * count >= np.count_nonzero(~np.isnan(row)))


def _is_total_beside_rates(grid: Grid, values: Numbers, place: int, others: NDArray[np.intp], mark: str) -> bool:
    """Whether a row has the sum of some column, such as a count, and otherwise what could be overall rates.

    An overall rate is a weighted mean, so it lies among the other values. The count need not be a column in use.
    """
    is_beyond = _lies_beyond(values[place], values[others])
    if not all(_is_plain_sum(column, place, others) for column in values.T[is_beyond]):
        return False
    columns = [*values.T, *(column.numbers(mark) for column in grid.columns[:_MOST_COLUMNS])]
    return any(_is_plain_sum(column, place, others) for column in columns)


def _is_plain_sum(column: Numbers, place: int, others: NDArray[np.intp]) -> bool:
    terms = column[others]
    if not np.isfinite(column[place]):
        return False
    return agreement(float(column[place]), terms[np.isfinite(terms)], has_label=False).is_plain_sum
