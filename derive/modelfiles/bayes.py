"""Reads the data of a Bayes-optimal model, whose outputs are the least errors that any estimator can have.

Those are the errors of the posterior under the true prior and likelihood, in the high-dimensional limit. A user
compares an estimator with them. The law of the data comes from the `[data]` table of a model file that has an empty
`[bayes]` table, or from an estimator's model, as in `bayes:lasso`. A Bayes model has no loss and no penalty, so its
`Setting` has 0 for both. `derive.posterior` does the derivation.

A parameter's domain may include an endpoint, such as a noise of 0, at which the derived formulas need not hold. So the
model keeps, as its `ends`, the means to derive it again with such a value in `fixed`.

An `EntryReader` parses the file's formulas. It records the parameters that the file declares (`own`), the symbols that
the formulas used (`means.sources`), and the `conditions` under which they are defined. A model's `experiment` is the
finite problem whose limit it is. It has a `transition` if the model is a phase boundary, and such a model is refused
here.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache, partial

import sympy as sp
from sympy import Expr

from derive.errors import InputError, naming
from derive.model import Model
from derive.modelfiles.classes import has_classes
from derive.modelfiles.data import kind_of, read_data
from derive.modelfiles.defaults import with_defaults
from derive.modelfiles.document import Section
from derive.modelfiles.ends import FromAbove, closed_ends
from derive.modelfiles.entries import EntryReader
from derive.posterior.models import bayes_model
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
    """The Bayes model of a file's `[data]`.

    Of the parameters that the file declares, the model has those named in `kept`, or all of them if that is None.
    """
    if has_classes(document):
        raise InputError(_NO_CLASSES)
    reader = EntryReader.of_kind(document, fixed, kind_of(document.section("data")))
    data = read_data(document.section("data"), reader.read)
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
    """The Bayes model for an estimator's data. It has only the parameters that the data use, with their defaults."""
    experiment = model.experiment
    if not isinstance(experiment, Experiment) or experiment.transition is not None:
        has_data = experiment is not None and experiment.transition is None
        if has_data:
            raise InputError(_NO_CLASSES)
        raise InputError(f"{model.name} has no data model; name an estimator's model")
    if experiment.fitter is Fitter.MESSAGE_PASSING:  # a Bayes model already
        return model
    if isinstance(model.source, FromAbove):
        # The model came from a file. Reading its [data] alone shows which parameters the data use.
        document = model.source.document
        reader = EntryReader.of_kind(document, {}, kind_of(document.section("data")))
        read_data(document.section("data"), reader.read)
        found = _of_data([p.name for p in reader.own if symbol(p.name) in reader.means.sources], document, {})
    else:
        found = bayes_model(Setting(sp.S.Zero, sp.S.Zero, experiment.setting.data))
    found = with_defaults(found, {p.name: p.default for p in model.parameters if p.default is not None})
    return replace(found, name=PREFIX + model.name, title=f"{found.title} for the data of {model.name}")
