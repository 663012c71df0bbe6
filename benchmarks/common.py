"""What the benchmarks share: options, data, the main peer, a cluster, clocks and a table."""

import argparse
import logging
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from dfuzzy._types import Array


def parser(description: str | None = None) -> argparse.ArgumentParser:
    """A parser with the options that every benchmark takes."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument(
        "--mnist", type=Path, help="an .npz of images X and labels y (default: download MNIST)"
    )
    return options


def load_mnist(arguments: argparse.Namespace) -> tuple[Array, Array]:
    """MNIST's images and labels."""
    if arguments.mnist is None:
        from dfuzzy.datasets import load_mnist

        samples = load_mnist()
        return np.asarray(samples), np.asarray(samples.labels)
    with np.load(arguments.mnist) as arrays:
        return arrays["X"], arrays["y"]


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several wall-clock times, in seconds."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Lay rows out as a Markdown table."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table."""
    print(markdown_table(header, rows), end="\n\n", flush=True)


def mnist_file(arguments: argparse.Namespace, folder: Path) -> Path:
    """MNIST as an .npz of X and y, written into `folder` unless one was given."""
    if arguments.mnist is not None:
        return Path(arguments.mnist)
    images, labels = load_mnist(arguments)
    np.savez_compressed(folder / "mnist.npz", X=images, y=labels)
    return folder / "mnist.npz"


def spectral_peer(images: Array, n_clusters: int) -> Array:
    """The labels of scikit-learn's PCA(50) and nearest-neighbour spectral clustering."""
    from sklearn.cluster import SpectralClustering
    from sklearn.decomposition import PCA

    reduced = PCA(50, random_state=0).fit_transform(images.reshape(len(images), -1).astype("f4"))
    spectral = SpectralClustering(
        n_clusters, affinity="nearest_neighbors", eigen_solver="lobpcg", random_state=0, n_jobs=-1
    )
    labels: Array = spectral.fit_predict(reduced)
    return labels


@contextmanager
def local_cluster(workers: int = 2, threads: int = 1, memory: str = "2GB") -> Iterator[Any]:
    """The client of a cluster on this machine, which gets all work inside this context."""
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            memory_limit=memory,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


class Run(NamedTuple):
    """What one process did. Memory is peak resident bytes."""

    seconds: float
    memory: int
    largest_child: int
    output: str


def run_python(
    *arguments: object, environment: Mapping[str, str] | None = None, python: str = sys.executable
) -> Run:
    """Run a fresh interpreter to its end, and measure it and the processes that it starts."""
    command = [python, *map(str, arguments)]
    peaks: dict[int, int] = {}
    with tempfile.TemporaryFile("w+") as output:
        began = time.perf_counter()
        process = psutil.Popen(command, stdout=output, env={**os.environ, **(environment or {})})
        while process.poll() is None:
            with suppress(psutil.Error, OSError, TypeError):
                for member in (process, *process.children(recursive=True)):
                    # The kernel's own high-water mark misses no spike between two looks.
                    status = Path(f"/proc/{member.pid}/status").read_text()
                    peaks[member.pid] = 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])
            with suppress(psutil.TimeoutExpired):
                # Each look takes a core from the run for milliseconds, so a long one gets few.
                process.wait(max(0.05, (time.perf_counter() - began) / 100))
        seconds = time.perf_counter() - began
        if process.wait():
            raise subprocess.CalledProcessError(process.wait(), command)
        output.seek(0)
        return Run(seconds, peaks.pop(process.pid), max(peaks.values(), default=0), output.read())
