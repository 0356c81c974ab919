"""A model's own equations and outputs as a theorem prints them, where they are not those of a general estimator.

These are the equations that a user typed, those of the SVM paper, and closed forms. They are printed as the derivation
has them: a typed mean stays a mean, and a typed optimum stays an optimum, in place of its first-order conditions.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.closed_forms.fresh_names import fresh_names
from derive.formulas.declared import POSITIVE, REAL
from derive.formulas.operators import Extremum
from derive.model import Variable, equation, substitute
from derive.model.cancelling import cancelled, plain_sign
from derive.model.rewriting import with_values
from derive.problems import symbols as s
from derive.problems.notation import ClassAverage, objective_of
from derive.theorems import notation as k
from derive.theorems.claims import Part, Shown, listed, say
from derive.theorems.request import Request
from derive.theorems.spelling import as_in_papers
from derive.theorems.typed_system import TypedSystem, in_closed_form
from derive.theorems.unknowns import Change, change_to


def solving(
    domains: Mapping[Expr, sp.Interval], equations: Sequence[Shown], kept_positive: Sequence[Expr] = ()
) -> Iterator[Part]:
    """The sentence that some unknowns solve the equations, and keep some formulas positive."""
    if not domains:
        return
    ranges = [k.within(unknown, domain) for unknown, domain in domains.items()]
    positive = say(", with ", listed(k.Above(each, 0) for each in kept_positive), ",") if kept_positive else ()
    yield say("Suppose that ", listed(ranges), positive, " solve" if len(ranges) > 1 else " solves")
    yield from equations


@dataclass(frozen=True)
class Stated:
    """The system of a `request`, as its derivation ends with it."""

    request: Request

    @cached_property
    def _change(self) -> Change:
        model = self.request.reduced
        outputs = {name: substitute(value, self.request.values) for name, value in model.outputs.items()}
        return change_to(self.request.unknowns, [unknown.symbol for unknown in model.unknowns], outputs)

    def _moved(self, formula: Basic) -> Basic:
        """A formula of the derivation at the values, and in the unknowns that were asked for."""
        zeros = {u.symbol for u in self.request.model.unknowns} - {u.symbol for u in self.request.reduced.unknowns}
        known = {**self.request.values, **dict.fromkeys(zeros, sp.S.Zero), **self._change.old}
        return substitute(formula, known)

    @cached_property
    def _formulas(self) -> tuple[list[Basic], dict[Expr, Expr]]:
        """The equations, and the abbreviations in them."""
        model = self.request.model
        formulas = list(model.equations.values())
        if self.request.has_step("typed") and self.optimum is None:
            formulas = list(model.step("typed").formulas)
        elif self.request.has_step("equations") and model.unknowns and self.optimum is None:
            formulas = list(model.step("equations").formulas)
        count = len(model.equations)
        named = dict(zip(model.equations, formulas[:count], strict=True))
        abbreviations = {each.lhs: self._moved(each.rhs) for each in formulas[count:]}
        # An abbreviation gives way if it is a number here, or has become an unknown.
        gone = {name: x for name, x in abbreviations.items() if x.is_Atom or name.name in self.request.unknowns}
        kept = {name: value.xreplace(gone) for name, value in abbreviations.items() if name not in gone}
        equations = [substitute(self._moved(named[name]), gone) for name in self.request.reduced.equations]
        return equations, kept | gone

    @cached_property
    def optimum(self) -> Expr | None:
        """The optimum that the user typed, if the model is one."""
        if not self.request.has_step("typed") or self.request.unknowns:
            return None
        typed = self.request.model.step("typed").expression
        return typed if isinstance(typed, Extremum) else None

    @cached_property
    def outputs(self) -> dict[str, Expr]:
        model = self.request.model
        outputs = {name: value for name, value in model.outputs.items() if value is not sp.nan}
        if self.request.has_step("outputs") and model.unknowns:
            outputs |= {each.lhs.name: each.rhs for each in model.step("outputs").formulas}
        _, abbreviations = self._formulas
        gone = {name: value for name, value in abbreviations.items() if value.is_Atom}
        return {name: self._moved(value).xreplace(gone) for name, value in outputs.items()}

    @property
    def domains(self) -> dict[Symbol, sp.Interval]:
        known = {unknown.symbol: unknown.domain for unknown in self.request.model.unknowns}
        return {x: known.get(x, POSITIVE if x.is_positive else REAL) for x in self._change.unknowns}

    def printed(self, formula: Basic, letters: Mapping[Expr, Expr]) -> Basic:
        """A formula in the notation of papers, with `letters` in place of some symbols."""
        _, abbreviations = self._formulas
        has_label = abbreviations.get(s.a_y, s.y).has(s.y)
        if not has_label:  # the classes are then alike, and need no average
            formula = formula.xreplace(
                {mean: mean.args[0] for mean in formula.atoms(ClassAverage) if not mean.has(s.y)}
            )
        return substitute(as_in_papers(formula), {**letters, s.a_y: k.Letter("a_Y" if has_label else "a")})

    def system(self, letters: Mapping[Expr, Expr]) -> Iterator[Part]:
        """The sentence that the unknowns solve the equations, with `letters` in place of some symbols."""
        equations, abbreviations = self._formulas

        def printed(formula: Basic) -> Basic:
            return self.printed(formula, letters)

        numbered = [Shown(printed(cancelled(each)), is_numbered=True) for each in equations]
        domains = {unknown.xreplace(letters): domain for unknown, domain in self.domains.items()}
        old = {unknown.symbol: unknown.domain for unknown in self.request.model.unknowns}
        ranges = [
            k.within(printed(value), old[unknown])
            for unknown, value in self._change.old.items()
            if old[unknown] != REAL and not (old[unknown] == POSITIVE and plain_sign(value) == 1)
        ]
        yield from solving(domains, numbered)
        defined = [printed(equation(name, value)) for name, value in abbreviations.items() if not value.is_Atom]
        if defined or ranges:
            yield say("where ", listed([*defined, *ranges]), ".")

    def problem(self) -> Expr:
        """The typed optimum at the values, over the unknowns' domains."""
        assert self.optimum is not None
        ranges = {x: x if domain == REAL else k.within(x, domain) for x, domain in self.domains.items()}

        def ranged(part: Expr) -> Expr:
            if isinstance(part, Extremum):
                return part.func(ranged(part.body), *(ranges.get(x, x) for x in part.over))
            return as_in_papers(self._moved(part))

        return ranged(self.optimum)

    @property
    def objective(self) -> Expr:
        """What the typed optimum optimises, with its means worked out as they are in the outputs."""
        assert self.optimum is not None
        closed = (
            self.request.model.step("closed-form").expression if self.request.has_step("closed-form") else self.optimum
        )
        return self._moved(objective_of(closed))

    def typed(self) -> TypedSystem | None:
        """The system in the grammar of model files."""
        model = self.request.reduced
        if self._change.old:
            unknowns = tuple(Variable(symbol, domain) for symbol, domain in self.domains.items())
            model = replace(with_values(model, self._change.old), unknowns=unknowns)
        return in_closed_form(model, self.request.values, fresh_names(self.request.names))
