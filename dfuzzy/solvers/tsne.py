"""t-SNE (van der Maaten and Hinton, 2008) for a few thousand rows.

For so few, vector sums over all pairs take a fraction of the time of a Barnes-Hut tree.
"""

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels.graph import directed_graph
from dfuzzy.kernels.jit import jit_fast
from dfuzzy.kernels.nearest import exact_neighbors

_PHASES = ((12, 0.5, 125), (1, 0.8, 250))  # exaggeration, momentum and steps
_BISECTIONS = 16


def tsne(components: Array, perplexity: float) -> Array:
    """Two coordinates for each row of these principal components, starting from the first two."""
    n_rows = len(components)
    squares, neighbors, _ = exact_neighbors(components, min(int(3 * perplexity), n_rows - 1))
    links = directed_graph(_affinities(squares, perplexity).astype(np.float32), neighbors)
    links = (links + links.T) / (2 * n_rows)
    points = np.ascontiguousarray(components[:, :2].T * (1e-4 / components[:, 0].std()), np.float32)
    pulls, pushes = np.empty_like(points), np.empty_like(points)
    for exaggeration, momentum, n_steps in _PHASES:
        step, gains = np.zeros_like(points), np.ones_like(points)
        for _ in range(n_steps):
            total = _forces(points, links.indptr, links.indices, links.data, pulls, pushes)
            gradient = exaggeration * pulls - pushes / total
            gains = np.where(step * gradient < 0, gains + 0.2, np.maximum(0.8 * gains, 0.01))
            step = momentum * step - n_rows / _PHASES[0][0] * gains * gradient
            points += step
    return points.T


def _affinities(squares: Array, perplexity: float) -> Array:
    """For each row a Gaussian over its neighbours, as wide as gives it this perplexity."""
    gaps = (squares - squares[:, :1]).astype(float)
    gaps /= np.maximum(gaps[:, -1:], np.finfo(float).tiny)
    log_precisions = np.zeros((len(gaps), 1))
    for reach in 16 / 2.0 ** np.arange(_BISECTIONS):
        exponents = gaps * np.exp(log_precisions)
        totals = (weights := np.exp(-exponents)).sum(axis=1, keepdims=True)
        entropies = np.log(totals) + (weights * exponents).sum(axis=1, keepdims=True) / totals
        log_precisions += reach * np.sign(entropies - np.log(perplexity))
    affinities: Array = weights / totals
    return affinities


@jit_fast
def _forces(
    points: Array, starts: Array, neighbors: Array, weights: Array, pulls: Array, pushes: Array
) -> float:
    """Each point's attraction and repulsion. Returns what the latter is to be divided by."""
    xs, ys, one, total = points[0], points[1], np.float32(1), 0.0
    for row in range(len(xs)):
        x, y = xs[row], ys[row]
        along = across = near = np.float32(0)
        for other in range(len(xs)):
            dx, dy = x - xs[other], y - ys[other]
            closeness = one / (one + dx * dx + dy * dy)
            near += closeness
            along += closeness * closeness * dx
            across += closeness * closeness * dy
        pushes[0, row], pushes[1, row] = along, across
        total += float(near) - 1
        along = across = np.float32(0)
        for edge in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            dx, dy = x - xs[np.uint64(neighbors[edge])], y - ys[np.uint64(neighbors[edge])]
            pull = weights[edge] / (one + dx * dx + dy * dy)
            along += pull * dx
            across += pull * dy
        pulls[0, row], pulls[1, row] = along, across
    return total
