"""Writes a table's cells as LaTeX, and estimates how wide each will be on the page.

`latex_tables.py` needs the widths to split a table that would not fit, without running LaTeX. They are in hundredths
of an em of Computer Modern, and they err wide. The numbers of a column are padded with invisible space so that their
decimal points line up, which needs no LaTeX package.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from derive.formulas.printing import escape_latex
from derive.formulas.widths import width_of
from numerics.results.layout import UNDEFINED, Cell

# The widths of the parts of a number.
_DIGIT = 50
_POINT = 28
_MINUS = 78
_INFINITY = 100
_TIMES_TEN = 228
_EXPONENT_CHARACTER = 40
_EXPONENT_MINUS_EXTRA = 23
_PLUS_MINUS = 123

# The widths of the characters of text.
_LETTERS = {
    **dict.fromkeys("ijl.,:;!'`[]", 28), **dict.fromkeys("f -", 34), **dict.fromkeys("rst()I", 40),
    **dict.fromkeys("cez", 45), **dict.fromkeys("ago0123456789*/?$_^~", 51), **dict.fromkeys("bdhknpquvxy", 56),
    "w": 73, "m": 84, "M": 92, "W": 103, "%": 84, "#": 84,
}  # fmt: skip
_OTHER_ASCII = 80
_NOT_ASCII = 100

# A formula wider than this (10 em, a chosen value) is replaced by plain text in a column that wraps.
_WIDEST_UNBROKEN_FORMULA = 1000
_BREAK = r"\allowbreak{}"


class Typeset(NamedTuple):
    """A cell's LaTeX and its width. `flowing` is the same content in a form that may break across lines."""

    latex: str
    width: int
    flowing: str


def typeset(latex: str, text: str) -> Typeset:
    """Measure a piece of LaTeX that is escaped text, with formulas between dollar signs.

    If it has a formula that cannot break across lines, its flowing form is the plain `text`.
    """
    visible = re.sub(r"\\ifdefined.*?\\else|\\allowbreak\{\}", "", latex)
    parts = re.split(r"(?<!\\)\$", visible)
    words = parts[::2]
    formula_widths = []
    for formula in parts[1::2]:
        words += re.findall(r"\\mbox\{([^{}]*)\}", formula)  # words inside a formula are measured as text
        formula_widths.append(width_of(re.sub(r"\\mbox\{[^{}]*\}|\\displaystyle", "{}", formula)))
    width = _text_width("".join(words)) + sum(formula_widths)
    is_rigid = max(formula_widths, default=0) > _WIDEST_UNBROKEN_FORMULA or r"\mbox" in latex
    flowing = escape_latex(text) if is_rigid else latex
    return Typeset(latex, width, flowing)


def _text_width(escaped: str) -> int:
    r"""The width of escaped text. A sign such as \textless counts as an "o", and other markup as nothing."""

    def printed(markup: re.Match[str]) -> str:
        return "o" if "text" in markup[0] else ""

    width = 0
    for letter in re.sub(r"\\text\w+|\\char34|\\fi|\\|(?<!\\)[{}]", printed, escaped):
        width_if_unlisted = _OTHER_ASCII if letter.isascii() else _NOT_ASCII
        width += _LETTERS.get(letter, width_if_unlisted)
    return width


