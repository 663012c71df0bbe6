import numpy as np
import pytest

from dfuzzy.neighbors import kneighbors
from dfuzzy.solvers.projection.scatter import (
    BroadcastGraph,
    EdgeSample,
    edge_scatter,
    graph_scatter,
    neighbor_laplacian,
)
from dfuzzy.solvers.projection.units import draw_units
from tests.embedding import reference


@pytest.mark.parametrize("by_degree", [False, True])
@pytest.mark.parametrize(("n", "n_hidden"), [(400, 12), (70, 90)])
def test_strips_and_tiles_add_up_to_the_dense_sums(
    n, n_hidden, by_degree, small_blocks, monkeypatch
):
    monkeypatch.setattr("dfuzzy.kernels.numbers._TILE_VALUES", 1)
    rng = np.random.default_rng(0)
    table, carried = rng.normal(size=(n, 4)), rng.normal(size=(n, 2))
    units = draw_units((4, n_hidden), "normal", "sigmoid", 2.0, rng)
    graph = BroadcastGraph.of(table, neighbor_laplacian(*kneighbors(table, 6), "local"))
    found = graph_scatter(graph, carried, units, by_degree=by_degree)

    weights = reference.affinities(table, 6, "local")
    masses = weights.sum(axis=1) if by_degree else np.ones(n)
    H = np.hstack([carried, reference.sigmoid_units(table, units)])
    mean, basis = np.average(H, axis=0, weights=masses), found.basis
    assert basis.shape[1] == 2 + min(n, n_hidden)
    np.testing.assert_allclose(basis @ found.mean, mean)
    spread, roughness = (H - mean).T * masses @ (H - mean), H.T @ reference.laplacian(weights) @ H
    np.testing.assert_allclose(basis @ found.spread @ basis.T, spread, atol=1e-9)
    np.testing.assert_allclose(basis @ found.roughness @ basis.T, roughness, atol=1e-9)


@pytest.mark.parametrize(("affinity", "each", "atol"), [("binary", 1, 1e-12), ("local", 50, 1e-3)])
@pytest.mark.parametrize("by_degree", [True, False])
def test_a_sample_of_edges_gives_the_scatter_of_the_graph(affinity, each, atol, by_degree):
    rng = np.random.default_rng(0)
    table, units = rng.normal(size=(90, 4)), draw_units((4, 12), "normal", "sigmoid", 2.0, rng)
    laplacian = neighbor_laplacian(*kneighbors(table, 6), affinity)
    graph = BroadcastGraph.of(table, laplacian)
    edges = EdgeSample.of(graph, each * laplacian.upper.nnz, by_degree=by_degree)
    found = edge_scatter(edges, edges.table.value[:, :1], units)
    expected = graph_scatter(graph, table[:, :1], units, by_degree=by_degree)
    np.testing.assert_allclose(found.mean, expected.mean, atol=atol)
    for name in ("spread", "roughness"):
        means = (getattr(scatter, name) / scatter.mass for scatter in (found, expected))
        np.testing.assert_allclose(*means, atol=atol)
