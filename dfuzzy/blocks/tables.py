"""Tables of any columns as blocks of numbers, with words, dates and lists as `coding` has them."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from dask.base import is_dask_collection
from dask.task_spec import Task

from dfuzzy._types import Array
from dfuzzy.blocks.coding import JUDGED_ROWS, Coder, coder_again, judged_cells
from dfuzzy.blocks.inputs import RawTable, Samples, as_rows, as_unchecked_rows, column_names
from dfuzzy.blocks.recipes import PerBlock
from dfuzzy.blocks.rows import Rows, block_bounds
from dfuzzy.blocks.texts import listed_texts
from dfuzzy.errors import InputError


def as_table(X: Any, before: Mapping[str, Coder] | None = None) -> Any:
    """A table as a `RawTable`, with a frame's columns coded as `before`. Images are left alone.

    A list of strings is a table of one column.
    """
    if isinstance(X, RawTable):
        return X
    if isinstance(X, Samples) and X.raw is not None:
        return X.raw
    if is_dask_collection(X) and hasattr(X, "to_frame") and X.dtype.kind in "OTU":
        return _frame_table(X.to_frame("text"), {"text": Coder("prose")})._replace(names=None)
    if hasattr(X, "columns") and hasattr(X, "dtypes"):
        return _frame_table(X, before or {})
    if (
        not (isinstance(X, Rows) or is_dask_collection(X))
        and (texts := listed_texts(X)) is not None
    ):
        return RawTable(np.zeros(texts.shape), None, ("prose",), words=texts)
    rows, names = as_rows(X, allow_nan=True), column_names(X)
    if len(rows.shape) > 2:
        return X
    return RawTable(rows, None if names is None else tuple(names), ("number",) * rows.width)


def with_columns(table: RawTable, names: Sequence[str], needed: Array) -> RawTable:
    """`table` with the columns `names`. Those that are not `needed` may be absent, and are gaps."""
    if table.names is None or table.names == tuple(names):
        return table
    places: dict[str, list[int]] = {}
    for at, name in enumerate(table.names):
        places.setdefault(name, []).append(at)
    found = np.array([places[name].pop(0) if places.get(name) else -1 for name in names])
    if len(absent := np.flatnonzero(needed & (found < 0))):
        raise InputError(f"X lacks the column {names[absent[0]]!r}, which the fit used")
    rows, words = as_rows(table.data, allow_nan=True), table.words
    rows = rows.map(_take_columns, found, row_shape=len(names), dtype=rows.float_dtype)
    if words is not None:
        words = _word_rows(words).map(_take_columns, found, row_shape=len(names))
    return RawTable(rows, tuple(names), tuple(table.kinds[at] for at in found), words=words)


def with_prose(table: RawTable, places: Collection[int]) -> RawTable:
    """`table` with the columns at `places`, and no others, marked as free text."""
    others = ("text" if kind == "prose" else kind for kind in table.kinds)
    kinds = tuple("prose" if at in places else kind for at, kind in enumerate(others))
    return table._replace(kinds=kinds)


def lone_column(table: RawTable, at: int) -> RawTable:
    """One column of words, as a table of free text."""
    if len(table.kinds) > 1:
        rows = table_rows(with_prose(table, [at])).map(np.take, [at], 1, row_shape=1)
        table = RawTable(rows, table.names and (table.names[at],), ("prose",))
    return with_prose(table, [0])


def table_rows(table: RawTable) -> Rows:
    """The rows of `table`. If it has free text they hold objects, which are strings for that."""
    rows = as_rows(table, allow_nan=True)
    places = [at for at, kind in enumerate(table.kinds) if kind == "prose"]
    if not places or table.words is None:
        return rows
    words = replace(_word_rows(table.words), from_memory=rows.from_memory)
    if len(places) == rows.width:
        return words
    return rows.map(_with_words, words.reblock(rows.bounds), places, dtype=object)


def _word_rows(words: Any) -> Rows:
    return words if isinstance(words, Rows) else as_unchecked_rows(words)


def _with_words(codes: Array, words: Array, places: list[int]) -> Array:
    block = codes.astype(object)
    block[:, places] = words[:, places]
    return block


def _take_columns(block: Array, places: Array) -> Array:
    return np.where(places >= 0, block[:, places], np.float32(np.nan))


def _frame_table(frame: Any, before: Mapping[str, Coder]) -> RawTable:
    """The columns of a pandas or Dask frame. A column of lists gives many, named ``name[0]`` on."""
    names, is_lazy = column_names(frame), is_dask_collection(frame)
    if not len(frame.columns) or all(dtype.kind in "uifc" for dtype in frame.dtypes):
        kinds = ("number",) * len(frame.columns)
        return RawTable(frame, None if names is None else tuple(names), kinds)
    with warnings.catch_warnings(action="ignore"):  # of a frame with fewer rows
        top = frame.head(JUDGED_ROWS, npartitions=-1) if is_lazy else frame
    if not len(top):
        raise InputError("the data frame has no rows")
    is_alone = len(frame.columns) == 1
    judged = ((str(title), judged_cells(cells)) for title, cells in top.items())
    coders = [coder_again(cells, title, before.get(title), is_alone) for title, cells in judged]
    pairs = list(zip(map(str, frame.columns), coders, strict=True))
    titles = [name for title, coder in pairs for name in coder.titles(title)]
    kinds = tuple(coder.kind for coder in coders for _ in range(coder.width))
    heights = tuple(frame.map_partitions(len).compute()) if is_lazy else ()
    data, words = _frame_rows(frame, heights, coders, np.dtype(float)), None
    if any(coder.has_words for coder in coders):
        words = _frame_rows(
            frame, heights, [coder.spelling() for coder in coders], np.dtype(object)
        )
    data = replace(data.map(finite, [*map(repr, titles)], data.first_rows), made_by=None)
    return RawTable(data, None if names is None else tuple(titles), kinds, dict(pairs), words)


def _frame_rows(
    frame: Any, heights: tuple[int, ...], coders: list[Coder], dtype: np.dtype[Any]
) -> Rows:
    """A frame's columns, coded. A Dask frame comes with the `heights` of its partitions."""
    width = sum(coder.width for coder in coders)
    if heights:
        import dask.array as da

        coded = frame.map_partitions(_frame_codes, coders, meta=np.empty((0, width), dtype))
        return as_unchecked_rows(da.Array(coded.dask, coded.name, (heights, (width,)), dtype))
    bounds = block_bounds(shape := (len(frame), width))
    parts = [Task(None, _frame_codes, frame.iloc[a:b], coders) for a, b in pairwise(bounds)]
    return Rows(shape, dtype, bounds, PerBlock(parts), {}, from_memory=True)


def _frame_codes(frame: Any, coders: list[Coder]) -> Array:
    columns = zip(coders, frame.items(), strict=True)
    return np.column_stack([coder.code(cells, str(title)) for coder, (title, cells) in columns])


def finite(block: Array, titles: Sequence[str], first_row: int) -> Array:
    """`block`, unless it holds infinity. `titles` are what a message calls its columns."""
    if (is_infinite := np.isinf(block)).any():
        row, column = np.argwhere(is_infinite)[0]
        raise InputError(
            f"the data holds infinity at row {first_row + row}, column {titles[column]}"
        )
    return block
