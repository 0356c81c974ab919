"""Exact mathematics: derivations that end in a `Model` for `numerics` to evaluate."""

from derive.barron.spectrum import Spectrum, spectrum
from derive.catalogue import load, models
from derive.errors import InputError
from derive.files.estimator import Estimator, scalarize
from derive.formulas.special import Phi, T, phi
from derive.model import Model

__all__ = ["Estimator", "InputError", "Model", "Phi", "Spectrum", "T", "load", "models", "phi", "scalarize", "spectrum"]
