"""Any estimator's high-dimensional limit as a `Model`, in the overlaps m, q and V and their multipliers."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.calculus.atoms import is_random
from derive.calculus.channel import VALUE
from derive.calculus.heavy_tails import tail_of
from derive.calculus.signs import known_sign
from derive.errors import InputError, naming
from derive.formulas.declared import POSITIVE, REAL
from derive.formulas.special import JUMPING, step
from derive.limits.fixed_point import TOTAL_LOSS, FixedPoint, state_equations, work_out
from derive.limits.narrative import narrate, reduction_steps
from derive.limits.potential import Potential
from derive.limits.shares import vanishing_shares
from derive.limits.symmetries import list_symmetries
from derive.model import Model, Scope, Variable, equation
from derive.problems import symbols as s
from derive.problems.data import Data
from derive.problems.notation import FreshMean, Loss, SampleMean, WeightMean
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


_RARER_UNKNOWNS = (
    Variable(s.N, POSITIVE, "mean square of the weights"),
    Variable(s.N_hat, POSITIVE, "multiplier of that mean square"),
    Variable(s.L_hat, POSITIVE, "slope of the outer function"),
)
_CLASS_UNKNOWNS = tuple(
    Variable(name, POSITIVE, f"{shared} of class {label}")
    for each, label in zip(s.BY_CLASS, (1, 0), strict=True)
    for name, shared in zip(each[2:], s.SHARED[0][2:], strict=True)
)


def standard_outputs(setting: Setting) -> dict[str, Expr]:
    """In terms of means that are not yet worked out. With a covariance for each class, q and V are their means."""
    data, overlaps = setting.data, setting.data.covariates.overlaps
    shares = [FreshMean(each.indicator) if overlaps[1:] else 1 for each in overlaps]
    total = setting.outer.xreplace({s.L: TOTAL_LOSS}).xreplace({s.L_hat: setting.loss_weight})
    outputs = {
        s.m.name: s.m,
        s.q.name: sp.Add(*(share * each.q for share, each in zip(shares, overlaps, strict=True))),
        s.V.name: sp.Add(*(share * each.V for share, each in zip(shares, overlaps, strict=True))),
        s.bias.name: s.bias,
        "objective": total + WeightMean(VALUE),
        **data.outputs(),
    }
    if not data.has_true_weights:
        return {name: formula for name, formula in outputs.items() if not formula.has(s.w0)}
    cosine = WeightMean(s.w * s.shape) / sp.sqrt(WeightMean(s.w**2) * data.signal_power)
    return {name: outputs.get(name, cosine) for name in standard_names(type(data))}


def standard_names(kind: type[Data]) -> list[str]:
    return [s.m.name, s.q.name, s.V.name, s.bias.name, "objective", "rho", *kind.outputs()]


def limit_model(potential: Potential, outputs: Mapping[str, Expr], means: Mapping[str, Expr]) -> Model:
    """The stationary point as equations, and then the outputs. `means` are those that the user's own are made of."""
    setting, stated = potential.setting, state_equations(potential)
    point = work_out(potential, stated)
    evaluated, derived = {}, {**standard_outputs(setting), **setting.data.later_outputs()}
    # A user's outputs may name these even where the equations have no use for them.
    absent = {s.q_free: potential.variance, s.N: WeightMean(s.w**2)}
    absent = {name: value for name, value in absent.items() if name not in stated.updates}
    outputs, means = ({name: x.xreplace(absent) for name, x in each.items()} for each in (outputs, means))
    for name, formula in outputs.items():
        with naming(f"outputs.{name}"):
            evaluated[name] = potential.evaluate(formula)
            if formula not in (derived.get(name), sp.nan) and evaluated[name].has(sp.nan, sp.zoo):
                if any(tail_of(x.own) for x in potential.inputs) or potential.setting.data.covariates.has_heavy_tails:
                    raise InputError(
                        "with these tails no mean of a known sign was found; bound it, or take its absolute value"
                    )
                raise InputError(
                    "it divides by zero where the fit has an atom; leave that point out with piecewise(...)"
                )
    equations = {unknown: equation(unknown, update) for unknown, update in point.updates.items()}
    if point.balance is not None:
        equations[s.bias] = equation(point.balance, sp.S.Zero)
    # Where the weights grow without bound, m and the intercept grow with them, and stay still in this unit.
    unit = sp.sqrt(1 + potential.variance)
    present = (u for u in (*_CLASS_UNKNOWNS, *UNKNOWNS, *_RARER_UNKNOWNS) if u.symbol in equations)
    unknowns = tuple(replace(u, scale=unit) if u.symbol in (s.m, s.bias) else u for u in present)
    if not potential.is_shared or setting.has_norm or setting.has_outer:
        unknowns = tuple(sorted(unknowns, key=lambda unknown: unknown.symbol in potential.hats))
    if taken := {u.name for u in unknowns} & {*outputs, *(p.name for p in setting.parameters)} - {*derived}:
        raise InputError(f"the name {min(taken)} is taken by an unknown of this model; choose another")
    means = {name: mean for name, mean in means.items() if name not in {u.name for u in unknowns}}
    signs = () if point.updates else _signs_of_the_solution(setting, potential, point)
    spreads = (*_spreads_over_jumps(potential, point, outputs), *_shares_of_heavy_tails(potential))
    return Model(
        name="estimator",
        title=_title(setting),
        parameters=setting.parameters,
        unknowns=unknowns,
        equations={unknown.name: equations[unknown.symbol] for unknown in unknowns},
        outputs={name: _undefined_as_nan(point.spell_out(formula)) for name, formula in evaluated.items()},
        steps=narrate(potential, stated, point, outputs, evaluated),
        scope=Scope.OPTIMUM,
        experiment=Experiment(setting, _measures(potential, stated, outputs), outputs=outputs),
        explicit=tuple(hat for hat in potential.hats if hat in equations),
        drifts={
            unknown.name: _fixed_point_residual(potential, point, unknown)
            for unknown in unknowns
            if unknown.symbol not in potential.hats
        },
        requirements=(*signs, *spreads),
        taken_as_positive=spreads,
        symmetries=tuple(list_symmetries(potential, s.bias, s.m, point.updates.get(s.m))),
        means={name: _undefined_as_nan(point.spell_out(potential.evaluate(mean))) for name, mean in means.items()},
    )


