"""The graph that a fit of the default method keeps, so that later questions need no search."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels.graph import Graph, neighbor_graph
from dfuzzy.kernels.kmeans import group_means
from dfuzzy.kernels.numbers import tiles
from dfuzzy.kernels.search import CellIndex, sorted_positions


class SampleGraph(NamedTuple):
    """The distinct reduced rows of a fit, and how they are linked.

    A *position* is a row of ``cells.table``. It is also a node, unless near-copies were folded.
    """

    cells: CellIndex
    scales: Array
    """Each position's mean distance to its neighbours."""
    neighbors: Array
    """Each node's nearest others, nearest first."""
    folded: Array | None = None
    """The node of each position, if several share one."""
    positions: Array = np.empty(0, np.int32)
    """The position of each sample that the graph holds."""
    numbers: Array | None = None
    """The ascending row numbers of those samples, unless they are all."""

    @property
    def nodes(self) -> Array:
        """The node of each position."""
        return np.arange(len(self.scales)) if self.folded is None else self.folded

    @property
    def rows(self) -> Array:
        """The row number of each sample that the graph holds."""
        return np.arange(len(self.positions)) if self.numbers is None else self.numbers

    def holding(self, places: Array, numbers: Array, n_rows: int) -> "SampleGraph":
        """With the samples that have these `places` in the unsorted table, out of `n_rows`."""
        order = np.argsort(numbers, kind="stable")
        positions = sorted_positions(self.cells)[places[order]]
        return self._replace(
            positions=positions, numbers=numbers[order] if len(numbers) < n_rows else None
        )

    def positions_of(self, rows: Array) -> Array:
        """The positions of the samples with these row numbers, or -1 for those not held."""
        held = self.rows
        places = np.minimum(np.searchsorted(held, rows), len(held) - 1)
        return np.where(held[places] == rows, self.positions[places], -1)

    def reduced(self, rows: Array, reduce: Callable[[Array], Array]) -> Array:
        """The samples with these numbers. `reduce` gives those not held, by ascending numbers."""
        positions = self.positions_of(rows)
        table: Array = self.cells.table[positions]
        if (is_beyond := positions < 0).any():
            beyond, places = np.unique_inverse(rows[is_beyond])
            table[is_beyond] = reduce(beyond)[places]
        return table

    def first_rows(self) -> Array:
        """The row number of each position's first sample."""
        firsts = np.empty(len(self.scales), np.int64)
        firsts[self.positions[::-1]] = self.rows[::-1]
        return firsts

    def node_table(self) -> Array:
        """Where each node lies."""
        table = self.cells.table
        if self.folded is None:
            return table
        return group_means(table, self.folded, len(self.neighbors))[0].astype(table.dtype)

    def distances(self) -> Array:
        """From each node to its `neighbors`."""
        table = self.node_table()
        squares = np.empty(self.neighbors.shape, table.dtype)
        for tile in tiles(len(table), table.shape[1] * self.neighbors.shape[1]):
            gaps = table[self.neighbors[tile]] - table[tile, None]
            squares[tile] = np.einsum("ijk,ijk->ij", gaps, gaps)
        return np.sqrt(squares, out=squares)

    def edges(self) -> Graph:
        """The weighted, symmetric graph of the nodes."""
        return neighbor_graph(self.distances(), self.neighbors)
