"""Give a new fit the cluster numbers of an earlier result, and say what changed."""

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
from dfuzzy.parameters import check_row_count
from dfuzzy.pipeline import final_step, prepared
from dfuzzy.results.reediting import Compared, edit_again
from dfuzzy.results.result import Result, checked_ids
from dfuzzy.storage import urls

_PREDICTED_ROWS = 10_000
_LEAST_ROWS_A_CLUSTER = 20
_MOST_MOVES = 5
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
        check_row_count(_row_count(self.X), last.labels_)
        with progress.stage("align"):
            compared = self._compared(last.labels_, last.n_clusters_)
            if self.origins:
                edit_again(model, self.X, compared, self.origins)
            overlap = compared.overlap(last, len(self.sizes))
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

    def _compared(self, labels: Array, count: int) -> Compared:
        if self.shared is not None:
            rows, earlier = self.shared
            expected = cluster_sizes(labels, count) * len(rows) / len(labels)
            are_known = 2 * cluster_sizes(labels[rows], count) > expected
            return Compared(rows, earlier, np.ones(len(rows)), are_known)
        rows, weights = _draw_from_each_cluster(labels, count)
        earlier, groups = self._predicted(_take(self.X, rows))
        new = labels[rows[np.concatenate([np.empty(0, int), *groups])]]
        are_known = 2 * cluster_sizes(new, count) < cluster_sizes(labels[rows], count)
        return Compared(rows, earlier, weights[labels[rows]], are_known)

    def _predicted(self, X: Any) -> tuple[Array, list[Array]]:
        """The earlier model's labels, and where edits are to be made again, its new groups."""
        if not (self.origins and hasattr(last := final_step(self.model), "graph_")):
            return np.asarray(self.model.predict(X)), []
        scored, groups = last.scored_rows_and_groups(prepared(self.model, X))
        return scored.collect("earlier-labels")[:, :-1].argmax(axis=1), groups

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
