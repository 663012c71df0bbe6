"""Real networks on a few photos. These need the photos extra: see .ci/photos.sh."""

import hashlib
import json
import time
import zipfile
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import dfuzzy
from dfuzzy import InputError
from dfuzzy.cli import run
from dfuzzy.features import PretrainedFeatures
from dfuzzy.features.device import has_fast_bytes
from dfuzzy.features.preprocessing import split_processor
from dfuzzy.metrics import accuracy
from tests.helpers import missing, real_file
from tests.io.server import serving

pytestmark = pytest.mark.photos

DEFAULT = "facebook/dinov2-small"
NOISE = np.random.default_rng(0).integers(256, size=(40, 3, 20, 3), dtype="uint8")
SENTENCES = [
    "The bank raised its interest rates.",
    "Lenders now charge more for loans.",
    "Mortgages became more costly this year.",
    "Heavy rain is coming in from the west.",
    "Storms and strong winds tomorrow.",
    "Expect showers and thunder at night.",
]


@pytest.fixture(autouse=True)
def _extra():
    if not find_spec("transformers"):
        missing("needs the photos extra")


@pytest.fixture
def flowers(tmp_path):
    """The first six photos of two kinds."""
    with zipfile.ZipFile(real_file("data/flowers.zip")) as archive:
        for kind in ("daisy/", "tulip"):
            names = [name for name in sorted(archive.namelist()) if name.startswith(kind)]
            archive.extractall(tmp_path / "flowers", names[:6])
    return tmp_path / "flowers"


def tiny_model(folder, kind="ViT"):
    """Save a new model with random weights."""
    import transformers as hf

    small = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    vision = small | {"image_size": 16, "patch_size": 8}
    if kind == "ViT":  # a classifier, whose file has no pooling layer
        model = hf.ViTForImageClassification(hf.ViTConfig(**vision))
    elif kind == "CLIP":
        model = hf.CLIPModel(hf.CLIPConfig(vision_config=vision, text_config=small))
    else:
        model = hf.ResNetModel(hf.ResNetConfig(hidden_sizes=[8], depths=[1]))
    model.save_pretrained(folder)
    hf.ViTImageProcessorPil(size={"height": 16, "width": 16}).save_pretrained(folder)
    return folder


def test_photos_get_the_features_that_the_models_own_recipe_gives(flowers):
    from transformers import AutoImageProcessor, AutoModel

    samples = dfuzzy.open_samples(sorted(flowers.glob("*/*"))[::3])
    photos = [Image.open(flowers / name) for name in samples.ids]
    assert len({photo.size for photo in photos}) > 1
    pixels = AutoImageProcessor.from_pretrained(DEFAULT)(photos, return_tensors="pt")
    expected = AutoModel.from_pretrained(DEFAULT)(**pixels).pooler_output.detach().numpy()
    own = {"image_size": "model", "pooling": "model", "precision": "float32"}
    features = PretrainedFeatures(normalize=False, **own).fit_transform(samples)
    np.testing.assert_allclose(features, expected, atol=1e-3)


@pytest.mark.parametrize("medium", ["images", "texts"])
def test_eight_bits_stay_near_float32_whatever_the_batch(flowers, medium):
    samples = np.asarray(dfuzzy.open_samples(flowers))[::2] if medium == "images" else SENTENCES
    rounded = PretrainedFeatures(device="cpu").fit_transform(samples)
    exact = PretrainedFeatures(device="cpu", precision="float32").fit_transform(samples)
    assert (rounded * exact).sum(axis=1).min() > 0.995
    assert np.array_equal(rounded, exact) != has_fast_bytes()
    alone = PretrainedFeatures(device="cpu", batch_size=1).fit_transform(samples[::-1])[::-1]
    np.testing.assert_allclose(alone, rounded, rtol=0, atol=0 if has_fast_bytes() else 1e-5)


