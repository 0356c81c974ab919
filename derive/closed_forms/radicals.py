"""Changes of variable that take a square root out of a formula.

Ridge regression's errors are rational in its parameters and in one radical R = √d, where d = (λ + δ - 1)² + 4λ. Papers
avoid the root by a new variable z, in which one of the parameters is rational too. Such variables are found here.

1. If d is linear in a parameter p, let w = R. If d = α²p² + βp + γ, let w = R + αp, which is Euler's substitution. In
   both cases p and R are rational in w.
2. Any z = (aw + b)/(cw + d) serves as well as w. The plain ones send three special values of w to 0, ∞ and -1, where a
   value is special if p is 0 or infinite there, or if it is ∞ itself.
3. The equation for p has two roots in z. A variable is kept only if it is the one positive root, for all parameters.

For ridge regression, one of the results is the z > 0 that solves λ = δz - z/(z + 1).
"""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

from sympy import Expr

from derive.calculus.signs import known_sign
from derive.closed_forms.grouping import size
from derive.closed_forms.polynomials import RADICAL, Polynomial, Ratio, Ring, coefficients


class Change(NamedTuple):
    """A new variable, which takes the radical's place in the ring.

    `radical` is the radical in the new variable, and `parameter` is likewise the ring's variable at `place`. `value` is
    the new variable in the radical.
    """

    place: int
    parameter: Ratio
    radical: Ratio
    value: Ratio

    def applied(self, ratio: Ratio) -> Ratio:
        return ratio.at(RADICAL, self.radical).at(self.place, self.parameter)

    def then(self, new: Ratio, old: Ratio) -> "Change":
        """This change followed by another, whose `new` variable is given in the old one, and the `old` in the new."""
        parameter = self.parameter.at(RADICAL, old)
        return Change(self.place, parameter, self.radical.at(RADICAL, old), new.at(RADICAL, self.value))


def best_changes(ring: Ring, square: Polynomial, parts: Sequence[Ratio], meanings: Sequence[Expr]) -> Iterator[Change]:
    """For each parameter that can be eliminated, the positive variable in which the `parts` are shortest."""
    for first in _first_changes(ring, square):
        changes = ((first.then(new, old), old) for new, old in _plain_variables(ring, first.parameter))
        positive = [(change, old) for change, old in changes if _is_the_positive_root(change.value, square, meanings)]
        if positive:
            changed = [first.parameter, *map(first.applied, parts)]
            yield min(positive, key=lambda pair: sum(size(part.at(RADICAL, pair[1])) for part in changed))[0]


def _is_the_positive_root(value: Ratio, square: Polynomial, meanings: Sequence[Expr]) -> bool:
    """Whether a + b·√square is positive and its conjugate a - b·√square is negative."""
    a, b = value.in_radical(square)
    product = a**2 - b**2 * Ratio.of(square)
    return _plain_sign(product, meanings) == -1 and _plain_sign(b, meanings) == 1


def _plain_sign(ratio: Ratio, meanings: Sequence[Expr]) -> int:
    """The sign of a ratio, if each of its factors has positive weights and variables. Otherwise 0."""
    sign = 1
    for polynomial in (ratio.top, ratio.bottom):
        number, factors = polynomial.factor()
        sign *= (number > 0) - (number < 0)
        for factor, _ in factors:
            variables = (meaning for meaning, degree in zip(meanings, factor.degrees(), strict=True) if degree > 0)
            if min(factor.coeffs()) < 0 or any(known_sign(variable) != 1 for variable in variables):
                return 0
    return sign


def _first_changes(ring: Ring, square: Polynomial) -> Iterator[Change]:
    """The changes to the variable w, one for each parameter that allows it."""
    w = ring.variable(RADICAL)
    for place, variable in enumerate(ring.variables):
        weights = coefficients(square, place)
        if not variable.is_Symbol or len(weights) not in (2, 3):
            continue
        constant, linear, quadratic = map(Ratio.of, (*weights, 0 * square)[:3])
        slope = _square_root(quadratic.top)
        if slope is not None:
            parameter = (w**2 - constant) / (linear + (slope + slope) * w)
            yield Change(place, parameter, w - slope * parameter, w + slope * ring.variable(place))


def _square_root(polynomial: Polynomial) -> Ratio | None:
    """A polynomial's square root, if that is a polynomial."""
    number, factors = polynomial.factor()
    root = polynomial.context().constant(number.p.isqrt() if number > 0 else 0) / number.q.isqrt()
    for factor, power in factors:
        root *= factor ** (power // 2)
    return Ratio.of(root) if root * root == polynomial else None


def _plain_variables(ring: Ring, parameter: Ratio) -> Iterator[tuple[Ratio, Ratio]]:
    """Each z that is 0, ∞ and -1 at three special values of w, as z in w and w in z."""
    variable = ring.variable(RADICAL).top
    one = ring.context.constant(1)
    # A special value is the zero of a line a + b·w, and is kept as (a, b). The line 1 stands for ∞.
    lines = [(one, 0 * one)]
    for factor, _ in (*parameter.top.factor()[1], *parameter.bottom.factor()[1]):
        if factor.degrees()[RADICAL] == 1:
            constant, slope = coefficients(factor, RADICAL)
            lines.append((constant, slope))
    for (a, b), (c, d), (e, f) in permutations(lines, 3):
        above = c * f - d * e
        below = b * e - a * f
        new = Ratio.of(above * (a + b * variable), below * (c + d * variable))
        old = Ratio.of(above * a - below * c * variable, below * d * variable - above * b)
        yield new, old
