"""A result for other programs: as a table, or as a folder of image files for each cluster."""

import re
import shutil
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from dfuzzy._types import Array
from dfuzzy.errors import InputError
from dfuzzy.io.images.files import ImageFile, fetch, unpack
from dfuzzy.io.images.listing import holds_images, list_files, pick_images
from dfuzzy.io.source import Source, expand
from dfuzzy.io.texts import holds_texts, pick_texts
from dfuzzy.parameters import check_number
from dfuzzy.results.h5ad import write_h5ad
from dfuzzy.results.output import check_apart
from dfuzzy.results.result import Result, ranked
from dfuzzy.storage import urls
from dfuzzy.storage.atomic import check_parent, whole_file

_FORMULA_STARTS = ("=", "+", "-", "@")

_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|]')
_NAME_BYTES = 200  # most file systems allow 255

MoreColumns = Callable[[Array], Iterator[Mapping[str, Array]]]
"""Gives further columns for some row numbers, in as many parts as memory asks for."""


def export_table(
    source: urls.Url,
    target: urls.Url,
    *,
    all_memberships: bool = False,
    min_membership: float = 0.0,
    overwrite: bool = False,
    extra: MoreColumns | None = None,
) -> int:
    """Write the result at `source` as CSV, Parquet or .h5ad, and return the number of rows.

    The columns are ``id``, ``cluster``, ``membership``, ``runner_up``, ``runner_up_membership``
    and ``outlier_score``, and with `all_memberships` one more for each cluster. Last comes a
    column such as ``cluster_24`` for each level but the chosen one. Samples whose membership is
    below `min_membership` are left out. Named clusters add ``name``, the new groups of a prediction
    add ``new_group``, and `extra` may give more columns for some row numbers.

    An .h5ad file is a copy of the result's input, with ``dfuzzy_cluster``, ``dfuzzy_confidence``
    and such as ``dfuzzy_cluster_24`` in ``obs``, and ``dfuzzy_memberships`` in ``obsm``. A sample
    that is left out has no cluster at any level.
    """
    if (suffix := Path(urls.shown(target)).suffix.lower()) not in (*_WRITERS, ".h5ad"):
        raise InputError(
            f"the table's name must end in .csv or .parquet, or in .h5ad; got {urls.shown(target)}"
        )
    result = _open_for_export(source, target, min_membership)
    if (write := _WRITERS.get(suffix)) is None:
        if extra:
            raise InputError("duplicates, features and the map go into .csv or .parquet only")
        return write_h5ad(result, target, min_membership, overwrite)

    tables = _tables(result, all_memberships, min_membership, extra, write is _csv_writer)
    first, written = next(tables), 0
    with whole_file(target, overwrite) as file, write(file, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            written += len(table)
    return written


def write_columns(target: urls.Url, columns: Mapping[str, Array], overwrite: bool) -> None:
    """Write a small table as CSV or Parquet."""
    if (write := _WRITERS.get(Path(urls.shown(target)).suffix.lower())) is None:
        raise InputError(f"the table's name must end in .csv or .parquet; got {urls.shown(target)}")
    table = pa.table({name: _column(own, write is _csv_writer) for name, own in columns.items()})
    with whole_file(target, overwrite) as file, write(file, table.schema) as writer:
        writer.write_table(table)


def _open_for_export(source: urls.Url, target: urls.Url, min_membership: float) -> Result:
    """The result at `source`, if `target` is apart from it and from its inputs."""
    if check_number("`min_membership`", min_membership, at_least=0) > 1:
        raise InputError(f"`min_membership` must be from 0 to 1; got {min_membership:g}")
    result = Result.open(source)
    check_apart(target, result.sources)
    return result


def _tables(
    result: Result,
    all_memberships: bool,
    min_membership: float,
    extra: MoreColumns | None,
    is_csv: bool,
) -> Iterator[pa.Table]:
    names = [
        "labels",
        "memberships",
        "outlier_scores",
        *{"ids", "levels", "new_group"} & set(result.arrays),
    ]
    cluster_names = _column(np.array(result.names, "T"), is_csv)
    first_row, other_levels = 0, result.other_levels()
    for labels, memberships, scores, *rest in result.chunks(*names):
        optional = dict(zip(names[3:], rest, strict=True))
        ids, rows = optional.get("ids"), first_row + np.arange(len(labels))
        ranking = ranked(memberships)
        alone = ranking.runner_up_membership == 0
        columns = {
            "id": rows if ids is None else _column(ids, is_csv),
            "cluster": labels,
            **({"name": cluster_names.take(labels)} if result.names else {}),
            "membership": ranking.membership,
            "runner_up": pa.array(ranking.runner_up, mask=alone),
            "runner_up_membership": pa.array(ranking.runner_up_membership, mask=alone),
            "outlier_score": scores,
        }
        if all_memberships:
            columns |= {f"membership_{j}": column for j, column in enumerate(memberships.T)}
        columns |= {f"cluster_{k}": optional["levels"][:, at] for k, at in other_levels.items()}
        if "new_group" in optional:
            columns["new_group"] = pa.array(optional["new_group"], mask=optional["new_group"] < 0)
        table, is_kept, start = pa.table(columns), ranking.membership >= min_membership, 0
        for more in extra(rows) if extra else [{}]:
            stop = start + min(map(len, more.values()), default=len(rows))
            own = dict(zip(columns, table[start:stop].columns, strict=True))
            yield pa.table({**own, **more}).filter(is_kept[start:stop])
            start = stop
        first_row += len(labels)


def _column(values: Array, is_csv: bool) -> pa.Array:
    if values.dtype.kind not in "TUO":
        return pa.array(values)
    names = list(map(str, values.tolist()))
    if is_csv:  # keep a spreadsheet from running a name as a formula
        names = [f"'{n}" if n.lstrip().startswith(_FORMULA_STARTS) else n for n in names]
    return pa.array(names, pa.string())


def _csv_writer(file: BinaryIO, schema: pa.Schema) -> pyarrow.csv.CSVWriter:
    file.write(",".join(schema.names).encode() + b"\n")  # Arrow would put them in quotes
    options = pyarrow.csv.WriteOptions(include_header=False)
    return pyarrow.csv.CSVWriter(file, schema, write_options=options)


_WRITERS = {".csv": _csv_writer, ".parquet": pyarrow.parquet.ParquetWriter}


def export_folders(
    source: urls.Url, target: urls.Url, *, copy: bool = False, min_membership: float = 0.0
) -> int:
    """Link or `copy` each image into ``target/cluster-N[-name]``, and return how many there were.

    Pages of stacks, and images in zip files or object stores, are always copied. `target` must be
    new or empty, and is left so if the export fails.
    """
    result = _open_for_export(source, target, min_membership)
    files = _image_files(result)
    root = _checked_target(target)
    rows = np.flatnonzero(result.largest_memberships() >= min_membership)
    labels = result.arrays["labels"].read()
    digits = len(str(result.memberships.shape[1] - 1))

    with ExitStack() as undo:
        if not root.exists():
            root.mkdir()
            undo.callback(root.rmdir)
        for cluster in np.unique(labels[rows]):
            name = _safe(result.names[cluster]).rstrip(". ") if result.names else ""
            folder = root / (f"cluster-{cluster:0{digits}}" + f"-{name}" * bool(name))
            folder.mkdir()
            undo.callback(shutil.rmtree, folder)
            _fill(folder, [files[row] for row in rows[labels[rows] == cluster]], copy)
        undo.pop_all()
    return len(rows)


def _image_files(result: Result) -> list[ImageFile]:
    """The file of each row. An id only picks among the files of the input: it is never a path."""
    inputs = result.attributes.get("inputs", []) if "ids" in result.arrays else []
    sources = [Source.find(url) for given in inputs for url in expand(given)]
    if not sources or not all(map(holds_images, sources)):
        raise InputError("only a result made from image files can be sorted into folders")
    pick = pick_texts if all(map(holds_texts, sources)) else pick_images
    by_name = {file.name: file for file in list_files(sources, pick)[0]}
    try:
        return [by_name[name] for name in result.arrays["ids"].read().tolist()]
    except KeyError as error:
        raise InputError(f"the image {error} is no longer among the inputs") from None


def _checked_target(target: urls.Url) -> Path:
    name = urls.shown(target)
    if not name or not urls.is_local(target):
        raise InputError(f"images can be sorted only into a local folder; got {name!r}")
    check_parent(target)
    root = Path(urls.absolute(target))
    if root.exists() and (not root.is_dir() or any(root.iterdir())):
        raise FileExistsError(f"{name} exists and is not an empty folder; choose a new name")
    return root


def _fill(folder: Path, files: list[ImageFile], copy: bool) -> None:
    is_local = {url: urls.is_local(url) for url in {file.url for file in files}}
    packed = []
    for number, file in enumerate(files):
        if file.member or file.page or not is_local[file.url]:
            packed.append(file)
        elif copy:
            shutil.copy2(file.path, _free_path(folder, file.name, number))
        else:
            _free_path(folder, file.name, number).symlink_to(file.path)
    for number, (file, stored) in enumerate(zip(packed, fetch(packed), strict=True)):
        try:
            content = unpack(file, stored)
        except (ValueError, zlib.error) as error:
            raise InputError(f"cannot copy the image {file.name!r}: {error}") from None
        name = f"{file.name}.tif" if file.page else file.name
        _free_path(folder, name, number).write_bytes(content)


def _free_path(folder: Path, name: str, number: int) -> Path:
    """A path directly in `folder` that nothing has. It starts with `number` if that is needed."""
    flat = _safe(name)
    path = folder / flat
    while path.is_symlink() or path.exists():
        path, number = folder / f"{number}_{flat}", number + 1
    return path


def _safe(name: str) -> str:
    return _UNSAFE.sub("_", name).encode()[-_NAME_BYTES:].decode(errors="ignore").lstrip(".")