@pytest.mark.parametrize("width", [1, 7, 258, 384, 385, 1537])
@pytest.mark.parametrize("has_vnni", [False, True])
def test_the_largest_products_of_bytes_do_not_overflow(width, has_vnni, monkeypatch):
    import torch

    from dfuzzy.features.eight_bits import _Linear

    if not has_fast_bytes():
        pytest.skip("this CPU runs networks in float32")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_vnni": has_vnni})
    # Pairs of one sign, of both, and of a weight and nothing, whose neighbours have one sign.
    patterns = torch.tensor([[1.0, 1, 1, 1], [-1, -1, -1, -1], [1, -1, -1, 1], [0, 1, 1, 0]])
    weights = patterns.repeat(1, width)[:, :width]
    layer = _Linear(weights, None, torch.ones(width))
    for count in 1, 3, 200:
        inputs = torch.ones(count, width)
        np.testing.assert_allclose(layer(inputs), inputs @ weights.T, atol=0.02 * width)
    columns = layer._padded_width
    limits, rng = np.iinfo(layer._byte), np.random.default_rng(0)
    extremes = rng.choice([limits.min, limits.max], (200, columns)).astype(layer._byte)
    codes = layer._multiply(torch.from_numpy(np.eye(columns, dtype=layer._byte))).long().numpy()
    np.testing.assert_array_equal(layer._multiply(torch.from_numpy(extremes)), extremes @ codes)


def test_texts_get_the_models_own_mean_and_cluster_by_meaning():
    from transformers import AutoModel, AutoTokenizer

    model = dfuzzy.FuzzyGraphClustering(2, random_state=0).fit(SENTENCES)
    assert accuracy([0, 0, 0, 1, 1, 1], model.labels_) == 1
    name = model.features_.network_.model_
    tokens = AutoTokenizer.from_pretrained(name)(SENTENCES[:1], return_tensors="pt")
    expected = AutoModel.from_pretrained(name)(**tokens).last_hidden_state.mean(1).detach()
    features = PretrainedFeatures(precision="float32", normalize=False).fit_transform(SENTENCES[:1])
    np.testing.assert_allclose(features, expected, atol=1e-5)


@pytest.mark.parametrize("repeats", [8, 30, 3000])
def test_a_long_text_is_not_judged_by_its_opening(repeats):
    money, weather = " ".join(SENTENCES[:3]) + " ", " ".join(SENTENCES[3:]) + " "
    texts = [money * repeats + weather * 3 * repeats, money, weather, ""]
    features = PretrainedFeatures().fit(texts).transform(texts)
    assert 0.2 < features[0] @ features[1] < features[0] @ features[2]


def test_a_model_of_the_other_medium_is_refused_in_one_line(tmp_path):
    with pytest.raises(InputError, match=r"^cannot use .* on texts: [^\n]*$"):
        PretrainedFeatures(tiny_model(tmp_path)).fit(SENTENCES)
    with pytest.raises(InputError, match=r"^cannot use .* on images: [^\n]*$"):
        PretrainedFeatures("sentence-transformers/all-MiniLM-L6-v2").fit(NOISE)


@pytest.mark.parametrize("kind", ["ViT", "CLIP", "ResNet"])
def test_other_models_take_another_size_and_eight_bits(kind, tmp_path):
    model = tiny_model(tmp_path, kind)
    exact = PretrainedFeatures(model, image_size=24).fit_transform(NOISE)
    assert not np.allclose(exact, PretrainedFeatures(model).fit_transform(NOISE), atol=1e-3)
    rounded = PretrainedFeatures(model, image_size=24, precision="int8").fit_transform(NOISE)
    np.testing.assert_allclose(rounded, exact, atol=0.05)


