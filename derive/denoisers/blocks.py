"""The two proxes of a classifier with K classes: that of a smooth loss of K scores, and that of a ridge penalty.

With K classes, a sample has a block (a vector) of K scores and a feature has a block of K weights. In the limit of many
samples and features, a training sample's scores are distributed like the loss's prox at a normal vector, and a
feature's weights like the penalty's prox at another. The classifier's fixed-point equations, which `derive.classes`
derives, are means of vectors and matrices that these proxes yield. They start with placeholder symbols (`quantities`),
such as `estimate` for the fitted weights. The method `averaged` of each class here replaces those by formulas that can
be computed.

The prox's argument is a normal vector x with a given mean and variance, and a symmetric matrix S, its scale. For the
loss the prox minimises loss(z) + (z - x)ᵀS⁻¹(z - x)/2, and for the penalty it minimises penalty(w) + wᵀSw/2 - xᵀw. The
least value is called the envelope. `SmoothLoss` and `Ridge` use these formulas:

    loss:    the envelope's gradient is -force, and its Hessian is bend·(I + S·bend)⁻¹
    ridge:   w = R·x and E wwᵀ = R·(mean·meanᵀ + variance)·R, for the resolvent R = (strength·I + S)⁻¹

Here -force and bend are the loss's own gradient and Hessian at the prox.
"""

from dataclasses import dataclass

from sympy import Expr

from derive.calculus.matrices import IDENTITY, outer_square, rewritten
from derive.denoisers.denoiser import Argument, DenoiserSide, Proximal


@dataclass(frozen=True, kw_only=True)
class SmoothLoss(Proximal):
    """The prox z of a twice differentiable loss. At z, the loss has the gradient -`force` and the Hessian `bend`."""

    force: Expr
    bend: Expr

    is_block: bool = True

    def averaged(self, body: Expr, at: Argument) -> Expr:
        """The body, with the envelope's gradient and Hessian written in the loss's own.

        The prox solves x = z - S·force, so its Jacobian in x is the inverse of I + S·bend.
        """
        identity = IDENTITY if self.is_block else 1
        curvature = self.bend * (identity + at.scale * self.bend) ** -1
        return rewritten(body, {self.quantities.slope: -self.force, self.quantities.curvature: curvature})


@dataclass(frozen=True, kw_only=True)
class Ridge(Proximal):
    """The prox of `strength`·‖w‖²/2, which is linear in its input.

    The input's mean is linear in the vector `signal`, and signal·signalᵀ has the mean `gram` at each eigenvalue.
    """

    strength: Expr
    signal: Expr
    gram: Expr

    side: DenoiserSide = DenoiserSide.WEIGHTS
    is_block: bool = True

    def resolvent(self, at: Argument) -> Expr:
        """The matrix that takes the input to the estimate."""
        return (self.strength * IDENTITY + at.scale) ** -1

    def averaged(self, body: Expr, at: Argument) -> Expr:
        """The body, averaged over the normal input and the signal.

        The body must be linear in the estimate w, in w·wᵀ, or in the response, which is the Jacobian of w in the input.
        """
        estimate = self.quantities.estimate
        resolvent = self.resolvent(at)
        square = resolvent * (outer_square(at.mean) + at.variance) * resolvent
        body = body.subs(outer_square(estimate), square)
        if sum(factor.has(estimate) for factor in body.as_ordered_factors()) > 1:
            raise NotImplementedError(f"the mean of {body} through a ridge penalty")
        body = rewritten(body, {estimate: resolvent * at.mean, self.quantities.response: resolvent})
        return body.subs(outer_square(self.signal), self.gram)
