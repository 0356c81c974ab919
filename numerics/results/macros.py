r"""A result's numbers as LaTeX macros, so that a paper's prose is regenerated with its tables.

This is what `to_macros` and the option --macros write. A result at one point gets a macro for each number, such as
`\softSvmError`. A table over a grid gets a macro for each column, whose argument picks the row by its keys, which are
the values of the parameters that vary: `\softSvmError{2,1}`. Both are made from a `TableLayout`, whose first `keys`
columns say what a row is, and whose `subject` is the model's name.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from derive.errors import InputError, quoted
from derive.formulas.printing import escape_latex
from derive.terms.tokens import spell_name
from numerics.results.layout import Cell, TableLayout, latex_number

_DIGIT_NAMES = dict(
    zip("0123456789", ("Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine"), strict=True)
)
_OPERATORS = str.maketrans({"+": " plus ", "*": " times ", "/": " over ", "^": " to "})
_UNSAID = ("value", "theory")  # headers that would add nothing to a macro's name


def check_prefix(prefix: str | None) -> None:
    """Refuse a prefix that cannot begin a macro's name. LaTeX keeps the names that begin with "end" for itself."""
    if prefix is not None and (not re.fullmatch("[A-Za-z]+", prefix) or prefix.startswith("end")):
        raise InputError(f"the prefix {quoted(prefix)} cannot begin a LaTeX macro; use letters alone, such as svm")


def _in_letters(words: Iterable[str]) -> str:
    """Words spelled in letters alone, as a macro's name must be: "error", "mu=0.5" gives ErrorMuZeroPointFive."""
    text = " ".join(unicodedata.normalize("NFKD", spell_name(word)) for word in words if word not in _UNSAID)
    text = re.sub(r"(?<=[0-9])\.(?=[0-9])", " point ", text)
    text = re.sub(r"-\s*(?=[0-9])", " minus ", text)
    text = text.translate(_OPERATORS)
    parts = re.findall("[A-Za-z]+|[0-9]", text)
    return "".join(_DIGIT_NAMES.get(part, part[0].upper() + part[1:]) for part in parts)


def _default_prefix(subject: str) -> str:
    """A model's name as the beginning of a macro's name: soft-svm gives softSvm."""
    letters = _in_letters(subject.split("-"))
    if not letters or letters.startswith("End"):
        return "result" + letters
    return letters[0].lower() + letters[1:]


class _MacroNames:
    """Hands out the names of macros. A name that comes up again gets a count, as in errorTwo."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._uses = Counter[str]()

    def new(self, words: Iterable[str]) -> str:
        name = self._prefix + _in_letters(words)
        self._uses[name] += 1
        if self._uses[name] > 1:
            return name + _in_letters([str(self._uses[name])])
        return name


def _value(cell: Cell) -> str:
    """What a macro expands to. It works both in text and in mathematics."""
    if not cell.is_number:
        return rf"\mbox{{{escape_latex(cell.text)}}}"
    error = "" if cell.stderr is None else rf" \pm {latex_number(cell.stderr)}"
    return rf"\ensuremath{{{latex_number(cell.text)}{error}}}"


def macros(layout: TableLayout, prefix: str | None = None) -> str:
    """The LaTeX that defines a table's macros, under its notes as comments."""
    check_prefix(prefix)
    if prefix is None:
        prefix = _default_prefix(layout.subject)
    names = _MacroNames(prefix)
    has_numeric_key = any(layout.numeric_columns[: layout.keys])
    if len(layout.rows) == 1 or not has_numeric_key:
        lines = _macro_for_each_number(layout, names)
    else:
        lines = _macro_for_each_column(layout, names)
    comments = [f"% {' '.join(note.split())}" for note in layout.notes]
    return "\n".join([*comments, *lines]) + "\n"


def _macro_for_each_number(layout: TableLayout, names: _MacroNames) -> list[str]:
    """Macros with no argument, each named after the words that head its row and its column."""
    is_numeric = layout.numeric_columns
    lines = []
    for row in layout.rows:
        row_words = [row[key].text for key in range(layout.keys) if not is_numeric[key]]
        for column, cell in enumerate(row):
            if is_numeric[column]:
                column_words = [label.text for label in layout.headers[column]]
                name = names.new([*row_words, *column_words])
                lines.append(rf"\newcommand{{\{name}}}{{{_value(cell)}}}")
    return lines


def _macro_for_each_column(layout: TableLayout, names: _MacroNames) -> list[str]:
    """Macros whose argument picks a row. Each looks up a hidden macro called name:argument, or reports an error."""
    arguments = _row_arguments(layout)
    key_names = ",".join(path[-1].text for path in layout.headers[: layout.keys])
    lines = [f"% The argument is {' '.join(key_names.split())}, as in {{{arguments[0]}}}."]
    for column, is_numeric in enumerate(layout.numeric_columns):
        if column < layout.keys or not is_numeric:
            continue
        name = names.new(label.text for label in layout.headers[column])
        lookup = rf"\ifcsname {name}:#1\endcsname\csname {name}:#1\endcsname\else\errmessage{{{name} has no row #1}}\fi"
        lines.append(rf"\newcommand{{\{name}}}[1]{{{lookup}}}")
        for argument, row in zip(arguments, layout.rows, strict=True):
            lines.append(rf"\expandafter\def\csname {name}:{argument}\endcsname{{{_value(row[column])}}}")
    return lines


def _row_arguments(layout: TableLayout) -> list[str]:
    """The argument that picks each row: its keys with commas between, and then a count if an earlier row has them."""
    seen = Counter[str]()
    arguments = []
    for row in layout.rows:
        keys = ",".join(cell.text for cell in row[: layout.keys])
        seen[keys] += 1
        arguments.append(f"{keys},{seen[keys]}" if seen[keys] > 1 else keys)
    return arguments
