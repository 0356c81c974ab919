"""Writes a box as text, JSON or LaTeX. A box gives each parameter a closed range, as in "delta = 1..2, mu = 1".

The command `verify` proves a claim over a box, and its results quote the box. The ends are written exactly, since a
rounded end would change what was proved.
"""

from collections.abc import Mapping

from sympy import Expr

from derive.formulas.expressions import to_sympy
from derive.formulas.printing import latex_name, to_latex, to_text
from numerics.proofs import cells
from numerics.results.layout import Cell
from numerics.support.decimals import exact_decimal
from numerics.support.intervals import Interval

# Ample, so that no decimal that a user would give is rounded.
_MOST_DIGITS = 10_000


def written(value: Expr) -> str:
    """A number written exactly: as a decimal if its decimal ends, and otherwise as a formula such as 1/3."""
    # The decimal of p/q ends if q divides a power of ten. No power beyond the number of q's bits can be needed.
    is_decimal = value.is_Rational and 10 ** int(value.q).bit_length() % value.q == 0
    return exact_decimal(value, _MOST_DIGITS) if is_decimal else to_text(value)


def as_intervals(cell: cells.Cell) -> dict[str, Interval]:
    """Convert a box from the proof checker's form, which uses no SymPy, to intervals with SymPy numbers for ends."""
    return {name: Interval(*map(to_sympy, ends)) for name, ends in cell.items()}


def written_box(box: Mapping[str, Interval]) -> dict[str, list[str]]:
    """A box as JSON has it: the two ends of each range."""
    return {name: [written(interval.lower), written(interval.upper)] for name, interval in box.items()}


def range_text(interval: Interval) -> str:
    if interval.lower == interval.upper:
        return written(interval.lower)
    return f"{written(interval.lower)}..{written(interval.upper)}"


def box_text(box: Mapping[str, Interval]) -> str:
    return ", ".join(f"{name} = {range_text(interval)}" for name, interval in box.items())


def _number_latex(value: Expr) -> str:
    text = written(value)
    is_decimal = text.lstrip("-").replace(".", "").isdigit()
    return text if is_decimal else to_latex(value)


def _range_latex(name: str, interval: Interval) -> str:
    if interval.lower == interval.upper:
        return f"${latex_name(name)} = {_number_latex(interval.lower)}$"
    return rf"${latex_name(name)} \in [{_number_latex(interval.lower)}, {_number_latex(interval.upper)}]$"


def box_cell(box: Mapping[str, Interval]) -> Cell:
    """A box as one cell of a table, with both its text and its LaTeX."""
    latex = ", ".join(_range_latex(name, interval) for name, interval in box.items())
    return Cell(box_text(box), is_number=False, latex=latex)
