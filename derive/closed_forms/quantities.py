"""Quantities: formulas that the user types in a model's names, such as `1 - error` or `diff(mse, lambda)`.

A model is a system of equations, such as those of an estimator's high-dimensional limit. The user gives its parameters,
the equations fix its unknowns, and its outputs (such as `error` and `mse`) are formulas in both. A quantity may use all
of those, and the model's phase boundaries: thresholds such as delta_star, at which its behaviour changes. `diff` is the
total derivative, in which the unknowns follow the parameter along the solution. `with_quantities` adds quantities to a
model as further outputs, so that tables, searches and proofs treat them like any other output.

Each quantity is kept in two forms: a SymPy expression to compute with, and the "typed form". That is a `Term`, the
syntax tree of the text as the user wrote it, with no simplification. Proofs need the typed form, since SymPy simplifies
x/x to 1 and so forgets where a formula exists.

Other formulas may replace a model's own in parts of its domain, and they must get the quantities too. There are three
such cases: a phase (a region of the parameters) with closed forms of its own; a `Handover`, which is a second system of
equations for a region such as that where the fit interpolates; and a value such as lambda = 0, for which the model is
derived again.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.errors import InputError, quoted
from derive.formulas.expressions import NotReal, to_sympy
from derive.formulas.operators import Slope
from derive.formulas.printing import to_latex
from derive.formulas.spelling import plain
from derive.formulas.trees import put_in
from derive.limits.continuity import may_jump
from derive.model import Handover, Model, Phase, PhaseKind
from derive.model.interchange import naming_in, typed_equations, typed_outputs
from derive.model.rewriting import in_closed_form
from derive.model.sensitivity import moves_a_count, total_derivative
from derive.terms.parser import parse_term
from derive.terms.term import Term, symbol

_MOST_NESTED = 3


class _Spelled(Symbol):
    """A symbol that carries its own LaTeX."""

    __slots__ = ("latex",)


class DerivedQuantity(NamedTuple):
    """A quantity in a model's parameters and unknowns. Its `formula` is nan if it is undefined.

    `term` is the typed form. Each derivative stands in it as a name, whose formula is in `means`. It is later merged
    into `Model.means`, the table of all such names, most of which stand for expectations.
    """

    formula: Expr
    term: Term
    means: Mapping[str, Expr]


def split_list(names: Sequence[str] | str) -> list[str]:
    """The entries of a list of quantities. Text is cut at the commas that are outside brackets."""
    if not isinstance(names, str):
        return list(names)
    parts = [""]
    for piece in re.split("(,)", names):
        opened = sum(map(parts[-1].count, "({"))
        closed = sum(map(parts[-1].count, ")}"))
        if piece == "," and opened <= closed:
            parts.append("")
        else:
            parts[-1] += piece
    return parts


def known_names(model: Model) -> list[str]:
    """The names that a quantity of this model may use."""
    return list(dict.fromkeys([*model.outputs, *model.symbols, *model.boundaries]))


def read_quantity(text: str, names: Iterable[str]) -> Term:
    """Parse a quantity that may use these names."""
    if not isinstance(text, str):
        raise InputError(f'{quoted(text)} is not a formula; write one as text, such as "1 - error"')
    symbols = {name: symbol(name) for name in names}
    term = parse_term(plain(text, symbols, ["diff"]), symbols, {"diff": ("quantity", "parameter")})
    if _nesting(term) > _MOST_NESTED:
        raise InputError(f"diff may be nested {_MOST_NESTED} deep; use a lower derivative")
    return term


def _nesting(term: Term) -> int:
    """How deeply `diff` is nested in the term."""
    return max((1 + _nesting(slope.args[0]) for slope in term.find("diff")), default=0)


def uses_boundary(model: Model, term: Term) -> bool:
    """Whether the quantity names a phase boundary, which is the output of a separate model."""
    return any(name.value in model.boundaries and name.value not in model.outputs for name in term.symbols)


def is_late(model: Model, term: Term) -> bool:
    """Whether the quantity cannot become an output, and must be evaluated from the solutions afterwards.

    That is so if it uses a phase boundary, or a derivative that has no formula. It is also so for any new quantity of a
    model whose outputs come from a numerical `method` and not from equations, such as a Bayes error.
    """
    if uses_boundary(model, term) or needs_differences(model, term):
        return True
    return model.method is not None and term.value not in model.outputs


def needs_differences(model: Model, term: Term) -> bool:
    """Whether the quantity has a derivative with no formula, which must be taken from values nearby."""
    names = {variable.value for _, variable in (slope.args for slope in term.find("diff"))}
    if not names:
        return False
    if model.method is not None:
        return True
    # A sum over Poisson counts has no formula for its derivative in a parameter that changes the counts' law.
    formulas = sp.Tuple(*model.equations.values(), *model.outputs.values())
    return any(moves_a_count(formulas, parameter.symbol) for parameter in model.parameters if parameter.name in names)


def quantity_in(model: Model, term: Term, pinned: Collection[Symbol] = ()) -> DerivedQuantity:
    """A quantity that names no boundary, written in the model's parameters and unknowns.

    The quantity is undefined if it uses a name that the model lacks, or a derivative in a `pinned` parameter. The
    model's formulas are valid for only one value of such a parameter, as in a phase whose condition is mu = 0.
    """
    values = {symbol(name): value for name, value in {**model.symbols, **model.outputs}.items()}
    typed = typed_outputs(model)
    means = {}
    convert = naming_in(model)
    parameters = {symbol(p.name): p.symbol for p in model.parameters if not p.integer}
    sides = [side for stated in typed_equations(model).values() for side in stated.args]

    def worked_out(node: Term) -> Term:
        """The typed form with the outputs written out. Each derivative is taken, and recorded in `values`."""
        if node.op == "symbol":
            return typed.get(node.value) or convert(values[node])
        if node.op != "diff":
            return node.with_args(*map(worked_out, node.args))
        function, variable = node.args
        if variable not in parameters:
            raise InputError("diff needs a parameter that is not a whole number; write diff(output, parameter)")
        inner = worked_out(function)
        differentiated = formula_of(function)
        if differentiated.is_infinite or parameters[variable] in pinned:
            raise NotReal
        values[node] = total_derivative(model, differentiated, parameters[variable])
        name = f"<slope {node.key}>"
        means[name] = values[node]
        # The derivative's formula is not valid at a kink or a jump. So it becomes given(name, smooth(...), ...), which
        # has a value only where the function and the equations are smooth in the parameter and the unknowns.
        moving = [variable, *(convert(unknown.symbol) for unknown in model.unknowns)]
        return Term("given", symbol(name), *(Term("smooth", part, *moving) for part in (inner, *sides)))

    def formula_of(node: Term) -> Expr:
        masks = {part: sp.Dummy(real=True) for part in values}
        return put_in(to_sympy(node, masks), {mask: values[part] for part, mask in masks.items()})

    if any(values.get(name, sp.nan) is sp.nan for name in term.symbols):
        return DerivedQuantity(sp.nan, term, {})
    try:
        typed_term = worked_out(term)
        formula = formula_of(term)
    except NotReal:
        return DerivedQuantity(sp.nan, term, {})
    if formula.has(sp.nan, sp.zoo):
        formula = sp.nan
    return DerivedQuantity(formula, typed_term, means)


def shown(model: Model, term: Term) -> Expr:
    """The quantity for display: as it was typed, with the model's own LaTeX for each name."""
    names = {name: _Spelled(name.value, real=True) for name in term.symbols}
    for name, spelled in names.items():
        spelled.latex = model.latex_of(name.value)
    return to_sympy(term, names, {"diff": Slope})


