"""`Estimator`: a loss, a penalty and a data model, as a user states them."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import NORM
from derive.calculus.norms import require_convex_in_norm, require_convex_outer
from derive.calculus.signs import known_sign
from derive.errors import InputError, quoted
from derive.formulas.trees import put_in
from derive.limits.continuity import Limit, at_a_regular_fit, at_an_exact_fit, tested_gaps
from derive.limits.derivation import UNKNOWNS, limit_model, standard_names, standard_outputs
from derive.limits.interpolators import exact_fit, interpolator
from derive.limits.phases.intercepts import why_intercept_is_lost
from derive.limits.phases.rules import with_interpolating, with_phases, without_any_solution
from derive.limits.potential import potential_of
from derive.model import Model
from derive.model.rewriting import requirements_of, with_typed
from derive.modelfiles.classes import class_parameters, classes_model, has_classes, names_in_classes
from derive.modelfiles.data import Reader, kind_of, read_data
from derive.modelfiles.declarations import read_start
from derive.modelfiles.denoisers import read_denoiser
from derive.modelfiles.document import Section
from derive.modelfiles.ends import FromAbove, closed_ends
from derive.modelfiles.entries import MULTIPLIERS, EntryReader, built_in
from derive.modelfiles.losses import read_loss
from derive.modelfiles.names import Names, free_in, leaf
from derive.modelfiles.undeclared import undeclared
from derive.problems import symbols as s
from derive.problems.linear import Linear
from derive.problems.notation import Entry, split_off
from derive.problems.setting import Outputs, Setting
from derive.svm.thresholds import SVM_THRESHOLDS
from derive.terms.parser import chained
from derive.terms.term import HALF, INF, ZERO, Term, is_condition, symbol

SECTIONS = ("estimator", "data", "parameters", "definitions", "start", "outputs")

_STEEP = "the penalty has an infinite slope at an end of its domain"
_KEYS = ("loss", "penalty", "constraint", "intercept", "outer", "subject_to")


@dataclass(frozen=True, eq=False)
class Estimator:
    """The problem min Σ loss(t_i) + Σ penalty(w_j), for `scalarize`. Formulas are text, as in a model file, or SymPy.

    Args:
        loss: Convex in `t`, which is a classifier's margin y·score or a regression's residual y - score. Or a
            formula in `y` and `score`, or a mapping with one for "class1" and one for "class0". It may use `norm(w)`.
        penalty: Convex in one weight `w`. Or a mapping with the `kind` of a denoiser that was added, and its keys.
        data: A kind of data, or the `[data]` table as a mapping.
        intercept: Whether the score has an unpenalised intercept.
        constraint: An interval for each weight, such as "w >= 0".
        parameters: Each one's domain by name. Without this, every unknown name is a positive parameter.
        definitions: Formulas by name, for use in the others.
        outputs: Further results by name, in which `E[...]` is a mean over the samples or the weights.
        name: What tables call the model.
        outer: A function of `L`, the sum of the losses over p, to take the place of that sum.
        subject_to: A constraint on every sample, such as "t == 0" or "t >= 1", in place of the loss or beside it.
            Or a mapping with one for "class1" and one for "class0".

    >>> Estimator(loss="huber(t, k)", penalty="lambda*|w|", data={"kind": "linear", "noise": "normal(0, 1)"}).loss
    'huber(t, k)'
    """

    loss: str | Expr | Mapping[str, Any] | None = None
    penalty: str | Expr | Mapping[str, Any] = "0"
    data: str | Mapping[str, Any] = "mixture"
    intercept: bool = False
    constraint: str | sp.Basic | None = None
    parameters: Mapping[str, Any] | None = None
    definitions: Mapping[str, Any] = field(default_factory=dict)
    outputs: Mapping[str, Any] = field(default_factory=dict)
    name: str = "estimator"
    outer: str | Expr | None = None
    subject_to: str | sp.Basic | Mapping[str, Any] | None = None

    def _document(self) -> Section:
        data = {"kind": self.data} if isinstance(self.data, str) else self.data
        estimator = {key: getattr(self, key) for key in _KEYS if getattr(self, key) is not None}
        tables = {"estimator": estimator, "data": data, "definitions": self.definitions, "outputs": self.outputs}
        document, parameters = Section("", tables), self.parameters
        if parameters is None:
            entries = {name: document.section(name).entries for name in tables}
            parameters = undeclared(entries, _names_of_ours(document))
        return Section("", {**tables, "parameters": parameters})


def data_parameters(document: Section) -> list[str]:
    """Those that the kind of data brings."""
    given = class_parameters(document) if has_classes(document) else kind_of(document.section("data")).parameters
    return [parameter.name for parameter in given]


def _names_of_ours(document: Section) -> list[str]:
    if has_classes(document):
        return names_in_classes(document)
    kind = kind_of(document.section("data"))
    return list(built_in(kind.parameters, standard_names(kind)))


def scalarize(estimator: Estimator) -> Model:
    """Derive an estimator's high-dimensional limit, by the convex Gaussian min-max theorem.

    Args:
        estimator: The loss, the penalty and the data model.

    Returns:
        A `Model` whose equations fix the overlaps, and whose outputs are formulas in them.

    Raises:
        InputError: A formula cannot be read, or the loss or the penalty is not shown to be convex.

    >>> scalarize(Estimator(loss="max(0, 1 - t)^2", penalty="lambda*|w|"))
    <Model estimator(delta, mu, sigma, pi1, lambda)>
    """
    if not isinstance(estimator, Estimator):
        raise InputError(f"scalarize takes an Estimator, not {quoted(estimator)}; for a name or a file, use load")
    return replace(estimator_model(estimator._document(), {}), name=estimator.name)


def _own_outputs(
    reader: EntryReader, section: Section, skipped: Collection[str], setting: Setting, at_zero_weights: bool = False
) -> Outputs:
    """At zero weights, q and V are typed in as 0: SymPy takes them to be positive. What then fails is undefined."""
    standard, names = standard_outputs(setting), reader.names
    later = {output.name: setting.data.later_outputs()[output.name] for output in reader.later}
    unknowns = [*MULTIPLIERS, s.N, *(x for each in setting.data.covariates.overlaps for x in each[2:])]
    names.offer(unknowns)
    values = reader.replacements | dict.fromkeys(map(leaf, (s.q, s.V)) if at_zero_weights else (), ZERO)
    values[leaf(NORM)] = ZERO if at_zero_weights else Term("power", _mean_square(reader), HALF)
    spelled = {names.expressions[symbol(name)]: formula for name, formula in (standard | later).items()}
    offset, sign = split_off(setting.argument(s.score).xreplace({Entry(s.y): s.y}), s.score)
    spelled[s.score] = (s.t - offset) * sign  # the sign is ±1
    terms, formulas = {}, standard | dict.fromkeys(reader.outputs, sp.nan) | later
    for name, key in reader.outputs.items():
        if name in skipped:
            continue
        typed = names[name]  # its own key is named in any mistake
        left_undefined = suppress(InputError) if at_zero_weights else nullcontext()
        with section.at(key), left_undefined:
            term = reader.means.work_out(typed.replaced(values), of_fit=True)
            if strays := sorted(stray.value for stray in free_in(term) if stray.op == "random"):
                raise InputError(f"{strays[0]} is random; put it inside E[...]")
            terms[name], formulas[name] = term, _meaningful(names.expression(term), spelled, setting)
    used = {name.value for term in terms.values() for name in term.symbols}
    means = {name: mean for mean, name in reader.means.over_fit.items() if name in used}
    means |= {x.name: x for x in unknowns if x.name in used - standard.keys() and names.expressions[leaf(x)] == x}
    return Outputs(formulas, {name: mean.xreplace(spelled) for name, mean in means.items()}, terms)


def _mean_square(reader: EntryReader) -> Term:
    """The weights' mean square: the unknown N_w, or the mean itself where the user has declared that name."""
    if reader.names.expressions.get(leaf(s.N)) == s.N:
        return leaf(s.N)
    return reader.means.work_out(reader.names.read("E[w^2]"), of_fit=True)


