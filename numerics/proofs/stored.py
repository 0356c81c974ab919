"""The model that a certificate carries, read from JSON into a `Stored` model for the proof checker.

A model has equations that fix some unknowns, given its parameters, and outputs that are formulas in both. A certificate
is the saved record of a proof, by interval arithmetic, that a claim about the outputs such as error < 1/5 is true or
false on a box of parameter values. It includes the model's equations, so that checking needs neither SymPy nor the
derivation. Each formula becomes a `Term`, a plain tree of operations, exactly as it stands in the file. The file may
come from anywhere, so its shape and its size are checked as it is read.

The file lists every formula once, as a leaf (a name or a number) or as an operation on earlier formulas. For example,
`["symbol", "q"], ["number", "1"], ["add", 0, 1]` lists q, 1 and q + 1. The rest of the file refers to formulas by their
positions in that list. A model may have phases, which are regions of the parameters with different kinds of answer. It
then contains further models: one for each boundary between phases, one for each phase that has a closed form, and those
with which a proof spans a boundary (`Slices`, `Handover` and `Crossing`).

T(k, x) is the truncated moment E max(x + Z, 0)^k of a standard normal Z. A ball is an interval in the library Arb.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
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
from derive.terms.term import FALSE, INF, MINUS_INF, NAN, ONE, RELATIONS, TRUE, ZERO, Term, is_condition, number, table

Json = dict[str, Any]

COUNTS = ("ceiling", "factorial", "binomial", "binomial_sum")
"""The operations that need the exact value of a whole-number parameter, and not a range."""

# Limits on a formula's nodes (counted as if none were shared), its depth and its orders. They are chosen to be ample,
# and keep a corrupt file from exhausting the time or the stack.
_MOST_PARTS = 3_000_000
_DEEPEST = 400
_ORDERS_OF_MOMENTS = range(100)
_LEAVES = ("symbol", "variable", "random", "number", "constant")
_HAS_CLOSED_FORM = {"equations": False, "closed-form": True, "no-solution": False}
_IS_UNIQUE = {"optimum": True, "local-root": False}
_CONSTANTS = {**CONSTANTS, "-inf": MINUS_INF, "nan": NAN, "true": TRUE, "false": FALSE}
_ORDERS_OF_POLYGAMMA = range(20)
# What each operation takes, as a regular expression: v for a value, c for a condition, p for a case (a value with its
# condition) and z for a variable of integration. `derive.terms` defines the operations, except two that are rewritten
# on reading: "piecewise" becomes nested `if`s, and "sealed" is a wrapper that is dropped.
_ARGUMENTS = {
    **dict.fromkeys((*FUNCTIONS, "sech", "ceiling", "factorial", "sealed", "finite"), "v"),
    **dict.fromkeys((*RELATIONS, "power", "T", "binomial", "binomial_sum", "pick", "count", "polygamma"), "vv"),
    **dict.fromkeys(("add", "multiply", "max", "min", "smooth", "given", "table"), "v+"),
} | {"and": "c+", "or": "c+", "not": "c", "if": "cvv", "case": "vc", "piecewise": "p+", "integral": "vvvzvv"}


class Variable(NamedTuple):
    """A parameter or an unknown.

    Attributes:
        symbol: The variable as a term.
        ends: The lower and the upper end of its domain, simplified.
        is_open: Whether each end is left out of the domain.
        integer: Whether it takes only whole numbers.
        origin: An unknown on the whole real line is solved for as origin + scale·x.
        scale: The factor of x there.
    """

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
        is_whole = value.op == "number" and value.value.denominator == 1
        if self.integer and not is_whole:
            return False
        lower, upper = self.ends
        gaps = subtract(value, lower), subtract(upper, value)
        for gap, is_open in zip(gaps, self.is_open, strict=True):
            allowed_signs = (1,) if is_open and not closure else (0, 1)
            if sign_of(gap) not in allowed_signs:
                return False
        return True


class Phase(NamedTuple):
    """A region of the parameters, where all the `relations` hold.

    Its `kind` is "equations", "closed-form", "no-solution" or "handover". A `closed_form` is a model with no unknowns,
    which holds there in place of the equations.
    """

    name: str
    kind: str
    relations: tuple[Term, ...]
    closed_form: "Stored | None"


class Symmetry(NamedTuple):
    """A suggestion that, where `parameter` equals `value`, `unknown` = 0 satisfies the `equation` of that name."""

    parameter: Term
    value: Term
    unknown: Term
    equation: str


class Fading(NamedTuple):
    """A symbol in a crossing's formulas, of which only bounds are known.

    It stands for the Gaussian tail T(order, -distance/norm) where the norm is positive, and otherwise for 0. With no
    `order`, it stands for some number between 0 and 1.
    """

    symbol: Term
    order: int | None
    distance: Term = ONE


class Crossing(NamedTuple):
    """Equations that can be bounded where the `norm` of the fit, or of its error, reaches 0 at a phase boundary.

    `fading` has the symbols in them that are neither parameters nor unknowns. In `Slices` the norm is a parameter.
    In `Stored.crossings` it is an unknown, which passes through 0: a root at which it is positive is the solution, and
    any other root shows that a closed-form phase holds.
    """

    model: "Stored"
    norm: Term
    fading: tuple[Fading, ...]


class Slices(NamedTuple):
    """A model's equations with one set aside, and with the *size* of the fit as a last parameter in its place.

    They have one root at each size above 0. At the fit's own size, that root gives the model's outputs. At the size 0
    a closed-form phase holds, or a handover with a margin.

    Attributes:
        near: The equations, in a form that can be bounded while the size reaches 0.
        far: The same equations, in a form for sizes above 0.
        rise: A formula at the root of `far`. Where it is positive, the fit's size is lower. Where it is negative, and
            positive at a higher size, the fit's size is between the two.
    """

    near: Crossing
    far: Crossing
    rise: Term


class Handover(NamedTuple):
    """Another `system` that gives the answer in the `phase` of that name, or else where its root has a `margin` > 0."""

    system: "Stored"
    phase: str | None
    margin: Term | None


@dataclass(frozen=True, eq=False)
class Stored:
    """A model as the checker sees it: the counterpart of `derive.model.Model`, with terms for formulas.

    Attributes:
        parameters: The variables that are given.
        outputs: Each output's formula, by name.
        conditions: Formulas that must exist for a root to count.
        unknowns: The variables that are solved for.
        equations: The two sides of each equation, by name.
        explicit: Each unknown that is the left side of its equation and is found by substitution, with that equation.
        in_logarithms: The equations whose sides may span many orders of magnitude.
        requirements: Formulas that must be positive for a root to count.
        is_unique: Whether the root is taken to be unique, and to exist only in the phase of the equations.
        symmetries: Suggestions of unknowns that are exactly 0 at special values of a parameter.
        phases: The regions of the parameters, if there is more than one kind of answer.
        boundaries: The model that computes each boundary which the phases' relations name.
        slices: The equations at a given size of the fit, for use across a phase boundary.
        crossings: What serves that purpose in versions 1 and 2 of the format.
        handovers: The regions in which another system gives the answer.
    """

    parameters: tuple[Variable, ...]
    outputs: Mapping[str, Term]
    conditions: tuple[Term, ...] = ()
    unknowns: tuple[Variable, ...] = ()
    equations: Mapping[str, tuple[Term, Term]] = field(default_factory=dict)
    explicit: Mapping[Term, str] = field(default_factory=dict)
    in_logarithms: frozenset[str] = frozenset()
    requirements: tuple[Term, ...] = ()
    is_unique: bool = False
    symmetries: tuple[Symmetry, ...] = ()
    phases: tuple[Phase, ...] = ()
    boundaries: Mapping[str, "Stored"] = field(default_factory=dict)
    slices: tuple[Slices, ...] = ()
    crossings: tuple[Crossing, ...] = ()
    handovers: tuple[Handover, ...] = ()

    @cached_property
    def counted(self) -> frozenset[Term]:
        """The whole-number parameters inside one of the `COUNTS`, which must be substituted exactly.

        A ball will not do for them: the ceiling of a ball round 3 could be 3 or 4.
        """
        formulas = Term("add", *self.outputs.values(), *(side for sides in self.equations.values() for side in sides))
        inside = Term("add", *formulas.find(*COUNTS)).symbols
        return frozenset(parameter.symbol for parameter in self.parameters if parameter.integer) & inside


class _Formulas:
    """A file's list of formulas, by their positions.

    `value`, `symbol` and `relation` each return one formula, and raise ValueError if it is not of that kind.
    """

    def __init__(self, entries: Sequence[Sequence[Any]]) -> None:
        self._terms: list[Term] = []
        for op, *arguments in entries:
            term = _leaf(op, *arguments) if op in _LEAVES else _operation(op, list(map(self._at, arguments)))
            if term.size > _MOST_PARTS or term.depth > _DEEPEST:
                raise OverflowError("a formula is too large")
            self._terms.append(term)

    def _at(self, index: int) -> Term:
        if type(index) is not int or index < 0:
            raise ValueError(f"{quoted(index)} is not the number of a formula")
        return self._terms[index]

    def value(self, index: int) -> Term:
        return self._if_right(index, _kind_of(self._at(index)) == "v")

    def symbol(self, index: int) -> Term:
        return self._if_right(index, self._at(index).op == "symbol")

    def relation(self, index: int) -> Term:
        return self._if_right(index, self._at(index).op in RELATIONS)

    def values(self, indices: Json) -> dict[str, Term]:
        """By name, sorted so that the order in the file has no effect."""
        return {name: self.value(indices[name]) for name in sorted(indices)}

    def _if_right(self, index: int, is_right: bool) -> Term:
        if not is_right:
            raise ValueError(f"formula {index} is of the wrong kind")
        return self._terms[index]


def _leaf(kind: str, text: str) -> Term:
    """The number, the constant or the name that a text spells."""
    if kind == "number":
        numerator, _, denominator = text.partition("/")
        return number(_exact(numerator) / _exact(denominator or "1"))
    if kind == "constant":
        return _CONSTANTS[text]
    pattern = "z[2-4]?" if kind == "variable" else r"[A-Za-z_][A-Za-z0-9_]*'*"
    if not re.fullmatch(pattern, text):
        raise ValueError(f"{quoted(text)} is not a name")
    return Term(kind, value=text)


def _exact(text: str) -> Fraction:
    """The exact value of a numeral. FLINT reads a whole number of any length, which Python's int refuses."""
    return Fraction(int(fmpz(text))) if re.fullmatch("-?[0-9]+", text) else decimal(text)


