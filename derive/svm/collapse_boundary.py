"""The sample size from which an SVM-like classifier's weights are exactly zero, as a model with its steps.

The classifier minimises a loss of the margin with one kink, such as the hinge, plus a penalty that is flat at 0. The
data are two Gaussian classes, with the share pi1 of the label +1 and a class mean of the norm mu. If the classes are
unequal and the signal is weak, then from delta_c samples per feature on, the fit "collapses": its weights are 0, and it
always predicts the larger class. The models here let a user compute delta_c and print its derivation.

`derive.svm.collapse` gives the high-dimensional fixed-point equations in the limit of a vanishing norm of the weights.
In them a training margin is the loss's proximal map (prox) at a normal input, and a range of inputs is mapped onto the
kink. The unknowns are the weights' cosine rho with the class mean, the width `c` of that range, and the distance `a` of
the majority's mean below the range's upper end. Both lengths are in standard deviations of the margin. With δ samples
per feature, the equations are

    δ·curvature = 1        δ·alignment = rho        δ·noise = 1 - rho²        δ·balance = 0

`collapse.per_sample` gives these four means over the samples as formulas in the unknowns. The curvature is the share of
samples on the kink. Up to scale, the alignment is the mean of the loss's negative slope, the noise is that slope's mean
square, and the balance is the cost's derivative in the intercept. The first equation gives delta_c = 1/curvature, and
the other three are solved with that δ.

The boundary is finite only if mu is below a critical signal mu_c, which depends on the classes' shares and is a small
model of its own. It comes from the problem with unlimited data, which the code calls the population. The catalogue
shows the soft-margin SVM's case as `svm-collapse`.
"""

from functools import partial

import sympy as sp
from sympy import Basic

from derive.formulas.declared import POSITIVE, REAL
from derive.formulas.operators import Maximum, Minimum
from derive.limits.phases.symbols import delta_c
from derive.model import Continuation, Model, Phase, PhaseKind, Scope, Step, Symmetry, Variable, equation, substitute
from derive.model.steps import LazySteps
from derive.problems.mixture import Mixture
from derive.problems.symbols import delta, mu, pi1, rho
from derive.svm.collapse import BY_SIZE, Collapse, a, c, major, major_label, minor

mu_c = sp.Symbol("mu_c", nonnegative=True)

# The solver follows the root from the easy share pi1 = 1/4 or 3/4 to the user's. It starts on the same side of 1/2 as
# the user's share, because at equal classes there is no root.
_SAME_MAJORITY = (pi1, sp.S.Half + BY_SIZE[major_label] / 4)
_SHARES = tuple(equation(share, BY_SIZE[share]) for share in (major, minor))


def _by_size(formula: Basic) -> Basic:
    """The formula with the larger and the smaller share written in terms of pi1."""
    return substitute(formula, BY_SIZE)


def _equations_at(collapse: Collapse, samples: sp.Expr) -> dict[str, sp.Eq]:
    """The equations of rho, `a` and `c`, for a number of samples per feature."""
    side = collapse.per_sample
    return {
        "rho": equation(samples * side.alignment, rho),
        "a": equation(samples * side.balance, sp.S.Zero),
        "c": equation(samples * side.noise, 1 - rho**2),
    }


