"""Splits, merges, names and examples, and the samples that are suggested for those."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, make_blobs, make_moons

import dfuzzy
from dfuzzy import FuzzyGraphClustering
from dfuzzy.errors import InputError
from dfuzzy.metrics import accuracy
from dfuzzy.solvers.editing.regroup import Part, regroup


@pytest.fixture(scope="module")
def digits():
    X, y = load_digits(return_X_y=True)
    images = X.reshape(-1, 8, 8)
    return FuzzyGraphClustering(7, n_init=1, random_state=0).fit(images), images, y


def named(model, labels=None):
    return np.array(model.names_)[model.labels_ if labels is None else labels]


def check_contracts(model, X):
    memberships = np.asarray(model.memberships_)
    assert memberships.shape == (len(X), model.n_clusters_) == (len(X), len(model.names_))
    assert_allclose(memberships.sum(axis=1), 1, atol=1e-5)
    assert memberships.min() >= 0
    assert_array_equal(memberships.argmax(axis=1), model.labels_)
    assert np.bincount(model.labels_, minlength=model.n_clusters_).all()
    assert_array_equal(model.predict(X), model.labels_)
    assert_allclose(model.predict_proba(X), memberships, atol=1e-4)


def test_a_merge_moves_only_the_highest_number(digits):
    model, X, _ = digits
    before = model.labels_.copy()
    better = model.refine(merge=[[1, 4]], names={0: "zero", 4: "both", 6: "last"})
    assert_array_equal(better.labels_, np.array([0, 1, 2, 3, 1, 5, 4])[before])
    assert better.names_ == ["zero", "both", "", "", "last", ""]
    assert better.sources_ == [[0], [1, 4], [2], [3], [6], [5]]
    assert_array_equal(better.outlier_scores_, model.outlier_scores_)
    assert better.levels_ == [6]
    check_contracts(better, X)
    assert_array_equal(model.labels_, before)
    assert model.names_ == [""] * 7


def test_a_split_parts_two_digits_and_touches_no_other_cluster(digits):
    model, X, y = digits
    mixed = np.argmax(
        [np.sort(np.bincount(y[model.labels_ == j], minlength=10))[-2] for j in range(7)]
    )
    better, is_in = model.refine(split=[mixed], names={mixed: "big"}), model.labels_ == mixed
    assert_array_equal(better.labels_[~is_in], model.labels_[~is_in])
    assert set(better.labels_[is_in]) == {mixed, 7}
    assert (better.names_[mixed], better.names_[7]) == ("big", "")
    assert accuracy(y, better.labels_) > accuracy(y, model.labels_) + 0.07
    check_contracts(better, X)


def test_suggested_labels_spread_and_outlast_storing(digits, tmp_path):
    model, X, y = digits
    rows = model.suggest(60)
    assert len(set(rows)) == 60
    assert set(model.labels_[rows[:7]]) == set(range(7))
    better = model.refine(examples={row: y[row] for row in rows})
    assert np.mean(named(better) == y.astype(str)) > 0.9 > accuracy(y, model.labels_)
    assert_array_equal(named(better)[rows], y[rows].astype(str))
    assert (better.memberships_[rows].max(axis=1) == 1).all()
    assert not set(better.suggest(60)) & set(rows)
    again = better.refine(split=[0], merge=[[1, 2]]).refine(examples={5: "odd"})
    dfuzzy.save(again, tmp_path / "m.zarr")
    for twin in again, dfuzzy.load(tmp_path / "m.zarr"), pickle.loads(pickle.dumps(again)):
        assert twin.names_ == again.names_
        check_contracts(twin, X)
    shaken = X + np.random.default_rng(0).normal(0, 0.3, X.shape)
    assert np.mean(named(better, better.predict(shaken)) == y.astype(str)) > 0.88


def test_examples_that_agree_only_name_their_clusters(digits):
    model = digits[0]
    rows = [np.flatnonzero(model.labels_ == cluster)[:2] for cluster in (2, 5)]
    better = model.refine(examples=dict(zip(np.concatenate(rows), "aabb", strict=True)))
    assert_array_equal(better.labels_, model.labels_)
    assert better.names_ == ["", "", "a", "", "", "b", ""]
    assert_array_equal(better.stability_, model.stability_)


def test_one_example_in_a_named_cluster_takes_few_others_along(digits):
    model = digits[0].refine(names={0: "daisy", 1: "rose"})
    row = np.flatnonzero(model.labels_ == 0)[3]
    better = model.refine(examples={row: "rose"})
    moved = np.flatnonzero(better.labels_ != model.labels_)
    assert row in moved
    assert len(moved) < 30
    assert (set(model.labels_[moved]), set(better.labels_[moved])) == ({0}, {1})
    again = better.refine(examples={np.flatnonzero(model.labels_ == 1)[3]: "daisy"})
    assert 0 < np.count_nonzero(again.labels_ != better.labels_) < 30


def test_labels_follow_long_curves():
    X, y = make_moons(6000, noise=0.05, random_state=0)
    model = FuzzyGraphClustering(1, n_init=1, random_state=0).fit(X)
    ends = [np.flatnonzero(y == moon)[X[y == moon, 0].argmax()] for moon in (0, 1)]
    assert_array_equal(
        named(model.refine(examples=dict(zip(ends, "01", strict=True)))), y.astype(str)
    )


@pytest.mark.parametrize("is_lazy", [False, True])
def test_rows_beyond_the_graph_need_the_input(is_lazy, monkeypatch):
    monkeypatch.setattr("dfuzzy.base.MEMBERSHIP_BYTES", 1000 if is_lazy else 10**9)
    X, y = make_blobs(1500, 5, centers=4, random_state=1)
    data = da.from_array(X, chunks=(400, -1)) if is_lazy else X
    model = FuzzyGraphClustering(2, max_fit_samples=400, n_init=1, random_state=0).fit(data)
    assert model.mixture_ is not None
    assert model.refine(merge=[[0, 1]]).n_clusters_ == 1
    with pytest.raises(InputError, match=r"holds 400 of the 1,500 samples.*pass it as X"):
        model.refine(split=[0])
    beyond = np.setdiff1d(np.arange(1500), model.graph_.rows)[:24]
    better = model.refine(examples={row: y[row] for row in beyond}, X=data)
    assert np.mean(named(better) == y.astype(str)) > 0.99
    check_contracts(better, X)
    assert set(y[model.similar(beyond[0], 5, X=data)]) == {y[beyond[0]]}


def test_a_table_takes_ids_and_its_copies_move_together():
    X, y = make_blobs(200, 3, centers=3, random_state=3)
    frame = pd.DataFrame(np.tile(X, (2, 1)), [f"s{row}" for row in range(400)], list("abc"))
    frame["kind"] = np.tile(np.array(list("xyy"))[y], 2)
    model = FuzzyGraphClustering(2, random_state=0).fit(frame)
    better = model.refine(examples={f"s{row}": y[row] for row in model.suggest(12)})
    assert np.mean(named(better) == np.tile(y, 2).astype(str)) > 0.95
    check_contracts(better, frame)
    with pytest.raises(InputError, match="rows 0 and 200 are the same"):
        model.refine(examples={"s0": "a", "s200": "b"})


@pytest.mark.parametrize(
    "method",
    [
        "FuzzyCMeans",
        "KMeans",
        "NoiseFuzzyCMeans",
        "FusedTSKClustering",
        "DensityPeakSpectralClustering",
    ],
)
def test_other_methods_take_names_and_merges(method, tmp_path):
    X = np.random.default_rng(0).random((200, 3))
    model = getattr(dfuzzy, method)(5, random_state=0).fit(X)
    better = model.refine(merge=[[0, 1], [1, 2]], names={3: "x"})
    assert_array_equal(better.labels_, np.array([0, 0, 0, 1, 2])[model.labels_])
    assert better.renumber([1, 2, 0]).names_ == ["x", "", ""]
    dfuzzy.save(better, tmp_path / "m.zarr")
    check_contracts(dfuzzy.load(tmp_path / "m.zarr"), X)
    with pytest.raises(InputError, match="takes names and merges"):
        model.refine(split=[0])


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ({}, "nothing to do"),
        ({"split": [7]}, "no cluster 7; they are 0 to 6"),
        ({"split": 3}, r"split must be a list such as \[3\]"),
        ({"merge": [1, 4]}, r"such as \[\[1, 4\]\]"),
        ({"merge": [[1, 1]]}, "two different clusters"),
        ({"merge": [[1, 2]], "split": [2]}, "both merged and split"),
        ({"merge": [[1, 2]], "names": {1: "a", 2: "b"}}, "merged, but get the names"),
        ({"names": {0: "x" * 201}}, "at most 200"),
        ({"examples": {-1: "a"}}, "no row -1"),
        ({"examples": {"img": "a"}}, "no row 'img'"),
        ({"examples": {3: " "}}, "has no label"),
        ({"examples": {3: pd.NA}}, "has no label"),
        ({"examples": [3]}, "must be a dict"),
    ],
)
def test_bad_edits(digits, edits, message):
    with pytest.raises(InputError, match=message):
        digits[0].refine(**edits)


@pytest.mark.parametrize("n_rows", [1, 2, 3, 7])
def test_tiny_data(n_rows):
    X = np.random.default_rng(0).random((n_rows, 2))
    model = FuzzyGraphClustering(1, random_state=0).fit(X)
    assert sorted(model.suggest()) == [*range(n_rows)]
    assert (len(model.similar(0)), model.duplicates(), model.new_groups(X)) == (n_rows - 1, [], [])
    better = model.refine(examples={row: row for row in range(n_rows)})
    assert named(better).tolist() == [*map(str, range(n_rows))]
    with pytest.raises(InputError, match="cannot be split"):
        better.refine(split=[0])
    if n_rows > 1:
        check_contracts(model.refine(split=[0]), X)


@given(st.lists(st.lists(st.sampled_from(["", "", "a", "b"]), min_size=1, max_size=3), min_size=1))
def test_numbers_have_no_gaps_and_stay_where_they_can(clusters):
    parts = [
        Part(j, 1 / (1 + at), name) for j, own in enumerate(clusters) for at, name in enumerate(own)
    ]
    targets, shares, names = regroup(parts)
    assert sorted(set(targets)) == [*range(len(names))]
    assert [names[target] for target in targets] == [part.name for part in parts]
    assert_allclose(shares.sum(axis=1), 1)
    for part, target in zip(parts, targets, strict=True):
        if part.fraction == 1 and not part.name and part.cluster < len(names):
            assert target == part.cluster
