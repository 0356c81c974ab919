"""A typed law as a list of components, and its quantiles."""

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
    return " + ".join(part.alone() if part.share == "1" else f"({part.share})*{part.alone()}" for part in parts)


def tail_index(law: str) -> float:
    """The least order at which a moment of the law is infinite."""
    indices = [np.inf]
    for part in components(law):
        if part.family == "cauchy":
            indices.append(1)
        if part.family == "student":
            indices.append(evaluate(part.arguments[0], {}))
    return float(min(indices))


def _laplace(chances: Floats, mean: Any, scale: Any) -> Any:
    return mean - scale * np.sign(chances - 0.5) * np.log1p(-np.abs(2 * chances - 1))


def _marchenko_pastur(chances: Floats, ratio: float) -> Any:
    """The eigenvalues of F·Fᵀ/D. In the angle θ of x = 1 + ratio - 2·√ratio·cos θ, the density is sin²θ/x."""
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
_DEVIATIONS = {"normal": 1.0, "laplace": np.sqrt(2)}
"""The standard deviations, at scale 1, of the families whose draws are given an exact mean and variance."""

_FEWEST_TO_MATCH = 5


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
            drawn = arguments[0] + arguments[1] * _DEVIATIONS[part.family] * standard / standard[inside].std()
        values[inside] = drawn[inside]
    return values
