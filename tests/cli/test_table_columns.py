"""Columns as users' files and frames really hold them, and corrections of their kinds."""

import numpy as np
import pandas as pd
import pytest

from dfuzzy import open_samples
from dfuzzy.cli.methods import build_model
from dfuzzy.features import TableFeatures

pytestmark = pytest.mark.slow


@pytest.fixture
def people(folder):
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 2, 80)
    age, weight = 30 + 30 * groups + rng.normal(size=(2, 80))
    table = pd.DataFrame({"id": 1000 + np.arange(80), "age": age, "weight": 100 * weight})
    table.to_csv("people.csv", index=False)
    return table


def columns(dfuzzy, words):
    found = dfuzzy(f"cluster {words} -k 2 -o out.zarr --json").summary["columns"]
    return {name: kind for kind, names in found.items() for name in names["first"]}


def test_a_column_of_bytes_is_an_identifier(dfuzzy, people):
    people["shape"] = [b"\xff" + bytes([at]) for at in range(79)] + [None]
    people.to_parquet("people.parquet")
    assert columns(dfuzzy, "people.parquet")["shape"] == "identifier"
    assert TableFeatures().fit(people).kinds_["shape"] == "identifier"


def test_a_stray_word_in_a_frame_is_a_gap_among_its_numbers(people):
    typed, blank = people.astype({"age": object}), people.copy()
    typed.loc[3, "age"], blank.loc[3, "age"] = "pending", np.nan
    np.testing.assert_allclose(*(TableFeatures().fit_transform(one) for one in (typed, blank)))


@pytest.mark.parametrize("word", ["unknown", "Not stated", "None"])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_word_for_no_answer_is_a_gap_in_a_file_as_in_a_frame(dfuzzy, people, word, suffix):
    typed = people.drop(columns="id").astype(str)
    typed.loc[::4, "age"] = typed.loc[0, "weight"] = word
    getattr(typed, f"to_{suffix}")(path := f"typed.{suffix}", index=False)
    assert dfuzzy(f"cluster {path} -k 2 -o out.zarr --json").summary["missing"]["count"] == 21
    expected = TableFeatures().fit_transform(typed.mask(typed == word).astype(float))
    for table in typed, open_samples(path):
        np.testing.assert_allclose(TableFeatures().fit_transform(table), expected)


def test_unknown_stays_a_level_where_it_fills_the_top_of_a_file(folder):
    contact = np.repeat(["unknown", "phone", "mail"], [1200, 200, 200])
    pd.DataFrame({"contact": contact, "day": np.arange(1600) / 7}).to_csv("calls.csv", index=False)
    names = TableFeatures().fit(open_samples("calls.csv")).get_feature_names_out()
    assert list(names) == ["day", "contact#0", "contact#1", "contact#2"]


def test_as_counts_the_columns_of_the_file(dfuzzy, people):
    kinds = columns(dfuzzy, "people.csv --as 2=identifier --as id=identifier")
    assert kinds == {"age": "identifier", "weight": "measurement"}


def test_as_says_how_to_cluster_the_ids(dfuzzy, people):
    words = "people.csv --as id=amount"
    assert "--columns" in dfuzzy(f"cluster {words} -k 2 -o out.zarr").err
    assert columns(dfuzzy, f"{words} --columns id,age")["id"] == "amount"


def test_features_can_be_set_to_none():
    assert build_model("graph", 2, 0, ["features=none"]).features == "none"
