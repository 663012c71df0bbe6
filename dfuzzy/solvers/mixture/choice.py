"""Decide whether a table is better told as Gaussians than by the clusters of its graph."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from dfuzzy._types import Array
from dfuzzy.blocks import run_here
from dfuzzy.kernels.graph import renumber
from dfuzzy.kernels.kmeans import (
    Partition,
    draw_by_group,
    draw_rows,
    group_means,
    kmeans,
    lloyd,
    nearest_center,
)
from dfuzzy.solvers import constants
from dfuzzy.solvers.graphcut.objective import Objective
from dfuzzy.solvers.graphcut.search import Search
from dfuzzy.solvers.mixture.classes import (
    LatentClasses,
    fit_classes,
    in_reduced_space,
    start_classes,
)
from dfuzzy.solvers.mixture.gaussians import (
    Mixture,
    MixtureFit,
    ellipsoid_parameters,
    fit_ellipsoids,
    fit_spheres,
)
from dfuzzy.solvers.reduce.distinct import first_distinct
from dfuzzy.solvers.reduce.table import Reduction, without_far_rows

_PARTS = 3


class Choice(NamedTuple):
    """A mixture, its labels, and whether a test has found that Gaussians describe the data."""

    mixture: Mixture | LatentClasses
    labels: Array
    is_gaussian: bool


def has_codes(table: Array, scales: Array) -> bool:
    """Whether a yes/no or coded column tears the graph, whose neighbour distances are `scales`."""
    is_space = table.shape[1] <= constants.MOST_SPACE_COLUMNS  # where parallel lines are clusters
    return not is_space and bool(_code_gaps(table).max() > np.median(scales) / 2)


def mixture_instead(
    table: Array,
    masses: Array,
    objective: Objective,
    search: Search,
    is_coded: bool,
    seed: int,
) -> Choice | None:
    """A mixture to use in place of the graph's clusters, if there is a reason to.

    Gaussians describe the data, or it `is_coded`, or k-means cuts the graph about as cleanly.
    Each row of `table` counts `masses` times.
    """
    count, rng = objective.penalties.n_clusters, np.random.default_rng(seed)
    nodes = np.repeat(np.arange(len(table)), masses)
    densities = objective.densities * masses ** (1 / table.shape[1])
    drawn = nodes[_draw(search.labels[nodes], densities[nodes], count, rng)]
    sample, is_narrow = table[drawn], table.shape[1] <= constants.MOST_DENSITY_COLUMNS
    seeds = np.random.SeedSequence([seed, count]).spawn(len(search.starts))
    runs = run_here(_kmeans, seeds, sample, count)
    from_graph = lloyd(sample, group_means(table, search.labels, count)[0], constants.MOST_ROUNDS)
    best = min([*runs, from_graph], key=lambda run: run.inertia)
    spheres = cache(lambda: fit_spheres(sample, best))

    n_effective = masses.sum() ** 2 / (masses @ masses)  # Kish's: a few rows may hold most mass
    suits, is_gaussian = is_coded or n_effective <= 2 * count, False
    if (
        not suits
        and is_narrow
        and count <= constants.MOST_ELLIPSOIDS
        and not _code_gaps(table).any()
    ):
        cuts = [labels[drawn] for labels in (search.labels, *search.starts[1:])]
        fits = _ellipsoids(sample, cuts, runs, count)
        fit = max([spheres(), *fits], key=lambda each: each.score(len(sample)))
        suits = is_gaussian = is_adequate(sample, fit, rng)
        if suits and fit.mixture.whiteners is not None:
            return _choice(table, fit.mixture, is_gaussian)

    chance = constants.NARROW_CHANCE_CUT if is_narrow else constants.WIDE_CHANCE_CUT
    if suits or objective.cost(search.labels) / objective.cost(_labels(table, best)) > chance:
        tied = _tied(sample, [search.labels[drawn], best.labels], spheres())
        choice = tied and _choice(table, tied, is_gaussian)
        return choice or _choice(table, spheres().mixture, is_gaussian)
    return None


def classes_instead(
    table: Array,
    repeats: Array,
    reduction: Reduction,
    n_numbers: int,
    count: int,
    n_starts: int,
    seed: int,
) -> Choice | None:
    """Latent classes for a reduced `table` of `n_numbers` numbers and the levels of categories.

    Each row counts with all its `repeats`, since how often answers occur is evidence.
    """
    if len(table) <= 2 * count:
        return None
    sample, origin, axes = _unreduced_sample(table, repeats, reduction, count, seed)
    n_starts = min(n_starts, -(-constants.TRIED_CLASSES // count))
    seeds = np.random.SeedSequence([seed, count]).spawn(n_starts)
    fits = run_here(start_classes, seeds, sample, n_numbers, count)
    ranked = sorted(fits, key=lambda fit: -fit.likelihood)
    models = (in_reduced_space(fit.classes, table, origin, axes) for fit in ranked)
    return next(filter(None, (_choice(table, model) for model in models)), None)


def has_classes(
    table: Array, repeats: Array, reduction: Reduction, n_numbers: int, seed: int
) -> bool:
    """Whether two or three latent classes beat one by Schwarz's criterion.

    A graph cannot tell: unrelated categories tear it into as many islands as related ones do.
    """
    sample = _unreduced_sample(table, repeats, reduction, 1, seed)[0]
    n_free = np.linalg.matrix_rank(sample - sample.mean(axis=0), rtol=1e-4) + 1
    charge = n_free * np.log(len(sample)) / (2 * len(sample))

    def score(count: int) -> float:
        fit = start_classes(np.random.SeedSequence([seed, count]), sample, n_numbers, count)
        return float(fit.likelihood - count * charge)

    alone = score(1)
    return any(score(count) > alone for count in (2, 3) if count <= len(table))


def _unreduced_sample(
    table: Array, repeats: Array, reduction: Reduction, count: int, seed: int
) -> tuple[Array, Array, Array]:
    """Rows drawn by their repeats, as ``origin + row @ axes``, with that origin and those axes."""
    size = max(constants.SAMPLE_ROWS, constants.CLUSTER_ROWS * count)
    axes = np.eye(table.shape[1]) if reduction.components is None else reduction.components
    origin, axes = reduction.mean, axes * reduction.unit
    drawn = draw_rows(np.repeat(np.arange(len(table)), repeats), size, np.random.default_rng(seed))
    return without_far_rows(origin + table[drawn] @ axes), origin, axes


def _choice(
    table: Array, mixture: Mixture | LatentClasses, is_gaussian: bool = False
) -> Choice | None:
    # A mixture cannot part rows that differ in their last digits, and the graph can.
    labels = mixture.labels(table)
    is_filled = len(np.unique(labels)) == len(mixture.means)
    return Choice(mixture, labels, is_gaussian) if is_filled else None


def _tied(sample: Array, guesses: list[Array], spheres: MixtureFit) -> LatentClasses | None:
    """Gaussians of one common shape, if there are rows enough and they beat the `spheres`."""
    (n_rows, width), count = sample.shape, len(spheres.mixture.means)
    n_parameters = spheres.n_parameters + width * (width + 1) // 2
    if width > constants.MOST_CLASS_NUMBERS or n_rows < constants.ROWS_PER_PARAMETER * n_parameters:
        return None
    rows = sample.astype(np.float64)
    fits = (fit_classes(rows, width, labels, count, constants.RIDGE) for labels in guesses)
    classes, likelihood = max(fits, key=lambda fit: fit.likelihood)
    as_mixture = spheres._replace(likelihood=likelihood, n_parameters=n_parameters)
    return classes if as_mixture.score(n_rows) > spheres.score(n_rows) else None


def _draw(labels: Array, densities: Array, count: int, rng: np.random.Generator) -> Array:
    """A sample with rows of every cluster, and with no far row that would stretch a Gaussian."""
    typical = np.bincount(labels, densities) / np.bincount(labels)
    inliers = np.flatnonzero(densities >= constants.NEGLIGIBLE_FRACTION * typical[labels])
    size = max(constants.SAMPLE_ROWS, constants.CLUSTER_ROWS * count)
    drawn: Array = inliers[draw_by_group(labels[inliers], size, constants.CLUSTER_ROWS, rng)]
    return drawn


def _kmeans(seed: np.random.SeedSequence, sample: Array, count: int) -> Partition:
    tries = 3 if len(sample) < 1_000 else 1
    return kmeans(sample, count, np.random.default_rng(seed), tries, constants.MOST_ROUNDS)


def _labels(table: Array, run: Partition) -> Array:
    return nearest_center(table, run.centers)[0]


def _ellipsoids(
    sample: Array, cuts: list[Array], runs: list[Partition], count: int
) -> list[MixtureFit]:
    """For each start the better fit, from its cut or its k-means, if there are rows enough."""
    rank = int(np.linalg.matrix_rank(sample - sample.mean(axis=0)))
    if len(sample) < constants.ROWS_PER_PARAMETER * ellipsoid_parameters(count, rank):
        return []
    guesses = [(cut, run.labels) for cut, run in zip(cuts, runs, strict=True)]
    fits = run_here(likelier_ellipsoids, guesses, sample, count)
    return [fit for fit in fits if fit is not None]


def likelier_ellipsoids(
    guesses: tuple[Array, Array], sample: Array, count: int
) -> MixtureFit | None:
    """The likelier fit from two guesses at the labels, of those that leave no cluster empty."""
    fits = (fit_ellipsoids(sample, labels, count) for labels in guesses)
    whole = [f for f in fits if len(np.unique(f.mixture.labels(sample))) == count]
    return max(whole, key=lambda fit: fit.likelihood, default=None)


def _code_gaps(table: Array) -> Array:
    """For each column, the gap beside a value that a third of the rows have, or else 0."""
    some = table[:: -(-len(table) // constants.COMPARED_ROWS)]
    gaps = np.zeros(some.shape[1])
    for column, values in enumerate(some.T):
        levels, sizes = np.unique_counts(values)
        if len(levels) > 1 and sizes.max() >= max(constants.CODE_FRACTION * len(values), 2):
            gaps[column] = np.sort(np.abs(levels - levels[sizes.argmax()]))[1]
    return gaps


def is_adequate(sample: Array, fit: MixtureFit, rng: np.random.Generator) -> bool:
    """Whether the mixture misses neither thin structure nor the outline of a cluster."""
    # Repeats lie at no distance, which would pass for the thinnest structure.
    return (
        crowding(first_distinct(sample), fit.mixture, rng) < constants.MOST_CROWDING
        and gain_from_parts(sample, fit, rng) < constants.MOST_GAIN
    )


def crowding(sample: Array, mixture: Mixture, rng: np.random.Generator) -> float:
    """How much more tightly `sample` is packed than draws from the mixture, in nats a row.

    This estimates their Kullback-Leibler divergence from neighbour distances, whose bias cancels.
    """
    n_rows, width = sample.shape
    labels = np.searchsorted(np.cumsum(mixture.weights)[:-1], np.arange(0.5, n_rows) / n_rows)
    if mixture.whiteners is None:
        shapes = np.broadcast_to(np.eye(width) * mixture.variance**0.5, (n_rows, width, width))
    else:
        shapes = np.linalg.inv(mixture.whiteners)[labels]

    def entropy(rows: Array) -> float:
        reaches = KDTree(rows).query(rows, [min(constants.FEWEST_ROWS, n_rows)])[0]
        return float(width * np.log(np.maximum(reaches, 1e-30)).mean())

    noises = rng.standard_normal((np.clip(constants.COMPARED_ROWS // n_rows, 1, 20), n_rows, width))
    draws = mixture.means[labels] + np.einsum("dij,ijk->dik", noises, shapes)
    return float(np.mean(list(map(entropy, draws)))) - entropy(sample)


def gain_from_parts(sample: Array, fit: MixtureFit, rng: np.random.Generator) -> float:
    """The likelihood a row that three ellipsoids for each component add, less Akaike's charge."""
    labels = fit.mixture.labels(sample)
    parts = _PARTS * labels
    for component in np.flatnonzero(np.bincount(labels) >= 3 * _PARTS * (sample.shape[1] + 1)):
        members = labels == component
        rows = sample[members] - fit.mixture.means[component]
        parts[members] += kmeans(rows, _PARTS, rng, rounds=10).labels
    richer = fit_ellipsoids(sample, *renumber(parts))
    charge = (richer.n_parameters - fit.n_parameters) / len(sample)
    return richer.likelihood - fit.likelihood - charge
