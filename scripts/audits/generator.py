"""The audit's random models: each seed gives one model file for an estimator, and the points at which to try it.

The formulas come from the *pools* below, in which a repeated entry is more likely. A loss is in `t`, the residual or
the margin; a penalty is in a weight `w`; `u` is the true score, `Lambda` an eigenvalue of the covariance, and `delta`
the ratio of samples to features. A phase is a regime such as exact recovery, where the answer changes its kind.

Parts drawn independently would seldom meet in the ways that make a phase: exact recovery needs an atom of the signal
on a kink of the penalty and an atom of the noise on the least of the loss, all at once. So a seed first picks a theme,
which draws from the pools that suit it. To add a formula, put it in a pool. To add a kind of model, add a theme.

Any change to a pool, or to the order of the draws, changes the model that each seed names.
"""

from collections.abc import Callable
from random import Random
from typing import Any, NamedTuple

from audits.documents import FROM_ABOVE, Case, Document, Point, names_used

Section = dict[str, Any]
Parts = tuple[Section, Section]
"""The sections [estimator] and [data] of a model file."""


class _ParameterPool(NamedTuple):
    """A parameter's domain, and the values that it takes."""

    domain: str
    values: list[str]


PARAMETERS = {
    "alpha": _ParameterPool("(0, inf)", ["0.05", "0.2", "0.5", "1", "2"]),
    "k": _ParameterPool("(0, inf)", ["0.3", "0.5", "1"]),
    "band": _ParameterPool("[0, inf)", ["0", "0.25", "0.5"]),
    "a": _ParameterPool("(-inf, inf)", ["0", "0", "1", "0.5", "-1"]),
    "epsilon": _ParameterPool("(0, 1)", ["0.1", "0.2", "0.5"]),
    "tau": _ParameterPool("(0, inf)", ["0.2", "0.5", "1"]),
    "radius": _ParameterPool("(0, inf)", ["0.1", "0.3", "1"]),
}
"""The parameters that a formula may use."""

MAY_VANISH = ["alpha", "alpha", "alpha", "k", "epsilon", "tau"]
"""The parameters that may be given as `0+`, for the limit as they fall to 0."""
DELTAS = [
    ["0.24", "0.32", "0.44"],
    ["0.52", "0.64", "0.72"],
    ["0.84", "0.92"],
    ["1.2", "1.5", "1.8"],
    ["2.5", "3", "4"],
    ["5", "7", "10"],
]
"""A model is tried at one value from each row. They miss the round numbers at which many boundaries lie."""

RIDGE = "alpha*w^2/2"
STRICT_PENALTIES = [RIDGE, RIDGE, RIDGE, "alpha*(abs(w) + w^2/4)", "alpha*(w - 1/2)^2", "alpha*w^2/2 + max(0, -w)"]
KINKED_PENALTIES = ["alpha*abs(w)", "alpha*abs(w)", "alpha*max(w, -2*w)", "alpha*(abs(w) + abs(w - 1))"]
FLAT_PENALTIES = [
    "max(0, -w)^2",
    "max(0, -w)^2",
    "alpha*max(0, -w)",
    "alpha*max(0, abs(w) - 1)",
    "max(0, abs(w) - 1)^2",
]
PENALTIES = [*STRICT_PENALTIES, *KINKED_PENALTIES, "alpha*huber(w, 1/2)", "0", "0"]
CONSTRAINTS = ["w >= 0", "w >= 0", "-1 <= w <= 1", "0 <= w <= 1", "w >= -1", "w <= 1"]

ROBUST_LOSSES = ["abs(t)", "huber(t, k)", "max(0.3*t, -0.7*t)", "max(0, abs(t) - band)"]
RESIDUAL_LOSSES = [*ROBUST_LOSSES, "t^2/2", "t^2/2", "t^2/2", "max(0, abs(t) - k)^2", "abs(t) + t^2/4"]
RESIDUAL_CONSTRAINTS = ["t == 0", "-k <= t <= k", "abs(t) <= 1", "t >= 0"]
HINGES = ["max(0, 1 - t)", "max(0, 1 - t)", "max(0, 1 - t, 1 - 2*t)", "abs(1 - t)"]
MARGIN_LOSSES = [*HINGES, "max(0, 1 - t)^2", "(1 - t)^2/2", "(1 - t)^2/2", "huber(max(0, 1 - t), k)"]
MARGIN_CONSTRAINTS = ["t >= 1", "t >= 1", "t >= k", "t == 1"]

