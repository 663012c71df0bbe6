"""Data frames of pandas and Dask, and Parquet files and folders, read by row group."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import filterfalse, groupby, pairwise
from typing import Any, Self
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet
from dask.base import is_dask_collection
from dask.delayed import delayed

from dfuzzy._names import item_names, list_name
from dfuzzy.blocks import block_bounds
from dfuzzy.blocks.cells import are_levels, find_decimal, holds_numbers, stray_word, to_numbers
from dfuzzy.blocks.coding import Coder, are_padded, as_text
from dfuzzy.errors import InputError
from dfuzzy.io.options import listing
from dfuzzy.io.source import Source, natural_order
from dfuzzy.io.tables.table import TOP_ROWS, Batch, Table, check_width, column_title
from dfuzzy.progress import logger
from dfuzzy.storage import urls

_BOOLEANS = {"True": "1", "False": "0"}  # beside a null they are objects, and in Dask text
_CHUNK_CELLS = 2**22
_GROUP_CELLS = 2**30
_PART_BATCHES = 4
_MOST_PARTS = 16  # a row group is decoded from its start, so each part repeats some work
_BUFFER_BYTES = 2**16  # without a buffer, each column of a row group is read whole
_MARKER = re.compile(r"(^|/)[._]")  # such as _SUCCESS
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def open_frame(frame: Any) -> Table:
    """A pandas or Dask frame as a table, whose last column is the index unless that only counts."""
    name, is_lazy = "the data frame", is_dask_collection(frame)
    top = frame.head(TOP_ROWS, compute=False).compute() if is_lazy else frame.head(TOP_ROWS)
    known = top.index if is_lazy else frame.index
    has_index = known.name is not None or not known.equals(pd.RangeIndex(len(known)))
    columns = _Columns.of(_with_index(top) if has_index else top, name)
    if is_lazy:
        wrap = delayed(_FrameChunk)
        chunks = [wrap(part, columns, has_index) for part in frame.to_delayed()]
    else:
        ranges = pairwise(block_bounds(frame.shape))
        chunks = [_FrameChunk(frame.iloc[start:stop], columns, has_index) for start, stop in ranges]
    index = len(columns.dtypes) - 1 if has_index else None
    return Table(name, columns.header, columns.dtypes, chunks, index, kinds=columns.kinds)


@dataclass(frozen=True)
class _Columns:
    """Turns the frames of one table into values."""

    name: str
    header: tuple[str, ...] | None
    dtypes: tuple[np.dtype[Any] | None, ...]
    decimal: str
    kinds: dict[int, str]

    @classmethod
    def of(cls, top: Any, name: str) -> Self:
        """Judge the columns from the first rows. Text that spells numbers counts as numbers."""
        check_width(top.shape[1], name)
        dtypes, spelled, kinds = [], [], {}
        for at, dtype in enumerate(top.dtypes):
            found = None
            if dtype.kind in "buif":
                found = np.dtype(getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)))
            elif dtype.kind in "OU" and not isinstance(dtype, pd.CategoricalDtype):
                cells = [(cell or "").strip() for cell in as_text(top.iloc[:, at]).to_pylist()]
                if any(cells) and set(cells) <= {"", *_BOOLEANS}:
                    found = np.dtype(bool)
                elif holds_numbers(cells) and not are_levels(cells):
                    found = np.dtype(float)
                    spelled.append(cells)
                    if are_padded(cells):
                        kinds[at] = "text"
            if found == np.dtype(bool):
                kinds[at] = "category"
            dtypes.append(found)
        is_unnamed = list(top.columns) == list(range(top.shape[1]))
        header = None if is_unnamed else tuple(str(title).strip() for title in top.columns)
        decimal = find_decimal(spelled, "", name, None) or "."
        return cls(name, header, tuple(dtypes), decimal, kinds)

    def batch(self, frame: Any, numbers: Sequence[int], texts: Sequence[int]) -> Batch:
        """The values of `frame`, which has all the table's columns."""
        is_typed = np.array([dtype.kind in "buif" for dtype in frame.dtypes])[list(numbers)]
        positions = np.array(numbers, dtype=int)
        values = np.empty((len(frame), len(numbers)))
        values[:, is_typed] = frame.iloc[:, positions[is_typed]].astype(float)
        for place in np.flatnonzero(~is_typed).tolist():
            if (column := frame.iloc[:, numbers[place]]).dtype.kind == "m":
                values[:, place] = Coder("number").code(column, "")
                continue
            cells = as_text(column)
            for spelled, digit in _BOOLEANS.items():
                cells = pc.if_else(pc.equal(cells, spelled), digit, cells)
            values[:, place], word = to_numbers(cells, self.decimal)
            if word is not None:
                title = column_title(self.header, numbers[place])
                where = f"at index {frame.index[word]}"
                raise stray_word(self.name, where, title, cells[word].as_py())
        return Batch(values, [frame.iloc[:, at] for at in texts])


