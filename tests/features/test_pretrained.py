"""Pretrained features without PyTorch: a callable, or a stand-in where the network would run."""

import dask
import dask.array as da
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from scipy.ndimage import gaussian_filter
from sklearn.metrics import silhouette_score
from sklearn.pipeline import make_pipeline

import dfuzzy
from dfuzzy import FuzzyGraphClustering, InputError
from dfuzzy.features import GradientFeatures, PretrainedFeatures
from dfuzzy.features.network import Network, rgb_bytes
from dfuzzy.metrics import accuracy
from tests.report.conftest import contents_of

TINT = np.arange(90) % 3
PHOTOS = np.random.default_rng(0).integers(99, size=(90, 4, 4, 3), dtype="uint8")
PHOTOS[np.arange(90), ..., TINT] += 150


class Means:
    """A model that notes the size of each batch."""

    def __init__(self):
        self.batches, self.revision, self.fails_after = [], "first", np.inf

    def __call__(self, images):
        if self.embedded >= self.fails_after:
            raise RuntimeError("stopped")
        self.batches.append(len(images))
        return images.mean(axis=(1, 2), dtype="float32")

    @property
    def embedded(self):
        return sum(self.batches) - 3  # a fit begins with some images of noise


@pytest.fixture
def network(monkeypatch):
    means = Means()
    monkeypatch.setattr(Network, "find", lambda name, revision: Network(name, means.revision))
    monkeypatch.setattr(Network, "place", lambda self: "cpu")
    monkeypatch.setattr("dfuzzy.features.network.has_fast_bytes", lambda: True)
    monkeypatch.setattr(Network, "__call__", lambda self, images: means(images))
    monkeypatch.setattr("dfuzzy.features.pretrained.PACKAGES", ())
    return means


def embedded_by_a_fit(network, images, folder):
    network.batches.clear()
    with dfuzzy.workspace(folder), dask.config.set(scheduler="synchronous"):
        features = PretrainedFeatures(normalize=False).fit_transform(images)
    np.testing.assert_array_equal(features, images.mean(axis=(1, 2), dtype="float32"))
    return network.embedded


def test_a_callable_runs_in_batches_and_gives_unit_rows():
    means = Means()
    features = PretrainedFeatures(means, batch_size=5).fit(PHOTOS).transform(PHOTOS)
    expected = PHOTOS.mean(axis=(1, 2))
    np.testing.assert_allclose(features, expected / np.linalg.norm(expected, axis=1)[:, None], 1e-6)
    assert max(means.batches) == 5


@pytest.mark.parametrize(
    ("model", "images", "message"),
    [
        (np.sum, PHOTOS, "a row of numbers for each image"),
        (lambda images: images * np.nan, PHOTOS, "NaN"),
        (None, PHOTOS, "a name, a folder or a callable"),
        (Means(), np.ones((5, 4)), "need images"),
    ],
)
def test_bad_models_and_tables_are_refused(model, images, message):
    with pytest.raises(InputError, match=message):
        PretrainedFeatures(model).fit(images)


@pytest.mark.parametrize("most", [90, 40])
def test_colour_is_embedded_once_even_with_no_room_to_cache(network, monkeypatch, most):
    monkeypatch.setattr("dfuzzy.blocks.tasks._LOCAL_CACHE_BYTES", 0)
    monkeypatch.setattr("dfuzzy.blocks.rows._BLOCK_ROWS", 20)
    model = FuzzyGraphClustering(3, max_fit_samples=most, random_state=0)
    assert accuracy(TINT, model.fit_predict(da.from_array(PHOTOS))) == 1
    assert network.embedded == 90


def test_a_pipeline_embeds_once(network):
    steps = make_pipeline(PretrainedFeatures(), FuzzyGraphClustering(3, random_state=0))
    assert accuracy(TINT, steps.fit_predict(da.from_array(PHOTOS))) == 1
    assert network.embedded == 90


