"""Fit and apply every method and transformer on few and many generated rows, narrow and wide.

The figures are CPU seconds on one thread, so other work on the machine changes them little. The
peer is one start of scikit-learn's k-means.
"""

import argparse
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from benchmarks import generated
from benchmarks.common import print_table
from dfuzzy import embedding, features
from dfuzzy._types import Array
from dfuzzy.cli.methods import METHODS, build_model

SIZES = (1_000, 100_000, 1_000_000)
LEAST_SECONDS = 1.0  # shorter work is repeated, and the best time counts
MAPS = [getattr(embedding, name) for name in embedding.__all__]
MAPS += [features.ELMFeatures, features.TSKFeatures]
MODELS: dict[str, Callable[[], Any]] = {
    "scikit-learn": partial(KMeans, generated.N_GROUPS, random_state=0),
    **{name: partial(build_model, name, generated.N_GROUPS, 0, []) for name in METHODS},
    **{kind.__name__: partial(kind, random_state=0) for kind in MAPS},
    "ColumnScaler": features.ColumnScaler,
    "MeanImputer": features.MeanImputer,
    "RowScaler": features.RowScaler,
}


def cpu_seconds(work: Callable[[], object], fewest: int = 1) -> float:
    """The least of `fewest` to three times."""
    times: list[float] = []
    while len(times) < fewest or (len(times) < 3 and sum(times) < LEAST_SECONDS):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def measure(name: str, table: Array) -> tuple[float, float]:
    """The seconds to fit, and to predict or transform."""
    model = MODELS[name]()
    fit = cpu_seconds(partial(model.fit, table))
    apply = getattr(model, "predict", None) or model.transform
    # A virtual machine is slow to give memory the first time, so every size gets a second go.
    return fit, cpu_seconds(partial(apply, table), fewest=2)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--widths", type=int, nargs="+", default=[16, 256])
    options.add_argument("--sizes", type=int, nargs="+", default=SIZES, help="ascending")
    options.add_argument("--methods", nargs="+", choices=MODELS, default=list(MODELS))
    arguments = options.parse_args()
    sizes, step = arguments.sizes, generated.ROWS_PER_PLANTED
    warnings.simplefilter("ignore", UserWarning)  # of separate parts and far rows
    with dask.config.set(scheduler="synchronous", num_workers=1), threadpool_limits(1):
        for width in arguments.widths:
            parts = (generated.some_rows(step, width, at)[0] for at in range(0, sizes[-1], step))
            table, lines = np.concatenate(list(parts)), []
            for name in arguments.methods:
                measure(name, table[:100])  # compiles
                lines.append([name])
                for times in zip(*(measure(name, table[:size]) for size in sizes), strict=True):
                    lines[-1] += [
                        *(f"{each:.3f}" for each in times),
                        f"{times[-1] / times[-2]:.1f}",
                    ]
                print(width, *lines[-1], file=sys.stderr)
            counts = [f"{size:,}" for size in sizes]
            titles = [[f"{task}, {counts[0]}", *counts[1:], "Growth"] for task in ("Fit", "Apply")]
            print_table([f"{width} columns", *titles[0], *titles[1]], lines)


if __name__ == "__main__":
    main()
