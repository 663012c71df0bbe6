"""C-means at its hard limit, on a table in memory: seeding, landmarks and search cells.

Tables are centred, float32 or float64, since distances come from expanded products.
"""

import math
from typing import NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels.jit import jit, jit_fast

ROWS_PER_CENTER = 40  # enough for a rough k-means

_TILE_VALUES = 2**16  # a tile of products stays in the second-level cache
_FEWEST_TILE_ROWS = 64  # with fewer, BLAS spends its time on packing the centres


class Partition(NamedTuple):
    """Centres, each row's nearest one, and the sum of squared distances to it."""

    centers: Array
    labels: Array
    inertia: float


def squared_norms(table: Array) -> Array:
    """The squared length of each row."""
    norms: Array = np.einsum("ij,ij->i", table, table)
    return norms


def squared_distances(rows: Array, others: Array) -> Array:
    """All squared distances from `rows` to `others`."""
    distances: Array = rows @ (-2 * others.T)
    distances += squared_norms(rows)[:, None]
    distances += squared_norms(others)
    return np.maximum(distances, 0, out=distances)


def nearest_center(table: Array, centers: Array) -> tuple[Array, Array]:
    """Each row's nearest centre, and its squared distance from it."""
    centers = centers.astype(table.dtype)
    # With the lengths as one more column, one product gives all that the comparison needs.
    weights = np.vstack([-2 * centers.T, squared_norms(centers)])
    step = max(_FEWEST_TILE_ROWS, _TILE_VALUES // len(centers))
    tile = np.ones((min(step, len(table)), len(weights)), table.dtype)
    labels = np.empty(len(table), np.int32)
    distances = squared_norms(table)
    for start in range(0, len(table), step):
        rows = table[start : start + step]
        tile[: len(rows), :-1] = rows
        scores = tile[: len(rows)] @ weights
        labels[start : start + step] = nearest = scores.argmin(axis=1)
        distances[start : start + step] += scores[np.arange(len(rows)), nearest]
    return labels, np.maximum(distances, 0, out=distances)


@jit
def _add_rows(table: Array, labels: Array, sums: Array) -> None:
    for row in range(len(table)):
        total = sums[labels[row]]
        for column in range(table.shape[1]):
            total[column] += table[row, column]


def group_means(table: Array, labels: Array, count: int) -> tuple[Array, Array]:
    """The float64 mean and the size of each of `count` groups. An empty group's mean is zero."""
    sums = np.zeros((count, table.shape[1]))
    _add_rows(np.ascontiguousarray(table), labels.astype(np.int32, copy=False), sums)
    sizes = np.bincount(labels, minlength=count)
    return sums / np.maximum(sizes, 1)[:, None], sizes


def plus_plus_seeds(table: Array, count: int, rng: np.random.Generator) -> Array:
    """The row numbers of `count` seeds by greedy k-means++, distinct while distinct rows last."""
    norms = squared_norms(table)
    trials = 2 + int(math.log(count))
    seeds = [int(rng.integers(len(table)))]
    nearest = squared_norms(table - table[seeds[0]])
    cumulative = np.cumsum(nearest, dtype=np.float64)
    for _ in range(count - 1):
        drawn = cumulative[:-1].searchsorted(rng.random(trials) * cumulative[-1], side="right")
        seeds.append(_take_best(table, norms, drawn, table[drawn] @ table.T, nearest, cumulative))
    return np.array(seeds)


@jit_fast
def _take_best(
    table: Array, norms: Array, drawn: Array, products: Array, nearest: Array, cumulative: Array
) -> int:
    """The `drawn` row that lowers `nearest` most. Updates that, and its `cumulative` sums."""
    best, least = 0, np.inf
    for trial in range(len(drawn)):
        squares, norm, total = products[trial], norms[drawn[trial]], 0.0
        for row in range(len(table)):
            squares[row] = norms[row] + norm - squares[row] - squares[row]
            total += squares[row] if squares[row] < nearest[row] else nearest[row]
        if total < least:
            best, least = trial, total
    seed, total = int(drawn[best]), 0.0
    for row in range(len(table)):
        square = products[best, row]
        # Rounding leaves a seed's copies slightly off zero, so measure the near rows exactly.
        if square <= 1e-4 * norms[row]:
            square = 0
            for column in range(table.shape[1]):
                square += (table[row, column] - table[seed, column]) ** 2
        nearest[row] = min(nearest[row], square)
        total += nearest[row]
        cumulative[row] = total
    return seed


def doubling_seeds(table: Array, count: int, rng: np.random.Generator) -> Array:
    """The row numbers of `count` rough seeds, for the work of one `nearest_center`.

    As in k-means++ a row's chance is its squared distance from the seeds so far, but each round
    draws as many as there are.
    """
    seeds = new = rng.integers(len(table), size=1)
    nearest = np.full(len(table), np.inf)
    while len(seeds) < count:
        nearest = np.minimum(nearest, nearest_center(table, table[new])[1])
        nearest[new] = -1
        # The winners of a race of exponential clocks are a weighted draw without replacement.
        ranked = np.argsort(-nearest / rng.exponential(size=len(table)), kind="stable")
        new = ranked[: min(len(seeds), count - len(seeds))]
        seeds = np.concatenate([seeds, new])
    return seeds


def lloyd(table: Array, centers: Array, rounds: int) -> Partition:
    """Alternate means and assignments until nothing moves, at most `rounds` times."""
    labels, distances = nearest_center(table, centers)
    for _ in range(rounds):
        means, sizes = group_means(table, labels, len(centers))
        if len(empty := np.flatnonzero(sizes == 0)):
            means[empty] = table[np.argsort(-distances, kind="stable")[: len(empty)]]
        centers, previous = means, labels
        labels, distances = nearest_center(table, centers)
        if np.array_equal(labels, previous):
            break
    return Partition(centers, labels, float(distances.sum(dtype=np.float64)))


def kmeans(
    table: Array, count: int, rng: np.random.Generator, starts: int = 1, rounds: int = 100
) -> Partition:
    """The best of `starts` runs of Lloyd's algorithm from k-means++ seeds."""
    runs = (lloyd(table, table[plus_plus_seeds(table, count, rng)], rounds) for _ in range(starts))
    return min(runs, key=lambda run: run.inertia)


def draw_rows(table: Array, most: int, rng: np.random.Generator) -> Array:
    """At most `most` rows of `table`, in random order."""
    drawn: Array = table[rng.choice(len(table), min(most, len(table)), replace=False)]
    return drawn


def draw_by_group(labels: Array, size: int, fewest: int, rng: np.random.Generator) -> Array:
    """The ascending numbers of `size` rows, and of more for each group with under `fewest`."""
    drawn = rng.choice(len(labels), min(size, len(labels)), replace=False)
    sizes = np.bincount(labels)
    is_short = np.bincount(labels[drawn], minlength=len(sizes)) < np.minimum(sizes, fewest)
    rows = rng.permutation(np.flatnonzero(is_short[labels]))
    rows = rows[np.argsort(labels[rows], kind="stable")]
    ranks = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    return np.union1d(drawn[~is_short[labels[drawn]]], rows[ranks < fewest])
