"""Similar samples, duplicates and new groups."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_blobs

from dfuzzy import FuzzyGraphClustering


def fit(X, count=3, **settings):
    return FuzzyGraphClustering(count, n_init=1, random_state=0, **settings).fit(X)


def test_similar_samples_are_the_nearest_and_copies_come_first():
    X = make_blobs(300, 4, random_state=0)[0]
    X[200] = X[17]
    distances = cdist(X[17:18], X)[0]
    distances[17] = np.inf
    assert_array_equal(fit(X, features="none").similar(17, n=12), distances.argsort()[:12])


@pytest.mark.parametrize("width", [1, 2, 8, 40])
def test_duplicates_in_a_table(width):
    rng, X = np.random.default_rng(0), make_blobs(2000, width, random_state=0)[0]
    assert fit(X).duplicates() == []
    X[1:30], X[101], X[201] = X[0], X[100], X[200]
    X[[*range(10, 30), 201]] += rng.normal(0, 1e-3 if width > 2 else 1e-12, (21, width))
    groups = [group.tolist() for group in fit(X).duplicates()]
    assert groups == [[*range(30)], [100, 101], [200, 201]]


def test_seven_near_copies():
    X = make_blobs(500, 20, random_state=0)[0]
    X[:7] = X[0] + np.random.default_rng(0).normal(0, 0.02, (7, 20))
    X[7:, 0] = X[7:, 0].round(-1)  # a coded column, beside which nothing is folded
    assert [group.tolist() for group in fit(X).duplicates()] == [[*range(7)]]


def test_shifted_images_are_duplicates():
    images = np.pad(np.kron(load_digits().images[:800], np.ones((3, 3))), [(0, 0), (3, 3), (3, 3)])
    found = fit(np.concatenate([images, np.roll(images[:20], 1, axis=2)])).duplicates()
    pairs = {tuple(group) for group in found}
    assert len(pairs & {(row, 800 + row) for row in range(20)}) >= max(19, 0.9 * len(pairs))


@pytest.mark.parametrize("copies", [1, 5])
def test_a_digit_that_was_left_out_is_a_new_group(copies):
    X, y = load_digits(return_X_y=True)
    X, y = (
        values[np.random.default_rng(0).permutation(len(y))] for values in (X.reshape(-1, 8, 8), y)
    )
    model, new, digit = (
        fit(X[:1200][y[:1200] != 6], 9),
        np.tile(X[1200:], (copies, 1, 1)),
        np.tile(y[1200:], copies),
    )
    new = new + np.random.default_rng(0).normal(0, 0.3 * (copies > 1), new.shape)
    (group,) = model.new_groups(da.from_array(new, chunks=(500, -1, -1)))
    assert np.mean(digit[group] == 6) > 0.8
    assert np.sum(digit[group] == 6) > 0.8 * np.sum(digit == 6)
    assert model.new_groups(X[1200:][y[1200:] != 6]) == []
    assert model.new_groups(X[1200:][y[1200:] == 3]) == []


def test_more_of_the_same_ratings_is_nothing_new():
    X = np.random.default_rng(0).binomial(4, 0.3, (6000, 3))
    assert fit(X[:2000]).new_groups(X[2000:]) == []


@pytest.mark.parametrize("n_fitted", [0, 50])
def test_images_of_noise_are_strong_outliers(n_fitted):
    images = np.kron(load_digits().images[:600], np.ones((3, 3)))
    noise = np.random.default_rng(0).uniform(0, 16, (100, 24, 24))
    model = fit(np.concatenate([images, noise[:n_fitted]]), 10)
    assert model.outlier_score(noise).min() > 3
    assert (model.outlier_scores_[600:] > 3).all()
    assert np.mean(model.outlier_scores_[:600] > 3) < 0.01
