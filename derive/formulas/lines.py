"""Long formulas made to fit a page, for the LaTeX that derivations, theorems and reports print.

`Abbreviations` gives names to a formula's large parts. `to_broken_latex` breaks what is still too wide into lines: it
cuts the LaTeX into "pieces", between which a line may end, and fills each line with as many pieces as fit. Widths are
estimated by `derive.formulas.widths`, in hundredths of an em.
"""

from collections import Counter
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
"""The width of a line. It leaves room for an equation's number in a plain article."""

_WIDEST_PIECE = LINE - 600  # which leaves room for an indent, a sign and brackets
_WIDEST_SMALL_FACTOR = LINE // 6  # a product's factors up to this width are kept together

# These limits are matters of taste.
_SHORT_TEXT = 57  # a formula of no more characters than this is not abbreviated
# A part gets a name only if it has more operations than these.
_PLAIN_ARGUMENT = 4
_REPEATED_ROOT = 6

_OPEN = r"\Bigl("
_CLOSE = r"\Bigr)"
_INDENT = r"\quad {}"


class Abbreviations:
    """Names for the large parts of formulas, other than the names `taken`. Each is defined once, at its first use.

    Integrals become I1, I2, ..., and those inside them J1, J2, .... The long arguments of the normal distribution
    function Φ and of the moments T(k, a) = E max(0, G + a)^k become a1, a2, ..., and repeated square roots R1, R2, ....
    """

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._names: dict[Expr, Expr] = {}

    def _name_of(self, part: Expr, letter: str) -> Expr:
        """The symbol for a part. A new one is the letter with the first number that is free."""
        if part not in self._names:
            name = next(f"{letter}{k}" for k in count(1) if f"{letter}{k}" not in self._taken)
            self._taken.add(name)
            self._names[part] = Symbol(name, real=True)
        return self._names[part]

    def _argument_name(self, argument: Expr) -> Expr:
        """The symbol for a moment's argument, or minus the symbol of its opposite if that has one."""
        for known, name in self._names.items():
            if not known.has(GaussianIntegral) and sp.expand(known + argument) == 0:
                return -name
        return self._name_of(argument, "a")

    def _shortened(self, part: Basic) -> Basic:
        """An expression with names in place of its large parts."""
        if isinstance(part, GaussianIntegral):
            inner = sorted(part.args[0].atoms(GaussianIntegral), key=str)
            inner_names = {integral: self._name_of(integral, "J") for integral in inner}
            return self._name_of(part.xreplace(inner_names), "I")
        if isinstance(part, T | Phi):
            *order, argument = part.args  # Φ has no order
            if sp.count_ops(argument) > _PLAIN_ARGUMENT:
                return part.func(*order, self._argument_name(argument))
        is_power_of_root = part.is_Pow and part.exp.is_Rational and part.exp.q == 2
        if is_power_of_root and self._is_repeated(part.base):
            return self._name_of(sp.sqrt(part.base), "R") ** part.exp.p
        arguments = tuple(map(self._shortened, part.args))
        return part if arguments == part.args else part.func(*arguments)

    def _is_repeated(self, base: Expr) -> bool:
        """Whether what is under a root is large, and has a name already or occurs twice in the present formulas."""
        is_large = sp.count_ops(base) > _REPEATED_ROOT and not base.has(GaussianIntegral, T, Phi)
        return is_large and (sp.sqrt(base) in self._names or self._counts[base] > 1)

    def applied(self, formulas: Sequence[sp.Eq]) -> tuple[sp.Eq, ...]:
        """The formulas with names in place of their large parts, followed by an equation that defines each new name."""
        known = len(self._names)
        self._counts = Counter(sp.preorder_traversal(sp.Tuple(*formulas)))
        short = []
        for formula in formulas:
            if len(to_text(formula)) > _SHORT_TEXT:
                formula = sp.Eq(*map(self._shortened, formula.args), evaluate=False)
            short.append(formula)
        new = list(self._names.items())[known:]
        definitions = [sp.Eq(name, part, evaluate=False) for part, name in new]
        return (*short, *definitions)


def to_broken_latex(formula: Basic) -> str:
    """A formula's LaTeX for a display. A long formula becomes an `aligned` block."""
    return in_lines(_pieces(formula, LINE))


def series_latex(left: str, terms: Sequence[Expr]) -> str:
    """The LaTeX of left = terms + …, with the terms in the order given."""
    return in_lines([left + " =", *_sum(terms), r" + \cdots"])


def in_lines(pieces: Iterable[str]) -> str:
    """The pieces on one line if they fit, and otherwise on the lines of an `aligned` block."""
    lines = [""]
    for piece in pieces:
        if lines[-1] and width_of(lines[-1] + " " + piece) > LINE:
            lines.append(_INDENT)
        if lines[-1] != _INDENT:  # a product needs its sign only where it runs on to a new line
            piece = piece.removeprefix(r"\times")
        lines[-1] += " " + piece
    if len(lines) == 1:
        return lines[0].strip()
    return "\\begin{aligned}\n&" + " \\\\\n&".join(lines) + "\n\\end{aligned}"


