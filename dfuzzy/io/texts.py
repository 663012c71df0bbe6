"""Open folders and zip files of text files as samples: one document a file."""

import struct
import zlib
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from dask.task_spec import Task

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.blocks import Samples, even_bounds
from dfuzzy.blocks.inputs import RawTable
from dfuzzy.errors import InputError
from dfuzzy.io.images.files import ImageFile, fetch, in_tasks, unpack
from dfuzzy.io.images.listing import is_image_name, list_files, others_note, visible_files
from dfuzzy.io.options import Options, allow
from dfuzzy.io.readers.arrays import lazy_rows
from dfuzzy.io.source import Source, decode, find_encoding

_SUFFIXES = (".txt", ".md")
_FILES_A_TASK = 512
_SURVEYED = 16
_TEXTS_AN_IMAGE = 20  # more than any image has captions and annotations


def holds_texts(source: Source) -> bool:
    """Whether most files of a folder or zip file are text files, and hardly any are images."""
    names = (
        [file.name for file in visible_files(source)] if source.is_folder or source.is_zip else []
    )
    texts, images = (sum(map(is_one, names)) for is_one in (_is_text_name, is_image_name))
    return 2 * texts > len(names) and texts > _TEXTS_AN_IMAGE * images


def open_texts(sources: Sequence[Source], options: Options) -> Samples:
    """A table of one column of text, with ids and labels as images have them."""
    allow(options, f"the texts of {sources[0].name}", "skip_bad")
    files, folders, others = list_files(sources, pick_texts)
    skipped: tuple[str, ...] = ()
    with progress.stage("opening"):
        if options.get("skip_bad"):
            sound = in_tasks(_are_sound, files, _FILES_A_TASK, "check-texts")
            if not any(sound):
                raise InputError(f"none of the {len(files)} texts can be read")
            skipped = tuple(file.name for file, ok in zip(files, sound, strict=True) if not ok)
            files, folders = list(compress(files, sound)), list(compress(folders, sound))
        some = "".join(text[:1000] for text in _read(files[:: -(-len(files) // _SURVEYED)]).flat)
    if sum(map(str.isdigit, some)) > sum(map(str.isalpha, some)):
        raise InputError(
            f"the text files of {sources[0].name} hold mostly numbers; to join them as tables, "
            "name them with a pattern such as *.txt"
        )
    count, bounds = len(files), even_bounds(len(files), _FILES_A_TASK)
    words = lazy_rows((count, 1), object, lambda a, b: Task(None, _read, files[a:b]), bounds)
    codes = lazy_rows((count, 1), float, lambda a, b: Task(None, np.zeros, (b - a, 1)))
    text = np.dtypes.StringDType()
    return Samples(
        codes[:, :0],
        ids=np.array([file.name for file in files], text),
        labels=np.array(folders, text),
        skipped=skipped,
        notes=tuple(others_note(others)),
        raw=RawTable(codes, None, ("prose",), words=words),
    )


def lines_note(sources: Sequence[object], samples: Samples) -> list[str]:
    """A note if several text files were read as tables, since they may be meant as documents."""
    names = [source.name for source in sources if isinstance(source, Source)]
    if len(names) > 1 and all(map(_is_text_name, names)) and samples.raw:
        return ["each line is a text; for one text a file, name their folder"] * (
            samples.raw.kinds == ("prose",)
        )
    return []


def _is_text_name(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def pick_texts(files: Sequence[ImageFile]) -> Iterator[tuple[ImageFile, bool]]:
    """The text files, for `list_files`."""
    return ((file, False) for file in files if _is_text_name(file.name))


def _are_sound(files: list[ImageFile]) -> list[bool]:
    return [isinstance(text, str) for text in _each_text(files)]


def _read(files: list[ImageFile]) -> Array:
    block = np.empty((len(files), 1), object)
    for row, text in enumerate(_each_text(files)):
        if isinstance(text, InputError):
            raise text
        block[row] = text
    return block


def _each_text(files: list[ImageFile]) -> Iterator[str | InputError]:
    for file, stored in zip(files, fetch(files), strict=True):
        try:
            content = unpack(file, stored)
            if (text := decode(content, find_encoding(content) or "utf_8")) is None:
                raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252")
            yield text
        except (OSError, ValueError, struct.error, zlib.error) as error:
            reason = getattr(error, "strerror", None) or error
            advice = "`skip_bad=True` leaves such files out"
            yield InputError(f"cannot read the text {file.name!r}: {reason}; {advice}")
