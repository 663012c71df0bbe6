"""The neighbours of a reduced table: as a graph, or as lists that a method weighs itself."""

from typing import NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.blocks import staged
from dfuzzy.kernels.graph import Graph, neighbor_graph
from dfuzzy.kernels.kmeans import group_means
from dfuzzy.kernels.pairs import ImageShape
from dfuzzy.kernels.search import CellIndex
from dfuzzy.neighbors.index import build_index, search_index
from dfuzzy.neighbors.search import ssim_search


class TableGraph(NamedTuple):
    """A table's index, and the graph of its rows in the index's order."""

    cells: CellIndex
    graph: Graph
    scales: Array
    """Each row's mean distance to its neighbours."""

    def extended(self, graph: Graph, sources: Array) -> "TableGraph":
        """With another `graph`, whose nodes are the rows at `sources`: all, and then some again."""
        cells, n_nodes = self.cells, len(sources)
        if n_nodes == len(self.scales):
            return self._replace(graph=graph)
        order = np.append(cells.order, np.arange(len(cells.order), n_nodes, dtype=np.int32))
        starts = np.append(cells.starts[:-1], n_nodes)
        cells = CellIndex(cells.table[sources], order, cells.centers, starts)
        return TableGraph(cells, graph, self.scales[sources])


@staged("neighbour-graph")
def table_graph(table: Array, n_neighbors: int, seed: int) -> TableGraph:
    """Link each row of `table` to its nearest neighbours."""
    index = build_index(table, seed=seed)
    distances, neighbors = search_index(index, min(n_neighbors, len(table) - 1))
    return TableGraph(index, neighbor_graph(distances, neighbors), distances.mean(axis=1))


def graph_of_means(rows: TableGraph, groups: Array, n_neighbors: int, seed: int) -> TableGraph:
    """The graph whose table has the mean of each group of `rows`."""
    table = rows.cells.table
    means = group_means(table, groups, int(groups.max()) + 1)[0].astype(table.dtype)
    return table_graph(means, n_neighbors, seed)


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
