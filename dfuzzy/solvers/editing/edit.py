"""One correction, as a map from a row's memberships before it to those after it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.blocks import Rows
from dfuzzy.kernels.cells import one_cell
from dfuzzy.kernels.memberships import GraphModel, are_same
from dfuzzy.kernels.outliers import measured
from dfuzzy.kernels.search import query
from dfuzzy.solvers.votes import LEAD


class Edit(NamedTuple):
    """Where each cluster went, and what decides among the parts of one that was divided."""

    shares: Array
    """Clusters before x clusters after: the fraction of the one that went to the other."""
    parts: GraphModel | None = None
    """The graph with its memberships afterwards, if a cluster was divided."""
    examples: Array | None = None
    """The reduced rows that were labelled."""
    example_clusters: Array = np.empty(0, np.int32)

    def apply(self, before: Array, block: Any, positions: Array | None) -> Array:
        """The new memberships of the reduced rows in `block`. Their `positions` spare a search."""
        shares, labels = self.shares.astype(before.dtype), before.argmax(axis=1)
        after: Array = before @ shares
        chosen = shares.argmax(axis=1)[labels]
        rows = np.flatnonzero((np.count_nonzero(shares, axis=1) > 1)[labels])
        if self.parts is not None and len(rows):
            near = (
                self.parts.measure(block[rows])
                if positions is None
                else self.parts.measure_fitted(positions[rows])
            )
            usual = shares[labels[rows]]
            own = near[:, :-1] * (usual > 0) + 1e-6 * usual
            own /= own.sum(axis=1, keepdims=True)
            after[rows] += before[rows, labels[rows], None] * (own - usual)
            chosen[rows] = own.argmax(axis=1)
        if self.examples is not None:
            distances, nearest = query(block, one_cell(self.examples), 1)
            rows = np.flatnonzero(are_same(distances[:, 0], block, self.examples))
            chosen[rows], after[rows] = self.example_clusters[nearest[rows, 0]], 0
            after[rows, chosen[rows]] = 1
        return _led_by(np.maximum(after, 0, out=after), chosen)

    def renumbered(self, order: Array) -> "Edit":
        """The same edit, with the number j for the cluster that it made ``order[j]``."""
        clusters = np.argsort(order).astype(np.int32)[self.example_clusters]
        parts = self.parts and self.parts.renumbered(order)
        return Edit(self.shares[:, order], parts, self.examples, clusters)


class Made(NamedTuple):
    """Edits, and what they make of the names and of the fitted rows."""

    edits: list[Edit]
    names: list[str]
    measured: Rows


def edited(fitted: Array, edits: Sequence[Edit], block: Array | None = None) -> Array:
    """The measured rows `fitted` after the `edits`. Only merges can do without their `block`."""
    after = edited_memberships(fitted[:, :-1], edits, block)
    after[:, -1] = fitted[:, -1]
    return after


def edited_memberships(
    memberships: Array, edits: Sequence[Edit], rows: Array | None = None, table: Array | None = None
) -> Array:
    """Measured rows at no distance. `rows` are reduced, or are positions in the graph's `table`."""
    block, positions = (rows, None) if table is None else (table[rows], rows)
    for edit in edits:
        memberships = edit.apply(memberships, block, positions)
    return measured(memberships, np.zeros(len(memberships)))


def sources_of(edits: Sequence[Edit]) -> list[list[int]]:
    """For each cluster after the `edits`, those before them that it has rows of."""
    shares = edits[0].shares
    for edit in edits[1:]:
        shares = shares @ edit.shares
    return [np.flatnonzero(column).tolist() for column in shares.T]


def _led_by(memberships: Array, labels: Array) -> Array:
    """Move just enough to each row's cluster that it stays first, as a union could overtake it."""
    rows = np.flatnonzero(memberships.argmax(axis=1) != labels)
    lacking = LEAD * memberships[rows].max(axis=1) - memberships[rows, labels[rows]]
    memberships[rows, labels[rows]] += lacking
    memberships /= memberships.sum(axis=1, keepdims=True)
    return memberships
