"""Reads the law of the data for a Bayes-optimal model, whose outputs are the least errors that any estimator can have.

Those are the errors of the posterior under the true prior and likelihood, as the samples and features grow in
proportion. A user compares an estimator with them. They depend on the data alone, which can be given in two ways:

- `file_model` reads the `[data]` table of a model file that has an empty `[bayes]` table.
- `of_estimator` takes the data of an estimator's model. For example, `bayes:lasso` has the LASSO's sparse weights and
  normal noise. It keeps the parameters delta, epsilon and sigma, and drops lambda, which only the penalty uses.
  `of_document` does the same from the estimator's file, without deriving the estimator.

The data are handed to `derive.posterior` for the derivation, as a `Setting` whose loss and penalty are 0.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache, partial

import sympy as sp
from sympy import Expr

from derive.errors import InputError, naming
from derive.model import Model
from derive.modelfiles.data import has_classes, kind_of, read_data
from derive.modelfiles.defaults import with_defaults
from derive.modelfiles.document import Section
from derive.modelfiles.ends import FromAbove, closed_ends
from derive.modelfiles.entries import EntryReader
from derive.problems.data import Data
from derive.problems.setting import Experiment, Fitter, Setting
from derive.terms.term import symbol

SECTIONS = ("bayes", "data", "parameters", "definitions")
PREFIX = "bayes:"

_NO_CLASSES = "the Bayes error is not derived for kind = classes; for two classes use kind = mixture"


def file_model(document: Section, fixed: Mapping[str, Expr]) -> Model:
    """The model of a file with `[bayes]`. Each parameter in `fixed` is replaced by its value there."""
    if keys := list(document.section("bayes")):
        raise InputError(f"[bayes] is an empty table; move {keys[0]} to [data], or remove it")
    return _of_data(None, document, fixed)


def _of_data(kept: Collection[str] | None, document: Section, fixed: Mapping[str, Expr]) -> Model:
    """The Bayes model of a file's `[data]`, with the parameters that are `kept`."""
    return _derived(kept, document, fixed, *_read(document, fixed))


def _read(document: Section, fixed: Mapping[str, Expr]) -> tuple[EntryReader, Data]:
    if has_classes(document):
        raise InputError(_NO_CLASSES)
    reader = EntryReader.of_kind(document, fixed, kind_of(document.section("data")))
    return reader, read_data(document.section("data"), reader.read)


def _derived(
    kept: Collection[str] | None, document: Section, fixed: Mapping[str, Expr], reader: EntryReader, data: Data
) -> Model:
    """The Bayes model of the `data` that the `reader` has read.

    Of the parameters that the file declares (`reader.own`), the model has those named in `kept`, or all of them if that
    is None. The reader also notes which symbols the data use (`means.sources`), and the `conditions` under which their
    formulas are defined.

    The derived formulas need not hold at an endpoint of a parameter's domain, such as a noise of 0. So the model's
    field `ends` can call `_of_data` again, with that value in `fixed`.
    """
    from derive.posterior.models import bayes_model

    own = tuple(p for p in reader.own if kept is None or p.name in kept)
    with naming("data"):
        model = bayes_model(Setting(sp.S.Zero, sp.S.Zero, data, own, definitions=reader.values))
    return replace(
        model,
        typed=replace(model.typed, conditions=tuple(dict.fromkeys(reader.conditions))),
        ends=closed_ends(partial(_of_data, kept), document, fixed, own, reader.means.sources),
    )


@lru_cache(maxsize=64)
def of_estimator(model: Model) -> Model:
    """The Bayes model for an estimator's data. It has only the parameters that the data use, with their defaults.

    The data are found in the model's `experiment`, the finite problem whose limit it is. A model of a phase boundary,
    whose experiment has a `transition`, is refused.
    """
    from derive.posterior.models import bayes_model

    experiment = model.experiment
    if not isinstance(experiment, Experiment) or experiment.transition is not None:
        has_data = experiment is not None and experiment.transition is None
        if has_data:
            raise InputError(_NO_CLASSES)
        raise InputError(f"{model.name} has no data model; name an estimator's model")
    if experiment.fitter is Fitter.MESSAGE_PASSING:  # a Bayes model already
        return model
    defaults = {p.name: p.default for p in model.parameters if p.default is not None}
    if isinstance(model.source, FromAbove):
        return of_document(model.name, model.source.document, defaults)
    return _named(bayes_model(Setting(sp.S.Zero, sp.S.Zero, experiment.setting.data)), model.name, defaults)


def of_document(name: str, document: Section, defaults: Mapping[str, Expr]) -> Model:
    """The Bayes model for the data of the estimator's file of this `name`, with the parameters that the data use."""
    reader, data = _read(document, {})
    used = [p.name for p in reader.own if symbol(p.name) in reader.means.sources]
    return _named(_derived(used, document, {}, reader, data), name, defaults)


def _named(found: Model, estimator: str, defaults: Mapping[str, Expr]) -> Model:
    """A Bayes model with the estimator's name after the prefix, and with its parameters' defaults."""
    title = f"{found.title} for the data of {estimator}"
    return replace(with_defaults(found, defaults), name=PREFIX + estimator, title=title)
