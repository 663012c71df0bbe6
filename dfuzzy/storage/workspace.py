"""A folder of stages, each a Zarr group named by its kind and fingerprint.

One name always means the same values. So runs that share a workspace need no locks, and a run
carries on in what a killed one left.
"""

from __future__ import annotations

import json
import re
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Literal, NamedTuple

from dfuzzy.errors import InputError
from dfuzzy.progress import logger
from dfuzzy.storage import row_cache, urls
from dfuzzy.storage.folder import METADATA, Folder
from dfuzzy.storage.store import write_group, write_values
from dfuzzy.storage.tree import read_tree, write_tree

DEFAULT_NAME = "dfuzzy-stages"
_NAMED_MARK = ".named"
"""In a workspace of the default name: a user has named it too, so nothing is removed unasked."""

_USED = ".used"
_STAGE_NAME = re.compile(r"[a-z-]+\.[0-9a-f]{32}\.stage")

KEPT_RUNS = 4
_RUNS = ".runs"
_LONGEST_STAGE_SECONDS = 7 * 24 * 3600  # a run that is silent for longer was killed


class StageInfo(NamedTuple):
    """What a workspace knows of one stage."""

    name: str
    kind: str
    size: int
    """In bytes."""
    written: datetime
    """When it was last written or reused."""
    complete: bool


class Workspace:
    """The stages at one URL. Nothing is created there until a stage is stored.

    Attributes
    ----------
    reused : list of str
        The kind of each stage that was found and not computed.
    """

    def __init__(self, url: urls.Url) -> None:
        self.url = urls.absolute(url)
        self.folder = Folder(url)
        self.reused: list[str] = []
        self.run = ""  # the name under which tasks note the cached rows that they use, if they must
        if self.folder.is_file():
            raise NotADirectoryError(f"the workspace {urls.shown(url)} is a file")

    def stage(self, kind: str, fingerprint: str) -> Stage:
        """The place of a stage, which may not be stored yet."""
        return Stage(self, kind, f"{kind}.{fingerprint[:32]}.stage")

    def claim(self, name: str) -> None:
        """Take note that a stage is about to be read or written."""
        if self.url.endswith(f"/{DEFAULT_NAME}"):
            with suppress(OSError):
                self.folder.write(_NAMED_MARK, b"")

    def touch(self, name: str) -> None:
        """Claim a stage that is here, and count its age from now."""
        self.claim(name)
        with suppress(OSError):  # a workspace may be read-only
            self.folder.write(f"{name}/{_USED}", b"used")

    def stage_names(self) -> list[str]:
        """The names of the stages that are here."""
        return list(filter(_STAGE_NAME.fullmatch, self.folder.names()))

    def stages(self) -> list[StageInfo]:
        """The stages that are here, oldest first."""
        found = []
        for name in self.stage_names():
            path = f"{self.folder.path}/{name}"
            sizes = self.folder.filesystem.du(path, total=False)
            mark = f"{path}/{METADATA}"
            marks = {mark, f"{path}/{_USED}"} & set(sizes) or [max(sizes, default=path)]
            written = max(map(self.folder.filesystem.modified, marks)).astimezone(UTC)
            kind = name.partition(".")[0]
            found.append(StageInfo(name, kind, sum(sizes.values()), written, mark in sizes))
        return sorted(found, key=lambda stage: stage.written)

    def prune(self, older_than: timedelta = timedelta(0)) -> list[StageInfo]:
        """Remove the stages that went unused for this long, and nothing else. Returns them."""
        now = datetime.now(UTC)
        old = [s for s in self.stages() if not older_than or now - s.written >= older_than]
        for stage in old:
            self.folder.remove(stage.name)
        return old


class Stage:
    """The place of one stage. It holds a tree of values, a loop's states, or rows."""

    def __init__(self, workspace: Workspace, kind: str, name: str) -> None:
        self.workspace, self.kind, self.name = workspace, kind, name
        self.url = f"{workspace.url}/{name}"
        self.folder = Folder(self.url)

    def read(self, part: str = "", then: Callable[[Any], Any] = lambda tree: tree) -> Any:
        """The stored tree, or None if there is no whole one. `then` may read more of the stage."""
        if METADATA not in self.folder.names(part):
            return None
        self.workspace.touch(self.name)
        try:
            tree = then(read_tree(f"{self.url}/{part}"))
        except InputError as damage:
            logger.warning("%s; computing that stage again", damage)
            self.workspace.folder.remove(f"{self.name}/{part}".rstrip("/"))
            return None
        self.workspace.reused.append(self.kind)
        return tree

    def read_latest(self) -> tuple[int, Any] | None:
        """The highest round of a loop that is stored whole, and its state."""
        for number in sorted(self._rounds(), reverse=True):
            if (state := self.read(str(number))) is not None:
                return number, state
        return None

    def write(self, tree: Any, number: int = 0, first: Callable[[], None] = lambda: None) -> None:
        """Store a tree, or the state after round `number` of a loop in place of those before it.

        The group is written last, after what `first` adds, and is the mark of completion.
        """
        self.workspace.claim(self.name)
        try:
            first()
            url = f"{self.url}/{number or ''}"
            write_tree(url, tree, write=partial(write_values, stamp=self.name))
            if number:
                write_group(self.url, {})
                for earlier in self._rounds():
                    if earlier < number:
                        self.folder.remove(str(earlier))
        except (OSError, InputError) as error:
            # The fit has this stage in memory, so it can go on.
            place = urls.shown(self.workspace.url)
            logger.warning("could not keep a stage in %s: %s", place, error)
            with suppress(OSError):  # on a full disk, the result needs the room more
                if METADATA not in self.folder.names():
                    self.workspace.folder.remove(self.name)

    def _rounds(self) -> list[int]:
        return [int(name) for name in self.folder.names() if name.isdecimal()]


