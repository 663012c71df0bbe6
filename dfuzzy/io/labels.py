"""Open the known classes that score a result, and match them to the samples by their ids."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

from dfuzzy._types import Array
from dfuzzy.errors import InputError
from dfuzzy.io.inputs import arrays_in, find_sources, flattened, named_dataset, table_in
from dfuzzy.io.joining import join_names
from dfuzzy.io.matrices import array_labels
from dfuzzy.io.options import Options
from dfuzzy.io.source import Source, decode, find_encoding
from dfuzzy.io.tables.dialect import Dialect
from dfuzzy.io.tables.samples import column_labels
from dfuzzy.io.tables.table import Table
from dfuzzy.solvers.tables.kinds import CLASS_NAME
from dfuzzy.storage.urls import Url

_MOST_BYTES = 2**26
_MISSING = {"NA", "N/A", "#N/A", "?"}


def open_labels(
    *inputs: Url | Sequence[Url],
    key: str | None = None,
    ids: Any = None,
    id_column: str | None = None,
) -> Array:
    """Read known classes from arrays, from a column of a table, or from text with one a line.

    Parameters
    ----------
    *inputs : str, path, or a list of them
        Local paths, patterns or fsspec URLs, whose labels are joined in the order given.
    key : str, optional
        The array or column to read. By default it is one with a usual name, such as ``y``,
        ``gnd`` or ``class``, or else the only one with one value a row.
    ids : array-like of shape (n,), optional
        The ids of the samples. If the inputs hold them too, in any order, the label of each is
        returned. If they hold none of them, the labels are returned as they stand.
    id_column : str, optional
        The name of the column in which to look for `ids` first.

    Returns
    -------
    ndarray of shape (n,)
        Numbers or text.

    Raises
    ------
    InputError
        If the inputs hold only some of `ids`, or give one of them several labels.
    """
    if (dataset := named_dataset(flattened(inputs))) is not None:
        return np.asarray(dataset.labels)
    sources, ids = find_sources(flattened(inputs)), None if ids is None else np.asarray(ids)
    found = [part for source in sources if (part := _labels_in(source, key, ids, id_column))]
    if not found:
        raise InputError(f"{sources[0].name} holds no labels")
    labels = join_names([part for part, _ in found])
    titles = [title for title in found[0][1] if all(title in names for _, names in found)]
    if ids is None or not titles:
        return labels
    columns = {title: join_names([names[title] for _, names in found]) for title in titles}
    return _matched(labels, columns, ids, id_column, sources[0].name)


def _labels_in(
    source: Any, key: str | None, ids: Array | None, id_column: str | None
) -> tuple[Array, dict[str, Array]] | None:
    """The labels, and by title what may be their ids. An empty part of a folder gives None."""
    if not isinstance(source, Source):
        raise InputError(f"labels must be a path or a URL; got {type(source).__name__}")

    def in_table(by_name_only: bool) -> tuple[Array, dict[str, Array]] | None:
        if not (table := table_of_labels(source, key, ids, {})).chunks:
            return None
        return column_labels(table, key, by_name_only, ids is not None, id_column)

    if (arrays := arrays_in(source)) is not None:
        return array_labels(source, arrays, key, ids is not None)
    if key is not None or source.is_folder or source.is_zip or source.head.startswith(b"PAR1"):
        return in_table(by_name_only=False)
    try:
        return _one_a_line(source), {}
    except InputError:
        with suppress(InputError):
            return in_table(by_name_only=True)
        raise


def table_of_labels(source: Source, key: str | None, ids: Array | None, usual: Options) -> Table:
    """Words do not stand out as a header above words, so what they say must show it."""
    table = table_in(source, {}, usual)
    if table.header is None:
        with suppress(InputError):
            headed = table_in(source, {}, usual | {"header": True})
            titles = [title for title in headed.header or () if not title.isdigit()]
            if key in titles or any(map(CLASS_NAME.fullmatch, titles)):
                return headed
    elif ids is not None and set(table.dtypes) == {None} and _best_spelling(ids, table.header):
        return table_in(source, {}, usual | {"header": False})
    return table


def _one_a_line(source: Source) -> Array:
    """The labels in `source`: integers or floats if all are numbers, and otherwise text."""
    if not (labels := list(_single_fields(text_in(source), source.name))):
        raise InputError(f"{source.name} holds no labels")
    if len(set(labels)) == len(labels) > 2 and all(" " in label for label in labels):
        raise InputError(
            f"{source.name} seems to have several columns, as in {labels[-1][:40]!r}; "
            "give one label a line"
        )
    if len(labels) > 1 and CLASS_NAME.fullmatch(labels[0]) and labels.count(labels[0]) == 1:
        del labels[0]
    numbers = _numbers(labels)
    if numbers is None and len(labels) > 1:
        numbers = _numbers(labels[1:])  # a lone word above numbers is the column's heading
    if numbers is None:
        return np.array(labels, dtype=object)
    if np.isnan(numbers).any():
        row = np.isnan(numbers).argmax()
        raise InputError(f"{source.name} has a missing label at row {row} (counting from 0)")
    return numbers


def _numbers(labels: list[str]) -> Array | None:
    with suppress(ValueError, OverflowError):
        return np.array(labels, dtype=np.int64)
    with suppress(ValueError):
        return np.array(["nan" if word.upper() in _MISSING else word for word in labels], float)
    return None


def text_in(source: Source) -> str:
    """The whole of a small text file."""
    with source.open() as file:
        content = file.read(_MOST_BYTES + 1)
    if len(content) > _MOST_BYTES:
        raise InputError(
            f"{source.name} is over the {_MOST_BYTES >> 20} MiB limit for labels as text; "
            "save them as .npy"
        )
    encoding = find_encoding(content)
    if encoding is None or (text := decode(content, encoding)) is None:
        raise InputError(f"{source.name} is neither text nor an array of labels")
    return text


def _single_fields(text: str, name: str) -> Iterator[str]:
    """The one value on each line that is not empty or a comment."""
    delimiter = next((mark for mark in "\t;" if mark in text), ",")
    for line, cells in Dialect(delimiter, comment="# ").rows(text, name):
        label, *others = filter(None, cells)
        if others:
            raise InputError(
                f"{name} has {len(others) + 1} values on line {line}; "
                f"give one label a line, in double quotes if it holds {delimiter!r}"
            )
        if "\n" in label:
            raise InputError(f"{name} has an unclosed quote on line {line}")
        yield label


def _matched(
    labels: Array, columns: Mapping[str, Array], ids: Array, preferred: str | None, name: str
) -> Array:
    """The label of each of `ids`, by the one of `columns` that holds them, or else `labels`."""
    found = {title: best for title in columns if (best := _best_spelling(ids, columns[title]))}
    may_be_ids = "" in found and found[""][2].all() and not preferred
    if "" in found and not may_be_ids and _counts_rows(columns[""], len(ids)):
        del found[""]  # pandas and R number the rows that they save, whatever the ids are
    if preferred in found:
        found = {preferred: found[preferred]}
    answers, faults = [], []
    for title, (ours, theirs, is_known) in found.items():
        if not is_known.all():
            faults.append(
                f"column {title!r} of {name} has the ids of only {is_known.sum():,} of the "
                f"{len(ids):,} samples, and lacks {str(ids[is_known.argmin()])!r}"
            )
        elif ours.equals(theirs):
            answers.append(labels)
        elif (repeated := _ambiguous(ours, theirs, ids, labels)) is not None:
            faults.append(f"the id {repeated!r} in column {title!r} of {name} fits several rows")
        else:
            answers.append(labels[np.asarray(pc.index_in(ours, theirs))])
    if any(not np.array_equal(answer, answers[0]) for answer in answers):
        raise InputError(f"several columns of {name} hold the ids, in other orders; keep one")
    if faults and not answers:
        raise InputError(f"{faults[0]}; correct the ids, or remove them to match by position")
    return answers[0] if answers else labels


def _counts_rows(names: Array, n_rows: int) -> bool:
    counted = np.arange(n_rows + 1).astype(names.dtype)
    return np.array_equal(names, counted[:-1]) or np.array_equal(names, counted[1:])


def _best_spelling(ids: Array, names: ArrayLike) -> tuple[Any, Any, Array] | None:
    """Both as they have the most in common, and which of `ids` are then known."""
    best, most = None, 0
    for ours, theirs in _spellings(_as_text(ids), _as_text(names)):
        is_known = np.asarray(pc.is_in(ours, theirs))
        if is_known.sum() > most:
            best, most = (ours, theirs, is_known), is_known.sum()
        if most == len(ids):
            break
    return best


def _spellings(*sides: Any) -> Iterator[tuple[Any, ...]]:
    """As written, then as paths from the same folder, then without a suffix or leading zeros."""

    def rewritten(pattern: str, new: str) -> tuple[Any, ...]:
        return tuple(pc.replace_substring_regex(side, pattern, new) for side in sides)

    yield sides
    sides = rewritten(r"\\", "/")
    depth = min(pc.min(pc.count_substring(side, "/")).as_py() for side in sides)
    yield (sides := rewritten(f"^.*/((?:[^/]*/){{{depth}}}[^/]*)$", r"\1"))
    sides = rewritten(r"\.([A-Za-z]{3,4}|0+)$", "")
    yield rewritten("^0+([0-9]+)$", r"\1")


def _ambiguous(ours: Any, theirs: Any, ids: Array, labels: Array) -> str | None:
    """A name that has several labels, or that stands for several ids."""
    for names, meanings in ((theirs, labels), (ours, ids)):
        differs = meanings != meanings[np.asarray(pc.index_in(names, names))]
        if (differs := differs & np.asarray(pc.is_in(names, ours))).any():
            return str(names[differs.argmax()])
    return None


def _as_text(names: ArrayLike) -> Any:
    return pa.array(np.strings.strip(np.asarray(names).astype("T")).tolist(), pa.string())
