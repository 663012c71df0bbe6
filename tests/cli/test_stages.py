"""The command keeps stages, and whatever is killed, the answer stays the same."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dfuzzy import FuzzyCMeans, FuzzyGraphClustering, load, progress
from tests.helpers import blobs

pytestmark = pytest.mark.services  # they start processes

# The command, except that it sends itself a signal when a log line starts with a given text.
STOPPED_AT = """
import logging, os, sys
from dfuzzy.cli import main
from dfuzzy.progress import logger

number, moment = int(sys.argv.pop(1)), sys.argv.pop(1)

class Stop(logging.Handler):
    def emit(self, record):
        if record.getMessage().startswith(moment):
            os.kill(os.getpid(), number)

logger.setLevel(logging.INFO)
logger.addHandler(Stop())
sys.exit(main())
"""


def stop(number, moment, line):
    command = [sys.executable, "-c", STOPPED_AT, str(int(number)), moment, *line.split()]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.fixture
def images(folder, digits):
    np.save("digits.npy", digits[0])
    return digits[0]


def test_stages_are_kept_beside_the_output_and_serve_another_count(dfuzzy, images, folder):
    assert dfuzzy("cluster digits.npy -k 10 -o a/ten.zarr --json").summary["reused_stages"] == []
    summary = dfuzzy("cluster digits.npy -k 12 -o a/twelve.zarr --json").summary
    assert summary["reused_stages"] == ["reduced-rows", "neighbour-graph"]
    assert summary["workspace"] == str(folder / "a/dfuzzy-stages")

    assert "6 stages" in dfuzzy("stages list a/dfuzzy-stages").out
    assert "Removed 0 stages" in dfuzzy("stages prune a/dfuzzy-stages --older-than 1").out
    assert "Removed 6 stages" in dfuzzy("stages prune a/dfuzzy-stages").out
    assert load("a/twelve.zarr").n_clusters_ == 12


def test_stages_can_be_turned_off(dfuzzy, folder):
    assert dfuzzy("cluster blobs.npz -k 3 -o out.zarr --workspace none").status == 0
    assert sorted(os.listdir(folder)) == ["blobs.npz", "out.zarr"]  # noqa: PTH208


@pytest.mark.parametrize("place", ["out.zarr", "out.zarr/stages", "blobs.npz", "''"])
def test_a_workspace_inside_the_output_or_an_input_is_refused(dfuzzy, folder, place):
    outcome = dfuzzy(f"cluster blobs.npz -k 3 -o out.zarr --workspace {place}")
    assert (outcome.status, outcome.err.count("\n")) == (2, 1)
    assert "workspace" in outcome.err
    assert [path.name for path in folder.iterdir()] == ["blobs.npz"]


@pytest.mark.parametrize(
    ("moment", "reused"),
    [
        ("neighbours: started", ["reduced-rows"]),
        ("save: done", ["reduced-rows", "neighbour-graph", "partition", "rival-fits"]),
    ],
)
def test_a_killed_run_carries_on_to_the_same_answer(dfuzzy, images, moment, reused):
    line = "cluster digits.npy -k 10 -o out.zarr --json"
    assert stop(signal.SIGKILL, moment, line).returncode == -signal.SIGKILL
    assert dfuzzy(line).summary["reused_stages"] == reused
    expected = FuzzyGraphClustering(10, random_state=0).fit(images)
    assert_array_equal(load("out.zarr").memberships_, expected.memberships_)


def test_a_terminated_run_saves_its_iteration(dfuzzy, images):
    line = "cluster digits.npy -k 10 --method fcm --set tol=0 --set max_iter=30 -o out.zarr --json"
    stopped = stop(signal.SIGTERM, "c-means: 20/30", line)
    assert (stopped.returncode, "Traceback" in stopped.stderr) == (143, False)
    assert dfuzzy(line).summary["reused_stages"] == ["c-means"]
    expected = FuzzyCMeans(10, tol=0, max_iter=30, random_state=0).fit(images)
    assert_array_equal(load("out.zarr").memberships_, expected.memberships_)


@pytest.mark.services
def test_a_worker_killed_in_each_stage_changes_no_label(
    on_cluster, two_workers, small_blocks, monkeypatch, digits
):
    models = [FuzzyGraphClustering(10, n_init=2), FuzzyCMeans(3, n_init=1, max_iter=3)]
    data = [digits[0][:500], blobs()[0]]
    jobs = [(model.set_params(random_state=0), X) for model, X in zip(models, data, strict=True)]
    # Small data takes the paths of large data: shared keys, and several tasks of search.
    monkeypatch.setattr("dfuzzy.blocks.tasks._INLINE_BYTES", 100)
    monkeypatch.setattr("dfuzzy.neighbors.index._EXACT_RANGE", 50)
    expected = [model.fit(X).memberships_ for model, X in jobs]
    waiting = {"features", "reducing", "neighbours", "clustering", "c-means"}

    def kill_once_a_stage(*_):
        if (stage := progress._stage.get().name) in waiting:
            waiting.remove(stage)
            two_workers.wait_for_workers(2, timeout=120)
            os.kill(max(two_workers.run(os.getpid).values()), signal.SIGKILL)
            time.sleep(0.2)

    monkeypatch.setattr(progress, "advance_pass", kill_once_a_stage)
    monkeypatch.setattr(progress, "wants_passes", lambda: True)
    with on_cluster():
        for (model, X), memberships in zip(jobs, expected, strict=True):
            assert_array_equal(model.fit(X).memberships_, memberships)
    two_workers.wait_for_workers(2, timeout=120)
    assert not waiting
