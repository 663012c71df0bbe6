"""Turn whatever a user passes as ``X``, `Samples` among it, into checked `Rows`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy.sparse
from dask.base import is_dask_collection

from dfuzzy._hooks import display
from dfuzzy._types import Array
from dfuzzy.blocks.coding import Coder
from dfuzzy.blocks.fusing import chunk_recipes
from dfuzzy.blocks.rows import Rows, block_bounds
from dfuzzy.blocks.tasks import unique_name
from dfuzzy.errors import InputError
from dfuzzy.kernels.numbers import block_dtype, checked_block

if TYPE_CHECKING:
    import dask.array as da

_CHUNK_BYTES = 2**28
_DRAFT = "dfuzzy_draft"


class Placement(NamedTuple):
    """Where in a table the samples were found, counting its columns from 0."""

    width: int
    columns: tuple[int, ...]
    id_column: int | None
    id_name: str | None = None
    """The title of the column of ids, if the table has a header."""
    raw_columns: tuple[int, ...] = ()
    """Where each column of `Samples.raw` came from. A column of lists gives many."""
    date_forms: tuple[tuple[int, str], ...] = ()
    """The columns of dates, each with how they are written."""


class RawTable(NamedTuple):
    """Every column of a table, with its words and dates coded as numbers by `blocks.coding`."""

    data: Any
    """Anything that `as_rows` takes."""
    names: tuple[str, ...] | None
    kinds: tuple[str, ...]
    """Each is "number", "text" (words), "prose" (sentences), "category" (of numbers), "date",
    "vector" or "identifier"."""
    coders: dict[str, Coder] | None = None
    """By title, how the columns were coded that are more than plain numbers."""
    words: Any = None
    """If any column has words, an array of objects in the shape of `data` with those as strings."""

    def changed(self, change: Callable[[Any], Any]) -> RawTable:
        """The table after a `change`, such as a choice of rows, to its arrays."""
        words = None if self.words is None else change(self.words)
        return self._replace(data=change(self.data), words=words)


@dataclass(frozen=True, eq=False)
class Samples:
    """Lazy samples with their names. Every estimator accepts one in place of an array.

    Attributes
    ----------
    data
        A Dask array with one sample a row. Three or four axes mean images. Of a table it has the
        columns of numbers, which may be none.
    ids
        A name for each row, if the input has names.
    feature_names
        A name for each column, if the input has names.
    labels
        The known class of each row, if the input has them. They only ever score a result.
    skipped
        The files that could not be read and were left out.
    notes
        Short phrases on what was left out or decided in reading the input.
    placement
        Which columns of a table were used, so that a later table can be read in the same way.
    decimal
        The decimal mark that text was found to have, for later files that leave it unclear.
    levels
        The values taken as black and white in images of more than 8 bits.
    provenance
        For samples from files, the attributes by which a result can open them again.
    raw
        If a table has more than plain numbers, all its columns, as `TableFeatures` takes them.
    """

    data: da.Array
    ids: Array | None = None
    feature_names: tuple[str, ...] | None = None
    labels: Array | None = None
    skipped: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    placement: Placement | None = None
    decimal: str | None = None
    levels: tuple[float, float] | None = None
    provenance: dict[str, Any] | None = None
    raw: RawTable | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `data`."""
        return tuple(map(int, self.data.shape))

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.data, dtype=dtype)

    def _repr_html_(self) -> str:
        return str(display().samples_html(self))


def as_rows(X: Any, *, allow_nan: bool = False) -> Rows:
    """Cut samples into blocks that depend on their shape alone. Nothing is read yet.

    Blocks are contiguous and of uint8, float32 or float64. A sparse block is made dense by each
    task that uses it. The first pass that meets infinity, or NaN where that is not allowed, raises
    `InputError`.
    """
    X = X.data if isinstance(X, RawTable) else X
    if isinstance(X, Rows):
        return X
    if isinstance(X, Samples) and X.shape[1:] == (0,):
        raise InputError(
            "no column holds numbers; words, texts, dates and lists are taken by "
            "FuzzyGraphClustering and dfuzzy.features.TableFeatures"
        )
    array = as_array(X)
    _check_shape(array.shape)
    _check_dtype(array.dtype)
    dtype = block_dtype(array.dtype)
    raw = as_unchecked_rows(array)
    checked = raw.map(checked_block, raw.first_rows, dtype, allow_nan, dtype=dtype)
    if hasattr(getattr(array, "_meta", array), "todense"):
        return replace(checked, made_by=None, sparse_width=checked.width)
    return replace(checked, resident=raw.resident and dtype == array.dtype, made_by=None)