@dataclass(frozen=True)
class _FrameChunk:
    frame: Any
    columns: _Columns
    has_index: bool

    def batches(self, numbers: Sequence[int], texts: Sequence[int]) -> Iterator[Batch]:
        frame = _with_index(self.frame) if self.has_index else self.frame
        yield self.columns.batch(frame, numbers, texts)


def _with_index(frame: Any) -> Any:
    index = pd.Series(frame.index.to_flat_index(), frame.index, name=frame.index.name or "")
    return pd.concat([frame, index], axis=1)


@dataclass(frozen=True)
class _Part(Source):
    partition: tuple[tuple[str, str | None], ...] = ()
    """The columns that the folders above the file give it, each with its one value."""


def parquet_parts(folder: Source) -> list[Source]:
    """The Parquet files below `folder`, as pandas, Dask, Spark or Hive write them."""
    filesystem, root = urls.locate(folder.url)
    found = {
        name: Source.find(f"{folder.url}/{name}")
        for name in sorted(filterfalse(_MARKER.search, folder.files), key=natural_order)
        if ".parq" in name
        or (filesystem.isfile(path := f"{root}/{name}") and filesystem.size(path))
    }
    # A damaged part is to be refused, and not passed over.
    parts = {n: s for n, s in found.items() if s.head[:4] == b"PAR1" or n.endswith(".parquet")}
    if parts and (others := [name for name in found if name not in parts]):
        logger.warning("left out of %s, as not Parquet: %s", folder.name, listing(others))
    keys = dict.fromkeys(key for name in parts for key in re.findall("([^/=]+)=[^/]*/", name))
    hive = ds.HivePartitioning(pa.schema([(unquote(key), pa.string()) for key in keys]))
    blank = dict.fromkeys(hive.schema.names)
    values = (blank | ds.get_partition_keys(hive.parse(f"/{name}")) for name in parts)
    return [
        _Part(**vars(source), partition=tuple(partition.items()))
        for source, partition in zip(parts.values(), values, strict=True)
    ]


