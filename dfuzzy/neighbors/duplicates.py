"""Find copies and near-copies among the samples of a kept graph."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dfuzzy._types import Array
from dfuzzy.kernels.kmeans import squared_norms
from dfuzzy.kernels.search import CellIndex, query
from dfuzzy.solvers.sample_graph import SampleGraph

# How many steps of the neighbours' distances a near-copy lies within them. Saving an image again
# moves it nearly as far as chance brings another. A table's rows differ by far less.
_STEPS_FOR_IMAGES = 15
_STEPS_FOR_TABLES = 30
_MOST_ROUNDING = 0.1  # how far 8-bit layers move a reduced photo; a text moves less


def copy_groups(graph: SampleGraph, are_images: bool) -> list[Array]:
    """The row numbers of each group, the largest first."""
    distances, nodes, n_nodes = graph.distances(), graph.nodes, len(graph.neighbors)
    radii = _radii(
        distances, graph.neighbors, _STEPS_FOR_IMAGES if are_images else _STEPS_FOR_TABLES
    )
    rows, places = np.nonzero(distances < (radii[:, None] + radii[graph.neighbors]) / 2)
    pairs = coo_array((np.ones(len(rows)), (rows, graph.neighbors[rows, places])), (n_nodes,) * 2)
    groups = connected_components(pairs, directed=False)[1][nodes]
    if graph.folded is not None:  # a node may also hold rows that merely come in a set
        is_apart = squared_norms(graph.cells.table - graph.node_table()[nodes]) > radii[nodes] ** 2
        groups[is_apart] = n_nodes + np.flatnonzero(is_apart)
    return grouped(graph.rows, groups[graph.positions], fewest=2)


def snapped(reduced: Array, cells: CellIndex) -> Array:
    """Rows with residuals, each moved onto the row of `cells` from which it differs by rounding.

    That row must also be twice as near as any other, as different samples can lie close together.
    """
    distances, positions = query(reduced[:, :-1], cells, min(2, len(cells.table)))
    is_copy = distances[:, 0] < np.minimum(distances[:, -1] / 2, _MOST_ROUNDING)
    moved = reduced.copy()
    moved[is_copy, :-1] = cells.table[positions[is_copy, 0]]
    return moved


def grouped(rows: Array, groups: Array, fewest: int) -> list[Array]:
    """The `rows` of each of these `groups` that has at least `fewest`, the largest first."""
    is_kept = np.bincount(groups)[groups] >= fewest
    order = np.argsort(groups[is_kept], kind="stable")
    rows, groups = rows[is_kept][order], groups[is_kept][order]
    found = np.split(rows, np.flatnonzero(np.diff(groups)) + 1) if len(rows) else []
    return sorted(found, key=lambda own: (-len(own), own[0]))


def _radii(distances: Array, neighbors: Array, n_steps: int) -> Array:
    """How close another row must be to each, for that to be no chance.

    In fewer dimensions the distances to the next neighbours grow in larger steps, and a close pair
    is likelier. The first two neighbours may be copies, so they do not count.
    """
    if distances.shape[1] < 4:
        return np.zeros(len(distances))
    logs = np.log(np.maximum(distances[:, 2:], 1e-30))
    steps = (logs[:, -1:] - logs[:, :-1]).mean(axis=1)
    # On a grid, or among equally far categories, distances hardly grow.
    usual = max(float(np.median(steps)), 0.04)
    # Several copies among the neighbours would pass for large steps.
    step = np.maximum(
        (np.minimum(np.median(steps[neighbors], axis=1), 2 * usual) + usual) / 2, 0.04
    )
    radii: Array = distances[:, -1] * np.maximum(np.exp(-n_steps * step), 1e-8)
    return radii
