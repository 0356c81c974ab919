"""Reads a scalar problem that the user has copied from a paper: a file with `[equations]` or with `[saddle]`.

Such a problem, like a state evolution or the result of a min-max theorem, describes a high-dimensional limit by a few
scalar unknowns. It is read into a `Model`, so that it can be solved, tabulated and used in proofs like a derived one.

`[equations]` lists equations in the file's unknowns. `[saddle]` gives an objective that is minimised in some unknowns
and maximised in the rest, and its equations set the gradient to zero. Either may contain means E[...] over standard
normals G and H, which are worked out here.

The model gets each formula twice: in SymPy, to compute with, and as a `Term`, a syntax tree of the text as the user
typed it. SymPy simplifies x/x to 1, so a proof reads from the tree where the formula is defined. The model's `steps`
are what the command `derive show` prints.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.errors import InputError, quoted, unknown_name
from derive.formulas.integral import dimension_of
from derive.formulas.operators import Maximum, Minimum
from derive.limits.narrative import MOMENTS
from derive.model import Model, Step, Typed, Variable, equation
from derive.model.saddle import curvatures, gradient
from derive.modelfiles.declarations import read_start
from derive.modelfiles.document import Section
from derive.modelfiles.ends import Builder, closed_ends
from derive.modelfiles.means import TypedMeans
from derive.modelfiles.names import Names, only_in
from derive.problems.symbols import G, H
from derive.terms.term import NAN, ZERO, Term, symbol
from derive.terms.tokens import spell_name

SECTIONS = ("unknowns", "parameters", "definitions", "start", "outputs")

MAX_UNKNOWNS = 20


class _ScalarReader:
    """The tables that both kinds of file have: the parameters, unknowns, definitions, first guesses and outputs.

    A parameter in `fixed` is read as if its value had been typed. `built_in` names further results that the outputs may
    use. `typed` collects each equation's typed form, by its name and its SymPy form.
    """

    def __init__(self, document: Section, fixed: Mapping[str, Expr], built_in: tuple[str, ...] = ()) -> None:
        self.document = document
        self.fixed = fixed
        self.names = Names(map(Symbol, built_in), (), fixed)
        self.means = TypedMeans(self.names)
        self.parameters = self.names.declare(document.section("parameters"), is_parameter=True)
        self.unknowns = self.names.declare(document.section("unknowns"), is_parameter=False)
        if len(self.unknowns) > MAX_UNKNOWNS:
            raise InputError(f"there may be {MAX_UNKNOWNS} unknowns, not {len(self.unknowns)}; define some instead")
        defined = self.names.define(document.section("definitions"), document.section("definitions"))
        self.outputs = self.names.define(document.section("outputs"), document.section("outputs"))
        self.typed: dict[tuple[str, Basic], Term] = {}
        for name in defined:
            self.names[name]  # looking a definition up reads it, which shows a mistake even if it is never used

    def work_out(self, term: Term) -> Term:
        """The term with its means worked out. Only parameters and unknowns may be left in it."""
        return only_in(self.means.work_out(term), (variable.symbol for variable in self.parameters + self.unknowns))

    def equation(self, sides: Iterable[Term]) -> sp.Eq:
        return equation(*map(self.names.expression, sides))

    def model(self, build: Builder, equations: dict[str, sp.Eq], steps: list[Step], built_in: dict[str, Term]) -> Model:
        """The model with these equations. Its outputs are the unknowns, the `built_in` results and the user's own.

        The closed form of a mean may not hold at an endpoint of a parameter's domain, such as a deviation of 0. So the
        model keeps `build`, to derive the file again with such a value in place of the parameter.
        """
        terms = dict(built_in)
        for name, key in self.outputs.items():
            term = self.names[name].replaced({symbol(name): value for name, value in built_in.items()})
            if self.names.is_undefined_here(term):  # the other outputs still have their values
                term = NAN
            with self.document.section("outputs").at(key):
                terms[name] = self.work_out(term)
                self.names.expression(terms[name])
        outputs = {u.name: u.symbol for u in self.unknowns} | {n: self.names.expression(t) for n, t in terms.items()}
        if not outputs:
            raise InputError("there is nothing to compute; add [unknowns] or [outputs]")
        if listed := tuple(equation(Symbol(name), outputs[name]) for name in self.outputs):
            reason = ("They are evaluated at the root.",)
            assumption = ("They are finite there.",)
            steps = [*steps, Step("outputs", "Outputs", listed, reason, assumption)]
        return Model(
            "the model",
            "",
            self.parameters,
            self.unknowns,
            equations,
            outputs,
            steps=tuple(steps),
            start=self._start(),
            typed=Typed(self.typed | {(name, outputs[name]): term for name, term in terms.items()}),
            ends=closed_ends(build, self.document, self.fixed, self.parameters, self.means.sources),
        )

    def _start(self) -> dict[str, Expr]:
        def read(given: Any) -> Expr:
            term = self.means.work_out(self.names.read(given))
            return self.names.expression(only_in(term, (parameter.symbol for parameter in self.parameters)))

        return read_start(self.document.section("start"), self.unknowns, read)


def _closed_form_step(name: str, title: str, formulas: tuple[sp.Basic, ...]) -> Step:
    rest = " What has no closed form stays an integral." if any(map(dimension_of, formulas)) else ""
    return Step(
        name,
        title,
        formulas,
        ("The expectations are worked out piece by piece. ", *MOMENTS, ".", rest),
        (G, " and ", H, " are independent standard normals."),
    )


def equations_model(document: Section, fixed: Mapping[str, Expr]) -> Model:
    """The model of a file with `[equations]`."""
    reader = _ScalarReader(document, fixed)
    section = document.section("equations")
    typed = {}
    closed = {}
    for key in section:
        with section.at(key) as given:
            sides = _sides(given, reader.names)
            worked_out = list(map(reader.work_out, sides))
            typed[key] = reader.equation(sides)
            closed[key] = reader.equation(worked_out)
            reader.typed[key, closed[key]] = Term("==", *worked_out)
            if not closed[key].has(*(unknown.symbol for unknown in reader.unknowns)):
                raise InputError("it has no unknown; declare one under [unknowns], or move it to [definitions]")
    if len(closed) == len(reader.unknowns):  # otherwise the model reports that the counts differ
        for unknown in reader.unknowns:
            if not any(formula.has(unknown.symbol) for formula in closed.values()):
                raise InputError(f"unknowns.{unknown.name} is in no equation; remove it")
    steps = []
    if typed:
        reason = ("They are taken as typed.",)
        assumption = ("Any root inside the domains will do.",)
        steps.append(Step("typed", "The equations", tuple(typed.values()), reason, assumption))
    if typed != closed:
        steps.append(_closed_form_step("equations", "Closed form", tuple(closed.values())))
    return reader.model(equations_model, closed, steps, {})


def _sides(given: Any, names: Names) -> list[Term]:
    """The left and right sides of a typed equation. A formula with no `=` is set equal to 0."""
    if isinstance(given, str):
        sides, signs = names.chain(given)
        if not signs:
            return [*sides, ZERO]
        if signs == ["=="]:
            return sides
    raise InputError(f'{quoted(given)} is not an equation; write "left = right"')


def saddle_model(document: Section, fixed: Mapping[str, Expr]) -> Model:
    """The model of a file with `[saddle]`. A root counts only where its curvature makes it a local optimum."""
    reader = _ScalarReader(document, fixed, ("objective",))
    section = document.section("saddle")
    section.allow(("objective", "minimize", "maximize"))
    minimised = _listed(section, "minimize", reader.unknowns)
    maximised = _listed(section, "maximize", reader.unknowns)
    for unknown in reader.unknowns:
        if [*minimised, *maximised].count(unknown.symbol) != 1:
            raise InputError(f"list {unknown.name} once, in saddle.minimize or saddle.maximize")
    with section.at("objective") as given:
        term = reader.names.read(given)
        worked_out = reader.work_out(term)
        typed = reader.names.expression(term)
        objective = reader.names.expression(worked_out)
        if absent := [unknown.name for unknown in reader.unknowns if not objective.has(unknown.symbol)]:
            raise InputError(f"it does not depend on {absent[0]}; remove that unknown")

    def problem(body: Expr) -> Expr:
        inner = Maximum(body, *maximised) if maximised else body
        return Minimum(inner, *minimised) if minimised else inner

    slopes = gradient(objective, [unknown.symbol for unknown in reader.unknowns])
    equations = {unknown.name: equation(slope, sp.S.Zero) for unknown, slope in slopes.items()}
    steps = [_problem_step(problem(typed))]
    if typed != objective:
        steps.append(_closed_form_step("closed-form", "Closed form", (problem(objective),)))
    steps.append(_stationarity_step(tuple(equations.values())))
    # The solver moves each unknown against its drift: downhill if it is minimised, and uphill if it is maximised.
    drifts = {unknown.name: slope if unknown in minimised else -slope for unknown, slope in slopes.items()}
    model = reader.model(saddle_model, equations, steps, {"objective": worked_out})
    # The derivatives say nothing about a kink or a jump, so a proof must show that the objective is smooth.
    smooth = Term("smooth", worked_out, *(symbol(unknown.name) for unknown in reader.unknowns))
    requirements = curvatures(slopes, minimised, maximised)
    return replace(model, drifts=drifts, requirements=requirements, typed=replace(model.typed, conditions=(smooth,)))


def _problem_step(problem: Expr) -> Step:
    reason = ("It is taken as typed.",)
    assumption = ("The minimum is outside the maximum.",)
    return Step("typed", "The scalar problem", (problem,), reason, assumption)


def _stationarity_step(equations: tuple[sp.Eq, ...]) -> Step:
    reason = ("The derivatives are set to zero. A root counts only if its curvature makes it a local optimum.",)
    assumption = ("The optimum lies inside the domains, and no other local optimum is better.",)
    return Step("equations", "Stationarity", equations, reason, assumption, is_long=True)


def _listed(section: Section, key: str, unknowns: tuple[Variable, ...]) -> list[Symbol]:
    """The unknowns that the entry `minimize` or `maximize` lists."""
    if key not in section:
        return []
    known = {unknown.name: unknown.symbol for unknown in unknowns}
    with section.at(key) as given:
        listed: Any = given.split(",") if isinstance(given, str) else given
        if not isinstance(listed, list) or not all(isinstance(name, str) for name in listed):
            raise InputError('it lists unknowns; write it as ["a", "b"]')
        for name in listed:
            if spell_name(name) not in known:
                raise unknown_name("unknown", name, known)
        return [known[spell_name(name)] for name in listed]
