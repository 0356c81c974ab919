"""The potential's stationary point as fixed-point equations, with as few unknowns as algebra allows."""

from dataclasses import dataclass, replace

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import VALUE
from derive.calculus.signs import is_nonnegative, known_sign
from derive.calculus.tidy import compact, tidy
from derive.errors import InputError
from derive.formulas.integral import is_unbounded
from derive.limits.potential import Potential
from derive.limits.symmetries import has_balance
from derive.problems import symbols as s
from derive.problems.notation import SampleMean, WeightMean

TOTAL_LOSS = s.delta * SampleMean(VALUE) / s.L_hat
"""The sum of the losses over p, where the samples' function is the loss times the outer function's slope."""

_HATS = (s.m_hat, s.q_hat, s.V_hat)
_MOST_POLES = 3


@dataclass(frozen=True)
class FixedPoint:
    """Each unknown in `updates` equals its formula, and if the intercept is unknown, `balance` is 0.

    `solved` holds the others, each in terms of those and of the ones before it.
    """

    updates: dict[Symbol, Expr]
    balance: Expr | None
    solved: dict[Symbol, Expr]

    def spell_out(self, formula: Expr) -> Expr:
        for unknown, value in reversed(self.solved.items()):
            formula = formula.xreplace({unknown: value})
        return formula

    def settle(self, unknown: Symbol, value: Expr) -> "FixedPoint":
        """Put in a value that holds for all parameters."""
        updates = {name: update.xreplace({unknown: value}) for name, update in self.updates.items() if name != unknown}
        balance = None if self.balance is None or unknown == s.bias else self.balance.xreplace({unknown: value})
        return FixedPoint(updates, balance, {unknown: value, **self.solved})


def state_equations(potential: Potential) -> FixedPoint:
    """In terms of means that are not yet worked out."""
    updates = potential.free_energy.equations()
    setting = potential.setting
    if setting.has_outer:
        updates[s.L_hat] = setting.outer.diff(s.L).xreplace({s.L: TOTAL_LOSS})
    balance = potential.free_energy.derivative(s.bias) if setting.has_bias else None
    if not potential.is_shared:
        return FixedPoint(updates, balance, {})
    overlaps, variance = {name: updates[name] for name in (s.m, s.q)}, setting.data.variance
    if not any(variance.diff(name).has(*overlaps) for name in overlaps):
        # As one mean, this is a square, and nothing cancels when it is small.
        bodies = {name: mean.args[0] for name, mean in overlaps.items()} | {s.rho0: setting.data.score_square}
        updates[potential.variance] = WeightMean(sp.factor(variance.xreplace(bodies)))
    else:
        updates[potential.variance] = variance.xreplace(overlaps)
    return FixedPoint(updates, balance, {})


def work_out(potential: Potential, stated: FixedPoint) -> FixedPoint:
    """Evaluate the means, then drop the unknowns that are zero, repeat another, or that no equation needs."""
    updates = {unknown: tidy(potential.evaluate(update)) for unknown, update in stated.updates.items()}
    point = FixedPoint(updates, None if stated.balance is None else tidy(potential.evaluate(stated.balance)), {})
    if not has_balance(potential):
        point = point.settle(s.bias, sp.S.Zero)
    if updates[s.m_hat] == updates.get(s.V_hat):
        point = point.settle(s.m_hat, s.V_hat)
    for unknown in (s.m, s.V_hat):
        if point.updates.get(unknown) == 0:
            point = point.settle(unknown, sp.S.Zero)
    if updates[potential.overlaps[0].V] == 0:
        raise InputError("the constraint leaves the weights no freedom; widen it")
    if s.L_hat in updates and is_unbounded(potential.evaluate(SampleMean(VALUE))):
        raise InputError("under this noise the sum of the losses is infinite; leave out the outer function")
    if updates.get(s.q_hat) == 0 or any(update.has(sp.zoo, sp.nan) for update in point.updates.values()):
        raise InputError("the loss is constant or linear, which needs a quadratic penalty; use a loss that bends")
    for unknown in (s.q, s.m, s.m_hat):
        needed = (*point.updates.values(), point.balance or sp.S.Zero)
        if unknown in point.updates and unknown != potential.variance and not any(f.has(unknown) for f in needed):
            kept = {name: update for name, update in point.updates.items() if name != unknown}
            point = FixedPoint(kept, point.balance, {**point.solved, unknown: point.updates[unknown]})
    is_small = point.updates.keys() <= {s.m, s.q, s.q_free, s.V, *_HATS}
    return (is_small and _solve_algebraically(point)) or point


def _solve_algebraically(point: FixedPoint) -> FixedPoint | None:
    """Where nothing has a kink, V solves a quadratic, and then the rest are linear."""
    unknowns = [*point.updates, *([] if point.balance is None else [s.bias])]
    formulas = [*point.updates.values(), *([] if point.balance is None else [point.balance])]
    if not all(formula.is_rational_function(*unknowns) for formula in formulas):
        return None
    # Each pole of V's update raises the degree of its equation, and multiplying many out would take minutes.
    if len({power.base for power in point.updates[s.V].atoms(sp.Pow) if power.has(s.V_hat)}) > _MOST_POLES:
        return None
    masks = {call: sp.Dummy() for formula in formulas for call in sorted(formula.atoms(sp.Function), key=str)}
    hats = {hat: point.updates[hat] for hat in _HATS if hat in point.updates}

    def residual(unknown: Symbol) -> Expr:
        difference = point.balance if unknown == s.bias else unknown - point.updates[unknown]
        assert difference is not None
        return sp.numer(sp.factor(difference.xreplace(hats).xreplace(masks)))

    solved = {s.V: _positive_root(residual(s.V))}
    if solved[s.V] is None:
        return None
    for group in ((s.m, s.bias), (s.q, s.q_free)):
        if linear := [unknown for unknown in group if unknown in unknowns]:
            matrix, right = sp.linear_eq_to_matrix([sp.expand(residual(unknown)) for unknown in linear], linear)
            if sp.expand(matrix.det()) == 0:
                raise InputError("the loss is linear, so the intercept has no best value; use a loss that bends")
            solved |= dict(zip(linear, map(compact, matrix.adjugate() * right / matrix.det()), strict=True))
    unmask = {mask: call for call, mask in masks.items()}
    solved = {unknown: value.xreplace(unmask) for unknown, value in solved.items() if value is not None}
    return replace(point, updates={}, balance=None, solved={**solved, **hats, **point.solved})


def _positive_root(polynomial: Expr) -> Expr | None:
    """In the form that stays finite as the leading coefficient falls to 0."""
    coefficients = sp.Poly(polynomial, s.V).all_coeffs()
    if len(coefficients) > 3 or not (side := known_sign(coefficients[-1])):
        return None
    a, b, c = (sp.factor(-side * value) for value in [0, *coefficients][-3:])
    if a == 0:
        return -c / b
    return -2 * c / (b + sp.sqrt(b**2 - 4 * a * c)) if is_nonnegative(a) else None
