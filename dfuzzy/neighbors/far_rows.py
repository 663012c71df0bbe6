"""Find rare groups among the rows that lie far from the bulk of a table.

A uniform sample has too few rows of such a group to show it, and a landmark seldom falls on one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from dfuzzy._types import Array
from dfuzzy.blocks import Broadcast, Rows, fetch, run_each
from dfuzzy.kernels.graph import directed_graph
from dfuzzy.kernels.kmeans import draw_by_group, draw_rows, lloyd, nearest_center
from dfuzzy.neighbors.index import row_ranges
from dfuzzy.neighbors.search import kneighbors
from dfuzzy.solvers import constants
from dfuzzy.solvers.reduce.distinct import distinct_hashes, row_hashes
from dfuzzy.solvers.reduce.drawing import Draw
from dfuzzy.solvers.reduce.table import with_rows

_MOST_FAR_ROWS = 200_000  # among more, a uniform sample is searched
_ROWS_PER_LANDMARK = 60


class Far(NamedTuple):
    """Some far rows, by their ascending numbers."""

    numbers: Array
    table: Array
    distances: Array
    """From the nearest landmark."""
    is_outer: Array
    """Whether a row is twice as far out as the fence."""

    def hints_at_group(self, repeats: Array | None = None) -> bool:
        """Whether a few rows are very far out, and close together unlike strays."""
        if not self.is_outer.any():
            return False
        # A group of 1 row in 100,000 has so many in a million, 99 times in 100.
        fewest = constants.FEWEST_ROWS - 1
        return bool(repeats is not None and self.heaps(repeats, fewest)) or any(
            len(own) >= fewest
            and self.is_outer[own].any()
            and 2 * self.table[own].var(axis=0).sum() ** 0.5 < self.distances[own].mean()
            for own in self.groups(fewest - 1)
        )

    def heaps(self, repeats: Array, fewest: int) -> list[Array]:
        """As `groups`, for a table's distinct rows: each lone one that `repeats` so often."""
        is_heap = self.is_outer & (repeats[self.numbers] >= fewest)
        if is_heap.any() and len(self.table) > 1:  # and not one of many rounded values
            is_heap &= 2 * kneighbors(self.table, 1)[0][:, 0] > self.distances
        return list(np.flatnonzero(is_heap)[:, None])

    def groups(self, n_neighbors: int = constants.NEIGHBORS) -> list[Array]:
        """The places of each group of rows whose neighbours are all its own, the largest first."""
        if len(self.table) < 2:
            return []
        neighbors = kneighbors(self.table, min(n_neighbors, len(self.table) - 1))[1]
        graph = directed_graph(np.ones(neighbors.shape, np.float32), neighbors)
        labels = connected_components(graph, connection="strong")[1]
        closed = np.setdiff1d(labels, labels[(labels[neighbors] != labels[:, None]).any(axis=1)])
        # A row at the rim, or one of many copies, may be nobody's neighbour.
        labels = np.where(np.ptp(labels[neighbors], axis=1) == 0, labels[neighbors[:, 0]], labels)
        order = np.argsort(labels, kind="stable")
        ends = np.searchsorted(labels[order], [closed, closed + 1]).T
        return sorted((order[start:stop] for start, stop in ends), key=len, reverse=True)


