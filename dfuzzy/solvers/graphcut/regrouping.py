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
    """A symmetric CSR matrix of positive weights as kernels take it, and each piece's volume."""

    starts: Array
    others: Array
    weights: Array
    volumes: Array

    @classmethod
    def of(cls, links: Graph | Array) -> "_Links":
        matrix = scipy.sparse.csr_array(links, dtype=np.float64, copy=True)
        matrix.eliminate_zeros()
        starts, others = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
        return cls(starts, others, matrix.data, np.maximum(matrix.sum(axis=1), 1e-30))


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
    owners, branches, joins = (
        np.arange(count),
        np.arange(count),
        np.empty((count - target, 2), np.int64),
    )
    inners = _clusters(links, owners, 2 * count - target).inners
    ring, members = np.arange(count), np.empty(count, np.int64)  # the next piece of the same owner
    ties, near = np.zeros(count), np.empty(count + 1, np.int64)
    looseness, winners = np.full(count, -np.inf), np.zeros(2 * count, np.int64)

    def judge(piece: int) -> None:
        loose = (volumes[piece] - inners[branches[piece]] + penalty) / volumes[piece]
        _enter(winners, looseness, piece, loose / np.sqrt(volumes[piece]) if small_first else loose)

    for piece in range(count):
        judge(piece)
    for join in range(count - target):
        source, host, strongest = winners[1], -1, 0.0
        members[0], size = source, 1
        while ring[members[size - 1]] != source:
            members[size] = ring[members[size - 1]]
            size += 1
        touched = _add_ties(links, members[:size], owners, ties, near)
        for other in touched:
            if ties[other] > strongest * volumes[other] and other != source:
                host, strongest = other, ties[other] / volumes[other]
        if host < 0:
            host = ward_partner(means, sizes, owners, source)[0]
        joins[join, 0], joins[join, 1] = branches[source], branches[host]
        inners[count + join] = inners[branches[source]] + inners[branches[host]] + 2 * ties[host]
        for other in touched:
            ties[other] = 0
        for piece in members[:size]:
            owners[piece] = host
        ring[source], ring[host] = ring[host], ring[source]
        branches[host], volumes[host] = count + join, volumes[host] + volumes[source]
        absorb(means, sizes, source, host)
        _enter(winners, looseness, source, -np.inf)
        judge(host)
    return owners, joins, inners


@jit
def _enter(winners: Array, values: Array, place: int, value: float) -> None:
    """Set one of the `values` in a tournament tree, whose ``winners[1]`` is that of the largest."""
    node = len(values) + place
    values[place], winners[node] = value, place
    while node > 1:
        node //= 2
        left, right = winners[2 * node], winners[2 * node + 1]
        winners[node] = left if values[left] >= values[right] else right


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
    _add_ties(links, np.flatnonzero(changed[split]), split, ties, np.empty(new + 2, np.int64))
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
    best, least, smallest = (0, 0), np.inf, np.argmin(volumes)
    ties, near = np.zeros(len(volumes)), np.empty(len(volumes) + 1, np.int64)

    def cost_of(one: int, other: int) -> float:
        inner = inners[one] + inners[other] + 2 * ties[other]
        union = terms(volumes[one] + volumes[other], inner, penalties)
        return total_cost(
            cuts + union[0] - now[one, 0] - now[other, 0],
            imbalance + union[1] - now[one, 1] - now[other, 1],
            penalties,
        )

    for one in range(len(volumes)):
        touched = _add_ties(links, _members(labels, one), labels, ties, near)
        # A union without a link mends no cut, and can at best even out the sizes.
        others: Array = np.arange(len(volumes)) if one == smallest else touched
        for other in others:
            pair = min(one, other), max(one, other)
            is_new = other < one or (one == smallest and other != one)
            if is_new and pair != (parent, len(volumes) - 1):
                cost = cost_of(one, other)
                if cost < least:
                    best, least = pair, cost
        for other in touched:
            ties[other] = 0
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
        members = _members(labels, home)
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
def _add_ties(links: _Links, members: Array, labels: Array, ties: Array, near: Array) -> Array:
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
def _members(labels: Array, group: int) -> Array:
    members, size = np.empty(len(labels), np.int64), 0
    for piece in range(len(labels)):
        if labels[piece] == group:
            members[size] = piece
            size += 1
    return members[:size]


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
