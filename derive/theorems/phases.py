"""A model's phases at some values of its parameters: the theorem's hypotheses, and a proposition for each other phase.

A phase is a region of the parameters, whose condition compares them with thresholds, as in δ < δ*. A threshold is the
output of a boundary, which is a model with phases of its own. Some of these are settled by the values or the domains,
and are then not mentioned. A penalty whose strength may be 0 is taken to be positive, so the LASSO's theorem says λ > 0
and nothing of too few samples. With `lambda=0` it says δ > 1 instead.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.signs import is_nonnegative, known_sign
from derive.formulas.declared import POSITIVE, Declared
from derive.formulas.trees import put_in
from derive.model import Model, Phase, PhaseKind, Prose
from derive.model.presentation import in_the_limit, list_provisos
from derive.model.rewriting import is_threshold
from derive.theorems import notation as k
from derive.theorems.claims import Part, listed, say
from derive.theorems.problem import Problem
from derive.theorems.spelling import compared
from derive.theorems.thresholds import Threshold

_SIGNS = {"<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}, "==": {0}, "!=": {-1, 1}}


@dataclass(frozen=True)
class Phases:
    """The phases of a `model` where some parameters have `values`. `defined` has the thresholds stated so far."""

    model: Model
    values: Mapping[Symbol, Expr]
    problem: Problem | None = None
    defined: set[str] = field(default_factory=set)

    @cached_property
    def _penalised(self) -> list[Basic]:
        """The conditions that a penalty is not 0, where the values leave that open."""
        conditions = (p.condition for b in self.model.boundaries.values() for p in b.phases if p.name == "penalised")
        return [each for each in conditions if put_in(each.lhs, self.values).free_symbols]

    @cached_property
    def _constants(self) -> dict[str, Expr]:
        """The thresholds that are plain numbers at these values."""
        constants = {}
        for name, boundary in self.model.boundaries.items():
            inner = Phases(boundary, self.values)
            holding = (p for p in boundary.phases if p.condition in self._penalised or inner.conditions(p) == [])
            phase = next(holding, None)
            if phase is not None and phase.kind is PhaseKind.CLOSED_FORM:
                value = put_in(phase.outputs[name], self.values)
            elif phase is not None or not boundary.phases:
                value = put_in(boundary.outputs[name], self.values)
            else:
                continue
            if value.is_Rational or value is sp.oo:
                constants[name] = value
        return constants

    def conditions(self, phase: Phase) -> list[sp.Rel] | None:
        """What is left of a phase's comparisons; None if one of them fails."""
        inside = {p.symbol: Declared(p.name, p.domain) for p in self.model.parameters if p.symbol not in self.values}
        left = []
        for relation in phase.relations:
            constants = {x: self._constants[x.name] for x in relation.free_symbols if x.name in self._constants}
            sides = [put_in(side.xreplace(constants), self.values) for side in relation.args]
            gap = put_in(sides[0] - sides[1], inside)
            signs = {-1, 0, 1}
            if sides[1] is sp.oo:
                signs = {-1}
            elif not any(symbol.name in self.model.boundaries for symbol in gap.free_symbols):
                if (sign := known_sign(gap)) is not None:
                    ends = ({each: end} for each in gap.atoms(Declared) for end in each.closed_ends())
                    signs = {sign, *(0 for end in ends if put_in(gap, end) == 0)}
                elif is_nonnegative(gap):
                    signs = {0, 1}
            if not signs & _SIGNS[relation.rel_op]:
                return None
            if not signs <= _SIGNS[relation.rel_op]:
                left.append(relation.func(*sides, evaluate=False))
        return left

    def narrowed(self) -> dict[Symbol, Expr]:
        """A symbol with its narrower domain for each parameter that the main phase compares with a number."""
        main = self.model.main_phase
        domains = {p.symbol: p.domain for p in self.model.parameters}
        narrowed = {}
        for relation in (self.conditions(main) if main else None) or []:
            if relation.lhs in domains and relation.rhs.is_Rational:
                domain = domains[relation.lhs] & _region(strictly(relation))
                if isinstance(domain, sp.Interval):
                    narrowed[relation.lhs] = Declared(relation.lhs.name, domain)
        return narrowed

    def hypotheses(self, used: Basic, asked: Model) -> Prose:
        """The sentence that gives the domains of the parameters that are `used`, and all else that is assumed."""
        domains = {p.symbol: p.domain for p in self.model.parameters if p.symbol not in self.values}
        main = self.model.main_phase
        relations = (self.conditions(main) if main else None) or []
        others: list[Prose] = []
        in_words: list[Prose] = []
        penalised = [(sp.Gt(put_in(each.lhs, self.values), 0, evaluate=False),) for each in self._penalised]
        of_phase = [(strictly(relation),) for relation in relations]
        for proviso in dict.fromkeys((*penalised, *of_phase, *list_provisos(self.model, self.values, asked))):
            relation = proviso[0]
            if isinstance(relation, sp.Rel):
                if relation.lhs in domains and relation.rhs.is_Rational:
                    narrower = domains[relation.lhs] & _region(relation)
                    if isinstance(narrower, sp.Interval):
                        domains[relation.lhs] = narrower
                        continue
                others.append((compared(relation),))
            elif not isinstance(relation, Symbol):  # the unknowns' domains are stated with the equations
                in_words.append(proviso)
        used = sp.Tuple(used, *(part for part in say(others) if isinstance(part, Basic)))
        for power in used.atoms(sp.Pow):  # a parameter that divides is not 0
            if power.base in domains and power.exp.is_negative and domains[power.base].start == 0:
                domains[power.base] &= POSITIVE
        whole = {parameter.symbol for parameter in self.model.parameters if parameter.integer}
        ranges = [
            say("a whole number " if symbol in whole else "", k.within(symbol, domain))
            for symbol, domain in domains.items()
            if used.has(symbol)
        ]
        sentences = [say("Fix ", listed(ranges), ".")] if ranges else []
        if others:
            thresholds = [Symbol(name) for name in self._thresholds_in(relations) if name not in self.defined]
            below = say(", with ", listed(thresholds), " as defined below") if thresholds else ()
            sentences.append(say(" " if ranges else "", "Assume ", listed(others), below, "."))
        if in_words:
            sentences.append(say(" " if sentences else "", "What follows is for ", listed(in_words), "."))
        return say(sentences)

    def _thresholds_in(self, relations: list[sp.Rel]) -> dict[str, Expr]:
        """The thresholds that some comparisons name, each with what it is compared with."""
        return {str(each.rhs): each.lhs for each in relations if str(each.rhs) in self.model.boundaries}

    def definitions(self, relations: list[sp.Rel]) -> Iterator[Part]:
        """The definitions of the thresholds that some comparisons name, unless they were given before."""
        for name in self._thresholds_in(relations):
            if name in self.defined or self.problem is None:
                continue
            self.defined.add(name)
            compares = next(r.lhs for p in self.model.phases for r in p.relations if str(r.rhs) == name)
            yield from threshold(Threshold(self.problem, name, self.model.boundaries[name], compares), self.defined)
            if not is_threshold(self.model, name):
                yield ("This value itself moves with the sample size.",)

    def others(self) -> Iterator[tuple[Phase, list[Part]]]:
        """Each phase that can occur besides the main one, with a proposition on it that lacks its full stop."""
        for phase in self.model.phases:
            relations = self.conditions(phase)
            if phase.kind is PhaseKind.EQUATIONS or relations is None:
                continue
            outcome = phase.description
            if self.problem is not None:
                outcome = f"{outcome}, with probability tending to 1"
            if handover := self.model.handover_in(phase):
                outcome = handover.reason or in_the_limit(handover)
            opening = (
                say("If ", listed(compared(strictly(each)) for each in relations), ", then ")
                if relations
                else ("Here ",)
            )
            yield phase, [*self.definitions(relations), say(opening, outcome)]


