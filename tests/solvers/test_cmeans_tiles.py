"""The fused c-means pass against its equations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from dfuzzy.solvers.cmeans.ellipsoid_tiles import scatter_sums
from dfuzzy.solvers.cmeans.tiles import Fuzzy, memberships, weighted_sums

TYPES = [("uint8", "float32"), ("float32", "float32"), ("float64", "float64")]
ERROR = {"float32": 1e-6, "float64": 1e-14}


def plain_memberships(block, centers, m):
    distances = np.square(block[:, None].astype(np.longdouble) - centers).sum(axis=2)
    shares = (distances.min(axis=1, keepdims=True) / distances) ** (1 / np.longdouble(m - 1))
    return shares / shares.sum(axis=1, keepdims=True), distances


@pytest.mark.parametrize(("stored", "working"), TYPES)
@settings(max_examples=40)
@given(
    n=st.integers(1, 300),
    width=st.integers(1, 70),
    count=st.integers(1, 23),
    runs=st.integers(1, 3),
    m=st.sampled_from([1.01, 1.07, 1.5, 2.0, 5.0]),
)
def test_the_pass_follows_the_equations(stored, working, n, width, count, runs, m):
    rng = np.random.default_rng(n)
    block = rng.uniform(0, 255, (n, width)).astype(stored)
    starts = rng.uniform(0, 255, (runs, count, width)).astype(working)
    error = ERROR[working] * (4 + 1 / (m - 1))  # the power magnifies a distance's rounding

    sums = weighted_sums(block, starts, m)

    for run, centers in enumerate(starts):
        expected, distances = plain_memberships(block, centers, m)
        found, weights = memberships(block, centers, m), expected**m
        assert found.dtype == working
        assert_allclose(found, expected, rtol=0, atol=error)
        assert_allclose(sums.weights[run], weights.sum(axis=0), rtol=error, atol=error)
        assert_allclose(sums.weighted_rows[run], weights.T @ block, rtol=error, atol=255 * error)
        assert_allclose(sums.objectives[run], (weights * distances).sum(), rtol=error)
        assert_array_equal(sums.sizes[run], np.bincount(distances.argmin(axis=1), minlength=count))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_small_memberships_keep_their_digits(dtype):
    block = np.geomspace(1e-6, 0.5, 500, dtype=dtype)[:, None]
    centers = np.array([[0], [1]], dtype)
    expected, _ = plain_memberships(block, centers, 2.0)
    assert_allclose(memberships(block, centers, 2.0), expected, rtol=3 * ERROR[dtype])


@pytest.mark.parametrize(("stored", "working"), TYPES)
def test_memberships_do_not_depend_on_the_other_rows(stored, working):
    rng = np.random.default_rng(0)
    block = rng.uniform(0, 255, (333, 41)).astype(stored)
    centers = rng.uniform(0, 255, (7, 41)).astype(working)
    whole = memberships(block, centers, 1.07)
    for picks in [5], rng.permutation(333)[:100]:
        assert_array_equal(memberships(block[picks], centers, 1.07), whole[picks])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("m", [1 + 1e-12, 1.07, 2.0, 30.0])
def test_a_row_on_a_centre_belongs_to_it_alone(dtype, m):
    centers = np.random.default_rng(0).normal(1000, 1, (6, 19)).astype(dtype)
    assert_array_equal(memberships(centers, centers, m), np.eye(6))
    sums = weighted_sums(centers, centers[None], m)
    assert_array_equal(sums.weights, np.ones((1, 6)))
    assert sums.objectives == 0


def test_equal_centres_and_overflowing_distances_share_a_row_evenly():
    block = np.array([[1], [3e38]], np.float32)
    assert_array_equal(memberships(block, np.ones((2, 1), np.float32), 2.0), np.full((2, 2), 0.5))


def test_float32_sums_keep_their_digits_at_an_offset():
    block = np.random.default_rng(0).normal(1e5, 1, (2000, 3)).astype(np.float32)
    sums = weighted_sums(block, block[None, :1], 2.0)
    assert_allclose(sums.weighted_rows[0, 0] / 2000, block.mean(axis=0, dtype=float), 0, 1e-6)


def test_at_an_m_of_one_a_row_goes_to_its_first_nearest_centre():
    sums = weighted_sums(np.array([[0.0], [1], [4]]), np.array([[[0.0], [2]]]), 1.0)
    assert (sums.weights.tolist(), sums.objectives) == ([[2, 1]], 5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("n", "width"), [(1, 1), (300, 7), (131, 16), (200, 50)])
@pytest.mark.parametrize("sparse", [False, True])
def test_the_pass_for_ellipsoids_follows_the_equations(dtype, n, width, sparse):
    rng = np.random.default_rng(n)
    block, centers = rng.normal(size=(n, width)).astype(dtype), rng.normal(size=(2, 3, width))
    factors, biases = np.tril(rng.normal(size=(2, 3, width, width))), rng.random((2, 3))
    row_weights = rng.random(n) * (rng.random(n) < 0.2 if sparse else 1)

    sums = scatter_sums(block, centers, factors, biases, Fuzzy(2.0), row_weights)

    gaps = block - centers[:, :, None]
    distances = np.square(gaps @ factors.swapaxes(2, 3)).sum(axis=3) + biases[..., None]
    weights = (distances * (1 / distances).sum(axis=1, keepdims=True)) ** -2 * row_weights
    error = {"rtol": 0, "atol": n * ERROR[dtype]}
    assert_allclose(sums.weights, weights.sum(axis=2), **error)
    assert_allclose(sums.offsets, np.einsum("rcn,rcnj->rcj", weights, gaps), **error)
    assert_allclose(sums.scatters, np.einsum("rcn,rcni,rcnj->rcij", weights, gaps, gaps), **error)
    assert_allclose(sums.objectives, (weights * distances).sum(axis=(1, 2)), 10 * ERROR[dtype])
