"""The Gaussian kernel exp(-distance**2 / sigma**2) on one block, for both kernel c-means."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from dfuzzy._types import Array
from dfuzzy.kernels import simd
from dfuzzy.kernels.eigen import whitening_axes
from dfuzzy.kernels.jit import jit_part
from dfuzzy.kernels.kmeans import squared_distances, squared_norms
from dfuzzy.kernels.outliers import measure_from_centers
from dfuzzy.solvers.cmeans.distances import distance_memberships
from dfuzzy.solvers.cmeans.tiles import Group, fuzzy_weights, memberships, power_of_two

_LOG2_E = math.log2(math.e)
_SERIES_REACH = 0.03  # below it, four terms are as exact as float32
_CENTER_REACH = 16  # the exponent at which float32 no longer tells 1 - kernel from 1
_LANDMARK_REACH = 6  # beyond it, rows are all but orthogonal in the kernel's space
_MOST_MAGNIFIED = 1e3  # coordinates in float32 are then right to four digits
_TILE_ROWS = 512  # their kernel values stay in the cache


class Gaussian(NamedTuple):
    """The rule of KFCM-F: c-means by the distance 1 - kernel, times the kernel at the centre."""

    m: float
    square: float
    """Of sigma. As a factor, it keeps the unit of a squared distance, which `tol` expects."""

    def weigh(self, group: Group, first: int, end: int, nearest: Any) -> Any:
        distances, lanes = group.distances, simd.lane_count(group.distances)
        for center in range(first, end):
            kernel, distance = _kernel(group, simd.load(distances, center * lanes), self.square)
            simd.store(distances, center * lanes, distance)
            simd.store(group.spare, center * lanes, kernel)
        least, none = _kernel(group, nearest, self.square)[1], simd.full(distances, 0)
        objective = fuzzy_weights(group, first, end, least, self.m, none)
        for center in range(first, end):
            weight = simd.load(group.weights, center * lanes)
            weight = weight * simd.load(group.spare, center * lanes)
            simd.store(group.weights, center * lanes, weight)
        return objective


@jit_part
def _kernel(group: Group, square: Any, unit: float) -> tuple[Any, Any]:
    """The kernel at a squared distance, and ``unit * (1 - kernel)`` without cancellation."""
    ratio = square * (1 / unit)
    kernel = power_of_two(group, ratio * -_LOG2_E)
    series = square * (1 - ratio * (1 / 2 - ratio * (1 / 6 - ratio * (1 / 24))))
    return kernel, simd.where_less(ratio, _SERIES_REACH, series, (1 - kernel) * unit)


def landmark_projection(landmarks: Array, sigma: float) -> Array:
    """What turns kernel values at the landmarks into coordinates in the kernel's space.

    It has the landmarks' type, unless it would magnify the rounding of that too much.
    """
    axes = whitening_axes(np.exp(_exponents(landmarks, landmarks, sigma)), len(landmarks))
    magnified = np.abs(axes).max() * (1 + squared_norms(landmarks).max() / sigma**2)
    return axes.astype(landmarks.dtype) if magnified < _MOST_MAGNIFIED else axes


def landmark_features(block: Array, landmarks: Array, projection: Array, sigma: float) -> Array:
    """The Nystroem coordinates of the rows, whose products approximate the kernel."""
    features = np.empty((len(block), projection.shape[1]), block.dtype)
    dtype = np.result_type(block.dtype, projection.dtype)
    for start in range(0, len(block), _TILE_ROWS):
        exponents = _exponents(block[start : start + _TILE_ROWS], landmarks, sigma, dtype)
        features[start : start + _TILE_ROWS] = np.exp(exponents, out=exponents) @ projection
    return features


def measure_features(features: Array, centers: Array, m: float) -> Array:
    """The memberships of `landmark_features`, then each row's distance from its centre."""
    wide = centers.astype(np.result_type(centers.dtype, features.dtype))
    measured = measure_from_centers(features, memberships, wide, m)
    # Every row has length 1 in the kernel's space. The landmarks span little of a far one.
    unspanned = np.maximum(1 - squared_norms(features), 0)
    measured[:, -1] = np.sqrt(np.square(measured[:, -1]) + unspanned)
    return measured.astype(features.dtype, copy=False)


def kernel_memberships(block: Array, centers: Array, m: float, sigma: float) -> Array:
    """The memberships of centres that lie among the rows, by the distance 1 - kernel."""
    distances = -np.expm1(_exponents(block, centers, sigma))
    return distance_memberships(distances, m).astype(block.dtype, copy=False)


def count_out_of_reach(block: Array, points: Array, sigma: float, are_rows: bool) -> int:
    """How many rows have a negligible kernel value at all `points`.

    If those `are_rows`, the nearest does not count, since it may be the row itself.
    """
    rank, reach = (min(2, len(points)), _LANDMARK_REACH) if are_rows else (1, _CENTER_REACH)
    exponents = np.partition(_exponents(block, points, sigma), -rank, axis=1)[:, -rank]
    return int(np.count_nonzero(exponents < -reach))


def _exponents(rows: Array, points: Array, sigma: float, dtype: DTypeLike = np.float64) -> Array:
    exponents = squared_distances(*(np.asarray(table, dtype) for table in (rows, points)))
    exponents *= -1 / sigma**2
    return exponents
