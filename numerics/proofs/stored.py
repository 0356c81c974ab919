"""The model that a certificate carries, read into terms exactly as it stands."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

from flint import fmpz

from derive.errors import quoted
from derive.terms.algebra import simplify, subtract
from derive.terms.existence import exists
from derive.terms.functions import FUNCTIONS
from derive.terms.identities import sign_of
from derive.terms.parser import CONSTANTS, decimal
from derive.terms.term import FALSE, INF, MINUS_INF, NAN, ONE, RELATIONS, TRUE, ZERO, Term, is_condition, number

Json = dict[str, Any]

COUNTS = ("ceiling", "factorial", "binomial", "binomial_sum")

_MOST_PARTS, _DEEPEST = 3_000_000, 400
_CONSTANTS = {**CONSTANTS, "-inf": MINUS_INF, "nan": NAN, "true": TRUE, "false": FALSE}
# What each operation takes: v for a value, c for a condition, p for a case and z for a variable of integration.
_ARGUMENTS = {
    **dict.fromkeys((*FUNCTIONS, "sech", "ceiling", "factorial", "sealed", "finite"), "v"),
    **dict.fromkeys((*RELATIONS, "power", "T", "binomial", "binomial_sum", "pick"), "vv"),
    **dict.fromkeys(("add", "multiply", "max", "min", "smooth", "given", "table"), "v+"),
} | {"and": "c+", "or": "c+", "not": "c", "if": "cvv", "case": "vc", "piecewise": "p+", "integral": "vvvzvv"}


class Variable(NamedTuple):
    """A parameter or an unknown. Its `ends` are simplified, and each is open or not."""

    symbol: Term
    ends: tuple[Term, Term]
    is_open: tuple[bool, bool]
    integer: bool
    origin: Term
    scale: Term

    @property
    def name(self) -> str:
        return str(self.symbol.value)

    def admits(self, value: Term, closure: bool = False) -> bool:
        """Whether a simplified constant is proved to be in the domain, or in its closure."""
        gaps = subtract(value, self.ends[0]), subtract(self.ends[1], value)
        allowed = ((1,) if is_open and not closure else (0, 1) for is_open in self.is_open)
        is_whole = value.op == "number" and value.value.denominator == 1
        return (is_whole or not self.integer) and all(sign_of(g) in ok for g, ok in zip(gaps, allowed, strict=True))


class Phase(NamedTuple):
    """`closed_form` is the model that holds in it, if that is not the one with the equations."""

    name: str
    kind: str
    relations: tuple[Term, ...]
    closed_form: "Stored | None"


class Crossing(NamedTuple):
    """See `derive.model.Crossing`. Each of `fading` is a symbol, its tail's order and its distance."""

    model: "Stored"
    norm: Term
    fading: tuple[tuple[Term, int, Term], ...]


@dataclass(frozen=True, eq=False)
class Stored:
    """The fields are those of `derive.model.Model`. A root counts only where all of `conditions` exist."""

    parameters: tuple[Variable, ...]
    outputs: Mapping[str, Term]
    conditions: tuple[Term, ...] = ()
    unknowns: tuple[Variable, ...] = ()
    equations: Mapping[str, tuple[Term, Term]] = field(default_factory=dict)
    explicit: Mapping[Term, str] = field(default_factory=dict)
    in_logarithms: frozenset[str] = frozenset()
    requirements: tuple[Term, ...] = ()
    is_unique: bool = False
    symmetries: tuple[tuple[Term, Term, Term, str], ...] = ()
    phases: tuple[Phase, ...] = ()
    boundaries: Mapping[str, "Stored"] = field(default_factory=dict)
    crossings: tuple[Crossing, ...] = ()

    @cached_property
    def counted(self) -> frozenset[Term]:
        """The whole-number parameters that a formula needs exactly: on balls, a ceiling at a tie has no value."""
        formulas = Term("add", *self.outputs.values(), *(side for sides in self.equations.values() for side in sides))
        inside = Term("add", *formulas.find(*COUNTS)).symbols
        return frozenset(parameter.symbol for parameter in self.parameters if parameter.integer) & inside


def _at(items: Sequence[Term], index: int) -> Term:
    if type(index) is not int or index < 0:
        raise ValueError(f"{quoted(index)} is not the number of a formula")
    return items[index]


def _leaf(kind: str, text: str) -> Term:
    if kind == "number":
        top, _, bottom = text.partition("/")
        top_value, bottom_value = (
            Fraction(int(fmpz(part))) if re.fullmatch("-?[0-9]+", part) else decimal(part)
            for part in (top, bottom or "1")
        )
        return number(top_value / bottom_value)
    if kind == "constant":
        return _CONSTANTS[text]
    if not re.fullmatch("z[2-4]?" if kind == "variable" else r"[A-Za-z_][A-Za-z0-9_]*'*", text):
        raise ValueError(f"{quoted(text)} is not a name")
    return Term(kind, value=text)


