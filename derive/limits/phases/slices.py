"""An estimator's equations at a given distance from an exact fit, with which a proof can cross a phase boundary.

The estimator minimises a convex cost, and its limit is the root of some fixed-point equations. At the boundary of
recovery, of collapse or of interpolation, something about the fit falls to 0, which is here called its *size* r. The
equations are singular there, so no interval method can enclose their root on a box that contains the boundary. Nor can
r be solved for: if the true weights take few values, it falls like 1/√log(1/distance to the boundary).

So r is made a parameter, and one equation is set aside. The rest are a *slice*: the equations of a convex problem whose
fit has the size r. They have one root for each r > 0, and it is the estimator's own where the equation that was set
aside holds too. That equation's residual is the *rise*, and its sign tells on which side the estimator's size lies:

- At recovery or collapse, r² is the variance that the fit adds to a test sample. The least cost among the fits of size
  r is convex in r, and its slope is r·(the update of V̂ - V̂). So V̂'s equation is set aside, and the rise is that slope.
- If only constraints bring about the recovery, no fit of a small size meets them beyond the boundary. Then a power of r
  is the *saving*: how far the fit's penalty is below that of the true weights. It falls as samples add constraints. So
  the slice solves for the δ at which the fit has that saving, and the rise is the actual δ less that one.
- At interpolation, r is 1/L̂, for the slope L̂ of the outer function. A slice is the estimator that has L̂·L as its
  total loss, and L̂'s equation is set aside. The rise is positive for all small r exactly where the fit interpolates,
  and it has no zero but the optimum.

In each case a positive rise at r shows that the estimator's size is below r. If a negative one at a lower size is found
too, the size is between them. Otherwise it may be 0, where the exact fit holds. The other unknowns vanish or grow as
powers of r, as they do in the boundary's own equations. At the collapse of a hinge, for example,

    q = r²        m = r·m′        V = r·V′        V̂ = V̂′/r        intercept = the kink + r·intercept′

In the primed unknowns a slice stays finite as r falls to 0, and `NearZero` writes it so that intervals can show that.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice, product
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import VALUE
from derive.calculus.near_zero import NearZero, vanishes
from derive.designs.gaussian import Overlaps
from derive.errors import NotDerived
from derive.formulas.declared import POSITIVE, REAL
from derive.formulas.quick import derivative
from derive.formulas.trees import put_in
from derive.limits.phases.findings import ExactPhase
from derive.limits.phases.intercepts import intercepts_on_kinks
from derive.limits.phases.tangent import TRIAL
from derive.limits.potential import Potential
from derive.model import Crossing, Model, Scope, Variable, equation, substitute
from derive.problems import symbols as s
from derive.problems.notation import WeightMean

SIZE = Symbol("size'", positive=True)


class _Powers(NamedTuple):
    """The powers of the size in the fit's error, in 1/√q̂, and in the penalty that the fit saves."""

    error: int
    multiplier: int
    saving: int


_POWERS_BY_CONSTRAINTS = (_Powers(1, 1, 2), _Powers(2, 1, 3), _Powers(1, 1, 1))
"""The ways in which constraints alone can close in on the true weights.

The first is that of the fit of least norm. The second needs true weights that have a density at the edge of their
constraint. The third needs besides an atom on an edge from which the penalty falls.
"""


class _Slice(NamedTuple):
    """A slice, in the model's own unknowns.

    Attributes:
        model: The model, with the slice's unknowns and equations.
        rise: The residual of the equation that was set aside.
        fixed: The unknown that the size determines, with its value.
        powers: The power of the size to which each other unknown is proportional, if that is not 0.
        intercept: The intercept at the size 0, or None if it is not rescaled.
    """

    model: Model
    rise: Expr
    fixed: Mapping[Symbol, Expr]
    powers: Mapping[Symbol, int]
    intercept: Expr | None = None


@dataclass(frozen=True)
class AcrossExactFit:
    """The crossings of the boundary of recovery or of collapse, which are derived when they are first needed."""

    model: Model
    phase: ExactPhase

    @property
    def _potential(self) -> Potential:
        return self.phase.candidate.potential

    @cached_property
    def _intercepts(self) -> list[Expr]:
        """The intercepts that the exact fit may have. The parameters can decide which kink of the loss holds it."""
        candidate = self.phase.candidate
        intercepts = [candidate.bias]
        if candidate.bias.has(sp.Function):
            intercepts = intercepts_on_kinks(replace(candidate, bias=sp.S.Zero)) or intercepts
        return list(map(self._potential.setting.in_parameters, intercepts))

    @property
    def needs_intercept(self) -> bool:
        return 0 not in self._intercepts and not self._potential.setting.has_norm

    @cached_property
    def crossings(self) -> tuple[Crossing, ...]:
        if self.phase.is_by_constraints:  # only the first set of powers that leaves no pole is the right one
            ways = [partial(_at_a_given_saving, self.model, self.phase, powers) for powers in _POWERS_BY_CONSTRAINTS]
            return tuple(islice(self._derived(ways), 1))
        if s.q0.name in self.model.equations:
            return tuple(self._derived([partial(_at_a_given_norm, self.model)]))
        # If each class has its own variance, only that of a class on a kink may serve.
        overlaps = self._potential.overlaps
        return tuple(self._derived([partial(_at_a_given_variance, self.model, self.phase, each) for each in overlaps]))

    def _derived(self, ways: Sequence[Callable[[], _Slice]]) -> Iterator[Crossing]:
        """The crossing for each way to slice and each intercept, where it can be derived."""
        for way, intercept in product(ways, self._intercepts):
            with suppress(NotDerived):
                yield _crossing(way()._replace(intercept=intercept))


