"""The named models."""

from collections.abc import Callable

from derive.barron import bounds, rates
from derive.catalogue import svm
from derive.errors import unknown_name
from derive.model import Model

_MODELS: dict[str, Callable[[], Model]] = {
    "svm-threshold": svm.svm_threshold,
    "hard-svm": svm.hard_svm,
    "soft-svm": svm.soft_svm,
    "svm-collapse": svm.svm_collapse,
    "bayes-error": svm.bayes_error,
    **bounds.BOUNDS,
    "ridge-exponents": rates.exponents,
    "ridge-rate-dense": rates.dense_rate,
    "ridge-rate-sparse": rates.sparse_rate,
}


def load(name: str) -> Model:
    """Derive the catalogue's model of that name, once for each process."""
    if not isinstance(name, str) or name not in _MODELS:
        raise unknown_name("model", name, _MODELS)
    return _MODELS[name]()


def models() -> tuple[Model, ...]:
    """Every model in the catalogue."""
    return tuple(map(load, _MODELS))