SIGNALS = [
    "normal(0, 1)",
    "normal(0, 1)",
    "normal(1/2, 1)",
    "(1 - epsilon)*point(0) + epsilon*normal(0, 1)",
    "0.7*point(0) + 0.3*point(1)",
    "[-1, 1]",
    "[0, 0, 1/2, 2]",
    "normal(0, sqrt(Lambda))",
    "normal(0, 1/sqrt(delta))",
]
COSTLY_SIGNALS = ["uniform(-1, 2)", "laplace(0, 1)", "0.8*point(0) + 0.2*laplace(0, 1)", "student(6, 0, 1)"]
ATOMIC_SIGNALS = [
    "(1 - epsilon)*point(0) + epsilon*normal(0, 1)",
    "(1 - epsilon)*point(0) + epsilon*point(1)",
    "0.8*point(a) + 0.2*point(1/2)",
    "0.8*point(0) + 0.2*uniform(0, 1)",
    "0.8*point(0) + 0.2*[1, 2, 3, 4]",
    "[0, 0, 0, 0, 0, 0, 0, 0, 1, 2]",
    "[0, 0, 0, 1/2, 1]",
    "[-1, 1]",
    "0.4*point(-1) + 0.4*point(1) + 0.2*point(0)",
    "poisson(0.2)",
    "bernoulli(0.3)",
]
SIGNALS_OF_LAMBDA = ["point(max(0, Lambda - 1))", "point(min(1, max(0, Lambda - 1)))", "point(step(Lambda - 1))"]
COVARIANCES = [
    "0.5*point(1/2) + 0.5*point(2)",
    "[1/2, 1, 3]",
    "point(2)",
    "0.75*point(1) + 0.25*point(1 + tau)",
    "(1 - epsilon)*point(1) + epsilon*point(epsilon)",
]
RIDGE_COVARIANCES = ["uniform(1/2, 2)", "ar1(0.5)", "marchenko_pastur(1/2)", "point(1 + 1/delta)"]
SINGULAR_COVARIANCES = [
    "0.5*point(0) + 0.5*point(1)",
    "[0, 1, 1, 2]",
    "0.75*point(1) + 0.25*point(band)",
    "marchenko_pastur(2)",
]

NOISES = [
    "normal(0, tau)",
    "normal(0, tau)",
    "normal(1/2, 1)",
    "0.8*normal(0, 1/2) + 0.2*normal(0, 2)",
    "0.8*point(0) + 0.2*normal(0, 2)",
    "[-1, 0, 0, 2]",
    "point(0)",
    "normal(0, 1/sqrt(delta))",
]
COSTLY_NOISES = ["uniform(-1, 1)", "laplace(0, 1/2)", "student(3, 0, 1)", "student(6, 0, 1/2)"]
ATOMIC_NOISES = ["0.9*point(0) + 0.1*normal(0, 2)", "[0, 0, 0, 0, 1]", "0.8*point(a) + 0.2*point(2)"]
NOISES_OF_DELTA = ["normal(0, 3/delta)", "normal(0, 2/delta)", "normal(0, delta/10)", "normal(0, 1/delta^2)"]
LINKS = ["step(u)", "step(u)", "Phi(u)", "Phi(2*u + 0.3)", "0.1 + 0.8*step(u)", "1/2"]
RESPONSES = ["0.9*normal(u, 1/2) + 0.1*normal(-u, 1)", "normal(2*u + 1, tau)", "normal(max(0, u), 1/2)"]

