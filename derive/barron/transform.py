"""The Fourier measure of a formula in a few coordinates, from which its Barron norms are computed.

The Fourier measure F of a function f satisfies f(x) = Re ∫ exp(iω·x) F(dω), and the Barron norm of order s is ∫ ‖ω‖₁^s
|F(dω)|. Those norms bound the error with which a network of one hidden layer can approximate f, and the network's units
are drawn from F. So F is found in symbols, from a table of Fourier pairs.

The formula is multiplied out into terms of the form

    coefficient · exp(i(frequency·x + phase)) · Π uⁿ g(u) · monomial.

Each g is a function from the table (a `profile`), such as exp(-u²/2), and its u is a linear form in x, so that g(u) is
a ridge function. The monomial is in the directions that no u covers. The exponential, called a wave, only shifts the
measure by its frequency, and each factor u differentiates g's transform. Terms that differ only in coefficient and
phase are added, so that they cancel exactly. Each term is then like one of these examples:

- cos(3x) has no ridge. Its measure is a point mass (an `Atom`) at ω = 3.
- cos(3x)·exp(-x²/2) has one ridge. Its measure is a density (a `Bump`) on a `Line` of frequencies, here the standard
  normal density centred at ω = 3.
- exp(-x1² - x2²) has several ridges. Its measure is a product, with a density on one line for each.
- x² is a polynomial, which has no Fourier measure and is set aside.
- x·cos(x) grows without bound, and exp(-|x|) (the profile `LAPLACE`) has a cusp. Either makes every Barron norm
  infinite.
"""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from derive.barron.measure import Atom, Bump, Factor, Line, Vector, normal_phase
from derive.barron.profiles import LAPLACE, SINC, u
from derive.barron.ridges import ProfileRidge, Variables, find_ridges, no_spectrum
from derive.barron.ties import Spellings, is_nothing
from derive.barron.waves import WaveExpander
from derive.formulas.special import phase_angle
from derive.formulas.trees import guarded, is_positive, root, signum

_Powers = tuple[tuple[ProfileRidge, int], ...]
"""The product Π uⁿ g(u), as each ridge with its n."""


class _TermShape(NamedTuple):
    """A term without its coefficient and its phase."""

    frequency: Vector
    powers: _Powers
    monomial: Expr


@dataclass(frozen=True)
class Transform:
    """A formula's Fourier measure, and the terms that have none.

    Attributes:
        flat: The point masses and the densities on lines. Such a sum, in some of the coordinates, is a `Factor`.
        products: The measures that spread over two or more dimensions, each as a product of factors.
        polynomial: The polynomial terms, without the constant.
        unbounded: The formula, if one of its terms makes every Barron norm infinite; otherwise None.
    """

    flat: Factor
    products: tuple[tuple[Factor, ...], ...]
    polynomial: Expr
    unbounded: Expr | None


@dataclass
class _Collector:
    """Multiplies formulas out, and sums the coefficients in `terms` by (frequency, phase, powers, monomial)."""

    expander: WaveExpander
    terms: dict[tuple[Vector, Expr, _Powers, Expr], Expr] = field(default_factory=lambda: defaultdict(int))

    def add(self, expression: Expr, frequency: Vector, phase: Expr) -> None:
        """Add the terms of expression·exp(i(frequency·x + phase))."""
        variables = self.expander.variables
        found: dict[Expr, tuple[Expr, tuple[ProfileRidge, ...]]] = {}
        for (own_frequency, own_phase, product), polynomial in self.expander(expression).items():
            if product not in found:
                found[product] = find_ridges(product, variables)
            constant, ridges = found[product]
            total = tuple(sp.expand(f + g) if f != 0 else g for f, g in zip(frequency, own_frequency, strict=True))
            for powers, monomial, coefficient in _in_ridge_variables(constant * polynomial, ridges, variables):
                self._add_term(total, phase + own_phase, tuple(zip(ridges, powers, strict=True)), monomial, coefficient)

    def _add_term(self, frequency: Vector, phase: Expr, powers: _Powers, monomial: Expr, coefficient: Expr) -> None:
        """Add one term. If some uⁿ g(u) has no density, it is first rewritten with lower powers of u."""
        variables = self.expander.variables
        for ridge, power in powers:
            profile = ridge.profile
            if profile.highest_power is None or power <= profile.highest_power:
                continue
            if profile.lowered is None:
                raise no_spectrum(_written(powers, variables))
            others = _written(tuple((other, n) for other, n in powers if other != ridge), variables)
            lowered = profile.lowered(power).xreplace({u: ridge.argument(variables)})
            self.add(coefficient * monomial * others * lowered, frequency, phase)
            return
        # Each factor u differentiates the density and multiplies it by i, a quarter turn of the phase.
        coefficient, phase = normal_phase(coefficient, phase + sum(power for _, power in powers) * sp.pi / 2)
        self.terms[frequency, phase, powers, monomial] += coefficient


