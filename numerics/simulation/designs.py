"""Draws a whole data set with its true weights, for one trial: from Gaussian features, or from random features.

A simulation fits an estimator to such data sets, to compare it with its high-dimensional limit. The `DataSampler` has
the model of the data, the parameters' values and the number of features.

Gaussian features may have any covariance. They come in blocks, and each block has a law for its eigenvalues Λ (or one
for each class) and a law for its true weights w0. The data are drawn along the covariance's eigenvectors, where the
features are independent, and then rotated if the covariance is not diagonal.

Random features are an activation function applied to random projections of a Gaussian input, as in a network whose
first layer is not trained. For an input v in d dimensions and a random d × p matrix F of standard normals, the features
are activation(vᵀF/√d). The true score is vᵀw0/√d: the true weights act on the input, and not on the features.

The arrays of a data set are keyed by symbol. `s.shape` is a true weight as its law gives it, and `s.w0` is that weight
after any rescaling, such as to a class mean of a given norm.
"""

import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from sympy import Expr

from derive.calculus.families import Family
from derive.calculus.laws import mixture
from derive.problems import symbols as s
from derive.problems.covariates import Block
from derive.problems.features import RandomFeatures
from derive.problems.response import SingleIndex
from numerics.simulation.draws import eigensystem, numbers_for_eigenvectors, stratified
from numerics.simulation.memory import COPIES_IN_A_DRAW, FLOAT_BYTES
from numerics.simulation.sampler import Arrays, DataSampler, Readings
from numerics.support.float64 import Floats

_FRESH_SAMPLES = 20_000  # on which a fit to random features is measured
_FRESH_BATCHES = 10  # to limit the memory that the fresh samples take


class DataSet(NamedTuple):
    """The features `x`, with a row for each sample, and the responses `y`.

    `read` takes the fitted weights and intercept. It gives the arrays that a mean over the weights may use, such as
    w, w0 and Λ along the eigenvectors, and the quantities that are read off the fit directly.
    """

    x: Floats
    y: Floats
    read: Callable[[Floats, float], tuple[Arrays, Readings]]


class Aligned(NamedTuple):
    """A data set whose features `x` are taken along the eigenvectors of their covariance."""

    x: Floats
    y: Floats
    arrays: Arrays
    """The eigenvalues and the true weight at each feature."""
    blocks: Any
    """The position of each feature's block."""
    basis: Floats | None
    """The eigenvectors as columns, or None if the covariance is diagonal."""


class _FeatureGroup(NamedTuple):
    """The features of one block whose eigenvalues come from one family (for each class), and their share of all."""

    block: Block
    families: list[Family]
    share: Expr


class _DrawnGroup(NamedTuple):
    """A group's eigenvalues and true weights before any rescaling, and its eigenvectors unless it is diagonal."""

    arrays: Arrays
    basis: Floats | None

    def basis_or_identity(self) -> Floats:
        return np.eye(len(self.arrays[s.shape])) if self.basis is None else self.basis


def bytes_with_design(sampler: DataSampler, bytes_to_fit: float) -> float:
    """The most memory that it takes to draw a data set, to fit it with `bytes_to_fit`, and to read the fit."""
    data = sampler.setting.data
    samples = sum(sampler.class_sizes)
    features = sampler.features
    # `held` counts the numbers that outlast the draw, and `passing` those that the fit may then take the place of.
    held = 0
    passing = COPIES_IN_A_DRAW * samples * features
    if isinstance(data, SingleIndex) and data.features is not None:
        inputs_per_sample = _inputs_per_sample(sampler, data.features)
        held = inputs_per_sample * features
        rows = samples + _FRESH_SAMPLES // _FRESH_BATCHES
        passing = max(held, rows * (inputs_per_sample + (COPIES_IN_A_DRAW + 1) * features))
    else:
        laws = [law for block in data.covariates.blocks for law in block.covariances]
        held = numbers_for_eigenvectors([family for law in laws for family in law.families], features)
    return FLOAT_BYTES * held + max(FLOAT_BYTES * passing, bytes_to_fit)


def draw_design(sampler: DataSampler, generator: np.random.Generator) -> DataSet:
    """A data set in the features' own coordinates, which are those that the penalty acts on."""
    data = sampler.setting.data
    if isinstance(data, SingleIndex) and data.features is not None:
        return _of_random_features(sampler, generator, data.features)
    x, y, arrays, _, basis = draw_aligned(sampler, generator)

    def read(weights: Floats, bias: float) -> tuple[Arrays, Readings]:
        aligned_weights = weights if basis is None else weights @ basis
        return arrays | {s.w: aligned_weights}, {s.bias: bias}

    if basis is not None:
        x = x @ basis.T
    return DataSet(x, y, read)


