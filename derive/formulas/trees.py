"""The bridge from SymPy to exact signs: expressions as `Term`s, and numbers whose signs SymPy may not guess.

SymPy finds the sign of a number in floating point. It takes log(1 + exp(-60)) for 0, and would then simplify a max, an
absolute value or a comparison wrongly. So the engine does three things:

- `converter` and `term_of` turn an expression into a `Term`, the plain tree on which `derive.terms` does exact algebra
  and interval arithmetic with rigorous error bounds (the library Arb). `proved_sign` finds the sign of a number in that
  way.
- `sealed` wraps each irrational number as a `Sealed` atom. SymPy cannot look inside, and gets the proved sign when it
  asks. `revealed` takes the wrapping off.
- `guarded` calls a SymPy function after sealing the numbers whose signs that function might ask for, and `put_in`
  substitutes values with such calls. Derivations use these two in place of plain calls and of `subs`.
"""

from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

import sympy as sp
from sympy import Basic, Expr
from sympy.core.expr import AtomicExpr
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean
from sympy.printing.precedence import precedence

from derive.errors import InputError, quoted
from derive.formulas.listed import Entries, rational_sign
from derive.terms.algebra import signed, simplify
from derive.terms.balls import Signs
from derive.terms.identities import is_zero, sign_of
from derive.terms.term import FALSE, INF, MINUS_INF, NAN, ONE, PI, TRUE, Term, minus, number, symbol, table

Naming = Callable[[sp.Symbol], Term]
"""Gives the term for each SymPy symbol."""

_ATOMS = {sp.pi: PI, sp.E: Term("exp", ONE), sp.Catalan: Term("catalan"), sp.oo: INF, -sp.oo: MINUS_INF}
_ATOMS |= {sp.nan: NAN, sp.zoo: NAN, sp.true: TRUE, sp.false: FALSE}

SYMPY_FUNCTIONS: dict[str, Any] = {
    **{name: getattr(sp, name) for name in ("exp", "log", "erf", "erfc", "gamma", "sign", "floor", "ceiling")},
    **{name: getattr(sp, name) for name in ("sin", "cos", "tan", "asin", "atan", "sinc", "sinh", "cosh", "tanh")},
    **{name: getattr(sp, name) for name in ("sech", "factorial", "binomial", "atan2", "besseli", "zeta")},
    **{name.lower(): getattr(sp, name) for name in ("Add", "Max", "Min", "Abs", "And", "Or", "Not")},
    **{relation.rel_op: relation for relation in (sp.Lt, sp.Le, sp.Gt, sp.Ge, sp.Eq, sp.Ne)},
    "multiply": sp.Mul,
    "power": sp.Pow,
}
"""SymPy's functions, by the name of their operation in a term. A function of our own has that name as `operation`."""

_OPERATIONS = {function: name for name, function in SYMPY_FUNCTIONS.items()}
_UNDEFINED = sp.Dummy("undefined", real=True)  # marks a condition on a value that does not exist
# The operations that SymPy evaluates by asking for a sign.
_SWITCHES = ("max", "min", "abs", "sign", "step", "floor", "ceiling")
_GUARD_BITS = 256  # the extra precision at which a sealed number is evaluated


def _operation(expression: Basic) -> str | None:
    """The name of an expression's outermost operation in a term; None if terms have no such operation."""
    return _OPERATIONS.get(type(expression), getattr(expression, "operation", None))


def _by_name(variable: sp.Symbol) -> Term:
    return symbol(variable.name)


@lru_cache(maxsize=64)
def _table_of(entries: Entries) -> Term:
    return table(Fraction(entry.p, entry.q) for entry in entries.numbers)


