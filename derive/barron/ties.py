"""Recognising amplitudes that are 0 and frequencies that are equal, however they are written.

A function is written as a sum of waves amplitude·cos(ω·x + β), with the frequencies ω. Its Barron norm of order s,
Σ |amplitude|·‖ω‖₁^s, bounds the error with which a neural network can approximate it. Waves of one frequency must be
added before the absolute values are taken, or the norm comes out too large. For example,
cos(x·log(6)) - cos(x·(log(2) + log(3))) is 0.

SymPy compares formulas by their form, and would miss that. So numbers are compared here by the sign of their
difference, proved in interval arithmetic, and by simplification where no sign can be proved.
"""

from collections import defaultdict

import sympy as sp
from sympy import Expr, Symbol

from derive.barron.measure import Vector
from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.formulas.trees import constant_term, is_constant, proved_sign, sealed
from derive.terms.balls import enclose_to
from derive.terms.precision import at_precision

# Numbers are filed in bins of width 1/_BINS_PER_UNIT, so that only near neighbours need an exact comparison.
_BINS_PER_UNIT = 2**30


def is_nothing(value: Expr) -> bool:
    """Whether an amplitude or a frequency is shown to be 0, for every value of the parameters."""
    # A Bessel coefficient of a series is compared only by its form. If it is 0 in disguise, it adds 0 to the norm.
    if value.has(sp.besseli):
        return bool(value == 0)
    if is_constant(value):
        sign = proved_sign(value)
        if sign is None:
            return _cancels(value)
        return sign == 0
    known = sealed(value).is_zero  # sealing hides the constants from SymPy's own numerical tests
    if known is None:
        return _cancels(value)
    return bool(known)


def _cancels(value: Expr) -> bool:
    """Whether simplification turns the value into 0."""
    return bool(sp.simplify(sp.expand_trig(sp.expand(sealed(value, sparing_plain=True)))) == 0)


class Spellings:
    """A callable that rewrites a vector so that equal numbers have one form, and can then be keys of a dictionary.

    A number takes the form of a simple fraction that equals it, or else the first form in which it was seen.
    """

    def __init__(self) -> None:
        self._seen: dict[int, list[Expr]] = defaultdict(list)

    def __call__(self, vector: Vector) -> Vector:
        return tuple(map(self._of_formula, vector))

    def _of_formula(self, value: Expr) -> Expr:
        """The formula with the coefficient of each product of parameters in its one form."""
        if is_constant(value):
            return self._of_number(value)
        weights: dict[Expr, Expr] = defaultdict(int)
        for weight, rest in (term.as_independent(Symbol, as_Add=False) for term in sp.Add.make_args(value)):
            weights[rest] += weight
        terms = []
        for rest, weight in weights.items():
            if is_constant(weight):
                weight = self._of_number(weight)
            terms.append(weight * rest)
        return sp.Add(*terms)

    def _of_number(self, value: Expr) -> Expr:
        """The number's one form. Raises `InputError` if it is neither shown equal to a neighbour nor apart from it."""
        if value.is_Rational:
            return value
        plain = sealed(value)
        if plain.is_Rational:
            return plain
        place = _bin_of(value)
        near = sp.Rational(place, _BINS_PER_UNIT).limit_denominator(10_000)
        for known in (near, *self._seen[place - 1], *self._seen[place], *self._seen[place + 1]):
            if known == value:
                return known
            sign = proved_sign(value - known)
            if sign == 0 or (sign is None and _cancels(value - known)):
                return known
            if sign is None:
                raise InputError(
                    f"the frequencies {to_text(value)} and {to_text(known)} cannot be told apart; simplify them"
                )
        self._seen[place].append(value)
        return value


def _bin_of(value: Expr) -> int:
    floor = at_precision(200, lambda: (enclose_to(constant_term(value), 100) * _BINS_PER_UNIT).mid().floor())
    return int(floor.unique_fmpz())
