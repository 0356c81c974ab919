"""The parameters of an `Estimator` that declares none: each name that has no other meaning where it stands."""

import warnings
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from typing import Any

import sympy as sp
from sympy import Symbol

from derive.formulas.spelling import plain
from derive.terms.parser import CONSTANTS
from derive.terms.tokens import spell_name, tokenize

_POSITIVE = "(0, inf)"
_OF_OUTPUTS = ("excess", "error0", "error1", "m_hat", "q_hat", "V_hat", "q_free")


def undeclared(tables: Mapping[str, Mapping[str, Any]], known: Collection[str]) -> dict[str, str]:
    """Each one's domain."""
    domains: dict[str, str] = {}
    places: dict[str, set[str]] = {}
    for table, entries in tables.items():
        for key, given in entries.items():
            for name, domain in _names_in(given) if key != "kind" else ():
                domains[name] = domain if domains.get(name, _POSITIVE) == _POSITIVE else domains[name]
                places.setdefault(name, set()).add(key if table in ("estimator", "data") else table)
    # These names are ours only where they can mean what we mean by them.
    ours = {name: {"outputs"} for name in _OF_OUTPUTS} | {"L": {"outer"}}
    if in_score := {"loss", "subject_to"} & (places.get("score", set()) - places.get("t", set())):
        ours |= {name: {*in_score, "outputs"} for name in ("y", "score")}
    if {"covariance", "blocks"} & set(tables["data"]):
        ours["Lambda"] = {"signal", "blocks", "outputs"}
    taken = {*known, "G", "H", *map(spell_name, (*tables["definitions"], *tables["outputs"]))}
    return {name: x for name, x in domains.items() if name not in taken and not places[name] <= ours.get(name, set())}


def _names_in(given: Any) -> Iterator[tuple[str, str]]:
    if isinstance(given, sp.Basic):
        yield from ((symbol.name, _domain_of(symbol)) for symbol in sorted(given.free_symbols, key=str))
    elif isinstance(given, str):
        with warnings.catch_warnings(action="ignore"):  # the text is read again, and any note is given then
            tokens = tokenize(plain(given, (), ["normal"]))
        names = (a.text for a, b in pairwise(tokens) if a.kind == "name" and b.text not in ("(", "["))
        yield from ((name, _POSITIVE) for name in names if name not in CONSTANTS)
    elif isinstance(given, Mapping):
        yield from (found for key, entry in given.items() if key != "kind" for found in _names_in(entry))
    elif isinstance(given, list | tuple):
        yield from (found for entry in given if isinstance(entry, Mapping) for found in _names_in(entry))


def _domain_of(symbol: Symbol) -> str:
    """A SymPy symbol keeps the sign that it was given, and is positive if it was given none."""
    if symbol.is_positive or not symbol.is_real:
        return _POSITIVE
    return "[0, inf)" if symbol.is_nonnegative else "(-inf, inf)"
