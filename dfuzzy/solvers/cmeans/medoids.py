"""Fuzzy c-medoids (Krishnapuram, Joshi, Nasraoui and Yi, 2001), by squared distance.

Distance: Euclidean. Update: the row of least weighted cost, which is the one nearest to the
c-means mean. A run holds each medoid's row number after its values.
"""

from functools import partial
from typing import Any

import numpy as np

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.blocks import Rows
from dfuzzy.kernels import simd
from dfuzzy.kernels.jit import jit
from dfuzzy.solvers.cmeans import tiles
from dfuzzy.solvers.cmeans.fit import Solution, plain_fit
from dfuzzy.solvers.cmeans.loop import Loop, State, Update, cmeans_step, iterate
from dfuzzy.solvers.reduce.distinct import distinct_hashes, row_hashes


def fuzzy_cmedoids(
    rows: Rows, n_clusters: int, rng: np.random.Generator, m: float | None, max_iter: int
) -> tuple[Solution, Array]:
    """Carry on from the rows nearest to the centres of c-means. Also gives the medoids' numbers."""
    starts, plain = plain_fit(rows, n_clusters, rng, m, Loop())
    rows, m, dtype = starts.data.rows, plain.m, plain.centers.dtype
    with progress.stage("medoids"):
        start = State.start(nearest_rows(rows, plain.centers)[None])
        state = iterate(rows, partial(medoid_step, m=m, dtype=dtype), start, max_iter, tol=1)
        medoids, numbers = state.centers[0, :, :-1].astype(dtype), state.centers[0, :, -1]
        sums = starts.data.total(tiles.weighted_sums, medoids[None], m)
    objectives = np.append(state.history(0)[1:], sums.objectives)
    found = Solution(medoids, m, objectives, sums.weights[0], sums.sizes[0], has_missing=False)
    return found.with_strays(starts), starts.original_numbers(numbers.astype(np.int64))


def medoid_step(rows: Rows, runs: Array, m: float, dtype: np.dtype[Any]) -> Update:
    """One pass for the means, and one for the rows nearest to them."""
    (means,), objectives, _ = cmeans_step(rows, runs[..., :-1], m, dtype)
    (old,), renewed = runs, _nearest(rows, means.astype(dtype), barred=np.empty(0, np.uint64))
    # Medoids that would meet stay where they are, which cannot raise the objective.
    while (meet := _are_repeated(renewed[:, :-1])).any():
        renewed[meet] = old[meet]
    return Update(renewed[None], objectives, np.array([(renewed != old).any()]))


def nearest_rows(rows: Rows, points: Array) -> Array:
    """The row nearest to each of `points`, and its number. No two are equal."""
    found, taken = np.empty((len(points), rows.width + 1)), np.zeros(len(points), bool)
    while len(left := np.flatnonzero(~taken)):
        found[left] = _nearest(rows, points[left], barred=_hashes(found[taken, :-1]))
        taken[left[distinct_hashes(_hashes(found[left, :-1]))[0]]] = True
    return found


def _nearest(rows: Rows, points: Array, barred: Array) -> Array:
    search = _nearest_in_block, rows.first_rows, points, barred
    return rows.reduce(*search, name="medoids", merge=_nearer)[1]


def _are_repeated(table: Array) -> Array:
    places = distinct_hashes(_hashes(table))[1]
    repeated: Array = np.bincount(places)[places] > 1
    return repeated


def _hashes(table: Array) -> Array:
    # Adding zero turns -0.0 into 0.0.
    return row_hashes(table.astype(np.float64) + 0) if len(table) else np.empty(0, np.uint64)


def _nearest_in_block(
    block: Array, first_row: int, points: Array, barred: Array
) -> tuple[Array, Array]:
    numbers = (
        np.flatnonzero(~np.isin(_hashes(block), barred)) if len(barred) else np.arange(len(block))
    )
    (count, width), dtype = points.shape, points.dtype
    if not len(numbers):
        return np.full(count, np.inf), np.zeros((count, width + 1))
    group, allowed = tiles.new_group(count, dtype), block[numbers] if len(barred) else block
    least, places = np.full_like(group.distances, np.inf), np.zeros_like(group.distances)
    lane_numbers = np.arange(least.shape[1], dtype=dtype)
    buffers = tiles.new_tile(width, dtype), group, lane_numbers, least, places
    _keep_nearest(tiles.read_only(allowed), np.array(points, order="C"), *buffers)
    distances = least.min(axis=1)
    picks = numbers[np.where(least == distances[:, None], places, np.inf).min(axis=1).astype(int)]
    return distances, np.column_stack([block[picks].astype(np.float64), first_row + picks])


def _nearer(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
    return np.minimum(left[0], right[0]), np.where((right[0] < left[0])[:, None], right[1], left[1])


@jit
def _keep_nearest(
    block: Array,
    points: Array,
    tile: tiles.Tile,
    group: tiles.Group,
    lane_numbers: Array,
    least: Array,
    places: Array,
) -> None:
    """For each point and lane, find the `least` squared distance, and which row has it."""
    lanes = simd.lane_count(least)
    for start in range(0, len(block), lanes):
        tiles.load_group(block, start, 0, tile)
        tiles.measure_group(block, start, points, tile, group)
        numbers = simd.load(lane_numbers, 0) + start
        for at in range(0, least.size, lanes):
            new = simd.where_less(numbers, len(block), simd.load(group.distances, at), np.inf)
            old = simd.load(least, at)
            simd.store(places, at, simd.where_less(new, old, numbers, simd.load(places, at)))
            simd.store(least, at, simd.where_less(new, old, new, old))
