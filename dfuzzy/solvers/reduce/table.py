"""The reduced table that graph steps share: distinct rows, centred, narrow and near unit size.

A few extreme rows, such as those with a fill value, are kept from drowning all the others.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.blocks import (
    Broadcast,
    Rows,
    block_bounds,
    fetch,
    hold,
    kept,
    single_threaded_blas,
    staged,
)
from dfuzzy.errors import InputError
from dfuzzy.kernels.eigen import fix_signs, leading_eigenpairs
from dfuzzy.kernels.kmeans import group_means, squared_distances, squared_norms
from dfuzzy.kernels.numbers import float_dtype, tiles
from dfuzzy.solvers import constants
from dfuzzy.solvers.reduce.distinct import distinct_hashes, distinct_rows, row_hashes
from dfuzzy.solvers.reduce.moments import moments
from dfuzzy.solvers.reduce.pca import (
    PrincipalComponents,
    principal_components,
    project,
    project_with_residuals,
)

_CACHED_ROWS = 100_000
_MEDIAN_ROWS = 51
_LINEAR_REACH = 1e6
_SAFE_SPREADS = (1e-140, 1e140)
_WIDER = 4  # a faint direction may lead once the changeable ones are shrunk
_EVEN_CHANGE = 3


class Reduction(NamedTuple):
    """The map from a row to its place in the reduced table."""

    mean: Array
    components: Array | None
    """Principal directions, or None if the rows were narrow enough."""
    unit: float
    """A power of two near the rows' spread. Dividing by it is exact, and prevents overflow."""
    gains: Array | None = None
    """If the table is whitened, each component's factor. Rows are then scaled to one length."""
    metric: Array | None = None
    """A matrix that the rows are multiplied by at the end; see `cluster_metric`."""
    least_contrast: float = 0.0
    """The features of an image that shows nothing, as pure noise, have less; see `_contrasts`."""
    noise: Array | None = None
    """A network's features of some images of noise."""

    @property
    def width(self) -> int:
        """The number of columns that it gives."""
        return len(self.mean if self.components is None else self.components)

    def apply(self, rows: Rows) -> Rows:
        """Reduce `rows` lazily."""
        if self.gains is not None or self.metric is not None:
            return self.table_rows(rows)
        if self.components is not None:
            return project(rows, self.mean, self.components / self.unit)
        return rows.flat().map(_standardize, self.mean, self.unit, dtype=rows.float_dtype)

    def table_rows(self, rows: Rows) -> Rows:
        """As `apply`, with extreme values brought in as they are in the table."""
        return rows.flat().map(_reduced, self, row_shape=self.width, dtype=rows.float_dtype)

    def with_residuals(self, rows: Rows) -> Rows:
        """As `table_rows`, and as one more column the length of what is left out."""
        width = 1 + (rows.width if self.components is None else len(self.components))
        return rows.flat().map(_reduce_joined, self, row_shape=width, dtype=rows.float_dtype)

    def measure(self, rows: Rows, count: int, kernel: Callable[..., Array], *args: Any) -> Rows:
        """`measure_reduced`, for rows that have yet to be reduced."""
        return measure_reduced(self.with_residuals(rows), count, kernel, *args)


def measure_reduced(reduced: Rows, count: int, kernel: Callable[..., Array], *args: Any) -> Rows:
    """Measure rows `with_residuals` by `kernel`, and add those to its distances."""
    # A search pays for each cell that it visits, so it gets as many rows at once as now fit.
    gathered = reduced.reblock(block_bounds((len(reduced), max(reduced.width, count + 1))))
    return gathered.map(_measure, kernel, *args, row_shape=count + 1)


class Hints(NamedTuple):
    """What a reduction can be told about the features that it is fitted to."""

    whiten: float | None = None
    """The exponent of a partial whitening. With one, cut rows are scaled to one length too."""
    noise: Array | None = None
    """A network's features of some images of noise."""
    changes: Array | None = None
    """What some rows undergo though their samples stay alike. They decide the whitening."""


