"""A denoiser, its envelope, and the envelope's derivatives.

In the high-dimensional limit, each sample's score and each weight is found from a noisy input x by a map of its own,
called a denoiser. For a convex estimator that map is a prox, which minimises a function f (the loss or the penalty)
plus a quadratic with the scale S. Its envelope is the least value:

    on the samples' side    M(x; S) = min over z of f(z) + (z - x)ᵀS⁻¹(z - x)/2
    on the weights' side    F(x; S) = min over w of f(w) + wᵀSw/2 - xᵀw

A posterior mean has exp(-f) as its likelihood or prior, and -log ∫ exp(-…) in place of the minimum. The two differ only
in their `temperature`, which is 0 for a prox and 1 for a posterior mean.

The limit of an estimator is the stationary point of a scalar function of a few unknowns, the potential, whose main
terms are E M and E F at normal inputs x. The unknowns set the mean and the variance of x, and S. So the fixed-point
equations come from the derivatives of a mean envelope. This module gives those once, for every f, in terms of symbols
for the envelope's gradient g and Hessian h in x. For one normal number x on the samples' side, and any unknown θ,

    d/dθ E M = E[g·d(mean)/dθ + h/2·d(variance)/dθ + (temperature·h - g²)/2·dS/dθ]

On the weights' side the last term has the other sign. `pulled_back` forms each such product by the chain rule, for
matrices as well as numbers. A loss may also depend on the weights' norm, which adds a term with `NORM_SLOPE`, the
envelope's derivative in that norm.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar, NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import CURVATURE, GAIN, NORM_SLOPE, SLOPE
from derive.calculus.matrices import matrix, outer_square, pulled_back, symmetric_matrix


class DenoiserSide(Enum):
    """A denoiser acts on the scores of a sample, or on the weights of a feature."""

    SAMPLES = auto()
    WEIGHTS = auto()


class Argument(NamedTuple):
    """Where an envelope is taken: at a normal x with this `mean` and `variance`, and with the `scale` S.

    The mean may itself be random, through a label or a true weight. The function f may depend on the weights' `norm`.
    """

    mean: Expr
    variance: Expr
    scale: Expr
    norm: Expr = sp.S.Zero


class Quantities(NamedTuple):
    """The symbols for what a denoiser yields at its input x.

    On the samples' side these are the envelope's gradient and Hessian in x. On the weights' side they are the
    estimate and its Jacobian in x, which for a posterior mean is the posterior variance.
    """

    slope: Symbol
    curvature: Symbol
    estimate: Symbol
    response: Symbol


# The symbols where x is one number, and where it is a block: a vector with an entry for each class.
NUMBERS = Quantities(SLOPE, CURVATURE, Symbol("w", real=True), Symbol("weight_response", real=True))
BLOCKS = Quantities(matrix(SLOPE.name), symmetric_matrix(CURVATURE.name), matrix("w"), symmetric_matrix("chi"))


@dataclass(frozen=True, kw_only=True)
class Denoiser:
    """What all denoisers share: the derivatives of the envelope.

    Attributes:
        side: Whether the denoiser acts on a sample's scores or on a feature's weights.
        is_block: Whether x is a vector of any length and S a symmetric matrix. Otherwise both are numbers.
        temperature: 0 for a prox, and 1 for a posterior mean.
    """

    side: DenoiserSide = DenoiserSide.SAMPLES
    is_block: bool = False

    temperature: ClassVar[int]

    @property
    def quantities(self) -> Quantities:
        return BLOCKS if self.is_block else NUMBERS

    @property
    def random(self) -> set[Symbol]:
        """The symbols that change with the input x."""
        return {*self.quantities, GAIN, NORM_SLOPE}

    def gradient(self) -> Expr:
        """The envelope's gradient in x."""
        return self.quantities.slope if self.side is DenoiserSide.SAMPLES else -self.quantities.estimate

    def hessian(self, at: Argument) -> Expr:
        """The envelope's Hessian in x."""
        return self.quantities.curvature if self.side is DenoiserSide.SAMPLES else -self.quantities.response

    def scale_gradient(self, at: Argument) -> Expr:
        """The envelope's gradient in S: the Hamilton-Jacobi equation for a prox, and the heat equation otherwise."""
        rate = (self.temperature * self.hessian(at) - outer_square(self.gradient())) / 2
        return rate if self.side is DenoiserSide.SAMPLES else -rate

    def envelope_derivative(self, at: Argument, direction: Symbol) -> Expr:
        """The formula whose mean is the derivative of the mean envelope in the symbol `direction`.

        By Stein's identity, the gradient in the variance is half the Hessian in x.
        """
        return (
            pulled_back(self.gradient(), at.mean, direction)
            + pulled_back(self.hessian(at) / 2, at.variance, direction)
            + pulled_back(self.scale_gradient(at), at.scale, direction)
            + pulled_back(NORM_SLOPE, at.norm, direction)
        )

    def averaged(self, body: Expr, at: Argument) -> Expr:
        """A formula with the same mean as `body`, in which the `quantities` are worked out as far as they can be."""
        return body


@dataclass(frozen=True, kw_only=True)
class Proximal(Denoiser):
    """The prox of a convex function."""

    temperature: ClassVar[int] = 0

    def hessian(self, at: Argument) -> Expr:
        """The envelope's Hessian in x.

        A single weight is the penalty's prox with the step 1/S at x/S. `GAIN` is the symbol for that prox's derivative.
        """
        if self.side is DenoiserSide.WEIGHTS and not self.is_block:
            return -GAIN / at.scale
        return super().hessian(at)


@dataclass(frozen=True, kw_only=True)
class PosteriorMean(Denoiser):
    """The posterior mean under a likelihood or a prior."""

    temperature: ClassVar[int] = 1

    def mean_envelope(self, at: Argument) -> Expr:
        """A formula with the mean of the envelope, where the likelihood or the prior is the true one."""
        raise NotImplementedError
