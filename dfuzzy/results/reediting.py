"""Make the merges and divisions of an earlier result again, in a new fit."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels.kmeans import draw_rows
from dfuzzy.pipeline import final_step, prepared
from dfuzzy.solvers.constants import NEGLIGIBLE_FRACTION
from dfuzzy.solvers.editing.request import Request
from dfuzzy.solvers.sample_graph import SampleGraph

_MOST_EXAMPLES = 200  # of a cluster, by which it is divided again


class Compared(NamedTuple):
    """Some rows of a new fit, and what an earlier result says of them."""

    rows: Array
    earlier: Array
    """Their earlier clusters."""
    weights: Array
    """How many rows each stands for."""
    are_known: Array
    """For each cluster of the new fit, whether the earlier data had most of it."""

    def overlap(self, model: Any, n_earlier: int) -> Array:
        """How many rows each cluster of `model` (down) has from each earlier one (across)."""
        pairs = model.labels_[self.rows].astype(np.int64) * n_earlier + self.earlier
        return np.bincount(pairs, self.weights, model.n_clusters_ * n_earlier).reshape(
            -1, n_earlier
        )


def edit_again(model: Any, X: Any, compared: Compared, origins: Sequence[Sequence[int]]) -> None:
    """Merge and divide the clusters of `model`, in place, as those with these `origins` were.

    A cluster that is new stays as it is. No cluster keeps a name.
    """
    last = final_step(model)
    overlap, uses = compared.overlap(last, len(origins)), Counter(chain(*origins))
    graph = getattr(last, "graph_", None)
    if graph is not None:
        n_held = np.bincount(last.labels_[graph.first_rows()], minlength=last.n_clusters_)
    # Clusters and examples that share a name become one, so each gets its earlier number as that.
    names, examples = dict[int, str](), dict[int, str]()
    for cluster in np.flatnonzero(compared.are_known).tolist():
        own = overlap[cluster]
        main = int(own.argmax())
        counts = (own > NEGLIGIBLE_FRACTION * own.sum()) | (2 * own > overlap.sum(axis=0))
        kin = {*origins[main]}
        parts = [at for at in np.flatnonzero(counts).tolist() if kin.intersection(origins[at])]
        if len(parts) > 1 and graph is not None:
            among = (last.labels_[compared.rows] == cluster) & np.isin(compared.earlier, parts)
            rows, earlier = compared.rows[among], compared.earlier[among]
            chosen = _distinct(graph, rows, min(int(n_held[cluster]), _MOST_EXAMPLES))
            examples |= dict(zip(rows[chosen].tolist(), map(str, earlier[chosen]), strict=True))
        elif parts and (len(origins[main]) > 1 or uses[origins[main][0]] > 1):
            names[cluster] = str(main)
    if examples or len(set(names.values())) < len(names):
        last.given_names_ = ()
        last._edit(Request([], [], names, examples), prepared(model, X) if examples else None)
        last.given_names_ = ()


def _distinct(graph: SampleGraph, rows: Array, most: int) -> Array:
    """At most so many places among these `rows`, of which no two are alike."""
    positions = graph.positions_of(rows)
    distinct = np.unique(np.where(positions < 0, -1 - rows, positions), return_index=True)[1]
    return draw_rows(np.sort(distinct), most, np.random.default_rng(0))
