"""Data and schedulers that several test modules use."""

import os
import time
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest

from dfuzzy.results.arrays import write_arrays
from dfuzzy.storage import urls
from dfuzzy.storage.store import StoredArray

DATA = Path(os.environ.get("DFUZZY_TEST_DATA", Path(__file__).parents[2] / "shared"))


def missing(reason):
    """Skip for a newcomer, but fail in CI, which must run everything."""
    if os.environ.get("DFUZZY_REQUIRE_ALL"):
        pytest.fail(reason)
    pytest.skip(reason)


def real_file(relative):
    """The path of a real data file that the project does not ship."""
    if not (DATA / relative).exists():
        missing(f"needs {relative} in the folder that DFUZZY_TEST_DATA names")
    return DATA / relative


def labelled(name):
    """A real labelled set as ``X, y``."""
    with np.load(real_file(f"data/{name}.npz")) as arrays:
        return arrays["X"], arrays["y"]


def blobs(n=300, width=5, count=3, spread=10.0, seed=0):
    """Unit Gaussians around `count` random centres, as ``X, y``."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n) % count
    return rng.normal(size=(count, width))[y] * spread + rng.normal(size=(n, width)), y


def nested_blobs(seed=0):
    """Three far groups, each of three nearer ones, as ``X, y``. ``y // 3`` is the far group."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(540) % 9
    centers = np.hstack([40 * np.eye(3)[y // 3], 6 * np.eye(3)[y % 3]])
    return centers + rng.normal(size=centers.shape), y


def customers(n=300, seed=0):
    """A frame with a column of each ordinary kind, and its three groups."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(n) % 3

    def answers(*levels):
        return np.array(levels)[np.where(rng.random(n) < 0.9, y, rng.integers(3, size=n))]

    days = (200 * y + rng.normal(0, 60, n)).round()
    columns = {
        "id": rng.permutation(n) + 1000,
        "email": [f"user{row}@example.org" for row in range(n)],
        "age": (30 + 15 * y + rng.normal(0, 3, n)).round(1),
        "spend": np.exp(6 + 1.5 * y + rng.normal(0, 0.7, n)).round(2),
        "plan": answers("basic", "plus", "pro"),
        "active": answers(True, False, False),
        "branch": answers(10, 700, 20),
        "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
        "postcode": rng.integers(10_000, 99_999, n),
    }
    return pd.DataFrame(columns), y


def write_array(url, values):
    """Store one array as a result's are, and open it."""
    group, _, name = urls.absolute(url).rpartition("/")
    write_arrays(group, {name: values})
    return StoredArray.open(url)


class CountingScheduler:
    """Use with ``dask.config.set(scheduler=...)`` to count computes and see their task names."""

    def __init__(self):
        self.computes = 0
        self.names = set()

    def __call__(self, graph, keys, **options):
        self.computes += 1
        tasks = graph if isinstance(graph, dict) else graph.__dask_graph__()
        self.names.update(map(dask.utils.key_split, tasks))
        return dask.get(graph, keys, **options)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()
