"""The inputs and responses for a fit, from a data file as people save it or from a pandas table.

The command `fit` regresses one column of the user's table, the response, on others by a neural network with one hidden
layer. That needs a matrix of numbers, whereas a real table may have text, dates and gaps.

`read_data` finds the rows that are samples and decides what each column is. It turns the input columns into variables,
which are the columns of that matrix: a category has one 0/1 variable for each level. Every row and column that is left
out is named in a note. A `Grid` is the table's cells, and a "place" is the position of a column in it, counted from 0.
The `mark` is the decimal mark, "." or ",", and a weight is a row's weight in the fit's loss.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from derive.errors import InputError, naming, quoted
from numerics.data import kinds
from numerics.data.cells import Cells, Grid, Numbers
from numerics.data.limits import check_size
from numerics.data.samples import complete_rows, decimal_mark_at, named_rows, only_samples
from numerics.data.sources import FOUND_IN_THE_FILE, Dialect, name_in_messages, read_grid
from numerics.data.spelling import listed
from numerics.data.variables import Column, Kind, variable_names


@dataclass(frozen=True)
class TrainingData:
    """The samples of a table as numbers. `points` has a column for each variable of the `columns`.

    A `response` that is a category has the place of each row's level in `responses`. `numbered` is the width of a file
    with no header. `decimal` is the decimal mark.
    """

    points: Numbers
    responses: Numbers
    weights: Numbers
    columns: list[Column]
    response: Column
    rows_left_out: int
    columns_left_out: list[str]
    numbered: int | None
    decimal: str
    notes: list[str]


def read_data(
    source: Any,
    response: str,
    inputs: Sequence[str] | None = None,
    *,
    weights: str | Numbers | None = None,
    categories: Sequence[str] = (),
    dialect: Dialect = FOUND_IN_THE_FILE,
) -> TrainingData:
    """The samples of a table. By default the inputs are all other columns of numbers or of few levels.

    `weights` names a column, or has a weight for each row of the table. `categories` names columns to be read as
    levels whatever they hold, and may include the response.
    """
    taken = [response, weights] if isinstance(weights, str) else [response]
    with naming(name_in_messages(source)):
        # The cells, and the place of each column that the caller named. `weighting` has one place or none.
        grid = read_grid(source, [*taken, *(inputs or ())], dialect, takes_all=inputs is None)
        target, *weighting = map(grid.position, taken)
        if weights is not None and not isinstance(weights, str):
            grid = _with_column_of_weights(grid, weights)
            weighting = [len(grid.columns) - 1]
        forced = set(grid.positions(categories))
        candidates = _candidates(grid, inputs, [target, *weighting])

        # The rows that are samples.
        mark = decimal_mark_at(grid, [*candidates, target, *weighting], dialect)
        samples, notes = only_samples(grid, [*candidates, target], mark, keeps_means=False)
        for place in weighting:
            samples, notes_on_weights = _without_weightless_rows(samples, place, mark)
            notes += notes_on_weights

        # The columns that are inputs.
        left_out = _no_inputs(samples, candidates, forced, mark) if inputs is None else {}
        chosen = [place for place in candidates if place not in left_out]
        names_left_out = [grid.columns[place].name or f"column {place + 1}" for place in left_out]
        notes += _notes_on_columns(names_left_out, list(left_out.values()))
        if not chosen:
            raise InputError(f"{quoted(response)} needs other columns as inputs, and there are none. {' '.join(notes)}")
        for place in chosen:
            grid.position(grid.columns[place].name)  # refuses a name that two columns share

        # The samples that are complete, and what each column holds in them.
        needed = [*chosen, target, *weighting]
        column_kinds = [_kind(samples, place, forced, mark) for place in [*chosen, target]]
        column_kinds += [Kind.NUMBER for _ in weighting]
        with_gaps = [samples.columns[place] for place in needed]
        is_complete, notes_on_gaps = complete_rows(with_gaps, column_kinds, mark, for_fit=True)
        notes += notes_on_gaps
        complete = samples.only(is_complete)
        cells = {place: complete.columns[place] for place in needed}
        described = {k: _described(cells[k], kind, mark) for k, kind in zip(needed, column_kinds, strict=True)}
        columns = [described[place] for place in chosen]
        check_size(len(complete.rows), len(variable_names(columns)))

        row_weights = np.ones(len(complete.rows))
        for place in weighting:
            row_weights = _weights(cells[place], mark)
        return TrainingData(
            points=np.hstack([kinds.values_of(cells[place], described[place], mark) for place in chosen]),
            responses=_responses(cells[target], described[target], mark),
            weights=row_weights,
            columns=columns,
            response=described[target],
            rows_left_out=len(grid.rows) - len(complete.rows),
            columns_left_out=names_left_out,
            numbered=None if grid.has_header else len(grid.columns),
            decimal=mark,
            notes=notes + _notes_on_reading(list(cells.values()), list(described.values()), len(chosen), mark),
        )


def _no_inputs(
    samples: Grid, candidates: Sequence[int], forced: Collection[int], mark: str
) -> dict[int, kinds.NoInput]:
    """The places of the columns that are not fit to be inputs, each with its reason. A `forced` category is fit."""
    reasons = {k: kinds.reason_to_leave_out(samples.columns, k, mark) for k in candidates if k not in forced}
    return {place: reason for place, reason in reasons.items() if reason is not None}


def _kind(samples: Grid, place: int, forced: Collection[int], mark: str) -> Kind:
    if place in forced:
        return Kind.CATEGORY
    return kinds.kind_of(samples.columns[place], mark)


def _with_column_of_weights(grid: Grid, weights: Numbers) -> Grid:
    if weights.shape != grid.rows.shape:
        raise InputError(f"there are {weights.size:,} weights for {len(grid.rows):,} rows; give one for each row")
    columns = [*grid.columns, Cells("sample_weight", weights, grid.rows)]
    return Grid(columns, grid.rows, grid.has_header, grid.separator, grid.notes)


def _without_weightless_rows(grid: Grid, place: int, mark: str) -> tuple[Grid, list[str]]:
    """The rows whose weight is not 0, and a note on the others, whose levels and gaps must not count."""
    cells = grid.columns[place]
    is_zero = (cells.numbers(mark) == 0) | np.array([text.casefold() == "false" for text in cells.texts])
    if is_zero.all():
        raise InputError("every weight is zero; give some rows a positive weight")
    if not is_zero.any():
        return grid, []
    return grid.only(~is_zero), [f"Left out for a weight of 0: {named_rows(grid.rows[is_zero])}."]


def _candidates(grid: Grid, inputs: Sequence[str] | None, taken: Sequence[int]) -> list[int]:
    """The places of the columns that may be inputs. `taken` has the place of the response, and then of any weights."""
    if len(set(taken)) < len(taken):
        raise InputError("the response cannot also be the weights; name another column")
    if inputs is None:
        return [place for place in range(len(grid.columns)) if place not in taken]
    places = list(dict.fromkeys(grid.positions(inputs)))
    if taken[0] in places:
        raise InputError(f"{quoted(grid.columns[taken[0]].name)} is the response; leave it out of the inputs")
    return places


def _described(cells: Cells, kind: Kind, mark: str) -> Column:
    if kind is Kind.NUMBER:
        return Column(cells.name, unit=max(cells.units(mark), default=""))
    return Column(cells.name, kind, kinds.levels_of(cells) if kind is Kind.CATEGORY else ())


def _responses(cells: Cells, column: Column, mark: str) -> Numbers:
    if column.kind is Kind.CATEGORY:
        return kinds.level_places(cells, column.levels)
    return kinds.values_of(cells, column, mark)[:, 0]


def _weights(cells: Cells, mark: str) -> Numbers:
    weights = kinds.values_of(cells, Column(cells.name), mark)[:, 0]
    if (weights < 0).any():
        raise InputError(f"{cells.describe(int((weights < 0).argmax()))}; use weights of at least 0")
    return weights


def _notes_on_columns(names: Sequence[str], reasons: Sequence[kinds.NoInput]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in zip(names, reasons, strict=True):
        by_reason.setdefault(reason, []).append(name)
    return [f"No input, as {reason}: {listed(own)}." for reason, own in by_reason.items()]


def _notes_on_reading(cells: Sequence[Cells], columns: Sequence[Column], input_count: int, mark: str) -> list[str]:
    """How the columns that are not plain numbers were read. The inputs come first among the columns."""
    numbers = []
    other_spellings = []
    for own, column in zip(cells, columns, strict=True):
        if column.kind is Kind.NUMBER:
            numbers.append(own)
        if column.levels:
            other_spellings += kinds.other_spellings(own, column.levels)
    serial_dates = [own.name for own in numbers if kinds.may_be_serial_dates(own, mark)]
    found = {
        "categories": [f"{each.name} ({len(each.levels)} levels)" for each in columns[:input_count] if each.levels],
        "a level in another spelling": other_spellings,
        "days from 1970": [column.name for column in columns if column.kind is Kind.DATE],
        "shares, so that 5% is 0.05": [own.name for own in numbers if "%" in own.units(mark)],
        "numbers, though they could be a spreadsheet's dates": serial_dates,
    }
    return [f"Read as {how}: {listed(names)}." for how, names in found.items() if names]
