"""States a model's result as a paper would, for `derive show --theorem`.

A researcher who cites a result wants its statement without the derivation. `theorem_of` gives it as a list of claims:

- An estimator has a theorem on its limit, and a proposition for each other phase (`derive.theorems.estimators`).
- Typed equations define their outputs, and claim nothing about finite data.
- An approximation bound, a Bayes model and a classifier of K classes repeat the last steps of their derivations.

In some region a second system of equations may replace the model's own. That is a `Handover`. For example, where a fit
with a vanishing penalty interpolates the data, the equations are those of the interpolant of least norm. The theorem of
that system is printed after the model's own.

Last, each special function is defined where it is first used, and symbols that would print alike are told apart.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.errors import InputError, unknown_name
from derive.formulas.integral import GaussianIntegral
from derive.formulas.lines import Abbreviations
from derive.formulas.spelling import matching
from derive.model import Handover, Model, Scope, equation, substitute
from derive.model.presentation import in_the_limit
from derive.model.rewriting import model_for, without_phases
from derive.problems import symbols as s
from derive.problems.mixture import Mixture
from derive.problems.setting import Experiment, Fitter, Setting
from derive.theorems import notation as k
from derive.theorems.claims import Claim, Part, Shown, Standing, formulas_in, listed, rewritten, say
from derive.theorems.estimators import OfEstimator
from derive.theorems.phases import Phases
from derive.theorems.problem import Problem
from derive.theorems.request import Request
from derive.theorems.spelling import as_in_papers, glossary, told_apart
from derive.theorems.stated import Stated
from derive.theorems.typed_system import TypedSystem

_BAYES = "The estimator knows these laws, and uses the posterior. The samples and the features grow with "
_LEAST_ERRORS = "The least errors of any estimator tend to the values below."


@dataclass(frozen=True)
class Theorem:
    """The `claims` that state a `model`'s result where some parameters have `values`.

    `typed` gives the same system in the grammar of model files, or None if it cannot be written so.
    """

    claims: tuple[Claim, ...]
    typed: Callable[[], TypedSystem | None]
    model: Model
    values: Mapping[Symbol, Expr]

    def model_file(self) -> str | None:
        typed = self.typed()
        if typed is None:
            return None
        return typed.as_file(self.model.title, [p for p in self.model.parameters if p.symbol not in self.values])


def theorem_of(
    model: Model,
    values: Mapping[Symbol, Expr],
    selected: Model | None = None,
    unknowns: tuple[str, ...] = (),
    outputs: tuple[str, ...] = (),
) -> Theorem:
    """The theorem of a model where some parameters have `values`, in some `unknowns` and for some `outputs`.

    `selected` is the system that is valid at the values, if the caller has found it. If it belongs to a handover, only
    that system is stated.
    """
    own = model_for(model, {symbol.name: value for symbol, value in values.items()})
    request = Request(own, model, values, _outputs_named(unknowns, own), _outputs_named(outputs, own))
    for handover in own.handovers:
        if selected is not None and handover.system is selected:
            theorem = _of_one_system(replace(request, model=_where_it_answers(handover)))
            reason = (
                in_the_limit(handover) if handover.phase else "the fit interpolates, and is that of the next estimator"
            )
            first, *others = theorem.claims
            first = replace(first, parts=((f"At these values {reason}.",), *first.parts))
            return _finished(replace(theorem, claims=(first, *others)))
    theorem = _of_one_system(request)
    for handover in own.handovers:
        if handover.phase and handover.system is not None:
            first, *others = _of_one_system(replace(request, model=_where_it_answers(handover), unknowns=())).claims
            first = replace(first, title=(f"the {handover.phase} phase",))
            theorem = replace(theorem, claims=(*theorem.claims, first, *others), typed=lambda: None)
    return _finished(theorem)


def _outputs_named(names: tuple[str, ...], model: Model) -> tuple[str, ...]:
    """The model's spellings of some names of its outputs, each once."""
    spelled = tuple(dict.fromkeys(matching(name, model.outputs) for name in names))
    for name in spelled:
        if name not in model.outputs:
            raise unknown_name("output", name, model.outputs)
    return spelled


