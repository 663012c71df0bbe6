"""What sets clusters apart, against plain pandas."""

from types import SimpleNamespace

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from pandas.testing import assert_frame_equal
from sklearn.pipeline import make_pipeline

from dfuzzy import FuzzyCMeans, FuzzyGraphClustering, InputError, describe, open_samples
from dfuzzy.features import TableFeatures
from tests.helpers import customers, nested_blobs

TABLE, y = customers()


def labelled(labels, **attributes):
    """All that `describe` needs of a model."""
    return SimpleNamespace(labels_=np.asarray(labels), **attributes)


def texts_of(frame, cluster):
    return frame[frame.cluster == cluster].text.tolist()


@pytest.fixture(scope="module")
def model():
    return make_pipeline(TableFeatures(), FuzzyCMeans(3, random_state=0)).fit(TABLE)


def test_medians_and_shares_are_those_of_the_raw_columns(model):
    frame = describe(model, TABLE)
    assert set(frame.column) == {"age", "spend", "plan", "active", "branch", "joined"}
    assert set(frame.kind) == {"higher", "lower", "between", "level"}
    for trait in frame.itertuples():
        own, cells = model[-1].labels_ == trait.cluster, TABLE[trait.column]
        if trait.kind == "level":
            meets = "= " + cells.astype(str).str.lower() == trait.condition
            assert (trait.share, trait.rest_share) == pytest.approx(
                (meets[own].mean(), meets[~own].mean())
            )
        elif trait.column == "joined":
            assert pd.Timestamp(trait.median, unit="s") == cells[own].median()
        else:
            assert (trait.median, trait.rest_median) == (cells[own].median(), cells[~own].median())
        if trait.column == "age" and trait.kind != "between":
            assert TABLE[own].eval(f"age {trait.condition}").mean() == pytest.approx(trait.share)
    assert all(part.strength.is_monotonic_decreasing for _, part in frame.groupby("cluster"))
    assert next(iter(frame.attrs["drivers"])) == "age"


def test_lazy_tables_and_files_say_the_same(model, tmp_path, small_blocks):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    for X in dd.from_pandas(TABLE, 7), open_samples(tmp_path / "t.csv"):
        assert_frame_equal(describe(model, X), describe(model, TABLE))


def test_a_cluster_in_the_middle_gets_a_range():
    frame = describe(labelled(np.arange(30) // 10), pd.DataFrame({"age": np.arange(30)}))
    assert frame.text.tolist() == [
        "age 4.5 (rest 19.5)",
        "age 10 to 19 in 100% (rest 0%)",
        "age 24.5 (rest 9.5)",
    ]


def test_an_offset_does_not_hide_the_difference():
    frame = describe(labelled([0, 0, 1, 1]), 1e6 + np.array([[0.01], [0.01], [0.02], [0.02]]))
    assert texts_of(frame, 0) == ["column 1 1,000,000.01 (rest 1,000,000.02)"]


def test_gaps_and_fill_values_are_traits_and_not_numbers():
    table = TABLE[["age", "spend"]].assign(age=TABLE.age.mask(y == 0, -999))
    model = make_pipeline(TableFeatures(), FuzzyCMeans(3)).fit(table)
    model[-1].labels_ = y
    frame = describe(model, table)
    assert texts_of(frame, 0)[0] == "age missing in 100% (rest 0%)"
    assert frame[["median", "rest_median"]].min().min() > 0


def test_noise_and_one_cluster_have_no_traits():
    noise = np.random.default_rng(0).normal(size=(600, 10))
    assert describe(labelled(np.arange(600) % 3), noise).empty
    assert describe(labelled(np.zeros(300, int)), TABLE).empty


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, da.from_array])
def test_a_wide_table_of_counts_gets_its_markers(form):
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.1, (300, 1000))
    for cluster in range(3):
        counts[y == cluster, 500 + cluster] += rng.poisson(3, 100)
    frame = describe(labelled(y), form(counts), top=1)
    assert frame.column.tolist() == ["column 501", "column 502", "column 503"]
    assert frame.text.str.fullmatch(r"column 50\d > [01] in \d+% \(rest \d+%\)").all()


def test_an_embedding_does_not_crowd_out_other_columns():
    table = TABLE[["plan"]].assign(vector=list(y[:, None] + np.zeros(20)))
    assert describe(labelled(y), table).query("cluster == 0").column.tolist() == [
        "vector[0]",
        "plan",
    ]


def test_keywords_are_those_that_the_rest_lacks():
    topics = ["The Team scored a goal", "the bank of the café", "今日は天気", "भारत में बारिश"]
    texts = [f"On day {day} they said: {topics[day % 4]}." for day in range(80)]
    frame = describe(labelled(np.arange(80) % 4), texts)
    words = frame.groupby("cluster").condition.agg(set).tolist()
    assert words[:2] == [{"team", "scored", "goal"}, {"bank", "café"}]
    assert {"天気"} < words[2]
    assert {"भारत", "बारिश"} < words[3]
    assert texts_of(frame, 1)[0] == '"bank" in 100% (rest 0%)'


def test_a_sample_reads_few_blocks_finds_a_rare_cluster_and_keeps_the_shares(small_blocks):
    labels, read = (np.arange(12_800) % 4 > 0).astype(int), []
    labels[70:75] = 2

    def noting(block):
        read.append(len(block))
        return block

    values = da.from_array(labels[:, None] + 1.0, 64)
    with dask.config.set(scheduler="sync"):
        X = values.map_blocks(noting, meta=np.empty((0, 0)))
        frame = describe(labelled(labels), X, max_samples=400)
    assert (frame.attrs["n_samples"], sum(read)) == (400, 33 * 64)
    assert frame.strength.tolist() == pytest.approx([1, 1 - 5 / 3204, 1])
    assert frame.rest_median.tolist() == [2, 1, 2]


def test_levels_and_names():
    X = nested_blobs()[0]
    model = FuzzyGraphClustering(4, n_init=1, random_state=0).fit(X)
    assert "name" not in describe(model, X)
    model = model.refine(names={0: "daisy"})
    assert dict(describe(model, X)[["cluster", "name"]].values) == dict(
        enumerate(["daisy", "", "", ""])
    )
    assert_frame_equal(describe(model, X, level=2), describe(labelled(model.labels_at(2)), X))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: describe(model, TABLE[1:]), "299 rows, but 300"),
        (lambda model: describe(model, np.zeros((300, 8, 8))), "images have no columns"),
        (lambda model: describe(model, TABLE, level=2), "FuzzyCMeans has no levels"),
        (lambda model: describe(model, TABLE, top=0), "top"),
        (lambda model: describe(FuzzyCMeans(), TABLE), "expected a fitted clusterer"),
    ],
)
def test_misuse_is_named(model, call, cause):
    with pytest.raises(InputError, match=cause):
        call(model)
