import json
import pkgutil
import shutil
from functools import partial

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray
import zarr
from numpy.testing import assert_array_equal
from sklearn import preprocessing
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline, make_pipeline

import dfuzzy
from dfuzzy import FuzzyCMeans, InputError, cluster, embedding, features, load, save
from dfuzzy.results.models import MIGRATIONS, STORED_CLASSES
from dfuzzy.results.result import Result
from tests.helpers import blobs

X, _ = blobs()
PUBLIC = [
    found
    for package in (cluster, embedding, features)
    for found in (getattr(package, name) for name in package.__all__)
    if isinstance(found, type) and issubclass(found, BaseEstimator)
    if found is not features.PretrainedFeatures  # it needs a network; its own tests save it
]


@pytest.fixture(scope="module")
def model():
    return FuzzyCMeans(3, random_state=0).fit(X)


@pytest.fixture
def saved(model, tmp_path):
    save(model, tmp_path / "out.zarr", ids=[f"é{row}" for row in range(len(X))])
    return tmp_path / "out.zarr"


def edit_attributes(url, **changes):
    metadata = json.loads((url / "zarr.json").read_text())
    metadata["attributes"].update(changes)
    (url / "zarr.json").write_text(json.dumps(metadata))


def test_every_public_estimator_has_a_stored_name_and_every_name_one_class():
    stored = set(map(pkgutil.resolve_name, STORED_CLASSES.values()))
    assert len(stored) == len(STORED_CLASSES)
    assert stored >= {*PUBLIC, features.PretrainedFeatures}


def test_only_later_formats_migrate_a_model_and_in_order(saved, monkeypatch):
    def step(version, name, fields):
        seen = [*fields.get("seen", []), version]
        return fields | {"seen": seen} if name == "dfuzzy.FuzzyCMeans" else fields

    version = zarr.open_group(saved).attrs["format_version"]
    for later in version + 2, version + 1, version:
        monkeypatch.setitem(MIGRATIONS, later, partial(step, later))
    assert load(saved).seen == [version + 1, version + 2]


# Saving refuses a record that has no stored name.
@pytest.mark.slow
@pytest.mark.parametrize("estimator", PUBLIC)
def test_every_public_estimator_answers_the_same_once_loaded(estimator, digits, tmp_path):
    images, new = digits[0][:200], digits[0][200:250]
    fitted = estimator().fit(images)
    save(fitted, tmp_path / "out.zarr")
    loaded = load(tmp_path / "out.zarr")
    assert type(loaded) is estimator
    assert vars(loaded).keys() == vars(fitted).keys()
    assert loaded.get_params() == fitted.get_params()
    answer = "predict_proba" if hasattr(fitted, "predict_proba") else "transform"
    assert_array_equal(getattr(loaded, answer)(new), getattr(fitted, answer)(new), strict=True)


@pytest.mark.parametrize("scaler", [preprocessing.StandardScaler, preprocessing.MinMaxScaler])
def test_a_loaded_pipeline_stands_in_for_its_clusterer(scaler, tmp_path):
    fitted = make_pipeline(scaler(), "passthrough", FuzzyCMeans(3, random_state=0)).fit(X)
    save(fitted, tmp_path / "first.zarr")
    save(load(tmp_path / "first.zarr"), tmp_path / "second.zarr")
    loaded = load(tmp_path / "second.zarr")
    assert isinstance(loaded, Pipeline)
    assert_array_equal(loaded.predict_proba(X), fitted.predict_proba(X))
    assert_array_equal(loaded.memberships_, fitted[-1].memberships_)
    assert_array_equal(clone(loaded).fit(X).labels_, loaded.labels_)


def test_dask_ml_estimators_are_stored(tmp_path):
    from dask_ml import cluster, preprocessing

    lazy = da.from_array(X, chunks=(100, 5))
    kmeans = cluster.KMeans(3, init=np.eye(3, 5), max_iter=2)
    fitted = make_pipeline(preprocessing.StandardScaler(), preprocessing.MinMaxScaler(), kmeans)
    save(fitted.fit(lazy), tmp_path / "out.zarr")
    loaded = load(tmp_path / "out.zarr")
    assert_array_equal(loaded.predict(lazy), fitted.predict(lazy))
    assert_array_equal(loaded.labels_, kmeans.labels_)


