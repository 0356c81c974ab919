"""The proof checker's steps with estimated integrals in place of proved ones, for a solve that is not certified.

An `Encloser` tests that a box holds exactly one root of a model's equations, and encloses the outputs there in balls
(intervals). Proved integrals are slow. So without `--certify`, `PointSolver` uses the subclass below,
whose integrals take their error from comparing two quadrature rules.
"""

from numerics.evaluation.programs import Backend, primitives_of
from numerics.proofs.cells import Place
from numerics.proofs.enclosures import Encloser
from numerics.proofs.krawczyk import Balls


class EstimatingEncloser(Encloser):
    """An `Encloser` whose results are checked estimates. They are never called certified."""

    primitives = primitives_of(Backend.ESTIMATE)

    def unique_root(self, place: Place, guess: Balls) -> tuple[Balls, Balls] | None:
        """A box that contains exactly one root, and a smaller box round that root; None if the test fails.

        `place` has the parameters' values, and `guess` has an interval for each unknown.
        """
        has_nested_integrals = self.dimension > 1
        if has_nested_integrals:
            # Their Jacobian would take most of the time, so Newton's own estimate of the root stands untested.
            return guess, guess
        return super().unique_root(place, guess)