def model_without_equations(potential: Potential, outputs: Mapping[str, Expr]) -> Model:
    """An estimator that never has a solution: its statement, and the names of its outputs."""
    setting = potential.setting
    return Model(
        name="estimator",
        title=_title(setting),
        parameters=setting.parameters,
        unknowns=(),
        equations={},
        outputs=dict.fromkeys(outputs, sp.nan),
        steps=reduction_steps(potential)[:1],
        scope=Scope.OPTIMUM,
        experiment=Experiment(setting, _measures(potential, state_equations(potential), outputs), outputs=outputs),
    )


def _title(setting: Setting) -> str:
    return "Linear classifier" if setting.data.classifies else "Linear regression"


def _undefined_as_nan(formula: Expr) -> Expr:
    """With every value typed in, a closed form outside its phase may be the root of a negative number."""
    return sp.nan if formula.has(sp.nan, sp.zoo, sp.I) else formula


def _signs_of_the_solution(setting: Setting, potential: Potential, point: FixedPoint) -> tuple[Expr, ...]:
    """Solved unknowns keep their domains. A regression's variance may also be 0, where it recovers the signal."""
    variance = point.spell_out(potential.variance)
    return point.spell_out(s.V), variance if setting.data.classifies else 1 - step(-variance)


def _spreads_over_jumps(potential: Potential, point: FixedPoint, outputs: Mapping[str, Expr]) -> list[Expr]:
    """The variances that a mean with a jump takes to be positive. Where one is 0, the fit may have an atom there."""
    setting, formulas = potential.setting, sp.Tuple(*outputs.values())
    jumping = [mean for mean in formulas.atoms(SampleMean, WeightMean) if mean.has(*JUMPING)]
    spreads = []
    if jumping and not point.updates and not setting.data.classifies:
        spreads.append(point.spell_out(potential.variance))
    if any(isinstance(mean, WeightMean) for mean in jumping):
        eigenvalues = (setting.in_parameters(x) for case in setting.data.covariates.seen for x in case.spectrum)
        spreads += [x for x in eigenvalues if not is_random(x) and known_sign(x) is None]
    return spreads


def _shares_of_heavy_tails(potential: Potential) -> list[Expr]:
    """The shares that an infinite mean takes to be positive. Where one is 0, that mean may be finite."""
    setting, covariates = potential.setting, potential.setting.data.covariates
    shares = [entry.group.weight for entry in potential.inputs if entry.tail is not None]
    shares += [case.share for case in (*covariates.seen, *covariates.null) if tail_of(case.shape) is not None]
    return sorted(map(setting.in_parameters, vanishing_shares(shares)), key=sp.default_sort_key)


def _fixed_point_residual(potential: Potential, point: FixedPoint, unknown: Variable) -> Expr:
    """Following these is the state evolution of message passing, with the intercept going downhill."""
    if unknown.symbol == s.bias:
        force = sp.Add(*(each.q_hat for each in potential.overlaps))
        return point.balance / potential.setting.in_parameters(sp.sqrt(s.delta * force))
    update = point.updates[unknown.symbol]
    return (
        sp.log(unknown.symbol) - sp.log(update)
        if unknown.domain == POSITIVE
        else (unknown.symbol - update) / unknown.scale
    )


def _measures(potential: Potential, stated: FixedPoint, outputs: Mapping[str, Expr]) -> dict[str, Expr]:
    """A fresh sample's law is exact for any weights, in their own overlaps. No multiplier can be read off."""
    setting, data = potential.setting, potential.setting.data
    own: dict[Expr, Expr] = {s.N: WeightMean(s.w**2)}
    if data.has_true_weights:
        overlaps = (s.m, potential.variance, *(each.q for each in potential.overlaps))
        own |= {name: stated.updates[name].xreplace({s.rho0: WeightMean(data.score_square)}) for name in overlaps}
    else:  # m and q are then read off fresh samples
        own[s.q_free] = data.variance
    if not setting.has_bias:
        own[s.bias] = sp.S.Zero
    own[SampleMean(VALUE)] = setting.loss_weight * SampleMean(Loss(s.t))
    own[WeightMean(VALUE)] = WeightMean(setting.penalty)
    measures = {
        name: setting.in_parameters(
            formula.xreplace({f: potential.evaluate(f) for f in formula.atoms(FreshMean)}).xreplace(own)
        )
        for name, formula in outputs.items()
    }
    unread = (s.L_hat, *potential.hats, *(each.V for each in potential.overlaps))
    return {
        name: formula
        for name, formula in measures.items()
        if not formula.has(*unread) and (setting.has_bias or name != s.bias.name)
    }
