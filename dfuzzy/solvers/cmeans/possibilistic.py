"""Possibilistic fuzzy c-means (Pal, Pal, Keller and Bezdek, 2005).

Distance: Euclidean. Update: the mean of the rows, weighted by a membership**m + b typicality**eta.
A typicality is 1 / (1 + (b distance / scale) ** (1 / (eta - 1))), whatever the other clusters are.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.blocks import Rows
from dfuzzy.kernels import simd
from dfuzzy.kernels.numbers import float_dtype
from dfuzzy.solvers.cmeans.distances import distance_memberships, partial_distances
from dfuzzy.solvers.cmeans.fit import Solution, fit_starts, plain_fit
from dfuzzy.solvers.cmeans.loop import Loop
from dfuzzy.solvers.cmeans.seeding import lower_fuzzifier
from dfuzzy.solvers.cmeans.starts import Starts
from dfuzzy.solvers.cmeans.tiles import Group, fuzzy_weights, power_of_two

_LEAST_SCALE = 1e-12  # of the centres' squared spread; a cluster of repeated rows has none


class Possibilistic(NamedTuple):
    """The rule, in the paper's letters."""

    m: float
    eta: float
    a: float
    b: float
    scales: Array

    def weigh(self, group: Group, first: int, end: int, nearest: Any) -> Any:
        lanes, none = simd.lane_count(group.weights), simd.full(group.weights, 0)
        objective = fuzzy_weights(group, first, end, nearest, self.m, none) * self.a
        # Logarithms, of the odds against a row and then of t and 1 - t, cannot overflow.
        for cluster in range(end - first):
            at = (first + cluster) * lanes
            ratio = simd.load(group.distances, at) * (self.b / self.scales[cluster])
            odds = simd.log2(ratio) * (1 / (self.eta - 1))
            simd.store(group.ratios, at, simd.where_less(ratio, group.negligible, -1e9, odds))
        for cluster in range(end - first):
            at = (first + cluster) * lanes
            odds = simd.load(group.ratios, at)
            above, below = simd.where_less(odds, 0, 0, odds), simd.where_less(odds, 0, odds, 0)
            shift = simd.log2(1 + power_of_two(group, below - above))
            typical = power_of_two(group, (above + shift) * -self.eta) * self.b
            simd.store(group.weights, at, simd.load(group.weights, at) * self.a + typical)
            # Times the scale, this equals b t**eta distance + scale (1 - t)**eta.
            cost = power_of_two(group, (below - shift) * (self.eta - 1))
            objective = objective + cost * self.scales[cluster]
        return objective


def typicalities(block: Array, centers: Array, scales: Array, b: float, eta: float) -> Array:
    """How typical each row is of each cluster, from 0 to 1."""
    with np.errstate(divide="ignore"):
        odds = np.log(b * partial_distances(block, centers) / scales) / (eta - 1)
    return np.asarray(expit(-odds), float_dtype(block.dtype))


def possibilistic_cmeans(
    rows: Rows,
    n_clusters: int,
    rng: np.random.Generator,
    m: float | None,
    eta: float | None,
    mix: tuple[float, float],
    loop: Loop,
) -> tuple[Solution, Possibilistic]:
    """Carry on from fuzzy c-means, whose clusters give the scales. `mix` is a and b."""
    starts, plain = plain_fit(rows, n_clusters, rng, m, loop)
    with progress.stage("c-means"):
        scales = _scales(starts, plain)

    def rule(fuzzifier: float) -> Possibilistic:
        # At m itself, typicalities reach so far that neighbouring centres draw together.
        return Possibilistic(fuzzifier, eta or lower_fuzzifier(fuzzifier), *mix, scales)

    starts = starts._replace(seeds=plain.centers[None].astype(np.float64))
    remedy = "use a lower `eta` or a higher `membership_weight`"
    solution = fit_starts(starts, m, loop, rule, first_m=plain.m, remedy=remedy)
    return solution.with_strays(starts), rule(solution.m)


def _scales(starts: Starts, plain: Solution) -> Array:
    """Each cluster's mean squared distance, weighted as in c-means. A coreset stands for all."""
    coreset, rows, weighting = starts.data.coreset, starts.data.rows, None
    rows = (rows if coreset is None else Rows.of(coreset.table)).for_width(len(plain.centers))
    if coreset is not None:
        weighting = Rows.of(coreset.weights, rows.bounds)
    costs, weights = rows.reduce(_costs, plain.centers, plain.m, weighting, name="scales")
    least = _LEAST_SCALE * (np.abs(plain.centers - starts.sample.origin).max() or 1.0) ** 2
    scales: Array = np.maximum(costs / np.maximum(weights, np.finfo(float).tiny), least)
    return scales


def _costs(block: Array, centers: Array, m: float, row_weights: Array | None) -> Array:
    distances = partial_distances(block, centers)
    weights = distance_memberships(distances, m) ** m
    if row_weights is not None:
        weights *= row_weights[:, None]
    return np.array([(weights * distances).sum(axis=0), weights.sum(axis=0)])