class _Number(NamedTuple):
    """A decimal's text in three parts: -1.25e-7 has the whole "-1", the fraction ".25" and the exponent "-7"."""

    whole: str
    fraction: str
    exponent: str

    @classmethod
    def of(cls, text: str) -> "_Number":
        mantissa, _, exponent = text.partition("e")
        whole, point, fraction = mantissa.partition(".")
        return cls(whole, point + fraction, exponent)

    @property
    def tail_width(self) -> int:
        """The width from the decimal point on."""
        width = 0
        if self.fraction:
            width += _POINT + _DIGIT * (len(self.fraction) - 1)
        if self.exponent:
            width += _TIMES_TEN + _EXPONENT_CHARACTER * len(self.exponent)
        if "-" in self.exponent:
            width += _EXPONENT_MINUS_EXTRA
        return width

    @property
    def whole_width(self) -> int:
        """The width before the decimal point."""
        sign = _MINUS if "-" in self.whole else 0
        if "inf" in self.whole:
            return sign + _INFINITY
        return sign + _DIGIT * len(self.whole.lstrip("-"))

    @property
    def width(self) -> int:
        return self.whole_width + self.tail_width

    def padded(self, longest: "_Number", is_bold: bool = False, pads_left: bool = False) -> str:
        """The number as LaTeX, padded to be as long after the point as `longest`; with `pads_left`, before it too."""
        figures = self.whole.lstrip("-").replace("inf", r"\infty") + self.fraction
        if is_bold and "inf" not in self.whole:
            # Unlike the usual bold, this one has digits of the normal width.
            figures = rf"\mbox{{\fontseries{{b}}\selectfont {figures}}}"
        before = ""
        if pads_left:
            before = _phantom("0" * (len(longest.whole) - len(self.whole)))
        after = _phantom(re.sub("[0-9]", "0", longest.fraction[len(self.fraction) :]))
        if self.exponent or longest.exponent:  # a power of ten stays next to its digits
            gap = longest.tail_width - self.tail_width
            after = rf" \times 10^{{{self.exponent}}}" if self.exponent else ""
            if gap:
                after += rf"\hspace{{{gap / 100}em}}"
        sign = "-" if self.whole.startswith("-") else ""
        return before + sign + figures + after

    def unpadded(self, is_bold: bool = False) -> str:
        return self.padded(self, is_bold)


def _phantom(latex: str) -> str:
    """Blank space as wide as this LaTeX."""
    return rf"\phantom{{{latex}}}" if latex else ""


def _longest(numbers: Sequence[_Number]) -> _Number:
    """A number with the widest whole part among these, and the widest tail."""
    if not numbers:
        return _Number("", "", "")
    widest_whole = max(numbers, key=lambda number: number.whole_width)
    widest_tail = max(numbers, key=lambda number: number.tail_width)
    return widest_tail._replace(whole=widest_whole.whole)


def _typeset_words(cell: Cell) -> Typeset:
    words = "--" if cell == UNDEFINED else escape_latex(cell.text)
    return typeset(cell.latex or f"{{{words}}}", cell.text)


def _typeset_alone(number: _Number, error: _Number | None, is_bold: bool) -> Typeset:
    """A number, with its standard error if it has one, and no padding. Its flowing form may break every five digits."""
    spread = ""
    width = number.width
    if error is not None:
        spread = rf" \pm {error.unpadded()}"
        width += _PLUS_MINUS + error.width
    breakable = re.sub(r"[0-9]{5}(?=[0-9]{2})", lambda digits: digits[0] + _BREAK, number.unpadded())
    flowing = f"${breakable}{spread}$"
    if is_bold:
        flowing = r"\boldmath" + flowing
    return Typeset(f"${number.unpadded(is_bold)}{spread}$", width, flowing)


def typeset_column(cells: Sequence[Cell], widest: int) -> list[Typeset]:
    """A column's cells as LaTeX, with the decimal points lined up unless that would make it wider than `widest`."""
    distinct = dict.fromkeys(cells)  # a grid repeats its few values
    numbers = {cell: _Number.of(cell.text) for cell in distinct if cell.is_number and cell.latex is None}
    errors = {cell: _Number.of(cell.stderr) for cell in numbers if cell.stderr is not None}
    longest = _longest(list(numbers.values()))
    longest_error = _longest(list(errors.values()))
    aligned_width = longest.width
    if errors:
        aligned_width += _PLUS_MINUS + longest_error.width

    def typeset_cell(cell: Cell) -> Typeset:
        if cell not in numbers:
            return _typeset_words(cell)
        number = numbers[cell]
        error = errors.get(cell)
        alone = _typeset_alone(number, error, cell.is_best)
        if aligned_width > widest:
            return alone
        latex = number.padded(longest, cell.is_best)
        if error is not None:
            latex += rf" \pm {error.padded(longest_error, pads_left=True)}"
        return Typeset(f"${latex}$", aligned_width, alone.flowing)

    known = {cell: typeset_cell(cell) for cell in distinct}
    return [known[cell] for cell in cells]
