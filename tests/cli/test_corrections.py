"""suggest and refine, and where their names and edits go from there."""

import json
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.spatial.distance import cdist

from dfuzzy import FuzzyGraphClustering, align, load, save
from dfuzzy.io.edits import read_edits
from dfuzzy.results.answer import Answer
from dfuzzy.results.export import export_folders

WORDS = np.array(["=rose", "NA", "tülip, red", "007"])


def groups(name, sizes, seed=0):
    """Two pairs of groups. Returns each row's group."""
    y = np.repeat(np.arange(len(sizes)), sizes)
    centers = np.array([[0, 0, 0], [9, 0, 0], [0, 60, 0], [9, 60, 0], [60, 30, 40]])
    X = centers[y] + np.random.default_rng(seed).normal(size=(len(y), 3))
    pd.DataFrame(X, [f"s{seed}-{row}" for row in range(len(y))], list("abc")).rename_axis(
        "id"
    ).to_csv(name)
    return y


def exported(dfuzzy, result, options=""):
    assert dfuzzy(f"export {result} out.parquet --overwrite {options}").status == 0
    return pd.read_parquet("out.parquet")


def test_the_whole_loop(dfuzzy):
    y = groups("x.csv", [90, 80, 70, 60])
    dfuzzy("cluster x.csv -k 2 -o a.zarr")
    assert "Wrote 12 samples" in dfuzzy("suggest a.zarr todo.csv -n 12").out
    todo = pd.read_csv("todo.csv")
    assert list(todo) == ["row", "id", "cluster", "label"]
    assert "no label is filled in" in dfuzzy("refine a.zarr todo.csv -o b.zarr").err
    todo.assign(label=WORDS[y[todo.row]]).to_csv(
        "todo.csv", sep=";", index=False, encoding="cp1252"
    )
    Path("x.csv").rename("gone.csv")
    out = dfuzzy("refine a.zarr todo.csv -o b.zarr").out
    assert "Divided     0 (80 to 2)  1 (60 to 3)" in out
    assert_array_equal(exported(dfuzzy, "b.zarr").name, WORDS[y])
    dfuzzy("export b.zarr out.csv")
    assert '"\'=rose"' in Path("out.csv").read_text()

    y = groups("new.csv", [40, 50, 60, 70, 30], seed=1)
    out = dfuzzy("predict b.zarr new.csv -o p.zarr").out
    assert "New         a group of 30 samples" in out
    assert "0: s1-220, s1-221, " in out
    table = exported(dfuzzy, "p.zarr")
    assert_array_equal(table.name[:220], WORDS[y[:220]])
    assert_array_equal(table.new_group.notna(), y == 4)
    assert "is a prediction" in dfuzzy("refine p.zarr --split 0 -o q.zarr").err


def test_changed_clusters_are_described_again_if_the_input_is_there(dfuzzy):
    groups("x.csv", [90, 80, 70, 60])
    before = dfuzzy("cluster x.csv -k 4 -o a.zarr --json").summary["description"]["clusters"]
    lines = dfuzzy("refine a.zarr --merge 0,1 -o b.zarr --json").summary["description"]["clusters"]
    assert lines[0].startswith("b ")
    assert lines[1:] == before[:1:-1]
    Path("x.csv").unlink()
    out = dfuzzy("refine a.zarr --merge 0,1 --name 3=7 -o c.zarr").out
    assert "0: changed; " in out
    assert f'1 "7": {before[3]}' in out


@pytest.mark.parametrize("count", [2, 4])
def test_names_and_edits_carry_into_the_next_fit(dfuzzy, count):
    y = groups("x.csv", [90, 80, 70, 60])
    dfuzzy(f"cluster x.csv -k {count} -o a.zarr")
    edit = "--split 0 --name 1=far" if count == 2 else "--merge 2,3 --name 2=far"
    assert dfuzzy(f"refine a.zarr {edit} -o b.zarr --json").summary["n_clusters"] == 3
    earlier = exported(dfuzzy, "b.zarr").groupby(y).cluster.median().to_numpy()
    y = groups("next.csv", [50, 70, 90, 100], seed=1)
    dfuzzy(f"cluster next.csv -k {count} -o c.zarr --align-to b.zarr")
    table = exported(dfuzzy, "c.zarr")
    assert_array_equal(table.cluster, earlier[y])
    assert_array_equal(table.name == "far", y > 1)
    assert_array_equal(load("c.zarr").predict(pd.read_csv("next.csv", index_col=0)), earlier[y])


