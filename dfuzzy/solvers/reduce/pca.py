"""Principal components of rows in blocks, by one of three routes, and projection onto them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.blocks import Rows, single_threaded_blas
from dfuzzy.kernels.eigen import fix_signs, leading_eigenpairs
from dfuzzy.kernels.kmeans import squared_norms
from dfuzzy.solvers.reduce.moments import block_moments, moments

_LARGEST_SIDE = 2_000  # of a matrix that is summed and decomposed whole
_GRAM_VALUES = 2**25  # the most that the driver holds in order to work on the rows' side
_SPARE_DIRECTIONS = 20
_RANDOMIZED_PASSES = 7
_TILE_VALUES = 2**19
_MIN_TILE_ROWS = 512  # with fewer, adding up the tiles' products costs more than making them

# Each route gives the mean, the axes as columns, the sum of squares along each, and that in all.
_Decomposition = tuple[Array, Array, Array, float]


class PrincipalComponents(NamedTuple):
    """The directions of largest variance. All arrays are float64."""

    mean: Array
    components: Array
    """One unit direction a row, with its largest entry positive."""
    variances: Array
    """The variance along each, divided by n - 1. It is exactly 0 beyond the rank of the data."""
    total_variance: float


def principal_components(rows: Rows, count: int, seed: int) -> PrincipalComponents:
    """Find the `count` leading components, or as many as the rows and columns allow.

    The result is exact, from one pass, for up to 2,000 columns or for a small table of up to
    2,000 rows. Other data takes eight passes from a random start, which `seed` fixes.
    """
    rows = rows.flat()
    n_rows, width = rows.shape
    count = min(count, n_rows, width)
    with single_threaded_blas():
        if n_rows < min(width, _LARGEST_SIDE + 1) and n_rows * width <= _GRAM_VALUES:
            mean, axes, squares, total = _from_gram_matrix(rows, count)
        elif width <= _LARGEST_SIDE:
            mean, axes, squares, total = _from_scatter(rows, count)
        else:
            mean, axes, squares, total = _from_random_subspace(rows, count, seed)
    rounding = np.finfo(np.float64).eps * min(n_rows, width) * squares[0]
    freedom = max(n_rows - 1, 1)
    variances = np.where(squares > rounding, squares, 0.0) / freedom
    return PrincipalComponents(mean, fix_signs(axes).T.copy(), variances, total / freedom)


def project(rows: Rows, mean: Array, components: Array) -> Rows:
    """The coordinates of `rows` along `components`, lazily, as float32 unless they need more."""
    dtype = rows.float_dtype
    return rows.flat().map(
        project_block, mean, components.astype(dtype), row_shape=len(components), dtype=dtype
    )


def project_block(block: Array, mean: Array, axes: Array) -> Array:
    """The coordinates of the centred rows along the rows of `axes`, in the type of `axes`."""
    coordinates = np.empty((len(block), len(axes)), axes.dtype)
    for place, tile in _centred_tiles(block, mean, axes.dtype):
        np.matmul(tile, axes.T, out=coordinates[place])
    return coordinates


def project_with_residuals(
    block: Array, mean: Array, components: Array, unit: float, dtype: DTypeLike
) -> tuple[Array, Array]:
    """The coordinates along unit `components`, and the length of what is left, both in `unit`s."""
    axes, back = (components / unit).astype(dtype), components.astype(dtype)
    coordinates, squares = np.empty((len(block), len(axes)), dtype), np.empty(len(block), dtype)
    for place, tile in _centred_tiles(block, mean, dtype):
        along = np.matmul(tile, axes.T, out=coordinates[place])
        lengths = squared_norms(np.divide(tile, unit, out=tile))
        left = np.subtract(lengths, squared_norms(along), out=squares[place])
        # A difference of squared lengths loses a small residual to rounding.
        if len(small := np.flatnonzero(~(left > lengths / 100))):
            left[small] = squared_norms(tile[small] - along[small] @ back)
    return coordinates, np.sqrt(squares)


def restore(coordinates: Array, mean: Array, axes: Array) -> Array:
    """The rows that have these coordinates along the rows of `axes`, in the type of `axes`."""
    rows: Array = coordinates @ axes
    rows += mean
    return rows


class _Scatter(NamedTuple):
    """The row count, the mean row, and the sum of the centred rows' outer products."""

    n_rows: int
    mean: Array
    matrix: Array


