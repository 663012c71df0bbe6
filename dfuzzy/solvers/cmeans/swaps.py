"""Lead k-means out of a poor optimum, by moving a centre from where it is needed least.

K-means++ seldom seeds a rare group, and Lloyd's steps never carry a centre across to it.
"""

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels.kmeans import (
    Partition,
    group_means,
    nearest_center,
    squared_distances,
    squared_norms,
)
from dfuzzy.solvers.cmeans.seeding import SAME_OBJECTIVE, first_lowest
from dfuzzy.solvers.cmeans.strays import FEWEST_ROWS

_CANDIDATES = 8  # of the farthest rows, and as many drawn as in k-means++
_ROUNDS = 5
_MOST_SWAPS = 10
_RARE = 0.1  # of the mean cluster's weight
_MOST_SPREAD = 2  # rows with more than this times the mean squared radius are outliers
_LEAST_GAIN = 1e-3  # of the cost; a swap that gains less is the last


def swap_centers(table: Array, weights: Array, centers: Array, rng: np.random.Generator) -> Array:
    """Merge two clusters and open another, for as long as that lowers the cost of k-means."""
    if not 1 < len(centers) < len(table):
        return centers
    weights = weights / weights.max()
    weighted = table * weights[:, None]
    best = _lloyd(table, weights, weighted, centers, 1)
    for _ in range(_MOST_SWAPS):
        trial = _merged(best.centers, np.bincount(best.labels, weights, len(centers)))
        trial = np.vstack([trial, _new_center(table, weights, trial, rng)])
        found = _lloyd(table, weights, weighted, trial, _ROUNDS)
        if found.inertia < best.inertia * (1 - SAME_OBJECTIVE):
            centers = found.centers
        if not found.inertia < best.inertia * (1 - _LEAST_GAIN):
            break
        best = found
    return centers


def keeping_rare_groups(table: Array, weights: Array, seeds: Array) -> Array:
    """Which `seeds` to run: all, or if the best for k-means has a rare group, only those as good.

    Near a collapse, two centres on one large group lower the fuzzy objective more than it does.
    """
    weights = weights / weights.max()
    weighted = table * weights[:, None]
    found = [_lloyd(table, weights, weighted, centers, 1) for centers in seeds]
    costs = np.array([run.inertia for run in found])
    centers, labels, cost = found[first_lowest(costs)]
    masses, sizes = (np.bincount(labels, each, len(centers)) for each in (weights, None))
    spreads = np.bincount(labels, weights * squared_norms(table - centers[labels]), len(centers))
    is_rare = (masses < _RARE * masses.mean()) & (sizes >= FEWEST_ROWS)
    is_rare &= spreads <= _MOST_SPREAD * masses * cost / masses.sum()
    kept: Array = (costs <= cost * (1 + _LEAST_GAIN)) | ~is_rare.any()
    return kept


def _lloyd(table: Array, weights: Array, weighted: Array, centers: Array, rounds: int) -> Partition:
    for _ in range(rounds):
        labels = nearest_center(table, centers)[0]
        means, sizes = group_means(weighted, labels, len(centers))
        masses = np.bincount(labels, weights, len(centers))[:, None]
        centers = np.divide(means * sizes[:, None], masses, out=centers.copy(), where=masses > 0)
    # By differences, since beside one wild row the rounding of products would outweigh all else.
    return Partition(centers, labels, float(weights @ squared_norms(table - centers[labels])))


def _merged(centers: Array, masses: Array) -> Array:
    """The centres, with one in place of the two whose merger costs least (Ward, 1963)."""
    masses = np.maximum(masses, 1e-12 * masses.max())
    costs = squared_distances(centers, centers) / np.add.outer(1 / masses, 1 / masses)
    costs[np.tril_indices(len(centers))] = np.inf
    pair = list(np.unravel_index(costs.argmin(), costs.shape))
    return np.vstack([np.delete(centers, pair, 0), np.average(centers[pair], 0, masses[pair])])


def _new_center(table: Array, weights: Array, centers: Array, rng: np.random.Generator) -> Array:
    """The candidate that gains most, once each has moved to the mean of the rows that it takes."""
    nearest, norms = nearest_center(table, centers)[1], squared_norms(table)
    ends = np.cumsum(weights * nearest)
    drawn = ends[:-1].searchsorted(rng.random(_CANDIDATES) * ends[-1], side="right")
    points = table[np.append(np.argsort(-nearest, kind="stable")[:_CANDIDATES], drawn)]
    # In many columns a row is no nearer to its own group than a centre is, so start halfway.
    points = (points + centers[nearest_center(points, centers)[0]]) / 2
    for _ in range(3):
        gains = (nearest - norms) + 2 * points @ table.T - squared_norms(points)[:, None]
        taken = (gains > 0) * weights
        masses = taken.sum(axis=1, keepdims=True)
        points = np.divide(taken @ table, masses, out=points, where=masses > 0)
    best: Array = points[np.einsum("ij,ij->i", taken, gains).argmax()]
    return best
