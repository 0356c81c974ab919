"""From an estimator as the user states it, in a model file or as an `Estimator`, to the `Model` of its limit.

The estimator minimises Σ loss(t_i) + Σ penalty(w_j) over the p weights w, where t_i is a sample's margin or residual.
As the samples and features grow in proportion, its errors tend to limits that follow from a few fixed-point equations.
A `Model` holds those equations and the outputs, and is what every command solves or prints. Its unknowns include the
*overlaps*: the inner products of the fitted weights with the true ones (m) and with themselves (q).

`estimator_model` reads the problem (a `Setting`) and the user's outputs from a `document`, the tables of the TOML file.
`derive.limits` reduces the problem to a potential, a scalar function whose stationary point gives the equations. Last
come the phases, which mark the regions of the parameters in which those equations do not apply: there the fit is
exactly zero or the true weights, interpolates the data, or does not exist.

The derivation keeps the parameters as symbols, and may not hold at a special value such as lambda = 0. So the model
keeps the file, and `estimator_model` is called again with that parameter in `fixed`. The model's field `ends` does so
for an endpoint of a parameter's domain, and its field `source` for a limit from above, written `lambda=0+`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import sympy as sp
from sympy import Expr

from derive.errors import InputError, quoted
from derive.limits.continuity import Limit, at_a_regular_fit, at_an_exact_fit
from derive.limits.derivation import UNKNOWNS, limit_model, standard_names
from derive.limits.interpolators import exact_fit, interpolator
from derive.limits.phases.intercepts import why_intercept_is_lost
from derive.limits.phases.rules import with_interpolating, with_phases, without_any_solution
from derive.limits.potential import potential_of
from derive.model import Model
from derive.model.rewriting import requirements_of, with_typed
from derive.modelfiles.data import Reader, has_classes, kind_of
from derive.modelfiles.declarations import read_start
from derive.modelfiles.document import Section
from derive.modelfiles.ends import FromAbove, closed_ends
from derive.modelfiles.entries import EntryReader, built_in
from derive.modelfiles.estimator_outputs import read_own_outputs
from derive.modelfiles.estimator_setting import KEYS, check_tests_of_eigenvalues, read_setting
from derive.modelfiles.names import leaf
from derive.modelfiles.undeclared import undeclared
from derive.problems import symbols as s
from derive.problems.linear import Linear
from derive.problems.setting import Outputs, Setting
from derive.svm.thresholds import SVM_THRESHOLDS
from derive.terms.term import Term, symbol

SECTIONS = ("estimator", "data", "parameters", "definitions", "start", "outputs")

_STEEP = "the penalty has an infinite slope at an end of its domain"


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
        """The model file that says the same."""
        data = {"kind": self.data} if isinstance(self.data, str) else self.data
        estimator = {key: getattr(self, key) for key in KEYS if getattr(self, key) is not None}
        tables = {"estimator": estimator, "data": data, "definitions": self.definitions, "outputs": self.outputs}
        document = Section("", tables)
        parameters = self.parameters
        if parameters is None:
            entries = {name: document.section(name).entries for name in tables}
            parameters = undeclared(entries, _built_in_names(document))
        return Section("", {**tables, "parameters": parameters})


def data_parameters(document: Section) -> list[str]:
    """The names of the parameters that the file's kind of data brings, such as delta."""
    if has_classes(document):
        from derive.modelfiles.classes import class_parameters

        return [parameter.name for parameter in class_parameters(document)]
    return [parameter.name for parameter in kind_of(document.section("data")).parameters]


def _built_in_names(document: Section) -> list[str]:
    if has_classes(document):
        from derive.modelfiles.classes import names_in_classes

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


