"""Tests whether a row of a table holds the sums, means or standard deviations of other rows, or is an ordinary sample.

A user's table of data may have rows of totals or means, which would ruin a regression if they were fitted as samples.
But a sample can also equal such a statistic by accident, above all where the numbers are few and round. So this module
estimates the probability of that accident, which the code calls the `chance`. It is a rough score, and no p-value.

A cell agrees with its column if it equals one of the column's statistics to within a tolerance, which is half a unit of
its last decimal. Its probability is then the larger of

    the fraction of the column's values within the tolerance of the cell,   4·tolerance/(the column's range).

A row's probability is the product over its cells, or inf if a cell disagrees. `summary_rows` drops a row whose
probability is below 0.002, or below 0.5 if the row has a *label*: a word such as "total" or "mean" in one of its cells.

For example, under the column 1, 4, 11, the cell 5.33 agrees with the mean, with the probability 4·0.005/10 = 0.002. A
row with two such cells is dropped.

The cell 16 would be the column's sum. It is also further from the median than the range is wide, as a sample hardly
ever is, and is then called a *plain sum*. If at least two of a row's numbers, and at least half of them, are plain
sums, its probability is taken as 0 whatever its other cells hold.
"""

import math
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from numerics.data.cells import Numbers

UNLIKELY = 2e-3
"""A row with no label is a summary if its chance is below this."""
FEW_ROWS = 5
"""One number that agrees with fewer rows than this shows nothing."""

_UNLIKELY_WITH_A_LABEL = 0.5
_SERIES = 5
"""How many of a column's last values show whether it is a series."""
_LARGEST = 1e150
"""The square of a larger number may overflow."""
_LOOKED_AT = 50
"""How many of a column's values show its last decimal place."""


class Agreement(NamedTuple):
    """How one cell agrees with the statistics of its column."""

    chance: float
    is_plain_sum: bool


_DISAGREES = Agreement(math.inf, is_plain_sum=False)


def is_summary(row: Numbers, above: Numbers, *, has_label: bool) -> bool:
    """Whether the row holds statistics of the rows `above`. With a label such as "mean", less evidence suffices."""
    if has_label:
        return chance_of_row(row, above, has_label=True) < _UNLIKELY_WITH_A_LABEL
    if np.count_nonzero(~np.isnan(row)) == 1 and len(above) < FEW_ROWS:
        return False
    return chance_of_row(row, above, has_label=False, may_continue=True) < UNLIKELY


def chance_of_row(row: Numbers, others: Numbers, *, has_label: bool, may_continue: bool = False) -> float:
    """Roughly how likely a sample is to agree as well with statistics of the others. It is inf if the row disagrees.

    A row of sums may hold other things too, such as a ratio of two sums or the next serial number.
    If the row `may_continue` a series, a cell that does so disagrees.
    """
    chances = []
    plain_sums = 0
    columns = np.flatnonzero(~np.isnan(row))
    for column in columns.tolist():
        value = float(row[column])
        values = others[:, column]
        values = values[~np.isnan(values)]
        cell = agreement(value, values, has_label=has_label)
        if may_continue and cell.chance < math.inf and _continues(values, value):
            cell = _DISAGREES
        chances.append(cell.chance)
        if cell.is_plain_sum:
            plain_sums += 1
        if 2 * chances.count(math.inf) > len(columns):
            return math.inf
    if plain_sums >= 2 and 2 * plain_sums >= len(columns):
        return 0.0
    if not chances or math.inf in chances:
        return math.inf
    return math.prod(chances)


def agreement(value: float, values: Numbers, *, has_label: bool) -> Agreement:
    """How a value agrees with the statistics of the `values` in its column."""
    if len(values) < 2 or max(np.abs(values).max(), abs(value)) > _LARGEST:
        return _DISAGREES
    rounding = _last_place(value) / 2 + 1e-12 * abs(value)
    # The terms may have been rounded after they were added, which moves their sum by about this drift.
    finest = min(map(_last_place, values[:_LOOKED_AT].tolist()))
    drift = finest * math.sqrt(len(values)) if finest < 1 else 0.0
    spread = float(np.ptp(values))
    is_sum = abs(value - values.sum()) <= rounding + drift
    if is_sum and abs(value - np.median(values)) > spread + rounding + drift:
        return Agreement(UNLIKELY / 2, is_plain_sum=True)

    gap = np.abs(_statistics(values, has_label=has_label) - value).min()
    if gap <= rounding or (has_label and gap <= rounding + drift / len(values)):
        tolerance = rounding
    elif is_sum:
        tolerance = rounding + drift
    else:
        return _DISAGREES
    share_of_values = float(np.mean(np.abs(values - value) <= tolerance))
    share_of_range = 4 * tolerance / spread if spread else 1.0
    return Agreement(min(max(share_of_values, share_of_range), 1.0), is_plain_sum=False)


def _statistics(values: Numbers, *, has_label: bool) -> Numbers:
    """What a summary may hold. A minimum or a median equals some sample's value, so those need a label."""
    statistics = [values.sum(), values.mean(), values.std(), values.std(ddof=1)]
    if has_label:
        quartiles = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
        standard_error = values.std(ddof=1) / math.sqrt(len(values))
        statistics += [*quartiles, np.ptp(values), values.var(ddof=1), len(values), standard_error]
    return np.array(statistics)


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
