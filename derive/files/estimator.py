"""`Estimator`: a loss, a penalty and a data model, as a user states them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.signs import is_nonnegative, known_sign, vanishing_ends
from derive.cgmt import symbols as s
from derive.cgmt.data import Data
from derive.cgmt.operators import Expectation, SampleMean, WeightMean
from derive.cgmt.overlaps import UNKNOWNS, overlap_model, standard_outputs
from derive.cgmt.setting import Setting
from derive.errors import InputError, quoted
from derive.files.data import Reader, kind_of, read_data
from derive.files.declarations import read_start
from derive.files.document import Section
from derive.files.names import Names, average_normals, only_in
from derive.formulas import vocabulary
from derive.formulas.parser import RELATIONS
from derive.formulas.printing import to_text
from derive.formulas.stable import stabilize
from derive.formulas.tokens import spell_name, tokenize
from derive.model import Model, Variable

SECTIONS = ("estimator", "data", "parameters", "definitions", "start", "outputs")

_RANDOM = (s.t, s.w, s.w0, s.u)
_KEYS = ("loss", "penalty", "constraint", "intercept")


@dataclass(frozen=True, eq=False)
class Estimator:
    """min Σ loss(t) + Σ penalty(w), for `scalarize`. The arguments are a model file's entries, as text or SymPy.

    `data` is a kind, or the `[data]` table as a mapping. Without `parameters`, every unknown name is a positive
    parameter.

    >>> Estimator(loss="huber(t, k)", penalty="lambda*|w|", data={"kind": "linear", "noise": "normal(0, 1)"})
    """

    loss: str | Expr
    penalty: str | Expr = "0"
    data: str | Mapping[str, Any] = "mixture"
    intercept: bool = False
    constraint: str | sp.Basic | None = None
    parameters: Mapping[str, Any] | None = None
    definitions: Mapping[str, Any] = field(default_factory=dict)
    outputs: Mapping[str, Any] = field(default_factory=dict)
    name: str = "estimator"

    def _document(self) -> Section:
        data = {"kind": self.data} if isinstance(self.data, str) else self.data
        estimator = {key: getattr(self, key) for key in _KEYS if getattr(self, key) is not None}
        tables = {"estimator": estimator, "data": data, "definitions": self.definitions, "outputs": self.outputs}
        parameters = _undeclared(Section("", tables)) if self.parameters is None else self.parameters
        return Section("", {**tables, "parameters": parameters})


def scalarize(estimator: Estimator) -> Model:
    """Derive an estimator's high-dimensional limit."""
    if not isinstance(estimator, Estimator):
        raise InputError(f"scalarize takes an Estimator, not {quoted(estimator)}; for a name or a file, use load")
    return replace(estimator_model(estimator._document()), name=estimator.name)


def _domain_of(symbol: Symbol) -> str:
    """A SymPy symbol keeps the sign that it was given, and is positive if it was given none."""
    if symbol.is_positive or not symbol.is_real:
        return "(0, inf)"
    return "[0, inf)" if symbol.is_nonnegative else "(-inf, inf)"


def _undeclared(document: Section) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for table in document:
        for key, given in document.section(table).entries.items():
            if isinstance(given, sp.Basic):
                found |= {symbol.name: _domain_of(symbol) for symbol in sorted(given.free_symbols, key=str)}
            elif isinstance(given, str) and key != "kind":
                tokens = tokenize(given)
                pairs = pairwise(tokens)
                names = (a.text for a, b in pairs if a.kind == "name" and b.text not in ("(", "["))
                found |= {name: "(0, inf)" for name in names if name not in found and name not in vocabulary.CONSTANTS}
    known = {
        *_built_in(kind_of(document.section("data"))),
        "G",
        "H",
        *map(spell_name, (*document.section("definitions"), *document.section("outputs"))),
    }
    return {name: domain for name, domain in found.items() if name not in known}


def _built_in(kind: type[Data]) -> dict[str, Expr]:
    """An output such as `error` stands for itself until the data are known."""
    outputs = {name: Symbol(name) for name in standard_outputs(kind())}
    symbols = (*_RANDOM, *(parameter.symbol for parameter in kind.parameters), s.m, s.q, s.V, s.bias)
    return outputs | {symbol.name: symbol for symbol in symbols}


