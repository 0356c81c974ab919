"""A hook by which known, simpler equations for two phase boundaries replace those that would be derived in general.

An estimator minimises a sum of losses plus a penalty, and is studied as its samples and features grow in proportion. A
phase boundary is the number of samples per feature at which its behaviour changes. The boundary is stated as a `Model`:
a small system of equations whose output is that threshold. This folder derives such systems from the estimator's
`Potential`, which holds its loss, penalty and law of the data, and the scalar function whose stationary point gives the
limit.

For support vector machines, `derive.svm` knows two boundaries with fewer unknowns, which makes them easier to read and
to solve: where the two classes stop being linearly separable, and where the fitted weights collapse to exactly zero.
This folder does not import `derive.svm`, so the caller passes them in as a subclass of `Shortcuts`.
"""

from derive.limits.phases.findings import ExactPhase
from derive.limits.potential import Potential
from derive.model import Model


class Shortcuts:
    """Shorter forms of some phase boundaries. This base class knows none, so each is derived the long way."""

    def separability(self, potential: Potential) -> Model | None:
        """The model of `delta_star`, up to which unconstrained weights separate the classes; None if not known.

        The threshold is the number of samples per feature, counting only the features whose variance is not 0.
        """
        return None

    def collapse(self, model: Model, potential: Potential) -> tuple[Model, ExactPhase] | None:
        """The phase in which the weights are exactly zero, with the model to use beside it; None if not known.

        The given `model` has the estimator's fixed-point equations, which hold outside that phase. The one that is
        returned has the same equations, with the unknowns rescaled so that they stay finite as the weights vanish.
        """
        return None
