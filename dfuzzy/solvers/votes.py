"""Memberships that say how often a row would stay with its cluster in a rival fit."""

from typing import NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels.jit import jit, jit_fast
from dfuzzy.kernels.memberships import GraphModel
from dfuzzy.solvers.mixture.classes import LatentClasses
from dfuzzy.solvers.mixture.gaussians import Mixture
from dfuzzy.solvers.sketch import SketchedModel

LEAD = 1.001  # of a row's own cluster over any other, so that rounding cannot change its label


class VotedModel(NamedTuple):
    """A model that draws the borders, and where rival fits put the rows of each piece."""

    borders: GraphModel | SketchedModel | Mixture | LatentClasses
    centers: Array
    """Each piece's mean."""
    owners: Array
    """Each piece's cluster."""
    votes: Array
    """Pieces x clusters, with rows that sum to 1."""

    def measure(self, block: Array) -> Array:
        """Each row's memberships, then its distance from the model."""
        measured = self.borders.measure(block)
        self._vote(block, measured[:, :-1])
        return measured

    def place(self, block: Array, positions: Array | None = None) -> Array:
        """Each row's memberships, its piece, and its distance from the model.

        Rows of the fitted table need no search, given their `positions` in it.
        """
        if positions is not None and isinstance(self.borders, GraphModel):
            measured = self.borders.measure_fitted(positions)
        else:
            measured = self.borders.measure(block)
        return np.insert(measured, -1, self._vote(block, measured[:, :-1]), axis=1)

    def renumbered(self, order: Array) -> "VotedModel":
        """The same model, with the number j for the cluster that was ``order[j]``."""
        owners = np.argsort(order).astype(np.int32)[self.owners]
        votes = self.votes.take(order, axis=1)
        return VotedModel(self.borders.renumbered(order), self.centers, owners, votes)

    def _vote(self, block: Array, memberships: Array) -> Array:
        """Mix the votes into the rows' `memberships`, in place. Returns the rows' pieces."""
        order, rows = np.argsort(self.owners, kind="stable"), np.ascontiguousarray(block)
        starts = np.searchsorted(self.owners[order], np.arange(memberships.shape[1] + 1))
        centers = self.centers[order].astype(rows.dtype)
        pieces: Array = order[_nearest(rows, memberships, centers, starts)]
        _mix(memberships, pieces, self.owners, self.votes)
        return pieces


@jit_fast
def _nearest(rows: Array, memberships: Array, centers: Array, starts: Array) -> Array:
    """Each row's nearest centre, among those of the clusters in which it has most membership."""
    nearest = np.zeros(len(rows), np.int32)
    for row in range(len(rows)):
        values, top, least = rows[row], memberships[row, 0], np.inf
        for cluster in range(memberships.shape[1]):
            top = max(top, memberships[row, cluster])
        for cluster in range(memberships.shape[1]):
            if memberships[row, cluster] == top:
                for piece in range(starts[cluster], starts[cluster + 1]):
                    center, square = centers[piece], rows.dtype.type(0)
                    for column in range(len(values)):
                        square += (values[column] - center[column]) ** 2
                    if square < least or least == np.inf:
                        nearest[row], least = piece, square
    return nearest


@jit
def _mix(memberships: Array, pieces: Array, owners: Array, votes: Array) -> None:
    """The votes count as far as a row is inside its cluster: by the root of its membership.

    Its own cluster stays first. Where another would lead, the others are evened out.
    """
    count = memberships.shape[1]
    mixed = np.empty(count)
    for row, piece in enumerate(pieces):
        own, second = owners[piece], 0.0
        inside = np.sqrt(float(memberships[row, own]))
        for cluster in range(count):
            mixed[cluster] = inside * votes[piece, cluster]
            if cluster != own:
                mixed[cluster] += memberships[row, cluster] / (1 + inside)
                second = max(second, mixed[cluster])
        top, scale, floor = mixed[own], 1.0, 0.0
        if LEAD * second > top:
            raised = max(top, LEAD**2 / count)
            even, rest = (1 - raised) / (count - 1), (1 - raised) / (1 - top)
            kept = min((raised / LEAD - even) / max(rest * second - even, 1e-30), 1.0)
            top, scale, floor = raised, kept * rest, (1 - kept) * even
        for cluster in range(count):
            memberships[row, cluster] = scale * mixed[cluster] + floor
        memberships[row, own] = top
