"""A proof that a model's equations have no root at a point.

At a root, each equation holds, each of its parts exists as it was typed, and each unknown is in its domain. Those make
one condition on the unknowns, which is refuted in two steps:

1. An equation that reads k·x + rest = 0, with a constant k ≠ 0, gives x. That value is put into the rest.
2. The space of the other unknowns is halved again and again, until the condition fails on each piece.

For example, sqrt(x)² = -2 simplifies to x + 2 = 0, and exists where x ≥ 0. The first step turns that into -2 ≥ 0. The
second step refutes x² + 1 = x.

Equations with a mean are left alone, since the closed form of a mean may fail where the mean does not. So are
those that set an objective's derivatives to 0. Its optimum may be on a kink or at an end, as that of sqrt(x) is, and is
then a solution although it is no root.
"""

from collections import deque

from derive.terms.algebra import Simplifier, add, connect, holds, multiply, parts, power, simplify, subtract
from derive.terms.balls import NONNEGATIVE, NULL, POSITIVE
from derive.terms.existence import Existence
from derive.terms.identities import sign_of
from derive.terms.precision import working_precision
from derive.terms.regions import everywhere, halved, truth_on
from derive.terms.term import MINUS_ONE, Term, minus, symbol
from numerics.proofs.cells import Cell
from numerics.proofs.stored import Stored, Variable

_BITS = 128
_MOST_SIZE = 500
_MOST_REGIONS = 200
"""This and the most nodes of the equations only limit the effort."""


def has_no_root(model: Stored, cell: Cell) -> bool:
    """Whether the equations are shown to have no root on a cell. It is False unless the cell is a single point."""
    if not model.unknowns or model.is_unique or any(lower is not upper for lower, upper in cell.values()):
        return False
    if any(condition.op == "smooth" for condition in model.conditions):  # the mark of an objective
        return False
    differences = [minus(*sides) for sides in model.equations.values()]
    together = Term("add", *differences)
    if together.size > _MOST_SIZE or together.find("given", "integral", "diff", "inf", "nan"):
        return False
    at_point = Simplifier({symbol(name): value for name, (value, _) in cell.items()})
    existence = Existence(at_point)
    conditions = [existence.of(difference) for difference in differences]
    conditions += [holds(at_point(difference), NULL) for difference in differences]
    conditions += [_is_in_domain(unknown) for unknown in model.unknowns if unknown.symbol not in model.explicit]
    condition = connect("and", conditions)
    for unknown in model.unknowns:
        condition = _without(unknown.symbol, condition)
    with working_precision(_BITS):
        return _fails_everywhere(condition)


def _is_in_domain(unknown: Variable) -> Term:
    lower, upper = unknown.ends
    gaps = subtract(unknown.symbol, lower), subtract(upper, unknown.symbol)
    conditions = []
    for gap, is_open in zip(gaps, unknown.is_open, strict=True):
        conditions.append(holds(gap, POSITIVE if is_open else NONNEGATIVE))
    return connect("and", conditions)


def _without(x: Term, condition: Term) -> Term:
    """The condition with a value in place of x, if one of its equations reads k·x + rest = 0."""
    for leaf in parts("and", condition):
        if leaf.op != "holds" or leaf.value != NULL:
            continue
        summands = parts("add", leaf.args[0])
        k = add(*[multiply(summand, power(x, MINUS_ONE)) for summand in summands if x in summand.symbols])
        rest = add(*[summand for summand in summands if x not in summand.symbols])
        if not k.symbols and sign_of(k) in (-1, 1):
            return simplify(condition, {x: multiply(MINUS_ONE, rest, power(k, MINUS_ONE))})
    return condition


def _fails_everywhere(condition: Term) -> bool:
    """Whether a condition is shown to fail for all real values of its symbols."""
    pending = deque([everywhere(condition.symbols)])
    for _ in range(_MOST_REGIONS):
        region = pending.popleft()
        found = truth_on(condition, region)
        if found is None and region:
            pending += halved(region)
        elif found is not False:
            return False
        if not pending:
            return True
    return False
