"""Long formulas made to fit a page: by naming their large parts, and by breaking their sums."""

from collections.abc import Sequence
from itertools import count

import sympy as sp
from sympy import Basic, Expr

from derive.formulas.integral import GaussianIntegral
from derive.formulas.operators import Extremum
from derive.formulas.printing import to_latex, to_text
from derive.formulas.special import Phi, T

_LONG, _LINE = 170, 115
_PLAIN_ARGUMENT = 4


def abbreviated(formulas: Sequence[sp.Eq]) -> tuple[sp.Eq, ...]:
    """The formulas with a name for each integral and each moment's argument, and then what the names stand for."""
    taken = {symbol.name for formula in formulas for symbol in formula.free_symbols}
    numbers = {letter: count(1) for letter in "aIJ"}
    names: dict[Expr, Expr] = {}

    def name_of(part: Expr, letter: str) -> Expr:
        if part not in names:
            names[part] = sp.Symbol(
                next(f"{letter}{k}" for k in numbers[letter] if f"{letter}{k}" not in taken), real=True
            )
        return names[part]

    def shorten(part: Basic) -> Basic:
        if isinstance(part, GaussianIntegral):
            inner = {call: name_of(call, "J") for call in sorted(part.args[0].atoms(GaussianIntegral), key=str)}
            return name_of(part.xreplace(inner), "I")
        if isinstance(part, T | Phi) and sp.count_ops(part.args[-1]) > _PLAIN_ARGUMENT:
            opposite = next(
                (known for known in names if not known.has(GaussianIntegral) and sp.expand(known + part.args[-1]) == 0),
                None,
            )
            return part.func(*part.args[:-1], name_of(part.args[-1], "a") if opposite is None else -names[opposite])
        return part.func(*map(shorten, part.args)) if part.has(GaussianIntegral, T, Phi) else part

    short = [
        sp.Eq(*(shorten(side) for side in f.args), evaluate=False) if len(to_text(f)) > _LINE // 2 else f
        for f in formulas
    ]
    return (*short, *(sp.Eq(name, part, evaluate=False) for part, name in names.items()))


def to_broken_latex(formula: Basic) -> str:
    """For a display. A long one becomes an `aligned` block."""
    if len(to_text(formula)) <= _LONG:
        return to_latex(formula)
    lines, room = [""], _LINE
    for latex, width in _pieces(formula):
        if width > room and lines[-1] and latex.lstrip()[0] in "+-":
            lines.append(r"\quad ")
            room = _LINE
        lines[-1] += latex
        room -= width
    return lines[0] if len(lines) == 1 else "\\begin{aligned}\n&" + " \\\\\n&".join(lines) + "\n\\end{aligned}"


def _pieces(part: Basic) -> list[tuple[str, int]]:
    """LaTeX in stretches between which a line may end, each with about its width in characters."""
    width = len(to_text(part))
    if width <= _LINE // 2:
        return [(to_latex(part), width)]
    if isinstance(part, sp.Eq):
        return [*_pieces(part.lhs), (" = ", 3), *_pieces(part.rhs)]
    if isinstance(part, Extremum):
        return [(part.latex.format("", ", ".join(map(to_latex, part.over))), 8), *_pieces(part.body)]
    if part.is_Add:
        terms = sorted(part.args, key=lambda term: term.as_coeff_Mul()[0].is_negative)
        (first, width), *others = (piece for term in terms for piece in _signed(term))
        return [(first.removeprefix(" + "), width), *others]
    longest = max(part.args, key=lambda factor: len(to_text(factor))) if part.is_Mul else part
    if not (part.is_Mul and longest.is_Add and len(to_text(longest)) > _LINE // 2):
        return [(to_latex(part), width * 2 // 3)]
    rest = sp.Mul(*(factor for factor in part.args if factor is not longest))
    front = "-" if rest == -1 else rf"\left({to_latex(rest)}\right)" if rest.is_Add else to_latex(rest)
    return [(front + r" \Bigl(", len(to_text(rest))), *_pieces(longest), (r"\Bigr)", 1)]


def _signed(term: Expr) -> list[tuple[str, int]]:
    negative = term.as_coeff_Mul()[0].is_negative
    size = -term if negative else term
    (first, width), *rest = [(r"\Bigl(", 1), *_pieces(size), (r"\Bigr)", 1)] if size.is_Add else _pieces(size)
    return [((" - " if negative else " + ") + first, width + 3), *rest]
