"""Reading a target, the function on the cube [-1, 1]^d that a network is to approximate, from text or SymPy.

The network has one hidden layer: it is a polynomial plus a weighted sum of units such as max(a·x - t, 0). The commands
`barron` and `network` start from the `Target` that `read_target` gives. The first computes its Barron norms, the
moments of its Fourier transform that bound such a network's error, and the second builds the network.

The coordinates are x1, x2, ... or x, y, z, and any other letter is a positive parameter. sum(...) and prod(...) combine
a formula in x[i] over all d coordinates. They stay unexpanded, so d may be very large or a symbol. To "write out" a
target is to expand them coordinate by coordinate.

SymPy simplifies x/x to 1, which hides that the user's formula is undefined at 0. So the conditions for the formula to
be defined are taken from the parser's own expression tree (a `Term`), before SymPy sees it. Those that SymPy's
expression no longer shows are kept with the target, as `hidden`.
"""

import numbers
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import sympy as sp
from flint import arb
from sympy import Expr, Symbol
from sympy.printing.latex import greek_letters_set

from derive.errors import InputError, quoted
from derive.formulas import spelling
from derive.formulas.expressions import NotReal, read_formula, to_sympy
from derive.formulas.printing import to_text
from derive.formulas.trees import converter, put_in, with_sign
from derive.formulas.values import with_exact_decimals
from derive.terms.algebra import Simplifier, connect, parts
from derive.terms.balls import enclose, signs_of_ball
from derive.terms.existence import Existence
from derive.terms.identities import truth
from derive.terms.parser import CONSTANTS
from derive.terms.precision import at_precision
from derive.terms.term import TRUE, Term
from derive.terms.term import symbol as named_term
from derive.terms.tokens import tokenize

MAX_DIMENSION = 1_000_000
MAX_WRITTEN_OUT = 200

entry = Symbol("x[i]", real=True)
"""The coordinate inside sum(...) or prod(...)."""
index = Symbol("i", positive=True, integer=True)
d = Symbol("d", positive=True, integer=True)

_BARS_ROUND_X = re.compile(r"\|\s*x\s*\||\b[Aa]bs\(\s*x\s*\)")
_NUMBERED = re.compile("x([1-9][0-9]{0,6})")
_LETTERS = ("x", "y", "z")


class OverCoordinates(sp.Function):
    """A formula in x[i], combined over i = 1, ..., d."""

    nargs = 1
    is_real = True
    is_number = False
    combine: Any
    operation: str

    @classmethod
    def eval(cls, body: Expr) -> None:
        if body.has(OverCoordinates):
            raise InputError("sum and prod cannot be nested; write one after the other")

    def _eval_evalf(self, prec: int) -> None:
        return None

    def _sympystr(self, printer: Any) -> str:
        return f"{self.operation}({printer._print(self.args[0])})"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        written = rf"\{self.operation}_{{i=1}}^{{d}} {printer.parenthesize(self.args[0], 45)}"
        return written if exp is None else rf"\left({written}\right)^{{{exp}}}"


class CoordinateSum(OverCoordinates):
    """sum(...) over the coordinates."""

    combine = sp.Add
    operation = "sum"


class CoordinateProduct(OverCoordinates):
    """prod(...) over the coordinates."""

    combine = sp.Mul
    operation = "prod"


