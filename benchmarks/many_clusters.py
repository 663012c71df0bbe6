"""How the default method's time grows with the count, beside scikit-learn's k-means.

Times are CPU seconds. Each cell has them, their ratio to the first count's, and the ARI.
"""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from benchmarks.common import load_mnist, parser, print_table
from dfuzzy import FuzzyGraphClustering
from dfuzzy._types import Array
from dfuzzy.metrics import adjusted_rand_index

WIDTH = 16


def cells(method: Any, X: Array, y: Array | None, counts: Sequence[int]) -> Iterator[str]:
    for count in 10, 100:  # so that no compiling is timed
        method(count, random_state=0).fit(X[:3000])
    first = None
    for count in counts:
        began = time.process_time()
        labels = method(count, random_state=0).fit(X).labels_
        seconds = time.process_time() - began
        first = first or seconds
        score = "" if y is None else f", {adjusted_rand_index(y, labels):.3f}"
        yield f"{seconds:.2f} s, {seconds / first:.1f}x{score}"


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", type=int, default=20_000)
    options.add_argument("--counts", type=int, nargs="+", default=[10, 50, 200, 500, 2000])
    arguments = options.parse_args()
    n_rows, counts = arguments.rows, arguments.counts
    images, digits = load_mnist(arguments)
    sets = {
        "500 blobs": make_blobs(n_rows, WIDTH, centers=500, random_state=0),
        "10 blobs": make_blobs(n_rows, WIDTH, centers=10, random_state=0),
        "one Gaussian": (np.random.default_rng(0).normal(size=(n_rows, WIDTH)), None),
        "MNIST": (images[:n_rows], digits[:n_rows]),
    }
    rows = []
    for name, (X, y) in sets.items():
        rows.append([name, "dfuzzy", *cells(FuzzyGraphClustering, X, y, counts)])
        rows.append(
            [name, "k-means", *cells(KMeans, X.reshape(len(X), -1).astype("f4"), y, counts)]
        )
    print_table(["Data", "Method", *(f"{count:,} clusters" for count in counts)], rows)


if __name__ == "__main__":
    main()
