"""How the default method's time grows with the count, beside scikit-learn's k-means.

Times are CPU seconds. Each cell has them, their ratio to the first count's, and the ARI.
"""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from benchmarks.common import load_mnist, parser, print_table
from dfuzzy import FuzzyGraphClustering
from dfuzzy._types import Array
from dfuzzy.metrics import adjusted_rand_index

WIDTH = 16


def cells(method: Any, X: Any, y: Array | None, counts: Sequence[int]) -> Iterator[str]:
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


def with_categories(X: Array, y: Array) -> tuple[pd.DataFrame, Array]:
    """Three more columns of five levels, which follow the blob in nine rows of ten."""
    frame, rng = pd.DataFrame(X).add_prefix("x"), np.random.default_rng(0)
    for name in "abc":
        usual, others = rng.integers(5, size=y.max() + 1)[y], rng.integers(5, size=len(y))
        frame[name] = np.array(list("vwxyz"))[np.where(rng.random(len(y)) < 0.9, usual, others)]
    return frame, y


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
    for count in 500, 10:
        sets[f"{count} blobs, with categories"] = with_categories(*sets[f"{count} blobs"])
    rows = []
    for name, (X, y) in sets.items():
        rows.append([name, "dfuzzy", *cells(FuzzyGraphClustering, X, y, counts)])
        numbers = pd.get_dummies(X) if isinstance(X, pd.DataFrame) else X.reshape(len(X), -1)
        rows.append([name, "k-means", *cells(KMeans, np.asarray(numbers, "f4"), y, counts)])
    print_table(["Data", "Method", *(f"{count:,} clusters" for count in counts)], rows)


if __name__ == "__main__":
    main()
