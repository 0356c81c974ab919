"""Repairs to the header of a text file of data, for the programs that write it differently from the rows under it.

`derive fit` and `derive predict` find a table's columns by name, so each name must stand over its own column. Two
common kinds of file break that:

- pandas and R may write no name above the rows' labels. R's write.table gives the header `"x" "y"` over rows such as
  `"1" 0.5 2.1`, which would put x over the labels. The header becomes `"" "x" "y"`.
- NumPy writes a header as it was typed, whatever separates the cells of the rows, such as `x,y` over `0.5 2.1`. The
  header becomes `"x" "y"`.

Each function returns its text unchanged unless the file clearly has such a form.
"""

import re
from collections.abc import Sequence
from itertools import takewhile

from numerics.data.separators import TOP_LETTERS, TOP_ROWS, reader_of, records_of, top_rows
from numerics.data.spelling import is_value, is_word

_QUOTED_LABEL = re.compile(r'"[^"]*"(?P<separator>[\t;,| ])')


def with_row_labels_named(text: str) -> str:
    """The text with an empty name above the rows' labels, if its header leaves that name out."""
    header, *rows = text[:TOP_LETTERS].splitlines()[:TOP_ROWS] or [""]
    rows = list(takewhile(str.strip, rows))
    if not rows:
        return text
    if _is_printed_with_labels(header, rows):
        return '""' + text
    # Between spaces, the empty name that pandas saves is only a space at the start of the line.
    if header.startswith(" ") and not any(row.startswith(" ") for row in rows) and _is_one_short(header, rows, " "):
        return '""' + text
    # R's write.table quotes the names and the labels, even labels that are numbers.
    labels = [_QUOTED_LABEL.match(row) for row in rows]
    if header.startswith('"') and all(labels) and labels[0] is not None:
        separator = labels[0]["separator"]
        if _is_one_short(header, rows, separator) and not all(map(_all_quoted, rows)):
            return '""' + separator + text
    return text


def _all_quoted(row: str) -> bool:
    """Whether a row has nothing but separators outside its quotation marks. R does not quote the numbers."""
    return not re.sub(r'"[^"]*"|[\t;,| ]', "", row)


def _is_printed_with_labels(header: str, rows: Sequence[str]) -> bool:
    """Whether the lines have one length and a blank above the rows' labels, as pandas and R print a table.

    A count of the cells would not show that, since a name of two words makes up for the blank.
    """
    indent = len(header) - len(header.lstrip(" "))
    is_lined_up = all(len(row) == len(header) for row in rows)
    has_labels = all(" " in row[: indent + 1].lstrip() for row in rows)
    return is_lined_up and has_labels and any(map(is_word, header.split()))


def _is_one_short(header: str, rows: Sequence[str], separator: str) -> bool:
    """Whether every row has one cell more than the header, and begins with a label of its own."""
    parsed = top_rows(records_of(reader_of("\n".join([header, *rows]), separator)))
    if len(parsed) < 2:
        return False
    names, *body = parsed
    labels = {row[0] for row in body}
    return len(labels) == len(body) and all(len(row) == len(names) + 1 for row in body)


def spaced_like_the_rows(comments: str, body: str) -> str:
    """The comments above a table of numbers between spaces, with spaces for the commas in a last line of names."""
    *above, names = comments.splitlines() or [""]
    pieces = [piece.strip() for piece in names.split(",")]
    first_row = body.partition("\n")[0]
    cells = first_row.split()
    is_spaced = not set(first_row) & set(",;|") and all(map(is_value, cells))
    if len(pieces) < 2 or len(pieces) != len(cells) or '"' in names or not is_spaced:
        return comments
    separator = "\t" if "\t" in first_row else " "
    quoted = separator.join(f'"{piece}"' for piece in pieces)
    return "".join(line + "\n" for line in [*above, quoted])
