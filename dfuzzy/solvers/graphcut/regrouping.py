"""Merge pieces into clusters, and move whole groups of them, along the links between pieces."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from dfuzzy._types import Array
from dfuzzy.kernels.graph import Graph
from dfuzzy.kernels.jit import jit
from dfuzzy.kernels.ward import absorb, ward_partner
from dfuzzy.solvers import constants
from dfuzzy.solvers.graphcut.objective import Penalties, all_terms, terms, total_cost

_MOST_SWEEPS = 20
_GAIN = 1 - 1e-6  # anything less may be rounding


class _Links(NamedTuple):
    """A symmetric CSR matrix as kernels take it, and each piece's volume."""

    starts: Array
    others: Array
    weights: Array
    volumes: Array

    @classmethod
    def of(cls, links: Graph | Array) -> "_Links":
        matrix = scipy.sparse.csr_array(links, dtype=np.float64)
        starts, others = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
        return cls(starts, others, matrix.data, matrix.sum(axis=1))


class _Clusters(NamedTuple):
    """Each piece's cluster, and each cluster's weight in all and inside it."""

    labels: Array
    volumes: Array
    inners: Array


def merge_pieces(
    links: Graph | Array, means: Array, sizes: Array, target: int, penalty: float
) -> Array:
    """Merge until `target` pieces remain, and return the piece that each has become part of."""
    groups = means.copy(), sizes.astype(np.float64)
    return _merge(_Links.of(links), *groups, target, float(penalty), False)[0]


def descend(links: Graph | Array, labels: Array, penalties: Penalties) -> Array:
    """Improve the pieces' `labels` by moving branches to other clusters while that pays."""
    return _settled(_Links.of(links), labels, penalties)[0].labels.astype(np.int32)


def regroup(links: Graph | Array, labels: Array, penalties: Penalties) -> Array:
    """Improve the pieces' `labels`, given the `Objective.links` between the pieces.

    First they `descend`. Then each large cluster in turn is split, two clusters merge, branches
    move again around them, and the result is kept if it costs less.
    """
    edges = _Links.of(links)
    clusters, cost = _settled(edges, labels, penalties)
    for _ in range(constants.SPLIT_ROUNDS if penalties.n_clusters > 1 else 0):
        before = cost
        for cluster in np.argsort(-clusters.volumes, kind="stable")[: constants.MOST_SPLITS]:
            if len(part := _loosest_part(edges, np.flatnonzero(clusters.labels == cluster))):
                trial, changed = _split_and_merge(edges, clusters.labels, part, penalties)
                trial_cost = _descend(edges, trial, changed, penalties)
                if trial_cost < _GAIN * cost:
                    clusters, cost = trial, trial_cost
        if cost == before:
            break
        clusters, cost = _settled(edges, clusters.labels, penalties)
    return clusters.labels.astype(np.int32)


def _settled(links: _Links, labels: Array, penalties: Penalties) -> tuple[_Clusters, float]:
    """The clusters after moves from all of them, and their cost."""
    clusters = _clusters(links, labels.astype(np.int64), penalties.n_clusters)
    return clusters, _descend(links, clusters, np.ones(penalties.n_clusters, bool), penalties)


@jit
def _merge(
    links: _Links, means: Array, sizes: Array, target: int, penalty: float, small_first: bool
) -> tuple[Array, Array, Array]:
    """The loosest piece joins the one that it is tied to most, or by Ward's rule if there is none.

    Looseness is the weight that leaves a piece, plus `penalty`, over its volume. Returns each
    piece's owner, the two branches of each join, and the weight inside each branch. The pieces are
    the first branches, and the joins follow.
    """
    count, volumes = len(sizes), links.volumes.copy()
    owners, branches, looseness = np.arange(count), np.arange(count), np.empty(count)
    joins = np.empty((count - target, 2), np.int64)
    inners = _clusters(links, owners, 2 * count - target).inners
    ties = np.empty(count)

    def judge(piece: int) -> None:
        looseness[piece] = (volumes[piece] - inners[branches[piece]] + penalty) / volumes[piece]
        if small_first:
            looseness[piece] /= np.sqrt(volumes[piece])

    for piece in range(count):
        judge(piece)
    for join in range(count - target):
        source, host, strongest = int(np.argmax(looseness)), -1, 0.0
        ties[:] = 0
        _add_ties(links, owners, source, ties)
        for other in range(count):
            if ties[other] > strongest * volumes[other] and other != source:
                host, strongest = other, ties[other] / volumes[other]
        if host < 0:
            host = ward_partner(means, sizes, owners, source)[0]
        volumes[host] += volumes[source]
        absorb(means, sizes, owners, source, host)
        joins[join, 0], joins[join, 1] = branches[source], branches[host]
        inners[count + join] = inners[branches[source]] + inners[branches[host]] + 2 * ties[host]
        branches[host], looseness[source] = count + join, -np.inf
        judge(host)
    return owners, joins, inners


