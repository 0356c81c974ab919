"""A loss as it is typed, as a function of one variable t: a margin, a residual, or else the score itself."""

from collections.abc import Mapping

import sympy as sp
from sympy import Expr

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


def read_loss(table: Section, data: Data, read: Reader) -> tuple[Expr, bool]:
    """The loss, and whether its t is the score."""
    if isinstance(table.entries.get("loss"), Mapping):
        by_class, losses = table.section("loss"), []
        by_class.allow(CLASSES)
        for name, label in zip(CLASSES, (1, -1), strict=True):
            with by_class.at(name) as given:
                if not data.classifies:
                    raise InputError("only a mixture and a teacher have classes; write one loss, in y and score")
                losses.append(_in_margin(_typed(given, read), label))
        return _of_classes(*losses), False
    with table.at("loss") as given:
        loss = _typed(given, read)
        if data.classifies:
            return _of_classes(_in_margin(loss, 1), _in_margin(loss, -1)), False
        if loss.has(s.t) and {group.values.get(s.y) for group in data.groups()} in ({0, 1}, {-1, 1}):
            raise InputError("for a response of two values, t could be a margin or a residual; write y and score")
    residual = put_in(loss, {s.y: s.t + s.score})
    residual = residual.replace(lambda part: part.is_Add and part.has(s.score), lambda x: around_calls(sp.expand, x))
    return (loss.xreplace({s.score: s.t}), True) if residual.has(s.score) else (residual, False)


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
