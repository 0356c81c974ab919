"""The equations carried through the collapse, so that a range of parameters can be enclosed across it.

With the norm of the weights factored out of every unknown, the equations are smooth at norm 0, but for tails that
vanish faster than any power. Without those tails they go on to a negative norm. There they are the optimality
conditions of the slope at zero weights, and say that it is not negative: the phase is the collapsed one.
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
_e = Symbol("scaled_bias", real=True)

# The power of the norm that each unknown is proportional to.
_ORDERS = {s.m: 1, s.V: 1, s.V_hat: -1}


@dataclass(frozen=True)
class AcrossCollapse:
    """Derived when first needed. `norm` is a power of an unknown, and `deviation` is the margin's over it."""

    model: Model
    kink: Expr
    norm: Expr
    deviation: Expr

    @cached_property
    def crossings(self) -> tuple[Crossing, ...]:
        """One for each label that the majority can have."""
        return tuple(self._crossing(side) for side in (1, -1))

    def _crossing(self, side: int) -> Crossing:
        model = self.model
        fading: dict[FadingTail, Symbol] = {}
        size, power = self.norm.as_base_exp()
        orders = _ORDERS | {size: int(1 / power)}
        rescaling = {unknown: _norm**order * (1 if unknown == size else unknown) for unknown, order in orders.items()}
        rescaling[s.bias] = side * (self.kink + self.deviation * _norm * _e)

        def named_tail(order: int, far: Expr) -> Expr:
            tail = FadingTail(order, sp.expand(far * _norm).xreplace({_norm: _signed_norm}))
            return fading.setdefault(tail, Symbol(f"tail{len(fading)}", real=True))

        def carried(formula: Expr, order: int = 0) -> Expr:
            formula = split_far_moments(formula.xreplace(rescaling) / _norm**order, _norm, named_tail)
            return around_calls(_without_poles, formula).xreplace({_norm: _signed_norm})

        equations = {}
        for name, stated in model.equations.items():
            order = orders.get(stated.lhs, 0)
            equations[name] = equation(carried(stated.lhs, order), carried(stated.rhs, order))
        renamed = {size: Variable(_signed_norm, REAL), s.bias: Variable(_e, REAL)}
        unknowns = tuple(
            renamed.get(unknown.symbol, Variable(unknown.symbol, POSITIVE if unknown.symbol == s.V else unknown.domain))
            for unknown in model.unknowns
        )
        outputs = {name: carried(formula) for name, formula in model.outputs.items()}
        smooth = Model(model.name, model.title, model.parameters, unknowns, equations, outputs, explicit=model.explicit)
        smooth = replace(smooth, means={name: carried(mean) for name, mean in model.means.items()})
        return Crossing(smooth, _signed_norm, tuple((symbol, tail) for tail, symbol in fading.items()))


def _without_poles(formula: Expr) -> Expr:
    """Multiplied out only as far as it takes to be finite at norm 0."""
    if not formula.xreplace({_norm: sp.S.Zero}).has(sp.nan, sp.zoo):
        return formula
    expanded = sp.expand(formula)
    return (
        sp.factor(formula) if expanded.xreplace({_norm: sp.S.Zero}).has(sp.nan, sp.zoo) else sp.factor_terms(expanded)
    )
