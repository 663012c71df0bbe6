"""How far rows lie from a model, and the scale that turns those distances into outlier scores.

A *measured* block holds each row's memberships and, as one more column, its distance.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels.numbers import tiles

STRONG_OUTLIER = 3.0
"""Rows that score above this are strong outliers."""

_LEAST_STEP = 0.01  # of the median, so that rounding makes no outliers on a regular grid


class OutlierScale(NamedTuple):
    """The fitted rows' median distance, and the step from there to their 90th percentile."""

    median: float
    step: float

    @classmethod
    def of(cls, distances: Array, weights: Array | None = None) -> "OutlierScale":
        """The scale of the fitted rows' `distances`."""
        levels = np.quantile(distances, [0.5, 0.9, 1], method="inverted_cdf", weights=weights)
        median, high, most = map(float, levels)
        return cls(median, max(high - median, _LEAST_STEP * median) or _LEAST_STEP * most or 1.0)

    def scores(self, distances: Array) -> Array:
        """0 at the median and 1 at the 90th percentile.

        >>> OutlierScale.of(np.arange(11.0)).scores(np.array([5.0, 9.0, 25.0]))
        array([0., 1., 5.], dtype=float32)
        """
        scores = (distances.astype(np.float64) - self.median) / self.step
        capped: Array = np.minimum(scores, np.finfo(np.float32).max).astype(np.float32)
        return capped


def measured(memberships: Array, distances: Array) -> Array:
    """Join memberships and distances into a measured block."""
    return np.concatenate([memberships, distances[:, None]], axis=1, dtype=memberships.dtype)


def measure_from_centers(
    block: Array, memberships_of: Callable[..., Array], centers: Array, *args: Any
) -> Array:
    """``memberships_of(block, centers, *args)``, and each row's distance from its own centre.

    A row with missing values is measured by those it has, scaled up to the full width.
    """
    memberships = memberships_of(block, centers, *args)
    labels, squares = memberships.argmax(axis=1), np.empty(len(block))
    for tile in tiles(len(block), block.shape[1], fewest=1):
        gaps = block[tile] - centers[labels[tile]]
        squares[tile] = np.einsum("ij,ij->i", gaps, gaps)
        if (partial := np.flatnonzero(np.isnan(squares[tile]))).size:
            known = np.ma.masked_invalid(np.square(gaps[partial]))
            squares[tile.start + partial] = known.mean(axis=1).filled(0) * block.shape[1]
    return measured(memberships, np.sqrt(squares))
