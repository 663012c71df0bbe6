"""How blocks are made: a tree of steps, which one task follows for a run of blocks.

A task gets only its own `part` of the tree, so a pass costs the driver little for each block.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from dask.task_spec import GraphNode, Task, TaskRef
from dask.typing import Key

from dfuzzy._types import Array
from dfuzzy.blocks.tasks import call

ByBlock: TypeAlias = Sequence[Any] | dict[int, Any]
"""Something for every block, or in a task's part of a recipe for some."""
Cuts: TypeAlias = tuple[int, ...]
"""The first block of each task, then the block count."""


@dataclass(frozen=True, eq=False)
class PerBlock:
    """A different value for each block, or the Dask expression that gives it."""

    values: ByBlock
    homes: Cuts | None = None
    """If the values come from other tasks' results, the runs of blocks that lie together."""

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True, eq=False)
class Mapped:
    """A kernel's result for each block. An argument is a recipe, a `TaskRef` or a constant."""

    kernel: Callable[..., Any]
    args: tuple[Any, ...]
    """The first is a recipe."""
    is_slow: bool = False
    """Whether one block is work enough for a task."""

    def __len__(self) -> int:
        return len(self.args[0])


@dataclass(frozen=True, eq=False)
class Joined:
    """Blocks that are put together from rows of other blocks."""

    source: Recipe
    parts: ByBlock
    """For each block, pairs of a block of `source` and the rows to take from it."""
    row_bytes: int

    def __len__(self) -> int:
        return len(self.parts)

    def sources(self, blocks: Iterable[int]) -> list[int]:
        """The blocks of `source` that these are made from."""
        return sorted({source for block in blocks for source, _ in self.parts[block]})


Recipe: TypeAlias = PerBlock | Mapped | Joined


def recut(
    source: Recipe,
    bounds: Sequence[int],
    wanted: Sequence[int],
    row_bytes: int,
    indices: Array | None = None,
) -> Recipe:
    """Blocks with the `wanted` bounds, of the rows of `source` or of those at `indices`."""
    if indices is None and bounds == wanted:
        return source
    cuts = bounds if indices is None else np.searchsorted(indices, bounds).tolist()

    def rows_of(block: int, start: int, stop: int) -> slice | Array:
        start, stop = max(start, cuts[block]), min(stop, cuts[block + 1])
        if indices is None:
            return slice(start - bounds[block], stop - bounds[block])
        narrow = np.min_scalar_type(bounds[block + 1] - bounds[block])
        return (indices[start:stop] - bounds[block]).astype(narrow)

    parts = [
        [
            (block, rows_of(block, start, stop))
            for block in range(bisect_right(cuts, start) - 1, bisect_left(cuts, stop))
            if cuts[block] < cuts[block + 1]
        ]
        for start, stop in pairwise(wanted)
    ]
    return Joined(source, parts, row_bytes)


def is_single(recipe: Any) -> bool:
    """Whether every step has one block."""
    if isinstance(recipe, Mapped):
        return all(map(is_single, recipe.args))
    if isinstance(recipe, Joined) and not is_single(recipe.source):
        return False
    return not isinstance(recipe, Recipe) or len(recipe) == 1


def task_for(recipe: Recipe, blocks: Sequence[int], use: Callable[..., Any], *args: Any) -> Task:
    """A task that gives ``use(iterator over these blocks, *args)``."""
    needed: dict[Key, None] = {}
    own = _part(recipe, tuple(blocks), needed, {})
    return Task(None, _work, own, blocks, use, args, tuple(needed), *map(TaskRef, needed))


def _part(step: Any, blocks: tuple[int, ...], needed: dict[Key, None], done: dict[Any, Any]) -> Any:
    """What `blocks` use of a step. A step that several others read stays one."""
    if not isinstance(step, Recipe):
        needed.update(dict.fromkeys(_dependencies(step)))
        return step
    if (step, blocks) in done:
        return done[step, blocks]
    part: Recipe
    if isinstance(step, PerBlock):
        part = PerBlock({block: _part(step.values[block], (), needed, done) for block in blocks})
    elif isinstance(step, Mapped):
        part = Mapped(step.kernel, tuple(_part(arg, blocks, needed, done) for arg in step.args))
    else:
        source = _part(step.source, tuple(step.sources(blocks)), needed, done)
        part = replace(step, source=source, parts={block: step.parts[block] for block in blocks})
    done[step, blocks] = part
    return part


def _dependencies(value: Any) -> Iterable[Key]:
    if isinstance(value, TaskRef):
        return [value.key]
    return value.dependencies if isinstance(value, GraphNode) else ()


def _work(
    recipe: Recipe,
    blocks: Sequence[int],
    use: Callable[..., Any],
    args: tuple[Any, ...],
    keys: tuple[Key, ...],
    *values: Any,
) -> Any:
    maker = _Maker(dict(zip(keys, values, strict=True)), _shared_steps(recipe))
    return call(use, (maker.make(recipe, block) for block in blocks), *args)


def _shared_steps(recipe: Recipe) -> set[Recipe]:
    """The steps that may be asked for one block twice."""
    seen: set[Recipe] = set()
    shared: set[Recipe] = set()
    waiting: list[Any] = [recipe]
    while waiting:
        if not isinstance(step := waiting.pop(), Recipe):
            continue
        if step in seen:
            shared.add(step)
        elif isinstance(step, Joined):
            shared.add(step.source)
            waiting.append(step.source)
        elif isinstance(step, Mapped):
            waiting += step.args
        seen.add(step)
    return shared


class _Maker:
    """Follows a recipe, and remembers the latest block of each shared step."""

    def __init__(self, values: dict[Key, Any], shared: set[Recipe]) -> None:
        self._values, self._shared = values, shared
        self._latest: dict[Recipe, tuple[int, Any]] = {}

    def make(self, step: Any, block: int) -> Any:
        if isinstance(step, TaskRef):
            return self._values[step.key]
        if isinstance(step, GraphNode):
            return step(self._values)
        if not isinstance(step, Recipe):
            return step
        if step not in self._shared:
            return self._anew(step, block)
        if step not in self._latest or self._latest[step][0] != block:
            self._latest.pop(step, None)  # so that two are never in memory
            self._latest[step] = block, self._anew(step, block)
        return self._latest[step][1]

    def _anew(self, step: Recipe, block: int) -> Any:
        if isinstance(step, PerBlock):
            return self.make(step.values[block], block)
        if isinstance(step, Mapped):
            return step.kernel(*[self.make(arg, block) for arg in step.args])
        return join(*[self.make(step.source, source)[rows] for source, rows in step.parts[block]])


def join(*parts: Array) -> Array:
    """The parts as one array. Even one view is copied, which lets the rest of its base be freed."""
    return parts[0] if len(parts) == 1 and parts[0].base is None else np.concatenate(parts)


def only_one(blocks: Iterator[Any]) -> Any:
    """For `task_for`, with one block."""
    return next(blocks)
