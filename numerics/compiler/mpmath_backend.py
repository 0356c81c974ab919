"""The primitives in mpmath, at its working precision. What is not real comes back as nan."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from mpmath import libmp, mp, mpf

from numerics.compiler.emission import Primitives, with_definitions
from numerics.support.time_limit import check_deadline

_FAR_TAIL = -4
_GUARD_BITS = 10


def _number(value: Fraction) -> mpf:
    return mp.make_mpf(libmp.from_rational(value.numerator, value.denominator, mp.prec, "n"))


def _real(function: Callable[..., Any]) -> Callable[..., mpf]:
    def real_or_nan(*arguments: mpf) -> mpf:
        if any(map(mp.isnan, arguments)):
            return mp.nan
        try:
            value = function(*arguments)
        except (ZeroDivisionError, ValueError):
            return mp.nan
        return value if isinstance(value, mpf) else mp.nan

    return real_or_nan


def _guarded(x: mpf, factor: int = 2) -> Any:
    """More precision, for functions that lose a power of x."""
    return mp.extraprec(_GUARD_BITS + factor * max(mp.mag(x), 0) if mp.isfinite(x) and x else 0)


def _exp(x: mpf) -> mpf:
    """mpmath takes a huge argument for a whole number and powers e by it, which can take minutes."""
    if not mp.isfinite(x) or mp.mag(x) < 64:
        return mp.exp(x)
    with mp.extraprec(mp.mag(x) + _GUARD_BITS):
        doublings = mp.floor(x / mp.ln2)
        rest = x - doublings * mp.ln2
    return mp.ldexp(mp.exp(rest), int(doublings))


def _phi(x: mpf) -> mpf:
    with _guarded(x):
        return _exp(-x * x / 2) / mp.sqrt(2 * mp.pi)


def _erfc(x: mpf) -> mpf:
    check_deadline()  # at thousands of digits, this is where the time goes
    if mp.isfinite(x) and mp.mag(x) > 64:  # mpmath's own choice of series overflows a float here
        series = mp.hyp2f0(1, 0.5, -1 / (x * x)) if x > 0 else 0
        return _exp(-x * x) / (x * mp.sqrt(mp.pi)) * series if x > 0 else mpf(2)
    return mp.erfc(x)


def _Phi(x: mpf) -> mpf:
    with _guarded(x):
        return _erfc(-x / mp.sqrt(2)) / 2


def _moment(x: mpf, order: mpf, previous: mpf, before: mpf) -> mpf:
    if x >= (_FAR_TAIL if order <= 2 else 0):
        return x * previous + max(order - 1, 1) * before
    with _guarded(x - order, 2 * int(order)):  # the recurrence cancels, so its start needs more digits too
        before, previous = _phi(x), _Phi(x)
        for k in range(int(order)):
            before, previous = previous, x * previous + max(k, 1) * before
    return previous


_PARTIAL: dict[str, Callable[..., Any]] = {
    **{name: getattr(mp, name) for name in ("sqrt", "floor", "log", "log1p", "power", "erf", "gamma", "atan")},
    **{name: getattr(mp, name) for name in ("sin", "cos", "tan", "sinc", "sinh", "cosh", "tanh")},
    **{name: getattr(mp, name) for name in ("asin", "atan2", "besseli", "zeta")},
    "polygamma": lambda x, order: mp.psi(int(order), x),
    "divide": lambda a, b: a / b,
    "sign": lambda x: mpf(mp.sign(x)),
    "step": lambda x: mpf(int(x > 0)),
    "max": max,
    "min": min,
    "softplus": lambda x: max(x, mp.zero) + mp.log1p(mp.exp(-abs(x))),
    "exp": _exp,
    "erfc": _erfc,
    "sinc_derivative": lambda x, n: (mp.j**n * mp.hyp1f1(n + 1, n + 2, mp.j * x)).real / (n + 1),
    "phi": _phi,
    "Phi": _Phi,
    "moment": _moment,
}

_OWN: Primitives = {
    **{name: _real(function) for name, function in _PARTIAL.items()},
    "precision": lambda: mp.prec,
    "number": _number,
    "pi": lambda: +mp.pi,
    "catalan": lambda: +mp.catalan,
    "inf": lambda: mp.inf,
    "nan": lambda: mp.nan,
    "square": lambda x: x * x,
    "abs": abs,
    "clamp": lambda x: x,
    "select": lambda test, a, b: a if test > 0 else b if test <= 0 else mp.nan,
    "spike": lambda x: mp.zero,
}
PRIMITIVES = with_definitions(_OWN)