@dataclass(frozen=True)
class Target:
    """A function of `dimension` coordinates.

    Attributes:
        expression: The formula.
        dimension: A whole number, or the symbol d.
        named: The first coordinates, up to the last that the formula names.
        hidden: Conditions for the user's formula to be defined that simplification removed, such as x ≠ 0 for x/x.
    """

    expression: Expr
    dimension: Expr
    named: tuple[Symbol, ...]
    hidden: Term = TRUE

    @cached_property
    def variables(self) -> tuple[Symbol, ...]:
        """Every coordinate, for a dimension that is a number."""
        rest = range(len(self.named) + 1, int(self.dimension) + 1)
        return (*self.named, *(Symbol(f"x{number}", real=True) for number in rest))

    @property
    def parameters(self) -> list[Symbol]:
        """The positive symbols that have no value, d among them."""
        symbols = self.expression.free_symbols - {entry, index, *self.named}
        if self.dimension == d and self.is_indexed:
            symbols |= {d}
        return sorted(symbols, key=str)

    @property
    def is_indexed(self) -> bool:
        """Whether the formula has a sum or a product over x[i]."""
        return bool(self.expression.has(OverCoordinates))

    @property
    def is_symmetric(self) -> bool:
        """Whether the formula treats all coordinates alike, so that it need never be written out."""
        return self.is_indexed and not self.expression.has(index, *self.named)

    def written_out(self) -> "Target":
        """The same function without sum and prod."""
        if not self.is_indexed:
            return self
        if self.dimension == d or self.dimension > MAX_WRITTEN_OUT:
            raise InputError(
                f"{self} has to be written out coordinate by coordinate; use a dimension of at most {MAX_WRITTEN_OUT}"
            )
        return Target(self.restricted(self.variables), self.dimension, self.variables)

    def restricted(self, variables: tuple[Symbol, ...]) -> Expr:
        """The formula as a function of only the first coordinates, `variables`, with any further x[i] at 0.

        For example, sum(cos(x[i])) in dimension 10 is restricted to x1 and x2 as cos(x1) + cos(x2) + 8.
        """

        def write(combined: OverCoordinates) -> Expr:
            body = combined.args[0]
            others = self.dimension - len(variables)
            rest = put_in(body, {entry: 0})
            terms = [put_in(body, {entry: x, index: sp.Integer(i)}) for i, x in enumerate(variables, 1)]
            if not others:
                return combined.combine(*terms)
            padding = rest * others if combined.combine is sp.Add else rest**others
            return combined.combine(*terms, padding)

        return put_in(self.expression, {part: write(part) for part in self.expression.atoms(OverCoordinates)})

    @property
    def typed_coordinates(self) -> tuple[Symbol, ...]:
        """The `named` coordinates, extended to any that cancelled but have a condition, as x2 does in x1 + x2/x2."""
        cancelled = (Symbol(x.value, real=True) for x in self.hidden.symbols if _is_coordinate(x.value))
        return _named_coordinates(sp.Add(*self.named, *cancelled))

    def refuse_hidden_gaps(self) -> None:
        """Raise `InputError` unless interval arithmetic shows that the `hidden` conditions hold on the whole cube."""
        cube = {x: arb(0, 1) for x in self.hidden.symbols if x.value == entry.name or _is_coordinate(x.value)}

        def holds_on_cube(leaf: Term) -> bool:
            """Whether one comparison in the conditions is shown to be true on the whole cube."""
            ball = at_precision(64, lambda: enclose(leaf.args[0], cube))  # an interval that contains its values
            # A leaf with the operation "holds" says that the sign of its argument is among those in `leaf.value`.
            return leaf.op == "holds" and signs_of_ball(ball) <= leaf.value

        if not truth(self.hidden, holds_on_cube):
            raise InputError(
                "the target is not shown to exist on the whole cube; look for a division by 0 or a negative root"
            )

    def __str__(self) -> str:
        return to_text(self.expression)


def read_target(function: Expr | str, dimension: int | str | Symbol | None = None) -> Target:
    """The target from a user's formula and dimension. Raises `InputError` if it is not a real function."""
    if isinstance(function, str):
        expression, hidden = _parse(function)
    else:
        expression = _adopt(function)
        hidden = TRUE
    named = _named_coordinates(expression)
    size = _read_dimension(dimension, expression, len(named))
    if size != 1 and len(named) == 1 and isinstance(function, str) and _BARS_ROUND_X.search(function):
        raise InputError("|x| is the size of the first coordinate alone; write |x1| for that, or sqrt(sum(x[i]^2))")
    outside = expression.xreplace({part: sp.Dummy() for part in expression.atoms(OverCoordinates)})
    if outside.has(entry, index):
        raise InputError("x[i] and i have a meaning only inside sum(...) or prod(...); put them in one")
    expression = _with_sinc(put_in(expression, {d: size}))
    if expression.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I):
        raise InputError(f"{quoted(function)} is not a real function in dimension {size}; correct it")
    target = Target(expression, size, named, hidden)
    if target.parameters and not named and not target.is_indexed:
        raise InputError(f"{quoted(function)} has parameters but no coordinate; write it in x1, x2, ... or x, y, z")
    return target


def _symbol(name: str) -> Symbol | None:
    """The symbol that a name stands for, or None if it is no variable.

    A variable is a coordinate, i, d, or a positive parameter: a letter or a Greek name, perhaps numbered.
    """
    if _is_coordinate(name):
        return Symbol(name, real=True)
    if name in ("x_i", "x[i]", "i", "d"):
        return {"i": index, "d": d}.get(name, entry)
    if re.fullmatch("(x[0-9]+){2,}|[xyz]{2,3}", name):
        raise InputError(f"{name} may be a product; write it with *, as in x1*x2")
    if re.fullmatch("[xyzX]_?[0-9]*", name):
        raise InputError(f"{name} is not a coordinate; write x1, x2, ... or x, y, z")
    stem = name.rstrip("0123456789_")
    is_parameter = (len(stem) == 1 or stem in greek_letters_set) and name not in CONSTANTS
    return Symbol(name, positive=True) if is_parameter else None


