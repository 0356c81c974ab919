"""A box of parameters' ranges, as text, JSON and LaTeX."""

from collections.abc import Mapping

from sympy import Expr

from derive.formulas.expressions import to_sympy
from derive.formulas.printing import latex_name, to_latex, to_text
from numerics.proofs import cells
from numerics.results.layout import Cell
from numerics.support.decimals import exact_decimal
from numerics.support.intervals import Interval


def written(value: Expr) -> str:
    """Exactly: as a decimal if it is one."""
    is_decimal = value.is_Rational and 10 ** int(value.q).bit_length() % value.q == 0
    return exact_decimal(value, 10_000) if is_decimal else to_text(value)


def as_intervals(cell: cells.Cell) -> dict[str, Interval]:
    return {name: Interval(*map(to_sympy, ends)) for name, ends in cell.items()}


def written_box(box: Mapping[str, Interval]) -> dict[str, list[str]]:
    return {name: [written(interval.lower), written(interval.upper)] for name, interval in box.items()}


def _range_text(interval: Interval) -> str:
    if interval.lower == interval.upper:
        return written(interval.lower)
    return f"{written(interval.lower)}..{written(interval.upper)}"


def box_text(box: Mapping[str, Interval]) -> str:
    return ", ".join(f"{name} = {_range_text(interval)}" for name, interval in box.items())


def box_cell(box: Mapping[str, Interval]) -> Cell:
    def number(value: object) -> str:
        text = written(value)
        return text if text.lstrip("-").replace(".", "").isdigit() else to_latex(value)

    parts = (
        f"{latex_name(name)} = {number(i.lower)}"
        if i.lower == i.upper
        else rf"{latex_name(name)} \in [{number(i.lower)}, {number(i.upper)}]"
        for name, i in box.items()
    )
    return Cell(box_text(box), is_number=False, latex=", ".join(f"${part}$" for part in parts))
