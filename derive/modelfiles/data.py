"""The `[data]` table, read as its data model describes its keys."""

from collections.abc import Callable
from dataclasses import MISSING, fields
from pkgutil import resolve_name
from typing import Any

from sympy import Expr

from derive.calculus.laws import read_law
from derive.errors import unknown_name
from derive.modelfiles.document import Section
from derive.problems import symbols as s
from derive.problems.data import Data, Key
from derive.problems.kinds import KINDS
from derive.terms.tokens import spell_name

Reader = Callable[..., Expr]
"""Reads an entry as a formula in the parameters and the given variables."""


def kind_of(section: Section) -> type[Data]:
    with section.at("kind") as name:
        if not isinstance(name, str) or spell_name(name).lower() not in KINDS:
            raise unknown_name("kind", name, KINDS)
    kind: type[Data] = resolve_name(KINDS[spell_name(name).lower()])
    return kind


def read_data(section: Section, read: Reader) -> Data:
    kind = kind_of(section)
    section.allow(("kind", *(entry.name for entry in fields(kind))))
    entries: dict[str, Any] = {}
    for entry in (entry for entry in fields(kind) if entry.name in section or entry.default is MISSING):
        key: Key = entry.metadata[Key]
        with section.at(entry.name) as given:
            label = s.Lambda.name if entry.name == "covariance" else entry.name
            value = read_law(read(given, is_law=True)).labelled(label) if key.is_law else read(given, *key.variables)
            entries[entry.name] = key.check(value)
    return kind(**entries)
