"""Parameters that a model file declares by a default value alone, such as `lambda = 0.5` under `[parameters]`.

A model file is the TOML file in which a user states an estimator or a system of equations. Its parameters stay symbols
during the derivation, which must know their signs: lambda·|w| is convex only if lambda is not negative. So every
parameter needs a domain, the interval of its allowed values.

To spare the user from typing one, `with_domains` infers the domain from the default before the file is read any
further. Here lambda gets (0, inf). The default 0 would give [0, inf), and a negative one the whole line. A built-in
parameter such as `delta`, the samples per feature, has its domain already. So its default is set aside, and
`with_defaults` puts it into the finished model. A `Section` is one table of the file.
"""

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
    """The file with a domain for each parameter that has only a default, and the `built_in` parameters' defaults."""
    table = document.section("parameters")
    entries = {}
    defaults = {}
    for key in table:
        with table.at(key) as given:
            declaration = _as_table(given)
            if "domain" in declaration or "default" not in declaration:
                entries[key] = given
            elif spell_name(key) in built_in:
                defaults[spell_name(key)] = exact_value(declaration["default"])
            else:
                entries[key] = {**declaration, "domain": _domain(key, exact_value(declaration["default"]), document)}
    tables = dict(document.entries)
    if "parameters" in document:
        tables["parameters"] = entries
    return Section("", tables), defaults


def _as_table(given: Any) -> Mapping[str, Any]:
    """A parameter's entry as a table. The table is empty if the entry is no value, and so is meant as a domain."""
    if isinstance(given, Mapping):
        return given
    if _is_value(given):
        return {"default": given}
    return {}


def _is_value(given: Any) -> bool:
    """Whether an entry is a number. Other text, such as "positive" or "> 0", is taken to be meant as a domain."""
    if not isinstance(given, str):
        return not isinstance(given, list)
    has_a_number = re.search(r"[0-9π]|\b(?:pi|e)\b", given) is not None
    is_a_range = re.search(r"[,<>≤≥]|\.\.", given) is not None
    return has_a_number and not is_a_range


def _domain(name: str, default: Expr, document: Section) -> str:
    """The domain for a parameter's default, as text: the positive numbers, with 0 if need be, or else all numbers.

    A parameter that appears as `(1 - name)` is a probability, so its domain ends at 1.
    """
    sign = proved_sign(default)
    if sign not in (0, 1):
        return "(-inf, inf)"
    opening = "[" if sign == 0 else "("
    if _is_taken_from_one(name, document):
        gap = proved_sign(1 - default)
        if gap in (0, 1):
            closing = "]" if gap == 0 else ")"
            return f"{opening}0, 1{closing}"
    return f"{opening}0, inf)"


def _is_taken_from_one(name: str, document: Section) -> bool:
    """Whether `1 - name)` appears in the file's `[data]`, or anywhere in a file that has no such table."""
    spellings = "|".join(map(re.escape, {name, spell_name(name)}))
    text = repr(document.entries.get("data", document.entries))
    return re.search(rf"(?<![\w.])1\s*[-−–]\s*\\*(?:{spellings})\s*\)", text) is not None


def with_defaults(model: Model, defaults: Mapping[str, Expr]) -> Model:
    """The model with these defaults for its parameters, each of which must lie in its domain."""
    for parameter in (p for p in model.parameters if p.name in defaults):
        value = defaults[parameter.name]
        if not contains(parameter.domain, value):
            raise InputError(
                f"parameters.{parameter.name}: {to_text(value)} is not in {to_text(parameter.domain)}; change it"
            )
    parameters = tuple(replace(p, default=defaults.get(p.name, p.default)) for p in model.parameters)
    return replace(model, parameters=parameters)
