"""Writes a table as LaTeX (booktabs) that fits the page of a plain `article`, and loses nothing.

LaTeX is not run, so all sizes are estimates: widths in hundredths of an em, and heights in points, of the 10 pt class.
The key columns are the first few, which say what a row is. A table is made to fit in three ways:

- A wide table is split into parts, set one under another. A part is a list of column numbers, and starts with the keys.
- If a part is still too wide, its widest columns wrap their text.
- A table that is taller than a page becomes a `longtable`, which breaks across pages.

A *reason* is a cell that says in words why there is no number, such as "no solution". It may span several columns.
"""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

from derive.formulas.printing import escape_latex
from numerics.results.latex_cells import Typeset, typeset, typeset_column
from numerics.results.layout import UNDEFINED, Cell, Label, TableLayout, header_groups

# Widths. `LINE` is that of the text in a plain article.
LINE = 3440
_COLUMN_GAP = 120
_PARAGRAPH_INDENT = 150
_INCH = 722

# Heights: of the text on a page, of a row, of a part's rules, of the space between groups of rows, and of a caption.
_PAGE = 545
_ROW = 12
_RULES = 12
_GROUP_SPACE = 5
_CAPTION_SPACE = 28

_MOST_FOR_KEYS = 0.6  # the share of the line beyond which the keys are too wide to repeat in every part
_ROWS_BETWEEN_REMINDERS = 15  # a long table prints even its repeated keys this often

_NOTHING = Typeset("", 0, "")
_CONTINUED = r"\caption[]{(continued)}"
_SAME_NUMBER = r"\addtocounter{table}{-1}"


class _Entry(NamedTuple):
    """What stands across one or more neighbouring columns, on one line of the table."""

    columns: int
    content: Typeset


class _PartLatex(NamedTuple):
    """The LaTeX of one part: the letters that align its columns, the lines of its header, and its rows."""

    alignment: str
    header: list[str]
    rows: list[str]


