"""Vectors of 64 bytes as values in compiled kernels.

They become LLVM's portable vector type, so one source serves AVX2, AVX-512 and NEON. Vectors
take ``+ - * /``, and a number beside a vector stands for that number in every lane. Every lane
gets the same arithmetic, in the order written. Arrays are C-contiguous, and no index is checked.
``python -m benchmarks.simd`` shows what they gain over plain numba.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.numpy_support import as_dtype
from numpy.typing import DTypeLike

from dfuzzy._types import Array

VECTOR_BYTES = 64
# What numba compiles for, which is also what its cache is kept by.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
SWEEP_ROWS = 10 if "+avx512f" in _FEATURES else 5
"""How many running sums fit in the registers, with room to work."""


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, which NumPy's need not. A split vector is slow to move."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + VECTOR_BYTES, np.uint8)
    start = -memory.ctypes.data % VECTOR_BYTES
    return memory[start : start + size].view(dtype).reshape(shape)


class _Vector(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = 8 * VECTOR_BYTES // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


# The annotations of an `_operation` say what it takes and gives. Inside it, these are LLVM values.
Vector = Annotated[Any, "a vector, or a number for every lane"]
Integer = Annotated[Any, "an index or a count"]
Pair = Annotated[Any, "two integers"]


class _Code:
    """Writes the instructions of one operation on one type of vector."""

    def __init__(self, context: Any, builder: Any, vector: _Vector) -> None:
        self.context, self.builder, self.vector = context, builder, vector
        self.floats = context.get_value_type(vector)
        self.integers = ir.VectorType(ir.IntType(vector.dtype.bitwidth), vector.lanes)
        self.limits = np.finfo(as_dtype(vector.dtype))

    def argument(self, value: Any, kind: Any, annotation: Any) -> Any:
        if annotation is _Memory:
            return _Memory(self, kind, value)
        if annotation is Pair:
            return cgutils.unpack_tuple(self.builder, value)
        if annotation is Integer:
            return self.context.cast(self.builder, value, kind, types.intp)
        return self.spread(value, kind)

    def constant(self, number: float) -> Any:
        return ir.Constant(self.floats, float(number))

    def shuffle(self, first: Any, second: Any, picks: Sequence[int]) -> Any:
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), list(picks))
        return self.builder.shuffle_vector(first, second, mask)

    def spread(self, value: Any, kind: Any) -> Any:
        if isinstance(kind, _Vector):
            return value
        number = self.context.cast(self.builder, value, kind, self.vector.dtype)
        first = self.builder.insert_element(self.constant(0), number, ir.IntType(32)(0))
        return self.shuffle(first, first, [0] * self.vector.lanes)

    def start_of(self, vector_number: Any) -> Any:
        return self.builder.mul(vector_number, vector_number.type(self.vector.lanes))

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, arguments)

    def multiply_add(self, left: Any, right: Any, addend: Any) -> Any:
        name = f"llvm.fmuladd.v{self.vector.lanes}f{self.vector.dtype.bitwidth}"
        return self.call(name, self.floats, left, right, addend)

    def polynomial(self, value: Any, coefficients: Sequence[float]) -> Any:
        total = self.constant(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = self.multiply_add(total, value, self.constant(coefficient))
        return total


class _Memory:
    """Writes the instructions that reach an array, as if it were flat."""

    def __init__(self, code: _Code, kind: Any, array: Any) -> None:
        self.code, self.builder, self.dtype = code, code.builder, kind.dtype
        self.element = code.context.get_data_type(kind.dtype)
        self.array = code.context.make_array(kind)(code.context, code.builder, array)

    def row_length(self) -> Any:
        return self.builder.extract_value(self.array.shape, 1)

    def address(self, index: Any, lanes: int = 0) -> Any:
        vector = ir.VectorType(self.element, lanes or self.code.vector.lanes)
        return self.builder.bitcast(self.builder.gep(self.array.data, [index]), vector.as_pointer())

    def load(self, index: Any, lanes: int = 0) -> Any:
        return self.builder.load(self.address(index, lanes), align=1)

    def widened(self, values: Any) -> Any:
        wanted = ir.VectorType(self.element, values.type.count)
        if isinstance(values.type.element, ir.IntType):
            return self.builder.uitofp(values, wanted)
        return values if values.type == wanted else self.builder.fpext(values, wanted)

    def store(self, index: Any, values: Any) -> None:
        self.builder.store(self.widened(values), self.address(index, values.type.count), align=1)

    def add(self, index: Any, values: Any) -> None:
        self.store(index, self.builder.fadd(self.load(index), self.widened(values)))

    def prefetch(self, index: Any) -> None:
        flags = [ir.IntType(32)(flag) for flag in (0, 2, 1)]  # to read, second-level cache, data
        address = self.builder.bitcast(self.address(index), cgutils.voidptr_t)
        self.code.call("llvm.prefetch.p0", ir.VoidType(), address, *flags)

    def sweep(
        self,
        rows: Pair,
        steps: Integer,
        fetch: Callable[[Any], Any],
        accumulate: Callable[[Any, Any, Any], Any],
        transposed: bool = False,
    ) -> Iterator[tuple[Any, Any]]:
        """Combine each step's vector with one number from each of a few rows, and yield their sums.

        Each count of rows gets a loop of its own, so that the sums stay in registers.
        """
        code, build, (first, count) = self.code, self.builder, rows
        for height in range(1, SWEEP_ROWS + 1):
            with build.if_then(build.icmp_signed("==", count, count.type(height))):
                numbers = [build.add(first, first.type(row)) for row in range(height)]
                strides = self.row_length(), count.type(1)
                down, along = strides[::-1] if transposed else strides
                starts = [build.gep(self.array.data, [build.mul(row, down)]) for row in numbers]
                sums = [cgutils.alloca_once_value(build, code.constant(0)) for _ in numbers]
                with cgutils.for_range(build, steps) as loop:
                    vector, at = fetch(loop.index), build.mul(loop.index, along)
                    for start, total in zip(starts, sums, strict=True):
                        number = code.spread(build.load(build.gep(start, [at])), self.dtype)
                        build.store(accumulate(vector, number, build.load(total)), total)
                yield from zip(numbers, map(build.load, sums), strict=True)


def _operation(write: Callable[..., Any]) -> Callable[..., Any]:
    """Let kernels call `write`, less its first argument, and have its instructions put there.

    It works on the type of its first vector or, if it takes none, of its first array.
    """
    _, *parameters, result = write.__annotations__.values()

    @wraps(write)
    def resolve(_: Any, *kinds: Any) -> Any:
        vector = _first_vector(*kinds) or _Vector(kinds[0].dtype)

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            code = _Code(context, builder, vector)
            return write(code, *map(code.argument, values, kinds, parameters))

        return {Vector: vector, Integer: types.intp, None: types.void}[result](*kinds), generate

    compiled: Callable[..., Any] = intrinsic(resolve)
    return compiled


def _first_vector(*kinds: Any) -> _Vector | None:
    return next((kind for kind in kinds if isinstance(kind, _Vector)), None)


def _define_operator(function: Any, instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        code = _Code(context, builder, signature.return_type)
        return getattr(builder, instruction)(*map(code.spread, values, signature.args))

    type_callable(function)(lambda _: lambda left, right: _first_vector(left, right))
    for kinds in (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector):
        lower_builtin(function, *kinds)(generate)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@_operation
def lane_count(code: _Code, array: _Memory) -> Integer:
    """How many values of this array's type a vector holds, as a constant."""
    return cgutils.intp_t(code.vector.lanes)


