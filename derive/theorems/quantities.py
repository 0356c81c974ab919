"""The quantities of a finite fit to which a model's outputs belong, so that a theorem can say what converges.

An output of an estimator is a formula in overlaps, and in means over the weights, the training samples or a new sample.
Each of those is the limit of something that can be read off a fit ŵ. For example,

    mse = E[(w - w0)²]   is the limit of   ‖ŵ - w0‖²/p,
    error = E_fresh[step(-t)]   is the limit of   P(y_new·x_new·ŵ/√p < 0 | data).

The literature's theorems cover test functions that are continuous and grow at most like a square. A mean that jumps
where the limit law has an atom, such as the LASSO's share of weights that are not 0, is beyond them: `is_covered`.
"""

import sympy as sp
from sympy import Expr

from derive.calculus.channel import VALUE
from derive.calculus.convex import Convex
from derive.formulas.special import step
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
    finite = {mean: over_features(mean.args[0], k.w_hat) / k.p for mean in output.atoms(WeightMean)}
    finite |= {mean: problem.total_loss(mean.args[0], k.w_hat, k.b_hat) / k.n for mean in output.atoms(SampleMean)}
    finite |= {mean: k.GivenMean(problem.at_sample(mean.args[0], k.new)) for mean in output.atoms(FreshMean)}
    for indicator, label in ((s.in_class1, 1), (s.in_class0, -1)):
        mistakes = FreshMean(indicator * step(-s.t))
        if output.has(mistakes):
            finite[mistakes] = class_error(problem, label) * finite.get(FreshMean(indicator), FreshMean(indicator))
    quantity = output.xreplace(finite)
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


def _is_tame(body: Expr, variable: Expr, functions: list[Convex]) -> bool:
    """Whether a test function grows at most like a square, and has no jump at a kink, where the limit has an atom."""
    scale = sp.Dummy(positive=True)
    bounded = {call: sp.Dummy() for call in body.atoms(step, sp.sign)}
    grown = body.xreplace(bounded).xreplace({variable: scale, s.w0: scale / 2, s.shape: scale / 3})
    grown = grown.replace(lambda part: isinstance(part, sp.Abs | sp.Max | sp.Min), lambda part: sp.Add(*part.args))
    if grown.has(sp.Piecewise, sp.floor) or not grown.is_polynomial(scale) or sp.degree(grown, scale) > 2:
        return False
    kinks = [joint.point for function in functions for joint in function.joints if joint.is_kink]
    return all(jump.args[0].xreplace({variable: kink}) != 0 for jump in bounded for kink in kinks)


def is_covered(problem: Problem, output: Expr) -> bool:
    """Whether the convergence of an output follows from the convergence of the means of test functions."""
    setting = problem.setting
    of_weights = (_is_tame(mean.args[0], s.w, [setting.convex_penalty]) for mean in output.atoms(WeightMean))
    of_samples = (_is_tame(mean.args[0], s.t, [*setting.convex_losses.values()]) for mean in output.atoms(SampleMean))
    return all(of_weights) and all(of_samples)
