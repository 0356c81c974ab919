"""The moments ∫ ‖ω‖₁^n A of a Fourier measure with the modulus A, in closed form where there is one.

The measure is that of a function f(x) = ∫ A cos(ω·x + β) dω. Its moment of order n is f's Barron norm of that order,
the constant in the bounds on how well a network with one hidden layer approximates f. A closed form gives that norm
exactly, and even in a symbolic dimension. A function here returns None where it knows no closed form, and
`numerics.ridge.spectra` then integrates numerically.

The measure is a sum of parts. A part is the measure of a product of functions, with one factor for each. A factor
consists of atoms (point masses) and lines (densities along the frequencies offset + ν·direction), and its `axes` are
the coordinates that it uses. A line's density is a sum of bumps. Apart from its phase, a bump is amplitude·T(s)/width
at s = (ν - centre)/width. T is a density from a table (the bump's profile), or that density's derivative of the order
`bump.power`.

The "length" of a frequency is ‖ω‖₁. For factors on separate coordinates the lengths add like independent random
variables. So if two factors have the moments L_j and R_j, the binomial theorem gives their product's moment:

    M_n = Σ_j C(n, j)·L_j·R_(n-j).

`sealed`, `guarded` and `put_in` keep SymPy from testing the signs of irrational constants numerically. They do not
change a value.
"""

import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import chain, combinations_with_replacement
from typing import Any

import sympy as sp
from sympy import Expr

from derive.barron.measure import Bump, Factor, Line, Part, length, nu
from derive.barron.profiles import GAUSSIAN, s
from derive.barron.ties import is_nothing
from derive.errors import InputError
from derive.formulas.trees import absolute, guarded, is_positive, put_in, root, sealed, signum

ORDERS = range(4)

# A limit on the work: a correlated Gaussian's third moment has a term for each choice of three coordinates.
_MOST_CORRELATED_AXES = 12


def moments_of_sum(parts: Sequence[Sequence[Any]], repeats: Any = 1) -> list[Any]:
    """The moments of a sum of independent lengths, each of which occurs `repeats` times.

    Each row of `parts` lists one length's moments, from order 0. Only arithmetic is used, so this serves formulas and
    numbers alike, and its cost does not grow with `repeats`.
    """

    def convolve(left: Sequence[Any], right: Sequence[Any]) -> list[Any]:
        return [sum(math.comb(n, j) * left[j] * right[n - j] for j in range(n + 1)) for n in range(len(left))]

    once = reduce(convolve, parts)
    if repeats == 1:
        return list(once)
    # Split the measure into a point mass once[0] at the length 0, and a `rest` whose zeroth moment is 0. The binomial
    # theorem then gives the power `repeats` of their sum. It needs few terms, since rest^count has no moment below the
    # order count.
    rest = [0, *once[1:]]
    power = [1] + [0] * (len(once) - 1)  # the moments of rest^count
    ways = 1  # the binomial coefficient C(repeats, count)
    total = [0] * len(once)
    for count in range(len(once)):
        if ways != 0:
            total = [t + ways * once[0] ** (repeats - count) * p for t, p in zip(total, power, strict=True)]
        power = convolve(power, rest)
        ways = ways * (repeats - count)
        ways = ways // (count + 1) if isinstance(ways, int) else ways / (count + 1)
    return total


def part_moment(part: Part, order: int) -> Expr | None:
    """The part's moment of that order, or None.

    In dimension d, a part may be Π g(x[i]), Σ g(x[i]) or g(Σ x[i]). Then its `repeats`, its `copies` or its `stretch`
    is d, respectively. Otherwise all three are 1.
    """
    groups = independent_groups(part)
    # A single factor needs only the moment asked for, which may have a closed form where the others have none.
    if len(groups) == 1 and part.repeats == 1:
        orders = range(order, order + 1)
    else:
        orders = range(order + 1)
    moments = [[group_moment(group, n) for n in orders] for group in groups]
    if any(moment is None for row in moments for moment in row):
        return None
    return absolute(part.coefficient) * part.copies * part.stretch**order * moments_of_sum(moments, part.repeats)[-1]


