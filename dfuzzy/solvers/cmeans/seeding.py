"""What c-means takes from a sample: its starting centres, and an m at which they stay apart."""

from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from dfuzzy._types import Array
from dfuzzy.blocks import Rows, sample_and_survey
from dfuzzy.errors import InputError
from dfuzzy.kernels.kmeans import kmeans, nearest_center, squared_distances, squared_norms
from dfuzzy.kernels.numbers import column_totals, filled
from dfuzzy.solvers.reduce.distinct import first_distinct

_SAMPLE_ROWS = 4096
_SAMPLE_VALUES = 2**22  # very wide data gets fewer rows
_LLOYD_ROUNDS = 10  # in many dimensions, c-means cannot leave a centre that sits on one row
_MOST_ATTEMPTS = 4
_SEEDING_WORK = 2**26
SAME_OBJECTIVE = 1e-5
_WIDEST_SPREAD = 1e140  # sums of squares stay within float64
_FRACTION_OF_BOUND = 0.3  # centres begin to merge well below the bound at which all of them do
_RETRY_FRACTION = 0.4
_MERGED_GAP = 0.05  # in cluster radii


class Sample(NamedTuple):
    """Rows drawn uniformly, as float64 offsets from their median, which fills any gaps."""

    table: Array
    origin: Array
    distinct: Array
    """Rows of the data that all differ: as many as there are clusters, or else all there are."""
    whole: bool
    """Whether every row was drawn."""


def draw_indices(rows: Rows, size: int, rng: np.random.Generator, weights: Array | None) -> Array:
    """Ascending row numbers, drawn in proportion to `weights`, so that some may repeat.

    Whole weights give the very rows that would be drawn if each were repeated that often.
    """
    if weights is None:
        return rows.sample_indices(size, rng)
    ends = np.cumsum(weights)
    if ends[-1] > 2**53 or (weights % 1).any():
        places = (np.arange(size) + rng.random(size)) * (ends[-1] / size)
    elif ends[-1] <= size:
        places = np.arange(ends[-1])
    else:
        places = np.sort(rng.choice(int(ends[-1]), size, replace=False, shuffle=False))
    indices: Array = np.searchsorted(ends[:-1], places, side="right")
    return indices


