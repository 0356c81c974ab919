"""Writes a table as plain text, Markdown, CSV or HTML. LaTeX is longer, and is in `latex_tables.py`.

Every result that prints as a table ends in `render`. It takes a `TableLayout`, whose numbers are already rounded to
text. Each column there is headed by a path of labels, from its widest group (such as the model) down to its own name.
Names and captions come from the user, so each renderer escapes whatever its format would take for markup.

A renderer gives its text in pieces, and reads the rows from a function. So a long table need not be held whole: a
format with aligned columns reads the rows once for the columns' widths, and again to write them.
"""

import csv
import html
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from derive.errors import unknown_name
from numerics.results.latex_tables import latex_table
from numerics.results.layout import Cell, Label, Mathematics, TableLayout, header_groups, is_for_numbers

# What Markdown would obey inside a cell: emphasis, code, mathematics, a bar, a tag, an entity or a link.
_MARKUP = re.compile(r"[*|\\`$~]|\b_|_\b|<(?=[A-Za-z/!?])|&(?=[#\w]+;)|\](?=[(\[])")
# A caption is a paragraph, so it could also begin a heading, a quotation or a list.
_CAPTION_MARKUP = re.compile(r"[\\`*_\[\]<>|#$&~]|^[-+=]|(?<=^[0-9])[.)]|(?<=^[0-9]{2})[.)]")
# A spreadsheet takes a cell that starts like this for a formula.
_FORMULA = re.compile(r"[=+@]|-(?![\w(])")
_LEAST_COLUMN_WIDTH = 3  # Markdown's rule under a header has at least three characters
_ROWS_IN_A_PIECE = 1000

_Row = tuple[Cell, ...]
_Rows = Callable[[], Iterable[_Row]]
"""Gives a table's rows afresh at each call."""


def _plain(cell: Cell) -> str:
    return cell.text if cell.stderr is None else f"{cell.text} ± {cell.stderr}"


def _in_batches(rows: _Rows) -> Iterator[list[_Row]]:
    remaining = iter(rows())
    while batch := list(islice(remaining, _ROWS_IN_A_PIECE)):
        yield batch


def _ended(lines: Iterable[str]) -> str:
    return "".join(line + "\n" for line in lines)


class _Alignment(NamedTuple):
    """The width of each column, and whether it is meant for numbers."""

    widths: list[int]
    numeric: list[bool]

    @classmethod
    def of(cls, labels: Sequence[str], rows: _Rows, write: Callable[[Cell], str]) -> "_Alignment":
        widths = [max(_LEAST_COLUMN_WIDTH, len(label)) for label in labels]
        numeric = [False] * len(labels)
        for batch in _in_batches(rows):
            for place, column in enumerate(zip(*batch, strict=True)):
                widths[place] = max(widths[place], *map(len, map(write, column)))
                numeric[place] = numeric[place] or is_for_numbers(column)
        return cls(widths, numeric)

    def padded(self, texts: Iterable[str]) -> list[str]:
        """A line's texts padded to the widths of their columns. Numbers go to the right, and words to the left."""
        columns = zip(texts, self.widths, self.numeric, strict=True)
        return [text.rjust(width) if is_numeric else text.ljust(width) for text, width, is_numeric in columns]


def _flat(path: tuple[Label, ...], separator: str = " ") -> str:
    """A column's path of labels on one line."""
    return separator.join(label.text for label in path if label.text)


def _text(layout: TableLayout, rows: _Rows) -> Iterator[str]:
    labels = [_flat(path) for path in layout.headers]
    alignment = _Alignment.of(labels, rows, _plain)

    def line(texts: Iterable[str]) -> str:
        return "  ".join(alignment.padded(texts)).rstrip()

    caption = [layout.caption.text] if layout.caption else []
    yield _ended([*caption, *layout.notes, "", line(labels), line("-" * width for width in alignment.widths)])
    for batch in _in_batches(rows):
        yield _ended(line(map(_plain, row)) for row in batch)


def _markdown_label(label: Label, markup: re.Pattern[str] = _MARKUP) -> str:
    """A label with a backslash before each piece of `markup`, and the user's mathematics between dollar signs."""
    parts = label.own or (" ".join(label.text.split()),)
    written = []
    for part in parts:
        if isinstance(part, str):
            written.append(markup.sub(r"\\\g<0>", part))
        else:  # a bar would end the cell, even inside mathematics
            written.append("$" + part.latex.replace("|", r"\vert ") + "$")
    return "".join(written)


def _markdown_cell(cell: Cell) -> str:
    text = _plain(cell) if cell.is_number else _markdown_label(Label(cell.text, ""))
    return f"**{text}**" if cell.is_best else text


