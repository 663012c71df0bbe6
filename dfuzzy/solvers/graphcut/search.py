"""Partition a table by its neighbour graph: independent starts, and then the best of them all."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from dfuzzy._types import Array
from dfuzzy.blocks import Broadcast, fetch, hold, hold_all, hold_each, staged
from dfuzzy.kernels.graph import Graph, renumber
from dfuzzy.kernels.kmeans import group_means
from dfuzzy.kernels.search import CellIndex
from dfuzzy.kernels.ward import ward_merge
from dfuzzy.solvers import constants
from dfuzzy.solvers.graphcut.merging import merge_pieces
from dfuzzy.solvers.graphcut.nodes import Nodes
from dfuzzy.solvers.graphcut.objective import Objective, fewest_rows
from dfuzzy.solvers.graphcut.pieces import (
    Grouping,
    common_pieces,
    over_cluster,
    piece_count,
    propagate,
)
from dfuzzy.solvers.graphcut.regrouping import regroup


class Proposal(NamedTuple):
    """Each row's cluster, and what the objective makes of them."""

    labels: Array
    cost: float
    pieces: Array
    """Each row's piece, as the clusters were put together."""


class Search(NamedTuple):
    """What the search for the cheapest partition found."""

    labels: Array
    starts: list[Array]
    """The labels that each start would have given alone."""
    pieces: Array
    """The pieces that the first start cut."""


class _Pool(NamedTuple):
    """The pieces that the cheapest proposals keep whole, and each one's labels for those."""

    guesses: list[Array]
    pieces: Grouping
    links: Graph


@staged("partition")
def search_partition(
    cells: Broadcast, nodes: Broadcast, apart: list[Array], n_starts: int, seed: int
) -> Broadcast:
    """Run independent starts, one a task, and put the best of their proposals together.

    `apart` lists groups of nodes that must be pieces of their own. Gives a `Search`.
    """
    calls = [(_start, number, cells, nodes, apart, seed) for number in range(n_starts)]
    *starts, islands = hold_all([*calls, (_join_islands, cells, nodes)], name="merge-pieces")
    if fetch(_is_settled, starts, islands, name="compare-starts"):
        return hold(_search, starts, [islands, starts[0]], name="choose-partition")
    found = list(starts)
    for survivors in n_starts, 1:
        pool = hold(_pool, found, nodes, n_starts, name="pool-pieces")
        found += hold_each(_recombine, range(survivors), pool, nodes, name="recombine")
    return hold(_search, starts, found, name="choose-partition")


def _start(number: int, cells: CellIndex, nodes: Nodes, apart: list[Array], seed: int) -> Proposal:
    own = np.random.SeedSequence(seed, spawn_key=[number])
    return start_partition(own, nodes.table(cells), nodes.objective, apart)


def _search(starts: list[Proposal], found: list[Proposal | None]) -> Search:
    best = _cheapest(found)[0]
    return Search(
        best.labels.astype(np.int32), [start.labels for start in starts], starts[0].pieces
    )


def start_partition(
    seed: np.random.SeedSequence | np.random.Generator,
    table: Array,
    objective: Objective,
    apart: Sequence[Array] = (),
) -> Proposal:
    """Cut pieces, merge them greedily into the clusters, and improve those."""
    count, rng = objective.penalties.n_clusters, np.random.default_rng(seed)
    pieces = over_cluster(table, objective.graph, count, rng, piece_count(count), apart)
    links, penalty = objective.sparse_links(*pieces), constants.SIZE_PENALTY / count
    merged = renumber(merge_pieces(links, *group_means(table, *pieces), count, penalty))[0]
    return _improve(merged, objective, pieces.labels, links)


def _improve(labels: Array, objective: Objective, pieces: Array, links: Graph) -> Proposal:
    """Regroup the pieces, which have these `labels` and `links`, and redraw the borders."""
    count = objective.penalties.n_clusters
    clusters = Grouping(regroup(links, labels, objective.penalties)[pieces], count)
    labels = propagate(objective.graph, clusters, times=2, steps=3, fewest=count).labels
    return Proposal(labels.astype(np.int16), objective.cost(labels), pieces.astype(np.int16))


def _cheapest(found: list[Proposal | None]) -> list[Proposal]:
    return sorted(filter(None, found), key=lambda proposal: proposal.cost)


def _pool(found: list[Proposal | None], nodes: Nodes, size: int) -> _Pool:
    proposals, objective = _cheapest(found)[:size], nodes.objective
    most = min(2 * piece_count(objective.penalties.n_clusters), constants.MOST_PIECES)
    pieces = common_pieces([proposal.labels for proposal in proposals], most)
    examples = np.empty(pieces.n_groups, int)
    examples[pieces.labels] = np.arange(len(pieces.labels))
    guesses = [proposal.labels[examples] for proposal in proposals]
    return _Pool(guesses, pieces, objective.sparse_links(*pieces))


def _recombine(rank: int, pool: _Pool, nodes: Nodes) -> Proposal | None:
    """Improve one proposal, with the rows that all keep together as the pieces."""
    guess, objective = pool.guesses[rank], nodes.objective
    # Where the smallest pieces were joined, a guess may have lost a cluster.
    if len(np.unique(guess)) < objective.penalties.n_clusters:
        return None
    return _improve(guess, objective, pool.pieces.labels, pool.links)


def _join_islands(cells: CellIndex, nodes: Nodes) -> Proposal | None:
    """With more islands than clusters many cuts cost nothing, and only distance can choose."""
    count = nodes.objective.penalties.n_clusters
    n_islands, islands = connected_components(nodes.objective.graph, connection="strong")
    if n_islands <= count:
        return None
    joined = ward_merge(nodes.table(cells), islands, count).astype(np.int16)
    has_strays = np.bincount(joined).min() < fewest_rows(len(joined), count)
    return None if has_strays else Proposal(joined, 0.0, joined)


def _is_settled(starts: list[Proposal], islands: Proposal | None) -> bool:
    """Whether the starts need no recombining."""
    costs = [start.cost for start in starts]
    return islands is not None or (len(costs) > 1 and math.isclose(min(costs), max(costs)))
