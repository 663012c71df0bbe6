"""The place of a result: what may be written there, and whether a finished one is."""

import glob
import json
import os
from collections.abc import Iterable
from typing import Any, ClassVar

import fsspec
from fsspec.registry import known_implementations

from dfuzzy.errors import InputError
from dfuzzy.results.arrays import DIMENSIONS
from dfuzzy.storage import urls
from dfuzzy.storage.atomic import DRAFT, AtomicGroup, check_writable
from dfuzzy.storage.folder import METADATA

FORMAT = "dfuzzy-result"
FORMAT_VERSION = 2


def check_output(
    url: urls.Url, *, overwrite: bool = False, inputs: Iterable[urls.Url] = ()
) -> None:
    """Refuse a place to which a result must not or cannot be written. Call this before the work."""
    check_apart(url, inputs)
    Output(url).check_replaceable(overwrite)
    check_writable(url)


def check_apart(url: urls.Url, inputs: Iterable[urls.Url]) -> None:
    """Refuse an output that is, holds or lies inside one of `inputs`, which may be patterns."""
    for given in inputs:
        # Judged by name, since the input's storage may be out of reach by now.
        if _storage_class(given) != _storage_class(url):
            continue
        # A pattern may match the result that an earlier run left here, which was never read.
        matches = [m for m in _matches(given) if not _is_earlier_result(m, url)]
        for source in [given, *matches]:
            holds, inside = urls.contains(url, source), urls.contains(source, url)
            if holds or inside:
                relation = "is" if holds and inside else "holds" if holds else "lies inside"
                raise InputError(
                    f"the output {urls.shown(url)} {relation} the input {urls.shown(given)}"
                )


def _is_earlier_result(match: str, url: urls.Url) -> bool:
    return urls.contains(url, match) and Output(url).holds_result()


def _storage_class(url: urls.Url) -> str:
    protocol = fsspec.core.split_protocol(os.fspath(url))[0] or "file"
    return str(known_implementations.get(protocol, {}).get("class", protocol))


def _matches(pattern: urls.Url) -> list[str]:
    filesystem, path = urls.locate(pattern)
    # A pattern is recorded with the folder that it was typed in, whose name may hold brackets.
    home, rest = path, list[str]()
    while glob.has_magic(home) and not filesystem.exists(home):
        home, _, last = home.rpartition("/")
        rest.insert(0, last)
    found = filesystem.glob("/".join([glob.escape(home), *rest])) if rest else []
    return list(map(filesystem.unstrip_protocol, found))


class Output(AtomicGroup):
    """The folder or prefix of one result."""

    members = (*DIMENSIONS, "model")
    marks: ClassVar = {"format": FORMAT, "format_version": FORMAT_VERSION}

    def finished(self) -> tuple[str, dict[str, Any]]:
        """The URL of the group that holds the finished result, and the result's attributes."""
        attributes = self._attributes()
        if attributes is None:
            names = self.folder.names()
            if names and not self._contents():
                raise InputError(
                    f"{self.name} is unfinished: its run has stopped or is still going"
                )
            if not names and not self.folder.exists():
                raise FileNotFoundError(f"{self.name} does not exist")
            raise InputError(f"{self.name} is not a dfuzzy result")
        if attributes.get("complete") is True:
            return self.url, attributes
        draft = attributes.get("committed")
        if draft in self.folder.names() and draft.startswith(DRAFT):
            return Output(f"{self.url}/{draft}").finished()
        raise InputError(f"{self.name} is unfinished: it is not marked complete")

    def holds_result(self) -> bool:
        """Whether a run has ever committed a result here."""
        return self._attributes() is not None

    def check_replaceable(self, overwrite: bool) -> None:
        """Allow nothing, what an unfinished run left, or with `overwrite` a result."""
        # Listed first: a run that publishes meanwhile marks the folder before it adds members.
        others = self._contents()
        if self.holds_result():
            if not overwrite:
                raise FileExistsError(
                    f"{self.name} already holds a result; replace it with `overwrite=True`"
                )
        elif others or self.folder.is_file():
            raise FileExistsError(
                f"{self.name} exists and is not a dfuzzy result, so it will not be replaced"
            )

    def _listed(self, attributes: dict[str, Any]) -> list[str]:
        return [*attributes["arrays"], "model"]

    def _attributes(self) -> dict[str, Any] | None:
        """The attributes of the result that is here, or None if there is none."""
        try:
            attributes = json.loads(self.folder.read(METADATA))["attributes"]
        except (FileNotFoundError, NotADirectoryError, KeyError):
            return None
        except (ValueError, TypeError):
            raise InputError(f"{self.name} is damaged: its {METADATA} cannot be read") from None
        if not isinstance(attributes, dict) or attributes.get("format") != FORMAT:
            return None
        version = attributes.get("format_version")
        if version not in range(1, FORMAT_VERSION + 1):
            raise InputError(
                f"{self.name} has format version {version}, and this dfuzzy reads up to "
                f"{FORMAT_VERSION}; upgrade dfuzzy"
            )
        return attributes
