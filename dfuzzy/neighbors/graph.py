"""The neighbours of a reduced table: as a graph, or as lists that a method weighs itself."""

from typing import NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.blocks import Broadcast, hold, staged
from dfuzzy.kernels.graph import Edges
from dfuzzy.kernels.pairs import ImageShape
from dfuzzy.kernels.search import CellIndex
from dfuzzy.neighbors.index import (
    EXACT_ROWS,
    build_index,
    hold_index,
    hold_lists,
    joined_lists,
    search_index,
)
from dfuzzy.neighbors.search import ssim_search


class TableGraph(NamedTuple):
    """A table's `CellIndex`, and in that order its rows' `Edges` and neighbours, on the workers."""

    cells: Broadcast
    edges: Broadcast
    neighbors: Broadcast


@staged("neighbour-graph")
def table_graph(table: Broadcast, n_rows: int, n_neighbors: int, seed: int) -> TableGraph:
    """Link each row of `table` to its nearest neighbours. The index then takes its place."""
    cells = hold_index(table, n_rows, seed)
    table.release()
    lists = hold_lists(cells, n_rows, n_rows <= EXACT_ROWS, min(n_neighbors, n_rows - 1))
    joined = hold(joined_lists, cells, lists, name="join-neighbors")
    del lists  # the workers need the room
    edges = hold(_edges, joined, name="link-rows")
    return TableGraph(cells, edges, hold(_neighbors, joined, name="keep-neighbors"))


def _edges(joined: tuple[Array, Array]) -> Edges:
    return Edges.of(*joined)


def _neighbors(joined: tuple[Array, Array]) -> Array:
    return joined[1]


class NeighborLists(NamedTuple):
    """A table's index, and the neighbours of its rows in the index's order."""

    cells: CellIndex
    distances: Array
    neighbors: Array

    def nearest(self, count: int) -> tuple[Array, Array]:
        """The distances and positions of each row's first `count` neighbours."""
        return self.distances[:, :count], self.neighbors[:, :count]


@staged("neighbour-lists")
def neighbor_lists(table: Array, length: int, image_shape: ImageShape, seed: int) -> NeighborLists:
    """List at most `length` neighbours a row, by SSIM if there is an `image_shape`."""
    cells = build_index(table, exact=None if image_shape is None else True, seed=seed)
    if len(table) == 1:  # A lone row has to be its own neighbour.
        return NeighborLists(cells, np.zeros((1, 1), table.dtype), np.zeros((1, 1), np.int32))
    length = min(length, len(table) - 1)
    if image_shape is None:
        return NeighborLists(cells, *search_index(cells, length))
    return NeighborLists(cells, *ssim_search(table, image_shape, length))
