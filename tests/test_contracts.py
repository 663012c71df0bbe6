"""What every public estimator promises. A new estimator is tested here without being listed."""

import pickle
from dataclasses import is_dataclass
from functools import partial

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.datasets import load_iris, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

import dfuzzy
from dfuzzy import InputError, cluster, embedding, features
from dfuzzy.base import BlockEstimator, FuzzyClusterer
from dfuzzy.metrics import accuracy
from tests.helpers import blobs

CLASSES = [
    exported
    for package in (cluster, embedding, features)
    for exported in (getattr(package, name) for name in package.__all__)
    if isinstance(exported, type) and issubclass(exported, BlockEstimator)
]
IMAGES_ONLY = [features.GradientFeatures, features.PretrainedFeatures]
TAKE_TABLES = [kind for kind in CLASSES if kind not in IMAGES_ONLY]
CLUSTERERS = [kind for kind in CLASSES if issubclass(kind, FuzzyClusterer)]

# The default method once more, on curved groups. On Gaussian ones a mixture draws its borders.
GRAPH_BRANCH = partial(cluster.FuzzyGraphClustering)
ALSO = [pytest.param(GRAPH_BRANCH, id="graph branch")]

every_estimator = pytest.mark.parametrize("kind", CLASSES + ALSO)
every_clusterer = pytest.mark.parametrize("kind", CLUSTERERS + ALSO)


def make(kind, n_clusters=3):
    wanted = {"n_clusters": n_clusters, "random_state": 0}
    if kind is features.PretrainedFeatures:
        return kind(partial(np.sum, axis=1))
    return kind(**{name: wanted[name] for name in wanted if name in kind().get_params()})


def sample(kind, seed=0):
    """Three groups that touch, so that some memberships are in doubt."""
    if kind is GRAPH_BRANCH:
        rng = np.random.default_rng(seed)
        angles, radii = rng.uniform(0, np.pi, 200), 2 + 2 * (np.arange(200) % 3)
        arcs = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        # The plane lies across all six columns, so that they have one unit.
        turns = np.arange(6) * np.pi / 6
        plane = np.array([np.cos(turns), np.sin(turns)]) / np.sqrt(3)
        return (arcs + rng.normal(0, 0.2, (200, 2))) @ plane + rng.normal(0, 0.05, (200, 6))
    X = blobs(200, 6, spread=1.5, seed=seed)[0]
    return X.reshape(200, 2, 3) if kind in IMAGES_ONLY else X


def apply(model, X):
    return model.predict_proba(X) if isinstance(model, FuzzyClusterer) else model.transform(X)


def outcome(model, X):
    model.fit(X)
    return model.memberships_ if isinstance(model, FuzzyClusterer) else model.transform(X)


@pytest.mark.slow
@pytest.mark.parametrize("kind", TAKE_TABLES)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_checks(kind):
    model = make(kind)
    # These two take all that has predict_proba for a classifier, and crash on its missing tags.
    # tests/cluster/test_cmeans_inputs.py runs them on a subclass that has the tags.
    crashing = ["check_estimator_sparse_array", "check_estimator_sparse_matrix"]
    takes_sparse = kind in (cluster.FuzzyCMeans, cluster.FuzzyGraphClustering)
    excused = dict.fromkeys(crashing if takes_sparse else [], "not a classifier")
    check_estimator(model, expected_failed_checks=excused)


@every_estimator
@pytest.mark.services
def test_one_seed_gives_one_answer_in_any_chunking_and_on_any_scheduler(
    kind, small_blocks, on_cluster
):
    X = sample(kind)
    expected = outcome(make(kind), X)
    rest = X.shape[2:]
    with dask.config.set(scheduler="synchronous"):
        ragged = da.from_array(X, chunks=((0, 5, 95, 0, 100), 1, *rest))
        np.testing.assert_array_equal(outcome(make(kind), ragged), expected)
    model = make(kind)
    with on_cluster():
        np.testing.assert_array_equal(outcome(model, da.from_array(X, chunks=70)), expected)
    # A model holds no futures, so it works away from the cluster.
    np.testing.assert_allclose(apply(pickle.loads(pickle.dumps(model)), X), expected, atol=1e-9)


@pytest.mark.parametrize("kind", CLASSES)
def test_dask_keeps_what_an_estimator_has_learned(kind):
    one, other = make(kind), make(kind)
    one.n_features_in_, other.n_features_in_ = 1, 2
    assert dask.compute(one, da.ones(1))[0].n_features_in_ == 1
    assert not is_dataclass(one)  # which Dask would tokenize by its parameters alone
    assert len({one, other}) == 2


