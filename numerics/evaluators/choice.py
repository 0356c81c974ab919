"""Which evaluator computes a model, and the one place where a command that cannot serve the model is refused.

An evaluator is a way to compute a model's outputs, such as Newton's method in interval arithmetic or a scan in float64.
It is chosen by the form of the model's equations, and declares the abilities that it lacks. For example, a model of
many classes is solved only in float64, so it lacks `Ability.CLAIMS` and the command `verify` refuses it.

`require` turns a missing ability into an error with the reason and a remedy. The manual's table of models against
commands is generated from the same declarations.
"""

from functools import lru_cache

from derive.errors import InputError, InternalError
from derive.model import Model
from numerics.evaluators.abilities import Ability
from numerics.evaluators.bayes import CurveOfRoots, ExplicitCurveOfRoots
from numerics.evaluators.equations import EquationsInFloat64, ScalarEquations
from numerics.evaluators.evaluator import Evaluator
from numerics.evaluators.pointwise import ManyClasses, PosteriorMeans
from numerics.solvers.point import is_beyond_balls

EVALUATORS = (
    ScalarEquations,
    EquationsInFloat64,
    ExplicitCurveOfRoots,
    CurveOfRoots,
    PosteriorMeans,
    ManyClasses,
)

_OF_THE_MODEL = {
    Ability.SIMULATION: "it has no finite problem behind it",
    Ability.LIMIT: "it is derived only for an estimator, from the way in which its cost depends on the parameter",
}
"""The abilities that depend on where a model came from, and not on its evaluator, with the reason for lacking each."""


@lru_cache(maxsize=256)
def evaluator_for(model: Model) -> Evaluator:
    """The evaluator for a model.

    A model with no `method` is one system of scalar equations, and the cost of its integrals decides. Otherwise the
    method is a `Landscape` (a Bayes equation with several roots), `Direct` (Bayes errors that need no root) or
    `Classes` (a fixed point in matrices, for more than two classes).
    """
    match model.method:
        case None if is_beyond_balls(model):
            return EquationsInFloat64(model)
        case None:
            return ScalarEquations(model)
    return _by_method(model)


def _by_method(model: Model) -> Evaluator:
    """The evaluator for a model with a `method`. Only such a model needs these imports."""
    from derive.posterior.landscape import Direct, Landscape

    match model.method:
        case Landscape(is_explicit=True):
            return ExplicitCurveOfRoots(model)
        case Landscape():
            return CurveOfRoots(model)
        case Direct():
            return PosteriorMeans(model)
    from derive.classes.problem import Classes

    if isinstance(model.method, Classes):
        return ManyClasses(model)
    raise InternalError(f"no evaluator serves {type(model.method).__name__}")


def has(model: Model, ability: Ability) -> bool:
    """Whether the model has the ability.

    A simulation needs the model's `experiment`, the finite problem whose limit it is. A limit at `0+` needs its
    `source`, the definition from which it can be derived again.
    """
    if ability is Ability.SIMULATION:
        return model.experiment is not None
    if ability is Ability.LIMIT:
        return model.source is not None
    return ability not in evaluator_for(model).lacks


def has_quickly(model: Model, ability: Ability) -> bool:
    """Whether the model has the ability, at a cost that suits a search of many points."""
    return has(model, ability) and ability not in evaluator_for(model).has_slowly


def require(model: Model, ability: Ability) -> None:
    """Raises `InputError`, with the reason and a remedy, unless the model has the ability."""
    if has(model, ability):
        return
    if ability in _OF_THE_MODEL:
        reason = _OF_THE_MODEL[ability]
        raise InputError(f"{ability.purpose} is out of reach for {model.name}, since {reason}; {ability.remedy}")
    raise InputError(evaluator_for(model).refusal(ability))


def table_of_abilities() -> str:
    """The manual's table of kinds of model against commands, in Markdown."""
    abilities = [ability for ability in Ability if ability not in _OF_THE_MODEL]
    header = ["model", *(ability.commands for ability in abilities)]
    rows = [header, ["---"] * len(header)]
    for evaluator in EVALUATORS:
        marks = dict.fromkeys(evaluator.lacks, "no") | dict.fromkeys(evaluator.has_slowly, "slowly")
        rows.append([evaluator.kind, *(marks.get(ability, "yes") for ability in abilities)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)
