"""From a model file's TOML text to its `Model`. Every user's file, and every file of the catalogue, is read here.

A file is of one of four kinds, by the table that it has: `[estimator]` for a loss and a penalty on some data, `[bayes]`
for the best possible estimator on some data, and `[saddle]` or `[equations]` for a scalar problem copied from a paper.
This module finds the kind, checks that the other tables suit it, and calls that kind's reader.
"""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from sympy import Expr

from derive.errors import InputError, naming
from derive.model import Model
from derive.modelfiles import bayes, estimator, typed
from derive.modelfiles.defaults import with_defaults, with_domains
from derive.modelfiles.document import Section, parse_document, read_text

# By kind: what derives the model, and the tables that the file may have.
_KINDS = {
    "estimator": (estimator.estimator_model, estimator.SECTIONS),
    "bayes": (bayes.file_model, bayes.SECTIONS),
    "saddle": (typed.saddle_model, ("saddle", *typed.SECTIONS)),
    "equations": (typed.equations_model, ("equations", *typed.SECTIONS)),
}
_HEADER = ("version", "title", "citation")


def load_file(path: Path) -> Model:
    """The model in a file, named after the file. Any message starts with the file's name."""
    with naming(path.name):
        return model_from_text(path.stem, read_text(path))


@lru_cache(maxsize=64)
def model_from_text(name: str, text: str) -> Model:
    """The model that a file's text describes, under the given name."""
    kind, document, defaults = _checked(text)
    build, _ = _KINDS[kind]
    model = with_defaults(build(document, {}), defaults)
    return replace(
        model, name=name, title=document.words("title", model.title or name), citation=document.words("citation")
    )


@lru_cache(maxsize=64)
def bayes_from_text(name: str, text: str) -> Model:
    """The Bayes model for the data of a file's text. An estimator in the file is not derived."""
    kind, document, defaults = _checked(text)
    if kind == "estimator":
        return bayes.of_document(name, document, defaults)
    return bayes.of_estimator(model_from_text(name, text))


def _checked(text: str) -> tuple[str, Section, dict[str, Expr]]:
    """A file's kind, its tables with a domain for every parameter, and the defaults of the built-in parameters."""
    document = parse_document(text)
    document.allow(dict.fromkeys((*_HEADER, *(key for _, sections in _KINDS.values() for key in sections))))
    kinds = [kind for kind in _KINDS if kind in document]
    if not kinds and "outputs" in document:  # formulas alone are read as [equations] with no unknowns
        kinds = ["equations"]
    if len(kinds) != 1:
        raise InputError("a model file has one of [estimator], [bayes], [saddle] and [equations]; keep exactly one")
    (kind,) = kinds
    _, sections = _KINDS[kind]
    if strays := [key for key in document if key not in (*_HEADER, *sections)]:
        raise InputError(f"[{strays[0]}] has no place beside [{kind}]; remove it")
    built_in = estimator.data_parameters(document) if "data" in document else []
    return kind, *with_domains(document, built_in)
