from base64 import b64decode
from html import escape
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from dfuzzy import FuzzyCMeans, FuzzyGraphClustering, InputError, describe, load, open_samples, save
from dfuzzy.report import Report, write_report
from tests.helpers import blobs, customers, nested_blobs
from tests.report.conftest import MARKUP, contents_of

FIT = "-k 2 --method fcm --workspace none -o out.zarr"


@pytest.fixture
def photos(dfuzzy, folder):
    """Eight dark and four light images with markup in their names, and their result."""
    (folder / "photos").mkdir()
    for n in range(12):
        Image.new("L", (120, 60), n + 200 * (n >= 8)).save(f"photos/{MARKUP}{n}.png")
    assert dfuzzy(f"cluster photos {FIT}").status == 0


def page_of(dfuzzy, result="out.zarr"):
    outcome = dfuzzy(f"report {result} -o page.html --overwrite")
    assert outcome.status == 0, outcome.err
    assert outcome.out.endswith(f"{Path('page.html').resolve()}\n")
    return Path("page.html").read_text("utf-8")


def pixels(picture):
    return np.asarray(Image.open(BytesIO(b64decode(picture))))


def test_a_table_is_described_and_its_names_stay_text(dfuzzy):
    table = pd.DataFrame(
        blobs(n=24, width=3, count=2)[0].round(2), columns=["$a_$", "</script>", "c"]
    )
    table.insert(0, "name", [f"{MARKUP}{n}" for n in range(24)])
    table.to_csv("table.csv", index=False)
    assert dfuzzy(f"cluster table.csv {FIT} --scale standard").status == 0
    page = page_of(dfuzzy)
    contents, described = contents_of(page), describe(load("out.zarr"), open_samples("table.csv"))
    clusters, samples = contents["levels"][0]["clusters"], contents["samples"]
    assert [trait["text"] for one in clusters for trait in one["traits"]] == list(described.text)
    assert samples["id"] == table.name[samples["row"]].tolist()
    assert_array_equal(np.array(samples["cells"], float), table.iloc[samples["row"], 1:])
    assert (page.count("<script"), page.count("</script")) == (2, 2)
    assert "24 samples in 2 clusters" in page
    Path("table.csv").unlink()
    (level,) = contents_of(page_of(dfuzzy))["levels"]
    assert level["clusters"][0]["summary"].startswith(described.text[0])


def test_images_are_pictured_until_they_move(dfuzzy, photos, without_figures):
    pictures = contents_of(page_of(dfuzzy))["samples"]["picture"]
    assert [pixels(picture).shape[:2] for picture in pictures] == [(48, 96)] * 12
    Path(f"photos/{MARKUP}0.png").rename("photos/other.png")
    assert "have other names" in page_of(dfuzzy)
    Path("photos").rename("elsewhere")
    page = page_of(dfuzzy)
    assert "photos does not exist" in page
    assert "picture" not in contents_of(page)["samples"]
    assert f"{MARKUP}11.png" in contents_of(page)["samples"]["id"]


def test_predictions_are_pictured_but_reordered_images_are_not(dfuzzy, digits, without_figures):
    np.save("old.npy", digits[0][:100])
    np.save("new.npy", digits[0][100:130].reshape(30, 64))
    assert dfuzzy(f"cluster old.npy {FIT}").status == 0
    assert dfuzzy("predict out.zarr new.npy -o new.zarr").status == 0
    page = page_of(dfuzzy, "new.zarr")
    assert "30 samples in 2 clusters" in page
    assert len(contents_of(page)["samples"]["picture"]) == 30
    np.save("old.npy", digits[0][:100][::-1])
    assert "no longer fall in their clusters" in page_of(dfuzzy)


def test_a_model_s_page_has_a_random_draw_and_the_extremes(digits, without_figures):
    X = digits[0][:600]
    model = FuzzyCMeans(3, m=1.3, random_state=0).fit(X)
    report = Report(model, X, max_samples=100)
    contents = contents_of(report.html)
    samples, ranked = contents["samples"], np.sort(model.memberships_, axis=1)
    rows, margins = samples["row"], ranked[:, -1] - ranked[:, -2]
    assert len(set(rows)) == 100
    assert "holds 100 of the samples" in report.html
    assert {margins.argmin(), model.outlier_scores_.argmax()} < set(rows)
    drawn = rows[: contents["randomCount"]]
    assert margins[drawn].mean() == pytest.approx(margins.mean(), abs=0.05)
    assert_array_equal(np.ravel(samples["labels"]), model.labels_[rows])
    assert_array_equal([*map(pixels, samples["picture"])], np.rint(X[rows] * (255 / 16)))
    assert (contents["result"], report.fault, None in samples["place"]) == (None, None, False)
    assert f'srcdoc="{escape(report.html)}"' in report._repr_html_()


