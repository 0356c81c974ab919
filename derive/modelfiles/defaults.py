"""A bare number under `[parameters]`, which is that parameter's default."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from sympy import Expr

from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.formulas.trees import contains, proved_sign
from derive.formulas.values import exact_value
from derive.model import Model
from derive.modelfiles.document import Section
from derive.terms.tokens import spell_name


def with_domains(document: Section, built_in: Collection[str]) -> tuple[Section, dict[str, Expr]]:
    """The file with a domain for each such parameter, and apart from it the defaults of the `built_in` ones."""
    table, entries, defaults = document.section("parameters"), {}, {}
    for key in table:
        with table.at(key) as given:
            own = given if isinstance(given, Mapping) else {"default": given} if _is_value(given) else {}
            if "domain" in own or "default" not in own:
                entries[key] = given
            elif spell_name(key) in built_in:
                defaults[spell_name(key)] = exact_value(own["default"])
            else:
                entries[key] = {**own, "domain": _domain(key, exact_value(own["default"]), document)}
    return Section("", {**document.entries, **({"parameters": entries} if "parameters" in document else {})}), defaults


def _is_value(given: Any) -> bool:
    """Other text, such as "positive" or "> 0", is a try at a domain."""
    if not isinstance(given, str):
        return not isinstance(given, list)
    return bool(re.search(r"[0-9π]|\b(?:pi|e)\b", given)) and not re.search(r"[,<>≤≥]|\.\.", given)


def _domain(name: str, default: Expr, document: Section) -> str:
    """It keeps its default's sign. One that is taken from 1 somewhere is a share."""
    spellings, texts = (
        "|".join(map(re.escape, {name, spell_name(name)})),
        document.entries.get("data", document.entries),
    )
    is_share = re.search(rf"(?<![\w.])1\s*[-−–]\s*\\*(?:{spellings})\s*\)", repr(texts))
    if (sign := proved_sign(default)) not in (0, 1):
        return "(-inf, inf)"
    if is_share and (gap := proved_sign(1 - default)) in (0, 1):
        return f"{'(['[not sign]}0, 1{')]'[not gap]}"
    return "(0, inf)" if sign else "[0, inf)"


def with_defaults(model: Model, defaults: Mapping[str, Expr]) -> Model:
    for parameter in (p for p in model.parameters if p.name in defaults):
        if not contains(parameter.domain, value := defaults[parameter.name]):
            raise InputError(
                f"parameters.{parameter.name}: {to_text(value)} is not in {to_text(parameter.domain)}; change it"
            )
    return replace(
        model, parameters=tuple(replace(p, default=defaults.get(p.name, p.default)) for p in model.parameters)
    )
