"""One renderer for each text format."""

import csv
import html
import io
import re
from collections.abc import Callable
from itertools import groupby

from derive.errors import unknown_name
from numerics.results.latex_tables import latex_table
from numerics.results.layout import Cell, Label, Mathematics, TableLayout

_MARKUP = re.compile(r"[*|\\`$~]|\b_|_\b|<(?=[A-Za-z/!?])|&(?=[#\w]+;)|\](?=[(\[])")
_CAPTION_MARKUP = re.compile(r"[\\`*_\[\]<>|#$&~]|^[-+=]|(?<=^[0-9])[.)]|(?<=^[0-9]{2})[.)]")
# A spreadsheet takes a cell that starts like this for a formula.
_FORMULA = re.compile(r"[=+@]|-(?![\w(])")


def _plain(cell: Cell) -> str:
    return cell.text if cell.stderr is None else f"{cell.text} ± {cell.stderr}"


def _aligned(lines: list[list[str]], numeric: list[bool]) -> list[list[str]]:
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    pads = [str.rjust if right else str.ljust for right in numeric]
    return [[pad(text, width) for pad, text, width in zip(pads, line, widths, strict=True)] for line in lines]


def _flat(path: tuple[Label, ...], separator: str = " ") -> str:
    return separator.join(label.text for label in path if label.text)


def _text(layout: TableLayout) -> str:
    lines = [list(map(_flat, layout.headers)), *([_plain(cell) for cell in row] for row in layout.rows)]
    header, *rows = _aligned(lines, layout.numeric_columns)
    body = ["  ".join(line).rstrip() for line in (header, ["-" * len(text) for text in header], *rows)]
    return "\n".join([*([layout.caption.text] if layout.caption else []), *layout.notes, "", *body]) + "\n"


def _marked_up(label: Label, markup: re.Pattern[str] = _MARKUP) -> str:
    """A bar would end a cell, even inside mathematics."""
    return "".join(
        markup.sub(r"\\\g<0>", part) if isinstance(part, str) else "$" + part.latex.replace("|", r"\vert ") + "$"
        for part in label.own or (" ".join(label.text.split()),)
    )


def _markdown(layout: TableLayout) -> str:
    def written(cell: Cell) -> str:
        text = _plain(cell) if cell.is_number else _marked_up(Label(cell.text, ""))
        return f"**{text}**" if cell.is_best else text

    labels = [" ".join(_marked_up(label) for label in path if label.text) for path in layout.headers]
    numeric = layout.numeric_columns
    header, *rows = _aligned([labels, *(list(map(written, row)) for row in layout.rows)], numeric)
    rule = ["-" * (len(text) - 1) + "-:"[right] for text, right in zip(header, numeric, strict=True)]
    lines = ["| " + " | ".join(line) + " |" for line in (header, rule, *rows)]
    return "\n".join([*lines, *(["", _marked_up(layout.caption, _CAPTION_MARKUP)] if layout.caption else [])]) + "\n"


def _csv(layout: TableLayout) -> str:
    def inert(text: str) -> str:
        return "'" + text if _FORMULA.match(text) else text

    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(inert(_flat(path, "_")) for path in layout.headers)
    writer.writerows(
        ["" if x.missing else x.text if x.is_number else inert(x.text) for x in row] for row in layout.rows
    )
    return output.getvalue()


def html_text(text: str) -> str:
    """In an element of its own, a dollar sign or a backslash starts no mathematics."""
    return re.sub(r"[$\\]", r"<span>\g<0></span>", html.escape(text))


def _html_label(label: Label) -> str:
    is_symbol = re.fullmatch(r"\$[^$]*\$", label.latex) and r"\mbox" not in label.latex and label.text != label.latex
    parts = label.own or (Mathematics(label.latex[1:-1], "") if is_symbol else label.text,)
    return "".join(html_text(part) if isinstance(part, str) else f"${html.escape(part.latex)}$" for part in parts)


def _html(layout: TableLayout) -> str:
    def cell(content: Cell, is_numeric: bool) -> str:
        text = html_text(_plain(content)) if content.latex is None else _html_label(Label(content.text, content.latex))
        text, side = f"<b>{text}</b>" if content.is_best else text, "right" if is_numeric else "left"
        return f'<td style="text-align: {side}">{text}</td>'

    depth, numeric = max(map(len, layout.headers)), layout.numeric_columns
    paths = [(*path[:-1], *[Label("", "")] * (depth - len(path)), path[-1]) for path in layout.headers]
    groups = (groupby(path[: level + 1] for path in paths) for level in range(depth - 1))
    head = [
        [f'<th colspan="{len(list(run))}" style="text-align: center">{_html_label(x[-1])}</th>' for x, run in runs]
        for runs in groups
    ]
    head.append([f"<th>{_html_label(path[-1])}</th>" for path in paths])
    body = [list(map(cell, row, numeric)) for row in layout.rows]
    head_lines, body_lines = ([f"<tr>{''.join(cells)}</tr>" for cells in rows] for rows in (head, body))
    caption = [f"<caption>{_html_label(layout.caption)}</caption>"] if layout.caption else []
    notes = [f"<p>{'<br>'.join(map(html_text, layout.notes))}</p>"] if layout.notes else []
    table = ["<table>", *caption, "<thead>", *head_lines, "</thead>", "<tbody>", *body_lines, "</tbody>", "</table>"]
    return "\n".join([*notes, *table]) + "\n"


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
