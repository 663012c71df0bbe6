"""Clusters that are ellipsoids of equal volume (Gustafson and Kessel, 1979).

Distance: Mahalanobis, by each cluster's shape. Update: the c-means mean, and as the shape the
fuzzy covariance at determinant 1. The loop's state packs a cluster's centre above its shape.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils.extmath import randomized_svd

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.blocks import Rows, kept
from dfuzzy.kernels.kmeans import kmeans, squared_norms
from dfuzzy.kernels.numbers import tiles
from dfuzzy.kernels.outliers import measured
from dfuzzy.solvers.cmeans.coreset import Coreset, draw_coreset
from dfuzzy.solvers.cmeans.distances import distance_memberships
from dfuzzy.solvers.cmeans.ellipsoid_tiles import Scatters, scatter_sums
from dfuzzy.solvers.cmeans.fit import STARTS, empty_fault, plain_fit
from dfuzzy.solvers.cmeans.loop import Loop, Update, Variant, movements
from dfuzzy.solvers.cmeans.runs import Data, Run, best_run
from dfuzzy.solvers.cmeans.seeding import (
    Sample,
    automatic_fuzzifier,
    count_separate,
    lower_fuzzifier,
)
from dfuzzy.solvers.cmeans.strays import find_strays
from dfuzzy.solvers.cmeans.tiles import Fuzzy
from dfuzzy.solvers.outcome import warn_user

MOST_AXES = 50
_LEAST_SPREAD = 1e-6  # of the largest; less is the rounding of float32
_LEAST_SHAPE_GAP = 0.05
_ROWS_PER_ENTRY = 2  # of a shape, in a coreset
_MOST_CORESET_ROWS = 2**17
_LEAST_SAVING = 4
_LEAST_ROUNDING = 1e-8

Model: TypeAlias = tuple[Array, Array, Array]
"""The centres, whitenings and biases of `scatter_sums`."""


class Space(NamedTuple):
    """The axes along which shapes are fitted, which meet at `origin`, and the rows along them."""

    origin: Array
    axes: Array
    data: Data
    drawn: Array
    """The sample."""

    def strays(self, run: Run) -> Array:
        """The stray clusters of a run."""
        return find_strays(run.centers[:, 0], run.sums.sizes[0], self.drawn, len(self.data.rows))


class Ellipsoids(NamedTuple):
    """A run, and the space and the m of it."""

    space: Space
    run: Run
    m: float


class GustafsonKessel(NamedTuple):
    """The variant."""

    m: float
    dtype: np.dtype[Any]

    def model(self, centers: Array) -> Model:
        points, shapes = unpack(centers)
        return points.copy(), whitenings(shapes).astype(self.dtype), np.zeros(points.shape[:2])

    def sums(self, block: Array, model: Model, row_weights: Array | None = None) -> Scatters:
        return scatter_sums(block, *model, Fuzzy(self.m), row_weights)

    def update(self, centers: Array, sums: Scatters) -> Update:
        weights = np.maximum(sums.weights, np.finfo(np.float64).tiny)
        # Scatter about the old centre has the same fixed point, and needs no subtraction.
        packed, moved = reshaped(centers, sums, regular_shapes(sums.scatters, weights))
        return Update(packed, sums.objectives, moved)


def reshaped(packed: Array, sums: Scatters, renewed: Array) -> tuple[Array, Array]:
    """The runs at their weighted means and with `renewed` shapes, and how far each has moved."""
    centers, shapes = unpack(packed)
    weights = np.where(sums.weights > 0, sums.weights, np.inf)
    means = centers + sums.offsets / weights[..., None]
    radii = (np.trace(sums.scatters, axis1=2, axis2=3) / weights).mean(axis=1)
    change = np.linalg.norm(renewed - shapes, axis=(2, 3)) / np.linalg.norm(shapes, axis=(2, 3))
    return pack(means, renewed), np.maximum(movements(centers, means, radii), change.max(axis=1))


def coordinates(block: Array, origin: Array, axes: Array, dtype: DTypeLike = np.float64) -> Array:
    """The rows as offsets from `origin` along `axes`, which are found in float64."""
    table: Array = (block - origin.astype(np.float64)) @ axes.T
    return table.astype(dtype, copy=False)


def whitenings(shapes: Array) -> Array:
    """The lower triangles that make these shapes spheres."""
    return np.tril(np.linalg.inv(np.linalg.cholesky(shapes)))


def whitened_squares(table: Array, centers: Array, shapes: Array) -> Array:
    """Each row's squared distance from each centre, by its shape."""
    return _squares(table, centers, whitenings(shapes))


