"""The rows of a table that are no samples: units, remarks, repeated headers, and sums or means of other rows."""

import math
import re
from collections.abc import Iterator, Sequence
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from numerics.data.cells import Cells, Grid, Mask, Numbers
from numerics.data.spelling import is_value, is_word

_MOST_SUMMARIES = 10
_MOST_COLUMNS = 30
_SERIES = 5
_LEAST_ABOVE, _LEAST_ABOVE_ONE_COLUMN = 2, 5
_LEAST_ABOVE_NEW_ROWS = 8
_UNLIKELY, _UNLIKELY_WITH_A_LABEL = 2e-3, 0.5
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
_UNMEASURED = re.compile(
    r"[<>≤≥~].*|n[./]? ?[dq]\.?|b\.?d\.?l\.?|b?l?lo[dq]|trace|not \w+ed|below .*|undetermined|pending",
    re.IGNORECASE,
)
"""What a sample has in place of a number, such as "<5" or "n.d.". It is no unit and no remark."""
_SHARE_LOST_IN_ROUNDING = 0.01


def rows_of_text(grid: Grid, numeric: Sequence[Cells], mark: str) -> Mask:
    """The rows with no number that are a line of units, a repeated header, a heading or a footnote.

    So is a line under the header, or under its units, that numbers the columns.
    """
    found = np.zeros(len(grid.rows), bool)
    for place in range(min(2, len(grid.rows) - 1)):
        found[place] = _numbers_the_columns(grid, place)
    has_number = np.any([~np.isnan(column.numbers(mark)) for column in numeric], axis=0)
    if not has_number.any():
        return found
    has_word = np.any([column.is_word(mark) for column in numeric], axis=0)
    with_numbers = np.flatnonzero(has_number)
    for place in np.flatnonzero(~has_number).tolist():
        cells = [(column, text) for column in grid.columns if (text := column.text(place))]
        is_short = len(cells) < len(grid.columns)
        is_below = place > with_numbers[-1]
        if any(_UNMEASURED.fullmatch(column.text(place)) for column in numeric):
            found[place] = all(text == column.name for column, text in cells)
        elif has_word[place]:
            is_header = all(text == column.name for column, text in cells)
            is_remark = is_short and (is_below or len(cells) == 1 or cells[0][1].startswith("#"))
            found[place] = is_header or is_remark or place < min(with_numbers[0], 2)
        elif is_below and is_short and len(cells) == 1:
            column, text = cells[0]
            found[place] = not column.is_missing[place] and _is_unlike_those_above(column, with_numbers, text)
    return found


def _numbers_the_columns(grid: Grid, place: int) -> bool:
    """Whether a row is (1), (2), (3), as in a published table. A plain 1, 2, 3 must stand above a column of words."""
    texts = [text for column in grid.columns if (text := column.text(place))]
    numbers = range(1, len(texts) + 1)
    if len(texts) >= 2 and texts == [f"({number})" for number in numbers]:
        return True
    if len(texts) < 3 or len(grid.rows) <= _LEAST_ABOVE_ONE_COLUMN or texts != list(map(str, numbers)):
        return False
    return any(column.text(place) and all(map(is_word, column.texts[place + 1 :])) for column in grid.columns)


def _is_unlike_those_above(column: Cells, above: NDArray[np.intp], text: str) -> bool:
    """Whether a lone text is a footnote, and not the label or level of a sample whose numbers are missing."""
    others = {column.texts[place] for place in above.tolist()} - {""}
    if is_word(text) and not any(map(is_word, others)):
        return True
    return len(text.split()) > max((len(other.split()) for other in others), default=0)


def summary_rows(grid: Grid, numeric: Sequence[Cells], mark: str, *, keeps_means: bool) -> Mask:
    """The rows whose numbers are sums, means or deviations of other rows. A label alone shows nothing.

    At the end of a table the numbers suffice, if they are unlikely to agree by chance. So they do for a first row
    of several sums. Any other summary needs a label as well. With `keeps_means`, so does a first row, and a row that
    lies among the others, since a prediction at the mean is a usual thing to ask for. So does any row of a short
    table, since a few typed round numbers often add up, and there a mean is kept even with a label.
    """
    found = np.zeros(len(grid.rows), bool)
    if not numeric:
        return found
    numeric = numeric[-_MOST_COLUMNS:]
    values = np.column_stack([column.numbers(mark) for column in numeric])
    values[np.isinf(values)] = np.nan
    labels, recurring = _labels(grid, numeric, mark)
    for direction in (1, -1):
        others = np.flatnonzero(~found)[::direction]
        found[others] = _labelled_blocks(values[others], labels[others], labels[others])
        if not keeps_means:
            others = np.flatnonzero(~found)[::direction]
            found[others] = _recurring_blocks(values[others], recurring[others], labels[others])
    others = np.flatnonzero(~found)
    if not keeps_means and len(others) > _LEAST_ABOVE_ONE_COLUMN:
        upwards = values[others[:0:-1]]
        found[others[0]] = _chance(values[others[0]], upwards, has_label=False, may_continue=True) == 0
    others = np.flatnonzero(~found)
    for count in range(min(_MOST_SUMMARIES, len(others) - _LEAST_ABOVE), 0, -1):
        above = values[others[:-count]]
        last = others[-count:]
        if all(_is_summary(values[place], above, has_label=bool(labels[place])) for place in last):
            is_beyond = (values[last] > np.fmax.reduce(above)) | (values[last] < np.fmin.reduce(above))
            found[last] = labels[last] | is_beyond.any(axis=1) | (not keeps_means)
            break
    others = np.flatnonzero(~found)
    if not keeps_means and len(others) > _LEAST_ABOVE_ONE_COLUMN:
        for place in (others[0], others[-1]):
            if labels[place]:
                found[place] = _is_total_beside_rates(grid, values, place, others[others != place], mark)
    if keeps_means and found.any() and np.count_nonzero(~found) < _LEAST_ABOVE_NEW_ROWS:
        is_beyond = (values > np.fmax.reduce(values[~found])) | (values < np.fmin.reduce(values[~found]))
        found &= labels & (is_beyond | np.isnan(values)).any(axis=1)
    return found


