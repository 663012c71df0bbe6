"""Spread memberships along a graph, to its own rows and to new ones.

Each row takes the weighted mean of its neighbours' memberships.
"""

from typing import Any, NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels import simd
from dfuzzy.kernels.graph import Graph, directed_graph, local_weights
from dfuzzy.kernels.jit import jit
from dfuzzy.kernels.kmeans import squared_norms
from dfuzzy.kernels.outliers import measured
from dfuzzy.kernels.pairs import ssim_nearest
from dfuzzy.kernels.search import CellIndex, query

_KEPT = 8
_STRIP = simd.VECTOR_BYTES // 4  # clusters that spread together, as one float32 vector
_MOST_STRIPS = 4  # beyond this, it is quicker to follow only the labels that reach a row
_SOFTENING_STEPS = 2
_ROUNDING = 64  # units in the last place that a row may move between two projections


class TopMemberships(NamedTuple):
    """Each row's few largest memberships, in falling order and padded with zeros."""

    clusters: Array
    values: Array

    def of_rows(self, rows: Array) -> "TopMemberships":
        """The memberships of the rows with these numbers."""
        return TopMemberships(self.clusters[rows], self.values[rows])

    def dense(self, count: int, dtype: Any) -> Array:
        """All `count` memberships of each row, scaled to sum to 1."""
        memberships = np.zeros((len(self.values), count), dtype)
        rows, places = np.nonzero(self.values)
        memberships[rows, self.clusters[rows, places]] = self.values[rows, places]
        memberships /= memberships.sum(axis=1, keepdims=True)
        return memberships


def one_hot(labels: Array, values: Array | float = 1.0) -> TopMemberships:
    """Memberships that put each row wholly in its cluster."""
    column = np.empty((len(labels), 1), np.float32)
    column[:, 0] = values
    return TopMemberships(np.ascontiguousarray(labels[:, None], dtype=np.int32), column)


def top_memberships(memberships: Array) -> TopMemberships:
    """The few largest of each row's memberships."""
    clusters = np.argsort(-memberships, axis=1, kind="stable")[:, :_KEPT]
    values = np.take_along_axis(memberships, clusters, axis=1)
    return TopMemberships(clusters.astype(np.int32), values.astype(np.float32))


def spread(
    graph: Graph, memberships: TopMemberships, count: int, keep: int = _KEPT
) -> TopMemberships:
    """Give each row the weighted mean of its neighbours' memberships, and keep the largest few."""
    shape = (graph.shape[0], min(keep, count))
    result = TopMemberships(np.zeros(shape, np.int32), np.zeros(shape, np.float32))
    _spread(graph.indptr, graph.indices, graph.data, *memberships, count, *result)
    return result


@jit
def _spread(
    starts: Array,
    neighbors: Array,
    weights: Array,
    clusters: Array,
    values: Array,
    count: int,
    new_clusters: Array,
    new_values: Array,
) -> None:
    sums = np.zeros(count)
    touched = np.empty(count + 1, np.int32)
    keep = new_values.shape[1]
    for row in range(len(starts) - 1):
        n_touched = 0
        degree = 0.0
        for edge in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            neighbor, weight = np.uint64(neighbors[edge]), float(weights[edge])
            degree += weight
            for place in range(values.shape[1]):
                part = weight * float(values[neighbor, place])
                if part == 0:
                    break
                cluster = clusters[neighbor, place]
                touched[n_touched] = cluster
                n_touched += sums[cluster] == 0
                sums[cluster] += part
        for rank, cluster in enumerate(touched[:n_touched]):
            value = np.float32(sums[cluster] / degree)
            sums[cluster] = 0
            place = min(rank, keep)
            while place > 0 and value > new_values[row, place - 1]:
                place -= 1
                if place + 1 < keep:
                    new_values[row, place + 1] = new_values[row, place]
                    new_clusters[row, place + 1] = new_clusters[row, place]
            if place < keep:
                new_values[row, place] = value
                new_clusters[row, place] = cluster


