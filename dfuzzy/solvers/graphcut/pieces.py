"""Gather rows into small pieces, whose borders follow the graph."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels.graph import Graph, renumber
from dfuzzy.kernels.kmeans import (
    ROWS_PER_CENTER,
    doubling_seeds,
    draw_rows,
    group_means,
    lloyd,
    nearest_center,
)
from dfuzzy.kernels.memberships import strongest_labels
from dfuzzy.solvers import constants


class Grouping(NamedTuple):
    """Labels numbered from 0 with none unused, and how many there are."""

    labels: Array
    n_groups: int


def piece_count(n_clusters: int) -> int:
    """How many pieces to cut, where there are rows enough."""
    wanted = constants.PIECES_PER_CLUSTER * n_clusters
    return min(max(wanted, constants.FEWEST_PIECES), constants.MOST_PIECES)


def over_cluster(
    table: Array,
    graph: Graph,
    n_clusters: int,
    rng: np.random.Generator,
    wanted: int,
    apart: Sequence[Array] = (),
) -> Grouping:
    """Cut the rows into about as many pieces as are `wanted`, and no fewer than `n_clusters`.

    Each group of rows in `apart` is one more, as it may be too rare to get a landmark.
    """
    count = max(n_clusters, min(wanted, constants.MOST_PIECES, len(table) // constants.FEWEST_ROWS))
    pieces = _at_least(n_clusters, table, nearest_center(table, _landmarks(table, count, rng))[0])
    for number, rows in enumerate(apart, pieces.n_groups):
        pieces.labels[rows] = number
    pieces, times = Grouping(*renumber(pieces.labels)), constants.ROUGH_ROUNDS
    return propagate(graph, pieces, times=times, steps=1, fewest=1.5 * n_clusters)


def _landmarks(table: Array, count: int, rng: np.random.Generator) -> Array:
    """The centres of a rough k-means, at most `count`."""
    sample = draw_rows(table, ROWS_PER_CENTER * count, rng)
    seeds = sample[doubling_seeds(sample[: constants.FEWEST_ROWS * count], count, rng)]
    # Among more pieces a round costs more, and gains less.
    rounds = math.ceil(constants.ROUGH_ROUNDS * min(constants.FEWEST_PIECES / count, 1))
    # The last round needs only the means.
    return group_means(sample, *renumber(lloyd(sample, seeds, rounds - 1).labels))[0]


def _at_least(count: int, table: Array, labels: Array) -> Grouping:
    """Halve the largest pieces until there are `count`. Products cannot part very close rows."""
    labels, found = renumber(labels)
    for new in range(found, count):
        members = np.flatnonzero(labels == np.bincount(labels).argmax())
        along = table[members, np.ptp(table[members], axis=0).argmax()]
        labels[members[np.argsort(along, kind="stable")[: len(members) // 2]]] = new
    return Grouping(labels, max(found, count))


def propagate(graph: Graph, groups: Grouping, *, times: int, steps: int, fewest: float) -> Grouping:
    """Move each row to the group that reaches it most, unless fewer than `fewest` would remain."""
    labels, count = groups
    for _ in range(times):
        # Without the division by size, one group swallows data that has little structure.
        strengths = np.bincount(labels) ** -0.5
        labels, count = renumber(strongest_labels(graph, labels, strengths, steps))
    return Grouping(labels, count) if count >= fewest else groups


def common_pieces(labelings: list[Array], most: int) -> Grouping:
    """The groups of rows that no labelling parts. Beyond `most`, the smallest join by the first."""
    labels, count = labelings[0], int(labelings[0].max()) + 1
    common = labels
    for other in labelings[1:]:
        pairs = common.astype(np.int64) * (int(other.max()) + 1) + other
        common = renumber(pairs)[0] if pairs.max() < 4 * len(pairs) else np.unique_inverse(pairs)[1]
    sizes = np.bincount(common)
    if len(sizes) > most:
        smallest = np.argsort(-sizes, kind="stable")[most - count :]
        common = np.where(np.isin(common, smallest), len(sizes) + labels.astype(np.int64), common)
    return Grouping(*renumber(common))
