"""The moments ∫ ‖ω‖₁^n A of a measure's pieces, in closed form where there is one."""

import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import combinations_with_replacement
from typing import Any

import sympy as sp
from sympy import Expr

from derive.barron.measure import Bump, Factor, Line, Part, length, nu
from derive.barron.profiles import GAUSSIAN, s
from derive.barron.ties import is_nothing
from derive.errors import InputError
from derive.formulas.trees import absolute, guarded, is_positive, put_in, root, sealed, signum

ORDERS = range(4)

_MOST_CORRELATED_AXES = 12


def moments_of_sum(parts: Sequence[Sequence[Any]], repeats: Any = 1) -> list[Any]:
    """The moments of a sum of independent lengths, each of which occurs `repeats` times.

    It needs only arithmetic, so it serves formulas and numbers alike, and its cost does not grow with `repeats`.
    """

    def convolve(left: Sequence[Any], right: Sequence[Any]) -> list[Any]:
        return [sum(math.comb(n, j) * left[j] * right[n - j] for j in range(n + 1)) for n in range(len(left))]

    once = reduce(convolve, parts)
    if repeats == 1:
        return list(once)
    # (mass + rest)^repeats by the binomial theorem: `rest` has no zeroth moment, so its high powers do not count.
    rest, power, ways = [0, *once[1:]], [1] + [0] * (len(once) - 1), 1
    total = [0] * len(once)
    for count in range(len(once)):
        if ways != 0:
            total = [t + ways * once[0] ** (repeats - count) * p for t, p in zip(total, power, strict=True)]
        power, ways = convolve(power, rest), ways * (repeats - count)
        ways = ways // (count + 1) if isinstance(ways, int) else ways / (count + 1)
    return total


def part_moment(part: Part, order: int) -> Expr | None:
    groups = independent_groups(part)
    # A single factor needs only the moment asked for, which may be closed where the others are not.
    orders = [order] if len(groups) == 1 and part.repeats == 1 else range(order + 1)
    moments = [[group_moment(group, n) for n in orders] for group in groups]
    if any(moment is None for row in moments for moment in row):
        return None
    return absolute(part.coefficient) * part.copies * part.stretch**order * moments_of_sum(moments, part.repeats)[-1]


def independent_groups(part: Part) -> list[tuple[Factor, ...]]:
    """The factors, with those that share coordinates together."""
    groups: list[tuple[Factor, ...]] = []
    for factor in part.factors:
        touching = [g for g in groups if any(set(other.axes) & set(factor.axes) for other in g)]
        groups = [g for g in groups if g not in touching] + [(*(f for g in touching for f in g), factor)]
    return groups


@lru_cache(maxsize=1024)
def group_moment(group: tuple[Factor, ...], order: int) -> Expr | None:
    if any(factor.truncated for factor in group):
        return group[0].known_moments[order] if len(group) == 1 and group[0].known_moments else None
    if len(group) > 1:
        return _correlated_moment(group, order)
    on_lines = [line_moment(line, order) for line in group[0].lines]
    return None if None in on_lines else atoms_moment(group[0], order) + sp.Add(*on_lines)


def atoms_moment(factor: Factor, order: int) -> Expr:
    return sp.Add(*(absolute(atom.amplitude) * length(atom.frequency) ** order for atom in factor.atoms))


@lru_cache(maxsize=1024)
def line_moment(line: Line, order: int) -> Expr | None:
    """Where the density's sign is known, its modulus is a sum over the bumps."""
    try:
        sign = None if line.common_phase is None else _sign(line.bumps)
        if sign is None:
            return None
        averages = []
        for bump in line.bumps:
            weight = put_in(sign * length(line.frequency) ** order, {nu: bump.centre + bump.width * s})
            average = bump.profile.average(weight * _relative_height(bump))
            if average is None:
                return None
            averages.append(bump.amplitude * average)
    except InputError:  # the breakpoints could not be found or ordered
        return None
    return sp.expand(sp.expand_func(sp.Add(*averages)).rewrite(sp.erfc))


def _relative_height(bump: Bump) -> Expr:
    return sp.expand(bump.profile.transform(bump.power) / bump.profile.density) if bump.power else sp.S.One


