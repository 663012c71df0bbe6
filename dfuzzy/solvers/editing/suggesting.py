"""Choose the samples that are most worth labelling."""

import numpy as np
from scipy.sparse import diags_array

from dfuzzy._types import Array
from dfuzzy.kernels.graph import renumber
from dfuzzy.kernels.kmeans import (
    ROWS_PER_CENTER,
    draw_rows,
    group_means,
    kmeans,
    nearest_center,
    squared_norms,
)
from dfuzzy.solvers import constants
from dfuzzy.solvers.sample_graph import SampleGraph

_SMOOTHING_STEPS = 3  # with fewer, cells cut across classes; with more, rare classes fade


def central_positions(graph: SampleGraph, labels: Array, labelled: Array, count: int) -> Array:
    """The middles of `count` cells that cover the graph, but for those of `labelled` positions.

    Each cluster of these `labels` gets its turn before any gets another, and large cells go first.
    """
    edges, table, nodes = graph.edges(), graph.node_table(), graph.nodes
    walk = diags_array(1 / edges.sum(axis=1)) @ edges
    for _ in range(_SMOOTHING_STEPS):
        table = walk @ table
    n_cells, rng = min(count + len(labelled), len(table)), np.random.default_rng(0)
    sample = draw_rows(table, max(ROWS_PER_CENTER * n_cells, constants.TRAINING_ROWS), rng)
    centers = kmeans(sample, n_cells, rng, rounds=constants.CLUSTER_ROWS).centers
    cells = nearest_center(table, centers)[0][nodes]
    table = table[nodes]
    # A small cluster may hold the middle of no cell, and would then never be named.
    middles = _middles(table, renumber(cells)[0])[0]
    is_missed = ~np.isin(labels, labels[np.append(middles, labelled)])
    cells = renumber(np.where(is_missed, n_cells + labels, cells))[0]

    middles, sizes = _middles(table, cells)
    sizes[cells[labelled]] = 0
    order = middles[np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]]
    seen, turns = np.bincount(labels[labelled], minlength=labels.max() + 1), []
    for cluster in labels[order]:
        turns.append(min(seen[cluster], 1))
        seen[cluster] += 1
    order = order[np.argsort(turns, kind="stable")]
    # Smoothing may leave fewer different places than were asked for.
    rest = np.setdiff1d(np.arange(len(labels)), np.append(order, labelled))
    return np.append(order, rng.permutation(rest)[: max(count - len(order), 0)])[:count]


def _middles(table: Array, cells: Array) -> tuple[Array, Array]:
    """The row nearest to each cell's mean, and the cell's size."""
    means, sizes = group_means(table, cells, int(cells.max()) + 1)
    order = np.lexsort([squared_norms(table - means.astype(table.dtype)[cells]), cells])
    return order[np.searchsorted(cells[order], np.arange(len(means)))], sizes