def converter(naming: Naming = _by_name, known: Mapping[Basic, Term] = {}) -> Callable[[Basic], Term]:
    """A function from expressions to their terms. What has no operation in a term is refused, never passed through.

    `naming` gives the term for each free symbol, and `known` gives the terms of any parts that are converted already.
    """

    @cache
    def convert(expression: Basic) -> Term:
        if expression in known:
            return known[expression]
        if expression.is_Rational:
            return number(Fraction(int(expression.p), int(expression.q)))
        if expression.is_Symbol:
            if _operation(expression) == "variable":  # a variable of integration
                return Term("variable", value=expression.name)
            return naming(expression)
        if isinstance(expression, Sealed):
            return convert(expression.number)
        if isinstance(expression, sp.Heaviside):
            return convert(expression.rewrite(sp.Piecewise))
        if isinstance(expression, Entries):
            return _table_of(expression)
        if not expression.args and expression in _ATOMS:
            return _ATOMS[expression]
        if isinstance(expression, sp.Piecewise):
            result = NAN
            for value, condition in reversed(expression.args):
                if condition is sp.true:
                    result = convert(value)
                else:
                    result = Term("if", convert(condition), convert(value), result)
            return result
        if isinstance(expression, sp.ITE):
            return convert(expression.to_nnf())
        if isinstance(expression, sp.polygamma) and expression.args[0].is_Integer:
            return Term("polygamma", *map(convert, reversed(expression.args)))
        operation = _operation(expression)
        if operation is None:
            raise InputError(f"{quoted(expression)} cannot be evaluated; write it without {type(expression).__name__}")
        return Term(operation, *map(convert, expression.args))

    return convert


def term_of(expression: Basic) -> Term:
    """An expression as a term, with its symbols known by their names."""
    return converter()(expression)


@lru_cache(maxsize=4096)
def constant_term(value: Expr) -> Term:
    """A number as a simplified term."""
    return simplify(term_of(value))


def declared_signs(variable: sp.Symbol) -> Signs:
    """The signs that a SymPy symbol is declared to have."""
    excluded = {-1: variable.is_nonnegative, 0: variable.is_nonzero, 1: variable.is_nonpositive}
    return frozenset(sign for sign, is_out in excluded.items() if not is_out)


def with_sign(name: Term, variable: sp.Symbol) -> Term:
    """A symbol's term, with the signs that SymPy's symbol is declared to have."""
    return signed(name, declared_signs(variable))


def proved_sign(value: Expr) -> int | None:
    """The sign of a number, by exact algebra or by Arb; None if neither can tell."""
    if value.is_Rational:
        return rational_sign(value)
    return sign_of(constant_term(value))


class Sealed(AtomicExpr):
    """A real number that SymPy treats as a symbol of known sign. It still prints and evaluates as that number."""

    __slots__ = ("number",)

    number: Expr
    is_commutative = True
    is_real = True
    is_number = False

    def __new__(cls, value: Expr) -> Expr:
        term = constant_term(value)
        if term.op == "number":
            return sp.Rational(*term.value.as_integer_ratio())
        if sign_of(term) == 0:
            return sp.S.Zero
        created: Sealed = AtomicExpr.__new__(cls)
        created.number = value
        return created

    def __getnewargs__(self) -> tuple[Expr]:
        return (self.number,)

    def _hashable_content(self) -> tuple[Expr]:
        return (self.number,)

    def _eval_is_extended_positive(self) -> bool | None:
        sign = proved_sign(self.number)
        return None if sign is None else sign > 0

    def _eval_is_extended_negative(self) -> bool | None:
        sign = proved_sign(self.number)
        return None if sign is None else sign < 0

    def _eval_evalf(self, prec: int) -> Expr:
        return self.number._eval_evalf(prec + _GUARD_BITS)

    @property
    def precedence(self) -> int:
        return int(precedence(self.number))

    def _sympystr(self, printer: Any) -> str:
        return str(printer._print(self.number))

    def _pythoncode(self, printer: Any) -> str:
        return f"({printer._print(self.number)})"

    _numpycode = _scipycode = _mpmathcode = _lambdacode = _sympyrepr = _pythoncode

    def _latex(self, printer: Any) -> str:
        written = str(printer._print(self.number))
        return rf"\left({written}\right)" if self.number.is_Add else f"{{{written}}}"


