"""Draw the borders of the default method's clusters: along the graph, or by a mixture."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels.graph import Graph
from dfuzzy.kernels.kmeans import group_means
from dfuzzy.kernels.memberships import TopMemberships, soften
from dfuzzy.kernels.search import CellIndex
from dfuzzy.solvers import constants
from dfuzzy.solvers.graphcut.hierarchy import nest_pieces
from dfuzzy.solvers.graphcut.nodes import Nodes
from dfuzzy.solvers.graphcut.pieces import common_pieces, over_cluster, piece_count
from dfuzzy.solvers.graphcut.search import Search
from dfuzzy.solvers.mixture.choice import Choice, classes_instead, mixture_instead
from dfuzzy.solvers.mixture.classes import LatentClasses
from dfuzzy.solvers.mixture.gaussians import Mixture
from dfuzzy.solvers.reduce.table import Reduction

Method: TypeAlias = Literal["graph", "ellipsoids", "k-means"]


class Borders(NamedTuple):
    """The clusters of a graph's nodes, and the pieces that they are made of."""

    model: TopMemberships | Mixture | LatentClasses
    """A mixture, or the memberships of the rows of the data's index."""
    method: Method
    """How rivals should cluster such data."""
    labels: Array
    pieces: Array
    owners: Array
    """Each piece's cluster."""
    centers: Array
    links: Graph
    linkage: Array


def graph_borders(
    rows: CellIndex, cells: CellIndex, nodes: Nodes, search: Search, is_coded: bool, seed: int
) -> Borders:
    """What the `search` found among the `nodes` of these `rows`, unless a mixture does better."""
    table, objective = nodes.table(cells), nodes.objective
    method: Method = "k-means" if is_coded else "graph"
    if choice := _mixture(rows, cells, nodes, search, is_coded, seed):
        method = "ellipsoids" if choice.is_gaussian else method
        return _with_pieces(choice.mixture, method, choice.labels, search.pieces, table, nodes)
    top = soften(objective.graph, search.labels, objective.penalties.n_clusters)
    labels = np.ascontiguousarray(top.clusters[:, 0])
    return _with_pieces(top.of_rows(nodes.of_row), method, labels, search.pieces, table, nodes)


def _mixture(
    rows: CellIndex, cells: CellIndex, nodes: Nodes, search: Search, is_coded: bool, seed: int
) -> Choice | None:
    objective = nodes.objective
    choice = mixture_instead(nodes.table(cells), nodes.masses, objective, search, is_coded, seed)
    # A narrow Gaussian around the mean of near-copies may hold none of them.
    if choice and len(rows.table) > len(cells.table):
        n_filled = len(np.unique(choice.mixture.labels(rows.table)))
        return choice if n_filled == objective.penalties.n_clusters else None
    return choice


def find_classes(
    cells: CellIndex,
    count: int,
    repeats: Array,
    reduction: Reduction,
    n_numbers: int,
    n_starts: int,
    seed: int,
) -> Choice | None:
    """Latent classes for a table with categories, if any start fills them all."""
    settings = reduction, n_numbers, count, n_starts, seed
    return classes_instead(cells.table, repeats[cells.order], *settings)


def class_borders(cells: CellIndex, nodes: Nodes, choice: Choice, seed: int) -> Borders:
    """The latent classes of `find_classes`, cut into pieces along the graph."""
    table, count = nodes.table(cells), nodes.objective.penalties.n_clusters
    rng = np.random.default_rng(seed)
    cut = over_cluster(table, nodes.objective.graph, count, rng, piece_count(count)).labels
    return _with_pieces(choice.mixture, "k-means", choice.labels[nodes.sources], cut, table, nodes)


def _with_pieces(
    model: TopMemberships | Mixture | LatentClasses,
    method: Method,
    labels: Array,
    cut: Array,
    table: Array,
    nodes: Nodes,
) -> Borders:
    pieces = common_pieces([labels, cut], constants.MOST_PIECES)
    links, owners = nodes.objective.sparse_links(*pieces), np.empty(pieces.n_groups, np.int32)
    owners[pieces.labels] = labels
    centers, sizes = group_means(table, *pieces)
    linkage = nest_pieces(links, owners, centers, sizes)
    centers = centers.astype(table.dtype)
    return Borders(model, method, labels, pieces.labels, owners, centers, links, linkage)
