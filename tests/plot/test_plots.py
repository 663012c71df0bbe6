from io import BytesIO

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn.pipeline import make_pipeline

import dfuzzy
from dfuzzy import FuzzyCMeans, InputError, plot
from dfuzzy.features import RowScaler
from tests.helpers import blobs


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def fitted():
    X, y = blobs(width=4, spread=3)
    return FuzzyCMeans(3, random_state=0).fit(X), X, y


def tick_names(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_gallery_shows_the_extreme_images_of_a_cluster(digits, ax, small_blocks):
    X = digits[0][:200]
    model = FuzzyCMeans(3, m=1.3, random_state=0).fit(X)
    plot.gallery(model, da.from_array(X), clusters=[1], typical=1, doubtful=1, outliers=1, ax=ax)
    flat = X.reshape(len(X), -1)
    shown = [np.rint(image.get_array().data.ravel() / 255 * 16) for image in ax.images]
    typical, doubtful, strange = (np.abs(flat - one).sum(axis=1).argmin() for one in shown)
    own, ranked = model.labels_ == 1, np.sort(model.memberships_, axis=1)
    assert ranked[typical, -1] >= ranked[own, -1].max() - 0.01
    assert doubtful == np.where(own, ranked[:, -1] - ranked[:, -2], np.inf).argmin()
    assert strange == np.where(own, model.outlier_scores_, -np.inf).argmax()
    assert ax.texts[0].get_text() == f"→{model.memberships_[doubtful].argsort()[-2]}"


def test_map_fades_doubt_and_draws_two_columns_as_they_are(fitted, ax):
    model, X, _ = fitted
    (points,) = plot.cluster_map(model, X[:, :2], ax=ax).collections
    np.testing.assert_array_equal(points.get_offsets(), X[:, :2])
    ranked = np.sort(model.memberships_, axis=1)
    assert np.corrcoef(points.get_facecolors()[:, 3], ranked[:, -1] - ranked[:, -2])[0, 1] > 0.999


@pytest.mark.parametrize("method", ["tsne", "pca"])
def test_map_takes_a_bounded_draw_with_gaps(fitted, ax, method):
    model, X, _ = fitted
    gapped = np.where(np.arange(X.size).reshape(X.shape) % 7, X, np.nan)
    (points,) = plot.cluster_map(model, gapped, method=method, max_samples=40, ax=ax).collections
    assert np.isfinite(points.get_offsets().data).sum() == 80


def test_profiles_are_scaled_and_bounded_and_names_stay_text():
    names = [r"$\nothing$", "$a_$", "c", "d"]
    table = pd.DataFrame(blobs(n=600, width=4, count=2)[0], columns=names)
    model = make_pipeline(RowScaler(), FuzzyCMeans(2, random_state=0)).fit(table)
    figure = plot.profiles(model, table)
    plt.close(figure)
    figure.savefig(BytesIO(), dpi=30)  # as mathematics, the names would be errors
    lines = np.array(figure.axes[0].collections[0].get_segments())
    assert lines.shape == (200, 4, 2)
    np.testing.assert_allclose(lines[..., 1].mean(axis=1), 0, atol=1e-6)
    assert tick_names(figure.axes[0].xaxis) == names


def test_overlap_of_a_stored_result_is_the_mean_membership(fitted, ax, tmp_path):
    model = fitted[0]
    dfuzzy.save(model, tmp_path / "out.zarr")
    means = np.array([model.memberships_[model.labels_ == j].mean(axis=0) for j in range(3)])
    shown = plot.overlap(tmp_path / "out.zarr", ax=ax).images[0].get_array()
    np.testing.assert_allclose(shown.filled(0), 100 * means * (1 - np.eye(3)))


def test_confusion_pairs_clusters_with_classes(fitted, ax):
    model = fitted[0]
    truth = np.array(["c", "$a_$", "b"])[model.labels_]
    counts = plot.confusion(model, truth, ax=ax).images[0].get_array()
    np.testing.assert_array_equal(counts, np.diag(np.bincount(model.labels_)[[1, 2, 0]]))
    assert (tick_names(ax.xaxis), tick_names(ax.yaxis)) == (["1", "2", "0"], ["$a_$", "b", "c"])


def test_names_stand_for_numbers_and_stay_text(digits):
    X = digits[0][:60]
    model = dfuzzy.FuzzyGraphClustering(2, n_init=1, random_state=0).fit(X)
    model = model.refine(names={0: "$a_$"})
    figure = Figure()
    axes = iter(figure.subplots(6))
    drawn = [
        plot.gallery(model, X, typical=1, doubtful=1, outliers=0, ax=next(axes)),
        plot.cluster_map(model, X, method="pca", ax=next(axes)),
        plot.profile(model, X, 0, ax=next(axes)),
        plot.overlap(model, ax=next(axes)),
        plot.confusion(model, model.labels_, ax=next(axes)),
        plot.merge_tree(model, leaves=4, ax=next(axes)),
    ]
    figure.savefig(BytesIO(), dpi=30)  # as mathematics, the name would be an error
    for ax in drawn:
        assert any("$a_$" in text.get_text() for text in ax.findobj(Text))


def test_convergence_and_evidence_draw_what_the_fit_kept(ax):
    model = FuzzyCMeans("auto", random_state=0).fit(blobs(n=90)[0])
    history, evidence, chosen = plot.count_evidence(model, ax=plot.convergence(model, ax=ax)).lines
    np.testing.assert_array_equal(history.get_ydata(), model.objective_history_)
    assert dict(evidence.get_xydata()) == model.count_evidence_
    assert chosen.get_xdata()[0] == model.n_clusters_


def test_tree_keeps_each_cluster_together(ax):
    model = dfuzzy.FuzzyGraphClustering(3, n_init=1, random_state=0).fit(blobs()[0])
    leaves = np.array(tick_names(plot.merge_tree(model, leaves=6, ax=ax).xaxis), int)
    assert (len(leaves), set(leaves), np.count_nonzero(np.diff(leaves))) == (6, {0, 1, 2}, 2)


def test_decision_graph_keeps_the_peaks_when_it_thins_the_rest(ax, monkeypatch):
    monkeypatch.setattr("dfuzzy.plot.clusters._MOST_POINTS", 20)
    model = dfuzzy.DensityPeakSpectralClustering(3, random_state=0).fit(blobs()[0])
    distances = plot.decision_graph(model, ax=ax).collections[0].get_offsets()[:, 1]
    assert len(distances) == 20
    assert set(np.sort(model.denser_distance_)[-10:]) <= set(distances)


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda model, X: plot.gallery(model, X), "needs images"),
        (lambda model, X: plot.cluster_map(model, X[1:]), "299 rows, but 300"),
        (lambda model, X: plot.profile(model, X, 3), "from 0 to 2"),
        (lambda model, X: plot.confusion(model, [1, 2]), "each of 300 rows"),
        (lambda model, X: plot.merge_tree(model), "fit the graph method"),
        (lambda model, X: plot.overlap(FuzzyCMeans()), "expected a fitted clusterer"),
    ],
)
def test_misuse_is_named(fitted, draw, cause):
    with pytest.raises(InputError, match=cause):
        draw(*fitted[:2])