@lru_cache(maxsize=128)
def with_quantities(model: Model, texts: tuple[str, ...]) -> Model:
    """The model with these quantities as further outputs, each named by its text. None may use a boundary."""
    terms = {text: read_quantity(text, known_names(model)) for text in texts if text not in model.outputs}
    if not terms:
        return model

    def extended(base: Model, pinned: Collection[Symbol] = ()) -> Model:
        found = {text: quantity_in(base, term, pinned) for text, term in terms.items()}
        typed = {(text, q.formula): q.term for text, q in found.items() if q.formula is not sp.nan and q.term.args}
        return replace(
            base,
            outputs={**base.outputs, **{text: q.formula for text, q in found.items()}},
            means={**base.means, **{name: mean for q in found.values() for name, mean in q.means.items()}},
            typed=replace(base.typed, formulas={**base.typed.formulas, **typed}),
        )

    def in_phase(phase: Phase) -> Phase:
        """A phase that has formulas of its own for the outputs gets its own for the quantities too."""
        if phase.kind is not PhaseKind.CLOSED_FORM:
            return phase
        pinned = sp.Tuple(*phase.condition.atoms(sp.Eq)).free_symbols
        own = extended(in_closed_form(model, phase), pinned)
        typed = {name: term for (name, _), term in own.typed.formulas.items()}
        return replace(phase, outputs=own.outputs, means=own.means, typed=typed)

    return replace(
        extended(model),
        phases=tuple(map(in_phase, model.phases)),
        spellings={
            **model.spellings,
            **{text: to_latex(shown(model, term)) for text, term in terms.items() if term.args},
        },
        across=None,  # the equations that carry a proof across a phase boundary lack the new outputs
        handovers=tuple(_with_outputs_alone(handover, terms) for handover in model.handovers),
        ends=_ExtendedEnds(model, texts) if model.ends else None,
    )


