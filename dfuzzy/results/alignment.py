"""Give a new fit the cluster numbers of an earlier result, and say what changed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.assignment import cluster_sizes
from dfuzzy.base import FuzzyClusterer
from dfuzzy.blocks import Samples
from dfuzzy.blocks.inputs import as_array
from dfuzzy.errors import InputError
from dfuzzy.kernels.kmeans import draw_rows
from dfuzzy.pipeline import ClusteringPipeline, final_step
from dfuzzy.results.result import Result, checked_ids
from dfuzzy.solvers.constants import NEGLIGIBLE_FRACTION
from dfuzzy.storage import urls

_PREDICTED_ROWS = 10_000
_LEAST_ROWS_A_CLUSTER = 20
_MOST_MOVES = 5
_MOST_EXAMPLES = 200  # of a cluster, by which it is divided again
_SORTED_ROWS = 2**20


def align(model: Any, previous: urls.Url, X: Any, *, ids: Any = None) -> dict[str, Any]:
    """Renumber a fitted model's clusters, in place, to agree with an earlier result.

    Clusters are paired so that as many rows as possible keep their cluster. Rows are matched by
    id if at least half of them have an id that `previous` has. Otherwise the earlier model
    predicts a sample of `X`. The names of `previous` pass to their partners, and its merges and
    divisions are made again where the new fit has not found them by itself.

    Parameters
    ----------
    model : estimator
        A fitted dfuzzy clusterer, or a `Pipeline` that ends in one.
    previous : str or path
        A result that `save` or the command line stored. It may have another count of clusters.
    X : array-like
        The samples that `model` was fitted to.
    ids : array-like of shape (n,), optional
        A name for each of them. The default is ``X.ids`` for `Samples`.

    Returns
    -------
    dict
        What grew, shrank or moved, as plain JSON values. docs/judging.md lists the keys.
    """
    return Previous.open(previous, X, ids).align(model)


@dataclass(frozen=True)
class Previous:
    """An earlier result, with either its model or its labels for the rows that it shares."""

    name: str
    sizes: Array
    X: Any
    shared: tuple[Array, Array] | None = None
    """The numbers of rows of `X`, and their earlier clusters."""
    model: Any = None
    names: Sequence[str] = ()
    origins: Sequence[Sequence[int]] = ()
    """If it was refined, the fitted clusters that each of its own has rows of."""

    @classmethod
    def open(cls, url: urls.Url, X: Any, ids: Any = None) -> Self:
        """Read all that is needed from `url`, and check that it can be compared with `X`."""
        result = Result.open(url)
        count, labels = result.memberships.shape[1], result.arrays["labels"].read()
        sizes = cluster_sizes(labels, count)
        edits = result.names, result.attributes.get("origins", [])
        ids = X.ids if ids is None and isinstance(X, Samples) else ids
        if ids is not None and "ids" in result.arrays:
            names = checked_ids(ids, [_row_count(X)])
            rows, earlier_rows = _shared_rows(names, result.arrays["ids"].read())
            if 2 * len(rows) >= min(len(names), len(labels)) and not _are_row_numbers(names):
                return cls(result.name, sizes, X, (rows, labels[earlier_rows]), None, *edits)
        model = result.model()
        try:
            model.predict(_take(X, np.arange(1)))
        except InputError as error:
            raise InputError(
                f"cannot align to {result.name}: too few ids are shared, and {error}"
            ) from None
        return cls(result.name, sizes, X, None, model, *edits)

    def align(self, model: Any) -> dict[str, Any]:
        """Renumber the clusters of `model`, and return what changed."""
        last = final_step(model)
        if not isinstance(last, FuzzyClusterer) or not hasattr(last, "labels_"):
            raise InputError(f"expected a fitted dfuzzy clusterer; got a {type(last).__name__}")
        if len(last.labels_) != (n_rows := _row_count(self.X)):
            raise InputError(f"X has {n_rows} rows, but the fit had {len(last.labels_)}")
        with progress.stage("align"):
            rows, before, weights = self._compared(last.labels_, last.n_clusters_)
            if self.origins:
                self._edit_again(model, rows, before, weights)
            overlap = self._overlap(last.labels_[rows], before, weights, last.n_clusters_)
            order, earlier = _pair(overlap)
            last.renumber(order)
            if self.origins:  # also for an edit that this fit did not need
                fresh = 1 + max(chain(*self.origins))
                pairs = enumerate(earlier[order].tolist())
                last.origins_ = [
                    list(self.origins[at]) if at >= 0 else [fresh + j] for j, at in pairs
                ]
            if self.names:
                last.given_names_ = [self.names[at] if at >= 0 else "" for at in earlier[order]]
        sizes = cluster_sizes(last.labels_, last.n_clusters_)
        return self._changes(overlap[order], earlier[order], sizes)

    def _compared(self, labels: Array, count: int) -> tuple[Array, Array, Array]:
        """Some rows of `X`, their earlier clusters, and how many rows each stands for."""
        if self.shared is not None:
            return *self.shared, np.ones(len(self.shared[0]))
        rows, weights = _draw_from_each_cluster(labels, count)
        return rows, np.asarray(self.model.predict(_take(self.X, rows))), weights[labels[rows]]

    def _edit_again(self, model: Any, rows: Array, before: Array, weights: Array) -> None:
        """Merge and divide the clusters of `model`, in place, as the earlier ones were."""
        last = final_step(model)
        labels, uses = last.labels_[rows], Counter(chain(*self.origins))
        overlap = self._overlap(labels, before, weights, last.n_clusters_)
        names, examples = dict[int, str](), dict[int, str]()
        for cluster in np.flatnonzero(self._are_known(last.labels_, rows)).tolist():
            own = overlap[cluster]
            main = int(own.argmax())
            counts = (own > NEGLIGIBLE_FRACTION * own.sum()) | (2 * own > overlap.sum(axis=0))
            parts = [
                at
                for at in np.flatnonzero(counts).tolist()
                if not set(self.origins[at]).isdisjoint(self.origins[main])
            ]
            if len(parts) > 1 and hasattr(last, "graph_"):
                among = np.flatnonzero((labels == cluster) & np.isin(before, parts))
                among = among[_fit_for_examples(last, rows[among], cluster)]
                examples |= dict(zip(rows[among].tolist(), map(str, before[among]), strict=True))
            elif parts and (len(self.origins[main]) > 1 or uses[self.origins[main][0]] > 1):
                names[cluster] = str(main)  # clusters that share a name become one
        if examples or len(set(names.values())) < len(names):
            refine = ClusteringPipeline.refine if last is not model else type(last).refine
            better = final_step(refine(model, names=names, examples=examples, X=self.X))
            vars(last).update(vars(better), given_names_=(), stage_times_=last.stage_times_)
            vars(last).pop("example_rows_", None)

    def _are_known(self, labels: Array, rows: Array) -> Array:
        """Whether each cluster was there before. A new one must not be merged into an old one."""
        count = int(labels.max()) + 1
        compared, known = np.bincount(labels[rows], minlength=count), np.ones(len(rows), bool)
        if self.shared is not None:
            compared = cluster_sizes(labels, count) * len(rows) / len(labels)
        elif hasattr(final_step(self.model), "graph_"):
            for group in self.model.new_groups(_take(self.X, rows)):
                known[group] = False
        are_known: Array = 2 * np.bincount(labels[rows[known]], minlength=count) > compared
        return are_known

    def _overlap(self, labels: Array, earlier: Array, weights: Array, count: int) -> Array:
        """How many rows each cluster (down) has from each earlier one (across)."""
        pairs = labels.astype(np.int64) * len(self.sizes) + earlier
        return np.bincount(pairs, weights, count * len(self.sizes)).reshape(count, -1)

    def _changes(self, overlap: Array, earlier: Array, sizes: Array) -> dict[str, Any]:
        moved = overlap.copy()
        paired = np.flatnonzero(earlier >= 0)
        moved[paired, earlier[paired]] = 0
        largest = np.argsort(-moved, axis=None, kind="stable")[:_MOST_MOVES]
        return {
            "previous": self.name,
            "matched_by": "predictions" if self.shared is None else "ids",
            "kept": float(np.trace(overlap) / overlap.sum()),
            "clusters": [
                {"size": size, "was": None, "change": size}
                if was < 0
                else {"size": size, "was": was, "change": size - int(self.sizes[was])}
                for size, was in zip(sizes.tolist(), earlier.tolist(), strict=True)
            ],
            "gone": np.setdiff1d(np.arange(len(self.sizes)), earlier).tolist(),
            "moves": [
                {"from": int(source), "to": int(target), "rows": round(moved[target, source])}
                for target, source in zip(*np.unravel_index(largest, moved.shape), strict=True)
                if moved[target, source]
            ],
        }


def _fit_for_examples(model: Any, rows: Array, cluster: int) -> Array:
    """Some places among these `rows` of a `cluster`: no two alike, nor more than the graph has."""
    positions = model.graph_.positions_of(rows)
    distinct = np.unique(np.where(positions < 0, -1 - rows, positions), return_index=True)[1]
    n_held = int(np.count_nonzero(model.labels_[model.graph_.first_rows()] == cluster))
    return draw_rows(np.sort(distinct), min(n_held, _MOST_EXAMPLES), np.random.default_rng(0))


def _pair(overlap: Array) -> tuple[Array, Array]:
    """The new order of the clusters, and each one's earlier number, or -1 if it has none."""
    count = len(overlap)
    clusters, partners = linear_sum_assignment(overlap, maximize=True)
    earlier = np.full(count, -1)
    earlier[clusters] = np.where(overlap[clusters, partners] > 0, partners, -1)
    # Numbers are columns of the memberships, so they can have no gaps.
    keepers = np.flatnonzero((earlier >= 0) & (earlier < count))
    order = np.full(count, -1)
    order[earlier[keepers]] = keepers
    order[order < 0] = np.setdiff1d(np.arange(count), keepers)
    return order, earlier


