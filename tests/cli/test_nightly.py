"""--align-to, and what the summary says about a result."""

import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal

from dfuzzy import FuzzyCMeans, align, load, save
from tests.helpers import blobs

pytestmark = pytest.mark.slow

FCM = "--method fcm --workspace none"


def night(name, sizes, *, ids=False, width=2):
    """Save far groups of these sizes, and return each row's group."""
    group = np.repeat(np.arange(len(sizes)), sizes)
    X = 50.0 * group[:, None] + np.random.default_rng(0).normal(size=(len(group), width))
    names = [f"{number}-{row}" for number, size in enumerate(sizes) for row in range(size)]
    np.savez(name, X=X, **({"ids": names} if ids else {}))
    return group


def stored(name, array="labels"):
    return zarr.open_group(name, mode="r")[array][:]


@pytest.mark.parametrize("ids", [False, True])
def test_numbers_outlast_a_change_of_sizes_in_the_same_output(ids, dfuzzy):
    command = f"cluster x.npz -k 3 {FCM} --scale standard -o o.zarr --overwrite --align-to o.zarr"
    night("x", [40, 30, 20], ids=ids)
    assert "to align to yet" in dfuzzy(command).out
    group = night("x", [25, 30, 45], ids=ids, width=3 if ids else 2)
    out = " ".join(dfuzzy(command).out.split())
    assert f"by its {'ids' if ids else 'predictions'}: 100.0%" in out
    assert "Grew 2 (+25) Shrank 0 (-15)" in out
    assert_array_equal(stored("o.zarr"), group)
    dfuzzy("predict o.zarr x.npz -o new.zarr")
    assert_array_equal(stored("new.zarr"), group)
    scores = stored("o.zarr", "outlier_scores")
    assert_allclose(stored("new.zarr", "outlier_scores"), scores, atol=1e-5)
    assert_array_equal(load("o.zarr").outlier_scores_, scores)


def test_counts_may_differ(dfuzzy):
    night("old", [40, 30, 20])
    dfuzzy(f"cluster old.npz -k 3 {FCM} -o old.zarr")
    group = night("more", [40, 30, 22, 10])
    more = dfuzzy(f"cluster more.npz -k 4 {FCM} -o more.zarr --align-to old.zarr --json").summary
    assert_array_equal(stored("more.zarr"), group)
    assert more["alignment"]["clusters"][3] == {"size": 10, "was": None, "change": 10}
    assert more["alignment"]["moves"] == [{"from": 2, "to": 3, "rows": 10}]

    group = night("fewer", [0, 30, 50])
    out = dfuzzy(f"cluster fewer.npz -k 2 {FCM} -o fewer.zarr --align-to old.zarr").out
    assert_array_equal(stored("fewer.zarr"), np.where(group == 1, 1, 0))
    assert "Renumbered 0 (was 2) Gone 0" in " ".join(out.split())


def test_a_result_that_cannot_be_compared_is_refused_before_the_fit(dfuzzy, monkeypatch):
    night("old", [40, 30])
    dfuzzy(f"cluster old.npz -k 2 {FCM} -o old.zarr")
    monkeypatch.setattr(FuzzyCMeans, "_fit", None)
    for previous, cause in [("old.zarr", "5 features"), ("typo.zarr", "does not exist")]:
        done = dfuzzy(f"cluster blobs.npz -k 2 {FCM} -o new.zarr --align-to {previous}")
        assert done.status == 2
        assert cause in done.err


def test_repeated_ids_are_left_aside_and_numbers_match_text(tmp_path):
    X = np.array([[0.0], [0.1], [0.2], [9.0], [9.1]])
    save(FuzzyCMeans(2).fit(X), tmp_path / "old.zarr", ids=[1, 2, 3, 4, 5])
    model = FuzzyCMeans(2).fit(X)
    changes = align(model, tmp_path / "old.zarr", X, ids=["4", "5", "3", "3", "1"])
    assert (changes["matched_by"], changes["kept"]) == ("ids", 1)
    assert_array_equal(model.predict(X), [1, 1, 1, 0, 0])


@pytest.mark.parametrize(("stability", "clear"), [([0.9, 0.1], True), ([0.6, 1.0], False)])
def test_the_summary_weights_stability_by_size(stability, clear, dfuzzy, monkeypatch):
    for name, value in {"stability_": stability, "n_fit_samples_": 50}.items():
        monkeypatch.setattr(FuzzyCMeans, name, value, raising=False)
    night("x", [90, 10])
    out = " ".join(dfuzzy(f"cluster x.npz -k 2 {FCM} -o o.zarr").out.split())
    assert "Stability {:.2f} {:.2f}".format(*stability) in out
    assert ("not clear" not in out) == clear
    assert "Graph of 50 rows" in out
    np.save("far", [[0, 0], [0, 20]])
    predicted = dfuzzy("predict o.zarr far.npy -o new.zarr --json").summary
    assert predicted["strong_outliers"] == 0.5
    assert "stability" not in predicted


@pytest.mark.parametrize(("sizes", "words"), [([99], "found no groups"), ([50] * 3, "runners-up")])
def test_the_summary_explains_an_automatic_count(sizes, words, dfuzzy):
    night("x", sizes)
    out = dfuzzy(f"cluster x.npz -k auto {FCM} -o o.zarr").out
    assert f"{len(sizes)}, by FuzzyCMeans" in out
    assert words in out


def test_a_saved_index_does_not_pass_for_the_samples_names(dfuzzy):
    X = blobs(600)[0]
    for name, order in {"one": np.arange(600), "two": np.argsort(X[:, 0] % 0.01)}.items():
        pd.DataFrame(X[order], columns=list("abcde")).to_csv(f"{name}.csv")
    assert dfuzzy("cluster one.csv -k 3 -o one.zarr").status == 0
    summary = dfuzzy("cluster two.csv -k 3 -o two.zarr --align-to one.zarr --json").summary
    assert (summary["alignment"]["matched_by"], summary["alignment"]["kept"]) == ("predictions", 1)


def test_a_scaled_result_keeps_its_hierarchy(dfuzzy):
    assert dfuzzy("cluster blobs.npz -k 3 --scale minmax -o out.zarr").status == 0
    model = load("out.zarr")
    assert (len(set(model.labels_at(2))), len(model.stability_)) == (2, 3)


def test_the_summary_gives_the_share_of_noise(dfuzzy):
    X = blobs(180, 2, spread=30)[0]
    np.save("noisy.npy", np.vstack([X, np.random.default_rng(0).uniform(200, 900, (20, 2))]))
    summary = dfuzzy("cluster noisy.npy -k 3 --method noise-fcm -o out.zarr --json").summary
    assert summary["noise_share"] == pytest.approx(0.1, abs=0.02)
