"""`spectrum`: a target function's Fourier measure, with its Barron norms and masses as exact formulas.

Write the target as f(x) = ∫ A(ω) cos(ω·x + β(ω)) dω plus a polynomial. Its Barron norm of order s is ∫ ‖ω‖₁^s A. Where
that is finite, f on the cube [-1, 1]^d is a polynomial plus an integral of ridge units (a·x - t)₊^(s-1), and the mass
of order s is the total variation of that integral's weights. Both control the error of a network with one hidden layer.
`numerics.barron` evaluates them, and `numerics.network` draws units from the measure.

For example, cos(2x) has the amplitude 1/2 at each of ω = ±2, so its norm of order s is 2^s. The measure is stored as a
sum of parts. While they are computed, irrational constants are wrapped so that SymPy cannot misjudge their signs, and
`revealed` unwraps them for the user.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import sympy as sp
from sympy import Expr, Symbol

from derive.barron.decomposition import Decomposition, decompose
from derive.barron.measure import Part
from derive.barron.moments import part_moment
from derive.barron.representation import atomic_mass
from derive.barron.target import Target, read_target
from derive.errors import InputError, quoted
from derive.formulas.printing import to_latex
from derive.formulas.trees import revealed

SMOOTHNESS = (1, 2, 3)

# The default accuracy of a measure that is an infinite series, such as that of exp(cos x).
_SERIES_DIGITS = 20
# A longer closed form is not worth the time that expanding and factoring it would take.
_MOST_OPERATIONS_TIDIED = 300


class Unevaluated(sp.Function):
    """A quantity with no closed form, for `numerics.barron` to evaluate."""

    is_number = False
    is_nonnegative = True


class barron_norm(Unevaluated):
    """A Barron norm with no closed form. The class's name is printed."""


class mass(Unevaluated):
    """A mass with no closed form. The class's name is printed."""


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum:
    """A function as ∫ A(ω) cos(ω·x + β(ω)) dω plus a polynomial, on all of space.

    Series in it are kept to `digits` digits.
    """

    target: Target
    digits: int = _SERIES_DIGITS

    @cached_property
    def decomposition(self) -> Decomposition:
        return decompose(self.target, self.digits)

    @property
    def parts(self) -> tuple[Part, ...]:
        """The measures that add up to the whole, each that of a product of functions."""
        return self.decomposition.parts

    @property
    def is_upper_bound(self) -> bool:
        """Whether parts of the spectrum may cancel, so that the norms and masses given are only upper bounds."""
        return self.decomposition.overlapping

    def is_finite(self, s: int) -> bool:
        """Whether the Barron norm of order s is finite. A polynomial of degree below s adds nothing to it."""
        if isinstance(s, bool) or s not in SMOOTHNESS:
            raise InputError(f"the order cannot be {quoted(s)}; use 1, 2 or 3")
        return bool(self.decomposition.degree < s)

    def barron_norm(self, s: int) -> Expr:
        """∫ ‖ω‖₁^s A for s = 1, 2 or 3: a closed form, oo, or left unevaluated."""
        if not self.is_finite(s):
            return sp.oo
        moments = [part_moment(part, s) for part in self.parts]
        if None in moments:
            return barron_norm(s)
        return revealed(_tidy(sp.Add(*moments)))

    def mass(self, s: int) -> Expr:
        """The total variation of the ridge representation with the power s - 1. It is at most twice the norm."""
        if not self.is_finite(s):
            return sp.oo
        masses = [atomic_mass(part, s - 1) for part in self.parts]
        if None in masses:
            return mass(s)
        return revealed(sp.Add(*masses))

    def to_digits(self, digits: int) -> "Spectrum":
        """This spectrum, derived again with more terms if it has a series that was cut off before that many digits."""
        has_series = any(factor.truncated for part in self.parts for factor in part.factors)
        if has_series and digits > self.digits:
            return _refined(self.target, digits)
        return self

    def __repr__(self) -> str:
        return f"<Spectrum of {self.target}>"

    def _repr_latex_(self) -> str:
        sign = r"\leq" if self.is_upper_bound else "="
        norms = (f"v_{{f,{s}}} {sign} {to_latex(self.barron_norm(s))}" for s in SMOOTHNESS)
        return (
            r"$$\begin{gathered}"
            + r" \\ ".join([f"f = {to_latex(self.target.expression)}", *norms])
            + r"\end{gathered}$$"
        )


_refined = lru_cache(maxsize=16)(Spectrum)


def _tidy(norm: Expr) -> Expr:
    """The norm expanded, or factored if it has parameters and that is shorter."""
    if sp.count_ops(norm) > _MOST_OPERATIONS_TIDIED:
        return norm
    expanded = sp.expand(norm)
    if not expanded.free_symbols:
        return expanded
    return min(expanded, sp.factor(expanded), key=sp.count_ops)


def spectrum(function: Expr | str, dimension: int | str | Symbol | None = None) -> Spectrum:
    """Derive a target's Fourier measure, from which its Barron norms and ridge representations follow.

    Args:
        function: Text or SymPy in x1, x2, ... (or x, y, z), or a sum or prod over x[i]. Any other letter is a
            positive parameter.
        dimension: A whole number, or "d" to keep it a symbol. By default, that of the last coordinate used.

    Returns:
        A `Spectrum`.

    Raises:
        InputError: The target cannot be read, or has no spectrum that we can derive.

    >>> spectrum("cos(x1) + sin(x1)").barron_norm(2)
    sqrt(2)
    """
    return spectrum_of(read_target(function, dimension))


@lru_cache(maxsize=16)
def spectrum_of(target: Target) -> Spectrum:
    """The spectrum of a target that has been read. Raises `InputError` if none can be derived."""
    result = Spectrum(target)
    try:
        target.refuse_hidden_gaps()  # such as x/x, which simplifies to 1 but is undefined at 0
        _ = result.decomposition  # refuse here, not at first use
    except InputError as refusal:
        raise InputError(f"{refusal}; or add --on-cube, which needs no spectrum on all of space") from None
    return result


def finite_spectrum(target: Target, order: int) -> Spectrum | None:
    """The spectrum, if one is known and its Barron norm of that order is finite."""
    try:
        result = spectrum_of(target)
    except InputError:
        return None
    return result if result.is_finite(order) else None
