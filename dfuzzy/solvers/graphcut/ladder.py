"""A partition at every count, from many clusters down to two, and how clear its clusters are.

A cluster's *leak* is the fraction of its weight that leaves it, over the same for its best halves.
It is near 0 for a true cluster of any shape, size or dimension, and 1 or more for a mere part.
"""

from typing import NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels.graph import renumber
from dfuzzy.kernels.kmeans import group_means
from dfuzzy.solvers import constants
from dfuzzy.solvers.graphcut.links import Clusters, Links, add_ties, clusters_of
from dfuzzy.solvers.graphcut.merging import halve, merge_pieces
from dfuzzy.solvers.graphcut.objective import Objective, Penalties
from dfuzzy.solvers.graphcut.pieces import over_cluster
from dfuzzy.solvers.graphcut.regrouping import move_branches, regroup

_PIECES_PER_CLUSTER = 4  # at the top; fewer would leave nothing to halve


class Rung(NamedTuple):
    """What the leaks of a partition's clusters cost, and the chance that two rows share one."""

    cost: float
    concentration: float
    cautious_leak: float
    """The mean leak if each cut had the few edges that a chance gap lacks."""

    def gain(self, resolution: float) -> float:
        """What it is worth to part so many pairs of rows, less the cost. One cluster gains 0."""
        return resolution * (1 - self.concentration) - self.cost


def descend_ladder(
    seed: np.random.SeedSequence, table: Array, objective: Objective, top: int, resolution: float
) -> dict[int, Rung]:
    """A rung for each count from `top` to 2, and one for the pieces themselves."""
    rng, n_rows = np.random.default_rng(seed), len(table)
    pieces = over_cluster(table, objective.graph, 1, rng, _PIECES_PER_CLUSTER * top)
    matrix, n_pieces = objective.sparse_links(*pieces), pieces.n_groups
    links, top = Links.of(matrix), min(top, n_pieces)
    one_edge, halvings = 1 / objective.degrees.sum(), dict[tuple[float, float], float]()

    def rung(clusters: Clusters) -> Rung:
        labels, volumes, inners = clusters
        # Most clusters stay from rung to rung, and their two weights tell them apart.
        keys = list(zip(volumes.tolist(), inners.tolist(), strict=True))
        for cluster, key in enumerate(keys):
            if key not in halvings:
                members = np.flatnonzero(labels == cluster)
                halvings[key] = constants.PIECE_HALVING
                if len(members) > 1:
                    halvings[key] = halve(links, members, constants.LEAST_SPLIT)[1]
        # A gap that a fraction of one edge bridges may well be chance, so edges count whole.
        cuts = np.ceil(np.round((volumes - inners) / one_edge, 1))
        halves = volumes * [halvings[key] for key in keys] / one_edge
        squares, most = (cuts / (halves + 1)) ** 2, constants.MOST_LEAK
        costs = squares / (1 + squares / most) * len(volumes) ** constants.COUNT_EXPONENT
        chance = constants.CHANCE_EDGES
        cautious = np.minimum((cuts + chance) / (halves + chance), most)
        return Rung(*(float(volumes @ each) for each in (costs, volumes, cautious)))

    rungs = {n_pieces: rung(clusters_of(links, np.arange(n_pieces), n_pieces))}
    merged = merge_pieces(matrix, *group_means(table, *pieces), top, constants.SIZE_PENALTY / top)
    labels, changed = renumber(merged)[0].astype(np.int64), np.ones(top, bool)
    for count in range(top, 1, -1):
        penalties = Penalties.of(n_rows, count)
        clusters = clusters_of(links, labels, count)
        move_branches(links, clusters, changed, penalties)
        # Among more clusters one that is wrong hardly counts; more pieces take too long.
        if count <= constants.MOST_SPLITS and n_pieces <= 2 * constants.FEWEST_PIECES:
            # Regrouping lowers the cut, and may do so by joining an island to half a cluster.
            other = clusters_of(links, regroup(matrix, labels, penalties).astype(np.int64), count)
            clusters = max(other, clusters, key=lambda each: rung(each).gain(resolution))
        rungs[count], labels = rung(clusters), clusters.labels
        host, source = sorted(_loosest_pair(links, clusters))
        labels = np.where(labels == source, host, labels - (labels > source))
        changed = np.arange(count - 1) == host
    return rungs


def _loosest_pair(links: Links, clusters: Clusters) -> tuple[int, int]:
    """The loosest cluster and the one that it is tied to most. Islands go last, smallest first."""
    labels, volumes, inners = clusters
    count, cuts = len(volumes), volumes - inners
    looseness = (cuts + constants.SIZE_PENALTY / count) / volumes
    source = int(np.lexsort([looseness, cuts > 1e-9 * volumes])[-1])
    ties, near = np.zeros(count), np.empty(count + 1, np.int64)
    add_ties(links, np.flatnonzero(labels == source), labels, ties, near)
    ties[source] = -1
    return source, int(np.lexsort([-volumes, ties / volumes])[-1])
