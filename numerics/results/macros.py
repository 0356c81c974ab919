"""A result's numbers as LaTeX macros, so that a paper's prose is regenerated with its tables."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from derive.errors import InputError, quoted
from derive.formulas.printing import escape_latex
from derive.terms.tokens import spell_name
from numerics.results.layout import Cell, TableLayout, latex_number

_SPOKEN = dict(
    zip("0123456789", ("Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine"), strict=True)
)
_OPERATORS = str.maketrans({"+": " plus ", "*": " times ", "/": " over ", "^": " to "})
_UNSAID = ("value", "theory")


def check_prefix(prefix: str | None) -> None:
    if prefix is not None and (not re.fullmatch("[A-Za-z]+", prefix) or prefix.startswith("end")):
        raise InputError(f"the prefix {quoted(prefix)} cannot begin a LaTeX macro; use letters alone, such as svm")


def _spoken(words: Iterable[str]) -> str:
    """A macro's name has letters only."""
    text = " ".join(unicodedata.normalize("NFKD", spell_name(word)) for word in words if word not in _UNSAID)
    text = re.sub(r"-\s*(?=[0-9])", " minus ", re.sub(r"(?<=[0-9])\.(?=[0-9])", " point ", text)).translate(_OPERATORS)
    return "".join(_SPOKEN.get(part) or part[0].upper() + part[1:] for part in re.findall("[A-Za-z]+|[0-9]", text))


def _value(cell: Cell) -> str:
    if not cell.is_number:
        return rf"\mbox{{{escape_latex(cell.text)}}}"
    error = "" if cell.stderr is None else rf" \pm {latex_number(cell.stderr)}"
    return rf"\ensuremath{{{latex_number(cell.text)}{error}}}"


def macros(layout: TableLayout, prefix: str | None = None) -> str:
    """One for each value if the rows have names, and otherwise one for each column, which takes a row's keys."""
    check_prefix(prefix)
    if prefix is None:
        spoken = _spoken(layout.subject.split("-"))
        prefix = spoken[0].lower() + spoken[1:] if spoken and not spoken.startswith("End") else "result" + spoken
    keys, used, lines = layout.keys, Counter[str](), []
    columns = [k for k, is_numeric in enumerate(layout.numeric_columns) if is_numeric and k >= keys]

    def name(*words: str) -> str:
        used[own := prefix + _spoken(words)] += 1
        return own + _spoken([str(used[own])]) * (used[own] > 1)

    if len(layout.rows) == 1 or not any(layout.numeric_columns[:keys]):
        named = [k for k in range(keys) if not layout.numeric_columns[k]]
        for row in layout.rows:
            for k in (k for k, is_numeric in enumerate(layout.numeric_columns) if is_numeric):
                own = name(*(row[key].text for key in named), *(label.text for label in layout.headers[k]))
                lines.append(rf"\newcommand{{\{own}}}{{{_value(row[k])}}}")
    else:
        seen, arguments = Counter[str](), []
        for row in layout.rows:
            seen[key := ",".join(cell.text for cell in row[:keys])] += 1
            arguments.append(f"{key},{seen[key]}" if seen[key] > 1 else key)
        names = " ".join(",".join(path[-1].text for path in layout.headers[:keys]).split())
        lines.append(f"% The argument is {names}, as in {{{arguments[0]}}}.")
        for k in columns:
            own = name(*(label.text for label in layout.headers[k]))
            lookup = (
                rf"\ifcsname {own}:#1\endcsname\csname {own}:#1\endcsname\else\errmessage{{{own} has no row #1}}\fi"
            )
            lines.append(rf"\newcommand{{\{own}}}[1]{{{lookup}}}")
            pairs = zip(arguments, layout.rows, strict=True)
            lines += [rf"\expandafter\def\csname {own}:{key}\endcsname{{{_value(row[k])}}}" for key, row in pairs]
    return "\n".join([*(f"% {' '.join(note.split())}" for note in layout.notes), *lines]) + "\n"
