"""Join several inputs. Tables are joined first, so that no one file decides on their columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dask.delayed import Delayed, delayed

from dfuzzy._types import Array
from dfuzzy.blocks import Samples
from dfuzzy.blocks.cells import MISSING, are_levels, holds_numbers
from dfuzzy.blocks.inputs import RawTable, near_blocks
from dfuzzy.errors import InputError
from dfuzzy.io.options import listing, places_of
from dfuzzy.io.tables.samples import column_texts
from dfuzzy.io.tables.table import TOP_ROWS, Batch, Chunk, Table, column_title
from dfuzzy.progress import logger


def join_samples(parts: list[tuple[str, Samples]]) -> Samples:
    """All the rows in one lazy array, in chunks that suit the blocks of estimators."""
    import dask.array as da

    first_name, first = parts[0]
    for name, part in parts:
        if part.shape[1:] != first.shape[1:]:
            raise InputError(
                f"cannot join {first_name}, whose samples have shape {first.shape[1:]}"
                f", with {name}, whose samples have shape {part.shape[1:]}"
            )
    if not (filled := [part for _, part in parts if len(part)]):
        raise InputError(f"{first_name} holds no samples")
    data = filled[0].data if len(filled) == 1 else da.concatenate([part.data for part in filled])
    ids = [part.ids for part in filled if part.ids is not None]
    if 0 < len(ids) < len(filled):
        logger.warning("ids are left out, because only some of the inputs have them")
    labels = [part.labels for part in filled if part.labels is not None]
    return Samples(
        near_blocks(data),
        join_names(ids) if len(ids) == len(filled) else None,
        _feature_names(parts),
        join_names(labels) if len(labels) == len(filled) else None,
        notes=_joined_notes([(name, part.notes) for name, part in parts]),
        placement=first.placement,
        raw=_joined_raw(filled),
    )


def _joined_raw(parts: list[Samples]) -> RawTable | None:
    """All columns, if every part has the same. An array has only the numbers of a table."""
    import dask.array as da

    tables = [part.raw for part in parts if part.raw is not None]
    if len(tables) == len(parts) and len({table.kinds for table in tables}) == 1:
        words = [table.words for table in tables if table.words is not None]
        return tables[0]._replace(
            data=da.concatenate([table.data for table in tables]),
            words=da.concatenate(words) if len(words) == len(tables) else None,
        )
    if any({"text", "prose", "date"} & {*table.kinds} for table in tables):
        logger.warning("words and dates are left out, because only some of the inputs have them")
    return None


def _feature_names(parts: list[tuple[str, Samples]]) -> tuple[str, ...] | None:
    named = [(name, part.feature_names) for name, part in parts if part.feature_names is not None]
    for (before, expected), (name, names) in pairwise(named):
        for place, (title, known) in enumerate(zip(names, expected, strict=True)):
            if title != known:
                raise InputError(
                    f"column {place} is {known!r} for {before}, but {title!r} for {name}"
                )
    return named[0][1] if named else None


def _joined_notes(parts: Sequence[tuple[str, tuple[str, ...]]]) -> tuple[str, ...]:
    """The notes on the first of some named inputs, and what the others add to them."""
    first = parts[0][1]
    added = [
        f"{name}: {note}"
        for name, notes in parts[1:]
        for note in notes
        if note.partition(" (")[0] not in {known.partition(" (")[0] for known in first}
    ]
    return (*first, listing(added)) if added else first


def join_names(columns: list[Array]) -> Array:
    """Join columns of names, as text if any is text."""
    if any(column.dtype.kind in "OTU" for column in columns):
        columns = [column.astype(np.dtypes.StringDType()) for column in columns]
    return np.concatenate(columns)


def join_tables(tables: Sequence[Table]) -> Table:
    """All rows, under the first header. A table without one must be as wide as that."""
    if len(tables) == 1:
        return tables[0]
    first = next((table for table in tables if table.header), tables[0])
    chunks: list[Chunk] = []
    dtypes, notes, lacking = [], [], dict[int, str]()
    for table in tables:
        places = list(range(len(first.dtypes)))
        if first.header and table.header and table.header != first.header:
            places = places_of(first.header, table.header)
            lacking = {at: table.name for at, place in enumerate(places) if place < 0} | lacking
            _pair_row_names(first, table, places)
            for title in (first.header[at] for at in lacking if first.dtypes[at] is not None):
                if f"{title}[0]" in table.header:
                    raise InputError(
                        f"column {title!r} is empty in {first.name}, but lists in {table.name}"
                    )
        is_moved = places != list(range(len(places)))
        moved: Any = delayed(_Moved) if isinstance(table.chunks[0], Delayed) else _Moved
        chunks += [moved(chunk, places) if is_moved else chunk for chunk in table.chunks]
        dtypes.append([table.dtypes[place] if place >= 0 else np.dtype(bool) for place in places])
        others = sorted(set(range(len(table.dtypes))) - set(places))
        titles = [column_title(table.header, at) for at in others]
        extra = [f"left out {listing(titles)} (not in {first.name})"] if others else []
        notes.append((table.name, (*table.notes, *extra)))
    joined = replace(
        first,
        name=f"{tables[0].name} (joined with {len(tables) - 1:,} more)",
        chunks=chunks,
        notes=_joined_notes(notes),
        chunk_counts=tuple(len(table.chunks) for table in tables),
        lacking=lacking,
    )
    of_columns: list[set[Any]] = [set(column) for column in zip(*dtypes, strict=True)]
    # The cells decide where the files disagree, as when a column of text is empty in one.
    disputed = [at for at, found in enumerate(of_columns) if None in found and len(found) > 1]
    for at, cells in column_texts(joined, disputed).items():
        filled = cells.filter(pc.invert(pc.is_in(pc.utf8_lower(cells), pa.array(MISSING))))
        if holds_numbers(top := filled.drop_null()[:TOP_ROWS].to_pylist()) and not are_levels(top):
            of_columns[at] = {np.dtype(float)}
    agreed = (None if None in found else np.result_type(*found) for found in of_columns)
    return replace(joined, dtypes=tuple(agreed))


def _pair_row_names(first: Table, table: Table, places: list[int]) -> None:
    """Each format has a title of its own for the names of the rows."""
    ours, theirs = first.index or 0, table.index or 0
    is_alike = (first.dtypes[ours] is None) == (table.dtypes[theirs] is None)
    if places[ours] < 0 and theirs not in places and is_alike:
        places[ours] = theirs


@dataclass(frozen=True)
class _Moved:
    chunk: Chunk
    places: list[int]
    """Where the chunk has each column. Those at -1 read as missing."""

    def batches(self, numbers: Sequence[int], texts: Sequence[int]) -> Iterator[Batch]:
        of_numbers, of_texts = ([self.places[at] for at in asked] for asked in (numbers, texts))
        present = ([at for at in places if at >= 0] for places in (of_numbers, of_texts))
        for batch in self.chunk.batches(*present):
            values, cells = np.full((len(batch.values), len(numbers)), np.nan), iter(batch.texts)
            values[:, np.array(of_numbers, int) >= 0] = batch.values
            absent = pa.nulls(len(values), pa.string())
            columns = [next(cells) if at >= 0 else absent for at in of_texts]
            yield batch._replace(values=values, texts=columns)
