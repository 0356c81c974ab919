"""A table's cells as LaTeX, each with its width in hundredths of an em of Computer Modern. The widths err wide."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from derive.formulas.printing import escape_latex
from derive.formulas.widths import width_of
from numerics.results.layout import UNDEFINED, Cell

_DIGIT, _POINT, _MINUS, _TIMES_TEN, _PLUS_MINUS = 50, 28, 78, 228, 123
_LETTERS = {
    **dict.fromkeys("ijl.,:;!'`[]", 28), **dict.fromkeys("f -", 34), **dict.fromkeys("rst()I", 40),
    **dict.fromkeys("cez", 45), **dict.fromkeys("ago0123456789*/?$_^~", 51), **dict.fromkeys("bdhknpquvxy", 56),
    "w": 73, "m": 84, "M": 92, "W": 103, "%": 84, "#": 84,
}  # fmt: skip
_BREAK = r"\allowbreak{}"


class Typeset(NamedTuple):
    """`flowing` is the same in a form that may break across lines."""

    latex: str
    width: int
    flowing: str


def typeset(latex: str, text: str) -> Typeset:
    """Escaped text with formulas in it. A formula that cannot break gives way to the `text`."""
    parts = re.split(r"(?<!\\)\$", re.sub(r"\\ifdefined.*?\\else|\\allowbreak\{\}", "", latex))
    words = [*parts[::2], *(inner for part in parts[1::2] for inner in re.findall(r"\\mbox\{([^{}]*)\}", part))]
    letters = re.sub(
        r"\\text\w+|\\char34|\\fi|\\|(?<!\\)[{}]", lambda found: "o" if "text" in found[0] else "", "".join(words)
    )
    formulas = [width_of(re.sub(r"\\mbox\{[^{}]*\}|\\displaystyle", "{}", part)) for part in parts[1::2]]
    width = sum(_LETTERS.get(letter, 80 if letter.isascii() else 100) for letter in letters) + sum(formulas)
    is_rigid = max(formulas, default=0) > 1000 or r"\mbox" in latex
    return Typeset(latex, width, escape_latex(text) if is_rigid else latex)


class _Number(NamedTuple):
    whole: str
    fraction: str
    """With its point."""
    exponent: str

    @classmethod
    def of(cls, text: str) -> "_Number":
        mantissa, _, exponent = text.partition("e")
        whole, point, fraction = mantissa.partition(".")
        return cls(whole, point + fraction, exponent)

    @property
    def tail_width(self) -> int:
        """From the point on."""
        fraction = _POINT + _DIGIT * (len(self.fraction) - 1) if self.fraction else 0
        return fraction + (_TIMES_TEN + 40 * len(self.exponent) + 23 * ("-" in self.exponent)) * bool(self.exponent)

    @property
    def whole_width(self) -> int:
        return _MINUS * ("-" in self.whole) + (100 if "inf" in self.whole else _DIGIT * len(self.whole.lstrip("-")))

    @property
    def width(self) -> int:
        return self.whole_width + self.tail_width

    def padded(self, longest: "_Number", is_bold: bool = False, pads_left: bool = False) -> str:
        """With room for as much as the longest has after the point. This bold has digits of the usual width."""
        figures = self.whole.lstrip("-").replace("inf", r"\infty") + self.fraction
        if is_bold and "inf" not in self.whole:
            figures = rf"\mbox{{\fontseries{{b}}\selectfont {figures}}}"
        before = _phantom("0" * (len(longest.whole) - len(self.whole))) * pads_left
        after = _phantom(re.sub("[0-9]", "0", longest.fraction[len(self.fraction) :]))
        if self.exponent or longest.exponent:  # a power of ten stays next to its digits
            gap = longest.tail_width - self.tail_width
            after = rf" \times 10^{{{self.exponent}}}" if self.exponent else ""
            if gap:
                after += rf"\hspace{{{gap / 100}em}}"
        sign = "-" if self.whole.startswith("-") else ""
        return before + sign + figures + after


def _phantom(latex: str) -> str:
    return rf"\phantom{{{latex}}}" if latex else ""


def _longest(numbers: Sequence[_Number]) -> _Number:
    if not numbers:
        return _Number("", "", "")
    return max(numbers, key=lambda x: x.tail_width)._replace(whole=max(numbers, key=lambda x: x.whole_width).whole)


def typeset_column(cells: Sequence[Cell], widest: int) -> list[Typeset]:
    """Numbers are padded so that their points line up at the right of a column, unless that is wider than `widest`."""
    distinct = dict.fromkeys(cells)
    numbers = {cell: _Number.of(cell.text) for cell in distinct if cell.is_number and cell.latex is None}
    errors = {cell: _Number.of(cell.stderr) for cell in numbers if cell.stderr is not None}
    longest, longest_error = _longest(list(numbers.values())), _longest(list(errors.values()))
    width = longest.width + (_PLUS_MINUS + longest_error.width) * bool(errors)

    def of(cell: Cell) -> Typeset:
        if cell not in numbers:
            words = "--" if cell == UNDEFINED else escape_latex(cell.text)
            return typeset(cell.latex or f"{{{words}}}", cell.text)
        own, error = numbers[cell], errors.get(cell)
        plain = own.padded(own, cell.is_best) + (rf" \pm {error.padded(error)}" if error else "")
        broken = re.sub(r"[0-9]{5}(?=[0-9]{2})", lambda found: found[0] + _BREAK, own.padded(own))
        flowing = rf"${broken} \pm {error.padded(error)}$" if error else f"${broken}$"
        if cell.is_best:
            flowing = r"\boldmath" + flowing
        if width > widest:
            return Typeset(f"${plain}$", own.width + (_PLUS_MINUS + error.width if error else 0), flowing)
        spread = rf" \pm {error.padded(longest_error, pads_left=True)}" if error else ""
        return Typeset(f"${own.padded(longest, cell.is_best)}{spread}$", width, flowing)

    known = {cell: of(cell) for cell in distinct}
    return [known[cell] for cell in cells]