def _pieces(part: Basic, room: int = _WIDEST_PIECE) -> list[str]:
    """An expression's LaTeX: whole if it fits the room, and otherwise cut at its outermost operation."""
    whole = to_latex(part)
    if width_of(whole) <= room or not part.args:
        return [whole]
    if isinstance(part, sp.Eq):
        return [*_pieces(part.lhs), *_after("=", _pieces(part.rhs))]
    if relation := getattr(part, "relation", ""):  # notation with two sides, such as a → b
        left, right = part.args
        return [*_pieces(left), *_after(relation, _pieces(right))]
    if part.is_Add:
        return _sum(sorted(part.as_ordered_terms(), key=lambda term: term.could_extract_minus_sign()))
    if part.is_Mul:
        return list(_product(part))
    if part.is_Pow:
        exponent = to_text(part.exp) if part.exp.is_Rational else to_latex(part.exp)
        return _raised(part.base, exponent)
    if isinstance(part, GaussianIntegral):
        factor, _, _, *limits = part.args
        if part.is_over_list:
            return _around(r"\operatorname*{mean}_{k}" + _OPEN, _pieces(factor), _CLOSE)
        z, lower, upper = map(to_latex, limits)
        return _around(rf"\int_{{{lower}}}^{{{upper}}}", _pieces(part.integrand), rf"\, d{z}")
    if isinstance(part, sp.Piecewise):
        return _cases(part)
    if isinstance(part, Operator) or part.is_Function:
        return _call(part, whole)
    return [whole]


def _raised(base: Expr, exponent: str) -> list[str]:
    """The pieces of a power."""
    return _around(_OPEN, _pieces(base), f"{_CLOSE}^{{{exponent}}}")


def _cases(piecewise: sp.Piecewise) -> list[str]:
    """The pieces of a definition by cases, which is written as running text between braces."""
    pieces = []
    for value, test in piecewise.args:
        pieces += _pieces(value)
        if test is sp.true:
            pieces.append(r"\mbox{ otherwise}")
        else:
            pieces.append(rf"\mbox{{ if }} {to_latex(test)};\quad")
    return _around(r"\Bigl\{", pieces, r"\Bigr\}")


def _call(call: Basic, whole: str) -> list[str]:
    """Cut a function call into pieces within its longest argument. If that cannot be done, keep its `whole` LaTeX."""
    longest = max(call.args, key=lambda argument: len(to_text(argument)))
    # The notation is found by printing the call with a marker in place of that argument.
    marker = Symbol("X") + Symbol("Y")
    arguments = [marker if argument is longest else argument for argument in call.args]
    marked = to_latex(call.func(*arguments, evaluate=False))
    marked = marked.replace(r"\left", r"\Bigl").replace(r"\right", r"\Bigr")  # \left and \right cannot span lines
    before, found, after = marked.partition("X + Y")
    unclosed = before.count("{") - before.count("}")
    if found and unclosed <= 1 and not before.endswith("^{"):
        return _around(before + "}" * unclosed, _pieces(longest), "{" * unclosed + after)
    if len(call.args) == 1:
        return _around(rf"\operatorname{{{type(call).__name__.lower()}}}{_OPEN}", _pieces(longest), _CLOSE)
    return [whole]


def _after(sign: str, pieces: list[str]) -> list[str]:
    """The pieces, with a sign put before the first."""
    return [f"{sign} {pieces[0]}", *pieces[1:]]


def _around(before: str, pieces: list[str], after: str) -> list[str]:
    """The pieces, with some LaTeX put before the first and after the last."""
    opened = _after(before, pieces)
    return [*opened[:-1], f"{opened[-1]} {after}"]


def _bracketed(part: Expr) -> list[str]:
    """The pieces of an expression, in brackets if it is a sum."""
    return _around(_OPEN, _pieces(part), _CLOSE) if part.is_Add else _pieces(part)


def _sum(terms: Sequence[Expr]) -> list[str]:
    """The pieces of a sum, each term after its sign."""
    pieces: list[str] = []
    for term in terms:
        is_subtracted = not term.is_Add and term.could_extract_minus_sign()
        if is_subtracted:
            pieces += _after("-", _bracketed(-term))
        else:
            sign = "+" if pieces else ""
            pieces += _after(sign, _pieces(term))
    return pieces


def _product(product: Expr) -> Iterator[str]:
    """The pieces of a product: the small factors together, and then each large one. A divisor gets a negative power."""
    large = [factor for factor in product.as_ordered_factors() if width_of(to_latex(factor)) > _WIDEST_SMALL_FACTOR]
    small = sp.Mul(*(factor for factor in product.args if factor not in large))
    if abs(small) == 1:
        leading = []
    elif width_of(to_latex(small)) < _WIDEST_PIECE:
        leading = [small]
    else:
        leading = small.as_ordered_factors()
    for place, factor in enumerate([*leading, *large]):
        if place == 0:
            sign = "-" if small == -1 else ""
            yield from _after(sign, _bracketed(factor))
            continue
        sign = r"\times \cdot" if factor.is_Number else r"\times"
        if factor.is_Pow and factor.exp.is_negative:
            yield from _after(sign, _raised(factor.base, to_text(factor.exp)))
        else:
            yield from _after(sign, _bracketed(factor))