class ReducedTable(NamedTuple):
    """The distinct rows of some data, reduced."""

    reduction: Reduction
    table: Broadcast
    """It is on the workers."""
    places: Array
    """The row of `table` that stands for each row of the data."""
    residuals: Array
    """For each row of the data, the length of what the reduction leaves out."""


def training_numbers(n_rows: int, seed: int) -> Array:
    """The rows to learn a reduction from: all, if they are few enough to be kept for their turn."""
    if n_rows <= _CACHED_ROWS:
        return np.arange(n_rows)
    rng = np.random.default_rng(seed)
    return np.sort(rng.choice(n_rows, constants.TRAINING_ROWS, replace=False, shuffle=False))


def training_rows(rows: Rows, seed: int) -> Rows:
    """The rows of `training_numbers`."""
    return rows.subset(training_numbers(len(rows), seed))


@staged("reduced-rows")
def reduced_table(
    rows: Rows,
    n_components: int,
    seed: int,
    training: Rows | None = None,
    hints: Hints | None = None,
) -> ReducedTable:
    """Reduce `rows`, which may be costly to make, and put the distinct ones in one table.

    Where rows are a map of others, `training` can be that map of their `training_rows`.
    """
    rng = np.random.default_rng(seed)
    with progress.stage("reading" if rows.lineage.is_source else "features"):
        sample = (training or training_rows(rows, seed)).cache("describe-rows")
        firsts = distinct_rows(sample)[0]
        distinct = sample.subset(
            np.sort(rng.permutation(firsts)[: constants.TRAINING_ROWS])
        ).cache()
    with progress.stage("reducing"):
        reduction = fit_reduction(_without_extreme_rows(distinct.flat()), n_components, seed, hints)
        whole = sample if len(sample) == len(rows) else rows
        del sample, distinct
        found = hold(_distinct, whole.map(_reduce_and_hash, reduction), name="reduce-rows")
        places, residuals = fetch(_rest, found, name="reduce-rows-places")
    return ReducedTable(reduction, hold(_first, found, name="reduced-table"), places, residuals)


def with_rows(table: Broadcast, places: Array, rows: Array) -> tuple[Broadcast, Array]:
    """A `ReducedTable`'s table and places, with more reduced `rows` after its own."""
    found = hold(_appended, table, rows, name="join-rows")
    (twins,) = fetch(_rest, found, name="join-rows-places")
    return hold(_first, found, name="reduced-table"), np.append(places, twins)


def _appended(table: Array, rows: Array) -> tuple[Array, Array]:
    hashes = np.append(row_hashes(table), row_hashes(rows))
    firsts, places = distinct_hashes(hashes)
    added = rows[firsts[len(table) :] - len(table)]
    return np.vstack([table, added]), places[len(table) :].astype(np.int32)


def _distinct(parts: list[tuple[Array, Array, Array]]) -> tuple[Array, Array, Array]:
    blocks, residuals, hashes = zip(*parts, strict=True)
    firsts, places = distinct_hashes(np.concatenate(hashes))
    # Rows can differ only in what the reduction leaves out.
    kept, twins = distinct_hashes(np.concatenate(list(map(row_hashes, blocks)))[firsts])
    kept, start = firsts[kept], 0
    table = np.empty((len(kept), blocks[0].shape[1]), blocks[0].dtype)
    for block in blocks:  # as a worker has no room for a third copy
        own = slice(*np.searchsorted(kept, [start, start + len(block)]))
        table[own], start = block[kept[own] - start], start + len(block)
    return table, twins[places].astype(np.int32), np.concatenate(residuals)


def _first(values: tuple[Array, ...]) -> Array:
    return values[0]


def _rest(values: tuple[Array, ...]) -> tuple[Array, ...]:
    return values[1:]


