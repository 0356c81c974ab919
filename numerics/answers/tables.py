"""The answers of a model at many points, as a `Table`. `sweep`, `tabulate` and the searches all come here.

The parameters' values are arrays that broadcast to one shape. This module reads them and makes the blank rows, and
`filling.py` fills those in.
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

_ROUGH_DIGITS = 6


def table_of(
    model: Model,
    parameters: Parameters,
    digits: int | None,
    certify: bool = False,
    needed: Collection[str] | None = None,
) -> Table:
    """The table. With no `digits` it holds floats. A point is undecided only if a `needed` output lacks digits."""
    values = bind(model, parameters, read_values)
    return Table(_rows(values, digits, certify, needed, model), digits)


def rough_table(model: Model, parameters: Parameters, needed: Collection[str]) -> Table:
    """A quick table for a search, in which a point that float64 does not settle is left as nan."""
    values = bind(model, parameters, read_values)
    rows = blank_rows(model, values, common_shape(values), _ROUGH_DIGITS, certify=False, needed=frozenset(needed))
    fill(rows, needs_tiny_values=False, in_float64_alone=True)
    return Table(rows, None)


def asked_digits(digits: int | None, certify: bool) -> int | None:
    """The digits of a table, or None if plain floats will do."""
    if digits is not None:
        return check_digits(digits)
    return DEFAULT_DIGITS if certify else None


def _rows(
    values: dict[str, Values], digits: int | None, certify: bool, needed: Collection[str] | None, model: Model
) -> Rows:
    own = None if needed is None else frozenset(needed)
    rows = blank_rows(model, values, common_shape(values), digits or FLOAT_DIGITS, certify, own)
    fill(rows, needs_tiny_values=digits is not None)
    again = partial(_rows, values, digits, certify, None)
    return replace(rows, with_formulas=partial(rows_with, again, model))