def _written(powers: _Powers, variables: Variables) -> Expr:
    """The product Π uⁿ g(u) as a formula."""
    return sp.Mul(*(ridge.argument(variables) ** power * ridge.function(variables) for ridge, power in powers))


def _in_ridge_variables(
    polynomial: Expr, ridges: tuple[ProfileRidge, ...], variables: Variables
) -> list[tuple[tuple[int, ...], Expr, Expr]]:
    """The polynomial's terms after a change of variables to the ridges' arguments u and the remaining coordinates.

    Each term is given as its powers of the arguments, its monomial in the remaining coordinates, and its coefficient.
    """
    if not polynomial.has(*variables):
        return [((0,) * len(ridges), sp.S.One, polynomial)]
    arguments = [sp.Dummy() for _ in ridges]
    equations = [ridge.argument(variables) - argument for ridge, argument in zip(ridges, arguments, strict=True)]
    solved = variables
    if ridges:
        (solved,) = sp.linsolve(equations, variables)
    changed = sp.Poly(polynomial.xreplace(dict(zip(variables, solved, strict=True))), *arguments, *variables)
    return [
        (powers[: len(ridges)], sp.Mul(*map(sp.Pow, variables, powers[len(ridges) :])), coefficient)
        for powers, coefficient in changed.terms()
    ]


def transform(expression: Expr, variables: Variables, axes: tuple[int, ...], digits: int) -> Transform:
    """The expression's measure. `axes` are the variables' indices among all the coordinates.

    A periodic function such as exp(cos x) is replaced by its Fourier series, which is cut off at so many `digits`. The
    result is then marked as `truncated`.
    """
    collector = _Collector(WaveExpander(variables, digits))
    collector.add(expression, (sp.S.Zero,) * len(variables), sp.S.Zero)
    is_truncated = collector.expander.truncated
    waves: dict[_TermShape, list[tuple[Expr, Expr]]] = defaultdict(list)
    spelled = Spellings()  # writes equal numbers in one way, so that they meet as keys
    for (frequency, phase, powers, monomial), coefficient in collector.terms.items():
        waves[_TermShape(spelled(frequency), powers, monomial)].append((coefficient, phase))
    bumps: dict[tuple[Vector, Vector], list[Bump]] = defaultdict(list)
    atoms = []
    products = []
    growing = []
    cusps = []
    polynomial = sp.S.Zero
    for (frequency, powers, monomial), summands in waves.items():
        amplitude, phase = _add_waves(summands)
        if amplitude == 0:
            continue
        if monomial != 1 and not powers and not any(frequency):
            polynomial += amplitude * guarded(sp.cos, phase) * monomial
        elif monomial != 1:
            growing.append(powers)
        elif any(ridge.profile is LAPLACE for ridge, _ in powers):
            cusps.append(powers)
        elif not powers:
            atoms.append(Atom(frequency, amplitude, phase))
        elif len(powers) == 1:
            line = _line(frequency, *powers[0], amplitude, phase)
            bumps[spelled(line.offset), spelled(line.direction)] += line.bumps
        else:
            products.append(_product(axes, frequency, powers, amplitude, phase))
    _refuse_doubtful_infinity(expression, growing, cusps, is_truncated)
    lines = tuple(Line(*support, tuple(on_it)) for support, on_it in bumps.items())
    flat = Factor(axes, tuple(atoms), lines, is_truncated)
    marked = tuple(tuple(replace(f, truncated=is_truncated) for f in product) for product in products)
    unbounded = expression if growing or cusps else None
    return Transform(flat, marked, polynomial, unbounded)


