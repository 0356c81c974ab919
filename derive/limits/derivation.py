"""Any estimator's high-dimensional limit as a `Model`, in the overlaps m, q and V and their multipliers."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.calculus.channel import VALUE
from derive.errors import InputError, naming
from derive.formulas.declared import POSITIVE, REAL
from derive.formulas.special import step
from derive.limits.fixed_point import HATS, FixedPoint, state_equations, work_out
from derive.limits.narrative import narrate
from derive.limits.potential import Potential
from derive.limits.symmetries import list_symmetries
from derive.model import Model, Scope, Variable, equation
from derive.problems import symbols as s
from derive.problems.data import Data
from derive.problems.notation import FreshMean, SampleMean, WeightMean
from derive.problems.setting import Experiment, Setting

UNKNOWNS = (
    Variable(s.q, POSITIVE, "mean square of the weights, in the covariance"),
    Variable(s.q_free, POSITIVE, "variance that the fit adds to a fresh sample"),
    Variable(s.m, REAL, "overlap of the weights with the signal"),
    Variable(s.V, POSITIVE, "scale of the loss's envelope"),
    Variable(s.bias, REAL, "intercept"),
    Variable(s.q_hat, POSITIVE, "multiplier of V"),
    Variable(s.V_hat, POSITIVE, "multiplier of q"),
    Variable(s.m_hat, REAL, "multiplier of m"),
)


def standard_outputs(data: Data | type[Data]) -> dict[str, Expr]:
    """In terms of means that are not yet worked out. A kind of data, with its default signal, gives their names."""
    return {
        **{unknown.name: unknown for unknown in (s.m, s.q, s.V, s.bias)},
        "objective": s.delta * SampleMean(VALUE) + WeightMean(VALUE),
        "rho": WeightMean(s.w * s.shape) / sp.sqrt(WeightMean(s.w**2) * data.signal.mean_square),
        **data.outputs(),
    }


def limit_model(potential: Potential, outputs: Mapping[str, Expr], means: Mapping[str, Expr]) -> Model:
    """The stationary point as equations, and then the outputs. `means` are those that the user's own are made of."""
    setting, stated = potential.setting, state_equations(potential)
    point = work_out(potential, stated)
    evaluated = {}
    for name, formula in outputs.items():
        with naming(f"outputs.{name}"):
            evaluated[name] = potential.evaluate(formula)
            if name not in standard_outputs(setting.data) and evaluated[name].has(sp.nan, sp.zoo):
                raise InputError(
                    "it divides by zero where the fit has an atom; leave that point out with piecewise(...)"
                )
    equations = {unknown: equation(unknown, update) for unknown, update in point.updates.items()}
    if point.balance is not None:
        equations[s.bias] = equation(point.balance, sp.S.Zero)
    # Where the weights grow without bound, m and the intercept grow with them, and stay still in this unit.
    unit = sp.sqrt(1 + potential.variance)
    unknowns = tuple(
        replace(u, scale=unit) if u.symbol in (s.m, s.bias) else u for u in UNKNOWNS if u.symbol in equations
    )
    return Model(
        name="estimator",
        title="Linear classifier" if setting.data.classifies else "Linear regression",
        parameters=setting.parameters,
        unknowns=unknowns,
        equations={unknown.name: equations[unknown.symbol] for unknown in unknowns},
        outputs={name: _undefined_as_nan(point.spell_out(formula)) for name, formula in evaluated.items()},
        steps=narrate(potential, stated, point, outputs, evaluated),
        scope=Scope.OPTIMUM,
        experiment=Experiment(setting, _measures(potential, stated, outputs), outputs=outputs),
        explicit=tuple(hat for hat in HATS if hat in equations),
        drifts={
            unknown.name: _fixed_point_residual(setting, point, unknown)
            for unknown in unknowns
            if unknown.symbol not in HATS
        },
        requirements=() if point.updates else _signs_of_the_solution(setting, potential, point),
        symmetries=tuple(list_symmetries(potential, s.bias, s.m, point.updates.get(s.m))),
        means={name: _undefined_as_nan(point.spell_out(potential.evaluate(mean))) for name, mean in means.items()},
    )


def _undefined_as_nan(formula: Expr) -> Expr:
    return sp.nan if formula.has(sp.nan, sp.zoo) else formula


def _signs_of_the_solution(setting: Setting, potential: Potential, point: FixedPoint) -> tuple[Expr, ...]:
    """Solved unknowns keep their domains. A regression's variance may also be 0, where it recovers the signal."""
    variance = point.spell_out(potential.variance)
    return point.spell_out(s.V), variance if setting.data.classifies else 1 - step(-variance)


def _fixed_point_residual(setting: Setting, point: FixedPoint, unknown: Variable) -> Expr:
    """Following these is the state evolution of message passing, with the intercept going downhill."""
    if unknown.symbol == s.bias:
        return point.balance / setting.in_parameters(sp.sqrt(s.delta * s.q_hat))
    update = point.updates[unknown.symbol]
    return (
        sp.log(unknown.symbol) - sp.log(update)
        if unknown.domain == POSITIVE
        else (unknown.symbol - update) / unknown.scale
    )


def _measures(potential: Potential, stated: FixedPoint, outputs: Mapping[str, Expr]) -> dict[str, Expr]:
    """A fresh sample's law is exact for any weights, in their own overlaps. V cannot be read off a fit."""
    setting = potential.setting
    own = {
        name: stated.updates[name].xreplace({s.rho0: WeightMean(s.Lambda * s.w0**2)})
        for name in (s.m, s.q, potential.variance)
    }
    if not setting.intercept:
        own[s.bias] = sp.S.Zero
    own |= {SampleMean(VALUE): SampleMean(setting.loss), WeightMean(VALUE): WeightMean(setting.penalty)}
    measures = {
        name: setting.in_parameters(
            formula.xreplace({f: potential.evaluate(f) for f in formula.atoms(FreshMean)}).xreplace(own)
        )
        for name, formula in outputs.items()
    }
    return {
        name: formula
        for name, formula in measures.items()
        if not formula.has(s.V) and (setting.intercept or name != s.bias.name)
    }
