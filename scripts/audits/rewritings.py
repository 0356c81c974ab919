"""Ways to write the same model differently, for the audit's check that the engine answers both files alike.

Equivalent files often take different routes through the engine: a list of values against a sum of point masses, or a
parameter against a number typed in its place. So a disagreement exposes a mistake, with no reference value needed.

Each rewriting takes a `Case` (a model file as nested dictionaries, with points of its parameters) and gives a
`Variant`, or None if it does not apply to that model. `pairs` draws from `REWRITINGS`. A law is a mixture such as
"0.8*point(0) + 0.2*normal(0, 1)", and its components are the terms of that sum.
"""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from random import Random

from audits.documents import Case, Document, Point, is_limit, names_used, texts_in, with_texts, without
from audits.formulas import names_in, substitute
from audits.laws import Component, components, law_of

_LAW_KEYS = ("signal", "covariance", "noise")
_SHIFTED_ARGUMENTS = {"point": [0], "normal": [0], "laplace": [0], "cauchy": [0], "student": [1], "uniform": [0, 1]}
"""For each family of laws, the positions of the arguments that move when a constant is added to the variable."""

_LIST_LENGTH = 20
_CHANCE_OF_TYPING_DELTA = 0.15


@dataclass(frozen=True)
class Variant:
    """Another file for the same model.

    It holds only where the parameters in `fixed` have those values. Each output in `factors` is the original's times
    that factor, and the outputs in `unrelated` mean something else.
    """

    document: Document
    fixed: Point = field(default_factory=dict)
    factors: Mapping[str, float] = field(default_factory=dict)
    unrelated: tuple[str, ...] = ()


def _as_points(law: str) -> str:
    """The law with each list, and each Bernoulli component, written as a sum of point masses."""
    parts = []
    for part in components(law):
        if part.family == "list":
            for value in dict.fromkeys(part.arguments):
                share = f"({part.share})*{part.arguments.count(value)}/{len(part.arguments)}"
                parts.append(Component(share, "point", (value,)))
        elif part.family == "bernoulli":
            (chance,) = part.arguments
            parts.append(Component(f"({part.share})*(1 - {chance})", "point", ("0",)))
            parts.append(Component(f"({part.share})*({chance})", "point", ("1",)))
        else:
            parts.append(part)
    return law_of(parts)


def _as_list(law: str) -> str | None:
    """A list of twenty entries for a law of several points, if their values are numbers and their shares twentieths."""
    entries: list[str] = []
    parts = components(law)
    for part in parts:
        if part.family != "point" or names_in(f"{part.share} {part.arguments[0]}"):
            return None
        entries += part.arguments * round(_LIST_LENGTH * float(part.share))
    if len(parts) > 1 and len(entries) == _LIST_LENGTH:
        return f"[{', '.join(entries)}]"
    return None


def list_or_points(case: Case, random: Random) -> Variant | None:
    """Every list becomes a sum of points, and every sum of points a list."""
    document = copy.deepcopy(case.document)
    data = document["data"]
    for key in _LAW_KEYS:
        if not isinstance(data.get(key), str):
            continue
        if any(part.family in ("list", "bernoulli") for part in components(data[key])):
            data[key] = _as_points(data[key])
        else:
            data[key] = _as_list(data[key]) or data[key]
    return None if document == case.document else Variant(document)


def typed_parameter(case: Case, random: Random) -> Variant | None:
    """One of the file's own parameters is replaced by a value, or one of the data's is defined."""
    point = random.choice([point for point in case.points if not is_limit(point)])
    own = case.document["parameters"]
    names = [*own, *own, *(name for name in ("mu", "pi1") if name in point)]
    if not names:
        return None
    name = random.choice(names)
    if name in own:
        document = with_texts(case.document, lambda text: substitute(text, name, point[name]))
        document["parameters"] = without(own, name)
    else:
        document = copy.deepcopy(case.document)
        document["definitions"][name] = point[name]
    return Variant(document, fixed={name: point[name]})


