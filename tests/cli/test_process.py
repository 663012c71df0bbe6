"""What only a real process shows: imports, listening sockets, and noise at exit."""

import os
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
from numpy.testing import assert_array_equal

from dfuzzy import FuzzyCMeans, load
from dfuzzy.cli import run
from tests.helpers import blobs

pytestmark = pytest.mark.services  # they start processes

FCM = ["cluster", "blobs.npz", "-k", "3", "--method", "fcm", "-o", "out.zarr"]


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "dfuzzy", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_help_imports_no_numpy():
    modules = imported_by("cluster", "--help")
    assert "typer" in modules
    assert "numpy" not in modules


def test_a_local_cluster_listens_on_loopback_and_ends_quietly(folder):
    command = [sys.executable, "-m", "dfuzzy", *FCM, "--workers", "2", "--memory-limit", "1GB"]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as job:
        dashboard = next(line for line in job.stderr if line.startswith("Dashboard: "))
        sockets = [s for process in (job, *job.children()) for s in process.net_connections()]
        rest = job.stderr.read().splitlines()
    assert job.returncode == 0
    assert dashboard.startswith("Dashboard: http://127.0.0.1:")
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert [
        line for line in rest if not re.match(r"[\w -]+: (started|done in|\d+/\d+)", line)
    ] == []
    expected = FuzzyCMeans(3, random_state=0).fit(blobs()[0])
    assert_array_equal(load("out.zarr").memberships_, expected.memberships_)


def test_workers_start_under_a_long_temporary_folder(tmp_path):
    deep = tmp_path / ("folder" * 15)
    deep.mkdir()
    np.save(tmp_path / "rows.npy", blobs()[0])
    options = ["cluster", "rows.npy", "-k3", "--method=fcm", "-o", "out.zarr", "--workers=1"]
    env = os.environ | {"TMPDIR": str(deep)}
    subprocess.run([sys.executable, "-m", "dfuzzy", *options], cwd=tmp_path, env=env, check=True)
    assert (tmp_path / "out.zarr/labels").exists()


def test_a_run_on_threads_loads_only_the_libraries_that_it_uses(folder):
    # The log names an import that was refused as well, so look for what pandas itself imports.
    unused = {"dask_ml", "distributed", "pandas.core", "scipy.stats"}
    assert not imported_by(*FCM) & unused
    np.savetxt("blobs.csv", blobs()[0], delimiter=",")
    assert not imported_by("cluster", "blobs.csv", "-k3", "--method=fcm", "-o", "csv.zarr") & unused


def test_a_frame_is_read_as_in_python_though_arrow_found_no_pandas_at_first(folder):
    X, y = blobs()
    frame = pd.DataFrame({"x": X[:, 0], "kind": np.array(["a", "b", None])[y % 3]})
    frame["day"] = pd.Timestamp("2020-01-01", tz="UTC") + pd.to_timedelta(X[:, 1].round(), "D")
    frame.astype({"kind": "category"}).to_parquet("table.parquet")
    line = ["cluster", "table.parquet", "-k3", "-o"]
    assert "pandas.core" in imported_by(*line, "own.zarr", "--workspace=none")
    assert run([*line, "guest.zarr", "--workspace=none"]) == 0
    assert_array_equal(load("own.zarr").memberships_, load("guest.zarr").memberships_)
