"""`Tabular`, the base class of the results that print as a table, and how such a table shows in a notebook.

A subclass, such as `Solution`, supplies only its `layout`: its headers, cells and notes as text. It then has
`to_text`, `to_latex` and the other exports.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import replace

from numerics.results.layout import Cell, TableLayout
from numerics.results.macros import macros
from numerics.results.renderers import render

# The most rows that a notebook shows, and the digits after the point at which it cuts a long number.
MOST_ROWS = 24
MOST_DIGITS = 40


def in_a_notebook(layout: TableLayout, rows: int | None = None) -> str:
    """A table as HTML, cut to its first rows and digits. `rows` is its full length, if the layout is already cut."""
    total = rows or len(layout.rows)
    shown = tuple(tuple(map(_shortened, row)) for row in layout.rows[:MOST_ROWS])
    notes = layout.notes
    if total > len(shown):
        notes = (*notes, f"The first {len(shown)} of {total:,} rows.")
    return render(replace(layout, rows=shown, notes=notes), "html")


def _shortened(cell: Cell) -> Cell:
    """The cell with an ellipsis in place of its further digits, if that saves at least three of them."""
    return cell._replace(text=re.sub(rf"(\.[0-9]{{{MOST_DIGITS}}})[0-9]{{3,}}", r"\1…", cell.text))


class Tabular(ABC):
    """A result that can be written as a table."""

    @abstractmethod
    def layout(self) -> TableLayout:
        """The result's headers, cells and notes, ready for any format."""

    def to_text(self) -> str:
        """Aligned columns for a terminal."""
        return render(self.layout(), "text")

    def to_latex(self) -> str:
        r"""A booktabs table, ready for `\input`."""
        return render(self.layout(), "latex")

    def to_markdown(self) -> str:
        """A pipe table."""
        return render(self.layout(), "markdown")

    def to_macros(self, prefix: str | None = None) -> str:
        """A LaTeX macro for each number. Their names begin with the `prefix`, which is by default the model's name."""
        return macros(self.layout(), prefix)

    def _repr_html_(self) -> str:
        return in_a_notebook(self.layout())
