"""Tables with missing cells, scaled rows and no count, on the command line."""

import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_array_equal

from dfuzzy import FusedTSKClustering, InputError, load, open_samples, save
from dfuzzy.features import ColumnScaler, MeanImputer, RowScaler
from tests.helpers import blobs, real_file

pytestmark = pytest.mark.slow


@pytest.fixture
def gapped(folder):
    X, y = blobs(width=8)
    X *= [1, 1, 1, 1, 1, 1, 1, 100]
    X[[0, 5, 9], [0, 3, 3]] = np.nan
    np.savez("gaps.npz", X=X, y=y)
    return X


@pytest.mark.parametrize(
    ("options", "handling"),
    [("", "similar rows"), ("--method fcm --scale minmax", "partial distances")],
)
def test_missing_cells_just_work_and_are_reported(dfuzzy, gapped, options, handling):
    summary = dfuzzy(f"cluster gaps.npz -k 3 -o a.zarr --truth gaps.npz --json {options}").summary
    assert summary["missing"] == {"count": 3, "handling": handling}
    assert summary["scale"] != "none"
    assert summary["scores"]["accuracy"] == 1
    assert dfuzzy("predict a.zarr gaps.npz -o b.zarr --json").summary["sizes"] == summary["sizes"]


def test_the_summary_says_what_was_done_only_if_anything_was(dfuzzy, gapped):
    out = dfuzzy("cluster gaps.npz -k 3 -o a.zarr --method gk --scale none").out
    assert "3 values (0.12%), filled from the most similar rows" in out
    np.save("images", gapped.reshape(-1, 2, 4))
    out = dfuzzy("cluster images.npy -k 3 -o c.zarr --method gk").out
    assert "3 values (0.12%), filled with their columns' means" in out
    assert "Missing" not in dfuzzy("cluster blobs.npz -k auto -o b.zarr --method fcm").out
    assert load("b.zarr").n_clusters_ == 3


@pytest.mark.parametrize(
    "options",
    ["--method gk --scale none", "--method gk --scale rows", "--method pca-fcm --scale standard"],
)
def test_a_loaded_model_fills_gaps_as_the_command_does(dfuzzy, gapped, options):
    table = pd.DataFrame(gapped, columns=[*"abcdefgh"])
    table.to_csv("gaps.csv", index=False)
    table.dropna().to_csv("whole.csv", index=False)
    assert dfuzzy(f"cluster whole.csv -k 3 -o a.zarr {options}").status == 0
    missing = dfuzzy("predict a.zarr gaps.csv -o b.zarr --json").summary["missing"]
    assert missing == {"count": 3, "handling": "fitted means"}
    stored, samples = zarr.open_group("b.zarr"), open_samples("gaps.csv")

    save(load("a.zarr"), "again.zarr")
    for model in map(load, ["a.zarr", "b.zarr", "again.zarr"]):
        assert_array_equal(model.predict_proba(samples), stored["memberships"][:])
        assert_array_equal(model.outlier_score(samples), stored["outlier_scores"][:])
        assert_array_equal(model.predict(table), stored["labels"][:])
    by_hand = table.fillna(table.dropna().mean())
    np.testing.assert_allclose(model.predict_proba(table), model.predict_proba(by_hand), atol=1e-6)
    with pytest.raises(InputError, match="column 0 is 'h'"):
        model.predict(table.iloc[:, ::-1])
    with pytest.raises(InputError, match="NaN"):
        model.fit(by_hand).predict(table)


def test_a_model_that_only_fills_gaps_loads_as_its_clusterer(dfuzzy, gapped):
    pd.DataFrame(gapped, columns=[*"abcdefgh"]).dropna().to_csv("whole.csv", index=False)
    assert dfuzzy("cluster whole.csv -k 3 -o a.zarr --method fused-tsk --scale none").status == 0
    model = load("a.zarr")
    assert type(model) is FusedTSKClustering
    assert model.n_clusters == zarr.open_group("a.zarr").attrs["parameters"]["n_clusters"] == 3


def test_expression_profiles(dfuzzy):
    line = f"cluster {real_file('files/cyano.txt')} -k 4 -o a.zarr --method fcm --scale rows --json"
    sizes = dfuzzy(line).summary["sizes"]
    assert sum(sizes) == 90
    assert min(sizes) > 0


def test_the_scalers_skip_missing_values(small_blocks, gapped):
    X = gapped
    X[:80, 1], X[:, 2] = np.nan, np.nan
    some = np.delete(X, 2, axis=1)
    low, high = np.nanmin(some, axis=0), np.nanmax(some, axis=0)
    expected = {
        "standard": (some - np.nanmean(some, axis=0)) / np.nanstd(some, axis=0),
        "minmax": (some - low) / (high - low),
    }
    for method, scaled in expected.items():
        found = ColumnScaler(method).fit_transform(X)
        np.testing.assert_allclose(found, np.insert(scaled, 2, np.nan, axis=1), atol=1e-12)
    rows = (X - np.nanmean(X, axis=1, keepdims=True)) / np.nanstd(X, axis=1, keepdims=True)
    np.testing.assert_allclose(RowScaler().fit_transform(X), rows, atol=1e-12)
    means = np.insert(np.nanmean(some, axis=0), 2, 0)
    np.testing.assert_allclose(MeanImputer().fit_transform(X), np.where(np.isnan(X), means, X))
