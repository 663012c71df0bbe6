"""How every variant begins: a sample, centres from it, and for many rows a coreset."""

import math
from typing import Any, NamedTuple

import numpy as np

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.blocks import Rows
from dfuzzy.kernels.numbers import filled
from dfuzzy.solvers.cmeans.coreset import Coreset, draw_coreset, draw_part
from dfuzzy.solvers.cmeans.runs import Data
from dfuzzy.solvers.cmeans.seeding import Sample, draw_sample, seed_centers
from dfuzzy.solvers.cmeans.strays import find_strays, find_wild_rows
from dfuzzy.solvers.cmeans.swaps import keeping_rare_groups, swap_centers
from dfuzzy.solvers.outcome import warn_user
from dfuzzy.solvers.reduce.distinct import fillable_count

_ROWS_FOR_ONE = 8  # with fewer for each of its own, a coreset would save no time
_CORESET_ROWS = 2**16
_CORESET_VALUES = 2**23
_WILD_ROUNDS = 3  # a heavy tail has no end of such rows


class Starts(NamedTuple):
    """What a fit begins with."""

    data: Data
    sample: Sample
    seeds: Array
    """Starts x clusters x columns."""
    spreads: tuple[float, ...]
    """How far the rows that were seen, and the seeds, reach from the sample's origin."""
    wild: Array = np.empty(0, np.intp)
    """The ascending numbers of the given rows that `data` leaves out."""

    def original_numbers(self, numbers: Array) -> Array:
        """The numbers that these rows of `data` have among the given rows."""
        return numbers + np.searchsorted(self.wild - np.arange(len(self.wild)), numbers, "right")

    def dtype(self, m: float) -> np.dtype[Any]:
        """The rows' own float type, unless squared distances or weights would leave its range."""
        in_range = all(spread == 0 or 1e-12 < spread < 1e12 for spread in self.spreads)
        weights_in_range = m * math.log2(self.seeds.shape[1]) < 40  # one is about clusters**-m
        return self.data.rows.float_dtype if in_range and weights_in_range else np.dtype(np.float64)

    def strays(self, centers: Array, sizes: Array) -> Array:
        """The stray clusters of a fit that began here."""
        return find_strays(
            centers - self.sample.origin, sizes, self.sample.table, len(self.data.rows)
        )


def draw_starts(
    rows: Rows,
    n_clusters: int,
    rng: np.random.Generator,
    n_init: int,
    tol: float,
    init: Array | None = None,
    weights: Array | None = None,
    for_auto_m: bool = False,
    keep_wild: bool = False,
) -> Starts:
    """Seed a fit in at most two passes. Too few distinct rows give fewer clusters, and a warning.

    The last start is improved by swaps. The objective may still reject that, except `for_auto_m`
    where it found a rare group. With `init` or no `tol`, all iterations are to be over all rows.
    Unless asked to `keep_wild` rows, it begins again without any that take a cluster from the rest.
    """
    with progress.stage("seeding"):
        sample = draw_sample(rows, n_clusters, rng, weights)
        data = Data(rows, weight_rows(weights, rows))
        if fillable_count(n_clusters, len(sample.distinct)) < n_clusters:
            return _starts(data, sample, sample.distinct[None])
        if init is not None:
            return _starts(data, sample, init[None])
        starts, seen = _seeded(data, sample, n_init, tol, rng)
        for _ in range(0 if keep_wild else _WILD_ROUNDS):
            wild = find_wild_rows(starts.data.rows, starts.seeds[-1], starts.sample, seen)
            if not len(wild):
                break
            tame, before = starts.data.rows.without(wild), starts
            weights = None if weights is None else np.delete(weights, wild)
            sample = draw_sample(tame, n_clusters, rng, weights)
            starts, seen = _seeded(Data(tame, weight_rows(weights, tame)), sample, n_init, tol, rng)
            # The model will still have to measure the wild rows.
            starts = starts._replace(
                spreads=before.spreads + starts.spreads,
                wild=np.union1d(before.wild, before.original_numbers(wild)),
            )
        if for_auto_m:
            kept = keeping_rare_groups(*seen, starts.seeds - sample.origin)
            starts = starts._replace(seeds=starts.seeds[kept])
    if len(starts.wild):
        warn_user(
            f"{len(starts.wild)} of {len(rows)} rows would have taken a cluster by lying far from "
            f"the rest (the first is row {starts.wild[0]}, counting from 0), so the centres leave "
            "them out and they score as outliers; look for fill values",
            UserWarning,
        )
    return starts


def _seeded(
    data: Data, sample: Sample, n_init: int, tol: float, rng: np.random.Generator
) -> tuple[Starts, Coreset]:
    """The starts, and the weighted rows on which the last was improved."""
    rows = data.rows
    starts = _starts(data, sample, seed_centers(rows, sample, n_init, rng))
    seen, (rng,) = Coreset(sample.table, np.ones(len(sample.table))), rng.spawn(1)
    if not sample.whole:
        size = min(len(rows) // _ROWS_FOR_ONE, _CORESET_ROWS, _CORESET_VALUES // rows.width)
        rough, seed = starts.seeds[-1].astype(starts.dtype(1)), int(rng.integers(2**31))
        coreset = draw_coreset(rows, data.weights, rough, max(size, len(sample.table)), seed)
        if tol > 0 and _ROWS_FOR_ONE * len(sample.table) <= len(rows):
            data = data._replace(coreset=coreset, is_large=True)
        seen = _thinned(coreset, rough, sample, seed + 1)
    last = swap_centers(*seen, starts.seeds[-1] - sample.origin, rng)
    seeds = np.concatenate([starts.seeds[:-1], [last + sample.origin]])
    return _starts(data, sample, seeds, seen.table), seen


def weight_rows(weights: Array | None, rows: Rows) -> Rows | None:
    """The `weights` in the blocks of `rows`, for many passes."""
    return None if weights is None else Rows.of(weights, rows.bounds).cache("load-weights")


def _starts(data: Data, sample: Sample, seeds: Array, *seen: Array) -> Starts:
    tables = sample.table, seeds - sample.origin, *seen
    return Starts(data, sample, seeds, tuple(max(table.max(), -table.min()) for table in tables))


def _thinned(coreset: Coreset, rough: Array, sample: Sample, seed: int) -> Coreset:
    """A part of the coreset that is like the sample in size and form."""
    table, weights = draw_part(*coreset, rough, len(sample.table) / len(coreset.table), seed)
    return Coreset(filled(table, sample.origin) - sample.origin, weights)
