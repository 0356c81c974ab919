"""What a result that has a table layout can be written as, and how it shows in a notebook."""

import re
from abc import ABC, abstractmethod
from dataclasses import replace

from numerics.results.layout import Cell, TableLayout
from numerics.results.macros import macros
from numerics.results.renderers import render

MOST_ROWS, MOST_DIGITS = 24, 40


def in_a_notebook(layout: TableLayout, rows: int | None = None) -> str:
    """Shortened where it is long. It may already have been cut from so many `rows`."""

    def short(cell: Cell) -> Cell:
        return cell._replace(text=re.sub(rf"(\.[0-9]{{{MOST_DIGITS}}})[0-9]{{3,}}", r"\1…", cell.text))

    total, shown = rows or len(layout.rows), tuple(tuple(map(short, row)) for row in layout.rows[:MOST_ROWS])
    note = [f"The first {len(shown)} of {total:,} rows."] if total > len(shown) else []
    return render(replace(layout, rows=shown, notes=(*layout.notes, *note)), "html")


class Tabular(ABC):
    @abstractmethod
    def layout(self) -> TableLayout: ...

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
