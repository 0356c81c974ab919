"""One renderer for each text format."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import groupby

from derive.errors import unknown_name
from derive.formulas.printing import escape_latex
from numerics.results.layout import UNDEFINED, Cell, Label, TableLayout, latex_number

_BLANK = Label("", "")
_MARKUP = re.compile(r"[*|\\`$~]|\b_|_\b|<(?=[A-Za-z/!])|&(?=[#\w]+;)|\](?=\()")


def _flat_headers(layout: TableLayout, separator: str = " ") -> list[str]:
    return [separator.join(label.text for label in path if label.text) for path in layout.headers]


def _plain(cell: Cell) -> str:
    return cell.text if cell.stderr is None else f"{cell.text} ± {cell.stderr}"


def _aligned(layout: TableLayout) -> tuple[list[list[str]], list[bool]]:
    """The header and the rows padded to equal widths, and which columns hold numbers."""
    lines = [_flat_headers(layout), *([_plain(cell) for cell in row] for row in layout.rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    numeric = _numeric_columns(layout)
    pads = [str.rjust if right else str.ljust for right in numeric]
    return [[pad(text, width) for pad, text, width in zip(pads, line, widths, strict=True)] for line in lines], numeric


def _numeric_columns(layout: TableLayout) -> list[bool]:
    return [any(cell.is_number or cell.missing for cell in column) for column in zip(*layout.rows, strict=True)]


def _text(layout: TableLayout) -> str:
    (header, *rows), _ = _aligned(layout)
    lines = ["  ".join(line).rstrip() for line in (header, ["-" * len(text) for text in header], *rows)]
    return "\n".join([*filter(None, [layout.caption]), *layout.notes, "", *lines]) + "\n"


def _markdown(layout: TableLayout) -> str:
    (header, *rows), numeric = _aligned(layout)
    rule = ["-" * (len(text) - 1) + "-:"[right] for text, right in zip(header, numeric, strict=True)]
    lines = ["| " + " | ".join(_MARKUP.sub(r"\\\g<0>", text) for text in line) + " |" for line in (header, rule, *rows)]
    if layout.caption:
        lines += ["", re.sub(r"([\\`*_\[\]<>|#$&~])", r"\\\1", " ".join(layout.caption.split()))]
    return "\n".join(lines) + "\n"


def _csv(layout: TableLayout) -> str:
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerow(_flat_headers(layout, "_"))
    writer.writerows(["" if cell.missing else cell.text for cell in row] for row in layout.rows)
    return output.getvalue()


def _latex(layout: TableLayout) -> str:
    lines = [
        rf"\begin{{tabular}}{{{''.join('lr'[right] for right in _numeric_columns(layout))}}}",
        r"\toprule",
        *_latex_header(layout),
        r"\midrule",
        *(" & ".join(_latex_cells(row)) + r" \\" for row in layout.rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    if layout.caption is not None or layout.label is not None:
        label = [rf"\label{{{layout.label}}}"] if layout.label else []
        caption = rf"\caption{{{escape_latex(layout.notes[0] if layout.caption is None else layout.caption)}}}"
        lines = [r"\begin{table}[htbp]", r"\centering", caption, *label, *lines, r"\end{table}"]
    comments = [f"% {' '.join(note.split())}" for note in (*layout.notes, r"Needs \usepackage{booktabs}.")]
    return "\n".join([*comments, *lines]) + "\n"


def _latex_header(layout: TableLayout) -> Iterator[str]:
    """A column's own label is on the last line, and the groups that it belongs to are above it."""
    depth = max(map(len, layout.headers))
    paths = [(*path[:-1], *[_BLANK] * (depth - len(path)), path[-1]) for path in layout.headers]
    for level in range(depth - 1):
        cells, rules, first = [], [], 1
        for prefix, group in groupby(path[: level + 1] for path in paths):
            span = len(list(group))
            cells.append(rf"\multicolumn{{{span}}}{{c}}{{{prefix[-1].latex}}}")
            if prefix[-1] != _BLANK:
                rules.append(rf"\cmidrule(lr){{{first}-{first + span - 1}}}")
            first += span
        yield " & ".join(cells) + r" \\ " + " ".join(rules)
    yield " & ".join(f"{{{path[-1].latex}}}" for path in paths) + r" \\"


def _latex_cells(row: tuple[Cell, ...]) -> Iterator[str]:
    for cell, group in groupby(row):
        span = len(list(group))
        if cell.missing and cell != UNDEFINED:
            yield rf"\multicolumn{{{span}}}{{c}}{{{cell.text}}}" if span > 1 else f"{{{cell.text}}}"
        else:
            yield from [_latex_cell(cell)] * span


def _latex_cell(cell: Cell) -> str:
    if cell.latex is not None:
        return cell.latex
    if not cell.is_number:
        return "{--}" if cell.missing else f"{{{escape_latex(cell.text)}}}"
    error = "" if cell.stderr is None else rf" \pm {latex_number(cell.stderr)}"
    return f"${latex_number(cell.text)}{error}$"


_RENDERERS: dict[str, Callable[[TableLayout], str]] = {
    "text": _text,
    "latex": _latex,
    "markdown": _markdown,
    "csv": _csv,
}


def render(layout: TableLayout, format: str) -> str:
    if format not in _RENDERERS:
        raise unknown_name("format", format, _RENDERERS)
    return _RENDERERS[format](layout)
