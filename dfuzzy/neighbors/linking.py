"""Link a table's rows into the graph that the default method cuts. It stays on the workers."""

from typing import NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.blocks import Broadcast, fetch, hold, hold_part
from dfuzzy.kernels.graph import Edges
from dfuzzy.kernels.kmeans import group_means
from dfuzzy.kernels.search import CellIndex, sorted_positions
from dfuzzy.neighbors.graph import TableGraph, table_graph
from dfuzzy.solvers.graphcut.copies import Copies, near_copy_groups
from dfuzzy.solvers.graphcut.nodes import Nodes
from dfuzzy.solvers.mixture.choice import has_codes
from dfuzzy.solvers.sample_graph import SampleGraph


class Linked(NamedTuple):
    """The graph of a table's rows, that of its nodes, and the `Nodes` to cut."""

    rows: TableGraph
    folded: TableGraph
    """That of the rows, unless each set of near-copies is one node."""
    nodes: Broadcast
    is_coded: bool
    """Whether yes/no or coded columns tear the graph."""

    @classmethod
    def of(cls, rows: TableGraph, repeats: Array, count: int, is_coded: bool) -> "Linked":
        """With a node for each row."""
        nodes = hold(Nodes.of, rows.cells, rows.edges, repeats, None, count, name="weigh-repeats")
        return cls(rows, rows, nodes, is_coded)

    @property
    def cells(self) -> Broadcast:
        """The nodes' `CellIndex`."""
        return self.folded.cells

    @property
    def is_folded(self) -> bool:
        """Whether each set of near-copies is one node."""
        return self.folded is not self.rows

    def kept(self) -> Broadcast:
        """The `SampleGraph`, as yet without its samples. No edge travels for it."""
        scales = hold_part(self.rows.edges, "scales")
        of_row = hold_part(self.nodes, "of_row") if self.is_folded else None
        parts = self.rows.cells, scales, self.folded.neighbors, of_row
        return hold(SampleGraph, *parts, name="keep-graph")

    def nodes_of(self, groups: list[Array]) -> list[Array]:
        """The nodes of some groups of the table's rows."""
        return groups and fetch(_nodes_of, self.rows.cells, self.nodes, groups, name="find-nodes")


class Linker(NamedTuple):
    """The settings with which a fit links its rows, or any sample of them."""

    n_neighbors: int
    has_categories: bool
    seed: int

    def link(self, table: Broadcast, repeats: Array, count: int | None) -> Linked:
        """Link distinct rows that occur `repeats` times, for `count` clusters if that is known."""
        rows = table_graph(table, len(repeats), self.n_neighbors, self.seed)
        repeats = repeats.astype(np.min_scalar_type(repeats.max()))  # they travel
        is_coded, copies = True, None
        if not self.has_categories:
            is_coded, copies = fetch(
                _codes_or_copies, rows.cells, rows.edges, repeats, count, name="find-copies"
            )
        if copies is None:
            return Linked.of(rows, repeats, count or 1, is_coded)
        means = hold(_means, rows.cells, copies, name="fold-copies")
        folded = table_graph(means, len(copies.repeats), self.n_neighbors, self.seed)
        settings = copies.repeats, copies.nodes, count or 1
        nodes = hold(Nodes.of, folded.cells, folded.edges, *settings, name="weigh-repeats")
        return Linked(rows, folded, nodes, is_coded)


def _codes_or_copies(
    cells: CellIndex, edges: Edges, repeats: Array, count: int | None
) -> tuple[bool, Copies | None]:
    # The islands of a coded table are its codes, and no near-copies.
    if has_codes(cells.table, edges.scales):
        return True, None
    return False, near_copy_groups(cells.table, *edges, repeats[cells.order].astype(int), count)


def _nodes_of(cells: CellIndex, nodes: Nodes, groups: list[Array]) -> list[Array]:
    of_row = nodes.of_row[sorted_positions(cells)]
    return [np.unique(of_row[rows]) for rows in groups]


def _means(cells: CellIndex, copies: Copies) -> Array:
    return group_means(cells.table, copies.nodes, len(copies.repeats))[0].astype(cells.table.dtype)
