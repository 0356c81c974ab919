"""The Fourier measure of a formula in a few coordinates, with everything that can be merged merged."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import sympy as sp
from sympy import Expr

from derive.barron.measure import Atom, Bump, Factor, Line, Vector, normal_phase
from derive.barron.profiles import LAPLACE, SINC, u
from derive.barron.ridges import Ridge, Variables, find_ridges, no_spectrum
from derive.barron.ties import Spellings, is_nothing
from derive.barron.waves import WaveExpander
from derive.formulas.special import phase_angle
from derive.formulas.trees import guarded, is_positive, root, signum

_Powers = tuple[tuple[Ridge, int], ...]


@dataclass(frozen=True)
class Transform:
    """`flat` holds the atoms and lines. Each of `products` is a measure of more dimensions, as factors.

    `polynomial` has no constant term. If `unbounded` is set, it is a term whose every Barron norm is infinite.
    """

    flat: Factor
    products: tuple[tuple[Factor, ...], ...]
    polynomial: Expr
    unbounded: Expr | None


@dataclass
class _Collector:
    """Coefficients by (frequency, phase, ridges with their powers, monomial in the directions of no ridge)."""

    expander: WaveExpander
    terms: dict[tuple[Vector, Expr, _Powers, Expr], Expr] = field(default_factory=lambda: defaultdict(int))

    def add(self, expression: Expr, frequency: Vector, phase: Expr) -> None:
        variables = self.expander.variables
        found: dict[Expr, tuple[Expr, tuple[Ridge, ...]]] = {}
        for (own_frequency, own_phase, product), polynomial in self.expander(expression).items():
            if product not in found:
                found[product] = find_ridges(product, variables)
            constant, ridges = found[product]
            total = tuple(sp.expand(f + g) if f != 0 else g for f, g in zip(frequency, own_frequency, strict=True))
            for powers, monomial, coefficient in _in_ridge_variables(constant * polynomial, ridges, variables):
                self._add_term(total, phase + own_phase, tuple(zip(ridges, powers, strict=True)), monomial, coefficient)

    def _add_term(self, frequency: Vector, phase: Expr, powers: _Powers, monomial: Expr, coefficient: Expr) -> None:
        variables = self.expander.variables
        for ridge, power in powers:
            profile = ridge.profile
            if profile.highest_power is None or power <= profile.highest_power:
                continue
            if profile.lowered is None:
                raise no_spectrum(_written(powers, variables))
            others = _written(tuple(pair for pair in powers if pair[0] != ridge), variables)
            lowered = profile.lowered(power).xreplace({u: ridge.argument(variables)})
            self.add(coefficient * monomial * others * lowered, frequency, phase)
            return
        coefficient, phase = normal_phase(coefficient, phase + sum(power for _, power in powers) * sp.pi / 2)
        self.terms[frequency, phase, powers, monomial] += coefficient


def _written(powers: _Powers, variables: Variables) -> Expr:
    return sp.Mul(*(ridge.argument(variables) ** power * ridge.function(variables) for ridge, power in powers))


def _in_ridge_variables(
    polynomial: Expr, ridges: tuple[Ridge, ...], variables: Variables
) -> list[tuple[tuple[int, ...], Expr, Expr]]:
    """Each term's powers of the ridges' arguments, its monomial in the remaining coordinates and its coefficient."""
    if not polynomial.has(*variables):
        return [((0,) * len(ridges), sp.S.One, polynomial)]
    arguments = [sp.Dummy() for _ in ridges]
    equations = [ridge.argument(variables) - argument for ridge, argument in zip(ridges, arguments, strict=True)]
    (solved,) = sp.linsolve(equations, variables) if ridges else (variables,)
    changed = sp.Poly(polynomial.xreplace(dict(zip(variables, solved, strict=True))), *arguments, *variables)
    return [
        (powers[: len(ridges)], sp.Mul(*map(sp.Pow, variables, powers[len(ridges) :])), coefficient)
        for powers, coefficient in changed.terms()
    ]


def transform(expression: Expr, variables: Variables, axes: tuple[int, ...], digits: int) -> Transform:
    """`axes` are the positions of the variables among all the coordinates."""
    collector = _Collector(WaveExpander(variables, digits))
    collector.add(expression, (sp.S.Zero,) * len(variables), sp.S.Zero)
    waves: dict[tuple[Vector, _Powers, Expr], list[tuple[Expr, Expr]]] = defaultdict(list)
    spelled = Spellings()
    for (frequency, phase, powers, monomial), coefficient in collector.terms.items():
        waves[spelled(frequency), powers, monomial].append((coefficient, phase))
    bumps: dict[tuple[Vector, Vector], list[Bump]] = defaultdict(list)
    atoms, products, growing, cusps = [], [], [], []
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
    if len({ridge for powers in growing for ridge, _ in powers if ridge.profile is SINC}) > 1:
        raise no_spectrum(expression, ", whose growing terms may cancel")
    if cusps and not growing and (len(set(cusps)) > 1 or len(cusps) > 2 or collector.expander.truncated):
        raise no_spectrum(expression, ", whose cusps may cancel")
    if len(cusps) == 2 and not growing and expression.has(sp.sin, sp.cos):
        raise no_spectrum(expression, ", whose cusp may be smoothed by the wave")
    lines = tuple(Line(*support, tuple(on_it)) for support, on_it in bumps.items())
    flat = Factor(axes, tuple(atoms), lines, collector.expander.truncated)
    marked = tuple(tuple(replace(f, truncated=flat.truncated) for f in product) for product in products)
    return Transform(flat, marked, polynomial, expression if growing or cusps else None)


def _add_waves(summands: list[tuple[Expr, Expr]]) -> tuple[Expr, Expr]:
    """Σ amplitude·exp(i·phase) as one such term: cos x + sin x has the amplitude √2, not 2."""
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


def _line(frequency: Vector, ridge: Ridge, power: int, amplitude: Expr, phase: Expr) -> Line:
    """The line is named by its first moving coordinate, so that bumps on one line meet under one name."""
    pivot = next(axis for axis, entry in enumerate(ridge.direction) if entry != 0)
    width, centre = ridge.direction[pivot], frequency[pivot]
    direction = tuple(sp.expand(entry / width) for entry in ridge.direction)
    offset = tuple(sp.expand(f - centre * step) for f, step in zip(frequency, direction, strict=True))
    slope = sp.expand(ridge.shift / width)
    bump = Bump(ridge.profile, power, centre, width, *normal_phase(amplitude, phase - slope * centre), slope)
    return Line(offset, direction, (bump,))


def _product(
    axes: tuple[int, ...], frequency: Vector, powers: _Powers, amplitude: Expr, phase: Expr
) -> tuple[Factor, ...]:
    """A line for each ridge. The wave's frequency goes to the first ridge that has each coordinate."""
    remaining, factors = list(frequency), []
    for ridge, power in powers:
        own = [k for k, entry in enumerate(ridge.direction) if entry != 0]
        narrowed = replace(ridge, direction=tuple(ridge.direction[k] for k in own))
        line = _line(tuple(remaining[k] for k in own), narrowed, power, amplitude, phase)
        factors.append(Factor(tuple(axes[k] for k in own), lines=(line,)))
        remaining = [sp.S.Zero if k in own else entry for k, entry in enumerate(remaining)]
        amplitude, phase = sp.S.One, sp.S.Zero
    rest = [k for k, entry in enumerate(remaining) if entry != 0]
    if rest:
        atom = Atom(tuple(remaining[k] for k in rest), sp.S.One, sp.S.Zero)
        factors.append(Factor(tuple(axes[k] for k in rest), (atom,)))
    return tuple(factors)