def _from_scatter(rows: Rows, count: int) -> _Decomposition:
    scatter = rows.reduce(_block_scatter, name="covariance", merge=_merge_scatters)
    squares, axes = leading_eigenpairs(scatter.matrix, count)
    return scatter.mean, axes, squares, float(np.trace(scatter.matrix))


def _block_scatter(block: Array) -> _Scatter:
    """The float64 scatter of a table about its own mean."""
    # Any point amid the rows keeps the sums well conditioned, and a median of a few is cheap.
    origin = np.median(block[:: -(-len(block) // 15)], axis=0).astype(np.float64)
    sums, matrix = np.zeros_like(origin), np.zeros((len(origin), len(origin)))
    for _, tile in _centred_tiles(block, origin):
        sums += np.ones(len(tile)) @ tile
        matrix += tile.T @ tile  # NumPy sees the symmetry and calls syrk
    shift = sums / len(block)
    matrix -= np.outer(sums, shift)
    return _Scatter(len(block), origin + shift, matrix)


def _merge_scatters(left: _Scatter, right: _Scatter) -> _Scatter:
    """The scatter of two sets of rows taken together."""
    n_rows = left.n_rows + right.n_rows
    gap = right.mean - left.mean
    matrix = np.outer(gap, gap * (left.n_rows * right.n_rows / n_rows))
    matrix += left.matrix
    matrix += right.matrix
    return _Scatter(n_rows, left.mean + gap * (right.n_rows / n_rows), matrix)


def _from_gram_matrix(rows: Rows, count: int) -> _Decomposition:
    table = rows.collect("load-rows")
    mean = block_moments(table).mean
    step = max(_MIN_TILE_ROWS, _TILE_VALUES // len(table))
    strips = [slice(start, start + step) for start in range(0, rows.width, step)]
    gram = np.zeros((len(table), len(table)))
    for strip in strips:
        centred = table[:, strip] - mean[strip]
        gram += centred @ centred.T
    squares, weights = leading_eigenpairs(gram, count)
    axes = np.concatenate([(table[:, strip] - mean[strip]).T @ weights for strip in strips])
    # Unlike dividing by their lengths, QR also gives unit axes beyond the rank of the data.
    return mean, np.linalg.qr(axes).Q, squares, float(np.trace(gram))


def _from_random_subspace(rows: Rows, count: int, seed: int) -> _Decomposition:
    rows = rows.cache()
    _, mean, variance = moments(rows)
    size = min(count + _SPARE_DIRECTIONS, *rows.shape)
    product = np.random.default_rng(seed).standard_normal((rows.width, size))
    for done in range(_RANDOMIZED_PASSES):
        progress.advance(done, _RANDOMIZED_PASSES, "randomized passes")
        basis = np.linalg.qr(product).Q
        product = rows.reduce(_scatter_times, mean, basis, name="covariance-product")
    squares, rotation = leading_eigenpairs(basis.T @ product, count)
    return mean, basis @ rotation, squares, float(variance.sum()) * len(rows)


def _scatter_times(block: Array, mean: Array, basis: Array) -> Array:
    """The scatter about `mean` times the columns of `basis`, without forming the scatter."""
    product = np.zeros(basis.shape)
    for _, tile in _centred_tiles(block, mean):
        product += tile.T @ (tile @ basis)
    return product


def _centred_tiles(
    block: Array, mean: Array, dtype: DTypeLike = np.float64
) -> Iterator[tuple[slice, Array]]:
    """Runs of rows less `mean`, cast down only afterwards. Each overwrites the one before."""
    step = max(_MIN_TILE_ROWS, _TILE_VALUES // block.shape[1])
    buffer = np.empty((min(step, len(block)), block.shape[1]), dtype)
    for start in range(0, len(block), step):
        place = slice(start, start + step)
        yield place, np.subtract(block[place], mean, out=buffer[: len(block[place])])
