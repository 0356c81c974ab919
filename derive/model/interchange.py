"""A model as the JSON that a certificate carries, with all that a proof needs of it.

A model is a system of equations for some unknowns, with outputs such as an estimator's error. A certificate is a saved
proof, by interval arithmetic, of a claim about those outputs over ranges of the parameters. It is checked by code that
uses no SymPy, so the model is written as `Term`s: plain trees of operations. A formula that the user wrote is stored
"as typed": unsimplified, but with its expectations worked out. The reason is that SymPy's simplified form may have a
value where the user's has none, as x/x has at 0. The `typed_...` functions give those same terms to the solvers.

Formulas are rows of one table, so that a shared part is stored once. A row is an operation and either its text or the
numbers of earlier rows. Everywhere else in the JSON, a formula is the number of its row. So x + 1 is row 2 of the table
[["symbol", "x"], ["number", "1"], ["add", 0, 1]].

Besides the parameters, the unknowns, the equations and the outputs, the JSON has these keys:

- "origin" and "scale": an unknown on the whole line is solved for as origin + scale·x.
- "explicit": the unknowns that their own equations give in terms of the rest.
- "requirements" must be positive for a root to count, and "conditions" must have a real value there.
- "scope": whether a root is known to be the problem's optimum, or may be one of several.
- "symmetries": the values of a parameter at which an unknown is exactly 0, with the equation that then drops out.
- "phases": the regions of the parameters in each of which the answer has one form.
- "boundaries": further models, which compute the thresholds between phases.
- "crossings": the equations at a given size of the fit, with which a proof spans a boundary where that size reaches 0.
- "handovers": further models, each of which gives the answer in one "phase", or where its "margin" is positive.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from sympy import Basic, Symbol

from derive.formulas.trees import converter
from derive.model import ClosedEnds, Crossing, Handover, Model, Phase, PhaseKind, Symmetry, Variable
from derive.model.equations import log_ratio
from derive.model.rewriting import in_closed_form, with_typed, without_margin
from derive.terms.term import Term, number, symbol
from derive.terms.text import text_of

Json = dict[str, Any]
Converter = Callable[[Basic], Term]


def naming_in(model: Model) -> Converter:
    """The function that turns the model's SymPy formulas into terms.

    A symbol of the derivation that has the same name as a parameter gets underscores added to its name.
    """
    parameters = {parameter.name: parameter.symbol for parameter in model.parameters}

    def name(variable: Symbol) -> Term:
        text = variable.name
        while parameters.get(text, variable) != variable:
            text += "_"
        return symbol(text)

    return converter(name)


def _spelled_out(model: Model, convert: Converter) -> Callable[[Term], Term]:
    """A function that replaces the names of expectations and of outputs in a user's formula by their formulas."""
    derived = {**model.outputs, **model.means}

    def spell_out(term: Term) -> Term:
        names = (name for name in term.symbols if name.op == "symbol" and name.value in derived)
        return term.replaced({name: convert(derived[name.value]) for name in names})

    return spell_out


def _as_typed(model: Model, formulas: Mapping[str, Basic], convert: Converter | None = None) -> dict[str, Term]:
    """Some of the model's formulas as terms: as the user typed them if they did, and otherwise converted from SymPy."""
    if convert is None:
        convert = naming_in(model)
    spell_out = _spelled_out(model, convert)
    typed = model.typed.formulas
    terms = {}
    for name, formula in formulas.items():
        if (name, formula) in typed:
            terms[name] = spell_out(typed[name, formula])
        else:
            terms[name] = convert(formula)
    return terms


def typed_equations(model: Model) -> dict[str, Term]:
    return _as_typed(model, model.equations)


def typed_outputs(model: Model) -> dict[str, Term]:
    return _as_typed(model, model.outputs)


def typed_conditions(model: Model) -> list[Term]:
    """The further formulas that must have a real value at every solution, as terms."""
    return list(map(_spelled_out(model, naming_in(model)), model.typed.conditions))


def typed_parts(model: Model) -> list[Term]:
    """The equations and the conditions that the user typed."""
    equations = {name: e for name, e in model.equations.items() if (name, e) in model.typed.formulas}
    return [*_as_typed(model, equations).values(), *typed_conditions(model)]