def _with_outputs_alone(handover: Handover, terms: Mapping[str, Term]) -> Handover:
    """The handover with the quantities added to its system, or with the `reason` why that cannot be done.

    The second system shares the model's outputs but not its unknowns, so it has no value for a quantity that names an
    unknown.
    """
    system = handover.system
    if system is None or handover.reason:
        return handover
    shared = {*system.outputs, *(parameter.name for parameter in system.parameters)}
    if strays := {name.value for term in terms.values() for name in term.symbols} - shared:
        return replace(handover, reason=f"{min(strays)} is not derived for an interpolating fit; use the outputs")
    return replace(handover, system=with_quantities(system, tuple(terms)))


class _ExtendedEnds(NamedTuple):
    """Derives a model again with a parameter's value put in, and then adds the quantities in `texts` to the result.

    This is needed at a "closed end": an end of a domain that the parameter may take, such as lambda = 0 in [0, ∞),
    where the formulas derived in symbols may fail. The class wraps the `ClosedEnds` of the `base` model, and passes its
    three properties on unchanged.
    """

    base: Model
    texts: tuple[str, ...]

    @property
    def pending(self) -> Mapping[str, tuple[Expr, ...]]:
        return self.base.ends.pending if self.base.ends else {}

    @property
    def fixed(self) -> Mapping[str, Expr]:
        return self.base.ends.fixed if self.base.ends else {}

    @property
    def sources(self) -> frozenset[str]:
        return self.base.ends.sources if self.base.ends else frozenset()

    def derive_at(self, model: Model, values: Mapping[str, Expr]) -> Model:
        assert self.base.ends is not None
        slopes = (slope for text in self.texts for slope in read_quantity(text, known_names(self.base)).find("diff"))
        if any(slope.args[1].value in values for slope in slopes):
            raise InputError("a derivative cannot be taken at a closed end or special value, which is derived afresh")
        # For the `vanishing` parameter, 0 means the limit from above, and limits pass only through continuous formulas.
        if values.get(self.base.vanishing) == 0:
            for text in (text for text in self.texts if text not in self.base.outputs):
                term = read_quantity(text, known_names(self.base))
                if any(may_jump(term, name) for name in term.symbols):
                    raise InputError(f"{quoted(text)} may jump, so its limit does not follow from those of its parts")
        return with_quantities(self.base.ends.derive_at(self.base, values), self.texts)
