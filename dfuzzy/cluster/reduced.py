"""The shape of the methods that cluster a reduced table of distinct rows."""

from collections.abc import Sequence
from typing import Protocol, Self

from dfuzzy._types import Array
from dfuzzy.base import FuzzyClusterer
from dfuzzy.blocks import Rows
from dfuzzy.solvers.editing.edit import Edit, edited
from dfuzzy.solvers.reduce.table import Reduction, measure_reduced


class TableModel(Protocol):
    """What gives reduced rows their memberships: a `GraphModel` or a `Mixture`."""

    def measure(self, block: Array) -> Array:
        """Each row's memberships, then its distance from the model."""

    def renumbered(self, order: Array) -> Self:
        """The same model, with the number j for the cluster that was ``order[j]``."""


class ReducedClusterer(FuzzyClusterer):
    """A reduction, followed by a model of the reduced rows."""

    reduction_: Reduction
    model_: TableModel

    def embedded_rows(self, rows: Rows) -> Rows:
        """The reduced rows, lazily."""
        return self.reduction_.apply(self._described(rows))

    def measured_rows(self, rows: Rows) -> Rows:
        """Each row's memberships, then its distance from the model, lazily."""
        return measure_reduced(self._reduced(rows), self.n_clusters_, _measure, self.model_)

    def _edited_rows(self, rows: Rows) -> Rows:
        return self._edited(self._reduced(rows))

    def _reduced(self, rows: Rows) -> Rows:
        return self._reduced_features(self._described(rows))

    def _reduced_features(self, described: Rows) -> Rows:
        return self.reduction_.with_residuals(described)

    def _edited(self, reduced: Rows) -> Rows:
        # As one argument, the graph that they share travels once.
        return measure_reduced(reduced, self.n_clusters_, _edit, (self.model_, self.edits_))

    def _described(self, rows: Rows) -> Rows:
        return rows

    def _renumber(self, order: Array) -> None:
        self.model_ = self.model_.renumbered(order)


def _measure(block: Array, model: TableModel) -> Array:
    # As an argument, and not within a bound method, the model travels once a worker.
    return model.measure(block)


def _edit(block: Array, refined: tuple[TableModel, Sequence[Edit]]) -> Array:
    return edited(refined[0].measure(block), refined[1], block)