def _meaningful(formula: Expr, spelled: Mapping[Expr, Expr], setting: Setting) -> Expr:
    """With the standard outputs spelled out."""
    shared = (s.Lambda, s.q_hat, s.V_hat, s.q_free)
    if setting.data.covariates.overlaps[1:] and (found := [x for x in shared if formula.has(x)]):
        raise InputError(f"each class has a {found[0]} of its own; use q_1, V_1, q_1_hat and their like")
    lost = {s.w0, s.Lambda, *(Symbol(name, real=True) for name in ("rho", "mse"))} & formula.free_symbols
    if lost and not setting.data.has_true_weights:
        raise InputError(f"random features have no true weights, and so no {min(lost, key=str)}; use m, q or excess")
    return formula.xreplace(spelled)


def estimator_model(document: Section, fixed: Mapping[str, Expr], limit: Limit | None = None) -> Model:
    """In a `limit`, it has only the outputs whose limits are known."""
    if has_classes(document):
        return classes_model(document, fixed)
    reader = EntryReader.of_kind(document, fixed, kind_of(document.section("data")))
    setting = _with_share_typed(_read_setting(document, reader, None if limit is None else limit.null_weight), fixed)
    own_outputs = partial(_own_outputs, reader, document.section("outputs"), () if limit is None else limit.known)
    outputs = own_outputs(setting)
    if isinstance(setting.data, Linear) and sp.Tuple(*outputs.formulas.values()).has(s.y):
        setting = replace(setting, data=setting.data.as_response())
        outputs = own_outputs(setting)
    conditions = tuple(dict.fromkeys(reader.conditions))
    _check_tests_of_eigenvalues(setting, reader.names, (*conditions, *outputs.terms.values()))
    if limit is not None and limit.name not in fixed:
        setting, outputs = interpolator(setting, outputs, reader.names.expressions[symbol(limit.name)])
    if limit is not None:
        outputs = at_a_regular_fit(outputs, limit)
    potential = potential_of(setting)
    if reason := why_intercept_is_lost(potential):
        model = without_any_solution(potential, outputs, reason)
    elif setting.has_steep_penalty:
        model = replace(limit_model(potential, outputs.formulas, outputs.means), doubt=_STEEP)
    elif limit is not None:
        at_exact_fit = at_an_exact_fit(outputs)
        model = limit_model(potential, outputs.formulas, outputs.means)
        model = with_phases(model, potential, at_exact_fit, lambda: at_exact_fit, SVM_THRESHOLDS)
    else:
        model = limit_model(potential, outputs.formulas, outputs.means)
        model = with_phases(
            model, potential, outputs, partial(own_outputs, setting, at_zero_weights=True), SVM_THRESHOLDS
        )
        if (exact := exact_fit(setting, outputs)) is not None:
            model = with_interpolating(model, *exact, conditions, SVM_THRESHOLDS)
    sources = set(reader.means.sources)
    if setting.has_steep_penalty:  # a typed value would not tell the phases, so only a closed end is derived afresh
        sources &= {symbol(p.name) for p in setting.parameters if not p.domain.is_open}
    elif model.doubt or requirements_of(model):  # the share of a class may be what decides the phase
        sources.add(leaf(s.pi1))
    # A model that is nothing but an exact fit has its outputs as they were typed for that fit.
    terms = {name: term for (name, _), term in model.typed.formulas.items()} or outputs.terms
    return replace(
        with_typed(model, terms, conditions),
        ends=closed_ends(estimator_model, document, fixed, setting.parameters, sources),
        start=_start(document.section("start"), model, reader.read),
        source=FromAbove(estimator_model, document, fixed),
    )


