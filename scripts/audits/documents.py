"""A model file as nested dictionaries, and a point as the text of each value."""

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
    lines = []
    for section, entries in document.items():
        if entries:
            lines.append(f"[{section}]")
            lines.extend(f"{key} = {_inline(value)}" for key, value in entries.items())
    return "\n".join(lines) + "\n"


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_inline(entry)}" for key, entry in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(_inline, value)) + "]"
    return json.dumps(value)


def command(verb: str, file: str, point: Point) -> str:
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