def open_parquet(source: Source) -> Table:
    """The table in a Parquet file. A column of equally long lists of numbers gives many columns."""
    with _opened(source) as file:
        check_width(file.metadata.num_columns, source.name)
        first = next(file.iter_batches(TOP_ROWS), None)
        if first is None:  # Spark and Dask write such parts
            return Table(source.name, None, (), [])
        vectors = {at: n for at, column in enumerate(first.columns) if (n := _vector_width(column))}
        top = _as_frame(first, vectors, 0, source)
        sizes = [file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)]
        indexes = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    if (n_cells := max(sizes) * top.shape[1]) > _GROUP_CELLS:
        raise InputError(
            f"{source.name} has a row group of {n_cells:,} cells, and the limit is "
            f"{_GROUP_CELLS:,}; save it with a smaller row_group_size"
        )
    columns = _Columns.of(top, source.name)
    starts = np.cumsum([0, *sizes]).tolist()
    step = max(_CHUNK_CELLS // top.shape[1], 1)
    runs = [tuple(run) for _, run in groupby(range(len(sizes)), lambda at: starts[at] // step)]
    chunks = []
    for run in runs:
        first_row, end = starts[run[0]], starts[run[-1] + 1]
        part = step * max(_PART_BATCHES, math.ceil((end - first_row) / step / _MOST_PARTS))
        chunks += [
            _RowGroups(source, run, first_row, range(at, end)[:part], step, columns, vectors)
            for at in range(first_row, end, part)
        ]
    index = next((at for at, title in enumerate(top.columns) if title in indexes), None)
    # Partitions follow the file's own columns, and the items of lists come last.
    stored = {title: at for at, title in enumerate(first.schema.names)}
    n_plain = first.num_columns - len(vectors)
    folders = range(n_plain, n_plain + len(_partition(source, first)))
    items = range(folders.stop, top.shape[1])
    kinds = columns.kinds | dict.fromkeys(folders, "text") | dict.fromkeys(items, "vector")
    titles = [list_name(title) if at in items else title for at, title in enumerate(top.columns)]
    order = sorted(range(len(titles)), key=lambda at: stored.get(titles[at], len(stored)))
    header, dtypes = columns.header, columns.dtypes
    return Table(source.name, header, dtypes, chunks, index, kinds=kinds, order=order)


@dataclass(frozen=True)
class _RowGroups:
    source: Source
    groups: tuple[int, ...]
    first_row: int
    rows: range
    """Those to read, counted from the top of the file, as `first_row` of the groups is."""
    batch_rows: int
    columns: _Columns
    vectors: dict[int, int]
    """The columns of lists, each with their length."""

    def batches(self, numbers: Sequence[int], texts: Sequence[int]) -> Iterator[Batch]:
        row = self.first_row
        with _opened(self.source) as file:
            for stored in file.iter_batches(self.batch_rows, self.groups, use_threads=False):
                start, stop = max(row, self.rows.start), min(row + len(stored), self.rows.stop)
                if start < stop:
                    wanted = stored[start - row : stop - row]
                    frame = _as_frame(wanted, self.vectors, start, self.source)
                    yield self.columns.batch(frame, numbers, texts)
                if (row := row + len(stored)) >= self.rows.stop:
                    return


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    with source.open() as file, source.parsing():
        yield pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=_BUFFER_BYTES)


def _vector_width(column: Any) -> int:
    """The length of lists of measurements, or 0. Ragged lists of integers are tags or tokens."""
    if not isinstance(column.type, _LISTS):
        return 0
    lengths, kind = pc.unique(pc.list_value_length(column).drop_null()), column.type.value_type
    is_measured = pa.types.is_floating(kind) or (pa.types.is_integer(kind) and len(lengths) == 1)
    return max(lengths.to_pylist(), default=0) if is_measured else 0


def _partition(source: Source, stored: Any) -> dict[str, str | None]:
    """The columns that the folders add to the `stored` ones."""
    given = source.partition if isinstance(source, _Part) else ()
    return {title: value for title, value in given if title not in stored.schema.names}


def _as_frame(stored: Any, vectors: dict[int, int], first_row: int, source: Source) -> Any:
    name = source.name
    plain = stored.select([at for at in range(stored.num_columns) if at not in vectors])
    for title, value in _partition(source, stored).items():
        plain = plain.append_column(title, pa.repeat(pa.scalar(value, pa.string()), len(plain)))
    frames = [plain.to_pandas(ignore_metadata=True, use_threads=False)]
    for at, column in enumerate(plain.columns):
        if column.null_count and pa.types.is_integer(column.type):  # as floats, long ids change
            frames[0].isetitem(at, pd.arrays.ArrowExtensionArray(column))
    for at, width in vectors.items():
        title, lists = stored.schema.names[at], stored[at].drop_null()
        if set(pc.unique(pc.list_value_length(lists)).to_pylist()) - {width}:
            raise InputError(f"the lists in column {title!r} of {name} differ in length")
        check_width(width, name)
        values = present = np.asarray(lists.flatten()).reshape(len(lists), width)
        if stored[at].null_count:
            values = np.full((len(stored), width), np.nan, np.result_type(present, np.float32))
            values[np.asarray(stored[at].is_valid())] = present
        frames.append(pd.DataFrame(values, columns=item_names(title, width)))
    return pd.concat(frames, axis=1).set_axis(pd.RangeIndex(first_row, first_row + len(stored)))
