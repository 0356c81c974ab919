"""Finds the parameters of an `Estimator` that declares none.

An `Estimator` is the user's statement of a loss, a penalty and data, whose high-dimensional limit is to be derived. Its
parameters are the names that stay symbols until the user gives them values, and each needs a domain.

In Python one may write `Estimator(loss="huber(t, k)", penalty="lambda*|w|")` and leave out `parameters`. Every name
that has no other meaning where it stands, here k and lambda, then becomes a positive parameter. Some built-in names
have their meaning only in certain entries: `L` is the sum of the losses in `outer`, and a parameter anywhere else. A
name's `places` are the entries or tables in which it is used, such as "loss" or "outputs". The names G and H are never
parameters, since they stand for standard normals.
"""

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
    """The domain of each name in the tables that is not `known`, defined or built in, by name."""
    domains: dict[str, str] = {}
    places: dict[str, set[str]] = {}
    for table, entries in tables.items():
        for key, given in entries.items():
            if key == "kind":
                continue
            place = key if table in ("estimator", "data") else table
            for name, domain in _names_in(given):
                if domains.get(name, _POSITIVE) == _POSITIVE:  # the first domain that is not the default one stays
                    domains[name] = domain
                places.setdefault(name, set()).add(place)
    built_in = _places_of_built_in_names(places, tables["data"])
    taken = {*known, "G", "H", *map(spell_name, (*tables["definitions"], *tables["outputs"]))}

    def is_parameter(name: str) -> bool:
        other_places = places[name] - built_in.get(name, set())
        return name not in taken and bool(other_places)

    return {name: domain for name, domain in domains.items() if is_parameter(name)}


def _places_of_built_in_names(places: Mapping[str, set[str]], data: Mapping[str, Any]) -> dict[str, set[str]]:
    """For each name that is built in only in some entries, those entries. `places` says where each name is used."""
    built_in = {name: {"outputs"} for name in _OF_OUTPUTS}
    built_in["L"] = {"outer"}
    written_in_score = {"loss", "subject_to"} & (places.get("score", set()) - places.get("t", set()))
    built_in |= {name: {*written_in_score, "outputs"} for name in ("y", "score")}
    if "covariance" in data or "blocks" in data:
        built_in["Lambda"] = {"signal", "blocks", "outputs"}
    return built_in


def _names_in(given: Any) -> Iterator[tuple[str, str]]:
    """Each name in an entry that is neither a constant nor a function, with the domain that it would get."""
    if isinstance(given, sp.Basic):
        for symbol in sorted(given.free_symbols, key=str):
            yield symbol.name, _domain_of(symbol)
    elif isinstance(given, str):
        with warnings.catch_warnings(action="ignore"):  # the text is read again, and any note is given then
            tokens = tokenize(plain(given, (), ["normal"]))
        for token, following in pairwise(tokens):
            is_called = following.text in ("(", "[")
            if token.kind == "name" and not is_called and token.text not in CONSTANTS:
                yield token.text, _POSITIVE
    elif isinstance(given, Mapping):
        for key, entry in given.items():
            if key != "kind":
                yield from _names_in(entry)
    elif isinstance(given, list | tuple):
        for entry in given:
            if isinstance(entry, Mapping):
                yield from _names_in(entry)


def _domain_of(symbol: Symbol) -> str:
    """The domain for a SymPy symbol, from its assumptions. A symbol with no assumptions is taken to be positive."""
    if symbol.is_positive or not symbol.is_real:
        return _POSITIVE
    return "[0, inf)" if symbol.is_nonnegative else "(-inf, inf)"
