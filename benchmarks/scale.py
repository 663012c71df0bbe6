"""The command on up to 100,000,000 generated rows or 7,000,000 images from Zarr. Linux only."""

import hashlib
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import zarr

from benchmarks import generated, traced
from benchmarks.common import load_mnist, parser, print_table, run_python
from dfuzzy._types import Array
from dfuzzy.metrics import adjusted_rand_index

SCORED_ROWS = 2_000_000
WARMING_ROWS = 100_000


class Case(NamedTuple):
    """Given as ``rows:10e6:graph:2``. With 0 workers it runs on threads.

    With ``:64`` after that, its passes are cut into tasks as for 64 workers.
    """

    data: str
    size: int
    method: str
    workers: int
    cut_for: int = 0

    @classmethod
    def of(cls, text: str) -> "Case":
        data, size, method, *workers = text.split(":")
        return cls(data, int(float(size)), method, *map(int, workers))


CASES = [
    *(f"rows:10e6:graph:{workers}" for workers in (1, 2, 8)),
    *("rows:100e6:graph:2", "rows:100e6:graph:2:64"),
    *("rows:10e6:fcm:2", "rows:100e6:fcm:2", "images:7e6:graph:2"),
]


def rarest_group(y: Array, labels: Array) -> str:
    """The precision and recall of the cluster that has most of the last group."""
    theirs = labels[y == y.max()]
    cluster = np.bincount(theirs).argmax()
    found = np.count_nonzero(theirs == cluster)
    return f"{found / np.count_nonzero(labels == cluster):.2f}, {found / len(theirs):.2f}"


def compile_kernels(case: Case, data: Path, source: Path) -> None:
    """Cluster the first rows, with a graph of only half, so that the timed run compiles nothing."""
    half = ["--set", f"max_fit_samples={WARMING_ROWS // 2}"] if case.method == "graph" else []
    with tempfile.TemporaryDirectory() as scratch:
        np.save(first := Path(scratch, "rows.npy"), zarr.open_array(data / "X")[:WARMING_ROWS])
        command = "cluster", first, "-k", 8, "--method", case.method, "-o", Path(scratch, "o.zarr")
        run_python("-m", "dfuzzy", *command, *half, environment=_from(source))


def _from(source: Path) -> dict[str, str]:
    return {"PYTHONPATH": str(source), "PYTHONSAFEPATH": "1"}


def run_case(case: Case, data: Path, source: Path) -> list[object]:
    """Print the stages of the dfuzzy that is checked out at `source`, and return its totals."""
    y = np.asarray(zarr.open_array(data / "y"))
    command = [case.cut_for, "cluster", data, "-k", y.max() + 1, "--method", case.method, "--json"]
    cluster = ["--workers", case.workers, "--memory-limit", "2GB"] if case.workers else []
    with tempfile.TemporaryDirectory(dir=data.parent) as scratch:
        result, path = Path(scratch, "out.zarr"), _from(source)
        run = run_python(traced.__file__, *command, *cluster, "-o", result, environment=path)
        labels = np.asarray(zarr.open_array(result / "labels"))
    summary, trace = map(json.loads, run.output.splitlines())
    print(case, *summary["warnings"], "\ntasks of each worker:", *trace["tasks"])
    print("their seconds:", *(f"{seconds:.1f}" for seconds in trace["work"]))
    print("most serial seconds:", trace["serial"])
    print("MB sent:", {kind: size // 10**6 for kind, size in trace["sent"].items() if size > 10**6})
    stages = [
        [stage, f"{seconds:.1f}", tasks, f"{sent / 1e6:.0f}"]
        for stage, seconds in summary["stage_times"].items()
        for tasks, sent in [trace["stages"].get(stage, (0, 0))]
    ]
    print_table(["Stage", "Seconds", "Tasks", "MB moved"], stages)
    some = slice(None, None, len(y) // SCORED_ROWS or 1)
    return [
        *(f"{len(y):,} {case.data}", case.method, case.workers or "threads", f"{run.seconds:.1f}"),
        f"{run.seconds - trace['busy']:.1f} + {trace['longest']:.1f}",
        *(f"{sum(trace['work']):.1f}", sum(trace["tasks"])),
        *(f"{size / 1e9:.2f}" for size in (run.memory, run.largest_child)),
        f"{adjusted_rand_index(y[some], labels[some]):.4f}",
        rarest_group(y, labels) if case.data == "rows" else "",
        hashlib.sha256(labels.data).hexdigest()[:6],
    ]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--folder", type=Path, required=True, help="for 10 GB of data, kept")
    options.add_argument("--cases", nargs="+", default=CASES, help=Case.__doc__)
    here = Path(__file__).parents[1]
    options.add_argument("--source", type=Path, default=here, help="another checkout to measure")
    arguments, lines = options.parse_args(), []
    for case in map(Case.of, arguments.cases):
        if case.data == "rows":
            data = generated.rows_in(arguments.folder, case.size)
        else:
            images, labels = load_mnist(arguments)
            data = generated.images_in(arguments.folder, images, labels, case.size // len(images))
        compile_kernels(case, data, arguments.source)
        lines.append(run_case(case, data, arguments.source))
    header = ["Input", "Method", "Workers", "Seconds", "Idle + longest tasks", "All tasks, s"]
    header += ["Tasks", "Driver, GB", "Worker, GB", "ARI", "Rarest: precision, recall", "Labels"]
    print_table(header, lines)


if __name__ == "__main__":
    main()
