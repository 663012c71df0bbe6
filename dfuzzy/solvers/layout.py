"""The map: some rows laid out in a plane by t-SNE, and any other row placed among them."""

from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from dfuzzy._types import Array
from dfuzzy.kernels.kmeans import draw_rows
from dfuzzy.kernels.search import CellIndex, query
from dfuzzy.solvers.tsne import tsne

ANCHORS = 2000
"""The most rows that t-SNE moves."""

_COMPONENTS = 30
_PERPLEXITY = 30
_NEIGHBORS = 8
_STEPS = 3
_SAME_ROW = 1e-3  # of the distance to the furthest neighbour


def map_points(values: Array, method: str = "tsne") -> Array:
    """Two coordinates for each row."""
    return lay_out(draw_rows(values, ANCHORS, np.random.default_rng(0)), method).place(values)


class Projector(NamedTuple):
    """Principal components, in which a gap counts as the mean."""

    mean: Array
    axes: Array

    def apply(self, values: Array) -> Array:
        """The components of these rows."""
        components: Array = np.nan_to_num(values - self.mean) @ self.axes
        return components.astype(np.float32)


class Layout(NamedTuple):
    """The `points` of some rows. One or two columns are their own points."""

    points: Array
    projector: Projector | None = None
    anchors: Array | None = None
    """The components of the rows, if t-SNE moved them."""

    def place(self, values: Array) -> Array:
        """The points of any rows."""
        if self.projector is None:
            return _two_columns(values)
        components = self.projector.apply(values)
        if self.anchors is None:
            return _two_columns(components)
        size = len(self.anchors)
        index = CellIndex(self.anchors, np.arange(size), self.anchors[:1], np.array([0, size]))
        distances, nearest = query(components, index, _NEIGHBORS)
        return _among(self.points[nearest], distances)


def lay_out(values: Array, method: str = "tsne") -> Layout:
    """Lay up to `ANCHORS` rows out by "tsne" or "pca"."""
    from sklearn.utils.extmath import randomized_svd

    if values.shape[1] <= 2:
        return Layout(_two_columns(values))
    mean = np.ma.masked_invalid(values).mean(axis=0).filled(0)
    mean = mean.astype(np.result_type(values, np.float32))
    centred = np.nan_to_num(values - mean)
    unit = np.abs(centred).max() or 1  # t-SNE works in single precision
    with threadpool_limits(1):  # a threaded sum has no fixed order
        count = min(_COMPONENTS, *values.shape)
        _, lengths, axes = randomized_svd((centred / unit).astype("f4"), count, random_state=0)
        components = (projector := Projector(mean, axes.T / unit)).apply(values)
        if method == "pca" or len(values) <= _PERPLEXITY or not lengths[0]:
            return Layout(_two_columns(components), projector)
        points = tsne(components, min(_PERPLEXITY, len(values) / 4))
        return Layout(points, projector, components)


def _two_columns(values: Array) -> Array:
    return np.pad(values[:, :2], [(0, 0), (0, max(0, 2 - values.shape[1]))])


def _among(neighbors: Array, distances: Array) -> Array:
    """Where t-SNE's attraction draws each row, starting from its nearest neighbour's point.

    A plain mean would put a row whose neighbours lie in two groups in the void between them.
    """
    reach = np.maximum(distances[:, -1:], 1e-12)
    weights = np.square(1.001 - distances / reach)
    points: Array = neighbors[:, 0]
    for _ in range(_STEPS):
        pulls = weights / (1 + np.square((neighbors - points[:, None]) / 4).sum(axis=2))
        points = (pulls[..., None] * neighbors).sum(axis=1) / pulls.sum(axis=1, keepdims=True)
    return np.where(distances[:, :1] <= _SAME_ROW * reach, neighbors[:, 0], points)
