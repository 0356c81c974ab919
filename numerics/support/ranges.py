"""A range of a parameter's values, such as "0.5:8:31" or "1e-3:10:50:log", whose values are exact.

A range may have millions of values, and an exact one takes far longer to make than a float. So it is made only when it
is asked for, and the questions that a table asks about every value are answered for whole arrays of them. The value
with the index i lies at the *share* i/(count - 1) of the way from the lower end to the upper.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import arb
from numpy.typing import NDArray
from sympy import Expr

from derive.formulas.special import exact_power
from derive.terms.precision import working_precision
from numerics.support.exact import ball_of, exact_to_float
from numerics.support.float64 import SMALLEST_PARAMETER, Floats
from numerics.support.slabs import Indices
from numerics.support.workers import shielded

_FIGURES_IN_A_FLOAT = 15  # a decimal with no more figures is the shortest decimal of its nearest float


class _Fractions(NamedTuple):
    """Evenly spaced fractions: the one with the index i is (first + step·i)/denominator."""

    first: int
    step: int
    denominator: int
    largest: int
    """The largest size of a numerator."""

    @property
    def fit_floats(self) -> bool:
        """Whether the numerators and the denominator are all exact in float64."""
        return max(self.largest, self.denominator) < 2**52

    def numerators(self, indices: Indices) -> NDArray[Any]:
        return np.asarray(self.first + self.step * indices.astype(np.int64 if self.fit_floats else object))


@dataclass(frozen=True)
class ExactRange:
    """`count` values from `lower` to `upper`, both included: evenly spaced, or if `geometric`, in a constant ratio."""

    lower: Expr
    upper: Expr
    count: int
    geometric: bool

    @property
    def _steps(self) -> int:
        return max(self.count - 1, 1)

    def __getitem__(self, index: int) -> Expr:
        share = sp.Rational(index, self._steps)
        if share == 1:
            return self.upper
        if self.geometric:
            return self.lower * exact_power(self.upper / self.lower, share)
        return self.lower + (self.upper - self.lower) * share

    @cached_property
    def _fractions(self) -> _Fractions | None:
        """The values over one denominator, if they are evenly spaced between two fractions."""
        if self.geometric or not (self.lower.is_Rational and self.upper.is_Rational):
            return None
        common = math.lcm(self.lower.q, self.upper.q)
        lower = int(self.lower * common)
        upper = int(self.upper * common)
        steps = self._steps
        return _Fractions(lower * steps, upper - lower, common * steps, max(abs(lower), abs(upper)) * steps)

    def floats(self) -> Floats:
        """The float nearest to each value. `numpy.linspace` rounds several times, so it may miss that."""
        fractions = self._fractions
        if fractions is not None and fractions.fit_floats:  # then only the division rounds
            return np.asarray(fractions.numerators(np.arange(self.count)) / fractions.denominator)
        return self._in_balls()

    @shielded
    def _in_balls(self) -> Floats:
        """The floats by way of Arb's interval arithmetic. A value that cancels too much there is taken exactly."""
        # 128 bits leave ample room. A ball that keeps more than 64 of them is well beyond float64's 53.
        with working_precision(128):
            first, last = (ball_of(end) for end in (self.lower, self.upper))
            steps = self._steps
            shares = (arb(index) / steps for index in range(self.count))
            if self.geometric:
                growth = (last / first).log()
                balls = (first * (growth * share).exp() for share in shares)
            else:
                balls = (first * (1 - share) + last * share for share in shares)
            rounded = (
                float(ball) if ball.rel_accuracy_bits() > 64 else exact_to_float(self[index])
                for index, ball in enumerate(balls)
            )
            return np.fromiter(rounded, np.float64, self.count)

    def may_end(self, indices: Indices) -> NDArray[np.bool_]:
        """Whether each value may be a decimal that ends, as 3/8 does and 1/3 does not."""
        fractions = self._fractions
        if fractions is not None:
            _, rest = _split_off_tens(fractions.denominator)
            return np.asarray(fractions.numerators(indices) % rest == 0)
        if not self.geometric:
            return np.isin(indices, self._where_irrationals_cancel())
        ratio = self.upper / self.lower
        if not (self.lower.is_Rational and ratio.is_Rational) or ratio == 1:
            return np.ones(len(indices), dtype=bool)
        # A fraction's root of the order n can be a fraction only if its numerator or denominator has at least n bits.
        orders = self._steps // np.gcd(indices, self._steps)
        return np.asarray(orders <= max(ratio.p, ratio.q).bit_length())

    def _where_irrationals_cancel(self) -> list[int]:
        """The indices at which some term of the ends drops out of an evenly spaced value, as π does in -π:π:3."""
        lower = self.lower.as_coefficients_dict()
        upper = self.upper.as_coefficients_dict()
        pairs = [(lower.get(term, sp.S.Zero), upper.get(term, sp.S.Zero)) for term in {*lower, *upper}]
        places = [self._steps * first / (first - last) for first, last in pairs if first != last]
        return [int(place) for place in places if place.is_Integer and 0 <= place <= self._steps]

    @property
    def has_short_decimals(self) -> bool:
        """Whether each value that `may_end` does end, and is the shortest decimal of its float."""
        fractions = self._fractions
        if fractions is None or fractions.denominator > 1 / SMALLEST_PARAMETER:
            return False
        places, _ = _split_off_tens(fractions.denominator)
        return bool(fractions.largest * 10**places < fractions.denominator * 10**_FIGURES_IN_A_FLOAT)


def _split_off_tens(denominator: int) -> tuple[int, int]:
    """For 2^a·5^b·rest: max(a, b), which is the most places that a decimal with this denominator has; and the rest."""
    places = 0
    while (shared := math.gcd(denominator, 10)) > 1:
        denominator //= shared
        places += 1
    return places, denominator
