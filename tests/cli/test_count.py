"""The command without -k: who can count, the levels, and data that has no groups."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray
from numpy.testing import assert_array_equal

from dfuzzy import load, save
from dfuzzy.cli.methods import METHODS, build_model
from dfuzzy.errors import InputError
from dfuzzy.notebook import clusterer_html
from dfuzzy.pipeline import final_step
from tests.helpers import blobs, nested_blobs
from tests.report.conftest import contents_of

pytestmark = pytest.mark.slow

COUNTING = [name for name, method in METHODS.items() if method.can_count]


@pytest.mark.parametrize("method", COUNTING)
def test_no_count_means_auto(dfuzzy, method):
    summary = dfuzzy(f"cluster blobs.npz --method {method} -o out.zarr --json").summary
    assert summary["sizes"] == [100, 100, 100]
    assert final_step(load("out.zarr")).n_clusters == "auto"


@pytest.mark.parametrize("method", sorted(METHODS.keys() - COUNTING))
def test_a_method_that_cannot_count_asks_for_the_count(dfuzzy, method):
    status, out, err = dfuzzy(f"cluster blobs.npz --method {method} -o out.zarr")
    (line,) = err.splitlines()
    assert (status, out) == (2, "")
    assert f"method {method} cannot find the number of clusters, so it needs -k N" in line

    model = build_model(method, 3, 0, [])
    with pytest.raises(InputError, match="n_clusters"):
        model.set_params(n_clusters="auto").fit(blobs()[0])


def test_the_levels_are_shown_and_exported(dfuzzy):
    np.save("nested", nested_blobs()[0])
    out = dfuzzy("cluster nested.npy -o out.zarr").out
    model = load("out.zarr")
    line = f"{', '.join(map(str, model.levels_))} clusters"
    assert len(model.levels_) > 1
    assert f"  Levels      {line}" in out
    assert dfuzzy("cluster nested.npy -o again.zarr --json").summary["levels"] == model.levels_
    assert line in clusterer_html(model)
    dfuzzy("report out.zarr -o out.html")
    levels = contents_of(Path("out.html").read_text("utf-8"))["levels"]
    assert ", ".join(str(level["count"]) for level in levels) + " clusters" == line

    dfuzzy("export out.zarr out.csv")
    table = pd.read_csv("out.csv")
    for count in set(model.levels_) - {model.n_clusters_}:
        assert_array_equal(table[f"cluster_{count}"], model.labels_at(count))


def test_a_given_count_and_a_prediction_have_one_level(dfuzzy):
    np.save("nested", nested_blobs()[0])
    count = dfuzzy("cluster nested.npy -o out.zarr --json").summary["n_clusters"]
    assert dfuzzy("predict out.zarr nested.npy -o new.zarr --json").summary["levels"] == [count]
    assert "Levels" not in dfuzzy("cluster nested.npy -k 4 -o out.zarr --overwrite").out
    for name in ("new", "out"):
        assert not list(Path(f"{name}.zarr").glob("level*"))
        dfuzzy(f"export {name}.zarr {name}.csv")
        assert pd.read_csv(f"{name}.csv").columns[-1] == "outlier_score"


def test_the_chosen_level_is_aligned_too(dfuzzy):
    np.save("nested", nested_blobs()[0])
    dfuzzy("cluster nested.npy -o first.zarr")
    model = load("first.zarr")
    save(model.renumber(np.roll(np.arange(model.n_clusters_), 1)), "earlier.zarr")
    dfuzzy("cluster nested.npy -o out.zarr --align-to earlier.zarr")
    result = xarray.open_zarr("out.zarr")
    assert_array_equal(result.labels, model.labels_)
    assert_array_equal(result.levels.sel(level=model.n_clusters_), model.labels_)


def test_finding_no_groups_is_said_plainly(dfuzzy):
    np.save("cloud", np.random.default_rng(0).normal(size=(500, 5)))
    assert "found no groups; -k N forces a count" in dfuzzy("cluster cloud.npy -o out.zarr").out
    dfuzzy("report out.zarr -o out.html")
    assert "No groups were found. -k N forces a count." in Path("out.html").read_text("utf-8")
    assert "no groups were found" in clusterer_html(load("out.zarr"))

    assert "no groups" not in dfuzzy("cluster cloud.npy -k 1 -o one.zarr").out
    assert "no groups" not in clusterer_html(load("one.zarr"))
