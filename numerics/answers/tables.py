"""The answers of a model at many points, as a `Table`. The functions `sweep` and `tabulate`, and the searches, use it.

The parameters' values are arrays that broadcast to one shape, and each entry of that shape is a row of the table. For
example, delta = [1, 2, 4] with mu = 1 gives three rows. This module reads the values and makes the blank rows.
`filling.py` then solves them: all together in float64 first, and at a higher precision only where that is not enough.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from derive.model import Model
from numerics.answers.filling import blank_rows, fill
from numerics.pieces.quantities import rows_with
from numerics.results.rows import Rows
from numerics.results.table import Table
from numerics.support.arguments import DEFAULT_DIGITS, Parameters, bind, check_digits
from numerics.support.float64 import FLOAT_DIGITS
from numerics.support.values import Values, common_shape, read_values


def table_of(
    model: Model,
    parameters: Parameters,
    digits: int | None,
    certify: bool = False,
    needed: Collection[str] | None = None,
) -> Table:
    """Solve the model at every point of the parameters. With no `digits`, the table's columns are floats.

    `needed` names the outputs that must have the digits, or is None for all. A point is undecided if one lacks them.
    """
    values = bind(model, parameters, read_values)
    return Table(_rows(values, digits, certify, needed, model), digits)


def search_table(
    model: Model, parameters: Parameters, needed: Collection[str], digits: int, in_float64_alone: bool
) -> Table:
    """A table of floats for a search. `in_float64_alone` leaves as nan a point that float64 cannot give the digits."""
    values = bind(model, parameters, read_values)
    rows = blank_rows(model, values, common_shape(values), digits, certify=False, needed=frozenset(needed))
    rows = replace(rows, is_scan=True)
    fill(rows, needs_tiny_values=False, in_float64_alone=in_float64_alone)
    return Table(rows, None)


def asked_digits(digits: int | None, certify: bool) -> int | None:
    """The digits of a table, or None if plain floats will do."""
    if digits is not None:
        return check_digits(digits)
    return DEFAULT_DIGITS if certify else None


def _rows(
    values: dict[str, Values], digits: int | None, certify: bool, needed: Collection[str] | None, model: Model
) -> Rows:
    """The solved rows. They can later add columns for formulas such as `1 - error`, which may solve the table again."""
    own = None if needed is None else frozenset(needed)
    rows = blank_rows(model, values, common_shape(values), digits or FLOAT_DIGITS, certify, own)
    fill(rows, needs_tiny_values=digits is not None)
    again = partial(_rows, values, digits, certify, None)
    return replace(rows, with_formulas=partial(rows_with, again, model))
