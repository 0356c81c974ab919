"""A table's content, ready for any renderer."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from sympy import Basic

from derive.errors import InputError, quoted
from derive.formulas.printing import escape_latex, latex_name, to_latex, to_text

_INCHES = {"in": 1.0, "": 1.0, "cm": 1 / 2.54, "mm": 1 / 25.4, "pt": 1 / 72.27}
_WIDTHS = {"column": "3.3in", "page": "6.5in"}


def inches(name: str, given: str | float | None) -> float | None:
    text = str(given).strip().lower()
    found = re.fullmatch(r"([0-9]*\.?[0-9]+)\s*(in|cm|mm|pt|)", _WIDTHS.get(text, text))
    if given is not None and not (found and 1 <= float(found[1]) * _INCHES[found[2]] <= 30):
        raise InputError(
            f"{name} cannot be {quoted(given)}; give column, page, or from 1 to 30 inches, as in 8.5cm or 240pt"
        )
    return float(found[1]) * _INCHES[found[2]] if found else None


class Mathematics(NamedTuple):
    """LaTeX, and what stands for it where it cannot be set."""

    latex: str
    text: str


Words = tuple[str | Mathematics, ...]
"""Text, which is never obeyed in any format, with mathematics in it."""


def read_words(text: str, has_mathematics: bool) -> Words:
    """If it `has_mathematics`, that stands between dollar signs."""
    text = " ".join(str(text).split())
    parts = re.split(r"(?<!\\)\$", text) if has_mathematics else [text]
    for formula in parts[1::2]:
        bare = re.sub(r"\\.", "", formula)
        while (inner := re.sub(r"\{[^{}]*\}", "", bare)) != bare:
            bare = inner
        if len(parts) % 2 == 0 or not formula or re.search(r"[{}\\]", bare) or re.search(r"(?<!\\)[%#&]", formula):
            raise InputError(
                f"the mathematics in {quoted(text)} would break LaTeX; pair each $ and brace, and write \\%"
            )
    plain = [part.replace(r"\$", "$") if has_mathematics else part for part in parts]
    return tuple(Mathematics(part, f"${part}$") if k % 2 else plain[k] for k, part in enumerate(parts) if part)


def words_as_latex(words: Words) -> str:
    def spaced(text: str) -> str:
        before = " " if text.startswith(" ") else ""
        after = " " if text.endswith(" ") and text != " " else ""
        return before + escape_latex(text) + after

    return "".join(spaced(part) if isinstance(part, str) else f"${part.latex}$" for part in words)


class Label(NamedTuple):
    """A heading. If the user chose it, it keeps its `own` words."""

    text: str
    latex: str
    own: Words = ()

    @classmethod
    def words(cls, text: str) -> "Label":
        return cls(text, escape_latex(text))

    @classmethod
    def chosen(cls, words: Words) -> "Label":
        return cls("".join(x if isinstance(x, str) else x.text for x in words), words_as_latex(words), words)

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
    is_best: bool = False

    @classmethod
    def words(cls, text: str) -> "Cell":
        return cls(text, is_number=False)

    @classmethod
    def formula(cls, expression: Basic) -> "Cell":
        return cls(to_text(expression), is_number=False, latex=rf"$\displaystyle {to_latex(expression)}$")


UNDEFINED = Cell("undefined", is_number=False, missing=True)


@dataclass(frozen=True)
class TableLayout:
    """Each column is headed by a path of labels, from the widest group down to its own.

    The first `keys` columns say what a row is; if all do, it is never split.
    `subject` names the whole, for macros. `width` is in inches, if it is not that of a plain article.
    """

    headers: tuple[tuple[Label, ...], ...]
    rows: tuple[tuple[Cell, ...], ...]
    notes: tuple[str, ...] = ()
    caption: Label | None = None
    label: str | None = None
    keys: int = 1
    subject: str = ""
    width: float | None = None

    @property
    def numeric_columns(self) -> list[bool]:
        return [any(cell.is_number or cell.missing for cell in column) for column in self.columns]

    @property
    def columns(self) -> list[tuple[Cell, ...]]:
        return list(zip(*self.rows, strict=True)) or [()] * len(self.headers)


def plain_headers(*names: str) -> tuple[tuple[Label, ...], ...]:
    return tuple((Label.words(name),) for name in names)


def latex_number(text: str) -> str:
    mantissa, _, exponent = text.replace("inf", r"\infty").partition("e")
    if not exponent:
        return mantissa
    return f"10^{{{exponent}}}" if mantissa == "1" else rf"{mantissa} \times 10^{{{exponent}}}"
