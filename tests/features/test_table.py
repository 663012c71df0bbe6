"""The features of raw tables, alone and in the default method."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine

from dfuzzy import FuzzyGraphClustering, InputError, describe, load, save
from dfuzzy.features import TableFeatures
from dfuzzy.metrics import accuracy
from dfuzzy.solvers.tables.gaps import fill_gaps
from tests.helpers import blobs, customers

TABLE, y = customers()
WINE, CULTIVARS = load_wine(return_X_y=True, as_frame=True)


def fit(X, count=3, **settings):
    return FuzzyGraphClustering(count, random_state=0, **settings).fit(X)


def counts(n=300, width=40):
    """Reads of three kinds of cell, at depths that say nothing of the kind."""
    rng, kinds = np.random.default_rng(0), np.arange(n) % 3
    rates = rng.lognormal(0, 0.7, (3, width))[kinds] * rng.lognormal(1.5, 1, (n, 1))
    return rng.poisson(rates).astype(float), kinds


@pytest.fixture(scope="module")
def model():
    return fit(TABLE)


def test_each_kind_is_told_apart():
    rng = np.random.default_rng(1)
    more = {"site": 4.0, "luck": rng.normal(size=300), "label": y, "text": list(blobs(width=8)[0])}
    assert TableFeatures().fit(TABLE.assign(**more)).columns_by_kind() == {
        "identifier": ["id", "email", "postcode"],
        "measurement": ["age"],
        "amount": ["spend"],
        "category": ["plan", "active", "branch"],
        "date": ["joined"],
        "constant": ["site"],
        "unrelated": ["luck"],
        "classes": ["label"],
        "vector": ["text"],
    }


def test_a_mixed_table_is_clustered_by_what_describes_its_rows(model):
    assert accuracy(y, model.labels_) > 0.97
    drivers = describe(model, TABLE).attrs["drivers"]
    assert set(drivers) == {"age", "spend", "plan", "active", "branch", "joined"}
    assert list(drivers.values()) == sorted(drivers.values(), reverse=True)


@pytest.mark.parametrize("nuisance", ["serial", "timestamp", "seconds", "postcode", "fill row"])
def test_what_describes_nothing_changes_little(nuisance):
    rng, n = np.random.default_rng(0), len(WINE)
    seconds = 1.7e9 + rng.integers(10**7, size=n)
    spoilt = {
        "serial": WINE.assign(extra=rng.permutation(n)),
        "timestamp": WINE.assign(extra=pd.to_datetime(seconds, unit="s")),
        "seconds": WINE.assign(extra=seconds),
        "postcode": WINE.assign(extra=rng.choice(rng.integers(10_000, 99_999, 30), n)),
        "fill row": WINE.reindex(range(n + 1), fill_value=-9999),
    }[nuisance]
    expected = fit(WINE).labels_
    assert accuracy(CULTIVARS, expected) > 0.93
    assert accuracy(expected, fit(spoilt).labels_[:n]) > 0.97


def test_the_unit_of_a_single_column_does_not_matter():
    changed = TABLE.assign(age=TABLE.age * 1e-6 + 5, spend=TABLE.spend * 1e6)
    expected = TableFeatures().fit_transform(TABLE)
    assert_allclose(TableFeatures().fit_transform(changed), expected, atol=1e-4)


def test_columns_of_one_unit_keep_their_geometry():
    X = blobs(width=30)[0]
    assert_array_equal(TableFeatures().fit_transform(X), X)


@pytest.mark.parametrize("unit", [1, 0.37])
def test_counts_are_normalised_by_depth(unit):
    X, kinds = counts()
    fitted = fit(X := X * unit)
    assert set(fitted.features_.kinds_.values()) == {"count"}
    assert accuracy(kinds, fitted.labels_) > 0.93
    assert_allclose(fitted.features_.transform(7 * X), fitted.features_.transform(X), atol=1e-9)


@pytest.mark.parametrize("is_list", [True, False])
def test_a_token_count_does_not_drown_an_embedding(is_list):
    X, topics = blobs(width=64, spread=0.7)
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    frame = pd.DataFrame({"embedding": list(X)}) if is_list else pd.DataFrame(X).add_prefix("e")
    frame["n_tokens"] = np.random.default_rng(1).lognormal(5, 1, len(X)).round()
    assert accuracy(topics, fit(frame).labels_) > 0.97


@pytest.mark.parametrize(("width", "fraction"), [(5, 0.02), (5, 0.2), (40, 0.2)])
def test_gaps_add_no_clusters(width, fraction):
    X, groups = blobs(900, width)
    X[np.random.default_rng(1).random(X.shape) < fraction] = np.nan
    fitted = fit(X, "auto")
    assert fitted.n_clusters_ == 3
    assert accuracy(groups, fitted.labels_) > 0.99


def test_an_unseen_level_is_a_gap(model):
    unseen = TABLE.assign(plan="gold")
    assert accuracy(y, model.predict(unseen)) > 0.95
    blank = TABLE.assign(plan=TABLE.plan.where(TABLE.index >= 20))
    assert_array_equal(model.predict_proba(unseen)[:20], model.predict_proba(blank)[:20])
    features = TableFeatures(fill=False).fit(TABLE)
    is_level = [name.startswith("plan#") for name in features.get_feature_names_out()]
    assert (np.isnan(features.transform(unseen)) == is_level).all()


def test_new_rows_need_only_the_columns_that_were_used(model):
    used = TABLE.drop(columns=["id", "email", "postcode"])
    assert_array_equal(model.predict(used.iloc[:, ::-1].assign(note="new")), model.labels_)
    assert_array_equal(model.predict(TABLE[5:6]), model.labels_[5:6])
    with pytest.raises(InputError, match="lacks the column 'age'"):
        model.predict(used.drop(columns="age"))


def test_kinds_are_corrected_by_name_or_number():
    given = {"postcode": "measurement", "spend": "measurement", 5: "identifier"}
    found = fit(TABLE, features=TableFeatures(given)).features_
    assert [found.kinds_[name] for name in ("postcode", "spend", "plan")] == list(given.values())
    names = {name.partition("#")[0] for name in found.get_feature_names_out()}
    assert names == {"age", "spend", "active", "branch", "joined", "postcode"}


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"agee": "amount"}, "no column 'agee'"),
        ({0: "amount"}, "no column 0"),
        ({10: "amount"}, "no column 10"),
        ({"age": "number"}, "kind of column 'age' must be"),
        ({"plan": "amount"}, "'plan' holds words"),
        (["age"], "must map columns"),
        (dict.fromkeys(TABLE, "identifier"), "every column is like an id"),
    ],
)
def test_impossible_kinds_are_refused(kinds, message):
    with pytest.raises(InputError, match=message):
        TableFeatures(kinds).fit(TABLE)


@pytest.mark.parametrize("scale", ["auto", "standard", "none"])
def test_in_units_undoes_logarithms_fences_and_scales(scale):
    table = TABLE[["age", "spend", "plan"]].copy()
    table.loc[0, "age"], table.loc[1:2, "spend"] = 900, [0, -20]
    features = TableFeatures(scale=scale).fit(table)
    restored = features.in_units(features.transform(table))
    assert_allclose(restored[:, :2], table[["age", "spend"]], rtol=1e-4, atol=1e-3)


def test_a_dask_frame_gives_the_answer_of_its_pandas_frame(model):
    lazy = dd.from_pandas(TABLE, npartitions=3)
    assert_array_equal(fit(lazy).memberships_, model.memberships_)
    assert_array_equal(model.predict(lazy), model.labels_)


@pytest.mark.parametrize("sparse", [scipy.sparse.csr_array, scipy.sparse.coo_matrix])
def test_a_sparse_matrix_gives_the_answer_of_its_dense_one(sparse):
    X = counts()[0]
    fitted = fit(sparse(X))
    assert_array_equal(fitted.memberships_, fit(X).memberships_)
    assert_array_equal(fitted.predict(sparse(X[:9])), fitted.labels_[:9])


def curves(n, width):
    """Smooth series: each is a sum of five waves."""
    waves = np.cos(np.pi * np.outer(np.arange(5), np.linspace(0, 1, width)))
    return np.random.default_rng(0).normal(size=(n, 5)) @ waves


@pytest.mark.parametrize(("width", "fraction", "error"), [(24, 0.05, 0.03), (1500, 0.2, 0.2)])
def test_gaps_in_smooth_series_follow_from_the_rest_of_the_row(width, fraction, error):
    """The nearest prototype alone is off by over half a deviation."""
    X = curves(400, width)
    is_gap = np.random.default_rng(1).random(X.shape) < fraction
    filled = TableFeatures().fit_transform(np.where(is_gap, np.nan, X))
    assert_allclose(filled[~is_gap], X[~is_gap])
    assert np.std((filled - X)[is_gap]) < error * X.std()


def test_a_stored_model_fills_a_run_of_gaps_that_its_fit_never_saw(tmp_path):
    X = curves(410, 24)
    save(TableFeatures().fit(X[:400]), tmp_path / "model.zarr")
    new = X[400:].copy()
    new[:, 8:14] = np.nan
    assert_allclose(load(tmp_path / "model.zarr").transform(new), X[400:], atol=0.02)


def test_gaps_get_their_gaussian_mean():
    rng = np.random.default_rng(0)
    ties = np.linalg.qr(rng.normal(size=(12, 4))).Q * [0.999, 0.99, 0.9, 0.5]
    covariance = np.linalg.inv(np.eye(12) - ties @ ties.T)
    rows, center = rng.normal(size=(13, 12)), rng.normal(size=12)
    filled = np.where(np.tri(13, 12, -1), np.nan, rows + center)  # from no gap to nothing else
    fill_gaps(filled, np.arange(13), center[None], ties)
    for n, row in enumerate(rows):
        row[:n] = covariance[:n, n:] @ np.linalg.solve(covariance[n:, n:], row[n:])
    assert_allclose(filled, rows + center, atol=1e-3)
