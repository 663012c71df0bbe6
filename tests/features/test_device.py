"""The choice of a device, and real networks on a GPU where there is one."""

import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from types import SimpleNamespace

import dask
import dask.array
import numpy as np
import pytest
import zarr

import dfuzzy
from dfuzzy import FuzzyGraphClustering, InputError
from dfuzzy.blocks import as_rows
from dfuzzy.cli import run
from dfuzzy.features import PretrainedFeatures
from dfuzzy.features.network import Network, _load
from dfuzzy.features.replay import Replay
from tests.features.test_networks import NOISE, flowers, tiny_model  # noqa: F401
from tests.features.test_pretrained import PHOTOS
from tests.helpers import CountingScheduler, missing


@pytest.fixture
def machine(monkeypatch):
    """A stand-in for PyTorch that has `gpus` GPUs, and a network that notes where it `ran`."""
    machine = SimpleNamespace(gpus=0, has_cuda=True, has_bytes=False, ran=[])
    torch = SimpleNamespace(
        __version__="2.13.0",
        Tensor=type("Tensor", (), {}),  # which SciPy looks for
        cuda=SimpleNamespace(
            is_available=lambda: machine.gpus > 0, device_count=lambda: machine.gpus
        ),
        backends=SimpleNamespace(cuda=SimpleNamespace(is_built=lambda: machine.has_cuda)),
    )

    def embed(network, images):
        machine.ran.append((network.place(), len(images)))
        return images.mean(axis=(1, 2), dtype="float32")

    monkeypatch.setitem(sys.modules, "torch", torch)
    for module in ("network", "pretrained"):
        monkeypatch.setattr(f"dfuzzy.features.{module}.PACKAGES", ())
    monkeypatch.setattr(Network, "find", lambda name, revision: Network(name, "first"))
    monkeypatch.setattr(Network, "__call__", embed)
    monkeypatch.setattr("dfuzzy.features.network.has_fast_bytes", lambda: machine.has_bytes)
    # When one task fails, the others run on. Were the stand-ins gone by then, they would import the
    # real PyTorch during a later test, where SciPy would find it half made.
    with ThreadPoolExecutor(2) as pool, dask.config.set(pool=pool):
        yield machine


@pytest.mark.parametrize(
    ("gpus", "options", "batches"),
    [
        (0, {}, {("cpu", 4)}),
        (2, {}, {("cuda:0", 32)}),
        (2, {"device": "cpu"}, {("cpu", 4)}),
        (2, {"device": "cuda:1"}, {("cuda:1", 32)}),
        (2, {"device": "CUDA", "batch_size": 4}, {("cuda:0", 4)}),
    ],
)
def test_a_gpu_is_used_unless_another_device_is_named(machine, gpus, options, batches):
    features = PretrainedFeatures(**options).fit(PHOTOS)  # the driver has no GPU
    machine.gpus, machine.ran = gpus, []
    features.transform(PHOTOS[:64])
    assert set(machine.ran) == batches


def test_the_device_is_looked_up_when_a_task_runs(machine):
    lazy = PretrainedFeatures().fit(PHOTOS).transform(dask.array.from_array(PHOTOS[:64]))
    machine.gpus, machine.ran = 1, []
    lazy.compute()
    assert set(machine.ran) == {("cuda:0", 32)}


def test_even_one_image_goes_to_a_worker_for_a_named_gpu(machine):
    def worker(graph, keys, **options):
        machine.gpus = 1
        return CountingScheduler()(graph, keys, **options)

    with dask.config.set(scheduler=worker):
        PretrainedFeatures(device="cuda").fit_transform(PHOTOS[:1])
    assert machine.ran[-1] == ("cuda:0", 1)


@pytest.mark.parametrize(
    ("gpus", "has_cuda", "device", "message"),
    [
        (0, False, "cuda", "no device cuda .* PyTorch 2.13.0 was built without CUDA"),
        (0, True, "cuda", "no device cuda .* finds no GPU;"),
        (2, True, "cuda:2", "no device cuda:2 .* finds 2 GPUs;"),
        (1, True, "gpu", "must be auto, cpu, cuda or such as cuda:1; got 'gpu'"),
        (1, True, 0, "must be auto"),
    ],
)
def test_an_absent_device_is_refused(machine, gpus, has_cuda, device, message):
    machine.gpus, machine.has_cuda = gpus, has_cuda
    with pytest.raises(InputError, match=message):
        PretrainedFeatures(device=device).fit_transform(PHOTOS)


def test_a_model_and_its_stages_pass_to_a_machine_without_a_gpu(machine, tmp_path):
    def fit(device):
        with dfuzzy.workspace(tmp_path / "stages"):
            features = PretrainedFeatures(device=device)
            return FuzzyGraphClustering(3, features=features, random_state=0).fit(PHOTOS)

    machine.gpus = 1
    dfuzzy.save(on_gpu := fit("cuda"), tmp_path / "out.zarr")
    machine.gpus, machine.ran = 0, []
    fits = [on_gpu.features_, fit("cpu").features_]
    assert machine.ran == [("cpu", 3)]  # the images of noise
    assert len({each.transform_rows(as_rows(PHOTOS)).lineage.digest for each in fits}) == 1
    predicted = dfuzzy.load(tmp_path / "out.zarr").predict(PHOTOS)
    np.testing.assert_array_equal(predicted, on_gpu.labels_)