WEIGHT_OUTPUTS = {
    "selected": "E[step(abs(w))]",
    "positive": "E[step(w)]",
    "l1": "E[abs(w)]",
    "size": "norm(w)",
    "agreement": "E[w*w0]",
}
SAMPLE_OUTPUTS = {"negative": "E[step(-t)]", "missed": "E[step(abs(t))]", "spread": "E[t^2]", "clipped": "E[min(t, 1)]"}
CLASS_OUTPUTS = {"negative": "E[step(-t)]", "fit": "E[loss]", "optimism": "error - E[step(-t)]"}


def _sometimes(random: Random, chance: float, key: str, pool: list[Any]) -> Section:
    """With that chance an entry drawn from the pool, and otherwise none."""
    return {key: random.choice(pool)} if random.random() < chance else {}


def _intercept(random: Random, chance: float = 0.3) -> Section:
    return _sometimes(random, chance, "intercept", [True])


def _penalty(random: Random) -> Section:
    return {"penalty": random.choice(PENALTIES), **_sometimes(random, 0.2, "constraint", CONSTRAINTS)}


def _covariates(random: Random) -> Section:
    """The laws of the true weights and of the covariance, which sometimes differ between two blocks of features."""
    if random.random() < 0.1:
        first = {"share": "0.25", "covariance": "point(2)", "signal": random.choice(SIGNALS)}
        second = {"share": "0.75", "covariance": "point(1/2)", "signal": random.choice(["point(0)", "normal(0, 1)"])}
        return {"blocks": [first, second]}
    signals = COSTLY_SIGNALS if random.random() < 0.05 else SIGNALS
    return {"signal": random.choice(signals), **_sometimes(random, 0.25, "covariance", COVARIANCES)}


def _linear(random: Random) -> Section:
    return {"kind": "linear", "noise": random.choice(NOISES), **_sometimes(random, 0.1, "unobserved", ["0.2"])}


def _labelled(random: Random) -> Section:
    """Data with two classes: a Gaussian mixture, or labels from a teacher."""
    if random.random() < 0.75:
        return {"kind": "mixture"}
    return {"kind": "teacher", "link": random.choice(LINKS), **_sometimes(random, 0.1, "unobserved", ["0.2"])}


def _any_task(random: Random) -> Parts:
    """A loss with data that suit it, for regression or for classification."""
    if random.random() < 0.7:
        return {"loss": random.choice(RESIDUAL_LOSSES)}, _linear(random)
    return {"loss": random.choice(MARGIN_LOSSES)}, _labelled(random)


def regression(random: Random) -> Parts:
    """Any loss of the residual, with any penalty, on linear data."""
    estimator = {"loss": random.choice(RESIDUAL_LOSSES), **_penalty(random), **_intercept(random)}
    return estimator, _linear(random) | _covariates(random)


def classification(random: Random) -> Parts:
    """Any loss of the margin, with any penalty, on two classes."""
    estimator = {"loss": random.choice(MARGIN_LOSSES), **_penalty(random), **_intercept(random, 0.5)}
    return estimator, _labelled(random) | _covariates(random)


def many_kinks(random: Random) -> Parts:
    """A piecewise-quadratic loss with up to five kinks at random places. It falls on the left, and has a minimum."""
    data = _linear(random) if random.random() < 0.6 else {"kind": "mixture"}
    kinks = [tenths / 10 for tenths in sorted(random.sample(range(-15, 21), random.randint(1, 4)))]
    falling = [f"({kink} - t)" for kink in kinks[:-1]]
    if data["kind"] == "linear":
        lines = [*falling, f"({kinks[-1]} - t)", f"(t - {kinks[-1]})"]
    else:
        lines = [*falling, f"({max(kinks[-1], 0.5)} - t)"]
    terms = []
    for line in lines:
        weight = random.randint(2, 15) / 10
        power = random.choice(["", "^2"])
        terms.append(f"{weight}*max(0, {line}){power}")
    return {"loss": " + ".join(terms), "penalty": random.choice(STRICT_PENALTIES), **_intercept(random)}, data


