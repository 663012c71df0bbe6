"""Rows that a fitted model keeps, which must outlast its input, its workspace and its cluster."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Any

import cloudpickle
import dask
import numpy as np

from dfuzzy._types import Array
from dfuzzy.blocks.inputs import rows_in
from dfuzzy.blocks.recipes import Mapped
from dfuzzy.blocks.rows import Rows
from dfuzzy.progress import assigned

SPILLED = "spilled-"
"""How the name of a Dask array begins that reads a `Spill`."""

_after_saving: ContextVar[ExitStack | None] = ContextVar("after_saving", default=None)


@contextmanager
def saving_at_once() -> Iterator[None]:
    """Promise that the models fitted here are saved and dropped, so that they need no copies.

    Their temporary files go at the end, since a command that is stopped runs no finalizer.
    """
    with ExitStack() as after, assigned(_after_saving, after):
        yield


def must_last() -> bool:
    """Whether a model that is fitted now may outlive what it was fitted from."""
    return _after_saving.get() is None


class Spill:
    """A temporary folder of blocks. It goes with the last array that reads it in this process."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp("", "dfuzzy-", dask.config.get("temporary-directory", None))
        remove = weakref.finalize(self, _remove, self.path, os.getpid())
        if after := _after_saving.get():
            after.callback(remove)

    def write(self, block: Array, first_row: int) -> bool:
        """Keep a block, if this process shares the folder and there is room."""
        try:
            # Dask may run a task twice at once.
            with tempfile.NamedTemporaryFile(dir=self.path, delete=False) as file:
                np.save(file, block)
            Path(file.name).replace(Path(self.path, f"{first_row}.npy"))
        except OSError:
            return False
        return True

    def read(self, first_row: int) -> Array:
        """The block that begins at this row."""
        block: Array = np.load(Path(self.path, f"{first_row}.npy"))
        return block

    def rows_like(self, rows: Rows) -> Rows:
        """`rows`, once all their blocks have been written here."""
        recipes = Mapped(self.read, (rows.first_rows,))
        return replace(rows, recipes=recipes, graph={}, resident=False, made_by=None)


def is_spilled(value: Any) -> bool:
    """Whether `value` is a Dask array that reads temporary files."""
    return any(
        name.startswith(SPILLED) for name in getattr(getattr(value, "dask", None), "layers", ())
    )


def mapped_lazily(lazy: Any, kernel: Callable[..., Array], *args: Any, **options: Any) -> Any:
    """`Rows.map` for a lazy attribute of a model. The result shares its reads with that one."""
    return rows_in(lazy).map(kernel, *args, **options).to_dask(lazy.name.rpartition("-")[0])


def detached(rows: Rows) -> Rows:
    """`rows` with their own copy of all in memory that they read."""
    copy: Rows = cloudpickle.loads(cloudpickle.dumps(replace(rows, made_by=None)))
    return copy


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        shutil.rmtree(path, ignore_errors=True)
