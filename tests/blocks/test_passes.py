"""A task reads its own rows, and works through many blocks."""

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_array_equal

import dfuzzy
from dfuzzy.blocks import Rows, as_rows, even_bounds, kept
from dfuzzy.blocks.passes import Pass
from dfuzzy.blocks.tasks import releasing_together
from tests.helpers import wait_until

X = np.random.default_rng(0).normal(size=(20_000, 4)).astype("float32")
SOME = np.flatnonzero(np.random.default_rng(1).random(len(X)) < 0.05)


def total(block):
    return block.sum(axis=0)


def counted(work):
    """The result of `work`, and the names of all its tasks."""
    names = []

    def scheduler(graph, keys, **options):
        names.extend(map(dask.utils.key_split, graph))
        return dask.get(graph, keys, **options)

    with dask.config.set(scheduler=scheduler, num_workers=2):
        return work(), names


def bytes_received(dask_worker):
    return sum(transfer["total"] for transfer in dask_worker.transfer_incoming_log)


@pytest.mark.parametrize("threads", [1, 3, 16, 500])
def test_a_sum_is_the_same_to_the_bit_for_any_count_of_tasks(small_blocks, threads):
    rows = as_rows(da.from_array(X, chunks=7 * threads + 30))
    with dask.config.set(scheduler="sync", num_workers=threads):
        found = rows.reduce(total, name="sum")
    assert_array_equal(found, as_rows(X).reduce(total, name="sum"))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda rows: rows, X),
        (lambda rows: rows.subset(SOME), X[SOME]),
        (lambda rows: rows.for_width(2**18), X),
        (lambda rows: rows.reblock(even_bounds(len(X), 900)), X),
    ],
)
def test_a_pass_has_far_fewer_tasks_than_blocks(small_blocks, change, expected):
    rows = as_rows(da.from_array(X, chunks=64).map_blocks(np.copy))
    found, names = counted(lambda: change(rows).collect("rows"))
    assert_array_equal(found, expected)
    assert 8 <= len(names) <= len(rows.recipes) / 4


def test_slow_work_gets_a_task_a_block_and_nothing_is_made_twice(small_blocks):
    made = []
    rows = as_rows(X[:6400]).map(lambda block: made.append(1) or block)
    slow = rows.reblock(even_bounds(6400, 50)).map(np.abs, is_slow=True)
    found, names = counted(lambda: slow.collect("slow"))
    assert_array_equal(found, np.abs(X[:6400]))
    assert (len(made), names.count("slow")) == (100, 128)


def test_a_step_that_two_arguments_share_is_done_once(small_blocks):
    made = []
    rows = Rows.of(X[:640]).map(lambda block: made.append(1) or block)
    assert not rows.map(np.negative).map(np.add, rows).collect("sum").any()
    assert len(made) == 10


def test_an_array_that_was_changed_in_place_is_read_as_it_now_is(small_blocks):
    lazy = as_rows(X[:200]).to_dask("rows")
    lazy[0] = 7
    assert (as_rows(lazy).collect("rows")[0] == 7).all()


@pytest.mark.parametrize("form", ["zarr", "dask", "columns", "samples", "npy"])
def test_input_is_not_sent_between_workers(small_blocks, on_cluster, two_workers, tmp_path, form):
    wide = np.tile(X[:6000], 50)
    chunks = (250, 100 if form == "columns" else 200)
    stored = zarr.create_array(tmp_path / "x.zarr", data=wide, chunks=chunks, compressors=None)
    np.save(tmp_path / "x.npy", wide)
    source = {
        "zarr": lambda: stored,
        "samples": lambda: dfuzzy.open_samples(tmp_path / "x.zarr"),
        "npy": lambda: dfuzzy.open_samples(tmp_path / "x.npy"),
    }.get(form, lambda: da.from_zarr(stored) + 0)()
    before = sum(two_workers.run(bytes_received).values())
    with on_cluster():
        found = as_rows(source).reduce(total, name="sum")
    assert sum(two_workers.run(bytes_received).values()) - before < wide.nbytes / 100
    assert_array_equal(found, as_rows(wide).reduce(total, name="sum"))


def test_persisted_chunks_and_cached_blocks_can_be_cut_anew(small_blocks, on_cluster):
    with on_cluster():
        rows = as_rows(da.from_array(X[:2000], chunks=170).persist()).cache()
        assert_array_equal(rows.reblock(even_bounds(2000, 90)).collect("rows"), X[:2000])
        assert_array_equal(rows.subset(SOME[:70]).collect("rows"), X[SOME[:70]])


@pytest.mark.parametrize(("n_blocks", "n_tasks"), [(3, 2), (32, 2), (33, 4)])
def test_rows_kept_for_a_loop_take_few_tasks(small_blocks, on_cluster, n_blocks, n_tasks):
    rows = Rows.of(X[: 64 * n_blocks], tuple(range(0, 64 * n_blocks + 1, 64)))
    with on_cluster():
        held = kept(rows, "rows")
        assert len(Pass(held.recipes, held.graph).runs()) == n_tasks
        found = held.reduce(total, name="sum")
    assert_array_equal(found, rows.reduce(total, name="sum"))


def test_a_cluster_forgets_the_sums_of_a_loop(small_blocks, on_cluster, two_workers, monkeypatch):
    def sums(dask_scheduler):
        return [key for key in dask_scheduler.tasks if "loop-sum" in str(key)]

    with on_cluster(), releasing_together():
        held = kept(Rows.of(X[:640]), "rows")
        for seconds in 30, 30, 0:
            monkeypatch.setattr("dfuzzy.blocks.tasks._LINGER_SECONDS", seconds)
            held.reduce(total, name="loop-sum")
            assert wait_until(lambda s=seconds: bool(two_workers.run_on_scheduler(sums)) == bool(s))


@pytest.mark.parametrize("persist", [False, True])
def test_a_users_key_may_come_again_with_another_value(
    small_blocks, on_cluster, two_workers, monkeypatch, persist
):
    def has_shift(dask_scheduler):
        return "shift" in dask_scheduler.tasks

    monkeypatch.setattr("dfuzzy.blocks.tasks._LINGER_SECONDS", 300)
    for value in 100.0, 200.0:
        shift = da.from_delayed(dask.delayed(np.array)(value, dask_key_name="shift"), (), float)
        with on_cluster():
            table = da.from_array(X[:640], 64) + shift
            table = table.persist() if persist else table
            center = dfuzzy.KMeans(1).fit(table).cluster_centers_.mean()
            mean = as_rows(table).reduce(total, name="sum").mean() / 640
        assert [center, mean] == pytest.approx([value, value], abs=0.2)
        del table
        assert wait_until(lambda: not two_workers.run_on_scheduler(has_shift))


@pytest.mark.parametrize("dropped", [[0, 63, 64, 199], range(50, 100)])
def test_a_few_rows_can_be_left_out(small_blocks, dropped):
    rows = as_rows(X[:200]).without(np.array(dropped))
    assert_array_equal(rows.collect("rows"), np.delete(X[:200], dropped, axis=0))
    assert rows.each(len, name="sizes") == np.diff(rows.bounds).tolist()
