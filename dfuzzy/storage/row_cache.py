"""A stage that holds a costly result for each row, found again by the row's content.

Each task writes what it computed to a loose file, so a killed run keeps it, and the driver packs
loose files together. A file holds its keys, and then for each key a CRC-32 and the values as
float32. Whatever is missing or fails its check is computed again, so there are no locks.
"""

from __future__ import annotations

import hashlib
import re
import time
import uuid
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from dfuzzy._types import Array
from dfuzzy.progress import logger
from dfuzzy.storage import urls
from dfuzzy.storage.folder import Folder

if TYPE_CHECKING:
    from dfuzzy.storage.workspace import Workspace

_KEY = np.dtype("V16")
_FILE_NAME = re.compile(r"\d+-[0-9a-f]{32}\.\d+\.(loose|pack)")
_FILES_A_PACK = 512


@dataclass(frozen=True, eq=False)
class RowCache:
    """The results that were at `url` when it was opened, and the place for new ones."""

    url: str
    width: int
    files: list[str]
    keys: Array
    """In ascending order, and among equal keys the newest first."""
    places: Array
    """For each key, the number of its file and the first byte of its record."""
    run: str = ""
    """The run in whose name tasks note the keys that they use, if they must."""

    @classmethod
    def open(cls, workspace: Workspace, kind: str, fingerprint: str, width: int) -> RowCache:
        """The cache of the function that has this fingerprint. `kind` ends in ``-features``."""
        stage = workspace.stage(kind, fingerprint)
        url, folder = stage.url, stage.folder
        (workspace.touch if _files(folder) else workspace.claim)(stage.name)
        pack(url)
        files = _files(folder)[::-1]
        heads = _heads(folder, files)
        keys, places = [np.empty(0, _KEY)], [np.empty((0, 2), np.int64)]
        for number, head in enumerate(heads):
            keys.append(np.frombuffer(head, _KEY, len(head) // _KEY.itemsize))
            starts = len(head) + _record_size(width) * np.arange(len(keys[-1]))
            places.append(np.column_stack([np.full_like(starts, number), starts]))
        joined = np.concatenate(keys)
        order = np.argsort(joined, kind="stable")
        return cls(url, width, files, joined[order], np.concatenate(places)[order], workspace.run)

    def __sizeof__(self) -> int:
        return self.keys.nbytes + self.places.nbytes

    def apply(self, function: Callable[[Array], Array], block: Array, variant: str = "") -> Array:
        """``function(block)``, for which `function` sees only the rows that are new.

        A `variant` of the function, which only a worker may know of, has results of its own.
        """
        keys = [_key(row, variant) for row in block]
        if self.run:
            with _optional(self.url):
                Folder(self.url).write(f"{self.run}.{uuid.uuid4().hex}.keys", b"".join(keys))
        records = self._records(keys)
        if new := [row for row, key in enumerate(keys) if not _is_sound(key, records[row])]:
            for row, values in zip(new, function(block[new]), strict=True):
                content = values.astype("<f4").tobytes()
                records[row] = _check(keys[row], content) + content
            with _optional(self.url):
                _write(Folder(self.url), {keys[row]: records[row] for row in new}, "loose")
        table = np.frombuffer(b"".join(records), "<f4").reshape(len(block), -1)
        return table[:, 1:].copy()

    def _records(self, keys: list[bytes]) -> list[bytes]:
        records = [b""] * len(keys)
        wanted = np.frombuffer(b"".join(keys), _KEY)
        firsts = np.searchsorted(self.keys, wanted)
        known = np.flatnonzero(np.searchsorted(self.keys, wanted, side="right") > firsts)
        size = _record_size(self.width)
        spans = [(self.files[f], at, at + size) for f, at in self.places[firsts[known]].tolist()]
        for row, record in zip(known, _read(Folder(self.url), spans), strict=True):
            records[row] = record
        return records


def pack(url: str) -> int:
    """Join a cache's loose files. Returns the number of their rows."""
    from dfuzzy.storage.store import write_group

    files = _files(folder := Folder(url))
    loose = [name for name in files if name.endswith(".loose")]
    with _optional(url):
        for first in range(0, len(loose), _FILES_A_PACK):
            _repack(folder, loose[first : first + _FILES_A_PACK], dropped=set())
        if files:
            write_group(url, {})
    return sum(map(_count, loose))


def is_cache(stage: str) -> bool:
    """Whether the stage of this name is a `RowCache`."""
    return stage.partition(".")[0].endswith("-features")


def used_keys(folder: Folder, run: str) -> set[bytes]:
    """The keys that the tasks of an ended `run` noted. Their notes are joined into one."""
    notes = [name for name in folder.names() if name.startswith(f"{run}.")]
    content: list[bytes] = []
    folder.for_each(lambda name: content.append(folder.read(name)), notes)
    keys = {key for note in content for key in _split_keys(note)}
    if len(notes) > 1:
        folder.write(f"{run}.{uuid.uuid4().hex}.keys", b"".join(keys))
        folder.for_each(folder.remove_file, notes)
    return keys


def evict(folder: Folder, keys: set[bytes], runs: set[str]) -> None:
    """Remove these keys' rows, and the notes of `runs`, from a cache that nobody is reading."""
    for name in _files(folder) if keys else ():
        if not keys.isdisjoint(_split_keys(*_heads(folder, [name]))):
            _repack(folder, [name], dropped=keys)
    notes = [name for name in folder.names() if name.partition(".")[0] in runs]
    folder.for_each(folder.remove_file, notes)


def _repack(folder: Folder, names: list[str], dropped: set[bytes]) -> None:
    """Replace these files by one that has their sound records, but for the `dropped` keys."""
    kept = {}
    for name, content in zip(names, _read(folder, [(n, 0, None) for n in names]), strict=True):
        head = _KEY.itemsize * _count(name)
        size = (len(content) - head) // _count(name)
        for row, key in enumerate(_split_keys(content[:head])):
            record = content[head + row * size : head + (row + 1) * size]
            if key not in dropped and _is_sound(key, record):
                kept[key] = record
    if kept:
        _write(folder, kept, "pack")
    folder.for_each(folder.remove_file, names)


def _heads(folder: Folder, names: list[str]) -> list[bytes]:
    """The keys of each of these files."""
    return _read(folder, [(name, 0, _KEY.itemsize * _count(name)) for name in names])


def _split_keys(content: bytes) -> list[bytes]:
    return [content[at : at + _KEY.itemsize] for at in range(0, len(content), _KEY.itemsize)]


def _key(row: Array, variant: str) -> bytes:
    digest = hashlib.sha256(f"{(row.dtype.str, row.shape)}{variant}".encode())
    is_text = row.dtype == object
    digest.update(repr(row.tolist()).encode() if is_text else np.ascontiguousarray(row).data)
    return digest.digest()[: _KEY.itemsize]


def _record_size(width: int) -> int:
    return 4 * (1 + width)


def _check(key: bytes, content: bytes) -> bytes:
    return zlib.crc32(key + content).to_bytes(4, "little")


def _is_sound(key: bytes, record: bytes) -> bool:
    return record[:4] == _check(key, record[4:])


def _files(folder: Folder) -> list[str]:
    """The files of a cache, oldest first."""
    return sorted(filter(_FILE_NAME.fullmatch, folder.names()))


def _count(name: str) -> int:
    return int(name.split(".")[1])


def _read(folder: Folder, spans: Sequence[tuple[str, int, int | None]]) -> list[bytes]:
    """These ranges of bytes. Another run may have packed or pruned a file, which gives none."""
    if not spans:
        return []
    names, starts, stops = map(list, zip(*spans, strict=True))
    found = folder.filesystem.cat_ranges([f"{folder.path}/{n}" for n in names], starts, stops)
    return [b"" if isinstance(content, Exception) else content for content in found]


def _write(folder: Folder, records: dict[bytes, bytes], state: str) -> None:
    name = f"{time.time_ns()}-{uuid.uuid4().hex}.{len(records)}.{state}"
    folder.write(name, b"".join([*records, *records.values()]))


@contextmanager
def _optional(url: str) -> Iterator[None]:
    """The fit has these results in memory, so it can go on if storing fails."""
    try:
        yield
    except OSError as error:
        logger.warning("could not keep results in %s: %s", urls.shown(url), error.strerror or error)
