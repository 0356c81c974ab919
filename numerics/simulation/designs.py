"""A whole data set with its true weights: from Gaussian features of any covariance, or from random features."""

import math
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from sympy import Expr, Symbol

from derive.calculus.families import Family
from derive.calculus.laws import mixture
from derive.problems import symbols as s
from derive.problems.covariates import Block
from derive.problems.features import RandomFeatures
from derive.problems.response import SingleIndex
from numerics.simulation.draws import eigensystem, stratified
from numerics.simulation.sampler import Arrays, Readings, Sampler
from numerics.support.float64 import Floats

_FRESH_SAMPLES = 20_000


class DataSet(NamedTuple):
    """`read` takes the fitted weights and intercept to the arrays of a mean over weights, and to any other readings."""

    x: Floats
    y: Floats
    read: Callable[[Floats, float], tuple[Arrays, Readings]]


class Aligned(NamedTuple):
    """A data set in the eigenvectors of its covariance, which are the columns of `basis` unless they are the features.

    `blocks` has the position of each feature's block.
    """

    x: Floats
    y: Floats
    arrays: Arrays
    blocks: Any
    basis: Floats | None


def draw_design(sampler: Sampler, generator: np.random.Generator) -> DataSet:
    data = sampler.setting.data
    if isinstance(data, SingleIndex) and data.features is not None:
        return _of_random_features(sampler, generator, data.features)
    x, y, arrays, _, basis = draw_aligned(sampler, generator)
    if basis is None:
        return DataSet(x, y, lambda weights, bias: (arrays | {s.w: weights}, {s.bias: bias}))
    return DataSet(x @ basis.T, y, lambda weights, bias: (arrays | {s.w: weights @ basis}, {s.bias: bias}))


def draw_aligned(sampler: Sampler, generator: np.random.Generator) -> Aligned:
    data = sampler.setting.data
    cells = [(block, chosen) for block in data.covariates.blocks for chosen in _components(block)]
    shares = (block.share * math.prod(share for share, _ in chosen) for block, chosen in cells)
    sizes = np.bincount(sampler.allot(generator, sampler.features, shares), minlength=len(cells))
    parts = [
        _cell(sampler, generator, block, [family for _, family in chosen], size)
        for (block, chosen), size in zip(cells, sizes.tolist(), strict=True)
        if size
    ]
    arrays = {name: np.concatenate([own[name] for own, _ in parts]) for name in parts[0][0]}
    arrays[s.w0], classes = sampler.number(data.signal_scale) * arrays[s.shape], sampler.classes()
    eigenvalues = [arrays[each.Lambda] for each in data.covariates.overlaps]
    own = np.where(classes[:, None] > 0, *eigenvalues) if eigenvalues[1:] else eigenvalues[0]
    x, y = sampler.samples(generator, classes, own, arrays[s.w0])
    blocks = np.repeat([data.covariates.blocks.index(block) for block, _ in cells], sizes)
    if all(basis is None for _, basis in parts):
        return Aligned(x, y, arrays, blocks, None)
    basis = linalg.block_diag(*(np.eye(len(own[s.shape])) if basis is None else basis for own, basis in parts))
    return Aligned(x, y, arrays, blocks, basis)


def _components(block: Block) -> Any:
    return product(*(law.components for law in block.covariances))


def _cell(
    sampler: Sampler, generator: np.random.Generator, block: Block, families: list[Family], size: int
) -> tuple[dict[Symbol, Floats], Floats | None]:
    """The eigenvalues and the true weights of some features, and the eigenvectors if they are not the features."""
    arrays, basis, chances = {}, None, stratified(generator, size)
    for name, family in zip(block.names, families, strict=True):
        if family.is_diagonal:
            arrays[name] = sampler.draw(generator, size, mixture((1, family)), {}, chances)
        else:
            arrays[name], basis = eigensystem(generator, family, sampler.number(family.args[0]), size)
    shape = sampler.draw(generator, size, block.signal, arrays, chances if block.is_paired else None)
    return arrays | {s.shape: shape}, basis


def _of_random_features(sampler: Sampler, generator: np.random.Generator, features: RandomFeatures) -> DataSet:
    """The overlaps and the mean score are read off fresh samples, so Gaussian equivalence is not assumed for them."""
    count = max(round(sampler.features / sampler.number(features.ratio)), 1)
    matrix = generator.standard_normal((count, sampler.features)) / math.sqrt(count)
    truth = sampler.draw(generator, count, sampler.setting.data.signal, {}) / math.sqrt(count)

    def draw(rows: int) -> tuple[Floats, Floats]:
        inputs = generator.standard_normal((rows, count))
        return sampler.evaluate(features.activation, {s.u: inputs @ matrix}), inputs @ truth

    def read(weights: Floats, bias: float) -> tuple[Arrays, Readings]:
        blocks = (draw(_FRESH_SAMPLES // 10) for _ in range(10))
        scores = np.hstack([[x @ weights / math.sqrt(sampler.features) + bias, true] for x, true in blocks])
        # As a regression on the true score, whose variance is known, most of the sampling error drops out.
        (slope, level), power = np.polyfit(scores[1], scores[0], 1), truth @ truth
        rest = np.var(scores[0] - slope * scores[1])
        found: Mapping[Expr, float] = {s.m: slope * power, s.q: slope**2 * power + rest, s.bias: level}
        return {s.w: weights}, dict(found)

    x, scores = draw(len(sampler.classes()))
    return DataSet(x, sampler.responses(generator, scores), read)
