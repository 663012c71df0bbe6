"""The numbers that kernels see: their types, tiles and checks, NaN for a gap, and unit rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from dfuzzy._types import Array
from dfuzzy.errors import InputError, MissingValueError

_TILE_VALUES = 2**17  # a tile stays in the second-level cache
_PRODUCT_ROWS = 64  # with fewer, a matrix product is slow


def tiles(n_rows: int, width: int, fewest: int = _PRODUCT_ROWS) -> Iterator[slice]:
    """Runs of rows that stay in the cache when each has `width` values, or else of `fewest`."""
    step = max(fewest, _TILE_VALUES // width)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def block_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """The narrowest of uint8, float32 and float64 that holds values of `dtype`."""
    if np.can_cast(dtype, np.uint8):
        return np.dtype(np.uint8)
    return float_dtype(dtype)


def float_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """The type in which distances between values of `dtype` are computed."""
    return np.dtype(np.float32 if np.can_cast(dtype, np.float32) else np.float64)


def checked_block(
    block: Any, first_row: int, dtype: np.dtype[Any], allow_nan: bool = False
) -> Array:
    """`block` as a dense, contiguous array of `dtype`, or a refusal that gives the position."""
    if np.ma.is_masked(block):
        raise InputError("the data has masked values; fill them or drop their rows first")
    if hasattr(block, "todense"):
        block = block.astype(dtype).todense()
    try:
        values = np.ascontiguousarray(block, dtype=dtype)
    except ValueError as error:
        raise InputError(f"the data holds text, not numbers: {error}") from None
    if dtype.kind != "f" or np.isfinite(values).all():
        return values
    flat = values.reshape(len(values), -1)
    refused = np.isinf(flat) if allow_nan else ~np.isfinite(flat)
    if not refused.any():
        return values
    row, column = np.unravel_index(refused.argmax(), flat.shape)
    place = f"at row {first_row + row}, column {column} (counting from 0)"
    if np.isinf(flat[row, column]):
        raise InputError(f"the data holds infinity {place}")
    raise MissingValueError(
        f"the data holds a missing value (NaN) {place}; fill it with dfuzzy.features.MeanImputer, "
        "or use FuzzyCMeans, which takes missing values"
    )


def filled(block: Array, values: Array) -> Array:
    """The table with each NaN replaced by its column's entry in `values`."""
    absent = np.isnan(block)
    return np.where(absent, values.astype(block.dtype), block) if absent.any() else block


def column_totals(block: Array) -> tuple[Array, Array]:
    """The float64 sum and the number of the values that each column has."""
    present = ~np.isnan(block)
    return block.sum(axis=0, dtype=np.float64, where=present), present.sum(axis=0)


def directions(rows: Array) -> Array:
    """Each row at length 1, along the last axis. Zeros stay zeros.

    Between such rows, squared distance is twice the cosine distance.
    A row with missing values gets the length that its other values would have among a full set.

    >>> directions(np.array([[3.0, 4.0], [0.0, 0.0]]))
    array([[0.6, 0.8],
           [0. , 0. ]])
    """
    known, scale = rows, 1.0
    if (absent := np.isnan(rows)).any():
        known = np.where(absent, 0, rows)
        scale = rows.shape[-1] / np.maximum(np.count_nonzero(~absent, axis=-1), 1)
    lengths = np.sqrt(np.einsum("...j,...j->...", known, known, dtype=np.float64) * scale)
    units = np.empty(rows.shape, float_dtype(rows.dtype))
    np.divide(rows, np.where(lengths > 0, lengths, 1)[..., None], out=units, casting="same_kind")
    return units


def has_gaps(block: Array) -> bool:
    """Whether any value is NaN."""
    return block.dtype.kind == "f" and bool(np.isnan(block.min(initial=0)))
