"""What a model's answers need of its parameters, for a theorem or a statement that leaves those as symbols.

When the parameters are numbers, the solver checks two things:

- Every formula that the user wrote has a real value. An output log(a - 1), for example, needs a - 1 > 0.
- The "requirements" of each phase boundary are positive. A phase boundary is a threshold at which the answer changes
  form, such as the sample size up to which data are separable. Its requirements are the formulas that its derivation
  assumed to be positive.

A statement in symbols cannot check these, so it must list them as hypotheses. `open_conditions` gives each as the sign
of a formula, and leaves out those that always hold.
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
    """The condition that a `formula` in the parameters has one of the `signs`, each of which is -1, 0 or 1."""

    formula: Expr
    signs: frozenset[int]

    def stated(self) -> Basic:
        """The condition as a comparison with 0, for printing."""
        return _RELATIONS[self.signs](self.formula, 0, evaluate=False)

    def fails_at(self, values: Mapping[Symbol, Expr]) -> bool:
        """Whether the condition is shown to be false at these values."""
        sign = known_sign(put_in(self.formula, values))
        return sign is not None and sign not in self.signs


def open_conditions(model: Model, values: Mapping[Symbol, Expr]) -> list[Condition]:
    """The conditions that neither the `values` given nor the domains of the other parameters are shown to meet."""
    within = {p.symbol: values.get(p.symbol, Declared(p.name, p.domain)) for p in model.parameters}
    found = []
    for formula, signs in dict.fromkeys([*_of_typed_formulas(model), *_of_boundaries(model)]):
        inside = put_in(formula, within)
        is_met = known_sign(inside) in signs or (signs == {0, 1} and is_nonnegative(inside))
        if not is_met:
            found.append(Condition(put_in(formula, values), signs))
    return found


def _of_boundaries(model: Model) -> Iterator[Condition]:
    """The formulas that derivations assumed to be positive, as conditions. |x| > 0 is given as x ≠ 0.

    They come from the model's phase boundaries and from its `taken_as_positive`. A model that has a proved optimum but
    no finite problem to simulate is treated as a boundary itself. Its own requirements then count too, if they are in
    the parameters alone.
    """
    is_boundary = model.experiment is None and model.scope is Scope.OPTIMUM
    own = []
    if is_boundary:
        unknowns = [unknown.symbol for unknown in model.unknowns]
        own = [requirement for requirement in model.requirements if not requirement.has(*unknowns)]
    for requirement in (*own, *model.taken_as_positive, *requirements_of(model)):
        if isinstance(requirement, sp.Abs):
            yield Condition(requirement.args[0], frozenset([-1, 1]))
        else:
            yield Condition(requirement, frozenset([1]))


def _of_typed_formulas(model: Model) -> Iterator[Condition]:
    """The conditions on the parameters alone under which the typed formulas exist, such as a denominator not 0."""
    parameters = {symbol(p.name): p.symbol for p in model.parameters}
    existence = Existence(Simplifier())
    for term in (*model.typed.conditions, *model.typed.formulas.values()):
        for need in map(_without_doubt, parts("and", existence.of(term))):
            # A "holds" term says that its argument has one of the signs in its value.
            if need.op == "holds" and need.symbols and need.symbols <= parameters.keys():
                yield Condition(to_sympy(need.args[0], parameters), need.value)


def _without_doubt(need: Term) -> Term:
    """Take X out of the condition "X or unknown", and leave any other condition as it is.

    `Existence` uses that form where X is sufficient for a formula to exist, but may not be necessary.
    """
    options = [option for option in parts("or", need) if option is not UNKNOWN]
    return options[0] if len(options) == 1 else need