def estimator_model(document: Section) -> Model:
    table, definitions, outputs = (document.section(name) for name in ("estimator", "definitions", "outputs"))
    table.allow(_KEYS)
    kind = kind_of(document.section("data"))
    names = Names(_built_in(kind), (*(unknown.name for unknown in UNKNOWNS), "delta_star", "delta_c", "mu_c"))
    own = names.declare(document.section("parameters"), is_parameter=True)
    replaced = {p: key for p in kind.parameters for key in definitions if spell_name(key) == p.name}
    defined = names.define(definitions, (key for key in definitions if key not in replaced.values()))
    own_outputs = names.define(outputs, outputs)
    parameters = [p.symbol for p in (*kind.parameters, *own) if p not in replaced]
    values = {p.symbol: _replacement(p, definitions, key, names, parameters) for p, key in replaced.items()}
    for name in defined:
        names[name]  # one that is never used may still hold a mistake

    def read(given: Any, *variables: Symbol, **options: Any) -> Expr:
        formula = names.formula(given, **options)
        if formula.has(s.delta) and {s.t, s.w} & set(variables):
            raise InputError("delta is the number of samples per feature; give your own parameter another name")
        return only_in(average_normals(formula).xreplace(values), [*variables, *parameters])

    with table.at("loss") as given:
        loss = read(given, s.t)
    penalty = sp.S.Zero
    if "penalty" in table:
        with table.at("penalty") as given:
            penalty = read(given, s.w)
    if "constraint" in table:
        with table.at("constraint") as given:
            penalty += read(_barrier(given, names), s.w)
    setting = Setting(loss, penalty, read_data(document.section("data"), read), own, table.flag("intercept"), values)
    with table.at("loss"):
        if not setting.convex_loss.function.breakpoints and not loss.has(s.t):
            raise InputError("the loss does not depend on t; write it in t, the margin or the residual")
    with table.at("penalty" if "penalty" in table else "constraint" if "constraint" in table else "loss"):
        _ = setting.convex_penalty
    standard = {Symbol(name): formula for name, formula in standard_outputs(setting.data).items()}
    formulas = {}
    for name, key in own_outputs.items():
        formula = names[name]
        with outputs.at(key):
            formulas[name] = _as_means(formula.xreplace(values), parameters, standard)
    model = overlap_model(setting, formulas)
    return replace(model, start=_start(document.section("start"), model, read))


def _replacement(parameter: Variable, section: Section, key: str, names: Names, others: list[Symbol]) -> Expr:
    with section.at(key) as given:
        value, domain = only_in(names.formula(given), others), parameter.domain
        for gap, is_open in ((value - domain.start, domain.left_open), (domain.end - value, domain.right_open)):
            if not (known_sign(gap) == 1 and not vanishing_ends(gap) if is_open else is_nonnegative(gap)):
                raise InputError(f"{to_text(value)} can leave {to_text(domain)}; narrow the domains")
        return value


def _barrier(constraint: Any, names: Names) -> Expr:
    """0 where the constraint holds, and infinite elsewhere."""
    if isinstance(constraint, str):
        sides, signs = names.chain(constraint)
        constraint = sp.And(*(RELATIONS[sign](*pair) for sign, *pair in zip(signs, sides, sides[1:], strict=False)))
    if (
        not isinstance(constraint, sp.logic.boolalg.Boolean)
        or "w" not in map(str, constraint.free_symbols)
        or constraint.has(sp.Eq)
    ):
        raise InputError("a constraint keeps w in an interval; write one such as w >= 0 or -1 <= w <= 1")
    return sp.Piecewise((0, constraint), (sp.oo, True))


def _as_means(formula: Expr, parameters: list[Symbol], standard: Mapping[Symbol, Expr]) -> Expr:
    """Say what each E[...] is over."""
    fixed = [
        *parameters,
        s.m,
        s.q,
        s.V,
        s.bias,
        *(name for name in standard if name.name not in ("m", "q", "V", "bias")),
    ]

    def mean(body: Expr) -> Expr:
        inner = {call: sp.Dummy(real=True) for call in body.atoms(SampleMean, WeightMean)}
        free = body.xreplace(inner).free_symbols
        kinds = [
            kind
            for kind, over in ((SampleMean, {s.t}), (WeightMean, {s.w, s.w0}), (Expectation, {s.G, s.H}))
            if free & over
        ]
        if len(kinds) > 1 or inner:
            raise InputError("one E[...] is over t, or over w and w0, or over G and H, with no other inside; split it")
        return average_normals(Expectation(body)) if kinds in ([], [Expectation]) else kinds[0](stabilize(body))

    averaged = formula.replace(Expectation, mean)
    outside = averaged.xreplace({call: sp.Dummy() for call in averaged.atoms(SampleMean, WeightMean)})
    if strays := outside.free_symbols & {s.t, s.w, s.w0, s.G, s.H}:
        raise InputError(f"{min(map(str, strays))} is random; put it inside E[...]")
    return only_in(averaged, [*fixed, s.t, s.w, s.w0]).xreplace(standard)


def _start(section: Section, model: Model, read: Reader) -> dict[str, Expr]:
    """The optimum is unique, so a start can only shorten the search. That for q serves for q_free too."""
    start = read_start(section, UNKNOWNS, read)
    start = {s.q_free.name: start[s.q.name], **start} if s.q.name in start else start
    return {unknown.name: start[unknown.name] for unknown in model.unknowns if unknown.name in start}
