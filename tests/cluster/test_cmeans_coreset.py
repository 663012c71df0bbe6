"""Large data: the weighted sample, the few passes after it, and rare groups."""

import dask.array as da
import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import scale

import dfuzzy
from dfuzzy import FuzzyCMeans, KMeans, progress
from dfuzzy.blocks import Rows
from dfuzzy.metrics import accuracy
from dfuzzy.solvers.cmeans import runs
from dfuzzy.solvers.cmeans.coreset import Coreset, draw_coreset
from dfuzzy.solvers.cmeans.ellipsoids import ellipsoid_starts
from dfuzzy.solvers.cmeans.loop import CMeans, Loop, Update
from dfuzzy.solvers.cmeans.tiles import Fuzzy
from tests.helpers import blobs

pytestmark = pytest.mark.slow

N_ROWS = 70_000
VARIANTS = [
    dfuzzy.GathGeva,
    dfuzzy.GustafsonKessel,
    dfuzzy.NoiseFuzzyCMeans,
    dfuzzy.PossibilisticFuzzyCMeans,
    dfuzzy.SoftSubspaceClustering,
]


@pytest.fixture
def passes(monkeypatch):
    """The number of runs in each pass over all rows."""
    counts, total = [], runs.Data.total

    def counting(data, kernel, centers, *rest):
        counts.append(len(centers))
        return total(data, kernel, centers, *rest)

    monkeypatch.setattr(runs.Data, "total", counting)
    return counts


def overlapping():
    return blobs(N_ROWS, count=8, spread=1)[0].astype("float32")


def test_the_coreset_stands_for_all_rows_and_holds_the_far_ones():
    X = blobs(N_ROWS)[0]
    X[:5] += 1000
    table, weights = draw_coreset(Rows.of(X), None, X[5:8], 5000, 0)
    assert len(table) == pytest.approx(5000, rel=0.2)
    assert weights.sum() == pytest.approx(N_ROWS, rel=0.05)
    assert_allclose(np.average(table, 0, weights), X.mean(axis=0), atol=0.5)
    assert_array_equal(table[:5], X[:5])
    assert_array_equal(weights[:5], 1)


@pytest.mark.parametrize("kind", [FuzzyCMeans, KMeans])
def test_few_passes_reach_the_objective_of_the_full_loop(kind, passes):
    X = overlapping()
    quick = kind(8, random_state=0).fit(X)
    assert quick.n_iter_ <= len(passes) <= 10
    passes.clear()
    assert quick.objective_ < kind(8, tol=0, random_state=0).fit(X).objective_ * (1 + 1e-4)
    assert passes == [3] * 101
    lazy = kind(8, random_state=0).fit(da.from_array(X, chunks=9000))
    assert_array_equal(lazy.cluster_centers_, quick.cluster_centers_)


def test_the_objective_is_that_of_all_rows_with_their_weights_and_gaps():
    X, weights = overlapping(), np.random.default_rng(0).exponential(size=N_ROWS)
    X[::50, 1] = np.nan
    model = FuzzyCMeans(8, random_state=0).fit(X, sample_weight=weights)
    assert model.objective_ == pytest.approx(-model.score(X, sample_weight=weights))
    further = FuzzyCMeans(8, model.m_, model.cluster_centers_, tol=1e-5)
    assert model.objective_ < further.fit(X, sample_weight=weights).objective_ * (1 + 1e-4)


def test_an_m_that_collapses_on_the_coreset_costs_no_pass(passes, monkeypatch):
    monkeypatch.setattr("dfuzzy.solvers.cmeans.fit.automatic_fuzzifier", lambda sample: 20.0)
    X = overlapping()
    lowered, needed = FuzzyCMeans(8, random_state=0).fit(X), len(passes)
    passes.clear()
    given = FuzzyCMeans(8, lowered.m_, random_state=0).fit(X)
    assert lowered.m_ < 20
    assert needed == len(passes)
    assert_array_equal(lowered.cluster_centers_, given.cluster_centers_)


def test_given_centres_iterate_on_all_rows(passes):
    X = overlapping()
    assert FuzzyCMeans(8, init=X[:8]).fit(X).n_iter_ == len(passes) - 1 > 10


def test_a_stopped_fit_carries_on_from_its_last_pass(passes, tmp_path):
    X, model = overlapping(), FuzzyCMeans(8, random_state=0)
    expected, needed = model.fit(X).cluster_centers_, len(passes)

    def stop(event):
        if event.detail.startswith("iterations"):
            raise KeyboardInterrupt

    with dfuzzy.workspace(tmp_path):
        with progress.listening(stop), pytest.raises(KeyboardInterrupt):
            model.fit(X)
        passes.clear()
        assert_array_equal(model.fit(X).cluster_centers_, expected)
    assert len(passes) == needed - 1


