"""A table's content, ready for any renderer."""

from dataclasses import dataclass
from typing import NamedTuple

from sympy import Basic

from derive.formulas.printing import escape_latex, latex_name, to_latex, to_text


class Label(NamedTuple):
    text: str
    latex: str

    @classmethod
    def words(cls, text: str) -> "Label":
        return cls(text, escape_latex(text))

    @classmethod
    def name(cls, name: str, latex: str | None = None) -> "Label":
        return cls(name, f"${latex or latex_name(name)}$")

    @classmethod
    def assignment(cls, name: str, number: str, latex: str) -> "Label":
        return cls(f"{name}={number}", f"${latex} = {latex_number(number)}$")


class Cell(NamedTuple):
    """A decimal, perhaps with a standard error; or words; or, if `missing`, why there is no number."""

    text: str
    is_number: bool = True
    stderr: str | None = None
    missing: bool = False
    latex: str | None = None

    @classmethod
    def words(cls, text: str) -> "Cell":
        return cls(text, is_number=False)

    @classmethod
    def formula(cls, expression: Basic) -> "Cell":
        return cls(to_text(expression), is_number=False, latex=rf"$\displaystyle {to_latex(expression)}$")


UNDEFINED = Cell("undefined", is_number=False, missing=True)


@dataclass(frozen=True)
class TableLayout:
    """Each column is headed by a path of labels, from the widest group down to its own."""

    headers: tuple[tuple[Label, ...], ...]
    rows: tuple[tuple[Cell, ...], ...]
    notes: tuple[str, ...] = ()
    caption: str | None = None
    label: str | None = None


def plain_headers(*names: str) -> tuple[tuple[Label, ...], ...]:
    return tuple((Label.words(name),) for name in names)


def latex_number(text: str) -> str:
    mantissa, _, exponent = text.replace("inf", r"\infty").partition("e")
    if not exponent:
        return mantissa
    return f"10^{{{exponent}}}" if mantissa == "1" else rf"{mantissa} \times 10^{{{exponent}}}"
