"""Choose the number of c-means clusters: every count is fitted to one sample, and scored."""

import math

import numpy as np

from dfuzzy._types import Array
from dfuzzy.blocks import Rows, run_each
from dfuzzy.kernels.kmeans import kmeans, nearest_center
from dfuzzy.kernels.silhouette import silhouettes
from dfuzzy.solvers.cmeans.loop import cmeans_step
from dfuzzy.solvers.cmeans.seeding import automatic_fuzzifier, draw_sample
from dfuzzy.solvers.cmeans.strays import FEWEST_ROWS, are_far
from dfuzzy.solvers.reduce.distinct import first_distinct

MOST_CLUSTERS = 50
_STARTS = 3
_FEWEST_LEVELS = 5  # fewer are categories
_ROUNDS = 10
_TOL = 0.01
_FEWEST_GAUSSIANS = 8
_MOST_GAUSSIANS = 32
_GAUSSIAN_ROWS = 4096
_DEVIATIONS = 4
_LUCK = 0.15  # the data's score is the best of many counts, and a Gaussian's is of one


def count_evidence(rows: Rows, seed: int, weights: Array | None = None) -> dict[int, float]:
    """The mean silhouette of each count, from one pass over a table.

    One cluster has no silhouette. It scores what the best count must beat to be told from a
    single Gaussian with the covariance of the data.
    """
    rng = np.random.default_rng(seed)
    table = draw_sample(rows, MOST_CLUSTERS, rng, weights).table
    if (
        far := are_far(table, table)
    ).sum() < FEWEST_ROWS:  # they would make all other rows one cluster
        table = table[~far]
    counts = range(2, min(len(first_distinct(table, MOST_CLUSTERS)), math.isqrt(len(table))) + 1)
    table = _principal_coordinates(_unrounded(table, rng))
    if not counts or not table.any():
        return {1: 0.0}
    m = automatic_fuzzifier(table)
    labelings = np.stack(run_each(_labels, counts, table, m, seed, name="try-count"))
    scores = silhouettes((0, len(table)), table, labelings).mean(axis=1)
    best = counts[int(scores.argmax())]
    # Small samples vary most, and are cheap to draw again.
    draws = min(max(_GAUSSIAN_ROWS // len(table), _FEWEST_GAUSSIANS), _MOST_GAUSSIANS)
    spreads, seeds = table.std(axis=0), rng.integers(2**31, size=draws)
    chance = run_each(_gaussian_score, seeds, spreads, len(table), best, m, name="try-gaussian")
    bar = np.mean(chance) + _DEVIATIONS * np.std(chance, ddof=1) + _LUCK / math.sqrt(len(table))
    return {1: min(float(bar), 1 - 1e-6), **dict(zip(counts, scores.tolist(), strict=True))}


def _unrounded(table: Array, rng: np.random.Generator) -> Array:
    """Spread rounded columns over their step, or each repeated row would be a perfect cluster."""
    gaps = np.diff(np.sort(table, axis=0), axis=0)
    levels = np.count_nonzero(gaps, axis=0) + 1
    rounded = (levels >= _FEWEST_LEVELS) & (levels <= len(table) / 2)
    steps = np.where(rounded, np.where(gaps > 0, gaps, np.inf).min(axis=0, initial=np.inf), 0)
    spread: Array = table + steps * rng.uniform(-0.5, 0.5, table.shape)
    return spread


def _principal_coordinates(table: Array) -> Array:
    """The same distances, up to one factor, in uncorrelated columns that are no more than rows."""
    left, values, _ = np.linalg.svd(table - table.mean(axis=0), full_matrices=False)
    coordinates: Array = left * (values / (values[0] or 1.0))
    return coordinates


def _labels(count: int, table: Array, m: float, seed: int) -> Array:
    start = kmeans(table, count, np.random.default_rng([seed, count]), _STARTS, _ROUNDS).centers
    rows, centers = Rows.of(table, (0, len(table))), start[None]
    for _ in range(_ROUNDS):
        centers, _, (movement,) = cmeans_step(rows, centers, m, table.dtype)
        if movement < _TOL:
            break
    return nearest_center(table, centers[0])[0]


def _gaussian_score(seed: int, spreads: Array, n_rows: int, count: int, m: float) -> float:
    table = np.random.default_rng(seed).normal(0, spreads, (n_rows, len(spreads)))
    return float(silhouettes((0, n_rows), table, _labels(count, table, m, seed)[None]).mean())
