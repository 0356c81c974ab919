"""Ways to write the same model differently. Each gives None for a model that it does not apply to."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from random import Random

from audits.documents import Case, Document, Point, is_limit, names_used, texts_in, with_texts, without
from audits.formulas import names_in, substitute
from audits.laws import Component, components, law_of

_LAW_KEYS = ("signal", "covariance", "noise")
_SHIFTED_ARGUMENTS = {"point": [0], "normal": [0], "laplace": [0], "cauchy": [0], "student": [1], "uniform": [0, 1]}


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
    parts = []
    for part in components(law):
        if part.family == "list":
            for value in dict.fromkeys(part.arguments):
                share = f"({part.share})*{part.arguments.count(value)}/{len(part.arguments)}"
                parts.append(Component(share, "point", (value,)))
        elif part.family == "bernoulli":
            parts.append(Component(f"({part.share})*(1 - {part.arguments[0]})", "point", ("0",)))
            parts.append(Component(f"({part.share})*({part.arguments[0]})", "point", ("1",)))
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
        entries += part.arguments * round(20 * float(part.share))
    return f"[{', '.join(entries)}]" if len(parts) > 1 and len(entries) == 20 else None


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
    if "delta" not in names_used(case.document["data"]) and random.random() > 0.15:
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
    for key in ("outer" if has_outer else "loss", "penalty"):
        if key in estimator:
            estimator[key] = with_texts(estimator[key], lambda text: f"{factor}*({text})")
    if estimator == case.document["estimator"]:
        return None
    factors = {"objective": factor, "V": 1 / factor}
    return Variant(case.document | {"estimator": estimator}, factors=factors, unrelated=("V",) if has_outer else ())


def other_spelling(case: Case, random: Random) -> Variant | None:
    """A loss in `t` is written in `y` and `score`, and a constraint on the weights as an infinite penalty."""
    estimator = dict(case.document["estimator"])
    meaning = "y*score" if case.document["data"]["kind"] in ("mixture", "teacher") else "y - score"
    if any("t" in names_in(text) for text in texts_in(estimator.get("loss"))):
        estimator["loss"] = with_texts(estimator["loss"], lambda text: substitute(text, "t", meaning))
    if estimator.get("constraint", "").startswith("w "):
        barrier = f"piecewise(0, {estimator.pop('constraint')}, inf)"
        estimator["penalty"] = f"{estimator.get('penalty', '0')} + {barrier}"
    return None if estimator == case.document["estimator"] else Variant(case.document | {"estimator": estimator})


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
