"""Find the rows that nearly repeat each other."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from dfuzzy._types import Array
from dfuzzy.kernels.graph import Graph, renumber
from dfuzzy.solvers import constants


def near_copy_groups(graph: Graph, n_clusters: int) -> Array | None:
    """A group for each row, which only near-copies have in common; or None if those are few.

    Near-copies, such as video frames and augmented images, are each other's only neighbours. So
    their graph falls into islands that say nothing about the clusters.
    """
    n_islands, islands = connected_components(graph >= constants.COPY_WEIGHT, connection="strong")
    sizes = np.bincount(islands)[islands]
    is_copy = (sizes > 1) & (sizes < len(islands) / (constants.COPIES_PER_CLUSTER * n_clusters))
    if is_copy.mean() <= constants.LEAST_COPY_FRACTION:
        return None
    return renumber(np.where(is_copy, islands, n_islands + np.arange(len(islands))))[0]
