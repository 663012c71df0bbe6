"""The eigenproblems of LPP, US-ELM and PS-ELM, and of the normalised cuts that may end PS-ELM."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import scipy.linalg

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.blocks import block_bounds, run_each, staged
from dfuzzy.errors import InputError
from dfuzzy.kernels.eigen import fix_signs, trailing_eigenpairs
from dfuzzy.kernels.kmeans import squared_norms
from dfuzzy.kernels.numbers import directions, tiles
from dfuzzy.solvers.projection.scatter import (
    BroadcastGraph,
    EdgeSample,
    GraphScatter,
    edge_scatter,
    graph_scatter,
)
from dfuzzy.solvers.projection.units import Projection, Units, apply_projection

RANK_TOL = 1e-12
_GRAM_ROWS = 2048
_EDGES_A_UNIT = 40
_FEWEST_EDGES = 20_000


def locality_cascade(
    graph: BroadcastGraph, layers: Sequence[Units | None], count: int, tol: float
) -> list[Projection]:
    """Project each layer's activations, joined to the previous output, to `count` columns.

    An output has fewer columns if its input's rank is lower. Each has a degree-weighted mean of
    0 and variance of 1. Hidden layers learn from a sample of a large graph's edges.
    """
    seen = _thinned(graph, layers[0], by_degree=True)
    carried = np.empty((len(seen.table.value), 0))
    projections: list[Projection] = []
    for done, units in enumerate(layers):
        progress.advance(done, len(layers), "layers")
        if projections:
            ranges = pairwise(block_bounds((len(carried), len(projections[-1].mean))))
            arguments = (seen.table, carried, projections[-1])
            carried = np.concatenate(run_each(_project_range, ranges, *arguments, name="layer"))
        projections.append(_smoothest_projection(seen, carried, units, count, tol))
    return projections


def _thinned(
    graph: BroadcastGraph, units: Units | None, *, by_degree: bool
) -> BroadcastGraph | EdgeSample:
    """A sample of the edges, if that is less work. One costs a row `by_degree`, and else two."""
    if units is None:
        return graph
    count = max(_FEWEST_EDGES, _EDGES_A_UNIT * len(units.biases))
    pays = count * (1 if by_degree else 2) < graph.shape[0]
    return EdgeSample.of(graph, count, by_degree=by_degree) if pays else graph


def _scatter(
    seen: BroadcastGraph | EdgeSample, carried: Array, units: Units | None, *, by_degree: bool
) -> GraphScatter:
    if isinstance(seen, EdgeSample):
        return edge_scatter(seen, carried, units)
    return graph_scatter(seen, carried, units, by_degree=by_degree)


@staged("layer")
def _smoothest_projection(
    graph: BroadcastGraph | EdgeSample, carried: Array, units: Units | None, count: int, tol: float
) -> Projection:
    scatter = _scatter(graph, carried, units, by_degree=True)
    # Centring has removed the constant solution, so the first one is kept.
    vectors = _smallest_solutions(scatter.roughness, scatter.spread, count, tol)
    if not vectors.size:
        raise InputError(
            "the hidden units are saturated, and give every row the same values; "
            'give `weights="normal"`, or few columns of values from 0 to 1'
        )
    axes = fix_signs(scatter.basis @ vectors) * math.sqrt(scatter.mass)
    return Projection(units, scatter.basis @ scatter.mean, axes)


def _project_range(
    bounds: tuple[int, int], table: Array, carried: Array, projection: Projection
) -> Array:
    rows = slice(*bounds)
    return apply_projection(table[rows], carried[rows], projection)


@staged("output-weights")
def unsupervised_projection(
    graph: BroadcastGraph, units: Units, count: int, smoothness: float
) -> Projection:
    """The `count` orthonormal outputs of least cost after the first, which is all but constant."""
    seen = _thinned(graph, units, by_degree=False)
    scatter = _scatter(seen, seen.table.value[:, :0], units, by_degree=False)
    cost, gram = _cost_and_gram(scatter, smoothness)
    vectors = _smallest_solutions(cost, gram, count + 1, RANK_TOL)
    return _projection(units, scatter.basis @ vectors[:, min(1, vectors.shape[1] - 1) :])


@staged("output-weights")
def self_expressive_projection(
    graph: BroadcastGraph,
    units: Units,
    count: int,
    smoothness: float,
    expressiveness: float,
    shrinkage: float,
    max_iter: int,
    tol: float,
) -> tuple[Projection, int]:
    """Alternate output weights and self-expression. Also returns the number of rounds.

    The graph's rows are centred, with a mean squared length of 1. The n x n coefficients Z
    are never formed: H^T (I - Z)(I - Z)^T H is H^T H, which only shifts the eigenvalues, less a
    matrix of low rank, which is `expressed` here. After the first round Z is `shrinkage` times
    Y Y^T.
    """
    seen = _thinned(graph, units, by_degree=False)
    table = seen.table.value
    scatter = _scatter(seen, table, units, by_degree=False)
    inputs, hidden = slice(table.shape[1]), slice(table.shape[1], None)
    cost, gram = (matrix[hidden, hidden] for matrix in _cost_and_gram(scatter, smoothness))
    white = _whitening(gram, RANK_TOL)
    cost = white.T @ cost @ white

    # At first the input expresses itself, and each of its principal directions is shrunk.
    squares, directions = trailing_eigenpairs(scatter.spread[inputs, inputs], table.shape[1])
    cross = white.T @ scatter.spread[hidden, inputs] @ directions
    ridged = np.maximum(squares, 0) + 1 / expressiveness
    expressed = cross * ((2 - squares / ridged) / ridged) @ cross.T

    # From then on the output does. It is orthonormal, so all its directions shrink alike.
    previous, lowest = np.zeros_like(cost), (0, min(count, len(cost)) - 1)
    for rounds in range(1, max_iter + 1):
        _, vectors = scipy.linalg.eigh(cost - expressiveness * expressed, subset_by_index=lowest)
        progress.advance(rounds, max_iter, "rounds")
        subspace = vectors @ vectors.T
        if np.linalg.norm(subspace - previous) < tol * np.linalg.norm(previous):
            break
        previous, expressed = subspace, shrinkage * (2 - shrinkage) * subspace
    return _projection(units, scatter.basis[hidden, hidden] @ (white @ vectors)), rounds


def _cost_and_gram(scatter: GraphScatter, smoothness: float) -> tuple[Array, Array]:
    """``I + smoothness * H^T L H``, and ``H^T H`` of the uncentred activations."""
    cost = np.eye(len(scatter.mean)) + smoothness * scatter.roughness
    return cost, scatter.spread + scatter.mass * np.outer(scatter.mean, scatter.mean)


def _projection(units: Units, axes: Array) -> Projection:
    return Projection(units, np.zeros(len(axes)), fix_signs(axes))


def _smallest_solutions(matrix: Array, metric: Array, count: int, tol: float) -> Array:
    """The `count` lowest eigenvectors of ``matrix @ v = value * metric @ v``, with unit metric.

    Directions that `_whitening` drops take no part, so there may be fewer, or none.

    >>> abs(_smallest_solutions(np.diag([8.0, 3.0, 1.0]), np.diag([4.0, 1.0, 0.0]), 3, 1e-8).T)
    array([[0.5, 0. , 0. ],
           [0. , 1. , 0. ]])
    """
    basis = _whitening(metric, tol)
    vectors: Array = basis @ np.linalg.eigh(basis.T @ matrix @ basis).eigenvectors[:, :count]
    return vectors


def _whitening(metric: Array, tol: float) -> Array:
    """Columns R with ``R.T @ metric @ R = I``: one for each eigenvalue above `tol` of the largest.

    The scatter of hidden units is singular, so a Cholesky factor would fail or amplify rounding.
    """
    values, vectors = np.linalg.eigh(metric)
    kept = values > tol * max(values[-1], 0.0)
    scaled: Array = vectors[:, kept] / np.sqrt(values[kept])
    return scaled


def pair_products(table: Array) -> Array:
    """Float64 rows whose products are the squares of the products of the rows of `table`."""
    first, second = np.triu_indices(table.shape[1])
    products: Array = table[:, first] * np.where(first == second, 1.0, np.sqrt(2))
    products *= table[:, second]
    return products


def affinity_gram(block: Array) -> Array:
    """A block's term of the small matrix that has the normalised affinity's spectrum.

    The affinity is (y_i . y_j)^2, which is a plain product of longer rows.
    The whole table has orthonormal columns, which makes a row's degree its squared length.
    """
    side = block.shape[1] * (block.shape[1] + 1) // 2
    gram = np.zeros((side, side))
    for start in range(0, len(block), _GRAM_ROWS):
        rows = block[start : start + _GRAM_ROWS]
        degrees = squared_norms(rows)
        products = pair_products(rows)
        products /= np.sqrt(np.where(degrees > 0, degrees, 1))[:, None]
        gram += products.T @ products
    return gram


def spectral_rows(block: Array, axes: Array) -> Array:
    """Each row's entries in the affinity's eigenvectors, at unit length to cancel its degree."""
    parts = [pair_products(block[tile]) @ axes for tile in tiles(len(block), len(axes))]
    return directions(np.concatenate(parts)).astype(block.dtype, copy=False)
