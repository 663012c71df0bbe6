"""Find the image files among some inputs, by name or else by their first bytes, and name them."""

import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from zipfile import ZIP_DEFLATED

from dfuzzy.errors import InputError
from dfuzzy.io.images.files import TIFF_SIGNATURE, ImageFile, Member, heads, in_tasks, read_tiffs
from dfuzzy.io.readers import zarr
from dfuzzy.io.source import Source, is_plain
from dfuzzy.storage import urls

_SYSTEM_FILE = re.compile(r"(^|/)(\.(?!\.?/)|__MACOSX/|@eaDir/|Thumbs\.db$|desktop\.ini$)")
_DIGITS = re.compile(r"[0-9]+")
_MOST_EXPANSION = 500
_HARMLESS_BYTES = 2**31
_TIFFS_A_TASK = 256
_TIFF_SUFFIXES = (".tif", ".tiff")
_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jfif", *_TIFF_SUFFIXES, ".bmp", ".webp", ".gif"),
    *(".pgm", ".ppm", ".pbm", ".pnm"),
)
# Camera raw files, overviews, thumbnails and backups start like images, but repeat one.
_COMPANIONS = {".arw", ".cr2", ".dng", ".nef", ".nrw", ".pef", ".srw", ".3fr", ".iiq"}
_COMPANIONS |= {".ovr", ".msk", ".thm", ".bak", ".jpg_original"}
_SIDECARS = {".txt", ".json", ".csv", ".tsv", ".xml", ".xmp", ".yaml", ".yml", ".npy", ".npz"}
_SIDECARS |= {".mat", ".cls", ".caption", ".tfw", ".prj"}
_PROBED = 200
_SIGNATURE = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|%b" % TIFF_SIGNATURE.pattern
    # Text can start with BM or P1, so more of these headers must fit.
    + rb"|BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0"
    + rb"|P[1-6]\r?\n(#[^\n]*\n|\s)*\d+ +\d+\s|P[56](\s+\d+){2}\s+(255|65535)\n(?!P\d)",
    re.DOTALL,
)


Picker = Callable[[Sequence[ImageFile]], Iterator[tuple[ImageFile, bool]]]
"""Gives the samples among some files, and whether each is a TIFF."""


def holds_images(source: Source) -> bool:
    """Whether `source` is an image, or a folder or zip file that is in no other format."""
    if source.is_folder:
        return not zarr.recognises(source)
    if source.gzipped:
        return False
    if not source.is_zip:
        is_long = re.match(rb"P[1-6]\s", source.head)  # comments may lengthen a PGM header
        (head,) = heads([_single_file(source, "")]) if is_long else [source.head]
        return is_image_name(source.name) or bool(_SIGNATURE.match(head))
    if source.name.lower().endswith((".npz", ".xlsx")) or source.is_workbook:
        return False  # though a workbook may have pictures in it
    with source.open_zip() as archive:
        names = archive.namelist()
    others = [name for name in names if not name.endswith(".npy")]
    if len(others) == len(names) or any(map(is_image_name, others)):
        return True
    return bool(others) and any(pick_images(visible_files(source)))


def list_files(
    sources: Sequence[Source], pick: Picker
) -> tuple[list[ImageFile], list[str], Counter[str]]:
    """The samples of each input in turn, the folder of each, and the other files' suffixes.

    A sample is named by its path from where the inputs part. Hidden and system files do not count.
    """
    places = [(_place(source), source) for source in sources]
    if not any(map(_is_container, sources)):  # a shell lists 10.png before 2.png
        places.sort(key=lambda item: _natural(item[0]))
    homes = [place if _is_container(s) else posixpath.dirname(place) for place, s in places]
    root = posixpath.commonpath(homes).rstrip("/") + "/"
    files, folders, others = [], [], Counter[str]()
    images: list[tuple[ImageFile, bool, str]] = []
    for home, (place, source) in zip(homes, places, strict=True):
        prefix, top = f"{home}/".removeprefix(root), posixpath.basename(home).removesuffix(".zip")
        if _is_container(source):
            found = _samples_inside(source, pick, others)
        else:
            single = _single_file(source, posixpath.basename(place))
            found = [(single, bool(TIFF_SIGNATURE.match(source.head)))]
        for file, is_tiff in found:
            folder = f"{top}/{file.name}".rsplit("/", 2)[-2]
            images.append((ImageFile(prefix + file.name, *file[1:]), is_tiff, folder))
    tiffs = [file for file, is_tiff, _ in images if is_tiff]
    stacks = iter(in_tasks(_pages, tiffs, _TIFFS_A_TASK, "list-pages") if tiffs else [])
    for file, is_tiff, folder in images:
        pages = next(stacks) if is_tiff else [file]
        files += pages
        folders += [folder] * len(pages)
    name, count = Counter(file.name for file in files).most_common(1)[0]
    if count > 1:
        kind = "image" if pick is pick_images else "file"
        raise InputError(f"the {kind} {name!r} is among the inputs {count} times")
    return files, folders, others


def others_note(others: Counter[str]) -> Iterator[str]:
    """The note on the files that `list_files` left out, if it left out any."""
    if count := others.total():
        kinds = ", ".join(suffix or "no suffix" for suffix, _ in others.most_common(3))
        yield f"{count} other file{'s' * (count > 1)} left out ({kinds})"


