"""What the graph method tells a user who has no labels: the count, stability and nesting."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, is_monotonic, is_valid_linkage
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import roc_auc_score

from dfuzzy import FuzzyGraphClustering, InputError
from dfuzzy.metrics import accuracy, purity
from dfuzzy.solvers.graphcut.links import Links
from dfuzzy.solvers.graphcut.merging import halve
from dfuzzy.solvers.mixture.gaussians import Mixture
from dfuzzy.solvers.votes import VotedModel
from tests.helpers import blobs, labelled, nested_blobs


def fit(X, count="auto", **parameters):
    return FuzzyGraphClustering(count, random_state=0, **parameters).fit(X)


@pytest.mark.parametrize("name", ["aggregation", "jain", "spiral", "flame", "usps"])
def test_the_count_of_real_sets_is_found(name):
    X, y = labelled(name)
    model = fit(X)
    assert model.n_clusters_ == y.max() + 1
    ranked = sorted(model.count_evidence_, key=model.count_evidence_.get, reverse=True)
    assert [model.n_clusters_, *model.runners_up_] == ranked[:4]


@pytest.mark.parametrize(
    "shape", [(1, 2), (7, 2), (500, 1), (60, 2), (300, 2), (2000, 2), (800, 20)]
)
def test_one_gaussian_has_no_clear_groups(shape):
    model = fit(np.random.default_rng(0).normal(size=shape) / np.arange(1, shape[1] + 1) ** 2)
    assert model.n_clusters_ == 1
    assert (model.memberships_ == 1).all()


@pytest.mark.parametrize("width", [2, 5, 30, 500])
@pytest.mark.parametrize("draw", ["standard_normal", "random"])
def test_a_round_or_uniform_cloud_has_no_groups(draw, width):
    model = fit(getattr(np.random.default_rng(width), draw)((500, width)))
    assert (model.n_clusters_, model.levels_, model.stability_) == (1, [1], None)


@pytest.mark.parametrize(("count", "size"), [(70, 15), (150, 12)])
def test_many_groups_are_counted(count, size):
    X, y = make_blobs(count * size, 8, centers=count, center_box=(-20, 20), random_state=0)
    model = fit(X)
    assert model.n_clusters_ == count
    assert accuracy(y, model.labels_) == 1


@pytest.mark.parametrize("sizes", [[2000, 100, 100, 100], [1000, 1000, 30, 30]])
def test_small_groups_beside_large_ones_are_counted(sizes):
    assert fit(make_blobs(sizes, 30, random_state=0)[0]).n_clusters_ == 4


def test_groups_in_noisy_columns_are_not_cut_up():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 60))
    X[:500] += 7 / np.sqrt(60)
    assert fit(X).n_clusters_ == 2


def test_the_count_does_not_depend_on_order_empty_rows_or_sample():
    X, _ = make_blobs(400, 6, centers=6, random_state=1)
    empty = np.full((4, 6), np.nan)
    variants = X, X[X[:, 0].argsort()], X[::-1], np.vstack([X, empty]), X[:150]
    assert [fit(rows).n_clusters_ for rows in variants] == [6] * 5


def test_touching_groups_are_counted_alike_in_any_order():
    X, _ = make_blobs(400, 6, centers=8, center_box=(-3, 3), random_state=0)
    evidence = [fit(rows, features="none").count_evidence_ for rows in (X, X[X[:, 0].argsort()])]
    assert evidence[0] == pytest.approx(evidence[1], abs=1e-4)


def test_categories_have_groups_only_if_they_go_together():
    rng = np.random.default_rng(0)
    answers = rng.integers(3, size=(300, 6))
    assert fit(pd.DataFrame(answers).astype("category")).n_clusters_ == 1
    answers = np.where(rng.random(answers.shape) < 0.85, answers[:, :1], answers)
    assert fit(pd.DataFrame(answers).astype("category")).n_clusters_ == 3


@pytest.mark.parametrize("count", [2, 3, 10, 50])
def test_heaps_of_copies_are_as_many_groups(count):
    heaps = np.repeat(np.random.default_rng(0).normal(0, 50, (count, 4)), 100, axis=0)
    assert fit(heaps).n_clusters_ == count
    assert fit(np.vstack([heaps, heaps[0] + 0.1])).n_clusters_ == count


@pytest.mark.parametrize(("values", "width"), [(2, 3), (3, 2), (4, 2), (8, 2)])
def test_an_evenly_filled_grid_has_no_groups(values, width):
    assert fit(np.random.default_rng(0).integers(values, size=(2000, width))).n_clusters_ == 1


@pytest.mark.parametrize("width", [5, 20])
def test_filled_gaps_make_no_groups(width):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, width))
    assert fit(np.where(rng.random(X.shape) < 0.1, np.nan, X)).n_clusters_ == 1


def test_two_far_groups_in_few_columns_stay_whole():
    counts = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = np.repeat(rng.normal(0, 30, (2, 5)), 100, axis=0) + rng.normal(size=(200, 5))
        counts.append(fit(X, n_init=1).n_clusters_)
    assert counts.count(2) >= 29


def test_vague_groups_of_images_are_neither_denied_nor_shredded():
    grey = labelled("cifar10")[0][:2000].mean(axis=3)
    assert 2 <= fit(grey, features="gradient").n_clusters_ <= 30


def test_levels_tell_which_islands_lie_near_each_other():
    assert {3, 9} <= set(fit(nested_blobs()[0]).levels_)


def test_a_small_sample_of_digits_has_ten_groups():
    assert fit(labelled("mnist")[0][:1000]).n_clusters_ == 10


def test_a_found_count_gives_what_the_given_count_does():
    X, _ = blobs(400, 5, 4)
    found, given = fit(X), fit(X, 4)
    np.testing.assert_array_equal(found.memberships_, given.memberships_)
    assert given.levels_ == [4]


@pytest.mark.parametrize("most", [10**6, 500])
def test_levels_hold_groups_within_groups(most):
    y = np.arange(1200) % 12
    corners = np.array([[0, 0], [7, 0], [0, 7], [7, 7]])
    X = np.random.default_rng(0).normal(size=(1200, 2)) + corners[y % 4]
    X += np.array([[0, 0], [60, 0], [30, 50]])[y // 4]
    model = fit(X, max_fit_samples=most)
    assert {3, 12, model.n_clusters_} <= set(model.levels_)
    assert model.levels_ == sorted(model.levels_)[:5]
    assert accuracy(y // 4, model.labels_at(3)) == 1
    assert accuracy(y, model.labels_at(12)) > 0.98
    for coarse, fine in pairwise(map(model.labels_at, model.levels_)):
        assert purity(coarse, fine) == 1


@given(st.integers(0, 10**6))
def test_halving_finds_two_loosely_tied_groups_and_their_conductance(seed):
    rng = np.random.default_rng(seed)
    side = np.arange(12) < rng.integers(5, 8)
    links = rng.uniform(0.5, 1, (12, 12)) * np.where(side[:, None] == side, 1, 0.01)
    links += links.T
    is_part, conductance = halve(Links.of(links), np.arange(12), 0.2)
    assert accuracy(side, is_part) == 1
    cut = links[side][:, ~side].sum()
    assert conductance == pytest.approx((cut / links[side].sum() + cut / links[~side].sum()) / 2)


@given(st.integers(0, 10**6), st.integers(2, 12))
def test_votes_never_change_a_label(seed, count):
    rng = np.random.default_rng(seed)
    borders = Mixture.of(rng.normal(size=(count, 3)), np.ones(count), count)
    owners, votes = np.arange(3 * count) % count, rng.dirichlet(np.full(count, 0.2), 3 * count)
    model = VotedModel(borders, rng.normal(size=(3 * count, 3)), owners, votes)
    rows = rng.normal(size=(50, 3)).astype(np.float32)
    placed, labels = model.place(rows), borders.labels(rows)
    memberships, pieces = placed[:, :count], placed[:, count].astype(int)
    np.testing.assert_array_equal(memberships.argmax(axis=1), labels)
    np.testing.assert_allclose(memberships.sum(axis=1), 1, rtol=1e-5)
    assert memberships.min() >= 0
    distances = np.linalg.norm(rows[:, None] - model.centers, axis=2)
    nearest = np.where(owners == labels[:, None], distances, np.inf).argmin(axis=1)
    np.testing.assert_array_equal(pieces, nearest)


@pytest.mark.parametrize("name", ["usps", "pneumoniamnist_balanced"])
def test_confidence_tracks_accuracy_on_fitted_and_new_rows(name):
    X, y = labelled(name)
    order = np.random.default_rng(0).permutation(len(y))
    old, new = order[:2500], order[2500:4000]
    model = fit(X[old], len(np.unique(y)))
    for rows, memberships in (old, model.memberships_), (new, model.predict_proba(X[new])):
        labels, top = memberships.argmax(axis=1), memberships.max(axis=1)
        classes = [np.bincount(y[rows][labels == j]).argmax() for j in range(model.n_clusters_)]
        right = np.take(classes, labels) == y[rows]
        assert top.mean() == pytest.approx(right.mean(), abs=0.1)
        assert roc_auc_score(right, top) > 0.75


def test_a_gradient_is_not_called_stable():
    rng = np.random.default_rng(0)
    X = np.outer(rng.uniform(0, 10, 1500), rng.normal(size=8)) + rng.normal(0, 0.5, (1500, 8))
    model = fit(X, 4)
    assert model.stability_.mean() < 0.7
    assert model.memberships_.max(axis=1).mean() < 0.85


def test_stability_tells_clear_groups_from_arbitrary_ones():
    assert fit(make_moons(500, noise=0.05, random_state=0)[0], 2).stability_.min() > 0.95
    assert fit(np.random.default_rng(0).normal(size=(1000, 10)), 6).stability_.mean() < 0.6


def test_stability_follows_its_cluster():
    rng = np.random.default_rng(0)
    model = fit(np.vstack([rng.normal(size=(900, 8)), rng.normal(40, 1, (60, 8))]), 5)
    assert model.stability_.argmax() == model.labels_[-1] == 4
    assert model.renumber([4, 0, 1, 2, 3]).stability_.argmax() == 0


@pytest.mark.parametrize("most", [10**6, 300])
def test_the_hierarchy_moves_to_coarser_and_finer_counts(most):
    X, y = blobs(600, 2, 6, spread=0)
    X += np.array([[0, 0], [12, 0], [100, 0], [112, 0], [900, 0], [912, 0]])[y]
    model = fit(X, 3, max_fit_samples=most)
    assert is_valid_linkage(model.linkage_)
    assert is_monotonic(model.linkage_)
    by_scipy = fcluster(model.linkage_, 3, "maxclust")[model.pieces_]
    assert accuracy(by_scipy, model.labels_) == 1
    assert accuracy(y // 4, model.labels_at(2)) == 1
    assert accuracy(y, model.labels_at(6)) == 1
    assert purity(model.labels_, model.labels_at(20)) == 1
    with pytest.raises(InputError, match="at most"):
        model.labels_at(601)
