"""How often a random piecewise-quadratic estimator is undecided at a random point, or contradicts a finite fit."""

import math
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import derive
import numerics

ESTIMATORS, POINTS, MOST_UNDECIDED = 260, 8, 1 / 500

RESIDUAL_COSTS = [
    *({"loss": loss} for loss in ("t^2/2", "|t|", "huber(t, 1/2)", "max(0.3*t, -0.7*t)", "max(0, |t| - 0.3)")),
    *({"loss": loss} for loss in ("max(0, |t| - 1/2)^2", "|t| + t^2/4")),
    *({"subject_to": constraint} for constraint in ("t == 0", "|t| <= 1/2")),
]
MARGIN_COSTS = [
    *({"loss": loss} for loss in ("max(0, 1 - t)", "max(0, 1 - t)^2", "(1 - t)^2/2", "|1 - t|")),
    *({"loss": loss} for loss in ("max(0, 1 - t, 1 - 2*t)", "huber(max(0, 1 - t), 1/2)")),
    *({"subject_to": constraint} for constraint in ("t >= 1", "t == 1")),
]
PENALTIES = ["lambda*w^2/2", "lambda*|w|", "lambda*(|w| + w^2/4)", "lambda*huber(w, 1/2)", "0"]
CONSTRAINTS = [None, None, None, "w >= 0", "|w| <= 1"]
SIGNALS = ["normal(0, 1)", "0.8*point(0) + 0.2*normal(0, 1)", "0.7*point(0) + 0.3*point(1)", "point(1)/2 + point(-1)/2"]
COVARIANCES = ["point(1)", "point(1)", "point(1/2)/2 + point(2)/2"]
NOISES = ["normal(0, 1/2)", "point(0)", "0.8*point(0) + 0.2*normal(0, 2)", "0.7*point(0) + 0.3*point(1)"]
DATA = [
    *({"kind": "linear", "noise": noise} for noise in NOISES * 2),
    {"kind": "linear", "noise": "point(0)", "unobserved": "0.2"},
    {"kind": "response", "response": "0.9*normal(u, 1/2) + 0.1*normal(-u, 1)"},
    *({"kind": "teacher", "link": link} for link in ("step(u)", "Phi(2*u + 0.3)", "0.1 + 0.8*step(u)")),
    *[{"kind": "mixture"}] * 3,
    {"kind": "mixture", "covariance": {"class1": "point(1)", "class0": "point(2)"}},
    {"kind": "linear", "noise": "normal(0, 1/2)", "features": {"activation": "max(0, u)", "ratio": "2"}},
]


def random_estimator(draw):
    data = {"signal": draw.choice(SIGNALS), "covariance": draw.choice(COVARIANCES), **draw.choice(DATA)}
    cost = draw.choice(MARGIN_COSTS if data["kind"] in ("mixture", "teacher") else RESIDUAL_COSTS)
    penalty, constraint = draw.choice(PENALTIES), draw.choice(CONSTRAINTS)
    if "features" in data:  # their covariance is not diagonal
        data, penalty, constraint = {**data, "covariance": None}, draw.choice([PENALTIES[0], "0"]), None
    data = {key: value for key, value in data.items() if value is not None}
    return {**cost, "penalty": penalty, "constraint": constraint, "intercept": draw.random() < 0.4, "data": data}


def random_point(draw, keys):
    def scattered(low, high):
        return float(f"{math.exp(draw.uniform(math.log(low), math.log(high))):.3g}")

    point = {"delta": scattered(0.1, 10)} | ({"lambda": scattered(0.02, 3)} if "lambda" in keys["penalty"] else {})
    if keys["data"]["kind"] == "mixture":
        point |= {"mu": scattered(0.3, 2.5), "pi1": draw.choice([0.5, 0.3, 0.8])}
    return point


def solution_at(model, point):
    try:
        return numerics.solve(model, point, digits=6)
    except numerics.SolveError as refusal:
        return refusal.solution


def contradiction(model, point, phase):
    """What three finite fits say against the limit, or None if the point is near a boundary or was not simulated."""
    if any(solution_at(model, point | {"delta": point["delta"] * k}).phase != phase for k in (0.5, 2)):
        return None
    run = numerics.simulate(model, point, features=100, trials=3, digits=6)
    if run.status == "undecided":
        return None
    expected = {"feasible": phase != "infeasible", "recovered": phase == "recovered", "collapsed": phase == "collapsed"}
    if phase != "underdetermined":  # which has separable data among its causes
        expected["separable"] = phase == "separable"
    wrong = [event for event, share in run.shares.items() if event in expected and share == float(not expected[event])]
    for name in {"mse", "error", "excess"} & set(run.values):
        each = run.values[name]
        if abs(each.mean - each.theory) > 5 * each.stderr + 0.3 * abs(each.theory) + 0.03:
            wrong.append(f"{name} is {each.mean:.3g}, not {each.theory:.3g}")
    return ", ".join(wrong)


def tried(seed):
    """Counts of what happened, and a line for each point that went badly."""
    draw, counts, lines = random.Random(seed), Counter(), []
    keys = random_estimator(draw)
    try:
        model = derive.scalarize(derive.Estimator(**keys))
    except derive.InputError as refusal:
        return Counter(refused=1), [f"refused: {keys}: {refusal}"]
    for place in range(POINTS):
        point = random_point(draw, keys)
        solution = solution_at(model, point)
        counts["points"] += 1
        if solution.status == "undecided":
            counts["undecided"] += 1
            lines.append(f"undecided: {keys} at {point}")
        elif place == 0 and (wrong := contradiction(model, point, solution.phase)) is not None:
            counts.update(fitted=1, contradicted=bool(wrong))
            lines += [f"contradicted: {keys} at {point}, {solution.phase}: {wrong}"] * bool(wrong)
    return counts, lines


def run():
    total = Counter()
    print(f"{ESTIMATORS} random estimators, each at {POINTS} random points")
    with ProcessPoolExecutor() as pool:
        for counts, lines in pool.map(tried, range(ESTIMATORS)):
            total += counts
            print(*(f"  {line}\n" for line in lines), sep="", end="", flush=True)
    met = total["undecided"] <= MOST_UNDECIDED * total["points"] and not total["contradicted"]
    print(f"  {total['undecided']} of {total['points']} points undecided; {total['refused']} estimators refused")
    print(f"  {total['contradicted']} of {total['fitted']} contradicted by finite fits")
    print(f"  target: 1 in {1 / MOST_UNDECIDED:.0f} and none, {'met' if met else 'MISSED'}", flush=True)
    return met
