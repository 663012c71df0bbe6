"""K-means (Lloyd, 1982): c-means at m = 1.

Distance: Euclidean. Update: the mean of the rows that are nearest.
"""

from typing import Any, NamedTuple

import numpy as np

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.blocks import Rows
from dfuzzy.solvers.cmeans.distances import partial_sums
from dfuzzy.solvers.cmeans.fit import Solution, empty_fault
from dfuzzy.solvers.cmeans.loop import Loop, Update, mean_update
from dfuzzy.solvers.cmeans.runs import best_run
from dfuzzy.solvers.cmeans.seeding import automatic_fuzzifier
from dfuzzy.solvers.cmeans.starts import draw_starts
from dfuzzy.solvers.cmeans.tiles import Sums
from dfuzzy.solvers.outcome import warn_user


class _KMeans(NamedTuple):
    dtype: np.dtype[Any]
    variance: float
    """The mean over the columns. As in scikit-learn, it is the unit of the squared moves."""

    def model(self, centers: Array) -> Array:
        return centers.astype(self.dtype)

    def sums(self, block: Array, model: Array, row_weights: Array | None = None) -> Sums:
        return partial_sums(block, model, 1.0, row_weights)

    def update(self, centers: Array, sums: Sums) -> Update:
        update = mean_update(centers, sums)
        moves = np.square(update.centers - centers).sum(axis=(1, 2))
        return update._replace(movements=moves / self.variance)


def hard_cmeans(
    rows: Rows, n_clusters: int, rng: np.random.Generator, n_init: int, loop: Loop
) -> Solution:
    """The best of `n_init` runs of k-means, with an m that suits its memberships."""
    starts = draw_starts(rows, n_clusters, rng, n_init, loop.tol, keep_wild=True)
    with progress.stage("k-means"):
        table = starts.sample.table
        m = automatic_fuzzifier(table)
        variance = table.var(axis=0).mean() or starts.seeds.var(axis=1).mean() or 1.0
        variant = _KMeans(starts.dtype(1), float(variance))
        run = best_run(starts.data, variant, starts.seeds, loop, empty_fault)
    if run.fault:
        warn_user(f"k-means collapsed: {run.fault}; ask for fewer")
    return Solution.of(run, m, variant.dtype).with_strays(starts)
