"""The last pass of a fit: each row's label comes to the driver, and its other values if small.

A *measured* block has each row's memberships, any extra values, and its distance from the model.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from dfuzzy._types import Array
from dfuzzy.blocks import Rows
from dfuzzy.blocks.lasting import SPILLED, Spill, detached, must_last
from dfuzzy.blocks.stages import current_workspace, stored_each
from dfuzzy.errors import InputError
from dfuzzy.kernels.outliers import OutlierScale

MEMBERSHIPS, SCORES = "memberships_", "outlier_scores_"

_SCALE_ROWS = 2**20
_GOLDEN = np.uint32(0x9E3779B9)  # its multiples spread evenly, and fall in with no period
_RUN_ROWS = 2**17


class _Plan(NamedTuple):
    """What the tasks know of the pass."""

    n_rows: int
    n_clusters: int
    extras: dict[str, np.dtype[Any]]
    wanted: frozenset[str]
    """The values that come to the driver."""
    is_weighted: bool

    def values(self, measured: Array, name: str) -> Array:
        """One attribute of these rows, with distances in place of scores."""
        if name == MEMBERSHIPS:
            return np.ascontiguousarray(measured[:, : self.n_clusters])
        if name == SCORES:
            return measured[:, -1].copy()
        return measured[:, self.n_clusters + [*self.extras].index(name)].astype(self.extras[name])


class _Part(NamedTuple):
    """What the driver learns of one block."""

    labels: Array
    sizes: Array
    tied_rows: Array
    ties: Array
    """For each tied row, which clusters have its largest membership."""
    some_distances: Array
    farthest: float
    total_distance: float
    values: dict[str, Array]
    tallies: dict[str, Array]
    is_spilled: bool


@dataclass
class Assignment:
    """What a model says of the rows that it was fitted to."""

    labels: Array
    tied_rows: Array
    scale: OutlierScale
    order: Array
    """The cluster ``order[j]`` of the measured rows has the number j here."""
    values: dict[str, Any]
    """By attribute, the memberships, outlier scores and extras: NumPy or lazy."""
    tallies: dict[str, Array]
    """For each extra of whole numbers, how many rows have 0, 1 and so on."""

    @classmethod
    def of(
        cls,
        measured: Rows,
        again: Callable[[], Rows],
        extras: Mapping[str, DTypeLike],
        lazy: Sequence[str],
        weights: Array | None,
        by_size: bool,
    ) -> Self:
        """Pass over the `measured` rows once. Values that stay `lazy` are read from a copy.

        Where no copy can be kept, they are measured anew: `again`, if the model must last.
        """
        types = {name: np.dtype(dtype) for name, dtype in extras.items()}
        wanted = frozenset({MEMBERSHIPS, SCORES, *types} - {*lazy})
        count = measured.width - 1 - len(types)
        plan = _Plan(len(measured), count, types, wanted, weights is not None)
        source, prefix = None, ""
        if lazy:
            measured = measured.regular()
            parts, source, prefix = _pass_and_keep(measured, plan)
        else:
            parts = measured.each(_split, measured.first_rows, plan, None, name="memberships")
        found = cls._joined(parts, plan, weights, by_size)
        if lazy:
            source = source or _checked(measured, again, parts)
            for name in lazy:
                rows = found._lazy(source, plan, name)
                found.values[name] = rows.to_dask(prefix + name.strip("_").replace("_", "-"))
        return found

    @classmethod
    def _joined(cls, parts: list[_Part], plan: _Plan, weights: Array | None, by_size: bool) -> Self:
        def joined(field: str) -> Array:
            return np.concatenate([getattr(part, field) for part in parts])

        tied_rows, ties = joined("tied_rows"), joined("ties")
        order = np.arange(plan.n_clusters)
        if by_size and weights is not None:
            sizes = cluster_sizes(joined("labels"), plan.n_clusters, weights)
            order = _order_by_size(sizes, ties, weights[tied_rows])
        elif by_size:
            order = _order_by_size(_sum([part.sizes for part in parts]), ties, None)
        numbers = np.argsort(order).astype(np.int32)
        labels = _concatenated([part.labels for part in parts], partial(looked_up, numbers))
        labels[tied_rows] = ties[:, order].argmax(axis=1)

        distances = joined("some_distances")
        if len(distances) < plan.n_rows:
            distances = np.append(distances, max(part.farthest for part in parts))
        scale, values = OutlierScale.of(distances, weights), {}
        for name in plan.wanted:
            finish = partial(_finished, name=name, order=order, scale=scale)
            values[name] = _concatenated([part.values.pop(name) for part in parts], finish)
        tallies = {name: _sum([part.tallies[name] for part in parts]) for name in parts[0].tallies}
        return cls(labels, tied_rows, scale, order, values, tallies)

    def _lazy(self, measured: Rows, plan: _Plan, name: str) -> Rows:
        dtypes = {MEMBERSHIPS: measured.dtype, SCORES: np.dtype(np.float32)} | plan.extras
        row_shape = (plan.n_clusters,) if name == MEMBERSHIPS else ()
        settings = plan, name, self.order, self.scale
        return measured.map(_attribute, *settings, row_shape=row_shape, dtype=dtypes[name])


def largest(memberships: Array) -> Array:
    """Each row's label."""
    return np.asarray(memberships.argmax(axis=1), np.int32)


