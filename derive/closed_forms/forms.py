"""The equal forms of some explicit formulas, among which the `formula` command picks the shortest.

The formulas are written as they are, with their radical named R, and in a variable z that removes the radical (see
`radicals`). In each case the arguments of calls are rewritten too, and squares are taken out of square roots.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.signs import known_sign
from derive.closed_forms.grouping import grouped, printed_length, size
from derive.closed_forms.polynomials import RADICAL, Polynomial, Ratio, Ring, Root
from derive.closed_forms.radicals import best_changes
from derive.model import equation

# A square root is given a name if what is under it is at least this long.
_LONG_ROOT = 6


class Form(NamedTuple):
    """Some `formulas`, with the explicit `definition` of the new variable in them if there is one.

    `solves` is an equation of which that variable is the only positive root, if it is shorter than the definition.
    """

    formulas: list[Expr]
    definition: sp.Eq | None = None
    solves: sp.Eq | None = None

    @property
    def length(self) -> int:
        stated = self.definition if self.solves is None else self.solves
        return sum(map(printed_length, self.formulas)) + (0 if stated is None else printed_length(stated))


def only_root(formula: Expr) -> Expr | None:
    """The polynomial under the formula's innermost square root, if there is exactly one such sum."""
    bases = {p.base for p in formula.atoms(sp.Pow) if p.exp.is_Rational and p.exp.q == 2 and p.base.is_Add}
    inner = {base for base in bases if not any(base.has(other) for other in bases - {base})}
    if len(inner) != 1:
        return None
    square = inner.pop()
    return square if all(p.exp.is_Integer and p.exp > 0 for p in square.atoms(sp.Pow)) else None


def _only_surd(formula: Expr) -> Expr | None:
    """The whole number under a square root in the formula, if there is exactly one."""
    bases = {p.base for p in formula.atoms(sp.Pow) if p.base.is_Integer and p.exp == sp.S.Half}
    return bases.pop() if len(bases) == 1 else None


def forms_of(formulas: Sequence[Expr], letters: tuple[str, str]) -> Iterator[Form]:
    """The forms of the formulas. The `letters` are free names for the radical and for a variable in its place."""
    square = only_root(sp.Tuple(*formulas)) or _only_surd(sp.Tuple(*formulas))
    ring = Ring(formulas, square)
    ratios = [ring.ratio(formula) for formula in formulas]
    if square is None:
        yield Form(written(ring, ratios, sp.nan))
        return
    under = ring.ratio(square).top / ring.ratio(square).bottom
    root = Symbol(letters[0], positive=True)
    value = sp.sqrt(min(square, *written(ring, [Ratio.of(under)], sp.nan), key=printed_length))
    name = root if printed_length(square) >= _LONG_ROOT else value
    z = Symbol(letters[1], positive=True)
    changes = list(best_changes(ring, under, [*ratios, *ring.arguments.values()], ring.variables))
    for change in changes:
        middle, spread = change.value.in_radical(under)
        (explicit,) = written(ring, [middle + spread * ring.variable(RADICAL)], value)
        *changed, parameter = written(ring, [*ratios, ring.variable(change.place)], z, change.applied)
        definition = equation(z, explicit)
        solves = equation(ring.variables[change.place], parameter)
        yield Form(changed, definition, solves if printed_length(solves) < printed_length(definition) else None)
    if changes and ring.arguments:  # the radical's conjugate would swell every argument
        return
    named = written(ring, ratios, name, lambda ratio: _reduced(ratio, under))
    yield Form(named, equation(root, value) if sp.Tuple(*named).has(root) else None)


def _unchanged(ratio: Ratio) -> Ratio:
    return ratio


def _reduced(ratio: Ratio, square: Polynomial) -> Ratio:
    """The smallest of a ratio in R = √square, its form a + b·R and its form a + b/R."""
    if ratio.degree(RADICAL) <= 0:
        return ratio
    root = Ratio.of(square.context().gens()[RADICAL])
    a, b = ratio.in_radical(square)
    over_root = b * Ratio.of(square)
    a, b, over_root = (_with_squares_named(part, square, root) for part in (a, b, over_root))
    return min(a + b * root, a + over_root / root, ratio, key=size)


def _with_squares_named(ratio: Ratio, square: Polynomial, root: Ratio) -> Ratio:
    """The ratio with R² in place of each factor `square` of its denominator."""
    while not square.is_constant() and ratio.bottom % square == 0:
        ratio = ratio * Ratio.of(square) / root**2
    return ratio


def written(
    ring: Ring, ratios: Sequence[Ratio], first: Expr, change: Callable[[Ratio], Ratio] = _unchanged
) -> list[Expr]:
    """Short formulas for ratios, after a `change` that leaves the ring's first variable standing for `first`."""
    meanings = [first, *ring.variables[1:]]
    # Each root equals outside·√inside.
    roots: dict[int, tuple[Ratio, Ratio]] = {}
    # A division by √(a/b) is written as a product with √(b/a).
    reciprocals: dict[int, Expr] = {}

    def short(ratio: Ratio) -> Expr:
        own = list(meanings)
        ratio = change(ratio)
        for place, (outside, inside) in reversed(roots.items()):
            if ratio.degree(place) <= 0:
                continue
            root = ring.variable(place)
            above = ratio.at(place, outside * root)
            below = ratio.at(place, outside * inside / root)
            ratio = min(above, below, key=size)
            if ratio is below and place in reciprocals:
                own[place] = 1 / reciprocals[place]
        return grouped(ratio, own)

    for place in _needed(ring, ratios):
        part = ring.variables[place]
        argument = ring.arguments[place]
        if not isinstance(part, Root):
            meanings[place] = part.func(*part.args[:-1], short(argument))
        elif any(argument.degree(inner) > 0 for inner in roots):
            roots[place] = (argument**0, change(argument))
            meanings[place] = sp.sqrt(short(argument))
        else:
            roots[place] = _squares_apart(change(argument), meanings)
            inside = roots[place][1]
            meanings[place] = sp.sqrt(grouped(inside, meanings))
            if not inside.bottom.is_constant():
                reciprocals[place] = sp.sqrt(grouped(inside**-1, meanings))
    return list(map(short, ratios))


def _needed(ring: Ring, ratios: Sequence[Ratio]) -> list[int]:
    """The places of the calls and roots in the ratios, each after those in its argument."""
    reached = list(ratios)
    places = []
    for place in reversed(ring.arguments):
        if any(ratio.degree(place) > 0 for ratio in reached):
            places.append(place)
            reached.append(ring.arguments[place])
    return places[::-1]


def _squares_apart(ratio: Ratio, meanings: Sequence[Expr]) -> tuple[Ratio, Ratio]:
    """The (a, b) for which √ratio = a·√b. A squared factor moves to a only if its sign is known."""
    outside = ratio**0
    for polynomial, side in ((ratio.top, 1), (ratio.bottom, -1)):
        for factor, power in polynomial.factor()[1]:
            if power > 1 and (sign := known_sign(grouped(Ratio.of(factor), meanings))):
                outside *= Ratio.of(sign * factor) ** (side * int(power // 2))
    return outside, ratio / outside**2
