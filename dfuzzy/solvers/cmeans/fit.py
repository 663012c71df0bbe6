"""Fuzzy c-means on the loop: run the starts, keep a sound one, and measure rows by its centres."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from dfuzzy import progress
from dfuzzy._types import Array
from dfuzzy.blocks import Rows
from dfuzzy.errors import InputError
from dfuzzy.kernels.numbers import directions
from dfuzzy.solvers.cmeans.distances import partial_memberships, partial_sums
from dfuzzy.solvers.cmeans.loop import CMeans, Loop
from dfuzzy.solvers.cmeans.runs import Data, Run, best_run
from dfuzzy.solvers.cmeans.seeding import (
    Sample,
    automatic_fuzzifier,
    count_separate,
    lower_fuzzifier,
)
from dfuzzy.solvers.cmeans.starts import Starts, draw_starts, weight_rows
from dfuzzy.solvers.cmeans.tiles import Fuzzy, Rule
from dfuzzy.solvers.outcome import warn_user

STARTS = 3
_TRIES = 6

RuleFor: TypeAlias = Callable[[float], Rule]
"""Gives a variant's rule for an m."""


class Solution(NamedTuple):
    """One finished run."""

    centers: Array
    m: float
    objectives: Array
    """The objective after each iteration."""
    weights: Array
    """Each cluster's sum of membership**m."""
    sizes: Array
    has_missing: bool
    fault: str = ""
    """How the run collapsed, or nothing if it is sound."""
    strays: Array = np.empty(0, np.intp)

    @classmethod
    def of(cls, run: Run, m: float, dtype: np.dtype[np.floating]) -> "Solution":
        """What a model keeps of a run."""
        centers, sums = run.centers.astype(dtype), run.sums
        has_missing = np.ndim(sums.absent) > 0
        return cls(
            centers, m, run.objectives, sums.weights[0], sums.sizes[0], has_missing, run.fault
        )

    def with_strays(self, starts: Starts) -> "Solution":
        """The same, knowing its stray clusters."""
        return self._replace(strays=starts.strays(self.centers, self.sizes))


def fuzzy_cmeans(
    rows: Rows,
    n_clusters: int,
    rng: np.random.Generator,
    *,
    m: float | None = None,
    init: Array | None = None,
    n_init: int = STARTS,
    max_iter: int = 100,
    tol: float = 1e-3,
    rule: RuleFor = Fuzzy,
    weights: Array | None = None,
    on_sphere: bool = False,
) -> Solution:
    """Fit fuzzy c-means to a table, which the caller has cached if that is worth while.

    With no `m`, one is chosen, and lowered until the fit is sound. A given `m` or `init` is
    obeyed, with a warning if the fit collapses. There are fewer than `n_clusters` centres only if
    there are fewer distinct rows. `weights` are above zero, one a row.
    """
    starts = draw_starts(rows, n_clusters, rng, n_init, tol, init, weights, m is None)
    if on_sphere:
        starts = starts._replace(seeds=directions(starts.seeds))
    loop, remedy = Loop(max_iter, tol), "" if init is None else "give `init` other centres"
    return fit_starts(starts, m, loop, rule, on_sphere, remedy=remedy).with_strays(starts)


def plain_fit(
    rows: Rows, n_clusters: int, rng: np.random.Generator, m: float | None, loop: Loop
) -> tuple[Starts, Solution]:
    """The fit of c-means from which a variant carries on, and how it began."""
    starts = draw_starts(rows, n_clusters, rng, STARTS, loop.tol, for_auto_m=m is None)
    return starts, fit_starts(starts, m, loop)


