"""Texts without PyTorch: a stand-in counts topic words where the network would run."""

import json
import logging
import re
import zipfile

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import dfuzzy
from dfuzzy import FuzzyCMeans, FuzzyGraphClustering, InputError, progress
from dfuzzy.cli import run
from dfuzzy.features import PretrainedFeatures, TableFeatures
from dfuzzy.features.pretrained import TEXTS as MEDIUM
from dfuzzy.features.sentences import TextNetwork
from dfuzzy.metrics import accuracy

WORDS = [["goal", "match", "team"], ["bank", "loan", "caf\xe9"], ["rain", "wind", "cloud"]]
TOPIC = np.arange(90) % 3
_rng = np.random.default_rng(0)
TEXTS = [
    f"On day {day}, the " + " and ".join(_rng.choice(WORDS[topic], 12)) + ' was "news".'
    for day, topic in enumerate(TOPIC)
]


def word_counts(texts):
    return np.array([[text.count(word) for word in np.ravel(WORDS)] for text in texts], "float32")


@pytest.fixture
def embedded(monkeypatch):
    """The texts that the network has seen, but for the one by which a fit learns its width."""
    seen = []

    def embed(network, texts):
        seen.extend(text for text in texts if text != "A text.")
        return word_counts(texts)

    monkeypatch.setattr(TextNetwork, "find", lambda name, revision: TextNetwork(name, "first"))
    monkeypatch.setattr(TextNetwork, "placed", lambda network: network)
    monkeypatch.setattr(TextNetwork, "__call__", embed)
    monkeypatch.setattr("dfuzzy.features.pretrained.PACKAGES", ())
    return seen


@pytest.fixture
def no_extra(monkeypatch):
    monkeypatch.setattr("dfuzzy.features.network.PACKAGES", ("not_installed",))


def fitted(X, **options):
    return FuzzyGraphClustering(3, random_state=0, **options).fit(X)


def command(capsys, *words):
    assert run([*map(str, words), "--json"]) == 0, capsys.readouterr().err
    return json.loads(capsys.readouterr().out)


