"""Writes a table as plain text, Markdown, CSV or HTML. LaTeX is longer, and is in `latex_tables.py`.

Every result that prints as a table ends in `render`. It takes a `TableLayout`, whose numbers are already rounded to
text. Each column there is headed by a path of labels, from its widest group (such as the model) down to its own name.
Names and captions come from the user, so each renderer escapes whatever its format would take for markup.
"""

import csv
import html
import io
import re
from collections.abc import Callable, Iterable, Iterator

from derive.errors import unknown_name
from numerics.results.latex_tables import latex_table
from numerics.results.layout import Cell, Label, Mathematics, TableLayout, header_groups

# What Markdown would obey inside a cell: emphasis, code, mathematics, a bar, a tag, an entity or a link.
_MARKUP = re.compile(r"[*|\\`$~]|\b_|_\b|<(?=[A-Za-z/!?])|&(?=[#\w]+;)|\](?=[(\[])")
# A caption is a paragraph, so it could also begin a heading, a quotation or a list.
_CAPTION_MARKUP = re.compile(r"[\\`*_\[\]<>|#$&~]|^[-+=]|(?<=^[0-9])[.)]|(?<=^[0-9]{2})[.)]")
# A spreadsheet takes a cell that starts like this for a formula.
_FORMULA = re.compile(r"[=+@]|-(?![\w(])")
_LEAST_COLUMN_WIDTH = 3  # Markdown's rule under a header has at least three characters


def _plain(cell: Cell) -> str:
    return cell.text if cell.stderr is None else f"{cell.text} ± {cell.stderr}"


def _aligned(lines: list[list[str]], numeric: list[bool]) -> list[list[str]]:
    """The cells padded to the widths of their columns. Numbers go to the right, and words to the left."""
    widths = [max(_LEAST_COLUMN_WIDTH, *map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.rjust if is_numeric else str.ljust for is_numeric in numeric]
    return [[pad(text, width) for pad, text, width in zip(pads, line, widths, strict=True)] for line in lines]


def _flat(path: tuple[Label, ...], separator: str = " ") -> str:
    """A column's path of labels on one line."""
    return separator.join(label.text for label in path if label.text)


def _text(layout: TableLayout) -> str:
    labels = [_flat(path) for path in layout.headers]
    cells = [list(map(_plain, row)) for row in layout.rows]
    header, *rows = _aligned([labels, *cells], layout.numeric_columns)
    rule = ["-" * len(text) for text in header]
    body = ["  ".join(line).rstrip() for line in (header, rule, *rows)]
    caption = [layout.caption.text] if layout.caption else []
    return "\n".join([*caption, *layout.notes, "", *body]) + "\n"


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


def _markdown(layout: TableLayout) -> str:
    labels = [" ".join(_markdown_label(label) for label in path if label.text) for path in layout.headers]
    cells = [list(map(_markdown_cell, row)) for row in layout.rows]
    numeric = layout.numeric_columns
    header, *rows = _aligned([labels, *cells], numeric)
    rule = []
    for text, is_numeric in zip(header, numeric, strict=True):
        ending = ":" if is_numeric else "-"  # a colon aligns the column to the right
        rule.append("-" * (len(text) - 1) + ending)
    lines = ["| " + " | ".join(line) + " |" for line in (header, rule, *rows)]
    if layout.caption:
        lines += ["", _markdown_label(layout.caption, _CAPTION_MARKUP)]
    return "\n".join(lines) + "\n"


def _inert(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return "'" + text if _FORMULA.match(text) else text


def _csv_cell(cell: Cell) -> str:
    if cell.missing:
        return ""
    return cell.text if cell.is_number else _inert(cell.text)


def _csv(layout: TableLayout) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(_inert(_flat(path, "_")) for path in layout.headers)
    writer.writerows(map(_csv_cell, row) for row in layout.rows)
    return output.getvalue()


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


def _html(layout: TableLayout) -> str:
    lines = []
    if layout.notes:
        lines.append(f"<p>{'<br>'.join(map(html_text, layout.notes))}</p>")
    lines.append("<table>")
    if layout.caption:
        lines.append(f"<caption>{_html_label(layout.caption)}</caption>")
    lines += ["<thead>", *_html_head(layout), "</thead>"]
    numeric = layout.numeric_columns
    body = [_html_row(map(_html_cell, row, numeric)) for row in layout.rows]
    lines += ["<tbody>", *body, "</tbody>", "</table>"]
    return "\n".join(lines) + "\n"


_RENDERERS: dict[str, Callable[[TableLayout], str]] = {
    "text": _text,
    "latex": latex_table,
    "markdown": _markdown,
    "html": _html,
    "csv": _csv,
}


def render(layout: TableLayout, format: str) -> str:
    if format not in _RENDERERS:
        raise unknown_name("format", format, _RENDERERS)
    return _RENDERERS[format](layout)
