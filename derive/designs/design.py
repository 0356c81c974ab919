"""What a design must say: its overlaps, what each side's denoiser sees, and its own term of the potential."""

from abc import ABC, abstractmethod

from sympy import Expr, Symbol

from derive.denoisers.denoiser import Argument


class Design(ABC):
    """A law of the matrix of features, as it enters the potential."""

    @property
    @abstractmethod
    def partners(self) -> dict[Symbol, Symbol]:
        """Each overlap and multiplier, with the one in which the potential is differentiated to give its equation."""

    @abstractmethod
    def coupling(self, temperature: int) -> Expr:
        """The terms of the potential that are no mean. Their gradient in each unknown is linear in its partner."""

    @abstractmethod
    def sample_argument(self, mean: Expr, level: Expr, explained: Expr) -> Argument:
        """What the denoiser of a sample sees.

        Args:
            mean: The part of the sample's scores that its label, its true score and the intercept fix.
            level: The square of the factor in front of the matrix.
            explained: The part of the scores' variance that `mean` already holds, before that factor.
        """

    @abstractmethod
    def weight_argument(self, signal: Expr) -> Argument:
        """What the denoiser of a feature's weights w sees, where the overlap m is the mean of w·signalᵀ."""