@every_estimator
def test_output_is_lazy_for_lazy_input_and_nothing_else_is_touched(kind):
    X = sample(kind).astype("float32")
    X.flags.writeable = False
    state = np.random.get_state()[1:3]  # noqa: NPY002
    model = make(kind).set_params(**dict.fromkeys({"random_state"} & {*kind().get_params()}))
    eager, lazy = apply(model.fit(X), X), apply(model, da.from_array(X, chunks=30))
    assert isinstance(eager, np.ndarray)
    assert isinstance(lazy, da.Array)
    assert eager.dtype == lazy.dtype == np.float32
    np.testing.assert_array_equal(lazy.compute(), eager)
    np.testing.assert_equal(np.random.get_state()[1:3], state)  # noqa: NPY002


@every_estimator
def test_a_saved_model_gives_the_same_output(kind, tmp_path):
    model, new = make(kind).fit(sample(kind)), sample(kind, seed=1)
    if kind is features.PretrainedFeatures:  # with a network, it is saved in its own tests
        with pytest.raises(InputError, match="cannot store model"):
            dfuzzy.save(model, tmp_path / "model.zarr")
        return
    dfuzzy.save(model, tmp_path / "model.zarr")
    np.testing.assert_array_equal(
        apply(dfuzzy.load(tmp_path / "model.zarr"), new), apply(model, new)
    )


@every_clusterer
@settings(max_examples=5)
@given(st.integers(6, 120), st.integers(1, 8), st.integers(1, 5), st.integers(0, 99))
def test_any_data_gives_full_clusters_and_memberships_that_sum_to_one(kind, n, width, count, seed):
    X = np.random.default_rng(seed).standard_t(3, (n, width))
    model = make(kind, count).fit(X)
    assert model.memberships_.shape == (n, count) == (n, model.n_clusters_)
    assert model.memberships_.min() >= 0
    np.testing.assert_allclose(model.memberships_.sum(axis=1), 1)
    np.testing.assert_array_equal(model.labels_, model.memberships_.argmax(axis=1))
    np.testing.assert_array_equal(model.labels_[::-2], model.predict(X[::-2]))
    assert set(model.labels_) == set(range(count))
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()


@every_clusterer
def test_renumbering_reaches_predictions_and_leaves_the_outlier_scores(kind):
    X = sample(kind)
    model = make(kind).fit(X)
    expected, scores = model.memberships_[:, [1, 2, 0]], model.outlier_scores_
    model.renumber([1, 2, 0])
    np.testing.assert_array_equal(model.labels_, expected.argmax(axis=1))
    np.testing.assert_array_equal(model.memberships_, expected)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-9)
    np.testing.assert_allclose(model.outlier_score(X), scores, atol=1e-4)


@every_clusterer
def test_units_do_not_matter(kind):
    X = sample(kind)
    expected = make(kind).fit_predict(X)
    for changed in (X * 1e-8, X * 1e8, X + 1e6):
        np.testing.assert_array_equal(make(kind).fit_predict(changed), expected)


@every_clusterer
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_units_do_not_matter_in_single_precision(kind, unit):
    X, y = blobs(150)
    assert accuracy(y, make(kind).fit_predict((X * unit).astype("float32"))) == 1


@every_clusterer
def test_few_rows_of_many_noisy_features_keep_their_five_groups(kind):
    X, y = blobs(60, 2000, 5, spread=1)
    assert accuracy(y, make(kind, 5).fit_predict(X)) == 1


@every_clusterer
def test_three_repeated_rows_each_fill_a_cluster(kind):
    y = np.arange(90) % 3
    X = np.array([[0, 0], [200, 10], [30, 255]], "uint8")[y]
    model = make(kind).fit(X)
    assert accuracy(y, model.labels_) == 1
    np.testing.assert_allclose(model.memberships_.max(axis=1), 1, atol=1e-6)
    with pytest.warns(ConvergenceWarning, match="3 distinct rows"):
        assert make(kind, 5).fit(X).n_clusters_ == 3


@every_clusterer
def test_transposed_data_is_refused_with_a_hint(kind):
    with pytest.raises(InputError, match=r"14 clusters from 4 rows.*transposed"):
        make(kind, 14).fit(load_iris().data.T)


@every_clusterer
def test_a_failed_fit_leaves_the_model_as_it_was(kind):
    X = sample(kind)
    model, bad = make(kind).fit(X), X[:, :4].copy()
    bad[17, 3] = np.inf if get_tags(model).input_tags.allow_nan else np.nan
    with pytest.raises(InputError, match="row 17, column 3"):
        model.fit(bad)
    np.testing.assert_array_equal(model.predict(X), model.labels_)


