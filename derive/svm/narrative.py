"""The derivation of Kammoun and Alouini's equations for SVMs in words, as `derive show` prints it.

The SVM minimises a hinge loss of the margins y·(x·w + bias), or requires them to be at least 1, with a ridge penalty on
w. The data are two Gaussian classes with the labels y = ±1, the means ±μ and the noise level σ. The equations give the
limit of its test error as the samples and the p features grow in proportion. The text lets a reader follow that result,
and compare it with the paper. Nothing is derived here: the formulas come from a `ScalarProblem`.

The steps are:

1. Those of any estimator. The convex Gaussian min-max theorem replaces the fit by an auxiliary problem (AO) in a few
   scalars: the weights' inner product m with μ, their mean square q, the scale V of the loss's Moreau envelope, and the
   Lagrange multipliers m̂, q̂ and V̂.
2. The multipliers are eliminated, and m and q give way to the weights' norm q0 and their cosine rho with μ. A test
   sample's margin is then normal, with the `mean` rho·q0·‖μ‖ + y·bias and the standard `deviation` σ·q0.
3. The loss's envelope and prox are written out piece by piece.
4. The envelope's mean is put in closed form, in the paper's eta = bias/deviation and xi = deviation/V.
5. The derivatives are set to zero, which gives the equations.
6. The errors follow from the law of the margin.

A `Step`'s arguments are its name, its title, its formulas, the reason that justifies it, and what it assumes. The last
two are `Prose`: tuples of strings and formulas. `MOMENTS` is the sentence that defines the truncated normal moments,
and `POINT` is the symbol for the prox's input.
"""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp
from sympy import Expr, Symbol

from derive.formulas.operators import Maximum, Minimum
from derive.limits.narrative import MOMENTS, POINT, reduction_steps
from derive.model import Prose, Step, equation
from derive.problems import symbols as s
from derive.problems.notation import Envelope, Norm, Prox
from derive.problems.symbols import V, bias, eta, q0, rho, xi, y
from derive.svm.closed_form import ScalarProblem
from derive.svm.variables import POLAR


# fmt: off
def narrate(problem: ScalarProblem, outputs: Mapping[str, Expr]) -> tuple[Step, ...]:
    """All the steps from the estimator to its `outputs`, in order."""
    *first, overlaps, scalar, limit = reduction_steps(problem.potential)
    scalar_and_limit = Step(
        "scalar", "Scalar AO and its limit", (scalar.expression, limit.expression),
        (*scalar.reason, " ", *limit.reason), (*scalar.assumption, " ", *limit.assumption),
    )
    return (
        *first,
        replace(overlaps, name="directions"),
        scalar_and_limit,
        _variables_step(problem),
        _envelope_step(problem),
        _closed_form_step(problem),
        _equations_step(problem),
        _outputs_step(problem, outputs),
    )


def _definitions(problem: ScalarProblem) -> list[sp.Eq]:
    return [equation(name, value) for name, value in problem.definitions.items()]


def _variables_step(problem: ScalarProblem) -> Step:
    return Step(
        "limit", "The limit in the paper's variables",
        (problem.limit, *(equation(*pair) for pair in POLAR.items())),
        ("With a ridge penalty the minimum over a weight is explicit, and so are ", s.m_hat, " and ", s.V_hat,
         ", while ", s.q_hat, " drops out. The paper's weights are these over ", sp.sqrt(s.p),
         ", so their norm is ", equation(q0, Norm(s.w) / sp.sqrt(s.p)), ", and ", rho, " is their cosine with ",
         s.mu_vector, ". From here on, ", V, " stands for ", s.sigma**2 * V, ". The average over ", y,
         " gives the label 1 the weight ", s.pi1, " and the label -1 the rest."),
        ("The noise is isotropic, so that only the norm of ", s.mu_vector, " matters."),
    )


def _envelope_step(problem: ScalarProblem) -> Step:
    return Step(
        "envelope", "Prox and envelope",
        (equation(Envelope(POINT, V), problem.envelope.as_expression()),
         equation(Prox(POINT, V), problem.loss.prox(POINT, V).as_expression())),
        ("The optimality condition of the prox is linear on each piece of the loss and is met on a whole "
         "range of ", POINT, " at a kink."),
        ("The loss is piecewise quadratic.",),
    )


def _closed_form_step(problem: ScalarProblem) -> Step:
    min_max = Minimum(Maximum(problem.objective, xi), q0, rho, eta)
    return Step(
        "closed-form", "Closed form", (min_max, *_definitions(problem), equation(xi, problem.deviation / V)),
        ("The envelope is integrated piece by piece with truncated Gaussian moments. ", *MOMENTS, "."),
        ("The weights are not all zero: ", sp.Gt(q0, 0, evaluate=False), "."),
    )


def _equations_step(problem: ScalarProblem) -> Step:
    """The step that shows the stationarity conditions, and says how a hard margin's constraint enters them."""
    reason: Prose = (
        "The derivatives in ", q0, ", ", rho * q0, ", ", bias, " and ", V,
        " are set to zero, and positive factors are cancelled.",
    )
    if problem.is_constrained:
        reason += (
            " The objective is linear in ", xi, ", which is therefore the multiplier of a constraint. "
            "The constraint loosens as ", q0, " grows, so the least feasible ", q0, " makes it an equality.",
        )
    return Step(
        "equations", "Fixed-point equations", (*problem.equations.values(), *_definitions(problem)), reason,
        ("By convexity a root is the optimum, so there is at most one.",),
    )


def _outputs_step(problem: ScalarProblem, outputs: Mapping[str, Expr]) -> Step:
    return Step(
        "outputs", "Error rates and other outputs",
        tuple(equation(Symbol(name), value) for name, value in outputs.items() if name != str(value)),
        ("A fresh sample of class ", y, " has the margin ", problem.mean + problem.deviation * s.G,
         " and is misclassified when that is negative. Class 0 has the label -1."),
        ("The sample is independent of the training set.",),
    )
# fmt: on