def looked_up(table: Array, labels: Array) -> Array:
    """``table[labels]``, in half the time and without a wide copy of all the labels."""
    found = np.empty(len(labels), table.dtype)
    for run in _runs(labels):
        table.take(labels[run], out=found[run], mode="clip")
    return found


def cluster_sizes(labels: Array, count: int, weights: Array | None = None) -> Array:
    """As ``np.bincount``, without its int64 copy of all the labels."""
    sizes = (
        np.bincount(labels[run], None if weights is None else weights[run]) for run in _runs(labels)
    )
    return _sum([np.zeros(count, np.intp), *sizes])


def _runs(labels: Array) -> list[slice]:
    return [slice(at, at + _RUN_ROWS) for at in range(0, len(labels), _RUN_ROWS)]


def _pass_and_keep(measured: Rows, plan: _Plan) -> tuple[list[_Part], Rows | None, str]:
    """The parts, the copy of `measured` that their pass left, and how its arrays' names begin."""
    spill = Spill() if must_last() or current_workspace() is None else None
    copy, parts = stored_each(measured, "memberships", _split, measured.first_rows, plan, spill)
    if spill and all(part.is_spilled for part in parts):
        return parts, spill.rows_like(measured), SPILLED
    return parts, None if must_last() else copy, ""


def _split(measured: Array, first_row: int, plan: _Plan, spill: Spill | None) -> _Part:
    memberships, distances = measured[:, : plan.n_clusters], measured[:, -1]
    labels = memberships.argmax(axis=1)
    is_largest = memberships == np.take_along_axis(memberships, labels[:, None], axis=1)
    tied = np.empty(0, np.intp)
    if np.count_nonzero(is_largest) != len(measured):
        tied = np.flatnonzero(np.count_nonzero(is_largest, axis=1) > 1)
    some = distances.copy()
    if plan.n_rows > _SCALE_ROWS and not plan.is_weighted:
        numbers = np.arange(first_row, first_row + len(measured)).astype(np.uint32)
        some = distances[numbers * _GOLDEN < 2**32 * _SCALE_ROWS // plan.n_rows]
    counted = [name for name, dtype in plan.extras.items() if dtype.kind in "iu"]
    return _Part(
        labels.astype(np.min_scalar_type(plan.n_clusters - 1)),
        np.bincount(labels, minlength=plan.n_clusters).astype(np.int32),
        first_row + tied,
        is_largest[tied],
        some,
        distances.max(),
        distances.sum(dtype=float),
        {name: plan.values(measured, name) for name in plan.wanted},
        {name: np.bincount(plan.values(measured, name)).astype(np.int32) for name in counted},
        spill is not None and spill.write(measured, first_row),
    )


def _concatenated(blocks: list[Array], finish: Callable[[Array], Array]) -> Array:
    """All blocks, finished. Threads share the work, most of which is getting the memory."""
    bounds, like = np.cumsum([0, *map(len, blocks)]), finish(blocks[0][:0])
    whole = np.empty((bounds[-1], *like.shape[1:]), like.dtype)

    def fill(at: int) -> None:
        whole[bounds[at] : bounds[at + 1]] = finish(blocks[at])

    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, range(len(blocks))))
    return whole


def _order_by_size(sizes: Array, ties: Array, of_tied: Array | None) -> Array:
    """A tied row goes to the first of its clusters, so a new order can change the `sizes`."""
    count = len(sizes)
    untied = sizes - np.bincount(ties.argmax(axis=1), of_tied, count)
    order = np.arange(count)
    while True:
        sizes = untied[order] + np.bincount(ties[:, order].argmax(axis=1), of_tied, count)
        if not (np.diff(sizes) > 0).any():
            return order
        order = order[np.argsort(-sizes, kind="stable")]


def _sum(counts: list[Array]) -> Array:
    """Add counts that may lack their last zeros."""
    total = np.zeros(max(map(len, counts)), np.result_type(np.intp, counts[-1]))
    for part in counts:
        total[: len(part)] += part
    return total


def _finished(values: Array, name: str, order: Array, scale: OutlierScale) -> Array:
    if name == MEMBERSHIPS:
        return values.take(order, axis=1)
    return scale.scores(values) if name == SCORES else values


def _attribute(measured: Array, plan: _Plan, name: str, order: Array, scale: OutlierScale) -> Array:
    values = measured if name == MEMBERSHIPS else plan.values(measured, name)
    return _finished(values, name, order, scale)


def _checked(measured: Rows, again: Callable[[], Rows], parts: list[_Part]) -> Rows:
    """Rows that read the input anew, and refuse to if it no longer gives these `parts`."""
    # What the fit holds gives the very same extras, which a prediction may not.
    measured = again().reblock(measured.bounds) if must_last() else measured
    totals = dict(zip(measured.bounds, (part.total_distance for part in parts), strict=False))
    checked = measured.map(_unchanged, measured.per_block(lambda start, _: totals[start]))
    return detached(checked) if must_last() else checked


def _unchanged(measured: Array, total_distance: float) -> Array:
    if not math.isclose(measured[:, -1].sum(dtype=float), total_distance, rel_tol=1e-3):
        raise InputError("memberships_ is read from the input, which has changed since the fit")
    return measured