def draw_sample(
    rows: Rows, n_clusters: int, rng: np.random.Generator, weights: Array | None = None
) -> Sample:
    """Sample a table in one pass, and make a second if that gave too few distinct rows."""
    wanted = min(max(_SAMPLE_ROWS, 20 * n_clusters), _SAMPLE_VALUES // rows.width)
    indices = draw_indices(rows, max(wanted, 4 * n_clusters, 128), rng, weights)
    indices, repeats = np.unique_counts(indices)
    whole = len(indices) == len(rows)
    if rows.resident or whole:
        picked = rows.subset(indices)
    else:  # this read then hashes the rows too, if a stage will ask
        picked = sample_and_survey(rows, indices, len, name="sample")[0]
    drawn = _in_order(np.repeat(picked.collect("sample"), repeats, axis=0))
    origin = _typical_row(drawn, rows)
    drawn = filled(drawn, origin)
    distinct = first_distinct(drawn, n_clusters)
    if len(distinct) < n_clusters and not whole:
        merge = partial(_merge_distinct, n_clusters)
        complete = rows.map(filled, origin)
        distinct = complete.reduce(first_distinct, n_clusters, name="distinct-rows", merge=merge)
    table = drawn - origin
    spread = max(table.max(), -table.min())
    if spread and not 1 / _WIDEST_SPREAD < spread < _WIDEST_SPREAD:
        raise InputError(
            f"the values differ by {spread:.0e}, which cannot be squared; rescale them"
        )
    return Sample(table, origin, distinct.astype(np.float64), whole)


def seed_centers(rows: Rows, sample: Sample, starts: int, rng: np.random.Generator) -> Array:
    """Centres for each start, from k-means on the sample: starts x clusters x columns."""
    count, table = len(sample.distinct), sample.table
    if len(first_distinct(table, count)) < count:
        table = np.vstack([table, sample.distinct - sample.origin])
    # One run of k-means often ends in a poor optimum, so make several where they are cheap.
    work = len(table) * count * (rows.width + 32)
    attempts = min(max(_SEEDING_WORK // work, 1), _MOST_ATTEMPTS)
    seeds: list[Array] = []
    for _ in range(starts):
        runs = [kmeans(table, count, rng, rounds=_LLOYD_ROUNDS) for _ in range(attempts)]
        seeds.append(runs[first_lowest(np.array([run.inertia for run in runs]))].centers)
    centers: Array = np.stack(seeds) + sample.origin
    return centers


def first_lowest(objectives: Array) -> int:
    """The first run of about the lowest objective.

    Runs that found one optimum number its clusters differently, so rounding must not choose.
    """
    return int(np.argmax(objectives <= objectives.min() * (1 + SAME_OBJECTIVE)))


def _in_order(drawn: Array) -> Array:
    """The rows sorted along a fixed slanted line, so that their order in the data has no say."""
    slant = np.random.default_rng(0).random(drawn.shape[1])
    places = np.einsum("ij,j->i", filled(drawn, np.zeros_like(slant)), slant)
    return drawn[np.argsort(places, kind="stable")]


def _typical_row(drawn: Array, rows: Rows) -> Array:
    # Unlike the mean, the median stays among the rows when one of them is far away.
    few = drawn[:: len(drawn) // 256 + 1].astype(np.float64)
    origin: Array = np.median(few, axis=0)
    unseen = np.isnan(few).all(axis=0)
    if (gapped := np.isnan(origin) & ~unseen).any():
        origin[gapped] = np.nanmedian(few[:, gapped], axis=0)
    if unseen.any():
        sums, counts = rows.reduce(column_totals, name="column-means")
        if not counts.all():
            raise InputError(
                f"every value of column {counts.argmin()} (counting from 0) is missing; drop it"
            )
        origin[unseen] = (sums / counts)[unseen]
    return origin


def _merge_distinct(most: int, left: Array, right: Array) -> Array:
    return first_distinct(np.vstack([left, right]), most)


def automatic_fuzzifier(sample: Array) -> float:
    """An m of at most 2, well below the one at which every centre ends at the mean.

    That bound is 1 / (1 - 2 e), where e is the largest eigenvalue of the second moments of the
    rows' directions from their mean (Yu, Cheng and Huang, 2004).
    """
    directions = sample - sample.mean(axis=0, dtype=np.float64)
    lengths = np.sqrt(squared_norms(directions))
    if not lengths.any():
        return 2.0
    directions /= np.where(lengths > 0, lengths, 1)[:, None]
    _, (singular_value,), _ = randomized_svd(directions, 1, n_iter=4, random_state=0)
    eigenvalue = singular_value**2 / np.count_nonzero(lengths)
    if eigenvalue >= 0.5:
        return 2.0
    return min(2.0, _one_plus(_FRACTION_OF_BOUND * 2 * eigenvalue / (1 - 2 * eigenvalue)))


def lower_fuzzifier(m: float) -> float:
    """The m to try after `m` has failed.

    >>> lower_fuzzifier(2.0)
    1.4
    """
    return _one_plus(_RETRY_FRACTION * (m - 1))


def center_gaps(centers: Array) -> Array:
    """The squared distances between centres, with infinity for a centre and itself."""
    centered = centers - np.median(centers, axis=0).astype(np.float64)
    gaps = squared_distances(centered, centered)
    np.fill_diagonal(gaps, np.inf)
    return gaps


def count_separate(centers: Array, sample: Array, m: float) -> int:
    """How many centres have not merged with an earlier one. `sample` is centred, as they are.

    A gap is judged against the median radius of the two clusters, not the spread of all the data,
    so tight clusters may lie close together.
    """
    labels, distances = nearest_center(sample, centers)
    radii = np.zeros(len(centers))
    for label in np.unique(labels):
        radii[label] = np.median(distances[labels == label])
    # Very near m = 1, which wide data needs, a smaller gap still gives crisp memberships.
    limit = min(_MERGED_GAP**2, 0.1 * (m - 1))
    merged = center_gaps(centers) <= limit * np.maximum.outer(radii, radii)
    return int(np.count_nonzero(~np.tril(merged).any(axis=1)))


def _one_plus(excess: float) -> float:
    # Three digits can be typed back in, and hide the rounding that a change of units brings.
    return round(1 + float(f"{excess:.3g}"), 15)
