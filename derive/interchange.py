"""A model as JSON, with all that a proof needs of it. Reading it runs no typed text.

Formulas are rows of one table. A row is an operation and either its text or the numbers of earlier rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.errors import InputError, quoted
from derive.formulas import special, vocabulary
from derive.formulas.integral import Bound, GaussianIntegral
from derive.formulas.printing import to_sympy_text
from derive.model import Crossing, Fading, Model, Phase, PhaseKind, Scope, Symmetry, Variable, equation
from derive.symmetry import find_symmetries

Json = dict[str, Any]

_MOST_PARTS = 3_000_000

_CONSTANTS = {"pi": sp.pi, "e": sp.E, "inf": sp.oo, "-inf": -sp.oo, "nan": sp.nan, "true": sp.true, "false": sp.false}
_RELATIONS = {"<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge, "==": sp.Eq, "!=": sp.Ne}
_CHEAP = {
    "add": sp.Add, "multiply": sp.Mul, "max": sp.Max, "min": sp.Min, "abs": sp.Abs, "log": sp.log, "and": sp.And,
    "or": sp.Or, "not": sp.Not, "piecewise": sp.Piecewise, "case": sp.functions.elementary.piecewise.ExprCondPair,
    "sealed": special.Sealed, "integral": GaussianIntegral,
}  # fmt: skip
_FUNCTIONS = {
    **{name: getattr(sp, name) for name in ("exp", "sign", "erf", "erfc", "gamma", "asin", "atan", "floor", "ceiling")},
    **{
        name: getattr(sp, name)
        for name in ("sin", "cos", "tan", "sinc", "sinh", "cosh", "tanh", "sech", "factorial", "binomial")
    },
    **{name: getattr(special, name) for name in ("Phi", "phi", "T", "step", "sigmoid", "softplus", "binomial_sum")},
}
_NAMES = {kind: name for name, kind in {**_CHEAP, **_FUNCTIONS, **_RELATIONS}.items()} | dict.fromkeys(
    (sp.Pow, special.fine_power), "power"
)


@dataclass(frozen=True)
class _Listed:
    crossings: tuple[Crossing, ...]


class _Writer:
    def __init__(self) -> None:
        self.rows: list[list[Any]] = []
        self._numbers: dict[Basic, int] = {}

    def __call__(self, formula: Basic) -> int:
        if formula not in self._numbers:
            row = self._row(formula)
            self._numbers[formula] = len(self.rows)
            self.rows.append(row)
        return self._numbers[formula]

    def _row(self, formula: Basic) -> list[Any]:
        if isinstance(formula, Symbol):
            row = ["variable" if isinstance(formula, Bound) else "symbol", formula.name]
            while row in self.rows:  # a user's name may also be one of the derivation's
                row[1] += "_"
            return row
        if formula.is_Rational:
            return ["number", to_sympy_text(formula)]
        if not formula.args and formula in _CONSTANTS.values():
            return ["constant", next(name for name, value in _CONSTANTS.items() if value is formula)]
        if type(formula) not in _NAMES:
            raise InputError(f"{quoted(formula)} cannot be part of a proof; write it without {type(formula).__name__}")
        return [_NAMES[type(formula)], *map(self, formula.args)]

    def model(self, model: Model) -> Json:
        def each(formulas: Any) -> Json:
            return {name: self(formula) for name, formula in formulas.items()}

        return {
            "parameters": [{**self._variable(p), "integer": p.integer} for p in model.parameters],
            "unknowns": [
                {**self._variable(u), "origin": self(u.origin), "scale": self(u.scale)} for u in model.unknowns
            ],
            "equations": {name: [self(e.lhs), self(e.rhs)] for name, e in model.equations.items()},
            "explicit": list(map(self, model.explicit)),
            "in_logarithms": [name for name, e in model.equations.items() if model.drifts.get(name) == _log_ratio(e)],
            "requirements": list(map(self, model.requirements)),
            "outputs": each(model.outputs),
            "scope": str(model.scope),
            "symmetries": [
                [self(s.parameter), self(s.value), self(s.unknown), s.equation] for s in find_symmetries(model)
            ],
            "phases": [
                {
                    "name": p.name,
                    "kind": str(p.kind),
                    "condition": list(map(self, p.relations)),
                    "outputs": each(p.outputs),
                }
                for p in model.phases
            ],
            "boundaries": {name: self.model(boundary) for name, boundary in model.boundaries.items()},
        }

    def _variable(self, variable: Variable) -> Json:
        domain = variable.domain
        ends = [
            "(" if domain.left_open else "[",
            self(domain.start),
            self(domain.end),
            ")" if domain.right_open else "]",
        ]
        return {"symbol": self(variable.symbol), "domain": ends}

    def crossing(self, crossing: Crossing) -> Json:
        fading = [[self(symbol), tail.order, self(tail.distance)] for symbol, tail in crossing.fading]
        return {"model": self.model(crossing.model), "norm": self(crossing.norm), "fading": fading}


def _log_ratio(stated: sp.Eq) -> Expr:
    """Only this choice of form is stored, so that what is solved cannot differ from the equations."""
    return sp.log(stated.lhs) - sp.log(stated.rhs) if stated.lhs.is_Symbol else sp.nan


def model_to_json(model: Model, with_crossings: bool) -> Json:
    write = _Writer()
    body = write.model(model)
    crossings = list(map(write.crossing, model.crossings)) if with_crossings else []
    return {**body, "crossings": crossings, "formulas": write.rows}


def _read_rows(rows: list[list[Any]]) -> list[Basic]:
    formulas: list[Basic] = []
    sizes: list[int] = []
    for name, *arguments in rows:
        if name in ("symbol", "variable", "number", "constant"):
            formulas.append(_atom(name, *arguments))
            sizes.append(1)
            continue
        sizes.append(1 + sum(_at(sizes, index) for index in arguments))
        if sizes[-1] > _MOST_PARTS:
            raise ValueError("a formula is too large")
        formulas.append(_apply(name, [_at(formulas, index) for index in arguments]))
    return formulas


def _at(items: list[Any], index: int) -> Any:
    if type(index) is not int or index < 0:
        raise ValueError(f"{quoted(index)} is not the number of a formula")
    return items[index]


def _atom(kind: str, text: str) -> Basic:
    if kind == "number":
        top, _, bottom = text.partition("/")
        return vocabulary.decimal_number(top) / vocabulary.decimal_number(bottom or "1")
    if kind == "constant":
        return _CONSTANTS[text]
    if not text.isascii() or not text.isidentifier() or (kind == "variable" and text not in ("z", "z2", "z3", "z4")):
        raise ValueError(f"{quoted(text)} is not a name")
    return (Bound if kind == "variable" else Symbol)(text, real=True)


def _apply(name: str, arguments: list[Basic]) -> Basic:
    if name == "power":
        return vocabulary.power(*arguments)
    if name in _RELATIONS:
        return _RELATIONS[name](*arguments, evaluate=False)
    if name in _CHEAP:
        return _CHEAP[name](*arguments, **({"evaluate": False} if name in ("max", "min") else {}))
    vocabulary.check_arguments(name, arguments)
    return _FUNCTIONS[name](*arguments)


def model_from_json(name: str, data: Json) -> Model:
    """Raises ValueError, LookupError or TypeError for data of the wrong shape."""
    formulas = _read_rows(data["formulas"])

    def read(index: int) -> Expr:
        return _at(formulas, index)

    crossings = tuple(
        Crossing(
            _read_model(name, c["model"], read),
            read(c["norm"]),
            tuple((read(s), Fading(int(k), read(d))) for s, k, d in c["fading"]),
        )
        for c in data["crossings"]
    )
    return _read_model(name, data, read, across=_Listed(crossings))


def _read_model(name: str, data: Json, read: Callable[[int], Expr], **more: Any) -> Model:
    def each(indices: Json) -> dict[str, Expr]:
        return {key: read(index) for key, index in indices.items()}

    def variable(entry: Json) -> Variable:
        opening, lower, upper, closing = entry["domain"]
        chart = {key: read(entry[key]) for key in ("origin", "scale") if key in entry}
        domain = sp.Interval(read(lower), read(upper), opening == "(", closing == ")")
        return Variable(read(entry["symbol"]), domain, integer=entry.get("integer") is True, **chart)

    phases = (
        Phase(str(p["name"]), PhaseKind(p["kind"]), sp.And(*map(read, p["condition"])), "", each(p["outputs"]))
        for p in data["phases"]
    )
    equations = {key: equation(*map(read, sides)) for key, sides in data["equations"].items()}
    if any(equations[read(symbol).name].lhs != read(symbol) for symbol in data["explicit"]):
        raise ValueError("an explicit unknown is not the left side of its equation")
    return Model(
        name,
        name,
        tuple(map(variable, data["parameters"])),
        tuple(map(variable, data["unknowns"])),
        equations,
        each(data["outputs"]),
        tuple(phases),
        {key: _read_model(key, boundary, read) for key, boundary in data["boundaries"].items()},
        scope=Scope(data["scope"]),
        explicit=tuple(map(read, data["explicit"])),
        drifts={key: _log_ratio(e) if key in data["in_logarithms"] else e.lhs - e.rhs for key, e in equations.items()},
        requirements=tuple(map(read, data["requirements"])),
        symmetries=tuple(Symmetry(read(p), read(value), read(u), key) for p, value, u, key in data["symmetries"]),
        **more,
    )
