import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.manifold import trustworthiness
from sklearn.neighbors import KNeighborsClassifier

from dfuzzy.solvers.layout import lay_out, map_points
from dfuzzy.solvers.strata import draw_from_clusters
from tests.helpers import blobs


def test_any_row_is_placed_in_its_group_whatever_is_placed_with_it():
    X, y = blobs(n=900)
    layout = lay_out(X[::15])
    points = layout.place(X)
    assert KNeighborsClassifier().fit(points[::2], y[::2]).score(points[1::2], y[1::2]) == 1
    assert len(np.unique(points, axis=0)) == 900
    assert_allclose(layout.place(X[::7]), points[::7], atol=1e-3)


def test_the_map_keeps_neighbours_together(digits):
    X = digits[0][:400].reshape(400, -1).astype(float)
    assert trustworthiness(X, map_points(X)) > 0.985 > trustworthiness(X, map_points(X, "pca"))


def test_copies_have_one_place_on_the_map():
    points = map_points(np.eye(3).repeat(120, axis=0))
    assert np.isfinite(points).all()
    assert len(np.unique(points, axis=0)) == 3


def test_two_columns_are_their_own_map():
    X = blobs(width=2)[0]
    assert_array_equal(map_points(X), X)


def test_a_draw_is_uniform_but_for_the_small_clusters():
    labels = np.repeat([0, 1, 2], [60_000, 30_000, 40])
    rows = draw_from_clusters(labels, 3000, fewest=20)
    assert len(set(rows)) == 3000
    assert_allclose(np.bincount(labels[rows]), [1987, 993, 20], rtol=0.05)
    assert sorted(draw_from_clusters(labels[-50:], 3000, fewest=20)) == [*range(50)]
