"""Fixtures for every test: a real two-process cluster, and real data."""

import gc

import dask
import pytest
from hypothesis import HealthCheck, settings
from sklearn.datasets import load_digits

gc.set_threshold(50_000)  # as in the command; importing and compiling make many objects
settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=15,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def two_workers():
    """A client of two worker processes. It is not the default scheduler; `on_cluster` is."""
    from distributed import Client, LocalCluster

    with (
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1 hour"}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(two_workers):
    """A context manager inside which work goes to the two workers."""
    # A client in Dask's settings would stop restarts, as a new worker gets a pickle of them.
    return two_workers.as_current


@pytest.fixture
def small_blocks(monkeypatch):
    """Cut data into blocks of 64 rows, so that small data takes the path of large data."""
    monkeypatch.setattr("dfuzzy.blocks.rows._BLOCK_ROWS", 64)


@pytest.fixture(scope="session")
def digits():
    """1,797 images of 8 x 8 pixels, and their classes."""
    bunch = load_digits()
    return bunch.images.astype("uint8"), bunch.target
