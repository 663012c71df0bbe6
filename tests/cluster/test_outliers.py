"""Outlier scores, and the numbering of clusters."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_moons

import dfuzzy
from dfuzzy import FuzzyCMeans, FuzzyGraphClustering, InputError, KernelFuzzyCMeans
from dfuzzy.metrics import accuracy
from tests.helpers import blobs

FAMILY = [
    FuzzyCMeans,
    KernelFuzzyCMeans,
    dfuzzy.FuzzyCMedoids,
    dfuzzy.GathGeva,
    dfuzzy.GustafsonKessel,
    dfuzzy.KMeans,
    dfuzzy.PossibilisticFuzzyCMeans,
    dfuzzy.SoftSubspaceClustering,
]


def on_a_plane(points):
    """The points in 6 columns, 4 of which hold faint noise."""
    return np.hstack([points, np.random.default_rng(0).normal(0, 1e-3, (len(points), 4))])


@pytest.mark.parametrize("is_blobs", [False, True])
def test_the_graph_sees_far_rows_and_rows_that_only_project_nearby(is_blobs):
    points = blobs(800, 2, 2)[0] if is_blobs else make_moons(800, noise=0.05, random_state=0)[0]
    fitted, new = np.split(on_a_plane(points), [600])
    # One cluster is always a mixture.
    model = FuzzyGraphClustering(1 if is_blobs else 2, features="none", n_components=2)
    model.set_params(random_state=0).fit(fitted)
    assert (model.mixture_ is not None) == is_blobs
    assert_allclose(np.quantile(model.outlier_scores_, [0.5, 0.9]), [0, 1], atol=0.05)
    assert_allclose(model.outlier_score(fitted), model.outlier_scores_, atol=1e-4)
    assert abs(np.median(model.outlier_score(new))) < 0.3
    for column in (0, 5):
        assert model.outlier_score(new + 5 * points.std() * np.eye(6)[column]).min() > 3


def test_the_score_of_c_means_follows_its_definition_in_any_unit():
    X = blobs(201, spread=2)[0]
    X[0, 1] = np.nan
    model = FuzzyCMeans(3, random_state=0).fit(X)
    distances = np.sqrt(5 * np.nanmean((X - model.cluster_centers_[model.labels_]) ** 2, axis=1))
    median, high = np.quantile(distances, [0.5, 0.9])
    expected = (distances - median) / (high - median)
    assert_allclose(model.outlier_scores_, expected, atol=1e-5)
    assert_allclose(model.fit(X * 1e6).outlier_score(da.from_array(X * 1e6)), expected, atol=1e-4)


def test_a_row_beyond_the_reach_of_the_kernel_is_an_outlier():
    X = blobs()[0]
    assert KernelFuzzyCMeans(3, random_state=0).fit(X).outlier_score(X[:1] + 1e3) > 3


@pytest.mark.parametrize("kind", [kind for kind in FAMILY if kind is not dfuzzy.KMeans])
@pytest.mark.parametrize("values", [[-999], [-999] * 4, [-999, 9999]])
def test_a_few_wild_values_get_no_cluster_and_are_flagged(kind, values, small_blocks):
    (X, y), wild = blobs(200, 2, 2), np.arange(len(values)) * 40 + 3
    X[wild, 1] = values
    with pytest.warns(UserWarning, match=f"{len(wild)} of 200 rows would have .* is row 3,"):
        model = kind(2, random_state=0).fit(X)
    assert accuracy(np.delete(y, wild), np.delete(model.labels_, wild)) == 1
    assert model.outlier_scores_[wild].min() > 10 > np.delete(model.outlier_scores_, wild).max()
    if kind is dfuzzy.FuzzyCMedoids:
        assert_array_equal(X[model.medoid_indices_], model.cluster_centers_)


@pytest.mark.parametrize("count", [3, "auto"])
@pytest.mark.parametrize("n_rows", [300, 6000])
def test_the_fit_is_that_of_the_rows_without_a_wild_one(n_rows, count):
    X = blobs(n_rows)[0].astype("float32")
    model = FuzzyCMeans(count, m=1.5, tol=1e-5, random_state=0)
    expected = np.sort(model.fit(X[:-1]).cluster_centers_, axis=0)
    X[-1, 0] = 1e30
    with pytest.warns(UserWarning, match=f"1 of {n_rows} rows would have"):
        model.fit(X)
    assert_allclose(np.sort(model.cluster_centers_, axis=0), expected, atol=1e-3)
    assert 1e20 < model.outlier_scores_[-1] < np.inf


@pytest.mark.parametrize("kind", FAMILY)
@pytest.mark.parametrize("n_wild", [1, 4])
def test_wild_values_that_take_a_cluster_are_reported_and_flagged(kind, n_wild):
    X = blobs(200, 2, 2)[0]
    X[:n_wild, 1] = -999
    with pytest.warns(UserWarning, match=f"1 of 3 clusters went to {n_wild} of 200 rows"):
        model = kind(3, random_state=0).fit(X)
    assert model.stray_clusters_.tolist() == [2]
    assert model.outlier_scores_[:n_wild].min() > 10 > model.outlier_scores_[n_wild:].max()
    assert model.renumber([2, 0, 1]).stray_clusters_.tolist() == [0]
    assert_allclose(model.outlier_score(X), model.outlier_scores_, 1e-5, 1e-5)


def test_a_lone_row_is_never_typical_but_a_rare_group_is():
    X = np.random.default_rng(0).normal(size=(300, 2)) * 0.1 + 5 * np.eye(2)[np.arange(300) % 2]
    for n_rows, is_flagged in (1, True), (8, False):
        moved = X + 6 * (np.arange(300) < 2 * n_rows)[:, None] * (np.arange(300) % 2)[:, None]
        model = FuzzyCMeans(3, random_state=0).fit(moved)
        assert np.count_nonzero(model.labels_ == 2) == n_rows
        assert (np.median(model.outlier_scores_[model.labels_ == 2]) > 3) == is_flagged


def test_weights_count_towards_size_and_given_centres_keep_their_order():
    X = np.array([[0.0], [0.1], [0.2], [9.0], [9.1]])
    assert_array_equal(FuzzyCMeans(2).fit(X).labels_, [0, 0, 0, 1, 1])
    weighted = FuzzyCMeans(2).fit(X, sample_weight=[1, 1, 1, 5, 5])
    assert_array_equal(weighted.labels_, [1, 1, 1, 0, 0])
    assert_array_equal(FuzzyCMeans(2, init=[[9], [0]]).fit(X).labels_, [1, 1, 1, 0, 0])


@pytest.mark.parametrize("limit", [0, 10**6])
def test_a_tied_row_keeps_the_label_that_predict_gives(limit, monkeypatch):
    monkeypatch.setattr("dfuzzy.base.MEMBERSHIP_BYTES", limit)
    X = np.array([[0.0], [0.1], [0.2], [0.3], [9.0], [9.1], [np.nan]])
    model = FuzzyCMeans(2, random_state=0).fit(X).renumber([1, 0])
    assert isinstance(model.memberships_, da.Array) == (limit == 0)
    assert_array_equal(model.labels_, [1, 1, 1, 1, 0, 0, 0])
    assert_array_equal(model.predict(X), model.labels_)
    assert_allclose(model.memberships_, model.predict_proba(X))
    with pytest.raises(InputError, match="0 to 1 once"):
        model.renumber([1, 1])