def strictly(relation: sp.Rel) -> sp.Rel:
    """A comparison without equality at a threshold, where no theorem says what happens."""
    kind = {"<=": sp.Lt, ">=": sp.Gt}.get(relation.rel_op, relation.func)
    return kind(*relation.args, evaluate=False)


def _region(relation: sp.Rel) -> sp.Set:
    """The numbers that meet a comparison with a rational number."""
    x = sp.Dummy(real=True)
    return relation.func(x, relation.rhs).as_set()


def threshold(stated: Threshold, defined: set[str], is_numbered: bool = False) -> Iterator[Part]:
    """A threshold's definition, with the cases in which it has another value, and the thresholds that those name."""
    boundary = stated.boundary
    inner = Phases(boundary, stated.problem.values, stated.problem, defined)
    cases = []
    for phase in boundary.phases:
        relations = inner.conditions(phase)
        if phase.kind is PhaseKind.CLOSED_FORM and relations is not None:
            value = k.Equal(Symbol(stated.name), stated.problem.given(phase.outputs[stated.name]))
            yield from inner.definitions(relations)
            if not relations:
                yield say("Put ", value, ".")
                return
            cases.append(say(value, " if ", listed(map(compared, relations))))
    if not cases:
        yield from stated.definition(is_numbered)
        return
    *before, last = list(stated.definition(is_numbered))
    yield from (*before, last)
    yield say("Instead, ", listed(cases), ".") if isinstance(last, tuple) else say("except that ", listed(cases), ".")
