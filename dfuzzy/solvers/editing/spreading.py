"""Divide the clusters whose labelled examples disagree.

Each label spreads along the graph as a random walk that restarts at its examples. A linear
discriminant of the result then adds what the walk cannot see: the shape of each class as a whole.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.sparse.csgraph import dijkstra
from scipy.special import softmax

from dfuzzy._types import Array
from dfuzzy.kernels.graph import Graph
from dfuzzy.kernels.kmeans import group_means
from dfuzzy.kernels.memberships import TopMemberships, spread

_RESTART = 0.1  # the chance at each step; twice its inverse is steps enough
_KEPT = 4  # labels at each node
_LINEAR_WEIGHT = 0.5  # under 1, so that it never overrules a walk that is sure
_RIDGE = 0.1  # of the mean variance
_SHAPING_ROWS = 10_000


class Examples(NamedTuple):
    """For each example its node, its cluster, and its label as a number from 0."""

    nodes: Array
    clusters: Array
    labels: Array

    def weights(self) -> Array:
        """A dissenter whose label rules elsewhere is likely a slip or a border case."""
        pairs = self.clusters.astype(np.int64) * (self.labels.max() + 1) + self.labels
        _, kinds, alike = np.unique(pairs, return_inverse=True, return_counts=True)
        shares, best = (
            alike[kinds] / np.bincount(self.clusters)[self.clusters],
            np.zeros(len(pairs)),
        )
        np.maximum.at(best, self.labels, shares)
        weights: Array = shares / best[self.labels]
        return weights


def label_shares(
    table: Array, graph: Graph, examples: Examples, members: dict[int, Array]
) -> dict[int, tuple[Array, Array]]:
    """For each cluster with these `members`, its examples' labels and the members' shares."""
    nodes = np.unique(np.concatenate(list(members.values())))
    inside = np.isin(examples.clusters, list(members))
    sources, labels = np.searchsorted(nodes, examples.nodes[inside]), examples.labels[inside]
    count, table = int(examples.labels.max()) + 1, table[nodes]
    graph = graph if len(nodes) == graph.shape[0] else graph[nodes][:, nodes]
    votes = _walk(graph, sources, labels, examples.weights()[inside], count)
    is_reached = votes.values[:, 0] > 0
    weights, offsets = _discriminant(table[is_reached], votes.clusters[is_reached, 0], count)

    found = {}
    for cluster, own in members.items():
        present, tallies = np.unique_counts(examples.labels[examples.clusters == cluster])
        near = votes.of_rows(at := np.searchsorted(nodes, own))
        walked = np.column_stack(
            [(near.values * (near.clusters == k)).sum(axis=1) for k in present]
        )
        walked = walked + 1e-30 * tallies  # an island without an example follows the majority
        walked /= walked.sum(axis=1, keepdims=True)
        linear = softmax(table[at] @ weights[present].T + offsets[present], axis=1)
        found[cluster] = present, (walked + _LINEAR_WEIGHT * linear) / (1 + _LINEAR_WEIGHT)
    return found


def _walk(
    graph: Graph, sources: Array, labels: Array, weights: Array, count: int
) -> TopMemberships:
    """How strongly each label reaches each node."""
    n_nodes, degrees = graph.shape[0], graph.sum(axis=1) + np.float32(1e-6)
    # A restart is an edge to one more node, which holds the label of the example there, or none.
    restarts = degrees * np.float32(_RESTART / (1 - _RESTART))
    plain = np.setdiff1d(np.arange(n_nodes), sources)
    ends = (
        np.append(sources, plain),
        np.append(np.arange(len(sources)), np.full(len(plain), len(sources))),
    )
    ties = csr_array((restarts[ends[0]], ends), (n_nodes, len(sources) + 1))
    walk = hstack([graph, ties], format="csr")
    shape = n_nodes + len(sources) + 1, min(_KEPT, count)
    state = TopMemberships(np.zeros(shape, np.int32), np.zeros(shape, np.float32))
    state.clusters[n_nodes:-1, 0] = labels
    state.values[n_nodes:-1, 0] = weights / np.maximum(degrees[sources], np.median(degrees) / 10)
    for _ in range(round(2 / _RESTART)):
        state.clusters[:n_nodes], state.values[:n_nodes] = spread(walk, state, count, _KEPT)
    votes = state.of_rows(np.arange(n_nodes))

    # In few dimensions a walk does not get far. Beyond it, the example fewest edges away counts.
    if (is_far := votes.values[:, 0] == 0).any():
        hops = dijkstra(
            graph, indices=sources, unweighted=True, min_only=True, return_predecessors=True
        )
        label_at, is_far = np.zeros(n_nodes, np.int32), is_far & (hops[2] >= 0)
        label_at[sources] = labels
        votes.clusters[is_far, 0], votes.values[is_far, 0] = label_at[hops[2][is_far]], 1
    return votes


def _discriminant(table: Array, labels: Array, count: int) -> tuple[Array, Array]:
    """Each label's log odds are ``weights @ row + offset``."""
    means, sizes = group_means(table, labels, count)
    some = slice(None, None, len(table) // _SHAPING_ROWS + 1)
    gaps = table[some] - means[labels[some]]
    covariance = gaps.T @ gaps / len(gaps)
    covariance += _RIDGE * (covariance.diagonal().mean() or 1) * np.eye(len(covariance))
    weights = np.linalg.solve(covariance, means.T).T
    return weights, np.log(sizes + 1e-9) - (weights * means).sum(axis=1) / 2