def _where_it_answers(handover: Handover) -> Model:
    """A handover's system, without the phases in which it does not replace the model.

    A handover's region is either a phase of the model, or where a formula in its root, the `margin`, is positive. In
    the second case that sign is the only test, so the system's phases are all dropped.
    """
    system = handover.system
    assert system is not None
    if handover.margin is not None:
        return without_phases(system)
    phases = tuple(phase for phase in system.phases if system.handover_in(phase) is None)
    return replace(system, phases=phases, handovers=())


def _of_one_system(request: Request) -> Theorem:
    model = request.model
    # Only an approximation bound has an `origin`. The Bayes and K-class models have a step named "problem".
    if model.origin is not None or request.has_step("problem"):
        if request.unknowns:
            raise InputError(f"the statement of {model.name} has no system in other unknowns; leave out --unknowns")
        claim = _as_a_bound(model) if model.origin is not None else _as_narrated(request)
        claim = replace(claim, parts=tuple(rewritten(part, request.values) for part in claim.parts))
        return Theorem((claim,), lambda: None, model, request.values)
    if isinstance(model.experiment, Experiment):
        estimator = OfEstimator(request, model.experiment)
        return Theorem(tuple(estimator.claims()), estimator.typed, model, request.values)
    return Theorem((_as_typed(request),), Stated(request).typed, model, request.values)


def _as_a_bound(model: Model) -> Claim:
    """An approximation bound's inequalities, from its derivation. The model's outputs are only their right sides."""
    result = model.step("result")
    meanings = listed((p.symbol, f" ({p.description})") for p in model.parameters)
    opening = say("The parameters are ", meanings, ". ", result.assumption, " Then")
    return Claim(Standing.THEOREM, (opening, *map(Shown, result.formulas), result.reason))


def _as_narrated(request: Request) -> Claim:
    """A claim made of the derivation's own steps, without the working. Its phases and its standing come last."""
    model = request.model
    parts: list[Part] = []
    problem = None
    known: dict[Symbol, Expr] = {}
    if isinstance(model.experiment, Experiment) and model.experiment.fitter is Fitter.MESSAGE_PASSING:
        problem = Problem(model.experiment.setting, request.values)
        known = {s.rho0: problem.given(s.rho0), s.y: k.Y}
        if problem.eigenvalue is not None:
            known[s.Lambda] = problem.eigenvalue
    for step in model.steps:
        if step.name in ("means", "stationary"):
            continue
        if step.name == "problem" and problem is not None:
            parts += [problem.data(), say(_BAYES, k.Tends(k.Quotient(k.n, k.p), problem.given(s.delta)), ".")]
            continue
        formulas = step.formulas
        if step.name == "outputs" and problem is not None:
            parts.append((_LEAST_ERRORS,))
        if step.name == "outputs" and request.outputs:
            formulas = tuple(each for each in formulas if str(each.args[0]) in request.outputs) or formulas
        parts.append(say(step.reason, " ", step.assumption) if step.name == "problem" else step.reason)
        parts += [Shown(formula, is_numbered=step.name == "equations") for formula in formulas]
    conditions = sp.Tuple(*(phase.condition for phase in model.phases))
    for reached in (symbol for symbol in conditions.free_symbols if symbol.name == "q_hat_amp"):
        parts.append(("Write ", reached, " for the root that message passing reaches."))
    parts += [say("If ", phase.condition, f", then {phase.description}.") for phase in model.phases]
    parts = [rewritten(part, known, in_words=True) for part in parts]
    standing = model.steps[-1].assumption
    is_predicted = any("prediction" in words for words in standing if isinstance(words, str))
    return Claim(Standing.PREDICTION if is_predicted else Standing.THEOREM, (*parts, standing))


