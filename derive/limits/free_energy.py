"""The potential whose stationary point gives a model's fixed-point equations, and those equations by differentiation.

A model here describes weights that are fitted to random data, in the limit where the samples and the features grow in
proportion. Its errors are then functions of a few unknowns, which make a scalar function, the *potential* or free
energy, stationary. Convex estimators, Bayes-optimal estimators and classifiers of K classes all have a potential of one
form, so one differentiation serves them all:

    δ·E M(a sample's argument) + E F(a feature's argument) + the design's coupling

δ is the number of samples per feature. A *denoiser* maps a noisy input to an estimate, and there is one for a sample's
score (from the loss or the likelihood) and one for a weight (from the penalty or the prior). It is a proximal map
(prox) or a posterior mean. M and F are the two denoisers' *envelopes*: the Moreau envelope for a prox, and minus the
log-partition function for a posterior mean. An *argument* is the normal input of an envelope, with its scale, such as
the prox's step. The *design*, which is the law of the matrix of features, writes the arguments in the unknowns:

- the *overlaps* m = E[w·signal] and q = E[Λw²], where w is a fitted weight, the signal is its feature's true weight or
  class mean, and Λ is its feature's eigenvalue of the covariance;
- V, the scale of the samples' envelope, which is counted among the overlaps;
- their Lagrange multipliers m̂, q̂ and V̂.

The *coupling* is the part of the potential that is no mean. It is bilinear in the unknowns, so the derivative in one
unknown gives an explicit update for another, its *partner*. For example, the coupling has the term m̂·m and a feature's
argument has the mean m̂·signal, so the derivative in m̂ gives m = E[w·signal].

A convex estimator has two proxes, and a Bayes model two posterior means. For K classes the unknowns are K×K matrices.
There a sample of class k has the unit vector e_k as its label, and a feature has the K classes' means as its signal μ,
with E μμᵀ = Γ. Below, g (`force`) is minus the gradient of the loss, L (`bend`) is its Hessian, and `bias` is the
intercept:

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
        """The class for an unevaluated mean over the samples or the features. A "block" denoiser acts on vectors."""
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
        """The formula, with each of this term's means evaluated as far as its denoiser has formulas for it."""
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
        # `pulled_back(1, f, x)` is the gradient of f in x, which may be a matrix.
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
