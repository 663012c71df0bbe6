"""A result inside a copy of the AnnData file that it was made from."""

import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from dfuzzy._types import Array
from dfuzzy.errors import InputError
from dfuzzy.io.inputs import find_sources, is_dataset
from dfuzzy.io.open import open_samples
from dfuzzy.io.readers import hdf5
from dfuzzy.io.source import Source
from dfuzzy.results.result import Result
from dfuzzy.storage import urls
from dfuzzy.storage.atomic import whole_file

_CLUSTER, _CONFIDENCE, _MEMBERSHIPS = "dfuzzy_cluster", "dfuzzy_confidence", "dfuzzy_memberships"
_LEVEL = re.compile(rf"{_CLUSTER}_(\d+|name)")


def write_h5ad(result: Result, target: urls.Url, min_membership: float, overwrite: bool) -> int:
    """Copy the input of `result` to `target`, with the clusters added; return its row count."""
    source = _input_file(result)
    import h5py  # opening the input has said so if it is not installed

    # HDF5 reads back what it writes, which a file that is open for writing does not allow.
    folder = Path(urls.absolute(target)).parent if urls.is_local(target) else None
    with whole_file(target, overwrite) as file, tempfile.TemporaryFile(dir=folder) as copy:
        with source.open() as original:
            shutil.copyfileobj(original, copy)
        with h5py.File(copy, "r+") as cells:
            _add_result(cells, result, min_membership)
        copy.seek(0)
        shutil.copyfileobj(copy, file)
    return result.memberships.shape[0]


def _input_file(result: Result) -> Source:
    """The one .h5ad file whose rows are still those of `result`."""
    inputs, reading = result.attributes.get("inputs", []), result.attributes.get("reading", {})
    sources = [] if len(inputs) != 1 or is_dataset(inputs[0]) else find_sources(inputs)
    is_hdf5 = len(sources) == 1 and hdf5.recognises(sources[0])
    if not (is_hdf5 and hdf5.is_anndata(sources[0])) or reading.get("transpose"):
        raise InputError(
            "only a result made from the rows of one .h5ad file can be written as .h5ad; "
            "export it as .csv or .parquet"
        )
    source: Source = sources[0]
    ids, stored = open_samples(source.url, **reading).ids, result.arrays.get("ids")
    if ids is None or stored is None or ids.tolist() != stored.read().tolist():
        raise InputError(f"the rows of {source.name} have changed since the result was made")
    return source


def _add_result(cells: Any, result: Result, min_membership: float) -> None:
    obs, count = cells["obs"], result.memberships.shape[1]
    obsm = (
        cells["obsm"] if "obsm" in cells else _marked(cells.create_group("obsm"), "dict", "0.1.0")
    )
    # An earlier export may have had other levels, or names.
    stale = list(filter(_LEVEL.fullmatch, obs))
    for group, names in [(obs, [_CLUSTER, _CONFIDENCE, *stale]), (obsm, [_MEMBERSHIPS])]:
        for name in set(names) & set(group):
            del group[name]

    confidence = result.largest_memberships()
    is_kept = confidence >= min_membership
    labels = result.arrays["labels"].read()
    _add_labels(obs, _CLUSTER, labels, range(count), is_kept)
    _marked(obs.create_dataset(_CONFIDENCE, data=confidence), "array")
    earlier = map(hdf5.text, obs.attrs.get("column-order", ()))
    columns = [*(name for name in earlier if name not in stale), _CLUSTER, _CONFIDENCE]
    if result.names:
        is_named = np.array(list(map(bool, result.names)))
        columns.append(f"{_CLUSTER}_name")
        named = (is_named.cumsum() - 1)[labels], filter(None, result.names)
        _add_labels(obs, columns[-1], *named, is_kept & is_named[labels])
    if other_levels := result.other_levels():
        levels = result.arrays["levels"].read()
        for level, at in other_levels.items():
            columns.append(f"{_CLUSTER}_{level}")
            _add_labels(obs, columns[-1], levels[:, at], range(level), is_kept)
    obs.attrs["column-order"] = _texts(dict.fromkeys(columns))

    shape, row = (len(confidence), count), 0
    memberships = _marked(obsm.create_dataset(_MEMBERSHIPS, shape, confidence.dtype), "array")
    for (chunk,) in result.chunks("memberships"):
        memberships[row : row + len(chunk)] = chunk
        row += len(chunk)


def _add_labels(obs: Any, name: str, labels: Array, titles: Any, is_kept: Array) -> None:
    column, codes = _marked(obs.create_group(name), "categorical"), np.where(is_kept, labels, -1)
    column.attrs["ordered"] = False
    _marked(column.create_dataset("codes", data=codes.astype(np.int32)), "array")
    _marked(column.create_dataset("categories", data=_texts(titles)), "string-array")


def _marked(node: Any, encoding: str, version: str = "0.2.0") -> Any:
    node.attrs.update({"encoding-type": encoding, "encoding-version": version})
    return node


def _texts(values: Any) -> Array:
    import h5py

    return np.array([*map(str, values)], h5py.string_dtype())