@jit
def _tree(links: _Links) -> tuple[Array, Array]:
    """Merge all pieces, the small ones first. Returns the joins, and the weight in each branch."""
    nowhere = np.empty((len(links.volumes), 0))
    plain: Any = np.int64(1), 0.0, np.bool_(True)  # literals would compile the merging once more
    return _merge(links, nowhere, links.volumes.copy(), *plain)[1:]


def _loosest_part(links: _Links, members: Array) -> Array:
    """The pieces of the sizeable branch that is tied least to the rest of its cluster."""
    inside = _among(links, members)
    joins, inners = _tree(inside)
    rows = np.repeat(np.arange(len(members)), np.diff(inside.starts))
    sums = np.zeros((len(inners), 2))
    sums[: len(members)].T[:] = inside.volumes, np.bincount(rows, inside.weights, len(members))
    sizes, ties = _sum_branches(joins, sums).T
    smaller = np.minimum(sizes, sizes[-1] - sizes)
    (sizeable,) = np.nonzero(smaller >= constants.LEAST_SPLIT * sizes[-1])
    if not len(sizeable):
        return members[:0]
    branch = sizeable[np.argmin((ties - inners)[sizeable] / smaller[sizeable])]
    part: Array = members[_leaves(joins, branch)]
    return part


def _split_and_merge(
    links: _Links, labels: Array, part: Array, penalties: Penalties
) -> tuple[_Clusters, Array]:
    """Make `part` a cluster, and merge the two whose union then costs least.

    Also marks the clusters to move from: those that have changed, and the few tied most to them.
    """
    split, parent, new = labels.copy(), int(labels[part[0]]), penalties.n_clusters
    split[part] = new
    host, source = _cheapest_merger(links, _clusters(links, split, new + 1), parent, penalties)
    changed, ties = np.zeros(new + 1, bool), np.zeros(new + 1)
    changed[[parent, new, host, source]] = True
    for cluster in np.flatnonzero(changed).tolist():
        _add_ties(links, split, cluster, ties)
    changed[np.argsort(-ties, kind="stable")[: constants.MOST_SPLITS]] = True
    split[split == source] = host
    split[split == new] = source
    return _clusters(links, split, new), changed[:new]


@jit
def _cheapest_merger(
    links: _Links, clusters: _Clusters, parent: int, penalties: Penalties
) -> tuple[int, int]:
    """The best two clusters to merge, other than the last and its `parent`. The lower is first."""
    labels, volumes, inners = clusters
    now, cuts, imbalance = all_terms(volumes, inners, penalties)
    best, least, ties = (0, 0), np.inf, np.empty(len(volumes))
    smallest = np.argmin(volumes)
    for high in range(len(volumes)):
        ties[:] = 0
        _add_ties(links, labels, high, ties)
        for low in range(high):
            # A union without a link mends no cut, and can at best even out the sizes.
            if ties[low] > 0 or low == smallest or high == smallest:
                inner = inners[low] + inners[high] + 2 * ties[low]
                union = terms(volumes[low] + volumes[high], inner, penalties)
                cost = total_cost(
                    cuts + union[0] - now[low, 0] - now[high, 0],
                    imbalance + union[1] - now[low, 1] - now[high, 1],
                    penalties,
                )
                if cost < least and (low, high) != (parent, len(volumes) - 1):
                    best, least = (low, high), cost
    return best


