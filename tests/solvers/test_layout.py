import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsClassifier

from dfuzzy.solvers.layout import map_points
from dfuzzy.solvers.strata import draw_from_clusters
from tests.helpers import blobs


def test_any_row_is_placed_in_its_group_whatever_is_placed_with_it(monkeypatch):
    monkeypatch.setattr("dfuzzy.solvers.layout._ANCHORS", 60)
    (X, y), rows = blobs(n=900), np.arange(900)
    points = map_points(X.__getitem__, y, rows, 5)
    assert KNeighborsClassifier().fit(points[::2], y[::2]).score(points[1::2], y[1::2]) == 1
    assert len(np.unique(points, axis=0)) == 900
    assert_allclose(map_points(X.__getitem__, y, rows[::7], 5), points[::7], atol=1e-3)


def test_two_columns_are_their_own_map():
    X, y = blobs(width=2)
    assert_array_equal(map_points(X.__getitem__, y, np.arange(300), 2), X)


def test_a_draw_is_uniform_but_for_the_small_clusters():
    labels = np.repeat([0, 1, 2], [60_000, 30_000, 40])
    rows = draw_from_clusters(labels, 3000, fewest=20)
    assert len(set(rows)) == 3000
    assert_allclose(np.bincount(labels[rows]), [1987, 993, 20], rtol=0.05)
    assert sorted(draw_from_clusters(labels[-50:], 3000, fewest=20)) == [*range(50)]
