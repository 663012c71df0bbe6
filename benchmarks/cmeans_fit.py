"""Whole fits of c-means and k-means, on two threads and on two warm workers, beside their peers.

scikit-learn gets as many starts, and like us the table in memory as float32. To compare threads
with workers, both read it from Zarr. With --folder, many more generated rows are read from Zarr,
beside dask-ml's k-means.
"""

import gc
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import sklearn.cluster
import zarr
from threadpoolctl import threadpool_limits

from benchmarks import generated
from benchmarks.common import best_time, load_mnist, local_cluster, parser, print_table
from dfuzzy import FuzzyCMeans, KMeans
from dfuzzy._types import Array
from dfuzzy.blocks import block_bounds
from dfuzzy.kernels.kmeans import nearest_center

THREADS = 2
STARTS = 3


def timed(make: Callable[..., Any], count: int, data: Any, seeds: range) -> tuple[float, list[Any]]:
    """The mean seconds of a fit, and the centres of each seed."""
    models = [make(count, n_init=STARTS, random_state=seed) for seed in seeds]
    gc.collect()  # else one fit pays 0.1 s for what imports and the cluster's start left behind
    seconds = best_time(lambda: [model.fit(data) for model in models], 1)
    return seconds / len(seeds), [model.cluster_centers_ for model in models]


def cost(data: Any, fits: list[Array]) -> float:
    """The mean objective of k-means at these centres, measured alike for every library."""
    blocks = (data[start : start + 20_000] for start in range(0, data.shape[0], 20_000))
    totals = (nearest_center(b.astype(float), centers)[1].sum() for b in blocks for centers in fits)
    return sum(totals) / len(fits)


def in_memory(name: str, given: Array, count: int, seeds: range) -> Iterator[list[object]]:
    """A line for each of our two methods."""
    table, times = given.astype(np.float32), {}
    peer, theirs = timed(sklearn.cluster.KMeans, count, table, seeds)
    with tempfile.TemporaryDirectory() as folder:
        chunks = (block_bounds(given.shape)[1], given.shape[1])
        stored = zarr.create_array(folder, data=given, chunks=chunks, compressors=None)
        for kind in FuzzyCMeans, KMeans:
            for data in table, stored:
                kind(count).fit(data[:1000])  # compiles
            times[kind] = timed(kind, count, table, seeds), timed(kind, count, stored, seeds)[0]
        with local_cluster():
            FuzzyCMeans(count, max_iter=1).fit(stored)  # the workers import and compile
            for kind, ((seconds, ours), threads) in times.items():
                workers = timed(kind, count, stored, seeds)[0]
                gap = (
                    f"{cost(table, ours) / cost(table, theirs) - 1:+.4%}" if kind is KMeans else ""
                )
                figures = peer, seconds, seconds / peer, threads, workers, workers / threads
                yield [name, kind.__name__, *(f"{figure:.2f}" for figure in figures), gap]


def from_zarr(path: Path, seeds: range) -> Iterator[list[object]]:
    """A line for dask-ml, which makes one start on persisted rows, and one for each of ours."""
    import dask_ml.cluster

    stored, count = zarr.open_array(path / "X"), generated.N_GROUPS
    with local_cluster() as client:
        peers = [dask_ml.cluster.KMeans(count, random_state=seed) for seed in seeds]
        for model in dask_ml.cluster.KMeans(count), FuzzyCMeans(count):
            model.fit(da.from_zarr(stored)[:200_000])  # the workers import and compile
        ours = {kind: timed(kind, count, stored, seeds) for kind in (FuzzyCMeans, KMeans)}
        peer = best_time(
            lambda: [model.fit(client.persist(da.from_zarr(stored))) for model in peers], 1
        )
    peer, theirs = peer / len(seeds), cost(stored, [model.cluster_centers_ for model in peers])
    yield ["dask-ml's KMeans", f"{peer:.1f}", "", ""]
    for kind, (seconds, fits) in ours.items():
        gap = f"{cost(stored, fits) / theirs - 1:+.4%}" if kind is KMeans else ""
        yield [kind.__name__, f"{seconds:.1f}", f"{seconds / peer:.2f}", gap]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--seeds", type=int, default=3, help="fits for each mean (default: 3)")
    options.add_argument("--data", nargs="+", default=["MNIST", "overlapping", "separate"])
    options.add_argument("--folder", type=Path, help="for the generated rows, which are kept")
    options.add_argument("--rows", type=int, default=10_000_000, help="with --folder")
    arguments = options.parse_args()
    seeds = range(arguments.seeds)
    if arguments.folder:
        lines = list(from_zarr(generated.rows_in(arguments.folder, arguments.rows), seeds))
        return print_table(["Fit", "Seconds", "Ratio to dask-ml", "Objective"], lines)
    cases = {
        "MNIST": lambda: (load_mnist(arguments)[0].reshape(-1, 784), 10),
        "overlapping": lambda: (generated.blobs(64, spread=0.5), 16),
        "separate": lambda: (generated.blobs(16, spread=3), 16),
    }
    with dask.config.set(num_workers=THREADS), threadpool_limits(THREADS):
        lines = [line for name in arguments.data for line in in_memory(name, *cases[name](), seeds)]
    times = ["scikit-learn, s", "dfuzzy, s", "Ratio", "Threads, s", "Workers, s", "Ratio"]
    return print_table(["Data", "Fit", *times, "Objective"], lines)


if __name__ == "__main__":
    main()