def test_equal_bands_are_grey_unless_the_network_is_forced(network, small_blocks):
    def chosen(images, **options):
        return type(FuzzyGraphClustering(1, **options).fit(images).features_)

    grey = PHOTOS[..., :1].repeat(3, axis=3)
    assert chosen(grey) is GradientFeatures
    assert chosen(grey[..., 0], features="pretrained") is PretrainedFeatures
    assert chosen(np.concatenate([grey, PHOTOS[:1]])) is PretrainedFeatures


def test_without_the_extra_colour_is_refused_with_both_ways_out(monkeypatch):
    monkeypatch.setattr("dfuzzy.features.network.PACKAGES", ("not_installed",))
    with pytest.raises(InputError, match=r'pip install "\.\[photos\]".*`features="gradient"`'):
        FuzzyGraphClustering(3).fit(PHOTOS)
    assert FuzzyGraphClustering(1, features="gradient").fit(PHOTOS).n_clusters_ == 1


def test_a_result_records_the_revision_and_predicts_with_it(network, tmp_path):
    model = FuzzyGraphClustering(3, features=PretrainedFeatures(tmp_path), random_state=0)
    dfuzzy.save(model.fit(PHOTOS), tmp_path / "out.zarr")
    assert '"revision": "first"' in (tmp_path / "out.zarr/zarr.json").read_text()
    network.revision = "second"
    loaded = dfuzzy.load(tmp_path / "out.zarr")
    np.testing.assert_array_equal(loaded.predict(PHOTOS), model.labels_)
    assert loaded.features_.revision_ == "first"


@pytest.mark.parametrize("protocol", ["", "memory://"])
def test_a_workspace_embeds_only_new_images_of_one_revision(network, tmp_path, protocol):
    folder = f"{protocol}{tmp_path}"
    assert embedded_by_a_fit(network, PHOTOS[::2], folder) == 45
    assert embedded_by_a_fit(network, PHOTOS, folder) == 45
    assert embedded_by_a_fit(network, PHOTOS[::-1], folder) == 0
    network.revision = "second"
    assert embedded_by_a_fit(network, PHOTOS, folder) == 90
    with dfuzzy.workspace(folder) as workspace:
        assert [(s.kind, s.complete) for s in workspace.stages()] == [("photo-features", True)] * 2
        files = workspace.folder.filesystem.find(workspace.folder.path)
        assert sum(not name.endswith(("zarr.json", ".used")) for name in files) == 3
        workspace.prune()
    assert embedded_by_a_fit(network, PHOTOS, folder) == 90


def test_a_stopped_run_keeps_what_it_had_embedded(network, tmp_path):
    network.fails_after = 50
    with pytest.raises(RuntimeError, match="stopped"):
        embedded_by_a_fit(network, PHOTOS, tmp_path)
    network.fails_after = np.inf
    assert embedded_by_a_fit(network, PHOTOS, tmp_path) <= 46  # two of four tasks had finished


@pytest.mark.parametrize("damage", [lambda b: b[:-1] + b"?", lambda b: b[:-5], lambda b: b[:99]])
def test_damaged_features_are_computed_again(network, tmp_path, damage):
    embedded_by_a_fit(network, PHOTOS, tmp_path)
    (pack,) = tmp_path.glob("*/*.pack")
    pack.write_bytes(damage(pack.read_bytes()))
    assert embedded_by_a_fit(network, PHOTOS, tmp_path) > 0
    assert embedded_by_a_fit(network, PHOTOS, tmp_path) == 0


def test_stages_of_one_callable_are_not_used_for_another(tmp_path):
    def labels(function):
        features = PretrainedFeatures(function)
        with dfuzzy.workspace(tmp_path):
            return FuzzyGraphClustering(3, features=features, random_state=0).fit_predict(PHOTOS)

    assert accuracy(TINT, labels(lambda images: images[:, 0, 0])) > 0.9
    assert accuracy(TINT, labels(lambda images: images[:, 0].sum(axis=2))) < 0.6


