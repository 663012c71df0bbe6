"""Fuzzy maximum likelihood: ellipsoids of any volume and weight (Gath and Geva, 1989).

Distance: one over the cluster's prior times its Gaussian density, kept as twice its logarithm.
Update: the c-means mean, the fuzzy covariance, and the share of the weights as the prior.
A run packs each cluster as `ellipsoids` does, above one more row that holds its prior.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from dfuzzy._types import Array
from dfuzzy.blocks import Rows
from dfuzzy.kernels import simd
from dfuzzy.kernels.outliers import measured
from dfuzzy.solvers.cmeans import ellipsoids
from dfuzzy.solvers.cmeans.ellipsoid_tiles import Scatters, scatter_sums
from dfuzzy.solvers.cmeans.ellipsoids import Ellipsoids, Model, unpack
from dfuzzy.solvers.cmeans.loop import Loop, Update
from dfuzzy.solvers.cmeans.seeding import lower_fuzzifier
from dfuzzy.solvers.cmeans.tiles import Group, power_of_two

_FIRST_M = 2.0  # at which memberships are the posterior probabilities
_LEAST_VARIANCE = 1e-6  # of the data's, along each axis
_LN_2 = math.log(2)


class Exponential(NamedTuple):
    """The rule of c-means, for distances that are given as twice their logarithm."""

    m: float

    def weigh(self, group: Group, first: int, end: int, nearest: Any) -> Any:
        lanes, total = simd.lane_count(group.weights), simd.full(group.weights, 0)
        step = 2 * _LN_2 * (self.m - 1)  # the rise in distance that halves a membership
        for center in range(first, end):
            exponent = (nearest - simd.load(group.distances, center * lanes)) * (1 / step)
            simd.store(group.ratios, center * lanes, exponent)
            total = total + power_of_two(group, exponent)
        shift = simd.log2(total)
        for center in range(first, end):
            exponent = (simd.load(group.ratios, center * lanes) - shift) * self.m
            simd.store(group.weights, center * lanes, power_of_two(group, exponent))
        return nearest - shift * step


class GathGeva(NamedTuple):
    """The variant."""

    m: float
    dtype: np.dtype[Any]
    floors: Array
    """A variance that is added along each axis, so that repeated rows have a density."""

    def model(self, centers: Array) -> Model:
        points, covariances = unpack(centers)
        whitenings = ellipsoids.whitenings(covariances).astype(self.dtype)
        return points.copy(), whitenings, _biases(covariances, centers[..., -1, 0])

    def sums(self, block: Array, model: Model, row_weights: Array | None = None) -> Scatters:
        return scatter_sums(block, *model, Exponential(self.m), row_weights)

    def update(self, centers: Array, sums: Scatters) -> Update:
        width, weights = centers.shape[-1], np.maximum(sums.weights, np.finfo(np.float32).tiny)
        totals = weights.sum(axis=1, keepdims=True)
        # A cluster of few rows leans on the pooled covariance, and that on its own diagonal.
        pooled = sums.scatters.sum(axis=1, keepdims=True) / totals[..., None, None]
        pooled += ellipsoids.doubt(totals, width) * pooled * (np.eye(width) - 1)
        doubts = ellipsoids.doubt(weights, width)
        own = (1 - doubts) / weights[..., None, None] * sums.scatters + doubts * pooled
        own += np.diag(self.floors)
        packed, moved = ellipsoids.reshaped(centers, sums, ellipsoids.positive(own))
        # The loop compares objectives by ratio, so it gets the variance that is as likely.
        variances = np.exp(sums.objectives / (width * sums.sizes.sum(axis=1)))
        objectives = np.where((sums.sizes > 0).all(axis=1), variances, np.inf)
        return Update(_with_priors(packed, weights / totals), objectives, moved)


def gath_geva(
    rows: Rows, n_clusters: int, rng: np.random.Generator, m: float | None, loop: Loop
) -> Ellipsoids:
    """Start as Gustafson-Kessel does, and keep the likeliest sound run."""
    space, starts, _, _ = ellipsoids.ellipsoid_starts(rows, n_clusters, rng, None, loop)
    points = np.vstack([space.drawn, *unpack(starts)[0]])
    floors = _LEAST_VARIANCE * points.var(axis=0)
    floors = np.where(floors > 0, floors, floors.max() or 1.0)
    for centers, shapes in map(unpack, starts):
        squares = ellipsoids.whitened_squares(space.drawn, centers, shapes).min(axis=1)
        shapes *= squares.mean() / len(floors)
        shapes += np.diag(floors)
    starts = _with_priors(starts, np.full(starts.shape[:2], 1 / starts.shape[1]))
    tried = [m] if m else [_FIRST_M, lower_fuzzifier(_FIRST_M)]
    variant = partial(GathGeva, floors=floors)
    return ellipsoids.best_ellipsoids(space, starts, variant, tried, tried[0], loop)


def measure_gaussians(
    block: Array, origin: Array, axes: Array, gaussians: tuple[Array, ...], m: float, dtype: str
) -> Array:
    """Each row's memberships, then its Mahalanobis distance, with what lies off the axes."""
    centers, covariances, priors = gaussians
    squares, beside = ellipsoids.shape_distances(block, origin, axes, centers, covariances)
    distances = squares + _biases(covariances, priors)
    memberships = softmax(distances / (2 * (1 - m)), axis=1).astype(dtype)
    variance = priors @ np.trace(covariances, axis1=1, axis2=2) / len(axes)
    own = squares[np.arange(len(block)), distances.argmin(axis=1)]
    return measured(memberships, np.sqrt(own + beside / variance))


def _biases(covariances: Array, priors: Array) -> Array:
    biases: Array = np.linalg.slogdet(covariances).logabsdet - 2 * np.log(priors)
    return biases


def _with_priors(packed: Array, priors: Array) -> Array:
    row = np.broadcast_to(priors[..., None, None], (*priors.shape, 1, packed.shape[-1]))
    return np.concatenate([packed, row], axis=-2)
