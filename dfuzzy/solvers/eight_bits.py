"""Rows of floats to bytes, each on a scale of its own, and products of bytes back to floats."""

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels import simd
from dfuzzy.kernels.jit import jit


@jit
def quantize_rows(rows: Array, gains: Array, codes: Array, scales: Array) -> None:
    """Fill `codes` and `scales` so that ``rows * gains`` is about ``codes * step + zero``.

    `codes` may be signed or not. `scales` gets each row's step and zero.
    """
    width, lanes, least = len(gains), simd.lane_count(gains), np.iinfo(codes.dtype).min
    whole, ends = width - width % lanes, np.empty((2, lanes), np.float32)
    for number in range(len(rows)):
        row, out = rows[number], codes[number]
        lows = highs = simd.full(gains, 0)
        for at in range(0, whole, lanes):
            values = simd.load(row, at) * simd.load(gains, at)
            lows = simd.where_less(values, lows, values, lows)
            highs = simd.where_less(values, highs, highs, values)
        simd.store(ends, 0, lows)
        simd.store(ends, lanes, highs)
        low = high = np.float32(0)
        for lane in range(lanes):
            low, high = min(low, ends[0, lane]), max(high, ends[1, lane])
        for at in range(whole, width):
            low, high = min(low, row[at] * gains[at]), max(high, row[at] * gains[at])
        step = max((high - low) / np.float32(255), np.float32(1e-30))
        inverse = np.float32(1) / step
        for at in range(width):
            out[at] = np.int32((row[at] * gains[at] - low) * inverse + np.float32(0.5)) + least
        scales[number, 0], scales[number, 1] = step, low - np.float32(least) * step


@jit
def dequantize_products(
    products: Array, scales: Array, steps: Array, totals: Array, bias: Array
) -> None:
    """Overwrite `products` of codes with floats. Each unit's weights have a step and a total."""
    for number in range(len(products)):
        row = products[number]
        result = row.view(np.float32)
        step, zero = scales[number, 0], scales[number, 1]
        for at in range(len(bias)):
            result[at] = np.float32(row[at]) * step * steps[at] + (zero * totals[at] + bias[at])
