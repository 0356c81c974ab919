"""`Model`: the one type that passes from the exact mathematics of `derive` to the numbers of `numerics`.

A model is a system of equations for some unknowns, given some parameters, with outputs that are formulas in both. For
the LASSO, the parameters include the sample size per feature, the unknowns are those of state evolution, and one output
is the mean squared error. All of it is symbolic, and nothing here solves anything.

The equations may hold in only one region of the parameters, or phase. The other classes in this file link a model to
the further models that are needed elsewhere:

- A `Handover` names another system of equations that gives the answer in some region. As a ridge penalty falls to 0
  with fewer samples than features, for example, the answer is that of the interpolating fit of least norm.
- A `Crossing` is a form of the equations that stays smooth across a phase boundary, so that one proof can cover both
  sides.
- `ClosedEnds` and `ModelSource` derive the model again from its file, with a number in place of a parameter. That is
  needed at a "closed end": an endpoint of its domain that a parameter may take, such as λ = 0 in [0, ∞).
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import sympy as sp
from sympy import Expr, Symbol

from derive.errors import InputError
from derive.formulas.printing import latex_name, latex_symbol
from derive.model.background import FiniteProblem, Origin, Typed
from derive.model.named import Named
from derive.model.phase import Phase, PhaseKind
from derive.model.solving import Continuation, OutputMethod, Scope, Symmetry
from derive.model.steps import Step
from derive.model.variables import Variable


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Equations for some unknowns, and outputs in terms of them, with the derivation that led there.

    Attributes:
        name: The model's name, such as "hard-svm".
        title: Its name in words.
        parameters: The variables that the user gives values to.
        unknowns: The variables that the equations are solved for.
        equations: One equation for each unknown, by name.
        outputs: The results by name, as formulas in the parameters and the unknowns.
        phases: The regions of the parameters in which the answer has different forms, if there are several.
        boundaries: The thresholds that the phases' conditions name, such as `delta_star`, each with the model that
            computes it.
        steps: The derivation, for printing.
        citation: Where the result was published.
        scope: Whether a root is known to be the optimum.
        route: The path of parameter values along which a solver follows the root, from where it is easy to find.
        experiment: The finite problem whose limit this is, for simulations.
        origin: For a model that is an error bound, whether it comes from a paper or is proved here.
        explicit: The unknowns that are not searched for, because the equation of each gives it in terms of the rest.
        drifts: For each other equation, a residual with the same zeros that is positive where its unknown is too large.
            Moving against these leads to the root.
        start: Values of the unknowns from which to look for the root.
        requirements: Formulas that must all be positive for a root to count.
        taken_as_positive: The requirements that a theorem must list as hypotheses. They are formulas in the parameters
            alone, such as a variance, that the derivation assumed to be positive.
        symmetries: The values of a parameter at which an unknown is exactly 0.
        across: Gives the `crossings`, on first use.
        typed: The formulas exactly as the user wrote them, before SymPy simplified them.
        means: The expectations that those formulas contain, by name, each worked out as a formula.
        ends: How to derive the model again at an endpoint of a parameter's domain, such as λ = 0.
        spellings: The LaTeX of outputs that are named by their formulas.
        source: What the model was derived from, if it can be derived again.
        handovers: The regions of the parameters in which another system of equations gives the answer.
        doubt: If not empty, the reason why `phases` may be incomplete. A root of the equations is still the answer
            wherever there is one.
        vanishing: The parameter whose value 0 stands for the limit from above, if there is one.
        note: A remark to print with every result, such as "lambda = 0 stands for the limit from above".
        method: How the outputs are found if the model has no equations of its own. Each output is then just its name.
        unsolved: The outputs as they were before any unknowns, such as m and q, were replaced by their closed forms.
    """

    name: str
    title: str
    parameters: tuple[Variable, ...]
    unknowns: tuple[Variable, ...]
    equations: Mapping[str, sp.Eq]
    outputs: Mapping[str, Expr]
    phases: tuple[Phase, ...] = ()
    boundaries: Mapping[str, Model] = field(default_factory=dict)
    steps: Sequence[Step] = ()
    citation: str = ""
    scope: Scope = Scope.LOCAL_ROOT
    route: Continuation = field(default_factory=Continuation)
    experiment: FiniteProblem | None = None
    origin: Origin | None = None
    explicit: tuple[Symbol, ...] = ()
    drifts: Mapping[str, Expr] = field(default_factory=dict)
    start: Mapping[str, Expr] = field(default_factory=dict)
    requirements: tuple[Expr, ...] = ()
    taken_as_positive: tuple[Expr, ...] = ()
    symmetries: tuple[Symmetry, ...] = ()
    across: HasCrossings | None = None
    typed: Typed = field(default_factory=Typed)
    means: Mapping[str, Expr] = field(default_factory=dict)
    ends: ClosedEnds | None = None
    spellings: Mapping[str, str] = field(default_factory=dict)
    source: ModelSource | None = None
    handovers: tuple[Handover, ...] = ()
    doubt: str = ""
    vanishing: str = ""
    note: str = ""
    method: OutputMethod | None = None
    unsolved: Mapping[str, Expr] = field(default_factory=dict)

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
        """The unknowns that a solver must search for: those that are not `explicit`."""
        return tuple(unknown for unknown in self.unknowns if unknown.symbol not in self.explicit)

    @property
    def crossings(self) -> tuple[Crossing, ...]:
        """The forms of the equations with which a proof can cross a phase boundary."""
        return () if self.across is None else self.across.crossings

    @property
    def answering_handovers(self) -> tuple[Handover, ...]:
        """The handovers whose regions have an answer."""
        return tuple(each for each in self.handovers if each.system is not None and not each.reason)

    @property
    def main_phase(self) -> Phase | None:
        """The phase in which the equations hold, if the model has phases."""
        return next((phase for phase in self.phases if phase.kind is PhaseKind.EQUATIONS), None)

    def handover_in(self, phase: Phase | None) -> Handover | None:
        """The handover whose region is this phase, if there is one."""
        if phase is None:
            return None
        return next((handover for handover in self.handovers if handover.phase == phase.name), None)

    @property
    def is_discrete(self) -> bool:
        """Whether some parameter takes only whole values."""
        return any(parameter.integer for parameter in self.parameters)

    @property
    def labelled_title(self) -> str:
        """The title, followed by a bound's origin."""
        return f"{self.title} [{self.origin}]" if self.origin else self.title

    def latex_of(self, name: str) -> str:
        """How a parameter, an unknown or an output is written."""
        if name in self.spellings:
            return self.spellings[name]
        symbol = self.symbols.get(name, self.outputs.get(name))
        if isinstance(symbol, Symbol) and symbol.name == name:
            return latex_symbol(symbol)
        return latex_name(name)

    def step(self, name: str) -> Step:
        """The step of the derivation that has this name."""
        return {step.name: step for step in self.steps}[name]

    def __repr__(self) -> str:
        return f"<Model {self.name}({', '.join(p.name for p in self.parameters)})>"

    def _repr_latex_(self) -> str:
        equations = {f"equation {name}": equation for name, equation in self.equations.items()}
        return Named({**equations, **self.outputs})._repr_latex_()


