"""The audit's own reading of a probability law in a model file, and draws from it, with none of the engine's code.

A law is a mixture, written as in "0.8*point(0) + 0.2*normal(0, 1)". Each term is a `Component`, with a share and a
family. A list such as [-1, 1] is uniform on its entries.

Draws are made by inversion. The caller gives *chances*, which are uniform numbers in (0, 1). A chance picks a component
by the shares, and then a value by that family's quantile function. So evenly spread chances give an evenly spread
sample. `datasets` draws signals, eigenvalues and noise in this way, and `rewritings` respells laws by their components.
"""

import ast
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from audits.formulas import evaluate, parse, written

Floats = NDArray[np.float64]


class Component(NamedTuple):
    """One term of a law, with its share and its arguments as formulas. A list has the family "list"."""

    share: str
    family: str
    arguments: tuple[str, ...]

    def alone(self) -> str:
        """The component's text, without its share."""
        arguments = ", ".join(self.arguments)
        return f"[{arguments}]" if self.family == "list" else f"{self.family}({arguments})"


@cache
def components(law: str) -> tuple[Component, ...]:
    """The terms of a law that is written as `share*family(...) + share*[...] + ...`."""
    match parse(law):
        case ast.BinOp(left=left, op=ast.Add(), right=right):
            return components(written(left)) + components(written(right))
        case ast.BinOp(left=share, op=ast.Mult(), right=right):
            (only,) = components(written(right))
            return (only._replace(share=written(share)),)
        case ast.List(elts=entries):
            return (Component("1", "list", tuple(map(written, entries))),)
        case ast.Call(func=ast.Name(id=family), args=arguments):
            return (Component("1", family, tuple(map(written, arguments))),)
    raise NotImplementedError(f"the audit cannot read the law {law}")


def law_of(parts: Iterable[Component]) -> str:
    """The text of the mixture of some components."""
    terms = []
    for part in parts:
        if part.share == "1":
            terms.append(part.alone())
        else:
            terms.append(f"({part.share})*{part.alone()}")
    return " + ".join(terms)


def tail_index(law: str) -> float:
    """The least order at which a moment of the law is infinite."""
    indices = [np.inf]
    for part in components(law):
        if part.family == "cauchy":
            indices.append(1)
        if part.family == "student":
            degrees_of_freedom = part.arguments[0]
            indices.append(evaluate(degrees_of_freedom, {}))
    return float(min(indices))


def _laplace(chances: Floats, mean: Any, scale: Any) -> Any:
    return mean - scale * np.sign(chances - 0.5) * np.log1p(-np.abs(2 * chances - 1))


def _marchenko_pastur(chances: Floats, ratio: float) -> Any:
    """Quantiles of the Marchenko-Pastur law, which has an atom at 0 if the ratio is above 1.

    In the angle θ of x = 1 + ratio - 2·√ratio·cos θ, the density is proportional to sin²θ/x.
    """
    angles = np.pi * (np.arange(2000) + 0.5) / 2000
    values = 1 + ratio - 2 * np.sqrt(ratio) * np.cos(angles)
    density = np.sin(angles) ** 2 / values
    zeros = max(0, 1 - 1 / ratio)
    below = zeros + (1 - zeros) * (np.cumsum(density) - density / 2) / density.sum()
    return np.where(chances < zeros, 0, np.interp(chances, below, values))


QUANTILES: dict[str, Callable[..., Any]] = {
    "point": lambda chances, value: value + 0 * chances,
    "list": lambda chances, *values: np.array(values)[(chances * len(values)).astype(int)],
    "normal": lambda chances, mean, deviation: mean + deviation * special.ndtri(chances),
    "uniform": lambda chances, lower, upper: lower + (upper - lower) * chances,
    "laplace": _laplace,
    "cauchy": lambda chances, centre, scale: centre + scale * np.tan(np.pi * (chances - 0.5)),
    "student": lambda chances, dof, centre, scale: centre + scale * special.stdtrit(dof, chances),
    "bernoulli": lambda chances, chance: 1.0 * (chances > 1 - chance),
    "poisson": stats.poisson.ppf,
    "ar1": lambda chances, a: (1 - a**2) / (1 + a**2 - 2 * a * np.cos(np.pi * chances)),
    "marchenko_pastur": _marchenko_pastur,
}
"""Each family's quantile function, of the chances and then the family's arguments."""

_DEVIATIONS = {"normal": 1.0, "laplace": np.sqrt(2)}
"""The standard deviations, at scale 1, of the families whose draws are given an exact mean and variance."""

_FEWEST_TO_MATCH = 5
"""A component with fewer draws than this keeps them as they fall."""


def allot(shares: Iterable[float], chances: Floats) -> list[tuple[NDArray[np.bool_], Floats]]:
    """For each share: which chances fall in it, and the chances stretched so that those cover (0, 1) again."""
    allotted = []
    start = 0.0
    for share in shares:
        inside = (start <= chances) & (chances < start + share)
        stretched = np.clip((chances - start) / max(share, 1e-300), 1e-12, 1 - 1e-12)
        allotted.append((inside, stretched))
        start += share
    return allotted


def draw(law: str, chances: Floats, names: Mapping[str, Any]) -> Floats:
    """One value of the law for each uniform chance. `names` may hold arrays of that length, such as `Lambda`."""
    parts = components(law)
    shares = [evaluate(part.share, names) for part in parts]
    values = np.zeros(len(chances))
    for part, (inside, stretched) in zip(parts, allot(shares, chances), strict=True):
        arguments = [evaluate(argument, names) for argument in part.arguments]
        drawn = QUANTILES[part.family](stretched, *arguments)
        if part.family in _DEVIATIONS and inside.sum() >= _FEWEST_TO_MATCH:
            standard = QUANTILES[part.family](stretched, 0, 1)
            standard -= standard[inside].mean()
            centre, scale = arguments
            drawn = centre + scale * _DEVIATIONS[part.family] * standard / standard[inside].std()
        values[inside] = drawn[inside]
    return values