def _parse(text: str) -> tuple[Expr, Term]:
    """The formula in SymPy, and the conditions for it to exist that were lost in the conversion."""
    text = spelling.plain(text, (), ("sum", "prod"))
    plain = re.sub(r"x\s*\[\s*i\s*\]", "x_i ", text)  # x[i] becomes one name
    plain = re.sub(r"\bx(?:\s*\[\s*([0-9]+)\s*\]|_([0-9]+))", r"x\1\2", plain)  # x[2] and x_2 become x2
    symbols = {"x": Symbol("x", real=True)}
    for token, following in pairwise(tokenize(plain)):
        symbol = _symbol(token.text) if token.kind == "name" else None
        if symbol is None:
            continue
        # A parameter before a bracket is more likely a function that we do not know.
        is_parameter = symbol.is_positive and symbol not in (d, index)
        if not (is_parameter and following.text == "("):
            symbols[token.text] = symbol
    term, meanings = read_formula(plain, symbols, {"sum": ("term",), "prod": ("term",)})
    try:
        expression = to_sympy(term, meanings, {"sum": CoordinateSum, "prod": CoordinateProduct})
    except NotReal:
        raise NotReal(text) from None
    # `needs` are the conditions for the formula as the user wrote it, and `kept` those for SymPy's expression.
    existence = Existence(Simplifier())
    typed = term.replaced({name: _as_term(x) for name, x in meanings.items()})
    needs = existence.of(typed)
    if needs is TRUE:
        return expression, TRUE
    kept = parts("and", existence.of(converter(_as_term)(expression)))
    return expression, connect("and", (need for need in parts("and", needs) if need not in kept))


def _as_term(variable: Symbol) -> Term:
    return with_sign(named_term(variable.name), variable)


def _is_coordinate(name: str) -> bool:
    return name in _LETTERS or bool(_NUMBERED.fullmatch(name))


def _adopt(function: object) -> Expr:
    """A user's SymPy expression with this module's symbols in place of its own, and with exact decimals."""
    if not isinstance(function, Expr) or not all(symbol.is_Symbol for symbol in function.free_symbols):
        raise InputError("pass the target as text, or as a SymPy expression in x1, x2, ...")
    renamed = {
        s: _symbol(re.sub("^x_([0-9])", r"x\1", s.name)) or Symbol(s.name, positive=True) for s in function.free_symbols
    }
    for given, adopted in renamed.items():
        if adopted.is_positive and given.is_positive is False:
            raise InputError(f"{given} is declared not to be positive, and parameters are; substitute -{given}")
    return with_exact_decimals(function).xreplace(renamed)


def _named_coordinates(expression: Expr) -> tuple[Symbol, ...]:
    """The coordinates from the first to the last that occurs in the expression."""
    names = {symbol.name for symbol in expression.free_symbols}
    numbered = [int(match[1]) for match in map(_NUMBERED.fullmatch, names) if match]
    letters = [position for position, letter in enumerate(_LETTERS, 1) if letter in names]
    if letters and (numbered or entry.name in names):
        raise InputError("the target mixes two ways of naming coordinates; use x1, x2, ... or x, y, z")
    if max(numbered, default=0) > MAX_WRITTEN_OUT:
        raise InputError(f"coordinates can be named up to x{MAX_WRITTEN_OUT}; beyond that use sum or prod over x[i]")
    if letters:
        chosen = list(_LETTERS[: max(letters)])
    else:
        chosen = [f"x{number}" for number in range(1, max(numbered, default=0) + 1)]
    return tuple(Symbol(name, real=True) for name in chosen)


def _read_dimension(dimension: object, expression: Expr, least: int) -> Expr:
    """The dimension as a whole number or the symbol d. `least` is the number of coordinates that are named."""
    if dimension is None:
        if expression.has(OverCoordinates):
            raise InputError("sum and prod need a dimension; add --dimension 50, or --dimension d for a formula")
        return sp.Integer(max(least, 1))
    text = str(dimension).strip()
    if text == "d":
        return d
    is_whole = isinstance(dimension, str | numbers.Integral) and re.fullmatch("[0-9]{1,9}", text)
    if not is_whole or not max(least, 1) <= int(text) <= MAX_DIMENSION:
        choices = f"d or a whole number from {max(least, 1)} to {MAX_DIMENSION:,}"
        raise InputError(f"the dimension cannot be {quoted(dimension)}; use {choices}")
    return sp.Integer(text)


def _with_sinc(expression: Expr) -> Expr:
    """The expression with each sin(u)/u rewritten as sinc(u), which has a value at 0."""

    def rewrite(product: Expr) -> Expr:
        for sine in (factor for factor in product.args if isinstance(factor, sp.sin)):
            for divisor in (f.base for f in product.args if f.is_Pow and f.exp.is_Integer and f.exp < 0):
                ratio = sp.cancel(sine.args[0] / divisor)
                if _varies(divisor) and not _varies(ratio):
                    rest = product / sine * divisor * ratio
                    return _with_sinc(rest) * sp.sinc(sine.args[0])
        return product

    return expression.replace(lambda node: node.is_Mul, rewrite)


def _varies(expression: Expr) -> bool:
    """Whether the expression depends on a coordinate. Every other symbol is positive."""
    return any(not symbol.is_positive for symbol in expression.free_symbols)
