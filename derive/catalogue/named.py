"""The catalogue of named models, and `load`, which turns a name or a file's path into a `Model`.

Every command finds its model here. The catalogue has the support vector machines, the estimators whose model files are
in `model-files/`, and the approximation bounds and rates of ridge networks. A model is derived only when it is asked
for. A name with "bayes:" in front stands for the best possible estimator on the same data.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from os import PathLike
from pathlib import Path

from derive.errors import naming, unknown_name
from derive.formulas.spelling import matching
from derive.model import Model, Scope

_SVMS = ("svm-threshold", "hard-svm", "soft-svm", "svm-collapse", "bayes-error")
_FILES = (
    "ridge-regression", "lasso", "elastic-net", "huber", "lad", "box-relaxation",
    "ls-svm", "squared-hinge", "logistic-mixture", "exponential-mixture",
    "logistic-mle", "mle-existence", "perceptron-capacity", "l1-threshold",
    "random-features", "anisotropic-ridge", "weighted-logistic", "poisson-regression", "adversarial-logistic",
    "sqrt-lasso",
)  # fmt: skip
# A longer name is not looked for on the disk, where it could be too long for the file system.
_LONGEST_FILE_NAME = 200


@cache
def _from_file(name: str) -> Model:
    """A catalogue model from its file.

    Unlike a user's own model, it is known to have only one root. Its formulas are also known to hold at the endpoints
    that its domains include, such as lambda = 0, so it needs no `ends` from which to be derived again there.
    """
    return replace(load(_path_of(name)), scope=Scope.OPTIMUM, ends=None)


def _path_of(name: str) -> Path:
    return Path(__file__).parent / "model-files" / f"{name}.toml"


def _svm(function: str) -> Model:
    """A model of the SVM paper, whose module is loaded only when one is asked for."""
    model: Model = getattr(import_module("derive.svm.models"), function)()
    return model


_ESTIMATORS: dict[str, Callable[[], Model]] = {
    **{name: partial(_svm, name.replace("-", "_")) for name in _SVMS},
    **{name: partial(_from_file, name) for name in _FILES},
}


def ridge_models() -> dict[str, Callable[[], Model]]:
    """The bounds and rates of ridge networks, by name. Each name begins with "ridge-"."""
    from derive.barron import bounds, rates

    return {
        **bounds.BOUNDS,
        "ridge-exponents": rates.exponents,
        "ridge-rate-dense": rates.dense_rate,
        "ridge-rate-sparse": rates.sparse_rate,
    }


def _whole_catalogue() -> dict[str, Callable[[], Model]]:
    return _ESTIMATORS | ridge_models()


def _deriving(name: object) -> Callable[[], Model] | None:
    """The function that derives the catalogue's model of exactly this name, if there is one."""
    if not isinstance(name, str):
        return None
    if name in _ESTIMATORS:
        return _ESTIMATORS[name]
    return ridge_models().get(name) if name.startswith("ridge-") else None


def load(name: str | PathLike[str]) -> Model:
    """Derive a model from the catalogue or from a file.

    Args:
        name: A name that `derive models` lists, or the path of a model file. With "bayes:" in front, it is as for
            `bayes`.

    Returns:
        The `Model`, with its equations, outputs and derivation.

    Raises:
        InputError: The name is unknown, or the file has a mistake, whose key or line the message gives.

    >>> load("hard-svm")
    <Model hard-svm(delta, mu, sigma, pi1)>
    """
    if derive := _deriving(name):
        return derive()
    estimator = _after_bayes(name)
    if estimator is not None:
        return bayes(estimator)
    path = model_file(name)
    if path is not None:
        from derive.modelfiles.reading import load_file

        return load_file(path)
    catalogue = _whole_catalogue()
    known = matching(name, catalogue)
    if known in catalogue:
        return catalogue[known]()
    raise unknown_name("model", name, catalogue)


def bayes(model: Model | str | PathLike[str]) -> Model:
    """Derive the least error that any estimator can have on a model's data.

    Args:
        model: An estimator's `Model`, its name in the catalogue, or the path of its file.

    Returns:
        A `Model` with the data's parameters. Beside its `mse` or `error`, it has that of message passing.

    Raises:
        InputError: The model has no data behind it, or their posterior is not derived.

    >>> bayes("lasso")
    <Model bayes:lasso(delta, epsilon, sigma)>
    """
    from derive.modelfiles.bayes import of_estimator
    from derive.modelfiles.document import read_text
    from derive.modelfiles.reading import bayes_from_text

    if isinstance(model, Model):
        return of_estimator(model)
    if model in _FILES:
        return bayes_from_text(str(model), read_text(_path_of(str(model))))
    path = model_file(model)
    if path is None:
        return of_estimator(load(model))
    with naming(path.name):
        return bayes_from_text(path.stem, read_text(path))


def model_file(name: str | PathLike[str]) -> Path | None:
    """The user's file that `load` reads for this name, or None for a name of the catalogue."""
    estimator = _after_bayes(name)
    if estimator is not None:
        return model_file(estimator)
    if isinstance(name, PathLike) or (isinstance(name, str) and not _deriving(name) and _looks_like_a_path(name)):
        return Path(os.path.expanduser(name))
    return None


def _after_bayes(name: object) -> str | None:
    """What follows "bayes:" in a name, or None if the name does not start so or is itself a file."""
    if isinstance(name, str) and name.lower().startswith("bayes:") and not os.path.isfile(name):
        _, _, estimator = name.partition(":")
        return estimator.strip()
    return None


def _looks_like_a_path(name: str) -> bool:
    if not name.isprintable():
        return False
    if any(sign in name for sign in "./\\"):
        return True
    return len(name) < _LONGEST_FILE_NAME and Path(name).is_file()


def catalogue_model(name: str) -> Model | None:
    """The catalogue's model of exactly this name, if there is one. No user's file is read."""
    derive = _deriving(name)
    return None if derive is None else derive()


def is_in_catalogue(model: Model) -> bool:
    """Whether the model is the catalogue's own, and not a user's model of the same name."""
    return catalogue_model(model.name) is model


def models() -> tuple[Model, ...]:
    """Derive the whole catalogue.

    Returns:
        Every `Model` in it.

    >>> "lasso" in [model.name for model in models()]
    True
    """
    return tuple(map(load, _whole_catalogue()))
