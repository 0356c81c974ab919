"""The steps from the general limit to the SVM paper's equations, in words."""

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
    *first, overlaps, scalar, limit = reduction_steps(problem.potential)
    definitions = tuple(equation(name, value) for name, value in problem.definitions.items())
    multiplier: Prose = (
        " The objective is linear in ", xi, ", which is therefore the multiplier of a constraint. "
        "The constraint loosens as ", q0, " grows, so the least feasible ", q0, " makes it an equality.",
    )
    return (
        *first,
        replace(overlaps, name="directions"),
        Step(
            "scalar", "Scalar AO and its limit", (scalar.expression, limit.expression),
            (*scalar.reason, " ", *limit.reason), (*scalar.assumption, " ", *limit.assumption),
        ),
        Step(
            "limit", "The limit in the paper's variables",
            (problem.limit, *(equation(*pair) for pair in POLAR.items())),
            ("With a ridge penalty the minimum over a weight is explicit, and so are ", s.m_hat, " and ", s.V_hat,
             ", while ", s.q_hat, " drops out. The paper's weights are these over ", sp.sqrt(s.p),
             ", so their norm is ", equation(q0, Norm(s.w) / sp.sqrt(s.p)), ", and ", rho, " is their cosine with ",
             s.mu_vector, ". From here on, ", V, " stands for ", s.sigma**2 * V, ". The average over ", y,
             " gives the label 1 the weight ", s.pi1, " and the label -1 the rest."),
            ("The noise is isotropic, so that only the norm of ", s.mu_vector, " matters."),
        ),
        Step(
            "envelope", "Prox and envelope",
            (equation(Envelope(POINT, V), problem.envelope.as_expression()),
             equation(Prox(POINT, V), problem.loss.prox(POINT, V).as_expression())),
            ("The optimality condition of the prox is linear on each piece of the loss and is met on a whole "
             "range of ", POINT, " at a kink."),
            ("The loss is piecewise quadratic.",),
        ),
        Step(
            "closed-form", "Closed form",
            (Minimum(Maximum(problem.objective, xi), q0, rho, eta), *definitions, equation(xi, problem.deviation / V)),
            ("The envelope is integrated piece by piece with truncated Gaussian moments. ", *MOMENTS, "."),
            ("The weights are not all zero: ", sp.Gt(q0, 0, evaluate=False), "."),
        ),
        Step(
            "equations", "Fixed-point equations", (*problem.equations.values(), *definitions),
            ("The derivatives in ", q0, ", ", rho * q0, ", ", bias, " and ", V,
             " are set to zero, and positive factors are cancelled.", *(multiplier if problem.is_constrained else ())),
            ("By convexity a root is the optimum, so there is at most one.",),
        ),
        Step(
            "outputs", "Error rates and other outputs",
            tuple(equation(Symbol(name), value) for name, value in outputs.items() if name != str(value)),
            ("A fresh sample of class ", y, " has the margin ", problem.mean + problem.deviation * s.G,
             " and is misclassified when that is negative. Class 0 has the label -1."),
            ("The sample is independent of the training set.",),
        ),
    )
# fmt: on