def as_array(X: Any) -> Array | da.Array:
    """`X` as a NumPy or CSR array if it is in memory, or else as a Dask array of known shape."""
    if isinstance(X, Samples):
        X = X.data
    elif is_anndata(X):
        X = X.to_memory().X if X.isbacked else X.X
    if scipy.sparse.issparse(X):
        compressed: Array = scipy.sparse.csr_array(X)
        return compressed
    if hasattr(X, "dims") and hasattr(X, "variable"):  # xarray, around NumPy or Dask
        X = X.data
    if hasattr(X, "columns") and hasattr(X, "dtypes"):
        return _frame_values(X)
    if hasattr(X, "to_dask_array"):
        X = X.to_dask_array(lengths=True)
    elif "zarr" in sys.modules and isinstance(X, sys.modules["zarr"].Array):
        X = _lazy_stored_array(X)
    if is_dask_collection(X):
        lazy: da.Array = X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X
        if scipy.sparse.issparse(meta := getattr(lazy, "_meta", None)):
            # Not every format can be sliced into other blocks.
            lazy = lazy.map_blocks(scipy.sparse.csr_array, meta=scipy.sparse.csr_array(meta))
        return lazy
    if np.ma.is_masked(X):
        raise InputError("the data has masked values; fill them or drop their rows first")
    try:
        return np.asarray(X)
    except ValueError as error:
        raise InputError(f"the samples do not form an array: {error}") from None


def as_unchecked_rows(array: Array | da.Array) -> Rows:
    """Cut an array of any type into blocks, as it is."""
    shape = tuple(map(int, array.shape))
    bounds = block_bounds(shape)
    if isinstance(array, np.ndarray | scipy.sparse.csr_array):
        return Rows.of(array, bounds)
    if (rows := Rows.behind(array)) is None:
        lazy = _in_whole_rows(array, bounds)
        chunk_bounds = (0, *accumulate(map(int, lazy.chunks[0])))
        recipes, graph = chunk_recipes(lazy)
        rows = Rows(shape, array.dtype, chunk_bounds, recipes, graph, from_memory=False)
    return replace(rows.reblock(bounds).on_workers(), made_by=None, resident=False)


def with_draft(images: da.Array, draft: da.Array) -> da.Array:
    """`images`, which now know a quicker and coarser decoding of themselves."""
    vars(images)[_DRAFT] = images.name, draft
    return images


def draft_of(X: Any) -> Any:
    """The draft of these very images if they have one, or else `X`."""
    images = X.data if isinstance(X, Samples) else X
    name, draft = getattr(images, "__dict__", {}).get(_DRAFT, (None, None))
    return X if draft is None or name != images.name else draft


def rows_in(values: Any) -> Rows:
    """An array of our own as `Rows`: the very ones behind it, if it is lazy."""
    return values if isinstance(values, Rows) else Rows.behind(values) or as_unchecked_rows(values)


def near_blocks(array: da.Array) -> da.Array:
    """`array` in chunks of whole rows that are at most twice as large as its blocks."""
    most = 2 * block_bounds(array.shape)[1]
    if array.numblocks[0] == array.npartitions and max(array.chunks[0]) <= most:
        return array
    return as_unchecked_rows(array).to_dask("read-samples")


def _in_whole_rows(array: da.Array, bounds: tuple[int, ...]) -> da.Array:
    """`array` in chunks of whole rows, from which a task can take the rows of its blocks."""
    heights = array.chunks[0]
    is_tall = max(heights) * array.nbytes > _CHUNK_BYTES * array.shape[0]
    is_split = array.numblocks[0] < array.npartitions
    if type(getattr(array, "_meta", None)) is not np.ndarray or (is_tall and is_split):
        heights = tuple(stop - start for start, stop in pairwise(bounds))
    cut: da.Array = array.rechunk((heights, *array.shape[1:]), method="tasks")
    return cut


