"""Latent classes: in each, numbers are Gaussian with one covariance and categories independent.

Both make a class's log density linear in the features, so the model is one matrix.
"""

import math
from typing import NamedTuple

import numpy as np

from dfuzzy._types import Array
from dfuzzy.kernels.kmeans import group_means, kmeans, squared_norms
from dfuzzy.kernels.outliers import measured
from dfuzzy.solvers import constants
from dfuzzy.solvers.mixture.gaussians import LEAST_GAIN, TILE_VALUES, posteriors_of


class LatentClasses(NamedTuple):
    """A row's log odds of each class are ``coefficients @ row + intercepts``."""

    means: Array
    coefficients: Array
    intercepts: Array

    def labels(self, table: Array) -> Array:
        """Each row's likeliest class."""
        tiles = np.array_split(table, 1 + len(table) * len(self.intercepts) // TILE_VALUES)
        return np.concatenate([self._log_odds(rows).argmax(axis=0) for rows in tiles])

    def measure(self, block: Array) -> Array:
        """Each row's posteriors, then its distance from the mean of its likeliest class."""
        posteriors = posteriors_of(self._log_odds(block))[0]
        gaps = block - self.means[posteriors.argmax(axis=0)].astype(block.dtype)
        return measured(posteriors.T.astype(block.dtype), np.sqrt(squared_norms(gaps)))

    def renumbered(self, order: Array) -> "LatentClasses":
        """The same classes in this order."""
        return LatentClasses(*(field[order] for field in self))

    def _log_odds(self, table: Array) -> Array:
        odds: Array = self.coefficients @ table.T
        odds += self.intercepts[:, None]
        return odds


class ClassesFit(NamedTuple):
    """Classes, and the mean log-likelihood of their sample."""

    classes: LatentClasses
    likelihood: float


def fit_classes(
    sample: Array,
    n_numbers: int,
    labels: Array,
    count: int,
    ridge: float,
    steps: int = constants.MOST_ROUNDS,
) -> ClassesFit:
    """Expectation-maximisation from `labels`. It may leave a class empty.

    The columns after the first `n_numbers` indicate levels. `ridge`, a fraction of the mean
    variance, is added to each, so that no class shrinks onto a value that many rows have.
    """
    n_rows, numbers = len(sample), sample[:, :n_numbers]
    products, frequencies = numbers.T @ numbers / n_rows, sample[:, n_numbers:].mean(axis=0)
    floor = ridge * (numbers.var(axis=0).sum() / max(n_numbers, 1) or 1) * np.eye(n_numbers)
    posteriors, likelihood = np.eye(count)[:, labels] + 1e-30, -np.inf
    for _ in range(steps):
        sizes = posteriors.sum(axis=1, keepdims=True)
        means = posteriors @ sample / sizes
        centers, chances = means[:, :n_numbers], means[:, n_numbers:]
        covariance = products - (sizes * centers).T @ centers / n_rows + floor
        precision = np.linalg.inv(covariance)
        # With one more row, like the whole table, no level is impossible in a class.
        chances = (sizes * chances + frequencies) / (sizes + 1)
        coefficients = np.hstack([centers @ precision, np.log(np.maximum(chances, 1e-9))])
        intercepts = np.log(sizes[:, 0] / n_rows) - np.sum(centers @ precision * centers, 1) / 2
        classes = LatentClasses(means, coefficients, intercepts)
        posteriors, reached = posteriors_of(classes._log_odds(sample))
        shared = np.vdot(precision, products) + np.linalg.slogdet(2 * math.pi * covariance)[1]
        gain, likelihood = reached - shared / 2 - likelihood, reached - shared / 2
        if abs(gain) < LEAST_GAIN:
            break
    return ClassesFit(classes, float(likelihood))


def start_classes(
    seed: np.random.SeedSequence, sample: Array, n_numbers: int, count: int
) -> ClassesFit:
    """The likeliest of a few fits from k-means."""
    rng, ridge, fits = np.random.default_rng(seed), constants.RIDGE_BESIDE_CATEGORIES, []
    centred = (sample - sample.mean(axis=0)).astype(np.float32)
    ample = math.ceil(constants.TRIED_CLASSES / count / constants.CLASS_TRIES)
    for _ in range(min(constants.CLASS_TRIES, ample)):
        labels = kmeans(centred, count, rng, rounds=constants.ROUGH_ROUNDS).labels
        fits.append(fit_classes(sample, n_numbers, labels, count, ridge, constants.ROUGH_ROUNDS))
    best = max(fits, key=lambda fit: fit.likelihood).classes
    return fit_classes(sample, n_numbers, best.labels(sample), count, ridge)


def in_reduced_space(
    classes: LatentClasses, table: Array, origin: Array, axes: Array
) -> LatentClasses:
    """The classes of the rows ``origin + table @ axes``, as classes of the rows of `table`."""
    _, coefficients, intercepts = classes
    moved = LatentClasses(origin, coefficients @ axes.T, intercepts + coefficients @ origin)
    return moved._replace(means=group_means(table, moved.labels(table), len(intercepts))[0])
