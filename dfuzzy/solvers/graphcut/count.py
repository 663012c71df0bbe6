"""Weigh each count of clusters: how much its clusters leak, against how finely they divide."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.blocks import run_each, staged
from dfuzzy.kernels.graph import Graph
from dfuzzy.kernels.kmeans import draw_rows, squared_distances
from dfuzzy.solvers import constants
from dfuzzy.solvers.graphcut.ladder import Rung, descend_ladder
from dfuzzy.solvers.graphcut.objective import Objective
from dfuzzy.solvers.reduce.distinct import first_distinct
from dfuzzy.solvers.reduce.table import without_far_rows

_MOST_LEVELS = 5
_LADDERS = 2
_COMPARED_ROWS = 1_000
_LEVEL_STEP = 1.5  # a count within this factor of a better one is no level of its own


class Texture(NamedTuple):
    """How a table differs from a cloud of the same covariance that has no groups."""

    n_axes: float
    """The effective number of axes along which the rows vary: the participation ratio."""
    thinness: float
    """How many times more dimensions the cloud has near a row than the table has."""
    is_crowded: bool
    """Whether the rows lie closer together than in a Gaussian cloud, and than in a uniform one."""


@staged("count-evidence")
def count_evidence(
    table: Array, graph: Graph, scales: Array, top: int, seed: int
) -> dict[int, float]:
    """The evidence for one cluster, which is 0, and for each count up to `top`.

    The number of pieces is weighed too: if that wins, `top` was too low.
    """
    if len(table) < 2 * constants.ROWS_PER_PIECE:
        return {1: 0.0}
    n_axes, thinness, is_crowded = texture(table, np.random.default_rng(seed))
    # Many groups need many axes, and each fills only a few of them.
    resolution = constants.RESOLUTION * (n_axes * thinness) ** constants.RESOLUTION_EXPONENT
    settings = table, Objective.of(graph, scales, 1), top, resolution
    seeds = np.random.SeedSequence([seed, top]).spawn(_LADDERS)
    ladders = run_each(descend_ladder, seeds, *settings, name="descend-ladder")
    rungs = {
        count: Rung(*np.mean([each[count] for each in ladders if count in each], axis=0).tolist())
        for count in sorted(set().union(*ladders) - {1})
    }
    if not rungs:
        return {1: 0.0}
    # Any cloud can be cut at a gain, so the best count has to beat such a cloud.
    least = min(rung.cautious_leak / (1 - rung.concentration) for rung in rungs.values())
    margin = constants.CLEAR_LEAK * np.cbrt(n_axes) - least
    gains = {count: rung.gain(resolution) for count, rung in rungs.items()}
    shift = float(max(margin, resolution) if is_crowded else margin) - max(gains.values())
    return {1: 0.0} | {count: gain + shift for count, gain in gains.items()}


def best_levels(evidence: dict[int, float], chosen: int, most: int) -> list[int]:
    """The `chosen` count, and the best others up to `most` that differ enough. Coarse to fine."""
    levels = [chosen]
    for count in sorted(evidence, key=lambda count: -evidence[count]):
        factors = [max(count, level) / min(count, level) for level in levels]
        is_apart = min(factors) >= _LEVEL_STEP and factors[0] < _LEVEL_STEP**_MOST_LEVELS
        if is_apart and evidence[count] > 0 and count <= most:
            levels.append(count)
    return sorted(levels[:_MOST_LEVELS])


def texture(table: Array, rng: np.random.Generator) -> Texture:
    """Compare the neighbour distances in `table` with those in plain clouds of its covariance."""
    sample = first_distinct(without_far_rows(draw_rows(table, _COMPARED_ROWS, rng)))
    sample = sample - sample.mean(axis=0, dtype=np.float64)
    spreads = np.linalg.svdvals(sample)
    spreads = spreads[spreads > 1e-6 * spreads[0]]

    def clouds(draw: Callable[[tuple[int, int]], Array]) -> Array:
        shape, reaches = (len(sample), len(spreads)), []
        for _ in range(_COMPARED_ROWS // len(sample)):
            rows = draw(shape)
            left, _, right = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
            reaches.append(_log_reaches(left @ right * spreads))
        return np.vstack(reaches)

    own, gaussian, uniform = _log_reaches(sample), clouds(rng.standard_normal), clouds(rng.random)
    crowding = min(gaussian.mean(), uniform.mean()) - own.mean()
    error = uniform.mean(axis=1).std() / len(sample) ** 0.5
    # Distances to the next neighbours grow faster in fewer dimensions (Levina and Bickel 2004).
    growths = [np.mean(each[:, -1:] - each) + 1e-9 for each in (own, gaussian)]
    return Texture(
        float(np.sum(spreads**2) ** 2 / np.sum(spreads**4)),
        float(np.clip(growths[0] / growths[1], 1, constants.FENCE)),
        bool(crowding > constants.CHANCE_CROWDING * error),
    )


def _log_reaches(rows: Array) -> Array:
    """The logarithms of each row's distances to its neighbours, the farthest last."""
    rank = min(constants.NEIGHBORS, len(rows) - 1)
    squares = np.sort(np.partition(squared_distances(rows, rows), rank)[:, : rank + 1])[:, 1:]
    logs: Array = np.log(np.maximum(squares, 1e-30)) / 2
    return logs