def test_the_command_sorts_photos_and_predicts_with_the_recorded_revision(flowers, capsys):
    def summary(*command):
        assert run([*map(str, command), "--truth", "folders", "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    out = flowers.with_name("out.zarr")
    assert summary("cluster", flowers, "-k", 2, "-o", out)["scores"]["accuracy"] > 0.9
    recorded = json.loads((out / "zarr.json").read_text())["attributes"]["pretrained"]
    assert (recorded["model"], len(recorded["revision"])) == (DEFAULT, 40)
    again = summary("predict", out, flowers, "-o", out.with_name("new.zarr"))
    assert again["scores"]["accuracy"] > 0.9


@pytest.mark.parametrize("kind", ["ViT", "CLIP", "ResNet"])
def test_a_model_in_a_folder_gives_one_answer_in_every_process(kind, tmp_path, on_cluster):
    model = PretrainedFeatures(tiny_model(tmp_path / "model", kind))
    here = model.fit_transform(NOISE)
    assert len(np.unique(here, axis=0)) == len(NOISE)
    for _ in range(2):
        with on_cluster(), dfuzzy.workspace(tmp_path / "stages"):
            np.testing.assert_array_equal(model.fit_transform(NOISE), here)


@pytest.mark.parametrize(
    ("kind", "options", "shape", "sent"),
    [
        ("Bit", {"size": {"shortest_edge": 256}}, (256, 301), ("uint8", (256, 301, 3))),
        ("Bit", {"do_normalize": False}, (3, 20), ("uint8", (3, 224, 224))),
        ("ViT", {"image_mean": [0.1, 0.2, 0.3]}, (224, 224), ("uint8", (224, 224, 3))),
        ("ViT", {}, (256, 256), ("uint8", (3, 224, 224))),  # it scales, and does not crop
        ("MobileViT", {"do_resize": False}, (256, 256), ("uint8", (3, 256, 256))),  # it takes BGR
        ("EfficientNet", {}, (9, 9), ("float32", (3, 346, 346))),  # it standardises twice
    ],
)
def test_the_device_gets_only_the_preprocessing_that_it_can_match(kind, options, shape, sent):
    import transformers

    images = np.random.default_rng(1).integers(256, size=(2, *shape, 3), dtype="uint8")
    processor = getattr(transformers, f"{kind}ImageProcessorPil")(**options)
    start, finish = split_processor(processor, images.shape[1:])
    own = processor(list(images), return_tensors="np", input_data_format="channels_last")
    assert (start(images).numpy().dtype, start(images).shape[1:]) == sent
    np.testing.assert_array_equal(finish(start(images)).numpy(), own["pixel_values"], strict=True)


def test_a_changed_folder_is_another_revision(tmp_path):
    from dfuzzy.features.network import _load

    with dfuzzy.workspace(tmp_path / "stages"):
        first = PretrainedFeatures(tiny_model(tmp_path / "model"))
        before = first.fit_transform(NOISE)
        after = PretrainedFeatures(tiny_model(tmp_path / "model")).fit_transform(NOISE)
    assert not np.allclose(before, after)
    _load.cache_clear()
    with pytest.raises(InputError, match="has changed since the fit"):
        first.transform(NOISE)


def test_pickled_weights_and_a_models_own_code_are_refused(tmp_path):
    pickled = tiny_model(tmp_path / "pickled")
    (pickled / "model.safetensors").rename(pickled / "pytorch_model.bin")
    with pytest.raises(InputError, match="no safetensors weights"):
        PretrainedFeatures(pickled).fit(NOISE)

    custom = tiny_model(tmp_path / "custom")
    own = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (custom / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": own}))
    (custom / "own.py").write_text("raise SystemExit('it ran')")
    with pytest.raises(InputError, match="custom code"):
        PretrainedFeatures(custom).fit(NOISE)


def test_a_failing_hub_is_one_to_retry_unless_the_model_is_cached(tmp_path, monkeypatch):
    from huggingface_hub import constants

    from dfuzzy.cli.messages import status_of
    from dfuzzy.features.network import Network

    def status(name="me/tiny"):
        try:
            return Network.find(name, None)(NOISE).shape
        except (OSError, InputError) as error:
            return status_of(error)

    commit, model = "c" * 40, tiny_model(tmp_path / "model")
    contents = {path.name: path.read_bytes() for path in model.iterdir()}
    tree = [
        {"type": "file", "path": name, "size": len(body), "oid": hashlib.sha1(body).hexdigest()}
        for name, body in contents.items()
    ]
    about = json.dumps({"id": "me/tiny", "sha": commit}).encode()
    files = {f"/me/tiny/resolve/{commit}/{name}": body for name, body in contents.items()}
    files["/api/models/me/tiny/revision/main"] = about
    files[f"/api/models/me/tiny/tree/{commit}"] = json.dumps(tree).encode()
    hasty = SimpleNamespace(**vars(time) | {"sleep": lambda _: None})  # for its own retries
    for module in ("file_download", "utils._http"):
        monkeypatch.setattr(f"huggingface_hub.{module}.time", hasty)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert status() == 2
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    with serving(files) as hub:
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        hub.headers["X-Repo-Commit"] = commit
        assert status("me/absent") == status("no such name") == 2
        for fault, expected in [(401, 2), (429, 75), (503, 75), ("cut", 75)]:
            hub.fault = lambda _, fault=fault: fault
            assert status() == expected
        for fault in (503, "cut"):
            hub.fault = lambda _, fault=fault: fault if "/resolve/" in hub.requests[-1] else None
            assert status() == 75
        for fault in (None, 503, "cut"):
            hub.fault = lambda _, fault=fault: fault
            assert status() == (len(NOISE), 8)
    assert (status(), status("me/other")) == ((len(NOISE), 8), 75)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert status() == (len(NOISE), 8)
