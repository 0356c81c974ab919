"""The potential whose stationary point gives a model's fixed-point equations, and those equations by differentiation.

Convex estimators, Bayes-optimal estimators and classifiers of K classes all have a potential of one form:

    δ·E M(a sample's argument) + E F(a feature's argument) + the design's coupling

δ is the number of samples per feature. M and F are the envelopes of two denoisers, one for the samples and one for the
weights. A denoiser is a prox, whose envelope is Moreau's, or a posterior mean, whose envelope is minus a log-partition
function. Each argument is a normal variable and a scale, which the design (the law of the matrix of features) writes in
the unknowns: the overlaps m, q and V, and their multipliers m̂, q̂ and V̂. The coupling is bilinear in the unknowns, so
the derivative in one unknown gives an explicit update for another, its partner. For example, the coupling has the term
m̂·m and a feature's argument has the mean m̂·signal, so the derivative in m̂ gives m = E[w·signal] for the weight w.

An estimator has two proxes, and a Bayes model two posterior means. For K classes the unknowns are K×K matrices. There a
sample of class k has the unit vector e_k as its label, and a feature has the K classes' means as its signal μ, with
E μμᵀ = Γ:

>>> from derive.calculus.matrices import matrix, symmetric_matrix
>>> from derive.denoisers.blocks import Ridge, SmoothLoss
>>> from derive.designs.gaussian import GaussianDesign
>>> from derive.problems.symbols import Lambda, delta, sigma
>>> label, bias, signal, force = map(matrix, ("e_k", "bias", "mu", "g"))
>>> design = GaussianDesign.of_matrices(Lambda)
>>> loss = SmoothLoss(force=force, bend=symmetric_matrix("L"))
>>> ridge = Ridge(strength=Symbol("lambda", positive=True), signal=signal, gram=symmetric_matrix("Gamma"))
>>> scores = design.sample_argument(design.m * label + bias, sigma**2)
>>> energy = FreeEnergy(
...     design,
...     samples=PotentialTerm(loss, scores, {label, force, loss.bend}, delta),
...     weights=PotentialTerm(ridge, design.weight_argument(signal), {signal, Lambda}),
... )
>>> energy.equations()[design.m]
E[w*mu']
>>> energy.worked_out(energy.equations()[design.m])
E[(Lambda*V_hat + lambda*I)**(-1)]*m_hat*Gamma
>>> energy.worked_out(energy.equations()[design.m_hat])
delta*E[g*e_k']
>>> energy.worked_out(energy.derivative(bias))
-delta*E[g]

A mean that is left over the weights is over the covariance's eigenvalue Λ alone. With `GaussianDesign.of_matrices()`, Λ
is 1 and none is left.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import takewhile

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.matrices import MatrixOperator, pulled_back
from derive.denoisers.denoiser import Argument, Denoiser, DenoiserSide
from derive.designs.design import Design
from derive.problems.notation import SampleMean, WeightMean, split_off


class MatrixSampleMean(MatrixOperator, text=SampleMean.text, latex=SampleMean.latex):
    """The mean of a vector or a matrix over the training samples."""


class MatrixWeightMean(MatrixOperator, text=WeightMean.text, latex=WeightMean.latex):
    """The mean of a vector or a matrix over the features."""


@dataclass(frozen=True)
class PotentialTerm:
    """The samples' or the weights' term of the potential: `count` times the mean of an envelope.

    Attributes:
        denoiser: The denoiser whose envelope is averaged.
        argument: Where the envelope is taken.
        drawn: The symbols that change from sample to sample, or from feature to feature, besides the denoiser's own.
        count: How many such terms there are per feature: δ for the samples, and 1 for the weights.
    """

    denoiser: Denoiser
    argument: Argument
    drawn: Collection[Symbol]
    count: Expr = sp.S.One

    @property
    def operator(self) -> type[Expr]:
        """The class that stands for an unevaluated mean over this side."""
        if self.denoiser.side is DenoiserSide.SAMPLES:
            return MatrixSampleMean if self.denoiser.is_block else SampleMean
        return MatrixWeightMean if self.denoiser.is_block else WeightMean

    def derivative(self, direction: Symbol, factor: Expr) -> Expr:
        """This term's gradient in the symbol `direction`, times a scalar `factor`."""
        body = factor * self.denoiser.envelope_derivative(self.argument, direction)
        return self.count * self.mean(sp.expand(body))

    def mean(self, body: Expr) -> Expr:
        """The mean of each term of the body, with the factors that are not random outside it."""
        return sp.Add(*(self._mean_of_product(term) for term in sp.Add.make_args(body)))

    def _mean_of_product(self, product: Expr) -> Expr:
        """The mean of one product. Matrices do not commute, so only fixed ones at either end can leave the mean."""
        random = (*self.denoiser.random, *self.drawn)

        def is_fixed(factor: Expr) -> bool:
            return not factor.has(*random)

        if is_fixed(product):
            return product
        numbers, matrices = product.args_cnc()
        before = list(takewhile(is_fixed, matrices))
        rest = matrices[len(before) :]
        after = list(takewhile(is_fixed, reversed(rest)))[::-1]
        inside = rest[: len(rest) - len(after)]
        constant, varying = sp.Mul(*numbers).as_independent(*random, as_Add=False)
        return sp.Mul(constant, *before, self.operator(sp.Mul(varying, *inside)), *after)

    def worked_out(self, formula: Expr) -> Expr:
        """The formula, with each mean over this side taken through the denoiser."""
        bodies = {mean: self.denoiser.averaged(mean.args[0], self.argument) for mean in formula.atoms(self.operator)}
        return formula.xreplace({mean: self.mean(body) for mean, body in bodies.items()})


@dataclass(frozen=True)
class FreeEnergy:
    """The potential of a design between a denoiser of the samples and one of the weights."""

    design: Design
    samples: PotentialTerm
    weights: PotentialTerm

    def __post_init__(self) -> None:
        if self.samples.denoiser.temperature != self.weights.denoiser.temperature:
            raise ValueError("the two denoisers must both be proxes, or both posterior means")

    @property
    def coupling(self) -> Expr:
        """The terms of the potential that are not means."""
        return self.design.coupling(self.samples.denoiser.temperature)

    def derivative(self, direction: Symbol) -> Expr:
        """The potential's gradient in an overlap, a multiplier or the intercept."""
        return self._of_means(direction, sp.S.One) + pulled_back(sp.S.One, self.coupling, direction)

    def update(self, unknown: Symbol) -> Expr:
        """What an overlap or a multiplier equals where the gradient in its partner vanishes, as a sum of means."""
        direction = self.design.partners[unknown]
        # The coupling's gradient is rest + weight·unknown. Any other unknown in the rest is replaced by its update.
        rest, weight = split_off(pulled_back(sp.S.One, self.coupling, direction), unknown)
        others = {other: self.update(other) for other in rest.free_symbols & self.design.partners.keys()}
        update = self._of_means(direction, -1 / weight) - rest.xreplace(others) / weight
        return sp.expand_mul(update) if others else update

    def equations(self) -> dict[Symbol, Expr]:
        """The stationary point: each overlap and multiplier, with what it equals."""
        return {unknown: self.update(unknown) for unknown in self.design.partners}

    def worked_out(self, formula: Expr) -> Expr:
        """The formula, with its means taken through the two denoisers."""
        return self.weights.worked_out(self.samples.worked_out(formula))

    def _of_means(self, direction: Symbol, factor: Expr) -> Expr:
        """The gradient of the two terms that are means, times a scalar `factor`."""
        return self.samples.derivative(direction, factor) + self.weights.derivative(direction, factor)
