"""A short piece of mathematics: paragraphs and displays, as text, Markdown or LaTeX."""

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


class Display(NamedTuple):
    text: str
    latex: str
    number: int | None = None
    has_moments: bool = False
    """Whether it has the function T, which a reader cannot be expected to know."""

    @classmethod
    def of(cls, formula: Basic, number: int | None = None) -> "Display":
        return cls(to_text(formula), to_broken_latex(formula), number, formula.has(T))


Statement = list[Display | Prose]


def text_prose(prose: Prose) -> str:
    return "".join(part if isinstance(part, str) else to_text(part) for part in prose)


def markdown_prose(prose: Prose) -> str:
    return "".join(
        re.sub(r"([\\`*_\[\]<>|#$&~])", r"\\\1", part) if isinstance(part, str) else f"${to_latex(part)}$"
        for part in prose
    )


def latex_prose(prose: Prose) -> str:
    def words(text: str) -> str:
        escaped = escape_latex(text).replace(" -1", " $-1$")
        before = " " if text.startswith(" ") else ""
        after = " " if text.endswith(" ") else ""
        return before + escaped + after

    return "".join(words(part) if isinstance(part, str) else f"${to_latex(part)}$" for part in prose)


def sharing_lines(displays: Iterable[str]) -> list[str]:
    """Short formulas share a line."""
    lines: list[str] = []
    for latex in displays:
        if lines and "aligned" not in latex + lines[-1] and width_of(joined := rf"{lines[-1]}, \qquad {latex}") <= LINE:
            lines[-1] = joined
        else:
            lines.append(latex)
    return lines


def _latex_lines(displays: list[Display]) -> Iterator[str]:
    for is_numbered, run in groupby(displays, lambda display: bool(display.number)):
        written = (display.latex for display in run)
        yield from written if is_numbered else (line + r" \notag" for line in sharing_lines(written))


def _as_text(block: Display | Prose) -> str:
    if isinstance(block, Display):
        return (f"({block.number})" if block.number else "").ljust(6) + block.text
    return textwrap.fill(text_prose(block), 100, break_on_hyphens=False, break_long_words=False)


def _as_markdown(block: Display | Prose) -> str:
    if isinstance(block, Display):
        return "$$" + block.latex + (rf" \tag{{{block.number}}}" if block.number else "") + "$$"
    return markdown_prose(block)


def write_statement(statement: Statement, format: str) -> str:
    if any(isinstance(block, Display) and block.has_moments for block in statement):
        statement = [*statement, (*MOMENTS, ".")]
    runs = [
        (is_display, list(blocks))
        for is_display, blocks in groupby(statement, lambda block: isinstance(block, Display))
    ]
    if format == "text":
        return "\n\n".join("\n".join(map(_as_text, blocks)) for _, blocks in runs) + "\n"
    if format == "markdown":
        return "\n\n".join(map(_as_markdown, statement)) + "\n"
    if format != "latex":
        raise unknown_name("format for formulas", format, ("text", "latex", "markdown", "json"))
    lines = [r"% Needs \usepackage{amsmath,amssymb}.", r"\begin{sloppypar}\allowdisplaybreaks\noindent"]
    for is_display, blocks in runs:
        displays = _latex_lines([block for block in blocks if isinstance(block, Display)])
        lines += (
            [r"\begin{gather}", " \\\\\n".join(displays), r"\end{gather}"] if is_display else map(latex_prose, blocks)
        )
    return "\n".join([*lines, r"\end{sloppypar}"]) + "\n"


class Written(AsJson):
    """A result that is a formula."""

    @abstractmethod
    def _statement(self) -> Statement: ...

    def to_text(self) -> str:
        """For a terminal, in the grammar of model files."""
        return write_statement(self._statement(), "text")

    def to_latex(self) -> str:
        r"""Ready for `\input`; it needs amsmath and amssymb."""
        return write_statement(self._statement(), "latex")

    def to_markdown(self) -> str:
        """With the mathematics between dollar signs."""
        return write_statement(self._statement(), "markdown")

    def _written(self, format: str) -> str:
        return self.to_json() if format == "json" else write_statement(self._statement(), format)

    _repr_markdown_ = to_markdown
