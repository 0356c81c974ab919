"""The probability laws that a model file may name, for a noise, the true weights or a covariance's eigenvalues.

The parser takes each law's name and arguments from here. In Python, a frozen SciPy law such as `scipy.stats.t(3)` may
be given in place of text, and `frozen_as_text` writes it as a model file would.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from sympy import Expr

from derive.calculus.counts import Poisson
from derive.calculus.families import Normal, PointMass
from derive.calculus.heavy_tails import Laplace, Student
from derive.calculus.laws import bernoulli
from derive.calculus.spectra import Autoregressive, MarchenkoPastur, Uniform
from derive.errors import InputError, unknown_name
from derive.formulas.values import exact_value
from derive.terms.parser import Operators

# By name: what builds the law, and the names of its arguments.
FAMILIES: dict[str, tuple[Callable[..., Expr], tuple[str, ...]]] = {
    "point": (PointMass, ("value",)),
    "normal": (Normal, ("mean", "deviation")),
    "laplace": (Laplace, ("mean", "scale")),
    "cauchy": (partial(Student, 1), ("centre", "scale")),
    "student": (Student, ("dof", "centre", "scale")),
    "uniform": (Uniform, ("lo", "hi")),
    "poisson": (Poisson, ("mean",)),
    "bernoulli": (bernoulli, ("p",)),
    "marchenko_pastur": (MarchenkoPastur, ("ratio",)),
    "ar1": (Autoregressive, ("a",)),
}
LAWS: Operators = {name: arguments for name, (_, arguments) in FAMILIES.items()}

# By SciPy's name for a law: its text, in SciPy's names for the arguments.
_FROZEN = {
    "norm": "normal({loc}, {scale})",
    "laplace": "laplace({loc}, {scale})",
    "cauchy": "cauchy({loc}, {scale})",
    "t": "student({df}, {loc}, {scale})",
    "uniform": "uniform({loc}, {loc} + {scale})",
    "poisson": "poisson({mu})",
    "bernoulli": "bernoulli({p})",
}


def frozen_as_text(law: Any) -> str:
    """A frozen SciPy law as the text of a model file, with exact numbers."""
    if law.dist.name not in _FROZEN:
        raise unknown_name("SciPy law", law.dist.name, _FROZEN)
    names = [*(law.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0, "scale": 1, **dict(zip(names, law.args, strict=False)), **law.kwds}
    if given["loc"] != 0 and "loc" not in _FROZEN[law.dist.name]:
        raise InputError(f"a {law.dist.name} law cannot be shifted; leave out loc")
    return _FROZEN[law.dist.name].format(**{name: f"({exact_value(value)})" for name, value in given.items()})