def _operation(op: str, arguments: list[Term]) -> Term:
    kinds = "".join("c" if is_condition(x) else "p" if x.op == "case" else "v" for x in arguments)
    is_shaped = re.fullmatch(_ARGUMENTS[op].replace("z", "v"), kinds)
    if not is_shaped or (op == "integral" and arguments[3].op != "variable"):
        raise ValueError(f"{op} has the wrong arguments")
    if (op == "pick" and arguments[1].op != "table") or (op == "table" and {x.op for x in arguments} != {"number"}):
        raise ValueError("a list is not made of numbers")
    if op == "T" and not (arguments[0].op == "number" and arguments[0].value in range(100)):
        raise ValueError("a moment has the wrong order")
    if op == "piecewise":  # as version 1 wrote it
        result = NAN
        for value, condition in (case.args for case in reversed(arguments)):
            result = value if condition is TRUE else Term("if", condition, value, result)
        return result
    return arguments[0] if op == "sealed" else Term(op, *arguments)


def read_model(data: Json) -> Stored:
    """Raises ValueError, LookupError or TypeError for data of the wrong shape, and OverflowError for too much."""
    terms: list[Term] = []
    for op, *arguments in data["formulas"]:
        is_leaf = op in ("symbol", "variable", "random", "number", "constant")
        terms.append(_leaf(op, *arguments) if is_leaf else _operation(op, [_at(terms, index) for index in arguments]))
        if terms[-1].size > _MOST_PARTS or terms[-1].depth > _DEEPEST:
            raise OverflowError("a formula is too large")

    def read(index: int, *ops: str) -> Term:
        term = _at(terms, index)
        if term.op not in ops if ops else is_condition(term) or term.op == "case":
            raise ValueError(f"formula {index} is of the wrong kind")
        return term

    model = _read(data, read, None)
    crossings = tuple(
        Crossing(
            _read(entry["model"], read, model.parameters),
            read(entry["norm"], "symbol"),
            tuple((read(name, "symbol"), range(100).index(k), read(far)) for name, k, far in entry["fading"]),
        )
        for entry in data["crossings"]
    )
    return replace(model, crossings=crossings)


def _variable(entry: Json, read: Callable[..., Term]) -> Variable:
    opening, *indices, closing = entry["domain"]
    lower, upper = map(simplify, typed := list(map(read, indices)))
    is_ordered = lower is not INF and upper is not MINUS_INF and sign_of(subtract(upper, lower)) in (0, 1)
    if lower.symbols or upper.symbols or not (all(map(exists, typed)) and is_ordered):
        raise ValueError("a domain is not an interval")
    is_open = {"(": True, "[": False}[opening], {")": True, "]": False}[closing]
    frame = (read(entry[key]) if key in entry else plain for key, plain in (("origin", ZERO), ("scale", ONE)))
    return Variable(read(entry["symbol"], "symbol"), (lower, upper), is_open, entry.get("integer") is True, *frame)


def _read(data: Json, read: Callable[..., Term], outer: Sequence[Variable] | None) -> Stored:
    """Inside a model, its parameters keep their own domains. Mappings are sorted, so that their order has no effect."""

    def each(indices: Json) -> dict[str, Term]:
        return {name: read(indices[name]) for name in sorted(indices)}

    parameters, unknowns = (tuple(_variable(entry, read) for entry in data[key]) for key in ("parameters", "unknowns"))
    parameters = parameters if outer is None else tuple({p.name: p for p in outer}[own.name] for own in parameters)
    conditions = tuple(map(read, data.get("conditions", ())))
    equations = {name: (read(left), read(right)) for name, (left, right) in sorted(data["equations"].items())}
    explicit = {name: name.value for name in (read(index, "symbol") for index in data["explicit"])}
    names = [*(variable.name for variable in parameters + unknowns), *data["boundaries"]]
    if len(set(names)) < len(names) or len(equations) != len(unknowns):
        raise ValueError("its names are not distinct, or it has not one equation for each unknown")
    if any(u.integer or u.ends[0] is u.ends[1] for u in unknowns) or explicit.keys() - {u.symbol for u in unknowns}:
        raise ValueError("an unknown is not a real variable")
    if any(equations[name][0] is not unknown for unknown, name in explicit.items()):
        raise ValueError("an explicit unknown is not the left side of its equation")
    has_closed_form = {"equations": False, "closed-form": True, "no-solution": False}
    phases = tuple(
        Phase(
            str(entry["name"]),
            entry["kind"],
            tuple(read(index, *RELATIONS) for index in entry["condition"]),
            Stored(parameters, each(entry["outputs"]), conditions) if has_closed_form[entry["kind"]] else None,
        )
        for entry in data["phases"]
    )
    return Stored(
        parameters,
        each(data["outputs"]),
        conditions,
        unknowns,
        equations,
        explicit,
        frozenset(data["in_logarithms"]),
        tuple(map(read, data["requirements"])),
        {"optimum": True, "local-root": False}[data["scope"]],
        tuple((read(p), simplify(read(value)), read(u), str(name)) for p, value, u, name in data["symmetries"]),
        phases,
        {name: _read(boundary, read, parameters) for name, boundary in sorted(data["boundaries"].items())},
    )