def write_folder(folder, encodings=("utf-8",)):
    for row, text in enumerate(TEXTS):
        (path := folder / f"topic{TOPIC[row]}" / f"{row}.txt").parent.mkdir(
            exist_ok=True, parents=True
        )
        path.write_text(text, encodings[row // 3 % len(encodings)])
    return folder


@pytest.mark.parametrize("features", ["auto", "pretrained"])
@pytest.mark.parametrize(
    "form",
    [
        list,
        np.array,
        pd.Series,
        lambda texts: pd.DataFrame({"id": range(90), "body": texts}),
        lambda texts: dd.from_pandas(pd.DataFrame({"body": texts}), 4),
        lambda texts: dd.from_pandas(pd.Series(texts), 4),
    ],
)
def test_each_form_is_embedded_once_and_predicts_a_list(embedded, form, features):
    model = fitted(form(TEXTS), features=features)
    assert accuracy(TOPIC, model.labels_) == 1
    assert sorted(embedded) == sorted(TEXTS)
    assert_array_equal(model.predict(TEXTS[:5]), model.labels_[:5])
    assert_array_equal(model.predict(form(TEXTS)), model.labels_)


@pytest.mark.parametrize(
    ("title", "pattern", "kind"),
    [
        ("x", "my card no. {} has not come yet", "text"),
        ("x", "Prices Rise By {} As Talks On Oil Fail Again", "text"),
        ("x", "我的银行卡{}还没有寄到我应该怎么办呢", "text"),
        ("comment", "Too slow {}", "text"),
        ("x", "Too slow {}", "identifier"),
        ("x", "Smith, Mr. John Henry {}", "identifier"),
        ("x", "{} High Street, Little Snoring", "identifier"),
        ("x", "neither agree nor disagree{:.0s}", "constant"),
    ],
)
def test_sentences_are_told_from_names_and_levels(embedded, title, pattern, kind):
    table = pd.DataFrame(
        {title: [pattern.format(str(row)) for row in range(90)], "kg": TOPIC + 0.5}
    )
    assert TableFeatures().fit(table).kinds_[title] == kind


@pytest.mark.parametrize("kind", ["text", "identifier"])
def test_the_kind_can_be_given_for_a_file(embedded, tmp_path, kind):
    cells = (
        [f"{WORDS[topic][0]}{row}" for row, topic in enumerate(TOPIC)] if kind == "text" else TEXTS
    )
    pd.DataFrame({"kg": TOPIC + 0.5, "note": cells}).to_csv(tmp_path / "t.csv", index=False)
    features = TableFeatures({"note": kind}).fit(dfuzzy.open_samples(tmp_path / "t.csv"))
    assert features.kinds_["note"] == kind
    assert bool(embedded) == (kind == "text")


def test_a_text_and_other_columns_fill_each_others_gaps(small_blocks):
    table = pd.DataFrame({"kg": 10 * TOPIC + _rng.normal(size=90), "note": TEXTS})
    table.loc[:8, "note"], table.loc[9:17, "kg"] = None, None
    model = fitted(table, features=TableFeatures(text_model=word_counts))
    assert accuracy(TOPIC, model.labels_) == 1
    assert set(dfuzzy.describe(model, table).column) == {"kg", "note"}
    assert list(model.features_.get_feature_names_out()[:2]) == ["kg", "note[0]"]
    again = TableFeatures(text_model=word_counts).fit(table).transform(table)
    assert_array_equal(again, model.features_.transform(table))


@pytest.mark.parametrize(("form", "n_neighbors"), [(list, 20), (word_counts, 10)])
def test_texts_get_more_neighbours_than_numbers(embedded, form, n_neighbors):
    texts = [" ".join(_rng.choice(WORDS[row % 2], 200)) for row in range(240)]
    model = FuzzyGraphClustering(2, random_state=0).fit(form(texts))
    assert n_neighbors / 2 < model.n_neighbors_ <= n_neighbors


def test_a_pipeline_embeds_once(embedded):
    steps = make_pipeline(TableFeatures(), FuzzyCMeans(3, random_state=0))
    assert accuracy(TOPIC, steps.fit_predict(dd.from_pandas(pd.Series(TEXTS), 2))) == 1
    assert len(embedded) == 90


def test_workers_give_the_same_features(on_cluster, small_blocks):
    table = pd.DataFrame({"kg": TOPIC + 0.5, "note": TEXTS})
    here = TableFeatures(text_model=word_counts).fit_transform(table)
    with on_cluster():
        there = TableFeatures(text_model=word_counts).fit_transform(dd.from_pandas(table, 7))
        assert_array_equal(there.compute(), here)


@pytest.mark.parametrize("features", ["auto", "pretrained"])
def test_empty_texts_get_one_line(embedded, caplog, features):
    model = fitted([*TEXTS, " ", None, np.nan], features=features)
    assert [message.partition(" (")[0] for message in caplog.messages] == [
        "3 texts are empty, first at row 90"
    ]
    assert len(set(model.labels_[90:])) == 1
    with pytest.raises(InputError, match="every text is empty"):
        fitted(["", " ", "\n"], features=features)


@pytest.mark.parametrize("X", [TEXTS, pd.DataFrame({"id": range(90), "one": 1, "note": TEXTS})])
def test_texts_alone_need_the_extra(no_extra, X):
    with pytest.raises(InputError, match=r'texts need, is not installed: run pip install "\.\[ph'):
        fitted(X)


def test_other_columns_go_on_without_the_extra_unless_the_text_was_asked_for(no_extra, caplog):
    table = pd.DataFrame({"kg": 10 * TOPIC + _rng.normal(size=90), "note": TEXTS})
    model = fitted(table)
    (line,) = caplog.messages
    assert re.match("column 'note' was not read .* pip install", line)
    assert_array_equal(model.predict(table), model.labels_)
    assert accuracy(TOPIC, model.labels_) == 1
    with pytest.raises(InputError, match="pip install"):
        TableFeatures({"note": "text"}).fit(table)


def test_mistaken_inputs_are_refused(embedded):
    with pytest.raises(InputError, match="names of files"):
        fitted(["a/1.jpg", "a/2.jpg", "b/3.png"])
    with pytest.raises(InputError, match="one column of text, but there are 2"):
        PretrainedFeatures().fit(pd.DataFrame({"a": TEXTS, "b": TEXTS}))
    with pytest.raises(InputError, match="numbers where the fit had texts"):
        fitted(TEXTS).predict(np.ones((3, 1)))


def test_a_workspace_embeds_only_new_texts_whatever_their_layout(embedded, tmp_path):
    with dfuzzy.workspace(tmp_path) as workspace:
        PretrainedFeatures().fit_transform(TEXTS[:60])
        features = PretrainedFeatures(normalize=False).fit_transform(
            [text.replace(" ", "\r\n").replace("\xe9", "e\u0301") for text in TEXTS]
        )
    assert_allclose(features, word_counts(TEXTS))
    assert sorted(embedded) == sorted(TEXTS)
    assert workspace.reused == ["text-features"]


def test_a_long_run_shows_its_rate_and_the_time_left(embedded, caplog):
    with caplog.at_level(logging.INFO, progress.logger.name):
        PretrainedFeatures().fit_transform(TEXTS * 12)
    assert re.search(
        r"features: 2/4 embed-texts, [\d,]+ texts a second, 0:00:\d\d left", caplog.text
    )


@pytest.mark.parametrize("zipped", [False, True])
def test_a_folder_is_read_in_any_usual_encoding(tmp_path, zipped):
    folder = write_folder(tmp_path / "docs", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    (folder / "logo.png").write_bytes(b"\x89PNG")
    if zipped:
        with zipfile.ZipFile(tmp_path / "docs.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for path in folder.rglob("*.*"):
                archive.write(path, path.relative_to(folder))
    samples = dfuzzy.open_samples(tmp_path / ("docs.zip" if zipped else "docs"))
    rows = np.argsort(TOPIC, kind="stable")
    assert samples.raw.words.compute().ravel().tolist() == [TEXTS[row] for row in rows]
    assert (samples.ids[1], samples.labels[1]) == ("topic0/3.txt", "topic0")
    assert samples.notes == ("1 other file left out (.png)",)


def test_a_binary_file_is_named_or_skipped(embedded, tmp_path):
    (write_folder(tmp_path) / "topic1/bad.txt").write_bytes(b"\x7fELF\0\0\0\0\1")
    with pytest.raises(InputError, match=r"cannot read the text 'topic1/bad.txt'.*skip_bad"):
        fitted(dfuzzy.open_samples(tmp_path))
    samples = dfuzzy.open_samples(tmp_path, skip_bad=True)
    assert (len(samples), samples.skipped) == (90, ("topic1/bad.txt",))


def test_a_folder_of_tables_is_not_taken_for_documents(tmp_path):
    np.savetxt(tmp_path / "run.txt", np.eye(3))
    with pytest.raises(InputError, match="mostly numbers"):
        dfuzzy.open_samples(tmp_path)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("docs", ["--truth", "folders"]),
        ("docs", ["--truth", "folders", "--method", "fcm", "--network", "me/other"]),
        ("t.csv", ["--truth", "topic"]),
        ("t.parquet", ["--truth", "topic", "--features", "pretrained"]),
        ("lone.csv", ["--truth", "t.csv:topic"]),
    ],
)
def test_the_command_clusters_predicts_and_reports(
    embedded, tmp_path, monkeypatch, capsys, name, options
):
    monkeypatch.chdir(tmp_path)
    write_folder(tmp_path / "docs")
    table = pd.DataFrame({"note": TEXTS, "topic": TOPIC})
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet")
    table[["note"]].to_csv("lone.csv", index=False)
    summary = command(capsys, "cluster", name, "-k", 3, "-o", "out.zarr", *options)
    assert (summary["scores"]["accuracy"], summary["warnings"]) == (1, [])
    assert (summary["pretrained"]["model"] == "me/other") == ("--network" in options)
    assert sorted(embedded) == sorted(TEXTS)
    command(capsys, "predict", "out.zarr", name, "-o", "new.zarr")
    assert_array_equal(*(zarr.open(path)["labels"][:] for path in ("out.zarr", "new.zarr")))
    assert len(embedded) == len(TEXTS)
    embedded.clear()
    assert run(["report", "out.zarr", "-o", "page.html"]) == 0
    assert "On day" in (tmp_path / "page.html").read_text()
    assert bool(embedded) == ("fcm" in options)  # only the graph method keeps features for the map


@pytest.mark.parametrize("choice", [["--columns", "note"], ["--drop", "topic"]])
def test_texts_without_a_title_predict_a_chosen_column(
    embedded, tmp_path, monkeypatch, capsys, choice
):
    monkeypatch.chdir(tmp_path)
    write_folder(tmp_path / "docs")
    pd.DataFrame({"topic": TOPIC, "note": TEXTS}).to_csv("t.csv", index=False)
    command(capsys, "cluster", "docs", "-k", 3, "-o", "out.zarr")
    command(capsys, "predict", "out.zarr", "t.csv", "-o", "new.zarr", *choice)
    assert accuracy(TOPIC, zarr.open("new.zarr")["labels"][:]) == 1
    assert run(["predict", "out.zarr", "t.csv", "-o", "both.zarr"]) == 2
    assert re.search("has 2 .* expecting 1", capsys.readouterr().err)


@pytest.mark.parametrize("options", [[], ["--method", "fcm"], ["--features", "pretrained"]])
@pytest.mark.parametrize("others", [TEXTS[:2], []])
def test_a_prediction_counts_empty_texts(embedded, tmp_path, monkeypatch, capsys, options, others):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"note": TEXTS}).to_parquet("t.parquet")
    pd.DataFrame({"note": [*others, "", " "]}).to_parquet("new.parquet")
    command(capsys, "cluster", "t.parquet", "-k", 3, "-o", "out.zarr", *options)
    (line,) = command(capsys, "predict", "out.zarr", "new.parquet", "-o", "new.zarr")["warnings"]
    assert line.startswith(f"2 texts are empty, first at row {len(others)}")