class Bulk(NamedTuple):
    """Landmarks among a table's ordinary rows, and how far the rows around each reach."""

    landmarks: Array
    reaches: Array
    outer_reaches: Array

    @classmethod
    def of(cls, table: Array, seed: int) -> "Bulk":
        sample = draw_rows(table, constants.SAMPLE_ROWS, np.random.default_rng(seed))
        count = max(len(sample) // _ROWS_PER_LANDMARK, 1)
        centers, labels, _ = lloyd(sample, sample[:count], 1)
        # A rare group that drew a landmark would pass for ordinary.
        landmarks = centers[np.bincount(labels, minlength=count) >= len(sample) / count / 2]
        labels, squares = nearest_center(sample, landmarks)
        distances, places = np.sqrt(squares), range(len(landmarks))
        radii = np.array([np.median(distances[labels == place]) for place in places])
        radii = np.maximum(radii, max(constants.NEGLIGIBLE_FRACTION * np.median(radii), 1e-30))
        ratios = distances / radii[labels]
        median, most = np.quantile(ratios, [0.5, 1 - constants.NEGLIGIBLE_FRACTION])
        fence = median + constants.FENCE * (most - median)
        return cls(landmarks, fence * radii, (2 * fence - median) * radii)

    def far_in_table(self, table: Broadcast, n_rows: int) -> Far:
        """The far rows of a table that is on the workers."""
        ranges = row_ranges(n_rows, 2**16)
        return _joined(run_each(_far_in_range, ranges, table, self, n_rows, name="find-far-rows"))

    def far_in_rows(self, rows: Rows) -> Far:
        """The far rows among reduced `rows`, in one pass."""
        return _joined(rows.each(_far, rows.first_rows, self, len(rows), name="find-far-rows"))


class Gathered(NamedTuple):
    """A table on the workers, the samples that it holds, and the rare groups among its rows."""

    table: Broadcast
    numbers: Array
    """Those of the drawn samples, and then of the joined ones."""
    places: Array
    """The row of `table` for each of them."""
    apart: list[Array]


def rare_groups(
    table: Broadcast,
    places: Array,
    draw: Draw,
    reduce: Callable[[Rows], Rows],
    rows: Rows,
    seed: int,
) -> Gathered:
    """Join rare groups of `rows` to the `table` of the drawn ones, and find all that it then has.

    All `rows` are read only if the surveyed ones hint at a group.
    """
    n_distinct, is_whole = int(places.max()) + 1, len(places) == len(rows)
    numbers = draw.drawn.numbers
    if is_whole and n_distinct <= constants.SAMPLE_ROWS:
        return Gathered(table, numbers, places, [])
    bulk = fetch(Bulk.of, table, seed, name="place-landmarks")
    far, surveyed = bulk.far_in_table(table, n_distinct), draw.surveyed.rows
    seen = far if len(surveyed) == len(places) else bulk.far_in_rows(reduce(surveyed))
    if not is_whole and seen.hints_at_group(np.bincount(places) if seen is far else None):
        every = seen if len(surveyed) == len(rows) else bulk.far_in_rows(reduce(rows))
        if len(joined := _rows_to_join(every, numbers)):
            table, places = with_rows(table, places, every.table[joined])
            numbers = np.append(numbers, every.numbers[joined])
            far = bulk.far_in_table(table, int(places.max()) + 1)
    # A group that is larger than a piece draws landmarks of its own.
    most = max(n_distinct // constants.FEWEST_PIECES, 2 * constants.RARE_ROWS)
    groups = [
        far.numbers[own] for own in far.groups() if constants.CLUSTER_ROWS <= len(own) <= most
    ]
    repeats, grouped = np.bincount(places), np.concatenate([[], *groups])
    heaps = (far.numbers[own] for own in far.heaps(repeats, constants.CLUSTER_ROWS))
    groups += [own for own in heaps if repeats[own[0]] <= most and own[0] not in grouped]
    return Gathered(table, numbers, places, groups[: constants.RARE_ROWS])


def detached(table: Array, groups: list[Array]) -> list[Array]:
    """The groups with a wide gap around them, unlike a cluster's tail or a stray's copies."""
    centers = np.array([table[rows].mean(axis=0) for rows in groups])
    spreads = np.array([table[rows].var(axis=0).sum() for rows in groups])
    # Twice the group's radius, and half of the data's.
    limits = np.maximum(
        4 * spreads, table[:: len(table) // constants.PILOT_ROWS + 1].var(axis=0).sum() / 4
    )
    labels, squares = nearest_center(table, centers)
    is_near = squares < limits[labels]
    is_near[np.concatenate(groups)] = False
    others = np.bincount(labels[is_near], minlength=len(groups))
    most = constants.NEGLIGIBLE_FRACTION
    return [rows for rows, n in zip(groups, others, strict=True) if n <= most * len(rows)]


def _rows_to_join(far: Far, drawn: Array) -> Array:
    """The places of the rows that rare groups lack, if the graph has the numbers `drawn`."""
    is_drawn, lacking = np.isin(far.numbers, drawn, assume_unique=True), [np.empty(0, int)]
    room = int(constants.NEGLIGIBLE_FRACTION * len(drawn))
    for places in far.groups():
        wanted = min(max(constants.RARE_ROWS - int(is_drawn[places].sum()), 0), room)
        if len(places) >= constants.CLUSTER_ROWS:
            lacking.append(draw_rows(places[~is_drawn[places]], wanted, np.random.default_rng(0)))
            room -= len(lacking[-1])
    return np.concatenate(lacking)


def _far_in_range(bounds: tuple[int, int], table: Array, bulk: Bulk, n_rows: int) -> Far:
    return _far(table[slice(*bounds)], bounds[0], bulk, n_rows)


def _far(block: Array, first_row: int, bulk: Bulk, n_rows: int) -> Far:
    labels, squares = nearest_center(block, bulk.landmarks)
    distances = np.sqrt(squares)
    places = np.flatnonzero(distances > bulk.reaches[labels])
    if len(places) > constants.RARE_ROWS:
        # A heap of copies, such as empty rows, would crowd out the others.
        rng = np.random.default_rng(first_row)
        copies = distinct_hashes(row_hashes(block[places]))[1]
        places = places[draw_by_group(copies, 0, constants.RARE_ROWS, rng)]
        share = max(_MOST_FAR_ROWS * len(block) // n_rows, 2 * constants.RARE_ROWS)
        places = np.sort(draw_rows(places, share, rng))
    is_outer = distances[places] > bulk.outer_reaches[labels[places]]
    return Far(first_row + places, block[places], distances[places], is_outer)


def _joined(parts: list[Far]) -> Far:
    return Far(*map(np.concatenate, zip(*parts, strict=True)))
