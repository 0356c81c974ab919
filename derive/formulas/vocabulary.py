"""The functions and constants that typed formulas may use, and the limits on the numbers in them."""

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

import sympy as sp
from sympy import Basic, Expr

from derive.errors import InputError, quoted
from derive.formulas.special import Phi, Sealed, T, exact_power, phi, sigmoid, softplus, step

MAX_EXPONENT = 10_000
_MAX_BITS = 8 * MAX_EXPONENT

CONSTANTS = {"pi": sp.pi, "e": sp.E, "inf": sp.oo}


def _huber(x: Expr, threshold: Expr) -> Expr:
    linear = threshold * (sp.Abs(x) - threshold / 2)
    return sp.Piecewise((x**2 / 2, sp.Abs(x) <= threshold), (linear, True))


_UNARY: dict[str, Callable[[Expr], Expr]] = {
    **{name: getattr(sp, name) for name in ("sqrt", "exp", "log", "sign", "erf", "erfc", "atan")},
    **{name: getattr(sp, name) for name in ("sin", "cos", "tan", "sinc", "sinh", "cosh", "tanh", "sech")},
    "ln": sp.log,
    "abs": sp.Abs,
    "Abs": sp.Abs,
    "Gamma": sp.gamma,
    "Phi": Phi,
    "phi": phi,
    "T1": lambda x: T(1, x),
    "T2": lambda x: T(2, x),
    "step": step,
    "sigmoid": sigmoid,
    "softplus": softplus,
}
_BINARY: dict[str, Callable[[Expr, Expr], Expr]] = {
    "huber": _huber,
    "Beta": lambda a, b: sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b),
}
_EXTREMA = {"max": sp.Max, "Max": sp.Max, "min": sp.Min, "Min": sp.Min}
_CHEAP_AT_ANY_SIZE = {"sqrt", "log", "ln", "abs", "Abs", "sign", "step", "atan", "huber", *_EXTREMA}

FUNCTIONS = (*_UNARY, *_BINARY, *_EXTREMA, "piecewise")


def decimal_number(text: str) -> Expr:
    """The exact value of a decimal."""
    exponent = text.lower().partition("e")[2].lstrip("+-0")
    if len(exponent) > 9 or abs(Decimal(text).adjusted()) > MAX_EXPONENT:
        raise InputError(f"{quoted(text)} is out of range: keep exponents within ±{MAX_EXPONENT:,}")
    return sp.Rational(*Fraction(Decimal(text)).as_integer_ratio())


def check_size(value: Expr) -> Expr:
    """Refuse a number so long or large that the next operation on it might never end."""
    too_long = any(max(abs(r.p), r.q).bit_length() > _MAX_BITS for r in value.atoms(sp.Rational))
    if too_long or _decades(value) > MAX_EXPONENT + 1:
        raise InputError(f"a number is out of range: keep it between 1e-{MAX_EXPONENT} and 1e{MAX_EXPONENT}")
    return value


def _decades(value: Expr) -> Expr:
    """|log10| of a number, roughly; 0 for anything else."""
    size = _rough_size(value)
    return abs(sp.log(size) / sp.log(10)).evalf(3) if size.is_Float and size > 0 else sp.S.Zero


def _rough_size(value: Expr) -> Expr:
    """Good enough for a limit; 0 for what is not a finite number."""
    if value.free_symbols:
        return sp.S.Zero
    size = abs(value.replace(Sealed, lambda number: number).evalf(5))
    return size if size.is_Float else sp.S.Zero


def _sealed(value: Expr) -> Expr:
    """SymPy rounds an argument first, so near a zero or a pole it misjudges even the sign: log(1 + exp(-60)) is 0."""

    def is_delicate(call: Expr) -> bool:
        argument = call.args[0]
        if isinstance(call, sp.log):
            return bool(100 * _rough_size(argument - 1) < 1)
        return not argument.is_positive if isinstance(call, sp.gamma) else True

    calls = value.atoms(sp.log, sp.gamma, sp.sinc) - {done.args[0] for done in value.atoms(Sealed)}
    return value.xreplace({call: Sealed(call) for call in calls if call.is_number and is_delicate(call)})


def power(base: Expr, exponent: Expr) -> Expr:
    if not exponent.free_symbols:
        longest = max((max(abs(r.p), r.q).bit_length() - 1 for r in base.atoms(sp.Rational)), default=0)
        size = _rough_size(exponent)
        if size > MAX_EXPONENT or size * longest > _MAX_BITS:
            raise InputError(f"a power is too large: keep exponents and results within 1e±{MAX_EXPONENT}")
    return check_size(exact_power(base, exponent))


def check_arguments(name: str, arguments: list[Basic]) -> None:
    if name not in _CHEAP_AT_ANY_SIZE and any(_rough_size(argument) > MAX_EXPONENT for argument in arguments):
        raise InputError(f"an argument of {name} is too large: keep it within ±{MAX_EXPONENT:,}")


def call(name: str, arguments: list[Basic]) -> Expr:
    """Apply one of `FUNCTIONS`."""
    if name == "piecewise":
        return _piecewise(arguments)
    if not all(isinstance(argument, Expr) for argument in arguments):
        raise InputError(f"{name} takes values, not comparisons")
    check_arguments(name, arguments)
    if name in _EXTREMA and len(arguments) >= 2:
        return _EXTREMA[name](*arguments)
    if name in _BINARY and len(arguments) == 2:
        return check_size(_sealed(_BINARY[name](*arguments)))
    if name in _UNARY and len(arguments) == 1:
        return check_size(_sealed(_UNARY[name](*arguments)))
    wanted = "one argument" if name in _UNARY else "two arguments"
    raise InputError(f"{name} takes {wanted}, not {len(arguments)}")


def _piecewise(arguments: list[Basic]) -> Expr:
    values, conditions = arguments[::2], arguments[1::2]
    if (
        len(values) != len(conditions) + 1
        or not all(isinstance(value, Expr) for value in values)
        or any(isinstance(condition, Expr) for condition in conditions)
    ):
        raise InputError("write piecewise(value, condition, ..., otherwise)")
    return sp.Piecewise(*zip(values, [*conditions, True], strict=True))
