"""A classifier's equations carried through the collapse of its weights, so that a proof can cover both phases at once.

The equations are those of the classifier's high-dimensional limit on two Gaussian classes. Their unknowns include the
weights' norm r (as q0 = r or q = r²), the weights' inner product m with the class mean, the intercept, the scale V of
the loss's prox, and V̂, the Lagrange multiplier of q. A claim about the limit is proved by enclosing their root in
intervals, over a whole box of parameters.

With enough samples and a weak signal, a hinge-like classifier's weights collapse to exactly zero. At that boundary r
reaches 0, and the other unknowns degenerate with it, so no interval method can enclose a root. The cure is to factor
the right power of r out of each:

    m = r·m′        V = r·V′        V̂ = V̂′/r        intercept = ±(kink + deviation·r·scaled_bias)

In r and the new unknowns the equations are smooth at r = 0, but for Gaussian tails E[max(0, G - d/r)^k], with G
standard normal and d > 0. These vanish faster than any power of r. Each is replaced by a symbol (`FadingTail`), which
the proof checker bounds. The resulting system is called a `Crossing`.

Without those tails the equations go on to a negative r, so that unknown is called `signed_norm`. There they are the
optimality conditions of the cost's slope at zero weights, and say that it is not negative. So the weights have
collapsed exactly if r ≤ 0 at the root.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.tails import split_far_moments
from derive.calculus.tidy import around_calls
from derive.formulas.declared import POSITIVE, REAL
from derive.model import Crossing, FadingTail, Model, Variable, equation
from derive.problems import symbols as s

_norm = sp.Dummy("norm", positive=True)
_signed_norm = Symbol("signed_norm", real=True)
# The intercept's distance from the kink, in deviations of the margin.
_scaled_bias = Symbol("scaled_bias", real=True)

# The power of the norm that each unknown is proportional to.
_ORDERS = {s.m: 1, s.V: 1, s.V_hat: -1}


@dataclass(frozen=True)
class AcrossCollapse:
    """A model's crossings of its collapse boundary, which are derived when they are first needed.

    Attributes:
        model: The estimator's model.
        kink: The margin at which the loss has its kink.
        norm: The weights' norm, as a power of one unknown: q0, or √q.
        deviation: The margin's standard deviation, divided by that norm.
    """

    model: Model
    kink: Expr
    norm: Expr
    deviation: Expr

    @cached_property
    def crossings(self) -> tuple[Crossing, ...]:
        """One crossing for each label that the majority can have."""
        return tuple(self._crossing(side) for side in (1, -1))

    def _crossing(self, side: int) -> Crossing:
        """The crossing for a majority with the label `side`, so that the intercept tends to side·kink."""
        model = self.model
        size, power = self.norm.as_base_exp()
        orders = _ORDERS | {size: int(1 / power)}
        # m′, V′ and V̂′ keep the symbols of m, V and V̂. The unknown `size`, q0 or q, is replaced by a power of r.
        rescaling = {unknown: _norm**order * unknown for unknown, order in orders.items()}
        rescaling[size] = _norm ** orders[size]
        rescaling[s.bias] = side * (self.kink + self.deviation * _norm * _scaled_bias)
        fading: dict[FadingTail, Symbol] = {}

        def named_tail(order: int, far: Expr) -> Expr:
            tail = FadingTail(order, sp.expand(far * _norm).xreplace({_norm: _signed_norm}))
            return fading.setdefault(tail, Symbol(f"tail{len(fading)}", real=True))

        def carried(formula: Expr, order: int = 0) -> Expr:
            """The formula in the rescaled unknowns, divided by the norm to the power `order`."""
            formula = split_far_moments(formula.xreplace(rescaling) / _norm**order, _norm, named_tail)
            return around_calls(_without_poles, formula).xreplace({_norm: _signed_norm})

        equations = {}
        for name, stated in model.equations.items():
            order = orders.get(stated.lhs, 0)
            equations[name] = equation(carried(stated.lhs, order), carried(stated.rhs, order))
        unknowns = tuple(_rescaled(unknown, size) for unknown in model.unknowns)
        outputs = {name: carried(formula) for name, formula in model.outputs.items()}
        smooth = Model(model.name, model.title, model.parameters, unknowns, equations, outputs, explicit=model.explicit)
        smooth = replace(smooth, means={name: carried(mean) for name, mean in model.means.items()})
        return Crossing(smooth, _signed_norm, tuple((symbol, tail) for tail, symbol in fading.items()))


def _rescaled(unknown: Variable, size: Symbol) -> Variable:
    """The variable that replaces an unknown in the crossing. The signed norm replaces `size`, which is q0 or q."""
    if unknown.symbol == size:
        return Variable(_signed_norm, REAL)
    if unknown.symbol == s.bias:
        return Variable(_scaled_bias, REAL)
    if unknown.symbol == s.V:
        return Variable(s.V, POSITIVE)
    return Variable(unknown.symbol, unknown.domain)


def _has_pole(formula: Expr) -> bool:
    return bool(formula.xreplace({_norm: sp.S.Zero}).has(sp.nan, sp.zoo))


def _without_poles(formula: Expr) -> Expr:
    """The formula, multiplied out only as far as it takes to be finite at the norm 0."""
    if not _has_pole(formula):
        return formula
    expanded = sp.expand(formula)
    if _has_pole(expanded):
        return sp.factor(formula)
    return sp.factor_terms(expanded)