def test_every_build_of_pytorch_finds_the_same_features(machine, tmp_path, monkeypatch):
    monkeypatch.setattr("dfuzzy.features.pretrained.PACKAGES", ["torch"])
    embedded = []
    for build in ("2.13.0+cu130", "2.13.0+cpu", "2.13.0", "2.14.0"):
        monkeypatch.setattr("dfuzzy.features.pretrained.version", {"torch": build}.get)
        features = PretrainedFeatures().fit(PHOTOS)
        machine.ran.clear()
        with dfuzzy.workspace(tmp_path):
            features.transform(PHOTOS)
        embedded.append(sum(count for _, count in machine.ran))
    assert embedded == [len(PHOTOS), 0, 0, len(PHOTOS)]


def test_features_in_8_bits_are_kept_apart_from_those_in_float32(machine, tmp_path):
    features, embedded = PretrainedFeatures().fit(PHOTOS), []
    for machine.gpus, machine.has_bytes in (0, True), (0, True), (1, True), (0, False):
        machine.ran.clear()
        with dfuzzy.workspace(tmp_path):
            features.transform(PHOTOS)
        embedded.append(sum(count for _, count in machine.ran))
    assert embedded == [len(PHOTOS), 0, len(PHOTOS), 0]


def test_the_command_fits_and_predicts_on_the_named_device(machine, tmp_path, capsys):
    def status(*words):
        machine.ran.clear()
        return run([*map(str, words), "--overwrite"])

    np.save(photos := tmp_path / "photos.npy", PHOTOS)
    out, machine.gpus = tmp_path / "out.zarr", 2
    predict = ["predict", out, photos, "-o", tmp_path / "new.zarr", "--workspace", "none"]
    assert status("cluster", photos, "-k", 3, "-o", out, "--device", "cuda:1") == 0
    assert {device for device, _ in machine.ran[1:]} == {"cuda:1"}
    for options, expected in [([], "cuda:0"), (["--device", "cpu"], "cpu")]:
        assert status(*predict, *options) == 0
        assert {device for device, _ in machine.ran} == {expected}
    for device, message in [("cuda:2", "--device auto takes"), ("gpu", "--device must be")]:
        capsys.readouterr()
        assert status(*predict, "--device", device) == 2
        assert message in capsys.readouterr().err.splitlines()[-1]


@pytest.fixture
def gpu():
    if not find_spec("transformers"):
        missing("needs the photos extra")
    import torch

    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")  # also in CI, which has none
    return torch


@pytest.mark.photos
@pytest.mark.parametrize(
    ("kind", "side"), [("default", 32), ("default", 256), ("ViT", 16), ("CLIP", 9), ("ResNet", 9)]
)
def test_a_gpu_gives_the_features_of_the_cpu_in_any_batch(gpu, kind, side, tmp_path, monkeypatch):
    images = np.random.default_rng(0).integers(256, size=(40, side, side, 3), dtype="uint8")
    # As a user may have set it, for a network of their own.
    monkeypatch.setattr(gpu.backends.cuda.matmul, "fp32_precision", "tf32")
    model = [] if kind == "default" else [tiny_model(tmp_path, kind)]
    expected = PretrainedFeatures(*model, device="cpu", precision="float32").fit_transform(images)
    replay, replays = gpu.cuda.CUDAGraph.replay, []
    monkeypatch.setattr(gpu.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    for batch_size, batches in [(1, 40), ("auto", 2), (7, 6)]:
        replays.clear()
        features = PretrainedFeatures(*model, batch_size=batch_size).fit_transform(images)
        assert len(replays) == batches
        np.testing.assert_allclose(features, expected, rtol=0, atol=1e-5)
    assert gpu.backends.cuda.matmul.fp32_precision == "tf32"


@pytest.mark.photos
def test_a_fit_on_a_gpu_predicts_where_there_is_none(gpu, flowers, monkeypatch, capsys):  # noqa: F811
    def succeeds(*words):
        return run([*map(str, words), "--json"]) == 0

    out, new = flowers.with_name("out.zarr"), flowers.with_name("new.zarr")
    assert succeeds("cluster", flowers, "-k", 2, "-o", out, "--device", "cuda")
    capsys.readouterr()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # for the worker
    predict = ["predict", out, flowers, "-o", new, "--workers", 1]
    assert not succeeds(*predict, "--device", "cuda")
    assert "finds no GPU" in capsys.readouterr().err
    assert succeeds(*predict)
    np.testing.assert_array_equal(*(zarr.open(path)["labels"][:] for path in (out, new)))


@pytest.mark.photos
def test_a_full_gpu_is_named_and_can_be_used_later(gpu):
    _load.cache_clear()
    features = PretrainedFeatures().fit(NOISE)
    gpu.cuda.empty_cache()
    gpu.cuda.set_per_process_memory_fraction(1e-6)
    try:
        with pytest.raises(MemoryError, match=r'cuda:0 .* `device="cpu"`'):
            features.transform(NOISE)
    finally:
        gpu.cuda.set_per_process_memory_fraction(1.0)
    assert features.transform(NOISE).shape == (len(NOISE), 768)


@pytest.mark.photos
@pytest.mark.parametrize("waits", [False, True])
def test_a_pass_is_replayed_unless_it_waits_for_the_gpu(gpu, waits):
    passes = []

    def double(batch):
        passes.append(len(batch))
        return batch * (int(batch.new_full((), 2)) if waits else 2)

    replay = Replay(double, "cuda:0")
    for size in (3, 5, 2, 5):
        passes.clear()
        assert gpu.equal(replay(batch := gpu.rand(size, 4)), 2 * batch)
    assert passes == [5] * waits
    assert gpu.cuda.get_sync_debug_mode() == 0
