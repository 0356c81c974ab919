"""How a caller gives the phases a shorter form of a boundary that they could also derive themselves."""

from derive.limits.phases.findings import Finding
from derive.limits.potential import Potential
from derive.model import Model


class Shortcuts:
    """Shorter forms of some phase boundaries. This base class knows none, so every boundary is the general one."""

    def separability(self, potential: Potential) -> Model | None:
        """The model of `delta_star`, up to which unconstrained weights separate the classes; None if not known.

        The threshold is in samples for each feature that varies.
        """
        return None

    def collapse(self, model: Model, potential: Potential) -> tuple[Model, Finding] | None:
        """The estimator's model in coordinates that suit its collapse, and that collapse; None if not known."""
        return None
