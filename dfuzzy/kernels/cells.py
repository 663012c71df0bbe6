"""Sort a table into cells, for the search of `dfuzzy.kernels.search`."""

import math

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels.kmeans import ROWS_PER_CENTER, draw_rows, lloyd
from dfuzzy.kernels.search import CellIndex

_LLOYD_ROUNDS = 6


def one_cell(table: Array) -> CellIndex:
    """An index whose search is exact. It refers to `table`, and makes no copy."""
    center = table.mean(axis=0, dtype=np.float64, keepdims=True).astype(table.dtype)
    order = np.arange(len(table), dtype=np.int32)
    return CellIndex(table, order, center, np.array([0, len(table)]))


def train_cells(table: Array, seed: int) -> Array:
    """The centres of about as many cells as each has rows."""
    count = math.isqrt(len(table))
    sample = draw_rows(table, ROWS_PER_CENTER * count, np.random.default_rng(seed))
    # Random seeds follow the density, which evens the cells out; k-means++ spends them on outliers.
    mean = sample.mean(axis=0, dtype=np.float64)
    centered = (sample - mean).astype(sample.dtype)
    centers = lloyd(centered, centered[:count], _LLOYD_ROUNDS).centers
    # With near cells side by side, a range of rows probes fewer cells, each in a larger product.
    groups = lloyd(centers, centers[: math.isqrt(count)], _LLOYD_ROUNDS).labels
    ordered: Array = centers[np.argsort(groups, kind="stable")] + mean
    return ordered.astype(sample.dtype)


def sort_by_cell(table: Array, centers: Array, homes: list[Array]) -> CellIndex:
    """The index of a table whose ranges of rows have these `home_cells`."""
    cells = np.concatenate(homes).astype(np.uint16)  # NumPy sorts 16 bits in linear time
    sizes = np.bincount(cells, minlength=len(centers))
    starts = np.concatenate([[0], np.cumsum(sizes[sizes > 0])])
    order = np.argsort(cells, kind="stable").astype(np.int32)
    return CellIndex(table.take(order, axis=0), order, centers[sizes > 0], starts)
