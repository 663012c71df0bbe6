"""Tables of words, dates and numbers of any unit, on the command line."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import zarr
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from dfuzzy import FuzzyCMeans, FuzzyGraphClustering, describe, load, open_samples, plot
from dfuzzy.metrics import accuracy
from dfuzzy.pipeline import table_features
from tests.cli.test_commands import assert_one_line
from tests.helpers import customers, real_file

pytestmark = pytest.mark.slow

MIXED, y = customers()
WORDS = pd.DataFrame(
    dict.fromkeys(["tea", "coffee", "cocoa", "juice"], np.array(["never", "weekly", "daily"])[y])
).mask(np.random.default_rng(0).random((len(y), 4)) < 0.2, "unsure")
CLUSTER = "cluster table.csv -k 3 -o a.zarr"


@pytest.fixture(autouse=True)
def table_csv(folder):
    MIXED.to_csv("table.csv", index=False)


def entries(outcome):
    assert outcome.status == 0, outcome.err
    return dict(re.findall(r"^  (\w+(?: \w+)?)  +(.*)$", outcome.out, re.M))


def test_python_and_the_command_agree(dfuzzy):
    MIXED.assign(age=MIXED.age.where(MIXED.index % 40 > 0)).to_csv("table.csv", index=False)
    assert dfuzzy(CLUSTER).status == 0
    labels = load("a.zarr").labels_
    assert accuracy(y, labels) > 0.97
    for X in (pd.read_csv("table.csv"), open_samples("table.csv")):
        assert_array_equal(FuzzyGraphClustering(3, random_state=0).fit_predict(X), labels)
        assert_array_equal(load("a.zarr").predict(X), labels)


def test_the_summary_says_how_columns_were_taken_and_which_drive_the_clusters(dfuzzy):
    lines = entries(dfuzzy(CLUSTER))
    assert set(lines["Columns"].split("; ")) == {
        "measurement: age",
        "amount: spend",
        "category: plan, active, branch",
        "date: joined",
    }
    assert lines["Left out"] == "identifiers: email, postcode"
    assert re.fullmatch(r"(\w+ [01]\.\d\d(, )?){5} \(1 tells .*", lines["Driven by"])
    assert lines["Driven by"].startswith("age")
    assert "Scaling" not in lines


def test_the_summary_says_what_sets_each_cluster_apart(dfuzzy):
    out = dfuzzy(f"{CLUSTER} --method fcm").out
    frame = describe(load("a.zarr"), MIXED, top=3)
    lines = frame.groupby("cluster").text.agg("; ".join).tolist()
    assert re.findall(r"^ {14}\d: (.*)$", out, re.M) == lines
    assert zarr.open("a.zarr").attrs["description"] == {"n_samples": 300, "clusters": lines}


@pytest.mark.parametrize("method", ["graph", "fcm"])
def test_as_corrects_a_column(dfuzzy, method):
    lines = entries(dfuzzy(f"{CLUSTER} --method {method} --as postcode=Amount --as age=identifier"))
    assert "amount: spend, postcode" in lines["Columns"]
    assert lines["Left out"] == "identifiers: email, age"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--as age", "--as takes COLUMN=KIND"),
        ("--as agee=amount", "no column 'agee'"),
        ("--as age=number", "kind of column 'age' must be"),
        ("--as plan=amount", "'plan' holds words"),
        ("--as age=amount --set features=none", "--as describes the columns of a table"),
    ],
)
def test_a_wrong_as_is_refused(dfuzzy, options, message):
    assert_one_line(dfuzzy(f"{CLUSTER} {options}"), 2, message)
    assert not Path("a.zarr").exists()


@pytest.mark.parametrize("method", ["graph", "fcm"])
@pytest.mark.parametrize("scale", ["none", "standard", "minmax"])
def test_an_explicit_scale_is_all_that_numbers_get(dfuzzy, scale, method):
    table = MIXED[["age", "spend", "plan"]].copy()
    table.loc[0, "age"] = 900
    table.to_csv("table.csv", index=False)
    assert dfuzzy(f"{CLUSTER} --method {method} --scale {scale} --json").summary["scale"] == scale
    X = table[["age", "spend"]].to_numpy()
    expected = {
        "none": X,
        "standard": (X - X.mean(axis=0)) / X.std(axis=0),
        "minmax": (X - X.min(axis=0)) / np.ptp(X, axis=0),
    }
    features = table_features(load("a.zarr")).transform(table)
    assert features.shape == (len(X), 2 + 3)
    assert_allclose(features[:, :2], expected[scale], rtol=1e-5, atol=1e-6)


def test_c_means_leaves_gaps_out_of_its_distances(dfuzzy):
    table = MIXED.copy()
    table.loc[:4, "age"], table.loc[9, "plan"] = np.nan, None
    table.to_csv("table.csv", index=False)
    missing = dfuzzy(f"{CLUSTER} --method fcm --json").summary["missing"]
    assert missing == {"count": 6, "handling": "partial distances"}
    pipeline = load("a.zarr")
    features = pipeline[0].transform(table)
    assert_array_equal(np.isnan(features).sum(axis=1)[:11], [1, 1, 1, 1, 1, 0, 0, 0, 0, 3, 0])
    expected = FuzzyCMeans(3, random_state=0).fit(features).memberships_
    assert_allclose(pipeline.memberships_, expected, atol=1e-5)


def test_rules_are_in_the_units_of_the_table(dfuzzy):
    MIXED[["id", "age", "spend", "plan"]].to_csv("table.csv", index=False)
    assert dfuzzy(f"{CLUSTER} --method fused-tsk --set n_rules=3").status == 0
    pipeline = load("a.zarr")
    rules = pipeline[-1].describe_rules(scaler=pipeline[0])
    found = np.array(sorted(re.findall(r"IF age is (\S+) ± \S+ AND spend is (\S+)", rules)), float)
    groups = MIXED.groupby(y)[["age", "spend"]]
    assert ((groups.quantile(0.1) < found) & (found < groups.quantile(0.9))).all(axis=None)


@pytest.mark.parametrize("method", ["graph", "fcm"])
@pytest.mark.parametrize("table", [MIXED, WORDS], ids=["mixed", "words"])
def test_a_result_is_predicted_aligned_reported_and_drawn(dfuzzy, table, method):
    table, groups = table[:90], y[:90]
    table.to_csv("table.csv", index=False)
    assert dfuzzy(f"{CLUSTER} --method {method}").status == 0
    labels = load("a.zarr").labels_
    assert accuracy(groups, labels) > 0.95

    table.iloc[::-1, ::-1].to_csv("turned.csv", index=False)
    assert dfuzzy("predict a.zarr turned.csv -o b.zarr").status == 0
    assert_array_equal(zarr.open_group("b.zarr")["labels"][:], labels[::-1])

    # The largest cluster becomes the smallest, and would be numbered last.
    is_kept = (labels > 0) | (np.arange(len(labels)) % 2 == 0)
    table[is_kept].to_csv("fewer.csv", index=False)
    assert (
        dfuzzy(f"cluster fewer.csv -k 3 --method {method} -o c.zarr --align-to a.zarr").status == 0
    )
    assert np.mean(load("c.zarr").labels_ == labels[is_kept]) > 0.95

    assert dfuzzy("report a.zarr -o page.html").status == 0
    assert table.columns[-2] in Path("page.html").read_text()
    ax = Figure().add_subplot()
    plot.cluster_map("a.zarr", open_samples("table.csv"), method="pca", ax=ax)
    assert sum(len(dots.get_offsets()) for dots in ax.collections) == len(table)
    figure = plot.profiles("a.zarr", table)
    plt.close(figure)
    assert sum(bool(panel.get_title()) for panel in figure.axes) == 3


@pytest.mark.parametrize(("name", "least"), [("survey", 0.95), ("skewed-counts", 0.95)])
def test_real_answers_and_counts(dfuzzy, name, least):
    line = f"cluster {real_file(f'failing/{name}.csv')} -k 3 --truth label -o a.zarr --json"
    assert dfuzzy(line).summary["scores"]["adjusted_rand_index"] > least
