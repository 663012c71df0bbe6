"""A result stores the levels, and the exports have a column for each."""

import copy
import json

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray
import zarr
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

import dfuzzy
from dfuzzy import plot
from dfuzzy.errors import InputError
from dfuzzy.io import open_labels
from dfuzzy.results.export import export_table
from tests.helpers import nested_blobs

X, _ = nested_blobs()


@pytest.fixture(scope="module")
def model():
    model = dfuzzy.FuzzyGraphClustering(random_state=0).fit(X)
    assert len(model.levels_) > 1
    return model


def other_levels(model):
    return [count for count in model.levels_ if count != model.n_clusters_]


def test_zarr_and_xarray_read_the_levels(model, tmp_path):
    model = copy.deepcopy(model).renumber(np.arange(model.n_clusters_)[::-1])
    dfuzzy.save(model, url := tmp_path / "out.zarr")
    assert zarr.open_group(url)["level"][:].tolist() == model.levels_
    result, loaded = xarray.open_zarr(url), dfuzzy.load(url)
    assert (result.levels.dims, result.levels.dtype) == (("sample", "level"), np.int32)
    assert_array_equal(result.levels.sel(level=model.n_clusters_), result.labels)
    assert loaded.levels_ == model.levels_
    for count in model.levels_:
        assert_array_equal(result.levels.sel(level=count), model.labels_at(count))
        assert_array_equal(loaded.labels_at(count), model.labels_at(count))


@pytest.mark.parametrize(("name", "read"), [("a.csv", pd.read_csv), ("a.parquet", pd.read_parquet)])
def test_a_table_ends_with_the_other_levels(name, read, model, tmp_path, small_blocks):
    dfuzzy.save(model, url := tmp_path / "out.zarr", ids=np.arange(len(X)) + 1000)
    largest = model.memberships_.max(axis=1)
    least = float(np.median(largest))
    export_table(url, tmp_path / name, all_memberships=True, min_membership=least)
    table, kept = read(tmp_path / name), np.flatnonzero(largest >= least)
    added = [f"cluster_{count}" for count in other_levels(model)]
    assert list(table)[6:] == [f"membership_{j}" for j in range(model.n_clusters_)] + added
    assert_array_equal(table["id"], kept + 1000)
    for count in other_levels(model):
        assert_array_equal(table[f"cluster_{count}"], model.labels_at(count)[kept])


def test_an_h5ad_copy_has_the_levels_of_the_last_export_only(tmp_path):
    def exported(source, target, count):
        model = dfuzzy.FuzzyGraphClustering(count, random_state=0).fit(dfuzzy.open_samples(source))
        dfuzzy.save(model, url := target.with_suffix(".zarr"))
        least = float(np.median(model.memberships_.max(axis=1)))
        export_table(url, target, min_membership=least)
        with h5py.File(target) as file:
            columns = list(file["obs"].attrs["column-order"])
            assert {*file["obs"]} == {"name", *columns}
        return model, model.memberships_.max(axis=1) >= least, columns

    with h5py.File(cells := tmp_path / "cells.h5ad", "w") as file:
        file["X"] = X
        for frame, length in zip(("obs", "var"), X.shape, strict=True):
            file[f"{frame}/name"] = np.array([f"{frame}-{at}" for at in range(length)], object)
            file[frame].attrs["_index"] = "name"
    model, kept, columns = exported(cells, first := tmp_path / "first.h5ad", "auto")
    assert columns[2:] == [f"dfuzzy_cluster_{count}" for count in other_levels(model)] != []
    for count in other_levels(model):
        expected = np.where(kept, model.labels_at(count).astype(str), "")
        assert open_labels(first, key=f"dfuzzy_cluster_{count}").tolist() == expected.tolist()

    assert exported(first, tmp_path / "second.h5ad", 4)[2] == columns[:2]


def test_levels_without_their_counts_are_damage(model, tmp_path):
    dfuzzy.save(model, url := tmp_path / "out.zarr")
    metadata = json.loads((url / "zarr.json").read_text())
    metadata["attributes"]["arrays"].remove("level")
    (url / "zarr.json").write_text(json.dumps(metadata))
    with pytest.raises(InputError, match="levels do not match their counts"):
        export_table(url, tmp_path / "out.csv")


def test_the_plot_of_the_evidence_marks_the_levels(model):
    marks = plot.count_evidence(model, ax=Figure().subplots()).lines[-1]
    assert dict(marks.get_xydata()) == {k: model.count_evidence_[k] for k in other_levels(model)}