class _Writer:
    """Writes models as JSON, and collects their formulas in the table `rows`.

    Rows are numbered in the order in which they are met, and a released model is recognised by a hash of its JSON. So
    the order of the writes below is part of the format.
    """

    def __init__(self, model: Model) -> None:
        self.rows: list[list[Any]] = []
        self._numbers: dict[Term, int] = {}
        self._convert = naming_in(model)

    def number(self, formula: Basic | Term) -> int:
        """The number of a formula's row, which is added to the table if it is new."""
        term = formula if isinstance(formula, Term) else self._convert(formula)
        if term not in self._numbers:
            row = self._row(term)
            self._numbers[term] = len(self.rows)
            self.rows.append(row)
        return self._numbers[term]

    def _row(self, term: Term) -> list[Any]:
        if term.op == "table":
            return [term.op, *(self.number(number(entry)) for entry in term.value.entries)]
        if term.args:
            return [term.op, *map(self.number, term.args)]
        kind = "constant" if term.value is None else term.op
        return [kind, text_of(term)]

    def _listed(self, formulas: Iterable[Basic | Term]) -> list[int]:
        return list(map(self.number, formulas))

    def _by_name(self, formulas: Mapping[str, Term]) -> Json:
        return {name: self.number(formula) for name, formula in formulas.items()}

    def model(self, model: Model, ends: ClosedEnds | None = None) -> Json:
        """A model and its boundaries as JSON. `ends` narrows the parameters' domains, as `_variable` explains."""
        equations = _as_typed(model, model.equations, self._convert)
        return {
            "parameters": [self._parameter(parameter, ends) for parameter in model.parameters],
            "unknowns": [self._unknown(unknown) for unknown in model.unknowns],
            "equations": {name: self._listed(stated.args) for name, stated in equations.items()},
            "explicit": self._listed(model.explicit),
            "in_logarithms": _solved_in_logarithms(model),
            "requirements": self._listed(model.requirements),
            "conditions": self._listed(typed_conditions(model)),
            "outputs": self._by_name(_as_typed(model, model.outputs, self._convert)),
            "scope": str(model.scope),
            "symmetries": [self._symmetry(symmetry) for symmetry in model.symmetries],
            "phases": [self._phase(model, phase) for phase in model.phases],
            "boundaries": {name: self.model(boundary) for name, boundary in model.boundaries.items()},
        }

    def _parameter(self, parameter: Variable, ends: ClosedEnds | None) -> Json:
        return {**self._variable(parameter, ends), "integer": parameter.integer}

    def _unknown(self, unknown: Variable) -> Json:
        return {**self._variable(unknown), "origin": self.number(unknown.origin), "scale": self.number(unknown.scale)}

    def _variable(self, variable: Variable, ends: ClosedEnds | None = None) -> Json:
        """A variable's symbol, and the part of its domain on which the model's formulas hold.

        A parameter in `ends.fixed` was a number in the derivation, so its domain is that one point. A parameter in
        `ends.pending` needs a derivation of its own at an endpoint, such as λ = 0 in [0, ∞), so its domain is written
        as an open interval.
        """
        symbol_row = self.number(variable.symbol)
        if ends is not None and variable.name in ends.fixed:
            value_row = self.number(ends.fixed[variable.name])
            return {"symbol": symbol_row, "domain": ["[", value_row, value_row, "]"]}
        domain = variable.domain
        lacks_ends = ends is not None and variable.name in ends.pending
        opening = "(" if domain.left_open or lacks_ends else "["
        closing = ")" if domain.right_open or lacks_ends else "]"
        return {"symbol": symbol_row, "domain": [opening, self.number(domain.start), self.number(domain.end), closing]}

    def _symmetry(self, symmetry: Symmetry) -> list[Any]:
        return [*self._listed((symmetry.parameter, symmetry.value, symmetry.unknown)), symmetry.equation]

    def _phase(self, model: Model, phase: Phase) -> Json:
        condition = self._listed(phase.relations)
        outputs = {}
        if phase.kind is PhaseKind.CLOSED_FORM:
            outputs = self._by_name(typed_outputs(in_closed_form(model, phase)))
        return {"name": phase.name, "kind": str(phase.kind), "condition": condition, "outputs": outputs}

    def for_spanning(self, model: Model) -> Json:
        """What a proof needs besides if its box spans a boundary: the model's crossings, and any handovers."""
        found = {"crossings": [self._crossing(model, crossing) for crossing in model.crossings]}
        if model.answering_handovers:
            found["handovers"] = list(map(self._handover, model.answering_handovers))
        return found

    def _crossing(self, model: Model, crossing: Crossing) -> Json:
        terms = {name: term for (name, formula), term in model.typed.formulas.items() if formula == model.outputs[name]}
        return {
            "near": self.model(with_typed(crossing.near, terms, model.typed.conditions)),
            "far": self.model(with_typed(crossing.far, terms, model.typed.conditions)),
            "rise": self.number(crossing.rise),
            "tails": [[self.number(name), order, self.number(distance)] for name, order, distance in crossing.tails],
            "fractions": self._listed(crossing.fractions),
        }

    def _handover(self, handover: Handover) -> Json:
        system = without_margin(handover)
        written = {"model": self.model(system) | self.for_spanning(system)}
        if handover.margin is None:
            return written | {"phase": handover.phase}
        return written | {"margin": self.number(handover.margin)}


def _solved_in_logarithms(model: Model) -> list[str]:
    """The names of the equations x = f that are solved as log(x) - log(f) = 0, according to `model.drifts`.

    Only this choice of form is stored, and not the residual, so that what is solved cannot differ from the equations.
    """
    names = []
    for name, stated in model.equations.items():
        if model.drifts.get(name) == log_ratio(stated.lhs, stated.rhs):
            names.append(name)
    return names


def model_to_json(model: Model, with_crossings: bool) -> Json:
    """The model as JSON. Its crossings and handovers are needed only by a proof that spans a phase boundary."""
    writer = _Writer(model)
    body = writer.model(model, model.ends)
    spanning = writer.for_spanning(model) if with_crossings else {"crossings": []}
    return {**body, **spanning, "formulas": writer.rows}
