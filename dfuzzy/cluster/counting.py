"""Count the clusters of a reduced table on the graph of a sample of its rows."""

import numpy as np

from dfuzzy._types import Array
from dfuzzy.blocks import Broadcast, fetch, hold
from dfuzzy.kernels.kmeans import draw_rows
from dfuzzy.neighbors.far_rows import detached
from dfuzzy.neighbors.linking import Linked, Linker
from dfuzzy.solvers import constants
from dfuzzy.solvers.graphcut.count import count_evidence, count_heaps
from dfuzzy.solvers.outcome import best_counts

MOST_CLUSTERS = constants.MOST_PIECES // 2

_TOPS = 100, 400, MOST_CLUSTERS  # each is tried, on more rows, if the count nears the one before


def weigh_counts(
    table: Broadcast, repeats: Array, apart: list[Array], linker: Linker, has_groups: bool | None
) -> dict[int, float]:
    """The evidence for each count. `has_groups` is None unless another test has told.

    The groups of rows in `apart` are too rare to show in a sample, so each distinct one adds one.
    """
    if len(repeats) == 1 or has_groups is False:
        return {1: 0.0}
    apart = apart and fetch(detached, table, apart, name="test-rare-groups")
    for top in _TOPS:
        size = constants.SAMPLE_ROWS * top // _TOPS[0]
        some = fetch(_draw, table, size, apart, linker.seed, name="draw-rows")
        # A heap of copies is one row here, which a uniform draw would often miss.
        is_heavy = repeats * size >= constants.CLUSTER_ROWS * repeats.sum()
        some = np.append(
            some, np.setdiff1d(np.flatnonzero(is_heavy), np.concatenate([some, *apart]))
        )
        sample = hold(np.take, table, some, 0, name="take-rows")
        linked = linker.link(sample, repeats[some], None)
        evidence = _evidence(linked, repeats[some], top, bool(has_groups), linker.seed)
        best = best_counts(evidence)[0]
        if best < 0.75 * top:
            break
    # Past the last top, the most that can be had is the nearest to the truth.
    evidence[min(best, top)] = evidence[best]
    # Where the data comes in sets of near-copies, a far set is just one stray.
    if linked.is_folded and len(linked.cells.value.table) < len(some) / 2:
        apart = []
    most, lead = min(top + len(apart), MOST_CLUSTERS), 1e-3 * bool(apart)
    shifted = {min(c + len(apart), most): value + lead for c, value in evidence.items() if c <= top}
    return {1: 0.0} | shifted


def _draw(table: Array, size: int, apart: list[Array], seed: int) -> Array:
    rng = np.random.default_rng(seed)
    # In an order of their own, rows that were sorted or shuffled give the same count.
    order = np.argsort(table @ rng.standard_normal(table.shape[1], table.dtype))
    return draw_rows(order[~np.isin(order, np.concatenate(apart))] if apart else order, size, rng)


def _evidence(
    linked: Linked, repeats: Array, top: int, has_groups: bool, seed: int
) -> dict[int, float]:
    def weigh(linked: Linked) -> dict[int, float]:
        nodes = linked.nodes.value
        places = nodes.table(linked.cells.value)
        return count_evidence(places, nodes.objective, top, has_groups, seed)

    evidence = weigh(linked)
    # Sets of near-copies that form no groups are themselves the groups.
    if max(evidence.values()) <= 0 and linked.is_folded:
        evidence = weigh(Linked.of(linked.rows, repeats, 1, linked.is_coded))
    # So are exact copies.
    if max(evidence.values()) <= 0:
        cells = linked.rows.cells.value
        if (n_heaps := count_heaps(cells.table, repeats[cells.order])) > 1:
            evidence[n_heaps] = 1.0
    return evidence
