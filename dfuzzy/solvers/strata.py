"""A random draw of rows in which small clusters are not lost."""

import numpy as np

from dfuzzy._types import Array


def draw_from_clusters(labels: Array, size: int, fewest: int) -> Array:
    """The numbers of `size` rows, which are in random order within each cluster, and always alike.

    The draw is uniform, but its first part, of up to half, gives each cluster `fewest`.

    >>> labels = np.repeat([0, 1], [9_997, 3])
    >>> np.bincount(labels[draw_from_clusters(labels, 100, fewest=5)]).tolist()
    [97, 3]
    """
    rng, count = np.random.default_rng(0), int(labels.max()) + 1
    uniform = rng.choice(len(labels), min(size, len(labels)), replace=False)
    is_short = np.bincount(labels[uniform], minlength=count) < fewest
    others = rng.permutation(np.setdiff1d(np.flatnonzero(is_short[labels]), uniform))
    pool = np.concatenate([uniform, others])
    turns = _turns(labels[pool])
    first = np.argsort(turns, kind="stable")[: min(np.count_nonzero(turns < fewest), size // 2)]
    return np.concatenate([pool[first], np.delete(pool, first)])[:size]


def _turns(labels: Array) -> Array:
    """For each row, how many of its cluster come before it."""
    order = np.argsort(labels, kind="stable")
    turns = np.empty(len(labels), int)
    turns[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return turns
