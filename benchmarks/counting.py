"""The automatic count and the memberships on labelled sets, beside Leiden and EVoC.

The peers get dfuzzy's reduced rows, so that only the clustering differs.
"""

import argparse
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_mutual_info_score, confusion_matrix, roc_auc_score
from sklearn.neighbors import NearestNeighbors

from benchmarks.common import best_time, print_table
from dfuzzy import FuzzyGraphClustering
from dfuzzy._types import Array
from dfuzzy.blocks import as_rows
from dfuzzy.metrics import adjusted_rand_index


def leiden(rows: Array, seed: int) -> Array:
    """As Scanpy runs it: UMAP's graph of 15 neighbours, and igraph's Leiden at resolution 1."""
    import random

    import igraph
    from scipy.sparse import triu
    from umap.umap_ import fuzzy_simplicial_set

    found = {}
    if len(rows) < 10_000:  # exact search is quicker there
        distances, neighbors = NearestNeighbors(n_neighbors=15).fit(rows).kneighbors(rows)
        found = {"knn_indices": neighbors, "knn_dists": distances}
    state = np.random.RandomState(seed)
    edges = triu(fuzzy_simplicial_set(rows, 15, state, "euclidean", **found)[0]).tocoo()
    graph = igraph.Graph(len(rows), np.column_stack([edges.row, edges.col]))
    random.seed(seed)
    return np.array(graph.community_leiden("modularity", edges.data, n_iterations=2).membership)


def evoc(rows: Array, seed: int) -> Array:
    """EVoC's best layer, with its noise given to the nearest clustered row."""
    from evoc import EVoC

    labels = EVoC(random_state=seed).fit_predict(rows)
    if (noise := labels < 0).all() or not noise.any():
        return np.maximum(labels, 0)
    nearest = NearestNeighbors(n_neighbors=1).fit(rows[~noise]).kneighbors(rows[noise])[1]
    labels[noise] = labels[~noise][nearest[:, 0]]
    return labels


PEERS: dict[str, Callable[[Array, int], Array]] = {"Leiden": leiden, "EVoC": evoc}


def load(path: Path) -> tuple[Array, Array]:
    with np.load(path) as stored:
        return stored["X"], np.unique_inverse(stored["y"]).inverse_indices


def reduced(model: FuzzyGraphClustering, X: Array) -> Array:
    return model.embedded_rows(as_rows(X, allow_nan=True)).collect("reduced").astype(np.float32)


def agreement(y: Array, labels: Array) -> list[float]:
    """AMI, ARI, whether the count is within a factor of 2, and whether it is 1."""
    ratio = len(np.unique(labels)) / (y.max() + 1)
    scores = adjusted_mutual_info_score(y, labels), adjusted_rand_index(y, labels)
    return [*scores, 0.5 <= ratio <= 2, not np.ptp(labels)]


def calibration(y: Array, model: FuzzyGraphClustering) -> list[float]:
    """The top membership as a forecast of being right: Brier score, gap and AUROC."""
    right = linear_sum_assignment(-confusion_matrix(model.labels_, y))[1][model.labels_] == y
    top = np.asarray(model.memberships_).max(axis=1)
    ranking = np.nan if right.all() else roc_auc_score(right, top)
    return [np.mean((top - right) ** 2), abs(top.mean() - right.mean()), ranking]


def compare(paths: list[Path], seeds: int) -> None:
    scores, others = defaultdict(list), []
    for X, y in map(load, paths):
        for seed in range(seeds):
            found = FuzzyGraphClustering(random_state=seed).fit(X)
            given = FuzzyGraphClustering(int(y.max()) + 1, random_state=seed).fit(X)
            scores["dfuzzy"].append(agreement(y, found.labels_))
            for name, peer in PEERS.items():
                scores[name].append(agreement(y, peer(reduced(found, X), seed)))
            scores["dfuzzy, count given"].append(agreement(y, given.labels_))
            level = max(adjusted_rand_index(y, found.labels_at(k)) for k in found.levels_)
            others.append([level, *calibration(y, given)])
    lines = [[name, *np.mean(rows, axis=0).round(3)] for name, rows in scores.items()]
    print_table([f"{len(paths)} sets", "AMI", "ARI", "Within a factor of 2", "Says 1"], lines)
    means = np.nanmean(others, axis=0).round(3)
    print_table(["Best level's ARI", "Brier", "Gap", "AUROC"], [means.tolist()])


def timings(path: Path) -> Iterator[list[str]]:
    """Each method on the reduced rows of one large set, after a run that compiles it."""
    X, y = load(path)
    rows, count = reduced(FuzzyGraphClustering(random_state=0).fit(X), X), int(y.max()) + 1

    def ours(wanted: int | str) -> Callable[[Array, int], Array]:
        return lambda rows, seed: FuzzyGraphClustering(
            wanted, features="none", random_state=seed
        ).fit_predict(rows)

    for name, method in {"dfuzzy": ours("auto"), "count given": ours(count), **PEERS}.items():
        began = time.perf_counter()
        labels = method(rows, 0)
        seconds = min(time.perf_counter() - began, best_time(lambda run=method: run(rows, 0), 2))
        ami = adjusted_mutual_info_score(y, labels)
        yield [name, f"{seconds:.1f}", str(len(np.unique(labels))), f"{ami:.3f}"]


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("sets", type=Path, nargs="*", help=".npz files of X and y")
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--time", type=Path, help="a large .npz file to time the methods on")
    arguments = options.parse_args()
    warnings.simplefilter("ignore")
    if arguments.sets:
        compare(arguments.sets, arguments.seeds)
    if arguments.time:
        print_table([arguments.time.stem, "Seconds", "Count", "AMI"], timings(arguments.time))


if __name__ == "__main__":
    main()
