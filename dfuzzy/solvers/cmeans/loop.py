"""The c-means loop: alternate memberships and centres, with one pass for all runs.

A variant is what it sums over a block, and the update that it makes of those sums.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.blocks import Checkpoint, Rows
from dfuzzy.errors import InputError
from dfuzzy.kernels.numbers import directions
from dfuzzy.parameters import check_integer, check_number
from dfuzzy.solvers.cmeans.distances import partial_sums
from dfuzzy.solvers.cmeans.seeding import center_gaps
from dfuzzy.solvers.cmeans.tiles import Rule, Sums

_LEAST_GAP = 1e-3  # in cluster radii; lets merged centres count as converged
_LEAST_PRESENT = 1e-9  # of a cluster's weight; less in a column is rounding


class Loop(NamedTuple):
    """When a run ends."""

    max_iter: int = 100
    tol: float = 1e-3

    @classmethod
    def checked(cls, max_iter: object, tol: object) -> "Loop":
        """The loop for a user's parameters."""
        return cls(check_integer("max_iter", max_iter), check_number("tol", tol, at_least=0))


class Update(NamedTuple):
    """What one pass makes of the runs that it was given."""

    centers: Array
    objectives: Array
    """Each run's objective at the centres that it came with. Infinity ends it a step earlier."""
    movements: Array
    """How far each run moved, in the unit of `tol`."""


class State(NamedTuple):
    """All that the loop knows of its runs, and so all that it needs to carry on."""

    centers: Array
    """Whatever the step updates, with one run along the first axis."""
    previous: Array
    moving: Array
    """Whether each run has yet to converge."""
    objectives: Array
    """Iterations x runs: the objective before each update, or NaN once the run has converged."""

    @classmethod
    def start(cls, centers: Array) -> "State":
        """The state before the first iteration."""
        return cls(centers, centers, np.ones(len(centers), bool), np.empty((0, len(centers))))

    def advanced(self, update: Update, tol: float) -> "State":
        """The state after an `update` of the runs that were moving."""
        centers, moving = self.centers.copy(), self.moving.copy()
        objectives = np.full(len(centers), np.nan)
        centers[self.moving], objectives[self.moving] = update.centers, update.objectives
        moving[self.moving] = update.movements >= tol
        failed = np.isinf(objectives)
        centers[failed], moving[failed] = self.previous[failed], False
        return State(centers, self.centers, moving, np.vstack([self.objectives, objectives]))

    def history(self, run: int) -> Array:
        """One run's objective before each of its iterations."""
        objectives: Array = self.objectives[~np.isnan(self.objectives[:, run]), run]
        return objectives


class Variant(Protocol):
    """A member of the family. Its centres may be any array, with one run along the first axis."""

    def model(self, centers: Array) -> Any:
        """What `sums` needs of the centres, which is worked out once for all blocks."""

    def sums(self, block: Array, model: Any, row_weights: Array | None = None) -> Any:
        """A named tuple of arrays that add over blocks, `sizes` among them, with runs first."""

    def update(self, centers: Array, sums: Any) -> Update:
        """The next centres."""


class CMeans(NamedTuple):
    """The variants whose update is the mean of the rows, as their `rule` weighs them."""

    rule: Rule
    dtype: np.dtype[Any]
    on_sphere: bool = False
    """Whether the rows have length 1, and the centres must too."""
    earlier: tuple[Array, Array] | None = None
    """The centres and weights of a fit to other rows, which join the means."""

    def model(self, centers: Array) -> Array:
        return centers.astype(self.dtype)

    def sums(self, block: Array, model: Array, row_weights: Array | None = None) -> Sums:
        return partial_sums(block, model, self.rule, row_weights)

    def update(self, centers: Array, sums: Sums) -> Update:
        return mean_update(centers, sums, self.on_sphere, self.earlier)


Step: TypeAlias = Callable[[Rows, Array], Update]


def iterate(rows: Rows, step: Step, state: State, max_iter: int, tol: float) -> State:
    """Advance all runs, with one call of `step` an iteration, until each moves less than `tol`."""
    with Checkpoint("c-means", state, rows, step, max_iter, tol) as saved:
        state = State._make(saved.state)
        while state.moving.any() and len(state.objectives) < max_iter:
            state = state.advanced(step(rows, state.centers[state.moving]), tol)
            saved.update(state)
            report(len(state.objectives), max_iter, np.nanmin(state.objectives))
    return state


def report(done: int, max_iter: int, objective: float) -> None:
    """Tell the user how far the loop has come."""
    progress.advance(done, max_iter, f"iterations, objective {objective:.6g}")


def cmeans_step(
    rows: Rows,
    centers: Array,
    m: float,
    dtype: np.dtype[Any],
    kernel: Callable[..., Sums] = partial_sums,
) -> Update:
    """One iteration of c-means, or of what `kernel` sums in its place."""
    return mean_update(centers, rows.reduce(kernel, centers.astype(dtype), m, name="c-means"))


def mean_update(
    centers: Array, sums: Sums, on_sphere: bool = False, earlier: tuple[Array, Array] | None = None
) -> Update:
    """Move each centre to its weighted mean of the rows. One without weight stays."""
    if not np.isfinite(sums.objectives).all():
        raise InputError(
            "some rows lie so far from the rest that their squared distances overflow float32; "
            "look for fill values"
        )
    totals, masses = sums.weighted_rows, sums.weights[..., None]
    if earlier is not None:
        old_centers, old_weights = earlier
        totals = totals + old_weights[:, None] * old_centers
        masses = masses + old_weights[:, None]
    present = masses - sums.absent
    moved = np.divide(totals, present, out=centers.copy(), where=present > _LEAST_PRESENT * masses)
    if on_sphere:
        moved = directions(moved)
    radii = sums.objectives / np.maximum(sums.weights.sum(axis=1), np.finfo(np.float64).tiny)
    return Update(moved, sums.objectives, movements(centers, moved, radii))


def movements(centers: Array, moved: Array, radii: Array) -> Array:
    """Each run's largest shift, over the gap to the next centre. `radii` are squared, one a run."""
    # Measured against that gap, a merger counts as movement until it is over.
    gaps = np.stack([center_gaps(run).min(axis=1) for run in moved])
    scales = np.sqrt(np.maximum(gaps, _LEAST_GAP**2 * radii[:, None]))
    shifts = np.linalg.norm(moved - centers, axis=2)
    fractions = np.divide(shifts, scales, out=np.zeros_like(shifts), where=scales > 0)
    largest: Array = fractions.max(axis=1)
    return largest
