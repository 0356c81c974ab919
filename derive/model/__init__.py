"""`Model`: the one type that passes from the exact mathematics to the numbers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Protocol, TypeVar

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.errors import InputError
from derive.formulas.printing import latex_name, latex_symbol, to_latex
from derive.formulas.trees import put_in
from derive.terms.term import Term

_Value = TypeVar("_Value")

Prose = tuple[str | Basic, ...]
"""Words with formulas between them."""


class Named(Mapping[str, _Value]):
    """A read-only mapping that renders as mathematics in a notebook."""

    def __init__(self, items: Mapping[str, _Value]) -> None:
        self._items = dict(items)

    def __getitem__(self, name: str) -> _Value:
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return repr(self._items)

    def _repr_latex_(self) -> str:
        lines = (
            to_latex(value) if isinstance(value, sp.Eq) else f"{latex_name(name)} = {to_latex(value)}"
            for name, value in self.items()
        )
        return r"$$\begin{gathered}" + r" \\ ".join(lines) + r"\end{gathered}$$"


@dataclass(frozen=True)
class Variable:
    """A parameter or an unknown.

    An unknown on the whole real line is solved for in steps of `scale` from `origin`. Both may depend on the
    parameters and on earlier unknowns; `scale` is never zero.
    """

    symbol: Symbol
    domain: sp.Interval
    description: str = ""
    default: Expr | None = field(default=None, compare=False)
    origin: Expr = sp.S.Zero
    scale: Expr = sp.S.One
    integer: bool = False

    @property
    def name(self) -> str:
        return str(self.symbol.name)


@dataclass(frozen=True)
class Step:
    """One step of a derivation: its result, what justifies it and what it assumes."""

    name: str
    title: str
    formulas: tuple[Basic, ...]
    reason: Prose
    assumption: Prose = ()
    is_long: bool = False
    """Whether its equations are better shown with names for their large parts."""

    @property
    def expression(self) -> Basic:
        """The result. Any further formulas go with it or define its abbreviations."""
        return self.formulas[0]


class PhaseKind(StrEnum):
    EQUATIONS = "equations"
    CLOSED_FORM = "closed-form"
    NO_SOLUTION = "no-solution"


@dataclass(frozen=True, eq=False)
class Phase:
    """A region of the parameters. The condition may name the model's boundaries.

    If the model's scope is `optimum`, its equations have a root only in the phase of that kind.
    A closed-form phase has `outputs` of its own, in the parameters alone; `nan` marks an undefined one. `typed` has
    those that the user typed, as they were typed.
    """

    name: str
    kind: PhaseKind
    condition: Basic
    description: str
    outputs: Mapping[str, Expr] = field(default_factory=dict)
    means: Mapping[str, Expr] = field(default_factory=dict)
    typed: Mapping[str, Term] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "outputs", Named(self.outputs))

    @property
    def relations(self) -> tuple[sp.Rel, ...]:
        """The comparisons that must all hold."""
        return tuple(sorted(sp.And.make_args(self.condition), key=str))


@dataclass(frozen=True)
class Symmetry:
    """Where `parameter` equals `value`, `unknown` = 0 satisfies `equation` whatever the other unknowns are."""

    parameter: Symbol
    value: Expr
    unknown: Symbol
    equation: str


@dataclass(frozen=True)
class Continuation:
    """A path to any point that stays where the equations have a root.

    It starts at `start` (formulas in the destination's parameters) and moves `last` after the others.
    Unless `exists`, only a root next to a given guess is wanted. If that `is_guess_close`, it needs only refining.
    """

    start: tuple[tuple[Symbol, Expr], ...] = ()
    last: Symbol | None = None
    exists: bool = True
    is_guess_close: bool = False


class Scope(StrEnum):
    OPTIMUM = "optimum"
    LOCAL_ROOT = "local-root"


class Origin(StrEnum):
    """Where a bound comes from: a paper's text, our memory of a paper, or a proof of our own."""

    PAPER = "paper"
    RECALLED = "recalled"
    OURS = "ours"


class Fading(NamedTuple):
    """The tail T(order, -distance/norm) for a positive norm, and otherwise 0."""

    order: int
    distance: Expr


@dataclass(frozen=True, eq=False)
class Crossing:
    """Equations that are smooth across the boundary of a closed-form phase, with symbols for their fading tails.

    A root with a positive `norm` is the optimum. Any other root shows that the phase is the closed-form one.
    """

    model: Model
    norm: Symbol
    fading: tuple[tuple[Symbol, Fading], ...]


@dataclass(frozen=True, eq=False)
class Handover:
    """A region in which another system answers in place of a model's own equations, as where the fit interpolates.

    The region is the model's `phase` of that name. With no phase, it is where the `margin` is positive at the root of
    the `system`, which has that among its requirements. If there is a `reason`, it says why the region has no answer.
    """

    system: Model | None
    phase: str = ""
    margin: Expr | None = None
    reason: str = ""


class FiniteProblem(Protocol):
    @property
    def measures(self) -> Mapping[str, Expr]:
        """The outputs that can be read off a fit."""

    @property
    def transition(self) -> str | None:
        """For a phase boundary, what a growing sample stops doing there."""


class HasCrossings(Protocol):
    @property
    def crossings(self) -> tuple[Crossing, ...]: ...


@dataclass(frozen=True)
class Typed:
    """A model's formulas as the user typed them, which still show where they exist.

    An equation or an output is found by its name and its SymPy form. It may use other outputs and the model's `means`.
    The `conditions` must exist at every solution.
    """

    formulas: Mapping[tuple[str, Basic], Term] = field(default_factory=dict)
    conditions: tuple[Term, ...] = ()


class ClosedEnds(Protocol):
    """A way to derive a model afresh with some values typed in, as is always needed at the `pending` closed ends."""

    @property
    def pending(self) -> Mapping[str, tuple[Expr, ...]]:
        """By parameter."""

    @property
    def fixed(self) -> Mapping[str, Expr]:
        """The parameters that this model was derived with, and their values."""

    @property
    def sources(self) -> frozenset[str]:
        """The parameters that have a say in the derivation, and whose values can be typed in."""

    def derive_at(self, model: Model, values: Mapping[str, Expr]) -> Model: ...


class Source(Protocol):
    """What a model was derived from."""

    def with_ends(self, model: Model) -> Model:
        """The same, but derived afresh at every closed end."""

    def from_above(self, model: Model, name: str) -> Model:
        """The same, but with the parameter's value 0 standing for the limit from above."""


class Method(Protocol):
    """How the outputs are found where no one system of scalar equations gives them."""

    @property
    def why(self) -> str:
        """What stands in the way of such a system."""

    @property
    def is_explicit(self) -> bool:
        """Whether it leads to formulas that can be evaluated to any digits, and not only in float64."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Equations for some unknowns, and outputs in terms of them, with the derivation that led there.

    `boundaries` maps a name in a phase condition to the model that has it as an output. A root counts only where
    every one of `requirements` is positive.

    The equation named after an `explicit` unknown gives it in terms of the others, so it is not searched for.
    `drifts` are fixed-point residuals: for every other equation, a form with the same zeros that is positive where its
    unknown is too large, so that moving against them leads to the root. `start` has values from which to look for it,
    and `route` says how to continue from an easy point.
    """

    name: str
    title: str
    parameters: tuple[Variable, ...]
    unknowns: tuple[Variable, ...]
    equations: Mapping[str, sp.Eq]
    outputs: Mapping[str, Expr]
    phases: tuple[Phase, ...] = ()
    boundaries: Mapping[str, Model] = field(default_factory=dict)
    steps: tuple[Step, ...] = ()
    citation: str = ""
    scope: Scope = Scope.LOCAL_ROOT
    route: Continuation = Continuation()
    experiment: FiniteProblem | None = None
    origin: Origin | None = None
    explicit: tuple[Symbol, ...] = ()
    drifts: Mapping[str, Expr] = field(default_factory=dict)
    start: Mapping[str, Expr] = field(default_factory=dict)
    requirements: tuple[Expr, ...] = ()
    taken_as_positive: tuple[Expr, ...] = ()
    """Those of an estimator's requirements that are in the parameters alone, and that a statement must list."""
    symmetries: tuple[Symmetry, ...] = ()
    across: HasCrossings | None = None
    typed: Typed = Typed()
    means: Mapping[str, Expr] = field(default_factory=dict)
    ends: ClosedEnds | None = None
    spellings: Mapping[str, str] = field(default_factory=dict)
    """The LaTeX of outputs that are named by their formulas."""
    source: Source | None = None
    handovers: tuple[Handover, ...] = ()
    doubt: str = ""
    """Why the phases may not all be listed. A root of the equations is still the answer wherever there is one."""
    vanishing: str = ""
    """The parameter whose value 0 stands for the limit from above, if there is one."""
    note: str = ""
    """What every result must say of how it is meant."""
    method: Method | None = None
    """If there is one, the model has no equations of its own, and each output is just its name."""

    def __post_init__(self) -> None:
        if len(self.equations) != len(self.unknowns):
            counts = f"{len(self.equations)} equations for {len(self.unknowns)} unknowns"
            raise InputError(f"{self.name} has {counts}; make the counts equal")
        for mapping in ("equations", "outputs", "boundaries", "drifts", "start"):
            object.__setattr__(self, mapping, Named(getattr(self, mapping)))

    @property
    def symbols(self) -> Mapping[str, Symbol]:
        """The parameters and unknowns by name."""
        return Named({variable.name: variable.symbol for variable in self.parameters + self.unknowns})

    @property
    def sought(self) -> tuple[Variable, ...]:
        """The unknowns that are not explicit."""
        return tuple(unknown for unknown in self.unknowns if unknown.symbol not in self.explicit)

    @property
    def crossings(self) -> tuple[Crossing, ...]:
        return () if self.across is None else self.across.crossings

    @property
    def main_phase(self) -> Phase | None:
        """The phase in which the equations hold, if the model has phases."""
        return next((phase for phase in self.phases if phase.kind is PhaseKind.EQUATIONS), None)

    def handover_in(self, phase: Phase | None) -> Handover | None:
        """What answers in place of a phase, if anything does."""
        if phase is None:
            return None
        return next((handover for handover in self.handovers if handover.phase == phase.name), None)

    @property
    def is_discrete(self) -> bool:
        return any(parameter.integer for parameter in self.parameters)

    @property
    def labelled_title(self) -> str:
        return self.title + (f" [{self.origin}]" if self.origin else "")

    def latex_of(self, name: str) -> str:
        """How a parameter, an unknown or an output is written."""
        if name in self.spellings:
            return self.spellings[name]
        symbol = self.symbols.get(name, self.outputs.get(name))
        return latex_symbol(symbol) if isinstance(symbol, Symbol) and symbol.name == name else latex_name(name)

    def step(self, name: str) -> Step:
        return {step.name: step for step in self.steps}[name]

    def __repr__(self) -> str:
        return f"<Model {self.name}({', '.join(p.name for p in self.parameters)})>"

    def _repr_latex_(self) -> str:
        equations = {f"equation {name}": equation for name, equation in self.equations.items()}
        return Named({**equations, **self.outputs})._repr_latex_()


def equation(left: Expr, right: Expr) -> sp.Eq:
    """left = right, which SymPy does not try to decide."""
    return sp.Eq(left, right, evaluate=False)


def substitute(formula: Basic, values: Mapping[Expr, Expr]) -> Basic:
    """Replace symbols, keeping an equation an equation."""
    if isinstance(formula, sp.Eq):
        return equation(put_in(formula.lhs, values), put_in(formula.rhs, values))
    return put_in(formula, values)
