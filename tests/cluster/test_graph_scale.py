"""The default method on more rows than its graph holds: reads, rare groups and the sketch."""

from collections import Counter
from contextlib import nullcontext

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import issparse
from sklearn.datasets import make_moons

import dfuzzy
from dfuzzy import FuzzyGraphClustering
from dfuzzy.blocks import Broadcast, Rows
from dfuzzy.kernels.kmeans import draw_by_group
from dfuzzy.metrics import accuracy
from dfuzzy.neighbors.far_rows import Bulk
from dfuzzy.solvers import constants
from dfuzzy.solvers.sketch import SketchedModel

pytestmark = pytest.mark.slow


def with_rare_group(n_rows, n_rare, width=16, gap=9, n_strays=0):
    """Three blobs, a rare one in the last rows, and strays with the label -1 in the first."""
    rng = np.random.default_rng(0)
    y = np.r_[np.arange(n_rows - n_rare) % 3, np.full(n_rare, 3)]
    centers = np.pad([[0, 0], [gap, 0], [0, 12], [-20, -20]], [(0, 0), (0, width - 2)])
    X = rng.normal(size=(n_rows, width)) + centers[y]
    X = X @ np.linalg.qr(rng.normal(size=(width, width))).Q
    X[:n_strays], y[:n_strays] = rng.uniform(-25, 25, (n_strays, width)), -1
    return X.astype("f4"), y


def has_own_cluster(labels, is_member):
    found = labels == np.bincount(labels[is_member]).argmax()
    return (found & is_member).sum() >= 0.9 * max(found.sum(), is_member.sum())


@pytest.mark.parametrize("count", [4, "auto"])
@pytest.mark.parametrize("most", [1500, 10**6])
@pytest.mark.parametrize(("width", "gap"), [(3, 9), (16, 9), (16, 6)])
def test_a_rare_group_gets_a_cluster(count, most, width, gap):
    X, y = with_rare_group(15_000, 25, width, gap)
    model = FuzzyGraphClustering(count, max_fit_samples=most, n_init=2, random_state=0).fit(X)
    assert has_own_cluster(model.labels_, y == 3)
    assert accuracy(y, model.labels_) > 0.99
    assert_array_equal(model.predict(X[-100:]), model.labels_[-100:])


def test_a_rare_group_takes_no_cluster_from_groups_that_stand_apart():
    X, y = with_rare_group(15_000, 25, 3, gap=6)
    assert accuracy(y, FuzzyGraphClustering(3, n_init=2, random_state=0).fit_predict(X)) > 0.99


def test_a_rare_group_is_found_among_more_strays_which_stay_out():
    X, y = with_rare_group(40_000, 40, n_strays=400)
    model = FuzzyGraphClustering(4, max_fit_samples=2000, n_init=2, random_state=0).fit(X)
    assert has_own_cluster(model.labels_[y >= 0], y[y >= 0] == 3)
    assert model.n_fit_samples_ <= 2000 + 40 + constants.RARE_ROWS


def test_a_rare_heap_of_copies_joins_as_one_row():
    X, y = with_rare_group(20_000, 40)
    X[-40:] = X[-1]
    model = FuzzyGraphClustering(4, max_fit_samples=1000, n_init=2, random_state=0).fit(X)
    assert has_own_cluster(model.labels_, y == 3)


@pytest.mark.parametrize("in_workspace", [False, True])
@pytest.mark.parametrize(
    ("n_rare", "most", "passes"), [(0, 1000, 2), (200, 1000, 3), (0, 10**6, 1)]
)
def test_the_input_is_read_twice_and_again_only_for_far_rows(
    n_rare, most, passes, in_workspace, tmp_path, monkeypatch
):
    monkeypatch.setattr("dfuzzy.blocks.rows._BLOCK_ROWS", 1000)
    monkeypatch.setattr(constants, "SURVEYED_ROWS", 2000)
    X, reads = with_rare_group(8000, n_rare)[0], Counter()

    def read(block, block_id):
        reads[block_id] += 1
        return block

    lazy = da.from_array(X, chunks=(1000, -1)).map_blocks(read, meta=X[:0])
    with dfuzzy.workspace(tmp_path) if in_workspace else nullcontext():
        FuzzyGraphClustering(3, max_fit_samples=most, n_init=2, random_state=0).fit(lazy)
    assert set(reads.values()) == {passes}


