"""Draw the rows for a graph, in the one pass that also hashes and surveys the input."""

from typing import NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.blocks import Rows, sample_and_survey
from dfuzzy.blocks.tasks import cache_budget, worker_sizes
from dfuzzy.kernels.numbers import has_gaps
from dfuzzy.solvers import constants
from dfuzzy.solvers.reduce.distinct import count_distinct, distinct_rows
from dfuzzy.solvers.reduce.table import training_numbers

_LOCAL_SAMPLE_BYTES = 2**30  # on threads, this much is worth keeping to save a read of far more


class Sample(NamedTuple):
    """Some rows of the input, and their ascending numbers there."""

    numbers: Array
    rows: Rows

    def part(self, numbers: Array) -> "Sample":
        """The rows with these numbers, all of which it has."""
        return Sample(numbers, self.rows.subset(np.searchsorted(self.numbers, numbers)))


class Draw(NamedTuple):
    """Samples of the input, each within the one before."""

    surveyed: Sample
    """Enough rows to show whether there may be a rare group."""
    drawn: Sample
    """The rows for the graph."""
    training: Sample
    """The rows to learn features and a reduction from."""
    gaps: Array
    """How many values each column lacks in all rows, or a lone 0."""


def draw_samples(rows: Rows, most: int, fewest: int, seed: int) -> Draw:
    """Draw at most `most` rows uniformly, or distinct ones if under `fewest` of those differ."""
    draw = _read(rows, rows.sample_indices(most, np.random.default_rng(seed)), seed)
    if most >= len(rows) or count_distinct(draw.drawn.rows, fewest) == fewest:
        return draw
    return _read(rows, distinct_rows(rows)[0][:most], seed)


def _read(rows: Rows, drawn: Array, seed: int) -> Draw:
    surveyed, room = drawn, cache_budget()
    if len(drawn) < len(rows):
        room = room if worker_sizes() else _LOCAL_SAMPLE_BYTES
        if len(drawn) < constants.SURVEYED_ROWS:
            more = rows.sample_indices(constants.SURVEYED_ROWS, np.random.default_rng([seed, 1]))
            surveyed = np.union1d(drawn, more)
    training = drawn[training_numbers(len(drawn), seed)]
    # What does not fit is read again when it is needed. So are sparse rows, as blocks are dense.
    room = 0 if rows.sparse_width else room
    kept = next(
        (s for s in (surveyed, drawn, training) if len(s) * rows.row_bytes <= room), drawn[:1]
    )
    held, gaps = sample_and_survey(rows, kept, _count_gaps, name="sample-rows")

    def sample(numbers: Array) -> Sample:
        if len(numbers) > len(kept):
            return Sample(numbers, rows.subset(numbers))
        return Sample(kept, held).part(numbers)

    return Draw(sample(surveyed), sample(drawn), sample(training), gaps)


def _count_gaps(block: Array) -> Array:
    table = block.reshape(len(block), -1)
    counts: Array = np.isnan(table).sum(axis=0) if has_gaps(block) else np.zeros(1, np.int64)
    return counts
