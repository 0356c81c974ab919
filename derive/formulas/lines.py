"""Long formulas made to fit a page: by naming their large parts, and by breaking them into lines."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.formulas.integral import GaussianIntegral
from derive.formulas.operators import Operator
from derive.formulas.printing import to_latex, to_text
from derive.formulas.special import Phi, T
from derive.formulas.widths import width_of

LINE = 3100
"""In hundredths of an em. That leaves room for an equation's number in a plain article."""

_SHORT_TEXT, _PLAIN_ARGUMENT, _REPEATED_ROOT = 57, 4, 6
_OPEN, _CLOSE = r"\Bigl(", r"\Bigr)"


class Abbreviations:
    """Names for integrals, moments' arguments and repeated roots. Each is defined once, however often it is used."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken, self._names = set(taken), dict[Expr, Expr]()

    def _name_of(self, part: Expr, letter: str) -> Expr:
        if part not in self._names:
            self._taken.add(name := next(f"{letter}{k}" for k in count(1) if f"{letter}{k}" not in self._taken))
            self._names[part] = Symbol(name, real=True)
        return self._names[part]

    def _shortened(self, part: Basic) -> Basic:
        if isinstance(part, GaussianIntegral):
            inner = {call: self._name_of(call, "J") for call in sorted(part.args[0].atoms(GaussianIntegral), key=str)}
            return self._name_of(part.xreplace(inner), "I")
        if isinstance(part, T | Phi) and sp.count_ops(x := part.args[-1]) > _PLAIN_ARGUMENT:
            plain = (known for known in self._names if not known.has(GaussianIntegral))
            opposite = next((known for known in plain if sp.expand(known + x) == 0), None)
            return part.func(*part.args[:-1], self._name_of(x, "a") if opposite is None else -self._names[opposite])
        if part.is_Pow and part.exp.is_Rational and part.exp.q == 2 and self._is_repeated(part.base):
            return self._name_of(sp.sqrt(part.base), "R") ** part.exp.p
        arguments = tuple(map(self._shortened, part.args))
        return part if arguments == part.args else part.func(*arguments)

    def _is_repeated(self, base: Expr) -> bool:
        is_large = sp.count_ops(base) > _REPEATED_ROOT and not base.has(GaussianIntegral, T, Phi)
        return is_large and (sp.sqrt(base) in self._names or self._whole.count(base) > 1)

    def applied(self, formulas: Sequence[sp.Eq]) -> tuple[sp.Eq, ...]:
        """The formulas with the names, and then what the new names stand for."""
        known, self._whole = len(self._names), sp.Tuple(*formulas)
        short = [
            sp.Eq(*map(self._shortened, f.args), evaluate=False) if len(to_text(f)) > _SHORT_TEXT else f
            for f in formulas
        ]
        return (*short, *(sp.Eq(name, part, evaluate=False) for part, name in list(self._names.items())[known:]))


def to_broken_latex(formula: Basic) -> str:
    """For a display. A long one becomes an `aligned` block."""
    return in_lines(_pieces(formula, LINE))


def series_latex(left: str, terms: Sequence[Expr]) -> str:
    """left = terms + …, in the order given."""
    return in_lines([left + " =", *_sum(terms), r" + \cdots"])


def in_lines(pieces: Iterable[str]) -> str:
    lines = [""]
    for piece in pieces:
        if lines[-1] and width_of(lines[-1] + " " + piece) > LINE:
            lines.append(r"\quad {}")
        lines[-1] += " " + piece.removeprefix(r"\times" if lines[-1] != r"\quad {}" else "")
    return lines[0].strip() if len(lines) == 1 else "\\begin{aligned}\n&" + " \\\\\n&".join(lines) + "\n\\end{aligned}"


def _pieces(part: Basic, room: int = LINE - 600) -> list[str]:
    """LaTeX in stretches between which a line may end. One that starts with a times sign needs it only there."""
    if width_of(whole := to_latex(part)) <= room or not part.args:
        return [whole]
    if isinstance(part, sp.Eq):
        return [*_pieces(part.lhs), *_after("=", _pieces(part.rhs))]
    if part.is_Add:
        return _sum(sorted(part.as_ordered_terms(), key=lambda term: term.could_extract_minus_sign()))
    if part.is_Mul:
        return list(_product(part))
    if part.is_Pow:
        return _around(
            _OPEN,
            _pieces(part.base),
            f"{_CLOSE}^{{{to_text(part.exp) if part.exp.is_Rational else to_latex(part.exp)}}}",
        )
    if isinstance(part, GaussianIntegral):
        z, lower, upper = map(to_latex, part.args[3:])
        if part.is_over_list:
            return _around(r"\operatorname*{mean}_{k}" + _OPEN, _pieces(part.args[0]), _CLOSE)
        return _around(rf"\int_{{{lower}}}^{{{upper}}}", _pieces(part.integrand), rf"\, d{z}")
    return _call(part, whole)


def _call(call: Basic, whole: str) -> list[str]:
    """Its own notation, round the pieces of its longest argument."""
    longest = max(call.args, key=lambda argument: len(to_text(argument)))
    if isinstance(call, sp.Piecewise):
        cases = (
            [*_pieces(value), r"\mbox{ otherwise}" if test is sp.true else rf"\mbox{{ if }} {to_latex(test)};\quad"]
            for value, test in call.args
        )
        return _around(r"\Bigl\{", [piece for case in cases for piece in case], r"\Bigr\}")
    if isinstance(call, Operator) or call.is_Function:
        marked = to_latex(
            call.func(*(Symbol("X") + Symbol("Y") if x is longest else x for x in call.args), evaluate=False)
        )
        before, found, after = marked.replace(r"\left", r"\Bigl").replace(r"\right", r"\Bigr").partition("X + Y")
        if found and (unclosed := before.count("{") - before.count("}")) <= 1 and not before.endswith("^{"):
            return _around(before + "}" * unclosed, _pieces(longest), "{" * unclosed + after)
        return (
            _around(rf"\operatorname{{{type(call).__name__.lower()}}}{_OPEN}", _pieces(longest), _CLOSE)
            if len(call.args) == 1
            else [whole]
        )
    return [whole]


def _after(sign: str, pieces: list[str]) -> list[str]:
    return [f"{sign} {pieces[0]}", *pieces[1:]]


def _around(before: str, pieces: list[str], after: str) -> list[str]:
    opened = _after(before, pieces)
    return [*opened[:-1], f"{opened[-1]} {after}"]


def _bracketed(part: Expr) -> list[str]:
    return _around(_OPEN, _pieces(part), _CLOSE) if part.is_Add else _pieces(part)


def _sum(terms: Sequence[Expr]) -> list[str]:
    pieces: list[str] = []
    for term in terms:
        is_taken = not term.is_Add and term.could_extract_minus_sign()
        if is_taken:
            pieces += _after("-", _bracketed(-term))
        else:
            pieces += _after("+" if pieces else "", _pieces(term))
    return pieces


def _product(product: Expr) -> Iterator[str]:
    """The small factors stay together, and each large one follows, with a negative power if it is below the line."""
    large = [factor for factor in product.as_ordered_factors() if width_of(to_latex(factor)) > LINE // 6]
    small = sp.Mul(*(factor for factor in product.args if factor not in large))
    rest = [] if abs(small) == 1 else [small] if width_of(to_latex(small)) < LINE - 600 else small.as_ordered_factors()
    for place, factor in enumerate([*rest, *large]):
        is_inverse = factor.is_Pow and factor.exp.is_negative and place
        pieces = (
            _around(_OPEN, _pieces(factor.base), f"{_CLOSE}^{{{to_text(factor.exp)}}}")
            if is_inverse
            else _bracketed(factor)
        )
        if place:
            sign = r"\times \cdot" if factor.is_Number else r"\times"
        else:
            sign = "-" if small == -1 else ""
        yield from _after(sign, pieces)