@dataclass(frozen=True)
class _MeasuredTable:
    """A table with the sizes of its cells, to be set on a line of the width `line`."""

    layout: TableLayout
    line: int

    @cached_property
    def _columns(self) -> list[list[Typeset]]:
        """Each column's cells as LaTeX, with the keys that repeat the row above left blank.

        A table of several pages prints all the keys every few rows, so that each page has them.
        """
        columns = [typeset_column(cells, self.line // 2) for cells in self.layout.columns]
        is_long = len(self.layout.rows) * _ROW > _PAGE
        rows_into_group = 0
        for row, repeated in enumerate(self._repeated_keys):
            rows_into_group = rows_into_group + 1 if repeated else 0
            is_reminder = is_long and rows_into_group % _ROWS_BETWEEN_REMINDERS == 0
            if not is_reminder:
                for column in columns[:repeated]:
                    column[row] = _NOTHING
        return columns

    @cached_property
    def _repeated_keys(self) -> list[int]:
        """How many of each row's first keys are those of the row above. The last key never counts as repeated."""
        layout = self.layout
        has_values = layout.keys < len(layout.headers)
        most = layout.keys - 1 if has_values else 0
        counts = [0]
        for above, row in pairwise(layout.rows):
            count = 0
            while count < most and row[count] == above[count]:
                count += 1
            counts.append(count)
        return counts

    @cached_property
    def _group_starts(self) -> set[int]:
        """The rows with a space above them: where the first key changes, next to a group of several rows."""
        repeated = [*self._repeated_keys, 0]
        return {
            row for row in range(1, len(repeated) - 1) if not repeated[row] and (repeated[row - 1] or repeated[row + 1])
        }

    @cached_property
    def _cell_widths(self) -> list[int]:
        """The width of each column's widest cell. A reason such as "no solution" may span columns, so is left out."""
        widths = []
        for cells, contents in zip(self.layout.columns, self._columns, strict=True):
            pairs = zip(cells, contents, strict=True)
            widths.append(max((content.width for cell, content in pairs if not _is_reason(cell)), default=0))
        return widths

    @cached_property
    def _rows_with_reasons(self) -> list[int]:
        """One row for each pattern of reasons in the table. Other rows with that pattern need the same room."""
        row_by_pattern = {}
        for row, cells in enumerate(self.layout.rows):
            pattern = tuple(cell.text if _is_reason(cell) else "" for cell in cells)
            row_by_pattern[pattern] = row
        return [row for pattern, row in row_by_pattern.items() if any(pattern)]

    def _row(self, row: int, part: Sequence[int]) -> list[_Entry]:
        """A row's entries in one part. Neighbouring cells with the same reason become one entry."""
        cells = self.layout.rows[row]
        entries = []
        for _, run in groupby(part, lambda column: cells[column] if _is_reason(cells[column]) else column):
            columns = list(run)
            entries.append(_Entry(len(columns), self._columns[columns[0]][row]))
        return entries

    def _header(self, part: Sequence[int]) -> list[list[_Entry]]:
        """The lines of a part's header. A column's own label is on the last line, with its groups above it."""
        paths = [self.layout.headers[column] for column in part]
        lines = []
        for groups in header_groups(paths):
            lines.append([_Entry(count, typeset(label.latex, label.text)) for count, label in groups])
        own_labels = [path[-1] for path in paths]
        lines.append([_Entry(1, typeset(f"{{{label.latex}}}", label.text)) for label in own_labels])
        return lines

    def widths(self, part: Sequence[int]) -> list[int]:
        """The width of each column of a part. As in TeX, an entry that lacks room widens the last column under it.

        Each of the `demands` is a header or a reason: where it ends, how many columns it spans, and the width it needs.
        """
        lines = self._header(part) + [self._row(row, part) for row in self._rows_with_reasons]
        demands = []
        for entries in lines:
            end = 0
            for count, content in entries:
                end += count
                demands.append((end, count, content.width))
        widths = [self._cell_widths[column] for column in part]
        for end, count, width in sorted(demands):
            widths[end - 1] += max(width - _joint_width(widths[end - count : end]), 0)
        return widths

    def width(self, part: Sequence[int]) -> int:
        return sum(self.widths(part)) + _COLUMN_GAP * len(part)

    def fits(self, part: Sequence[int]) -> bool:
        return self.width(part) <= self.line

    def parts(self) -> list[list[int]]:
        """The columns, split into as few parts as fit the line. The parts have about equal numbers of columns."""
        keys = list(range(self.layout.keys))
        everything = list(range(len(self.layout.headers)))
        if self.fits(everything) or len(everything) <= len(keys) + 1:
            return [everything]
        bundles = self._bundles(keys, everything[len(keys) :])
        fewest = len(self._packed(keys, bundles, len(everything)))
        # The lowest limit on a part's columns that needs no further part spreads the columns most evenly.
        packings = (self._packed(keys, bundles, most) for most in range(len(keys) + 1, len(everything) + 1))
        return next(parts for parts in packings if len(parts) == fewest)

    def _bundles(self, keys: list[int], others: list[int]) -> list[list[int]]:
        """The runs of columns that are to stay in one part: those in one group of the header, if they fit together."""

        def group_of(column: int) -> object:
            groups = self.layout.headers[column][:-1]
            return groups if groups else column

        bundles = []
        for _, run in groupby(others, group_of):
            columns = list(run)
            if self.fits(keys + columns):
                bundles.append(columns)
            else:
                bundles += [[column] for column in columns]
        return bundles

    def _packed(self, keys: list[int], bundles: list[list[int]], most_columns: int) -> list[list[int]]:
        """Parts that are filled in order, each with as many bundles as the line and `most_columns` allow."""
        parts = [keys + bundles[0]]
        for bundle in bundles[1:]:
            longer = parts[-1] + bundle
            if self.fits(longer) and len(longer) <= most_columns:
                parts[-1] = longer
            else:
                parts.append(keys + bundle)
        return parts

    def _wrapped_widths(self, part: Sequence[int]) -> dict[int, int]:
        """The columns that must wrap for a part to fit: the position of each in the part, and the width that it gets.

        A column that needs no more than an equal share of the room keeps its width. The others share what is left.
        """
        widths = dict(enumerate(self.widths(part)))
        room = self.line - _COLUMN_GAP * len(part)
        if sum(widths.values()) <= room:
            return {}
        while narrow := [position for position, width in widths.items() if width * len(widths) <= room]:
            for position in narrow:
                room -= widths.pop(position)
        return dict.fromkeys(widths, room // len(widths))

    def height(self, part: Sequence[int]) -> int:
        """The height of a part, with its header and rules."""
        wrapped = self._wrapped_widths(part)

        def lines_of_text(entries: list[_Entry]) -> int:
            if not wrapped:
                return 1
            room = min(wrapped.values())
            widest = max(entry.content.width for entry in entries)
            if widest <= room:
                return 1
            return 1 + 5 * widest // (4 * room)  # wrapped text fills about four fifths of each line

        header = self._header(part)
        row_count = len(self.layout.rows)
        body_lines = row_count
        if wrapped and row_count < _PAGE:  # with more rows it is far over a page, wrapped or not
            body_lines = sum(lines_of_text(self._row(row, part)) for row in range(row_count))
        header_lines = sum(map(lines_of_text, header))
        spaces = len(self._group_starts) + len(header) - 1
        return _ROW * (body_lines + header_lines) + _RULES + _GROUP_SPACE * spaces

    def latex(self, part: Sequence[int]) -> _PartLatex:
        """One part's LaTeX, without the environment around it."""
        wrapped = self._wrapped_widths(part)
        widths = [wrapped.get(position, width) for position, width in enumerate(self.widths(part))]
        *groups, labels = self._header(part)
        # Padded numbers do not end at the right edge of their column, so its label looks better centred.
        padded = [position for position, column in enumerate(part) if self._is_padded(column)]
        header = [r"\toprule"]
        header += [_line(entries, widths, is_group=True) for entries in groups]
        header += [_line(labels, widths, centred=padded), r"\midrule"]
        rows = []
        for row in range(len(self.layout.rows)):
            space = r"\addlinespace " if row in self._group_starts else ""
            rows.append(space + _line(self._row(row, part), widths))
        is_numeric = self.layout.numeric_columns
        alignment = "".join("r" if is_numeric[column] else "l" for column in part)
        return _PartLatex(alignment, header, rows)

    def _is_padded(self, column: int) -> bool:
        return any(re.search(r"\\(phantom|hspace)", content.latex) for content in self._columns[column])


def _is_reason(cell: Cell) -> bool:
    """Whether a cell says in words why there is no number. That is said once, across the cells that it applies to."""
    return cell.missing and cell != UNDEFINED and cell.latex is None


def _joint_width(widths: Sequence[int]) -> int:
    """The room across neighbouring columns, with the gaps between them."""
    return sum(widths) + _COLUMN_GAP * (len(widths) - 1)


def _line(entries: list[_Entry], widths: list[int], is_group: bool = False, centred: Container[int] = ()) -> str:
    """The LaTeX of one line of a part. An entry that lacks room wraps, and a group's label gets a rule under it."""
    cells = []
    rules = []
    first = 0
    for count, content in entries:
        room = _joint_width(widths[first : first + count])
        latex = content.latex
        if content.width > room:
            latex = rf"\parbox[t]{{{room / 100:g}em}}{{\raggedright\hspace{{0pt}}{content.flowing}\strut}}"
        if count > 1 or is_group or first in centred:
            is_braced = latex.startswith("{") and not is_group
            braced = latex if is_braced else f"{{{latex}}}"
            latex = rf"\multicolumn{{{count}}}{{c}}{braced}"
        cells.append(latex)
        if is_group and content.latex:
            rules.append(rf"\cmidrule(lr){{{first + 1}-{first + count}}}")
        first += count
    return " ".join([" & ".join(cells), r"\\", *rules])


def latex_table(layout: TableLayout) -> str:
    """The table as LaTeX, under comments with its notes and the packages that it needs."""
    table = _measured(layout)
    caption = layout.caption
    if caption is None and layout.label:  # a label needs a caption to refer to
        caption = Label.words(layout.notes[0])
    caption_height = 0 if caption is None else _caption_height(caption, table.line)
    parts = table.parts()
    heights = [table.height(part) for part in parts]
    if caption is None:
        titles = [""] * len(parts)
    else:
        titles = [_caption(caption, layout.label)] + [_CONTINUED] * (len(parts) - 1)

    is_long = max(heights) + caption_height > _PAGE
    is_all_on_one_page = sum(heights) + _ROW * len(parts) + caption_height <= _PAGE
    lines: list[str] = []
    if is_long:
        for part, title in zip(parts, titles, strict=True):
            lines += _longtable(table.latex(part), title)
    elif caption is None:
        lines = _stacked(_tabulars(table, parts))
    elif is_all_on_one_page:
        lines = _floating(_stacked(_tabulars(table, parts)), titles[0])
    else:
        for tabular, title in zip(_tabulars(table, parts), titles, strict=True):
            lines += _floating(tabular, title)

    packages = "booktabs,longtable" if is_long else "booktabs"
    needs = rf"Needs \usepackage{{{packages}}}."
    comments = [f"% {_one_line(note)}" for note in (*layout.notes, needs)]
    return "\n".join([*comments, *lines]) + "\n"


def _measured(layout: TableLayout) -> _MeasuredTable:
    """The table with its sizes. If it must be split and its keys are very wide, row numbers become the only key."""
    line = LINE if layout.width is None else int(layout.width * _INCH)
    table = _MeasuredTable(layout, line)
    column_count = len(layout.headers)
    must_split = not table.fits(range(column_count))
    if must_split and 1 < layout.keys < column_count and table.width(range(layout.keys)) > _MOST_FOR_KEYS * line:
        headers = ((Label.words("row"),), *layout.headers)
        rows = tuple((Cell(str(number)), *row) for number, row in enumerate(layout.rows, 1))
        return _MeasuredTable(replace(layout, headers=headers, rows=rows, keys=1), line)
    return table


def _one_line(text: str) -> str:
    """Text that cannot break out of a LaTeX comment."""
    return "".join(letter if letter.isprintable() else escape_latex(letter) for letter in " ".join(text.split()))


def _caption_height(caption: Label, line: int) -> int:
    width = typeset(caption.latex, caption.text).width
    further_lines = width * 11 // (10 * line)  # a tenth more, for the room that is lost at the ends of lines
    return _CAPTION_SPACE + _ROW * further_lines


def _caption(caption: Label, label: str | None) -> str:
    """The caption and label commands. A long caption is set loosely, since what was typed may not hyphenate."""
    is_wide = typeset(caption.latex, caption.text).width > LINE // 2
    loose = r"\protect\sloppy " if is_wide else ""
    latex = rf"\caption{{{loose}{caption.latex}}}"
    if label:
        latex += f"\n\\label{{{label}}}"
    return latex


def _tabulars(table: _MeasuredTable, parts: list[list[int]]) -> Iterator[list[str]]:
    """The lines of a `tabular` environment for each part."""
    for part in parts:
        alignment, header, rows = table.latex(part)
        is_flush_left = len(parts) > 1 or table.width(part) + _PARAGRAPH_INDENT > table.line
        indent = r"\noindent" if is_flush_left else ""
        yield [indent + rf"\begin{{tabular}}{{{alignment}}}", *header, *rows, r"\bottomrule", r"\end{tabular}"]


def _stacked(tabulars: Iterator[list[str]]) -> list[str]:
    """Tables one under another, with a space between each two."""
    lines: list[str] = []
    for tabular in tabulars:
        if lines:
            lines.append(r"\par\bigskip")
        lines += tabular
    return lines


def _floating(body: list[str], title: str) -> list[str]:
    """A `table` float. One that continues a table keeps that table's number."""
    numbering = [_SAME_NUMBER] if title == _CONTINUED else []
    return [r"\begin{table}[htbp]", r"\centering", *numbering, title, r"\smallskip", *body, r"\end{table}"]


def _longtable(part: _PartLatex, title: str) -> Iterator[str]:
    """A part as a `longtable`, which repeats its header on each page.

    The package gives each longtable a new number. That is taken back unless this is the first part and has a caption.
    """
    if title == _CONTINUED:
        yield _SAME_NUMBER
    yield rf"\begin{{longtable}}{{{part.alignment}}}"
    if title:
        yield from (title + r" \\", *part.header, r"\endfirsthead", _CONTINUED + r" \\")
    yield from (*part.header, r"\endhead", r"\bottomrule", r"\endfoot", *part.rows, r"\end{longtable}")
    if not title:
        yield _SAME_NUMBER
