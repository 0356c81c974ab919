"""Reads a file's `[estimator]` and `[data]` into a `Setting`, and refuses a problem whose limit cannot be derived.

The problem is to minimise outer(L) + Σ penalty(w_j)/p over p weights w, where L = Σ loss(t_i)/p and t_i is a sample's
margin or residual. Unless the file gives an `outer` function, it is L itself. A constraint on the weights or on the
samples is added to the penalty or the loss as a barrier, which is 0 where the constraint holds and infinite elsewhere.

The `Setting` is that problem with its data model. From it the engine derives the equations for the fit as the samples
and the features grow in proportion. The derivation rests on the convex Gaussian min-max theorem, so the whole problem
must be convex.

The table's keys are `loss`, `penalty`, `outer`, `intercept`, `constraint` (on the weights) and `subject_to` (on the
samples). A penalty may be given as a *denoiser*, a Python class that supplies its proximal map, in place of a formula.
Lambda is an eigenvalue of the features' covariance, and a *null* feature has the eigenvalue 0.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import NORM
from derive.calculus.norms import require_convex_in_norm, require_convex_outer
from derive.calculus.signs import known_sign
from derive.denoisers.explicit import ExplicitProx
from derive.errors import InputError
from derive.formulas.trees import put_in
from derive.limits.continuity import tested_gaps
from derive.modelfiles.data import read_data
from derive.modelfiles.denoisers import read_denoiser
from derive.modelfiles.document import Section
from derive.modelfiles.entries import EntryReader
from derive.modelfiles.losses import read_loss
from derive.modelfiles.names import Names, leaf
from derive.problems import symbols as s
from derive.problems.linear import Linear
from derive.problems.setting import Setting
from derive.terms.parser import chained
from derive.terms.term import INF, ZERO, Term, is_condition

KEYS = ("loss", "penalty", "constraint", "intercept", "outer", "subject_to")


def read_setting(document: Section, reader: EntryReader, null_weight: Expr | None) -> Setting:
    """The problem that the file poses.

    `null_weight` is given only for a limit such as `lambda=0+`. It is the weight that the vanishing penalty gave to a
    feature with no variance.
    """
    table = document.section("estimator")
    table.allow(KEYS)
    data = read_data(document.section("data"), reader.read)
    loss, is_in_score = read_loss(table, data, reader.read, partial(_barrier_on_samples, names=reader.names))
    penalty, denoiser = _read_penalty(table, reader)
    outer = s.L
    if "outer" in table:
        with table.at("outer") as given:
            outer = reader.read(given, s.L)
    # A loss that is no function of the residual takes the fitted score as its t. It then needs the whole law of y.
    if is_in_score and isinstance(data, Linear):
        data = data.as_response()
    setting = Setting(loss, penalty, data, reader.own, table.flag("intercept"), reader.values, outer, is_in_score)
    setting = replace(setting, chosen_null_weight=null_weight, own_denoiser=denoiser)
    with table.at("loss" if "loss" in table else "subject_to"):
        _check_loss(loss, setting, reader)
    if "outer" in table:
        with table.at("outer"):
            _check_outer(outer, setting, reader)
    with table.at(next(key for key in ("penalty", "constraint", "loss", "subject_to") if key in table)):
        _check_penalty(setting)
    return setting


def _read_penalty(table: Section, reader: EntryReader) -> tuple[Expr, ExplicitProx | None]:
    """The penalty with any constraint on the weights added, and its denoiser if it was given as one."""
    if isinstance(table.entries.get("penalty"), Mapping):
        if "constraint" in table:
            raise InputError("estimator.constraint would change the denoiser's prox; put it into that denoiser")
        denoiser = read_denoiser(table.section("penalty"), reader.read)
        return denoiser.penalty(s.w), denoiser
    penalty = sp.S.Zero
    if "penalty" in table:
        with table.at("penalty") as given:
            penalty = reader.read(given, s.w)
    if "constraint" in table:
        with table.at("constraint") as given:
            penalty += reader.read(_barrier_on_weights(given, reader.names), s.w)
    return penalty, None


def _check_loss(loss: Expr, setting: Setting, reader: EntryReader) -> None:
    """Refuse a loss that is constant, or that is not shown to be convex in t and in the weights' norm."""
    losses = list(setting.convex_losses.values())
    if not any(each.function.breakpoints for each in losses) and not loss.has(s.t):
        raise InputError("the loss does not depend on t; write it in t, the margin or the residual")
    if _is_tested_at_zero(NORM, reader.names, reader.conditions):
        raise InputError("it may jump at norm(w) = 0, and so is not shown to be convex; write it without that test")
    if setting.has_norm:
        for each in losses:
            require_convex_in_norm(each)