def collapse_boundary(collapse: Collapse, own: tuple[Variable, ...]) -> Model:
    """Build the model of delta_c, at which the cost's slope at zero weights vanishes.

    `own` lists the parameters that the user declared. The model keeps those on which that slope depends.
    """
    boundary = 1 / collapse.per_sample.curvature
    of_data = (p for p in Mixture.parameters if p.symbol != delta)
    of_loss = (p for p in own if collapse.slope.has(p.symbol))
    parameters = (*of_data, *of_loss)
    never = "the signal is too strong, or the classes too equal, for the weights ever to collapse"
    return Model(
        name="collapse-boundary",
        title="Collapse boundary",
        parameters=parameters,
        unknowns=(Variable(rho, sp.Interval.open(-1, 1)), Variable(a, REAL), Variable(c, POSITIVE)),
        equations={name: _by_size(stated) for name, stated in _equations_at(collapse, boundary).items()},
        outputs={delta_c.name: _by_size(boundary)},
        phases=(
            Phase("finite", PhaseKind.EQUATIONS, mu < mu_c, "enough samples make the weights collapse"),
            Phase("never", PhaseKind.CLOSED_FORM, mu >= mu_c, never, {delta_c.name: sp.oo}),
        ),
        boundaries={mu_c.name: _critical_signal(collapse, tuple(p for p in parameters if p.symbol != mu))},
        steps=LazySteps(partial(_boundary_steps, collapse)),
        scope=Scope.OPTIMUM,
        symmetries=(Symmetry(mu, sp.S.Zero, rho, rho.name),),
        route=Continuation((_SAME_MAJORITY, (mu, sp.S.Zero)), last=mu),
    )


def _critical_signal(collapse: Collapse, parameters: tuple[Variable, ...]) -> Model:
    """The model of mu_c, the signal below which enough samples make the weights collapse."""
    # With equal shares the best `a` is infinite.
    balanced = {mu_c.name: collapse.critical_signal.xreplace({a: sp.oo})}
    return Model(
        name="critical-signal",
        title="Strongest signal at which the weights can collapse",
        parameters=parameters,
        unknowns=(Variable(a, REAL),),
        equations={"a": _by_size(collapse.population_equation)},
        outputs={mu_c.name: _by_size(collapse.critical_signal)},
        phases=(
            Phase("unequal", PhaseKind.EQUATIONS, sp.Ne(pi1, sp.S.Half), "the classes are unequal"),
            Phase("equal", PhaseKind.CLOSED_FORM, sp.Eq(pi1, sp.S.Half), "the classes are equal", balanced),
        ),
        scope=Scope.OPTIMUM,
        route=Continuation((_SAME_MAJORITY,)),
    )


def _slope_for_reading(collapse: Collapse) -> sp.Expr:
    """The cost's slope at zero weights: the minority's terms, and then the others over the denominator 2c."""
    without_majority, rest = collapse.slope.as_independent(major, rho**2, as_Add=True)
    others, minority = without_majority.as_independent(minor, as_Add=True)
    numerator = sp.collect(sp.expand(2 * c * (rest + others)), major * delta)
    return sp.factor_terms(minority) + numerator / (2 * c)


def _boundary_steps(collapse: Collapse) -> tuple[Step, ...]:
    """The boundary's derivation in words."""
    slope = _slope_for_reading(collapse)
    return (
        Step(
            "slope", "Slope at zero weights",
            (equation(Minimum(Maximum(slope.xreplace({delta: delta_c}), c), rho, a), sp.S.Zero), *_SHARES),
            ("Let the norm of the weights fall to 0. In deviations of the margin, the majority's mean is ", a,
             " below the kink, and the prox stays on the kink over a width of ", c, ". The minority is ever further "
             "from the kink, so its moments become polynomials. The problem is convex, so zero "
             "weights are optimal once the slope is no longer negative, which is for ", delta >= delta_c, "."),
            ("The classes are unequal, so that the best intercept for zero weights is on the kink.",),
        ),
        Step(
            "equations", "Fixed-point equations",
            (*_equations_at(collapse, delta_c).values(), equation(delta_c, 1 / collapse.per_sample.curvature),
             *_SHARES),
            ("These are the estimator's equations in the same limit.",),
            ("The slope problem is convex-concave, so a root is the optimum.",),
        ),
        Step(
            "finite", "When the boundary is finite",
            (equation(mu_c, collapse.critical_signal), collapse.population_equation),
            ("With unlimited data ", c, " is 0 and ", rho, " is 1, and the slope per sample is ",
             sp.factor_terms(collapse.population_slope), ". Its minimum over ", a, " is positive exactly for ",
             mu < mu_c, ". Otherwise ", delta_c, " is infinite."),
            ("With equal classes ", equation(mu_c, sp.S.Zero), "."),
        ),
    )  # fmt: skip
