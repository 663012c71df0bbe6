"""The sparse links between pieces, and their sums over groups of pieces."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from dfuzzy._types import Array
from dfuzzy.kernels.graph import Graph
from dfuzzy.kernels.jit import jit


class Links(NamedTuple):
    """A symmetric CSR matrix of positive weights as kernels take it, and each piece's volume."""

    starts: Array
    others: Array
    weights: Array
    volumes: Array

    @classmethod
    def of(cls, links: Graph | Array) -> "Links":
        matrix = scipy.sparse.csr_array(links, dtype=np.float64, copy=True)
        matrix.eliminate_zeros()
        starts, others = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
        return cls(starts, others, matrix.data, np.maximum(matrix.sum(axis=1), 1e-30))


class Clusters(NamedTuple):
    """Each piece's cluster, and each cluster's weight in all and inside it."""

    labels: Array
    volumes: Array
    inners: Array


@jit
def among(links: Links, members: Array) -> Links:
    """The links among `members`, which keep their whole volumes."""
    places, volumes, most = np.full(len(links.volumes), -1), np.empty(len(members)), 0
    for place, piece in enumerate(members):
        places[piece], volumes[place] = place, links.volumes[piece]
        most += len(links.others[links.starts[piece] : links.starts[piece + 1]])
    starts = np.zeros(len(members) + 1, np.uint32)
    others, weights, size = np.empty(most, np.uint32), np.empty(most), 0
    for place, piece in enumerate(members):
        for edge in range(links.starts[piece], links.starts[piece + 1]):
            others[size], weights[size] = places[links.others[edge]], links.weights[edge]
            size += places[links.others[edge]] >= 0
        starts[place + 1] = size
    return Links(starts, others[:size], weights[:size], volumes)


@jit
def add_ties(links: Links, members: Array, labels: Array, ties: Array, near: Array) -> Array:
    """Add the weights from `members` to each group to `ties`, which are zero. Returns the groups.

    They are listed in `near`, which has one place more than there are groups.
    """
    size = 0
    for piece in members:
        for edge in range(links.starts[piece], links.starts[piece + 1]):
            near[size] = group = labels[links.others[edge]]
            size += ties[group] == 0
            ties[group] += links.weights[edge]
    return near[:size]


@jit
def members_of(labels: Array, group: int) -> Array:
    members, size = np.empty(len(labels), np.int64), 0
    for piece in range(len(labels)):
        if labels[piece] == group:
            members[size] = piece
            size += 1
    return members[:size]


@jit
def clusters_of(links: Links, labels: Array, count: int) -> Clusters:
    volumes, inners = np.zeros(count), np.zeros(count)
    for piece, home in enumerate(labels):
        inner = 0.0
        for edge in range(links.starts[piece], links.starts[piece + 1]):
            inner += links.weights[edge] * (labels[links.others[edge]] == home)
        volumes[home] += links.volumes[piece]
        inners[home] += inner
    return Clusters(labels, volumes, inners)
