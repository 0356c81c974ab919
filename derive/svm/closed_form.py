"""The SVM's limit in closed form, and its stationarity conditions, as in Theorems 2 and 4 of Kammoun and Alouini.

The catalogue's `hard-svm` and `soft-svm` are solved from the equations that are derived here, which need no quadrature
and can be compared with the paper's.

The estimator minimises a loss of each sample's margin y·(x·w + bias), plus a ridge penalty on w. The data are two
Gaussian classes with the labels y = ±1 and the means ±μ, and pi1 is the share of the class y = 1. As the samples and
the features grow in proportion, the optimal cost tends to the value of a min-max problem in four scalars:

    outside + weight · avg_y E M(mean + deviation·G; V)

The scalars are the weights' norm q0, their cosine rho with the class mean, the intercept `bias`, and V. `weight` is the
number of samples per feature, and `outside` is the penalty and the other terms that are not means. M is the loss's
Moreau envelope with the scale V, G is standard normal, avg_y is the mean over the label y, and `mean` and `deviation`
are those of a class's margin: rho·q0·‖μ‖ + y·bias and σ·q0, for the noise level σ. The objective is minimised in q0,
rho and the bias, and maximised in V. A piecewise quadratic loss has a piecewise quadratic envelope, so the expectation
is a sum of truncated Gaussian moments T(k, a) = E max(0, G + a)^k.

The results are written in the paper's variables, which are q0, rho, eta = bias/deviation and xi = deviation/V. Common
factors are pulled out so that they read as the paper's do. `derive.svm.polar` makes a `Model` of them.
"""

from functools import cached_property

import sympy as sp
from sympy import Expr

from derive.calculus.gaussian import gaussian_expectation
from derive.calculus.piecewise import PiecewiseFunction
from derive.calculus.tails import expand_around_moments
from derive.denoisers.denoiser import Argument
from derive.denoisers.prox import ConvexProx, ProxInput
from derive.formulas.quick import derivative
from derive.formulas.ratios import factor
from derive.formulas.special import Phi, T, as_truncated_moment
from derive.limits.narrative import POINT
from derive.limits.potential import Potential
from derive.model import equation
from derive.problems.notation import ClassAverage, Envelope, objective_of, split_off, the, write_out_classes
from derive.problems.symbols import G, V, a_y, bias, eta, pi1, q0, rho, xi
from derive.svm.variables import limit_in_polar_variables

# The expectation is taken for these placeholders, and the margin's own mean and deviation are put in afterwards.
_mean = sp.Dummy("mean", real=True)
_deviation = sp.Dummy("deviation", positive=True)


class ScalarProblem:
    """The limit's min-max problem, taken apart so that its expectation can be worked out.

    Attributes:
        potential: The same problem as `derive.limits` states it, before the change of variables.
        loss: The loss, as a convex function of the margin.
        limit: The min-max problem in q0, rho, the bias and V.
        outside: The terms of its objective that are outside the mean over the samples.
        weight: The factor of that mean, which is the number of samples per feature.
        mean: The mean of the margin in class y.
        deviation: The standard deviation of that margin.
    """

    def __init__(self, potential: Potential) -> None:
        self.potential = potential
        self.loss = potential.setting.convex_loss
        self.limit = limit_in_polar_variables(potential)
        self.outside, self.weight = split_off(objective_of(self.limit), the(ClassAverage, self.limit))
        self.mean, self.deviation = split_off(the(Envelope, self.limit).args[0], G)

    @cached_property
    def _stationarity(self) -> dict[str, sp.Eq]:
        return _stationarity(self)

    @cached_property
    def is_constrained(self) -> bool:
        """Whether the problem is that of a hard margin, in which xi is the multiplier of a constraint.

        That constraint must loosen as q0 grows, so that the least q0 makes it an equality.
        """
        constraint = self._stationarity["xi"]
        if constraint.has(xi) or self.objective.xreplace({xi: 0}).has(ClassAverage):
            return False
        summand = the(ClassAverage, constraint.lhs).args[0]
        return bool(summand.xreplace({a_y: self.definitions.get(a_y, a_y)}).diff(q0).is_negative)

    @property
    def equations(self) -> dict[str, sp.Eq]:
        """The stationarity conditions, each under the name of the unknown that it fixes.

        For a hard margin, the derivative in q0 only gives the multiplier xi its value, and the constraint fixes q0.
        """
        found = self._stationarity
        if self.is_constrained:
            return {"q0": found["xi"], "rho": found["rho"], "bias": found["bias"]}
        return found

    @cached_property
    def envelope(self) -> PiecewiseFunction:
        """The loss's Moreau envelope with the scale V, piece by piece."""
        return self.loss.envelope(POINT, V)

    @cached_property
    def definitions(self) -> dict[sp.Symbol, Expr]:
        """The formulas' abbreviations: eta, and a_y if the envelope has a breakpoint.

        a_y is the distance, in deviations, from a class's mean margin up to the last breakpoint.
        """
        scaled_bias = {eta: bias / self.deviation}
        if not self.envelope.breakpoints:
            return scaled_bias
        distance = (self.envelope.breakpoints[-1] - self.mean) / self.deviation
        return {a_y: self.in_new_variables(distance), **scaled_bias}

    @cached_property
    def smoothed_envelope(self) -> Expr:
        """The envelope's mean at a normal point, in the placeholders for that point's mean and deviation."""
        return gaussian_expectation(self.envelope, _mean, _deviation)

    @cached_property
    def objective(self) -> Expr:
        """The closed form, to be minimised over q0, rho and eta and maximised over xi."""
        divisor, summand = _pull_out_positive_factor(self.abbreviate(self.smoothed_envelope))
        cost, coupling = self.outside.as_independent(V, as_Add=True)
        coupling = _tidy(self.in_new_variables(coupling) / divisor)
        return cost + divisor * (self.weight * ClassAverage(summand, pi1) + coupling)

    def in_new_variables(self, expression: Expr) -> Expr:
        """Measure the bias and the envelope's scale in deviations: b = eta·deviation, V = deviation/xi."""
        return sp.expand(expression.xreplace({V: self.deviation / xi, bias: eta * self.deviation}))

    def expectation(self, function: PiecewiseFunction) -> Expr:
        """E f(mean + deviation G) in the new variables."""
        return self.abbreviate(gaussian_expectation(function, _mean, _deviation))

    def abbreviate(self, expression: Expr) -> Expr:
        """Replace the placeholders by the margin's own mean and deviation, with the mean written in terms of a_y."""
        breakpoints = self.envelope.breakpoints
        mean = breakpoints[-1] - a_y * self.deviation if breakpoints else self.mean
        return self.in_new_variables(expression.xreplace({_mean: mean, _deviation: self.deviation}))

    def spell_out(self, expression: Expr) -> Expr:
        """Write a formula in the parameters and unknowns alone, for both classes."""
        spelled = {name: self._with_bias(value) for name, value in self.definitions.items()}
        return write_out_classes(expression.xreplace(spelled))

    def _with_bias(self, expression: Expr) -> Expr:
        """The expression in the bias and not in eta, with the terms that are divided by the deviation put together.

        As the weights collapse to 0, eta is huge and cancels 1/deviation. So the bias is subtracted before dividing.
        """
        rest, steep = sp.expand(expression.xreplace({eta: bias / self.deviation})).as_independent(q0, as_Add=True)
        return rest + sp.expand(steep * self.deviation) / self.deviation


