"""Amplitudes that are 0 and frequencies that are equal, however they are written."""

from collections import defaultdict

import sympy as sp
from sympy import Expr, Symbol

from derive.barron.measure import Vector
from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.formulas.trees import constant_term, is_constant, proved_sign, sealed
from derive.terms.balls import enclose_to
from derive.terms.precision import at_precision


def is_nothing(value: Expr) -> bool:
    """Whether an amplitude or a frequency is shown to be 0, for every value of the parameters."""
    if value.has(sp.besseli):  # a term that is zero in disguise only adds nothing
        return bool(value == 0)
    if is_constant(value):
        return proved_sign(value) == 0 or (proved_sign(value) is None and _cancels(value))
    return _cancels(value) if (known := sealed(value).is_zero) is None else bool(known)


def _cancels(value: Expr) -> bool:
    return bool(sp.simplify(sp.expand_trig(sp.expand(sealed(value, sparing_plain=True)))) == 0)


class Spellings:
    """Gives equal numbers one spelling, so that waves at log 6 and at log 2 + log 3 meet."""

    def __init__(self) -> None:
        self._seen: dict[int, list[Expr]] = defaultdict(list)

    def __call__(self, vector: Vector) -> Vector:
        return tuple(map(self._of_formula, vector))

    def _of_formula(self, value: Expr) -> Expr:
        if is_constant(value):
            return self._of_number(value)
        weights: dict[Expr, Expr] = defaultdict(int)
        for weight, rest in (term.as_independent(Symbol, as_Add=False) for term in sp.Add.make_args(value)):
            weights[rest] += weight
        return sp.Add(*((self._of_number(w) if is_constant(w) else w) * rest for rest, w in weights.items()))

    def _of_number(self, value: Expr) -> Expr:
        if value.is_Rational or (plain := sealed(value)).is_Rational:
            return value if value.is_Rational else plain
        place = int(
            at_precision(200, lambda: (enclose_to(constant_term(value), 100) * 2**30).mid().floor()).unique_fmpz()
        )
        near = sp.Rational(place, 2**30).limit_denominator(10_000)
        for known in (near, *self._seen[place - 1], *self._seen[place], *self._seen[place + 1]):
            if (
                known == value
                or (sign := proved_sign(value - known)) == 0
                or (sign is None and _cancels(value - known))
            ):
                return known
            if sign is None:
                raise InputError(
                    f"the frequencies {to_text(value)} and {to_text(known)} cannot be told apart; simplify them"
                )
        self._seen[place].append(value)
        return value
