"""The interface of a design: the law of the matrix of features, as it enters a model's potential.

The potential is the scalar function whose stationary point describes an estimator's fit, as the samples and the
features grow in proportion. In that limit the samples and the weights interact only through a few unknowns: the
overlaps, and their Lagrange multipliers. Overlaps summarise the fitted weights, as their inner product m with the true
weights does.

Each sample and each weight then solves a scalar problem of its own: to minimise the loss, or the penalty, plus a
quadratic that a normal input sets. The minimiser is the *denoiser* (a prox), and the least value is the *envelope*. For
a Bayes estimator they are a posterior mean and minus the logarithm of its normalising constant. An `Argument` has the
input's mean and variance, and the quadratic's scale. The potential is

    δ·E (the samples' envelope) + E (the weights' envelope) + coupling

for δ samples per feature. A design names the unknowns, and writes the two arguments and the coupling in them. That is
all that depends on the matrix, so `derive.limits.free_energy` can differentiate the sum for any design, to get the
fixed-point equations.
"""

from abc import ABC, abstractmethod

from sympy import Expr, Symbol

from derive.denoisers.denoiser import Argument


class Design(ABC):
    """A law of the matrix of features, as it enters the potential."""

    @property
    @abstractmethod
    def partners(self) -> dict[Symbol, Symbol]:
        """Maps each unknown to its partner: the potential's derivative in the partner gives the unknown's equation."""

    @abstractmethod
    def coupling(self, temperature: int) -> Expr:
        """The terms of the potential that are not means. Their gradient in each unknown is linear in its partner.

        The `temperature` is 0 for proxes and 1 for posterior means.
        """

    @abstractmethod
    def sample_argument(self, mean: Expr, level: Expr, explained: Expr) -> Argument:
        """The argument of a sample's denoiser. A score is a linear predictor, under the fitted or the true weights.

        Args:
            mean: The part of the sample's scores that its label, its true score and the intercept fix.
            level: The square of the factor in front of the matrix, such as σ² for a mixture with the noise σ.
            explained: The part of the scores' variance that is already in `mean`, before that factor. It is m²/ρ₀ if
                `mean` follows a true score of the variance ρ₀, whose covariance with the fitted score is m.
        """

    @abstractmethod
    def weight_argument(self, signal: Expr) -> Argument:
        """The argument of the denoiser of a feature's weights w, where the overlap m is the mean of w·signalᵀ."""
