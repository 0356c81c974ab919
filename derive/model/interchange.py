"""A model as the JSON that a certificate carries, with all that a proof needs of it.

Formulas are rows of one table. A row is an operation and either its text or the numbers of earlier rows. What the user
typed is stored as it was typed, with its means worked out.
"""

from collections.abc import Callable, Mapping
from typing import Any

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.formulas.trees import converter
from derive.model import ClosedEnds, Crossing, Model, PhaseKind, Variable
from derive.model.rewriting import in_closed_form, with_typed
from derive.terms.term import Term, symbol
from derive.terms.text import text_of

Json = dict[str, Any]
Converter = Callable[[Basic], Term]


def naming_in(model: Model) -> Converter:
    """From the model's formulas to terms. A name of the derivation's gives way to a parameter of the same name."""
    parameters = {parameter.name: parameter.symbol for parameter in model.parameters}

    def name(variable: Symbol) -> Term:
        text = variable.name
        while parameters.get(text, variable) != variable:
            text += "_"
        return symbol(text)

    return converter(name)


def _spelled_out(model: Model, convert: Converter) -> Callable[[Term], Term]:
    """Puts in the means and the derived outputs that a typed formula names."""
    derived = {**model.outputs, **model.means}

    def spell_out(term: Term) -> Term:
        return term.replaced(
            {
                name: convert(derived[name.value])
                for name in term.symbols
                if name.op == "symbol" and name.value in derived
            }
        )

    return spell_out


def _as_typed(model: Model, formulas: Mapping[str, Basic], convert: Converter | None = None) -> dict[str, Term]:
    convert = convert or naming_in(model)
    spell_out, typed = _spelled_out(model, convert), model.typed.formulas
    return {name: spell_out(typed[name, f]) if (name, f) in typed else convert(f) for name, f in formulas.items()}


def typed_equations(model: Model) -> dict[str, Term]:
    return _as_typed(model, model.equations)


def typed_outputs(model: Model) -> dict[str, Term]:
    return _as_typed(model, model.outputs)


def typed_conditions(model: Model) -> list[Term]:
    return list(map(_spelled_out(model, naming_in(model)), model.typed.conditions))


def typed_parts(model: Model) -> list[Term]:
    """The equations and the conditions that the user typed."""
    equations = {name: e for name, e in model.equations.items() if (name, e) in model.typed.formulas}
    return [*_as_typed(model, equations).values(), *typed_conditions(model)]


class _Writer:
    def __init__(self, model: Model) -> None:
        self.rows: list[list[Any]] = []
        self._numbers: dict[Term, int] = {}
        self._convert = naming_in(model)

    def __call__(self, formula: Basic | Term) -> int:
        term = formula if isinstance(formula, Term) else self._convert(formula)
        if term not in self._numbers:
            row = self._row(term)
            self._numbers[term] = len(self.rows)
            self.rows.append(row)
        return self._numbers[term]

    def _row(self, term: Term) -> list[Any]:
        if term.args:
            return [term.op, *map(self, term.args)]
        return ["constant" if term.value is None else term.op, text_of(term)]

    def _each(self, formulas: Mapping[str, Any]) -> Json:
        return {name: self(formula) for name, formula in formulas.items()}

    def model(self, model: Model, ends: ClosedEnds | None = None) -> Json:
        equations = _as_typed(model, model.equations, self._convert)
        return {
            "parameters": [{**self._variable(p, ends), "integer": p.integer} for p in model.parameters],
            "unknowns": [
                {**self._variable(u), "origin": self(u.origin), "scale": self(u.scale)} for u in model.unknowns
            ],
            "equations": {name: list(map(self, stated.args)) for name, stated in equations.items()},
            "explicit": list(map(self, model.explicit)),
            "in_logarithms": [name for name, e in model.equations.items() if model.drifts.get(name) == _log_ratio(e)],
            "requirements": list(map(self, model.requirements)),
            "conditions": list(map(self, typed_conditions(model))),
            "outputs": self._each(_as_typed(model, model.outputs, self._convert)),
            "scope": str(model.scope),
            "symmetries": [[self(s.parameter), self(s.value), self(s.unknown), s.equation] for s in model.symmetries],
            "phases": [
                {
                    "name": p.name,
                    "kind": str(p.kind),
                    "condition": list(map(self, p.relations)),
                    "outputs": self._each(
                        typed_outputs(in_closed_form(model, p)) if p.kind is PhaseKind.CLOSED_FORM else {}
                    ),
                }
                for p in model.phases
            ],
            "boundaries": {name: self.model(boundary) for name, boundary in model.boundaries.items()},
        }

    def _variable(self, variable: Variable, ends: ClosedEnds | None = None) -> Json:
        """The domain is where these formulas hold: without the ends that need others, or just one such end."""
        domain, name = variable.domain, variable.name
        if ends is not None and name in ends.fixed:
            return {
                "symbol": self(variable.symbol),
                "domain": ["[", self(ends.fixed[name]), self(ends.fixed[name]), "]"],
            }
        is_inner = ends is not None and name in ends.pending
        opening, closing = "(" if domain.left_open or is_inner else "[", ")" if domain.right_open or is_inner else "]"
        return {"symbol": self(variable.symbol), "domain": [opening, self(domain.start), self(domain.end), closing]}

    def crossing(self, model: Model, crossing: Crossing) -> Json:
        terms = {name: term for (name, formula), term in model.typed.formulas.items() if formula == model.outputs[name]}
        fading = [[self(name), tail.order, self(tail.distance)] for name, tail in crossing.fading]
        return {
            "model": self.model(with_typed(crossing.model, terms, model.typed.conditions)),
            "norm": self(crossing.norm),
            "fading": fading,
        }


def _log_ratio(stated: sp.Eq) -> Expr:
    """Only this choice of form is stored, so that what is solved cannot differ from the equations."""
    return sp.log(stated.lhs) - sp.log(stated.rhs) if stated.lhs.is_Symbol else sp.nan


def model_to_json(model: Model, with_crossings: bool) -> Json:
    write = _Writer(model)
    body = write.model(model, model.ends)
    crossings = [write.crossing(model, crossing) for crossing in model.crossings] if with_crossings else []
    return {**body, "crossings": crossings, "formulas": write.rows}