def test_a_merge_outlasts_a_night_without_it_and_spares_a_new_class(dfuzzy):
    groups("x.csv", [90, 80, 70, 60])
    dfuzzy("cluster x.csv -k 4 -o a.zarr")
    dfuzzy("refine a.zarr --merge 0,1 --merge 2,3 --name 0=near --name 2=far -o b.zarr")
    dfuzzy("cluster x.csv -k 2 -o c.zarr --align-to b.zarr")
    y = groups("next.csv", [50, 70, 90, 100, 40], seed=1)
    dfuzzy("cluster next.csv -k 5 -o d.zarr --align-to c.zarr")
    assert_array_equal(exported(dfuzzy, "d.zarr").name, np.array(["near", "far", ""])[y // 2])


@pytest.mark.parametrize("options", ["", "--set max_fit_samples=30", "--method kmeans"])
def test_export_adds_duplicates_features_and_the_map(dfuzzy, options, monkeypatch):
    monkeypatch.setattr("dfuzzy.blocks.memory._MOST_VALUES", 75)  # so the rows come in two parts
    y = groups("x.csv", [20, 20])
    pd.read_csv("x.csv").iloc[[*range(39), 21]].assign(id=range(40)).to_csv("x.csv", index=False)
    dfuzzy(f"cluster x.csv -k 2 -o a.zarr {options}")
    table = exported(dfuzzy, "a.zarr", "--features --map" + " --duplicates" * (not options))
    for columns in table.filter(like="feature_"), table.filter(like="map_"):
        assert cdist(columns, columns.groupby(y).mean()).argmin(axis=1).tolist() == y.tolist()
    if not options:
        assert table.duplicate_group.dropna().to_dict() == {21: 0, 39: 0}
    Path("x.csv").unlink()
    assert dfuzzy("export a.zarr more.csv --features").status == 2 * bool(options)


def test_the_file_from_the_report(dfuzzy):
    groups("x.csv", [90, 80, 70, 60])
    dfuzzy("cluster x.csv -k 4 -o a.zarr --scale standard --set max_fit_samples=200")
    edits = {"format": "dfuzzy-edits", "version": 1, "fingerprint": Answer.of("a.zarr").fingerprint}
    edits |= {"names": {"3": "last"}, "merge": [[0, 1]], "examples": [{"row": 0, "label": "x"}]}
    Path("edits.json").write_text(json.dumps(edits))
    out = dfuzzy("refine a.zarr edits.json -o b.zarr").out
    assert "read from the input again" in out
    assert "Merged      0 (from 0, 1)" in out
    assert "Renumbered  1 (was 3)" in out
    assert load("b.zarr").names_ == ["x", "last", ""]
    assert "another result" in dfuzzy("refine b.zarr edits.json -o c.zarr").err
    assert dfuzzy("refine a.zarr --merge 0,1 -o a.zarr --overwrite").status == 2
    Path("x.csv").unlink()
    assert "need the input" in dfuzzy("refine a.zarr --split 0 -o c.zarr").err


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,label\na.png,rose\nb.png,\nc.png, NA \n", {"a.png": "rose", "c.png": "NA"}),
        ("\ufeffRow;Label\r\n3;01\r\n;\r\n5;1.0\r\n", {3: "01", 5: "1.0"}),
        ("row,label\n3,a\n3,b\n", "both 'a' and 'b'"),
        ("row,label\n3.5,a\n", "plain row number"),
        ("row;label\n3.000;a\n12;b\n", "plain row number"),
        (
            "row,id,label\n0.0,7,a\n1,'-b,b\n2,moved,c\n,d,d\n",
            {0: "a", 1: "b", "moved": "c", "d": "d"},
        ),
        ('{"format": "dfuzzy-edits", "version": 1, "splits": [1]}', "unknown key 'splits'"),
        ('{"format": "dfuzzy-edits", "version": 1, "split": "12"}', "in brackets"),
        ("row,kind\n3,a\n", "needs one column label"),
        ('{"format": "dfuzzy-edits", "version": 2}', "not version 1"),
        ('{"format": "dfuzzy-edits", "version": 1, "examples": [{}]}', "lacks 'row'"),
    ],
)
def test_files_of_edits(text, expected, tmp_path):
    (path := tmp_path / "edits.txt").write_text(text, encoding="utf-8")
    if isinstance(expected, dict):
        assert read_edits(path, np.array(["007", "-b", "c"])).examples == expected
    else:
        with pytest.raises(ValueError, match=expected):
            read_edits(path)


def test_labels_that_look_alike_get_a_warning(tmp_path, caplog):
    (path := tmp_path / "labels.csv").write_text("row,label\n1,rose\n2,Rose\n3,rose\n")
    assert read_edits(path).examples == {1: "rose", 2: "Rose", 3: "rose"}
    assert ["'rose' and 'Rose'" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("option", ["--split x", "--merge 1", "--merge 0;1", "--name rose", ""])
def test_bad_options_write_nothing(dfuzzy, option):
    dfuzzy("cluster blobs.npz -k 3 --method kmeans -o a.zarr")
    assert dfuzzy(f"refine a.zarr -o b.zarr {option}").status == 2
    assert not Path("b.zarr").exists()


def test_names_become_safe_folders(dfuzzy):
    Path("in").mkdir()
    for row in range(6):
        Image.fromarray(np.full((8, 8), 200 * (row < 2) + row, "u1")).save(f"in/{row}.png")
    dfuzzy("cluster in -k 2 --method kmeans -o a.zarr")
    dfuzzy("refine a.zarr --name 1=../../light: -o b.zarr")
    export_folders("b.zarr", "sorted")
    assert sorted(path.name for path in Path("sorted").iterdir()) == [
        "cluster-0",
        "cluster-1-_.._light_",
    ]


def test_a_dask_frame_with_words_can_be_aligned(folder):
    y = groups("x.csv", [40, 30, 20])
    frame = dd.from_pandas(pd.read_csv("x.csv").drop(columns="id").assign(kind=WORDS[y]), 3)
    model = FuzzyGraphClustering(3, random_state=0).fit(frame)
    save(model.renumber([2, 0, 1]), "a.zarr")
    assert align(model.renumber([1, 0, 2]), "a.zarr", frame)["kept"] == 1
    assert_array_equal(model.labels_, load("a.zarr").labels_)
