"""Images a second through the pretrained network, on a GPU and on the CPU of the same machine.

The inputs are made from your photos: random crops, and mosaics of 12 megapixels. Each figure is the
median of three passes with the network loaded, except the command's, which is one whole run. The
network runs as the peer's does: with its own preprocessing, in float32. It needs the photos extra
and a CUDA build of PyTorch.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import dfuzzy
from benchmarks.common import local_cluster, print_table, run_python
from dfuzzy.blocks import as_rows
from dfuzzy.features import PretrainedFeatures
from dfuzzy.metrics import accuracy

MODEL = "facebook/dinov2-small"
AS_PEER = {"image_size": "model", "pooling": "model", "precision": "float32"}
CORES = len(os.sched_getaffinity(0))
ARRAYS, SMALL, LARGE = "32 px arrays", "small JPEGs", "12 MP JPEGs"
COUNTS = {ARRAYS: 4096, SMALL: 4096, LARGE: 672}
MOSAICS = 48
FEW = 21 * CORES  # a task for each core, for the runs that are slow


def make_inputs(photos: Path, folder: Path, counts: dict[str, int]) -> dict[str, Any]:
    """An array, and two lists of files. The large ones repeat, as links to a few mosaics."""
    with zipfile.ZipFile(photos) as archive:
        names = [name for name in archive.namelist() if name.lower().endswith((".jpg", ".jpeg"))]
        originals = [Image.open(archive.open(name)).convert("RGB") for name in names]

    def crop(number: int) -> Image.Image:
        photo = originals[number % len(originals)]
        left, top, right, bottom = np.random.default_rng(number).integers(16, size=4).tolist()
        return photo.crop((left, top, photo.width - right, photo.height - bottom))

    def small(number: int) -> Path:
        crop(number).save(path := folder / "small" / f"{number}.jpg", quality=90)
        return path

    def mosaic(number: int) -> None:
        image = Image.new("RGB", (4000, 3000))
        for at, tile in enumerate(np.random.default_rng(number).integers(2**20, size=100).tolist()):
            image.paste(crop(tile).resize((400, 300)), (at % 10 * 400, at // 10 * 300))
        image.save(folder / "large" / f"{number}.jpg", quality=92)

    for name in ("small", "large"):
        (folder / name).mkdir()
    with ThreadPoolExecutor(CORES) as pool:
        tiny = list(pool.map(lambda n: np.array(crop(n).resize((32, 32))), range(counts[ARRAYS])))
        smalls = list(pool.map(small, range(counts[SMALL])))
        list(pool.map(mosaic, range(min(MOSAICS, counts[LARGE]))))
    larges = [folder / "large" / f"{number}.jpg" for number in range(counts[LARGE])]
    for number, path in enumerate(larges[MOSAICS:]):
        path.hardlink_to(larges[number % MOSAICS])
    np.save(folder / "tiny.npy", tiny)
    return {ARRAYS: np.array(tiny), SMALL: smalls, LARGE: larges}


def rate(work: Callable[[], object], count: int, passes: int = 3) -> float:
    """The median of several passes over `count` images, in images a second."""
    times = []
    for _ in range(passes):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return count / statistics.median(times)


def opened(images: Any) -> Any:
    return images if isinstance(images, np.ndarray) else dfuzzy.open_samples(images)


def reading(images: Any) -> float:
    """Decoding and scaling to the size that the network gets. An array needs none."""
    if isinstance(images, np.ndarray):
        return np.nan
    rows = as_rows(opened(images))
    return rate(lambda: rows.each(len, name="read"), len(images))


def embedding(images: Any, device: str) -> float:
    """From files or an array to the features in NumPy."""
    samples = opened(images[:FEW] if device == "cpu" else images)
    features = PretrainedFeatures(MODEL, device=device, **AS_PEER).fit(samples)
    np.asarray(features.transform(opened(images[:FEW])))
    return rate(lambda: np.asarray(features.transform(samples)), len(samples))


def prepared(processor: Any, batch: list[Any]) -> Any:
    images = [Image.open(x).convert("RGB") if isinstance(x, Path) else x for x in batch]
    return processor(images, return_tensors="pt")["pixel_values"]


def peer(images: Any, device: str) -> float:
    """The usual loop, with the defaults of PyTorch and Transformers and a loader on every core."""
    import torch
    from transformers import AutoImageProcessor, AutoModel

    model = AutoModel.from_pretrained(MODEL).eval().to(device)
    is_large = isinstance(images[0], Path) and images[0].parent.name == "large"
    images = images[: 16 * CORES] if is_large else images
    loader = torch.utils.data.DataLoader(
        list(images),
        batch_size=8 if is_large else 64,  # a batch of full photos takes gigabytes
        num_workers=CORES,
        collate_fn=partial(prepared, AutoImageProcessor.from_pretrained(MODEL)),
        pin_memory=device != "cpu",
        persistent_workers=True,
    )

    @torch.inference_mode()
    def work() -> Any:
        outputs = [model(pixels.to(device, non_blocking=True)).pooler_output for pixels in loader]
        return torch.cat(outputs).cpu()

    work()
    return rate(work, len(images))


def network_alone(device: str, batch: int = 32, batches: int = 20) -> float:
    """The model on input that is on the device already: what no loop around it can pass."""
    import torch
    from transformers import AutoModel

    model = AutoModel.from_pretrained(MODEL).eval().to(device)
    pixels = torch.randn(batch, 3, 224, 224, device=device)

    @torch.inference_mode()
    def work() -> Any:
        return torch.cat([model(pixels).pooler_output for _ in range(batches)]).cpu()

    work()
    return rate(work, batch * batches)


def command(source: Path, device: str, folder: Path) -> list[str]:
    """The count, and the seconds of the whole command and of its features, in a new workspace."""
    place = Path(tempfile.mkdtemp(dir=folder))
    options = ["-k", 5, "--device", device, "-o", place / "out.zarr", "--json"]
    options += [
        "--features=pretrained",
        *(f"--set={name}={value}" for name, value in AS_PEER.items()),
    ]
    run = run_python("-m", "dfuzzy", "cluster", source, *options)
    summary = json.loads(run.output)
    return [summary["n_samples"], f"{run.seconds:.1f}", f"{summary['stage_times']['features']:.1f}"]


def agreement(photos: Path, count: int, device: str, folder: Path) -> list[list[str]]:
    """Fit on each device, and compare the features, the fits, and a stored fit on the other."""
    samples, fits = dfuzzy.open_samples(photos), {}
    for name in ("cpu", device):
        features = PretrainedFeatures(MODEL, device=name, **AS_PEER)
        fits[name] = dfuzzy.FuzzyGraphClustering(count, features=features, random_state=0)
        fits[name].fit(samples)
    values = [np.asarray(fit.features_.transform(samples)) for fit in fits.values()]
    rows = [["largest difference of a feature", f"{np.abs(np.subtract(*values)).max():.1e}"]]
    same = accuracy(*(fit.labels_ for fit in fits.values()))
    rows.append(["equal labels, a fit on each", f"{same:.2%}"])
    for name, other in [("cpu", device), (device, "cpu")]:
        dfuzzy.save(fits[name], folder / "model.zarr", overwrite=True)
        loaded = dfuzzy.load(folder / "model.zarr")
        loaded.features_.set_params(device=other)
        same = np.mean(np.asarray(loaded.predict(samples)) == fits[name].labels_)
        rows.append([f"equal labels, fit on {name} and predict on {other}", f"{same:.2%}"])
    return rows


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("photos", type=Path, help="a zip file of JPEG photos")
    options.add_argument("-k", type=int, default=5, help="the number of their classes")
    options.add_argument("--device", default="cuda")
    options.add_argument("--workers", type=int, default=4, help="the cluster's processes")
    options.add_argument("--most", type=int, default=10**9, help="the most images of an input")
    arguments = options.parse_args()
    device, cluster = arguments.device, f"{arguments.workers} workers"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        counts = {name: min(count, arguments.most) for name, count in COUNTS.items()}
        inputs = make_inputs(arguments.photos, folder, counts)
        rows = []

        def measure(name: str, way: Callable[..., float], *settings: str) -> None:
            rows.append([name, *(f"{way(x, *settings):,.0f}" for x in inputs.values())])
            print(*rows[-1], sep="\t", flush=True)

        measure("threads, CPU", embedding, "cpu")
        measure(f"threads, {device}", embedding, device)
        measure("threads, reading alone", reading)
        with local_cluster(arguments.workers, CORES // arguments.workers, "auto"):
            measure(f"{cluster}, {device}", embedding, device)
            measure(f"{cluster}, reading alone", reading)
        measure(f"DataLoader loop, {device}", peer, device)
        alone = network_alone(device, batches=-(-counts[LARGE] // 32))
        rows.append([f"network alone, {device}", *[f"{alone:,.0f}"] * 3])
        print_table([f"Images a second, {CORES} cores", *inputs], rows)
        # This also compiles the kernels, which the command should not pay for.
        print_table(["Your photos", ""], agreement(arguments.photos, arguments.k, device, folder))
        sources = zip(inputs, ["tiny.npy", "small", "large"], strict=True)
        rows = [[name, *command(folder / source, device, folder)] for name, source in sources]
        print_table([f"The command, {device}", "Images", "Seconds", "In features"], rows)


if __name__ == "__main__":
    main()
