"""The derivation of an estimator's limit in words, as `derive show` prints it.

Nothing is derived here. Each function takes formulas that the derivation has already found, and makes a `Step` of them.
A step's arguments are its name, its title, its formulas, the reason that justifies it, and what it assumes. The last
two are `Prose`: tuples of strings and formulas, which can be printed as text or as LaTeX.

The estimator minimises Σ loss(t) + Σ penalty(w) over p weights w, where t is the margin or the residual of each of n
samples, and the limit has n/p = δ. The steps follow the convex Gaussian min-max theorem: the estimator, the primary
problem (PO), the auxiliary problem (AO), its reduction to a few scalars (the overlaps), the limit, the proxes, the
fixed-point equations, and the outputs. A reader can check each against the one before.

The `Potential` is a function of the overlaps and their Lagrange multipliers (the hats). The equations say that it is
stationary, and its value there is the limit of the cost per feature. The overlap m is the weights' alignment with the
true weights w0, q is their mean square in the features' covariance, and V is the scale of the loss's Moreau envelope.
`q_free` is the variance of the noise that the fit adds to a fresh (test) sample's t. A `FixedPoint` has the equations
unknown = update, the `balance` that the intercept makes 0, and the unknowns that were `solved` in closed form. A
"denoiser" is the prox of the loss or of the penalty. An "outer function" is one that is applied to the total loss, as
in the square-root LASSO.
"""

from collections.abc import Iterator, Mapping

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.channel import CURVATURE, GAIN, NORM, NORM_SLOPE, SLOPE, VALUE
from derive.denoisers.explicit import ExplicitProx
from derive.denoisers.prox import ConvexProx, ScalarProx
from derive.formulas.integral import dimension_of
from derive.formulas.operators import Maximum
from derive.formulas.special import T
from derive.limits.fixed_point import FixedPoint
from derive.limits.potential import Potential
from derive.model import Prose, Step, equation
from derive.problems import symbols as s
from derive.problems.notation import (
    Bilinear,
    ClassLoss,
    Conjugate,
    Envelope,
    Loss,
    LossOf,
    Norm,
    Penalty,
    PenaltyProx,
    Prox,
    SampleMean,
    SampleSum,
    WeightMean,
    the,
)
from derive.problems.setting import Setting

_n, _step, _a = (Symbol(name, positive=True) for name in "nsa")
POINT = Symbol("x", real=True)
"""The point at which a prox or an envelope is shown."""

MOMENTS: Prose = ("Here ", T(1, _a), ", ", T(2, _a), " and so on are the moments of ", sp.Max(0, s.G + _a),
                  " for a standard normal ", s.G)  # fmt: skip


def narrate(
    potential: Potential,
    stated: FixedPoint,
    point: FixedPoint,
    outputs: Mapping[str, Expr],
    evaluated: Mapping[str, Expr],
) -> tuple[Step, ...]:
    """All the steps of an estimator's derivation, in order.

    Args:
        potential: The estimator's potential, with the rewritings of the problem that led to it.
        stated: The fixed-point equations in terms of unevaluated means.
        point: The same equations with their means worked out.
        outputs: The outputs in terms of unevaluated means.
        evaluated: The same outputs with their means worked out.
    """
    return (
        *reduction_steps(potential),
        *_further_scalars(potential),
        _prox_step(potential),
        _stationarity_step(potential, stated),
        _equations_step(point),
        _outputs_step(potential, point, outputs, evaluated),
    )


def _listed(point: FixedPoint) -> list[sp.Eq]:
    """A fixed point's equations, with that of the intercept last."""
    equations = [equation(unknown, update) for unknown, update in point.updates.items()]
    if point.balance is not None:
        equations.append(equation(point.balance, sp.S.Zero))
    return equations


def stated_cost(setting: Setting, problem: Expr) -> Iterator[Basic]:
    """The optimisation problem, and then the definitions of its loss and its penalty."""
    total = the(SampleSum, problem) / s.p
    yield problem.xreplace({total: setting.outer.xreplace({s.L: total})})
    if isinstance(setting.loss, ClassLoss):
        yield from (equation(LossOf(y, s.t), setting.loss_at(y)) for y in setting.convex_losses)
    else:
        yield equation(Loss(s.t), setting.loss)
    if setting.has_norm:
        yield equation(NORM, Norm(s.w) / sp.sqrt(s.p))
    yield equation(Penalty(s.w), setting.penalty)