def test_rows_too_large_to_keep_are_not_read_just_to_be_hashed(passes, tmp_path, monkeypatch):
    monkeypatch.setattr("dfuzzy.blocks.tasks._LOCAL_CACHE_BYTES", 0)
    X, reads = da.from_array(blobs(N_ROWS)[0], chunks=(N_ROWS // 2, -1)), []
    counted = X.map_blocks(lambda block: reads.append(len(block)) or block, meta=X._meta)
    with dfuzzy.workspace(tmp_path):
        FuzzyCMeans(3, random_state=0).fit(counted)
    # The others are for the sample, the coreset and the memberships.
    assert sum(reads) == (len(passes) + 3) * N_ROWS


def test_a_start_that_trails_on_a_plateau_may_still_win():
    class Scripted:
        """A run is its number and its age. The second gains little until it is 40."""

        def update(self, centers, sums):
            run, age = centers.T
            costs = np.where(run, 160 - age - 20 * (age > 40), 100 - age / 100)
            return Update(np.c_[run, age + 1], costs, np.ones(len(centers)))

    class Unread(runs.Data):
        def sums(self, variant, centers):
            return Update(centers, centers, centers)

    data, starts = Unread(None, is_large=True), np.array([[0, 0], [1, 0]])
    assert runs.best_run(data, Scripted(), starts, Loop(70), lambda _: "").centers[0] == 1


def test_rows_that_the_sample_missed_still_fill_clusters():
    X = np.zeros((N_ROWS, 1))
    X[[7, 40_000], 0] = 1, 2
    with pytest.warns(UserWarning, match="2 of 3 clusters went to 2 of 70000 rows"):
        model = KMeans(3, random_state=0).fit(X)
    assert sorted(np.bincount(model.labels_)) == [1, 1, N_ROWS - 2]


@pytest.mark.parametrize("kind", [FuzzyCMeans, KMeans])
@pytest.mark.parametrize(("sizes", "spread"), [([400, 200, 60, 8], 1.5), ([50_000, 9000, 200], 3)])
@pytest.mark.parametrize("seed", range(3))
def test_a_rare_group_gets_its_cluster(kind, sizes, spread, seed):
    rng, y = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(0, spread, (len(sizes), 30))[y] + rng.normal(size=(len(y), 30))
    assert accuracy(y, kind(len(sizes), random_state=seed).fit_predict(X)) == 1


def test_a_rare_group_is_not_given_up_for_two_centres_on_a_large_one():
    rng, y = np.random.default_rng(0), np.repeat(np.arange(4), [400, 200, 60, 8])
    X = scale(rng.normal(0, 2, (4, 30))[y] + rng.normal(size=(len(y), 30)))
    model = FuzzyCMeans(4, random_state=0).fit(X)
    assert accuracy(y, model.labels_) == 1
    halved = FuzzyCMeans(4, model.m_, init=[X[:200].mean(0), X[200:400].mean(0), X[500], X[630]])
    assert halved.fit(X).objective_ < model.objective_


@pytest.mark.parametrize("kind", VARIANTS)
def test_variants_end_in_few_passes_where_the_full_loop_does(kind, monkeypatch):
    X = blobs(N_ROWS // 2, 3, spread=3)[0].astype("float32")
    quick = kind(3, random_state=0).fit(X)
    monkeypatch.setattr("dfuzzy.solvers.cmeans.starts._ROWS_FOR_ONE", 100)
    full = kind(3, random_state=0).fit(X)
    assert accuracy(full.labels_, quick.labels_) > 0.995
    assert quick.n_iter_ <= 8


@pytest.mark.parametrize(("rows_per_entry", "has_coreset"), [(200, True), (2000, False)])
def test_shapes_get_a_larger_coreset_or_none(rows_per_entry, has_coreset, monkeypatch):
    X, y = blobs(N_ROWS // 2, 3)
    monkeypatch.setattr("dfuzzy.solvers.cmeans.ellipsoids._ROWS_PER_ENTRY", rows_per_entry)
    coreset = ellipsoid_starts(Rows.of(X), 3, np.random.default_rng(0), None, Loop())[
        0
    ].data.coreset
    assert (coreset is not None and len(coreset.table) > 5000) == has_coreset
    assert accuracy(y, dfuzzy.GathGeva(3, random_state=0).fit_predict(X)) == 1


def test_a_correction_is_not_trusted_once_a_cluster_has_shrunk():
    coreset, start = (
        Coreset(np.array([[0.0], [4], [10]]), np.full(3, 10.0)),
        np.array([[5.0], [14]]),
    )
    variant = CMeans(Fuzzy(1.0), start.dtype)
    exact = variant.sums(np.array([[-9.0], [10]]), start[None], np.array([12.0, 10]))
    ended = runs._iterate_on_coreset(start, coreset, variant, Loop(), exact)
    assert_allclose(ended, [[-9], [10]])


def test_k_means_is_lloyds_and_no_worse_than_scikit_learns():
    X = blobs(2000, count=12, spread=1.5)[0]
    model = KMeans(12, tol=1e-12, random_state=0).fit(X)
    again = sklearn.cluster.KMeans(12, init=model.cluster_centers_).fit(X)
    assert_array_equal(again.labels_, model.labels_)
    assert model.objective_ == pytest.approx(again.inertia_)
    assert model.objective_ <= sklearn.cluster.KMeans(12, n_init=3, random_state=0).fit(X).inertia_