@_operation
def full(code: _Code, array: _Memory, number: Vector) -> Vector:
    """A vector of this array's type with `number` in every lane."""
    return number


@_operation
def load(code: _Code, array: _Memory, index: Integer) -> Vector:
    """The vector that starts at ``array.flat[index]``."""
    return array.load(index)


@_operation
def store(code: _Code, array: _Memory, index: Integer, vector: Vector) -> None:
    """Write a vector at ``array.flat[index]``."""
    array.store(index, vector)


@_operation
def add_to(code: _Code, array: _Memory, index: Integer, vector: Vector) -> None:
    """Add a vector to the values from ``array.flat[index]`` on, whose type may be wider."""
    array.add(index, vector)


@_operation
def copy(code: _Code, target: _Memory, index: Integer, source: _Memory, start: Integer) -> None:
    """Fill one vector of `target` from `source`, which may hold bytes or narrower floats."""
    target.store(index, source.load(start))


@_operation
def transpose(code: _Code, target: _Memory, at: Integer, source: _Memory, start: Integer) -> None:
    """Write the transpose of a square of consecutive vectors of `source` to `target`."""
    side = code.vector.lanes // 2  # a quarter of the square fits sixteen 32-byte registers

    def place(corner: Any, row: int, column: int) -> Any:
        return code.builder.add(corner, corner.type(row * code.vector.lanes + column))

    for top, left in (0, 0), (0, side), (side, 0), (side, side):
        rows = [source.load(place(start, top + row, left), side) for row in range(side)]
        # Swap the off-diagonal parts of ever larger squares.
        for size in (2**level for level in range(side.bit_length() - 1)):
            picks = [lane + (side - size if lane & size else 0) for lane in range(side)]
            for row in (row for row in range(side) if not row & size):
                pair = rows[row], rows[row + size]
                rows[row] = code.shuffle(*pair, picks)
                rows[row + size] = code.shuffle(*pair, [pick + size for pick in picks])
        for row, values in enumerate(rows):
            target.store(place(at, left + row, top), values)


