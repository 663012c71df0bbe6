"""The arrays of a result. Tasks write those that are lazy, all in one pass."""

from collections.abc import Mapping
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.blocks import Rows, block_bounds
from dfuzzy.blocks.inputs import rows_in
from dfuzzy.kernels.outliers import STRONG_OUTLIER
from dfuzzy.storage.store import StoredArray, create_array, write_values

SURE = 0.9
DOUBTFUL = 0.5

_CHUNK_VALUES = 2**22
_FEW_CHUNKS = 256

DIMENSIONS = {
    "labels": ["sample"],
    "memberships": ["sample", "cluster"],
    "outlier_scores": ["sample"],
    "ids": ["sample"],
    "new_group": ["sample"],
    "levels": ["sample", "level"],
    "level": ["level"],  # the count of each, which xarray takes as the coordinate
}


class Tally(NamedTuple):
    """Sums over the rows of a result, taken as it is written so that it need not be read again."""

    sizes: Any = 0
    confidence: float = 0.0
    """Of the largest memberships."""
    n_sure: int = 0
    n_doubtful: int = 0
    n_strong_outliers: int = 0

    def plus(self, other: "Tally") -> "Tally":
        """The sums over the rows of both."""
        return Tally._make(map(add, self, other))


def write_arrays(group: str, arrays: Mapping[str, Any]) -> Tally:
    """Store NumPy arrays, Dask arrays and `Rows` at these paths in `group`."""
    tallies, lazy = [Tally()], dict[int, dict[str, Rows]]()
    for path, values in arrays.items():
        if isinstance(values, np.ndarray):
            chunk_rows = block_bounds(values.shape)[1]
            write_values(f"{group}/{path}", values, None, DIMENSIONS.get(path), chunk_rows)
            if path in ("memberships", "outlier_scores"):
                rows = Rows.of(values)
                tallies += [_tally(path, values[start:stop]) for start, stop in rows.ranges]
        else:
            lazy.setdefault(len(values), {})[path] = rows_in(values)
    tallies += [_write_together(group, alike) for alike in lazy.values()]
    return reduce(Tally.plus, tallies)


def _write_together(group: str, arrays: Mapping[str, Rows]) -> Tally:
    """Arrays that are made from the same blocks share one read of each."""
    widest = max(arrays.values(), key=lambda rows: rows.width).regular()
    first, *others = (rows.reblock(widest.bounds) for rows in arrays.values())
    fields = np.dtype([(path, rows.dtype, rows.shape[1:]) for path, rows in arrays.items()])
    records = first.map(_records, fields, *others, row_shape=fields.itemsize, dtype=np.uint8)
    # The driver has to publish each file, so very many blocks share them.
    block_rows, n_blocks = widest.bounds[1], len(widest.recipes)
    factor = max(1, min(_CHUNK_VALUES // (block_rows * widest.width), n_blocks // _FEW_CHUNKS))
    chunks = records.reblock((*widest.bounds[:-1:factor], len(widest)))
    stores = {
        path: create_array(
            f"{group}/{path}", rows.shape, rows.dtype, chunks.bounds[1], DIMENSIONS.get(path)
        )
        for path, rows in arrays.items()
    }
    places = chunks.first_rows, fields, stores
    return chunks.reduce(_write_chunk, *places, name="write-zarr", merge=Tally.plus)


def _records(first: Array, fields: np.dtype[Any], *others: Array) -> Array:
    """All values of each row as bytes, which are quicker to join than fields."""
    records = np.empty(len(first), fields)
    for path, block in zip(fields.names or (), (first, *others), strict=True):
        records[path] = block
    return records[:, None].view(np.uint8)


def _write_chunk(
    chunk: Array, first_row: int, fields: np.dtype[Any], stores: Mapping[str, StoredArray]
) -> Tally:
    records, tally = chunk.view(fields)[:, 0], Tally()
    for path, stored in stores.items():
        stored.write(values := np.ascontiguousarray(records[path]), first_row)
        tally = tally.plus(_tally(path, values))
    return tally


def _tally(path: str, block: Array) -> Tally:
    if path == "outlier_scores":
        return Tally(n_strong_outliers=int(np.count_nonzero(block > STRONG_OUTLIER)))
    if path != "memberships":
        return Tally()
    labels = block.argmax(axis=1)
    top = block[np.arange(len(block)), labels]
    n_sure, n_doubtful = map(int, map(np.count_nonzero, (top >= SURE, top < DOUBTFUL)))
    sizes = np.bincount(labels, minlength=block.shape[1])
    return Tally(sizes, float(top.sum(dtype=np.float64)), n_sure, n_doubtful)
