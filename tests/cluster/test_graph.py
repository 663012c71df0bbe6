import dask.array as da
import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_circles, make_moons

from dfuzzy import FuzzyGraphClustering, InputError
from dfuzzy.metrics import accuracy, adjusted_rand_index
from tests.helpers import blobs, labelled


def fit(X, count, **parameters):
    return FuzzyGraphClustering(count, random_state=0, **parameters).fit(X)


def test_digits_are_found_and_the_surest_are_right(digits):
    images, classes = digits
    model = fit(images, 10)
    surest = np.argsort(-model.memberships_.max(axis=1))[: len(images) * 4 // 5]
    assert accuracy(classes, model.labels_) > 0.93
    assert accuracy(classes[surest], model.labels_[surest]) > accuracy(classes, model.labels_)


def test_flat_digits_do_not_collapse(digits):
    assert adjusted_rand_index(digits[1], fit(digits[0].reshape(-1, 64), 10).labels_) > 0.8


@pytest.mark.parametrize(
    ("name", "least"),
    [("aggregation", 0.99), ("jain", 0.99), ("spiral", 0.99), ("flame", 0.98), ("usps", 0.985)],
)
def test_real_sets(name, least):
    X, y = labelled(name)
    assert accuracy(y, fit(X, y.max() + 1).labels_) >= least


@pytest.mark.parametrize(
    "make",
    [
        lambda seed: make_moons(600, noise=0.06, random_state=seed),
        lambda seed: make_circles(600, noise=0.04, factor=0.5, random_state=seed),
    ],
)
def test_new_rows_follow_curved_clusters(make):
    (X, y), (new, new_y) = make(0), make(1)
    model = fit(X, 2)
    assert accuracy(np.r_[y, new_y], np.r_[model.labels_, model.predict(new)]) > 0.995


def test_a_disconnected_graph_gives_its_blobs_and_no_warning():
    X, y = blobs(200, 2, 2, spread=100)
    assert accuracy(y, fit(X, 2, n_neighbors=3).labels_) == 1


def test_blobs_with_sizes_of_one_to_a_hundred():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [3000, 300, 30])
    assert accuracy(y, fit(rng.normal(size=(3330, 2)) + 9 * y[:, None], 3).labels_) == 1


def test_overlapping_gaussians_get_a_mixture():
    X, y = blobs(1500, 50, 4, spread=0.4)
    model = fit(X, 4)
    assert model.mixture_ is not None
    assert accuracy(y, model.labels_) > 0.9


