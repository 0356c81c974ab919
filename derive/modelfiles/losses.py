"""Reads an estimator's loss, and rewrites it as a function of the one variable t that the derivation works with.

The estimator minimises Σ_i loss(t_i) plus a penalty on its weights, and its high-dimensional limit is derived from the
proximal operator of that loss in t. A sample's score is its fitted linear predictor, and `NORM` is the norm of the
weights, on which an adversarial loss depends.

In a model file, the user may type the loss in t, or in the response y and the score, or as a table with a formula for
each class. A constraint on the samples (`subject_to`) is added to it as a barrier: 0 where the constraint holds, and
infinite elsewhere.

For a classifier, t is the margin y·score, with y = ±1. For a regression, t is the residual y - score if the loss
depends on that alone. Otherwise, as for a Poisson likelihood, t is the score and the loss keeps y.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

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


class _ByClass(NamedTuple):
    """A formula for the samples of class 1 (y = 1), and one for class 0 (y = -1). In a regression they are the same."""

    class1: Expr
    class0: Expr


def read_loss(table: Section, data: Data, read: Reader, barrier: Callable[[Any], Term]) -> tuple[Expr, bool]:
    """The loss in the `[estimator]` table with any constraint on the samples added, and whether its t is the score."""
    parts = [*_losses(table, data, read), *_constraints(table, data, read, barrier)]
    if data.classifies:
        class1 = sp.Add(*(_in_margin(part.class1, 1) for part in parts))
        class0 = sp.Add(*(_in_margin(part.class0, -1) for part in parts))
        return _of_classes(class1, class0), False
    loss = sp.Add(*(part.class1 for part in parts))
    in_residual = put_in(loss, {s.y: s.t + s.score}).replace(
        lambda part: (part.is_Add or part.is_Relational) and part.has(s.score), _with_score_cancelled
    )
    if not in_residual.has(s.score):
        return in_residual, False
    return put_in(loss, {s.t: s.y - s.t, s.score: s.t}), True


def _losses(table: Section, data: Data, read: Reader) -> list[_ByClass]:
    """The entry `loss`, as a list of one. The list is empty if a constraint stands in place of a loss."""
    if isinstance(table.entries.get("loss"), Mapping):
        return [_for_each_class(table.section("loss"), data, lambda given: _typed(given, read))]
    if "loss" not in table and "subject_to" in table:
        return []
    with table.at("loss") as given:
        loss = _typed(given, read)
        has_labels = {group.values.get(s.y) for group in data.groups()} in ({0, 1}, {-1, 1})
        if loss.has(s.t) and has_labels and not data.classifies:
            raise InputError("for a response of two values, t could be a margin or a residual; write y and score")
    return [_ByClass(loss, loss)]


def _constraints(table: Section, data: Data, read: Reader, barrier: Callable[[Any], Term]) -> list[_ByClass]:
    """The barrier for the entry `subject_to`, as a list of one. The list is empty if there is no such entry."""
    if "subject_to" not in table:
        return []
    if isinstance(table.entries["subject_to"], Mapping):
        # Beside a loss, a class that is not named has no constraint.
        missing = sp.S.Zero if "loss" in table else None
        return [_for_each_class(table.section("subject_to"), data, lambda given: _typed(barrier(given), read), missing)]
    with table.at("subject_to") as given:
        formula = _typed(barrier(given), read)
    return [_ByClass(formula, formula)]


def _for_each_class(table: Section, data: Data, read: Callable[[Any], Expr], missing: Expr | None = None) -> _ByClass:
    """The formulas in a table by class. The table must have both, unless `missing` is a formula to stand in."""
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
    return _ByClass(*formulas)


def _with_score_cancelled(part: Basic) -> Basic:
    """A sum or a comparison multiplied out, so that the score cancels in (t + score) - score."""
    if part.is_Relational:
        return part.func(sp.expand(part.lhs - part.rhs), 0)
    return around_calls(sp.expand, part)


def _typed(given: object, read: Reader) -> Expr:
    """One typed loss, which is either in t or in y and score."""
    loss = read(given, s.t, s.y, s.score, NORM)
    if loss.has(s.t) and loss.has(s.y, s.score):
        raise InputError("a loss is in t, or in y and score; keep to one of the two")
    if loss.has(s.y) and not loss.has(s.score):
        raise InputError("the loss does not depend on the score; write it in y and score")
    return loss


def _in_margin(loss: Expr, label: int) -> Expr:
    """The loss of a sample with this label, in the margin t = label·score."""
    if not loss.has(s.score):
        return loss
    return put_in(loss, {s.y: sp.Integer(label), s.score: label * s.t})


def _of_classes(class1: Expr, class0: Expr) -> Expr:
    """One loss if the classes have the same, and otherwise a loss that depends on the label."""
    if class1 == class0 or _are_equal(class1, class0):
        return class1
    return ClassLoss(s.y, class1, class0)


def _are_equal(*losses: Expr) -> bool:
    """Whether two finite losses have the same breakpoints, and are shown to be equal between them."""
    first, second = (split_into_pieces(loss, s.t) for loss in losses)
    pieces = zip(first.pieces, second.pieces, strict=False)
    is_finite = sp.oo not in (*first.pieces, *second.pieces)
    return is_finite and first.breakpoints == second.breakpoints and all(is_zero(term_of(a - b)) for a, b in pieces)
