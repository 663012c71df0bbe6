"""Make named tasks, and run them on whichever Dask scheduler is current.

Results are merged in a fixed order. A threaded sum has none, so BLAS is held at one thread.
"""

import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeAlias, TypeVar
from weakref import WeakSet

import dask
import dask.base
import dask.local
import dask.threaded
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from dask.sizeof import sizeof
from dask.system import CPU_COUNT
from dask.task_spec import List, Task, TaskRef
from dask.typing import Key
from threadpoolctl import ThreadpoolController

from dfuzzy import progress
from dfuzzy.blocks.allocator import reuse_freed_memory

Graph: TypeAlias = dict[Key, Any]
_T = TypeVar("_T")

_INLINE_BYTES = 2**17  # a larger argument gets a key, and so travels once a worker
_LOCAL_CACHE_BYTES = 2**28
_CACHE_FRACTION = 0.25  # with a worker's own 300 MB, this stays under the spill threshold
_MILESTONES = 20
_LINGER_SECONDS = 0.25
BY_VALUE = "value"
"""The digest of a `Broadcast` that stages know by its content."""

_kept: ContextVar[tuple[WeakSet[Any], ...]] = ContextVar("kept", default=())
_lingering: ContextVar["_Lingering | None"] = ContextVar("lingering", default=None)


@dataclass(frozen=True, eq=False)
class Broadcast:
    """A large value that is already where tasks run. A kernel receives the value itself."""

    key: Key
    future: Any
    here: tuple[Any, ...]
    """The value, if this process has it."""
    digest: str | None = None
    """What stages know it by, if a task made it."""

    @property
    def value(self) -> Any:
        """The value itself, which is brought to the driver if need be."""
        if self.here:
            return self.here[0]
        client = self.future.client
        with _thread_given_up():
            return client.gather(self.future, direct=_can_reach_workers(client))

    def release(self) -> None:
        """Let the workers forget the value, of which this was the last use."""
        if self.future is not None:
            self.future.release()


def broadcast(value: Any, name: str) -> Broadcast:
    """Send `value` to the workers once, for use as an argument in several passes."""
    key, future = unique_name(name), None
    if current_client() is not None:
        (future,) = keep({key: Task(key, identity, value)}, [key], name)
    return Broadcast(key, future, (value,), BY_VALUE)


def held(
    graph: Graph, made: Sequence[Task], name: str, digests: Sequence[str | None]
) -> list[Broadcast]:
    """The results of these tasks, left where they ran."""
    keys = add_tasks(graph, name, made)
    found = zip(keys, keep(graph, keys, name), digests, strict=True)
    if current_client() is None:
        return [Broadcast(key, None, (value,), digest) for key, value, digest in found]
    return [Broadcast(key, future, (), digest) for key, future, digest in found]


def run_each(kernel: Callable[..., _T], items: Iterable[Any], *args: Any, name: str) -> list[_T]:
    """Return ``[kernel(item, *args) for item in items]``, with one task an item.

    For work that is not a pass over blocks: independent starts, or ranges of a broadcast table.
    """
    items = list(items)
    if len(items) == 1 and all(
        is_here(arg) and sizeof(unwrap(arg)) <= _INLINE_BYTES for arg in args
    ):
        return [call(kernel, items[0], *map(unwrap, args))]
    graph: Graph = {}
    bound = [bind(graph, arg, name) for arg in args]
    keys = add_tasks(graph, name, [Task(None, call, kernel, item, *bound) for item in items])
    return compute(graph, keys, name, watch=keys)


def run_here(kernel: Callable[..., _T], items: Iterable[Any], *args: Any) -> list[_T]:
    """As `run_each`, on this process's threads. For work that takes less than sending its data."""
    graph: Graph = {}
    keys = add_tasks(graph, "here", [Task(None, call, kernel, item, *args) for item in items])
    with single_threaded_blas():
        return list(dask.threaded.get(graph, keys))


def unique_name(name: str) -> str:
    """A key that the dashboard shows as `name`. A reused key would return its old result."""
    return f"{name}-{uuid.uuid4().hex}"


def identity(value: _T) -> _T:
    return value


def is_here(argument: Any) -> bool:
    """Whether this process has the value of an argument."""
    if _are_broadcasts(argument):
        return all(map(is_here, argument))
    return not isinstance(argument, Broadcast) or bool(argument.here)


def unwrap(argument: Any) -> Any:
    """The value behind an argument that may be a `Broadcast`, or a list of them."""
    if _are_broadcasts(argument):
        return list(map(unwrap, argument))
    return argument.value if isinstance(argument, Broadcast) else argument


def _are_broadcasts(argument: Any) -> bool:
    return type(argument) is list and bool(argument) and isinstance(argument[0], Broadcast)