@dataclass(frozen=True)
class AcrossInterpolation:
    """The crossing into the phase in which every loss is least, which is derived when it is first needed."""

    model: Model
    needs_intercept: bool = False

    @cached_property
    def crossings(self) -> tuple[Crossing, ...]:
        model = self.model
        stated = model.equations.get(s.L_hat.name)
        if stated is None:
            return ()
        rest = _without(model, s.L_hat, s.L_hat.name)
        try:
            return (_crossing(_Slice(rest, stated.rhs / s.L_hat - 1, {s.L_hat: 1 / SIZE}, {})),)
        except NotDerived:
            return ()


def _without(model: Model, unknown: Symbol, name: str) -> Model:
    """The model without an unknown and the equation of some name."""
    unknowns = tuple(each for each in model.unknowns if each.symbol != unknown)
    equations = {key: stated for key, stated in model.equations.items() if key != name}
    explicit = tuple(each for each in model.explicit if each.name != name)
    return replace(model, unknowns=unknowns, equations=equations, explicit=explicit)


def _at_a_given_variance(model: Model, phase: ExactPhase, held: Overlaps) -> _Slice:
    """The slice in which the variance that the fit adds is fixed, for the samples whose overlaps are `held`."""
    potential = phase.candidate.potential
    variance = potential.variance if potential.is_shared else held.q
    if variance.name not in model.equations or held.V_hat.name not in model.equations:
        raise NotDerived("the variance or its multiplier is not an unknown")
    excess = model.equations[held.V_hat.name].rhs - held.V_hat
    rest = _without(model, variance, held.V_hat.name)
    if potential.is_shared and s.m_hat.name in model.equations:
        # The variance may depend on m, so holding it adds to the multiplier of m.
        along_m = potential.setting.in_parameters(derivative(potential.setting.data.variance, s.m))
        shifted = equation(s.m_hat, model.equations[s.m_hat.name].rhs + excess * along_m / 2)
        rest = replace(rest, equations={**rest.equations, s.m_hat.name: shifted})
    powers = {s.q_free: 2, s.N_hat: -1}
    for each in potential.overlaps:
        powers |= {each.V: 1, each.V_hat: -1}
    if not phase.candidate.is_truth:
        powers |= {s.m: 1, s.N: 2} | {each.q: 2 for each in potential.overlaps}
    return _Slice(rest, SIZE * excess, {variance: SIZE**2}, powers)


def _at_a_given_norm(model: Model) -> _Slice:
    """The same for an SVM in polar unknowns, which need no rescaling. The equation of its norm is the cost's slope."""
    slope = model.equations[s.q0.name]
    return _Slice(_without(model, s.q0, s.q0.name), slope.lhs - slope.rhs, {s.q0: SIZE}, {})


def _at_a_given_saving(model: Model, phase: ExactPhase, powers: _Powers) -> _Slice:
    """The slice that solves for δ, with the fit's mean penalty a power of the size below that of the true weights."""
    potential = phase.candidate.potential
    setting = potential.setting
    is_only_a_constraint = set(setting.convex_loss.function.pieces) <= {sp.S.Zero, sp.oo}
    if not (is_only_a_constraint and phase.candidate.is_truth and model.unknowns) or s.delta in setting.definitions:
        raise NotDerived("the cost is not known to rise with the samples")
    penalty = WeightMean(VALUE)
    saving = phase.candidate.value_of(penalty) - potential.evaluate(penalty).xreplace({s.m_hat: s.V_hat})
    samples = (part for entry in potential.inputs for part in (entry.mean, entry.own, entry.group.weight))
    if setting.in_parameters(sp.Tuple(saving, setting.loss, *samples)).has(s.delta):
        raise NotDerived("more samples change the problem in other ways than by their constraints")
    equations = {name: substitute(stated, {s.delta: TRIAL}) for name, stated in model.equations.items()}
    equations[s.q_free.name] = equation(_along_the_error(model) / SIZE**powers.saving, sp.S.Zero)
    equations[TRIAL.name] = equation(sp.S.One, saving / SIZE**powers.saving)
    trial = replace(model, unknowns=(*model.unknowns, Variable(TRIAL, POSITIVE)), equations=equations)
    step = powers.error + powers.multiplier
    rescaled = {s.q_free: 2 * powers.error, s.V: step, s.V_hat: -step, s.q_hat: -2 * powers.multiplier}
    return _Slice(trial, s.delta - TRIAL, {}, rescaled)