def recovery(random: Random) -> Parts:
    """Atoms of the signal on kinks, on ends of constraints and on edges of flat pieces, with little or no noise."""
    data = {"kind": "linear", "noise": "point(0)", "signal": random.choice(ATOMIC_SIGNALS)}
    if random.random() < 0.15:
        data["signal"] = random.choice(SIGNALS_OF_LAMBDA)
        data["covariance"] = random.choice(["[1/2, 1, 3/2, 3]", "0.75*point(1/2) + 0.25*point(2)", "uniform(1/2, 5/2)"])
    estimator = random.choice([{"loss": "t^2/2"}, {"subject_to": "t == 0"}, {"loss": "abs(t)"}])
    if estimator == {"loss": "abs(t)"}:
        data |= _sometimes(random, 0.6, "noise", ATOMIC_NOISES)
    pools = [("penalty", KINKED_PENALTIES), ("penalty", FLAT_PENALTIES), ("constraint", CONSTRAINTS)]
    key, pool = random.choice(pools)
    return {**estimator, key: random.choice(pool), **_intercept(random, 0.1)}, data


def feasibility(random: Random) -> Parts:
    """A constraint on every sample, which too many samples cannot meet."""
    if random.random() < 0.6:
        estimator = {"subject_to": random.choice(RESIDUAL_CONSTRAINTS), **_sometimes(random, 0.2, "loss", ["t^2/2"])}
        data = {"kind": "linear", "noise": random.choice(NOISES_OF_DELTA + NOISES)}
    else:
        estimator = {"subject_to": random.choice(MARGIN_CONSTRAINTS)}
        data = _labelled(random)
    return estimator | _penalty(random) | _intercept(random), data | {"signal": random.choice(SIGNALS)}


def uniqueness(random: Random) -> Parts:
    """No penalty, or one with a flat piece, so that too few samples leave many fits."""
    estimator, data = _any_task(random)
    if random.random() < 0.2:  # these losses are least at w = 0, whether or not that is the only fit
        estimator = {"loss": random.choice(["max(0, -t)^2", "max(0, -t)"])}
        data = _labelled(random)
    estimator |= _sometimes(random, 0.25, "penalty", FLAT_PENALTIES)
    estimator |= _sometimes(random, 0.6, "constraint", CONSTRAINTS)
    return estimator | _intercept(random), data | {"signal": random.choice(SIGNALS)}


def collapse(random: Random) -> Parts:
    """Losses under which the weights may vanish."""
    by_class = {"class1": "2*max(0, 1 - t)", "class0": random.choice(HINGES)}
    loss = random.choice([*HINGES, by_class])
    penalty = random.choice([RIDGE, RIDGE, "alpha*abs(w)"])
    return {"loss": loss, "penalty": penalty, **_intercept(random, 0.85)}, _labelled(random)


def free_intercept(random: Random) -> Parts:
    """Losses that are linear where the scores may lie, so that equal classes leave the intercept undetermined."""
    loss = random.choice(["1 - t", "-t", "max(0, 1 - t + radius*norm(w))"])
    data = random.choice([{"kind": "mixture"}, {"kind": "mixture"}, {"kind": "teacher", "link": "Phi(u)"}])
    return {"loss": loss, "penalty": RIDGE, "intercept": True}, data


def spectra(random: Random) -> Parts:
    """Covariances that need a ridge penalty: singular, continuous or not diagonal."""
    estimator, data = _any_task(random)
    data["covariance"] = random.choice(SINGULAR_COVARIANCES + RIDGE_COVARIANCES)
    data["signal"] = random.choice(["normal(0, 1)", "normal(0, sqrt(Lambda))", "[-1, 1]"])
    return {**estimator, "penalty": RIDGE, **_intercept(random)}, data


def unlike_classes(random: Random) -> Parts:
    """A loss or a covariance for each of two classes."""
    estimator: Section = {"loss": random.choice(MARGIN_LOSSES), "penalty": random.choice(STRICT_PENALTIES)}
    data: Section = {"kind": "mixture"}
    if random.random() < 0.5:
        estimator["loss"] = {"class1": estimator["loss"], "class0": random.choice(MARGIN_LOSSES)}
    else:
        data["covariance"] = {"class1": "point(1)", "class0": random.choice(["point(2)", "[1/2, 2]"])}
    return estimator | _intercept(random, 0.6), data