def call(kernel: Callable[..., _T], *args: Any) -> _T:
    """Run a kernel the way that every task does."""
    reuse_freed_memory()
    with single_threaded_blas():
        return kernel(*args)


def bind(graph: Graph, argument: Any, name: str) -> Any:
    """Return what stands for `argument` in a task, adding a key to `graph` if it is large."""
    if _are_broadcasts(argument):
        return List(*(bind(graph, item, name) for item in argument))
    if isinstance(argument, Broadcast) and argument.future is not None:
        graph[argument.key] = argument.future
        return TaskRef(argument.key)
    argument = unwrap(argument)
    if sizeof(argument) <= _INLINE_BYTES:
        return argument
    key = unique_name(f"{name}-argument")
    graph[key] = Task(key, identity, argument)
    return TaskRef(key)


def add_tasks(graph: Graph, name: str, expressions: Sequence[Any]) -> list[Key]:
    """Give each expression a key of its own in `graph`."""
    group = unique_name(name)
    keys: list[Key] = [(group, index) for index in range(len(expressions))]
    for key, expression in zip(keys, expressions, strict=True):
        graph[key] = Task(key, identity, expression)
    return keys


def add(left: Any, right: Any) -> Any:
    """Add two numbers or arrays, or two tuples of them part by part."""
    if not isinstance(left, tuple):
        return left + right
    parts = map(add, left, right)
    return left._make(parts) if hasattr(left, "_make") else tuple(parts)


def current_get() -> Callable[..., Any]:
    """The current scheduler's ``get``."""
    # Asking Dask imports distributed, which is slow; without it loaded there can be no client.
    chosen = "distributed" in sys.modules or dask.config.get("scheduler", None)
    return (chosen and dask.base.get_scheduler()) or dask.threaded.get


def shares_memory() -> bool:
    """Whether tasks run in this process, on the very objects that they are given."""
    is_plain = current_get() in (dask.threaded.get, dask.local.get_sync)
    return is_plain and not dask.config.get("pool", None)


def current_client() -> Any:
    """The distributed client that work goes to, or None on a local scheduler."""
    owner = getattr(current_get(), "__self__", None)
    return owner if hasattr(owner, "gather") else None


def worker_sizes() -> list[tuple[int, int]]:
    """Each worker's memory limit in bytes, or 0 for none, and its threads. Empty if local."""
    client = current_client()
    workers = client.scheduler_info(n_workers=-1)["workers"].values() if client else []
    return [(worker["memory_limit"] or 0, worker["nthreads"]) for worker in workers]


def thread_count() -> int:
    """How many tasks can run at once now."""
    if client := current_client():
        return max(int(sum(client.nthreads().values())), 1)
    return int(dask.config.get("num_workers", None) or CPU_COUNT)


def cache_budget() -> int:
    """How many bytes of blocks may stay in memory between passes."""
    budgets = [int(_CACHE_FRACTION * limit) or _LOCAL_CACHE_BYTES for limit, _ in worker_sizes()]
    return sum(budgets) or _LOCAL_CACHE_BYTES


def compute(
    graph: Graph, keys: list[Key], name: str, watch: Sequence[Key] = (), *, may_linger: bool = False
) -> list[Any]:
    """Compute `keys`, reporting progress under `name` as the tasks in `watch` finish.

    Small results `may_linger` on a cluster, within `releasing_together`.
    """
    watch, client = _watched(watch), current_client()
    if client is None:
        options = {"callbacks": [_progress_callbacks(name, watch)]} if watch else {}
        get = current_get()
        on_processes = getattr(get, "__module__", "") == "dask.multiprocessing"
        if on_processes and not dask.config.get("pool", None):
            return list(get(graph, keys, pool=_process_pool(), **options))
        # Inside a caller's own `threadpool_limits`, only the caller's thread can lower the limit.
        with single_threaded_blas():
            return list(get(graph, keys, **options))

    with _finished(client, graph, keys, name, watch) as futures:
        results = list(client.gather(futures, direct=_can_reach_workers(client)))
    if may_linger and (lingering := _lingering.get()):
        lingering.add(futures)
    else:
        _release(futures)
    return results


@dataclass
class _Lingering:
    """A client holds each message until 10 ms after its last, so a release delays the next pass.

    Those of quick passes therefore leave together.
    """

    futures: list[Any] = field(default_factory=list)
    since: float = field(default_factory=time.monotonic)

    def add(self, futures: list[Any]) -> None:
        self.futures += futures
        if time.monotonic() - self.since > _LINGER_SECONDS:
            self.release()

    def release(self) -> None:
        _release(self.futures)
        self.futures, self.since = [], time.monotonic()


@contextmanager
def releasing_together() -> Iterator[None]:
    """Let results linger in this context, but not beyond it.

    They keep the tasks that made them, and a user's key may come again with another meaning.
    """
    lingering = _Lingering()
    try:
        with progress.assigned(_lingering, lingering):
            yield
    finally:
        lingering.release()