def _squares(table: Array, centers: Array, whitening: Array) -> Array:
    pairs = zip(centers, whitening, strict=True)
    return np.column_stack([squared_norms((table - center) @ white.T) for center, white in pairs])


def shape_distances(
    block: Array, origin: Array, axes: Array, centers: Array, shapes: Array
) -> tuple[Array, Array]:
    """Each row's squared distance by each shape, and the square of what lies off the axes."""
    places, whitening = coordinates(centers, origin, axes), whitenings(shapes)
    distances, beside = np.empty((len(block), len(centers))), np.zeros(len(block))
    for tile in tiles(*block.shape):
        offsets = block[tile] - origin.astype(np.float64)
        table = offsets @ axes.T
        distances[tile] = _squares(table, places, whitening)
        if len(axes) < block.shape[1]:
            beside[tile] = squared_norms(np.subtract(offsets, table @ axes, out=offsets))
    return distances, beside


def measure_ellipsoids(
    block: Array, origin: Array, axes: Array, ellipsoids: tuple[Array, ...], m: float, dtype: str
) -> Array:
    """Each row's memberships, then its distance, which includes what lies off the axes."""
    distances, beside = shape_distances(block, origin, axes, *ellipsoids)
    memberships = distance_memberships(distances, m).astype(dtype)
    return measured(memberships, np.sqrt(distances.min(axis=1) + beside))


def regular_shapes(scatters: Array, weights: Array) -> Array:
    """Scatter matrices, made rounder where few rows support them, and scaled to determinant 1."""
    width = scatters.shape[-1]
    sizes = np.trace(scatters, axis1=-2, axis2=-1)[..., None, None] / width
    shapes = np.divide(scatters, sizes, out=np.zeros_like(scatters), where=sizes > 0)
    rounding = doubt(weights, width)
    shapes = positive((1 - rounding) * shapes + rounding * np.eye(width))
    volumes = np.exp(np.linalg.slogdet(shapes).logabsdet / width)
    regular: Array = shapes / volumes[..., None, None]
    return regular


def doubt(weights: Array, width: int) -> Array:
    """The fraction of a covariance that is not taken from rows of so little weight."""
    fractions: Array = np.maximum((width / (width + weights)) ** 2, _LEAST_ROUNDING)
    return fractions[..., None, None]


def positive(shapes: Array) -> Array:
    """Mend the shapes to which rounding, or a coreset's correction, gave a negative axis."""
    with suppress(np.linalg.LinAlgError):
        np.linalg.cholesky(shapes)
        return shapes
    values, axes = np.linalg.eigh(shapes)
    values = np.maximum(np.abs(values), _LEAST_ROUNDING * np.abs(values).max(-1, keepdims=True))
    mended: Array = axes * values[..., None, :] @ axes.swapaxes(-1, -2)
    return mended


def gustafson_kessel(
    rows: Rows, n_clusters: int, rng: np.random.Generator, m: float | None, loop: Loop
) -> Ellipsoids:
    """Start from fuzzy c-means and from k-means on whitened rows, and keep the best sound run."""
    space, starts, plain_m, whitened_m = ellipsoid_starts(rows, n_clusters, rng, m, loop)
    # Shapes adapt as whitening does, so it is the whitened rows that bound m.
    tried = [m] if m else [first := min(plain_m, whitened_m), lower_fuzzifier(first)]
    return best_ellipsoids(space, starts, GustafsonKessel, tried, plain_m, loop)


def best_ellipsoids(
    space: Space,
    starts: Array,
    variant: Callable[[float, np.dtype[Any]], Variant],
    tried: list[float],
    plain_m: float,
    loop: Loop,
) -> Ellipsoids:
    """The best run at the first m `tried` that has a sound one, or else the first start."""
    data, dtype = space.data, space.data.rows.dtype
    with progress.stage("ellipsoids"):
        for m in tried:
            run = best_run(data, variant(m, dtype), starts, loop, partial(_fault, space.drawn, m))
            if not run.fault:
                return Ellipsoids(space, run, m)
        sums = data.sums(variant(plain_m, dtype), starts[:1])
    warn_user(
        f"the ellipsoids collapsed at m={tried[-1]:g}, so the clusters are the round ones of "
        "fuzzy c-means; use a lower `m` or fewer clusters"
    )
    return Ellipsoids(space, Run(starts[0], sums, sums.objectives), plain_m)