def estimator_model(document: Section, fixed: Mapping[str, Expr], limit: Limit | None = None) -> Model:
    """Derive the model of a file with `[estimator]`. Each parameter in `fixed` is replaced by its value there.

    In the `limit` of a parameter that falls to 0, the model has only the outputs whose limits are known. If that
    parameter is not among the `fixed`, the model is that of the interpolating fit which the vanishing penalty picks.
    """
    if has_classes(document):
        from derive.modelfiles.classes import classes_model

        return classes_model(document, fixed)
    reader = EntryReader.of_kind(document, fixed, kind_of(document.section("data")))
    # A feature with no variance gets its weight from the penalty alone, and keeps that weight in the limit.
    null_weight = None if limit is None else limit.null_weight
    setting = _with_share_typed(read_setting(document, reader, null_weight), fixed)
    skipped = () if limit is None else limit.known  # the outputs whose limits are known to be infinite or open
    own_outputs = partial(read_own_outputs, reader, document.section("outputs"), skipped)
    outputs = own_outputs(setting)
    # Linear data are described by their noise alone. An output that uses the response y needs the law of y itself.
    if isinstance(setting.data, Linear) and sp.Tuple(*outputs.formulas.values()).has(s.y):
        setting = replace(setting, data=setting.data.as_response())
        outputs = own_outputs(setting)
    conditions = tuple(dict.fromkeys(reader.conditions))  # the user's formulas, which must be defined at a solution
    check_tests_of_eigenvalues(setting, reader.names, (*conditions, *outputs.terms.values()))
    if limit is not None:
        if limit.name not in fixed:
            setting, outputs = interpolator(setting, outputs, reader.names.expressions[symbol(limit.name)])
        outputs = at_a_regular_fit(outputs, limit)
    at_zero_weights = partial(own_outputs, setting, at_zero_weights=True)
    model = _derived(setting, outputs, at_zero_weights, conditions, is_limit=limit is not None)
    sources = _deciding_symbols(model, setting, reader)
    # A term is an output as the user typed it. Proofs need that form, since simplifying can hide a division by 0.
    terms = {name: term for (name, _), term in model.typed.formulas.items()}
    if not terms:  # only a model whose fit is always zero or the true weights has its outputs' terms already
        terms = dict(outputs.terms)
    return replace(
        with_typed(model, terms, conditions),
        ends=closed_ends(estimator_model, document, fixed, setting.parameters, sources),
        start=_start(document.section("start"), model, reader.read),
        source=FromAbove(estimator_model, document, fixed),
    )


def _derived(
    setting: Setting,
    outputs: Outputs,
    at_zero_weights: Callable[[], Outputs],
    conditions: tuple[Term, ...],
    is_limit: bool,
) -> Model:
    """The equations of the limit, with the phases. `at_zero_weights` gives the outputs where the fit is w = 0.

    No phases are sought for a "steep" penalty, whose slope is infinite at an end of its domain, as for -log(w).
    `is_limit` says that a parameter falls to 0. `SVM_THRESHOLDS` has simpler equations for two of an SVM's boundaries.
    """
    potential = potential_of(setting)
    if reason := why_intercept_is_lost(potential):  # no intercept is the single best one
        return without_any_solution(potential, outputs, reason)
    if setting.has_steep_penalty:
        return replace(limit_model(potential, outputs.formulas, outputs.means), doubt=_STEEP)
    if is_limit:
        at_exact_fit = at_an_exact_fit(outputs)
        model = limit_model(potential, outputs.formulas, outputs.means)
        return with_phases(model, potential, at_exact_fit, lambda: at_exact_fit, SVM_THRESHOLDS)
    model = limit_model(potential, outputs.formulas, outputs.means)
    model = with_phases(model, potential, outputs, at_zero_weights, SVM_THRESHOLDS)
    exact = exact_fit(setting, outputs)
    if exact is None:
        return model
    return with_interpolating(model, *exact, conditions, SVM_THRESHOLDS)


def _deciding_symbols(model: Model, setting: Setting, reader: EntryReader) -> set[Term]:
    """The symbols whose values may change the derivation, so that it is worth repeating with a value put in.

    A model's `doubt` says why its list of phases may be incomplete. Its requirements are formulas that must be positive
    for a root to count.
    """
    sources = set(reader.means.sources)
    if setting.has_steep_penalty:
        # Such a penalty gets no phases at any value. Only an endpoint that belongs to a domain can change the result.
        sources &= {symbol(p.name) for p in setting.parameters if not p.domain.is_open}
    elif model.doubt or requirements_of(model):  # the share of a class may be what decides the phase
        sources.add(leaf(s.pi1))
    return sources


def _with_share_typed(setting: Setting, fixed: Mapping[str, Expr]) -> Setting:
    """Make the derivation use a fixed value of pi1, the share of class 1, while pi1 stays among the parameters."""
    shares = [p for p in setting.parameters if p.symbol == s.pi1 and p.name in fixed]
    if not shares:
        return setting
    definitions = {**setting.definitions, s.pi1: fixed[s.pi1.name]}
    return replace(setting, definitions=definitions, own_parameters=(*shares, *setting.own_parameters))


def _start(section: Section, model: Model, read: Reader) -> dict[str, Expr]:
    """The first guesses in `[start]`. The optimum is unique, so they can only shorten the search."""
    start = read_start(section, UNKNOWNS, read)
    if s.q.name in start:  # q_free, a part of q, may be the unknown in its place
        start.setdefault(s.q_free.name, start[s.q.name])
    return {unknown.name: start[unknown.name] for unknown in model.unknowns if unknown.name in start}
