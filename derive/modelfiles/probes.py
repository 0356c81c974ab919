"""What a formula needs of its random quantities in order to exist, such as G + 50 ≥ 0 for sqrt(G + 50).

Each such need has a probe: a formula that is real and finite exactly where the need is met. Unlike the formula itself,
nothing in a probe can cancel.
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


class Probe(NamedTuple):
    """`forms` are equivalent. None of them is needed if one of the `excuses`, on the parameters, holds."""

    forms: list[Expr]
    excuses: list[Term]


def is_random(term: Term) -> bool:
    return any(name.op == "random" for name in term.symbols)


def _plain(term: Term) -> Term:
    """A simplified term in the operations of a typed one."""

    def change(node: Term) -> Term:
        if node.op == "holds":
            return Term(_RELATIONS[node.value], *node.args, ZERO)
        return node.args[0] if node.op == "signed" else node

    return term.rewritten(change)


def probes_of(term: Term, names: Names) -> Iterator[Probe]:
    for need in filter(is_random, parts("and", Existence(Simplifier(_facts(names))).of(term))):
        excuses = [_plain(way) for way in parts("or", need) if way.args and not is_random(way)]
        for leaf, unless in _on_paths(need, []):
            forms = (Term("if", Term("or", *unless), ZERO, form) if unless else form for form in _forms(leaf, names))
            if expressions := [names.expression(form, seal=True) for form in forms]:
                yield Probe(expressions, excuses)


def growth_probes(body: Term, names: Names) -> Iterator[Probe]:
    """Averaging over one variable first can hide that a mean over two diverges, as it does for G·exp(H²).

    By Hölder's inequality it is enough that the factors which may outgrow every exponential have a moment above 1.
    """
    if sum(name.op == "random" for name in body.symbols) > 1:
        for term in parts("add", Simplifier(_facts(names))(body)):
            if wild := [_plain(factor) for factor in parts("multiply", term) if _is_wild(factor)]:
                size = Term("add", ONE, Term("power", Term("multiply", *wild), TWO))
                yield Probe([names.expression(Term("power", size, number(Fraction(51, 100))), seal=True)], [])


def _is_wild(term: Term) -> bool:
    """Whether a simplified term may have a pole, or grow faster than an exponential."""
    if not is_random(term) or any(map(_is_wild, term.args)):
        return is_random(term)
    if term.op in ("exp", "sinh", "cosh") or (term.op == "power" and is_random(term.args[1])):
        falls = term.op == "exp" and signs(term.args[0]) <= NONPOSITIVE
        return not (falls or (_is_linear(term.args[-1]) and not is_random(Term("add", *term.args[:-1]))))
    if term.op == "power" and not signs(term.args[1]) <= NONNEGATIVE:
        summands = parts("add", term.args[0])
        has_floor = any(signs(part) == POSITIVE and not is_random(part) for part in summands)
        return not (has_floor and all(signs(part) <= NONNEGATIVE for part in summands)) and summands[0].op != "cosh"
    return term.op in ("gamma", "tan")


def _is_linear(term: Term) -> bool:
    """Or no larger than a linear form."""
    varying = list(filter(is_random, term.args))
    is_kept = term.op in ("add", "abs", "max", "min") or (term.op == "multiply" and len(varying) == 1)
    return not varying or (is_kept and all(map(_is_linear, varying)))


def _facts(names: Names) -> dict[Term, Term]:
    return {name: with_sign(name, value) for name, value in names.expressions.items() if name.op == "symbol"}


def _on_paths(need: Term, unless: list[Term]) -> Iterator[tuple[Term, list[Term]]]:
    """Each comparison, with the conditions under which a `piecewise` does not reach it."""
    if need.op == "and":
        yield from (found for part in need.args for found in _on_paths(part, unless))
    elif need.op == "or":
        *others, last = sorted((way for way in need.args if way.args), key=is_random)
        yield from _on_paths(last, [*unless, *(_plain(way) for way in others if is_random(way))])
    else:
        yield need, unless


def _forms(leaf: Term, names: Names) -> list[Term]:
    """There are none if the domains show that the need is always met."""
    if leaf.op == "finite":
        return [_plain(*leaf.args)]
    if leaf.op != "holds" or leaf.value == NULL:
        raise InputError("a part of it cannot be shown to be real for every value of its variable; simplify it")
    gap = _plain(Term("multiply", MINUS_ONE if leaf.value <= NONPOSITIVE else ONE, *leaf.args))
    formula = names.expression(gap, seal=True)
    if 0 in leaf.value:
        return [] if is_nonnegative(formula) else [Term("power", gap, HALF)]
    if leaf.value == NONZERO:
        return [] if known_sign(formula) else [Term("log", Term("abs", gap)), Term("log", Term("power", gap, TWO))]
    return [] if known_sign(formula) == 1 else [Term("log", gap)]


def require_everywhere(term: Term, variable: Symbol, names: Names) -> None:
    """Refuse a function that is not shown to exist at every value of its variable. A piece may be infinite."""
    for probe in (found.forms[-1] for found in probes_of(term, names) if not found.forms[-1].has(sp.oo)):
        branches = branches_of(probe, variable, order=sign_of)
        joints = (value_at(probe, variable, branch.lower) for branch in branches[1:])
        if not (all(is_real_on(branch, variable) for branch in branches) and all(map(is_finite, joints))):
            raise InputError(
                f"like {to_text(probe)}, it may not be real for every {variable}; "
                "use piecewise(..., inf) to give its domain"
            )
