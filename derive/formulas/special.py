"""The special functions of the derivations, as SymPy functions that SymPy must not rewrite.

Most come from a standard normal G: its density φ, its distribution function Φ, and the truncated moments
T(k, a) = E max(0, G + a)^k, in which the Gaussian mean of any piecewise polynomial can be written. If Φ were written
with `erfc`, SymPy would turn it into `1 - erfc/2`, which loses the lower tail. As functions of their own, these reach
the numerical code whole, and are evaluated stably there.

A class's `operation` is the function's name in a `Term`, the plain tree that the compiler and the proof checker read.
"""

from typing import Any

import sympy as sp
from sympy import Expr

from derive.formulas.trees import SYMPY_FUNCTIONS, guarded, is_constant, proved_sign, sealed
from derive.terms.functions import FUNCTIONS
from derive.terms.parser import filled
from derive.terms.term import INF, PI, Term

_GUARD_BITS = 64  # the extra precision for the arguments of a function that is evaluated
_LARGEST_PLAIN_ROOT = 100  # a power of a number whose exponent has a larger denominator is a `fine_power`


def normal_moment(order: int, mean: Expr) -> Expr:
    """E (G + mean)^order for a standard normal G, by the binomial theorem. E G^k is (k - 1)!! for even k, else 0."""
    even = range(0, order + 1, 2)
    return sp.Add(*(sp.binomial(order, k) * sp.factorial2(k - 1) * mean ** (order - k) for k in even))


class _SpecialFunction(sp.Function):
    """A real function with an elementary definition, which is used only on request or at a number."""

    is_real = True
    latex_name = ""

    def definition(self, *args: Expr) -> Expr:
        raise NotImplementedError

    def _eval_evalf(self, prec: int) -> Expr | None:
        if self.free_symbols:
            return None
        exact = (sp.Rational(value) if value.is_Float else value for value in self.args)
        return self.definition(*exact)._eval_evalf(prec)

    def _eval_rewrite_as_erfc(self, *args: Expr, **hints: Any) -> Expr:
        return self.definition(*args)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        call = rf"{self._latex_name()}\!\left({printer._print(self.args[-1])}\right)"
        return call if exp is None else f"{call}^{{{exp}}}"

    def _latex_name(self) -> str:
        return self.latex_name or rf"\operatorname{{{type(self).__name__}}}"


class Tabled(_SpecialFunction):
    """A function whose special values, derivative and definition come from the table in `derive.terms.functions`."""

    operation: str
    nargs = 1

    @classmethod
    def eval(cls, x: Expr) -> Expr | None:
        known = dict(zip((-sp.oo, sp.S.Zero, sp.oo), FUNCTIONS[cls.operation].values, strict=True)).get(x)
        return from_table(known) if known else None

    def definition(self, *args: Expr) -> Expr:
        return from_table(FUNCTIONS[self.operation].definition, *args)

    def fdiff(self, argindex: int = 1) -> Expr:
        return from_table(FUNCTIONS[self.operation].slope, *self.args)


def from_table(text: str, x: Expr | None = None) -> Expr:
    """A formula in x from the table of functions, as a SymPy expression at the given x."""
    functions = SYMPY_FUNCTIONS | {function.operation: function for function in Tabled.__subclasses__()}

    def build(term: Term) -> Expr:
        if term.op == "number":
            return sp.Rational(*term.value.as_integer_ratio())
        if term.args:
            return functions[term.op](*map(build, term.args))
        return {PI: sp.pi, INF: sp.oo}.get(term, x)

    return build(filled(text))


class phi(Tabled):
    """The standard normal density φ(x), as a SymPy function.

    Args:
        x: A SymPy expression or a number.

    >>> from derive import phi
    >>> phi(0)
    sqrt(2)/(2*sqrt(pi))
    """

    operation = "phi"
    is_positive = True
    latex_name = r"\varphi"


class Phi(Tabled):
    """The standard normal distribution function Φ(x), as a SymPy function that keeps its lower tail.

    Args:
        x: A SymPy expression or a number.

    >>> from derive import Phi
    >>> Phi(-9).evalf(5)
    1.1286e-19
    """

    operation = "Phi"
    is_positive = True
    latex_name = r"\Phi"


class sigmoid(Tabled):
    """The logistic function 1/(1 + exp(-x))."""

    operation = "sigmoid"
    is_positive = True


class softplus(Tabled):
    """log(1 + exp(x)), which does not overflow for large x."""

    operation = "softplus"
    is_positive = True


class expm1(Tabled):
    """exp(x) - 1, which keeps its digits next to x = 0."""

    operation = "expm1"


class hazard(Tabled):
    """The normal hazard rate φ(x)/Φ(-x), which is finite where both parts underflow."""

    operation = "hazard"
    is_positive = True


class T(_SpecialFunction):
    """The truncated moment T(k, a) = E max(0, G + a)^k for a standard normal G, as a SymPy function.

    Args:
        order: The whole number k. T(0, a) is Phi(a).
        x: The shift a, a SymPy expression or a number.

    >>> from derive import T
    >>> T(2, 0)
    1/2
    """

    operation = "T"
    nargs = 2
    is_positive = True

    @classmethod
    def eval(cls, order: Expr, x: Expr) -> Expr | None:
        if order == 0:
            return Phi(x)
        if x is sp.S.Zero:
            return _by_recurrence(int(order), x)
        return {sp.oo: sp.oo, -sp.oo: sp.S.Zero}.get(x)

    def definition(self, *args: Expr) -> Expr:
        order, x = args
        return _by_recurrence(int(order), x).rewrite(sp.erfc)

    def fdiff(self, argindex: int = 2) -> Expr:
        order, x = self.args
        return order * T(order - 1, x)

    def _eval_expand_func(self, **hints: Any) -> Expr:
        order, x = self.args
        return _by_recurrence(int(order), x)

    def _latex_name(self) -> str:
        return f"T_{{{self.args[0]}}}"

    def _sympystr(self, printer: Any) -> str:
        order, x = self.args
        return f"T{order}({printer._print(x)})"