def strongest_labels(graph: Graph, labels: Array, strengths: Array, steps: int) -> Array:
    """Spread each label at its own strength, and return the one that reaches each row most.

    The graph is symmetric.
    """
    count, edges = len(strengths), (graph.indptr, graph.indices, graph.data)
    if steps == 1:
        return _strongest_neighbors(*edges, labels.astype(np.uint32), strengths.astype(np.float32))
    if count <= _MOST_STRIPS * _STRIP:
        # Few labels fit in vectors, which is several times as fast.
        winners = labels.astype(np.int32)
        rows = np.flatnonzero(_near_borders(graph.indptr, graph.indices, winners, steps))
        # All other rows keep their label, so those of one label can share a vector.
        slots = winners + np.int32(len(rows))
        slots[rows] = np.arange(len(rows))
        starts = np.append(labels[rows], np.arange(count))
        old, new = simd.aligned_zeros((2, len(starts), _STRIP), np.float32)
        winners[rows] = _spread_strips(*edges, rows, slots, starts, strengths, steps, old, new)
        return winners
    reached = one_hot(labels, strengths[labels])
    for _ in range(steps - 1):
        reached = spread(graph, reached, count, _KEPT // 2)
    return spread(graph, reached, count, 1).clusters[:, 0]


@jit
def _strongest_neighbors(
    starts: Array, neighbors: Array, weights: Array, labels: Array, strengths: Array
) -> Array:
    sums, winners = np.zeros(len(strengths), np.float32), np.empty(len(labels), np.int32)
    for row in range(len(labels)):
        first, stop = np.uint64(starts[row]), np.uint64(starts[row + 1])
        for edge in range(first, stop):
            sums[labels[np.uint64(neighbors[edge])]] += weights[edge]
        # Going over the edges again is quicker than the branches of a list of the labels met.
        winner, most = labels[row], np.float32(-1)
        for edge in range(first, stop):
            label = labels[np.uint64(neighbors[edge])]
            value, sums[label] = sums[label] * strengths[label], 0
            winner, most = label if value > most else winner, max(value, most)
        winners[row] = winner
    return winners


@jit
def _near_borders(starts: Array, neighbors: Array, labels: Array, steps: int) -> Array:
    """Above 0 for each row that is within so many steps of another label."""
    lefts = np.zeros(len(labels), np.uint8)  # the steps that are left on reaching a row, plus one
    for left in range(steps, 0, -1):
        for row in range(len(labels)):
            first, stop = np.uint64(starts[row]), np.uint64(starts[row + 1])
            if left == steps:
                is_border = False
                for edge in range(first, stop):
                    is_border |= labels[np.uint64(neighbors[edge])] != labels[row]
                lefts[row] = left * is_border
            elif lefts[row] == left + 1:
                for edge in range(first, stop):
                    neighbor = np.uint64(neighbors[edge])
                    lefts[neighbor] = max(lefts[neighbor], left)
    return lefts


@jit
def _spread_strips(
    starts: Array,
    neighbors: Array,
    weights: Array,
    rows: Array,
    slots: Array,
    labels: Array,
    strengths: Array,
    steps: int,
    old: Array,
    new: Array,
) -> Array:
    """The winners of the `rows`, whose `slots` come first. Each slot begins with its label."""
    winners, most = np.zeros(len(rows), np.int32), np.zeros(len(rows), np.float32)
    for first in range(0, len(strengths), _STRIP):
        for slot in range(len(labels)):
            simd.store(old, slot * _STRIP, simd.full(old, 0))
            if first <= labels[slot] < first + _STRIP:
                old[slot, labels[slot] - first] = strengths[labels[slot]]
            simd.store(new, slot * _STRIP, simd.load(old, slot * _STRIP))
        for _ in range(steps):
            for slot, row in enumerate(rows):
                total, degree = simd.full(old, 0), np.float32(0)
                for edge in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                    at = slots[np.uint64(neighbors[edge])] * _STRIP
                    total = total + simd.load(old, at) * weights[edge]
                    degree += weights[edge]
                simd.store(new, slot * _STRIP, total * (np.float32(1) / degree))
            old, new = new, old
        for slot in range(len(rows)):
            winner, largest = winners[slot], most[slot]
            for lane in range(_STRIP):
                if old[slot, lane] > largest:
                    winner, largest = first + lane, old[slot, lane]
            winners[slot], most[slot] = winner, largest
    return winners


def soften(graph: Graph, labels: Array, count: int) -> TopMemberships:
    """Spread labels along the symmetric graph, short of a step that takes half a cluster's rows.

    The result travels with a model, so it has no column that is all zeros.
    """
    memberships, sizes = one_hot(labels), np.bincount(labels, minlength=count)
    own = memberships.clusters[:, 0]
    rows = np.flatnonzero(_near_borders(graph.indptr, graph.indices, own, _SOFTENING_STEPS))
    reached = graph[rows]
    for _ in range(_SOFTENING_STEPS):
        mixed = spread(reached, memberships, count)
        lost = np.bincount(own[rows][mixed.clusters[:, 0] != own[rows]], minlength=count)
        if (2 * lost >= sizes).any():
            break
        width = max(int(mixed.values.any(axis=0).sum()), 1)
        padding = (0, 0), (0, width - 1)
        memberships = TopMemberships(*(np.pad(part, padding) for part in one_hot(labels)))
        for part, new in zip(memberships, mixed, strict=True):
            part[rows] = new[:, :width]
    return memberships


def are_same(distances: Array, block: Array, table: Array) -> Array:
    """Whether the rows of `block` differ only by rounding from those of `table` this far away."""
    epsilon = max(np.finfo(block.dtype).eps, np.finfo(table.dtype).eps)
    same: Array = distances <= _ROUNDING * epsilon * np.sqrt(squared_norms(block) + 1)
    return same


class GraphModel(NamedTuple):
    """The rows of a graph and their memberships, which a new row takes from its neighbours."""

    cells: CellIndex
    scales: Array
    """Each row's mean distance to its neighbours."""
    memberships: TopMemberships
    n_neighbors: int
    n_clusters: int
    image_shape: tuple[int, ...] | None = None
    """Given if neighbours are found by SSIM."""
    is_rough: bool = False
    """Whether a search reads the fewest cells."""

    def measure(self, block: Array) -> Array:
        """The weighted mean of each row's neighbours' memberships, then its mean distance to them.

        A row that equals one of the graph gets that row's values, as it is not its own neighbour.
        """
        table, count = self.cells.table, self.n_clusters
        if self.image_shape is None:
            distances, neighbors = query(block, self.cells, self.n_neighbors, self.is_rough)
        else:
            distances, neighbors = ssim_nearest(block, table, self.image_shape, self.n_neighbors)
        reach = distances.mean(axis=1)
        weights = local_weights(distances, reach, self.scales[neighbors])
        links = directed_graph(weights.astype(np.float32), neighbors, len(table))
        result = measured(spread(links, self.memberships, count).dense(count, block.dtype), reach)

        known = are_same(distances[:, 0], block, table)
        result[known] = self.measure_fitted(neighbors[known, 0])
        return result

    def measure_fitted(self, positions: Array) -> Array:
        """As `measure`, for the rows at these `positions` of the graph."""
        dtype = self.cells.table.dtype
        memberships = self.memberships.of_rows(positions).dense(self.n_clusters, dtype)
        return measured(memberships, self.scales[positions])

    def renumbered(self, order: Array) -> "GraphModel":
        """The same model, with the number j for the cluster that was ``order[j]``."""
        clusters = np.argsort(order).astype(np.int32)[self.memberships.clusters]
        return self._replace(memberships=self.memberships._replace(clusters=clusters))