def _without_extreme_rows(rows: Rows) -> Rows:
    some = rows.subset(np.arange(0, len(rows), -(-len(rows) // _MEDIAN_ROWS))).collect("sample")
    origin = np.median(some, axis=0).astype(rows.float_dtype)
    return rows.subset(
        inlier_rows(np.concatenate(rows.each(reaches, origin, name="find-extreme-rows")))
    )


def _reduce_and_hash(block: Array, reduction: Reduction) -> Any:
    # A product may round two equal rows differently, so they are compared before it.
    return *_reduce(block.reshape(len(block), -1), reduction), row_hashes(block)


def _reduce(block: Array, reduction: Reduction) -> tuple[Array, Array]:
    """The reduced rows, and the length of what each loses."""
    (mean, components, unit, gains, metric, least, noise) = reduction
    dtype = float_dtype(block.dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        if components is None:
            reduced, residuals = _standardize(block, mean, unit), np.zeros(len(block), dtype)
        else:
            reduced, residuals = project_with_residuals(block, mean, components, unit, dtype)
    if gains is not None:
        reduced *= gains.astype(dtype)
        lengths = np.sqrt(squared_norms(reduced))[:, None]
        reduced *= constants.WHITENED_LENGTH / np.maximum(lengths, np.finfo(dtype).tiny)
    if least:
        # Images of noise are each other's close neighbours, so no distance would show them.
        lacking = np.minimum(4 * (1 - _contrasts(block, noise) / least), 1)
        residuals = np.maximum(residuals, lacking.astype(dtype))
    residuals = np.nan_to_num(residuals, nan=np.inf)
    reduced, residuals = compress_far_values(reduced), compress_far_values(residuals)
    return reduced if metric is None else in_metric(reduced, metric), residuals


def _contrasts(block: Array, noise: Array | None) -> Array:
    """How far each row is from the nearest `noise`, or else from a row of equal values."""
    if noise is None:
        squares = squared_norms(block) - np.einsum("ij->i", block) ** 2 / block.shape[1]
    else:
        squares = squared_distances(block, noise.astype(block.dtype)).min(axis=1)
    contrasts: Array = np.sqrt(np.maximum(squares, 0))
    return contrasts


def _reduced(block: Array, reduction: Reduction) -> Array:
    return _reduce(block, reduction)[0]


def _reduce_joined(block: Array, reduction: Reduction) -> Array:
    return np.column_stack(_reduce(block, reduction))


def _measure(joined: Array, kernel: Callable[..., Array], *args: Any) -> Array:
    measured = kernel(np.ascontiguousarray(joined[:, :-1]), *args)
    measured[:, -1] = np.hypot(measured[:, -1], joined[:, -1])
    return measured


def reduced_rows(rows: Rows, n_components: int, seed: int) -> tuple[Reduction, Rows]:
    """A reduction of `rows`, and all of them reduced and kept for many passes."""
    with progress.stage("reducing"):
        reduction = fit_reduction(rows, n_components, seed)
        return reduction, kept(reduction.apply(rows), "mapped-rows")


def fit_reduction(
    rows: Rows, n_components: int, seed: int, hints: Hints | None = None
) -> Reduction:
    """Learn, in one pass, how to centre `rows` and cut them to at most `n_components` columns."""
    whiten, noise, changes = hints or Hints()
    if rows.width <= n_components:
        _, mean, variances = moments(rows.flat())
        return Reduction(mean, None, _power_of_two(float(variances.sum())))
    found = principal_components(rows, n_components * (1 if changes is None else _WIDER), seed)
    rank = int(np.clip(np.count_nonzero(found.variances), 1, n_components))
    reduction = Reduction(found.mean, found.components[:rank], _power_of_two(found.total_variance))
    if whiten or noise is not None:  # only gradient features have an exponent above 0
        contrasts = np.concatenate(rows.flat().each(_contrasts, noise, name="find-contrasts"))
        least = 2 / 3 * float(np.quantile(contrasts, 0.25))
        reduction = reduction._replace(least_contrast=least, noise=noise)
    if whiten is None or rank < n_components:
        return reduction
    if changes is not None:
        with single_threaded_blas():
            components, gains = _steadied(found, changes, n_components)
        return reduction._replace(components=components, gains=gains)
    fractions = found.variances / found.variances[0]
    return reduction._replace(gains=(fractions + constants.FAINT_VARIANCE) ** (-whiten / 2))


def _steadied(found: PrincipalComponents, changes: Array, count: int) -> tuple[Array, Array]:
    """`count` components and their gains, once the directions of these `changes` are shrunk."""
    components, variances = (
        part[found.variances > 0] for part in (found.components, found.variances)
    )
    moves = (changes - changes.mean(axis=0)) @ components.T
    squares, axes = np.linalg.eigh(moves.T @ moves)
    # Whitening the few changes in full would raise the directions that they happen to miss.
    axes /= np.sqrt(1 + squares / (_EVEN_CHANGE * squares.mean() or 1))
    leading = leading_eigenpairs(axes.T * variances @ axes, count)[1]
    # But for a rotation, any linear map is unit directions with a gain each.
    directions, gains, _ = np.linalg.svd(axes @ leading, full_matrices=False)
    return fix_signs(components.T @ directions).T.copy(), gains


def cluster_metric(table: Array, labels: Array) -> Array:
    """A matrix that shrinks the directions in which these clusters are long, and stretches none.

    Such a direction, as overall size often is, says little about which cluster a row is in.
    """
    offsets = table - group_means(table, labels, int(labels.max()) + 1)[0][labels]
    lengths = np.linalg.norm(offsets, axis=1)
    offsets = offsets[lengths <= constants.FENCE * np.quantile(lengths, 0.75)].astype(np.float64)
    variances, axes = np.linalg.eigh(offsets.T @ offsets)
    excess = np.maximum(variances / (variances.mean() or 1), 1)
    metric: Array = axes / np.sqrt(excess) @ axes.T
    return metric


def in_metric(table: Array, metric: Array) -> Array:
    """Reduced rows in a `cluster_metric`."""
    moved: Array = table @ metric.astype(table.dtype)
    return moved


def without_far_rows(sample: Array) -> Array:
    """A few far rows would stretch the covariance of all, or take a class of their own."""
    distances = np.linalg.norm(sample - np.median(sample, axis=0), axis=1)
    bulk, most = np.quantile(distances, [0.5, 1 - constants.FAR_FRACTION])
    near: Array = sample[distances <= max(constants.FENCE * bulk, most)]
    return near


def _power_of_two(variance: float) -> float:
    return math.ldexp(1.0, math.frexp(math.sqrt(variance))[1])


def _standardize(block: Array, mean: Array, unit: float) -> Array:
    scaled: Array = ((block - mean) / unit).astype(float_dtype(block.dtype), copy=False)
    return scaled


def reaches(block: Array, origin: Array) -> Array:
    """Each row's largest difference from `origin`. Unlike a sum of squares, it cannot overflow."""
    runs = tiles(len(block), block.shape[1], fewest=1)
    with np.errstate(over="ignore"):
        return np.concatenate([np.abs(block[run] - origin).max(axis=1) for run in runs])


def inlier_rows(distances: Array) -> Array:
    """The numbers of the rows that are not extreme, given their `reaches` from a typical row."""
    typical = float(np.median(distances[distances > 0])) if distances.any() else 1.0
    if not _SAFE_SPREADS[0] < typical < _SAFE_SPREADS[1]:
        raise InputError(
            f"the rows differ by about {typical:.0e}, which cannot be squared; rescale"
        )
    inliers = np.flatnonzero(distances / constants.EXTREME_DISTANCE <= typical)
    are_few = len(inliers) >= (1 - constants.NEGLIGIBLE_FRACTION) * len(distances)
    return inliers if are_few else np.arange(len(distances))


def compress_far_values(block: Array) -> Array:
    """Bring in values beyond a million units by their logarithm, which keeps their order."""
    if np.abs(block).max(initial=0) <= _LINEAR_REACH:
        return block
    if np.isnan(block).any():
        raise InputError(
            f"some values are too large to work with in {block.dtype}; look for fill values"
        )
    sizes = np.minimum(np.abs(block), np.finfo(block.dtype).max)
    far = _LINEAR_REACH * (1 + np.log(np.maximum(sizes / _LINEAR_REACH, 1)))
    compressed: Array = np.where(sizes > _LINEAR_REACH, np.copysign(far, block), block)
    return compressed
