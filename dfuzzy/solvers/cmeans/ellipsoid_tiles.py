"""The pass of `tiles` for ellipsoids: distances after whitening, and scatter matrices."""

from typing import NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels import simd
from dfuzzy.kernels.jit import jit, jit_part
from dfuzzy.solvers.cmeans import tiles
from dfuzzy.solvers.cmeans.tiles import Group, Rule, Tally, Tile


class Scatters(NamedTuple):
    """What one pass adds up, for each of several runs. The last three are as in `Sums`."""

    offsets: Array
    """The weighted sum of the rows less the centre: runs x clusters x columns."""
    scatters: Array
    """That of those offsets' outer products."""
    weights: Array
    sizes: Array
    objectives: Array


class _Buffers(NamedTuple):
    gaps: Array
    """One group of rows less one centre: columns x lanes."""
    whitened: Array
    offsets: Array
    """The tile's strips less one centre, for the rows that have weight there."""
    weighted: Array
    """Those as whole rows, each times its weight and followed by it."""
    places: Array
    """Where they lie in the tile."""


def scatter_sums(
    block: Array,
    centers: Array,
    whitenings: Array,
    biases: Array,
    rule: Rule,
    row_weights: Array | None,
) -> Scatters:
    """The sums for the distances ``|whitening @ (row - centre)|**2 + bias``.

    Whitenings are lower triangles. The arithmetic is in the type of the block.
    """
    (runs, count, width), dtype, total = centers.shape, block.dtype, biases.size
    tile = tiles.new_tile(width, dtype)
    strips, tile_rows, lanes = tile.strips.shape
    padded = np.zeros((total, strips * lanes), dtype)
    padded[:, :width] = centers.reshape(total, width)
    factors = np.array(whitenings.reshape(total, width, width), dtype, order="C")
    shapes = (width, lanes), (width, lanes), tile.strips.shape, (tile_rows, (strips + 1) * lanes)
    gaps, whitened, offsets, weighted = (simd.aligned_zeros(shape, dtype) for shape in shapes)
    buffers = _Buffers(gaps, whitened, offsets, weighted, np.zeros(tile_rows, np.intp))
    products = simd.aligned_zeros((total, width + 1, strips * lanes), np.float64)
    tally = tiles.new_tally(runs, count, tile_rows, dtype, row_weights)
    group = tiles.new_group(total, dtype)
    model = padded, factors, biases.astype(dtype).ravel()
    _sum_block(tiles.read_only(block), *model, rule, tile, group, tally, buffers, products)
    products = tally.unit * products[..., :width].reshape(runs, count, width + 1, width)
    lower = products[..., :width, :]
    scatters = np.where(np.tri(width, dtype=bool), lower, lower.swapaxes(-1, -2))
    return Scatters(products[..., width, :], scatters, *tally.sums())


@jit
def _sum_block(
    block: Array,
    centers: Array,
    whitenings: Array,
    biases: Array,
    rule: Rule,
    tile: Tile,
    group: Group,
    tally: Tally,
    buffers: _Buffers,
    products: Array,
) -> None:
    lanes, tile_rows = simd.lane_count(centers), tile.strips.shape[1]
    for start in range(0, len(block), tile_rows):
        n_rows = min(tile_rows, len(block) - start)
        for place in range(0, n_rows, lanes):
            tiles.load_group(block, start + place, place, tile)
            _measure_group(centers, whitenings, biases, tile, group, buffers)
            tiles.weigh_group(rule, group, tally, start + place, place, n_rows - place)
        tiles.add_weights(tally, n_rows)
        _add_tile(centers, n_rows, tile, tally.weights, buffers, products)


@jit_part
def _measure_group(
    centers: Array, whitenings: Array, biases: Array, tile: Tile, group: Group, buffers: _Buffers
) -> None:
    gaps, whitened, zero = buffers.gaps, buffers.whitened, simd.full(centers, 0)
    lanes, width, height = simd.lane_count(centers), len(gaps), tiles.sweep_height(len(gaps))
    for center in range(len(centers)):
        for column in range(width):
            gap = simd.load(tile.columns, column * lanes) - centers[center, column]
            simd.store(gaps, column * lanes, gap)
            simd.store(whitened, column * lanes, zero)
        for first in range(0, width, height):
            end = min(first + height, width)
            simd.add_products(
                gaps, end, zero, whitenings[center], (first, end - first), whitened, 0
            )
        total = simd.full(centers, biases[center])
        for column in range(width):
            value = simd.load(whitened, column * lanes)
            total = total + value * value
        simd.store(group.distances, center * lanes, total)


@jit_part
def _add_tile(
    centers: Array, n_rows: int, tile: Tile, weights: Array, buffers: _Buffers, products: Array
) -> None:
    """Add to the lower triangle of each scatter matrix, and to the offsets beneath it."""
    offsets, weighted, places = buffers.offsets, buffers.weighted, buffers.places
    (n_strips, tile_rows, lanes), width = tile.strips.shape, len(buffers.gaps)
    for center in range(len(centers)):
        # In many columns most rows have no weight in most clusters.
        count = 0
        for place in range(n_rows):
            places[count] = place
            count += weights[center, place] != 0
        for strip in range(n_strips):
            corner, base = strip * tile_rows * lanes, simd.load(centers[center], strip * lanes)
            for at in range(count):
                offset = simd.load(tile.strips, corner + places[at] * lanes) - base
                simd.store(offsets, corner + at * lanes, offset)
                target = at * weighted.shape[1] + strip * lanes
                simd.store(weighted, target, offset * weights[center, places[at]])
        for at in range(count):
            weighted[at, width] = weights[center, places[at]]
        for strip in range(n_strips if count else 0):
            left = strip * lanes
            height = tiles.sweep_height(width + 1 - left)
            for first in range(left, width + 1, height):
                rows = first, min(height, width + 1 - first)
                simd.add_outer(offsets[strip], count, weighted, rows, products[center], left)
