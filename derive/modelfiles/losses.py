"""A loss as it is typed, as a function of one variable t: a margin, a residual, or else the score itself."""

from collections.abc import Callable, Mapping
from typing import Any

import sympy as sp
from sympy import Basic, Expr

from derive.calculus.channel import NORM
from derive.calculus.piecewise import split_into_pieces
from derive.calculus.tidy import around_calls
from derive.errors import InputError
from derive.formulas.trees import put_in, term_of
from derive.modelfiles.data import CLASSES, Reader
from derive.modelfiles.document import Section
from derive.problems import symbols as s
from derive.problems.data import Data
from derive.problems.notation import ClassLoss
from derive.terms.identities import is_zero
from derive.terms.term import Term


def read_loss(table: Section, data: Data, read: Reader, barrier: Callable[[Any], Term]) -> tuple[Expr, bool]:
    """The loss with any constraint on the samples added to it, and whether its t is the score."""
    parts: list[list[Expr]] = []
    if isinstance(table.entries.get("loss"), Mapping):
        parts.append(_for_each_class(table.section("loss"), data, lambda given: _typed(given, read)))
    elif "loss" in table or "subject_to" not in table:
        with table.at("loss") as given:
            parts.append([loss := _typed(given, read)] * 2)
            has_labels = {group.values.get(s.y) for group in data.groups()} in ({0, 1}, {-1, 1})
            if loss.has(s.t) and has_labels and not data.classifies:
                raise InputError("for a response of two values, t could be a margin or a residual; write y and score")
    if isinstance(table.entries.get("subject_to"), Mapping):
        constraints = table.section("subject_to")
        # Beside a loss, a class that is not named has no constraint.
        missing = sp.S.Zero if "loss" in table else None
        parts.append(_for_each_class(constraints, data, lambda given: _typed(barrier(given), read), missing))
    elif "subject_to" in table:
        with table.at("subject_to") as given:
            parts.append([_typed(barrier(given), read)] * 2)
    if data.classifies:
        losses = (sp.Add(*(_in_margin(part[k], label) for part in parts)) for k, label in enumerate((1, -1)))
        return _of_classes(*losses), False
    loss = sp.Add(*(part[0] for part in parts))
    residual = put_in(loss, {s.y: s.t + s.score}).replace(
        lambda part: (part.is_Add or part.is_Relational) and part.has(s.score), _with_score_cancelled
    )
    return (put_in(loss, {s.t: s.y - s.t, s.score: s.t}), True) if residual.has(s.score) else (residual, False)


def _for_each_class(table: Section, data: Data, read: Callable[[Any], Expr], missing: Expr | None = None) -> list[Expr]:
    """The formulas of class 1 and class 0. Unless a `missing` one has a stand-in, the table must have both."""
    table.allow(CLASSES)
    if not data.classifies:
        raise InputError(f"{table.name}: only a mixture and a teacher have classes; write one formula, in y and score")
    formulas = []
    for name in CLASSES:
        if name not in table and missing is not None:
            formulas.append(missing)
            continue
        with table.at(name) as given:
            formulas.append(read(given))
    return formulas


def _with_score_cancelled(part: Basic) -> Basic:
    return part.func(sp.expand(part.lhs - part.rhs), 0) if part.is_Relational else around_calls(sp.expand, part)


def _typed(given: object, read: Reader) -> Expr:
    loss = read(given, s.t, s.y, s.score, NORM)
    if loss.has(s.t) and loss.has(s.y, s.score):
        raise InputError("a loss is in t, or in y and score; keep to one of the two")
    if loss.has(s.y) and not loss.has(s.score):
        raise InputError("the loss does not depend on the score; write it in y and score")
    return loss


def _in_margin(loss: Expr, label: int) -> Expr:
    return put_in(loss, {s.y: sp.Integer(label), s.score: label * s.t}) if loss.has(s.score) else loss


def _of_classes(first: Expr, second: Expr) -> Expr:
    return first if first == second or _are_equal(first, second) else ClassLoss(s.y, first, second)


def _are_equal(*losses: Expr) -> bool:
    first, second = (split_into_pieces(loss, s.t) for loss in losses)
    pieces = zip(first.pieces, second.pieces, strict=False)
    is_finite = sp.oo not in (*first.pieces, *second.pieces)
    return is_finite and first.breakpoints == second.breakpoints and all(is_zero(term_of(a - b)) for a, b in pieces)