def _kind_of(term: Term) -> str:
    """The letter that `_ARGUMENTS` uses for a term: c for a condition, p for a case and v for a value."""
    if is_condition(term):
        return "c"
    return "p" if term.op == "case" else "v"


def _operation(op: str, arguments: list[Term]) -> Term:
    """The term for an operation, once its arguments are seen to be of the right number and kinds."""
    is_shaped = re.fullmatch(_ARGUMENTS[op].replace("z", "v"), "".join(map(_kind_of, arguments)))
    if not is_shaped or (op == "integral" and arguments[3].op != "variable"):
        raise ValueError(f"{op} has the wrong arguments")
    picks_from_no_list = op == "pick" and arguments[1].op != "table"
    lists_no_numbers = op == "table" and {entry.op for entry in arguments} != {"number"}
    if picks_from_no_list or lists_no_numbers:
        raise ValueError("a list is not made of numbers")
    if op == "T" and not (arguments[0].op == "number" and arguments[0].value in _ORDERS_OF_MOMENTS):
        raise ValueError("a moment has the wrong order")
    if op == "polygamma" and not (arguments[1].op == "number" and arguments[1].value in _ORDERS_OF_POLYGAMMA):
        raise ValueError("a derivative of the gamma function has the wrong order")
    if op == "table":
        return table(entry.value for entry in arguments)
    if op == "piecewise":  # as version 1 wrote it
        result = NAN
        for value, condition in (case.args for case in reversed(arguments)):
            result = value if condition is TRUE else Term("if", condition, value, result)
        return result
    return arguments[0] if op == "sealed" else Term(op, *arguments)


