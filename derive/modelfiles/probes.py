"""Lists the conditions under which a user's formula in random variables is defined, so that its mean can be checked.

A model file may contain means E[...] over random quantities, such as a standard normal G. The engine replaces a mean by
its closed form, which can have a value where the user's mean has none. For example, sqrt(G)² simplifies to G, whose
mean is 0, although sqrt(G) is not real for G < 0. No result may rest on such a value.

So each condition, or *need*, of the formula as typed gets a *probe*: a formula that is real and finite exactly where
the need is met.

    the need x ≥ 0, as for sqrt(x)    has the probe √x
    the need x > 0, as for log(x)     has the probe log(x)
    the need x ≠ 0, as for 1/x        has the probe log|x|

A mean is taken to exist if the means of its probes are finite. In the example, the probe is √G, which has no real mean.
A loss or a penalty must have probes that are real everywhere (`require_everywhere`).

Formulas are `Term`s, syntax trees of the user's text, and `Names` turns them into SymPy's. `Existence` gives a
formula's needs as a tree of "and" and "or". Each leaf is finite(x), or holds(x) with the set of signs that x may have.
An "or" comes from a `piecewise`. One that uses log(G) only where G > 1 needs "G ≤ 1 or G > 0", and its probe is 0 where
G ≤ 1, and log(G) elsewhere.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.curvature import is_real_on
from derive.calculus.piecewise import branches_of, value_at
from derive.calculus.signs import is_finite, is_nonnegative, known_sign, sign_of
from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.formulas.trees import with_sign
from derive.modelfiles.names import Names
from derive.terms.algebra import Simplifier, parts
from derive.terms.balls import ALLOWED, NONNEGATIVE, NONPOSITIVE, NONZERO, NULL, POSITIVE
from derive.terms.existence import Existence
from derive.terms.signs import signs
from derive.terms.term import HALF, MINUS_ONE, ONE, TWO, ZERO, Term, number

_RELATIONS = {signs: relation for relation, signs in ALLOWED.items()}
# (1 + x²) to this power grows like |x|^1.02, so its mean is finite only if x has a moment above 1.
# Any power above 1/2 would be sound. One close to it refuses the fewest means.
_JUST_ABOVE_HALF = Fraction(51, 100)


class ExistenceProbe(NamedTuple):
    """The probe for one need, in equivalent `forms`, such as log|x| and log(x²).

    The `excuses` are conditions with nothing random in them, under any of which the need does not apply. If a
    `piecewise` uses log(G) only for a parameter a > 0, then a ≤ 0 is an excuse.
    """

    forms: list[Expr]
    excuses: list[Term]


def is_random(term: Term) -> bool:
    return any(name.op == "random" for name in term.symbols)


def _plain(term: Term) -> Term:
    """Undo the simplifier's own nodes: holds(x) becomes a comparison with 0, and a mark of a known sign is dropped."""

    def change(node: Term) -> Term:
        if node.op == "holds":
            return Term(_RELATIONS[node.value], *node.args, ZERO)
        return node.args[0] if node.op == "signed" else node

    return term.rewritten(change)


def probes_of(term: Term, names: Names) -> Iterator[ExistenceProbe]:
    """The probes for all that a term needs of its random quantities."""
    needs = parts("and", Existence(Simplifier(_facts(names))).of(term))
    for need in filter(is_random, needs):
        excuses = [_plain(way) for way in parts("or", need) if way.args and not is_random(way)]
        for leaf, unless in _on_paths(need, []):
            forms = _forms(leaf, names)
            if unless:
                forms = [Term("if", Term("or", *unless), ZERO, form) for form in forms]
            if forms:
                yield ExistenceProbe([names.expression(form, seal=True) for form in forms], excuses)


def growth_probes(body: Term, names: Names) -> Iterator[ExistenceProbe]:
    """The probes that show a mean over several variables to converge absolutely.

    Averaging over one variable first can hide that the mean diverges, as it does for G·exp(H²). By Hölder's inequality
    it is enough that the factors which may outgrow every exponential have a moment above 1.
    """
    if sum(name.op == "random" for name in body.symbols) <= 1:
        return
    for term in parts("add", Simplifier(_facts(names))(body)):
        wild = [_plain(factor) for factor in parts("multiply", term) if _is_wild(factor)]
        if wild:
            size = Term("add", ONE, Term("power", Term("multiply", *wild), TWO))
            yield ExistenceProbe([names.expression(Term("power", size, number(_JUST_ABOVE_HALF)), seal=True)], [])


