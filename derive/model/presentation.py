"""A model's derivation made ready for reading, with some parameters given values.

A model is a system of equations, such as those of an estimator's high-dimensional limit. The user gives its parameters,
the equations fix its unknowns, and its outputs are formulas in both. It is derived once, with the parameters as
symbols, and keeps that derivation as `Step`s: formulas with a reason and an assumption.

The command `derive show` and the generated theorems print a model's title, its steps, and what it takes for granted.
What they print must be right for the values that the user gave, and readable. So this module puts those values in,
renames symbols that clash with the user's own, and abbreviates long formulas. It also adds a step for a *symmetry*: a
value of a parameter that makes an unknown exactly 0, as classes of equal size do for an intercept. It returns `Step`s
and `Prose` (a tuple of words and formulas), and prints nothing itself.

A phase is a region of the parameters in which the answer has one form, and a *handover* says that another system of
equations gives the answer in some region. As a ridge penalty falls to 0 with fewer samples than features, for example,
the answer is that of the interpolating fit of least norm. The steps of that system are shown too.
"""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.formulas.declared import Declared
from derive.formulas.lines import Abbreviations
from derive.formulas.printing import latex_name
from derive.model import Handover, Model, Prose, Step, Symmetry, equation, substitute
from derive.model.cancelling import cancelled
from derive.model.conditions import open_conditions
from derive.model.rewriting import model_for
from derive.model.symmetry import holding_at, reduce_by


def in_the_limit(handover: Handover) -> str:
    """The clause that says how a handover's system stands for the limit of a vanishing penalty."""
    # The output q is the mean square of the weights.
    runs_off = handover.system is not None and handover.system.outputs.get("q") is sp.oo
    if runs_off:
        return (
            "no fit has the least loss, and the weights grow without bound in the direction of the next estimator, "
            "which has the widest margin"
        )
    return "the limit is that of the next estimator, which has the least penalty among the fits of least loss"


def title_at(model: Model, values: Mapping[Symbol, Expr]) -> Prose:
    """The model's title, with the values given."""
    title: list[str | Basic] = [model.labelled_title]
    for symbol, value in values.items():
        joiner = " at " if len(title) == 1 else ", "
        title += [joiner, equation(symbol, value)]
    if model.vanishing:  # the model is the limit as this parameter falls to 0
        title.append(f", where {model.note}")
    return tuple(title)


def steps_at(model: Model, values: Mapping[Symbol, Expr]) -> tuple[Step, ...]:
    """The steps of the model's derivation at these values, followed by those of each handover that replaces a phase."""
    model = model_for(model, {symbol.name: value for symbol, value in values.items()})
    steps = _own_steps(model, values)
    for phase in model.phases:
        handover = model.handover_in(phase)
        if handover is None:
            continue
        reason = f"Here {handover.reason or in_the_limit(handover)}."
        steps += (Step(f"{phase.name} limit", f"The limit in the {phase.name} phase", (phase.condition,), (reason,)),)
        if handover.system is not None:
            steps += _own_steps(handover.system, values)
    return steps


def _own_steps(model: Model, values: Mapping[Symbol, Expr]) -> tuple[Step, ...]:
    """One model's steps with the values put in. If a symmetry then makes an unknown 0, a last step says so."""
    steps = [replace(step, formulas=tuple(_at(formula, values) for formula in step.formulas)) for step in model.steps]
    holding = holding_at(model, {symbol.name: value for symbol, value in values.items()})
    if holding:
        is_long = steps[-1].is_long or bool(model.explicit)
        steps.append(_symmetry_step(model, holding, values, is_long))
    steps = [replace(step, formulas=tuple(map(_in_lowest_terms, step.formulas))) for step in steps]
    if new_names := told_apart(model):
        steps = [_renamed(step, new_names) for step in steps]
    return _abbreviated(steps)


def _in_lowest_terms(formula: Basic) -> Basic:
    return cancelled(formula) if isinstance(formula, sp.Eq) else formula


def _symmetry_step(model: Model, holding: tuple[Symmetry, ...], values: Mapping[Symbol, Expr], is_long: bool) -> Step:
    """The step that states which unknowns the symmetries make 0, and the equations and outputs that remain."""
    reduced = reduce_by(model, holding)
    zeros = [equation(symmetry.unknown, sp.S.Zero) for symmetry in holding]
    outputs = [
        equation(Symbol(name), value)
        for name, value in reduced.outputs.items()
        if str(value) != name and name not in model.symbols
    ]
    remaining = (substitute(formula, values) for formula in (*reduced.equations.values(), *outputs))
    causes = _joined([(equation(symmetry.parameter, symmetry.value),) for symmetry in holding], " and ")
    reason = ("With ", *causes, ", zero solves an unknown's own equation whatever the others are.")
    return Step("symmetry", "Exact zeros", (*zeros, *remaining), reason, ("The root is unique.",), is_long)