def wider_noise(random: Random) -> Parts:
    """Noise that is not Gaussian, and may have heavy tails."""
    noise = random.choice([*COSTLY_NOISES, "cauchy(0, 1/2)"])
    losses = ROBUST_LOSSES if noise.startswith("cauchy") else [*ROBUST_LOSSES, "t^2/2", "t^2/2"]
    return {"loss": random.choice(losses), "penalty": RIDGE, **_intercept(random)}, {"kind": "linear", "noise": noise}


def responses(random: Random) -> Parts:
    """A response with a law of its own given the true score, such as counts."""
    if random.random() < 0.4:
        loss = "(y - score)^2/2"
        response = random.choice(["bernoulli(Phi(u))", "poisson(exp(u/2))"])
    else:
        loss = random.choice(["t^2/2", "t^2/2", "huber(y - score, k)"])
        response = random.choice(RESPONSES)
    estimator = {"loss": loss, "penalty": random.choice(PENALTIES), **_intercept(random, 0.5)}
    return estimator, {"kind": "response", "response": response}


def smooth(random: Random) -> Parts:
    """Losses and penalties whose proximal operator has no closed form."""
    mixture = {"kind": "mixture"}
    linear = {"kind": "linear", "noise": "normal(0, tau)"}
    teacher = {"kind": "teacher", "link": "sigmoid(2*u)"}
    counts = {"kind": "response", "response": "poisson(exp(u/2))"}
    choices = [
        ({"loss": "softplus(-t)", "penalty": random.choice([RIDGE, "0", "alpha*abs(w)"])}, mixture),
        ({"loss": "exp(-t)", "penalty": random.choice([RIDGE, "0"])}, mixture),
        ({"loss": "log(cosh(t))", "penalty": random.choice([RIDGE, "0"])}, linear),
        ({"loss": "t^2/2", "penalty": "alpha*w^4"}, linear),
        ({"loss": "softplus(-t)", "penalty": RIDGE}, teacher),
        ({"loss": "exp(score) - y*score", "penalty": RIDGE}, counts),
    ]
    ((estimator, data),) = random.choices(choices, weights=[4, 2, 3, 2, 1, 0.5])
    return estimator | _intercept(random), data


def norms_and_outers(random: Random) -> Parts:
    """A loss that uses the weights' norm, or an outer function of the total loss L, as in the square-root lasso."""
    if random.random() < 0.5:
        loss = random.choice(["max(0, 1 - t + radius*norm(w))", "max(0, 1 - t + radius*norm(w))^2"])
        return {"loss": loss, "penalty": RIDGE, **_intercept(random)}, {"kind": "mixture"}
    estimator = {
        "loss": "t^2",
        "outer": random.choice(["sqrt(L)", "sqrt(L)", "L + L^2"]),
        "penalty": random.choice([RIDGE, "alpha*abs(w)"]),
    }
    return estimator, {"kind": "linear", "noise": "normal(0, tau)", "signal": random.choice(SIGNALS)}


def random_features(random: Random) -> Parts:
    """Ridge-penalised regression on nonlinear random features."""
    features = {"activation": random.choice(["max(0, u)", "u + abs(u)/2"]), "ratio": random.choice(["1/2", "2"])}
    estimator = {"loss": random.choice(["t^2/2", "t^2/2", "huber(t, k)"]), "penalty": RIDGE, **_intercept(random)}
    return estimator, {"kind": "linear", "noise": "normal(0, tau)", "features": features}


def many_classes(random: Random) -> Parts:
    """Three or four Gaussian classes."""
    estimator = {"loss": random.choice(["square", "square", "softmax"]), "penalty": RIDGE, **_intercept(random, 0.5)}
    choices: list[Section] = [{"classes": 3}, {"classes": 4}, {"shares": [0.5, 0.3, 0.2]}]
    sizes = random.choice(choices)
    data = {"kind": "classes", "means": random.choice(["simplex", "orthogonal"]), **sizes}
    covariances = COVARIANCES + RIDGE_COVARIANCES + SINGULAR_COVARIANCES
    return estimator, data | _sometimes(random, 0.6, "covariance", covariances)