def typed_delta(case: Case, random: Random) -> Variant | None:
    """`delta` is defined in the file. That is always tried if a law uses it, and otherwise seldom."""
    if "delta" not in names_used(case.document["data"]) and random.random() > _CHANCE_OF_TYPING_DELTA:
        return None
    delta = random.choice(case.points)["delta"]
    document = with_texts(case.document, lambda text: substitute(text, "delta", delta))
    document["definitions"]["delta"] = delta
    return Variant(document, fixed={"delta": delta})


def as_response(case: Case, random: Random) -> Variant | None:
    """Linear data are given as the response u + noise."""
    data = case.document["data"]
    if data["kind"] != "linear":
        return None
    parts = []
    for part in components(_as_points(data["noise"])):
        arguments = list(part.arguments)
        for position in _SHIFTED_ARGUMENTS[part.family]:
            arguments[position] = f"u + ({arguments[position]})"
        parts.append(part._replace(arguments=tuple(arguments)))
    data = without(data, "noise") | {"kind": "response", "response": law_of(parts)}
    return Variant(case.document | {"data": data})


def two_blocks(case: Case, random: Random) -> Variant | None:
    """The components of the covariance or of the signal become blocks; or else the features are split in two."""
    data = case.document["data"]
    if data["kind"] == "classes" or "blocks" in data or "features" in data:
        return None
    whole = {key: data[key] for key in ("covariance", "signal") if key in data}
    blocks = [{"share": share, **whole} for share in ("0.3", "0.7")]
    for key, law in whole.items():
        if isinstance(law, str) and len(components(law)) > 1:
            blocks = [{"share": part.share, **whole, key: part.alone()} for part in components(law)]
    return Variant(case.document | {"data": without(data, *whole) | {"blocks": blocks}})


def rescaled(case: Case, random: Random) -> Variant | None:
    """The whole cost is multiplied by a constant."""
    if case.document["data"]["kind"] == "classes":
        return None
    factor = random.choice([0.1, 3, 40])
    estimator = dict(case.document["estimator"])
    has_outer = "outer" in estimator
    key_of_losses = "outer" if has_outer else "loss"
    for key in (key_of_losses, "penalty"):
        if key in estimator:
            estimator[key] = with_texts(estimator[key], lambda text: f"{factor}*({text})")
    if estimator == case.document["estimator"]:
        return None
    # V is the step size in the loss's proximal operator, so it scales inversely with the loss.
    factors = {"objective": factor, "V": 1 / factor}
    unrelated = ("V",) if has_outer else ()
    return Variant(case.document | {"estimator": estimator}, factors=factors, unrelated=unrelated)


def other_spelling(case: Case, random: Random) -> Variant | None:
    """A loss in `t` is written in `y` and `score`, and a constraint on the weights as an infinite penalty."""
    estimator = dict(case.document["estimator"])
    classifies = case.document["data"]["kind"] in ("mixture", "teacher")
    meaning = "y*score" if classifies else "y - score"
    if any("t" in names_in(text) for text in texts_in(estimator.get("loss"))):
        estimator["loss"] = with_texts(estimator["loss"], lambda text: substitute(text, "t", meaning))
    if estimator.get("constraint", "").startswith("w "):
        barrier = f"piecewise(0, {estimator.pop('constraint')}, inf)"
        estimator["penalty"] = f"{estimator.get('penalty', '0')} + {barrier}"
    if estimator == case.document["estimator"]:
        return None
    return Variant(case.document | {"estimator": estimator})


REWRITINGS: dict[Callable[[Case, Random], Variant | None], float] = {
    list_or_points: 4,
    typed_parameter: 2,
    typed_delta: 4,
    as_response: 1,
    two_blocks: 1,
    rescaled: 1,
    other_spelling: 0.5,
}
"""The weight of each in the draw. Those that seldom apply weigh more."""
