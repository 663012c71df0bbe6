"""Share out the blocks of one pass among tasks.

How many tasks there are depends on the workers. No result does: blocks and the tree of their sums
depend on the shape alone.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby, pairwise
from operator import getitem, itemgetter
from typing import Any, NamedTuple

from dask.task_spec import Task, TaskRef
from dask.typing import Key

from dfuzzy._types import Array
from dfuzzy.blocks import tasks
from dfuzzy.blocks.recipes import Cuts, Joined, Mapped, PerBlock, Recipe, join, only_one, task_for
from dfuzzy.blocks.tasks import Graph

_FEWEST_TASKS = 32  # so that workers who join later find work
_TASKS_A_THREAD = 4
_MOST_BLOCKS = 16  # bounds what a killed worker loses, and how long an interrupt waits
_HANDED_BYTES = 2**25
_SOURCES_A_TASK = 4  # two tasks that meet both make one source block
_FAN_IN = 8


class _Layout(NamedTuple):
    recipe: Recipe
    cuts: Cuts | None = None
    """Where tasks must begin, if that matters."""
    is_fixed: bool = False
    """Whether moving a cut would send blocks between workers, or repeat slow work."""


class Pass:
    """The tasks of one pass, which are added to a copy of `graph`. `singly` gives each a block."""

    def __init__(self, recipe: Recipe, graph: Graph, *, singly: bool = False) -> None:
        self.graph = dict(graph)
        self._threads = 1 if singly else tasks.thread_count()
        self._plenty = _TASKS_A_THREAD * self._threads
        self._may_travel = singly or tasks.current_client() is not None
        self._settled: dict[tuple[Recipe, bool], _Layout] = {}
        self.recipe, cuts, self._is_fixed = self._settle(recipe, singly)
        self.cuts = tuple(range(len(recipe) + 1)) if singly else cuts or self._even(len(recipe))

    def coarsen(self) -> None:
        """Share the blocks evenly among as few tasks as keep a cluster's threads busy.

        A task costs a cluster some milliseconds, which is more than a loop's step on one block.
        """
        if self._may_travel and not self._is_fixed:
            n_runs, rounds = len(self.cuts) - 1, -(-self.cuts[-1] // (self._threads * _MOST_BLOCKS))
            count = min(n_runs, rounds * self._threads)
            self.cuts = tuple(self.cuts[n_runs * at // count] for at in range(count + 1))

    def runs(self, only: Sequence[int] | None = None) -> list[Sequence[int]]:
        """The blocks of each task: all, or `only` these."""
        if only is None:
            return [range(*ends) for ends in pairwise(self.cuts)]
        return _grouped(only, self.cuts)

    def listed(self, name: str, only: Sequence[int] | None = None) -> list[Key]:
        """Add tasks that each give a list of blocks."""
        made = [task_for(self.recipe, run, list) for run in self.runs(only)]
        return tasks.add_tasks(self.graph, name, made)

    def merged(self, name: str, merge: Callable[[Any, Any], Any]) -> tuple[Key, list[Key]]:
        """Add tasks that merge all blocks. Returns the last one's key, and those of the first."""
        made = [task_for(self.recipe, run, _merge_run, run[0], merge) for run in self.runs()]
        keys = leaves = tasks.add_tasks(self.graph, name, made)
        while True:
            groups = [keys[first : first + _FAN_IN] for first in range(0, len(keys), _FAN_IN)]
            step = _merge_all if len(groups) == 1 else _merge_sums
            made = [Task(None, tasks.call, step, merge, *map(TaskRef, group)) for group in groups]
            keys = tasks.add_tasks(self.graph, f"{name}-merge", made)
            if len(keys) == 1:
                return keys[0], leaves

    def _even(self, n_blocks: int, most: int = _MOST_BLOCKS) -> Cuts:
        # A run of a power of two blocks is one branch of the tree of sums.
        wanted = _FEWEST_TASKS + self._plenty
        size = min(2 ** round(math.log2(max(n_blocks / wanted, 1))), most, _MOST_BLOCKS)
        return (*range(0, n_blocks, size), n_blocks)

    def _settle(self, step: Recipe, singly: bool) -> _Layout:
        """The step as tasks will follow it, with where they had best begin."""
        if (step, singly) not in self._settled:
            if isinstance(step, PerBlock):
                layout = _Layout(step, step.homes, step.homes is not None)
            elif isinstance(step, Mapped):
                layout = self._settle_map(step, singly or step.is_slow)
            else:
                layout = self._settle_join(step, singly)
            self._settled[step, singly] = layout
        return self._settled[step, singly]

    def _settle_map(self, step: Mapped, singly: bool) -> _Layout:
        given = {arg: self._settle(arg, singly) for arg in step.args if isinstance(arg, Recipe)}
        args = tuple(given[arg].recipe if isinstance(arg, Recipe) else arg for arg in step.args)
        if step.is_slow:
            return _Layout(replace(step, args=args), tuple(range(len(step) + 1)), is_fixed=True)
        leader = next((layout for layout in given.values() if layout.cuts), given[step.args[0]])
        return leader._replace(recipe=replace(step, args=args))

    def _settle_join(self, step: Joined, singly: bool) -> _Layout:
        """A task makes the source blocks that it needs, unless too many would be made twice."""
        used = step.sources(range(len(step)))
        source, cuts, is_fixed = self._settle(step.source, singly and len(used) <= len(step))
        step, runs = replace(step, source=source), cuts or self._even(len(source))
        if len(used) == 1 == len(step):
            return _Layout(step)
        n_runs = len(_grouped(used, runs))
        parts = [step.parts[block] for block in range(len(step))]
        if all(len(own) == 1 for own in parts):
            if len(used) == len(step) or (n_runs >= self._plenty and not singly):
                homes = (bisect_right(runs, source) for ((source, _),) in parts)
                return _Layout(step, _cuts_by(homes), is_fixed)
        elif not (is_fixed or singly) and (
            count := self._fused_count(len(used), len(step), n_runs)
        ):
            return _Layout(step, tuple(len(step) * at // count for at in range(count + 1)))
        return self._handed_over(step, used, cuts)

    def _fused_count(self, n_sources: int, n_blocks: int, n_runs: int) -> int:
        """How many tasks can each make their own source blocks, or 0 if too few would."""
        threads, count = self._threads, min(n_runs, n_blocks)
        if n_blocks < min(n_sources, self._plenty) or n_sources < 2 * threads:
            return 0
        if not self._may_travel:  # threads hand blocks over for nothing, so they repeat less
            return count if n_sources >= 2 * _SOURCES_A_TASK * count else 0
        count = min(count, max(n_sources // _SOURCES_A_TASK, threads))
        return count - count % threads or count

    def _handed_over(self, step: Joined, used: list[int], cuts: Cuts | None) -> _Layout:
        """Some tasks make the source and take the rows from it, and others join those."""
        takes: dict[int, list[tuple[int, Any]]] = {source: [] for source in used}
        for block in range(len(step)):
            for source, rows in step.parts[block]:
                takes[source].append((block, rows))
        n_bytes = step.row_bytes * sum(_count(rows) for _, rows in chain(*takes.values()))
        most = max(1, _HANDED_BYTES * len(used) // max(n_bytes, 1))
        runs = _grouped(used, cuts or self._even(len(step.source), most))
        taking = Mapped(_take, (step.source, PerBlock(takes)))
        givers = [task_for(taking, run, _by_block) for run in runs]
        keys = tasks.add_tasks(self.graph, "select-rows", givers)

        shares = [Counter[Key]() for _ in range(len(step))]
        for key, run in zip(keys, runs, strict=True):
            for block, rows in chain(*(takes[source] for source in run)):
                shares[block][key] += _count(rows)
        homes = [share.most_common(1)[0][0] for share in shares]
        are_few, edges, recipes = len(keys) < self._plenty, tasks.unique_name("pass-rows"), []
        for block, (share, home) in enumerate(zip(shares, homes, strict=True)):
            parts: list[Any] = []
            for at, key in enumerate(share):
                parts.append(Task(None, getitem, TaskRef(key), block))
                # A task of its own cuts out the rows that must travel, so that no others do.
                if self._may_travel and len(step) > 1 and (are_few or key != home):
                    edge = edges, block, at
                    self.graph[edge] = Task(edge, getitem, TaskRef(key), block)
                    parts[-1] = TaskRef(edge)
            recipes.append(Task(None, join, *parts))
        own = self._even(len(step)) if are_few else _cuts_by(homes)
        return _Layout(PerBlock(recipes), own, is_fixed=True)


class BlockTasks(Mapping[Key, Any]):
    """The graph of a Dask array with a chunk for each block. It is built only if Dask asks."""

    def __init__(self, name: str, recipe: Recipe, graph: Graph, n_axes: int) -> None:
        self._name, self._recipe, self._graph, self._n_axes = name, recipe, graph, n_axes

    @cached_property
    def _tasks(self) -> Graph:
        work = Pass(self._recipe, self._graph, singly=True)
        for block in range(len(self._recipe)):
            key: Key = (self._name, block, *[0] * (self._n_axes - 1))
            work.graph[key] = Task(key, tasks.identity, task_for(work.recipe, [block], only_one))
        return work.graph

    def __getitem__(self, key: Key) -> Any:
        return self._tasks[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._tasks)

    def __len__(self) -> int:
        return len(self._tasks)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._tasks,)


def _grouped(blocks: Iterable[int], cuts: Cuts) -> list[Sequence[int]]:
    return [list(run) for _, run in groupby(blocks, lambda block: bisect_right(cuts, block))]


def _cuts_by(homes: Iterable[Any]) -> Cuts:
    """Where each run of equal values begins, then their count."""
    cuts = [0]
    for _, run in groupby(homes):
        cuts.append(cuts[-1] + len(list(run)))
    return tuple(cuts)


def _count(rows: slice | Array) -> int:
    return int(rows.stop - rows.start) if isinstance(rows, slice) else len(rows)


def _take(source: Array, takes: list[tuple[int, Any]]) -> list[tuple[int, Array]]:
    return [(block, source[rows]) for block, rows in takes]


def _by_block(taken: Iterator[list[tuple[int, Array]]]) -> dict[int, Array]:
    groups = groupby(chain.from_iterable(taken), itemgetter(0))
    parts = ((block, [rows for _, rows in group]) for block, group in groups)
    return {block: own[0] if len(own) == 1 else join(*own) for block, own in parts}


class _Sum(NamedTuple):
    """A branch of the binary tree over the blocks."""

    first: int
    size: int
    value: Any


def _merge_run(values: Iterator[Any], first: int, merge: Callable[..., Any]) -> list[_Sum]:
    return _merge_sums(merge, (_Sum(at, 1, value) for at, value in enumerate(values, first)))


def _merge_sums(merge: Callable[..., Any], *runs: Iterable[_Sum]) -> list[_Sum]:
    """The largest whole branches. They are the same however the blocks were shared out."""
    sums: list[_Sum] = []
    for branch in chain(*runs):
        sums.append(branch)
        while len(sums) > 1 and sums[-2].size == (size := sums[-1].size):
            if sums[-2].first % (2 * size):
                break
            sums[-2:] = [_Sum(sums[-2].first, 2 * size, merge(sums[-2].value, sums[-1].value))]
    return sums


def _merge_all(merge: Callable[..., Any], *runs: Iterable[_Sum]) -> Any:
    total, *rest = (branch.value for branch in _merge_sums(merge, *runs))
    for value in rest:
        total = merge(total, value)
    return total
