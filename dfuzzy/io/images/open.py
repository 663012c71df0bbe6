"""Choose one size and colouring for a set of images, and read them in blocks."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from itertools import compress
from typing import Any, NamedTuple, TypeVar

import numpy as np
from dask.task_spec import Task
from PIL import Image

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.blocks import Samples
from dfuzzy.blocks.inputs import with_draft
from dfuzzy.errors import InputError
from dfuzzy.io.images.files import ImageFile, fetch, in_tasks, unpack
from dfuzzy.io.images.listing import list_files, others_note, pick_images
from dfuzzy.io.images.pixels import (
    Exposure,
    Layout,
    decode,
    exposure_of,
    is_deep,
    shared_levels,
    to_pixels,
)
from dfuzzy.io.options import Options, allow
from dfuzzy.io.readers.arrays import lazy_rows
from dfuzzy.io.schema import Schema
from dfuzzy.io.source import Source
from dfuzzy.parameters import check_integer
from dfuzzy.storage import urls

_T = TypeVar("_T")

_PHOTO_SIDE = 256  # what most networks scale a photo to before they crop it
_GREY_SIDE = 128
_LARGEST_SIDE = 4096
_SURVEYED = 200
_EXCEPTIONS = 0.1  # so small a fraction of the images decides neither size, colour nor levels
_THUMBNAIL = Layout(32, 32, colour=True, levels=(0, 0))
_COMPRESSION_TINT = 8
_COLOURED_AREA = 0.01
_CHECKS = 48
_TINY_PIXELS = 64 * 64

# Tiny images are decoded mostly in Python, where threads only take turns, and slowly.
_one_at_a_time = threading.Lock()


class _Look(NamedTuple):
    """What one image is like."""

    size: tuple[int, int]
    colour: bool
    exposure: Exposure | None


def open_images(sources: Sequence[Source], options: Options, like: Schema) -> Samples:
    """Open folders, zip files and single images as lazy samples, by default as `like` were.

    They are bytes of shape (n, height, width), or (n, height, width, 3) in colour. ``ids`` are
    relative paths, and ``labels`` the names of the folders that the files lie in. To find the
    files that ``skip_bad`` leaves out, every file is decoded now.
    """
    allow(options, f"the images of {sources[0].name}", "image_size", "colour", "skip_bad")
    if len(before := like.sample_shape) > 1:
        options = Options(image_size=(before[0], before[1]), colour=before[2:] == (3,)) | options
    size = _checked_size(options["image_size"]) if "image_size" in options else None
    files, folders, others = list_files(sources, pick_images)
    skipped: tuple[str, ...] = ()
    with progress.stage("opening"):
        if options.get("skip_bad"):
            faults = in_tasks(_faults, files, -(-len(files) // _CHECKS), "check-images")
            if all(faults):
                raise InputError(f"none of the {len(files)} images can be read; {faults[0]}")
            skipped = tuple(file.name for file in compress(files, faults))
            sound = [not fault for fault in faults]
            files, folders = list(compress(files, sound)), list(compress(folders, sound))
        # Opening all would take half as long as reading them.
        drawn = np.sort(np.random.default_rng(0).permutation(len(files))[:_SURVEYED])
        looks = in_tasks(_looks, [files[at] for at in drawn], _SURVEYED // 4, "survey-images")
    if (colour := options.get("colour")) is None:
        colour = sum(look.colour for look in looks) > _EXCEPTIONS * len(looks)
    height, width = size or _default_size([look.size for look in looks], colour)
    exposures = [look.exposure for look in looks if look.exposure]
    exceptions = max(1, int(_EXCEPTIONS * len(exposures)))
    black, white = like.levels or shared_levels(exposures, exceptions)
    layout = Layout(height, width, colour, (black, white))

    shape = (len(files), *layout.shape)
    tiny = max(math.prod(look.size) for look in looks) <= _TINY_PIXELS
    in_turn = tiny and all(urls.is_local(url) for url in {file.url for file in files})

    def decoded(side: int) -> Any:
        settings = layout, side, in_turn
        return lazy_rows(shape, np.uint8, lambda a, b: Task(None, _read, files[a:b], *settings))

    data = decoded(side := max(height, width, _PHOTO_SIDE))
    if colour and any(min(look.size) >= 2 * side for look in looks):
        data = with_draft(data, decoded(side // 2))
    text = np.dtypes.StringDType()
    return Samples(
        data,
        ids=np.array([file.name for file in files], text),
        labels=np.array(folders, text),
        skipped=skipped,
        notes=tuple(_notes(looks, layout, others)),
        levels=layout.levels if any(layout.levels) else None,
    )


def _checked_size(size: object) -> tuple[int, int]:
    sides = size if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
    height, width = (check_integer("the image size", side) for side in sides)
    if max(height, width) > _LARGEST_SIDE:
        raise InputError(f"the image size must be at most {_LARGEST_SIDE} a side; got {size}")
    return height, width


def _default_size(sizes: list[tuple[int, int]], colour: bool) -> tuple[int, int]:
    """Small images that are alike keep their size. Others get that of a photo, or less if grey."""
    usual, count = Counter(sizes).most_common(1)[0]
    if len(sizes) - count <= _EXCEPTIONS * len(sizes) and max(usual) <= _PHOTO_SIDE:
        return usual
    if colour:
        return _PHOTO_SIDE, _PHOTO_SIDE
    median = np.median(sizes, axis=0)
    height, width = np.ceil(median * min(_GREY_SIDE, median.max()) / median.max())
    return int(height), int(width)


def _notes(looks: list[_Look], layout: Layout, others: Counter[str]) -> Iterator[str]:
    if any(look.size != layout.shape[:2] for look in looks):
        how = "scaled and cropped" if layout.colour else "resized"
        yield f"images {how} to {layout.height} x {layout.width}"
    if not layout.colour and any(look.colour for look in looks):
        yield "colour images turned grey"
    black, white = layout.levels
    if white and (black, white) != (0, 2**16 - 1):
        yield f"values from {black:g} to {white:g} taken as black to white"
    exposures = [look.exposure for look in looks if look.exposure]
    if any(each.usual[0] < black or each.usual[1] > white for each in exposures):
        yield "images with values beyond that are scaled to their own range"
    elif any(each.full[0] < black or each.full[1] > white for each in exposures):
        yield "extreme pixels clipped"
    yield from others_note(others)


def _faults(files: list[ImageFile]) -> list[str]:
    return list(_each_image(files, _PHOTO_SIDE, lambda image: ""))


def _looks(files: list[ImageFile]) -> list[_Look]:
    return list(map(_or_stop, _each_image(files, _PHOTO_SIDE, _look)))


def _look(image: Image.Image) -> _Look:
    size = (image.height, image.width)
    if is_deep(image):
        return _Look(size, False, exposure_of(image))
    tint = np.ptp(to_pixels(image, _THUMBNAIL), axis=2)
    return _Look(size, bool(np.mean(tint > _COMPRESSION_TINT) > _COLOURED_AREA), None)


def _read(files: list[ImageFile], layout: Layout, side: int, in_turn: bool) -> Array:
    block = np.empty((len(files), *layout.shape), np.uint8)
    images = _each_image(files, side, lambda image: to_pixels(image, layout))
    with _one_at_a_time if in_turn else nullcontext():
        for row, pixels in enumerate(images):
            block[row] = _or_stop(pixels)
    return block


def _each_image(
    files: list[ImageFile], side: int, use: Callable[[Image.Image], _T]
) -> Iterator[_T | str]:
    """What `use` gives for each image, or why it cannot be read."""
    for file, stored in zip(files, fetch(files), strict=True):
        try:
            yield use(decode(unpack(file, stored), side))
        except MemoryError:
            raise
        except Exception as error:  # Pillow's decoders raise errors of many types
            reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
            yield f"cannot read the image {file.name!r}: {reason}"


def _or_stop(result: _T | str) -> _T:
    if isinstance(result, str):
        raise InputError(f"{result}; `skip_bad=True` leaves such files out")
    return result