def test_a_network_gets_the_same_bytes_from_any_kind_of_array():
    full = PHOTOS.copy()
    full[:, 0, 0] = 255
    with_alpha = np.concatenate([full, full[..., :1]], axis=3)
    for images in (full / 255, full.astype("float32"), full * 257.0, with_alpha):
        np.testing.assert_array_equal(rgb_bytes(images), full)
    np.testing.assert_array_equal(rgb_bytes(full[..., 0]), full[..., [0, 0, 0]])


@pytest.mark.parametrize("kept", [True, False])
def test_the_map_of_photos_is_laid_out_from_their_features(network, tmp_path, kept):
    rng = np.random.default_rng(0)
    photos = rng.integers(230, size=(90, 32, 32, 3), dtype="uint8")
    photos[np.arange(90), ..., TINT] += 25
    photos[::2] = np.sort(photos[::2], axis=1)  # what strikes the eye has no bearing on the class
    dfuzzy.save(FuzzyGraphClustering(3, random_state=0).fit(photos), tmp_path / "out.zarr")
    model = dfuzzy.load(tmp_path / "out.zarr")
    if not kept:  # as in results of the first release
        del model.graph_
    network.batches.clear()
    ax = dfuzzy.plot.cluster_map(model, photos, method="pca", ax=Figure().add_subplot())
    points, tints = ax.collections[0].get_offsets(), ax.collections[0].get_facecolors()
    assert silhouette_score(points, np.unique(tints[:, :3], axis=0, return_inverse=True)[1]) > 0.5
    assert bool(network.batches) != kept


def test_a_report_maps_the_photos_in_the_graph_without_the_network(network, monkeypatch):
    monkeypatch.setattr("dfuzzy.report.page.figures", lambda _: [])
    model = FuzzyGraphClustering(3, max_fit_samples=40, n_init=1, random_state=0).fit(PHOTOS)
    samples = contents_of(dfuzzy.report.Report(model, PHOTOS).html)["samples"]
    mapped = [row for row, place in zip(samples["row"], samples["place"], strict=True) if place]
    assert (sorted(mapped), network.embedded) == (model.graph_.numbers.tolist(), 90)


def test_noise_among_photos_is_a_strong_outlier(network, monkeypatch):
    """This network, like a real one, gives noise a place of its own, but not a far one."""

    def features(_, images):
        roughness = np.abs(np.diff(images.astype(float), axis=1)).mean(axis=(1, 2, 3))
        is_noise = (roughness > 10)[:, None]
        return np.where(is_noise, np.arange(90) == 0, images[:, 0].reshape(-1, 90) - 128.0)

    monkeypatch.setattr(Network, "__call__", features)
    rng = np.random.default_rng(0)
    photos = rng.integers(256, size=(200, 1, 30, 3), dtype="uint8").repeat(4, axis=1)
    noise = rng.integers(256, size=(25, 4, 30, 3), dtype="uint8")
    model = FuzzyGraphClustering(2, n_init=1, random_state=0).fit(np.vstack([photos, noise[:20]]))
    np.testing.assert_array_equal(model.outlier_scores_ > 3, np.arange(220) >= 200)
    assert model.outlier_score(noise[20:]).min() > 3


def test_features_are_cached_by_size_pooling_and_precision(network, tmp_path):
    def embedded(**settings):
        network.batches.clear()
        with dfuzzy.workspace(tmp_path):
            PretrainedFeatures(**settings).fit_transform(PHOTOS)
        return network.embedded

    changes = [{}, {"image_size": 112}, {"pooling": "model"}, {"precision": "float32"}]
    assert [embedded(**change) for change in changes] == [90] * 4
    assert embedded(precision="int8") == 0