def _along_the_error(model: Model) -> Expr:
    """A residual to take the place of the variance's equation, which becomes the same as that of V at the size 0.

    Under a constraint that is a cone, the equations of the multipliers give V̂·variance = q̂·V. So the updates of the
    variance and of V satisfy that too. It says that the penalty has no slope along the fit's error.
    """
    updates = {stated.lhs: stated.rhs for stated in model.equations.values()}
    gap = s.V_hat * s.q_free - s.q_hat * s.V
    if not vanishes(gap.xreplace({hat: updates[hat] for hat in model.explicit})):
        raise NotDerived("the constraint is not a cone about the true weights")
    return gap.xreplace({name: updates[name] for name in (s.q_free, s.V)})


def _primed(name: Symbol) -> Symbol:
    """The rescaled unknown, with the sign that the original has."""
    return Symbol(f"{name.name}'", positive=True) if name.is_positive else Symbol(f"{name.name}'", real=True)


def _rescaled(sliced: _Slice) -> Iterator[tuple[Variable, Variable, Expr]]:
    """Each unknown of the slice, with the one that replaces it, and its value in terms of that one."""
    for unknown in sliced.model.unknowns:
        name = unknown.symbol
        if name == s.bias and sliced.intercept is not None:
            yield unknown, Variable(_primed(name), REAL), sliced.intercept + SIZE * _primed(name)
        elif name in sliced.powers:
            yield unknown, Variable(_primed(name), unknown.domain), SIZE ** sliced.powers[name] * _primed(name)
        else:
            yield unknown, Variable(name, unknown.domain), name


def _crossing(sliced: _Slice) -> Crossing:
    """The slice in rescaled unknowns, with no division by the size."""
    model = sliced.model
    rescaled = list(_rescaled(sliced))
    values = {old.symbol: value for old, _, value in rescaled} | dict(sliced.fixed)
    powers = {**sliced.powers, **{name: int(value.as_base_exp()[1]) for name, value in sliced.fixed.items()}}
    rewriter = NearZero(SIZE)

    def finite(formula: Expr, power: int = 0) -> Expr:
        return rewriter.without_poles(put_in(formula, values) / SIZE**power)

    # At a root, an update equals its unknown, which is the simpler formula. So `mse` is exactly the size squared.
    updates = {stated.rhs: stated.lhs for stated in model.equations.values() if stated.lhs.is_Symbol}

    def if_finite(formula: Expr) -> Expr:
        """An output with no pole if it can be so written. With one, it has no bounds where the size reaches 0."""
        formula = updates.get(formula, formula)
        with suppress(NotDerived):
            return finite(formula)
        return put_in(formula, values)

    renamed = {old.name: new for old, new, _ in rescaled}
    equations = {}
    for name, stated in model.equations.items():
        power = powers.get(stated.lhs, 0)
        key = renamed[name].name if name in renamed else name
        equations[key] = equation(finite(stated.lhs, power), finite(stated.rhs, power))
    rise = finite(sliced.rise)
    # The user's own outputs may name an unknown, so each that was replaced becomes a named formula, as a mean is.
    replaced = {name.name: name for name, value in values.items() if value != name and name.name not in model.outputs}
    rewritten = Model(
        name=model.name,
        title=model.title,
        parameters=(*model.parameters, Variable(SIZE, POSITIVE)),
        unknowns=tuple(renamed.values()),
        equations=equations,
        outputs={name: if_finite(formula) for name, formula in model.outputs.items()},
        scope=Scope.OPTIMUM,
        explicit=tuple(renamed[name.name].symbol for name in model.explicit),
        requirements=tuple(map(if_finite, model.requirements)),
        means={name: if_finite(mean) for name, mean in {**replaced, **model.means}.items()},
    )
    far = _mapped(rewritten, rewriter.with_tails_spelled_out)
    near = _mapped(rewritten, rewriter.with_plain_tails)
    tails = tuple((name, tail.order, tail.distance) for tail, name in rewriter.tails.items() if tail.is_plain)
    return Crossing(near, far, rewriter.with_tails_spelled_out(rise), tails, tuple(rewriter.fractions))


def _mapped(model: Model, rewrite: Callable[[Expr], Expr]) -> Model:
    """The model with each of its formulas rewritten."""
    return replace(
        model,
        equations={name: equation(*map(rewrite, stated.args)) for name, stated in model.equations.items()},
        outputs={name: rewrite(formula) for name, formula in model.outputs.items()},
        requirements=tuple(map(rewrite, model.requirements)),
        means={name: rewrite(mean) for name, mean in model.means.items()},
    )
