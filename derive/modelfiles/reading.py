"""From a model file's text to its `Model`."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from derive.errors import InputError, naming
from derive.model import Model
from derive.modelfiles import bayes, estimator, typed
from derive.modelfiles.defaults import with_defaults, with_domains
from derive.modelfiles.document import parse_document, read_text

_KINDS = {
    "estimator": (estimator.estimator_model, estimator.SECTIONS),
    "bayes": (bayes.file_model, bayes.SECTIONS),
    "saddle": (typed.saddle_model, ("saddle", *typed.SECTIONS)),
    "equations": (typed.equations_model, ("equations", *typed.SECTIONS)),
}
_HEADER = ("version", "title", "citation")


def load_file(path: Path) -> Model:
    with naming(path.name):
        return model_from_text(path.stem, read_text(path))


@lru_cache(maxsize=64)
def model_from_text(name: str, text: str) -> Model:
    document = parse_document(text)
    document.allow(dict.fromkeys((*_HEADER, *(key for _, sections in _KINDS.values() for key in sections))))
    kinds = [kind for kind in _KINDS if kind in document]
    if not kinds and "outputs" in document:  # formulas alone are typed equations with no unknowns
        kinds = ["equations"]
    if len(kinds) != 1:
        raise InputError("a model file has one of [estimator], [bayes], [saddle] and [equations]; keep exactly one")
    build, sections = _KINDS[kinds[0]]
    if strays := [key for key in document if key not in (*_HEADER, *sections)]:
        raise InputError(f"[{strays[0]}] has no place beside [{kinds[0]}]; remove it")
    document, defaults = with_domains(document, estimator.data_parameters(document) if "data" in document else ())
    model = with_defaults(build(document, {}), defaults)
    return replace(
        model, name=name, title=document.words("title", model.title or name), citation=document.words("citation")
    )
