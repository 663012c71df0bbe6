"""Latent classes, against the model written out plainly."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from dfuzzy.metrics import accuracy
from dfuzzy.solvers.mixture.classes import (
    LatentClasses,
    fit_classes,
    in_reduced_space,
    start_classes,
)

RIDGE = 0.05


def answers(n_numbers, n_categories, n=300):
    """Numbers, the answers to questions of three levels, all as features, and the classes."""
    rng, y = np.random.default_rng(0), np.arange(n) % 3
    numbers = rng.normal(size=(n, n_numbers)) + 3 * np.eye(3, n_numbers)[y]
    shape = (n_categories, n)
    codes = np.where(rng.random(shape) < 0.8, y, rng.integers(3, size=shape))
    return numbers, codes, np.hstack([numbers, *np.eye(3)[codes]]), y


def reference_step(numbers, codes, posteriors):
    """The posteriors and mean log-likelihood after one step of expectation-maximisation."""
    n, width = numbers.shape
    logs = np.tile(np.log(posteriors.mean(axis=0)), (n, 1))
    if width:
        centers = [np.average(numbers, axis=0, weights=own) for own in posteriors.T]
        covariance = RIDGE * numbers.var(axis=0).mean() * np.eye(width)
        for own in posteriors.T:
            covariance += own.mean() * np.cov(numbers.T, aweights=own, ddof=0)
        logs += np.transpose(
            [multivariate_normal(at, covariance).logpdf(numbers) for at in centers]
        )
    for code in codes:
        for at, own in enumerate(posteriors.T):
            counts = np.bincount(code, own) + np.bincount(code) / n
            logs[:, at] += np.log(counts / counts.sum())[code]
    return softmax(logs, axis=1), logsumexp(logs, axis=1).mean()


@pytest.mark.parametrize("n_steps", [1, 2])
@pytest.mark.parametrize(("n_numbers", "n_categories"), [(2, 3), (0, 4), (3, 0)])
def test_each_step_is_that_of_the_plain_model(n_numbers, n_categories, n_steps):
    numbers, codes, sample, y = answers(n_numbers, n_categories)
    start = np.where(np.arange(len(y)) < 100, 0, y)
    posteriors = np.eye(3)[start]
    for _ in range(n_steps):
        posteriors, likelihood = reference_step(numbers, codes, posteriors)
    fit = fit_classes(sample, n_numbers, start, 3, RIDGE, n_steps)
    assert_allclose(fit.classes.measure(sample)[:, :3], posteriors, atol=1e-6)
    assert fit.likelihood == pytest.approx(likelihood)


def test_classes_are_found_and_survive_a_rotation_and_a_renumbering():
    *_, sample, y = answers(2, 5)
    classes = start_classes(np.random.SeedSequence(0).spawn(1)[0], sample, 2, 3).classes
    assert accuracy(y, classes.labels(sample)) > 0.97
    origin = sample.mean(axis=0)
    axes = np.linalg.svd(sample - origin, full_matrices=False).Vh
    table = (sample - origin) @ axes.T
    moved = in_reduced_space(classes, table, origin, axes).renumbered([2, 0, 1])
    assert_allclose(moved.measure(table)[:, :3], classes.measure(sample)[:, [2, 0, 1]], atol=1e-6)


def test_labels_of_many_classes_come_in_tiles_and_equal_the_largest_odds():
    rng = np.random.default_rng(0)
    means, intercepts = rng.normal(size=(300, 4)), rng.normal(size=300)
    table = rng.normal(size=(3001, 4))
    expected = (table @ means.T + intercepts).argmax(axis=1)
    np.testing.assert_array_equal(LatentClasses(means, means, intercepts).labels(table), expected)
