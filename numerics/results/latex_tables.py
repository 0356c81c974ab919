"""A table as LaTeX that fits the page of a plain `article`, and loses nothing.

A wide table is split into parts, each with the key columns again. A long one breaks across pages.
"""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from derive.formulas.printing import escape_latex
from numerics.results.latex_cells import Typeset, typeset, typeset_column
from numerics.results.layout import UNDEFINED, Cell, Label, TableLayout

# Widths are in hundredths of an em, and heights in points, of the 10 pt class.
LINE, _GAP, _INDENT, _INCH = 3440, 120, 150, 722
_PAGE, _ROW, _RULES, _GROUP_SPACE, _CAPTION_SPACE = 545, 12, 12, 5, 28
_MOST_FOR_KEYS, _REMINDER = 0.6, 15

_BLANK = Label("", "")
_NOTHING = Typeset("", 0, "")

_Span = tuple[int, Typeset]
"""What stands across so many columns."""


@dataclass(frozen=True)
class _Table:
    layout: TableLayout
    line: int

    @cached_property
    def _columns(self) -> list[list[Typeset]]:
        """A key is printed once for its group, and in a table of several pages often enough to be on each."""
        columns = [typeset_column(cells, self.line // 2) for cells in self.layout.columns]
        since, is_long = 0, len(self.layout.rows) * _ROW > _PAGE
        for place, shared in enumerate(self._shared):
            since = since + 1 if shared else 0
            for column in columns[: 0 if is_long and since % _REMINDER == 0 else shared]:
                column[place] = _NOTHING
        return columns

    @cached_property
    def _shared(self) -> list[int]:
        """How many of each row's first keys are those of the row before. The last key is always printed."""
        rows, most = self.layout.rows, (self.layout.keys - 1) * (self.layout.keys < len(self.layout.headers))
        pairs = zip(rows[1:], rows, strict=False)
        return [0, *(next((k for k in range(most) if row[k] != before[k]), max(most, 0)) for row, before in pairs)]

    @cached_property
    def _group_starts(self) -> set[int]:
        shared = [*self._shared, 0]
        return {
            place
            for place in range(1, len(shared) - 1)
            if not shared[place] and (shared[place - 1] or shared[place + 1])
        }

    @cached_property
    def _widths(self) -> list[int]:
        """Of each column's own cells. Why a row has no numbers is said once across them, and counts apart."""
        cells = (zip(own, column, strict=True) for own, column in zip(self.layout.columns, self._columns, strict=True))
        return [max((x.width for cell, x in pairs if not _spans(cell)), default=0) for pairs in cells]

    @cached_property
    def _gappy_rows(self) -> list[int]:
        """One of each pattern of missing numbers."""
        patterns = {
            tuple(cell.text if _spans(cell) else "" for cell in row): place
            for place, row in enumerate(self.layout.rows)
        }
        return [place for pattern, place in patterns.items() if any(pattern)]

    def _row(self, place: int, part: Sequence[int]) -> list[_Span]:
        cells, spans = self.layout.rows[place], []
        for _, run in groupby(part, lambda k: cells[k] if _spans(cells[k]) else k):
            spans.append((len(own := list(run)), self._columns[own[0]][place]))
        return spans

    def _header(self, part: Sequence[int]) -> list[list[_Span]]:
        """A column's own label is on the last line, and the groups that it belongs to are above it."""
        own = [self.layout.headers[k] for k in part]
        depth = max(map(len, own))
        paths = [(*path[:-1], *[_BLANK] * (depth - len(path)), path[-1]) for path in own]
        lines = [
            [
                (len(list(run)), typeset(prefix[-1].latex, prefix[-1].text))
                for prefix, run in groupby(p[: level + 1] for p in paths)
            ]
            for level in range(depth - 1)
        ]
        return [*lines, [(1, typeset(f"{{{path[-1].latex}}}", path[-1].text)) for path in paths]]

    def widths(self, part: Sequence[int]) -> list[int]:
        """As TeX does it: what a span lacks goes to its last column."""
        widths, spans = [self._widths[k] for k in part], []
        for line in (*self._header(part), *(self._row(place, part) for place in self._gappy_rows)):
            end = 0
            for count, content in line:
                spans.append((end := end + count, count, content.width))
        for end, count, width in sorted(spans):
            widths[end - 1] += max(width - sum(widths[end - count : end]) - _GAP * (count - 1), 0)
        return widths

    def width(self, part: Sequence[int]) -> int:
        return sum(self.widths(part)) + _GAP * len(part)

    def parts(self) -> list[list[int]]:
        """As few as fit, of about equal length. A column's group stays together where it can."""
        keys, everything = list(range(self.layout.keys)), list(range(len(self.layout.headers)))
        if self.width(everything) <= self.line or len(everything) <= len(keys) + 1:
            return [everything]
        runs = groupby(everything[len(keys) :], lambda k: self.layout.headers[k][:-1] or k)
        groups = [list(run) for _, run in runs]
        pieces = [
            x for group in groups for x in ([group] if self.width(keys + group) <= self.line else [[k] for k in group])
        ]

        def packed(most: int) -> list[list[int]]:
            parts = [keys + pieces[0]]
            for piece in pieces[1:]:
                fits = self.width(parts[-1] + piece) <= self.line and len(parts[-1] + piece) <= most
                parts[-1:] = [parts[-1] + piece] if fits else [parts[-1], keys + piece]
            return parts

        fewest = len(packed(len(everything)))
        return next(parts for most in range(len(keys) + 1, len(everything) + 1) if len(parts := packed(most)) == fewest)

    def _paragraphs(self, part: Sequence[int]) -> dict[int, int]:
        """If a part is still too wide: the places in it of the columns that must wrap, with their widths."""
        widths, room = dict(enumerate(self.widths(part))), self.line - _GAP * len(part)
        if sum(widths.values()) <= room:
            return {}
        while narrow := [place for place, width in widths.items() if width * len(widths) <= room]:
            room -= sum(widths.pop(place) for place in narrow)
        return dict.fromkeys(widths, room // len(widths))

    def height(self, part: Sequence[int]) -> int:
        wrapped = self._paragraphs(part)

        def lines(spans: list[_Span]) -> int:
            widest = max(content.width for _, content in spans)
            return 1 + 5 * widest // (4 * min(wrapped.values())) if wrapped and widest > min(wrapped.values()) else 1

        header, count = self._header(part), len(self.layout.rows)
        body = sum(lines(self._row(place, part)) for place in range(count)) if wrapped and count < _PAGE else count
        spaces = len(self._group_starts) + len(header) - 1
        return _ROW * (body + sum(map(lines, header))) + _RULES + _GROUP_SPACE * spaces

    def content(self, part: Sequence[int]) -> tuple[str, list[str], list[str]]:
        """The columns' letters, the header's lines and the rows."""
        wrapped, is_numeric = self._paragraphs(part), self.layout.numeric_columns
        widths = [wrapped.get(place, width) for place, width in enumerate(self.widths(part))]

        def line(spans: list[_Span], is_group: bool = False, centred: Container[int] = ()) -> str:
            cells, rules, first = [], [], 0
            for count, content in spans:
                room, latex = sum(widths[first : first + count]) + _GAP * (count - 1), content.latex
                if content.width > room:
                    latex = rf"\parbox[t]{{{room / 100:g}em}}{{\raggedright\hspace{{0pt}}{content.flowing}\strut}}"
                braced = latex if latex.startswith("{") and not is_group else f"{{{latex}}}"
                cells.append(
                    rf"\multicolumn{{{count}}}{{c}}{braced}" if count > 1 or is_group or first in centred else latex
                )
                if is_group and content.latex:
                    rules.append(rf"\cmidrule(lr){{{first + 1}-{first + count}}}")
                first += count
            return " ".join([" & ".join(cells), r"\\", *rules])

        *groups, labels = self._header(part)
        padded = [
            n for n, k in enumerate(part) if any(re.search(r"\\(phantom|hspace)", x.latex) for x in self._columns[k])
        ]
        header = [
            r"\toprule",
            *(line(spans, is_group=True) for spans in groups),
            line(labels, centred=padded),
            r"\midrule",
        ]
        rows = (
            (r"\addlinespace " if k in self._group_starts else "") + line(self._row(k, part))
            for k in range(len(self.layout.rows))
        )
        return "".join("lr"[is_numeric[k]] for k in part), header, list(rows)


def _spans(cell: Cell) -> bool:
    return cell.missing and cell != UNDEFINED and cell.latex is None


def latex_table(layout: TableLayout) -> str:
    line = LINE if layout.width is None else int(layout.width * _INCH)
    table = _Table(layout, line)
    keys, everything = range(layout.keys), range(len(layout.headers))
    if (
        table.width(everything) > line
        and 1 < layout.keys < len(everything)
        and table.width(keys) > _MOST_FOR_KEYS * line
    ):
        rows = tuple((Cell(str(number)), *row) for number, row in enumerate(layout.rows, 1))
        table = _Table(replace(layout, headers=((Label.words("row"),), *layout.headers), rows=rows, keys=1), line)
    caption = layout.caption or (Label.words(layout.notes[0]) if layout.label else None)
    above = 0 if caption is None else _CAPTION_SPACE + _ROW * (typeset(*caption[1::-1]).width * 11 // (10 * line))
    parts = table.parts()
    heights = list(map(table.height, parts))
    is_long = max(heights) + above > _PAGE
    titles = [
        "" if caption is None else _caption(caption, layout.label),
        *[_CONTINUED * bool(caption)] * len(parts[1:]),
    ]
    if is_long:
        blocks = [list(_long(table, part, title)) for part, title in zip(parts, titles, strict=True)]
    else:
        blocks = [
            _tabular(table, part, is_flush=len(parts) > 1 or table.width(part) + _INDENT > line) for part in parts
        ]
        if caption is None or sum(heights) + _ROW * len(parts) + above <= _PAGE:
            blocks = [[text for block in blocks for text in (r"\par\bigskip", *block)][1:]]
        blocks = [_floating(block, title) if title else block for block, title in zip(blocks, titles, strict=False)]
    packages = "booktabs,longtable" if is_long else "booktabs"
    needs = rf"Needs \usepackage{{{packages}}}."
    comments = [f"% {_one_line(note)}" for note in (*layout.notes, needs)]
    return "\n".join([*comments, *(text for block in blocks for text in block)]) + "\n"


_CONTINUED = r"\caption[]{(continued)}"
_SAME_NUMBER = r"\addtocounter{table}{-1}"


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else escape_latex(letter) for letter in " ".join(text.split()))


def _caption(caption: Label, label: str | None) -> str:
    """One of several lines is set loosely, since what was typed may not hyphenate."""
    is_wide = typeset(*caption[1::-1]).width > LINE // 2
    loose = r"\protect\sloppy " if is_wide else ""
    return rf"\caption{{{loose}{caption.latex}}}" + (f"\n\\label{{{label}}}" if label else "")


def _tabular(table: _Table, part: Sequence[int], is_flush: bool) -> list[str]:
    letters, header, rows = table.content(part)
    indent = r"\noindent" if is_flush else ""
    return [
        indent + rf"\begin{{tabular}}{{{letters}}}",
        *header,
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
    ]


def _floating(block: list[str], title: str) -> list[str]:
    numbering = [_SAME_NUMBER] if title == _CONTINUED else []
    return [
        r"\begin{table}[htbp]",
        r"\centering",
        *numbering,
        title,
        r"\smallskip",
        *block,
        r"\end{table}",
    ]


def _long(table: _Table, part: Sequence[int], title: str) -> Iterator[str]:
    """The package counts every one as a table, and only the first with a caption is."""
    letters, header, rows = table.content(part)
    if title == _CONTINUED:
        yield _SAME_NUMBER
    yield rf"\begin{{longtable}}{{{letters}}}"
    if title:
        yield from (title + r" \\", *header, r"\endfirsthead", _CONTINUED + r" \\")
    yield from (*header, r"\endhead", r"\bottomrule", r"\endfoot", *rows, r"\end{longtable}")
    if not title:
        yield _SAME_NUMBER
