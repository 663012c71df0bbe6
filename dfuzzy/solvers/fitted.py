"""The default method's model as the workers hold it, while they measure the rows of its fit."""

from typing import NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels.memberships import GraphModel, TopMemberships
from dfuzzy.kernels.search import CellIndex
from dfuzzy.solvers import constants
from dfuzzy.solvers.borders import Borders
from dfuzzy.solvers.mixture.gaussians import Mixture
from dfuzzy.solvers.sample_graph import SampleGraph
from dfuzzy.solvers.sketch import SketchedModel
from dfuzzy.solvers.votes import VotedModel


class Fitted(NamedTuple):
    """A model, the graph that it was fitted to, and the piece of each position there."""

    model: VotedModel
    graph: SampleGraph
    pieces: Array

    @classmethod
    def of(cls, graph: SampleGraph, borders: Borders, shares: Array, n_neighbors: int) -> "Fitted":
        """From the `borders` among the nodes of the `graph`, and the `shares` of the votes."""
        own, count = borders.model, shares.shape[1]
        drawn = (
            GraphModel(graph.cells, graph.scales, own, n_neighbors, count)
            if isinstance(own, TopMemberships)
            else own
        )
        model = VotedModel(drawn, borders.centers, borders.owners, shares)
        return cls(model, graph, borders.pieces[graph.nodes].astype(np.int16))

    @classmethod
    def of_one_row(cls, cells: CellIndex) -> "Fitted":
        """For data whose rows are all the same. The row is its own neighbour."""
        owners, shares = np.zeros(1, np.int32), np.ones((1, 1), np.float32)
        sphere = Mixture.of(cells.table.astype(np.float64), np.ones(1), 0.0)
        graph = SampleGraph(cells, np.zeros(1, cells.table.dtype), np.zeros((1, 1), np.int32))
        return cls(VotedModel(sphere, cells.table, owners, shares), graph, owners)

    def sketched(self, seed: int) -> "Fitted":
        """For more rows to come: with a sketch of the graph, if that is large."""
        whole = self.model.borders
        if isinstance(whole, GraphModel) and len(self.pieces) > 2 * constants.SKETCH_ROWS:
            return self._replace(model=self.model._replace(borders=SketchedModel.of(whole, seed)))
        return self


def place_fitted(positions: Array, residuals: Array, fitted: Fitted) -> Array:
    """As `VotedModel.place`, for rows that have these `positions` in the graph and `residuals`."""
    model, graph, pieces = fitted
    placed, own = model.place(graph.cells.table[positions], positions), pieces[positions]
    # A tie, or a mixture's border through a set of near-copies, parts a row from its piece.
    stays = model.owners[own] == placed[:, :-2].argmax(axis=1)
    placed[stays, -2], placed[:, -1] = own[stays], np.hypot(placed[:, -1], residuals)
    return placed


def place(block: Array, model: VotedModel) -> Array:
    """`VotedModel.place`, with a model that travels once a worker."""
    return model.place(block)
