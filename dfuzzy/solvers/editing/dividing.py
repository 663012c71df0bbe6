"""The edits that need the graph: splits, and labelled examples."""

from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.sparse import eye_array

from dfuzzy._types import Array
from dfuzzy.blocks import broadcast
from dfuzzy.errors import InputError
from dfuzzy.kernels.cells import one_cell
from dfuzzy.kernels.graph import Graph, neighbor_graph
from dfuzzy.kernels.kmeans import squared_norms
from dfuzzy.kernels.memberships import GraphModel, TopMemberships, soften, top_memberships
from dfuzzy.solvers import constants
from dfuzzy.solvers.editing.edit import Edit
from dfuzzy.solvers.editing.regroup import Part, regroup
from dfuzzy.solvers.editing.spreading import Examples, label_shares
from dfuzzy.solvers.graphcut.nodes import Nodes
from dfuzzy.solvers.graphcut.objective import Objective
from dfuzzy.solvers.graphcut.search import search_partition
from dfuzzy.solvers.sample_graph import SampleGraph

_STARTS = 3


class Division(NamedTuple):
    """The names of a cluster's parts, and the shares of them that each of its positions has."""

    names: list[str]
    shares: Array


class Labelled(NamedTuple):
    """Examples: their row numbers, reduced rows, positions or -1, and clusters before any edit."""

    numbers: Array
    table: Array
    positions: Array
    clusters: Array


