"""Compile the graph cut's kernels, which are the same for all data, by cutting a tiny graph.

As a program, this does it beside a first run, which finds them in the cache when it gets there.
"""

import numpy as np

from dfuzzy.kernels.graph import directed_graph
from dfuzzy.kernels.memberships import soften, strongest_labels
from dfuzzy.solvers.graphcut import regrouping
from dfuzzy.solvers.graphcut.merging import merge_pieces
from dfuzzy.solvers.graphcut.objective import Objective


def compile_kernels() -> None:
    """Call the kernels in the order in which a fit needs them."""
    rows = np.arange(8)
    ring = directed_graph(np.ones((8, 2), np.float32), (rows[:, None] + [1, -1]) % 8)
    objective = Objective.of(ring, np.ones(8), 2)
    links, halves = objective.links(rows, 8), rows // 4
    merge_pieces(links, np.eye(8), np.ones(8), 2, 0.0)
    # A small job has caught up by now, and compiles the next kernel itself. So skip it at first.
    largest, regrouping.move_branches = regrouping.move_branches, lambda *_, **__: 1.0
    try:
        regrouping.regroup(links, halves, objective.penalties)
    finally:
        regrouping.move_branches = largest
    strongest_labels(ring, halves, np.ones(2), 2)
    soften(ring, halves, 2)
    regrouping.regroup(links, halves, objective.penalties)


if __name__ == "__main__":
    compile_kernels()
