"""What a printed result is made of: claims, each of which is a run of sentences and displayed formulas.

The first claim is usually the theorem, and a proposition follows for each other phase. `say` and `listed` build the
sentences, which are `Prose`: tuples of words and formulas.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, TypeAlias

from sympy import Basic, Expr, Symbol, Tuple, false, nan, true, zoo

from derive.model import Prose, substitute


class Standing(StrEnum):
    """How well a claim is founded. It is the name of its environment in LaTeX."""

    THEOREM = "theorem"
    PROPOSITION = "proposition"
    PREDICTION = "prediction"
    DEFINITION = "definition"


@dataclass(frozen=True)
class Shown:
    """A displayed formula. An equation of the system `is_numbered`, and a limit has the name of its `output`.

    One that `may_run_in` is typeset within its sentence if it is short.
    """

    formula: Basic
    is_numbered: bool = False
    output: str = ""
    may_run_in: bool = False


Part: TypeAlias = Prose | Shown


@dataclass(frozen=True)
class Claim:
    """One theorem, proposition, prediction or definition. A claim with no `title` of its own may have none printed."""

    standing: Standing
    parts: tuple[Part, ...]
    title: Prose = ()


def say(*pieces: Any) -> Prose:
    """Words, formulas and phrases, joined into one phrase."""
    words: list[str | Basic] = []
    for piece in pieces:
        if isinstance(piece, str | Basic):
            words.append(piece)
        else:
            words += say(*piece)
    return tuple(words)


def listed(items: Iterable[Any]) -> Prose:
    """The formulas or phrases as "a, b and c"."""
    phrases = [say(item) for item in items]
    if len(phrases) < 2:
        return say(phrases)
    *first, before_last, last = phrases
    return say([(phrase, ", ") for phrase in first], before_last, " and ", last)


def formulas_in(parts: Iterable[Part]) -> Tuple:
    """All the formulas of some sentences and displays."""
    pieces = say(part.formula if isinstance(part, Shown) else part for part in parts)
    return Tuple(*(piece for piece in pieces if isinstance(piece, Basic)))


def rewritten(part: Part, replacements: Mapping[Symbol, Expr], in_words: bool = False) -> Part:
    """A part with some symbols replaced in its formulas, unless that leaves one undefined, and perhaps `in_words`."""

    def replaced(formula: Basic) -> Basic:
        result = substitute(formula, replacements)
        return formula if result.has(zoo, nan) or result in (true, false) else result

    if isinstance(part, Shown):
        return replace(part, formula=replaced(part.formula))
    if not in_words:
        return part
    return tuple(piece if isinstance(piece, str) else replaced(piece) for piece in part)