@pytest.mark.filterwarnings("error")
def test_zarr_and_xarray_open_a_result(model, saved):
    group = zarr.open_group(saved, mode="r")
    assert set(group) == {"labels", "memberships", "outlier_scores", "ids", "model"}
    assert not [name for name in group["model"] if "labels" in name or "memberships" in name]
    assert group.attrs["parameters"]["n_clusters"] == 3
    assert group.attrs["versions"]["dfuzzy"] == dfuzzy.__version__
    assert group.attrs["stage_times"].keys() == {*model.stage_times_, "save"}
    table = xarray.open_zarr(saved)
    assert dict(table.sizes) == {"sample": len(X), "cluster": 3}
    assert_array_equal(table.labels.values, model.labels_, strict=True)
    assert_array_equal(table.memberships.values, model.memberships_, strict=True)
    assert table.ids.values[1] == "é1"


def test_large_memberships_stay_lazy_both_ways(monkeypatch, small_blocks, tmp_path):
    monkeypatch.setattr("dfuzzy.base.MEMBERSHIP_BYTES", 100)
    fitted = FuzzyCMeans(3, random_state=0).fit(X)
    save(fitted, tmp_path / "out.zarr")
    save(load(tmp_path / "out.zarr"), tmp_path / "out.zarr", overwrite=True)
    loaded = load(tmp_path / "out.zarr")
    assert isinstance(loaded.memberships_, da.Array)
    assert_array_equal(loaded.memberships_, fitted.predict_proba(X))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda url: edit_attributes(url, format_version=3), "format version 3.*upgrade"),
        (lambda url: edit_attributes(url, complete=False), "is unfinished"),
        (lambda url: edit_attributes(url, format="other"), "is not a dfuzzy result"),
        (lambda url: (url / "zarr.json").write_text('{"attr'), "is damaged"),
        (lambda url: (url / "labels/c/0").unlink(), "labels is damaged"),
        (lambda url: shutil.rmtree(url / "memberships"), "memberships is damaged"),
        (lambda url: shutil.rmtree(url / "model"), "model is damaged"),
    ],
)
def test_a_spoilt_result_is_refused_by_name(spoil, message, saved):
    spoil(saved)
    with pytest.raises(InputError, match=rf"out\.zarr.*{message}"):
        load(saved)


@pytest.mark.parametrize("name", ["subprocess.Popen", "dfuzzy.InputError", "sklearn.KMeans"])
def test_a_class_outside_the_list_is_refused(name, saved):
    metadata = saved / "model/zarr.json"
    metadata.write_text(metadata.read_text().replace("dfuzzy.FuzzyCMeans", name))
    with pytest.raises(InputError, match=f"holds a {name}"):
        load(saved)


def test_what_cannot_be_saved_leaves_nothing(model, tmp_path):
    url = tmp_path / "new/out.zarr"
    with pytest.raises(InputError, match="not fitted"):
        save(FuzzyCMeans(), url)
    with pytest.raises(InputError, match="each of the 300 rows"):
        save(model, url, ids=["a"])
    with pytest.raises(InputError, match=r"sklearn\.Normalizer"):
        save(make_pipeline(preprocessing.Normalizer(), model), url)
    with pytest.raises(FileNotFoundError, match="does not exist"):
        load(url)
    assert not list(tmp_path.iterdir())


def test_ids_come_from_what_was_fitted_and_survive_saving_again(tmp_path):
    def stored_ids(fitted):
        save(fitted, tmp_path / "first.zarr", overwrite=True)
        save(load(tmp_path / "first.zarr"), tmp_path / "second.zarr", overwrite=True)
        group = zarr.open_group(tmp_path / "second.zarr", mode="r")
        return group["ids"][:].tolist() if "ids" in group else None

    names = [f"row {row}" for row in range(len(X))]
    frame = pd.DataFrame(X, names, [*"abcde"])
    steps = make_pipeline(features.ColumnScaler(), FuzzyCMeans(3, random_state=0))
    assert stored_ids(steps.fit(dfuzzy.open_samples(frame))) == names
    steps[-1].fit(steps[0].transform(X[::-1]))
    assert stored_ids(steps) is None
    assert stored_ids(steps.fit(frame.reset_index(drop=True))) is None
    assert stored_ids(FuzzyCMeans(3).fit(frame).partial_fit(frame[100:])) == names[100:]


def test_the_ids_of_groups_come_from_their_chunks(tmp_path, small_blocks):
    model = dfuzzy.FuzzyCMeans(2, random_state=0).fit(np.arange(600.0)[:, None])
    groups = [np.array([599, 3]), np.array([300])]
    dfuzzy.save(model, tmp_path / "plain.zarr")
    assert Result.open(tmp_path / "plain.zarr").ids_of(groups) == [[599, 3], [300]]
    dfuzzy.save(model, tmp_path / "named.zarr", ids=[f"row {row}" for row in range(600)])
    result = Result.open(tmp_path / "named.zarr")
    assert len(result.arrays["ids"].chunk_bounds) > 2
    assert result.ids_of(groups) == [["row 599", "row 3"], ["row 300"]]
