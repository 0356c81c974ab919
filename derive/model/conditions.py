"""What a model's answers need of its parameters, for a statement that leaves those as symbols.

These are the conditions that the solver checks at each point: that every typed formula exists, and that each phase
boundary applies.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.signs import is_nonnegative, known_sign
from derive.formulas.declared import Declared
from derive.formulas.expressions import to_sympy
from derive.formulas.trees import put_in
from derive.model import Model, Scope
from derive.model.rewriting import requirements_of
from derive.terms.algebra import Simplifier, parts
from derive.terms.existence import Existence
from derive.terms.term import UNKNOWN, Term, symbol

_RELATIONS = {
    frozenset([1]): sp.Gt,
    frozenset([0, 1]): sp.Ge,
    frozenset([-1]): sp.Lt,
    frozenset([-1, 0]): sp.Le,
    frozenset([-1, 1]): sp.Ne,
    frozenset([0]): sp.Eq,
}


class Condition(NamedTuple):
    """That a formula in the parameters has one of some signs."""

    formula: Expr
    signs: frozenset[int]

    def stated(self) -> Basic:
        return _RELATIONS[self.signs](self.formula, 0, evaluate=False)

    def fails_at(self, values: Mapping[Symbol, Expr]) -> bool:
        sign = known_sign(put_in(self.formula, values))
        return sign is not None and sign not in self.signs


def open_conditions(model: Model, values: Mapping[Symbol, Expr]) -> list[Condition]:
    """Those that neither the values given nor the domains of the other parameters are shown to meet."""
    within = {p.symbol: values.get(p.symbol, Declared(p.name, p.domain)) for p in model.parameters}
    found = []
    for formula, signs in dict.fromkeys([*_of_typed_formulas(model), *_of_boundaries(model)]):
        inside = put_in(formula, within)
        is_met = known_sign(inside) in signs or (signs == {0, 1} and is_nonnegative(inside))
        if not is_met:
            found.append(Condition(put_in(formula, values), signs))
    return found


def _of_boundaries(model: Model) -> Iterator[Condition]:
    is_boundary = model.experiment is None and model.scope is Scope.OPTIMUM
    own = [x for x in model.requirements if is_boundary and not x.has(*(u.symbol for u in model.unknowns))]
    for requirement in (*own, *model.taken_as_positive, *requirements_of(model)):
        if isinstance(requirement, sp.Abs):
            yield Condition(requirement.args[0], frozenset([-1, 1]))
        else:
            yield Condition(requirement, frozenset([1]))


def _of_typed_formulas(model: Model) -> Iterator[Condition]:
    """Such as that a denominator is not 0."""
    parameters = {symbol(p.name): p.symbol for p in model.parameters}
    existence = Existence(Simplifier())
    for term in (*model.typed.conditions, *model.typed.formulas.values()):
        for need in map(_without_doubt, parts("and", existence.of(term))):
            if need.op == "holds" and need.symbols and need.symbols <= parameters.keys():
                yield Condition(to_sympy(need.args[0], parameters), need.value)


def _without_doubt(need: Term) -> Term:
    """A need that can only be shown, and never refuted, is still a need."""
    options = [option for option in parts("or", need) if option is not UNKNOWN]
    return options[0] if len(options) == 1 else need
