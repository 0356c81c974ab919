"""Special functions that SymPy must not rewrite.

Written with `erfc`, the normal distribution function turns into `1 - erfc/2` and loses its lower tail.
As functions of their own they reach each back end whole, and the back end evaluates them stably.
"""

from typing import Any

import sympy as sp
from sympy import Expr

from derive.formulas.trees import SYMPY_FUNCTIONS, guarded, is_constant, proved_sign, sealed
from derive.terms.functions import FUNCTIONS
from derive.terms.parser import filled
from derive.terms.term import INF, PI, Term


def normal_moment(order: int, mean: Expr) -> Expr:
    """E (G + mean)^order for a standard normal G."""
    return sp.Add(
        *(
            sp.binomial(order, power) * sp.factorial2(power - 1) * mean ** (order - power)
            for power in range(0, order + 1, 2)
        )
    )


class _Special(sp.Function):
    """A real function with an elementary definition, which is used only on request or at a number."""

    is_real = True
    latex_name = ""

    def definition(self, *args: Expr) -> Expr:
        raise NotImplementedError

    def _eval_evalf(self, prec: int) -> Expr | None:
        if self.free_symbols:
            return None
        exact = (sp.Rational(a) if a.is_Float else a for a in self.args)
        return self.definition(*exact)._eval_evalf(prec)

    def _eval_rewrite_as_erfc(self, *args: Expr, **hints: Any) -> Expr:
        return self.definition(*args)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        call = rf"{self._latex_name()}\!\left({printer._print(self.args[-1])}\right)"
        return call if exp is None else f"{call}^{{{exp}}}"

    def _latex_name(self) -> str:
        return self.latex_name or rf"\operatorname{{{type(self).__name__}}}"


class Tabled(_Special):
    """A function in `derive.terms.functions.FUNCTIONS`, whose values, slope and definition come from there."""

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
    """A formula from the table of functions, at x."""
    functions = SYMPY_FUNCTIONS | {function.operation: function for function in Tabled.__subclasses__()}

    def build(term: Term) -> Expr:
        if term.op == "number":
            return sp.Rational(*term.value.as_integer_ratio())
        return functions[term.op](*map(build, term.args)) if term.args else {PI: sp.pi, INF: sp.oo}.get(term, x)

    return build(filled(text))


class phi(Tabled):
    """The standard normal density φ(x), as a SymPy function.

    Args:
        x: A SymPy expression or a number.

    >>> from derive import phi
    >>> phi(0)
    sqrt(2)/(2*sqrt(pi))
    """

    operation, is_positive, latex_name = "phi", True, r"\varphi"


class Phi(Tabled):
    """The standard normal distribution function Φ(x), as a SymPy function that keeps its lower tail.

    Args:
        x: A SymPy expression or a number.

    >>> from derive import Phi
    >>> Phi(-9).evalf(5)
    1.1286e-19
    """

    operation, is_positive, latex_name = "Phi", True, r"\Phi"


class sigmoid(Tabled):
    operation, is_positive = "sigmoid", True


class softplus(Tabled):
    operation, is_positive = "softplus", True


class expm1(Tabled):
    """exp(x) - 1, which keeps its digits next to x = 0."""

    operation = "expm1"


class hazard(Tabled):
    """The normal hazard rate φ(x)/Φ(-x), which is finite where both parts underflow."""

    operation, is_positive = "hazard", True


class T(_Special):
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
        return _by_recurrence(int(args[0]), args[1]).rewrite(sp.erfc)

    def fdiff(self, argindex: int = 2) -> Expr:
        order, x = self.args
        return order * T(order - 1, x)

    def _eval_expand_func(self, **hints: Any) -> Expr:
        return _by_recurrence(int(self.args[0]), self.args[1])

    def _latex_name(self) -> str:
        return f"T_{{{self.args[0]}}}"

    def _sympystr(self, printer: Any) -> str:
        return f"T{self.args[0]}({printer._print(self.args[1])})"


def _by_recurrence(order: int, x: Expr) -> Expr:
    """T(order, x) in terms of Phi and phi, by Stein's identity."""
    previous, current = phi(x), Phi(x)
    for k in range(order):
        previous, current = current, x * current + max(k, 1) * previous
    return current


def as_truncated_moment(expression: Expr) -> tuple[int, Expr] | None:
    """The order and argument of a `T` or `Phi`, and None for anything else."""
    if isinstance(expression, T):
        return int(expression.args[0]), expression.args[1]
    return (0, expression.args[0]) if isinstance(expression, Phi) else None


class step(sp.Function):
    """1 for a positive argument, else 0."""

    operation = "step"
    nargs = 1
    is_nonnegative = True

    @classmethod
    def eval(cls, x: Expr) -> Expr | None:
        x = sealed(x)
        if x.is_extended_positive:
            return sp.S.One
        return sp.S.Zero if x.is_extended_nonpositive else None

    def fdiff(self, argindex: int = 1) -> Expr:
        return sp.DiracDelta(self.args[0])


class Side(step):
    """The step in T(k, a) = Side(a) E(G + a)^k + Tail(k, a). Its jump cancels the tail's, so both omit it."""

    operation = "side"


class Tail(_Special):
    """What T(k, a) differs by from its limit on the same side of 0. It decays in both directions."""

    operation = "Tail"
    nargs = 2
    is_number = False

    def _eval_evalf(self, prec: int) -> None:
        return None


class phase_angle(_Special):
    """atan2 left as it is. SymPy's own turns complex, or takes minutes, where it cannot tell the signs."""

    operation = "atan2"
    nargs = 2

    def _eval_evalf(self, prec: int) -> Expr | None:
        parts = [part._eval_evalf(prec + 64) for part in self.args]
        return sp.atan2(*parts).evalf(prec // 3 + 1) if all(getattr(p, "is_Float", False) for p in parts) else None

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
        term = total = 1
        for i in range(min(int(m), int(d))):
            term = term * (int(m) - i) // (i + 1)
            total += term
        return sp.Integer(total)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        m, d = map(printer._print, self.args)
        return rf"\sum_{{i \leq {d}}} \binom{{{m}}}{{i}}"


class fine_power(_Special):
    """A positive number to a rational power with a large denominator, whose roots SymPy would expand."""

    operation = "power"
    nargs = 2
    is_positive = True

    def _eval_evalf(self, prec: int) -> Expr:
        base, exponent = (argument._eval_evalf(prec + 64) for argument in self.args)
        return base**exponent

    def _sympystr(self, printer: Any) -> str:
        return "({})**({})".format(*map(printer._print, self.args))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        base, exponent = self.args
        power = rf"\left({printer._print(base)}\right)^{{{exponent}}}"
        return power if exp is None else rf"\left({power}\right)^{{{exp}}}"


def exact_power(base: Expr, exponent: Expr) -> Expr:
    """base^exponent, in a time that does not grow with the exponent's denominator."""
    if not (exponent.is_Rational and exponent.q > 100 and is_constant(base) and proved_sign(base) == 1):
        return guarded(sp.Pow, base, exponent)
    if base.is_Rational and max(base.p, base.q).bit_length() >= exponent.q:
        (top, top_exact), (bottom, bottom_exact) = (sp.integer_nthroot(part, exponent.q) for part in (base.p, base.q))
        if top_exact and bottom_exact:
            return sp.Rational(top, bottom) ** exponent.p
    return base if base == 1 else fine_power(sealed(base, sparing_plain=True), exponent)


JUMPING = (step, sp.sign, sp.floor, sp.Piecewise)
"""The functions by which a formula can be discontinuous."""
