"""Pooled histograms of gradient directions, of figures that may be centred and set upright."""

import math
from typing import NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.errors import InputError
from dfuzzy.kernels import simd
from dfuzzy.kernels.jit import jit, jit_fast
from dfuzzy.kernels.kmeans import squared_norms
from dfuzzy.kernels.numbers import float_dtype

DIRECTIONS = 8

_LUMA = (0.299, 0.587, 0.114)  # ITU-R BT.601
_KNEE = 0.3  # of an image's mean sum; the logarithm is about linear below it
_TILE_PIXELS = 2**16
_WINDOW_REACH = 4.0  # deviations; beyond this a window is zero, which keeps denormals out
_STRENGTH = 0.85  # of an offset or a slant goes; the rest keeps apart figures that differ only so
_MOST_SLANT = 1.0
_PLAIN = 0.05  # of an image's contrast


class _Work(NamedTuple):
    """The buffers of one call. The last axis of each is one vector."""

    lines: Array
    """The last three lines of pixels, with their ends repeated."""
    planes: Array
    """One line's gradients: pixels x directions."""
    bands: Array
    """Those pooled across, by direction and then by cell."""
    totals: Array


def grid_shape(height: int, width: int, cells: int) -> tuple[int, int]:
    """The cells down and across: `cells` each way, but at least two pixels a cell."""
    return max(1, min(cells, height // 2)), max(1, min(cells, width // 2))


def pooling_windows(pixels: int, cells: int) -> Array:
    """One Gaussian window a cell along an axis, with a deviation of half a cell."""
    size = pixels / cells
    offsets = (np.arange(pixels) + 0.5 - (np.arange(cells)[:, None] + 0.5) * size) / (size / 2)
    return np.where(np.abs(offsets) <= _WINDOW_REACH, np.exp(-0.5 * offsets**2), 0.0)


def gradient_features(images: Array, cells: int, straighten: bool) -> Array:
    """The features of each image, ordered by direction, cell row and cell column."""
    dtype = float_dtype(images.dtype)
    grey = grey_images(images)
    height, width = grey.shape[1:]
    down, across = grid_shape(height, width, cells)
    features = np.empty((len(grey), down * DIRECTIONS * across), dtype)
    vertical = pooling_windows(height, down).astype(dtype)
    horizontal = pooling_windows(width, across).astype(dtype)
    lanes = simd.VECTOR_BYTES // dtype.itemsize
    shapes = (3, width + 2), (width, DIRECTIONS), (DIRECTIONS * across,), features.shape[1:]
    work = _Work(*(simd.aligned_zeros((*shape, lanes), dtype) for shape in shapes))
    step = lanes * max(1, _TILE_PIXELS // (lanes * height * width))
    for start in range(0, len(grey), step):
        tile = grey[start : start + step].astype(dtype, order="C")
        tile = straightened(tile) if straighten else tile
        _pool(tile, vertical, horizontal, work, features[start : start + step])
        _compress(features[start : start + step])
    if images.dtype.kind == "f" and not np.isfinite(features).all():
        raise InputError(f"some pixels are too large to add up in {dtype}; look for fill values")
    return features


def grey_images(images: Array) -> Array:
    """The brightness of images that may have colour bands last."""
    dtype = float_dtype(images.dtype)
    if images.ndim == 3:
        return images
    if images.shape[3] < 3:
        return np.ascontiguousarray(images[..., 0])
    red, green, blue = (images[..., band] * dtype.type(luma) for band, luma in enumerate(_LUMA))
    grey: Array = red + green + blue
    return grey


def _compress(sums: Array) -> None:
    """Take logarithms, so that faint texture counts beside outlines, and scale to unit length."""
    tiny = np.finfo(sums.dtype).tiny
    with np.errstate(over="ignore", invalid="ignore"):
        knees = _KNEE * sums.mean(axis=1, keepdims=True)
        sums /= np.where(knees < np.inf, np.maximum(knees, tiny), np.nan)
    sums += 1
    np.log(sums, out=sums)
    sums /= np.maximum(np.sqrt(squared_norms(sums)), tiny)[:, None]


@jit
def _pool(images: Array, vertical: Array, horizontal: Array, work: _Work, sums: Array) -> None:
    """Each image has a vector lane to itself, and goes through one line of pixels at a time."""
    height, width = images.shape[1:]
    lines, planes, bands, totals = work
    lanes, down, across = simd.lane_count(lines), len(vertical), len(horizontal)
    for first in range(0, len(images), lanes):
        count = min(lanes, len(images) - first)
        for at in range(len(totals)):
            simd.store(totals, at * lanes, simd.full(totals, 0))
        for y in range(-2, height):
            line = lines[(y + 1) % 3]
            for lane in range(count):
                source = images[first + lane, min(max(y + 1, 0), height - 1)]
                line[0, lane], line[width + 1, lane] = source[0], source[width - 1]
                for x in range(width):
                    line[x + 1, lane] = source[x]
            if y < 0:
                continue
            _split_directions(lines[(y - 1) % 3], lines[y % 3], line, planes)
            _pool_line(planes, horizontal, bands)
            for row in range(down):
                weight = vertical[row, y]
                if weight != 0:
                    for band in range(DIRECTIONS * across):
                        at = (band // across * down + row) * across + band % across
                        simd.add_to(totals, at * lanes, simd.load(bands, band * lanes) * weight)
        for lane in range(count):
            for at in range(len(totals)):
                sums[first + lane, at] = totals[at, lane]


@jit
def _split_directions(above: Array, line: Array, below: Array, planes: Array) -> None:
    """A gradient is a sum of the two nearest of the eight unit directions, with these weights."""
    lanes, diagonal = simd.lane_count(line), math.sqrt(2)
    for x in range(len(planes)):
        dx = simd.load(line, (x + 2) * lanes) - simd.load(line, x * lanes)
        dy = simd.load(below, (x + 1) * lanes) - simd.load(above, (x + 1) * lanes)
        for quarter in range(4):
            straight = dx - simd.where_less(dy, 0, 0 - dy, dy)
            slanted = simd.where_less(dx, dy, dx, dy) * diagonal
            at = (x * DIRECTIONS + 2 * quarter) * lanes
            simd.store(planes, at, simd.where_less(straight, 0, 0, straight))
            simd.store(planes, at + lanes, simd.where_less(slanted, 0, 0, slanted))
            dx, dy = dy, 0 - dx


@jit
def _pool_line(planes: Array, windows: Array, bands: Array) -> None:
    across, width = windows.shape
    lanes = simd.lane_count(planes)
    for cell in range(across):
        # Four sums at once keep the processor busy while each waits for its last addition.
        for first in range(0, DIRECTIONS, 4):
            a = b = c = d = simd.full(planes, 0)
            for x in range(width):
                weight = windows[cell, x]
                if weight != 0:
                    at = (x * DIRECTIONS + first) * lanes
                    a = a + simd.load(planes, at) * weight
                    b = b + simd.load(planes, at + lanes) * weight
                    c = c + simd.load(planes, at + 2 * lanes) * weight
                    d = d + simd.load(planes, at + 3 * lanes) * weight
            at, step = (first * across + cell) * lanes, across * lanes
            simd.store(bands, at, a)
            simd.store(bands, at + step, b)
            simd.store(bands, at + 2 * step, c)
            simd.store(bands, at + 3 * step, d)


def grounds(images: Array) -> Array:
    """Each image's ground: the median of its corners."""
    corners = np.sort(images[:, [0, 0, -1, -1], [0, -1, 0, -1]], axis=1)
    middle: Array = corners[:, 1] / 2 + corners[:, 2] / 2
    return middle


def plain_fractions(images: Array) -> Array:
    """The fraction of border pixels that show the ground, for each image that is not blank."""
    images = grey_images(images)
    sides = images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]
    offsets = np.abs(np.concatenate(sides, axis=1, dtype=np.float64) - grounds(images)[:, None])
    contrasts = images.max(axis=(1, 2)).astype(np.float64) - images.min(axis=(1, 2))
    fractions: Array = (offsets <= _PLAIN * contrasts[:, None])[contrasts > 0].mean(axis=1)
    return fractions


def shared_layout(images: Array, cells: int = 7) -> float:
    """The mean cosine between two images' patterns of which edges point which way, and where.

    What a direction has all over an image, and a cell in all directions, is left out. Blank images
    have no pattern, and if fewer than two others are left the result is 1.
    """
    sums = gradient_features(images, cells, False).reshape(len(images), DIRECTIONS, -1)
    sums -= sums.mean(axis=2, keepdims=True)
    patterns = (sums - sums.mean(axis=1, keepdims=True)).reshape(len(images), -1)
    lengths = np.linalg.norm(patterns, axis=1)
    units = patterns[lengths > 0] / lengths[lengths > 0, None]
    n_pairs = len(units) * (len(units) - 1)
    return float((np.square(units.sum(axis=0)).sum() - len(units)) / n_pairs) if n_pairs else 1.0


def straightened(images: Array) -> Array:
    """Images of floats less their grounds, shifted and sheared by the moments of what is left."""
    result = np.empty_like(images)
    _straighten(images, grounds(images), result)
    return result


@jit_fast
def _straighten(images: Array, ground: Array, result: Array) -> None:
    height, width = images.shape[1:]
    real, size = result.dtype.type, height * width
    across, down = np.empty(size, real), np.empty(size, real)
    for at in range(size):
        down[at], across[at] = at // width - (height - 1) / 2, at % width - (width - 1) / 2
    # Margins of ground: one row above and below, and a whole width at each side.
    framed = np.zeros((height + 2, 3 * width + 1), real)
    for number in range(len(images)):
        pixels, level = images[number].reshape(size), ground[number]
        mass = x_sum = y_sum = xy_sum = yy_sum = real(0)
        for at in range(size):
            ink = abs(pixels[at] - level)
            mass += ink
            x_sum += ink * across[at]
            y_sum += ink * down[at]
            xy_sum += ink * across[at] * down[at]
            yy_sum += ink * down[at] * down[at]
        x_mean, y_mean = x_sum / mass, y_sum / mass
        slant = (xy_sum / mass - x_mean * y_mean) / (yy_sum / mass - y_mean**2 + 0.1)
        if not abs(slant) < np.inf:  # a blank image, or sums that overflowed
            x_mean = y_mean = slant = real(0)
        slant = min(max(slant, -_MOST_SLANT), _MOST_SLANT)

        for y in range(height):
            source, line = images[number, y], framed[y + 1, width:]
            for x in range(width):
                line[x] = source[x] - level
        for y in range(height):
            from_y = min(max(y + _STRENGTH * y_mean, -1.0), height - 1e-9)
            shift = _STRENGTH * (x_mean + slant * (from_y - (height - 1) / 2 - y_mean))
            shift = min(max(shift, -width), width)
            row, column = math.floor(from_y), math.floor(shift)
            low, right = real(from_y - row), real(shift - column)
            upper, lower = framed[row + 1, width + column :], framed[row + 2, width + column :]
            target = result[number, y]
            for x in range(width):
                top = upper[x] + right * (upper[x + 1] - upper[x])
                bottom = lower[x] + right * (lower[x + 1] - lower[x])
                target[x] = top + low * (bottom - top)
