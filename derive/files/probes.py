"""What a formula needs of its random quantities in order to exist, such as G + 50 ≥ 0 for sqrt(G + 50).

Each such need has a probe: a formula that is real and finite exactly where the need is met. Unlike the formula itself,
nothing in a probe can cancel.
"""

from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.piecewise import branches_of, value_at
from derive.calculus.signs import is_finite, is_nonnegative, known_sign, sign_of, somewhere_between
from derive.errors import InputError
from derive.files.names import Names
from derive.formulas.printing import to_text
from derive.formulas.trees import put_in, with_sign
from derive.terms.algebra import Simplifier, parts
from derive.terms.balls import ALLOWED, NONPOSITIVE, NONZERO, NULL
from derive.terms.existence import Existence
from derive.terms.term import HALF, MINUS_ONE, ONE, TWO, ZERO, Term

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
    facts = {name: with_sign(name, value) for name, value in names.expressions.items() if name.op == "symbol"}
    for need in filter(is_random, parts("and", Existence(Simplifier(facts)).of(term))):
        excuses = [_plain(way) for way in parts("or", need) if way.args and not is_random(way)]
        for leaf, unless in _on_paths(need, []):
            forms = (Term("if", Term("or", *unless), ZERO, form) if unless else form for form in _forms(leaf, names))
            if expressions := [names.expression(form, seal=True) for form in forms]:
                yield Probe(expressions, excuses)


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
        inside = [put_in(piece, {variable: somewhere_between(lower, upper)}) for lower, upper, piece in branches]
        if not all(map(is_finite, [*inside, *(value_at(probe, variable, branch.lower) for branch in branches[1:])])):
            raise InputError(
                f"like {to_text(probe)}, it may not be real for every {variable}; "
                "use piecewise(..., inf) to give its domain"
            )
