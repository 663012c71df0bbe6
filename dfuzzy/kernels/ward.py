"""Merge groups of rows by Ward's rule, where a graph has no edge to say which belong together."""

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels.graph import renumber
from dfuzzy.kernels.jit import jit
from dfuzzy.kernels.kmeans import group_means


def ward_merge(table: Array, groups: Array, target: int) -> Array:
    """Merge groups of rows, each time adding least to the sum of squares, until `target` remain."""
    means, sizes = group_means(table, groups, int(groups.max()) + 1)
    return renumber(_merge(means, sizes.astype(np.float64), target)[groups])[0]


@jit
def _merge(means: Array, sizes: Array, target: int) -> Array:
    count = len(means)
    owners = np.arange(count)
    partners, growths = np.empty(count, np.int64), np.empty(count)
    source = host = -1
    for step in range(count - target):
        # Under Ward's rule a union is never nearer to a third group than both of its parts were.
        for group in range(count):
            stale = step == 0 or group == host or partners[group] in (source, host)
            if stale and owners[group] == group:
                partners[group], growths[group] = ward_partner(means, sizes, owners, group)
        source = int(np.argmin(growths))
        host = partners[source]
        growths[source] = np.inf
        absorb(means, sizes, source, host)
        for group in range(count):
            if owners[group] == source:
                owners[group] = host
    return owners


@jit
def ward_partner(means: Array, sizes: Array, owners: Array, group: int) -> tuple[int, float]:
    """The group whose union with `group` adds least to the sum of squares, and how much."""
    partner, least = -1, np.inf
    for other in range(len(means)):
        if other != group and owners[other] == other:
            growth = 0.0
            for column in range(means.shape[1]):
                growth += (means[group, column] - means[other, column]) ** 2
            growth *= sizes[group] * sizes[other] / (sizes[group] + sizes[other])
            if growth < least:
                partner, least = other, growth
    return partner, least


@jit
def absorb(means: Array, sizes: Array, source: int, host: int) -> None:
    """Give `host` the mean and the size of its union with `source`."""
    sizes[host] += sizes[source]
    for column in range(means.shape[1]):
        means[host, column] += (
            (means[source, column] - means[host, column]) * sizes[source] / sizes[host]
        )
