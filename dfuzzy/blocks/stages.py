"""Stages: costly results that are stored in a workspace, and found again by their fingerprint.

Outside a workspace all of this just computes, and Zarr is not even imported.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import wraps
from os import PathLike
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import numpy as np
import scipy

from dfuzzy._version import build
from dfuzzy.blocks.fingerprint import NoFingerprintError, fingerprint
from dfuzzy.blocks.rows import Rows
from dfuzzy.progress import assigned

if TYPE_CHECKING:
    from dfuzzy.storage.workspace import Stage, Workspace

_P = ParamSpec("_P")
_T = TypeVar("_T")

CHECKPOINT_SECONDS = 5.0

_current: ContextVar[Workspace | None] = ContextVar("workspace", default=None)


@contextmanager
def workspace(url: str | PathLike[str]) -> Iterator[Workspace]:
    """Keep the costly stages of each fit in this context at `url`, and reuse those found there.

    A stage is reused only for the same data, parameters, seed and build of dfuzzy, so give
    ``random_state`` a number. The result is the same with a workspace as without.

    Parameters
    ----------
    url : str or path
        A local path or an fsspec URL that the workers can reach as well.

    Yields
    ------
    Workspace
        It has ``stages()`` and ``prune()``, and lists what was ``reused``.
    """
    from dfuzzy.storage.workspace import Workspace

    with using(opened := Workspace(url)):
        yield opened


def using(opened: Workspace) -> AbstractContextManager[None]:
    """Make `opened` the workspace of each fit in this context."""
    return assigned(_current, opened)


def current_workspace() -> Workspace | None:
    """The workspace that a fit started now would use."""
    return _current.get()


def staged(kind: str) -> Callable[[Callable[_P, _T]], Callable[_P, _T]]:
    """Make a function a stage. It must have no effect but its result, which `write_tree` takes.

    The result may also be a `Broadcast`, or a tuple with some. Tasks write and read those.
    """

    def decorate(function: Callable[_P, _T]) -> Callable[_P, _T]:
        @wraps(function)
        def find_or_compute(*args: _P.args, **kwargs: _P.kwargs) -> _T:
            if (stage := _stage(kind, function, args, kwargs)) is None:
                return function(*args, **kwargs)
            from dfuzzy.blocks.trees import read_stage, write_stage

            result: _T | None = read_stage(stage, function.__module__)
            return write_stage(stage, function(*args, **kwargs)) if result is None else result

        return find_or_compute

    return decorate


def stored(rows: Rows, kind: str) -> Rows:
    """The same rows, computed once and then read from the workspace, if there is one."""
    if _stage(kind, rows) is None:
        return rows
    copy, _ = stored_each(rows.regular(), kind, len)
    return replace((copy or rows).reblock(rows.bounds), made_by=rows.lineage)


def stored_each(
    rows: Rows, kind: str, kernel: Callable[..., _T], *args: Any
) -> tuple[Rows | None, list[_T]]:
    """``rows.each(kernel, *args)``, in a pass that stores the regular `rows` if it can.

    Returns them as read from the workspace, or None, and the results.
    """
    if (stage := _stage(kind, rows)) is None:
        return None, rows.each(kernel, *args, name=kind)
    from dfuzzy.blocks.chunks import fill_stage

    return fill_stage(stage, rows, kernel, *args)


def kept(rows: Rows, kind: str) -> Rows:
    """Rows for many passes: in memory if they fit, and else stored, unless they are input."""
    cached = rows.cache(coarse=True)
    return cached if cached.resident or rows.lineage.is_source else stored(rows, kind)


class Checkpoint:
    """The state of a loop, saved on a timer and when the loop is stopped.

    Use it as ``with Checkpoint(kind, first_state, *all_else_the_loop_depends_on) as saved``, start
    from ``saved.state``, and call ``saved.update(state)`` after each round.
    """

    def __init__(self, kind: str, state: Any, *inputs: Any) -> None:
        self._stage = _stage(kind, state, inputs)
        found = None if self._stage is None else self._stage.read_latest()
        self._round, self.state = found or (0, state)
        self._saved_round, self._saved_at = self._round, time.monotonic()

    def update(self, state: Any) -> None:
        """Take the state after one more round."""
        self._round, self.state = self._round + 1, state
        if time.monotonic() - self._saved_at >= CHECKPOINT_SECONDS:
            self._save()

    def __enter__(self) -> Checkpoint:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        # A loop that ends before its first save is quicker to run again than to store.
        if error is not None or self._saved_round:
            self._save()

    def _save(self) -> None:
        if self._stage is not None and self._round > self._saved_round:
            self._stage.write(self.state, self._round)
        self._saved_round, self._saved_at = self._round, time.monotonic()


def _stage(kind: str, *inputs: Any) -> Stage | None:
    """The place of a stage, or None if there is no workspace or `inputs` have no fingerprint."""
    if opened := _current.get():
        with suppress(NoFingerprintError):
            builds = build(), np.__version__, scipy.__version__
            return opened.stage(kind, fingerprint(builds, kind, inputs))
    return None
