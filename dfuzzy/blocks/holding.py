"""Large values that tasks make and that stay on the workers, such as a table and its graph."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from dask.task_spec import Task, TaskRef

from dfuzzy.blocks import tasks
from dfuzzy.blocks.allocator import return_freed_memory
from dfuzzy.blocks.fingerprint import NoFingerprintError, fingerprint
from dfuzzy.blocks.passes import Pass
from dfuzzy.blocks.rows import Rows
from dfuzzy.blocks.stages import current_workspace
from dfuzzy.blocks.tasks import Broadcast, Graph

_T = TypeVar("_T")


def hold(kernel: Callable[..., Any], *args: Any, name: str) -> Broadcast:
    """Compute ``kernel(*args)`` in one task, and leave the result where tasks run.

    The kernel receives `Rows` as a list of blocks, and a `Broadcast` or a list of them as values.
    """
    graph: Graph = {}
    task = _single(graph, kernel, args, name)
    if not graph:  # all is small, and here
        return Broadcast(tasks.unique_name(name), None, (task(),), _digest(kernel, args))
    return tasks.held(graph, [task], name, [_digest(kernel, args)])[0]


def hold_all(calls: Sequence[Sequence[Any]], name: str) -> list[Broadcast]:
    """As `hold`, side by side, for several calls that are each ``(kernel, *args)``."""
    graph: Graph = {}
    made = [_single(graph, kernel, args, name) for kernel, *args in calls]
    return tasks.held(graph, made, name, [_digest(*call) for call in calls])


def hold_each(
    kernel: Callable[..., Any], items: Iterable[Any], *args: Any, name: str
) -> list[Broadcast]:
    """As `hold`, with a task for each ``kernel(item, *args)``."""
    graph: Graph = {}
    items, bound, shared = list(items), _bound(graph, args, name), _digest(kernel, args)
    made = [Task(None, tasks.call, kernel, *_bound(graph, [item], name), *bound) for item in items]
    return tasks.held(graph, made, name, [shared and _digest(shared, item) for item in items])


def hold_part(whole: Broadcast, field: str) -> Broadcast:
    """One field of a held value, for tasks to which the rest need not travel."""
    return hold(_field, whole, field, name=f"take-{field.replace('_', '-')}")


def _field(whole: Any, field: str) -> Any:
    return getattr(whole, field)  # which itself has no fingerprint


def fetch(kernel: Callable[..., _T], *args: Any, name: str) -> _T:
    """As `hold`, but bring the result to the driver."""
    graph: Graph = {}
    task = _single(graph, kernel, args, name)
    found: _T = (
        tasks.compute(graph, tasks.add_tasks(graph, name, [task]), name)[0] if graph else task()
    )
    return found


def _single(graph: Graph, kernel: Callable[..., Any], args: Iterable[Any], name: str) -> Task:
    bound = _bound(graph, args, name)
    is_remote = bool(graph) and tasks.current_client() is not None
    return Task(None, _call_with_room if is_remote else tasks.call, kernel, *bound)


def _call_with_room(kernel: Callable[..., _T], *args: Any) -> _T:
    return_freed_memory()
    return tasks.call(kernel, *args)


def _bound(graph: Graph, args: Iterable[Any], name: str) -> list[Any]:
    return [
        _whole(graph, arg, name) if isinstance(arg, Rows) else tasks.bind(graph, arg, name)
        for arg in args
    ]


def _whole(graph: Graph, rows: Rows, name: str) -> Task:
    work = Pass(rows.recipes, rows.graph)
    keys = work.listed(f"{name}-rows")
    graph.update(work.graph)
    return Task(None, _join_runs, *map(TaskRef, keys))


def _join_runs(*runs: list[Any]) -> list[Any]:
    return [block for run in runs for block in run]


def _digest(*values: Any) -> str | None:
    """Worked out now, since a lazy one would keep all the arguments on the workers."""
    if current_workspace() is not None:
        with suppress(NoFingerprintError):
            return fingerprint(*values)
    return None