@every_clusterer
@pytest.mark.services
def test_large_memberships_stay_lazy_and_outlive_the_cluster(kind, monkeypatch, on_cluster):
    X = sample(kind)
    expected = make(kind).fit(X)
    monkeypatch.setattr("dfuzzy.base.MEMBERSHIP_BYTES", 100)
    with on_cluster():
        model = clone(expected).fit(da.from_array(X, chunks=70))
    assert isinstance(model.memberships_, da.Array)
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    np.testing.assert_allclose(model.memberships_.compute(), expected.memberships_, atol=1e-9)


def test_new_rows_must_have_the_fitted_columns_and_image_shape():
    frame = pd.DataFrame(blobs(width=2)[0], columns=["height", "weight"])
    with pytest.raises(InputError, match="column 0 is 'weight', but was 'height'"):
        make(cluster.FuzzyCMeans).fit(frame).predict(frame[["weight", "height"]])
    images = sample(features.GradientFeatures)
    model = make(cluster.FuzzyGraphClustering).fit(images)
    np.testing.assert_array_equal(model.predict(images.reshape(200, 6)), model.labels_)
    with pytest.raises(InputError, match=r"shape \(3, 2\).*fitted on \(2, 3\)"):
        model.predict(images.reshape(200, 3, 2))


# These pass over the rows once or twice, so they store no stage.
WITHOUT_STAGES = [
    *(embedding.PCA, embedding.ELMAutoencoder),
    *(kind for kind in CLASSES if kind.__name__ in features.__all__ and "TSK" not in kind.__name__),
]


@every_estimator
def test_a_workspace_changes_nothing_and_every_stage_is_reused(kind, tmp_path, monkeypatch):
    X = sample(kind)
    expected = outcome(make(kind), X)
    # So that a stage without a fingerprint fails here, and is not just left unstored.
    monkeypatch.setattr("dfuzzy.blocks.stages.NoFingerprintError", ())
    # So that every loop is stored, however quick.
    monkeypatch.setattr("dfuzzy.blocks.stages.Checkpoint.__exit__", lambda self, *_: self._save())
    with dfuzzy.workspace(tmp_path) as first:
        np.testing.assert_array_equal(outcome(make(kind), X), expected)
    stored = first.stages()
    assert bool(stored) == (kind not in WITHOUT_STAGES)
    with dfuzzy.workspace(tmp_path) as second:
        np.testing.assert_array_equal(outcome(make(kind), X), expected)
    assert {stage.name for stage in second.stages()} == {stage.name for stage in stored}
    assert bool(second.reused) == bool(stored)


@pytest.mark.parametrize("kind", [cluster.FuzzyGraphClustering, GRAPH_BRANCH])
def test_the_default_method_is_tested_in_both_its_branches(kind, tmp_path):
    for _ in range(2):
        with dfuzzy.workspace(tmp_path) as workspace:
            model = make(kind).fit(sample(kind))
    assert (model.mixture_ is None) == (kind is GRAPH_BRANCH)
    # The quick clustering that gives the metric is stored too.
    assert workspace.reused == ["reduced-rows", *2 * ["neighbour-graph", "partition"], "rival-fits"]


@every_clusterer
def test_lazy_memberships_need_neither_the_input_nor_the_workspace(kind, tmp_path, monkeypatch):
    X = sample(kind)
    expected = make(kind).fit(X).memberships_
    monkeypatch.setattr("dfuzzy.base.MEMBERSHIP_BYTES", 100)
    with dfuzzy.workspace(tmp_path) as workspace:
        model = make(kind).fit(X)
    X[:] = 0
    workspace.prune()
    assert isinstance(model.memberships_, da.Array)
    np.testing.assert_allclose(model.memberships_, expected, atol=1e-9)
    np.testing.assert_allclose(model.predict_proba(sample(kind)), expected, atol=1e-9)


@every_clusterer
def test_a_saved_model_has_the_ids_that_were_fitted(kind, tmp_path):
    ids = np.array([f"row {row}" for row in range(200)])
    dfuzzy.save(make(kind).fit(dfuzzy.Samples(da.from_array(sample(kind)), ids)), tmp_path / "out")
    np.testing.assert_array_equal(dfuzzy.load(tmp_path / "out").ids_, ids)


@pytest.mark.parametrize("kind", [kind for kind in CLUSTERERS if kind is not cluster.FuzzyCMeans])
def test_the_score_is_best_at_the_true_count(kind):
    X, _ = blobs(240, 6, count=4)
    scores = {count: make(kind, count).fit(X[:160]).score(X[160:]) for count in (1, 2, 4, 7)}
    assert (max(scores, key=scores.get), scores[1]) == (4, 0)


def test_a_grid_search_finds_the_count_of_curved_clusters():
    X, _ = make_moons(450, noise=0.06, random_state=0)
    search = GridSearchCV(make(GRAPH_BRANCH), {"n_clusters": [1, 2, 3, 6]}, cv=3, refit=False)
    assert search.fit(X).best_params_ == {"n_clusters": 2}
