import subprocess
import sys
from html import escape

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import dfuzzy
from dfuzzy.notebook import clusterer_html

NAME = "<img src=x> & co"


def unreadable(block):
    raise AssertionError("a view read the data")


def lazy(shape):
    return da.zeros(shape).map_blocks(unreadable, meta=np.empty((0,) * len(shape)))


@pytest.fixture
def model():
    values = np.repeat([0.0, 9.0], [70, 31]) + np.linspace(0, 1, 101)
    return dfuzzy.FuzzyCMeans(2, m=1.75, random_state=0).fit(pd.DataFrame({NAME: values}))


def test_samples_show_their_first_names_as_text():
    ids = np.array([NAME] * 2000)
    samples = dfuzzy.Samples(lazy((2000, 2)), ids, (NAME, "b"), ids, (NAME,), (NAME,))
    html = samples._repr_html_()
    assert "2,000 rows of 2 columns" in html
    assert "and 1,992 more" in html
    assert escape(NAME) in html
    assert "<img" not in html


def test_images_without_names():
    assert "5 images of 8 x 6" in dfuzzy.Samples(lazy((5, 8, 6)))._repr_html_()


def test_a_fitted_model_shows_its_clusters(model):
    html = model._repr_mimebundle_()["text/html"]
    for text in ("101 samples in 2 clusters", ">70<", ">31<", ">1.75<", escape(NAME)):
        assert text in html
    assert "<img" not in html


def test_named_clusters_show_their_names_as_text(model):
    assert "&lt;b&gt;daisy" in clusterer_html(model.refine(names={0: "<b>daisy"}))


def test_a_fit_in_a_cell_says_what_sets_its_clusters_apart(monkeypatch):
    monkeypatch.setattr("dfuzzy.notebook._in_notebook_cell", lambda: True)
    monkeypatch.setattr("dfuzzy.notebook._wanted", False)
    table = pd.DataFrame({"kg": [4.0, 5, 6, 30, 32]})
    model = dfuzzy.FuzzyCMeans(2, random_state=0).fit(table).renumber([1, 0])
    table["kg"] = 0.0
    html = clusterer_html(model)
    assert html.index("kg 31 (rest 5)") < html.index("kg 5 (rest 31)")
    assert "kg 31 (rest 5)" in clusterer_html(model.refine(names={0: "dog"}))
    assert "set apart" not in clusterer_html(model.fit(np.eye(3)))


def test_lazy_memberships_are_not_read(model):
    assert "mean membership" in clusterer_html(model)
    model.memberships_ = lazy((101, 2))
    assert "mean membership" not in clusterer_html(model)


def test_a_loaded_model_has_the_same_view(model, tmp_path):
    dfuzzy.save(model, tmp_path / "out.zarr")
    assert clusterer_html(dfuzzy.load(tmp_path / "out.zarr")) == clusterer_html(model)


def test_an_unfitted_model_shows_its_parameters():
    assert "n_clusters" in dfuzzy.FuzzyCMeans(3)._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize(("count", "has_stability"), [(1, False), (2, True)])
def test_the_view_has_stability_if_the_model_does(count, has_stability):
    model = dfuzzy.FuzzyGraphClustering(count, n_init=1).fit(np.arange(40.0)[:, None])
    assert (model.stability_ is not None) == has_stability
    assert "40 samples" in model._repr_mimebundle_()["text/html"]
    assert (">stability<" in clusterer_html(model)) == has_stability


def test_every_public_name_is_there_after_a_plain_import():
    code = "import dfuzzy; dfuzzy.report.write_report; [getattr(dfuzzy, n) for n in dfuzzy.__all__]"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_views_are_imported_only_when_one_is_wanted():
    code = """if True:
        import sys, numpy
        from dfuzzy.blocks import Samples
        assert "dfuzzy.notebook" not in sys.modules
        assert "3 rows of 3 columns" in Samples(numpy.eye(3))._repr_html_()
        assert "matplotlib" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", code], check=True)
