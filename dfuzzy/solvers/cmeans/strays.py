"""Find wild rows, and the clusters of a few far rows, which would look typical of themselves."""

import numpy as np

from dfuzzy._types import Array
from dfuzzy.blocks import Rows
from dfuzzy.kernels.kmeans import kmeans, nearest_center, squared_norms
from dfuzzy.kernels.silhouette import silhouettes
from dfuzzy.solvers.cmeans.coreset import Coreset
from dfuzzy.solvers.cmeans.distances import partial_memberships
from dfuzzy.solvers.cmeans.seeding import Sample
from dfuzzy.solvers.outcome import warn_user
from dfuzzy.solvers.reduce.distinct import first_distinct

FEWEST_ROWS = 5
"""Fewer are outliers, and no group."""
_FEW = 0.05  # of the rows; more are a group of their own
_FAR = 4  # times the reach of all the other rows


def are_far(points: Array, sample: Array) -> Array:
    """Which `points` lie far beyond the `sample`. Both are centred on its median."""
    reach = np.quantile(squared_norms(sample), 1 - _FEW, method="lower")
    far: Array = squared_norms(points) > _FAR**2 * reach
    return far


def find_wild_rows(rows: Rows, centers: Array, sample: Sample, seen: Coreset) -> Array:
    """The numbers of the far rows that are too few for the `centers` that they have taken.

    `seen` stands for all rows, and is centred as the sample is. Only if it has such rows is a pass
    made. There are none if the other rows have no use for those centres.
    """
    count, offsets, none = len(centers), centers - sample.origin, np.empty(0, np.intp)
    if not (far := are_far(offsets, sample.table)).any():
        return none
    masses = np.bincount(nearest_center(seen.table, offsets)[0], seen.weights, count)
    wild = np.flatnonzero(far & (masses < FEWEST_ROWS) & (masses <= _FEW * masses.sum()))
    if not len(wild) or not _has_use_for(count, sample.table, np.delete(offsets, wild, axis=0)):
        return none
    taken = rows.each(_rows_taken, rows.first_rows, centers, wild, name="wild-rows")
    numbers = np.concatenate(taken)
    return numbers if len(numbers) < FEWEST_ROWS * len(wild) else none


def _has_use_for(count: int, sample: Array, centers: Array) -> bool:
    """Whether `count` clusters stand apart better than those of `centers`, far rows aside."""
    table = sample[~are_far(sample, sample)]
    if len(first_distinct(table, count)) < count:
        return False
    if len(centers) == 1:
        return True
    more = kmeans(table, count, np.random.default_rng(0), starts=3).labels
    labelings = np.stack([more, nearest_center(table, centers)[0]])
    return bool(silhouettes((0, len(table)), table, labelings).mean(axis=1).argmax() == 0)


def _rows_taken(block: Array, first_row: int, centers: Array, clusters: Array) -> Array:
    shares = partial_memberships(block, centers, 2.0)[:, clusters].sum(axis=1)
    return first_row + np.flatnonzero(shares > 0.5)[: FEWEST_ROWS * len(clusters)]


def find_strays(centers: Array, sizes: Array, sample: Array, n_rows: int) -> Array:
    """The numbers of the clusters that hold one row, or few that are far from all others.

    `sample` is centred on its median, as `centers` are. Far ones get a warning.
    """
    fractions = sizes / sizes.sum()
    far = (fractions <= _FEW) & (fractions > 0) & are_far(centers, sample)
    strays = far | (fractions * n_rows < 1.5)
    if strays.all():
        return np.empty(0, np.intp)
    if far.any():
        warn_user(
            f"{far.sum()} of {len(far)} clusters went to {round(fractions[far].sum() * n_rows)} of "
            f"{n_rows} rows that lie far from the rest, and score as outliers; look for fill "
            "values, or use NoiseFuzzyCMeans, which gives such rows no cluster",
            UserWarning,
        )
    return np.flatnonzero(strays)


def remaining_strays(strays: Array, weights: Array) -> Array:
    """The `strays` that later rows have not filled."""
    remaining: Array = strays[weights[strays] < _FEW * weights.mean()]
    return remaining


def measure_strays(measured: Array, without: Array, strays: Array) -> Array:
    """Give the rows of `strays` the distances that a model `without` those clusters measures."""
    lost, result = np.isin(measured[:, :-1].argmax(axis=1), strays), measured.copy()
    result[lost, -1] = without[lost, -1]
    return result
