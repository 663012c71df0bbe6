"""A neighbour graph's Laplacian L, and the scatter H^T L H of hidden rows along it.

The graph is cut into strips of rows, one a task, so that no task holds all of H.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from dfuzzy._types import Array
from dfuzzy.blocks import Broadcast, Rows, block_bounds, broadcast
from dfuzzy.kernels.graph import Graph, directed_graph, local_weights
from dfuzzy.kernels.jit import jit_fast
from dfuzzy.kernels.numbers import tiles
from dfuzzy.solvers.projection.units import Units, hidden_rows

AFFINITIES = ("local", "global", "binary")


class Laplacian(NamedTuple):
    """A graph's Laplacian, which is ``diag(degrees) - upper - upper.T``."""

    upper: Graph
    """Each edge once, in the row of its earlier end."""
    degrees: Array


class BroadcastGraph(NamedTuple):
    """A table and its `Laplacian`, already where tasks run."""

    table: Broadcast
    laplacian: Broadcast

    @classmethod
    def of(cls, table: Array, laplacian: Laplacian) -> "BroadcastGraph":
        """Send them to the workers once, for any number of scatters."""
        return cls(broadcast(table, "broadcast-table"), broadcast(laplacian, "broadcast-graph"))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the table."""
        return tuple(self.table.value.shape)


class EdgeSample(NamedTuple):
    """Edges drawn at even steps, which in cell order gives each region its share."""

    table: Broadcast
    """The two ends of each edge, in successive rows."""
    shares: Array | None
    """For each edge, the masses of its ends and the weight that it stands for. None is all 1."""

    @classmethod
    def of(cls, graph: BroadcastGraph, count: int, *, by_degree: bool) -> "EdgeSample":
        """Rows that count `by_degree` are the ends of edges drawn by weight, which count alike."""
        edges = graph.laplacian.value.upper
        totals = np.cumsum(edges.data) if by_degree else np.arange(1, edges.nnz + 1)
        drawn = np.searchsorted(totals, (np.arange(count) + 0.5) * (step := totals[-1] / count))
        firsts = np.searchsorted(edges.indptr, drawn, side="right") - 1
        ends, shares = np.column_stack([firsts, edges.indices[drawn]]), None
        if not by_degree:
            links = np.diff(edges.indptr) + np.bincount(edges.indices, minlength=edges.shape[0])
            shares = step * np.column_stack([1 / links[ends], edges.data[drawn]])
        return cls(broadcast(graph.table.value[ends.ravel()], "broadcast-table"), shares)


class GraphScatter(NamedTuple):
    """Float64 sums over the rows h = ``[carried, hidden] @ basis``."""

    basis: Array
    """The identity, unless the rows are too few to span all the hidden units."""
    mass: float
    mean: Array
    spread: Array
    """The sum of the outer products of the centred rows, each times its mass."""
    roughness: Array
    """H^T L H: the sum over the edges of weight times (h_i - h_j)(h_i - h_j)^T."""


def neighbor_laplacian(distances: Array, neighbors: Array, affinity: str) -> Laplacian:
    """Link each row to its neighbours, with the larger weight where two rows list each other."""
    distances = distances.astype(np.float64)
    if affinity == "binary":
        weights = np.ones_like(distances)
    else:
        one_scale = np.full(len(distances), np.sqrt(2) * distances.mean())
        scales = distances[:, -1] if affinity == "local" else one_scale
        weights = local_weights(distances, scales, scales[neighbors])
    directed = directed_graph(weights, neighbors)
    directed.sort_indices()  # which SciPy merges twice as fast
    graph = directed.maximum(directed.T)
    return Laplacian(scipy.sparse.triu(graph, format="csr"), graph.sum(axis=1))


def graph_scatter(
    graph: BroadcastGraph, carried: Array, units: Units | None, *, by_degree: bool
) -> GraphScatter:
    """Sum over the activations of a table, in one pass that never holds them all.

    Parameters
    ----------
    graph
        In cell order, few edges leave a strip, so few activations are computed twice.
    carried
        Columns to put in front of the activations. There may be none.
    units
        The hidden layer, or None for the table's own columns.
    by_degree
        Whether a row's mass is its degree, or 1.
    """
    table = graph.table.value
    first = hidden_rows(table[:1], units)[0]
    if len(table) < len(first):
        return _scatter_in_span(graph, carried, units, by_degree)
    # Measuring from one of the rows keeps the digits of units that hardly vary.
    origin = np.concatenate([carried[0], first])
    strips = _strips(len(table), len(origin))
    arguments = (graph.table, carried, units, origin, graph.laplacian, by_degree)
    sums, products, half_roughness = strips.reduce(_strip_sums, *arguments, name="graph-scatter")

    mass = float(graph.laplacian.value.degrees.sum() if by_degree else len(table))
    return _centered(origin, mass, sums, products, half_roughness + half_roughness.T)


def edge_scatter(edges: EdgeSample, carried: Array, units: Units | None) -> GraphScatter:
    """What `graph_scatter` gives, from these `edges` alone."""
    table = edges.table.value
    origin = np.concatenate([carried[0], hidden_rows(table[:1], units)[0]])
    sums, products, roughness = _strips(len(table) // 2, 2 * len(origin)).reduce(
        _edge_sums, edges.table, carried, units, origin, edges.shares, name="graph-scatter"
    )
    mass = len(table) if edges.shares is None else edges.shares[:, :2].sum()
    return _centered(origin, float(mass), sums, products, roughness)


def _centered(
    origin: Array, mass: float, sums: Array, products: Array, roughness: Array
) -> GraphScatter:
    shift = sums / mass
    spread = products - mass * np.outer(shift, shift)
    return GraphScatter(np.eye(len(origin)), mass, origin + shift, spread, roughness)


def _strips(n_rows: int, width: int) -> Rows:
    """The bounds of each block of a table of this shape.

    As blocks of one row, the strips are summed in a tree, which frees each sum once it is used.
    """
    bounds = np.array(list(pairwise(block_bounds((n_rows, width)))))
    return Rows.of(bounds, tuple(range(len(bounds) + 1)))


def _edge_sums(
    bounds: Array,
    table: Array,
    carried: Array,
    units: Units | None,
    origin: Array,
    shares: Array | None,
) -> tuple[Array, Array, Array]:
    """Over a strip of edges: the sums of h and h h^T for both ends, and H^T L H."""
    ends = slice(*2 * bounds[0])
    joined = _joined_rows(table[ends], carried[ends], units, origin)
    steps = joined[::2] - joined[1::2]
    if shares is not None:
        roots = np.sqrt(shares[slice(*bounds[0])])
        joined *= (of_ends := roots[:, :2].ravel())[:, None]
        steps *= roots[:, 2:]
        return of_ends @ joined, joined.T @ joined, steps.T @ steps
    both = np.add(joined[::2], joined[1::2], out=joined[::2])
    roughness = steps.T @ steps
    return both.sum(axis=0), (both.T @ both + roughness) / 2, roughness


def _scatter_in_span(
    graph: BroadcastGraph, carried: Array, units: Units | None, by_degree: bool
) -> GraphScatter:
    """The same in a basis of one direction a row, which makes the eigenproblem that small."""
    hidden = hidden_rows(graph.table.value, units)
    span = np.linalg.qr(hidden.T).Q
    offsets = broadcast((hidden - hidden[0]) @ span, "broadcast-table")
    scatter = graph_scatter(graph._replace(table=offsets), carried, None, by_degree=by_degree)
    split = carried.shape[1]
    return scatter._replace(
        basis=scipy.linalg.block_diag(np.eye(split), span),
        mean=scatter.mean + np.concatenate([np.zeros(split), hidden[0] @ span]),
    )


def _strip_sums(
    bounds: Array,
    table: Array,
    carried: Array,
    units: Units | None,
    origin: Array,
    laplacian: Laplacian,
    by_degree: bool,
) -> tuple[Array, Array, Array]:
    """Sum over the rows from ``bounds[0, 0]`` to ``bounds[0, 1]``, and their edges to later rows.

    For rows h of mass w, it gives the sums of w h and w h h^T, and what with its transpose makes
    H^T L H. The later rows' activations are recomputed a tile at a time, so a task holds two
    arrays of the strip's size however far its edges reach.
    """
    start, stop = bounds[0]
    own = _joined_rows(table[start:stop], carried[start:stop], units, origin)
    degrees, strip = laplacian.degrees[start:stop], laplacian.upper[start:stop]

    product = own * (degrees / 2)[:, None]
    inward = strip[:, start:stop].tocsc()
    _subtract_rows(product, inward.indptr, inward.indices, inward.data, own)
    reached = np.unique(strip.indices[strip.indices >= stop])
    outward = strip[:, reached].tocsc()
    for tile in tiles(len(reached), len(origin)):
        others = _joined_rows(table[reached[tile]], carried[reached[tile]], units, origin)
        _subtract_rows(product, outward.indptr[tile.start :], outward.indices, outward.data, others)
    half_roughness = own.T @ product

    roots = np.sqrt(degrees) if by_degree else np.ones(len(own))
    own *= roots[:, None]
    return roots @ own, own.T @ own, half_roughness


def _joined_rows(table: Array, carried: Array, units: Units | None, origin: Array) -> Array:
    """The float64 rows ``[carried, hidden] - origin``."""
    joined, split = np.empty((len(table), len(origin))), carried.shape[1]
    joined[:, :split] = carried - origin[:split]
    for tile in tiles(len(table), len(origin)):
        np.subtract(hidden_rows(table[tile], units), origin[split:], out=joined[tile, split:])
    return joined


@jit_fast
def _subtract_rows(total: Array, starts: Array, ends: Array, weights: Array, rows: Array) -> None:
    """``total -= edges @ rows`` for the three arrays of CSC edges, with no temporary."""
    for row in range(len(rows)):
        source = rows[row]
        for edge in range(starts[row], starts[row + 1]):
            target, weight = total[ends[edge]], weights[edge]
            for column in range(len(source)):
                target[column] -= weight * source[column]
