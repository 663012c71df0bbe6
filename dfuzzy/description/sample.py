"""The rows from which clusters are described."""

from typing import NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.blocks.memory import most_rows
from dfuzzy.description.cells import Cells, Table
from dfuzzy.parameters import check_row_count
from dfuzzy.solvers.strata import draw_from_clusters

MOST_ROWS = 20_000
_MOST_BLOCKS = 32
_ROWS_A_CLUSTER = 100


class Sample(NamedTuple):
    """Some rows of a table, each of which stands for as many as its weight."""

    numbers: Array
    weights: Array
    cells: Cells

    @classmethod
    def draw(cls, table: Table, labels: Array, most: int = MOST_ROWS) -> "Sample":
        """At most `most` rows, or fewer if they are wide, with some of every cluster."""
        check_row_count(len(table.rows), labels)
        ranges, count = list(table.rows.ranges), int(labels.max()) + 1
        tallies = np.array([np.bincount(labels[a:b], minlength=count) for a, b in ranges])
        size = min(most, most_rows(table.rows.width))
        blocks = range(len(ranges)) if size >= len(labels) else _blocks(tallies)
        pool = np.concatenate([np.arange(*ranges[block]) for block in blocks])
        numbers = np.sort(pool[draw_from_clusters(labels[pool], size, _ROWS_A_CLUSTER)])
        own = labels[numbers]
        return cls(numbers, tallies.sum(axis=0)[own] / np.bincount(own)[own], table.read(numbers))


def _blocks(tallies: Array) -> list[int]:
    """A few evenly spaced blocks, and the richest one of each cluster that is rare in those."""
    even = np.unique(np.linspace(0, len(tallies) - 1, _MOST_BLOCKS).round().astype(int))
    is_short = tallies[even].sum(axis=0) < np.minimum(_ROWS_A_CLUSTER, tallies.sum(axis=0))
    return sorted({*even.tolist(), *tallies.argmax(axis=0)[is_short].tolist()})
