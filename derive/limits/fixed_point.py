"""The stationary point of an estimator's potential as fixed-point equations, with as few unknowns as algebra allows.

The estimator minimises Σ loss(t_i) + Σ penalty(w_j) over p weights w, where t_i is the margin or residual of sample i
of n. As n and p grow with n/p = δ, its least cost per feature tends to the stationary value of a scalar function, the
potential. Its variables are the intercept (`bias`), three overlaps, and their Lagrange multipliers m̂, q̂ and V̂ (the
hats). The overlap m is the weights' inner product with the true ones, q is their mean square in the features'
covariance, and V is the step of the loss's prox. Setting the derivatives to zero gives one equation "unknown = update"
for each overlap and multiplier. The derivative in the intercept is called the balance.

The updates are means over the prox of the loss (`SampleMean`) or of the penalty (`WeightMean`) at a normal input.
`state_equations` leaves these unevaluated. `work_out` evaluates them and removes the unknowns that need no solver. The
results become the equations of an estimator's `Model`, and those of its phase boundaries.

Two more unknowns may occur. `q_free` is the variance that the fit adds to a test sample's t, where that is not q. L̂ is
the slope of an "outer" function of the summed losses, such as the root in the square-root LASSO.

For least squares with a ridge penalty no unknown is left. With the loss t²/2, the penalty λw²/2, isotropic features and
δ samples per feature, two of the equations are

    V = 1/(λ + V̂)        V̂ = δ/(1 + V)

So V is the positive root of λV² + (λ + δ - 1)·V - 1, and the equations for m and q are then linear.
"""

from dataclasses import dataclass, replace

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import VALUE
from derive.calculus.signs import is_nonnegative, known_sign
from derive.calculus.tidy import compact, tidy
from derive.errors import InputError
from derive.formulas.integral import is_unbounded
from derive.formulas.quick import derivative
from derive.formulas.ratios import factor
from derive.limits.potential import Potential
from derive.limits.symmetries import has_balance
from derive.problems import symbols as s
from derive.problems.data import Data
from derive.problems.notation import SampleMean, WeightMean

TOTAL_LOSS = s.delta * SampleMean(VALUE) / s.L_hat
"""The sum of the losses, divided by p. `VALUE` is a sample's loss times the outer function's slope L̂."""

_HATS = (s.m_hat, s.q_hat, s.V_hat)
# Each pole of V's update raises the degree of its equation, and multiplying many out would take minutes.
# The limit is a choice. Beyond it no closed form is sought, and the equations are solved numerically.
_MOST_POLES = 3


@dataclass(frozen=True)
class FixedPoint:
    """A system of fixed-point equations, some of whose unknowns may be solved already.

    Attributes:
        updates: Each unknown that is still sought, with the formula that it must equal.
        balance: The formula that the intercept makes 0; None if the intercept is not sought.
        solved: The other unknowns, each in terms of those that are sought and of the entries before it.
    """

    updates: dict[Symbol, Expr]
    balance: Expr | None
    solved: dict[Symbol, Expr]

    def spell_out(self, formula: Expr) -> Expr:
        """The formula with every solved unknown replaced by its value."""
        for unknown, value in reversed(self.solved.items()):
            formula = formula.xreplace({unknown: value})
        return formula

    def settle(self, unknown: Symbol, value: Expr) -> "FixedPoint":
        """The smaller system in which an unknown has a value that holds for all parameters."""
        updates = {name: update.xreplace({unknown: value}) for name, update in self.updates.items() if name != unknown}
        balance = None
        if self.balance is not None and unknown != s.bias:
            balance = self.balance.xreplace({unknown: value})
        return FixedPoint(updates, balance, {unknown: value, **self.solved})


def state_equations(potential: Potential) -> FixedPoint:
    """The fixed-point equations, in terms of means that are not yet worked out."""
    updates = potential.free_energy.equations()
    setting = potential.setting
    if setting.has_outer:
        updates[s.L_hat] = setting.outer.diff(s.L).xreplace({s.L: TOTAL_LOSS})
    balance = potential.free_energy.derivative(s.bias) if setting.has_bias else None
    if potential.is_shared:
        updates[potential.variance] = _variance_update(setting.data, updates)
    return FixedPoint(updates, balance, {})


def _variance_update(data: Data, updates: dict[Symbol, Expr]) -> Expr:
    """The update of the variance that the fit adds to a test sample's margin or residual.

    That variance is a formula in m and q. In linear regression it is ρ₀ - 2m + q, where ρ₀ is the true score's
    variance.
    """
    overlaps = {name: updates[name] for name in (s.m, s.q)}
    is_linear = not any(derivative(data.variance, name).has(*overlaps) for name in overlaps)
    if not is_linear:
        return data.variance.xreplace(overlaps)
    # Written as one mean, ρ₀ - 2m + q is the mean of a square, and nothing cancels when it is small.
    bodies = {name: mean.args[0] for name, mean in overlaps.items()}
    bodies[s.rho0] = data.score_square
    return WeightMean(factor(data.variance.xreplace(bodies)))