def test_float32_features_are_found_where_the_first_release_kept_them(network, tmp_path):
    with dfuzzy.workspace(tmp_path):
        features = PretrainedFeatures(precision="float32").fit(PHOTOS)
        features._cache().apply(network, PHOTOS)
        network.batches.clear()
        features.transform(PHOTOS)
    assert network.batches == []


def test_a_prediction_too_large_to_keep_claims_no_reuse(network, tmp_path, monkeypatch):
    monkeypatch.setattr("dfuzzy.features.pretrained.cache_budget", lambda: 0)
    embedded_by_a_fit(network, PHOTOS[:40], tmp_path)
    features = PretrainedFeatures().fit(PHOTOS)
    with dfuzzy.workspace(tmp_path) as workspace, features.predicting(50):
        features.transform(PHOTOS[40:])
    assert workspace.reused == []


def test_copies_of_a_photo_give_one_change(network, monkeypatch):
    monkeypatch.setattr("dfuzzy.features.pretrained._FEWEST_VIEWS", 1)
    photos = np.random.default_rng(0).integers(256, size=(50, 10, 10, 3), dtype="uint8")
    once, thrice = (
        PretrainedFeatures().fit_rows_and_changes(np.tile(photos, (copies, 1, 1, 1)))[1]
        for copies in (1, 3)
    )
    assert len(once) > 1
    np.testing.assert_array_equal(once, thrice)


def test_fitted_photos_keep_their_memberships_on_another_device(network, monkeypatch):
    rng, numbers = np.random.default_rng(0), np.arange(240)
    features = rng.normal(size=(240, 40)) + 0.3 * rng.normal(size=(4, 40))[numbers % 4]
    monkeypatch.setattr(Network, "__call__", lambda _, images: features[images[:, 0, 0, 0] % 240])
    photos = np.zeros((240, 2, 2, 3), "uint8")
    photos[..., 0] = numbers[:, None, None]
    model = FuzzyGraphClustering(4, random_state=0).fit(photos[:200])
    features += 0.05 * rng.normal(size=features.shape)  # twice what moves a typical real photo
    memberships = model.predict_proba(photos)
    np.testing.assert_allclose(memberships[:200], model.memberships_, atol=1e-5)
    del model.graph_  # without which no photo is moved
    np.testing.assert_array_equal(model.predict_proba(photos)[200:], memberships[200:])


def test_a_photo_that_only_resembles_a_fitted_one_keeps_its_own_score(network, monkeypatch):
    fitted = np.random.default_rng(0).normal(size=(20, 40))
    features = np.vstack([fitted, fitted + 0.25 * np.random.default_rng(1).normal(size=(20, 40))])
    monkeypatch.setattr(Network, "__call__", lambda _, images: features[images[:, 0, 0, 0] % 40])
    photos = np.zeros((40, 2, 2, 3), "uint8")
    photos[..., 0] = np.arange(40)[:, None, None]
    model = FuzzyGraphClustering(2, random_state=0).fit(photos[:20])
    scores, memberships = model.outlier_score(photos[20:]), model.predict_proba(photos[20:])
    del model.graph_  # without which no photo is moved
    np.testing.assert_array_equal(model.outlier_score(photos[20:]), scores)
    np.testing.assert_array_equal(model.predict_proba(photos[20:]), memberships)


def test_only_the_default_model_gets_the_tuned_settings(network):
    assert set(PretrainedFeatures().fit(PHOTOS).settings_) == {"image_size", "pooling", "precision"}
    assert PretrainedFeatures("me/other").fit(PHOTOS).settings_ == {}
    assert PretrainedFeatures("me/other", image_size=64).fit(PHOTOS).settings_ == {"image_size": 64}
    with pytest.raises(InputError, match="precision must be one of"):
        PretrainedFeatures(precision="int4").fit(PHOTOS)