def read_model(data: Json) -> Stored:
    """The model in a certificate's JSON.

    Data of the wrong shape raise ValueError, LookupError or TypeError, and too much of them raise OverflowError.
    """
    formulas = _Formulas(data["formulas"])
    return _spanning(data, formulas, outer=None)


def _spanning(data: Json, formulas: _Formulas, outer: Sequence[Variable] | None) -> Stored:
    """A model, with all that lets a proof span its boundaries."""
    model = _model(data, formulas, outer)
    handovers = tuple(_handover(entry, formulas, model) for entry in data.get("handovers", ()))
    handed = {handover.phase for handover in handovers}
    return replace(
        model,
        phases=tuple(Phase(p.name, "handover", p.relations, None) if p.name in handed else p for p in model.phases),
        slices=tuple(_slices(entry, formulas, model) for entry in data["crossings"] if "rise" in entry),
        crossings=tuple(_crossing(entry, formulas, model) for entry in data["crossings"] if "rise" not in entry),
        handovers=handovers,
    )


def _handover(entry: Json, formulas: _Formulas, model: Stored) -> Handover:
    system = _spanning(entry["model"], formulas, model.parameters)
    if system.outputs.keys() != model.outputs.keys() or system.parameters != model.parameters:
        raise ValueError("a handover has other parameters or outputs than its model")
    if "margin" in entry:
        return Handover(system, None, formulas.value(entry["margin"]))
    return Handover(system, str(entry["phase"]), None)


