"""`TableLayout`, a table's headers, cells and notes as text, before any format is chosen.

Each result describes itself once as a layout, with its numbers already rounded, and `renderers.py` writes that as
text, LaTeX, Markdown, HTML or CSV. The module also reads what the user may type for a table or a figure: a length, and
a caption or header, which may have mathematics in it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from sympy import Basic

from derive.errors import InputError, quoted
from derive.formulas.printing import escape_latex, latex_name, to_latex, to_text

_INCHES_PER_UNIT = {"in": 1.0, "": 1.0, "cm": 1 / 2.54, "mm": 1 / 25.4, "pt": 1 / 72.27}
_NAMED_LENGTHS = {"column": "3.3in", "page": "6.5in"}


def inches(name: str, given: str | float | None) -> float | None:
    """A length such as "8.5cm", "column" or 3.3 in inches, or None if none is given. An error calls it `name`."""
    if given is None:
        return None
    text = str(given).strip().lower()
    found = re.fullmatch(r"([0-9]*\.?[0-9]+)\s*(in|cm|mm|pt|)", _NAMED_LENGTHS.get(text, text))
    if found:
        number, unit = found.groups()
        length = float(number) * _INCHES_PER_UNIT[unit]
        if 1 <= length <= 30:
            return length
    raise InputError(
        f"{name} cannot be {quoted(given)}; give column, page, or from 1 to 30 inches, as in 8.5cm or 240pt"
    )


class Mathematics(NamedTuple):
    """A formula's LaTeX, and the plain text that stands for it in a format that cannot typeset it."""

    latex: str
    text: str


Words = tuple[str | Mathematics, ...]
"""Text with formulas between its pieces. The text is literal: each format escapes whatever it would take for markup."""


def read_words(text: str, has_mathematics: bool) -> Words:
    """A caption or header that the user typed. If it `has_mathematics`, formulas stand between dollar signs."""
    text = " ".join(str(text).split())
    if not has_mathematics:
        return (text,) if text else ()
    parts = re.split(r"(?<!\\)\$", text)  # text and formulas alternate
    has_unpaired_dollar = len(parts) % 2 == 0
    if has_unpaired_dollar or any(map(_breaks_latex, parts[1::2])):
        raise InputError(f"the mathematics in {quoted(text)} would break LaTeX; pair each $ and brace, and write \\%")
    words: list[str | Mathematics] = []
    for position, part in enumerate(parts):
        if position % 2 == 1:
            words.append(Mathematics(part, f"${part}$"))
        elif part:
            words.append(part.replace(r"\$", "$"))
    return tuple(words)


def _breaks_latex(formula: str) -> bool:
    """Whether a formula is empty, or has an unpaired brace, a trailing backslash, or a bare %, # or &."""
    bare = re.sub(r"\\.", "", formula)
    innermost_braces = re.compile(r"\{[^{}]*\}")
    while innermost_braces.search(bare):
        bare = innermost_braces.sub("", bare)
    return not formula or bool(re.search(r"[{}\\]", bare)) or bool(re.search(r"(?<!\\)[%#&]", formula))


def words_as_latex(words: Words) -> str:
    def spaced(text: str) -> str:
        # Escaping drops the outer spaces, which set the text apart from the formulas beside it.
        before = " " if text.startswith(" ") else ""
        after = " " if text.endswith(" ") and text != " " else ""
        return before + escape_latex(text) + after

    return "".join(spaced(part) if isinstance(part, str) else f"${part.latex}$" for part in words)


class Label(NamedTuple):
    """A header or a caption, as plain text and as LaTeX. If the user typed it, `own` keeps their words."""

    text: str
    latex: str
    own: Words = ()

    @classmethod
    def words(cls, text: str) -> "Label":
        """A label of plain words."""
        return cls(text, escape_latex(text))

    @classmethod
    def chosen(cls, words: Words) -> "Label":
        """A label that the user typed."""
        text = "".join(part if isinstance(part, str) else part.text for part in words)
        return cls(text, words_as_latex(words), words)

    @classmethod
    def name(cls, name: str, latex: str | None = None) -> "Label":
        """The name of a parameter or an output, which LaTeX sets as a symbol."""
        return cls(name, f"${latex or latex_name(name)}$")

    @classmethod
    def assignment(cls, name: str, number: str, latex: str) -> "Label":
        """A label such as tau=0.1, where `latex` is the name's symbol."""
        return cls(f"{name}={number}", f"${latex} = {latex_number(number)}$")


class Cell(NamedTuple):
    """One entry of a table: a decimal, perhaps with a standard error; or words; or, if `missing`, why it has no number.

    `latex` replaces the text in formats that can typeset it. A cell that `is_best` is set in bold.
    """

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
    def no_number(cls, reason: str) -> "Cell":
        return cls(reason, is_number=False, missing=True)

    @classmethod
    def or_undefined(cls, number: str | None) -> "Cell":
        return UNDEFINED if number is None else cls(number)

    @classmethod
    def formula(cls, expression: Basic) -> "Cell":
        return cls(to_text(expression), is_number=False, latex=rf"$\displaystyle {to_latex(expression)}$")


UNDEFINED = Cell.no_number("undefined")


@dataclass(frozen=True)
class TableLayout:
    """A table's content, ready for any format."""

    headers: tuple[tuple[Label, ...], ...]
    """A path of labels for each column, from the widest group that it is in (such as a model) down to its own name."""
    rows: tuple[tuple[Cell, ...], ...]
    notes: tuple[str, ...] = ()
    """Lines that say what the table is about. LaTeX has them as comments."""
    caption: Label | None = None
    label: str | None = None
    """The name by which LaTeX refers to the table."""
    keys: int = 1
    """How many of the first columns say what a row is. If all of them do, the table is never split into parts."""
    subject: str = ""
    """The name of the whole table, with which its macros' names begin."""
    width: float | None = None
    """The width to fit in inches, or None for the line of a plain LaTeX article."""

    @property
    def numeric_columns(self) -> list[bool]:
        """For each column, whether it is meant for numbers."""
        return list(map(is_for_numbers, self.columns))

    @property
    def columns(self) -> list[tuple[Cell, ...]]:
        if not self.rows:
            return [()] * len(self.headers)
        return list(zip(*self.rows, strict=True))


def is_for_numbers(column: Sequence[Cell]) -> bool:
    """Whether some cells of a column show that it is meant for numbers."""
    return any(cell.is_number or cell.missing for cell in column)


def plain_headers(*names: str) -> tuple[tuple[Label, ...], ...]:
    """Headers of plain words, with no groups above them."""
    return tuple((Label.words(name),) for name in names)


def header_groups(paths: Sequence[tuple[Label, ...]]) -> list[list[tuple[int, Label]]]:
    """The lines of a header that stand above the columns' own labels, from the top down.

    Each line lists its groups: how many columns a group spans, and its label. A column in fewer groups gets blanks.
    """
    depth = max(map(len, paths))
    blank = Label("", "")
    groups_of_columns = [path[:-1] + (blank,) * (depth - len(path)) for path in paths]
    lines = []
    for level in range(depth - 1):
        runs = groupby(groups[: level + 1] for groups in groups_of_columns)
        lines.append([(len(list(run)), groups[level]) for groups, run in runs])
    return lines


def latex_number(text: str) -> str:
    """A decimal such as 1.5e-7 as LaTeX mathematics, with a power of ten in place of the e."""
    mantissa, _, exponent = text.replace("inf", r"\infty").partition("e")
    if not exponent:
        return mantissa
    return f"10^{{{exponent}}}" if mantissa == "1" else rf"{mantissa} \times 10^{{{exponent}}}"
