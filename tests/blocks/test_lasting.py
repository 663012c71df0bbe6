"""Lazy memberships belong to their model."""

import gc
import pickle

import dask
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import dfuzzy
from dfuzzy.blocks.lasting import saving_at_once
from tests.helpers import blobs, nested_blobs

pytestmark = pytest.mark.services  # they start processes


@pytest.fixture(autouse=True)
def temporary(tmp_path, monkeypatch, small_blocks):
    monkeypatch.setattr("dfuzzy.base.MEMBERSHIP_BYTES", 100)
    (folder := tmp_path / "temporary").mkdir()
    with dask.config.set({"temporary-directory": str(folder)}):
        yield folder


def fit(X):
    model = dfuzzy.FuzzyCMeans(3, random_state=0).fit(X)
    return model, np.asarray(model.predict_proba(X))


def test_they_outlast_the_input_file_and_go_with_the_model(tmp_path, temporary):
    np.save(tmp_path / "x.npy", blobs()[0])
    model, expected = fit(dfuzzy.open_samples(tmp_path / "x.npy"))
    (tmp_path / "x.npy").unlink()
    assert_array_equal(model.memberships_, expected)
    pickled = pickle.dumps(model)
    assert len(list(temporary.iterdir())) == 1
    del model
    gc.collect()
    assert not list(temporary.iterdir())
    assert_array_equal(pickle.loads(pickled).memberships_, expected)


def test_with_workers_on_other_machines_they_are_predicted_again(tmp_path, monkeypatch):
    monkeypatch.setattr("dfuzzy.blocks.lasting.Spill.write", lambda *_: False)
    X = blobs()[0]
    np.save(tmp_path / "x.npy", X)
    with dfuzzy.workspace(tmp_path / "stages") as workspace:
        from_memory, expected = fit(X)
        from_file, _ = fit(dfuzzy.open_samples(tmp_path / "x.npy"))
    workspace.prune()
    X *= 2
    assert_array_equal(from_memory.memberships_, expected)
    assert_array_equal(from_file.memberships_, expected)
    np.save(tmp_path / "x.npy", X)
    with pytest.raises(dfuzzy.InputError, match="has changed since the fit"):
        from_file.memberships_.compute()


def test_a_job_that_is_stopped_leaves_no_temporary_files(temporary):
    models = []

    def job():
        with saving_at_once():
            models.append(fit(blobs()[0]))
            assert list(temporary.iterdir())
            raise SystemExit

    with pytest.raises(SystemExit):
        job()
    assert not list(temporary.iterdir())


def test_a_job_has_the_same_pieces_with_workers_on_other_machines(monkeypatch):
    X, model = nested_blobs()[0], dfuzzy.FuzzyGraphClustering(3, n_init=1, random_state=0)
    with saving_at_once():
        expected = model.fit(X).pieces_.compute()
        monkeypatch.setattr("dfuzzy.blocks.lasting.Spill.write", lambda *_: False)
        assert_array_equal(model.fit(X).pieces_.compute(), expected)