def _slices(entry: Json, formulas: _Formulas, model: Stored) -> Slices:
    name = formulas.symbol(entry["near"]["parameters"][-1]["symbol"])
    size = Variable(name, (ZERO, INF), is_open=(True, True), integer=False, origin=ZERO, scale=ONE)
    parameters = (*model.parameters, size)
    near = _model(entry["near"], formulas, parameters)
    far = _model(entry["far"], formulas, parameters)
    fractions = tuple(Fading(formulas.symbol(row), None) for row in entry["fractions"])
    fading = (*_tails(entry["tails"], formulas), *fractions)
    for system in (near, far):
        names = [each.symbol for each in fading] + [each.symbol for each in system.parameters + system.unknowns]
        if system.parameters != parameters or len(set(names)) < len(names):
            raise ValueError("a slice has the wrong parameters")
    return Slices(Crossing(near, name, fading), Crossing(far, name, fractions), formulas.value(entry["rise"]))


def _crossing(entry: Json, formulas: _Formulas, model: Stored) -> Crossing:
    smooth = _model(entry["model"], formulas, model.parameters)
    return Crossing(smooth, formulas.symbol(entry["norm"]), _tails(entry["fading"], formulas))


def _tails(entries: Iterable[Sequence[Any]], formulas: _Formulas) -> tuple[Fading, ...]:
    return tuple(
        Fading(formulas.symbol(name), _ORDERS_OF_MOMENTS.index(order), formulas.value(distance))
        for name, order, distance in entries
    )


