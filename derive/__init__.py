"""Exact mathematics: derivations that end in a `Model` for `numerics` to evaluate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from derive.catalogue import load, models
from derive.errors import InputError
from derive.formulas.special import Phi, T, phi
from derive.model import Model

if TYPE_CHECKING:
    from derive.barron.spectrum import Spectrum, spectrum
    from derive.files.estimator import Estimator, scalarize

__all__ = ["Estimator", "InputError", "Model", "Phi", "Spectrum", "T", "load", "models", "phi", "scalarize", "spectrum"]

# Loaded on first use, since one command needs only one of them.
_HOMES = dict.fromkeys(("Spectrum", "spectrum"), "barron.spectrum") | dict.fromkeys(
    ("Estimator", "scalarize"), "files.estimator"
)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