@_operation
def squared_gaps(
    code: _Code, vectors: _Memory, table: _Memory, rows: Pair, out: _Memory, soon: _Memory, at: Pair
) -> None:
    """Set ``out[r] = sum((vectors[j] - table[r, j]) ** 2 for each column j of table)``.

    `rows` is the first r and their count, at most `SWEEP_ROWS`. Meanwhile step j prefetches
    ``soon.flat[at[0] + j * at[1]]``, which may lie past the end.
    """

    def fetch(step: Any) -> Any:
        soon.prefetch(code.builder.add(at[0], code.builder.mul(step, at[1])))
        return vectors.load(code.start_of(step))

    def accumulate(vector: Any, number: Any, total: Any) -> Any:
        gap = code.builder.fsub(vector, number)
        return code.multiply_add(gap, gap, total)

    for row, total in table.sweep(rows, table.row_length(), fetch, accumulate):
        out.store(code.start_of(row), total)


@_operation
def add_products(
    code: _Code,
    vectors: _Memory,
    steps: Integer,
    base: Vector,
    table: _Memory,
    rows: Pair,
    out: _Memory,
    column: Integer,
) -> None:
    """Add ``sum((vectors[j] - base) * table[r, j] for j < steps)`` at ``out[r, column]``.

    `rows` is the first r and their count, at most `SWEEP_ROWS`. `out` may be of a wider type.
    """

    def fetch(step: Any) -> Any:
        return code.builder.fsub(vectors.load(code.start_of(step)), base)

    for row, total in table.sweep(rows, steps, fetch, code.multiply_add):
        out.add(code.builder.add(code.builder.mul(row, out.row_length()), column), total)


@_operation
def add_outer(
    code: _Code,
    vectors: _Memory,
    steps: Integer,
    table: _Memory,
    rows: Pair,
    out: _Memory,
    column: Integer,
) -> None:
    """As `add_products`, with no base and with ``table[j, r]``."""

    def fetch(step: Any) -> Any:
        return vectors.load(code.start_of(step))

    for row, total in table.sweep(rows, steps, fetch, code.multiply_add, transposed=True):
        out.add(code.builder.add(code.builder.mul(row, out.row_length()), column), total)


@_operation
def where_less(code: _Code, left: Vector, right: Vector, less: Vector, other: Vector) -> Vector:
    """``np.where(left < right, less, other)``."""
    return code.builder.select(code.builder.fcmp_ordered("<", left, right), less, other)


@_operation
def log2(code: _Code, vector: Vector) -> Vector:
    """The logarithm of positive, normal numbers, to a few units in the last place."""
    # Split off a power of two to leave f within a factor sqrt(2) of 1. Then
    # ln f = 2 atanh((f - 1) / (f + 1)), whose series gains 5 bits a term.
    build, shift = code.builder, ir.Constant(code.integers, code.limits.nmant)
    bits = build.bitcast(vector, code.integers)
    lowest = build.bitcast(code.constant(math.sqrt(0.5)), code.integers)
    exponent = build.ashr(build.sub(bits, lowest), shift)
    rest = build.bitcast(build.sub(bits, build.shl(exponent, shift)), code.floats)
    ratio = build.fdiv(build.fsub(rest, code.constant(1)), build.fadd(rest, code.constant(1)))
    terms = [2 / math.log(2) / (2 * term + 1) for term in range(code.limits.nmant // 5)]
    series = code.polynomial(build.fmul(ratio, ratio), terms)
    # AVX2 converts only 32-bit integers.
    narrow = build.trunc(exponent, ir.VectorType(ir.IntType(32), code.vector.lanes))
    return code.multiply_add(ratio, series, build.sitofp(narrow, code.floats))


@_operation
def exp2(code: _Code, vector: Vector) -> Vector:
    """Two to a power. A lane whose result would not be a normal number holds nonsense."""
    # Adding a large number rounds to a whole one, which is left in the lowest bits.
    build, shift = code.builder, ir.Constant(code.integers, code.limits.nmant)
    rounder = code.constant(1.5 * 2.0**code.limits.nmant)
    rounded = build.fadd(vector, rounder)
    rest = build.fsub(vector, build.fsub(rounded, rounder))
    degree = 6 if code.limits.bits == 32 else 12
    terms = [math.log(2) ** term / math.factorial(term) for term in range(degree + 1)]
    series = build.bitcast(code.polynomial(rest, terms), code.integers)
    scale = build.shl(build.bitcast(rounded, code.integers), shift)
    return build.bitcast(build.add(series, scale), code.floats)