def _lazy_stored_array(stored: Any) -> da.Array:
    """Wrap a Zarr array in tasks that each read whole stored chunks, about a block's worth."""
    import dask.array as da

    step = stored.chunks[0] if stored.ndim else 1
    wanted = block_bounds(stored.shape)[1] if stored.ndim else 1
    chunks = (max(1, wanted // step) * step, *stored.shape[1:])[: stored.ndim]
    # A name made from the address would let a cluster serve old values after a rewrite.
    lazy: da.Array = da.from_array(
        stored, chunks=chunks, name=unique_name("read-zarr"), inline_array=True, asarray=True
    )
    return lazy


def as_weights(sample_weight: Any, n_rows: int) -> Array:
    """One float64 weight a row, in memory. None is negative, and some are above zero."""
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold numbers: {error}") from None
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight must have shape ({n_rows},); got {weights.shape}")
    if (wrong := ~np.isfinite(weights) | (weights < 0)).any():
        row = wrong.argmax()
        raise InputError(
            f"sample_weight must be finite and 0 or more; row {row} has {weights[row]}"
        )
    if not weights.any():
        raise InputError("every sample_weight is zero")
    return weights


def column_names(X: Any) -> Array | None:
    """The names of the columns of `X`, if they all have one."""
    names = X.var_names if is_anndata(X) else getattr(X, "columns", None)
    if isinstance(X, Samples | RawTable):
        names = X.feature_names if isinstance(X, Samples) else X.names
    if names is None or not all(isinstance(name, str) for name in names):
        return None
    return np.asarray(list(names), dtype=object)


def row_names(X: Any) -> Array | None:
    """The ids of `Samples`, or the index of a pandas frame unless that only counts the rows."""
    if isinstance(X, Samples):
        return None if X.ids is None else np.array(X.ids)
    X = X.obs if is_anndata(X) else X
    pandas = sys.modules.get("pandas")
    if not (pandas and isinstance(X, pandas.DataFrame)) or X.index.equals(
        pandas.RangeIndex(len(X))
    ):
        return None
    is_whole = X.index.dtype.kind in "iu" and not X.index.hasnans
    return np.array(X.index) if is_whole else np.array([*map(str, X.index)], "T")


def is_anndata(X: Any) -> bool:
    """Whether `X` is an AnnData object, which is told without importing that package."""
    return hasattr(X, "obs_names") and hasattr(X, "X")


def _frame_values(frame: Any) -> Array | da.Array:
    for name, dtype in frame.dtypes.items():
        if dtype.kind not in "buif" and dtype != np.dtype(object):
            raise InputError(f"column {name!r} holds {dtype} values, not numbers")
    plain = [getattr(dtype, "numpy_dtype", dtype) for dtype in frame.dtypes]
    common = np.result_type(np.float32, *plain)
    if common.kind == "O":
        common = np.dtype(np.float64)
    try:
        numbers = frame.where(frame.notnull(), np.nan).astype(common)
    except ValueError as error:
        raise InputError(f"the data holds text, not numbers: {error}") from None
    lazy = is_dask_collection(numbers)
    values: Array | da.Array = numbers.to_dask_array(lengths=True) if lazy else numbers.to_numpy()
    return values


def _check_shape(shape: tuple[Any, ...]) -> None:
    if not 2 <= len(shape) <= 4:
        advice = ". Reshape your data with X.reshape(-1, 1) if it is one column"
        raise InputError(
            "expected a table (2 axes) or images (3 or 4 axes) with one sample a row; "
            f"got shape {shape}{advice if len(shape) == 1 else ''}"
        )
    if 0 in shape:
        what = "sample(s)" if shape[0] == 0 else "feature(s)"
        raise InputError(f"the data has 0 {what} (shape={shape}) while a minimum of 1 is required.")


def _check_dtype(dtype: np.dtype[Any]) -> None:
    if dtype.kind == "c":
        raise InputError("Complex data not supported; pass its real part or its magnitude")
    if dtype.kind not in "buifO":
        contents = "text" if dtype.kind in "SUT" else f"{dtype} values"
        raise InputError(f"the data holds {contents}, not numbers")
