"""Writes the tables of a sweep in a format, as pieces of text that need not be in memory together.

JSON has an object for each row. Every other format starts from a `SweepLayout`, which makes the cells a block of lines
at a time. CSV joins a block's columns as arrays, and text, Markdown and HTML pass its cells to `renderers.py`. LaTeX
must see the whole table to fit it to the page, and so must a format that sets the best values in bold.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from textwrap import indent
from typing import Any

from numerics.results.arrangement import Style, chosen_columns
from numerics.results.cell_arrays import with_commas
from numerics.results.columns import Columns, SideBySide
from numerics.results.renderers import csv_field, render, render_in_pieces
from numerics.results.solution import JSON_VERSION
from numerics.results.sweep_layout import SweepLayout
from numerics.support.progress import with_progress


def is_held_whole(format: str, style: Style) -> bool:
    """Whether all of a table's cells must be made before any is written."""
    return format == "latex" or (bool(style.bold) and format in ("markdown", "html"))


def export(comparison: SideBySide, format: str, style: Style, most_rows: int | None) -> Iterator[str]:
    """The pieces of the text, which is cut to its first `most_rows` rows if that is given."""
    if format == "json":
        yield from _json(comparison.tables, style.columns, most_rows)
        return
    layout = SweepLayout(comparison, style, for_machines=format == "csv", most_rows=most_rows)
    if is_held_whole(format, style):
        yield render(layout.whole(), format)
    elif format == "csv":
        yield render(layout.head, format)
        for block in layout.blocks():
            yield with_commas([column.texts(csv_field) for column in block])
    else:
        yield from render_in_pieces(layout.head, layout.lines, format)


def _json(tables: Sequence[Columns], columns: Sequence[str] | str | None, most_rows: int | None) -> Iterator[str]:
    kept = None if columns is None else chosen_columns([table.model for table in tables], columns)
    before = f'{{\n  "version": {JSON_VERSION},\n  "rows": [\n'
    for table in tables:
        for index in with_progress("rows", range(len(table))[:most_rows]):
            yield before + indent(json.dumps(_row_object(table, index, kept), indent=2), "    ")
            before = ",\n"
    yield "\n  ]\n}\n"


def _row_object(table: Columns, index: int, columns: Sequence[str] | None) -> dict[str, Any]:
    """The JSON object of one row, with its simulation if there is one."""
    row = _only(table.row(index).to_dict(), columns)
    if table.simulations:
        row["simulation"] = _only(table.simulations[index].to_dict(), columns)
    return row


def _only(result: dict[str, Any], columns: Sequence[str] | None) -> dict[str, Any]:
    """A result's JSON object with only these columns among its values and enclosures. None keeps them all."""
    if columns is None:
        return result
    for key in ("values", "enclosures"):
        if isinstance(result.get(key), Mapping):
            result[key] = {name: value for name, value in result[key].items() if name in columns}
    return result