def _release(futures: Iterable[Any]) -> None:
    for future in futures:
        future.release()


def _can_reach_workers(client: Any) -> bool | None:
    """Workers on this machine need not send results through the scheduler. None lets Dask say."""
    from distributed import LocalCluster

    return isinstance(client.cluster, LocalCluster) or None


def keep(graph: Graph, keys: list[Key], name: str) -> list[Any]:
    """Compute `keys` and leave them where tasks run: values here, or futures on a cluster.

    A cluster keeps the recipe as well, so it rebuilds what a dead worker had. It could not do
    that for scattered data.
    """
    client = current_client()
    if client is None:
        return compute(graph, keys, name, watch=keys)
    from distributed import as_completed

    # Without the wait, the release of an input could reach the scheduler before its use.
    with _finished(client, graph, keys, name, _watched(keys)) as futures:
        for future in as_completed(futures, loop=client.loop):
            if future.status in ("error", "cancelled"):
                future.result()
    for owned in _kept.get():
        owned.update(futures)
    return futures


def _watched(keys: Sequence[Key]) -> Sequence[Key]:
    return keys if len(keys) > 1 and progress.wants_passes() else ()


@contextmanager
def _finished(
    client: Any, graph: Graph, keys: list[Key], name: str, watch: Sequence[Key]
) -> Iterator[list[Any]]:
    """The futures of `keys`, once the tasks in `watch` are done. An error gives them up."""
    from distributed import as_completed

    futures = _submit(client, graph, keys + _milestones(watch))
    wanted, milestones = futures[: len(keys)], futures[len(keys) :]
    unwanted = futures
    try:
        with _thread_given_up():
            for done, future in enumerate(as_completed(milestones, loop=client.loop), 1):
                if future.status != "finished":
                    break
                progress.advance_pass(done * len(watch) // len(milestones), len(watch), name)
            yield wanted
        unwanted = [future for future in milestones if future.key not in keys]
    finally:
        # An error's traceback would keep the futures, and so their work, alive.
        _release(unwanted)


def _milestones(watch: Sequence[Key]) -> list[Key]:
    """A watched result stays on its worker until it is seen, so only a few are watched."""
    return list(watch[:: -(-len(watch) // _MILESTONES)]) if watch else []


@contextmanager
def cancelling_on_error() -> Iterator[None]:
    """Give up what `keep` began in this context, if an error or an interrupt ends it.

    A notebook holds on to the last traceback, which would keep that work running.
    """
    owned: WeakSet[Any] = WeakSet()
    try:
        with progress.assigned(_kept, (*_kept.get(), owned)):
            yield
    except BaseException:
        _release(owned)
        raise


@cache
def _process_pool() -> Executor:
    """Dask's process scheduler would start a pool, and import everything, for every pass."""
    from dask.multiprocessing import get_context

    return ProcessPoolExecutor(dask.config.get("num_workers", None), mp_context=get_context())


@contextmanager
def _thread_given_up() -> Iterator[None]:
    """A fit that is itself a task, as in a grid search, must let its own tasks have its thread."""
    from distributed import rejoin, secede

    with ExitStack() as after:
        with suppress(AttributeError, KeyError, ValueError):  # not in a task, or seceded already
            secede()
            after.callback(rejoin)
        yield


def _submit(client: Any, graph: Graph, keys: list[Key]) -> list[Any]:
    # Dask's warning advises scattering, which `keep` avoids on purpose.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        return list(client.get(graph, keys, sync=False))


def _progress_callbacks(name: str, watch: Sequence[Key]) -> tuple[Any, ...]:
    waiting = set(watch)

    def after_task(key: Key, *_: object) -> None:
        if key in waiting:
            waiting.remove(key)
            progress.advance_pass(len(watch) - len(waiting), len(watch), name)

    return None, None, None, after_task, None


class _Holders:
    """OpenBLAS's limit is process-wide, so the first thread in sets it and the last lifts it."""

    lock = threading.Lock()
    count = 0
    limit: Any = None


@cache
def _controller() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Limit BLAS to one thread inside this context. Safe to nest, and to enter from threads."""
    # Once a thread has set OpenBLAS's limit, threadpoolctl ignores all others while it lives.
    with _Holders.lock:
        if _Holders.count == 0:
            with ThreadPoolExecutor(1) as passing:
                _Holders.limit = passing.submit(_controller().limit, limits=1).result()
        _Holders.count += 1
    try:
        with _controller().limit(limits=1):  # other libraries, such as MKL, limit each thread
            yield
    finally:
        with _Holders.lock:
            _Holders.count -= 1
            if _Holders.count == 0:
                with ThreadPoolExecutor(1) as passing:
                    passing.submit(_Holders.limit.restore_original_limits).result()
