"""FuzzyCMeans: its equations, its defaults, and the inputs that break other libraries."""

import logging
import re

import dask
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from dfuzzy import FuzzyCMeans, InputError
from tests.helpers import CountingScheduler, blobs, labelled

# tests/cluster/test_outliers.py has this warning.
pytestmark = pytest.mark.filterwarnings("ignore:.*rows that lie far from the rest")


def fit(X, n_clusters, **parameters):
    return FuzzyCMeans(n_clusters, **{"random_state": 0, **parameters}).fit(X)


def least_gap(model, X):
    """The distance between the closest centres, over the spread of the data."""
    return pdist(model.cluster_centers_).min() / np.sqrt(np.var(X, axis=0).sum())


@pytest.mark.parametrize("m", [1.07, 2.0])
def test_iterations_follow_the_equations(m, small_blocks):
    X, _ = blobs(spread=1)
    centers, objectives = X[:3] + 0.1, []
    model = fit(X, 3, m=m, init=centers, max_iter=7, tol=0)
    for iteration in range(8):
        distances = cdist(X, centers, "sqeuclidean")
        shares = distances ** (-1 / (m - 1))
        memberships = shares / shares.sum(axis=1, keepdims=True)
        weights = memberships**m
        objectives.append((weights * distances).sum())
        if iteration < 7:
            centers = weights.T @ X / weights.sum(axis=0)[:, None]

    assert (model.m_, model.n_iter_) == (m, 7)
    assert_allclose(model.cluster_centers_, centers, atol=1e-12)
    assert_allclose(model.memberships_, memberships, atol=1e-12)
    assert_allclose(model.objective_history_, objectives[1:], rtol=1e-12)
    assert model.score(X) == -model.objective_ == -model.objective_history_[-1]


