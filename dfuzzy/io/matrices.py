"""Choose the samples or labels among arrays: those named in an input, or objects in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, cast

import numpy as np
import scipy.sparse
from dask.base import is_dask_collection

from dfuzzy._types import Array
from dfuzzy.blocks import Samples
from dfuzzy.blocks.inputs import Placement, as_array, column_names, is_anndata, row_names
from dfuzzy.errors import InputError
from dfuzzy.io.options import COLUMN_OPTIONS, Options, allow, find_roles, listing
from dfuzzy.io.readers.arrays import InputArray, as_lazy, in_blocks, last_axis_first
from dfuzzy.io.schema import Schema
from dfuzzy.io.source import Source
from dfuzzy.progress import logger

_CHOICES = ("columns", "drop", "id_column", "label_column")
_LABEL_KEYS = ("y", "labels", "Y", "gnd", "label")
_NAME_KEYS = ("ids", "feature_names", "class_names")
_ANNDATA_GROUPS = ("obs/", "var/", "obsm/", "obsp/", "layers/", "raw/")


@dataclass(frozen=True)
class _Part:
    """The array chosen from one input, and all the arrays that the input holds."""

    name: str
    key: str
    array: InputArray
    arrays: Mapping[str, InputArray]


def array_samples(
    source: Source, arrays: Mapping[str, InputArray], options: Options, like: Schema
) -> Samples:
    """The samples among `arrays`, with the names and labels that lie beside them."""
    allow(options, f"{source.name}, which holds arrays", "key", *COLUMN_OPTIONS)
    tables = [name for name in arrays if len(arrays[name].shape) > 1]
    likely = [name for name in tables if name not in (*_LABEL_KEYS, *_NAME_KEYS)]
    if "X" in likely and any(name.startswith(_ANNDATA_GROUPS) for name in arrays):
        likely = ["X"]
    usual = like.options.get("key")
    key = options.get("key", usual if usual in arrays else None)
    part = _choose(source, arrays, key, likely or tables, "samples")
    shape = part.array.shape
    _check_samples(shape, part.array.dtype, part.name)

    ids, labels = _names(part, "ids", shape[0]), None
    options = options.copy()
    if beside := _beside(part, options.get("id_column")):
        ids = _read_column(beside)
        del options["id_column"]
    if beside := _beside(part, options.get("label_column")):
        labels = _checked_labels(beside, part.name)
        del options["label_column"]
    # AnnData's names of columns are those of X and its layers, not of an embedding.
    is_named = len(shape) == 2 and not part.key.startswith(("obsm/", "obsp/", "raw/"))
    names = _names(part, "feature_names", shape[1]) if is_named else None
    data = as_lazy(part.array, bool(options.get("transpose")))
    _check_samples(data.shape, data.dtype, part.name)
    samples = Samples(data, ids, None if names is None else tuple(map(str, names)), labels)
    if key is None and len(tables) > 1:
        samples = replace(samples, notes=(f"array {part.key!r}",))
    return _select_columns(samples, options, like, part.name)


def object_samples(given: Any, options: Options, like: Schema) -> Samples:
    """An array, an xarray ``Dataset`` or AnnData. The last two name their rows and columns."""
    name = f"the {type(given).__name__}"
    if hasattr(given, "data_vars"):
        allow(options, name, "key", *COLUMN_OPTIONS)
        tables = [title for title, array in given.data_vars.items() if array.ndim > 1]
        key = options.get("key", tables[0] if len(tables) == 1 else None)
        if key not in given.data_vars:
            raise InputError(f"choose the samples of {name} with `key` from {[*given.data_vars]}")
        given = given[key]
    elif hasattr(given, "shape"):
        allow(options, name, *COLUMN_OPTIONS)
    else:
        kind = type(given).__name__
        raise InputError(f"an input must be a path, a URL, a data frame or an array; got {kind}")
    values: Any = given if scipy.sparse.issparse(given) else as_array(given)
    _check_samples(values.shape, values.dtype, name)
    values = last_axis_first(values) if options.get("transpose") else values
    indexes = [given.indexes.get(axis) for axis in getattr(given, "dims", ())] or [None, None]
    is_table = values.ndim == 2
    ids = indexes[0] if is_table or not options.get("transpose") else None
    samples = Samples(
        values if is_dask_collection(values) else in_blocks(values),
        None if ids is None else np.asarray(ids if ids.dtype.kind in "iu" else list(map(str, ids))),
        tuple(map(str, indexes[1])) if is_table and indexes[1] is not None else None,
    )
    if is_anndata(given):
        names = column_names(given)
        titles = None if names is None else tuple(names)
        samples = replace(samples, ids=row_names(given), feature_names=titles)
        options = options.copy()
        for role, option in [("ids", "id_column"), ("labels", "label_column")]:
            if (title := options.get(option)) in given.obs.columns:
                beside: Any = {role: np.array([*map(str, given.obs[title])], "T")}
                samples = replace(samples, **beside)
                cast("dict[str, Any]", options).pop(option)
    return _select_columns(samples, options, like, name)


def _select_columns(samples: Samples, options: Options, like: Schema, name: str) -> Samples:
    """Apply the options for columns. If they transpose, the data is, and its names are not yet."""
    transpose, names = options.get("transpose"), samples.feature_names
    data = samples.data.T if transpose else samples.data
    width = int(data.shape[1])
    is_as_wide = like.placement and samples.shape[1:] == (like.placement.width,)
    if is_as_wide and options.keys().isdisjoint(_CHOICES):
        options = like.fill(options, names, width, name)
    if not options.keys().isdisjoint(_CHOICES):
        if len(samples.shape) > 2:
            allow(options, f"{name}, which holds images", "key", "transpose", "image_shape")
        roles = find_roles(options, names, width, name)
        id_at, label = roles.ids, roles.labels
        if not (kept := roles.kept(width)):
            raise InputError(f"{name} has no column left to cluster")
        id_name = names[id_at] if names and id_at is not None else None
        n_left = width - len(kept)
        samples = replace(
            samples,
            data=samples.data[kept] if transpose else samples.data[:, kept],
            ids=samples.ids if id_at is None else np.asarray(data[:, id_at]),
            feature_names=names and tuple(names[at] for at in kept),
            labels=samples.labels if label is None else np.asarray(data[:, label]),
            notes=(*samples.notes, *[f"left out {n_left:,} of the columns"] * bool(n_left)),
            placement=Placement(width, tuple(kept), id_at, id_name),
        )
    return swap_names(samples) if transpose else samples


def swap_names(samples: Samples) -> Samples:
    """Give transposed data its names: those of the rows are now those of the columns."""
    ids, names = samples.ids, samples.feature_names
    return replace(
        samples,
        ids=None if names is None else np.array(names, np.dtypes.StringDType()),
        feature_names=None if ids is None or len(samples.shape) > 2 else tuple(map(str, ids)),
        notes=(*samples.notes, "then transposed" if samples.notes else "transposed"),
        placement=None,
    )


def array_labels(
    source: Source, arrays: Mapping[str, InputArray], key: str | None, with_ids: bool
) -> tuple[Array, dict[str, Array]]:
    """The labels among `arrays`, and their ``ids`` if those are wanted and there."""
    key = f"obs/{key}" if key not in arrays and f"obs/{key}" in arrays else key
    named = [name for name in _LABEL_KEYS if name in arrays][:1]
    columns = [name for name in arrays if _is_column(arrays[name]) and name not in _NAME_KEYS]
    of_cells = [name for name in columns if name.startswith("obs/")]
    classes = [name for name in of_cells if arrays[name].dtype.kind == "T"]
    part = _choose(source, arrays, key, named or classes or of_cells or columns, "labels")
    labels = _checked_labels(part.array, part.name)
    ids = _names(part, "ids", len(labels)) if with_ids else None
    return labels, {} if ids is None else {"ids": ids}


def _check_samples(shape: tuple[Any, ...], dtype: np.dtype[Any], name: str) -> None:
    """Refuse an array that is neither a table of numbers nor images."""
    if not 2 <= len(shape) <= 4 or 0 in shape[1:]:
        raise InputError(
            f"{name} has shape {shape}, but samples are a table (2 axes) or images (3 or 4)"
            + ("; does it hold labels?" if len(shape) == 1 else "")
        )
    if dtype.kind not in "buif":
        found = "text" if dtype.kind in "SUT" else f"{dtype} values"
        raise InputError(f"{name} holds {found}, not real numbers")


def _beside(part: _Part, name: object) -> InputArray | None:
    """The array called `name` that has a value for each sample."""
    found = part.arrays.get(f"obs/{name}") or part.arrays.get(str(name))
    if name is None or not found or _is_pickled(found) or not _is_column(found):
        return None
    return found if found.shape[0] == part.array.shape[0] else None


def _checked_labels(array: InputArray, name: str) -> Array:
    if not _is_column(array) or array.dtype.kind not in "buifSUT":
        raise InputError(
            f"{name} holds {array.dtype} values in shape {array.shape}, "
            "but labels are one number or word a row"
        )
    return _read_column(array)


def _choose(
    source: Source, arrays: Mapping[str, InputArray], key: str | None, likely: list[str], role: str
) -> _Part:
    if not arrays:
        raise InputError(f"{source.name} holds no arrays")
    if "" in arrays and key is not None:
        raise InputError(f"{source.name} has no named arrays, so leave out the key {key!r}")
    offer = listing([f"{name!r} {arrays[name].shape}" for name in sorted(arrays)])
    if key is None and "" not in arrays and len(likely) != 1:
        raise InputError(
            f"cannot tell which array of {source.name} holds the {role}; "
            f"choose with `key` from {offer}"
        )
    if key is None:
        key = "" if "" in arrays else likely[0]
    if key not in arrays:
        raise InputError(f"{source.name} has no array {key!r}; it holds {offer}")
    name = f"{key!r} in {source.name}" if key else source.name
    if _is_pickled(arrays[key]):
        raise InputError(
            f"{name} holds pickled objects, which are not safe to load; "
            "save it again as numbers or with astype(str)"
        )
    return _Part(name, key, arrays[key], arrays)


def _names(part: _Part, key: str, count: int) -> Array | None:
    """The array `key` beside the samples, if it is there and can name `count` things."""
    if (array := part.arrays.get(key)) is None:
        return None
    if _is_pickled(array):
        fault = "they are pickled objects; save them with astype(str)"
    elif not _is_column(array) or array.shape[0] != count:
        fault = f"their shape is {array.shape}, not ({count},)"
    else:
        return _read_column(array)
    logger.warning("the %s beside %s are left out, because %s", key, part.name, fault)
    return None


def _is_pickled(array: InputArray) -> bool:
    return array.dtype.hasobject and array.dtype.kind != "T"


def _is_column(array: InputArray) -> bool:
    return len(array.shape) > 0 and array.shape[1:] in [(), (1,)]


def _read_column(array: InputArray) -> Array:
    reads = pairwise(array.plan((0, array.shape[0])))
    values = np.concatenate([array.read(start, stop) for start, stop in reads]).ravel()
    is_bytes = values.dtype.kind == "S"
    return np.strings.decode(values, errors="backslashreplace") if is_bytes else values