@pytest.mark.parametrize("n_rare", [0, 5])
@pytest.mark.parametrize(("n_strays", "tails"), [(3, 0), (30, 0), (300, 0), (100, 1)])
def test_strays_and_heavy_tails_cost_no_pass_for_far_rows(n_strays, tails, n_rare):
    X = with_rare_group(30_000, n_rare, n_strays=n_strays)[0]
    X[n_strays:-5] += tails * np.random.default_rng(0).standard_t(4, X[n_strays:-5].shape)
    X[-5:] *= 2 if n_rare else 1
    far = Bulk.of(X, 0).far_in_rows(Rows.of(X))
    assert far.is_outer.sum() >= n_strays
    assert far.hints_at_group() == bool(n_rare)


@pytest.mark.parametrize("most", [4000, 10**6])
def test_a_rare_heap_of_copies_is_counted(most, monkeypatch):
    monkeypatch.setattr(constants, "SURVEYED_ROWS", 4000)
    X, y = with_rare_group(30_000, 80)
    X[-80:] = X[-1]
    model = FuzzyGraphClustering(max_fit_samples=most, n_init=2, random_state=0).fit(X)
    assert model.n_clusters_ == 4
    assert has_own_cluster(model.labels_, y == 3)


def test_the_lowest_float_as_a_fill_value_in_a_wide_table():
    X, y = with_rare_group(600, 0, 80)
    X /= 25
    X[:3, :2] = np.finfo("f4").min
    model = FuzzyGraphClustering(3, features="none", n_init=1, random_state=0).fit(X)
    assert (model.outlier_scores_[:3] > 3).all()
    assert accuracy(y, model.labels_) > 0.95


def test_far_units_of_a_panel_and_heavy_tails_are_no_rare_groups():
    rng = np.random.default_rng(1)
    units = with_rare_group(600, 0, 6, gap=12)[0] + 0.7 * rng.standard_t(4, (600, 6))
    panel = np.repeat(units, 25, axis=0) + rng.normal(0, 0.02, (15_000, 6))
    tailed = with_rare_group(20_000, 0, 2, gap=20)[0] + rng.standard_t(3, (20_000, 2))
    for X in panel, tailed:
        assert FuzzyGraphClustering(n_init=2, random_state=0).fit(X).n_clusters_ == 3


def test_a_far_heap_is_counted_though_few_rows_are_sampled(monkeypatch):
    monkeypatch.setattr(constants, "SAMPLE_ROWS", 500)
    X = np.vstack([with_rare_group(5000, 0, 4)[0], np.full((1000, 4), 60)])
    for seed in range(3):
        assert FuzzyGraphClustering(n_init=1, random_state=seed).fit(X).n_clusters_ == 4


def test_rows_with_a_fill_value_can_join_the_graph():
    X, y = with_rare_group(20_000, 0, 4)
    X[:30, 1] = 1e20
    model = FuzzyGraphClustering(3, features="none", max_fit_samples=2000, random_state=0).fit(X)
    assert np.isfinite(model.memberships_).all()
    assert (model.outlier_scores_[:30] > 3).all() or has_own_cluster(model.labels_, X[:, 1] > 1e9)
    assert accuracy(y, model.labels_) > 0.6


def test_joined_rows_are_at_most_a_tenth_more():
    model = FuzzyGraphClustering(3, max_fit_samples=200, random_state=0)
    assert model.fit(with_rare_group(20_000, 90)[0]).n_fit_samples_ == 220