def test_more_islands_than_clusters_are_grouped_by_distance():
    rng = np.random.default_rng(0)
    groups = np.repeat([0, 1, 2, 3], [1, 2, 4, 5])
    centres = 500.0 * np.c_[groups % 2, groups // 2] + 30 * np.arange(12)[:, None] % 150
    X = np.repeat(centres, 50, axis=0) + rng.normal(size=(600, 2))
    assert accuracy(np.repeat(groups, 50), fit(X, 4).labels_) == 1


def test_repeats_move_no_row(digits):
    images = digits[0][:600]
    repeated = np.concatenate([images, np.repeat(images[:1], 500, axis=0)])
    labels = fit(repeated, 10).labels_
    assert accuracy(labels[:600], fit(images, 10).labels_) == 1  # the sizes change the numbers
    assert (labels[600:] == labels[0]).all()


def test_near_copies_are_folded(digits):
    images, classes = digits[0][:700], digits[1][:700]
    noise = np.random.default_rng(0).normal(0, 0.1, (8400, 8, 8))
    model = fit((np.repeat(images, 12, axis=0) + noise).astype("float32"), 10)
    alone = accuracy(classes, fit(images, 10).labels_)
    assert accuracy(np.repeat(classes, 12), model.labels_) > alone - 0.08


def test_a_far_outlier_takes_no_cluster():
    X, y = make_moons(500, noise=0.05, random_state=0)
    model = fit(np.vstack([X, [[1e4, 1e4]]]), 2)
    assert accuracy(y, model.labels_[:-1]) == 1
    assert np.isfinite(model.predict_proba([[-1e12, 3e11]])).all()


def test_rows_beyond_the_graphs_limit_are_predicted(small_blocks):
    X, y = make_moons(2000, noise=0.05, random_state=0)
    model = fit(da.from_array(X, chunks=300), 2, max_fit_samples=500)
    assert model.n_fit_samples_ == len(model.model_.borders.cells.table) == 500
    assert accuracy(y, model.labels_) == 1
    np.testing.assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize(
    "wrong",
    [{"features": "edges"}, {"n_neighbors": 0}, {"n_components": 1.5}, {"max_fit_samples": 2}],
)
def test_a_wrong_parameter_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        fit(blobs()[0], 3, **wrong)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("fill", [1e8, -2147483647, 1e20, 9.97e36])
def test_one_fill_value_does_not_drown_the_other_rows(digits, dtype, fill):
    for X, y in (
        (digits[0][:500].reshape(500, 64), digits[1][:500]),
        make_moons(300, random_state=0),
    ):
        clean, count = X.astype(dtype), y.max() + 1
        spoilt = clean.copy()
        spoilt[7, 1] = fill
        expected = accuracy(y, fit(clean, count, n_init=3).labels_)
        assert accuracy(y, fit(spoilt, count, n_init=3).labels_) > expected - 0.05


@pytest.mark.parametrize("unit", [1e200, 1e-200])
def test_units_that_cannot_be_squared_are_refused(unit):
    with pytest.raises(InputError, match="rescale"):
        fit(blobs()[0] * unit, 3)


def test_pixels_that_overflow_are_refused(digits):
    with pytest.raises(InputError, match="too large"):
        fit(digits[0][:50] * np.float32(1e37), 3)


def test_rare_distinct_rows_that_the_sample_misses_are_found():
    X = np.zeros((3000, 2))
    X[[5, 900]] = [1, 0], [0, 2]
    assert sorted(np.bincount(fit(X, 3, max_fit_samples=50).labels_)) == [1, 1, 2998]


def test_rare_yes_no_columns_do_not_make_the_clusters():
    X, y = blobs(600, 6, 2, spread=0)
    flags = np.random.default_rng(1).random((600, 4)) < 0.15
    table = np.c_[X + 2 * y[:, None], flags]
    assert accuracy(y, fit(table / table.std(axis=0), 2).labels_) > 0.95


@pytest.mark.parametrize("spread", [np.std, np.ptp])
@pytest.mark.parametrize("name", ["heart", "australian", "seeds", "pima"])
def test_real_tables_match_k_means(name, spread):
    X, y = labelled(name)
    X = X / spread(X, axis=0)
    peer = KMeans(y.max() + 1, n_init=10, random_state=0).fit_predict(X)
    assert accuracy(y, fit(X, y.max() + 1).labels_) > accuracy(y, peer) - 0.05


@pytest.mark.parametrize("seed", range(6))
def test_noisy_moons(seed):
    X, y = make_moons(1000, noise=0.12, random_state=seed)
    assert accuracy(y, fit(X, 2).labels_) > 0.97


@pytest.mark.parametrize(("turn", "offset", "least"), [(0, 0.5, 0.98), (1.2, 0, 0.88)])
def test_thin_clusters_that_nearly_touch_or_cross(turn, offset, least):
    X, y = np.random.default_rng(0).normal(0, [1.5, 0.1], (1200, 2)), np.arange(1200) % 2
    X[y == 1] = X[y == 1] @ [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]
    X[y == 1, 1] += offset
    model = fit(X[:600], 2)
    assert accuracy(y, np.r_[model.labels_, model.predict(X[600:])]) > least


def test_very_unequal_classes_of_images():
    images, classes = labelled("mnist")
    shares = np.geomspace(0.5, 0.005, 10)
    kept = np.random.default_rng(0).random(len(classes)) < shares[classes]
    assert accuracy(classes[kept], fit(images[kept], 10).labels_) > 0.9


def test_a_far_pair_takes_no_cluster():
    X, y = make_moons(600, noise=0.12, random_state=0)
    assert accuracy(y, fit(np.vstack([X, [[30, 30], [30, 30.1]]]), 2).labels_[:-2]) > 0.97


@pytest.mark.parametrize(("slant", "shift"), [(0.6, 0), (0, 5)])
def test_figures_that_differ_only_in_pose_stay_apart(slant, shift):
    rng, (down, across) = np.random.default_rng(0), np.mgrid[:28, :28] - 13.5
    y = np.arange(300) % 3
    middles = (y - 1)[:, None, None] * (slant * down + shift) + rng.normal(0, 0.5, (300, 1, 1))
    bars = np.exp(-((across - middles) ** 2) / 4) * (np.abs(down) < 9)
    model = fit(bars + rng.normal(0, 0.01, bars.shape), 3)
    assert model.features_.straighten_
    assert accuracy(y, model.labels_) == 1


def rows_that_products_cannot_part():
    rng = np.random.default_rng(0)
    yield rng.normal(size=(300, 1)).astype("float32"), 300
    yield rng.normal(size=(30, 2)) * np.where(np.arange(30) < 3, 1e12, 1)[:, None], 8
    yield np.kron([[1], [1 + 1e-9]], rng.normal(size=(5, 2))), 8
    yield np.exp(rng.normal(0, 8, (400, 1))).astype("float32"), 20


@pytest.mark.parametrize(("X", "count"), list(rows_that_products_cannot_part()), ids=range(4))
def test_very_close_rows_still_fill_every_cluster(X, count):
    model = fit(X, count)
    assert len(set(model.labels_)) == count
    np.testing.assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: np.vstack([X, [[1e3, 1e3]]]),
        lambda X: np.c_[X, np.ones(len(X))],
        lambda X: np.c_[X, X],
    ],
    ids=["a far row", "a constant column", "repeated columns"],
)
def test_ellipsoids_are_not_put_off(spoil):
    y = np.arange(1200) % 3
    X = np.random.default_rng(0).normal(0, [5, 1], (1200, 2)) + np.c_[0 * y, 4 * y]
    assert accuracy(y, fit(spoil(X @ [[0.8, 0.6], [-0.6, 0.8]]), 3).labels_[:1200]) > 0.95