def _check_outer(outer: Expr, setting: Setting, reader: EntryReader) -> None:
    """Refuse an outer function with which the problem is not shown to be convex."""
    if _is_tested_at_zero(s.L, reader.names, reader.conditions):
        raise InputError("it may jump at L = 0, and so is not shown to be convex; write it without that test")
    if setting.has_outer:
        require_convex_outer(outer, s.L, list(setting.convex_losses.values()))


def _check_penalty(setting: Setting) -> None:
    """Refuse a penalty that does not suit the covariance. A ridge penalty suits any."""
    covariates = setting.data.covariates
    if not covariates.is_diagonal and setting.ridge_strength is None:
        raise InputError(
            "only a ridge penalty can be derived where the covariance is not diagonal, since any other depends on "
            "the eigenvectors; use a multiple of w^2, or a diagonal covariance"
        )
    if setting.has_ridge or covariates.has_full_rank:
        return
    # Some eigenvalues may be 0. A null feature's weight is decided if only the penalty sees it and has one minimiser,
    # the `null_weight`. The loss sees it too if it depends on the weights' norm, or if a class mean lies on it. The
    # other eigenvalues must stay away from 0 (`is_well_conditioned`).
    is_left_to_the_penalty = not (setting.has_norm or setting.data.has_noiseless_signal)
    if not (covariates.is_well_conditioned and is_left_to_the_penalty and setting.null_weight is not None):
        raise InputError("some eigenvalues may be 0, which leaves their weights undecided; use a ridge penalty")


def check_tests_of_eigenvalues(setting: Setting, names: Names, typed: Sequence[Term]) -> None:
    """Refuse a user's formula that tests an eigenvalue at 0, such as step(Lambda), if some eigenvalues may be 0.

    SymPy takes an eigenvalue to be positive, and would turn step(Lambda) into 1. So the check reads the formulas as
    they were `typed`, before SymPy has seen them.
    """
    if not setting.data.covariates.null and setting.data.covariates.rank is not None:
        return
    if _is_tested_at_zero(s.Lambda, names, typed):
        raise InputError("some eigenvalues may be 0; compare Lambda with a positive number, as in Lambda > 1e-9")


def _is_tested_at_zero(variable: Symbol, names: Names, typed: Sequence[Term]) -> bool:
    """Whether a typed jump or comparison has one outcome at every positive value of a variable, but not at 0.

    A "gap" is the formula whose sign decides the outcome, such as a - b for a < b.
    """
    for tested in (gap for term in typed for gap in tested_gaps(term, leaf(variable))):
        gap = names.expression(tested)
        sign = known_sign(gap)
        if sign is not None and sign != known_sign(put_in(gap, {variable: sp.S.Zero})):
            return True
    return False


def _read_constraint(constraint: Any, names: Names) -> Term:
    if isinstance(constraint, str):
        return chained(*names.chain(constraint))
    return names.read(constraint)


def _barrier_on_samples(constraint: Any, names: Names) -> Term:
    term = _read_constraint(constraint, names)
    if not is_condition(term) or not term.symbols & {leaf(s.t), leaf(s.score)}:
        raise InputError("it keeps each sample's t in an interval; write one such as t == 0 or t >= 1")
    return Term("if", term, ZERO, INF)


def _barrier_on_weights(constraint: Any, names: Names) -> Term:
    term = _read_constraint(constraint, names)
    if not is_condition(term) or leaf(s.w) not in term.symbols or term.find("=="):
        raise InputError("a constraint keeps w in an interval; write one such as w >= 0 or -1 <= w <= 1")
    return Term("if", term, ZERO, INF)