def _are_row_numbers(ids: Array) -> bool:
    """Whether the ids just count the rows, as a saved pandas index does, and so name no sample."""
    first = str(ids[0])
    return first in ("0", "1") and all(
        str(name) == str(number) for number, name in enumerate(ids, int(first))
    )


def _shared_rows(ids: Array, earlier_ids: Array) -> tuple[Array, Array]:
    """Where the ids that name one row on each side are, on each side."""
    sides = [ids, earlier_ids]
    if (ids.dtype.kind == "T") != (earlier_ids.dtype.kind == "T"):
        sides = [side.astype(np.dtypes.StringDType()) for side in sides]
    now, before = (np.unique(side, return_index=True, return_counts=True) for side in sides)
    _, here, there = np.intersect1d(now[0], before[0], assume_unique=True, return_indices=True)
    single = (now[2][here] == 1) & (before[2][there] == 1)
    return now[1][here[single]], before[1][there[single]]


def _draw_from_each_cluster(labels: Array, count: int) -> tuple[Array, Array]:
    """Ascending row numbers, and how many rows one drawn from each cluster stands for."""
    most, rng = max(_PREDICTED_ROWS // count, _LEAST_ROWS_A_CLUSTER), np.random.default_rng(0)
    sizes, seen, drawn = cluster_sizes(labels, count), np.zeros(count, int), []
    ranks = [rng.choice(size, min(most, size), replace=False) for size in sizes]
    clusters, rank = np.repeat(np.arange(count), list(map(len, ranks))), np.concatenate(ranks)
    for start in range(0, len(labels), _SORTED_ROWS):
        run = labels[start : start + _SORTED_ROWS].astype(np.min_scalar_type(count))
        here, places = cluster_sizes(run, count), rank - seen[clusters]
        is_here = (places >= 0) & (places < here[clusters])
        places += (np.cumsum(here) - here)[clusters]
        drawn.append(start + np.argsort(run, kind="stable")[places[is_here]])
        seen += here
    return np.sort(np.concatenate(drawn)), np.maximum(sizes / most, 1)


def _row_count(X: Any) -> int:
    return len(X) if hasattr(X, "columns") else int(as_array(X).shape[0])


def _take(X: Any, rows: Array) -> Any:
    """These rows of `X`, with its column names."""
    if isinstance(X, Samples):
        raw = X.raw and X.raw.changed(lambda values: as_array(values)[rows])
        return Samples(X.data[rows], feature_names=X.feature_names, raw=raw)
    if hasattr(X, "columns") and hasattr(X, "map_partitions"):
        starts = np.cumsum([0, *X.map_partitions(len).compute()])
        return X.map_partitions(_rows_in_partition, rows, starts, meta=X).compute()
    return X.take(rows) if hasattr(X, "columns") and hasattr(X, "take") else as_array(X)[rows]


def _rows_in_partition(frame: Any, rows: Array, starts: Array, partition_info: Any = None) -> Any:
    start, stop = starts[partition_info["number"] :][:2]
    return frame.take(rows[(start <= rows) & (rows < stop)] - start)