def _stationarity(problem: ScalarProblem) -> dict[str, sp.Eq]:
    """One equation for each unknown, named after it.

    Each says that the objective's derivative is 0, with the mean over the samples on the left and the rest on the
    right. Differentiating in `along` = rho·q0, the component of w along μ, and not in rho, gives the short forms with
    no further algebra.
    """
    along = sp.Dummy("along", real=True)
    outside = problem.outside.xreplace({rho: along / q0})
    mean = problem.mean.xreplace({rho: along / q0})
    # The "denoiser" is the loss's proximal map. It writes a derivative of E M as the mean of a formula in that map, by
    # Stein's identity, and takes the mean at the normal input `at`.
    denoiser = ConvexProx(problem.loss)
    argument = Argument(mean, problem.deviation**2, V)
    at = ProxInput(V, _mean, sp.S.Zero, _deviation)
    equations = {}
    for unknown, direction in ((q0, q0), (rho, along), (bias, bias), (xi, V)):
        inside = denoiser.expect(denoiser.envelope_derivative(argument, direction), at)
        divisor, summand = _pull_out_positive_factor(problem.abbreviate(inside.xreplace({along: rho * q0})))
        constant, summand = _pull_out_parameters(summand)
        right = -problem.in_new_variables(derivative(outside, direction).xreplace({along: rho * q0})) / divisor
        left = problem.weight * constant * ClassAverage(summand, pi1)
        equations[unknown.name] = equation(left, _tidy(right))
    return equations


def moment_coefficients(expression: Expr) -> dict[Expr, Expr]:
    """The coefficient of each truncated moment, and of 1, with the highest moment first."""
    coefficients: dict[Expr, Expr] = {}
    for term in sp.Add.make_args(expand_around_moments(expression)):
        coefficient, moment = term.as_independent(T, Phi, as_Add=False)
        coefficients[moment] = coefficients.get(moment, sp.S.Zero) + coefficient

    def rank(moment: Expr) -> tuple[int, int, object]:
        parts = as_truncated_moment(moment)
        if parts is None:  # the constant term comes last
            parts = (-1, moment)
        order, argument = parts
        return -order, len(sp.Add.make_args(argument)), sp.default_sort_key(argument)

    return {moment: factor(coefficients[moment]) for moment in sorted(coefficients, key=rank)}


def _pull_out_positive_factor(expression: Expr) -> tuple[Expr, Expr]:
    """Write a sum of moments as divisor·rest, and return (divisor, rest).

    The divisor is the part of the highest moment's coefficient that has a known sign, so an equation may be divided by
    it.
    """
    coefficients = moment_coefficients(expression)
    leading = next(iter(coefficients.values()))
    divisor = sp.Mul(*(f for f in sp.Mul.make_args(leading) if f.is_positive or f.is_negative))
    return divisor, sp.Add(*(factor(value / divisor) * moment for moment, value in coefficients.items()))


def _pull_out_parameters(summand: Expr) -> tuple[Expr, Expr]:
    """Write the summand as constant·rest, where the constant has the common nonnegative symbols, such as mu."""
    factors = sp.Mul.make_args(sp.factor_terms(summand, sign=False))
    constant = sp.Mul(*(f for f in factors if f.is_Symbol and f.is_nonnegative))
    common = sp.Mul(*(f for f in factors if f.is_Symbol and not f.is_nonnegative))
    rest = sp.Add(*(term / (constant * common) for term in sp.Add.make_args(summand)))
    return constant, common * rest


def _tidy(expression: Expr) -> Expr:
    """The shorter of the expanded and the factored form."""
    return min(sp.expand(expression), factor(expression), key=sp.count_ops)