def independent_groups(part: Part) -> list[tuple[Factor, ...]]:
    """The factors, with those that share coordinates together."""
    groups: list[tuple[Factor, ...]] = []
    for factor in part.factors:
        touching = [group for group in groups if _shares_axes(factor, group)]
        apart = [group for group in groups if group not in touching]
        groups = [*apart, (*chain.from_iterable(touching), factor)]
    return groups


def _shares_axes(factor: Factor, group: tuple[Factor, ...]) -> bool:
    return any(set(other.axes) & set(factor.axes) for other in group)


@lru_cache(maxsize=1024)
def group_moment(group: tuple[Factor, ...], order: int) -> Expr | None:
    """The moment of one of the `independent_groups`, or None."""
    first = group[0]
    if any(factor.truncated for factor in group):  # a series was cut off, so its atoms would give too little
        if len(group) == 1 and first.known_moments:
            return first.known_moments[order]
        return None
    if len(group) > 1:
        return _correlated_moment(group, order)
    on_lines = [line_moment(line, order) for line in first.lines]
    if None in on_lines:
        return None
    return atoms_moment(first, order) + sp.Add(*on_lines)


def atoms_moment(factor: Factor, order: int) -> Expr:
    return sp.Add(*(absolute(atom.amplitude) * length(atom.frequency) ** order for atom in factor.atoms))


@lru_cache(maxsize=1024)
def line_moment(line: Line, order: int) -> Expr | None:
    """The moment of one line, or None.

    Where the density is real and its sign is known, its modulus is the sum of the bumps times that sign. Each bump then
    gives the mean of a piecewise polynomial under its profile's density.
    """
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
    """The bump's shape divided by its profile's density, as a formula in the standardised frequency s."""
    if bump.power:
        return sp.expand(bump.profile.transform(bump.power) / bump.profile.density)
    return sp.S.One


def _sign(bumps: Sequence[Bump]) -> Expr | None:
    """The sign of the bumps' sum as a function of ν, or None.

    It is known in three cases: the bumps differ only in their amplitudes and powers; all are positive or all negative;
    or there are two, of one shape and opposite amplitudes.
    """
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
    """The moments of exp(a·cos θ) for a = |strength|: Σ |n|^order I_n(a) over all whole n, for each order.

    They follow from the Bessel functions' recurrence 2n I_n = a (I_(n-1) - I_(n+1)) and summation by parts.
    """
    n = sp.Dummy("n")
    a = sealed(absolute(strength), sparing_plain=True)
    first = sp.besseli(0, a)
    second = sp.besseli(1, a)
    one_sided = [(sp.exp(a) - first) / 2]  # sums over n ≥ 1
    for order in ORDERS[1:]:
        shifted = sp.Poly((n + 1) ** (order - 1) - (n - 1) ** (order - 1), n)
        inner = sum(coefficient * one_sided[power] for (power,), coefficient in shifted.terms())
        boundary = first + second if order == 1 else first
        one_sided.append(sp.expand(a / 2 * (boundary + inner)))
    return (sp.exp(a), *(2 * total for total in one_sided[1:]))


def _correlated_moment(group: tuple[Factor, ...], order: int) -> Expr | None:
    """The moment of factors that share coordinates, if together they are a centred Gaussian; otherwise None.

    (Σ |ω_j|)^order is multiplied out, and each term is one of Nabeya's absolute moments of up to three normal
    variables.
    """
    axes = sorted({axis for factor in group for axis in factor.axes})
    columns = []
    # `mass` is the zeroth moment, by which the normal law is multiplied.
    mass = sp.S.One
    for factor in group:
        if len(factor.lines) == 1 and not factor.atoms:
            line = factor.lines[0]
        else:
            line = None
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
    """E |X₁ ⋯ X_n| for n ≤ 3 centred normal variables with that covariance. r is their correlation matrix."""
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
        # Two perfectly correlated variables would make the general formula divide by 0.
        if is_nothing(r[i, j] ** 2 - 1):
            return scale * sp.pi / 2 * (1 + r[i, k] ** 2)
    total = root(sp.simplify(r.det()))
    for i, j, k in rotations:
        partial = (r[i, j] - r[i, k] * r[j, k]) / root((1 - r[i, k] ** 2) * (1 - r[j, k] ** 2))
        total += (r[i, j] + r[i, k] * r[j, k]) * guarded(sp.asin, sp.simplify(partial))
    return scale * total