def _as_typed(request: Request) -> Claim:
    """The statement of equations with no estimator behind them. Only the catalogue's are known to be theorems."""
    model = request.model
    stated = Stated(request)
    unknowns = set(map(str, stated.domains))
    names = request.outputs or [name for name in stated.outputs if name not in unknowns]
    results = {name: stated.outputs[name] for name in names if name not in unknowns}
    letters = {s.G: k.G, s.H: k.H}
    parts: list[Part] = []
    if stated.optimum is None:
        parts += stated.system(letters)
    else:
        optimal = [name for name, value in results.items() if value == stated.objective]
        value = Symbol(optimal[-1] if optimal else "objective")
        results = {name: formula for name, formula in results.items() if name not in optimal}
        parts += [("Put",), Shown(equation(value, stated.problem().xreplace(letters)), is_numbered=True)]
        if results or not optimal:
            parts.append(say("and let ", listed(stated.domains), " attain it."))
    if results:
        opening = "Then" if parts else "Put"
        if request.has_step("bayes"):
            mixture = Problem(Setting(sp.S.Zero, sp.S.Zero, Mixture()), request.values, has_unit_weights=True)
            parts.append(mixture.data())
            opening = "The least probability that any classifier mislabels a sample is"
        parts.append((opening,))
        parts += [Shown(as_in_papers(equation(Symbol(name), x)), output=name) for name, x in results.items()]
    phases = Phases(model, request.values)
    for phase, (*_, sentence) in phases.others():
        values = (equation(Symbol(name), substitute(x, request.values)) for name, x in phase.outputs.items())
        parts.append(say(sentence, ", and ", listed(values), ".") if phase.outputs else say(sentence, "."))
    normals = [normal for normal in letters.values() if formulas_in(parts).has(normal)]
    if normals:
        kind = " be independent standard normals." if len(normals) > 1 else " be standard normal."
        parts.insert(0, say("Let ", listed(normals), kind))
    described = [(p.symbol, f" for the {p.description}") for p in (*model.parameters, *model.unknowns) if p.description]
    meanings = say("Write ", listed(described), ".") if described and not request.has_step("bayes") else ()
    if model.scope is Scope.OPTIMUM:  # the optimum is then known to be the only one
        phases = Phases(replace(model, requirements=()), request.values)
    hypotheses = phases.hypotheses(formulas_in(parts), request.asked)
    standing = Standing.THEOREM if model.scope is Scope.OPTIMUM else Standing.DEFINITION
    return Claim(standing, (meanings, hypotheses, *parts))


def _printed(parts: tuple[Part, ...], names: Abbreviations) -> Iterator[Part]:
    """The parts in the notation of papers, with a name for each long integral."""
    for part in parts:
        if not isinstance(part, Shown):
            if part:
                yield tuple(piece if isinstance(piece, str) else as_in_papers(piece) for piece in part)
            continue
        formula = as_in_papers(part.formula)
        definitions: list[Basic] = []
        if isinstance(formula, sp.Eq) and formula.has(GaussianIntegral):
            formula, *definitions = names.applied([formula])
        yield replace(part, formula=formula)
        yield from map(Shown, definitions)


def _finished(theorem: Theorem) -> Theorem:
    """The theorem with its special functions defined, and with one meaning for each symbol."""
    model = theorem.model
    names = Abbreviations({*model.symbols, *model.outputs})
    known: list[Basic] = []
    claims = []
    for claim in theorem.claims:
        parts = list(_printed(claim.parts, names))
        if meanings := glossary(formulas_in(parts), known):
            parts.append(meanings)
        known += formulas_in(parts)
        claims.append(replace(claim, parts=tuple(parts)))
    apart = told_apart(known, [k.i, *(parameter.symbol for parameter in model.parameters)])
    renamed = (
        replace(claim, parts=tuple(rewritten(part, apart, in_words=True) for part in claim.parts)) for claim in claims
    )
    return replace(theorem, claims=tuple(renamed))