def ellipsoid_starts(
    rows: Rows, n_clusters: int, rng: np.random.Generator, m: float | None, loop: Loop
) -> tuple[Space, Array, float, float]:
    """The space, the starts, and an m that suits the rows as they are and when whitened.

    The first start is the c-means fit, and the others are k-means on the whitened sample.
    """
    begun, plain = plain_fit(rows, n_clusters, rng, m, loop)
    rows, sample, coreset = begun.data.rows, begun.sample, begun.data.coreset
    count, origin, axes = len(plain.centers), sample.origin, _axes(sample, rng)
    drawn, whitened_m = sample.table @ axes.T, plain.m
    circles = np.tile(np.eye(len(axes)), (count, 1, 1))
    starts = [pack(coordinates(plain.centers, origin, axes), circles)]
    with progress.stage("ellipsoids"):
        if count > 1:
            covariance = np.atleast_2d(np.cov(drawn.T, bias=True))
            shape = regular_shapes(covariance, np.array(len(drawn)))
            root = np.linalg.cholesky(shape)
            whitened = drawn @ np.linalg.inv(root).T
            # Plain k-means cuts long clusters across. With equal spreads it can cut between them.
            for _ in range(STARTS):
                centers = kmeans(whitened, count, rng, rounds=10).centers @ root.T
                starts.append(pack(centers, np.tile(shape, (count, 1, 1))))
            whitened_m = automatic_fuzzifier(whitened)
        along = origin, axes, plain.centers.dtype
        mapped = rows.map(coordinates, *along, row_shape=len(axes), dtype=plain.centers.dtype)
        data = begun.data._replace(rows=kept(mapped, "mapped-rows"))
        if coreset is not None:
            coreset = Coreset(coordinates(coreset.table, *along), coreset.weights)
            centers = starts[0][:, 0].astype(plain.centers.dtype)
            data = data._replace(coreset=_enough_for_shapes(coreset, data.rows, centers, rng))
    return Space(origin, axes, data, drawn), np.stack(starts), plain.m, whitened_m


def _enough_for_shapes(
    coreset: Coreset, table: Rows, centers: Array, rng: np.random.Generator
) -> Coreset | None:
    """That coreset or a larger one, or none if it would be much of the table.

    Shapes that are fitted to too few rows lead the starts to poorer optima.
    """
    size = min(_ROWS_PER_ENTRY * centers.size * table.width, _MOST_CORESET_ROWS)
    if size <= len(coreset.table):
        return coreset
    if _LEAST_SAVING * size > len(table):
        return None
    return draw_coreset(table, None, centers, size, int(rng.integers(2**31)))


def _axes(sample: Sample, rng: np.random.Generator) -> Array:
    """The leading directions in which the rows vary, so none for a constant or copied column."""
    table = np.vstack([sample.table, sample.distinct - sample.origin])
    most, seed = min(MOST_AXES, *table.shape), int(rng.integers(2**31))
    _, spreads, axes = randomized_svd(table - table.mean(axis=0), most, random_state=seed)
    varying: Array = axes[: max(1, np.count_nonzero(spreads > _LEAST_SPREAD * spreads[0]))]
    return varying


def _fault(drawn: Array, m: float, run: Run) -> str:
    """Whether a cluster is empty or two have merged. Two that cross differ in shape."""
    centers, shapes = unpack(run.centers)
    flat = shapes.reshape(len(shapes), -1)
    gaps = np.linalg.norm(flat[:, None] - flat, axis=2) / np.linalg.norm(flat, axis=1)
    alike = np.unique(gaps < _LEAST_SHAPE_GAP, axis=0)
    if any(count_separate(centers[group], drawn, m) < group.sum() for group in alike):
        return "its clusters merged"
    return empty_fault(run)


def pack(centers: Array, shapes: Array) -> Array:
    """Each cluster's centre above its shape."""
    return np.concatenate([centers[..., None, :], shapes], axis=-2)


def unpack(packed: Array) -> tuple[Array, Array]:
    """The centres and the shapes."""
    return packed[..., 0, :], packed[..., 1 : packed.shape[-1] + 1, :]