def draw_aligned(sampler: DataSampler, generator: np.random.Generator) -> Aligned:
    """A data set of Gaussian features, along the eigenvectors of their covariance."""
    data = sampler.setting.data
    groups = [group for block in data.covariates.blocks for group in _groups_of(block)]
    group_of_feature = sampler.allot(generator, sampler.features, (group.share for group in groups))
    sizes = np.bincount(group_of_feature, minlength=len(groups))
    drawn = [
        _draw_group(sampler, generator, group, size) for group, size in zip(groups, sizes.tolist(), strict=True) if size
    ]
    arrays = {name: np.concatenate([each.arrays[name] for each in drawn]) for name in drawn[0].arrays}
    arrays[s.w0] = sampler.number(data.signal_scale) * arrays[s.shape]

    classes = sampler.classes()
    eigenvalues_by_class = [arrays[each.Lambda] for each in data.covariates.overlaps]
    if len(eigenvalues_by_class) == 1:
        (eigenvalues,) = eigenvalues_by_class
    else:
        of_class1, of_class0 = eigenvalues_by_class
        eigenvalues = np.where(classes[:, None] > 0, of_class1, of_class0)
    x, y = sampler.samples(generator, classes, eigenvalues, arrays[s.w0])

    blocks = np.repeat([data.covariates.blocks.index(group.block) for group in groups], sizes)
    if all(each.basis is None for each in drawn):
        return Aligned(x, y, arrays, blocks, None)
    return Aligned(x, y, arrays, blocks, linalg.block_diag(*(each.basis_or_identity() for each in drawn)))


def _groups_of(block: Block) -> Iterator[_FeatureGroup]:
    """A group for each way to choose one component from each of a block's laws of eigenvalues."""
    for components in product(*(law.components for law in block.covariances)):
        share = block.share * math.prod(share for share, _ in components)
        yield _FeatureGroup(block, [family for _, family in components], share)


def _draw_group(sampler: DataSampler, generator: np.random.Generator, group: _FeatureGroup, size: int) -> _DrawnGroup:
    block = group.block
    arrays = {}
    basis = None
    # `chances` are the probabilities at which quantile functions are read. Lists of eigenvalues, and a list of true
    # weights that is paired with them, share these, so that their entries stay side by side.
    chances = stratified(generator, size)
    for name, family in zip(block.names, group.families, strict=True):
        if family.is_diagonal:
            arrays[name] = sampler.draw(generator, size, mixture((1, family)), {}, chances)
        else:
            arrays[name], basis = eigensystem(generator, family, sampler.number(family.args[0]), size)
    shape = sampler.draw(generator, size, block.signal, arrays, chances if block.is_paired else None)
    return _DrawnGroup(arrays | {s.shape: shape}, basis)


def _inputs_per_sample(sampler: DataSampler, features: RandomFeatures) -> int:
    return max(round(sampler.features / sampler.number(features.ratio)), 1)


def _of_random_features(sampler: DataSampler, generator: np.random.Generator, features: RandomFeatures) -> DataSet:
    """A data set of random features.

    A fit is judged by its score on a fresh sample: m is that score's covariance with the true score, q its variance and
    bias its mean. These are measured on fresh samples, so the theory's Gaussian equivalence is not assumed for them.
    """
    # This is d, `projection` is F/√d, and `truth` is w0/√d.
    inputs_per_sample = _inputs_per_sample(sampler, features)
    projection = generator.standard_normal((inputs_per_sample, sampler.features)) / math.sqrt(inputs_per_sample)
    truth = sampler.draw(generator, inputs_per_sample, sampler.setting.data.signal, {}) / math.sqrt(inputs_per_sample)

    def draw(rows: int) -> tuple[Floats, Floats]:
        """The features and the true scores of so many samples."""
        inputs = generator.standard_normal((rows, inputs_per_sample))
        return sampler.evaluate(features.activation, {s.u: inputs @ projection}), inputs @ truth

    def read(weights: Floats, bias: float) -> tuple[Arrays, Readings]:
        batches = (draw(_FRESH_SAMPLES // _FRESH_BATCHES) for _ in range(_FRESH_BATCHES))
        pairs = [[x @ weights / math.sqrt(sampler.features) + bias, true] for x, true in batches]
        fitted_scores, true_scores = np.hstack(pairs)
        # As a regression on the true score, whose variance is known, most of the sampling error drops out.
        slope, intercept = np.polyfit(true_scores, fitted_scores, 1)
        true_variance = truth @ truth
        residual_variance = np.var(fitted_scores - slope * true_scores)
        readings = {s.m: slope * true_variance, s.q: slope**2 * true_variance + residual_variance, s.bias: intercept}
        return {s.w: weights}, readings

    x, scores = draw(len(sampler.classes()))
    return DataSet(x, sampler.responses(generator, scores), read)
