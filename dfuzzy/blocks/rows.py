"""Rows in blocks: the one thing that algorithms compute on.

Where blocks begin and end depends on the shape alone, so that results do too.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, pairwise
from operator import getitem
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from dask.task_spec import Task, TaskRef
from numpy.typing import DTypeLike

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.blocks import tasks
from dfuzzy.blocks.fingerprint import Lineage, block_digest
from dfuzzy.blocks.passes import BlockTasks, Pass
from dfuzzy.blocks.recipes import Mapped, PerBlock, Recipe, is_single, only_one, recut, task_for
from dfuzzy.blocks.tasks import Graph
from dfuzzy.kernels.numbers import float_dtype

if TYPE_CHECKING:
    import dask.array as da

__all__ = ["PerBlock", "Rows", "block_bounds", "even_bounds"]

_T = TypeVar("_T")

_BLOCK_VALUES = 2**22  # 16 MB as float32
_BLOCK_ROWS = 2**16  # bounds what a kernel may add to each row of a narrow table
_ORIGIN = "dfuzzy_rows"


@dataclass(frozen=True, eq=False, repr=False)
class Rows:
    """A lazy array cut into blocks of whole rows. Make one with `as_rows`.

    `map` only extends each block's recipe. `reduce`, `each`, `collect` and `cache` make one pass,
    in which a task follows the whole recipe, from reading on, for a run of blocks.

    A kernel is called as ``kernel(block, *args)`` and must not change what it is given. It
    receives its own block of an argument that is `Rows` with the same bounds, its own value of
    one from `per_block`, and any other argument whole.
    """

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    bounds: tuple[int, ...]
    """The first row of each block, then the row count."""
    recipes: Recipe
    """How the blocks are made. Its length is their count."""
    graph: Graph
    """The tasks that the recipes refer to."""
    from_memory: bool
    """Whether the user's input was in memory, so that output should be too."""
    resident: bool = False
    """Whether these very values are in memory already, so that caching them is free."""
    made_by: Lineage | None = field(default=None, kw_only=True)
    """The step that made these rows from others. Without one, they are known by their content."""
    sparse_width: int = field(default=0, kw_only=True)
    """The width of the input, if that was sparse. Rows as wide are not kept, as they are dense."""

    @classmethod
    def of(cls, array: Array, bounds: tuple[int, ...] | None = None) -> Rows:
        """View an array of our own as blocks, unchecked and in its own type."""
        bounds = bounds or block_bounds(array.shape)
        views = PerBlock([array[start:stop] for start, stop in pairwise(bounds)])
        return cls(array.shape, array.dtype, bounds, views, {}, from_memory=True, resident=True)

    @classmethod
    def behind(cls, array: Any) -> Rows | None:
        """The rows whose `to_dask` gave this very array, if any did."""
        name, rows = getattr(array, "__dict__", {}).get(_ORIGIN, (None, None))
        return rows if rows is not None and name == array.name else None

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"Rows(shape={self.shape}, dtype={self.dtype}, blocks={len(self.recipes)})"

    @cached_property
    def lineage(self) -> Lineage:
        """What stages know these rows by."""
        # The copy has no lineage of its own, so no cycle keeps futures alive.
        return self.made_by or Lineage(replace(self)._content_digests, is_source=True)

    @property
    def width(self) -> int:
        """The number of values in one row."""
        return math.prod(self.shape[1:])

    @property
    def nbytes(self) -> int:
        """The size of all blocks together."""
        return len(self) * self.row_bytes

    @property
    def row_bytes(self) -> int:
        """The size of one row."""
        return self.width * self.dtype.itemsize

    @property
    def float_dtype(self) -> np.dtype[Any]:
        """The type in which distances between these rows are computed."""
        return float_dtype(self.dtype)

    @property
    def ranges(self) -> Iterator[tuple[int, int]]:
        """Each block's first row and the row after its last."""
        return pairwise(self.bounds)

    @property
    def first_rows(self) -> PerBlock:
        """An argument that tells each block the number of its first row."""
        return PerBlock(self.bounds[:-1])

    def per_block(self, make: Callable[[int, int], Any]) -> PerBlock:
        """An argument that is ``make(start, stop)`` for the block of those rows."""
        return PerBlock([make(start, stop) for start, stop in self.ranges])

    def map(
        self,
        kernel: Callable[..., Array],
        *args: Any,
        row_shape: int | tuple[int, ...] | None = None,
        dtype: DTypeLike | None = None,
        is_slow: bool = False,
    ) -> Rows:
        """Apply a row-by-row kernel lazily. Give `row_shape` and `dtype` where they change.

        A kernel that `is_slow`, as a network is, gets a task for each block.
        """
        graph, recipes = self._apply(kernel, args)
        if row_shape is None:
            row_shape = self.shape[1:]
        return replace(
            self,
            shape=(len(self), *(row_shape if isinstance(row_shape, tuple) else (row_shape,))),
            dtype=self.dtype if dtype is None else np.dtype(dtype),
            recipes=replace(recipes, is_slow=is_slow),
            graph=graph,
            resident=False,
            made_by=Lineage(lambda: (kernel, self, args)),
        )

    def reshape(self, row_shape: tuple[int, ...]) -> Rows:
        """Give each row another shape of the same size."""
        if row_shape == self.shape[1:]:
            return self
        reshaped = self.map(_reshape, row_shape, row_shape=row_shape)
        # The shape is part of a fingerprint anyway, and input stays input.
        return replace(reshaped, resident=self.resident, made_by=self.lineage)

    def flat(self) -> Rows:
        """Lay each image out as one row of a table."""
        return self.reshape((self.width,))

    def for_width(self, width: int) -> Rows:
        """Cut the blocks smaller where need be, so that a kernel may widen each row to `width`."""
        bounds = [0]
        for start, stop in self.ranges:
            bounds += [start + cut for cut in block_bounds((stop - start, width))[1:]]
        return self.reblock(tuple(bounds))

    def subset(self, indices: Array) -> Rows:
        """Keep the rows with these distinct, ascending numbers, in blocks for the new shape."""
        if len(indices) == len(self):
            return self
        shape = (len(indices), *self.shape[1:])
        made_by = Lineage(lambda: ("subset", self, indices))
        bounds = block_bounds(shape)
        recipes = recut(self.recipes, self.bounds, bounds, self.row_bytes, indices)
        picked = replace(
            self, shape=shape, bounds=bounds, recipes=recipes, resident=False, made_by=made_by
        )
        if self._is_local():
            picked = Rows.of(picked.collect("select-rows"))
            return replace(picked, from_memory=self.from_memory, made_by=made_by)
        return picked

    def without(self, indices: Array) -> Rows:
        """Leave out a few rows, by their distinct, ascending numbers. No other changes block."""
        bounds = tuple((self.bounds - np.searchsorted(indices, self.bounds)).tolist())
        if len(set(bounds)) < len(bounds):  # no block may be empty
            return self.subset(np.delete(np.arange(len(self)), indices))
        own = self.per_block(lambda *ends: indices[slice(*indices.searchsorted(ends))] - ends[0])
        return replace(self.map(_without, own), shape=(bounds[-1], *self.shape[1:]), bounds=bounds)

    def reblock(self, bounds: tuple[int, ...]) -> Rows:
        """The same rows, cut at other places."""
        if bounds == self.bounds:
            return self
        recipes = recut(self.recipes, self.bounds, bounds, self.row_bytes)
        made_by = Lineage(lambda: ("reblock", self))
        return Rows(
            self.shape, self.dtype, bounds, recipes, self.graph, self.from_memory, made_by=made_by
        )

    def regular(self) -> Rows:
        """The same rows, in blocks that can be a stored array's chunks: equal, but for the last."""
        is_regular = self.bounds == (*range(0, len(self), self.bounds[1] or 1), len(self))
        return self if is_regular else self.reblock(block_bounds(self.shape))

    def on_workers(self) -> Rows:
        """The same rows, for kernels that must not run on the driver, as a lone block's would."""
        if not self._is_local():
            return self
        graph: Graph = {}
        (key,) = tasks.add_tasks(graph, "read-rows", [task_for(self.recipes, [0], only_one)])
        recipes = PerBlock([TaskRef(key)])
        return replace(self, recipes=recipes, graph=graph, resident=False, made_by=self.lineage)

    def sample_indices(self, size: int, rng: np.random.Generator) -> Array:
        """The ascending numbers of at most `size` rows drawn uniformly, for `subset`."""
        if size >= len(self):
            return np.arange(len(self))
        return np.sort(rng.choice(len(self), size, replace=False, shuffle=False))

    def each(
        self, kernel: Callable[..., _T], *args: Any, name: str, only: Sequence[int] | None = None
    ) -> list[_T]:
        """Return the kernel's result for each block in order, or `only` for some."""
        graph, recipes = self._apply(kernel, args)
        if self._is_local(graph):
            return list(task_for(recipes, [0], list)())
        work = Pass(recipes, graph)
        keys = work.listed(name, only)
        return list(chain(*tasks.compute(work.graph, keys, name, watch=keys)))

    def reduce(
        self,
        kernel: Callable[..., _T],
        *args: Any,
        name: str,
        merge: Callable[[_T, _T], _T] = tasks.add,
    ) -> _T:
        """Merge the kernel's results in a fixed order; by default, add them."""
        if len(self.recipes) == 1:
            return self.each(kernel, *args, name=name)[0]
        graph, recipes = self._apply(kernel, args)
        work = Pass(recipes, graph)
        root, keys = work.merged(name, merge)
        total: _T = tasks.compute(work.graph, [root], name, watch=keys, may_linger=True)[0]
        return total

    def collect(self, name: str) -> Array:
        """Bring all rows to the driver as a new array. Only for what is known to be small."""
        return np.concatenate(self.each(tasks.identity, name=name))

    def cache(self, name: str = "load-rows", *, always: bool = False, coarse: bool = False) -> Rows:
        """Keep the blocks in memory for several passes if they fit; else each pass remakes them.

        A single block comes to the driver, where a loop over it costs no round trips. `always`
        is for rows that are too costly to remake, whatever their size. `coarse` is for many light
        passes, which then have few tasks.
        """
        if len(self.recipes) == 1:
            (block,) = self.each(tasks.identity, name=name)
            return self._cached(PerBlock([block]), {})
        if not (always or self.resident) and self.nbytes > tasks.cache_budget():
            return self
        if (self.resident and self.graph) or (0 < self.sparse_width <= self.width and not always):
            return self
        work = Pass(self.recipes, self.graph)
        if coarse:
            work.coarsen()
        keys = work.listed(name)
        kept = tasks.keep(work.graph, keys, name)
        if tasks.current_client() is None:
            return self._cached(PerBlock(list(chain(*kept))), {})
        blocks = [
            Task(None, getitem, TaskRef(key), at)
            for key, run in zip(keys, work.runs(), strict=True)
            for at in range(len(run))
        ]
        return self._cached(PerBlock(blocks, work.cuts), dict(zip(keys, kept, strict=True)))

    def to_dask(self, name: str) -> da.Array:
        """The same rows as a lazy Dask array, with a chunk for each block."""
        import dask.array as da
        from dask.highlevelgraph import HighLevelGraph

        # Without a lineage, which would keep all earlier rows alive.
        rows = replace(self, made_by=None, from_memory=False, sparse_width=0)
        group = tasks.unique_name(name)
        graph = HighLevelGraph(
            {group: BlockTasks(group, rows.recipes, rows.graph, len(rows.shape))}, {group: set()}
        )
        chunks = (tuple(stop - start for start, stop in self.ranges), *self.shape[1:])
        array = da.Array(graph, group, chunks, dtype=self.dtype, shape=self.shape)
        vars(array)[_ORIGIN] = group, rows
        return array

    def output(self, name: str) -> Array | da.Array:
        """What a user gets back: NumPy for in-memory input, a lazy Dask array for lazy input."""
        if not self.from_memory:
            return self.to_dask(name)
        if len(self.recipes) == 1 or not tasks.shares_memory():
            return self.collect(name)
        # Joining the blocks afterwards would take twice the memory.
        whole = np.empty(self.shape, self.dtype)
        self.each(_put, self.first_rows, whole, name=name)
        return whole

    def _cached(self, recipes: PerBlock, graph: Graph) -> Rows:
        # Input that has yet to be hashed is hashed where it now is, and not read again.
        made_by = vars(self).get("lineage", self.made_by)
        return replace(self, recipes=recipes, graph=graph, resident=True, made_by=made_by)

    def _content_digests(self) -> list[str]:
        with progress.stage("reading"):
            return self.each(block_digest, name="fingerprint")

    def _is_local(self, graph: Graph | None = None) -> bool:
        """Whether there is one block, which needs nothing that a scheduler has."""
        return is_single(self.recipes) and not (self.graph if graph is None else graph)

    def _apply(self, kernel: Callable[..., Any], args: Sequence[Any]) -> tuple[Graph, Mapped]:
        graph = dict(self.graph)
        return graph, Mapped(kernel, (self.recipes, *(self._bind(graph, arg) for arg in args)))

    def _bind(self, graph: Graph, argument: Any) -> Any:
        if isinstance(argument, PerBlock):
            return argument
        if isinstance(argument, Rows):
            if argument.bounds != self.bounds:
                raise ValueError(f"{argument!r} is not cut into the same blocks as {self!r}")
            graph.update(argument.graph)
            return argument.recipes
        if self._is_local() and tasks.is_here(argument):
            return tasks.unwrap(argument)
        return tasks.bind(graph, argument, "kernel")


def _reshape(block: Array, row_shape: tuple[int, ...]) -> Array:
    return block.reshape(len(block), *row_shape)


def _without(block: Array, rows: Array) -> Array:
    return np.delete(block, rows, axis=0) if len(rows) else block


def block_bounds(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The first row of each block of an array of this shape, then the row count.

    >>> block_bounds((200_000, 2))
    (0, 50000, 100000, 150000, 200000)
    """
    width = max(math.prod(shape[1:]), 1)
    return even_bounds(shape[0], max(1, min(_BLOCK_ROWS, _BLOCK_VALUES // width)))


def even_bounds(n_rows: int, most: int) -> tuple[int, ...]:
    """Cut `n_rows` into near-equal ranges of at most `most` rows."""
    count = max(1, -(-n_rows // most))
    if 1 < count < n_rows:
        count += count % 2  # an odd count leaves one of two cores idle at the end
    # All but the last are equal, as Zarr's chunks are, so that a block can be stored as one.
    return (*range(0, max(n_rows, 1), max(1, -(-n_rows // count))), n_rows)


def _put(block: Array, first_row: int, whole: Array) -> None:
    whole[first_row : first_row + len(block)] = block
