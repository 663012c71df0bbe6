"""A running list of each row's nearest candidates.

A matrix product only rules candidates out, with a margin for its rounding. The few that remain
are measured by differences, so the list does not depend on how rows were cut into tiles.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import DTypeLike

from dfuzzy._types import Array
from dfuzzy.kernels.jit import jit, jit_fast

NO_ROW = np.iinfo(np.int32).max

_LANES = 64  # scores compared at once: the bits of one integer
_GROUPS = 32  # of scores, whose lows bound those of the nearest candidates
_TILE_VALUES = 2**17  # a tile of scores stays in the cache
_TILE_SIDE = 1024
_COPIED_VALUES = 2**22  # bounds a tile of very wide candidates
_FOLLOWED = 16  # neighbours whose own lists are read, which keeps long lists from costing k squared


class Nearest(NamedTuple):
    """For each row the nearest candidates so far, by squared distance and then by number."""

    squares: Array
    numbers: Array
    own_numbers: Array
    """The candidate that each row is, and so skips; or `NO_ROW`."""

    @classmethod
    def empty(cls, own_numbers: Array, count: int, dtype: DTypeLike) -> "Nearest":
        """Lists with room for `count` candidates each."""
        shape = (len(own_numbers), count)
        return cls(
            np.full(shape, np.inf, dtype),
            np.full(shape, NO_ROW, np.int32),
            own_numbers.astype(np.int32),
        )

    def copy(self) -> "Nearest":
        """Lists that a task may change."""
        return Nearest(self.squares.copy(), self.numbers.copy(), self.own_numbers.copy())


def exact_neighbors(table: Array, count: int) -> Nearest:
    """The nearest other rows of each row of a small table."""
    table, numbers = np.ascontiguousarray(table), np.arange(len(table), dtype=np.int32)
    nearest = Nearest.empty(numbers, count, table.dtype)
    offer(nearest, table, np.arange(len(table)), table, numbers, table.mean(axis=0))
    return nearest


def offer(
    nearest: Nearest, rows: Array, chosen: Array, candidates: Array, numbers: Array, origin: Array
) -> None:
    """Offer `candidates`, whose `numbers` ascend, to the lists of the `chosen` rows.

    Products are taken around `origin`. The nearer it is, the more of them rule a candidate out.
    """
    width = rows.shape[1]
    # The rounding of a product grows with the squared lengths, and as a random walk with the width.
    shrink = 1 - (8 + 4 * math.sqrt(width)) * float(np.finfo(rows.dtype).eps)
    n_tiles = -(-len(candidates) // max(1, min(_TILE_SIDE, _COPIED_VALUES // width)))
    side = -(-len(candidates) // n_tiles)
    # Wide rows need large tiles, or BLAS spends its time on packing them.
    step = max(_TILE_VALUES // side, min(width, _TILE_SIDE))
    buffer = np.empty(step * side + _LANES, rows.dtype)  # the last comparison reads past its row
    left = _lifted(rows, chosen, origin, shrink, True)
    for first in range(n_tiles):
        if first:
            # A list of copies with lower numbers is final, so many copies cost linear time.
            live = nearest.squares[chosen, -1] > 0
            live |= nearest.numbers[chosen, -1] > numbers[first]
            if not live.any():
                return
            if not live.all():
                chosen, left = chosen[live], left[live]
        # Tiles interleave: along a sorted curve, each candidate in turn would be the nearest yet.
        tile = np.ascontiguousarray(candidates[first::n_tiles])
        tile_numbers = np.ascontiguousarray(numbers[first::n_tiles])
        right = _lifted(tile, np.arange(len(tile)), origin, shrink, False).T
        for start in range(0, len(chosen), step):
            some = chosen[start : start + step]
            scores = buffer[: len(some) * len(tile)].reshape(len(some), len(tile))
            np.matmul(left[start : start + step], right, out=scores)
            _keep_nearest(buffer, rows, some, tile, tile_numbers, *nearest)


@jit_fast
def _lifted(rows: Array, chosen: Array, origin: Array, shrink: float, is_left: bool) -> Array:
    """Add two columns, so that left times right is just under the squared distance."""
    width = rows.shape[1]
    lifted = np.empty((len(chosen), width + 2), rows.dtype)
    factor = rows.dtype.type(-2 if is_left else 1)
    for slot in range(len(chosen)):
        row = chosen[slot]
        square = rows.dtype.type(0)
        for column in range(width):
            value = rows[row, column] - origin[column]
            lifted[slot, column] = factor * value
            square += value * value
        lifted[slot, width + is_left] = shrink * square
        lifted[slot, width + 1 - is_left] = 1
    return lifted


@jit_fast
def _keep_nearest(
    scores: Array,
    rows: Array,
    chosen: Array,
    tile: Array,
    tile_numbers: Array,
    squares: Array,
    numbers: Array,
    own_numbers: Array,
) -> None:
    last, lows = squares.shape[1] - 1, np.empty(_GROUPS, scores.dtype)
    can_guess = last + 2 < _GROUPS <= len(tile) // 2
    for slot in range(len(chosen)):
        row, offset = chosen[slot], slot * len(tile)
        # The likeliest go first, or an empty list would take dozens only to drop them.
        guess = nothing = scores.dtype.type(-np.inf)
        if can_guess and numbers[row, last] == NO_ROW:
            guess = _near_lowest(scores, offset, len(tile), last + 2, lows)
        for is_rest in range(guess == nothing, 2):
            for first in range(0, len(tile), _LANES):
                limit = squares[row, last] if is_rest else guess
                passed = _not_above(scores, offset + first, limit)
                if is_rest and guess != nothing:
                    passed &= ~_not_above(scores, offset + first, guess)
                while passed:
                    other = first + _lowest_bit(passed)
                    passed &= passed - 1
                    if other >= len(tile):
                        break
                    number = tile_numbers[other]
                    if scores[offset + other] > squares[row, last] or number == own_numbers[row]:
                        continue
                    insert(squares, numbers, row, _square(rows, row, tile, other), number)


@jit_fast
def _near_lowest(scores: Array, start: int, size: int, count: int, lows: Array) -> float:
    """A value that a few more than `count` of these scores reach, from the lows of their groups."""
    at, width = np.uint64(start), np.uint64(_GROUPS)
    for group in range(width):
        lows[group] = scores[at + group]
    for _ in range(size // _GROUPS - 1):
        at += width
        for group in range(width):
            lows[group] = scores[at + group] if scores[at + group] < lows[group] else lows[group]
    bound: float = scores.dtype.type(-np.inf)
    for group in range(width):
        rank = np.int32(0)
        for other in range(width):
            rank += np.int32(lows[other] < lows[group])
        bound = lows[group] if (rank < count) & (lows[group] > bound) else bound
    return bound


@jit_fast
def offer_second_neighbors(
    table: Array,
    order: Array,
    graph: Array,
    starts: Array,
    first: int,
    squares: Array,
    numbers: Array,
) -> None:
    """Offer the rows of `table` from `first` on their neighbours, and theirs in other cells.

    `graph` holds positions in `table`, `order` the number of the row at each position, and
    `starts` the first position of each cell.
    """
    count, cell = graph.shape[1], 0
    last_seen_by = np.full(len(table), -1, np.int32)
    others = np.empty(count * (1 + _FOLLOWED) + 1, np.uint32)
    measured = np.empty(len(others), table.dtype)
    for slot in range(len(squares)):
        row, n_others = first + slot, count
        while starts[cell + 1] <= row:
            cell += 1
        # Listing, measuring and choosing apart, with no branch, lets the cache misses overlap.
        for place in range(count):
            others[place] = graph[row, place]
            last_seen_by[others[place]] = row
        start, stop = starts[cell], starts[cell + 1]
        for place in range(min(count, _FOLLOWED)):
            for rank in range(count):
                other = others[n_others] = np.uint32(graph[others[place], rank])
                n_others += ((other < start) | (other >= stop)) & (last_seen_by[other] != row)
                last_seen_by[other] = row
        for at in range(n_others):
            measured[at] = _square(table, row, table, others[at])
        for at in range(n_others):
            if measured[at] <= squares[slot, count - 1]:
                insert(squares, numbers, slot, measured[at], order[others[at]])


@jit_fast
def _square(rows: Array, row: int, others: Array, other: int) -> float:
    square: float = rows.dtype.type(0)
    for column in range(rows.shape[1]):
        difference = rows[row, column] - others[other, column]
        square += difference * difference
    return square


@jit
def insert(values: Array, numbers: Array, row: int, value: float, number: int) -> None:
    """Put a value and its number in their place in one row's list, if they have one."""
    place = values.shape[1]
    while place and (
        value < values[row, place - 1]
        or (value == values[row, place - 1] and number < numbers[row, place - 1])
    ):
        place -= 1
        if place + 1 < values.shape[1]:
            values[row, place + 1] = values[row, place]
            numbers[row, place + 1] = numbers[row, place]
    if place < values.shape[1]:
        values[row, place] = value
        numbers[row, place] = number


@intrinsic  # type: ignore[untyped-decorator]
def _not_above(_: Any, values: Any, start: Any, limit: Any) -> Any:
    """One bit for each of `_LANES` values from `start`, set unless it is above `limit`.

    The array must be long enough. This is a few vector comparisons in place of a branch a value.
    """

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array, offset, bound = arguments
        vector = ir.VectorType(bound.type, _LANES)
        address = builder.gep(context.make_array(values)(context, builder, array).data, [offset])
        loaded = builder.load(builder.bitcast(address, vector.as_pointer()), align=1)
        single = builder.insert_element(vector(ir.Undefined), bound, ir.IntType(32)(0))
        bounds = builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), _LANES)(None))
        bits = builder.fcmp_unordered("<=", loaded, bounds)
        return builder.bitcast(bits, ir.IntType(_LANES))

    return types.int64(values, types.intp, values.dtype), generate


@intrinsic  # type: ignore[untyped-decorator]
def _lowest_bit(_: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return bits(bits), generate
