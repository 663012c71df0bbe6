"""The default workspace stays bounded, and keeps what is still needed."""

import os
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from dfuzzy import FuzzyGraphClustering
from dfuzzy.blocks.stages import using
from dfuzzy.storage.workspace import KEPT_RUNS, BoundedWorkspace, Workspace
from tests.features.test_pretrained import network  # noqa: F401
from tests.helpers import blobs

pytestmark = pytest.mark.slow

STAGES_A_RUN = 4


@pytest.fixture
def night(dfuzzy):
    """Cluster the data of one night, and give the stages that were reused."""

    def run(number, options=""):
        np.save("data.npy", blobs(60, seed=number)[0])
        line = f"cluster data.npy -k 3 --set features=none -o out.zarr --overwrite --json {options}"
        return dfuzzy(line).summary["reused_stages"]

    return run


def test_the_least_recently_used_stages_go(night):
    for number in (0, 1, 2, 0, 3, 4):
        night(number)
    assert len(Workspace("dfuzzy-stages").stages()) == KEPT_RUNS * STAGES_A_RUN
    assert len(night(0)) == STAGES_A_RUN
    assert night(1) == []


@pytest.mark.parametrize("name", ["mine", "dfuzzy-stages", "linked"])
def test_a_workspace_that_the_user_named_is_left_alone(night, name, monkeypatch):
    monkeypatch.setattr("dfuzzy.storage.workspace.KEPT_RUNS", 1)
    if name == "linked":
        Path(name).mkdir()
        Path("dfuzzy-stages").symlink_to(name)
    for number, options in enumerate([f"--workspace {name}"] * 2 + [""] * 2):
        night(number, options)
    assert len(night(0, f"--workspace {name}")) == STAGES_A_RUN


def test_a_running_job_keeps_its_stages(night, monkeypatch):
    monkeypatch.setattr("dfuzzy.storage.workspace.KEPT_RUNS", 1)
    other = BoundedWorkspace("dfuzzy-stages", [])
    with using(other):
        FuzzyGraphClustering(3, random_state=0).fit(blobs(60, seed=9)[0])
    needed = set(other.stage_names())
    night(0), night(1)
    assert needed < set(other.stage_names())
    monkeypatch.setattr("dfuzzy.storage.workspace._LONGEST_STAGE_SECONDS", 0)  # it was killed
    night(1)
    assert needed.isdisjoint(other.stage_names())


def test_network_features_stay_as_long_as_their_input(dfuzzy, night, network, monkeypatch):  # noqa: F811
    monkeypatch.setattr("dfuzzy.storage.workspace.KEPT_RUNS", 1)
    photos = np.random.default_rng(0).integers(256, size=(100, 4, 4, 3), dtype="uint8")

    def embedded(name, first):
        network.batches.clear()
        np.save(name, photos[first : first + 40])
        assert dfuzzy(f"cluster {name} -k 2 -o photos.zarr --overwrite").status == 0
        return network.embedded

    def held():
        return sum(int(pack.name.split(".")[1]) for pack in Path().glob("dfuzzy-stages/*/*.pack"))

    assert [embedded("window.npy", first) for first in (0, 10, 20)] == [40, 10, 10]
    assert held() == 40
    assert embedded("other.npy", 60) == 40
    night(0), night(1)
    assert embedded("window.npy", 20) == 0
    assert held() == 80
    Path("other.npy").unlink()
    night(2)
    assert held() == 40
    assert embedded("window.npy", 20) == 0


def test_predictions_leave_the_stages_of_their_fit(dfuzzy, network, monkeypatch):  # noqa: F811
    monkeypatch.setattr("dfuzzy.storage.workspace.KEPT_RUNS", 1)
    np.save("photos.npy", np.random.default_rng(0).integers(256, size=(40, 4, 4, 3), dtype="uint8"))
    assert dfuzzy("cluster photos.npy -k 2 -o photos.zarr").status == 0
    fitted = set(Workspace("dfuzzy-stages").stage_names())
    assert dfuzzy("predict photos.zarr photos.npy -o new.zarr").status == 0
    assert set(Workspace("dfuzzy-stages").stage_names()) == fitted


def test_pruning_by_age_counts_from_the_last_use(night):
    night(0), night(1)
    for path in Path("dfuzzy-stages").rglob("*"):
        os.utime(path, (0, 0))
    night(0)
    assert len(Workspace("dfuzzy-stages").prune(timedelta(days=7))) == STAGES_A_RUN
    assert len(night(0)) == STAGES_A_RUN