@lru_cache(maxsize=16384)
def is_constant(expression: Basic) -> bool:
    """Whether an expression is a finite number that Arb can enclose."""
    if not expression.args:
        return bool(isinstance(expression, Sealed) or expression.is_Rational or expression.is_NumberSymbol)
    is_known = isinstance(expression, Expr) and _operation(expression) not in (None, "integral", "sum", "prod")
    return is_known and all(map(is_constant, expression.args))


def _is_plain(value: Expr) -> bool:
    """Whether a number's sign shows in its form, as in -π/√2, so that SymPy needs no digits to find it."""
    if _operation(value) == "power":
        base, exponent = value.args
        return bool(exponent.is_Rational and _is_plain(base) and not base.could_extract_minus_sign())
    if value.is_Mul:
        return all(map(_is_plain, value.args))
    return bool(value.is_Atom or (isinstance(value, sp.exp) and value.args[0].is_Rational))


def sealed(expression: Basic, sparing_plain: bool = False) -> Basic:
    """The expression with each irrational number wrapped as a `Sealed` atom.

    With `sparing_plain`, a number is left unwrapped if its sign shows in its form, as that of -π/√2 does. SymPy can
    then still simplify it, as in √2·√2 = 2.
    """

    def seal(value: Expr) -> Expr:
        weight, rest = value.as_coeff_Mul()
        is_safe = rest.is_Rational or isinstance(rest, Sealed) or (sparing_plain and _is_plain(rest))
        return value if is_safe else weight * Sealed(rest)

    @cache
    def visit(part: Basic) -> Basic:
        if is_constant(part):
            return seal(part)
        if part.is_Add or part.is_Mul:  # the numbers in a sum or a product are sealed together, as one
            numbers = seal(part.func(*filter(is_constant, part.args)))
            others = [visit(argument) for argument in part.args if not is_constant(argument)]
            is_same = not numbers.has(Sealed) and all(other in part.args for other in others)
            return part if is_same else part.func(numbers, *others)
        arguments = tuple(map(visit, part.args))
        return part if arguments == part.args else _rebuilt(part, arguments)

    return visit(expression)


def _rebuilt(part: Basic, arguments: tuple[Basic, ...]) -> Basic:
    """The same operation on new arguments. An equation in symbols stays one, and is not judged true or false."""
    if isinstance(part, sp.Eq) and not all(map(is_constant, arguments)):
        return sp.Eq(*arguments, evaluate=False)
    return part.func(*arguments)


def guarded(function: Any, *arguments: Basic) -> Basic:
    """Call a SymPy function without letting it guess the sign of a number.

    For example, `guarded(sp.Max, 0, log(1 + exp(-60)))` is that logarithm, since its sign is proved. Sums, products and
    whole powers ask for no sign, and are called directly. Other functions get their irrational numbers sealed.
    """
    operation = _OPERATIONS.get(function, getattr(function, "operation", None))
    is_whole_power = operation == "power" and arguments[1].is_Integer
    if operation in ("add", "multiply", "and", "or", "not") or is_whole_power:
        return function(*arguments)
    if operation == "abs" and arguments[0].has(sp.sign) and not is_constant(arguments[0]):
        return sp.Abs(arguments[0], evaluate=False)  # SymPy can recurse without end over the sign of a sum
    is_comparison = isinstance(function, type) and issubclass(function, Relational)
    if not all(map(is_constant, arguments)):
        asks_signs = is_comparison or operation in (*_SWITCHES, "power", "log")
        safe = []
        for argument in arguments:
            may_stay_plain = not asks_signs or (operation == "power" and is_constant(argument))
            safe.append(sealed(argument, sparing_plain=may_stay_plain))
        return function(*safe)
    if is_comparison:
        left, right = arguments
        return function(sealed(left - right), sp.S.Zero)
    return _at_numbers(function, operation, arguments)


