import asyncio
import gc
import logging
import os
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from dfuzzy import progress
from dfuzzy.blocks import Rows, as_rows, block_bounds, broadcast, run_each, single_threaded_blas
from tests.helpers import CountingScheduler

X = np.random.default_rng(0).normal(size=(1000, 6)).astype("float32")


def column_sums(block):
    return block.sum(axis=0), len(block)


def blas_threads(*_):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@given(st.integers(1, 10**8), st.integers(1, 10**7))
def test_blocks_cover_every_row_and_none_is_empty(n, width):
    bounds = np.array(block_bounds((min(n, 10**11 // width), width)))
    assert (bounds[0], bounds[-1]) == (0, min(n, 10**11 // width))
    assert np.diff(bounds).min() >= 1
    assert np.diff(bounds).max() * width <= max(2**22, width)


@given(st.integers(1, 1000), st.integers(1, 6))
def test_a_sum_is_the_same_to_the_bit_in_any_chunking(small_blocks, rows, columns):
    expected, count = as_rows(X).reduce(column_sums, name="sum")
    chunked = da.from_array(X, chunks=(max(rows, 20), columns))
    np.testing.assert_array_equal(as_rows(chunked).reduce(column_sums, name="sum")[0], expected)
    np.testing.assert_allclose(expected, X.sum(axis=0), rtol=1e-4)
    assert count == 1000


@given(st.sets(st.integers(0, 999), min_size=1, max_size=400), st.booleans())
def test_subset_equals_indexing(small_blocks, chosen, lazy):
    indices = np.array(sorted(chosen))
    subset = as_rows(da.from_array(X, chunks=300) if lazy else X).subset(indices)
    np.testing.assert_array_equal(subset.collect("rows"), X[indices])
    assert subset.bounds == block_bounds((len(indices), 6))
    assert subset.from_memory != lazy


def test_each_block_gets_its_own_part_of_an_argument(small_blocks):
    rows = as_rows(X)
    numbers = Rows.of(np.arange(1000), rows.bounds)
    lengths = rows.per_block(lambda start, stop: stop - start)

    def agree(block, own, first, length):
        return own[0] == first and len(own) == len(block) == length

    assert rows.each(agree, numbers, rows.first_rows, lengths, name="agree") == [True] * 16
    with pytest.raises(ValueError, match="same blocks"):
        rows.map(np.add, Rows.of(X, (0, 1000)))


def test_a_chain_of_maps_is_one_named_pass(small_blocks):
    scheduler = CountingScheduler()
    with dask.config.set(scheduler=scheduler):
        as_rows(X).map(np.abs).map(np.sqrt).reduce(column_sums, name="column-sums")
    assert scheduler.computes == 1
    assert scheduler.names == {"column-sums", "column-sums-merge"}


def test_a_loop_over_one_block_makes_one_round_trip():
    scheduler = CountingScheduler()
    with dask.config.set(scheduler=scheduler):
        rows = as_rows(da.from_array(X, chunks=100)).cache()
        for _ in range(5):
            rows.reduce(column_sums, name="sum")
    assert scheduler.computes == 1


@pytest.mark.parametrize(("budget", "reads"), [(10**6, 16), (10, 48)])
def test_rows_are_cached_only_if_they_fit(small_blocks, monkeypatch, budget, reads):
    monkeypatch.setattr("dfuzzy.blocks.tasks._LOCAL_CACHE_BYTES", budget)
    seen = []
    rows = as_rows(X).map(lambda block: seen.append(1) or block).cache()
    for _ in range(3):
        rows.reduce(column_sums, name="sum")
    assert len(seen) == reads


@pytest.mark.parametrize("scheduler", ["threads", "synchronous"])
def test_output_in_memory_is_never_held_twice(small_blocks, scheduler):
    X = np.arange(2000 * 500.0).reshape(2000, 500)
    rows = as_rows(X).map(np.negative)
    with dask.config.set(scheduler=scheduler, num_workers=2):
        rows.output("negative")  # so that nothing is imported while memory is traced
        tracemalloc.start()
        found = rows.output("negative")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(found, -X)
    assert peak < 1.5 * X.nbytes


def test_output_is_lazy_only_for_lazy_input(small_blocks):
    assert isinstance(as_rows(X).map(np.abs).output("abs"), np.ndarray)
    lazy = as_rows(da.from_array(X, chunks=300)).map(np.abs).output("abs")
    assert isinstance(lazy, da.Array)
    np.testing.assert_array_equal(lazy[5:900:7].compute(), np.abs(X)[5:900:7])


def test_a_cluster_gives_the_same_sum_and_keeps_nothing(small_blocks, on_cluster, two_workers):
    big = np.ones((1, 50_000))
    expected = as_rows(X).reduce(column_sums, name="sum")[0]
    of_other_tests = set(two_workers.futures)
    with on_cluster():
        for source in (X, da.from_array(X, chunks=300).persist()):
            rows = as_rows(source).cache()
            gc.collect()
            np.testing.assert_array_equal(rows.reduce(column_sums, name="sum")[0], expected)
        assert (
            run_each(np.multiply, [1, 2], broadcast(big, "ones"), name="scale")[1].sum() == 100_000
        )
        assert rows.each(blas_threads, big, name="threads") == [{1}] * 16
    del rows, source
    gc.collect()
    # A future is released by a callback on the client's loop, so let that loop catch up.
    two_workers.sync(asyncio.sleep, 0)
    assert set(two_workers.futures) <= of_other_tests


@pytest.mark.parametrize("cluster", [False, True])
def test_a_pass_reports_its_progress(small_blocks, on_cluster, caplog, cluster):
    with (
        caplog.at_level(logging.INFO, "dfuzzy"),
        on_cluster() if cluster else dask.config.set(),
        progress.stage_times() as times,
        progress.stage("adding"),
    ):
        as_rows(X).reduce(column_sums, name="sum")
    events = [record.event for record in caplog.records if record.name == "dfuzzy"]
    assert [event.kind for event in events] == ["start", *["advance"] * 16, "finish"]
    assert (events[-2].done, events[-2].total) == (16, 16)
    assert list(times) == ["adding"]


def test_blas_is_restored_only_after_the_last_thread_leaves():
    before = blas_threads()
    inside, leave = threading.Event(), threading.Event()

    def hold():
        with single_threaded_blas():
            inside.set()
            leave.wait()

    thread = threading.Thread(target=hold)
    with single_threaded_blas():
        thread.start()
        inside.wait()
    during = blas_threads()
    leave.set()
    thread.join()
    assert during == {1}
    assert blas_threads() == before


def test_blas_is_held_whichever_thread_set_a_limit_before(small_blocks):
    rows, before = as_rows(np.zeros((200, 1))), blas_threads()
    with single_threaded_blas():
        pass
    with ThreadPoolExecutor(1) as other:
        assert other.submit(rows.each, blas_threads, name="look").result() == [{1}] * 4
        assert blas_threads() == before
    with threadpool_limits(2):
        assert rows.each(blas_threads, name="look") == [{1}] * 4
        assert blas_threads() == {2}


def sum_in_blocks(table):
    return Rows.of(table, (0, 500, 1000)).reduce(column_sums, name="sum")[1]


def test_a_pass_inside_a_task_lets_its_own_tasks_run(two_workers):
    outer = two_workers.map(sum_in_blocks, [X, X + 1, X + 2])
    assert [future.result(timeout=60) for future in outer] == [1000] * 3


def process_id(_):
    return os.getpid()


def test_the_process_scheduler_keeps_its_pool():
    rows = Rows.of(X, (0, 500, 1000))
    with dask.config.set(scheduler="processes", num_workers=1):
        first, second = (rows.each(process_id, name="pid") for _ in range(2))
    assert first == second != [os.getpid()] * 2