def _refuse_doubtful_infinity(
    expression: Expr, growing: list[_Powers], cusps: list[_Powers], is_truncated: bool
) -> None:
    """Raise `InputError` if the terms that would make every norm infinite might cancel each other.

    Those are the terms that grow, and those with a cusp exp(-|u|). For example, the cusps of exp(-|x|) and
    -exp(-2|x|)/2 cancel, so it would be wrong to report that all norms of their sum are infinite.
    """
    growing_ridges = {ridge for powers in growing for ridge, _ in powers}
    if sum(ridge.profile is SINC for ridge in growing_ridges) > 1:
        raise no_spectrum(expression, ", whose growing terms may cancel")
    if growing or not cusps:
        return
    if len(set(cusps)) > 1 or len(cusps) > 2 or is_truncated:
        raise no_spectrum(expression, ", whose cusps may cancel")
    # One cusp times a wave gives two terms. The wave may vanish at the cusp, as in sin(x)·exp(-|x|).
    if len(cusps) == 2 and expression.has(sp.sin, sp.cos):
        raise no_spectrum(expression, ", whose cusp may be smoothed by the wave")


def _add_waves(summands: list[tuple[Expr, Expr]]) -> tuple[Expr, Expr]:
    """The amplitude and the phase of Σ amplitude·exp(i·phase). Thus cos x + sin x has the amplitude √2, not 2.

    `is_nothing` says whether a value is shown to be 0. `guarded` applies a SymPy function without letting it test the
    signs of constants in floating point.
    """
    summands = [(amplitude, phase) for amplitude, phase in summands if not is_nothing(amplitude)]
    if len(summands) <= 1:
        return summands[0] if summands else (sp.S.Zero, sp.S.Zero)
    real, imaginary = (sp.Add(*(a * guarded(turn, phase) for a, phase in summands)) for turn in (sp.cos, sp.sin))
    if is_nothing(imaginary):
        return (sp.S.Zero if is_nothing(real) else real), sp.S.Zero
    if is_nothing(real):
        return imaginary, sp.pi / 2
    if real.has(sp.besseli) or imaginary.has(sp.besseli):
        return root(real**2 + imaginary**2), phase_angle(imaginary, real)
    size = root(sp.trigsimp(sp.expand(real**2 + imaginary**2)))
    if not (is_positive(real) or is_positive(-real)):
        return size, phase_angle(imaginary, real)
    return normal_phase(signum(real) * size, guarded(sp.atan, imaginary / real))


def _line(frequency: Vector, ridge: ProfileRidge, power: int, amplitude: Expr, phase: Expr) -> Line:
    """The measure of a term with one ridge: one bump on the line through `frequency` in the ridge's direction.

    The line's coordinate ν is the first entry of the frequency that varies along it. So a line has just one offset and
    direction, and the bumps of different terms on it can be gathered.
    """
    pivot = next(axis for axis, entry in enumerate(ridge.direction) if entry != 0)
    width = ridge.direction[pivot]
    centre = frequency[pivot]
    direction = tuple(sp.expand(entry / width) for entry in ridge.direction)
    offset = tuple(sp.expand(f - centre * step) for f, step in zip(frequency, direction, strict=True))
    slope = sp.expand(ridge.shift / width)
    bump = Bump(ridge.profile, power, centre, width, *normal_phase(amplitude, phase - slope * centre), slope)
    return Line(offset, direction, (bump,))


def _product(
    axes: tuple[int, ...], frequency: Vector, powers: _Powers, amplitude: Expr, phase: Expr
) -> tuple[Factor, ...]:
    """The measure of a term with several ridges, as a factor with one line for each ridge.

    Each entry of the frequency goes to the first ridge that has that coordinate. Any that are left over form an atom.
    """
    remaining = list(frequency)
    factors = []
    for ridge, power in powers:
        own = [k for k, entry in enumerate(ridge.direction) if entry != 0]
        narrowed = replace(ridge, direction=tuple(ridge.direction[k] for k in own))
        line = _line(tuple(remaining[k] for k in own), narrowed, power, amplitude, phase)
        factors.append(Factor(tuple(axes[k] for k in own), lines=(line,)))
        remaining = [sp.S.Zero if k in own else entry for k, entry in enumerate(remaining)]
        # Only the first factor carries the term's amplitude and phase.
        amplitude = sp.S.One
        phase = sp.S.Zero
    rest = [k for k, entry in enumerate(remaining) if entry != 0]
    if rest:
        atom = Atom(tuple(remaining[k] for k in rest), sp.S.One, sp.S.Zero)
        factors.append(Factor(tuple(axes[k] for k in rest), (atom,)))
    return tuple(factors)