def _single_file(source: Source, name: str) -> ImageFile:
    return ImageFile(name, source.url, urls.locate(source.url)[1], stop=source.size)


def _pages(files: list[ImageFile]) -> list[list[ImageFile]]:
    """The samples in each TIFF. One that cannot be read stays whole, and is reported later."""
    stacks = []
    found = read_tiffs(files, lambda stack, _: (stack.pages(), stack.first))
    for file, result in zip(files, found, strict=True):
        offsets, first = ([], 0) if isinstance(result, Exception) else result
        if len(offsets) > 1:
            numbered = enumerate(offsets, start=1)
            stacks.append([file._replace(name=f"{file.name}#{n}", page=at) for n, at in numbered])
        else:
            stacks.append([file if offsets in ([], [first]) else file._replace(page=offsets[0])])
    return stacks


def _is_container(source: Source) -> bool:
    return source.is_folder or source.is_zip


def _place(source: Source) -> str:
    """The full path by which the user knows an input, so with links not followed."""
    _, is_url, path = source.name.rpartition("://")
    full = path if is_url else Path(path).expanduser().absolute().as_posix()
    return _printable(posixpath.normpath("/" + full.lstrip("/")))


def _printable(name: str) -> str:
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def _natural(name: str) -> tuple[str, str]:
    """A key that sorts 2 before 10, ignores case, and keeps a folder's files together."""
    return _DIGITS.sub(lambda run: run[0].zfill(32), name).casefold().replace("/", "\0"), name


def visible_files(source: Source) -> list[ImageFile]:
    """The files in a folder or zip file, but for hidden and system files."""
    inside = _folder_files(source) if source.is_folder else _zip_files(source)
    return [file for file in inside if not _SYSTEM_FILE.search(file.name)]


def _samples_inside(
    source: Source, pick: Picker, others: Counter[str]
) -> list[tuple[ImageFile, bool]]:
    visible = visible_files(source)
    images = list(pick(visible))
    names = {file.name for file, _ in images}
    rest = Counter(_suffix_of(file.name) for file in visible if file.name not in names)
    if not images:
        what = "is not a Zarr array or group, and holds" if source.is_folder else "holds"
        hint = f"; its files are mostly {rest.most_common(1)[0][0]!r}" if rest else ""
        raise InputError(f"{source.name} {what} no PNG, JPEG, TIFF, BMP, WebP or PGM images{hint}")
    expanded = sum(file.member.size for file, _ in images if file.member)
    if expanded > max(_HARMLESS_BYTES, _MOST_EXPANSION * source.size):
        raise InputError(
            f"{source.name} would expand to {expanded / 1e9:.0f} GB, over the limit of "
            f"{_MOST_EXPANSION} times its size; unzip it first if that is meant"
        )
    others.update(rest)
    return sorted(images, key=lambda image: _natural(image[0].name))


def _folder_files(source: Source) -> Iterator[ImageFile]:
    _, root = urls.locate(source.url)
    for name, size in source.files.items():
        file = ImageFile(_printable(name), source.url, f"{root}/{name}")
        yield file if size is None else file._replace(stop=size)


def _zip_files(source: Source) -> Iterator[ImageFile]:
    with source.open_zip() as archive:
        members = sorted(archive.infolist(), key=lambda member: member.header_offset)
    _, path = urls.locate(source.url)
    spans = pairwise([*(member.header_offset for member in members), source.size])
    for member, (start, stop) in zip(members, spans, strict=True):
        if not 0 <= start < stop - member.compress_size:
            raise source.damaged(f"{member.filename!r} does not fit in its place")
        may_be_image = is_image_name(member.filename) or not _suffix_of(member.filename)
        if may_be_image and member.file_size and not is_plain(member):
            raise InputError(f"{source.name} is encrypted or unusually compressed; unzip it first")
        if not member.is_dir():
            name = member.filename.replace("\\", "/")
            packing = Member(member.file_size, member.compress_type == ZIP_DEFLATED, member.CRC)
            yield ImageFile(name, source.url, path, start, stop, packing)


def is_image_name(name: str) -> bool:
    """Whether `name` promises an image, so that anything else in the file is a fault."""
    return name.lower().endswith(_SUFFIXES)


def _suffix_of(name: str) -> str:
    """The suffix in lower case. `Path` takes several times as long."""
    stem, _, suffix = name.rpartition("/")[2].rpartition(".")
    return f".{suffix.lower()}" if stem else ""


def pick_images(files: Sequence[ImageFile]) -> Iterator[tuple[ImageFile, bool]]:
    """The images among `files`, in any order, and whether each is a TIFF."""
    by_suffix = defaultdict(list)
    for file in files:
        by_suffix[_suffix_of(file.name)].append(file)
    unknown = []
    for suffix, alike in by_suffix.items():
        if suffix in _SUFFIXES:
            yield from ((file, suffix in _TIFF_SUFFIXES) for file in alike)
        elif suffix not in _COMPANIONS:
            probed = heads(alike[:: -(-len(alike) // _PROBED)])
            if suffix not in _SIDECARS or any(map(_SIGNATURE.match, probed)):
                unknown += alike
    for file, head in zip(unknown, heads(unknown), strict=True):
        if _SIGNATURE.match(head):
            yield file, bool(TIFF_SIGNATURE.match(head))