def _read_setting(document: Section, reader: EntryReader, null_weight: Expr | None) -> Setting:
    table, penalty, outer = document.section("estimator"), sp.S.Zero, s.L
    table.allow(_KEYS)
    data = read_data(document.section("data"), reader.read)
    loss, is_in_score = read_loss(table, data, reader.read, partial(_barrier, names=reader.names))
    denoiser = None
    if isinstance(table.entries.get("penalty"), Mapping):
        if "constraint" in table:
            raise InputError("estimator.constraint would change the denoiser's prox; put it into that denoiser")
        denoiser = read_denoiser(table.section("penalty"), reader.read)
        penalty = denoiser.penalty(s.w)
    elif "penalty" in table:
        with table.at("penalty") as given:
            penalty = reader.read(given, s.w)
    if "constraint" in table:
        with table.at("constraint") as given:
            penalty += reader.read(_barrier(given, reader.names, [s.w]), s.w)
    if "outer" in table:
        with table.at("outer") as given:
            outer = reader.read(given, s.L)
    data = data.as_response() if is_in_score and isinstance(data, Linear) else data
    setting = Setting(loss, penalty, data, reader.own, table.flag("intercept"), reader.values, outer, is_in_score)
    setting = replace(setting, chosen_null_weight=null_weight, own_denoiser=denoiser)
    with table.at("loss" if "loss" in table else "subject_to"):
        losses = list(setting.convex_losses.values())
        if not any(each.function.breakpoints for each in losses) and not loss.has(s.t):
            raise InputError("the loss does not depend on t; write it in t, the margin or the residual")
        if _is_tested_at_zero(NORM, reader.names, reader.conditions):
            raise InputError("it may jump at norm(w) = 0, and so is not shown to be convex; write it without that test")
        for each in losses if setting.has_norm else ():
            require_convex_in_norm(each)
    if "outer" in table:
        with table.at("outer"):
            if _is_tested_at_zero(s.L, reader.names, reader.conditions):
                raise InputError("it may jump at L = 0, and so is not shown to be convex; write it without that test")
            if setting.has_outer:
                require_convex_outer(outer, s.L, losses)
    with table.at(next(key for key in ("penalty", "constraint", "loss", "subject_to") if key in table)):
        _check_penalty(setting)
    return setting


