"""A stage's values to and from its place. Those that are on the workers stay there."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from dask.task_spec import Task

from dfuzzy.blocks import tasks
from dfuzzy.blocks.tasks import Broadcast, Graph
from dfuzzy.errors import InputError
from dfuzzy.storage.store import write_values
from dfuzzy.storage.tree import read_tree, write_tree
from dfuzzy.storage.workspace import Stage

_T = TypeVar("_T")


class _Member(NamedTuple):
    """Stands for a `Broadcast`, whose value is a tree of its own in the stage."""

    name: str


def write_stage(stage: Stage, result: _T) -> _T:
    """Store `result`, and return it as later stages will know it whether it was read or made."""
    members: dict[str, Broadcast] = {}

    def mark(value: Broadcast) -> _Member:
        members[name := f"held-{len(members)}"] = value
        return _Member(name)

    def write_members() -> None:
        graph: Graph = {}
        made = [
            Task(None, _write, tasks.bind(graph, value, stage.kind), stage.url, name, stage.name)
            for name, value in members.items()
        ]
        if made:
            name = f"write-{stage.kind}"
            for error in filter(
                None, tasks.compute(graph, tasks.add_tasks(graph, name, made), name)
            ):
                raise error

    marked = _swapped(result, Broadcast, mark)
    stage.write(marked, first=write_members)
    known: _T = _swapped(
        marked, _Member, lambda at: replace(members[at.name], digest=f"{stage.name}/{at.name}")
    )
    return known


def read_stage(stage: Stage, module: str) -> Any:
    """What `write_stage` stored, or None. Its named tuples are among those that `module` loads."""

    def read(member: _Member) -> Broadcast:
        task = Task(None, _read, f"{stage.url}/{member.name}", module)
        return tasks.held({}, [task], f"read-{stage.kind}", [f"{stage.name}/{member.name}"])[0]

    return stage.read(then=lambda tree: _swapped(tree, _Member, read))


def _swapped(value: Any, kind: type[_T], swap: Callable[[_T], Any]) -> Any:
    """`value`, with `swap` applied to each `kind` that it is or that its tuples hold."""
    if isinstance(value, kind):
        return swap(value)
    if not isinstance(value, tuple):
        return value
    items = [_swapped(item, kind, swap) for item in value]
    return value._make(items) if hasattr(value, "_make") else tuple(items)


def _write(value: Any, url: str, name: str, stamp: str) -> OSError | InputError | None:
    """An error is returned, so that no other task still writes while the stage is removed."""
    try:
        write_tree(f"{url}/{name}", value, write=partial(write_values, stamp=stamp))
    except (OSError, InputError) as error:
        return error
    return None


def _read(url: str, module: str) -> Any:
    import_module(module)  # a new worker has yet to load the classes
    return read_tree(url)
