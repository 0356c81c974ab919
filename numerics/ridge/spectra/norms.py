"""A target's Barron norms and masses as numbers with any number of digits, and the result that holds them.

The target is a function f on the cube [-1, 1]^d that a network with one hidden layer is to approximate. Its Barron norm
of order s is ∫ ‖ω‖₁^s |F(dω)|, for its Fourier measure F (its spectrum). Where that is finite, f is a polynomial plus
an integral of units (a·x - t)₊^(s-1) against a signed measure. The mass of order s is that measure's total variation.
Both are constants in the bounds on a network's error, and `numerics.barron` returns them as `BarronNorms`.

`NormEvaluator` evaluates a closed form where the spectrum has one. Otherwise it adds up numerical integrals over the
parts of which the spectrum is a sum. Values are computed as Arb balls (a midpoint with a radius), and only the digits
that a ball supports are reported.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import sympy as sp
from flint import arb
from mpmath import mp, mpf
from sympy import Expr

from derive.barron.narrative import mass_step, representation_step, spectrum_steps
from derive.barron.spectrum import SMOOTHNESS, Spectrum, Unevaluated
from derive.formulas.printing import to_sympy_text, to_text
from derive.model import Step
from derive.terms.precision import bits_for, working_precision
from numerics.results.solution import JSON_VERSION, AsJson, json_number
from numerics.ridge.spectra.parts import NormMethod, PartIntegrals, Value, least_accurate
from numerics.support.decimals import significant
from numerics.support.exact import enclose_exact, to_mpf
from numerics.support.time_limit import Unsettled, check_deadline, interrupting
from numerics.support.workers import as_a_task

GUARD_DIGITS = 3
"""The digits that are computed beyond those asked for."""

_OfPart = Callable[[PartIntegrals, int], Value]


@dataclass(frozen=True)
class Quantity:
    """One norm or mass.

    Attributes:
        exact: The closed form, or None.
        value: The number, or nan if no digit is known.
        digits: How many digits of the value are known.
        method: How the value was computed, or why there is none.
        residual: If set, the value belongs to a fitted function that is about this close to the target.
    """

    exact: Expr | None
    value: mpf
    digits: int
    method: str
    residual: float | None = None

    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""
        saved: dict[str, Any] = {
            "exact": None if self.exact is None else to_sympy_text(self.exact),
            "value": json_number(self.value, self.digits),
            "digits": self.digits,
            "method": str(self.method),
        }
        if self.residual is not None:
            saved["residual"] = significant(mpf(self.residual, prec=53), 2, "up")
        return saved


@dataclass(frozen=True)
class BarronNorms(AsJson):
    """The norms and masses by order, 1 to 3. If `is_upper_bound`, they are upper bounds."""

    spectrum: Spectrum
    digits: int
    barron_norm: Mapping[int, Quantity]
    mass: Mapping[int, Quantity]

    @property
    def is_upper_bound(self) -> bool:
        return self.spectrum.is_upper_bound

    @property
    def steps(self) -> tuple[Step, ...]:
        return (*spectrum_steps(self.spectrum), representation_step(), mass_step())

    @property
    def has_all_digits(self) -> bool:
        """Whether every value that can be a number has the digits asked for."""
        quantities = (*self.barron_norm.values(), *self.mass.values())
        return all(q.digits == self.digits or q.method == _SYMBOLIC for q in quantities)

    @property
    def has_all_values(self) -> bool:
        """Whether every value that can be a number has at least one digit."""
        return all(q.digits or q.method == _SYMBOLIC for q in (*self.barron_norm.values(), *self.mass.values()))

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.spectrum.is_upper_bound:
            notes.append("Parts of the spectrum overlap and may cancel, so the norms and masses are upper bounds.")
        parameters = [symbol for symbol in self.spectrum.target.parameters if symbol.name != "d"]
        if parameters:
            notes.append(f"Positive and generic: {', '.join(map(str, parameters))}. Special values may merge terms.")
        if not all(map(self.spectrum.is_finite, SMOOTHNESS)):
            notes.append("A norm that is infinite on all of space may be finite for the cube alone; add --on-cube.")
        return notes + self.notes_on_digits

    @property
    def notes_on_digits(self) -> list[str]:
        if self.has_all_digits:
            return []
        return [f"Some values could not be had to {self.digits} digits, and show those that could."]

    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""
        return {
            "version": JSON_VERSION,
            "target": str(self.spectrum.target),
            "dimension": to_text(self.spectrum.target.dimension),
            "upper_bound": self.is_upper_bound,
            "message": " ".join(self.notes),
            "barron_norm": {str(order): quantity.to_dict() for order, quantity in self.barron_norm.items()},
            "mass": {str(order): quantity.to_dict() for order, quantity in self.mass.items()},
        }


# The method of a quantity that has no value because the target has parameters.
_SYMBOLIC = "symbolic"


def quantity_of(exact: Expr | None, ball: arb, method: str, digits: int) -> Quantity:
    """The quantity whose value is the ball's midpoint, with as many of the `digits` as its radius allows."""
    if ball.is_finite():
        bits = min(ball.rel_accuracy_bits(), bits_for(digits + GUARD_DIGITS))
    else:
        bits = 0
    # Convert bits to decimal digits, with two bits kept back so that the last digit is right after rounding.
    known = int((bits - 2) * math.log10(2))
    value = to_mpf(ball) if known > 0 else mp.nan
    return Quantity(exact, value, max(min(known, digits), 0), str(method))