@pytest.mark.parametrize("method", ["graph", "fcm"])
def test_a_prediction_shows_its_rate_and_resumes(embedded, tmp_path, monkeypatch, capsys, method):
    def failing(network, texts):
        if len(embedded) >= 30:
            raise OSError("the machine is gone")
        return embed(network, texts)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("dfuzzy.features.pretrained.TEXTS", MEDIUM._replace(task_rows=30))
    pd.DataFrame({"note": TEXTS}).to_csv("t.csv", index=False)
    options = "-k", 3, "--method", method, "--workspace", "none"
    command(capsys, "cluster", "t.csv", "-o", "out.zarr", *options)
    embedded.clear()
    line, embed, events = (
        ["predict", "out.zarr", "t.csv", "-o", "new.zarr"],
        TextNetwork.__call__,
        [],
    )
    with monkeypatch.context() as patch, dask.config.set(scheduler="synchronous"):
        patch.setattr(TextNetwork, "__call__", failing)
        assert run(line) != 0
    monkeypatch.setattr(progress, "_report", events.append)
    assert command(capsys, *line)["reused_stages"] == ["text-features"]
    assert sorted(embedded) == sorted(TEXTS)
    assert any(re.search(r"2/\d embed-texts, .* texts a second", str(event)) for event in events)
    assert_array_equal(*(zarr.open(path)["labels"][:] for path in ("out.zarr", "new.zarr")))