def _abbreviated(steps: list[Step]) -> tuple[Step, ...]:
    """The steps, with names for the large parts of the long ones' formulas."""
    formulas = [formula for step in steps for formula in step.formulas]
    names = Abbreviations(symbol.name for formula in formulas for symbol in formula.free_symbols)
    abbreviated = []
    for step in steps:
        if step.is_long:
            step = replace(step, formulas=names.applied(step.formulas))
        abbreviated.append(step)
    return tuple(abbreviated)


def _joined(phrases: list[Prose], separator: str) -> Prose:
    joined: Prose = ()
    for phrase in phrases:
        if joined:
            joined += (separator,)
        joined += phrase
    return joined


def provisos(model: Model, values: Mapping[Symbol, Expr], asked: Model | None = None) -> Prose:
    """The assumptions behind the equations and phases, as a list that can follow the word "for". It may be empty.

    The list first excludes the endpoints at which the model needs another derivation (`ends.pending`), as in "for λ ≠
    0". The conditions on the signs of formulas follow. If `model.doubt` says that phases may be missing, the list
    assumes that a root exists. A model with no finite problem behind it (`experiment`) states its unknowns' domains
    too.

    `asked` is the model that the user asked about, if `model` is a system that stands in for it. If `model` has no
    endpoints of its own, those of `asked` are excluded.
    """
    return _joined(list_provisos(model, values, asked), ", ")


def list_provisos(model: Model, values: Mapping[Symbol, Expr], asked: Model | None = None) -> list[Prose]:
    """Each of the `provisos` as a phrase of its own."""
    ends = model.ends
    if ends is None and asked is not None:
        ends = asked.ends
    pending = {} if ends is None else ends.pending
    tests: list[Prose] = []
    for parameter in model.parameters:
        if parameter.symbol not in values:
            tests += [(sp.Ne(parameter.symbol, end, evaluate=False),) for end in pending.get(parameter.name, ())]
    tests += [(condition.stated(),) for condition in open_conditions(model, values)]
    if model.doubt:
        tests.append(("values at which the equations have a root, since other phases may exist",))
    if model.experiment is None and model.unknowns:
        tests += [(u.symbol, " in ", u.domain) for u in model.unknowns if u.domain != sp.Interval(-sp.oo, sp.oo)]
        # A requirement is a formula that must be positive at the root, such as a second-order condition.
        if any(requirement.has(*(u.symbol for u in model.unknowns)) for requirement in model.requirements):
            tests.append(("a root whose curvature makes it a local optimum",))
    # A handover with a `margin` is to a fit that interpolates, and applies wherever that formula is positive.
    if any(handover.margin is not None for handover in model.handovers):
        tests.append(("a fit that does not interpolate, at a root with positive multipliers",))
    return tests


def told_apart(model: Model) -> dict[Symbol, Symbol]:
    """New names for the derivation's symbols that clash with the user's own names. Each gets a tilde.

    If the user has declared M, then the derivation's M′ is renamed as well as its M.
    """
    declared = {name for name, symbol in model.symbols.items() if isinstance(symbol, Declared)}
    typed_outputs = {name for name, _ in model.typed.formulas if name in model.outputs}
    shown = set()
    for step in model.steps:
        for part in (*step.formulas, *step.reason, *step.assumption):
            if not isinstance(part, str):
                shown |= part.atoms(Symbol)

    def clashes(symbol: Symbol) -> bool:
        # The user's own symbols are of a subclass, and an output is shown as a symbol with no assumptions.
        is_an_output = symbol.is_real is None and symbol.name in model.outputs
        if type(symbol) is not Symbol or is_an_output:
            return False
        letter = latex_name(symbol.name)
        if letter.endswith("'"):
            return letter.rstrip("'") in declared | typed_outputs
        return symbol.name in declared

    return {symbol: Symbol(f"{symbol.name}_tilde", **symbol.assumptions0) for symbol in filter(clashes, shown)}


def _renamed(step: Step, names: Mapping[Symbol, Symbol]) -> Step:
    def renamed(parts: Prose) -> Prose:
        return tuple(part if isinstance(part, str) else substitute(part, names) for part in parts)

    formulas = renamed(step.formulas)
    return replace(step, formulas=formulas, reason=renamed(step.reason), assumption=renamed(step.assumption))


def _at(formula: Basic, values: Mapping[Symbol, Expr]) -> Basic:
    """The formula with the values put in, or unchanged if it is singular there."""
    result = substitute(formula, values)
    return formula if result.has(sp.zoo, sp.nan) else result
