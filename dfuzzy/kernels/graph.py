"""The neighbour graph, and the weights within and between groups of its rows."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse

from dfuzzy._types import Array
from dfuzzy.kernels.jit import jit
from dfuzzy.kernels.numbers import tiles

Graph: TypeAlias = Any
"""A SciPy CSR array of edge weights."""

# Keeps a far outlier tied to its neighbours, where its weights would underflow to zero.
LARGEST_EXPONENT = 30.0


class Edges(NamedTuple):
    """A `neighbor_graph`, and each row's mean distance to its neighbours."""

    graph: Graph
    scales: Array

    @classmethod
    def of(cls, distances: Array, neighbors: Array) -> "Edges":
        return cls(neighbor_graph(distances, neighbors), distances.mean(axis=1))


def local_weights(distances: Array, scales: Array, neighbor_scales: Array) -> Array:
    """The weights ``exp(-d**2 / (s_i * s_j))``, which have no units."""
    tiny = np.finfo(distances.dtype).tiny ** 0.25
    weights: Array = distances / np.maximum(neighbor_scales, tiny)
    weights *= distances / np.maximum(scales, tiny)[:, None]
    np.exp(-np.minimum(weights, LARGEST_EXPONENT, out=weights), out=weights)
    return weights


def directed_graph(weights: Array, neighbors: Array, n_columns: int | None = None) -> Graph:
    """The graph with an edge from each row to each of its neighbours."""
    n, k = neighbors.shape
    starts = np.arange(0, n * k + 1, k, dtype=np.int32 if n * k < 2**31 else np.int64)
    edges = (weights.ravel(), neighbors.astype(starts.dtype).ravel(), starts)
    return scipy.sparse.csr_array(edges, shape=(n, n_columns or n))


def neighbor_graph(distances: Array, neighbors: Array) -> Graph:
    """The symmetric graph whose weights are scaled by each row's mean neighbour distance."""
    scales = distances.mean(axis=1)
    weights = np.empty(distances.shape, np.float32)
    for tile in tiles(*distances.shape):
        weights[tile] = local_weights(distances[tile], scales[tile], scales.take(neighbors[tile]))
    directed = directed_graph(weights, neighbors)
    # Else SciPy would sort the sum in place on some later use, on one worker and not on another.
    directed.sort_indices()
    return (directed + directed.T).tocsr()


def renumber(labels: Array) -> tuple[Array, int]:
    """Number the labels in use from 0, in their order, and count them."""
    numbers = np.cumsum(np.bincount(labels) > 0, dtype=np.int32) - 1
    return numbers[labels], int(numbers[-1]) + 1


def links_between(graph: Graph, labels: Array, count: int, factors: Array | None = None) -> Array:
    """The sum of the weights between each two groups, each times the `factors` of its two rows."""
    links = np.zeros((count, count))
    factors = np.ones(len(labels), np.float32) if factors is None else factors.astype(np.float32)
    edges = graph.indptr, graph.indices, graph.data
    _add_links(*edges, labels.astype(np.int32, copy=False), factors, links)
    return links


@jit
def _add_links(
    starts: Array, neighbors: Array, weights: Array, labels: Array, factors: Array, links: Array
) -> None:
    for row in range(len(labels)):
        group, factor, inner = labels[row], float(factors[row]), 0.0
        for edge in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            neighbor = np.uint64(neighbors[edge])
            weight = factor * factors[neighbor] * weights[edge]
            if labels[neighbor] == group:
                inner += weight
            else:
                links[group, labels[neighbor]] += weight
        links[group, group] += inner