def _by_recurrence(order: int, x: Expr) -> Expr:
    """T(order, x) in Φ and φ. By Stein's identity, T(k + 1, x) = x·T(k, x) + k·T(k - 1, x), and T(1, x) = xΦ + φ."""
    previous = phi(x)
    current = Phi(x)
    for k in range(order):
        previous, current = current, x * current + max(k, 1) * previous
    return current


def as_truncated_moment(expression: Expr) -> tuple[int, Expr] | None:
    """The order and argument of a `T` or `Phi`, and None for anything else."""
    if isinstance(expression, T):
        order, x = expression.args
        return int(order), x
    if isinstance(expression, Phi):
        return 0, expression.args[0]
    return None


class step(sp.Function):
    """1 for a positive argument, else 0."""

    operation = "step"
    nargs = 1
    is_nonnegative = True

    @classmethod
    def eval(cls, x: Expr) -> Expr | None:
        x = sealed(x)  # so that the sign of an irrational number is proved, and not guessed in floating point
        if x.is_extended_positive:
            return sp.S.One
        return sp.S.Zero if x.is_extended_nonpositive else None

    def fdiff(self, argindex: int = 1) -> Expr:
        return sp.DiracDelta(self.args[0])


class Side(step):
    """The step function in the split T(k, a) = Side(a)·E(G + a)^k + Tail(k, a).

    For a large positive a, the split parts the moment into a polynomial and a small rest, so that the polynomials of
    two moments can cancel exactly (see `derive.calculus.tails`). The jump of Side at 0 cancels that of the tail, so the
    compiler's derivatives of both leave the jump out.
    """

    operation = "side"


class Tail(_SpecialFunction):
    """Tail(k, a) is T(k, a) for a ≤ 0, and T(k, a) - E(G + a)^k for a > 0. It decays in both directions."""

    operation = "Tail"
    nargs = 2
    is_number = False

    def _eval_evalf(self, prec: int) -> None:
        return None


class phase_angle(_SpecialFunction):
    """atan2(y, x), left as it is. SymPy's own turns complex, or takes minutes, where it cannot tell the signs."""

    operation = "atan2"
    nargs = 2

    def _eval_evalf(self, prec: int) -> Expr | None:
        parts = [part._eval_evalf(prec + _GUARD_BITS) for part in self.args]
        if not all(getattr(part, "is_Float", False) for part in parts):
            return None
        digits = prec // 3 + 1  # `prec` is in bits, and a decimal digit is worth more than 3
        return sp.atan2(*parts).evalf(digits)

    def _sympystr(self, printer: Any) -> str:
        return "atan2({}, {})".format(*map(printer._print, self.args))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return str(printer._print(sp.atan2(*self.args, evaluate=False)))


class binomial_sum(sp.Function):
    """binomial_sum(m, d) = C(m, 0) + ... + C(m, d)."""

    operation = "binomial_sum"
    nargs = 2
    is_positive = True

    @classmethod
    def eval(cls, m: Expr, d: Expr) -> Expr | None:
        if not (m.is_Integer and d.is_Integer):
            return None
        term = 1
        total = 1
        for i in range(min(int(m), int(d))):
            term = term * (int(m) - i) // (i + 1)
            total += term
        return sp.Integer(total)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        m, d = map(printer._print, self.args)
        return rf"\sum_{{i \leq {d}}} \binom{{{m}}}{{i}}"


class fine_power(_SpecialFunction):
    """A positive number to a rational power with a large denominator, whose roots SymPy would expand."""

    operation = "power"
    nargs = 2
    is_positive = True

    def _eval_evalf(self, prec: int) -> Expr:
        base, exponent = (argument._eval_evalf(prec + _GUARD_BITS) for argument in self.args)
        return base**exponent

    def _sympystr(self, printer: Any) -> str:
        return "({})**({})".format(*map(printer._print, self.args))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        base, exponent = self.args
        power = rf"\left({printer._print(base)}\right)^{{{exponent}}}"
        return power if exp is None else rf"\left({power}\right)^{{{exp}}}"


def exact_power(base: Expr, exponent: Expr) -> Expr:
    """base^exponent, in a time that does not grow with the exponent's denominator.

    SymPy would work out 2^0.123456 by way of roots of a very high order. Such a power is kept whole as a `fine_power`,
    unless its value is rational. Any other power is SymPy's own, built by `guarded` so that no sign is guessed.
    """
    is_high_root = exponent.is_Rational and exponent.q > _LARGEST_PLAIN_ROOT
    if not (is_high_root and is_constant(base) and proved_sign(base) == 1):
        return guarded(sp.Pow, base, exponent)
    may_have_rational_root = base.is_Rational and max(base.p, base.q).bit_length() >= exponent.q
    if may_have_rational_root:
        top, is_top_exact = sp.integer_nthroot(base.p, exponent.q)
        bottom, is_bottom_exact = sp.integer_nthroot(base.q, exponent.q)
        if is_top_exact and is_bottom_exact:
            return sp.Rational(top, bottom) ** exponent.p
    if base == 1:
        return base
    return fine_power(sealed(base, sparing_plain=True), exponent)


JUMPING = (step, sp.sign, sp.floor, sp.Piecewise)
"""The functions by which a formula can be discontinuous."""