def _markdown(layout: TableLayout, rows: _Rows) -> Iterator[str]:
    labels = [" ".join(_markdown_label(label) for label in path if label.text) for path in layout.headers]
    alignment = _Alignment.of(labels, rows, _markdown_cell)

    def line(texts: Iterable[str]) -> str:
        return "| " + " | ".join(alignment.padded(texts)) + " |"

    rule = []
    for width, is_numeric in zip(alignment.widths, alignment.numeric, strict=True):
        ending = ":" if is_numeric else "-"  # a colon aligns the column to the right
        rule.append("-" * (width - 1) + ending)
    yield _ended([line(labels), line(rule)])
    for batch in _in_batches(rows):
        yield _ended(line(map(_markdown_cell, row)) for row in batch)
    if layout.caption:
        yield _ended(["", _markdown_label(layout.caption, _CAPTION_MARKUP)])


def _inert(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def _csv_cell(cell: Cell) -> str:
    if cell.missing:
        return ""
    return cell.text if cell.is_number else _inert(cell.text)


def _csv_lines(lines: Iterable[Iterable[str]]) -> str:
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows(lines)
    return output.getvalue()


@lru_cache(maxsize=256)
def csv_field(cell: Cell) -> str:
    """A cell as it stands between the commas of a line, in quotes if it needs them."""
    return _csv_lines([[_csv_cell(cell), ""]]).removesuffix(",\n")


def _csv(layout: TableLayout, rows: _Rows) -> Iterator[str]:
    yield _csv_lines([[_inert(_flat(path, "_")) for path in layout.headers]])
    yield _csv_lines(map(_csv_cell, row) for row in rows())


def html_text(text: str) -> str:
    """Text escaped for HTML. A dollar sign or backslash gets an element of its own, where it starts no mathematics."""
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))


def _html_label(label: Label) -> str:
    """A label as HTML, with its mathematics between dollar signs for a notebook to typeset."""
    is_one_formula = re.fullmatch(r"\$[^$]*\$", label.latex) is not None
    is_symbol = is_one_formula and r"\mbox" not in label.latex and label.text != label.latex
    if label.own:
        parts = label.own
    elif is_symbol:
        parts = (Mathematics(label.latex[1:-1], ""),)
    else:
        parts = (label.text,)
    return "".join(html_text(part) if isinstance(part, str) else f"${html.escape(part.latex)}$" for part in parts)


def _html_cell(cell: Cell, is_numeric: bool) -> str:
    if cell.latex is None:
        text = html_text(_plain(cell))
    else:
        text = _html_label(Label(cell.text, cell.latex))
    if cell.is_best:
        text = f"<b>{text}</b>"
    side = "right" if is_numeric else "left"
    return f'<td style="text-align: {side}">{text}</td>'


def _html_row(cells: Iterable[str]) -> str:
    return f"<tr>{''.join(cells)}</tr>"


def _html_head(layout: TableLayout) -> Iterator[str]:
    """The header's rows: one for each level of groups, and then the columns' own labels."""
    for groups in header_groups(layout.headers):
        yield _html_row(
            f'<th colspan="{count}" style="text-align: center">{_html_label(label)}</th>' for count, label in groups
        )
    yield _html_row(f"<th>{_html_label(path[-1])}</th>" for path in layout.headers)


def _html(layout: TableLayout, rows: _Rows) -> Iterator[str]:
    lines = []
    if layout.notes:
        lines.append(f"<p>{'<br>'.join(map(html_text, layout.notes))}</p>")
    lines.append("<table>")
    if layout.caption:
        lines.append(f"<caption>{_html_label(layout.caption)}</caption>")
    lines += ["<thead>", *_html_head(layout), "</thead>"]
    numeric = _Alignment.of([""] * len(layout.headers), rows, _plain).numeric
    yield _ended([*lines, "<tbody>"])
    for batch in _in_batches(rows):
        yield _ended(_html_row(map(_html_cell, row, numeric)) for row in batch)
    yield _ended(["</tbody>", "</table>"])


def _latex(layout: TableLayout, rows: _Rows) -> Iterator[str]:
    yield latex_table(replace(layout, rows=tuple(rows())))


_RENDERERS: dict[str, Callable[[TableLayout, _Rows], Iterator[str]]] = {
    "text": _text,
    "latex": _latex,
    "markdown": _markdown,
    "html": _html,
    "csv": _csv,
}


def render(layout: TableLayout, format: str) -> str:
    return "".join(render_in_pieces(layout, lambda: layout.rows, format))


def render_in_pieces(layout: TableLayout, rows: _Rows, format: str) -> Iterator[str]:
    """The text of a table that has these `rows` in place of the layout's own."""
    if format not in _RENDERERS:
        raise unknown_name("format", format, _RENDERERS)
    return _RENDERERS[format](layout, rows)