def work_out(potential: Potential, stated: FixedPoint) -> FixedPoint:
    """Evaluate the means, then drop the unknowns that are zero, repeat another, or that no equation needs."""
    updates = {unknown: tidy(potential.evaluate(update)) for unknown, update in stated.updates.items()}
    balance = None if stated.balance is None else tidy(potential.evaluate(stated.balance))
    point = FixedPoint(updates, balance, {})
    if not has_balance(potential):  # there is no intercept, or a symmetry makes it 0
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
        if unknown in point.updates and unknown != potential.variance:
            point = _solved_if_unused(point, unknown)
    has_only_usual_unknowns = point.updates.keys() <= {s.m, s.q, s.q_free, s.V, *_HATS}
    if not has_only_usual_unknowns:
        return point
    solution = _solve_algebraically(point)
    return point if solution is None else solution


def _formulas_of(point: FixedPoint) -> list[Expr]:
    """The updates, and the balance if there is one."""
    formulas = list(point.updates.values())
    if point.balance is not None:
        formulas.append(point.balance)
    return formulas


def _solved_if_unused(point: FixedPoint, unknown: Symbol) -> FixedPoint:
    """The system with an unknown counted as solved by its own update, if no equation depends on it."""
    if any(formula.has(unknown) for formula in _formulas_of(point)):
        return point
    kept = {name: update for name, update in point.updates.items() if name != unknown}
    return FixedPoint(kept, point.balance, {**point.solved, unknown: point.updates[unknown]})


def _solve_algebraically(point: FixedPoint) -> FixedPoint | None:
    """The system solved in closed form; None unless V solves a quadratic, after which the other equations are linear.

    That needs rational equations, which a quadratic loss and a quadratic penalty give.
    """
    unknowns = list(point.updates)
    if point.balance is not None:
        unknowns.append(s.bias)
    formulas = _formulas_of(point)
    if not all(formula.is_rational_function(*unknowns) for formula in formulas):
        return None
    poles = {power.base for power in point.updates[s.V].atoms(sp.Pow) if power.has(s.V_hat)}
    if len(poles) > _MOST_POLES:
        return None
    # Functions of the parameters are replaced by symbols, so that the algebra is that of polynomials.
    masks = {call: sp.Dummy() for formula in formulas for call in sorted(formula.atoms(sp.Function), key=str)}
    hats = {hat: point.updates[hat] for hat in _HATS if hat in point.updates}

    def residual(unknown: Symbol) -> Expr:
        """The polynomial that the unknown's equation makes 0."""
        difference = point.balance if unknown == s.bias else unknown - point.updates[unknown]
        assert difference is not None
        return sp.numer(factor(difference.xreplace(hats).xreplace(masks)))

    root = _positive_root(residual(s.V))
    if root is None:
        return None
    solved = {s.V: root}
    for group in ((s.m, s.bias), (s.q, s.q_free)):
        if linear := [unknown for unknown in group if unknown in unknowns]:
            solved |= _solve_linear([sp.expand(residual(unknown)) for unknown in linear], linear)
    unmask = {mask: call for call, mask in masks.items()}
    solved = {unknown: value.xreplace(unmask) for unknown, value in solved.items()}
    return replace(point, updates={}, balance=None, solved={**solved, **hats, **point.solved})


def _solve_linear(residuals: list[Expr], unknowns: list[Symbol]) -> dict[Symbol, Expr]:
    """The values of the unknowns that make some linear residuals 0, by Cramer's rule."""
    matrix, right = sp.linear_eq_to_matrix(residuals, unknowns)
    if sp.expand(matrix.det()) == 0:
        raise InputError("the loss is linear, so the intercept has no best value; use a loss that bends")
    values = matrix.adjugate() * right / matrix.det()
    return dict(zip(unknowns, map(compact, values), strict=True))


def _positive_root(polynomial: Expr) -> Expr | None:
    """The positive root of a·V² + b·V + c; None if the degree is higher, or the signs of a and c are not known."""
    coefficients = sp.Poly(polynomial, s.V).all_coeffs()
    degree = len(coefficients) - 1
    if degree > 2:
        return None
    constant_sign = known_sign(coefficients[-1])
    if not constant_sign:
        return None
    # The signs are chosen so that c < 0. With a ≥ 0, at most one root is then positive.
    padded = [0, *coefficients][-3:]
    a, b, c = (factor(-constant_sign * value) for value in padded)
    if a == 0:
        return -c / b
    if not is_nonnegative(a):
        return None
    # This form of the quadratic formula stays finite as a falls to 0.
    return -2 * c / (b + sp.sqrt(b**2 - 4 * a * c))
