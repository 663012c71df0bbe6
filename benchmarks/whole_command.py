"""The whole command, imports and saving included, beside scikit-learn. Linux only.

It runs on MNIST, or with ``--small`` on the 150 rows of Iris.
"""

import compileall
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import dfuzzy
from benchmarks.common import Run, mnist_file, parser, print_table, run_python

PEER = """
import sys
import numpy as np
from benchmarks.common import spectral_peer
np.save(sys.argv[2], spectral_peer(np.load(sys.argv[1])["X"], 10))
"""

FIRST_RUNS = 3
SMALL_PEER = """
import sys
import numpy as np
from sklearn.cluster import KMeans
X = np.loadtxt(sys.argv[1], delimiter=",") if sys.argv[1].endswith(".csv") else np.load(sys.argv[1])
np.save("labels.npy", KMeans(3).fit_predict(X))
"""


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--repeats", type=int, default=3)
    options.add_argument("--small", action="store_true", help="time a job of 150 rows")
    options.add_argument("--before", type=Path, help="with --small, a checkout to time as well")
    arguments = options.parse_args()
    # Installing gave the peer its bytecode. A checkout may have none, and may not write any.
    compileall.compile_dir(Path(dfuzzy.__file__).parent, quiet=1)
    if arguments.small:
        time_small_job(arguments.repeats, arguments.before)
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        data = mnist_file(arguments, folder)
        cache = {"NUMBA_CACHE_DIR": str(folder / "compiled")}

        def ours(*extra: str) -> Run:
            # Each run has a folder of its own, so that it finds no stages to reuse.
            output = Path(tempfile.mkdtemp(dir=folder), "out.zarr")
            command = ["cluster", data, "-k", 10, "-o", output, "--truth", data, "--json", *extra]
            return run_python("-m", "dfuzzy", *command, environment=cache)

        runs = {
            "dfuzzy, first run (compiling)": ours(),
            "dfuzzy": min(ours() for _ in range(arguments.repeats)),
            "dfuzzy `--workers 2`": ours("--workers", "2"),
        }
        scores = {name: json.loads(run.output)["scores"] for name, run in runs.items()}
        name = "scikit-learn PCA(50) + spectral"
        peers = (
            run_python("-c", PEER, data, folder / "peer.npy") for _ in range(arguments.repeats)
        )
        peer = runs[name] = min(peers)
        scores[name] = score(data, folder / "peer.npy")

    print_table(
        ["Run", "Seconds", "Ratio to peer", "Largest process, MB", "ACC", "NMI"],
        [
            [
                name,
                f"{run.seconds:.1f}",
                f"{run.seconds / peer.seconds:.2f}",
                f"{max(run.memory, run.largest_child) / 1e6:.0f}",
                f"{scores[name]['accuracy']:.3f}",
                f"{scores[name]['nmi']:.3f}",
            ]
            for name, run in runs.items()
        ],
    )
    stages = json.loads(runs["dfuzzy"].output)["stage_times"]
    print_table(list(stages), [[f"{seconds:.2f}" for seconds in stages.values()]])


def time_small_job(repeats: int, before: Path | None) -> None:
    """Print what compiling adds to a first run, and a warm run's time over that of k-means."""
    from sklearn.datasets import load_iris

    homes = {"dfuzzy": Path(dfuzzy.__file__).parents[1]} | ({"before": before} if before else {})
    with tempfile.TemporaryDirectory() as scratch:
        array, table = Path(scratch, "iris.npy"), Path(scratch, "iris.csv")
        np.save(array, load_iris().data)
        np.savetxt(table, load_iris().data, "%.1f", ",")

        def cache_of(home: Path) -> Path:
            return Path(scratch, f"compiled-{[*homes.values()].index(home)}")

        def seconds(*command: object, home: Path) -> float:
            # A folder of its own holds no stages. Watching its memory would slow so short a run.
            settings = os.environ | {
                "PYTHONPATH": str(home.resolve()),
                "NUMBA_CACHE_DIR": str(cache_of(home)),
            }
            folder, began = tempfile.mkdtemp(dir=scratch), time.perf_counter()
            words = [sys.executable, *map(str, command)]
            subprocess.run(words, cwd=folder, env=settings, check=True, capture_output=True)
            return time.perf_counter() - began

        def ours(data: Path, home: Path) -> float:
            return seconds("-m", "dfuzzy", "cluster", data, "-k3", "-o", "out.zarr", home=home)

        def first(home: Path) -> float:
            shutil.rmtree(cache_of(home), ignore_errors=True)
            return ours(table, home)

        def warm(data: Path) -> list[float]:
            peer = seconds("-c", SMALL_PEER, data, home=homes["dfuzzy"])
            return [*(ours(data, home) for home in homes.values()), peer]

        # All take turns, as the machine's speed drifts.
        firsts = np.median([list(map(first, homes.values())) for _ in range(FIRST_RUNS)], axis=0)
        times = np.median([[warm(table), warm(array)] for _ in range(repeats)], axis=0)
    lines = [
        [
            *(name, f"{firsts[at] - times[0, at]:.1f}"),
            *(f"{figure:.2f}" for own in times for figure in (own[at], own[at] / own[-1])),
        ]
        for at, name in enumerate(homes)
    ]
    titles = ["CSV, seconds", "Ratio to peer", ".npy, seconds", "Ratio to peer"]
    print_table(["Run", "A first run adds, seconds", *titles], lines)


def score(data: Path, predicted: Path) -> dict[str, float]:
    from dfuzzy import metrics
    from dfuzzy.io import open_labels

    truth, labels = open_labels(data), open_labels(predicted)
    return {"accuracy": metrics.accuracy(truth, labels), "nmi": metrics.nmi(truth, labels)}


if __name__ == "__main__":
    main()