def _sign(bumps: Sequence[Bump]) -> Expr | None:
    """The sign of the bumps' sum as a function of ν, in the three cases where it is plain."""
    first = bumps[0]
    if len({(bump.profile, bump.centre, bump.width) for bump in bumps}) == 1:
        factors = sp.Mul.make_args(sp.factor(sp.Add(*(bump.amplitude * _relative_height(bump) for bump in bumps))))
        signs = (signum(f.base) ** f.exp if f.is_Pow and f.has(s) else signum(f) for f in factors)
        return put_in(sp.Mul(*signs), {s: (nu - first.centre) / first.width})
    if any(bump.power for bump in bumps):
        return None
    if all(is_positive(bump.amplitude / first.amplitude) for bump in bumps):
        return signum(first.amplitude)
    last = bumps[-1]
    if len(bumps) == 2 and (first.profile, first.width, first.amplitude) == (last.profile, last.width, -last.amplitude):
        # Every density falls away from its centre, so the nearer bump is the higher.
        return signum(first.amplitude * (first.centre - last.centre)) * signum(2 * nu - first.centre - last.centre)
    return None


def bessel_moments(strength: Expr) -> tuple[Expr, ...]:
    """Σ |n|^order I_n(a) over all whole n, by 2n I_n = a (I_(n-1) - I_(n+1)) and summation by parts."""
    n, a = sp.Dummy("n"), sealed(absolute(strength), sparing_plain=True)
    first, second = sp.besseli(0, a), sp.besseli(1, a)
    one_sided = [(sp.exp(a) - first) / 2]  # sums over n ≥ 1
    for order in ORDERS[1:]:
        shifted = sp.Poly((n + 1) ** (order - 1) - (n - 1) ** (order - 1), n)
        inner = sum(coefficient * one_sided[power] for (power,), coefficient in shifted.terms())
        one_sided.append(sp.expand(a / 2 * (first + (second if order == 1 else 0) + inner)))
    return (sp.exp(a), *(2 * total for total in one_sided[1:]))


def _correlated_moment(group: tuple[Factor, ...], order: int) -> Expr | None:
    """For a centred Gaussian, by Nabeya's absolute moments of up to three normal variables."""
    axes = sorted({axis for factor in group for axis in factor.axes})
    columns, mass = [], sp.S.One
    for factor in group:
        line = factor.lines[0] if len(factor.lines) == 1 and not factor.atoms else None
        if line is None or len(line.bumps) > 1 or any(line.offset) or len(axes) > _MOST_CORRELATED_AXES:
            return None
        (bump,) = line.bumps
        if bump.profile is not GAUSSIAN or bump.power or bump.centre != 0:
            return None
        steps = dict(zip(factor.axes, line.direction, strict=True))
        columns.append([bump.width * steps.get(axis, 0) for axis in axes])
        mass *= absolute(bump.amplitude)
    factor_rows = sp.Matrix(columns)
    covariance = (factor_rows.T * factor_rows).applyfunc(lambda entry: sealed(sp.simplify(entry), sparing_plain=True))
    total = sp.S.Zero
    for chosen in combinations_with_replacement(range(len(axes)), order):
        ways = math.factorial(order) // math.prod(math.factorial(chosen.count(axis)) for axis in set(chosen))
        total += ways * _absolute_moment(covariance.extract(chosen, chosen))
    return sp.expand(mass * total)


def _absolute_moment(covariance: sp.Matrix) -> Expr:
    """E |X₁ ⋯ X_n| for n ≤ 3."""
    n = covariance.rows
    deviations = [sp.sqrt(covariance[i, i]) for i in range(n)]
    r = sp.Matrix(n, n, lambda i, j: covariance[i, j] / (deviations[i] * deviations[j]))
    scale = sp.Mul(*deviations) * sp.sqrt(2 / sp.pi) ** n
    if n < 2:
        return scale
    if n == 2:
        return scale * (root(1 - r[0, 1] ** 2) + r[0, 1] * guarded(sp.asin, r[0, 1]))
    rotations = ((0, 1, 2), (1, 2, 0), (2, 0, 1))
    for i, j, k in rotations:
        if is_nothing(r[i, j] ** 2 - 1):
            return scale * sp.pi / 2 * (1 + r[i, k] ** 2)
    total = root(sp.simplify(r.det()))
    for i, j, k in rotations:
        partial = (r[i, j] - r[i, k] * r[j, k]) / root((1 - r[i, k] ** 2) * (1 - r[j, k] ** 2))
        total += (r[i, j] + r[i, k] * r[j, k]) * guarded(sp.asin, sp.simplify(partial))
    return scale * total