@dataclass(frozen=True, eq=False)
class Handover:
    """A region in which another system answers in place of a model's own equations, as where the fit interpolates.

    Attributes:
        system: The model that gives the answer there, or None if no answer was derived.
        phase: If the region is one of the original model's phases, the name of that phase.
        margin: Otherwise, the test for the region. The `system` is solved, and the point is in the region exactly if
            this formula is positive at the root. It is also among the system's requirements.
        reason: If not empty, why the region has no answer.
    """

    system: Model | None
    phase: str = ""
    margin: Expr | None = None
    reason: str = ""


@dataclass(frozen=True, eq=False)
class Crossing:
    """A model's equations with the *size* of the fit as a last parameter, for a proof that spans a phase boundary.

    The size falls to 0 at the boundary, as the weights' norm does where they collapse. Beyond it, a closed-form phase
    or a `Handover` with a margin gives the answer. `derive.limits.phases.slices` has the mathematics.

    Attributes:
        near: The equations and the outputs, in a form that can be bounded while the size reaches 0.
        far: The same, in a form that is sharper for a size above 0.
        rise: A formula at the root of `far`. It is positive at a size above that of the fit, and negative at one below.
        tails: The symbols of `near` that stand for E max(0, G - distance/size)^order, each with its order and distance.
        fractions: The symbols that each stand for some number between 0 and 1.
    """

    near: Model
    far: Model
    rise: Expr
    tails: tuple[tuple[Symbol, int, Expr], ...]
    fractions: tuple[Symbol, ...]


class HasCrossings(Protocol):
    """An object that derives a model's crossings when they are first asked for."""

    @property
    def crossings(self) -> tuple[Crossing, ...]: ...

    @property
    def needs_intercept(self) -> bool:
        """Whether the boundary is out of reach where a symmetry makes the intercept 0."""


class ClosedEnds(Protocol):
    """A way to derive a model again from its file, with numbers in place of some parameters.

    A derivation in symbols holds inside the parameters' domains. At a closed end, such as λ = 0 in [0, ∞), the problem
    may be of another kind, and must be derived again.
    """

    @property
    def pending(self) -> Mapping[str, tuple[Expr, ...]]:
        """For each parameter's name, the endpoints at which this model does not hold and must be derived again."""

    @property
    def fixed(self) -> Mapping[str, Expr]:
        """The parameters that were already numbers when this model was derived, and their values."""

    @property
    def sources(self) -> frozenset[str]:
        """The parameters whose values can change the derivation. Only these are worth replacing by numbers."""

    def derive_at(self, model: Model, values: Mapping[str, Expr]) -> Model:
        """Derive the model again, with these values in place of their parameters."""


class ModelSource(Protocol):
    """What a model was derived from, such as an estimator's file."""

    def with_ends(self, model: Model) -> Model:
        """The same model with its `ends` set, so that it is derived again at every closed end."""

    def from_above(self, model: Model, name: str) -> Model:
        """The same model, but with the parameter's value 0 standing for the limit from above."""