@jit
def _descend(links: _Links, clusters: _Clusters, changed: Array, penalties: Penalties) -> float:
    """Move the best branch of each `changed` cluster, in place, until none pays. Gives the cost."""
    labels, volumes, inners = clusters
    count = penalties.n_clusters
    now, cuts, imbalance = all_terms(volumes, inners, penalties)
    cost = total_cost(cuts, imbalance, penalties)
    for visit in range(_MOST_SWEEPS * count):
        home = visit % count
        if not changed[home]:
            continue
        changed[home] = False
        members = np.flatnonzero(labels == home)
        joins, own = _tree(_among(links, members))
        near, reach = _reach(links, members, labels, home, count)
        _sum_branches(joins, reach)

        best, host, least = -1, -1, _GAIN * cost
        kept = joined = 0.0
        for branch in range(len(reach) - 1):
            size, left = reach[branch, -1], inners[home] - 2 * reach[branch, 0] + own[branch]
            rest = terms(volumes[home] - size, left, penalties)
            for place in range(1, len(near)):
                if reach[branch, place] > 0:
                    other = near[place]
                    inner = inners[other] + 2 * reach[branch, place] + own[branch]
                    grown = terms(volumes[other] + size, inner, penalties)
                    trial = total_cost(
                        cuts + rest[0] + grown[0] - now[home, 0] - now[other, 0],
                        imbalance + rest[1] + grown[1] - now[home, 1] - now[other, 1],
                        penalties,
                    )
                    if trial < least:
                        best, host, least, kept, joined = branch, other, trial, left, inner
        if best < 0:
            continue

        for place, is_leaf in enumerate(_leaves(joins, best)):
            if is_leaf:
                labels[members[place]] = host
        volumes[home] -= reach[best, -1]
        volumes[host] += reach[best, -1]
        inners[home], inners[host], cost = kept, joined, least
        changed[home] = changed[host] = True
        now, cuts, imbalance = all_terms(volumes, inners, penalties)
    return cost


@jit
def _reach(
    links: _Links, members: Array, labels: Array, home: int, count: int
) -> tuple[Array, Array]:
    """The clusters that `members` touch, `home` first, and each one's weight to those and in all.

    There are rows to spare for the joins of the members' tree.
    """
    places, near, n_near = np.full(count, -1), np.empty(count, np.int64), 1
    places[home], near[0] = 0, home
    for piece in members:
        for edge in range(links.starts[piece], links.starts[piece + 1]):
            other = labels[links.others[edge]]
            if places[other] < 0:
                places[other], near[n_near] = n_near, other
                n_near += 1
    reach = np.zeros((2 * len(members) - 1, n_near + 1))
    for row, piece in enumerate(members):
        reach[row, n_near] = links.volumes[piece]
        for edge in range(links.starts[piece], links.starts[piece + 1]):
            reach[row, places[labels[links.others[edge]]]] += links.weights[edge]
    return near[:n_near], reach


@jit
def _among(links: _Links, members: Array) -> _Links:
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
    return _Links(starts, others[:size], weights[:size], volumes)


@jit
def _add_ties(links: _Links, labels: Array, group: int, ties: Array) -> None:
    """Add to `ties` the weight from the pieces of `group` to each group."""
    for piece in range(len(labels)):
        if labels[piece] == group:
            for edge in range(links.starts[piece], links.starts[piece + 1]):
                ties[labels[links.others[edge]]] += links.weights[edge]


@jit
def _clusters(links: _Links, labels: Array, count: int) -> _Clusters:
    volumes, inners = np.zeros(count), np.zeros(count)
    for piece, home in enumerate(labels):
        inner = 0.0
        for edge in range(links.starts[piece], links.starts[piece + 1]):
            inner += links.weights[edge] * (labels[links.others[edge]] == home)
        volumes[home] += links.volumes[piece]
        inners[home] += inner
    return _Clusters(labels, volumes, inners)


@jit
def _sum_branches(joins: Array, sums: Array) -> Array:
    """Fill the rows of `sums` after those of the pieces with the sum over each join's pieces."""
    for join in range(len(joins)):
        total, left, right = sums[len(joins) + 1 + join], sums[joins[join, 0]], sums[joins[join, 1]]
        for column in range(len(total)):
            total[column] = left[column] + right[column]
    return sums


@jit
def _leaves(joins: Array, branch: int) -> Array:
    """Whether each piece is in `branch`."""
    count = len(joins) + 1
    inside = np.zeros(2 * count - 1, np.bool_)
    inside[branch] = True
    for join in range(branch - count, -1, -1):
        if inside[count + join]:
            inside[joins[join, 0]] = inside[joins[join, 1]] = True
    return inside[:count]