def _is_wild(term: Term) -> bool:
    """Whether a simplified term may have a pole, or grow faster than an exponential, in its random quantities."""
    if not is_random(term):
        return False
    if any(map(_is_wild, term.args)):
        return True
    if term.op in ("exp", "sinh", "cosh"):
        (argument,) = term.args
        is_bounded = term.op == "exp" and signs(argument) <= NONPOSITIVE
        return not (is_bounded or _is_linear(argument))
    if term.op == "power":
        base, exponent = term.args
        if is_random(exponent):
            return is_random(base) or not _is_linear(exponent)
        is_never_negative = signs(exponent) <= NONNEGATIVE
        return not (is_never_negative or _stays_off_zero(base))
    return term.op in ("gamma", "tan")


def _stays_off_zero(base: Term) -> bool:
    """Whether the base of a negative power is taken to be bounded away from 0, as 1 + G² is.

    It must be a sum of nonnegative terms, one of which is a positive constant or a cosh.
    """
    summands = parts("add", base)
    has_floor = any(part.op == "cosh" or (signs(part) == POSITIVE and not is_random(part)) for part in summands)
    return has_floor and all(part.op == "cosh" or signs(part) <= NONNEGATIVE for part in summands)


def _is_linear(term: Term) -> bool:
    """Whether a term grows no faster than a linear form in its random quantities."""
    varying = list(filter(is_random, term.args))
    if not varying:
        return True
    keeps_growth = term.op in ("add", "abs", "max", "min") or (term.op == "multiply" and len(varying) == 1)
    return keeps_growth and all(map(_is_linear, varying))


def _facts(names: Names) -> dict[Term, Term]:
    """Each parameter and unknown, marked with the sign that its domain gives it."""
    return {name: with_sign(name, value) for name, value in names.expressions.items() if name.op == "symbol"}


def _on_paths(need: Term, unless: list[Term]) -> Iterator[tuple[Term, list[Term]]]:
    """Each leaf of a need, with the random conditions under which that leaf does not have to hold.

    For "G ≤ 1 or G > 0" it yields the leaf G > 0 with the condition G ≤ 1. `unless` has the conditions so far.
    """
    if need.op == "and":
        for part in need.args:
            yield from _on_paths(part, unless)
    elif need.op == "or":
        *others, last = sorted((way for way in need.args if way.args), key=is_random)
        yield from _on_paths(last, [*unless, *(_plain(way) for way in others if is_random(way))])
    else:
        yield need, unless


def _forms(leaf: Term, names: Names) -> list[Term]:
    """The forms of the probe for one leaf of a need. There are none if the domains show that it is always met."""
    if leaf.op == "finite":
        return [_plain(*leaf.args)]
    if leaf.op != "holds" or leaf.value == NULL:
        raise InputError("a part of it cannot be shown to be real for every value of its variable; simplify it")
    allowed_signs = leaf.value
    side = MINUS_ONE if allowed_signs <= NONPOSITIVE else ONE
    gap = _plain(Term("multiply", side, *leaf.args))
    formula = names.expression(gap, seal=True)
    if 0 in allowed_signs:
        is_met = is_nonnegative(formula)
        forms = [Term("power", gap, HALF)]
    elif allowed_signs == NONZERO:
        is_met = known_sign(formula) in (1, -1)
        forms = [Term("log", Term("abs", gap)), Term("log", Term("power", gap, TWO))]
    else:
        is_met = known_sign(formula) == 1
        forms = [Term("log", gap)]
    return [] if is_met else forms


def require_everywhere(term: Term, variable: Symbol, names: Names) -> None:
    """Refuse a function that is not shown to exist at every value of its variable. It may be infinite on a stretch."""
    for probe in probes_of(term, names):
        form = probe.forms[-1]
        if form.has(sp.oo):
            continue
        branches = branches_of(form, variable, order=sign_of)
        at_joints = (value_at(form, variable, branch.lower) for branch in branches[1:])
        if not (all(is_real_on(branch, variable) for branch in branches) and all(map(is_finite, at_joints))):
            raise InputError(
                f"like {to_text(form)}, it may not be real for every {variable}; "
                "use piecewise(..., inf) to give its domain"
            )
