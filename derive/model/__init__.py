"""`Model`, the one type that passes from the exact mathematics to the numbers, and the types that it is made of."""

from derive.model.background import FiniteProblem, Origin, Typed
from derive.model.equations import equation, substitute
from derive.model.model import ClosedEnds, Crossing, Handover, HasCrossings, Model, ModelSource
from derive.model.named import Named
from derive.model.phase import Phase, PhaseKind
from derive.model.solving import Continuation, OutputMethod, Scope, Symmetry
from derive.model.steps import LazySteps, Prose, Step
from derive.model.variables import Variable

__all__ = [
    "ClosedEnds",
    "Continuation",
    "Crossing",
    "FiniteProblem",
    "Handover",
    "HasCrossings",
    "LazySteps",
    "Model",
    "ModelSource",
    "Named",
    "Origin",
    "OutputMethod",
    "Phase",
    "PhaseKind",
    "Prose",
    "Scope",
    "Step",
    "Symmetry",
    "Typed",
    "Variable",
    "equation",
    "substitute",
]
