"""Recognising a formula as a product of functions whose Fourier transforms are known.

The error of a network with one hidden layer that approximates a target f is bounded through f's Barron norm
∫ ‖ω‖₁^s |F(dω)|, where F is f's Fourier measure, or spectrum. To get F exactly, `derive.barron.transform` multiplies
the target's formula out into terms, takes out each term's polynomial, sines and cosines, and gives the rest to
`find_ridges`.

The known functions, the profiles, are exp(-u²/2), 1/(1 + u²), sech u, sinc u and exp(-|u|). A ridge is a profile of a
linear form u = direction·x + shift, so its Fourier measure lies on one line of frequencies. The ridges of a product
must have linearly independent directions. Its measure is then the product of theirs, where otherwise it would take a
convolution integral. Quadratics are brought into this form by completing squares. For example, 1/(x² + 2x + 5) is 1/4
times 1/(1 + u²), with u = (x + 1)/2.

Any other formula is refused with `no_spectrum`. An argument called `within` is the formula that the refusal names.
"""

from dataclasses import dataclass

import sympy as sp
from sympy import Expr, Symbol

from derive.barron.measure import Vector
from derive.barron.profiles import CAUCHY, GAUSSIAN, LAPLACE, SECH, SINC, Profile, u
from derive.barron.ties import is_nothing
from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.formulas.trees import guarded, is_positive, root

Variables = tuple[Symbol, ...]


def no_spectrum(expression: Expr, reason: str = "") -> InputError:
    remedy = "build it from sin, cos, Gaussians, 1/(1+x^2), sech, sinc and exp(cos(x)) of linear forms"
    return InputError(f"cannot find the spectrum of {to_text(expression)[:200]}{reason}; {remedy}")


@dataclass(frozen=True)
class ProfileRidge:
    """profile(direction·x + shift). The profiles are even, so the direction's first entry is made positive."""

    profile: Profile
    direction: Vector
    shift: Expr

    @classmethod
    def of(cls, profile: Profile, argument: Expr, variables: Variables, within: Expr) -> "ProfileRidge":
        """The ridge profile(argument), for an argument that is linear in the variables."""
        direction, shift = linear_form(argument, variables, within)
        first = next(entry for entry in direction if entry != 0)
        if not (is_positive(first) or is_positive(-first)):
            raise no_spectrum(within, f", since the sign of {to_text(first)} is not known")
        side = 1 if is_positive(first) else -1
        return cls(profile, tuple(side * entry for entry in direction), side * shift)

    def argument(self, variables: Variables) -> Expr:
        return sp.Add(*(a * x for a, x in zip(self.direction, variables, strict=True)), self.shift)

    def function(self, variables: Variables) -> Expr:
        return self.profile.function.xreplace({u: self.argument(variables)})


def linear_form(expression: Expr, variables: Variables, within: Expr) -> tuple[Vector, Expr]:
    """The slopes and the constant term of an expression, which must be linear in the variables."""
    expanded = sp.expand(expression)
    present = expanded.free_symbols
    direction = tuple(expanded.diff(x) if x in present else sp.S.Zero for x in variables)
    if not expanded.is_polynomial(*variables) or any(entry.has(*variables) for entry in direction):
        raise no_spectrum(within, ", whose argument is not linear")
    return direction, expanded.xreplace(dict.fromkeys(variables, sp.S.Zero))


def find_ridges(product: Expr, variables: Variables) -> tuple[Expr, tuple[ProfileRidge, ...]]:
    """Write a product as a constant times ridges in independent directions, or raise `InputError`."""
    constant = sp.S.One
    exponent = sp.S.Zero
    ridges = []
    for factor in sp.Mul.make_args(product):
        if not factor.has(*variables):
            constant *= factor
        elif isinstance(factor, sp.exp):
            exponent += factor.args[0]
        elif isinstance(factor, sp.sech | sp.sinc):
            profile = SECH if isinstance(factor, sp.sech) else SINC
            ridges.append(ProfileRidge.of(profile, factor.args[0], variables, factor))
        elif factor.is_Pow and factor.exp == -1 and isinstance(factor.base, sp.cosh):
            ridges.append(ProfileRidge.of(SECH, factor.base.args[0], variables, factor))
        elif factor.is_Pow and factor.exp == -1 and factor.base.is_polynomial(*variables):
            content, irreducibles = sp.factor_list(factor.base, *variables)
            constant /= content
            for quadratic, multiplicity in irreducibles:
                for _ in range(multiplicity):
                    scale, ridge = _cauchy(quadratic, variables, factor)
                    constant *= scale
                    ridges.append(ridge)
        else:
            raise no_spectrum(factor)
    scale, from_exponent = _exponentials(exponent, variables)
    ridges += from_exponent
    if len(ridges) > 1:
        rank = sp.Matrix([ridge.direction for ridge in ridges]).rank(is_nothing, simplify=True)
        if rank < len(ridges):
            raise no_spectrum(product, ", whose factors are not in independent directions")
    return constant * scale, tuple(sorted(ridges, key=lambda ridge: sp.default_sort_key(ridge.direction)))


def _cauchy(quadratic: Expr, variables: Variables, within: Expr) -> tuple[Expr, ProfileRidge]:
    """1/quadratic as a constant times the ridge 1/(1 + u²)."""
    squares, rest = _complete_squares(quadratic, variables, within)
    if len(squares) != 1 or rest.has(*variables) or not is_positive(rest):
        raise no_spectrum(within)
    return 1 / rest, ProfileRidge.of(CAUCHY, squares[0] / root(rest), variables, within)


def _exponentials(exponent: Expr, variables: Variables) -> tuple[Expr, list[ProfileRidge]]:
    """exp(exponent) as a constant times ridges exp(-|u|) and exp(-u²/2)."""
    within = sp.exp(exponent)
    ridges = []
    rest = sp.expand(exponent)
    for cusp in (part for part in rest.atoms(sp.Abs) if part.has(*variables)):
        rate = -rest.coeff(cusp)
        if not is_positive(rate) or rate.has(*variables):
            raise no_spectrum(within)
        ridges.append(ProfileRidge.of(LAPLACE, rate * cusp.args[0], variables, within))
        rest = sp.expand(rest + rate * cusp)
    squares, rest = _complete_squares(-2 * rest, variables, within)
    if rest.has(*variables):
        raise no_spectrum(within, ", which grows exponentially")
    # `guarded` applies exp without letting SymPy test the signs of constants numerically.
    return guarded(sp.exp, -rest / 2), ridges + [
        ProfileRidge.of(GAUSSIAN, square, variables, within) for square in squares
    ]


def _complete_squares(quadratic: Expr, variables: Variables, within: Expr) -> tuple[list[Expr], Expr]:
    """Linear forms and a rest, such that the quadratic is the sum of the forms' squares plus the rest."""
    rest = sp.expand(quadratic)
    squares = []
    if not rest.is_polynomial(*variables) or (rest.has(*variables) and sp.Poly(rest, *variables).total_degree() > 2):
        raise no_spectrum(within)
    for x in variables:
        curvature = sp.factor(rest.coeff(x, 2))
        if curvature == 0:
            continue
        if not is_positive(curvature):
            raise no_spectrum(within, ", which is not known to decay in every direction")
        slope = rest.diff(x) / 2
        squares.append(sp.expand(slope / root(curvature)))
        rest = sp.expand(rest - slope**2 / curvature)
        if rest.has(x):  # coefficients that are fractions in the parameters have not yet cancelled
            rest = sp.expand(sp.cancel(rest))
    return squares, rest