def _at_numbers(function: Any, operation: str | None, numbers: tuple[Basic, ...]) -> Basic:
    """A SymPy function at numbers, with each choice that rests on a sign made by a proved sign."""
    if operation in ("max", "min"):
        side = 1 if operation == "max" else -1
        unbeaten = [x for x in numbers if not any(proved_sign(other - x) == side for other in numbers)]
        if all(proved_sign(x - unbeaten[0]) == 0 for x in unbeaten):
            return unbeaten[0]
        return function(*map(sealed, unbeaten))
    if operation in ("abs", "sign", "step"):
        sign = proved_sign(numbers[0])
        if sign is not None:
            return sign * numbers[0] if operation == "abs" else function(sp.Integer(sign))
    if operation in ("sin", "cos") and numbers[0].is_Add:
        multiple = numbers[0].coeff(sp.pi)
        quarter_turns = 2 * multiple
        if quarter_turns.is_Integer:  # they are taken out here, as SymPy would not see them in a sealed number
            rest = sealed(numbers[0] - multiple * sp.pi, sparing_plain=True)
            if operation == "cos":  # cos(x) = sin(x + π/2)
                quarter_turns += 1
            wave = sp.cos(rest) if quarter_turns % 2 else sp.sin(rest)
            return (-1) ** (quarter_turns // 2) * wave
    if operation in _SWITCHES:
        return sealed(function(*map(sealed, numbers)))
    return function(*(sealed(x, sparing_plain=True) for x in numbers))


def absolute(value: Expr) -> Expr:
    """The absolute value, `guarded`."""
    return guarded(sp.Abs, sp.S(value))


def root(value: Expr) -> Expr:
    """The square root, `guarded`."""
    return guarded(sp.Pow, value, sp.S.Half)


def signum(value: Expr) -> Expr:
    """The sign function, `guarded`."""
    return guarded(sp.sign, value)


def is_positive(value: Expr) -> bool:
    """Whether an expression is proved to be positive, for every value of its symbols."""
    if is_constant(value):
        return proved_sign(value) == 1
    return bool(sealed(value).is_positive)


def revealed(formula: Expr) -> Expr:
    """The formula with its numbers unsealed, for the user's own algebra.

    SymPy simplifies the unsealed formula, and may do so wrongly. Unless the result is proved to equal the original, the
    sealed formula is returned.
    """
    opened = formula
    while opened.has(Sealed):
        opened = opened.xreplace({part: part.number for part in opened.atoms(Sealed)})
    if opened == formula or opened.has(sp.I, sp.nan, sp.zoo):
        return formula
    convert = converter(lambda variable: with_sign(_by_name(variable), variable))
    change = simplify(minus(convert(opened), convert(formula)))
    return opened if is_zero(change) else formula


def put_in(formula: Basic, values: Mapping[Any, Basic]) -> Basic:
    """The formula with values in place of some of its parts, as by `xreplace`, but with each call `guarded`."""

    @cache
    def visit(part: Basic) -> Basic:
        if part in values:
            return sp.sympify(values[part], strict=True)
        arguments = tuple(map(visit, part.args))
        if arguments == part.args:
            return part
        # SymPy can loop for ever over a function of a number that is not real, and refuses to compare one.
        is_undefined = any(x is sp.nan or x.has(sp.zoo, sp.I) for x in arguments)
        if is_undefined and _operation(part) not in (None, "add", "multiply"):
            return sp.Ne(_UNDEFINED, 0) if isinstance(part, Boolean) else sp.nan
        if isinstance(part, sp.Piecewise) and part.func(*arguments).has(_UNDEFINED):
            return sp.nan
        if _operation(part):
            return guarded(part.func, *arguments)
        return part.func(*arguments)

    return visit(formula)


def contains(domain: sp.Interval, value: Expr, strictly: bool = False) -> bool:
    """Whether a number is proved to be in an interval, or with `strictly` in its interior."""
    for end, inward, is_open in ((domain.start, 1, domain.left_open), (domain.end, -1, domain.right_open)):
        if end.is_infinite:
            continue
        allowed = (inward,) if is_open or strictly else (inward, 0)
        if proved_sign(value - end) not in allowed:
            return False
    return True
