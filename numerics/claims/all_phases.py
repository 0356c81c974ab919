"""A model's phases as one flat list, for a proof that no boundary along a line has been missed.

In some regions another system of equations takes over from a model's own (a *handover*), and may have phases of its
own. The LASSO at `lambda=0+` is least squares for δ > 1. Below that it is basis pursuit, which either interpolates or
recovers the signal. `with_all_phases` writes each such region as a phase of the model itself, whose condition joins
those that lead to it: here δ ≤ 1 and δ > δ_r. A region that is marked out by a *margin*, a formula in the other
system's root, gets that margin as a boundary.

The result has no outputs. Of a region that another system answers, it keeps only the name and the condition.
"""

from dataclasses import dataclass, field, replace
from functools import lru_cache

import sympy as sp
from sympy import Basic, Symbol

from derive.model import Handover, Model, Phase, PhaseKind
from derive.model.rewriting import MARGIN, margin_model

REGULAR = Phase("regular", PhaseKind.EQUATIONS, sp.true, "")
"""What the equations' phase is called in a model that lists none."""


@lru_cache(maxsize=16)
def with_all_phases(model: Model, vanishing: str) -> Model:
    """A model that lists the handovers' regions among its phases. `vanishing` names any parameter that is at `0+`."""
    if not (model.handovers or vanishing):
        return model
    limit = f" at {vanishing} = 0+" if vanishing else ""
    flat = _Flattening({variable.name for variable in model.parameters + model.unknowns})
    flat.add(model, sp.true, is_own=True)
    return replace(
        model,
        name=f"{model.name} (its phases{limit})",
        outputs={},
        phases=tuple(flat.phases),
        boundaries=flat.boundaries,
        handovers=(),
        across=None,
    )


@dataclass
class _Flattening:
    """The phases and the boundaries so far. A boundary is renamed if another system has used its name."""

    taken: set[str]
    phases: list[Phase] = field(default_factory=list)
    boundaries: dict[str, Model] = field(default_factory=dict)

    def add(self, system: Model, within: Basic, is_own: bool) -> None:
        """Add the phases of a system that gives the answer where a condition holds."""
        symbols = {name: self._boundary(boundary, name) for name, boundary in system.boundaries.items()}
        for phase in system.phases or (REGULAR,):
            renamed = {each: symbols[each.name] for each in phase.condition.free_symbols if each.name in symbols}
            condition = sp.And(within, phase.condition.xreplace(renamed))
            handover = system.handover_in(phase)
            if handover is not None and handover.system is not None:
                self.add(handover.system, condition, is_own=False)
                continue
            if phase.kind is PhaseKind.EQUATIONS:
                condition = self._outside_the_margins(system, condition)
            is_kept = phase.kind is PhaseKind.NO_SOLUTION or (is_own and phase.kind is PhaseKind.EQUATIONS)
            self._phase(phase.name, phase.kind if is_kept else PhaseKind.CLOSED_FORM, condition)

    def _outside_the_margins(self, system: Model, within: Basic) -> Basic:
        """Add the region of each handover that has a margin, and give the condition for what is left."""
        for handover in system.handovers:
            if handover.margin is None or handover.system is None:
                continue
            margin = self._boundary(_margin_everywhere(handover), MARGIN)
            self._phase((handover.system.main_phase or REGULAR).name, PhaseKind.CLOSED_FORM, sp.And(within, margin > 0))
            within = sp.And(within, margin <= 0)
        return within

    def _phase(self, name: str, kind: PhaseKind, condition: Basic) -> None:
        if condition is not sp.false:
            self.phases.append(Phase(name, kind, condition, ""))

    def _boundary(self, boundary: Model, output: str) -> Symbol:
        """Add one output of a model as a boundary, under a name that is still free."""
        name = output.replace(" ", "_")
        while name in self.taken:
            name += "_"
        self.taken.add(name)
        phases = tuple(
            replace(phase, outputs={name: phase.outputs[output]}) if phase.kind is PhaseKind.CLOSED_FORM else phase
            for phase in boundary.phases
        )
        self.boundaries[name] = replace(boundary, outputs={name: boundary.outputs[output]}, phases=phases)
        return Symbol(name, extended_real=True)


def _margin_everywhere(handover: Handover) -> Model:
    """The model of a handover's margin, which is -inf where the other system has no solution."""
    model = margin_model(handover)
    phases = tuple(
        replace(phase, kind=PhaseKind.CLOSED_FORM, outputs={MARGIN: -sp.oo})
        if phase.kind is PhaseKind.NO_SOLUTION
        else phase
        for phase in model.phases
    )
    return replace(model, phases=phases)
