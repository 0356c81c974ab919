"""The interface by which a caller gives the phases a shorter form of a boundary that they could also derive themselves.

A phase boundary is a `Model` whose output is a threshold in samples per feature. `derive.svm` knows two of them with
fewer unknowns than this folder's own derivation gives: where the classes stop being separable, and where the weights
collapse to zero. This folder does not import `derive.svm`, so the caller passes them in as a subclass of `Shortcuts`.
"""

from derive.limits.phases.findings import ExactPhase
from derive.limits.potential import Potential
from derive.model import Model


class Shortcuts:
    """Shorter forms of some phase boundaries. This base class knows none, so each is derived the long way."""

    def separability(self, potential: Potential) -> Model | None:
        """The model of `delta_star`, up to which unconstrained weights separate the classes; None if not known.

        The threshold is in samples for each feature that varies.
        """
        return None

    def collapse(self, model: Model, potential: Potential) -> tuple[Model, ExactPhase] | None:
        """The phase in which the weights are exactly zero, with the model to use beside it; None if not known.

        That model is the given one, with its unknowns rescaled so that they stay finite as the weights vanish.
        """
        return None