def test_large_jpegs_are_decoded_coarsely_only_for_a_small_network(network, tmp_path):
    grain = np.random.default_rng(0).integers(100, 200, size=(600, 600, 3), dtype="uint8")
    grain[..., 0] //= 2
    Image.fromarray(grain).save(tmp_path / "1.jpg")
    samples, seen = dfuzzy.open_samples(tmp_path), []
    pixels = np.asarray(samples)
    for size in ("auto", "model"):
        features = PretrainedFeatures(image_size=size, normalize=False).fit(samples)
        seen.append(np.asarray(features.transform(samples)))
    np.testing.assert_array_equal(seen[1], features.transform(pixels))
    assert 0 < np.abs(seen[0] - seen[1]).max() < 1


def grey_images(kind):
    """Blurred noise: alone, over one large pattern, or as a patch on a plain ground."""
    rng = np.random.default_rng(0)
    images = gaussian_filter(rng.normal(size=(40, 32, 32)), (0, 1, 1))
    if kind == "aligned":
        images += 8 * gaussian_filter(rng.normal(size=(32, 32)), 3)
    if kind == "figures":
        images *= np.pad(np.ones((24, 24)), 4)
    return images[:, :28, :28] if kind == "tiny" else images


@pytest.mark.parametrize("kind", ["textures", "aligned", "figures", "tiny"])
def test_only_grey_textures_go_to_the_network(network, tmp_path, kind):
    dfuzzy.save(FuzzyGraphClustering(1).fit(grey_images(kind)), tmp_path / "out.zarr")
    chosen = "PretrainedFeatures" if kind == "textures" else "GradientFeatures"
    assert f'"features": "{chosen}"' in (tmp_path / "out.zarr/zarr.json").read_text()
    assert bool(network.batches) == (kind == "textures")


@pytest.mark.parametrize("reason", ["pip install", "could not fetch"])
def test_grey_textures_go_on_without_the_network(monkeypatch, caplog, reason):
    def unreachable(*_):
        raise ConnectionError("could not fetch it")

    monkeypatch.setattr("dfuzzy.features.network.PACKAGES", ["absent"] * (reason == "pip install"))
    monkeypatch.setattr("dfuzzy.features.network.find_model", unreachable)
    model = FuzzyGraphClustering(1).fit(grey_images("textures"))
    assert type(model.features_) is GradientFeatures
    (line,) = caplog.messages
    assert "textures" in line
    assert reason in line


def test_features_that_another_view_changes_count_for_less(network, monkeypatch, tmp_path):
    def embed(_, images):
        """The kind shows all over, and a louder accident in the corner that a view cuts off."""
        network(images)
        kind, corner = images[:, 5, 5, :1] / 20, images[:, 0, 0, :1] / 50
        return np.hstack([kind, corner, images[:, 5, 5, 1:] / 2000, 0 * kind + 99]).astype("f4")

    def fit(count, **options):
        features, network.batches = PretrainedFeatures(**options), []
        model = FuzzyGraphClustering(2, features=features, n_components=3, random_state=0)
        return model.fit(photos[:count])

    monkeypatch.setattr(Network, "__call__", embed)
    monkeypatch.setattr("dfuzzy.features.pretrained._FEWEST_VIEWS", 30)
    rng, kinds = np.random.default_rng(0), np.arange(200) % 2
    photos = np.tile(rng.integers(256, size=(200, 1, 1, 3), dtype="uint8"), (1, 10, 10, 1))
    photos[..., 0] = 40 * kinds[:, None, None]
    photos[:, 0, 0, 0] = rng.choice([0, 125], 200)
    assert accuracy(kinds, fit(200, pooling="model").labels_) < 0.7
    with dfuzzy.workspace(tmp_path):
        fit(180)
        assert 180 + 20 < network.embedded < 180 + 55
        model = fit(200)
        assert network.embedded < 20 + 10
    assert accuracy(kinds, model.labels_) == 1
    np.testing.assert_array_equal(model.predict(photos), model.labels_)
