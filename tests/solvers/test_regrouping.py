"""The graph method's cost, and the search that lowers it."""

from itertools import combinations

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_blobs

from dfuzzy.blocks import broadcast
from dfuzzy.metrics import accuracy
from dfuzzy.neighbors.linking import Linker
from dfuzzy.solvers.graphcut.links import Links, clusters_of
from dfuzzy.solvers.graphcut.objective import Objective, Penalties, partition_cost
from dfuzzy.solvers.graphcut.pieces import common_pieces
from dfuzzy.solvers.graphcut.regrouping import _cheapest_merger, _settled, regroup
from dfuzzy.solvers.graphcut.search import search_partition
from tests.kernels.test_graph import random_graph

seeds = st.integers(0, 10**6)


def cost_of(links, labels, penalties):
    members = np.eye(penalties.n_clusters)[labels]
    return partition_cost(members.T @ links @ members, penalties)


def planted(sizes, rng, between=0.01):
    """The links of pieces that fall into groups of these sizes, and each piece's group."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    inside = (groups[:, None] == groups) / np.array(sizes)[groups]
    links = rng.uniform(0.5, 1, inside.shape) * (inside + between / len(groups))
    return (links + links.T) / (2 * links.sum()), groups


@given(seeds, st.integers(2, 8))
def test_the_cost_matches_its_definition(seed, count):
    rng = np.random.default_rng(seed)
    (graph, dense), scales = random_graph(rng), rng.uniform(1, 3, 150)
    labels = np.minimum(rng.permutation(150) % (count + 2), count - 1)
    densities = np.minimum(1, np.median(scales) / scales)
    edges = dense * np.outer(densities, densities) / dense.sum()
    cuts = np.array([edges[labels == k][:, labels != k].sum() for k in range(count)])
    shares = np.bincount(labels, dense.sum(axis=1)) / dense.sum()
    strays = (min(20, 0.1 * 150 / count) / 4 / 150 / shares) ** 3
    unevenness = -np.log(count * shares).sum()
    expected = (cuts / shares + strays).sum() * (1 + 1.5 * unevenness / (0.7 + unevenness))
    assert Objective.of(graph, scales, count).cost(labels) == pytest.approx(expected, rel=1e-5)


def random_problem(seed, count):
    """Links of which most are missing, labels, and penalties."""
    rng = np.random.default_rng(seed)
    links = rng.random((30, 30)) ** 5 * (rng.random((30, 30)) < 0.1) + 0.05 * np.eye(30)
    labels = rng.permutation(30) % count
    return (links + links.T) / (2 * links.sum()), labels, Penalties(count, 1e-3, 0.7)


def branches_of(links, members):
    """The pieces of each branch but the root of a cluster's tree."""
    groups = [[piece] for piece in members]
    branches = [group.copy() for group in groups]

    def weight(left, right=range(30)):
        return links[np.ix_(left, right)].sum()

    while len(groups) > 1:
        source = max(groups, key=lambda g: (weight(g) - weight(g, g)) / weight(g) ** 1.5)
        groups.remove(source)
        host = max(groups, key=lambda g: weight(source, g) / weight(g))
        host.extend(source)
        branches.append(host.copy())
    return branches[:-1]


@given(seeds, st.integers(2, 7))
def test_the_descent_matches_a_plain_loop(seed, count):
    links, start, penalties = random_problem(seed, count)
    faint = 1e-5 * np.random.default_rng(seed + 1).random((30, 30))  # so that nothing ties
    links = (links + faint + faint.T) / (1 + 2 * faint.sum())
    labels, changed = start, set(range(count))
    for home in 20 * list(range(count)):
        if home in changed:
            changed.remove(home)
            trials = [
                (np.where(np.isin(np.arange(30), branch), host, labels), host)
                for branch in branches_of(links, np.flatnonzero(labels == home))
                for host in set(range(count)) - {home}
            ]
            costs = [cost_of(links, trial, penalties) for trial, _ in trials]
            if costs and min(costs) < (1 - 1e-6) * cost_of(links, labels, penalties):
                labels, host = trials[np.argmin(costs)]
                changed |= {home, host}
    np.testing.assert_array_equal(
        _settled(Links.of(scipy.sparse.csr_array(links)), start, penalties)[0].labels, labels
    )


@given(seeds, st.integers(2, 12))
def test_the_cheapest_merger_is_of_linked_clusters_or_with_the_smallest(seed, count):
    links, labels, penalties = random_problem(seed, count + 1)
    penalties, members = penalties._replace(n_clusters=count), np.eye(count + 1)[labels]
    between = members.T @ links @ members

    def cost(pair):
        merged = np.unique_inverse(np.where(labels == pair[1], pair[0], labels))[1]
        return cost_of(links, merged, penalties)

    smallest, edges = between.sum(axis=1).argmin(), Links.of(links)
    pairs = set(combinations(range(count + 1), 2)) - {(0, count)}
    expected = min((pair for pair in pairs if between[pair] or smallest in pair), key=cost)
    assert _cheapest_merger(edges, clusters_of(edges, labels, count + 1), 0, penalties) == expected


@given(seeds, st.integers(1, 7))
def test_moves_keep_true_books_and_never_cost_more(seed, count):
    links, start, penalties = random_problem(seed, count)
    (labels, volumes, inners), cost = _settled(Links.of(links), start, penalties)
    members = np.eye(count)[labels]
    between = members.T @ links @ members
    np.testing.assert_allclose([volumes, inners], [between.sum(1), between.diagonal()], atol=1e-12)
    assert cost == pytest.approx(cost_of(links, labels, penalties), rel=1e-6)
    best = regroup(links, start, penalties)
    assert len(set(best)) == count
    assert cost_of(links, best, penalties) <= cost_of(links, labels, penalties)
    assert cost_of(links, labels, penalties) <= cost_of(links, start, penalties)


@pytest.mark.parametrize("sizes", [[10, 10, 10, 10], [40, 12, 4, 2]])
def test_a_split_group_and_two_joined_ones_are_put_right(sizes):
    links, groups = planted(sizes, np.random.default_rng(0))
    wrong = np.where(groups == 3, 2, groups)
    wrong[: sizes[0] // 2] = 3
    assert accuracy(groups, regroup(links, wrong, Penalties(4, 1e-4, 0.7))) == 1


def test_a_piece_without_any_link_does_not_disturb_the_others():
    links, groups = planted([10, 10, 10], np.random.default_rng(0))
    wrong = np.r_[groups[3:], groups[:3], 0]
    found = regroup(np.pad(links, (0, 1)), wrong, Penalties(3, 1e-4, 0.7))
    assert accuracy(groups, found[:-1]) == 1


def test_hundreds_of_blobs_are_found_by_the_search_alone():
    table, blobs = make_blobs(6000, 8, centers=200, cluster_std=1.2, random_state=0)
    sent = broadcast(table.astype("float32"), "table")
    linked = Linker(10, False, 0).link(sent, np.ones(6000, int), 200)
    cells, nodes = linked.cells, linked.nodes
    found = search_partition(cells, nodes, [], 2, 0).value
    assert accuracy(blobs[cells.value.order], found.labels) > 0.98


@given(seeds, st.sampled_from([8, 1000]))
def test_common_pieces_part_what_any_labelling_parts(seed, most):
    labelings = np.random.default_rng(seed).integers(4, size=(3, 200))
    pieces, count = common_pieces(list(labelings), most)
    assert count == len(set(pieces)) <= most
    assert len(set(zip(pieces, labelings[0], strict=True))) == count
    if most > 64:
        assert count == len(set(zip(*labelings, strict=True)))