def test_tol_ends_the_fit_near_the_optimum_and_zero_never_does():
    X = load_iris().data
    early, full = fit(X, 3), fit(X, 3, tol=0)
    assert early.n_iter_ < full.n_iter_ == 100
    assert_allclose(early.cluster_centers_, full.cluster_centers_, atol=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_defaults_separate_the_digits(digits, seed):
    images, classes = digits
    model = fit(images, 10, random_state=seed)
    assert model.cluster_centers_.shape == (10, 64)
    assert model.cluster_centers_.dtype == np.float32
    assert least_gap(model, images) > 0.3
    assert adjusted_rand_score(classes, model.labels_) > 0.6


@pytest.mark.parametrize("name", ["yale", "wine", "zoo", "vehicle", "leukemia1"])
def test_defaults_fill_every_cluster_of_real_data(name):
    X, y = labelled(name)
    count = len(np.unique(y))
    assert len(np.unique(fit(X, count).labels_)) == count


def test_a_collapse_is_reported_with_an_m_that_works(digits):
    images, _ = digits
    with pytest.warns(ConvergenceWarning, match="collapsed at m=2") as caught:
        model = fit(images, 10, m=2)
    assert model.m_ == 2
    assert least_gap(model, images) < 0.01
    assert caught[0].filename == __file__
    advised = float(re.search(r"use `m=([\d.]+)", str(caught[0].message))[1])
    assert least_gap(fit(images, 10, m=advised), images) > 0.3


def test_automatic_m_is_lowered_after_a_collapse(digits):
    # A few far rows line up the directions from the mean, so the first choice is m = 2.
    X = np.vstack([digits[0].reshape(-1, 64), np.full((5, 64), 1e6)])
    model = fit(X, 11)
    assert model.m_ < 1.5
    assert adjusted_rand_score(digits[1], model.labels_[:-5]) > 0.5


def test_retries_are_bounded(monkeypatch):
    tried = []
    monkeypatch.setattr(
        "dfuzzy.solvers.cmeans.fit.count_separate", lambda centers, sample, m: tried.append(m) or 1
    )
    with pytest.raises(InputError, match="3 centres merged into 1; ask for fewer clusters"):
        fit(blobs()[0], 3, n_init=1)
    assert len(tried) == 6
    assert (np.diff(tried) < 0).all()


@pytest.mark.parametrize(
    ("init", "m", "fault"),
    [([[1.0], [1.0]], "auto", "merged into 1"), ([[1.0], [1e9]], 1.01, "1 of 2 clusters empty")],
)
def test_a_hopeless_init_is_named(init, m, fault):
    with pytest.warns(ConvergenceWarning, match=f"{fault}.*init"):
        model = fit(np.arange(9.0)[:, None], 2, init=init, m=m)
    assert np.isfinite(model.memberships_).all()


def test_few_rows_of_many_noisy_features():
    X, y = blobs(n=60, width=2000, count=5, spread=0.5)
    assert adjusted_rand_score(y, fit(X, 5).labels_) == 1


@pytest.mark.parametrize("m", [1.01, 1 + 1e-9])
def test_m_near_one_is_k_means(digits, m):
    X = digits[0].reshape(-1, 64) * 15
    init = np.stack([X[digits[1] == digit].mean(axis=0) for digit in range(10)])
    model = fit(X, 10, m=m, init=init)
    assert_allclose(model.memberships_.sum(axis=1), 1, rtol=1e-6)
    assert adjusted_rand_score(KMeans(10, init=init).fit_predict(X), model.labels_) > 0.97


def test_a_very_high_m_still_moves_float32_centres():
    X = blobs(width=2)[0].astype(np.float32)
    single, double = (
        fit(rows, 3, m=60, init=X[:3] + 1, max_iter=2) for rows in (X, X.astype(float))
    )
    assert_allclose(single.cluster_centers_, double.cluster_centers_, atol=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("far", [1e4, 1e9, 1e30])
def test_a_far_outlier_is_no_collapse(dtype, far):
    X, y = blobs()
    X[0], y[0] = far, 3
    model = fit(X.astype(dtype), 4)
    assert model.m_ == 2
    assert adjusted_rand_score(y, model.labels_) == 1


def test_many_tight_clusters_are_no_collapse():
    grid = np.indices((20, 10)).reshape(2, -1).T ** 1.5
    y = np.arange(2000) % 200
    model = fit(grid[y] + np.random.default_rng(0).normal(0, 0.02, (2000, 2)), 200, m=2, n_init=1)
    assert adjusted_rand_score(y, model.labels_) > 0.98


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
def test_repeated_rows_belong_to_their_own_cluster(dtype):
    y = np.arange(90) % 3
    model = fit(np.array([[0.1, 7], [3, 1.3], [200, 9]]).astype(dtype)[y], 3)
    assert_array_equal(model.memberships_.max(axis=1), 1)
    assert adjusted_rand_score(y, model.labels_) == 1


@pytest.mark.parametrize("distinct", [1, 3])
def test_too_few_distinct_rows_give_fewer_clusters(distinct):
    X = np.arange(60.0)[:, None] % distinct
    X[0] = -0.0
    with pytest.warns(ConvergenceWarning, match=f"only {distinct} distinct rows"):
        model = fit(X, 5)
    assert model.n_clusters_ == len(np.unique(model.labels_)) == distinct
    assert model.memberships_.shape == (60, distinct)


def test_distinct_rows_that_the_sample_missed_are_found():
    X = np.zeros((150_000, 2), np.float32)
    X[[7, 80_000, 149_999], 0] = 1, 2, 3
    assert sorted(np.bincount(fit(X, 4, n_init=1).labels_)) == [1, 1, 1, 149_997]


def test_a_small_far_cluster_that_the_sample_missed_is_found():
    X, y = blobs(n=150_000, width=2)
    X[:3], y[:3] = X[:3] + 2000, 3
    labels = fit(X, 4, m=1.2).labels_
    assert_array_equal(np.flatnonzero(labels == labels[0]), [0, 1, 2])


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"),
    [
        ("float64", 1e-8, 0),
        ("float64", 1e8, 0),
        ("float64", 1, 1e6),
        ("float32", 1e-8, 0),
        ("float32", 1e8, 0),
        ("float32", 1e-30, 0),
        ("float32", 1e30, 0),
    ],
)
def test_units_change_no_label(dtype, scale, offset):
    X, _ = blobs(count=6, spread=2)
    plain, other = fit(X.astype(dtype), 6), fit((X * scale + offset).astype(dtype), 6)
    assert_array_equal(other.labels_, plain.labels_)
    assert (other.m_, other.n_iter_) == (plain.m_, plain.n_iter_)


def test_all_starts_share_one_compute_an_iteration(small_blocks):
    def computes(**parameters):
        with dask.config.set(scheduler=(scheduler := CountingScheduler())):
            fit(blobs()[0], 3, tol=0, **parameters)
        return scheduler.computes

    short = computes(n_init=1, max_iter=2)
    assert short <= 2 + 4
    assert computes(n_init=4, max_iter=7) == short + 5


def test_progress_gives_iterations_and_the_objective(caplog):
    with caplog.at_level(logging.INFO, "dfuzzy"):
        fit(blobs()[0], 3, max_iter=2, tol=0)
    assert re.search(r"c-means: 2/2 iterations, objective \d", caplog.text)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"m": 0.8}, "m must be a number above 1; got 0.8"),
        ({"m": 1}, "m must be a number above 1; got 1"),
        ({"n_init": 0}, "n_init must be"),
        ({"max_iter": 0}, "max_iter must be"),
        ({"tol": -1}, "tol must be"),
        ({"init": "random"}, "init must be one of"),
        ({"init": [[1], [2, 3]]}, "`init` must be"),
        ({"init": np.zeros((2, 5))}, r"3 centres of 5 features; got shape \(2, 5\)"),
        ({"init": np.full((3, 5), np.nan)}, "`init` holds NaN"),
    ],
)
def test_wrong_parameters_are_named(parameters, message):
    with pytest.raises(InputError, match=message):
        fit(blobs()[0], 3, **parameters)


def test_transposed_data_is_suspected():
    with pytest.raises(InputError, match=r"14 clusters from 4 rows.*transposed"):
        fit(load_iris().data.T, 14)


def test_values_that_cannot_be_squared_are_refused():
    with pytest.raises(InputError, match="rescale"):
        fit(blobs()[0] * 1e200, 3)


def test_an_overflow_that_the_sample_missed_is_avoided_or_else_refused():
    X = blobs(n=150_000, width=2)[0].astype(np.float32)
    X[5] = 1e30
    assert np.flatnonzero(fit(X, 4, n_init=1).labels_ == 3).tolist() == [5]
    with pytest.raises(InputError, match="overflow float32"):
        fit(X, 3, init=X[:3])


def test_infinity_is_named_in_the_first_pass(small_blocks):
    X, _ = blobs()
    X[200, 3] = np.inf
    with (
        dask.config.set(scheduler=(scheduler := CountingScheduler())),
        pytest.raises(InputError, match="row 200, column 3"),
    ):
        fit(X, 3)
    assert scheduler.computes == 1