def test_room_for_the_sample_changes_no_answer(monkeypatch):
    monkeypatch.setattr("dfuzzy.solvers.reduce.table._CACHED_ROWS", 2000)
    monkeypatch.setattr(constants, "TRAINING_ROWS", 1000)
    X = with_rare_group(3000, 0, 4, gap=3)[0] * [1, 10, 100, 1000]
    model = FuzzyGraphClustering(3, n_init=1, random_state=0)
    expected = model.fit(X).memberships_
    for room in 50_000, 0:
        monkeypatch.setattr("dfuzzy.blocks.tasks._LOCAL_CACHE_BYTES", room)
        assert_array_equal(model.fit(X).memberships_, expected)


def test_a_gap_in_a_row_that_was_not_drawn_is_reported(monkeypatch):
    monkeypatch.setattr(constants, "SURVEYED_ROWS", 100)
    X = with_rare_group(5000, 0, 4)[0]
    X[1234, 2] = np.nan
    model = FuzzyGraphClustering(3, max_fit_samples=100, random_state=0).fit(X)
    assert (model.features_.has_missing_, model.features_.n_missing_) == (True, 1)


def test_the_sketch_labels_as_the_whole_graph_does_and_is_stored(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "SKETCH_ROWS", 1000)
    X, _ = make_moons(12_000, noise=0.1, random_state=0)
    model = FuzzyGraphClustering(2, max_fit_samples=6000, n_init=2, random_state=0).fit(X)
    borders = model.model_.borders
    assert isinstance(borders, SketchedModel)
    reduced = model.embedded_rows(dfuzzy.blocks.as_rows(X)).collect("reduced")
    whole = borders.whole.measure(reduced)[:, :-1].argmax(axis=1)
    assert np.mean(whole == model.labels_) > 0.9995
    assert model.outlier_score([[3.0, 3.0]])[0] > 3
    dfuzzy.save(model, tmp_path / "model.zarr")
    assert_array_equal(dfuzzy.load(tmp_path / "model.zarr").predict(X), model.labels_)


@pytest.mark.services
def test_a_cluster_gives_the_same_labels_and_keeps_the_graph(on_cluster, monkeypatch):
    X, fetched, value = with_rare_group(45_000, 30)[0], [], Broadcast.value.fget
    model = FuzzyGraphClustering(4, max_fit_samples=21_000, n_init=2, random_state=0)
    expected = model.fit_predict(X)
    monkeypatch.setattr(
        Broadcast, "value", property(lambda s: fetched.append(value(s)) or value(s))
    )
    with on_cluster():
        assert_array_equal(model.fit_predict(X), expected)

    def leaves(tree):
        return [x for part in tree for x in leaves(part)] if isinstance(tree, tuple) else [tree]

    graphs = [leaf.shape[0] for leaf in leaves(tuple(fetched)) if issparse(leaf)]
    assert max(graphs) == constants.PILOT_ROWS


@pytest.mark.parametrize("most", [300, 10**6])
def test_the_last_pass_is_a_stage(most, monkeypatch, tmp_path):
    monkeypatch.setattr("dfuzzy.base.MEMBERSHIP_BYTES", 1000)
    model = FuzzyGraphClustering(3, max_fit_samples=most, n_init=1, random_state=0)
    with dfuzzy.workspace(tmp_path) as workspace:
        for _ in range(2):
            model.fit(with_rare_group(600, 0)[0])
    assert "memberships" in workspace.reused


def test_a_draw_has_enough_of_each_group():
    labels = np.repeat([0, 1, 2], [10_000, 50, 3])
    drawn = draw_by_group(labels, 200, 20, np.random.default_rng(0))
    assert np.bincount(labels[drawn])[1:].tolist() == [20, 3]
    assert 195 <= np.count_nonzero(labels[drawn] == 0) <= 200
    assert (np.diff(drawn) > 0).all()
