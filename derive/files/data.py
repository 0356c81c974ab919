"""The `[data]` table."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

import sympy as sp
from sympy import Expr

from derive.calculus.laws import Law, read_law
from derive.calculus.piecewise import split_into_pieces
from derive.calculus.signs import is_nonnegative, known_sign, somewhere_between
from derive.cgmt.data import Data, Linear, Mixture, Teacher
from derive.cgmt.symbols import u
from derive.errors import InputError, unknown_name
from derive.files.document import Section
from derive.files.names import LAWS
from derive.formulas.printing import to_text
from derive.formulas.special import Phi, sigmoid, step
from derive.formulas.stable import stabilize
from derive.terms.tokens import spell_name

Reader = Callable[..., Expr]
"""Reads an entry as a formula in the parameters and the given variables."""

_KINDS: dict[str, type[Data]] = {"mixture": Mixture, "teacher": Teacher, "linear": Linear}
_REQUIRED = ("link", "noise")
_RANGES = {
    **dict.fromkeys((sigmoid, Phi, step), (sp.S.Zero, sp.S.One)),
    **dict.fromkeys((sp.tanh, sp.erf, sp.sin, sp.cos), (sp.S.NegativeOne, sp.S.One)),
    sp.erfc: (sp.S.Zero, sp.Integer(2)),
    sp.atan: (-sp.pi / 2, sp.pi / 2),
}


def kind_of(section: Section) -> type[Data]:
    with section.at("kind") as kind:
        if not isinstance(kind, str) or spell_name(kind).lower() not in _KINDS:
            raise unknown_name("kind", kind, _KINDS)
    return _KINDS[spell_name(kind).lower()]


def read_data(section: Section, read: Reader) -> Data:
    kind = kind_of(section)
    keys = [entry.name for entry in fields(kind)]
    section.allow(("kind", *keys))
    entries: dict[str, Any] = {}
    for key in (key for key in keys if key in section or key in _REQUIRED):
        with section.at(key) as given:
            entries[key] = _link(read(given, u)) if key == "link" else read_law(read(given, operators=LAWS))
            if key == "covariance":
                _check_eigenvalues(entries[key])
            if key == "signal" and kind.classifies and known_sign(entries[key].mean_square) != 1:
                raise InputError(
                    "the signal can be zero, which leaves it no direction; change it, or narrow the domains"
                )
    return kind(**entries)


def _check_eigenvalues(law: Law) -> None:
    if not all(deviation == 0 and known_sign(value) == 1 for _, value, deviation in law):
        raise InputError("eigenvalues must be positive; use a weighted sum of point(...) with positive values")


def _link(formula: Expr) -> Expr:
    link = stabilize(formula)
    for lower, upper, piece in split_into_pieces(link, u).branches():
        ranges = {call: _RANGES[call.func] for call in piece.atoms(*_RANGES)}
        values = {call: somewhere_between(*ends) for call, ends in ranges.items()} | {
            u: somewhere_between(lower, upper)
        }
        if not all(is_nonnegative(side.xreplace(values)) for side in (piece, 1 - piece)):
            raise InputError(
                f"{to_text(piece)} cannot be shown to stay in [0, 1]; the link is the probability of y = +1"
            )
    return link
