"""Soft subspace clustering (Gan and Wu, 2008).

Distance: Euclidean, with each cluster's own column weights to the power alpha.
Update: the mean of the nearest rows, and weights that fall as a column's spread there rises.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.blocks import Rows
from dfuzzy.kernels.kmeans import plus_plus_seeds
from dfuzzy.solvers.cmeans.distances import distance_memberships, stack_runs, weighted_distances
from dfuzzy.solvers.cmeans.fit import empty_fault
from dfuzzy.solvers.cmeans.loop import Loop, Update, movements
from dfuzzy.solvers.cmeans.runs import Run, best_run
from dfuzzy.solvers.cmeans.seeding import automatic_fuzzifier
from dfuzzy.solvers.cmeans.starts import draw_starts
from dfuzzy.solvers.reduce.moments import moments

_SMOOTHING = 0.1  # of the sum of squares that a column has in a cluster of average size
_TOL = 1e-3


def _distances(table: Array, centers: Array, weights: Array, alpha: float) -> Array:
    # A common factor changes no membership, and keeps a high power from underflowing.
    return weighted_distances(table, centers, (weights / weights.max()) ** alpha)


def subspace_memberships(
    block: Array, centers: Array, weights: Array, alpha: float, m: float
) -> Array:
    """The memberships that follow from each cluster's weighted distance."""
    distances = _distances(block.astype(np.float64, copy=False), centers, weights, alpha)
    return distance_memberships(distances, m).astype(block.dtype, copy=False)


class Moments(NamedTuple):
    """For each run and cluster, the count of its rows, their sum and the sum of their squares."""

    sizes: Array
    sums: Array
    squares: Array


class Subspaces(NamedTuple):
    """The variant. Each run holds its centres, and then its column weights."""

    alpha: float
    epsilon: float
    varying: Array

    def model(self, centers: Array) -> Array:
        return centers

    def sums(self, block: Array, model: Array, row_weights: Array | None = None) -> Moments:
        table, runs = block.astype(np.float64, copy=False), []
        shares = np.ones(len(table)) if row_weights is None else row_weights
        squared, places = np.square(table), np.arange(len(table) + 1)
        for points, weights in model:
            labels = _distances(table, points, weights, self.alpha).argmin(axis=1)
            members = scipy.sparse.csc_array((shares, labels, places), (len(points), len(table)))
            runs.append(
                (np.bincount(labels, shares, len(points)), members @ table, members @ squared)
            )
        return Moments(*stack_runs(runs))

    def update(self, centers: Array, sums: Moments) -> Update:
        points, weights, sizes = centers[:, 0], centers[:, 1], sums.sizes[..., None]
        means = np.divide(sums.sums, sizes, out=points.copy(), where=sizes > 0)
        spreads = np.maximum(sums.squares - sums.sums * means, 0) + self.epsilon
        costs = weights**self.alpha * (spreads + sizes * (means - points) ** 2)
        objectives = np.where((sizes > 0).all(axis=(1, 2)), costs.sum(axis=(1, 2)), np.inf)
        # A cluster splits its weight among columns as a row splits its membership among clusters.
        renewed = distance_memberships(np.where(self.varying, spreads, np.inf), self.alpha)
        moved = movements(points, means, spreads.sum(axis=(1, 2)) / sums.sizes.sum(axis=1))
        moved = np.maximum(moved, np.abs(renewed - weights).sum(axis=2).max(axis=1))
        return Update(np.stack([means, renewed], axis=1), objectives, moved)


def fit_subspaces(
    table: Rows,
    n_clusters: int,
    alpha: float,
    epsilon: float | None,
    n_init: int,
    max_iter: int,
    seed: int,
) -> tuple[Run, float, Array]:
    """The best run on a centred table, an m that suits it, and its stray clusters."""
    rng = np.random.default_rng(seed)
    begun = draw_starts(table.for_width(n_clusters), n_clusters, rng, 1, _TOL)
    data, sample, (means,) = begun.data, begun.sample, begun.seeds
    # Starts from k-means all end alike, and it weights the columns equally.
    picks = (plus_plus_seeds(sample.table, len(means), rng) for _ in range(n_init - 1))
    seeds = np.stack([means, *(sample.table[rows] + sample.origin for rows in picks)])
    with progress.stage("subspaces"):
        variances = moments(data.rows).variance
        if not variances.any():
            variances = np.ones_like(variances)
        varying = variances > 0  # a constant column gets no weight
        if epsilon is None:
            epsilon = _SMOOTHING * len(data.rows) / seeds.shape[1] * variances[varying].mean()
        starts = np.stack([seeds, np.broadcast_to(varying / varying.sum(), seeds.shape)], axis=1)
        variant = Subspaces(alpha, float(epsilon), varying)
        run = best_run(data, variant, starts, Loop(max_iter, _TOL), empty_fault)
    return run, automatic_fuzzifier(sample.table), begun.strays(run.centers[0], run.sums.sizes[0])
