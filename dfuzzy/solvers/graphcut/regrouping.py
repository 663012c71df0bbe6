"""Improve clusters by moving whole branches of their pieces, and by splitting and merging them."""

from collections.abc import Iterator

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels.graph import Graph
from dfuzzy.kernels.jit import jit
from dfuzzy.solvers import constants
from dfuzzy.solvers.graphcut.links import Clusters, Links, add_ties, among, clusters_of, members_of
from dfuzzy.solvers.graphcut.merging import halve, leaves_of, merge_tree, sum_branches
from dfuzzy.solvers.graphcut.objective import Penalties, all_terms, terms, total_cost

_GAIN = 1 - 1e-6  # anything less may be rounding


def regroup(links: Graph | Array, labels: Array, penalties: Penalties) -> Array:
    """Improve the pieces' `labels`, given the `Objective.links` between the pieces.

    Branches move to other clusters while that pays. Then each large cluster in turn is split, two
    clusters merge, branches move again around them, and the result is kept if it costs less.
    """
    edges = Links.of(links)
    clusters, cost = _settled(edges, labels, penalties)
    for _ in range(constants.ROUGH_ROUNDS if penalties.n_clusters > 1 else 0):
        before = cost
        for cluster in np.argsort(-clusters.volumes, kind="stable")[: constants.MOST_SPLITS]:
            if len(members := np.flatnonzero(clusters.labels == cluster)) > 1:
                for part in _parts(edges, members, clusters, penalties):
                    trial, changed = _split_and_merge(edges, clusters.labels, part, penalties)
                    trial_cost = move_branches(edges, trial, changed, penalties)
                    if trial_cost < _GAIN * cost:
                        clusters, cost = trial, trial_cost
                        break
        if cost == before:
            break
        clusters, cost = _settled(edges, clusters.labels, penalties)
    return clusters.labels.astype(np.int32)


def _parts(
    links: Links, members: Array, clusters: Clusters, penalties: Penalties
) -> Iterator[Array]:
    """The best half of a cluster; and a rare group in it, if another cluster is a mere part."""
    yield members[halve(links, members, constants.LEAST_SPLIT)[0]]
    least = 2 * penalties.least_volume / links.volumes[members].sum()
    cuts = 1 - clusters.inners / np.maximum(clusters.volumes, 1e-30)
    part, conductance = halve(links, members, min(least, constants.LEAST_SPLIT))
    if conductance < constants.NEGLIGIBLE_FRACTION * cuts.max():
        # Else an island would always win, and join two true clusters that barely touch.
        dearest = np.flatnonzero(clusters.labels == cuts.argmax())
        halving = halve(links, dearest, constants.LEAST_SPLIT)[1] if len(dearest) > 1 else 0
        if cuts.max() > constants.CLEAR_LEAK * halving:
            yield members[part]


def _settled(links: Links, labels: Array, penalties: Penalties) -> tuple[Clusters, float]:
    """The clusters after moves from all of them, and their cost."""
    clusters = clusters_of(links, labels.astype(np.int64), penalties.n_clusters)
    return clusters, move_branches(links, clusters, np.ones(penalties.n_clusters, bool), penalties)


def _split_and_merge(
    links: Links, labels: Array, part: Array, penalties: Penalties
) -> tuple[Clusters, Array]:
    """Make `part` a cluster, and merge the two whose union then costs least.

    Also marks the clusters to move from: those that have changed, and the few tied most to them.
    """
    split, parent, new = labels.copy(), int(labels[part[0]]), penalties.n_clusters
    split[part] = new
    host, source = _cheapest_merger(links, clusters_of(links, split, new + 1), parent, penalties)
    changed, ties = np.zeros(new + 1, bool), np.zeros(new + 1)
    changed[[parent, new, host, source]] = True
    add_ties(links, np.flatnonzero(changed[split]), split, ties, np.empty(new + 2, np.int64))
    changed[np.argsort(-ties, kind="stable")[: constants.MOST_SPLITS]] = True
    split[split == source] = host
    split[split == new] = source
    return clusters_of(links, split, new), changed[:new]


def _cheapest_merger(
    links: Links, clusters: Clusters, parent: int, penalties: Penalties
) -> tuple[int, int]:
    """The best two clusters to merge, other than the last and its `parent`. The lower is first."""
    order = np.argsort(clusters.labels.astype(np.uint16), kind="stable")  # in linear time
    starts = clusters.labels[order].searchsorted(np.arange(len(clusters.volumes) + 1))
    return _compare_mergers(links, clusters, order, starts, parent, penalties)


@jit
def _compare_mergers(
    links: Links, clusters: Clusters, order: Array, starts: Array, parent: int, penalties: Penalties
) -> tuple[int, int]:
    """`order` lists the pieces by cluster, and `starts` is where each cluster begins there."""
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
        touched = add_ties(links, order[starts[one] : starts[one + 1]], labels, ties, near)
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
def move_branches(links: Links, clusters: Clusters, changed: Array, penalties: Penalties) -> float:
    """Move the best branch of each `changed` cluster, in place, until none pays. Gives the cost."""
    labels, volumes, inners = clusters
    count = penalties.n_clusters
    now, cuts, imbalance = all_terms(volumes, inners, penalties)
    cost = total_cost(cuts, imbalance, penalties)
    for visit in range(constants.MOST_ROUNDS * count):
        home = visit % count
        if not changed[home]:
            continue
        changed[home] = False
        members = members_of(labels, home)
        joins, own = merge_tree(among(links, members))
        near, reach = _reach(links, members, labels, home, count)
        sum_branches(joins, reach)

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

        for place, is_leaf in enumerate(leaves_of(joins, best)):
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
    links: Links, members: Array, labels: Array, home: int, count: int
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
