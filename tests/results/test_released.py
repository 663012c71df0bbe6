"""Results that released versions stored must load whole, and answer as they did then."""

import contextlib
import tarfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import dfuzzy
from dfuzzy.cli import run
from dfuzzy.results.output import FORMAT_VERSION
from tests.helpers import missing

ARCHIVES = sorted(Path(__file__).with_name("samples").glob("format-*.tar.xz"))


def results_in(path):
    with tarfile.open(path) as archive:
        return sorted(Path(name).stem for name in archive.getnames() if name.endswith(".npz"))


RESULTS = [(path.name.partition(".")[0], name) for path in ARCHIVES for name in results_in(path)]
WITH_NETWORK = [
    pytest.param(version, name, marks=[pytest.mark.photos] * (name == "photos"))
    for version, name in RESULTS
]


@pytest.fixture(scope="module")
def samples_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for path in ARCHIVES:
        with tarfile.open(path) as archive:
            archive.extractall(folder / path.name.partition(".")[0], filter="data")
    return folder


@pytest.fixture
def folder(samples_folder, version):
    return samples_folder / version


def expected(folder, name, prefix):
    with np.load(folder / f"{name}.npz") as stored:
        return {key.removeprefix(prefix): stored[key] for key in stored if key.startswith(prefix)}


def new_input(folder, name):
    return folder / expected(folder, name, "input")[""].item()


def test_each_format_has_a_sample():
    assert {version for version, _ in RESULTS} == {f"format-{n + 1}" for n in range(FORMAT_VERSION)}


@pytest.mark.parametrize(("version", "count"), [("format-1", 38), ("format-2", 48)])
def test_the_sample_covers_each_kind_of_result(folder, count):
    assert len(list(folder.glob("*.zarr"))) == count
    branches = {
        name: dfuzzy.load(folder / f"{name}.zarr") for name in ("graph-cut", "graph-images")
    }
    assert all(model.mixture_ is None for model in branches.values())
    assert dfuzzy.load(folder / "graph-ellipsoids.zarr").mixture_.whiteners is not None


@pytest.mark.parametrize("version", ["format-2"])
def test_the_sample_holds_levels_and_votes(folder):
    model = dfuzzy.load(folder / "graph-levels.zarr")
    assert zarr.open_group(folder / "graph-levels.zarr")["level"][:].tolist() == model.levels_
    assert len(model.levels_) > 1
    assert model.model_.votes.shape[1] == model.n_clusters_


@pytest.mark.parametrize("version", ["format-1"])
def test_a_result_without_a_graph_takes_names_and_merges(folder, tmp_path, capsys):
    refine = ["refine", str(folder / "graph-images.zarr"), "-o", str(tmp_path / "new.zarr")]
    assert run([*refine, "--split", "0"]) == 2
    assert "kept no graph" in capsys.readouterr().err
    assert run([*refine, "--merge", "0,1", "--name", "1=both"]) == 0
    before, after = dfuzzy.load(refine[1]), dfuzzy.load(refine[3])
    assert_array_equal(np.array(after.names_)[after.labels_] == "both", before.labels_ < 2)


@pytest.mark.slow
@pytest.mark.parametrize(("version", "name"), RESULTS)
def test_a_released_result_keeps_its_values(name, folder, tmp_path):
    loaded = dfuzzy.load(folder / f"{name}.zarr")
    dfuzzy.save(loaded, tmp_path / "again.zarr")
    fitted = expected(folder, name, "fitted-")
    assert "n_features_in_" in fitted
    for model in loaded, dfuzzy.load(tmp_path / "again.zarr"):
        last = model[-1] if hasattr(model, "steps") else model
        for attribute, value in fitted.items():
            assert_array_equal(getattr(last, attribute), value, err_msg=attribute)
        for count, labels in expected(folder, name, "level-").items():
            assert_array_equal(model.labels_at(int(count)), labels)

    if arrays := expected(folder, name, "array-"):
        target = tmp_path / "labels.parquet"
        assert run(["export", str(folder / f"{name}.zarr"), str(target), "--all-memberships"]) == 0
        table = pd.read_parquet(target)
        assert_array_equal(table["id"], arrays.get("ids", np.arange(len(table))))
        assert_array_equal(table["cluster"], arrays["labels"])
        assert_array_equal(table["outlier_score"], arrays["outlier_scores"])
        assert_array_equal(table.filter(regex=r"membership_\d"), arrays["memberships"])
        levels = {
            f"cluster_{count}": arrays["levels"][:, at].tolist()
            for at, count in enumerate(arrays.get("level", ()))
            if count != arrays["memberships"].shape[1]
        }
        assert table.filter(regex=r"cluster_\d").to_dict("list") == levels


@pytest.mark.slow
@pytest.mark.parametrize(("version", "name"), WITH_NETWORK)
def test_a_released_model_answers_as_it_did(name, folder, tmp_path, monkeypatch):
    monkeypatch.setattr("dfuzzy.features.network.has_fast_bytes", lambda: False)  # as when stored
    if name == "photos" and not find_spec("transformers"):
        missing("needs the photos extra")
    model, answers = dfuzzy.load(folder / f"{name}.zarr"), expected(folder, name, "answer-")
    samples = dfuzzy.open_samples(new_input(folder, name))
    assert answers
    for method, value in answers.items():
        # Another CPU may round otherwise.
        assert_allclose(getattr(model, method)(samples), value, 1e-3, 1e-3, err_msg=method)

    if "predict" in answers:
        with contextlib.chdir(tmp_path):
            stored, given = folder / f"{name}.zarr", new_input(folder, name)
            assert run(["predict", str(stored), str(given), "-o", "new.zarr"]) == 0
            assert run(["export", "new.zarr", "new.csv"]) == 0
            assert_array_equal(pd.read_csv("new.csv")["cluster"], answers["predict"])


@pytest.mark.parametrize("version", ["format-1"])
@pytest.mark.parametrize("name", ["graph", "kernel-fcm-input"])
def test_a_released_result_fills_gaps_with_its_means(name, folder, tmp_path):
    stored, table = folder / f"{name}.zarr", pd.read_csv(folder / "new-gaps.csv", index_col=0)
    means = pd.read_csv(folder / "table.csv", index_col=0).mean()
    model = dfuzzy.load(stored)
    memberships = model.predict_proba(table.fillna(means))
    assert_allclose(model.predict_proba(table), memberships, atol=1e-5)
    new = tmp_path / "new.zarr"
    assert run(["predict", str(stored), str(folder / "new-gaps.csv"), "-o", str(new)]) == 0
    assert_allclose(zarr.open_group(new)["memberships"][:], memberships, atol=1e-5)