def test_the_graph_gives_suggestions_and_a_map_without_the_input(without_figures):
    model = FuzzyGraphClustering(3, n_init=1, random_state=0).fit(blobs()[0])
    contents = contents_of(Report(model, max_samples=40).html)
    assert contents["suggested"] == model.suggest(10).tolist()
    assert set(contents["suggested"]) < set(contents["samples"]["row"])
    assert None not in contents["samples"]["place"]
    alike = FuzzyGraphClustering().fit(np.ones((8, 3)))
    assert contents_of(Report(alike).html)["suggested"] == [0]


def test_samples_are_left_out_to_keep_the_page_small(monkeypatch, without_figures):
    monkeypatch.setattr("dfuzzy.report.contents._MOST_BYTES", 100_000)
    X = np.random.default_rng(0).integers(256, size=(300, 28, 28), dtype=np.uint8)
    model = FuzzyCMeans(1).fit(X)
    page = Report(model, X).html
    rows = contents_of(page)["samples"]["row"]
    assert 95_000 < page.index("</script>") - page.index('id="contents"') < 101_000
    assert f"holds {len(rows)} of the samples" in page
    assert model.outlier_scores_.argmax() in rows


def test_a_model_and_its_result_have_the_same_levels_and_names(folder, without_figures):
    X = nested_blobs()[0]
    model = FuzzyGraphClustering(n_init=1, random_state=0).fit(X)
    model = model.refine(names={0: "daisy"})
    save(model, "out.zarr")
    contents, stored = (contents_of(Report(source, X).html) for source in (model, "out.zarr"))
    assert (contents["levels"], contents["samples"]) == (stored["levels"], stored["samples"])
    assert [level["count"] for level in contents["levels"]] == model.levels_
    assert contents["levels"][contents["chosen"]]["clusters"][0]["name"] == "daisy"
    labels = np.column_stack([*map(model.labels_at, model.levels_)])
    assert_array_equal(contents["samples"]["labels"], labels[contents["samples"]["row"]])


def test_cells_are_written_as_they_were(without_figures):
    table = customers(60)[0]
    contents = contents_of(Report(FuzzyGraphClustering(2, n_init=1).fit(table), table).html)
    row, cells = contents["samples"]["row"][0], contents["samples"]["cells"][0]
    assert [column["name"] for column in contents["columns"]] == list(table)
    assert (
        cells[:2] + cells[4:]
        == table.astype(str).drop(columns=["age", "spend"]).loc[row].str.lower().tolist()
    )


@pytest.mark.parametrize("count", [1, 220])
def test_any_count_gives_a_bounded_page(folder, count, without_figures, monkeypatch):
    monkeypatch.setattr("dfuzzy.report.clusters._MOST_CLUSTERS", 200)
    X = np.arange(440.0)[:, None]
    save(FuzzyCMeans(count, init=X[: 2 * count : 2], tol=1e9).fit(X), "out.zarr")
    assert "saved from Python" in write_report("out.zarr", "page.html")
    (level,) = contents_of(Path("page.html").read_text("utf-8"))["levels"]
    assert (level["count"], len(level["clusters"])) == (count, min(count, 200))


@pytest.mark.parametrize(
    ("output", "cause"),
    [("page.html", "exists"), ("blobs.npz", "end in .html"), ("out.zarr/a.html", "lies inside")],
)
def test_nothing_is_overwritten(dfuzzy, output, cause, without_figures):
    save(FuzzyCMeans(2).fit(blobs()[0]), "out.zarr")
    Path("page.html").write_text("mine")
    outcome = dfuzzy(f"report out.zarr -o {output}")
    assert cause in outcome.err
    with pytest.raises((InputError, FileExistsError), match=cause):
        Report("out.zarr").save(output)
    assert (outcome.status, Path("page.html").read_text()) == (2, "mine")


def test_other_samples_than_the_fitted_ones_are_refused():
    X = blobs()[0]
    with pytest.raises(InputError, match="299 rows, but 300"):
        Report(FuzzyCMeans(2).fit(X), X[1:])
