"""Find groups in new data that a fit has not seen.

A single new row seldom stands out enough. But around a row of a new group most rows are new ones,
and their outlier scores are high on average.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components

from dfuzzy._types import Array
from dfuzzy.blocks import Rows, even_bounds, run_here
from dfuzzy.kernels.graph import directed_graph
from dfuzzy.kernels.kmeans import draw_rows, nearest_center, squared_distances, squared_norms
from dfuzzy.kernels.nearest import exact_neighbors
from dfuzzy.neighbors.duplicates import grouped
from dfuzzy.solvers import constants
from dfuzzy.solvers.sample_graph import SampleGraph

_COMPARED_ROWS = 10_000  # on either side
_NEW_SHARE = 0.7  # of the rows around one; for data like the fitted it is a half
_MEAN_SCORE = 0.5  # halfway from the fitted rows' median to their 90th percentile
_TILE_ROWS = 256


def drawn_rows(rows: Rows, graph: SampleGraph) -> Array:
    """The new rows to look among. With more than were fitted, any gap would look like a group."""
    return rows.sample_indices(min(len(graph.positions), _COMPARED_ROWS), np.random.default_rng(0))


def new_groups(
    reduced: Rows, sample: Array, scores: Array, graph: SampleGraph, labels: Array
) -> list[Array]:
    """The groups among new rows `with_residuals`, from the `sample` of `drawn_rows`.

    `scores` are its ``scored_rows``, and `labels` are those of the fitted rows.
    """
    if len(sample) < constants.CLUSTER_ROWS:
        return []
    known = draw_rows(np.arange(len(graph.positions)), _COMPARED_ROWS, np.random.default_rng(0))
    table = np.ascontiguousarray(sample[:, :-1])
    # New data may have the known clusters in any proportions.
    own, count = labels[graph.rows[known]], scores.shape[1] - 1
    weights = (
        np.bincount(scores[:, :-1].argmax(axis=1), minlength=count)[own] / np.bincount(own)[own]
    )
    groups = _groups(table, scores[:, -1], graph.cells.table[graph.positions[known]], weights)
    if len(sample) < len(reduced) and groups.any():
        parts = reduced.each(_nearest_group, table, groups, name="list-new-groups")
        groups = np.concatenate(parts)
    rows = np.flatnonzero(groups)
    return grouped(rows, groups[rows], constants.CLUSTER_ROWS)


def _groups(table: Array, scores: Array, known: Array, weights: Array) -> Array:
    """Each row's group from 1, or 0. The `known` rows count with these `weights`."""
    squares, neighbors, _ = exact_neighbors(table, constants.NEIGHBORS)
    around = np.column_stack([np.arange(len(table)), neighbors])
    is_new = np.clip(scores, -1, 3)[around].mean(axis=1) > _MEAN_SCORE

    def new_shares(rows: Array) -> Array:
        # The margin is for rounding, which would else part equal rows.
        reach = (squares[rows, -1] + 1e-5 * squared_norms(table[rows]))[:, None]
        n_new = np.maximum((squared_distances(table[rows], table) <= reach).sum(axis=1) - 1, 1)
        shares: Array = n_new / (n_new + (squared_distances(table[rows], known) <= reach) @ weights)
        return shares

    shares = np.zeros(len(table))
    if len(needed := np.unique(around[is_new])):
        tiles = np.split(needed, even_bounds(len(needed), _TILE_ROWS)[1:-1])
        shares[needed] = np.concatenate(run_here(new_shares, tiles))
    is_new &= shares[around].mean(axis=1) > _NEW_SHARE
    links = directed_graph((is_new[:, None] & is_new[neighbors]).astype(np.float32), neighbors)
    links.eliminate_zeros()
    islands = connected_components(links, directed=False)[1]
    return np.where(np.bincount(islands)[islands] >= constants.CLUSTER_ROWS, islands + 1, 0)


def _nearest_group(block: Array, table: Array, groups: Array) -> Array:
    own: Array = groups[nearest_center(block[:, :-1], table)[0]].astype(np.int16)
    return own