def _labelled_blocks(values: Numbers, candidates: Mask, labels: Mask) -> Mask:
    """The runs of candidates, such as n, mean and SEM, in which one row is a sum, mean or deviation of earlier rows.

    Those are all the samples so far, or the group since the last such run. The candidates that follow that row belong
    to the run if they are statistics too, or if they end the table.
    """
    found = np.zeros(len(values), bool)
    start = 0
    misses = 0
    for place in np.flatnonzero(candidates).tolist():
        if found[place]:
            continue
        summarised = (
            (first, group)
            for first in range(place, max(place - _MOST_SUMMARIES, start - 1), -1)
            if candidates[first : place + 1].all()
            for group in _groups(values, found, start, first)
            if _chance(values[place], group, has_label=False) < _UNLIKELY
            or (labels[place] and _is_rounded_total(values[place], group))
        )
        match = next(summarised, None)
        if match is None:
            misses += 1
            if misses > _MOST_SUMMARIES:  # the labels are levels or remarks
                break
            continue
        first, group = match
        ends_the_table = len(values) - place <= _MOST_SUMMARIES and labels[place:].all()
        end = len(values) if ends_the_table else place + 1
        while end < len(values) and candidates[end] and _is_summary(values[end], group, has_label=True):
            end += 1
        found[first:end] = True
        start = end
        misses = 0
    return found


def _recurring_blocks(values: Numbers, recurring: NDArray[np.object_], labels: Mask) -> Mask:
    """The summaries of groups. A few rows of a level such as "average" agree by chance, so all of some word must."""
    found = _labelled_blocks(values, (recurring != "") | labels, labels)
    blocks = np.count_nonzero(np.diff(found.astype(int), prepend=0) == 1)
    only_in_blocks = set(recurring[found]) - set(recurring[~found]) - {""}
    return found if blocks >= 2 and only_in_blocks else np.zeros(len(values), bool)


def _groups(values: Numbers, is_summary: Mask, start: int, end: int) -> Iterator[Numbers]:
    """The rows from `start` to `end`, and then all the samples before `end`."""
    if end - start >= _LEAST_ABOVE:
        yield values[start:end]
    if start:
        yield values[:end][~is_summary[:end]]


def _is_rounded_total(row: Numbers, terms: Numbers) -> bool:
    """Whether at least half of the cells are nearly sums, as in a published table whose entries were rounded."""
    if len(terms) < _LEAST_ABOVE_ONE_COLUMN:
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
    is_beyond = (values[place] > np.fmax.reduce(values[others])) | (values[place] < np.fmin.reduce(values[others]))
    if not all(_is_plain_sum(column, place, others) for column in values.T[is_beyond]):
        return False
    columns = [*values.T, *(column.numbers(mark) for column in grid.columns[:_MOST_COLUMNS])]
    return any(_is_plain_sum(column, place, others) for column in columns)


def _is_plain_sum(column: Numbers, place: int, others: NDArray[np.intp]) -> bool:
    terms = column[others]
    if not np.isfinite(column[place]):
        return False
    return _agreement(float(column[place]), terms[np.isfinite(terms)], has_label=False)[1]


def _labels(grid: Grid, numeric: Sequence[Cells], mark: str) -> tuple[Mask, NDArray[np.object_]]:
    """The rows that have a word such as "total" which is not a usual level, or any word among the numbers.

    The second array has each row's word that recurs, such as "average", which may be a level or each group's label.
    """
    found = np.any([column.is_word(mark) for column in numeric], axis=0)
    recurring = np.full(len(grid.rows), "", object)
    for column in grid.columns:
        if any(map(str.isalpha, column.letters - {"e", "E"})):
            is_label, words = _labels_in(column)
            found |= is_label
            recurring = np.where(words != "", words, recurring)
    return np.asarray(found), recurring