@dataclass
class _Run:
    name: str
    inputs: list[str]
    state: Literal["running", "stopped", "done"] = "running"
    stages: list[str] = field(default_factory=list)
    time: float = 0.0

    @property
    def is_running(self) -> bool:
        return self.state == "running" and time.time() - self.time < _LONGEST_STAGE_SECONDS


class BoundedWorkspace(Workspace):
    """The command's own workspace at `url`, for one run on these `inputs`.

    Each run leaves a record of the stages that it used. When one ends, what no recent run used
    goes, so that the workspace does not grow for ever.
    """

    def __init__(self, url: str, inputs: Sequence[str]) -> None:
        super().__init__(url)
        self._run = _Run(uuid.uuid4().hex, list(inputs))
        self.run = self._run.name

    def claim(self, name: str) -> None:
        """Record that this run uses a stage, so that no other run removes it."""
        if name not in self._run.stages:
            self._run.stages.append(name)
            self._write_record()

    @contextmanager
    def running(self, exists: Callable[[str], bool]) -> Iterator[None]:
        """End the run with this context, and remove what is no longer needed.

        Network features are needed for as long as an input of theirs `exists`.
        """
        try:
            yield
            self._run.state = "done"
        finally:
            if self._run.state != "done":
                self._run.state = "stopped"
            with suppress(OSError):  # the next run tries again
                self._end(exists)

    def _end(self, exists: Callable[[str], bool]) -> None:
        if not self._run.stages:  # so it pushes no other run out
            return
        self._write_record()
        if _NAMED_MARK in self.folder.names():
            return
        runs = self._records()
        ended = [run for run in runs if not run.is_running]
        # A prediction keeps only features, and must not push out the stages of its fit.
        fits = [run for run in ended if not all(map(row_cache.is_cache, run.stages))]
        recent = ended[:KEPT_RUNS] + fits[:KEPT_RUNS]
        kept = {run.name for run in runs if run.is_running or run in recent}
        claimed = {name for run in runs if run.name in kept for name in run.stages}
        for name in self.stage_names():
            if row_cache.is_cache(name):
                kept |= self._trim_cache(name, runs, recent, exists)
            elif name not in claimed and not self._is_in_use(name):
                self.folder.remove(name)
        for run in runs:
            if run.name not in kept:
                self.folder.remove_file(f"{_RUNS}/{run.name}")

    def _trim_cache(
        self, name: str, runs: list[_Run], recent: list[_Run], exists: Callable[[str], bool]
    ) -> set[str]:
        """Drop the rows that only retired runs used. Returns the runs that still hold some."""
        users = [run for run in runs if name in run.stages]
        if self._is_in_use(name):  # that run knows the rows by their places in the files
            return {run.name for run in users}
        folder, holders = Folder(f"{self.url}/{name}"), set()
        needed, unneeded, read_since = set[bytes](), set[bytes](), []
        for run in users:
            keys = row_cache.used_keys(folder, run.name)
            is_current = run.inputs not in read_since and any(map(exists, run.inputs))
            if run in recent or (is_current and not keys <= needed):
                needed |= keys
                holders.add(run.name)
            else:
                unneeded |= keys
            read_since += [run.inputs] * (run.state == "done")
        row_cache.evict(folder, unneeded - needed, {run.name for run in users} - holders)
        return holders

    def _is_in_use(self, name: str) -> bool:
        """Asked anew for each stage, since a run may begin at any moment."""
        return any(run.is_running and name in run.stages for run in self._records())

    def _records(self) -> list[_Run]:
        """The runs, the latest first."""
        runs = []
        for name in self.folder.names(_RUNS):
            with suppress(FileNotFoundError, ValueError, TypeError):  # gone, or no record
                runs.append(_Run(**json.loads(self.folder.read(f"{_RUNS}/{name}"))))
        return sorted(runs, key=lambda run: -run.time)

    def _write_record(self) -> None:
        self._run.time = time.time()
        name, record = f"{_RUNS}/{self._run.name}", json.dumps(asdict(self._run)).encode()
        with suppress(OSError):  # storing the stage fails too, and says so
            self.folder.write(f"{_RUNS}/.folder", b"")
            self.folder.replace(name, record, scratch="")
