"""Writes a short mathematical statement, such as a theorem, a series or a formula, as text, Markdown or LaTeX.

A statement is a list of blocks. Each is either a `Display`, which is a formula on a line of its own, or `Prose`, which
is a paragraph given as a tuple of strings and inline SymPy formulas.
"""

import re
import textwrap
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from sympy import Basic

from derive.errors import unknown_name
from derive.formulas.lines import LINE, to_broken_latex
from derive.formulas.printing import escape_latex, to_latex, to_text
from derive.formulas.special import T
from derive.formulas.widths import width_of
from derive.limits.narrative import MOMENTS
from derive.model import Prose
from numerics.results.solution import AsJson

_TEXT_WIDTH = 100
_NUMBER_WIDTH = 6  # the room for an equation's number, to the left of it in plain text


class Display(NamedTuple):
    """A formula on a line of its own, as text and as LaTeX, with its equation number if it has one."""

    text: str
    latex: str
    number: int | None = None
    has_moments: bool = False
    """Whether the formula uses T(k, a) = E max(0, G + a)^k, for a standard normal G. The statement then defines T."""
    stop: str = ""
    """The punctuation that follows it in LaTeX."""

    @classmethod
    def of(cls, formula: Basic, number: int | None = None) -> "Display":
        return cls(to_text(formula), to_broken_latex(formula), number, formula.has(T))


Statement = list[Display | Prose]


def text_prose(prose: Prose) -> str:
    return "".join(part if isinstance(part, str) else to_text(part) for part in prose)


def markdown_prose(prose: Prose) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|#$&~])", r"\\\1", text)

    return "".join(escaped(part) if isinstance(part, str) else f"${to_latex(part)}$" for part in prose)


def latex_prose(prose: Prose) -> str:
    def words(text: str) -> str:
        if not text.strip():
            return text
        escaped = escape_latex(text).replace(" -1", " $-1$")
        # Escaping drops the outer spaces, which set the words apart from the formulas beside them.
        before = " " if text.startswith(" ") else ""
        after = " " if text.endswith(" ") else ""
        return before + escaped + after

    return "".join(words(part) if isinstance(part, str) else f"${to_latex(part)}$" for part in prose)


def sharing_lines(displays: Iterable[str]) -> list[str]:
    """LaTeX formulas packed onto lines: a formula joins the one before it if they fit side by side."""
    lines: list[str] = []
    for latex in displays:
        if lines:
            joined = rf"{lines[-1].removesuffix(',')}, \qquad {latex}"
            has_several_lines = "aligned" in joined
            if not has_several_lines and width_of(joined) <= LINE:
                lines[-1] = joined
                continue
        lines.append(latex)
    return lines


def _punctuated(display: Display) -> str:
    """A display's LaTeX, with its punctuation at the end of its last line."""
    formula = display.latex.removesuffix("\n\\end{aligned}")
    return formula + display.stop + display.latex[len(formula) :]


def _latex_lines(displays: list[Display]) -> Iterator[str]:
    """The lines of a `gather` environment. A numbered equation has a line to itself."""
    for is_numbered, run in groupby(displays, lambda display: bool(display.number)):
        written = map(_punctuated, run)
        if is_numbered:
            yield from written
        else:
            yield from (line + r" \notag" for line in sharing_lines(written))


def _as_text(block: Display | Prose) -> str:
    if isinstance(block, Display):
        number = f"({block.number})" if block.number else ""
        return number.ljust(_NUMBER_WIDTH) + block.text
    return textwrap.fill(text_prose(block), _TEXT_WIDTH, break_on_hyphens=False, break_long_words=False)


def _as_markdown(block: Display | Prose) -> str:
    if isinstance(block, Display):
        tag = rf" \tag{{{block.number}}}" if block.number else ""
        return f"$${block.latex}{tag}$$"
    return markdown_prose(block)


def _runs(statement: Statement) -> list[Statement]:
    """The statement cut into runs of displays and runs of paragraphs."""
    return [list(run) for _, run in groupby(statement, lambda block: isinstance(block, Display))]


def latex_body(statement: Statement) -> list[str]:
    """The lines of LaTeX for a statement's paragraphs and displays."""
    lines = []
    for run in _runs(statement):
        displays = [block for block in run if isinstance(block, Display)]
        if displays:
            lines += [r"\begin{gather}", " \\\\\n".join(_latex_lines(displays)), r"\end{gather}"]
        else:
            lines += map(latex_prose, run)
    return lines


def _as_latex(statement: Statement) -> str:
    opening = [r"% Needs \usepackage{amsmath,amssymb}.", r"\begin{sloppypar}\allowdisplaybreaks\noindent"]
    return "\n".join([*opening, *latex_body(statement), r"\end{sloppypar}"]) + "\n"


def write_statement(statement: Statement, format: str) -> str:
    """A statement as "text", "markdown" or "latex". If it uses the function T, a last sentence defines that."""
    if any(isinstance(block, Display) and block.has_moments for block in statement):
        statement = [*statement, (*MOMENTS, ".")]
    if format == "text":
        return "\n\n".join("\n".join(map(_as_text, run)) for run in _runs(statement)) + "\n"
    if format == "markdown":
        return "\n\n".join(map(_as_markdown, statement)) + "\n"
    if format == "latex":
        return _as_latex(statement)
    raise unknown_name("format for formulas", format, ("text", "latex", "markdown", "json"))


class Written(AsJson):
    """The base class of the results that print as a mathematical statement, and not as a table."""

    @abstractmethod
    def _statement(self) -> Statement: ...

    def to_text(self) -> str:
        """Plain text for a terminal, with formulas in the grammar of model files."""
        return write_statement(self._statement(), "text")

    def to_latex(self) -> str:
        r"""LaTeX that is ready for `\input`. It needs amsmath and amssymb."""
        return write_statement(self._statement(), "latex")

    def to_markdown(self) -> str:
        """Markdown, with the mathematics between dollar signs."""
        return write_statement(self._statement(), "markdown")

    def _written(self, format: str) -> str:
        return self.to_json() if format == "json" else write_statement(self._statement(), format)

    _repr_markdown_ = to_markdown
