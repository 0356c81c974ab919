"""The audit's form of a model file, and of a point at which a model is solved, with helpers to search and rewrite them.

A `Document` is a TOML model file as nested dictionaries: [estimator], [data], [parameters] and so on, with formulas as
text. A `Point` has the text of each parameter's value. The value `0+` asks for the limit as that parameter falls to 0.
The audit generates and rewrites models in this form, and turns them into TOML only for the engine and the records.
"""

import json
import shlex
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from audits.formulas import names_in

Document = dict[str, Any]
Point = dict[str, str]

FROM_ABOVE = "0+"


class Case(NamedTuple):
    """A model file, and the points at which it is tried."""

    document: Document
    points: list[Point]


def as_toml(document: Document) -> str:
    """The text of the model file. Empty sections are left out."""
    lines = []
    for section, entries in document.items():
        if entries:
            lines.append(f"[{section}]")
            lines.extend(f"{key} = {_inline(value)}" for key, value in entries.items())
    return "\n".join(lines) + "\n"


def _inline(value: Any) -> str:
    """A value in TOML, on one line."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_inline(entry)}" for key, entry in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return json.dumps(value)


def command(verb: str, file: str, point: Point) -> str:
    """The shell command that runs the engine on a model file at a point, so that a finding can be repeated."""
    return shlex.join(["derive", verb, file, *(f"{name}={value}" for name, value in point.items())])


def texts_in(entry: Any) -> Iterator[str]:
    """Every piece of text in a document, or in a part of one."""
    if isinstance(entry, str):
        yield entry
    elif isinstance(entry, dict):
        yield from texts_in(list(entry.values()))
    elif isinstance(entry, list):
        for each in entry:
            yield from texts_in(each)


def names_used(entry: Any) -> set[str]:
    """The names of all the parameters, variables and functions in a document, or in a part of one."""
    return {name for text in texts_in(entry) for name in names_in(text)}


def with_texts(entry: Any, change: Callable[[str], str]) -> Any:
    """A copy of a document, or of a part of one, with every piece of text changed."""
    if isinstance(entry, str):
        return change(entry)
    if isinstance(entry, dict):
        return {key: with_texts(value, change) for key, value in entry.items()}
    if isinstance(entry, list):
        return [with_texts(value, change) for value in entry]
    return entry


def without(entries: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if key not in keys}


def is_limit(point: Point) -> bool:
    return FROM_ABOVE in point.values()


def with_small_value(point: Point, value: str) -> Point:
    """The point with that value in place of `0+`."""
    return {name: value if given == FROM_ABOVE else given for name, given in point.items()}
