import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

from dfuzzy import load
from dfuzzy.cli.methods import METHODS, build_model
from dfuzzy.features import GradientFeatures, PretrainedFeatures
from dfuzzy.pipeline import steps

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def stripes(folder):
    """Upright and level stripes in any phase, whose mean images are alike."""
    rng = np.random.default_rng(0)
    waves = np.sin(np.arange(12) + rng.uniform(0, 2 * np.pi, (60, 1, 1)))
    images = waves + rng.normal(0, 0.1, (60, 12, 12))
    images[::2] = images[::2].transpose(0, 2, 1).copy()
    np.savez("stripes.npz", X=images, y=np.arange(60) % 2)


def step_names(result):
    return " ".join(type(step).__name__ for step in steps(load(result)))


def assert_predicts_its_labels(dfuzzy, name):
    assert dfuzzy(f"predict out.zarr {name} -o new.zarr --json").summary["n_samples"]
    assert_array_equal(zarr.open_group("new.zarr")["labels"][:], load("out.zarr").labels_)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_a_map_with_its_parameters(method):
    first = steps(build_model(method, 2, 0, ["cells=3"], "gradient"))[0]
    assert getattr(first, "features", first).get_params() == GradientFeatures(3).get_params()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--method fcm --features auto", "GradientFeatures FuzzyCMeans"),
        ("--method fused-tsk --features gradient", "GradientFeatures FusedTSKClustering"),
        (
            "--method pca-fcm --set features=gradient --scale standard",
            "GradientFeatures ColumnScaler PCA FuzzyCMeans",
        ),
        ("--features gradient", "FuzzyGraphClustering"),
        ("--features gradient --scale rows", "GradientFeatures RowScaler FuzzyGraphClustering"),
    ],
)
def test_gradients_are_stored_and_predict(dfuzzy, options, expected):
    line = f"cluster stripes.npz -k 2 {options} --truth stripes.npz -o out.zarr --json"
    assert dfuzzy(line).summary["scores"]["accuracy"] == 1
    assert step_names("out.zarr") == expected
    assert_predicts_its_labels(dfuzzy, "stripes.npz")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--features elm", "TableFeatures ELMFeatures FuzzyGraphClustering"),
        ("--method fcm --features tsk --scale minmax", "ColumnScaler TSKFeatures FuzzyCMeans"),
        ("--method fcm --features table --scale none", "TableFeatures FuzzyCMeans"),
        ("--method fcm --features none", "FuzzyCMeans"),
    ],
)
def test_maps_of_a_table(dfuzzy, options, expected):
    assert dfuzzy(f"cluster blobs.npz -k 3 {options} -o out.zarr --json").summary["n_clusters"] == 3
    assert step_names("out.zarr") == expected
    assert_predicts_its_labels(dfuzzy, "blobs.npz")


def test_a_map_gets_the_seed_and_can_be_set_apart_from_the_method():
    model = build_model("cascaded-elm", 2, 7, ["map__n_hidden=9"], "elm")
    assert [(step.n_hidden, step.random_state) for step in model] == [(9, 7), ("auto", 7)]


def test_auto_takes_a_network_for_colour(dfuzzy, monkeypatch):
    def refuse(self, rows):
        raise FileNotFoundError("the network was asked for")

    monkeypatch.setattr(PretrainedFeatures, "_fit", refuse)
    np.save("colour.npy", np.random.default_rng(0).random((9, 8, 8, 3)))
    outcome = dfuzzy("cluster colour.npy -k 2 --method fcm --features auto -o out.zarr")
    assert "the network was asked for" in outcome.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("blobs.npz --features hog", "--features must be one of auto, gradient"),
        ("blobs.npz --features gradient", "gradient features need images"),
        ("stripes.npz --features table", "table features need rows and columns"),
        ("blobs.npz --features elm --set features=tsk", "not both"),
    ],
)
def test_features_that_do_not_fit_are_refused(dfuzzy, options, message):
    outcome = dfuzzy(f"cluster {options} -k 2 --method fcm -o out.zarr")
    assert outcome.status == 2
    assert message in outcome.err
