"""What someone at a notebook sees of a cluster: its dashboard, and the effect of an interrupt."""

import signal
import threading
import time

import dask.array as da
import numpy as np
import pytest
from distributed import get_task_stream

import dfuzzy
from dfuzzy.base import BlockEstimator
from tests.helpers import wait_until


def slowly(block, folder):
    (folder / str(block[0, 0])).touch()
    time.sleep(0.2)
    return block


class SlowReader(BlockEstimator):
    def __init__(self, folder):
        self.folder = folder

    def _fit(self, rows):
        cached = rows.map(slowly, self.folder).cache()
        cached.reduce(np.sum, name="total")


def task_keys(dask_scheduler):
    return set(dask_scheduler.tasks)


def span_names(dask_scheduler):
    return {name[0] for name in dask_scheduler.extensions["spans"].spans_search_by_name}


def test_an_interrupt_cancels_the_work(two_workers, on_cluster, small_blocks, tmp_path):
    def interrupt():
        if wait_until(lambda: any(tmp_path.iterdir())):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    before = two_workers.run_on_scheduler(task_keys)
    # A job that a shell started in the background ignores the signal.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    try:
        with on_cluster(), pytest.raises(KeyboardInterrupt) as held_as_by_a_notebook:
            SlowReader(tmp_path).fit(np.arange(200.0 * 64)[:, None])
    finally:
        signal.signal(signal.SIGINT, handler)
    assert wait_until(lambda: two_workers.run_on_scheduler(task_keys) <= before)
    assert len(list(tmp_path.iterdir())) < 100
    assert held_as_by_a_notebook.traceback
    with on_cluster():
        assert da.ones(10, chunks=5).sum().compute() == 10


def test_the_dashboard_has_names_for_tasks_and_stages(
    two_workers, on_cluster, small_blocks, digits
):
    with on_cluster(), get_task_stream(two_workers) as stream:
        model = dfuzzy.FuzzyGraphClustering(3, n_init=2, random_state=0).fit(digits[0][:200])
    names = {str(task["key"]) for task in stream.data}
    assert any("merge-pieces" in name for name in names)
    assert not [name for name in names if "lambda" in name or "identity" in name]
    assert {"clustering"} < two_workers.run_on_scheduler(span_names) & set(model.stage_times_)
