"""Take several starts of a variant to convergence, in few passes where there is a coreset.

The starts first converge on the coreset. Each pass over all rows then tells by how much the
coreset's sums are off at a run's centres, and the run iterates on with that error added back. So it
ends at a fixed point of all rows, although they see only one iteration in many.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.blocks import Checkpoint, Rows, run_here
from dfuzzy.solvers.cmeans.coreset import Coreset
from dfuzzy.solvers.cmeans.loop import Loop, State, Update, Variant, iterate, report
from dfuzzy.solvers.cmeans.seeding import SAME_OBJECTIVE, first_lowest

_DEPTH = 16  # iterations on the coreset between two passes
_RETREAT = 4  # by this factor there are fewer after they have raised the objective
_TRUSTED = 0.5  # of a cluster's size; once it has shrunk more, its correction would outweigh it
_FIRST_GAIN = 2e-3  # of the objective; about what the coreset's optimum lacks at most
_LEAST_GAIN = 0.01  # times `tol`, of the objective; a pass that gains less is the last


class Data(NamedTuple):
    """The rows to fit, with their weights and their coreset if they have any."""

    rows: Rows
    weights: Rows | None = None
    coreset: Coreset | None = None
    is_large: bool = False
    """Whether passes are dear, so that a start is dropped once it cannot catch up."""

    def total(self, kernel: Callable[..., Any], *args: Any) -> Any:
        """One pass of ``kernel(block, *args, row_weights)`` over the rows."""
        return self.rows.reduce(kernel, *args, self.weights, name="c-means")

    def sums(self, variant: Variant, centers: Array) -> Any:
        """The variant's sums at the `centers` of some runs, from one pass."""
        return self.total(variant.sums, variant.model(centers))


class Run(NamedTuple):
    """Where one start has come."""

    centers: Array
    sums: Any
    """The variant's at those centres, as for a single run."""
    objectives: Array
    """The objective after each iteration."""
    fault: str = ""
    """How the run collapsed, or nothing if it is sound."""


class _Racer(NamedTuple):
    """A run between two passes."""

    run: Run
    depth: int
    gain: float
    """By how much its last pass lowered the objective, as if at full depth. NaN if converged."""


def best_run(
    data: Data,
    variant: Variant,
    starts: Array,
    loop: Loop,
    fault: Callable[[Run], str],
    will_retry: bool = False,
) -> Run:
    """The run of lowest objective, among the sound ones if there are any.

    If the caller `will_retry` after a collapse, one on the coreset is returned without a pass.
    """

    def contenders(runs: list[Run]) -> list[Run]:
        judged = [run._replace(fault=fault(run)) for run in runs]
        return [run for run in judged if not run.fault] or [_lowest(judged)]

    if not data.is_large:
        return _lowest(contenders(_converge(data, variant, starts, loop)))
    if data.coreset is not None:
        runs = contenders(run_here(_converge_on_coreset, starts, data.coreset, variant, loop))
        if will_retry and runs[0].fault:
            return runs[0]
        starts = np.stack([run.centers for run in _unlike(runs)])
    return _lowest(contenders(_race(data, variant, starts, loop)))


def _lowest(runs: list[Run]) -> Run:
    return runs[first_lowest(np.array([run.objectives[-1] for run in runs]))]


def _converge(data: Data, variant: Variant, starts: Array, loop: Loop) -> list[Run]:
    step = partial(_step, variant=variant, weights=data.weights)
    state = iterate(data.rows, step, State.start(starts), *loop)
    sums = data.sums(variant, state.centers)
    finals = variant.update(state.centers, sums).objectives
    return [
        Run(state.centers[run], _of_run(sums, run), np.append(state.history(run)[1:], final))
        for run, final in enumerate(finals)
    ]


def _step(rows: Rows, centers: Array, variant: Variant, weights: Rows | None) -> Update:
    return variant.update(centers, Data(rows, weights).sums(variant, centers))


def _of_run(sums: Any, run: int) -> Any:
    return sums._make(part[run : run + 1] if np.ndim(part) else part for part in sums)


