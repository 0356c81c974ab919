"""Splits a function on the cube [-1, 1]^d into ridge functions g(a·x), with ‖a‖₁ = 1, and terms in few coordinates.

The function is the target that a network, a weighted sum of units (a·x - t)₊ᵏ, is to approximate. Units are usually
drawn from the target's Fourier transform, but a target such as x³ or |x| has no finite Fourier measure. This split lets
`numerics.ridge.cube` find units for it term by term.

The vector a is called the direction, and g the profile, which is a formula in z = a·x. By Taylor's theorem with an
integral remainder, a ridge function is a polynomial plus an integral over t of units (±z - t)₊ᵏ. The "mass" of that
integral (the total size of the units' weights, without the factor 1/k!) is the total variation of g⁽ᵏ⁾ on [-1, 1]. The
error of a network whose units are sampled from the integral grows with the mass. `summands_of` splits the target, and
`plain_variation` proposes a closed form for the mass.

For example, |x1 + x2| is the ridge function with a = (1/2, 1/2) and g(z) = |2z|. For k = 1 its mass is 4, the jump of
g′ at 0. A polynomial is a sum of ridge functions too, as in x1·x2 = ((x1 + x2)/2)² - ((x1 - x2)/2)².
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cmp_to_key, lru_cache
from itertools import pairwise, product

import sympy as sp
from sympy import Basic, Expr, Symbol
from sympy.core.relational import Relational

from derive.barron.measure import Vector, length
from derive.barron.representation import z
from derive.barron.target import Target
from derive.calculus.piecewise import branches_of, derivative_of
from derive.calculus.signs import sign_of
from derive.errors import InputError
from derive.formulas.stable import MOST_TERMS, expanded_size
from derive.formulas.trees import absolute, is_constant, proved_sign, put_in, revealed

Variables = tuple[Symbol, ...]

# A polynomial is split into at most about this many powers of linear forms.
_MOST_POWERS = 400
# No closed form is sought for the variation of a profile whose formula has more operations than this.
_MOST_OPERATIONS = 60


@dataclass(frozen=True)
class Summands:
    """The terms of a target. `ridges` gives the profile for each direction, and `others` holds the remaining terms.

    A remaining term whose coordinates all occur in another is added to that other.
    """

    ridges: dict[Vector, Expr]
    others: tuple[Expr, ...]


@lru_cache(maxsize=16)
def summands_of(target: Target) -> Summands:
    """The ridge terms and the other terms of a target that has no sum(...) or prod(...) over x[i]."""
    variables = target.named
    ridges: dict[Vector, Expr] = defaultdict(int)
    rest: list[Expr] = []
    for term in _terms(target.expression, variables):
        direction = _direction(term, variables)
        if direction is None:
            rest.append(term)
        else:
            ridges[direction] += _profile(term, direction, variables)
    polynomial = sp.Add(*(term for term in rest if term.is_polynomial(*variables)))
    powers = _powers_of_linear_forms(polynomial, variables)
    if powers is not None:
        rest = [term for term in rest if not term.is_polynomial(*variables)]
        for direction, profile in powers:
            ridges[direction] += profile
    # Each remaining term joins the first group that has all of its coordinates, or else starts a group.
    groups: dict[frozenset[Symbol], Expr] = defaultdict(int)
    for term in sorted(rest, key=lambda term: -len(term.free_symbols)):
        containing = (coordinates for coordinates in groups if term.free_symbols <= coordinates)
        groups[next(containing, frozenset(term.free_symbols))] += term
    return Summands(dict(ridges), tuple(groups.values()))


def _terms(expression: Expr, variables: Variables) -> Iterator[Expr]:
    """The terms of a sum, rewritten so that as many as possible are ridge functions.

    max(a, b) and min(a, b) become (a + b ± |a - b|)/2, and a product of exponentials becomes one exponential.
    """
    factor, rest = expression.as_independent(*variables, as_Add=False)
    if rest.is_Add:
        for part in rest.args:
            yield from _terms(factor * part, variables)
    elif isinstance(rest, sp.Max | sp.Min) and len(rest.args) == 2 and _direction(rest, variables) is None:
        first, second = rest.args
        sign = 1 if isinstance(rest, sp.Max) else -1
        distance = sp.Abs(first - second, evaluate=False) * sign
        yield from _terms(factor * (first + second + distance) / 2, variables)
    elif rest.is_Mul and sum(isinstance(part, sp.exp) for part in rest.args) > 1:
        yield factor * sp.powsimp(rest, combine="exp")
    else:
        yield expression


def _slopes(part: Basic, variables: Variables) -> Vector | None:
    """The slope in each variable if the formula is linear, and otherwise None."""
    if not (isinstance(part, Expr) and part.is_polynomial(*variables)):
        return None
    slopes = tuple(part.diff(x) if part.has(x) else sp.S.Zero for x in variables)
    return None if any(slope.has(*variables) for slope in slopes) else slopes


def _forms(part: Basic, variables: Variables) -> Iterator[Vector]:
    """Yield the slopes of each linear form in a formula, as sin(x1 + 2·x2)·x1 gives (1, 2) and (1, 0).

    A linear form that is only a part of a larger one is not given.
    """
    if not part.has(*variables):
        return
    if isinstance(part, Relational):
        yield from _forms(part.lhs - part.rhs, variables)
        return
    slopes = _slopes(part, variables)
    if slopes is not None:
        if any(map(proved_sign, slopes)):
            yield slopes
    else:
        linear = [term for term in part.args if part.is_Add and _slopes(term, variables) is not None]
        for inner in (sp.Add(*linear), *(term for term in part.args if term not in linear)):
            yield from _forms(inner, variables)


def _normalised(slopes: Vector) -> tuple[Vector, Expr]:
    """Write the slopes as a multiple of a direction with ℓ1 norm 1, whose first non-zero entry is positive."""
    first_sign = next(filter(None, map(proved_sign, slopes)))
    multiple = length(slopes) * first_sign
    return tuple(sp.cancel(slope / multiple) for slope in slopes), multiple


def _direction(term: Expr, variables: Variables) -> Vector | None:
    """The direction of a ridge function, or None if the term is not one. A constant gets the first axis."""
    found = set()
    for slopes in _forms(term, variables):
        direction, _ = _normalised(slopes)
        found.add(direction)
    if len(found) > 1:
        return None
    if found:
        return found.pop()
    return tuple(sp.S.One if axis == 0 else sp.S.Zero for axis in range(len(variables)))


def _profile(term: Expr, direction: Vector, variables: Variables) -> Expr:
    """The profile g of a ridge term: its value on the line x = z·sign(a), which is in the cube and has a·x = z."""
    return put_in(term, {x: z * (proved_sign(entry) or 0) for x, entry in zip(variables, direction, strict=True)})


def _powers_of_linear_forms(polynomial: Expr, variables: Variables) -> list[tuple[Vector, Expr]] | None:
    """A polynomial as ridge functions, each a direction and a profile; or None if it is 0 or would take too many.

    A monomial x^α of degree n is the central difference of order α, in y, of (y·x)ⁿ/n!. With α as `orders`, j as
    `steps` and α/2 - j as `slopes`,

        x^α = Σ_j (-1)^(Σ j_i) · Π C(α_i, j_i) · ((α/2 - j)·x)ⁿ/n!,   over 0 ≤ j_i ≤ α_i.
    """
    if polynomial == 0 or expanded_size(polynomial) > MOST_TERMS:
        return None
    monomials = sp.Poly(polynomial, *variables).terms()
    found = []
    if sum(math.prod(order + 1 for order in orders) for orders, _ in monomials) > 2 * _MOST_POWERS:
        return None
    for orders, coefficient in monomials:
        degree = sum(orders)
        for steps in product(*(range(order + 1) for order in orders)):
            slopes = tuple(sp.Rational(order, 2) - step for order, step in zip(orders, steps, strict=True))
            weight = coefficient * (-1) ** sum(steps) * math.prod(map(math.comb, orders, steps)) / sp.factorial(degree)
            if not degree:  # a constant is put along the first axis
                slopes = (sp.S.One, *slopes[1:])
            if any(slopes):
                direction, multiple = _normalised(slopes)
                found.append((direction, weight * (multiple * z) ** degree))
    return found


def plain_variation(profile: Expr, power: int) -> Expr | None:
    """A candidate for the total variation on [-1, 1] of the profile's derivative of order `power`, or None.

    It adds up the derivative's changes between its kinks and the turning points that `_plain_roots` finds. That is the
    total variation unless the derivative also turns elsewhere, which the caller must rule out.
    """
    if sp.count_ops(profile) > _MOST_OPERATIONS:
        return None
    heights = []
    try:
        for lower, upper, piece in branches_of(profile, z, sp.S.NegativeOne, sp.S.One, sign_of):
            for _ in range(power):
                piece = derivative_of(piece, z)
            turns = [x for x in _plain_roots(derivative_of(piece, z)) if sign_of(x - lower) == sign_of(upper - x) == 1]
            ordered = [lower, *sorted(turns, key=cmp_to_key(_order)), upper]
            heights += [put_in(piece, {z: point}) for point in ordered]
        if not all(is_constant(height) and not height.has(sp.nan, sp.zoo) for height in heights):
            return None
    except InputError:
        return None
    total = sp.Add(*(absolute(after - before) for before, after in pairwise(heights)))
    return revealed(sp.expand(total) if expanded_size(total) < MOST_TERMS else total)


def _order(a: Expr, b: Expr) -> int:
    return sign_of(a - b)


def _plain_roots(slope: Expr) -> set[Expr]:
    """The points where a slope may vanish that are easy to find: 0, and the real roots of factors of degree 1 or 2."""
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(sp.factor(slope)))
    factors = (base for base, _ in powers)
    polynomials = (sp.Poly(factor, z) for factor in factors if factor.has(z) and factor.is_polynomial(z))
    solvable = (each for each in polynomials if each.degree() <= 2 and (each.domain.is_QQ or each.domain.is_ZZ))
    return {sp.S.Zero, *(root for each in solvable for root in each.real_roots())}
