"""An estimator for each kind of data and of loss, with a point at which it has a solution."""

import derive
from helpers.estimators import HINGE

RIDGE = "w^2/4"
LASSO = "0.3*|w|"
LOGISTIC = "softplus(-t)"
NOISE = "normal(0, 0.5)"
SPARSE = "0.7*point(0) + 0.3*normal(0, 1)"


def linear(**keys):
    return {"kind": "linear", "noise": NOISE, **keys}


def response(law, **keys):
    return {"kind": "response", "response": law, **keys}


def mixture(**keys):
    return {"kind": "mixture", **keys}


def features(activation, ratio):
    return {"activation": activation, "ratio": ratio}


BLOCKS = [{"share": "1/4", "covariance": 4, "signal": "normal(0, 2)"}, {"share": "3/4", "signal": SPARSE}]
COSTS = {"class1": HINGE, "class0": f"3*{HINGE}"}
# For each name, the arguments of `estimator`.
MODELS = {
    "ar1": ("huber(t, 1)", RIDGE, linear(covariance="ar1(0.7)", signal="normal(0, sqrt(Lambda))"), False),
    "singular wishart": (HINGE, RIDGE, mixture(covariance="marchenko_pastur(1.1)"), True),
    "power law": ("t^2/2", RIDGE, linear(covariance="ar1(0.5)", signal="normal(0, Lambda^(-1/4))"), False),
    "uniform spectrum": ("t^2/2", RIDGE, linear(covariance="uniform(0.2, 3)"), False),
    "uniform lasso": ("t^2/2", LASSO, linear(covariance="uniform(0.5, 2)", signal=SPARSE), False),
    "blocks": ("|t|", LASSO, linear(blocks=BLOCKS, unobserved="0.3"), True),
    "laplace signal": ("t^2/2", LASSO, linear(signal="laplace(0, 1)"), False),
    "uniform signal": ("t^2/2", LASSO, linear(signal="uniform(-1, 2)"), False),
    "unobserved teacher": (HINGE, RIDGE, {"kind": "teacher", "link": "step(u)", "unobserved": "0.5"}, True),
    "class variances": (HINGE, LASSO, mixture(covariance={"class1": 1, "class0": 3}), True),
    "class lists": (LOGISTIC, RIDGE, mixture(covariance={"class1": [1, 2, 4], "class0": [3, 1, 0.5]}), True),
    "class spectrum": ("(1 - t)^2/2", RIDGE, mixture(covariance={"class1": "ar1(0.5)", "class0": 2}), True),
    "relu features": ("t^2/2", RIDGE, linear(noise="normal(1, 0.5)", features=features("max(0, u)", 2)), False),
    "tanh features": (
        LOGISTIC,
        RIDGE,
        {"kind": "teacher", "link": "step(u)", "features": features("tanh(u)", 1)},
        True,
    ),
    "linear features": ("t^2/2", RIDGE, linear(features=features("u", 2)), False),
    "laplace": ("huber(t, 1)", RIDGE, linear(noise="laplace(0.3, 1)"), True),
    "student": ("|t|", RIDGE, linear(noise="student(3, 0, 1)"), True),
    "fractional student": ("huber(t, 1)", RIDGE, linear(noise="student(2.5, 0, 1)"), False),
    "student squares": ("t^2/2", RIDGE, linear(noise="student(5, 0, 1)"), False),
    "cauchy outliers": ("huber(t, 1)", LASSO, linear(noise="0.8*normal(0, 0.5) + 0.2*cauchy(1, 2)"), True),
    "uniform noise": ("max(0, |t| - 0.5)", RIDGE, linear(noise="uniform(-1, 1)"), True),
    "single index": ("huber(y - score, 1)", RIDGE, response("normal(max(0, u), 0.3)"), True),
    "odd index": ("|y - score|", RIDGE, response("normal(tanh(u), 0.3)"), True),
    "bernoulli": ("softplus(score) - y*score", RIDGE, response("bernoulli(Phi(u))"), True),
    "squares of counts": ("(y - score)^2/2", RIDGE, response("poisson(exp(u/2))"), True),
    "costs": (COSTS, RIDGE, mixture(), True),
    "logit adjusted": ("softplus(-y*(score + 0.7))", RIDGE, {"kind": "teacher", "link": "step(u - 1)"}, False),
    "adversarial": ("softplus(0.3*norm(w) - t)", RIDGE, mixture(covariance=[1, 2]), True),
    "adversarial hinge": ("max(0, 1 + 0.2*norm(w) - t)", LASSO, mixture(), False),
    "adversarial squares": ("(|t| + 0.2*norm(w))^2/2", RIDGE, linear(), False),
    "square-root lasso": ("t^2", "|w|", linear(signal=SPARSE), False, "sqrt(L)"),
    "square of a sum": ("|t|", RIDGE, linear(), False, "L^2"),
}


def estimator(loss, penalty, data, intercept, outer=None):
    return derive.scalarize(derive.Estimator(loss, penalty, data, intercept, outer=outer))


def point_for(model):
    """Values of those of delta, mu and pi1 that the model has."""
    return {name: value for name, value in {"delta": 2, "mu": 1.2, "pi1": 0.7}.items() if name in model.symbols}
