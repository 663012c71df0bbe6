"""A quick start for the command's own process, in which a small job is mostly imports."""

import atexit
import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from subprocess import DEVNULL
from types import ModuleType, SimpleNamespace
from typing import Any, cast

_YOUNG_OBJECTS = 50_000
# scikit-learn loads these at once, in over half of its time, for functions that no job calls.
_SELDOM_USED = ("pandas", "scipy.stats")


class _Process:
    is_ours = False
    """Whether the command is the program, and not a guest in another."""


def own_process() -> None:
    """Let the command tune this process."""
    _Process.is_ours = True
    gc.set_threshold(_YOUNG_OBJECTS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as in every task, so none need start


@contextmanager
def loading(*, cuts_graph: bool) -> Iterator[None]:
    """Import a job's libraries in this context."""
    if not _Process.is_ours:
        yield
        return
    gc.disable()  # imports make many objects and no garbage
    try:
        if cuts_graph:
            _compile_ahead()
        with _put_off([name for name in _SELDOM_USED if name not in sys.modules]):
            import sklearn.pipeline  # noqa: F401
        if "pandas" not in sys.modules:
            _hide_pandas_from_arrow()
        yield
    finally:
        gc.freeze()
        gc.enable()


def _hide_pandas_from_arrow() -> None:
    """Arrow loads pandas to see if its first list is a series, and asks again only for a frame."""
    import pyarrow as pa

    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ImportError(name)

    sys.meta_path.insert(0, finder := cast(Any, SimpleNamespace(find_spec=find_spec)))
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(finder)


def _compile_ahead() -> None:
    """In a first run, have another core compile the kernels that the default method needs last."""
    from dask.system import CPU_COUNT

    from dfuzzy.kernels.jit import awaits_caching
    from dfuzzy.solvers.graphcut import ahead, regrouping

    if CPU_COUNT > 1 and awaits_caching(regrouping.move_branches):
        paths = {"PYTHONPATH": os.pathsep.join(sys.path)}
        helper = subprocess.Popen(
            [sys.executable, "-P", "-m", ahead.__name__],
            stdin=DEVNULL,
            stdout=DEVNULL,
            stderr=DEVNULL,
            env=os.environ | paths,
        )
        atexit.register(helper.kill)


@contextmanager
def _put_off(names: list[str]) -> Iterator[None]:
    """Importing these modules in this context gives stand-ins, which load them on first use."""
    stand_ins = {name: ModuleType(name) for name in names}

    def withdraw() -> None:
        for name, stand_in in stand_ins.items():
            if sys.modules.get(name) is stand_in:
                del sys.modules[name]

    def attribute_of(name: str, attribute: str) -> Any:
        withdraw()
        return getattr(import_module(name), attribute)

    for name, stand_in in stand_ins.items():
        vars(stand_in)["__getattr__"] = partial(attribute_of, name)
    sys.modules.update(stand_ins)
    try:
        yield
    finally:
        withdraw()
