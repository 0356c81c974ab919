"""The quantities of a finite fit to which a model's outputs belong, so that a theorem can say what converges.

An output of an estimator is a formula in overlaps, and in means over the weights, the training samples or a new sample.
Each of those is the limit of something that can be read off a fit ŵ. For example,

    mse = E[(w - w0)²]   is the limit of   ‖ŵ - w0‖²/p,
    error = E_fresh[step(-t)]   is the limit of   P(y_new·x_new·ŵ/√p < 0 | data).

The literature's theorems cover test functions that are continuous and grow at most like a square. A mean that jumps
where the limit law has an atom, such as the LASSO's share of weights that are not 0, is beyond them: `is_covered`.
"""

from collections.abc import Iterator

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import LATENT, VALUE
from derive.calculus.convex import Convex
from derive.calculus.families import Listed, PointMass
from derive.formulas.special import step
from derive.model.cancelling import is_never_zero
from derive.problems import symbols as s
from derive.problems.linear import Linear
from derive.problems.notation import FreshMean, Norm, Probability, SampleMean, WeightMean
from derive.theorems import notation as k
from derive.theorems.problem import Problem, over_features, with_constraints
from derive.theorems.spelling import as_in_papers


def _overlaps(problem: Problem) -> dict[Expr, Expr]:
    """The overlaps and the intercept, as quantities of the fit."""
    data = problem.setting.data
    known: dict[Expr, Expr] = {s.N: WeightMean(s.w**2)}
    if problem.setting.intercept and not data.shifts_the_score:
        known[s.bias] = k.b_hat
    if data.has_true_weights:
        known[s.m] = WeightMean(data.coupling * s.w * s.w0)
        known |= {each.q: WeightMean(each.Lambda * s.w**2) for each in data.covariates.overlaps}
        if isinstance(data, Linear):
            known[s.q_free] = WeightMean(s.Lambda * (s.w - s.w0) ** 2) + data.unobserved
    else:
        score = k.OverRoot(k.Inner(k.At(k.x, k.new), k.w_hat), k.p)
        truth = k.OverRoot(k.Inner(k.At(k.v, k.new), k.beta), k.d)
        known |= {s.m: k.GivenCovariance(score, truth), s.q: k.GivenVariance(score)}
        if isinstance(data, Linear):
            known[s.q_free] = k.GivenVariance(score - truth) + data.unobserved
    known.setdefault(s.q_free, data.variance.xreplace(known))
    return known


def of_the_fit(problem: Problem, output: Expr) -> Expr | None:
    """The quantity whose limit an output is; None if the output belongs to the scalar problem alone, as V does."""
    setting = problem.setting
    data = setting.data
    if output == data.later_outputs().get("excess") and data.has_true_weights:
        output = WeightMean(s.Lambda * (s.w - s.w0) ** 2) + getattr(data, "unobserved", 0)
    output = output.xreplace(_overlaps(problem))
    loss, _ = with_constraints(problem.loss)
    penalty, _ = with_constraints(setting.penalty)
    output = output.xreplace({SampleMean(VALUE): setting.loss_weight * SampleMean(loss)})
    output = output.xreplace({WeightMean(VALUE): WeightMean(penalty), s.shape: s.w0 / data.signal_scale})
    if problem.eigenvalue is not None:
        output = output.xreplace({s.Lambda: problem.eigenvalue})
    output = problem.given(output)
    is_diagonal = data.covariates.is_diagonal
    sums = {mean: over_features(mean.args[0], k.w_hat, is_diagonal) / k.p for mean in output.atoms(WeightMean)}
    output = output.xreplace(sums)  # first, since a mean over the samples may have the weights' norm in it
    finite = {mean: problem.total_loss(mean.args[0], k.w_hat, k.b_hat) / k.n for mean in output.atoms(SampleMean)}
    finite |= {mean: k.GivenMean(problem.at_sample(mean.args[0], k.new)) for mean in output.atoms(FreshMean)}
    for indicator, label in ((s.in_class1, 1), (s.in_class0, -1)):
        mistakes = FreshMean(indicator * step(-s.t))
        if output.has(mistakes):
            finite[mistakes] = class_error(problem, label) * finite.get(FreshMean(indicator), FreshMean(indicator))
    quantity = output.xreplace(finite)
    if quantity.has(sp.nan) or (quantity.has(k.Sigma, k.w0) and not data.has_true_weights):
        return None
    allowed = {parameter.symbol for parameter in setting.parameters}
    is_read_off = all(isinstance(symbol, k.Letter) or symbol in allowed for symbol in quantity.free_symbols)
    return quantity if is_read_off and quantity.has(k.w_hat, k.b_hat) and not quantity.has(FreshMean) else None