def _with_share_typed(setting: Setting, fixed: Mapping[str, Expr]) -> Setting:
    """A value typed in for a mixture's pi1 acts as its definition. It stays a parameter, in the same place."""
    shares = [p for p in setting.parameters if p.symbol == s.pi1 and p.name in fixed]
    if not shares:
        return setting
    definitions = {**setting.definitions, s.pi1: fixed[s.pi1.name]}
    return replace(setting, definitions=definitions, own_parameters=(*shares, *setting.own_parameters))


def _check_penalty(setting: Setting) -> None:
    covariates = setting.data.covariates
    if not covariates.is_diagonal and setting.ridge_strength is None:
        raise InputError(
            "only a ridge penalty can be derived where the covariance is not diagonal, since any other depends on "
            "the eigenvectors; use a multiple of w^2, or a diagonal covariance"
        )
    if setting.has_ridge or covariates.has_full_rank:
        return
    is_left_to_the_penalty = not (setting.has_norm or setting.data.has_noiseless_signal)
    if not (covariates.is_well_conditioned and is_left_to_the_penalty and setting.null_weight is not None):
        raise InputError("some eigenvalues may be 0, which leaves their weights undecided; use a ridge penalty")


def _check_tests_of_eigenvalues(setting: Setting, names: Names, typed: Sequence[Term]) -> None:
    """SymPy takes an eigenvalue to be positive, and would settle a test such as step(Lambda) without asking."""
    if not setting.data.covariates.null and setting.data.covariates.rank is not None:
        return
    if _is_tested_at_zero(s.Lambda, names, typed):
        raise InputError("some eigenvalues may be 0; compare Lambda with a positive number, as in Lambda > 1e-9")


def _is_tested_at_zero(variable: Symbol, names: Names, typed: Sequence[Term]) -> bool:
    """Whether a typed jump or comparison has one outcome at every positive value of a variable, but not at 0."""
    for tested in (gap for term in typed for gap in tested_gaps(term, leaf(variable))):
        gap = names.expression(tested)
        sign = known_sign(gap)
        if sign is not None and sign != known_sign(put_in(gap, {variable: sp.S.Zero})):
            return True
    return False


def _barrier(constraint: Any, names: Names, variables: Sequence[Symbol] = (s.t, s.score)) -> Term:
    """0 where the constraint holds, and infinite elsewhere."""
    term = chained(*names.chain(constraint)) if isinstance(constraint, str) else names.read(constraint)
    if s.w not in variables:
        if not is_condition(term) or not term.symbols & set(map(leaf, variables)):
            raise InputError("it keeps each sample's t in an interval; write one such as t == 0 or t >= 1")
    elif not is_condition(term) or leaf(s.w) not in term.symbols or term.find("=="):
        raise InputError("a constraint keeps w in an interval; write one such as w >= 0 or -1 <= w <= 1")
    return Term("if", term, ZERO, INF)


def _start(section: Section, model: Model, read: Reader) -> dict[str, Expr]:
    """The optimum is unique, so a start can only shorten the search. That for q serves for q_free too."""
    start = read_start(section, UNKNOWNS, read)
    start = {s.q_free.name: start[s.q.name], **start} if s.q.name in start else start
    return {unknown.name: start[unknown.name] for unknown in model.unknowns if unknown.name in start}
