"""Repeats are density where values are rounded, and no clusters where they are heaps of copies."""

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_moons

from dfuzzy import FuzzyGraphClustering
from dfuzzy.metrics import accuracy

both_features = pytest.mark.parametrize("features", ["auto", "none"])


def fit(X, count, features="auto"):
    return FuzzyGraphClustering(count, features=features, random_state=0).fit(X)


def blobs(rng, count, size, width, gap=8):
    """Groups of deviation 1 on a circle, each `gap` from the next."""
    angles = 2 * np.pi * np.arange(count) / count
    circle = np.c_[np.cos(angles), np.sin(angles)] * gap / (2 * np.sin(np.pi / count))
    centres = circle @ np.linalg.qr(rng.normal(size=(width, 2)))[0].T
    y = np.repeat(np.arange(count), size)
    return centres[y] + rng.normal(size=(len(y), width)), y


@both_features
@pytest.mark.parametrize(("size", "width", "deviation"), [(6000, 2, 1), (900, 2, 0.5), (900, 3, 2)])
def test_rounded_groups_keep_their_density_among_stray_rows(size, width, deviation, features):
    rng = np.random.default_rng(0)
    X, y = blobs(rng, 3, size, width)
    strays = rng.uniform(-30, 30, (len(X) // 50, width))
    labels = fit((deviation * np.vstack([X, strays])).round(), 3, features).labels_
    assert accuracy(y, labels[: len(y)]) > 0.99


@both_features
@pytest.mark.parametrize(("low", "high", "width"), [(1, 5, 2), (1, 5, 6), (1, 7, 2), (0, 10, 3)])
def test_ratings_score_as_with_k_means(low, high, width, features):
    rng = np.random.default_rng(0)
    X, y = blobs(rng, 3, 1500, width, gap=5)
    X[::50] = rng.uniform(-5, 5, X[::50].shape)
    X = ((low + high) / 2 + X * (high - low) / 8).round().clip(low, high)
    rival = KMeans(3, n_init=3, random_state=0).fit_predict(X)
    assert accuracy(y, fit(X, 3, features).labels_) > accuracy(y, rival) - 0.02


def test_rounded_moons_stay_whole():
    X, y = make_moons(10_000, noise=0.08, random_state=0)
    assert accuracy(y, fit((8 * X).round(), 2).labels_) > 0.99


@both_features
@pytest.mark.parametrize("noise", [0, 1e-3])
@pytest.mark.parametrize("width", [2, 24])
def test_a_far_heap_is_a_cluster(width, noise, features):
    rng = np.random.default_rng(0)
    X, y = blobs(rng, 3, 400, width, gap=7)
    heap = 30 / width**0.5 + noise * rng.normal(size=(3000, width))
    model = fit(np.vstack([X, heap]), 4, features)
    assert accuracy(np.r_[y, np.full(3000, 3)], model.labels_) > 0.99


def test_a_far_heap_is_a_cluster_beside_many_rows_of_another_shape():
    X, y = make_moons(12_000, noise=0.05, random_state=0)
    X = np.vstack([X, np.full((3000, 2), 5)])
    model = fit(X, 3)
    assert model.mixture_ is None
    assert accuracy(np.r_[y, np.full(3000, 2)], model.labels_) == 1
    np.testing.assert_array_equal(model.predict(X[::10]), model.labels_[::10])


def test_heaps_are_the_clusters_where_all_else_is_a_few_stray_rows():
    y = np.repeat([0, 1, 2], 2000)
    strays = np.random.default_rng(0).uniform(-10, 10, (120, 3))
    assert accuracy(y, fit(np.vstack([5 * np.eye(3)[y], strays]), 3).labels_[: len(y)]) == 1


@both_features
@pytest.mark.parametrize("noise", [0, 0.002])
@pytest.mark.parametrize(
    ("size", "width", "heap", "n_heaps"), [(60, 24, 60, 2), (200, 2, 300, 2), (150, 6, 1000, 1)]
)
def test_heaps_inside_clusters_take_none(size, width, heap, n_heaps, noise, features):
    rng = np.random.default_rng(1)
    X, y = blobs(rng, 4, size, width, gap=7)
    copied = np.repeat(rng.choice(len(X), n_heaps, replace=False), heap)
    X = np.vstack([X, X[copied] + noise * rng.normal(size=(len(copied), width))])
    labels = fit(X, 4, features).labels_
    assert accuracy(y, labels[: len(y)]) > 0.98
    np.testing.assert_array_equal(labels[len(y) :], labels[copied])


@pytest.mark.parametrize(
    ("n_units", "n_years", "width"), [(100, 12, 10), (200, 8, 6), (80, 20, 16)]
)
def test_a_panel_gives_broad_groups(n_units, n_years, width):
    rng = np.random.default_rng(0)
    units = rng.normal(size=(n_units, 1, 1)) + 0.35 * rng.normal(size=(n_units, 1, width))
    drifts = 0.03 * rng.normal(size=(n_units, 1, width)) * np.arange(n_years)[:, None]
    X = (units + drifts + 0.06 * rng.normal(size=drifts.shape)).reshape(-1, width)
    fractions = np.bincount(fit(X, 4).labels_) / len(X)
    assert fractions.max() < 0.5
    assert fractions.min() > 0.05


def test_stretches_of_a_thin_curve_are_no_near_copies():
    rng = np.random.default_rng(0)
    y, along = rng.integers(2, size=1000), rng.uniform(0.3, 1, 1000)
    angles = 9 * along + np.pi * y
    X = along[:, None] * np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.005, (1000, 2))
    assert accuracy(y, fit(X, 2).labels_) == 1


def test_repeating_every_row_alike_changes_nothing():
    X = blobs(np.random.default_rng(0), 3, 100, 2, gap=3)[0]
    once, thrice = (fit(np.tile(X, (times, 1)), 3, "none").labels_ for times in (1, 3))
    assert accuracy(np.tile(once, 3), thrice) == 1


@pytest.mark.parametrize("seed", range(12))
def test_every_cluster_has_rows_however_they_repeat(seed):
    rng = np.random.default_rng(seed)
    distinct = rng.standard_cauchy((rng.integers(3, 40), rng.integers(1, 4)))
    X = np.repeat(distinct, rng.choice([1, 1, 2, 30, 500], len(distinct)), axis=0)
    count = int(rng.integers(2, len(distinct) + 1))
    assert len(np.unique(fit(X, count, "none").labels_)) == count


def test_no_gaussian_is_left_empty_between_near_copies():
    rng = np.random.default_rng(383)
    distinct = rng.standard_cauchy((rng.integers(2, 200), rng.integers(1, 7)))
    X = np.repeat(distinct, rng.choice([1] * 9 + [300], len(distinct)), axis=0)
    assert len(np.unique(fit(X, 9, "none").labels_)) == 9