def class_error(problem: Problem, label: int) -> Expr:
    """The chance that a new sample of one class is misclassified."""
    mistake = as_in_papers(problem.at_sample(step(-s.t), k.new)).args[0]
    return Probability(k.Conditioned(mistake, k.Equal(k.At(k.y, k.new), label)))


def of_an_svm(problem: Problem) -> dict[str, Expr]:
    """The quantities of the fit for the outputs that are in the SVM paper's variables."""
    norm = Norm(k.w_hat)
    loss, _ = with_constraints(problem.loss)
    penalty = over_features(problem.given(problem.setting.penalty), k.w_hat)
    return {
        "q0": norm,
        "rho": k.Inner(k.w_hat, k.class_mean) / (norm * problem.given(s.mu)),
        "eta": k.b_hat / (problem.given(s.sigma) * norm),
        "margin": 1 / norm,
        "bias": k.b_hat,
        "objective": penalty + problem.total_loss(loss, k.w_hat, k.b_hat) / k.p,
        "support_fraction": problem.total_loss(k.Indicator(k.AtMost(s.t, 1)), k.w_hat, k.b_hat) / k.n,
        "error0": class_error(problem, -1),
        "error1": class_error(problem, 1),
        "error": k.GivenMean(problem.at_sample(step(-s.t), k.new)),
    }


def with_ties_halved(quantity: Expr) -> Expr:
    """A quantity in which a new sample with a score of 0 counts as half an error, as it does for zero weights."""

    def halved(chance: Expr) -> Expr:
        ties = {mistake: k.Equal(*mistake.args) for mistake in chance.atoms(k.Below)}
        return chance + chance.xreplace(ties) / 2

    quantity = as_in_papers(quantity)
    return quantity.xreplace({chance: halved(chance) for chance in quantity.atoms(Probability)})


def _grows_like_a_square(body: Expr, variables: list[Symbol]) -> bool:
    """Whether a test function is continuous apart from its steps, and at most quadratic in all its `variables`."""
    grown = body.xreplace({call: sp.Dummy() for call in body.atoms(step, sp.sign)})
    # Each argument gets a weight of its own, so that nothing cancels in |w|³ - w³.
    grown = grown.replace(
        lambda part: isinstance(part, sp.Abs | sp.Max | sp.Min),
        lambda part: sp.Add(*(sp.Dummy() * argument for argument in part.args)),
    )
    polynomial = None if grown.has(sp.Piecewise, sp.floor) else grown.as_poly(*variables)
    return polynomial is not None and bool(polynomial.total_degree() <= 2)


def _at_atoms(problem: Problem, formula: Expr) -> Iterator[Expr]:
    """A formula at each label and each atom of the true weights. It can be 0 with a positive chance only at those."""
    data = problem.setting.data
    formula = formula.xreplace({s.shape: s.w0 / data.signal_scale})
    if data.classifies and formula.has(s.y):
        yield from (formula.xreplace({s.y: label}) for label in (sp.S.One, sp.S.NegativeOne))
        return
    polynomial = formula.as_poly(s.w0) if formula.has(s.w0) else None
    if polynomial is None:
        yield formula
        return
    for family in (family for block in data.covariates.blocks for family in block.signal.families):
        if isinstance(family, PointMass):
            yield formula.xreplace({s.w0: data.signal_scale * family.args[0]})
        elif isinstance(family, Listed):
            yield from (formula.xreplace({s.w0: data.signal_scale * value}) for value in family.args[0].numbers)
        else:  # a polynomial that is not 0 has only a few roots
            yield polynomial.LC()


def _misses_the_kinks(problem: Problem, body: Expr, variable: Symbol, functions: list[Convex]) -> bool:
    """Whether a test function is shown to have no jump at a kink, where the limit law has an atom."""
    kinks = [joint.point for function in functions for joint in function.joints if joint.is_kink]
    jumps = [jump.args[0] for jump in body.atoms(step, sp.sign) if jump.has(variable)]
    gaps = (jump.xreplace({variable: kink}) for jump in jumps for kink in kinks)
    return all(is_never_zero(problem.given(each)) for gap in gaps for each in _at_atoms(problem, gap))


def is_covered(problem: Problem, output: Expr) -> bool:
    """Whether the convergence of an output follows from the convergence of the means of test functions."""
    setting = problem.setting
    of_a_sample = [s.t, s.noise, s.S, LATENT]
    if not setting.data.classifies:
        of_a_sample.append(s.y)
    sides = (
        (WeightMean, [s.w, s.w0, s.shape], [setting.convex_penalty]),
        (SampleMean, of_a_sample, [*setting.convex_losses.values()]),
    )
    return all(
        _grows_like_a_square(mean.args[0], variables)
        and _misses_the_kinks(problem, mean.args[0], variables[0], functions)
        for kind, variables, functions in sides
        for mean in output.atoms(kind)
    )
