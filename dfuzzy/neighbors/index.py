"""Build and search the index of a table that is small enough for each worker to hold."""

from itertools import pairwise

import numpy as np

from dfuzzy._types import Array
from dfuzzy.blocks import Broadcast, broadcast, even_bounds, fetch, hold, hold_each, run_here
from dfuzzy.kernels.cells import one_cell, sort_by_cell, train_cells
from dfuzzy.kernels.nearest import Nearest, offer_second_neighbors
from dfuzzy.kernels.numbers import float_dtype
from dfuzzy.kernels.search import CellIndex, home_cells, search_cells, sorted_positions

EXACT_ROWS = 20_000

_EXACT_RANGE = 2**11
_CELL_RANGE = 2**14


def build_index(table: Array, *, exact: bool | None = None, seed: int) -> CellIndex:
    """Sort a table into cells for `search_index` and `query`, in this process.

    Parameters
    ----------
    table
        Finite rows in memory. An exact index refers to it and makes no copy.
    exact
        Whether to keep all rows in one cell. By default, up to 20,000 rows.
    seed
        Chooses the rows that the cells are trained on.
    """
    table = np.ascontiguousarray(table, float_dtype(table.dtype))
    if exact or (exact is None and len(table) <= EXACT_ROWS):
        return one_cell(table)
    (centers,) = run_here(train_cells, [table], seed)
    return sort_by_cell(table, centers, run_here(_homes, row_ranges(len(table)), table, centers))


def hold_index(table: Broadcast, n_rows: int, seed: int) -> Broadcast:
    """As `build_index`, for a table that is on the workers. The index stays there."""
    if n_rows <= EXACT_ROWS:
        return hold(one_cell, table, name="index-rows")
    centers = hold(train_cells, table, seed, name="train-cells")
    homes = hold_each(_homes, row_ranges(n_rows), table, centers, name="find-cells")
    return hold(sort_by_cell, table, centers, homes, name="sort-rows")


def search_index(index: CellIndex, n_neighbors: int) -> tuple[Array, Array]:
    """Find the nearest other rows of each row of ``index.table``, which has more than that many.

    Returns
    -------
    distances
        Euclidean and ascending. Of two rows equally far, the lower original number comes first.
    positions
        The neighbours' int32 positions in ``index.table``.
    """
    sent = broadcast(index, "broadcast-index")
    lists = hold_lists(sent, len(index.table), len(index.centers) == 1, n_neighbors)
    return fetch(joined_lists, sent, lists, name="join-neighbors")


def hold_lists(index: Broadcast, n_rows: int, exact: bool, n_neighbors: int) -> list[Broadcast]:
    """The neighbours of each range of an index's rows, left on the workers for `joined_lists`."""
    ranges = row_ranges(n_rows, _EXACT_RANGE if exact else _CELL_RANGE)
    if exact:
        return hold_each(search_range, ranges, index, n_neighbors, name="search-neighbors")
    lists = hold_each(_rough_numbers, ranges, index, n_neighbors, name="search-neighbors")
    graph = hold(_positions, index, lists, name="join-neighbors")
    del lists  # with no input of its own, Dask sends each task to whichever worker is free
    return hold_each(_refine_range, ranges, index, graph, name="refine-neighbors")


def row_ranges(n_rows: int, most: int = _CELL_RANGE) -> list[tuple[int, int]]:
    """Runs of a table's rows, one for each task."""
    return list(pairwise(even_bounds(n_rows, most)))


def joined_lists(index: CellIndex, lists: list[Nearest]) -> tuple[Array, Array]:
    """What `search_index` returns, from the lists of all ranges."""
    squares = np.concatenate([nearest.squares for nearest in lists])
    return np.sqrt(squares, out=squares), _positions(index, [own.numbers for own in lists])


def search_range(bounds: tuple[int, int], index: CellIndex, n_neighbors: int) -> Nearest:
    """The neighbours of a range of the index's own rows, by their original numbers."""
    part = slice(*bounds)
    nearest = Nearest.empty(index.order[part], n_neighbors, index.table.dtype)
    return search_cells(index.table[part], nearest, index)


def _rough_numbers(bounds: tuple[int, int], index: CellIndex, n_neighbors: int) -> Array:
    """Refining measures them again, so their distances need not travel."""
    return search_range(bounds, index, n_neighbors).numbers


def _refine_range(bounds: tuple[int, int], index: CellIndex, graph: Array) -> Nearest:
    """A range's lists from its neighbours in `graph`, and from theirs."""
    nearest = Nearest.empty(index.order[slice(*bounds)], graph.shape[1], index.table.dtype)
    offer_second_neighbors(index.table, index.order, graph, index.starts, bounds[0], *nearest[:2])
    return nearest


def _homes(bounds: tuple[int, int], table: Array, centers: Array) -> Array:
    return home_cells(table[slice(*bounds)], centers)


def _positions(index: CellIndex, lists: list[Array]) -> Array:
    positions = sorted_positions(index)
    return np.concatenate([positions.take(numbers) for numbers in lists])
