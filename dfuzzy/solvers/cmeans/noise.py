"""Fuzzy c-means with a noise cluster (Dave, 1991).

Distance: as in c-means, with one more cluster at `noise_distance` from every row.
Update: the c-means means, in which a row weighs less the more it belongs to the noise.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.blocks import Rows
from dfuzzy.kernels import simd
from dfuzzy.kernels.kmeans import nearest_center, squared_distances
from dfuzzy.solvers.cmeans.fit import Solution, fit_starts
from dfuzzy.solvers.cmeans.loop import Loop
from dfuzzy.solvers.cmeans.seeding import center_gaps, seed_centers
from dfuzzy.solvers.cmeans.starts import draw_starts
from dfuzzy.solvers.cmeans.tiles import Group, fuzzy_weights, power_of_two
from dfuzzy.solvers.reduce.distinct import first_distinct

_CORE_FRACTION = 0.8
_NEIGHBOR = 5
_MOST_NEIGHBORS = 1024
_MEDIAN_RADII = 3
_LEAST_GAP = 1e-3  # for clusters of repeated rows, which have no radius


class Noise(NamedTuple):
    """The rule of c-means, with one more cluster at the squared distance `square` from each row."""

    m: float
    square: float

    def weigh(self, group: Group, first: int, end: int, nearest: Any) -> Any:
        least = simd.where_less(nearest, self.square, nearest, self.square)
        ratio = least / self.square
        power = power_of_two(group, simd.log2(ratio) * (1 / (self.m - 1)))
        noise = simd.where_less(ratio, group.negligible, 0, power)
        return fuzzy_weights(group, first, end, least, self.m, noise)


def noise_memberships(measured: Array, m: float, noise_distance: float) -> Array:
    """Each row's membership of the noise, from its plain memberships and its distance."""
    largest, distances = measured[:, :-1].max(axis=1), measured[:, -1].astype(np.float64)
    with np.errstate(divide="ignore"):
        log_odds = np.log(largest) + 2 / (m - 1) * np.log(distances / noise_distance)
    return np.asarray(expit(log_odds), measured.dtype)


def with_noise(measured: Array, m: float, noise_distance: float) -> Array:
    """The measured rows, with `noise_memberships` before the distance."""
    return np.insert(measured, -1, noise_memberships(measured, m, noise_distance), axis=1)


def noise_cmeans(
    rows: Rows,
    n_clusters: int,
    rng: np.random.Generator,
    m: float | None,
    noise_distance: float | None,
    loop: Loop,
) -> tuple[Solution, float]:
    """The best of three starts, and the noise distance, which is chosen if it is not given."""
    starts = draw_starts(rows, n_clusters, rng, 1, loop.tol, keep_wild=True)
    sample, seeds = starts.sample, starts.seeds
    if len(sample.distinct) == n_clusters:
        with progress.stage("seeding"):
            core = sample._replace(table=_densest(sample.table))
            seeds = np.concatenate([seed_centers(rows, core, 2, rng), seeds])
    distance = noise_distance or _automatic_distance(sample.table, seeds[0] - sample.origin)
    starts = starts._replace(seeds=seeds, spreads=(*starts.spreads, distance))
    rule = partial(Noise, square=distance * distance)
    return fit_starts(starts, m, loop, rule), distance


def _densest(table: Array) -> Array:
    """The rows that are nearest to their neighbours. k-means++ would favour the others."""
    others = table[:: len(table) // _MOST_NEIGHBORS + 1]
    rank = min(_NEIGHBOR, len(others) - 1)
    reach = np.partition(squared_distances(table, others), rank, axis=1)[:, rank]
    # Two rows can be each other's neighbour, and rounding must not part them.
    core: Array = table[reach <= np.quantile(reach, _CORE_FRACTION) * (1 + 1e-6)]
    return core


def _automatic_distance(table: Array, centers: Array) -> float:
    radius = math.sqrt(np.median(nearest_center(first_distinct(table), centers)[1]))
    gap = math.sqrt(center_gaps(centers).min()) if len(centers) > 1 else np.abs(table).max()
    return float(max(_MEDIAN_RADII * radius, _LEAST_GAP * gap)) or 1.0
