"""A typed formula in a model's outputs, unknowns, boundaries, parameters and their total derivatives."""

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
from derive.model.sensitivity import total_derivative
from derive.terms.parser import parse_term
from derive.terms.term import Term, symbol

_MOST_NESTED = 3


class _Spelled(Symbol):
    __slots__ = ("latex",)


class Quantity(NamedTuple):
    """`term` is as typed, with the names of `means` for what was derived. A quantity that is undefined is nan."""

    formula: Expr
    term: Term
    means: Mapping[str, Expr]


def split_list(names: Sequence[str] | str) -> list[str]:
    """Text is cut at the commas that are outside brackets."""
    if not isinstance(names, str):
        return list(names)
    parts = [""]
    for piece in re.split("(,)", names):
        if piece == "," and sum(map(parts[-1].count, "({")) <= sum(map(parts[-1].count, ")}")):
            parts.append("")
        else:
            parts[-1] += piece
    return parts


def known_names(model: Model) -> list[str]:
    return list(dict.fromkeys([*model.outputs, *model.symbols, *model.boundaries]))


def read_quantity(text: str, names: Iterable[str]) -> Term:
    if not isinstance(text, str):
        raise InputError(f'{quoted(text)} is not a formula; write one as text, such as "1 - error"')
    symbols = {name: symbol(name) for name in names}
    term = parse_term(plain(text, symbols, ["diff"]), symbols, {"diff": ("quantity", "parameter")})
    if _nesting(term) > _MOST_NESTED:
        raise InputError(f"diff may be nested {_MOST_NESTED} deep; use a lower derivative")
    return term


def _nesting(term: Term) -> int:
    return max((1 + _nesting(slope.args[0]) for slope in term.find("diff")), default=0)


def uses_boundary(model: Model, term: Term) -> bool:
    return any(name.value in model.boundaries and name.value not in model.outputs for name in term.symbols)


def is_late(model: Model, term: Term) -> bool:
    """Whether it cannot become an output, and is evaluated from the solutions afterwards."""
    return uses_boundary(model, term) or (model.method is not None and term.value not in model.outputs)


def quantity_in(model: Model, term: Term, pinned: Collection[Symbol] = ()) -> Quantity:
    """In the model's parameters and unknowns. It has no boundary, and any unknown that the model lacks is undefined.

    So is a derivative in a `pinned` parameter, for only one value of which the model holds.
    """
    values = {symbol(name): value for name, value in {**model.symbols, **model.outputs}.items()}
    typed, means, convert = typed_outputs(model), {}, naming_in(model)
    parameters = {symbol(p.name): p.symbol for p in model.parameters if not p.integer}
    sides = [side for stated in typed_equations(model).values() for side in stated.args]

    def worked_out(node: Term) -> Term:
        if node.op == "symbol":
            return typed.get(node.value) or convert(values[node])
        if node.op != "diff":
            return node.with_args(*map(worked_out, node.args))
        if node.args[1] not in parameters:
            raise InputError("diff needs a parameter that is not a whole number; write diff(output, parameter)")
        inner = worked_out(node.args[0])
        if (height := formula_of(node.args[0])).is_infinite or parameters[node.args[1]] in pinned:
            raise NotReal
        values[node] = total_derivative(model, height, parameters[node.args[1]])
        means[name := f"<slope {node.key}>"] = values[node]
        # The derivatives say nothing about a kink or a jump.
        moving = [node.args[1], *(convert(unknown.symbol) for unknown in model.unknowns)]
        return Term("given", symbol(name), *(Term("smooth", part, *moving) for part in (inner, *sides)))

    def formula_of(node: Term) -> Expr:
        masks = {part: sp.Dummy(real=True) for part in values}
        return put_in(to_sympy(node, masks), {mask: values[part] for part, mask in masks.items()})

    if any(values.get(name, sp.nan) is sp.nan for name in term.symbols):
        return Quantity(sp.nan, term, {})
    try:
        typed_term, formula = worked_out(term), formula_of(term)
    except NotReal:
        return Quantity(sp.nan, term, {})
    return Quantity(sp.nan if formula.has(sp.nan, sp.zoo) else formula, typed_term, means)


def shown(model: Model, term: Term) -> Expr:
    """As it was typed, with the model's own spelling of each name."""
    names = {name: _Spelled(name.value, real=True) for name in term.symbols}
    for name, spelled in names.items():
        spelled.latex = model.latex_of(name.value)
    return to_sympy(term, names, {"diff": Slope})


@lru_cache(maxsize=128)
def with_quantities(model: Model, texts: tuple[str, ...]) -> Model:
    """With more outputs, each named by its text. None of them may use a boundary."""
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
        own = extended(in_closed_form(model, phase), sp.Tuple(*phase.condition.atoms(sp.Eq)).free_symbols)
        typed = {name: term for (name, _), term in own.typed.formulas.items()}
        return replace(phase, outputs=own.outputs, means=own.means, typed=typed)

    return replace(
        extended(model),
        phases=tuple(in_phase(phase) if phase.kind is PhaseKind.CLOSED_FORM else phase for phase in model.phases),
        spellings={
            **model.spellings,
            **{text: to_latex(shown(model, term)) for text, term in terms.items() if term.args},
        },
        across=None,
        handovers=tuple(_with_outputs_alone(handover, terms) for handover in model.handovers),
        ends=model.ends and _ExtendedEnds(model, texts),
    )


def _with_outputs_alone(handover: Handover, terms: Mapping[str, Term]) -> Handover:
    """A system that answers in a model's place shares its outputs, but not its unknowns."""
    system = handover.system
    if system is None or handover.reason:
        return handover
    shared = {*system.outputs, *(parameter.name for parameter in system.parameters)}
    if strays := {name.value for term in terms.values() for name in term.symbols} - shared:
        return replace(handover, reason=f"{min(strays)} is not derived for an interpolating fit; use the outputs")
    return replace(handover, system=with_quantities(system, tuple(terms)))


class _ExtendedEnds(NamedTuple):
    """The model at a closed end gets the same outputs."""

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
        if values.get(self.base.vanishing) == 0:
            for text in (text for text in self.texts if text not in self.base.outputs):
                term = read_quantity(text, known_names(self.base))
                if any(may_jump(term, name) for name in term.symbols):
                    raise InputError(f"{quoted(text)} may jump, so its limit does not follow from those of its parts")
        return with_quantities(self.base.ends.derive_at(self.base, values), self.texts)