THEMES: dict[Callable[[Random], Parts], float] = {
    regression: 18,
    classification: 11,
    many_kinks: 2,
    recovery: 18,
    feasibility: 12,
    uniqueness: 10,
    collapse: 5,
    free_intercept: 2,
    spectra: 8,
    unlike_classes: 2,
    wider_noise: 2.5,
    responses: 2,
    smooth: 2.5,
    norms_and_outers: 2.5,
    random_features: 1,
    many_classes: 1.5,
}
"""How many models in a hundred have each theme. Those that cost much to derive or to solve are rare."""


def _outputs(random: Random, estimator: Section, data: Section) -> Section:
    """The section [outputs]: a few further outputs, from those that suit the model."""
    if data["kind"] == "classes":
        return {name: formula for name, formula in CLASS_OUTPUTS.items() if random.random() < 0.5}
    if data["kind"] == "response" or "features" in data:
        return {}
    used = names_used(data)
    of_weights = dict(WEIGHT_OUTPUTS)
    if used & {"ar1", "marchenko_pastur"}:
        of_weights = {"size": "norm(w)", "agreement": "E[w*w0]"}
    elif data.get("covariance") in SINGULAR_COVARIANCES:
        of_weights = {name: WEIGHT_OUTPUTS[name] for name in ("selected", "positive")}
    of_samples = dict(SAMPLE_OUTPUTS)
    if "alpha" in names_used(estimator) and data["kind"] == "linear" and random.random() < 0.4:
        of_samples = {"near": "E[step(alpha - abs(t))]"}
    if "student" in used:
        of_samples["fourth"] = "E[t^4]"
    if "cauchy" in used:
        of_samples.pop("clipped", None)
    outputs = {}
    for pool, chance in ((of_weights, 0.6), (of_samples, 0.4)):
        if random.random() < chance:
            name = random.choice(list(pool))
            outputs[name] = pool[name]
    return outputs


def _point(random: Random, document: Document, delta: str) -> Point:
    """Random values for all of a model's parameters, at a given delta."""
    point = {"delta": delta}
    for name in document["parameters"]:
        point[name] = random.choice(PARAMETERS[name].values)
    kind = document["data"]["kind"]
    if kind in ("mixture", "classes"):
        point["mu"] = random.choice(["0.2", "0.5", "1", "1", "2"])
        point["sigma"] = random.choice(["1", "1", "1.5"])
    if kind == "mixture" and "pi1" not in document["definitions"]:
        point["pi1"] = random.choice(["0.5", "0.3", "0.8"])
    return point


def _limits(random: Random, document: Document) -> list[Point]:
    """In some models, three more points at which one parameter is `0+`."""
    names = [name for name in MAY_VANISH if name in document["parameters"]]
    if not names or document["estimator"].get("loss") == "softmax" or random.random() > 0.3:
        return []
    name = random.choice(names)
    deltas = [random.choice(DELTAS[1]), random.choice(["1", *DELTAS[3]]), random.choice(DELTAS[4])]
    return [_point(random, document, delta) | {name: FROM_ABOVE} for delta in deltas]


def random_case(seed: int) -> Case:
    """The model that a seed names, with a point for each row of `DELTAS` and perhaps some limits."""
    random = Random(seed)
    (theme,) = random.choices(list(THEMES), weights=list(THEMES.values()))
    estimator, data = theme(random)
    outputs = _outputs(random, estimator, data)
    used = names_used([estimator, data, outputs])
    definitions = {}
    if data["kind"] == "mixture":
        definitions = _sometimes(random, 0.3, "pi1", ["1/2"])
    document = {
        "estimator": estimator,
        "data": data,
        "parameters": {name: pool.domain for name, pool in PARAMETERS.items() if name in used},
        "definitions": definitions,
        "outputs": outputs,
    }
    points = [_point(random, document, random.choice(row)) for row in DELTAS]
    return Case(document, points + _limits(random, document))