# fmt: off
def _further_scalars(potential: Potential) -> Iterator[Step]:
    """The steps that bring in more unknowns: for a norm in the loss, two covariances, or an outer function."""
    setting = potential.setting
    reasons: list[Prose] = []
    if setting.has_norm:
        reasons.append(("The loss holds the norm ", equation(NORM, sp.sqrt(s.N)), ", so ", s.N,
                        " is one more overlap, held by the multiplier ", s.N_hat, ". "))
    if not potential.is_shared:
        reasons.append(("The steps above are made for each class's rows of the matrix in turn, with its own covariance "
                        "and overlaps. ", s.in_class1, " and ", s.in_class0, " are the classes' indicators. "))
    if reasons:
        yield Step("whole", "Further overlaps", (potential.whole,), sum(reasons, ()),
                   ("Each new overlap stays bounded.",))
    if setting.has_outer:
        yield Step(
            "outer", "The outer function", (equation(s.L_hat, setting.outer.diff(s.L)),),
            ("At the optimum the outer function acts like its tangent at ", s.L, ", the sum of the losses over ", s.p,
             ". So in every step after the first, the loss is weighted by its slope ", s.L_hat, "."),
            ("The whole cost is convex, which was checked, and ", s.L, " is positive."),
        )


def reduction_steps(potential: Potential) -> tuple[Step, ...]:
    """The steps from the estimator to its limit, one for each rewriting that `derive.limits.reduction` makes."""
    setting = potential.setting
    data = setting.data
    reduction = potential.reduction
    duality = equation(Loss(s.t), Maximum(s.u * s.t - Conjugate(s.u), s.u))
    definitions = (equation(name, value) for name, value in setting.definitions.items())
    return (
        Step(
            "estimator", "The estimator",
            (*stated_cost(setting, reduction.stated), *data.laws(), *definitions),
            ("This is the cost per feature, with ", _n, " samples in ", s.p, " dimensions. ", *data.description()),
            data.assumptions(),
        ),
        Step(
            "primary", "Primary problem (PO)", (reduction.primary,),
            ("Fenchel duality, ", duality, ", puts the standard normal matrix into ", Bilinear(s.u, s.Z, s.v),
             ". Here ", *data.noisy_part(), "."),
            ("The loss and the penalty are closed and convex, which was checked.",),
        ),
        Step(
            "auxiliary", "Auxiliary problem (AO)", (reduction.auxiliary,),
            ("The convex Gaussian min-max theorem replaces the matrix ", s.Z,
             " by independent standard normal vectors ", s.g, " and ", s.h, "."),
            ("The problem is convex in ", s.w, " and concave in ", s.u, ", and both can be confined to compact sets."),
        ),
        Step(
            "overlaps", "Overlaps", (reduction.held,),
            ("The weights enter the first terms only through their overlaps ", s.m, " and ", s.q, ", and ", s.u,
             " enters the last through ", s.q_hat, ", a multiple of ", Norm(s.u) ** 2,
             ". Each of the three is held by a multiplier."),
            ("The sign of ", s.h, " is free, and terms that vanish as ", s.p, " grows are dropped."),
        ),
        Step(
            "scalar", "Scalar AO at finite size", (reduction.scalar,),
            ("Each weight now has a minimum of its own, and the maximum over each entry of ", s.u,
             " is a Moreau envelope ", Envelope(POINT, _step), " of the loss."),
            ("The multipliers ", s.V, " and ", s.V_hat, " are positive."),
        ),
        Step(
            "limit", "Limit", (reduction.limit,),
            ("As the dimension grows with ", equation(_n / s.p, s.delta), ", sums become expectations by the law of "
             "large numbers. ", s.G, " and ", s.H, " are standard normal."),
            ("The optimiser stays bounded, is unique and is not degenerate: ",
             sp.Gt(potential.variance, 0, evaluate=False), "."),
        ),
    )


def _prox_equation(denoiser: ScalarProx, prox: type) -> Basic:
    """The prox's formula if it has one, and otherwise its optimality condition x = z + step·f′(z)."""
    function = denoiser.function
    if function.is_quadratic:
        return equation(prox(POINT, _step), function.prox(POINT, _step).as_expression())
    if isinstance(denoiser, ExplicitProx):
        return equation(prox(POINT, _step), denoiser.prox_at(POINT, _step))
    slope = function.function.mapped(lambda piece: piece.diff(function.function.variable))
    return equation(POINT, s.z + _step * slope.as_expression().xreplace({slope.variable: s.z}))