def fit_starts(
    starts: Starts,
    m: float | None,
    loop: Loop,
    rule: RuleFor = Fuzzy,
    on_sphere: bool = False,
    *,
    first_m: float | None = None,
    remedy: str = "",
) -> Solution:
    """The best run from `starts`. A collapse is never silent.

    `remedy` is the advice for one, if another choice of the user's than `m` may be the cause.
    """
    sample, solve = starts.sample, partial(_solve, loop=loop, rule=rule, on_sphere=on_sphere)
    with progress.stage("c-means"):
        first_m = m or first_m or automatic_fuzzifier(sample.table)
        solution = solve(starts, first_m, 1 if m else _TRIES)
    if not solution.fault:
        return solution

    problem = f"the fit collapsed at m={solution.m:g}: {solution.fault}"
    if m is None and not remedy:
        raise InputError(f"{problem}; ask for fewer clusters")
    advice = remedy or 'use `m="auto"`'
    if m is not None:
        with progress.stage("looking for a lower m"):
            lower = min(automatic_fuzzifier(sample.table), lower_fuzzifier(m))
            sampled = starts._replace(data=Data(Rows.of(sample.table + sample.origin)))
            trial = solve(sampled, lower, _TRIES)
        if not trial.fault:
            advice = f'use `m={trial.m:g}`, or `m="auto"`'
    warn_user(f"{problem}; {advice}")
    return solution


def continue_fit(
    rows: Rows,
    weights: Array | None,
    earlier: tuple[Array, Array],
    m: float,
    loop: Loop,
    on_sphere: bool,
) -> Solution:
    """Fit more rows, beside `earlier` ones that are known only by their centres and weights."""
    centers, center_weights = earlier
    variant = CMeans(Fuzzy(m), _wide_enough(centers, rows).dtype, on_sphere, earlier)
    with progress.stage("c-means"):
        data = Data(rows, weight_rows(weights, rows))
        run = best_run(data, variant, centers[None].astype(np.float64), loop, lambda _: "")
    solution = Solution.of(run, m, variant.dtype)
    return solution._replace(weights=center_weights + solution.weights)


def membership_rows(rows: Rows, centers: Array, m: float) -> Rows:
    """The memberships of the rows of a table, lazily."""
    centers = _wide_enough(centers, rows)
    return rows.map(partial_memberships, centers, m, row_shape=len(centers), dtype=centers.dtype)


def measured_rows(rows: Rows, centers: Array, m: float) -> Rows:
    """The memberships of the rows of a table, then each row's distance from its centre, lazily."""
    centers, width = _wide_enough(centers, rows), len(centers) + 1
    return rows.map(partial_memberships, centers, m, True, row_shape=width, dtype=centers.dtype)


def objective(rows: Rows, centers: Array, m: float, weights: Array | None = None) -> float:
    """The sum over rows and centres of membership to the power `m` times squared distance."""
    data = Data(rows, weight_rows(weights, rows))
    return float(data.total(partial_sums, _wide_enough(centers, rows)[None], m).objectives[0])


def empty_fault(run: Run) -> str:
    """What to say of a run that left clusters empty, or else nothing."""
    (sizes,) = run.sums.sizes
    return "" if sizes.all() else f"it left {np.sum(sizes == 0)} of {len(sizes)} clusters empty"


def _solve(
    starts: Starts, m: float, tries: int, loop: Loop, rule: RuleFor, on_sphere: bool
) -> Solution:
    """The best run at `m` or, if none is sound, at the next of so many lower ones."""
    variant = CMeans(rule(m), starts.dtype(m), on_sphere)
    fault, will_retry = partial(_fault, starts.sample, m), tries > 1
    run = best_run(starts.data, variant, starts.seeds, loop, fault, will_retry)
    if run.fault and will_retry:
        return _solve(starts, lower_fuzzifier(m), tries - 1, loop, rule, on_sphere)
    return Solution.of(run, m, variant.dtype)


def _fault(sample: Sample, m: float, run: Run) -> str:
    count = len(run.centers)
    if (separate := count_separate(run.centers - sample.origin, sample.table, m)) < count:
        return f"its {count} centres merged into {separate}"
    return empty_fault(run)


def _wide_enough(centers: Array, rows: Rows) -> Array:
    return centers.astype(np.result_type(centers.dtype, rows.float_dtype))
