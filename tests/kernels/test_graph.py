import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from dfuzzy.kernels.graph import links_between, neighbor_graph
from dfuzzy.kernels.kmeans import doubling_seeds, lloyd, plus_plus_seeds
from dfuzzy.kernels.memberships import one_hot, soften, spread, strongest_labels
from dfuzzy.kernels.nearest import exact_neighbors
from dfuzzy.kernels.ward import ward_merge
from dfuzzy.solvers.graphcut.merging import merge_pieces
from dfuzzy.solvers.reduce.distinct import row_hashes
from dfuzzy.solvers.spectral.partition import conductances

seeds = st.integers(0, 10**6)


def random_graph(rng, n=150, k=5):
    """A neighbour graph, and the same graph written out from its definition."""
    table = rng.normal(size=(n, 3))
    distances = cdist(table, table) + np.diag(np.full(n, np.inf))
    neighbors = np.argsort(distances, axis=1)[:, :k]
    nearest = np.take_along_axis(distances, neighbors, axis=1)
    scales, dense = nearest.mean(axis=1), np.zeros((n, n))
    for row in range(n):
        for other in neighbors[row]:
            dense[row, other] = np.exp(-(distances[row, other] ** 2) / scales[row] / scales[other])
    return neighbor_graph(nearest, neighbors), dense + dense.T


@given(seeds, st.integers(1, 8))
def test_the_graph_and_its_cuts_match_dense_matrices(seed, count):
    rng = np.random.default_rng(seed)
    graph, dense = random_graph(rng)
    labels = rng.permutation(150) % count
    links = np.eye(count)[labels].T @ dense @ np.eye(count)[labels]
    assert graph.has_canonical_format  # or SciPy would reorder a shared graph in place
    np.testing.assert_allclose(graph.toarray(), dense, rtol=1e-6)
    np.testing.assert_allclose(links_between(graph, labels, count), links, rtol=1e-6)
    expected = (links.sum(axis=1) - np.diag(links)) / links.sum(axis=1)
    np.testing.assert_allclose(conductances(graph, labels, count), expected, rtol=1e-5)


@given(seeds, st.integers(1, 8))
def test_spreading_is_a_step_of_the_random_walk(seed, count):
    rng = np.random.default_rng(seed)
    graph, dense = random_graph(rng)
    labels, walk = rng.integers(count, size=150), dense / dense.sum(axis=1, keepdims=True)
    top = spread(graph, spread(graph, one_hot(labels), count), count)
    expected = walk @ walk @ np.eye(count)[labels]
    np.testing.assert_allclose(top.dense(count, float), expected, atol=1e-6)


@given(seeds, st.integers(1, 5))
def test_softening_is_two_steps_of_the_walk_and_no_wider_than_it_reaches(seed, count):
    graph, dense = random_graph(np.random.default_rng(seed), n=400, k=4)
    labels = np.argsort(np.argsort(np.random.default_rng(seed).normal(size=(400, 3))[:, 0]))
    labels, walk = labels * count // 400, dense / dense.sum(axis=1, keepdims=True)
    top, expected = soften(graph, labels, count), walk @ walk @ np.eye(count)[labels]
    np.testing.assert_allclose(top.dense(count, float), expected, atol=1e-6)
    assert top.values.shape[1] == np.count_nonzero(expected, axis=1).max()


def test_softening_spares_a_cluster_that_it_would_dissolve():
    graph, _ = random_graph(np.random.default_rng(0))
    labels = (np.arange(150) == 7).astype(int)
    np.testing.assert_array_equal(soften(graph, labels, 2).dense(2, float), np.eye(2)[labels])


@pytest.mark.parametrize(("count", "steps"), [(3, 3), (16, 2), (40, 3), (70, 1)])
def test_the_strongest_label_is_the_largest_after_the_walk(count, steps):
    rng = np.random.default_rng(count)
    graph, dense = random_graph(rng)
    labels, strengths = rng.permutation(150).astype("int32") % count, rng.uniform(1, 2, count)
    walk = np.linalg.matrix_power(dense / dense.sum(axis=1, keepdims=True), steps)
    expected = (walk @ np.diag(strengths)[labels]).argmax(axis=1)
    np.testing.assert_array_equal(strongest_labels(graph, labels, strengths, steps), expected)