def _variable(entry: Json, formulas: _Formulas) -> Variable:
    opening, *indices, closing = entry["domain"]
    typed_ends = list(map(formulas.value, indices))
    lower, upper = map(simplify, typed_ends)
    is_ordered = lower is not INF and upper is not MINUS_INF and sign_of(subtract(upper, lower)) in (0, 1)
    if lower.symbols or upper.symbols or not (all(map(exists, typed_ends)) and is_ordered):
        raise ValueError("a domain is not an interval")
    return Variable(
        symbol=formulas.symbol(entry["symbol"]),
        ends=(lower, upper),
        is_open=({"(": True, "[": False}[opening], {")": True, "]": False}[closing]),
        integer=entry.get("integer") is True,
        origin=formulas.value(entry["origin"]) if "origin" in entry else ZERO,
        scale=formulas.value(entry["scale"]) if "scale" in entry else ONE,
    )


def _model(data: Json, formulas: _Formulas, outer: Sequence[Variable] | None) -> Stored:
    """A model, or one inside another, whose parameters then keep the `outer` domains.

    Mappings are sorted, so that their order in the file has no effect.
    """
    parameters = tuple(_variable(entry, formulas) for entry in data["parameters"])
    if outer is not None:
        by_name = {parameter.name: parameter for parameter in outer}
        parameters = tuple(by_name[parameter.name] for parameter in parameters)
    unknowns = tuple(_variable(entry, formulas) for entry in data["unknowns"])
    conditions = tuple(map(formulas.value, data.get("conditions", ())))
    stated = sorted(data["equations"].items())
    system = Stored(
        parameters=parameters,
        outputs={},
        conditions=conditions,
        unknowns=unknowns,
        equations={name: (formulas.value(left), formulas.value(right)) for name, (left, right) in stated},
        explicit={name: name.value for name in map(formulas.symbol, data["explicit"])},
    )
    _require_well_posed(system, data["boundaries"])
    return replace(
        system,
        phases=tuple(_phase(entry, formulas, system) for entry in data["phases"]),
        outputs=formulas.values(data["outputs"]),
        in_logarithms=frozenset(data["in_logarithms"]),
        requirements=tuple(map(formulas.value, data["requirements"])),
        is_unique=_IS_UNIQUE[data["scope"]],
        symmetries=tuple(_symmetry(entry, formulas) for entry in data["symmetries"]),
        boundaries={name: _model(each, formulas, parameters) for name, each in sorted(data["boundaries"].items())},
    )


def _require_well_posed(system: Stored, boundaries: Iterable[str]) -> None:
    """Raise ValueError unless the names are distinct, and each unknown is real and has one equation."""
    unknowns = system.unknowns
    names = [*(variable.name for variable in system.parameters + unknowns), *boundaries]
    if len(set(names)) < len(names) or len(system.equations) != len(unknowns):
        raise ValueError("its names are not distinct, or it has not one equation for each unknown")
    has_discrete_unknown = any(unknown.integer or unknown.ends[0] is unknown.ends[1] for unknown in unknowns)
    if has_discrete_unknown or system.explicit.keys() - {unknown.symbol for unknown in unknowns}:
        raise ValueError("an unknown is not a real variable")
    if any(system.equations[name][0] is not unknown for unknown, name in system.explicit.items()):
        raise ValueError("an explicit unknown is not the left side of its equation")


def _phase(entry: Json, formulas: _Formulas, system: Stored) -> Phase:
    relations = tuple(map(formulas.relation, entry["condition"]))
    closed_form = None
    if _HAS_CLOSED_FORM[entry["kind"]]:
        closed_form = Stored(system.parameters, formulas.values(entry["outputs"]), system.conditions)
    return Phase(str(entry["name"]), entry["kind"], relations, closed_form)


def _symmetry(entry: Sequence[Any], formulas: _Formulas) -> Symmetry:
    parameter, value, unknown, equation = entry
    return Symmetry(formulas.value(parameter), simplify(formulas.value(value)), formulas.value(unknown), str(equation))
