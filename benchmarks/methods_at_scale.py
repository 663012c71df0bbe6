"""Every method on MNIST and on a tenth of it, on two workers of 1.5 GB each. Linux only."""

import re
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.common import (
    best_time,
    load_mnist,
    local_cluster,
    parser,
    print_table,
    spectral_peer,
)
from dfuzzy import metrics, open_samples
from dfuzzy.cli.methods import METHODS, build_model
from dfuzzy.embedding import LandmarkLLE

CLUSTERS = 10
MODELS = {
    **{name: partial(build_model, name, CLUSTERS, 0, []) for name in METHODS},
    "density-spectral-auto": partial(build_model, "density-spectral", "auto", 0, []),
    "landmark-lle": partial(LandmarkLLE, random_state=0),
}


class Measured(NamedTuple):
    seconds: list[float]
    worker_bytes: int
    labels: Any
    """Of the last file, or None for an embedding."""


def measure(name: str, files: list[Path]) -> Measured:
    """Fit each file on a cluster of the method's own, so that the peak memory is its own too."""
    model = MODELS[name]()

    def work(file: Path) -> None:
        samples = open_samples(file)
        model.fit(samples)
        if isinstance(model, LandmarkLLE):
            model.transform(samples).compute()

    with local_cluster(memory="1.5GB") as client:
        workers = client.nthreads().keys()
        work(files[0])  # the workers import and compile
        seconds = [best_time(partial(work, file), 1) for file in files]
        statuses = client.run(Path("/proc/self/status").read_text)
    if statuses.keys() != workers:
        raise RuntimeError(f"a worker died under {name}")
    peak = max(1024 * int(re.findall(r"VmHWM:\s*(\d+)", text)[0]) for text in statuses.values())
    last_step = model[-1] if hasattr(model, "steps") else model
    return Measured(seconds, peak, getattr(last_step, "labels_", None))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", type=int, default=70_000)
    options.add_argument("--methods", nargs="+", choices=MODELS, default=list(MODELS))
    arguments = options.parse_args()
    images, truth = (part[: arguments.rows] for part in load_mnist(arguments))
    sizes = (len(images) // 10, len(images))

    answers = []
    peer = best_time(lambda: answers.append(spectral_peer(images, CLUSTERS)), 1)
    peer_nmi = f"{metrics.nmi(truth, answers[0]):.3f}"
    lines = [["scikit-learn PCA(50) + spectral", "", f"{peer:.1f}", "1.00", "", "", peer_nmi]]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{size}.npy") for size in sizes]
        for file, size in zip(files, sizes, strict=True):
            np.save(file, images[:size])
        for name in arguments.methods:
            (small, large), memory, labels = measure(name, files)
            nmi = "" if labels is None else f"{metrics.nmi(truth, labels):.3f}"
            ratios = (f"{large / peer:.2f}", f"{large / small:.1f}")
            lines.append(
                [name, f"{small:.1f}", f"{large:.1f}", *ratios, f"{memory / 1e6:.0f}", nmi]
            )
            print(*lines[-1], file=sys.stderr)
    times = (f"Seconds, {size:,} rows" for size in sizes)
    print_table(["Method", *times, "Ratio to peer", "Growth", "Worker, MB", "NMI"], lines)


if __name__ == "__main__":
    main()