class Editor:
    """Makes edits in turn, and follows the cluster of each position of the `graph` through them."""

    def __init__(self, graph: SampleGraph, labels: Array, names: list[str], n_neighbors: int):
        self.graph, self.labels, self.names = graph, labels, names
        self.edits: list[Edit] = []
        self._repeats = np.bincount(graph.positions)
        self._n_neighbors, self._nodes, self._first_labels = n_neighbors, graph.nodes, labels

    @cached_property
    def _table(self) -> Array:
        return self.graph.node_table()

    @cached_property
    def _distances(self) -> Array:
        return self.graph.distances()

    @cached_property
    def _edges(self) -> Graph:
        return neighbor_graph(self._distances, self.graph.neighbors)

    @cached_property
    def _near_edges(self) -> Graph:
        """Along many edges, as texts have, labels would blur. Only a line needs them all."""
        most = constants.NEIGHBORS
        if self.graph.neighbors.shape[1] <= most or self._table.shape[1] == 1:
            return self._edges
        return neighbor_graph(self._distances[:, :most], self.graph.neighbors[:, :most])

    def split_and_merge(self, split: list[int], merge: list[list[int]]) -> None:
        """Halve some clusters, and join others. The larger half keeps the name."""
        self._regroup({cluster: self._halves(cluster) for cluster in split}, merge)

    def follow(self, given: Labelled, new_labels: list[str]) -> None:
        """Name or divide each cluster that holds one of the first examples, which are new.

        The others have been followed before, and go by the name of their cluster.
        """
        positions, n_new = self._stand_ins(given), len(new_labels)
        labels = new_labels + [self.names[cluster] for cluster in self.labels[positions[n_new:]]]
        firsts: dict[int, int] = {}
        for at, position in enumerate(positions.tolist()):
            other = firsts.setdefault(position, at)
            if at < n_new and labels[other] != labels[at]:
                rows = given.numbers[[other, at]]
                raise InputError(f"rows {rows[0]} and {rows[1]} are the same, but not their labels")
        kept = [at for at in firsts.values() if labels[at]]
        sources, mixed = {int(positions[at]): labels[at] for at in kept}, []
        for cluster in np.unique(self.labels[positions[:n_new]]).tolist():
            own = {label for at, label in sources.items() if self.labels[at] == cluster}
            # If no new example bears its name, that speaks for all rows but a dissenter's nearest.
            is_here = self.labels[positions[:n_new]] == cluster
            if (name := self.names[cluster]) and name not in compress(new_labels, is_here):
                others = np.setdiff1d(np.flatnonzero(self.labels == cluster), positions)
                sources |= dict.fromkeys(others[:: constants.CLUSTER_ROWS].tolist(), name)
                own |= {name} if len(others) else set()
            if len(own) == 1:
                self.names[cluster] = own.pop()
            else:
                mixed.append(cluster)
        self._regroup(self._by_labels(mixed, sources) if mixed else {}, [])
        targets = np.array([self.names.index(labels[at]) for at in kept], np.int32)
        self.edits[-1] = self.edits[-1]._replace(
            examples=given.table[kept], example_clusters=targets
        )

    def _by_labels(self, mixed: list[int], sources: dict[int, str]) -> dict[int, Division]:
        """Divide the `mixed` clusters among the labels that some positions have."""
        positions = np.array([*sources])
        kinds, numbers = np.unique_inverse(np.array([*sources.values()], object))
        examples = Examples(self._nodes[positions], self.labels[positions], numbers)
        members = {cluster: np.flatnonzero(self.labels == cluster) for cluster in mixed}
        nodes = {cluster: self._nodes[own] for cluster, own in members.items()}
        found, divisions = label_shares(self._table, self._near_edges, examples, nodes), {}
        for cluster, (present, shares) in found.items():
            is_own = examples.clusters == cluster
            shares[members[cluster].searchsorted(positions[is_own])] = (
                present == numbers[is_own, None]
            )
            divisions[cluster] = Division(kinds[present].tolist(), shares)
        return divisions

    def _stand_ins(self, given: Labelled) -> Array:
        """Each example's position. One beyond the graph takes the nearest that is free."""
        positions, table = given.positions.copy(), self.graph.cells.table
        for at in np.flatnonzero(positions < 0):
            own = np.flatnonzero(self._first_labels == given.clusters[at])
            own = np.setdiff1d(own, positions)
            if not len(own):
                raise InputError("there are more examples than the graph holds of their cluster")
            positions[at] = own[squared_norms(table[own] - given.table[at]).argmin()]
        return positions

    def _halves(self, cluster: int) -> Division:
        nodes, places = np.unique_inverse(self._nodes[self.labels == cluster])
        if len(nodes) < 2:
            raise InputError(f"cluster {cluster} cannot be split, as its samples are all alike")
        # A loop keeps a node that has no neighbour in the cluster from having no weight at all.
        graph = self._edges[nodes][:, nodes] + 1e-6 * eye_array(len(nodes), dtype=np.float32)
        objective, each = (
            Objective.of(graph, self._distances[nodes].mean(axis=1), 2),
            np.arange(len(nodes)),
        )
        cells = broadcast(one_cell(self._table[nodes]), "split-rows")
        held = broadcast(Nodes(objective, np.ones_like(each), each, each), "split-graph")
        halves = search_partition(cells, held, [], _STARTS, cluster).value.labels
        shares = soften(graph, halves, 2).dense(2, np.float32)[places]
        sizes = np.bincount(shares.argmax(axis=1), self._repeats[self.labels == cluster], 2)
        larger_first = np.argsort(-sizes, kind="stable")
        return Division([self.names[cluster], ""], shares[:, larger_first])

    def _regroup(self, divisions: dict[int, Division], merge: list[list[int]]) -> None:
        parts, firsts, tops = list[Part](), [], {}
        for cluster, name in enumerate(self.names):
            firsts.append(len(parts))
            if cluster not in divisions:
                parts.append(Part(cluster, 1, name))
                continue
            names, shares = divisions[cluster]
            sizes = np.bincount(shares.argmax(axis=1), self._repeats[self.labels == cluster])
            used = np.flatnonzero(sizes)
            tops[cluster] = top_memberships(shares[:, used])
            parts += [Part(cluster, sizes[at], names[at]) for at in used]
        targets, shares, self.names = regroup(parts, merge)

        shape = len(self.labels), max((top.values.shape[1] for top in tops.values()), default=1)
        after = TopMemberships(np.zeros(shape, np.int32), np.zeros(shape, np.float32))
        after.clusters[:, 0], after.values[:, 0] = targets[firsts][self.labels], 1
        for cluster, (clusters, values) in tops.items():
            own = self.labels == cluster, slice(values.shape[1])
            after.clusters[own], after.values[own] = targets[firsts[cluster] + clusters], values
        model = GraphModel(*self.graph[:2], after, self._n_neighbors, len(self.names))
        self.edits.append(Edit(shares, model if divisions else None))
        self.labels = after.clusters[:, 0]
