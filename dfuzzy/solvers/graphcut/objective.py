"""The one cost that the graph method lowers: a normalised cut, times a factor for imbalance."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from dfuzzy._types import Array
from dfuzzy.kernels.graph import Graph, links_between
from dfuzzy.kernels.jit import jit
from dfuzzy.solvers import constants

_CLEAN_CUT = 1e-9  # keeps rounding from choosing between cuts of nothing


class Penalties(NamedTuple):
    """The constants of the cost, for one table and one count of clusters."""

    n_clusters: int
    least_volume: float
    """The fraction of all weight at which a cluster costs as much as if all its edges were cut."""
    half_imbalance: float
    """The imbalance at which the factor has half of its rise."""

    @classmethod
    def of(cls, n_rows: int, count: int) -> "Penalties":
        """The constants for `count` clusters of so many rows."""
        least_volume = fewest_rows(n_rows, count) / n_rows / 4
        return cls(count, least_volume, constants.HALF_IMBALANCE * max(count, 10))


class Objective(NamedTuple):
    """A graph, and what it costs to cut it into clusters."""

    graph: Graph
    densities: Array
    """Each row's density over the median, at most 1. Cutting an edge costs both its ends'."""
    degrees: Array
    penalties: Penalties

    @classmethod
    def of(cls, graph: Graph, scales: Array, count: int) -> "Objective":
        """The objective for `count` clusters. `scales` are the rows' mean neighbour distances."""
        median = max(np.median(scales), np.finfo(scales.dtype).tiny)
        densities = (median / np.maximum(scales, median)).astype(np.float32)
        return cls(graph, densities, graph.sum(axis=1), Penalties.of(len(scales), count))

    def links(self, labels: Array, count: int) -> Array:
        """What it costs to part each two groups. A row sums to its group's volume."""
        links = links_between(self.graph, labels, count, self.densities)
        np.fill_diagonal(links, 0)
        volumes = np.bincount(labels, self.degrees, count)
        np.fill_diagonal(links, np.maximum(volumes - links.sum(axis=1), 0))
        links /= links.sum()
        return links

    def sparse_links(self, labels: Array, count: int) -> Graph:
        """The `links` of many pieces, most of which do not touch."""
        links = self.links(labels, count).ravel()
        places = np.flatnonzero(links > 0)  # ten times as fast on booleans
        return csr_array((links[places], np.divmod(places, count)), (count, count))

    def cost(self, labels: Array) -> float:
        """The cost of the clusters that these labels give the graph's rows."""
        return partition_cost(self.links(labels, self.penalties.n_clusters), self.penalties)


def fewest_rows(n_rows: int, count: int) -> float:
    """The size under which a cluster is only a few stray rows."""
    return min(constants.CLUSTER_ROWS, constants.NEGLIGIBLE_FRACTION * n_rows / count)


def partition_cost(links: Array, penalties: Penalties) -> float:
    """The cost of the clusters that have these links between them."""
    _, cuts, imbalance = all_terms(links.sum(axis=1), links.diagonal().copy(), penalties)
    return total_cost(cuts, imbalance, penalties)


@jit
def terms(volume: float, inner: float, penalties: Penalties) -> tuple[float, float]:
    """What a cluster with this weight in all and inside adds to the cut and to the imbalance."""
    volume = max(volume, 1e-30)
    cut = max(volume - inner, 0.0) / volume + (penalties.least_volume / volume) ** 3
    return cut, -math.log(penalties.n_clusters * volume)


@jit
def all_terms(volumes: Array, inners: Array, penalties: Penalties) -> tuple[Array, float, float]:
    """The two `terms` of each cluster, one cluster a row, and then the sum of each."""
    found, cuts, imbalance = np.empty((len(volumes), 2)), 0.0, 0.0
    for cluster in range(len(volumes)):
        found[cluster, 0], found[cluster, 1] = terms(volumes[cluster], inners[cluster], penalties)
        cuts += found[cluster, 0]
        imbalance += found[cluster, 1]
    return found, cuts, imbalance


@jit
def total_cost(cuts: float, imbalance: float, penalties: Penalties) -> float:
    """The cut, times a factor that rises from 1 at equal sizes and levels off.

    Among cuts that are about as clean the even one wins, but a far cleaner one wins at any sizes.
    """
    imbalance = max(imbalance, 0.0)
    rise = (
        (constants.MOST_IMBALANCE_FACTOR - 1) * imbalance / (penalties.half_imbalance + imbalance)
    )
    return (cuts + _CLEAN_CUT) * (1 + rise)