def _prox_step(potential: Potential) -> Step:
    """The step that shows the prox of each loss, and that of the penalty."""
    losses = dict.fromkeys(map(potential.loss_of, potential.inputs))
    denoisers: list[tuple[ScalarProx, type]] = [(ConvexProx(loss), Prox) for loss in losses]
    denoisers.append((potential.setting.weight_denoiser, PenaltyProx))
    reason: Prose = (
        "The optimality condition of the prox is linear on a quadratic piece and is met on a whole range of ", POINT,
        " at a kink.",
    )
    is_closed = all(each.function.is_quadratic or isinstance(each, ExplicitProx) for each, _ in denoisers)
    if not is_closed:
        reason += (
            " A piece that is not quadratic has no closed prox and needs none: ", POINT, " is explicit in the prox ",
            s.z, ", so expectations are integrals over ", s.z, ".",
        )
    formulas = tuple(_prox_equation(denoiser, prox) for denoiser, prox in denoisers)
    return Step("envelope", "The proxes", formulas, reason, ("The step ", _step, " is positive."))


def _stationarity_step(potential: Potential, stated: FixedPoint) -> Step:
    """The step that shows the fixed-point equations as means, with the laws of a fitted sample and a fitted weight."""
    formulas = _listed(stated)
    formulas.append(equation(s.t, Prox(*potential.envelope.args)))
    formulas.append(equation(s.w, PenaltyProx(*potential.weight_input)))
    if potential.variance == s.q_free:
        formulas.append(equation(s.q_free, potential.setting.data.variance))
    reason: Prose = (
        "The derivatives of the limit are set to zero. ", SLOPE, " and ", CURVATURE, " are the first two "
        "derivatives of the envelope, and ", GAIN, " is that of the penalty's prox. A training sample's ", s.t,
        " and a fitted weight ", s.w, " have the laws shown.",
    )
    if potential.setting.has_norm:
        reason += (" ", NORM_SLOPE, " is the envelope's derivative in the norm.")
    assumption = ("By convexity a root is the optimum, so there is at most one.",)
    return Step("stationarity", "Stationarity", tuple(formulas), reason, assumption)


def _equations_step(point: FixedPoint) -> Step:
    """The step that shows the equations with their means worked out, or their solution if that has a closed form."""
    formulas = (*_listed(point), *(equation(name, value) for name, value in point.solved.items()))
    if not point.updates:
        return Step("equations", "The solution", formulas,
            ("With no kink, ", s.V, " solves a quadratic, and the other equations are then linear."),
            ("The root with ", s.V, " positive is the one meant."))
    rest = " What has no closed form stays an integral." if any(map(dimension_of, formulas)) else ""
    return Step("equations", "Fixed-point equations", formulas,
        ("The means are worked out piece by piece. ", *MOMENTS, ".", rest),
        ("The input of each prox has a positive variance.",), is_long=True)


def _outputs_step(
    potential: Potential, point: FixedPoint, outputs: Mapping[str, Expr], evaluated: Mapping[str, Expr]
) -> Step:
    """The step that shows each output as a mean and then worked out. An output that is just an unknown is left out."""
    for_the_reader = {
        SampleMean(VALUE): SampleMean(Loss(s.t)) * potential.setting.loss_weight,
        WeightMean(VALUE): WeightMean(Penalty(s.w)),
        s.shape: s.w0 / potential.setting.data.signal_scale,
    }
    constants = {name: value for name, value in point.solved.items() if value.is_Atom}
    formulas = []
    for name, stated in outputs.items():
        if str(stated) == name:
            continue
        as_a_mean = stated.xreplace(for_the_reader)
        worked_out = evaluated[name].xreplace(constants)
        formulas.append(equation(Symbol(name), as_a_mean))
        if worked_out != as_a_mean:
            formulas.append(equation(Symbol(name), worked_out))
    return Step(
        "outputs", "Outputs", tuple(formulas),
        ("Each is given as a mean and then worked out. A fresh sample's ", s.t, " is the envelope's argument itself."),
        ("A fresh sample is independent of the training set.",), is_long=True,
    )
# fmt: on