def _converge_on_coreset(start: Array, coreset: Coreset, variant: Variant, loop: Loop) -> Run:
    centers = _iterate_on_coreset(start, coreset, variant, loop)
    sums = variant.sums(coreset.table, variant.model(centers[None]), coreset.weights)
    return Run(centers, sums, variant.update(centers[None], sums).objectives)


def _iterate_on_coreset(
    start: Array, coreset: Coreset, variant: Variant, loop: Loop, exact: Any = None
) -> Array:
    """Iterate one run. If the `exact` sums at its `start` are known, they correct the coreset's."""
    state, errors = State.start(start[None]), None
    while state.moving.any() and len(state.objectives) < loop.max_iter:
        sums = variant.sums(coreset.table, variant.model(state.centers), coreset.weights)
        if exact is not None:
            errors = errors or list(map(np.subtract, exact, sums))
            sums = sums._make(map(np.add, sums, errors))
            if (sums.sizes < _TRUSTED * exact.sizes).any():
                break
        state = state.advanced(variant.update(state.centers, sums), loop.tol)
    centers: Array = state.centers[0]
    return centers


def _race(data: Data, variant: Variant, starts: Array, loop: Loop) -> list[Run]:
    """Carry `starts` on over all rows, while they can still win."""
    depth = 0 if data.coreset is None else _DEPTH
    fresh = [_Racer(Run(start, None, np.empty(0)), depth, np.inf) for start in starts]
    with Checkpoint("c-means", (0, fresh), data, variant, loop) as saved:
        done, racers = saved.state
        while done < loop.max_iter and (moving := [r for r in racers if not np.isnan(r.gain)]):
            trials = np.stack(run_here(_next_trial, moving, data.coreset, variant, loop))
            sums = data.sums(variant, trials)
            racers = [racer for racer in racers if np.isnan(racer.gain)] + [
                _judged(racer, trials[at], _of_run(sums, at), variant, loop.tol)
                for at, racer in enumerate(moving)
            ]
            best = min(racer.run.objectives[-1] for racer in racers)
            # Runs that have not converged on a coreset may be crossing a plateau.
            reach = 1 if depth else max(1, (loop.max_iter - done) / (1 + _DEPTH))
            racers = [r for r in racers if not r.run.objectives[-1] - reach * abs(r.gain) > best]
            saved.update((done := done + 1, racers))
            report(done, loop.max_iter, best)
    return [racer.run for racer in racers]


def _unlike(runs: list[Run]) -> list[Run]:
    """The first of the runs that found each optimum."""
    objectives = np.array([run.objectives[-1] for run in runs])
    alike = np.isclose(objectives[:, None], objectives, SAME_OBJECTIVE, 0)
    return [run for at, run in enumerate(runs) if not alike[at, :at].any()]


def _next_trial(racer: _Racer, coreset: Coreset | None, variant: Variant, loop: Loop) -> Array:
    run = racer.run
    if run.sums is None:
        return run.centers
    if coreset is None or not racer.depth:
        plain: Array = variant.update(run.centers[None], run.sums).centers[0]
        return plain
    inner = Loop(1 + racer.depth, loop.tol / _RETREAT)
    return _iterate_on_coreset(run.centers, coreset, variant, inner, run.sums)


def _judged(racer: _Racer, trial: Array, sums: Any, variant: Variant, tol: float) -> _Racer:
    """Move a run to its `trial` centres, unless the coreset has led it astray."""
    run, (_, (objective,), (movement,)) = racer.run, variant.update(trial[None], sums)
    if run.sums is None:
        gain = _FIRST_GAIN * objective if racer.depth else np.inf
    else:
        gain = (run.objectives[-1] - objective) * (1 + _DEPTH) / (1 + racer.depth)
        least_gain = _LEAST_GAIN * tol * run.objectives[-1]
        if gain < -least_gain and racer.depth:
            return racer._replace(depth=racer.depth // _RETREAT)
        if np.isinf(objective):
            return racer._replace(gain=np.nan)
        if abs(gain) <= least_gain:
            gain = np.nan
    run = Run(trial, sums, np.append(run.objectives, objective))
    return _Racer(
        run, racer.depth, np.nan if movement < tol or np.isinf(objective) else float(gain)
    )