class NormEvaluator:
    """Computes one spectrum's norms and masses to that many digits. They share the integrals over its parts."""

    def __init__(self, spectrum: Spectrum, digits: int) -> None:
        self._spectrum = spectrum
        self._digits = digits
        self._fine = digits + GUARD_DIGITS

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the spectrum without its parts, which cannot be pickled, and derives them again."""
        return NormEvaluator, (replace(self._spectrum), self._digits)

    @cached_property
    def _parts(self) -> list[PartIntegrals]:
        # A product over d coordinates multiplies a series' relative error by d, so the digits of d are added.
        series_digits = self._fine + 2 + len(str(self._spectrum.target.dimension))
        return [PartIntegrals(part, self._fine) for part in self._spectrum.to_digits(series_digits).parts]

    def norm(self, order: int) -> Quantity:
        return self._quantity(self._spectrum.barron_norm, PartIntegrals.norm, order)

    def mass(self, order: int) -> Quantity:
        return self._quantity(self._spectrum.mass, PartIntegrals.mass, order)

    def _quantity(self, formula_of: Callable[[int], Expr], of_part: _OfPart, order: int) -> Quantity:
        """Evaluate the quantity's formula, or if that is no closed form, add up its numerical value `of_part`."""
        exact = None
        try:
            with interrupting():
                formula = formula_of(order)
            if formula is sp.oo:
                return Quantity(formula, mp.inf, self._digits, NormMethod.CLOSED_FORM)
            if isinstance(formula, Unevaluated):
                parameters = self._spectrum.target.parameters
            else:
                exact = formula
                parameters = formula.free_symbols
            if parameters:
                return Quantity(exact, mp.nan, 0, _SYMBOLIC)
            if exact is None:
                ball, method = as_a_task(NormEvaluator._total, self, of_part, order)
            else:
                ball, method = as_a_task(NormEvaluator._closed, self, exact)
        except Unsettled as reason:
            return Quantity(exact, mp.nan, 0, str(reason))
        return quantity_of(exact, ball, method, self._digits)

    def _closed(self, exact: Expr) -> Value:
        return Value(enclose_exact(exact, bits_for(max(self._fine, 20))), NormMethod.CLOSED_FORM)

    def _total(self, of_part: _OfPart, order: int) -> Value:
        check_deadline()
        values = [of_part(part, order) for part in self._parts]
        with working_precision(bits_for(self._fine) + 64):  # spare bits, so that adding loses no digit
            total = sum((value.ball for value in values), arb(0))
        return Value(total, least_accurate([NormMethod.SERIES, *(value.method for value in values)]))
