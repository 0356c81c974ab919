"""Two proxes of a block of any size: that of a smooth loss, and that of a ridge penalty."""

from dataclasses import dataclass

from sympy import Expr

from derive.calculus.matrices import IDENTITY, outer_square, rewritten
from derive.denoisers.denoiser import Argument, Proximal, Side


@dataclass(frozen=True, kw_only=True)
class SmoothLoss(Proximal):
    """The prox z of a loss that has the gradient -`force` and the Hessian `bend` at z."""

    force: Expr
    bend: Expr

    is_block: bool = True

    def averaged(self, body: Expr, at: Argument) -> Expr:
        """The prox solves x = z - S·force, so its Jacobian in x is the inverse of I + S·bend."""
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

    side: Side = Side.WEIGHTS
    is_block: bool = True

    def resolvent(self, at: Argument) -> Expr:
        """The matrix that takes the input to the estimate."""
        return (self.strength * IDENTITY + at.scale) ** -1

    def averaged(self, body: Expr, at: Argument) -> Expr:
        """The body is linear in the response, in the estimate w, or in w·wᵀ."""
        estimate = self.quantities.estimate
        resolvent = self.resolvent(at)
        square = resolvent * (outer_square(at.mean) + at.variance) * resolvent
        body = body.subs(outer_square(estimate), square)
        if sum(factor.has(estimate) for factor in body.as_ordered_factors()) > 1:
            raise NotImplementedError(f"the mean of {body} through a ridge penalty")
        body = rewritten(body, {estimate: resolvent * at.mean, self.quantities.response: resolvent})
        return body.subs(outer_square(self.signal), self.gram)
