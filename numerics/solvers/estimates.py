"""The checker's steps with estimated integrals in place of proved ones. The result is never called certified."""

from numerics.evaluation.programs import Backend, primitives_of
from numerics.proofs.cells import Place
from numerics.proofs.enclosures import Encloser
from numerics.proofs.krawczyk import Balls


class EstimatingEncloser(Encloser):
    primitives = primitives_of(Backend.ESTIMATE)

    def unique_root(self, place: Place, guess: Balls) -> tuple[Balls, Balls] | None:
        """A Jacobian of nested integrals would take most of the time, so there Newton's own estimate stands."""
        return (guess, guess) if self.dimension > 1 else super().unique_root(place, guess)