def _labels_in(column: Cells) -> tuple[Mask, NDArray[np.object_]]:
    """The two arrays of `_labels`, for one column. An amount such as "30 min" is no label."""
    found = np.zeros(len(column.texts), bool)
    recurring = np.full(len(column.texts), "", object)
    places: dict[str, list[int]] = {}
    for place, text in enumerate(column.texts):
        places.setdefault(text, []).append(place)
    for text, own in places.items():
        is_label = _WHOLE_LABEL.fullmatch(text) or (_LABEL.search(text) and not is_value(text))
        if not is_label:
            continue
        # A subtotal may stand above the grand total, but three in a row are a level, such as both sexes together.
        if len(own) == 1 or ("total" in text.casefold() and not _has_run(own, 3)):
            found[own] = True
        else:
            recurring[own] = text
    if found.all() or _has_run(np.flatnonzero(found).tolist(), 2 * _MOST_SUMMARIES):  # they name the samples
        found[:] = False
    return found, recurring


def _has_run(places: Sequence[int], length: int) -> bool:
    """Whether so many of these increasing places are adjacent."""
    return any(last - first == length - 1 for first, last in zip(places, places[length - 1 :], strict=False))


def _is_summary(row: Numbers, above: Numbers, *, has_label: bool) -> bool:
    if has_label:
        return _chance(row, above, has_label=True) < _UNLIKELY_WITH_A_LABEL
    if np.count_nonzero(~np.isnan(row)) == 1 and len(above) < _LEAST_ABOVE_ONE_COLUMN:
        return False
    return _chance(row, above, has_label=False, may_continue=True) < _UNLIKELY


def _chance(row: Numbers, others: Numbers, *, has_label: bool, may_continue: bool = False) -> float:
    """Roughly how likely a sample is to agree as well with statistics of the others. It is inf if the row disagrees.

    A row of sums may hold other things too, such as a ratio of two sums or the next serial number.
    If the row `may_continue` a series, a cell that does so disagrees.
    """
    chances = []
    sums = 0
    columns = np.flatnonzero(~np.isnan(row))
    for column in columns.tolist():
        values = others[:, column]
        values = values[~np.isnan(values)]
        chance, is_plainly_a_sum = _agreement(float(row[column]), values, has_label)
        if may_continue and chance < math.inf and _continues(values, float(row[column])):
            chance, is_plainly_a_sum = math.inf, False
        chances.append(chance)
        sums += is_plainly_a_sum
        if 2 * chances.count(math.inf) > len(columns):
            return math.inf
    if sums >= 2 and 2 * sums >= len(columns):
        return 0.0
    return math.inf if math.inf in chances or not chances else math.prod(chances)


def _agreement(value: float, values: Numbers, has_label: bool) -> tuple[float, bool]:
    """The chance for one cell, and whether it is a sum that lies far from all of its terms."""
    if len(values) < 2 or max(np.abs(values).max(), abs(value)) > 1e150:
        return math.inf, False
    rounding = _last_place(value) / 2 + 1e-12 * abs(value)
    # The terms may have been rounded after they were added.
    finest = min(map(_last_place, values[:50].tolist()))
    drift = finest * math.sqrt(len(values)) if finest < 1 else 0.0
    spread = float(np.ptp(values))
    gap_to_sum = abs(value - values.sum())
    if gap_to_sum <= rounding + drift and abs(value - np.median(values)) > spread + rounding + drift:
        return _UNLIKELY / 2, True
    statistics = [values.sum(), values.mean(), values.std(), values.std(ddof=1)]
    if has_label:
        statistics += [*np.quantile(values, [0, 0.25, 0.5, 0.75, 1]), spread, values.var(ddof=1), len(values)]
        statistics.append(values.std(ddof=1) / math.sqrt(len(values)))
    gap = np.abs(np.array(statistics) - value).min()
    if gap <= rounding or (has_label and gap <= rounding + drift / len(values)):
        tolerance = rounding
    elif gap_to_sum <= rounding + drift:
        tolerance = rounding + drift
    else:
        return math.inf, False
    share = float(np.mean(np.abs(values - value) <= tolerance))
    return min(max(share, 4 * tolerance / spread if spread else 1.0), 1.0), False


def _continues(values: Numbers, value: float) -> bool:
    """Whether a value is the next of a series of equal steps or ratios, such as 10, 20, 30, which looks like a sum."""
    series = np.append(values[-_SERIES:], value)
    steps = np.diff(series)
    if not steps.all():
        return False
    if np.allclose(steps, steps[0], rtol=1e-9, atol=0):
        return True
    series = np.trim_zeros(series, "f")  # a series of doses may begin with a control
    return len(series) > 2 and bool(np.allclose(series[1:] * series[0], series[:-1] * series[1], rtol=1e-2, atol=0))


def _last_place(value: float) -> float:
    """The unit of a number's last decimal, and at most 1."""
    exponent = Decimal(f"{value:.15g}").as_tuple().exponent
    return 10.0 ** min(int(exponent), 0)