@given(seeds, st.integers(2, 3))
def test_rows_far_from_a_border_count_as_in_the_whole_walk(seed, steps):
    rng = np.random.default_rng(seed)
    table = np.sort(rng.random(200))[:, None]
    nearest = exact_neighbors(table, 4)
    graph = neighbor_graph(np.sqrt(nearest.squares), nearest.numbers)
    labels, strengths = np.arange(200) // 50, np.array([1, 300, 1, 30.0])
    walk = np.linalg.matrix_power(graph.toarray() / graph.sum(axis=1)[:, None], steps)
    expected = (walk @ np.diag(strengths)[labels]).argmax(axis=1)
    np.testing.assert_array_equal(strongest_labels(graph, labels, strengths, steps), expected)


@given(seeds, st.sampled_from([0.0, 3.0]))
def test_merging_matches_a_plain_loop(seed, penalty):
    links = np.random.default_rng(seed).random((12, 12)) ** 4
    links += links.T
    groups = [[piece] for piece in range(12)]

    def weight(left, right=range(12)):
        return links[np.ix_(left, right)].sum()

    while len(groups) > 3:
        source = max(groups, key=lambda g: (weight(g) - weight(g, g) + penalty) / weight(g))
        groups.remove(source)
        max(groups, key=lambda g: weight(source, g) / weight(g)).extend(source)
    owners = merge_pieces(links, np.zeros((12, 1)), np.ones(12), 3, penalty)
    found = [np.flatnonzero(owners == owner).tolist() for owner in set(owners)]
    assert sorted(found) == sorted(map(sorted, groups))


@given(seeds, st.integers(2, 9))
def test_ward_merging_matches_scipy(seed, count):
    points = np.random.default_rng(seed).normal(size=(40, 2))
    expected = fcluster(linkage(points, "ward"), count, "maxclust")
    assert adjusted_rand_score(expected, ward_merge(points, np.arange(40), count)) == 1


def test_lloyd_matches_scikit_learn():
    table = np.random.default_rng(0).normal(size=(500, 4))
    peer = KMeans(6, init=table[:6], n_init=1, tol=0).fit(table)
    found = lloyd(table, table[:6], 300)
    np.testing.assert_array_equal(found.labels, peer.labels_)
    assert found.inertia == pytest.approx(peer.inertia_)


@given(seeds)
def test_seeds_are_distinct_while_distinct_rows_last(seed):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(5, 30)).astype("float32")[np.r_[1:5, [0] * 200]]
    assert len(np.unique(table[plus_plus_seeds(table, 5, rng)], axis=0)) == 5


@given(seeds, st.integers(1, 40))
def test_greedy_seeding_matches_a_plain_loop(seed, count):
    table = np.random.default_rng(seed).normal(size=(400, 3))
    squares, rng = cdist(table, table, "sqeuclidean"), np.random.default_rng(seed)
    found = plus_plus_seeds(table, count, np.random.default_rng(seed))
    assert found[0] == rng.integers(400)
    for step in range(1, count):
        nearest = squares[found[:step]].min(axis=0)
        drawn = rng.choice(400, 2 + int(np.log(count)), p=nearest / nearest.sum())
        left = np.minimum(nearest, squares).sum(axis=1)
        assert found[step] in drawn
        assert left[found[step]] == pytest.approx(left[drawn].min())


@given(seeds, st.integers(1, 60))
def test_doubling_draws_no_row_twice_even_among_copies(seed, count):
    rng = np.random.default_rng(seed)
    found = doubling_seeds(rng.integers(2, size=(60, 3)).astype("float32"), count, rng)
    assert len(found) == len(set(found)) == count


def test_doubling_draws_by_the_squared_distance():
    table, rng = np.array([[0.0], [1.0], [3.0]]), np.random.default_rng(0)
    pairs = np.array([doubling_seeds(table, 2, rng) for _ in range(3000)])
    squares = cdist(table, table, "sqeuclidean")
    shares = np.bincount(pairs @ [3, 1], minlength=9).reshape(3, 3) / 3000
    np.testing.assert_allclose(shares, squares / squares.sum(axis=1)[:, None] / 3, atol=0.03)


def test_doubling_reaches_small_far_groups():
    rng, groups = np.random.default_rng(0), np.r_[[0] * 1000, np.repeat(np.arange(1, 11), 3)]
    table = 100 * np.eye(11)[groups] + rng.normal(size=(len(groups), 11))
    assert set(groups[doubling_seeds(table, 128, rng)]) == set(range(11))


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_rows_hash_alike_only_if_they_are_equal(dtype):
    rows = np.random.default_rng(0).integers(2, size=(5000, 11)).astype(dtype)
    groups = np.unique(rows, axis=0, return_inverse=True)[1]
    assert adjusted_rand_score(groups, np.unique(row_hashes(rows), return_inverse=True)[1]) == 1
